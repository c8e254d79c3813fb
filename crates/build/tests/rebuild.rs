//! Takes the functions out of a module, puts each instruction back through the builder, and wants
//! the original's types.
//!
//! `SPIRULA_MODULES=FOLDER cargo test -p spirula-build --test rebuild --
//! --nocapture` also rebuilds the modules that the folder's `index.tsv` lists by `path` and `target_env`,
//! and prints how many result types had to be given.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use spirula_binary::{HEADER_WORDS, Id, TypeId, view};
use spirula_build::Builder;
use spirula_generate::{Options, for_each_seed, generate};
use spirula_ir::signature::Aspect;
use spirula_ir::{InstId, Module, Section, Type};
use spirula_spec::{Class, Op, TargetEnv};

/// Whether a result type was inferred, or else why it had to be given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Inferred,
    Conversion,
    Construction,
    Declaration,
    /// The module declares the inferred type several times.
    DuplicateType,
    FreeSignednessOrWidth,
    FreeComponentCount,
}

type Tally = BTreeMap<Verdict, usize>;

/// How much of a type [`structure`] shows.
#[derive(Clone, Copy, PartialEq)]
enum Detail {
    Exact,
    /// The widths and signedness of its numbers are left out.
    Loose,
}

/// A type by its structure, as text. Only the outermost struct shows its members.
fn structure(module: &Module, ty: TypeId, detail: Detail, depth: u32) -> String {
    let inner = |ty| structure(module, ty, detail, depth + 1);
    match module.ty(ty) {
        Type::Int { .. } | Type::Float { .. } if detail == Detail::Loose => {
            module.type_op(ty).to_string()
        }
        Type::Vector { component, count } => format!("{count} x {}", inner(component)),
        Type::Struct(members) if depth == 0 => members.map(inner).collect::<Vec<_>>().join(", "),
        Type::Pointer { class, pointee } => format!("{class} {pointee:?}"),
        Type::Opaque(Op::TypeSampledImage) if detail == Detail::Loose => "a sampled image".into(),
        _ => ty.to_string(),
    }
}

/// Why no operand can decide the result type of an instruction, if none can.
fn undecided(module: &Module, inst: InstId) -> Option<Verdict> {
    let op = module.op(inst);
    let name = module
        .ext_inst(module.inst(inst))
        .map_or(op.name(), |ext| ext.name());
    let first_type = module
        .used_ids(inst)
        .nth(1)
        .and_then(|(_, id)| module.type_of(id));
    let is_untyped_pointer =
        first_type.is_some_and(|ty| module.type_op(ty) == Op::TypeUntypedPointerKHR);
    let is_untyped_image = first_type
        .and_then(|ty| Aspect::Image.type_in(module, ty))
        .and_then(|ty| module.def_view::<view::TypeImage>(ty.id()))
        .is_some_and(|image| module.type_op(image.sampled_type) == Op::TypeVoid);
    Some(match op {
        _ if op.class() == Some(Class::Conversion) && op != Op::QuantizeToF16 => {
            Verdict::Conversion
        }
        Op::CopyLogical => Verdict::Conversion,
        // Memory that has no type of its own is read as the result type says.
        Op::CooperativeMatrixLoadKHR
        | Op::CooperativeMatrixLoadNV
        | Op::CooperativeVectorLoadNV => Verdict::Conversion,
        _ if is_untyped_image && !name.contains("Query") => Verdict::Conversion,
        _ if is_untyped_pointer && !name.contains("Chain") => Verdict::Conversion,
        // Its operands say how to read the numbers, and its result type what they become.
        Op::CooperativeVectorMatrixMulNV | Op::CooperativeVectorMatrixMulAddNV => {
            Verdict::Conversion
        }
        _ if name.contains("Construct") || name.starts_with("OpCreateTensor") => {
            Verdict::Construction
        }
        Op::Variable | Op::UntypedVariableKHR | Op::Undef => Verdict::Declaration,
        _ => return None,
    })
}

/// The functions, each after those that it calls.
fn callees_first(module: &Module) -> Vec<InstId> {
    fn visit(
        module: &Module,
        function: InstId,
        seen: &mut BTreeSet<InstId>,
        order: &mut Vec<InstId>,
    ) {
        if !seen.insert(function) {
            return;
        }
        for inst in module.subtree(function) {
            if let Some(call) = module.inst(inst).view::<view::FunctionCall<'_>>()
                && let Some(callee) = module.def(call.function)
            {
                visit(module, callee, seen, order);
            }
        }
        order.push(function);
    }
    let mut seen = BTreeSet::new();
    let mut order = Vec::new();
    for function in module.functions() {
        visit(module, function, &mut seen, &mut order);
    }
    order
}

/// Compares the type that the builder infers for an instruction with the original's, `ty`.
fn judge(builder: &Builder, original: &Module, id: InstId, ty: TypeId) -> Result<Verdict, String> {
    let inst = original.inst(id);
    let op = inst.op();
    let inferred = builder.infer(op, inst.arguments());
    if let Some(verdict) = undecided(original, id) {
        return Ok(verdict);
    }
    let inferred = inferred.map_err(|error| format!("{op}: {}", error.message))?;
    let built = builder.module();
    let agree = |detail| structure(&built, inferred, detail, 0) == structure(&built, ty, detail, 0);
    let has_free_count = matches!(
        op,
        Op::ImageRead | Op::TensorReadARM | Op::ReadClockKHR | Op::CooperativeMatrixReduceEXT
    );
    if inferred == ty {
        Ok(Verdict::Inferred)
    } else if agree(Detail::Exact) {
        Ok(Verdict::DuplicateType)
    } else if agree(Detail::Loose) {
        Ok(Verdict::FreeSignednessOrWidth)
    } else if has_free_count {
        Ok(Verdict::FreeComponentCount)
    } else {
        let inferred = built.describe_type(inferred);
        Err(format!(
            "{op}: inferred {inferred}, not {}",
            built.describe_type(ty)
        ))
    }
}

/// A builder that holds all that `original` has before its first function.
fn builder_without_functions(original: &Module, env: TargetEnv) -> spirula_binary::Result<Builder> {
    let mut words = original.to_words()[..HEADER_WORDS].to_vec();
    for inst in original
        .insts()
        .take_while(|&inst| original.op(inst) != Op::Function)
    {
        words.extend(original.inst(inst).words());
    }
    Builder::open(Module::from_words(&words)?, env)
}

/// Adds one instruction of `original` to the builder, with its own result id.
fn add_again(
    builder: &Builder,
    original: &Module,
    id: InstId,
    tally: &mut Tally,
) -> Result<(), String> {
    let inst = original.inst(id);
    let add_through = |handle: &Builder| match handle.instruction(inst.op(), inst.arguments()) {
        Ok(_) => Ok(()),
        Err(error) => Err(format!("{}: {error}", inst.op())),
    };
    let mut handle = match inst.result() {
        Some(result) => builder.defining(result),
        None => builder.clone(),
    };
    if let Some(ty) = inst.result_type() {
        let verdict = judge(builder, original, id, ty)?;
        *tally.entry(verdict).or_default() += 1;
        if matches!(
            verdict,
            Verdict::FreeSignednessOrWidth | Verdict::FreeComponentCount
        ) {
            // The type is free only if the inferred one is valid too.
            add_through(builder)?;
        }
        if verdict != Verdict::Inferred {
            handle = handle.typed(ty);
        }
    }
    add_through(&handle)
}

fn rebuild(original: &Module, env: TargetEnv, tally: &mut Tally) -> Result<(), String> {
    let builder = builder_without_functions(original, env).map_err(|error| error.to_string())?;
    let after_functions = original
        .section(Section::Functions)
        .filter(|&inst| original.op(inst) != Op::Function);
    for root in callees_first(original).into_iter().chain(after_functions) {
        for inst in original.subtree(root) {
            add_again(&builder, original, inst, tally)?;
        }
    }
    let words = builder.finish().map_err(|error| error.to_string())?;
    let rebuilt = Module::from_words(&words).unwrap();

    let definition =
        |module: &Module, id: Id| module.def_inst(id).map(|inst| inst.words().to_vec());
    for result in original.insts().filter_map(|inst| original.result(inst)) {
        if definition(original, result) != definition(&rebuilt, result) {
            return Err(format!("{result} differs"));
        }
    }
    Ok(())
}

/// Rebuilds the modules that a folder's index lists, and prints the tally.
fn rebuild_folder(folder: &Path) {
    let index = std::fs::read_to_string(folder.join("index.tsv")).unwrap();
    let table: Vec<Vec<&str>> = index
        .lines()
        .map(|line| line.split('\t').collect())
        .collect();
    let (header, rows) = table.split_first().unwrap();
    let column = |name| header.iter().position(|title| *title == name).unwrap();

    let mut tally = Tally::new();
    let mut failures = Vec::new();
    for row in rows {
        let path = row[column("path")];
        let env = row[column("target_env")].parse().unwrap();
        let original = Module::from_bytes(&std::fs::read(folder.join(path)).unwrap()).unwrap();
        if let Err(why) = rebuild(&original, env, &mut tally) {
            failures.push(format!("{why} in {path}"));
        }
    }

    let total: usize = tally.values().sum();
    let rebuilt = rows.len() - failures.len();
    println!("{rebuilt} of {} modules, {total} result types", rows.len());
    for (verdict, count) in tally {
        let percent = 100.0 * count as f64 / total as f64;
        println!("{count:>9} {percent:6.2}%  {verdict:?}");
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn modules_come_back_with_their_types() {
    for_each_seed(30, |seed| {
        let program = generate(seed, &Options::mixed(seed));
        let original = Module::from_words(&program.words).unwrap();
        let mut tally = Tally::new();
        rebuild(&original, "vulkan1.3".parse()?, &mut tally)?;
        if !tally.contains_key(&Verdict::Inferred) {
            return Err("nothing was inferred".into());
        }
        Ok(())
    });
    if let Some(folder) = std::env::var_os("SPIRULA_MODULES").map(PathBuf::from) {
        rebuild_folder(&folder);
    }
}

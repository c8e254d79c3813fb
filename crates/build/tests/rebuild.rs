//! Takes the functions out of a module, puts each instruction back through the builder, and wants the original's types.
//!
//! `SPIRULA_MODULES=FOLDER cargo test -p spirula-build --test rebuild -- --nocapture` also rebuilds the modules that
//! the folder's `index.tsv` lists by `path` and `target_env`, and prints how many result types had to be given.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use spirula_binary::{Id, Result, TypeId, view};
use spirula_build::Builder;
use spirula_generate::{Options, for_each_seed, generate};
use spirula_ir::{InstId, Module, Section, Type};
use spirula_spec::{Class, Op, TargetEnv};

/// How many result types were inferred, and how many were given for each reason.
type Tally = BTreeMap<&'static str, usize>;

/// A type by its structure. With `loosely`, the widths and signedness of its numbers are left out.
fn structure(module: &Module, ty: TypeId, loosely: bool, depth: u32) -> String {
    let inner = |ty| structure(module, ty, loosely, depth + 1);
    match module.ty(ty) {
        Type::Int { .. } | Type::Float { .. } if loosely => module.type_op(ty).to_string(),
        Type::Vector { component, count } => format!("{count} x {}", inner(component)),
        Type::Struct(members) if depth == 0 => Vec::from_iter(members.map(inner)).join(", "),
        Type::Pointer { class, pointee } => format!("{class} {pointee:?}"),
        Type::Opaque(Op::TypeSampledImage) if loosely => "a sampled image".into(),
        _ => ty.to_string(),
    }
}

/// Why no operand can decide the result type of an instruction, if none can.
fn undecided(original: &Module, inst: InstId) -> Option<&'static str> {
    let op = original.op(inst);
    let first = original
        .used_ids(inst)
        .nth(1)
        .and_then(|(_, id)| original.type_of(id));
    let image = first.and_then(|ty| spirula_ir::signature::Aspect::Image.type_in(original, ty));
    let image = image.and_then(|ty| original.def_view::<view::TypeImage>(ty.id()));
    let is_untyped = first.is_some_and(|ty| original.type_op(ty) == Op::TypeUntypedPointerKHR);
    let name = original
        .ext_inst(original.inst(inst))
        .map_or(op.name(), |ext| ext.name());
    Some(match op {
        _ if op.class() == Some(Class::Conversion) && op != Op::QuantizeToF16 => "conversion",
        Op::CopyLogical => "conversion",
        // Memory that has no type of its own is read as the result type says.
        Op::CooperativeMatrixLoadKHR
        | Op::CooperativeMatrixLoadNV
        | Op::CooperativeVectorLoadNV => "conversion",
        _ if image.is_some_and(|it| original.type_op(it.sampled_type) == Op::TypeVoid)
            && !name.contains("Query") =>
        {
            "conversion"
        }
        _ if is_untyped && !name.contains("Chain") => "conversion",
        // Its operands say how to read the numbers, and its result type what they become.
        Op::CooperativeVectorMatrixMulNV | Op::CooperativeVectorMatrixMulAddNV => "conversion",
        _ if name.contains("Construct") || name.starts_with("OpCreateTensor") => "construction",
        Op::Variable | Op::UntypedVariableKHR | Op::Undef => "declaration",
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
        if seen.insert(function) {
            let calls = module
                .subtree(function)
                .filter_map(|inst| module.inst(inst).view::<view::FunctionCall<'_>>());
            calls
                .filter_map(|call| module.def(call.function))
                .for_each(|callee| visit(module, callee, seen, order));
            order.push(function);
        }
    }
    let mut seen = BTreeSet::new();
    let mut order = Vec::new();
    module
        .functions()
        .for_each(|function| visit(module, function, &mut seen, &mut order));
    order
}

/// Why the result type of `inst` has to be given; "inferred" if it need not be.
fn reason(
    builder: &Builder,
    original: &Module,
    inst: InstId,
    ty: TypeId,
) -> Result<&'static str, String> {
    let it = original.inst(inst);
    let inferred = match (
        undecided(original, inst),
        builder.infer(it.op(), it.arguments()),
    ) {
        (Some(reason), _) => return Ok(reason),
        (_, Ok(inferred)) if inferred == ty => return Ok("inferred"),
        (_, inferred) => inferred.map_err(|error| format!("{}: {}", it.op(), error.message))?,
    };
    let built = builder.module();
    let [exactly, loosely] = [false, true]
        .map(|how| structure(&built, inferred, how, 0) == structure(&built, ty, how, 0));
    match () {
        _ if exactly => Ok("one of several equal declarations"),
        _ if loosely => Ok("free signedness or width"),
        _ if matches!(
            it.op(),
            Op::ImageRead | Op::TensorReadARM | Op::ReadClockKHR | Op::CooperativeMatrixReduceEXT
        ) =>
        {
            Ok("free number of components")
        }
        _ => Err(format!(
            "{}: inferred {}, not {}",
            it.op(),
            built.describe_type(inferred),
            built.describe_type(ty)
        )),
    }
}

fn rebuild(words: &[u32], env: TargetEnv, tally: &mut Tally) -> Result<(), String> {
    let original = Module::from_words(words).map_err(|error| error.to_string())?;
    let outside = original
        .insts()
        .take_while(|&inst| original.op(inst) != Op::Function);
    let shell = Vec::from_iter(
        words[..5]
            .iter()
            .chain(outside.flat_map(|inst| original.inst(inst).words()))
            .copied(),
    );
    let builder = Module::from_words(&shell)
        .and_then(|it| Builder::open(it, env))
        .map_err(|error| error.to_string())?;
    let trailing = original
        .section(Section::Functions)
        .filter(|&inst| original.op(inst) != Op::Function);
    for inst in callees_first(&original)
        .into_iter()
        .chain(trailing)
        .flat_map(|root| original.subtree(root))
    {
        let it = original.inst(inst);
        let mut handle = it
            .result()
            .map_or(builder.clone(), |id| builder.defining(id));
        if let Some(ty) = it.result_type() {
            let reason = reason(&builder, &original, inst, ty)?;
            *tally.entry(reason).or_default() += 1;
            if reason.starts_with("free") {
                // The type is free only if the inferred one is valid too.
                builder
                    .instruction(it.op(), it.arguments())
                    .map_err(|error| format!("{}: {error}", it.op()))?;
            }
            handle = if reason == "inferred" {
                handle
            } else {
                handle.typed(ty)
            };
        }
        handle
            .instruction(it.op(), it.arguments())
            .map_err(|error| format!("{}: {error}", it.op()))?;
    }
    let rebuilt = builder
        .finish()
        .and_then(|words| Module::from_words(&words))
        .map_err(|error| error.to_string())?;
    let results = original
        .insts()
        .filter_map(|inst| original.inst(inst).result());
    let words = |module: &Module, id: Id| module.def_inst(id).map(|inst| inst.words().to_vec());
    results
        .into_iter()
        .find(|&id| words(&original, id) != words(&rebuilt, id))
        .map_or(Ok(()), |id| Err(format!("{id} differs")))
}

#[test]
fn modules_come_back_with_their_types() {
    for_each_seed(30, |seed| {
        let program = generate(seed, &Options::mixed(seed));
        let mut tally = Tally::new();
        rebuild(&program.words, "vulkan1.3".parse()?, &mut tally)?;
        tally
            .contains_key("inferred")
            .then_some(())
            .ok_or("nothing was inferred".into())
    });
    let Some(folder) = std::env::var_os("SPIRULA_MODULES").map(PathBuf::from) else {
        return;
    };
    let index = std::fs::read_to_string(folder.join("index.tsv")).unwrap();
    let mut rows = index.lines().map(|line| Vec::from_iter(line.split('\t')));
    let header = rows.next().unwrap();
    let [path, env] = ["path", "target_env"]
        .map(|name| header.iter().position(|column| *column == name).unwrap());
    let mut tally = Tally::new();
    let mut failures = Vec::new();
    let mut count = 0;
    for row in rows {
        let words = Module::from_bytes(&std::fs::read(folder.join(row[path])).unwrap())
            .unwrap()
            .to_words();
        failures.extend(
            rebuild(&words, row[env].parse().unwrap(), &mut tally)
                .map_err(|why| format!("{why} in {}", row[path]))
                .err(),
        );
        count += 1;
    }
    let all: usize = tally.values().sum();
    println!(
        "{} of {count} modules, {all} result types",
        count - failures.len()
    );
    tally.iter().for_each(|(reason, &count)| {
        println!(
            "{count:>9} {:6.2}%  {reason}",
            100.0 * count as f64 / all as f64
        )
    });
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

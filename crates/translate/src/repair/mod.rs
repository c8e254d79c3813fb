//! Mends what llvm-spirv is known to get wrong in a module of kernels, which OpenCL's drivers accept all the same.
//!
//! Nothing is mended unless a validation has failed, the globals show the one fault that validators miss, or the module
//! has llvm-spirv's debug information. The whole module is validated afterwards.
//! The repairs are edits, so each instruction keeps its place in the user's file.

mod debug;
mod operands;
mod words;

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::{Diagnostic, Id, Result, TypeId, view};
use spirula_ir::{InstId, Module, Place, Section};
use spirula_spec::{MemoryModel, Op};
use spirula_val::{Options, validate};

pub use self::words::mend_words;

/// The module if it is valid, or else if it is a module of kernels that is valid once mended.
pub fn validated(mut module: Module, options: &Options) -> Result<Module, Vec<Diagnostic>> {
    let is_kernel = module
        .memory_model()
        .is_some_and(|it| it.memory_model == MemoryModel::OpenCL);
    let needs_mending =
        is_kernel && (has_faulty_debug_info(&module) || uncast_offsets(&module).next().is_some());
    let mut errors = if needs_mending {
        Vec::new()
    } else {
        validate(&module, options)
    };
    if needs_mending || (is_kernel && !errors.is_empty()) {
        match mend(&mut module).and_then(|()| Module::from_words(&module.to_words())) {
            Ok(written) => {
                errors = validate(&written, options);
                relocate(&mut errors, &written, &module);
            }
            // A module that is too broken to edit keeps its first errors.
            Err(error) => errors.push(error),
        }
    }
    if errors.is_empty() {
        Ok(module)
    } else {
        Err(errors)
    }
}

/// llvm-spirv's debug information is hardly ever valid, so validating it before the repairs would waste time.
fn has_faulty_debug_info(module: &Module) -> bool {
    const LLVM_SPIRV: u32 = 6;
    let mut sets = module
        .section(Section::Imports)
        .filter_map(|inst| module.ext_set(module.result(inst)?));
    module.header().generator >> 16 == LLVM_SPIRV && sets.any(|set| set.is_debug_info())
}

fn mend(module: &mut Module) -> Result<()> {
    loop_merges(module);
    offsets(module)?;
    composites(module)?;
    debug::mend(module)?;
    spirula_build::complete_interfaces(module)
}

/// Takes the places of errors in `written` to the file that `edited` was read from.
fn relocate(errors: &mut [Diagnostic], written: &Module, edited: &Module) {
    if errors.is_empty() {
        return;
    }
    let mut places = FxHashMap::default();
    let start = |module: &Module, inst| module.inst(inst).at();
    for (new, old) in written.insts().zip(edited.insts()) {
        let now = written.position(new);
        let before = edited.position(old);
        for (new, old) in [(new, old)]
            .into_iter()
            .chain(now.line.zip(before.line))
            .chain(now.scope.zip(before.scope))
        {
            places
                .entry(start(written, new))
                .or_insert(start(edited, old));
        }
    }
    for location in errors.iter_mut().flat_map(|error| &mut error.locations) {
        location.word = location
            .word
            .and_then(|word| places.get(&word).copied())
            .filter(|&word| word != 0);
    }
}

/// A kernel's `OpLoopMerge` only carries hints. A block keeps one, just before its branch, if one can stand there
/// and names a merge block of its own.
fn loop_merges(module: &mut Module) {
    let mut taken = FxHashSet::default();
    for block in Vec::from_iter(
        module
            .functions()
            .flat_map(|function| module.blocks(function)),
    ) {
        let merges = Vec::from_iter(
            module
                .children(block)
                .filter(|&inst| module.op(inst) == Op::LoopMerge),
        );
        let branch = module
            .terminator(block)
            .filter(|&it| matches!(module.op(it), Op::Branch | Op::BranchConditional));
        let is_sound = |&inst: &InstId| {
            module
                .inst(inst)
                .view::<view::LoopMerge<'_>>()
                .is_some_and(|it| {
                    ![Some(it.continue_target), module.result(block)]
                        .contains(&Some(it.merge_block))
                        && taken.insert(it.merge_block)
                })
        };
        let kept = merges.iter().copied().find(is_sound).zip(branch);
        for merge in merges {
            match kept {
                Some((kept, branch)) if kept == merge => {
                    module.move_to(merge, Place::Before(branch));
                    module.set_position(merge, module.position(branch));
                }
                _ => module.remove(merge),
            }
        }
    }
}

/// The constants that add an offset in bytes to a pointer to something else, with their types and operands.
fn uncast_offsets(module: &Module) -> impl Iterator<Item = (InstId, TypeId, [u32; 3])> {
    module
        .section(Section::Globals)
        .filter(|&inst| module.op(inst) == Op::SpecConstantOp)
        .filter_map(|inst| {
            let ty = module.inst(inst).result_type()?;
            let operands @ [op, base, _] = module.inst(inst).arguments().try_into().ok()?;
            let is_offset = [Op::PtrAccessChain, Op::InBoundsPtrAccessChain]
                .iter()
                .any(|it| u32::from(it.0) == op);
            let class =
                |ty: TypeId| Some(module.def_view::<view::TypePointer>(ty.id())?.storage_class);
            let own = module.type_of(Id::new(base)?)?;
            (is_offset && own != ty && class(own)? == class(ty)?).then_some((inst, ty, operands))
        })
}

/// Casts the base of each, so that the offset counts what the result points to.
fn offsets(module: &mut Module) -> Result<()> {
    for (inst, ty, [op, base, offset]) in Vec::from_iter(uncast_offsets(module)) {
        let cast = module.insert_value(
            Place::Before(inst),
            inst,
            Op::SpecConstantOp,
            ty,
            (Op::Bitcast, base),
        )?;
        module.replace(
            inst,
            Op::SpecConstantOp,
            &(ty, module.result(inst), op, cast, offset),
        )?;
    }
    Ok(())
}

/// A constant that holds addresses is a specialisation constant, and holds a variable only through a cast.
fn composites(module: &mut Module) -> Result<()> {
    let is_composite = |&inst: &InstId| {
        matches!(
            module.op(inst),
            Op::ConstantComposite | Op::SpecConstantComposite
        )
    };
    for inst in Vec::from_iter(module.section(Section::Globals).filter(is_composite)) {
        let is_late = |id| module.op_of(id) == Op::Variable || module.op_of(id).is_spec_constant();
        if !module.used_ids(inst).any(|(_, id)| is_late(id)) {
            continue;
        }
        let mut operands = module.inst(inst).words()[1..].to_vec();
        for part in &mut operands[2..] {
            let variable = Id::new(*part).filter(|&id| module.op_of(id) == Op::Variable);
            if let Some(ty) = variable.and_then(|id| module.type_of(id)) {
                let cast = (Op::Bitcast, *part);
                *part = module
                    .insert_value(Place::Before(inst), inst, Op::SpecConstantOp, ty, cast)?
                    .get();
            }
        }
        module.replace(inst, Op::SpecConstantComposite, &operands)?;
    }
    Ok(())
}

//! Repairs what llvm-spirv is known to get wrong in a module of kernels, which OpenCL's drivers
//! accept all the same.
//!
//! A module is repaired only if it fails validation, has the one fault that validators miss (see
//! [`UncastOffset`]), or has llvm-spirv's debug information. The whole module is validated
//! afterwards. The repairs are edits, so each instruction keeps its place in the user's file.

mod debug;
mod operands;
mod words;

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::{Diagnostic, Id, Result, TypeId, view};
use spirula_ir::{InstId, Module, Place, Section};
use spirula_spec::{MemoryModel, Op};
use spirula_val::{Options, validate};

pub use self::words::repair_words;

/// The module if it is valid, or else if it is a module of kernels that is valid once repaired.
///
/// A module that is too broken to edit gets the validator's errors, and then the editing error.
pub fn validated(module: Module, options: &Options) -> Result<Module, Vec<Diagnostic>> {
    let is_kernel = module
        .memory_model()
        .is_some_and(|model| model.memory_model == MemoryModel::OpenCL);
    let has_known_fault =
        is_kernel && (has_faulty_debug_info(&module) || uncast_offsets(&module).next().is_some());
    if !has_known_fault {
        let errors = validate(&module, options);
        if errors.is_empty() {
            return Ok(module);
        }
        if !is_kernel {
            return Err(errors);
        }
    }

    // A repair that fails leaves its module half edited, so it works on a copy.
    let mut repaired = module.clone();
    let written = repair(&mut repaired).and_then(|()| Module::from_words(&repaired.to_words()));
    match written {
        Ok(written) => {
            let mut errors = validate(&written, options);
            if errors.is_empty() {
                return Ok(repaired);
            }
            relocate(&mut errors, &written, &repaired);
            Err(errors)
        }
        Err(editing_error) => {
            let mut errors = validate(&module, options);
            errors.push(editing_error);
            Err(errors)
        }
    }
}

/// Whether the module has llvm-spirv's debug information. That is hardly ever valid, so validating
/// it before the repairs would waste time.
fn has_faulty_debug_info(module: &Module) -> bool {
    const LLVM_SPIRV: u32 = 6;
    let mut sets = module
        .section(Section::Imports)
        .filter_map(|inst| module.ext_set(module.result(inst)?));
    module.header().generator >> 16 == LLVM_SPIRV && sets.any(|set| set.is_debug_info())
}

fn repair(module: &mut Module) -> Result<()> {
    repair_loop_merges(module);
    cast_offset_bases(module)?;
    specialise_composites(module)?;
    debug::repair(module)?;
    spirula_build::complete_interfaces(module)
}

/// Moves the locations of errors in `written`, which is `edited` encoded and read back, to the
/// file that `edited` was read from. An instruction that a repair added has no location.
fn relocate(errors: &mut [Diagnostic], written: &Module, edited: &Module) {
    let mut original_offsets = FxHashMap::default();
    for (new, old) in written.insts().zip(edited.insts()) {
        let new_position = written.position(new);
        let old_position = edited.position(old);
        let pairs = [
            Some((new, old)),
            new_position.line.zip(old_position.line),
            new_position.scope.zip(old_position.scope),
        ];
        for (new, old) in pairs.into_iter().flatten() {
            original_offsets
                .entry(written.inst(new).at())
                .or_insert(edited.inst(old).at());
        }
    }
    for location in errors.iter_mut().flat_map(|error| &mut error.locations) {
        location.word = location
            .word
            .and_then(|word| original_offsets.get(&word).copied())
            .filter(|&word| word != 0);
    }
}

/// Moves or removes each misplaced `OpLoopMerge`, which in a kernel only carries hints.
///
/// A block that ends in a branch keeps the first one that names a merge block of its own, just
/// before that branch.
fn repair_loop_merges(module: &mut Module) {
    let mut merge_blocks = FxHashSet::default();
    let blocks: Vec<_> = module
        .functions()
        .flat_map(|function| module.blocks(function))
        .collect();
    for block in blocks {
        let merges: Vec<_> = module
            .children(block)
            .filter(|&inst| module.op(inst) == Op::LoopMerge)
            .collect();
        let branch = module
            .terminator(block)
            .filter(|&last| matches!(module.op(last), Op::Branch | Op::BranchConditional));
        let has_own_merge_block = |&inst: &InstId| {
            let Some(merge) = module.inst(inst).view::<view::LoopMerge<'_>>() else {
                return false;
            };
            merge.merge_block != merge.continue_target
                && Some(merge.merge_block) != module.result(block)
                && merge_blocks.insert(merge.merge_block)
        };
        let kept = merges.iter().copied().find(has_own_merge_block);
        for merge in merges {
            match branch {
                Some(branch) if kept == Some(merge) => {
                    module.move_to(merge, Place::Before(branch));
                    module.set_position(merge, module.position(branch));
                }
                _ => module.remove(merge),
            }
        }
    }
}

/// A constant access chain whose base has another type than its result.
///
/// llvm-spirv writes one for an offset in bytes from a pointer to something larger, and leaves out
/// the cast to a pointer to bytes.
struct UncastOffset {
    inst: InstId,
    result_type: TypeId,
    opcode: u32,
    base: u32,
    offset: u32,
}

fn uncast_offsets(module: &Module) -> impl Iterator<Item = UncastOffset> {
    let storage_class =
        |ty: TypeId| Some(module.def_view::<view::TypePointer>(ty.id())?.storage_class);
    module
        .section(Section::Globals)
        .filter(|&inst| module.op(inst) == Op::SpecConstantOp)
        .filter_map(move |inst| {
            let result_type = module.inst(inst).result_type()?;
            let [opcode, base, offset] = module.inst(inst).arguments().try_into().ok()?;
            let is_offset = [Op::PtrAccessChain, Op::InBoundsPtrAccessChain]
                .iter()
                .any(|chain| u32::from(chain.0) == opcode);
            let base_type = module.type_of(Id::new(base)?)?;
            let lacks_cast = is_offset
                && base_type != result_type
                && storage_class(base_type)? == storage_class(result_type)?;
            lacks_cast.then_some(UncastOffset {
                inst,
                result_type,
                opcode,
                base,
                offset,
            })
        })
}

/// Casts the base of each [`UncastOffset`], so that the offset counts what the result points to.
fn cast_offset_bases(module: &mut Module) -> Result<()> {
    let chains: Vec<_> = uncast_offsets(module).collect();
    for chain in chains {
        let cast = insert_cast(module, chain.inst, chain.result_type, chain.base)?;
        let result = module.result(chain.inst);
        let operands = (chain.result_type, result, chain.opcode, cast, chain.offset);
        module.replace(chain.inst, Op::SpecConstantOp, &operands)?;
    }
    Ok(())
}

/// Declares a constant cast of `pointer` to `ty` before `user`, and returns its id.
fn insert_cast(module: &mut Module, user: InstId, ty: TypeId, pointer: u32) -> Result<u32> {
    let operands = (Op::Bitcast, pointer);
    let cast = module.insert_value(Place::Before(user), user, Op::SpecConstantOp, ty, operands)?;
    Ok(cast.get())
}

/// Makes each composite that holds an address a specialisation constant. Such a constant may hold
/// a variable only through a cast, so this adds those too.
fn specialise_composites(module: &mut Module) -> Result<()> {
    let is_composite = |&inst: &InstId| {
        matches!(
            module.op(inst),
            Op::ConstantComposite | Op::SpecConstantComposite
        )
    };
    let composites: Vec<_> = module
        .section(Section::Globals)
        .filter(is_composite)
        .collect();
    for inst in composites {
        let is_unknown_yet =
            |id| module.op_of(id) == Op::Variable || module.op_of(id).is_spec_constant();
        if !module.used_ids(inst).any(|(_, id)| is_unknown_yet(id)) {
            continue;
        }
        let mut operands = module.inst(inst).words()[1..].to_vec();
        for part in &mut operands[2..] {
            let variable = Id::new(*part).filter(|&id| module.op_of(id) == Op::Variable);
            if let Some(ty) = variable.and_then(|id| module.type_of(id)) {
                *part = insert_cast(module, inst, ty, *part)?;
            }
        }
        module.replace(inst, Op::SpecConstantComposite, &operands)?;
    }
    Ok(())
}

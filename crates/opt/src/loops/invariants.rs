//! Loop-invariant code motion: what gives the same value in every iteration is computed once,
//! before the loop.
//!
//! The loop might not have run it at all, so only what is safe to speculate moves: arithmetic,
//! access chains, and loads from memory that nothing writes, at addresses that are known to exist.

use spirula_binary::{Id, Result};
use spirula_ir::{InstId, Place, Type};
use spirula_spec::{Op, StorageClass};

use super::{inner_loops_first, preheader};
use crate::context::Context;
use crate::effect::Effect;
use crate::flow::Structure;
use crate::memory::{AliasClass, Qualifier};

pub(crate) fn hoist_invariants(cx: &mut Context<'_>, function: InstId) -> Result<()> {
    let structure = Structure::new(cx, function);
    // Outer loops go first, so that an instruction moves once, and a new preheader holds nothing
    // that could go further.
    for header in inner_loops_first(cx, &structure).into_iter().rev() {
        hoist_from_loop(cx, &structure, header)?;
    }
    Ok(())
}

fn hoist_from_loop(cx: &mut Context<'_>, structure: &Structure, header: u32) -> Result<()> {
    let Some(latch) = structure.latch(header) else {
        return Ok(());
    };
    let mut destination = None;
    for &block in structure.blocks_in(header) {
        if !structure.dominators().is_reachable(block) {
            continue;
        }
        let candidates: Vec<InstId> = cx.children(structure.block(block)).collect();
        for inst in candidates {
            let is_defined_in_loop = |id: Id| {
                cx.def(id)
                    .is_some_and(|def| structure.contains_inst(cx, header, def))
            };
            if !can_speculate(cx, inst) || cx.operands(inst).any(is_defined_in_loop) {
                continue;
            }
            let preheader = match destination {
                Some(known) => known,
                None => preheader(cx, structure.block(header), structure.block(latch))?,
            };
            destination = Some(preheader);
            let terminator = cx.terminator_of(preheader);
            cx.move_to(inst, Place::Before(terminator));
        }
    }
    Ok(())
}

fn can_speculate(cx: &Context<'_>, inst: InstId) -> bool {
    match cx.op(inst) {
        Op::Nop => false,
        Op::AccessChain => true,
        Op::Load => can_speculate_load(cx, inst),
        _ => cx.effect(inst) == Effect::Speculatable,
    }
}

/// Whether a load can run where it did not, with the same result.
fn can_speculate_load(cx: &Context<'_>, load: InstId) -> bool {
    let Some(pointer) = cx.first_operand(load) else {
        return false;
    };
    // A descriptor need not be valid unless it is used, but inputs and push constants always are.
    let is_always_valid = matches!(
        cx.storage_class(pointer),
        Some(StorageClass::Input | StorageClass::PushConstant)
    );
    is_always_valid
        && cx.alias_class(pointer) == AliasClass::ReadOnly
        && cx.qualifier(load) == Qualifier::Ordinary
        && is_in_bounds(cx, pointer)
}

/// Whether a pointer is a variable, or one access chain from it with constant indexes that are in
/// bounds.
fn is_in_bounds(cx: &Context<'_>, pointer: Id) -> bool {
    if cx.op_of(pointer) == Op::Variable {
        return true;
    }
    let Some(chain) = cx.def(pointer).filter(|&def| cx.op(def) == Op::AccessChain) else {
        return false;
    };
    let mut operands = cx.operands(chain);
    let variable_type = operands
        .next()
        .filter(|&base| cx.op_of(base) == Op::Variable)
        .and_then(|base| cx.pointee_of(base))
        .filter(|&ty| !matches!(cx.ty(ty), Type::None));
    let Some(variable_type) = variable_type else {
        return false;
    };
    let part_type = operands.try_fold(variable_type, |ty, index| {
        cx.part_type(ty, cx.constant_index(ty, index)?)
    });
    part_type.is_some()
}

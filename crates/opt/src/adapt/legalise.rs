//! Repairs what HLSL compilers leave for later: pointers of the wrong storage class, and operands
//! of the wrong kind.

use rustc_hash::FxHashSet;
use spirula_binary::{Id, Result, view};
use spirula_ir::{InstId, Place, Use};
use spirula_spec::{ExtSet, GlslOp, Op, StorageClass};

use crate::context::Context;
use crate::effect::is_interpolation;
use crate::word;

/// Gives each pointer that comes from a variable that variable's storage class.
pub(crate) fn fix_storage_classes(cx: &mut Context<'_>) -> Result<()> {
    let mut variables = cx.global_variables();
    for function in cx.defined_functions() {
        variables.extend(cx.locals(function));
    }
    let mut pending: Vec<Id> = variables
        .into_iter()
        .map(|variable| cx.id(variable))
        .collect();
    let mut seen = FxHashSet::default();
    while let Some(pointer) = pending.pop() {
        let Some(class) = cx.storage_class(pointer) else {
            continue;
        };
        let uses: Vec<Use> = cx.users(pointer).collect();
        for used in uses {
            match cx.op(used.inst) {
                Op::AccessChain | Op::InBoundsAccessChain if used.word == word::CHAIN_BASE => {
                    cx.retype_chain(used.inst)?
                }
                Op::CopyObject
                | Op::Select
                | Op::Phi
                | Op::PtrAccessChain
                | Op::InBoundsPtrAccessChain => set_storage_class(cx, used.inst, class)?,
                _ => continue,
            }
            if seen.insert(used.inst) {
                pending.push(cx.id(used.inst));
            }
        }
    }
    Ok(())
}

fn set_storage_class(cx: &mut Context<'_>, inst: InstId, class: StorageClass) -> Result<()> {
    let pointer = cx.id(inst);
    if cx.storage_class(pointer) != Some(class)
        && let Some(pointee) = cx.pointee_of(pointer)
    {
        let ty = cx.pointer_type(class, pointee)?;
        cx.set_result_type(inst, ty);
    }
    Ok(())
}

/// Gives the interpolating instructions the pointer to an input, where they have its value.
pub(crate) fn fix_interpolants(cx: &mut Context<'_>, function: InstId) -> Result<()> {
    for inst in cx.find_in_body(function, Op::ExtInst) {
        if let Some(pointer) = interpolated_input(cx, inst) {
            cx.set_operand(inst, word::EXT_INST_FIRST_OPERAND, pointer);
        }
    }
    Ok(())
}

/// The pointer that an interpolating instruction's operand was loaded from, if that is to an input.
fn interpolated_input(cx: &Context<'_>, inst: InstId) -> Option<Id> {
    let ext = cx.ext_inst(cx.inst(inst))?;
    if ext.set != ExtSet::Glsl || !is_interpolation(GlslOp(ext.opcode)) {
        return None;
    }
    let interpolant = Id::new(*ext.operands.first()?)?;
    let pointer = cx.def_view::<view::Load>(interpolant)?.pointer;
    (cx.storage_class(pointer) == Some(StorageClass::Input)).then_some(pointer)
}

/// Passes a variable, copied in and out, in place of an access chain into a function's variable.
pub(crate) fn fix_call_arguments(cx: &mut Context<'_>, function: InstId) -> Result<()> {
    for call in cx.find_in_body(function, Op::FunctionCall) {
        let operands: Vec<(usize, Id)> = cx.used_ids(call).collect();
        for (word, argument) in operands {
            if cx.op_of(argument) != Op::AccessChain
                || cx.storage_class(argument) != Some(StorageClass::Function)
            {
                continue;
            }
            let Some(ty) = cx.pointee_of(argument) else {
                continue;
            };
            let Some(after_call) = cx.next(call) else {
                continue;
            };
            let declaration = cx.add_local(function, ty, None)?;
            let temporary = cx.id(declaration);
            let mut copy = |before: InstId, source: Id, target: Id| {
                let value = cx.insert_value(Place::Before(before), call, Op::Load, ty, source)?;
                cx.add(Place::Before(before), call, Op::Store, (target, value))
            };
            copy(call, argument, temporary)?;
            copy(after_call, temporary, argument)?;
            cx.set_operand(call, word, temporary);
        }
    }
    Ok(())
}

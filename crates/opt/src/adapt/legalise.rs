//! Mends what HLSL compilers leave for later: pointers of the wrong storage class, and operands of the wrong kind.

use rustc_hash::FxHashSet;
use spirula_binary::{Id, Result, view};
use spirula_ir::{InstId, Place, Use};
use spirula_spec::{ExtSet, GlslOp, Op, StorageClass};

use crate::context::Context;
use crate::debug::FIRST_OPERAND_WORD;
use crate::memory::{BASE_WORD, TYPE_WORD};

/// Gives each pointer that comes from a variable that variable's storage class.
pub(crate) fn fix_storage_classes(cx: &mut Context<'_>) -> Result<()> {
    let locals = cx
        .defined_functions()
        .into_iter()
        .flat_map(|function| cx.locals(function));
    let mut pending = cx
        .global_variables()
        .into_iter()
        .chain(locals)
        .map(|variable| cx.id(variable))
        .collect::<Vec<_>>();
    let mut seen = FxHashSet::default();
    while let Some(pointer) = pending.pop() {
        let Some(class) = cx.class_of(pointer) else {
            continue;
        };
        for Use { inst, word } in cx.users(pointer).collect::<Vec<_>>() {
            match cx.op(inst) {
                Op::AccessChain | Op::InBoundsAccessChain if word == BASE_WORD => {
                    cx.retype_chain(inst)?
                }
                Op::CopyObject
                | Op::Select
                | Op::Phi
                | Op::PtrAccessChain
                | Op::InBoundsPtrAccessChain => {
                    let result = cx.id(inst);
                    if let Some(pointee) = cx
                        .pointee_of(result)
                        .filter(|_| cx.class_of(result) != Some(class))
                    {
                        let ty = cx.pointer_type(class, pointee)?;
                        cx.set_use(
                            Use {
                                inst,
                                word: TYPE_WORD,
                            },
                            ty.id(),
                        );
                    }
                }
                _ => continue,
            }
            pending.extend(seen.insert(inst).then(|| cx.id(inst)));
        }
    }
    Ok(())
}

/// Gives the interpolating instructions the pointer to an input, where they have its value.
pub(crate) fn fix_interpolants(cx: &mut Context<'_>, function: InstId) -> Result<()> {
    let input = |inst: InstId| {
        let ext = cx
            .ext_inst(cx.inst(inst))
            .filter(|ext| ext.set == ExtSet::Glsl)?;
        let interpolates =
            (GlslOp::InterpolateAtCentroid.0..=GlslOp::InterpolateAtOffset.0).contains(&ext.opcode);
        let load =
            cx.def_view::<view::Load>(Id::new(*ext.operands.first().filter(|_| interpolates)?)?)?;
        (cx.class_of(load.pointer) == Some(StorageClass::Input)).then_some((inst, load.pointer))
    };
    for (inst, pointer) in cx.body(function).filter_map(input).collect::<Vec<_>>() {
        cx.set_use(
            Use {
                inst,
                word: FIRST_OPERAND_WORD,
            },
            pointer,
        );
    }
    Ok(())
}

/// Passes a variable, copied in and out, in place of an access chain into a function's variable.
pub(crate) fn fix_call_arguments(cx: &mut Context<'_>, function: InstId) -> Result<()> {
    for call in cx
        .body(function)
        .filter(|&inst| cx.op(inst) == Op::FunctionCall)
        .collect::<Vec<_>>()
    {
        let is_chain =
            |id| cx.op_of(id) == Op::AccessChain && cx.class_of(id) == Some(StorageClass::Function);
        for (word, chain) in cx
            .used_ids(call)
            .filter(|&(_, id)| is_chain(id))
            .collect::<Vec<_>>()
        {
            let Some((ty, after)) = cx.pointee_of(chain).zip(cx.next(call)) else {
                continue;
            };
            let variable = cx
                .add_local(function, ty, None)
                .map(|variable| cx.id(variable))?;
            for (before, from, to) in [(call, chain, variable), (after, variable, chain)] {
                let value = cx.insert_value(Place::Before(before), call, Op::Load, ty, from)?;
                cx.add(Place::Before(before), call, Op::Store, &(to, value))?;
            }
            cx.set_use(Use { inst: call, word }, variable);
        }
    }
    Ok(())
}

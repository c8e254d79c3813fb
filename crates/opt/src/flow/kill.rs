//! Lets functions that end the invocation be inlined into continue constructs.
//!
//! Every path through a continue construct must reach the back edge, so none of its blocks may end
//! with `OpKill`. A call of a function that holds only `OpKill` does the same, and is allowed
//! there.

use std::collections::hash_map::Entry;

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::{Id, Result};
use spirula_ir::{InstId, Place, Section};
use spirula_spec::{FunctionControl, Op};

use super::Structure;
use crate::context::Context;

/// In each function that a continue construct calls, turns `OpKill` and `OpTerminateInvocation`
/// into a call of a function that has only that, and a return. `OpUnreachable` becomes a return
/// too.
pub(crate) fn wrap_kills(cx: &mut Context<'_>) -> Result<()> {
    let mut pending = Vec::new();
    for function in cx.defined_functions() {
        let calls = calls_in_continue_constructs(cx, function);
        pending.extend(calls.into_iter().filter_map(|call| cx.callee(call)));
    }
    let mut seen = FxHashSet::default();
    let mut wrappers = FxHashMap::default();
    while let Some(function) = pending.pop() {
        if seen.insert(function) {
            pending.extend(cx.body(function).filter_map(|inst| cx.callee(inst)));
            make_every_path_return(cx, function, &mut wrappers)?;
        }
    }
    Ok(())
}

/// `wrappers` has the function for each terminator that has been wrapped so far.
fn make_every_path_return(
    cx: &mut Context<'_>,
    function: InstId,
    wrappers: &mut FxHashMap<Op, Id>,
) -> Result<()> {
    let Some(return_type) = cx.inst(function).result_type() else {
        return Ok(());
    };
    let could_be_wrapper = cx.body(function).nth(1).is_none();
    let can_return_undef = cx.is_void(return_type) || cx.is_plain_data(return_type);
    if could_be_wrapper || !can_return_undef {
        return Ok(());
    }
    let terminators: Vec<InstId> = cx
        .blocks(function)
        .map(|block| cx.terminator_of(block))
        .collect();
    for terminator in terminators {
        match cx.op(terminator) {
            op @ (Op::Kill | Op::TerminateInvocation) => {
                let wrapper = match wrappers.entry(op) {
                    Entry::Occupied(entry) => *entry.get(),
                    Entry::Vacant(entry) => *entry.insert(add_wrapper(cx, op)?),
                };
                let void = cx.make_type(Op::TypeVoid, ())?;
                cx.emit(terminator, Op::FunctionCall, void, wrapper)?;
            }
            Op::Unreachable => {}
            _ => continue,
        }
        if cx.is_void(return_type) {
            cx.rewrite(terminator, Op::Return, ())?;
        } else {
            let undef = cx.undef(return_type)?;
            cx.rewrite(terminator, Op::ReturnValue, undef)?;
        }
    }
    Ok(())
}

pub(super) fn calls_in_continue_constructs(cx: &Context<'_>, function: InstId) -> Vec<InstId> {
    if !cx.has_loops(function) {
        return Vec::new();
    }
    let structure = Structure::new(cx, function);
    structure
        .order
        .iter()
        .filter(|&&block| structure.nesting(block).continuing_loop.is_some())
        .flat_map(|&block| cx.children(structure.block(block)))
        .filter(|&inst| cx.op(inst) == Op::FunctionCall)
        .collect()
}

/// Adds a function whose only instruction is `terminator`.
fn add_wrapper(cx: &mut Context<'_>, terminator: Op) -> Result<Id> {
    let void = cx.make_type(Op::TypeVoid, ())?;
    let function_type = cx.make_type(Op::TypeFunction, void)?;
    let id = cx.new_id()?;
    let operands = (void, id, FunctionControl::None, function_type);
    let function = cx.append(Section::Functions, Op::Function, operands)?;
    let block = cx.add_block(Place::End(function))?;
    cx.insert(Place::End(block), terminator, &())?;
    cx.insert(Place::End(function), Op::FunctionEnd, &())?;
    Ok(id)
}

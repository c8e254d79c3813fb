//! Moves a `Private` variable into the one function that uses it, where it can be promoted.
//!
//! A private variable keeps its value from call to call, so the function must run at most once in
//! an invocation.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::{Result, view};
use spirula_ir::{InstId, Place, Use};
use spirula_spec::{Decoration, Op, ShaderDebugInfoOp as DebugOp, StorageClass};

use super::variables::Accesses;
use crate::context::Context;
use crate::debug::DebugDropper;
use crate::flow::Structure;

/// The longest chain of calls that is followed up to an entry point.
const MAX_CALL_DEPTH: usize = 64;

pub(crate) fn localise_private_variables(cx: &mut Context<'_>) -> Result<()> {
    let mut runs_once_cache = FxHashMap::default();
    let mut moved = FxHashSet::default();
    let mut dropper = DebugDropper::default();
    for variable in cx.global_variables() {
        let id = cx.id(variable);
        if cx.storage_class(id) != Some(StorageClass::Private)
            || cx.has_decoration(id, Decoration::LinkageAttributes)
        {
            continue;
        }
        let Some(accesses) = cx.accesses(variable) else {
            continue;
        };
        let Some(function) = sole_accessing_function(cx, &accesses) else {
            continue;
        };
        let runs_once = *runs_once_cache
            .entry(function)
            .or_insert_with(|| runs_at_most_once(cx, function));
        if runs_once {
            localise(cx, variable, function, &accesses, &mut dropper)?;
            moved.insert(id);
        }
    }
    cx.retain_interface(|_, _, variable| !moved.contains(&variable))
}

fn sole_accessing_function(cx: &Context<'_>, accesses: &Accesses) -> Option<InstId> {
    let mut insts = accesses
        .loads
        .iter()
        .chain(&accesses.stores)
        .chain(&accesses.chains);
    let function = cx.function_of(*insts.next()?)?;
    insts
        .all(|&inst| cx.function_of(inst) == Some(function))
        .then_some(function)
}

/// Whether a function is never called, or has one call, outside any loop, in a function of which
/// the same holds.
fn runs_at_most_once(cx: &Context<'_>, mut function: InstId) -> bool {
    for _ in 0..MAX_CALL_DEPTH {
        let id = cx.id(function);
        if cx.has_decoration(id, Decoration::LinkageAttributes) {
            return false;
        }
        let declares_entry_point = |inst| {
            matches!(
                cx.op(inst),
                Op::EntryPoint | Op::ExecutionMode | Op::ExecutionModeId
            )
        };
        let mut users = cx
            .semantic_users(id)
            .map(|used| used.inst)
            .filter(|&user| !declares_entry_point(user));
        let Some(call) = users.next() else {
            return true;
        };
        // Any user but a call, such as an operation on each element of a matrix, may run it any
        // number of times.
        let is_only_call = cx.callee(call) == Some(function) && users.next().is_none();
        let is_entry_point = cx.uses(id).any(|used| cx.op(used.inst) == Op::EntryPoint);
        // Without structure, there is no telling whether the call is in a loop.
        if !is_only_call || is_entry_point || !cx.structured {
            return false;
        }
        let Some(block) = cx.block_of(call) else {
            return false;
        };
        let Some(caller) = cx.function_of(call) else {
            return false;
        };
        if is_in_loop(cx, caller, block) {
            return false;
        }
        function = caller;
    }
    false
}

fn is_in_loop(cx: &Context<'_>, function: InstId, block: InstId) -> bool {
    let structure = Structure::new(cx, function);
    cx.is_loop_header(block)
        || structure
            .index(cx.id(block))
            .is_some_and(|block| structure.nesting(block).innermost_loop.is_some())
}

fn localise(
    cx: &mut Context<'_>,
    variable: InstId,
    function: InstId,
    accesses: &Accesses,
    dropper: &mut DebugDropper,
) -> Result<()> {
    let id = cx.id(variable);
    let Some(view::Variable { initializer, .. }) = cx.view(variable) else {
        return Ok(());
    };
    let Some(ty) = cx.pointee_of(id) else {
        return Ok(());
    };
    let Some(entry) = cx.blocks(function).next() else {
        return Ok(());
    };
    let pointer_type = cx.pointer_type(StorageClass::Function, ty)?;
    let operands = (pointer_type, id, StorageClass::Function, initializer);
    cx.rewrite(variable, Op::Variable, operands)?;
    cx.move_to(variable, Place::Start(entry));
    cx.copy_origin(entry, variable);
    for &chain in &accesses.chains {
        if let Some(part_type) = cx.pointee_of(cx.id(chain)) {
            let pointer_type = cx.pointer_type(StorageClass::Function, part_type)?;
            cx.set_result_type(chain, pointer_type);
        }
    }

    let is_outside = |used: &Use| cx.function_of(used.inst) != Some(function);
    let outside_uses: Vec<Use> = accesses
        .debug_uses
        .iter()
        .copied()
        .filter(is_outside)
        .collect();
    for used in outside_uses {
        if cx.debug_op(used.inst) == Some(DebugOp::DebugGlobalVariable) {
            cx.declare_local(used.inst, id, cx.body_start(entry))?;
        }
        dropper.drop_use(cx, used, id)?;
    }
    Ok(())
}

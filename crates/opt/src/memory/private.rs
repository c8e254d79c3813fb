//! Moves a `Private` variable into the one function that uses it.
//!
//! A private variable keeps its value from call to call, so the function must run at most once in an invocation.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::{Result, view};
use spirula_ir::{InstId, Place, Use};
use spirula_spec::{Decoration, Op, ShaderDebugInfoOp as Debug, StorageClass};

use super::{Accesses, TYPE_WORD};
use crate::context::Context;
use crate::debug::Forgetter;
use crate::flow::Structure;

/// The longest chain of calls that is followed up to an entry point.
const MAX_CALLERS: usize = 64;

pub(crate) fn localise_private_variables(cx: &mut Context<'_>) -> Result<()> {
    let mut once = FxHashMap::default();
    let mut moved = FxHashSet::default();
    let mut forgetter = Forgetter::default();
    for variable in cx.global_variables() {
        let id = cx.id(variable);
        if cx.class_of(id) != Some(StorageClass::Private)
            || cx.has_decoration(id, Decoration::LinkageAttributes)
        {
            continue;
        }
        let Some(accesses) = cx.accesses(variable) else {
            continue;
        };
        let Some(function) = sole_function(cx, &accesses) else {
            continue;
        };
        if *once
            .entry(function)
            .or_insert_with(|| runs_once(cx, function))
        {
            localise(cx, variable, function, &accesses, &mut forgetter)?;
            moved.insert(id);
        }
    }
    cx.retain_interface(|_, _, variable| !moved.contains(&variable))
}

fn sole_function(
    cx: &Context<'_>,
    Accesses {
        loads,
        stores,
        chains,
        ..
    }: &Accesses,
) -> Option<InstId> {
    let mut functions = loads
        .iter()
        .chain(stores)
        .chain(chains)
        .map(|&inst| cx.function_of(inst));
    let first = functions.next()?;
    first.filter(|_| functions.all(|other| other == first))
}

fn runs_once(cx: &Context<'_>, mut function: InstId) -> bool {
    for _ in 0..MAX_CALLERS {
        let id = cx.id(function);
        let names_it = |op| matches!(op, Op::EntryPoint | Op::ExecutionMode | Op::ExecutionModeId);
        // Any user but a call, such as an operation on each element of a matrix, may run it any number of times.
        let mut calls = cx
            .real_users(id)
            .map(|used| used.inst)
            .filter(|&user| !names_it(cx.op(user)));
        let is_entry = cx.uses(id).any(|used| cx.op(used.inst) == Op::EntryPoint);
        let call = match (calls.next(), calls.next()) {
            _ if cx.has_decoration(id, Decoration::LinkageAttributes) => return false,
            (None, _) => return true,
            (Some(call), None)
                if !is_entry && cx.structured && cx.callee(call) == Some(function) =>
            {
                call
            }
            _ => return false,
        };
        let Some((block, caller)) = cx.block_of(call).zip(cx.function_of(call)) else {
            return false;
        };
        let flow = Structure::new(cx, caller);
        if cx.is_loop_header(block)
            || flow
                .index(cx.id(block))
                .is_some_and(|it| flow.nest(it).in_loop.is_some())
        {
            return false;
        }
        function = caller;
    }
    false
}

fn localise(
    cx: &mut Context<'_>,
    variable: InstId,
    function: InstId,
    accesses: &Accesses,
    forgetter: &mut Forgetter,
) -> Result<()> {
    let Some(view::Variable {
        result,
        initializer,
        ..
    }) = cx.view(variable)
    else {
        return Ok(());
    };
    let Some((ty, entry)) = cx.pointee_of(result).zip(cx.blocks(function).next()) else {
        return Ok(());
    };
    let pointer = cx.pointer_type(StorageClass::Function, ty)?;
    cx.replace(
        variable,
        Op::Variable,
        &(pointer, result, StorageClass::Function, initializer),
    )?;
    cx.move_to(variable, Place::Start(entry));
    cx.copy_origin(entry, variable);
    for &chain in &accesses.chains {
        let Some(part) = cx.pointee_of(cx.id(chain)) else {
            continue;
        };
        let pointer = cx.pointer_type(StorageClass::Function, part)?;
        cx.set_use(
            Use {
                inst: chain,
                word: TYPE_WORD,
            },
            pointer.id(),
        );
    }
    for &used in accesses
        .debug
        .iter()
        .filter(|used| cx.function_of(used.inst) != Some(function))
        .collect::<Vec<_>>()
    {
        if cx.debug_op(used.inst) == Some(Debug::DebugGlobalVariable) {
            cx.declare_local(used.inst, result, cx.body_start(entry))?;
        }
        forgetter.forget(cx, used, result)?;
    }
    Ok(())
}

//! Replaces calls by the bodies of their functions.
//!
//! `plan` chooses the functions, and `splice` replaces one call. The inliner goes from the entry
//! points down and copies each callee as it was written, so its work is proportional to the size of
//! the result. A block's calls are taken last first, so that no instruction moves twice.
//!
//! Some calls always stay: those of functions marked `DontInline`, of recursive ones, of those with
//! a `ByVal` parameter, and in a continue construct those of functions that may not return.

mod plan;
mod splice;

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::Result;
use spirula_ir::{InstId, Place};
use spirula_spec::Op;

pub(crate) use plan::Inlining;

use super::blocks::is_return;
use super::kill::calls_in_continue_constructs;
use super::returns::has_single_return;
use super::{Structure, merge_returns, remove_unreachable};
use crate::context::Context;
use plan::Plan;
use splice::splice;

/// A function that is ready to be copied.
struct Callee {
    function: InstId,
    blocks: Vec<InstId>,
    /// Whether every path through it ends in its return.
    always_returns: bool,
}

#[derive(Default)]
struct Inliner {
    callees: FxHashMap<InstId, Callee>,
    calls_in_continue_constructs: FxHashSet<InstId>,
}

pub(crate) fn inline(cx: &mut Context<'_>, inlining: Inlining) -> Result<()> {
    let Plan { kept, inlined } = Plan::new(cx, inlining)?;
    for &function in &inlined {
        remove_unreachable(cx, function)?;
        merge_returns(cx, function)?;
    }
    let mut inliner = Inliner::default();
    for &function in inlined.iter().chain(&kept) {
        move_calls_out_of_loop_headers(cx, function, &inlined)?;
        let calls = calls_in_continue_constructs(cx, function);
        inliner.calls_in_continue_constructs.extend(calls);
    }
    for function in inlined {
        if has_single_return(cx, function) {
            inliner.callees.insert(function, Callee::new(cx, function));
        }
    }

    let mut pending = kept;
    let mut done = FxHashSet::default();
    while let Some(function) = pending.pop() {
        if done.insert(function) {
            pending.extend(inliner.inline_into(cx, function)?);
        }
    }
    Ok(())
}

/// Inlining splits a block, but a loop's merge instruction must stay in the block that the back
/// edge leads to. `inlined` is sorted.
fn move_calls_out_of_loop_headers(
    cx: &mut Context<'_>,
    function: InstId,
    inlined: &[InstId],
) -> Result<()> {
    let is_inlined_call = |inst| {
        cx.callee(inst)
            .is_some_and(|callee| inlined.binary_search(&callee).is_ok())
    };
    let headers: Vec<InstId> = cx
        .blocks(function)
        .filter(|&block| cx.is_loop_header(block) && cx.children(block).any(is_inlined_call))
        .collect();
    if headers.is_empty() {
        return Ok(());
    }
    let structure = Structure::new(cx, function);
    for header in headers {
        cx.isolate_loop_header(&structure, header)?;
    }
    Ok(())
}

impl Callee {
    fn new(cx: &Context<'_>, function: InstId) -> Self {
        let blocks: Vec<InstId> = cx.blocks(function).collect();
        let always_returns = blocks
            .iter()
            .map(|&block| cx.terminator_op(block))
            .all(|op| op.is_branch() || is_return(op));
        Self {
            function,
            blocks,
            always_returns,
        }
    }
}

impl Inliner {
    /// Inlines into one function, and returns the functions that it still calls.
    fn inline_into(&mut self, cx: &mut Context<'_>, function: InstId) -> Result<Vec<InstId>> {
        let Some(entry) = cx.blocks(function).next() else {
            return Ok(Vec::new());
        };
        let original_revision = cx.revision();
        let definition = cx.function_definition(entry);
        let mut calls = cx.find_in_body(function, Op::FunctionCall);
        let mut still_called = Vec::new();
        while let Some(call) = calls.pop() {
            let Some(target) = cx.callee(call) else {
                continue;
            };
            let is_in_continue_construct = self.calls_in_continue_constructs.contains(&call);
            let callee = match self.callees.get(&target) {
                Some(callee) if callee.always_returns || !is_in_continue_construct => callee,
                _ => {
                    still_called.push(target);
                    continue;
                }
            };
            for nested in splice(cx, entry, call, callee)? {
                calls.push(nested.copy);
                if is_in_continue_construct
                    || self.calls_in_continue_constructs.contains(&nested.original)
                {
                    self.calls_in_continue_constructs.insert(nested.copy);
                }
            }
        }
        if cx.revision() == original_revision {
            return Ok(still_called);
        }

        if let Some(definition) = definition
            && cx.parent(definition) != Some(entry)
        {
            let end_of_entry = cx.body_end(entry);
            cx.move_to(definition, Place::Before(end_of_entry));
        }
        remove_unreachable(cx, function)?;
        if let Some(callee) = self.callees.get_mut(&function) {
            *callee = Callee::new(cx, function);
        }
        Ok(still_called)
    }
}

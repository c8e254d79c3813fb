//! Constant folding and peephole simplification: each instruction becomes a value that exists, or
//! one other instruction.
//!
//! So no step makes a function larger. This module has the worklist. Blocks are taken in reverse
//! post-order, which shows each instruction operands that are simple already, and only the users of
//! what has changed are looked at again, in this run and in the next. `peephole` chooses what to
//! try for an opcode.

mod composite;
mod evaluate;
mod matcher;
mod pattern;
mod peephole;
mod pointers;
mod propagate;
mod rules;
#[cfg(test)]
mod tests;
mod vector;

use smallvec::SmallVec;
use spirula_binary::{Id, Result};
use spirula_ir::{Cfg, Change, InstId, scalar};
use spirula_spec::{Decoration, Op};

pub(crate) use propagate::propagate_constants;

use crate::context::Context;
use crate::effect::is_no_wrap;

/// How often an instruction may be looked at, on average. Only an invalid module, with a cycle of
/// values, comes near.
const MAX_VISITS: usize = 64;

type Words = SmallVec<[u32; 8]>;

/// What an instruction can be replaced by.
enum Rewrite {
    Value(Id),
    /// The same result from another opcode, with these words after the result.
    Inst(Op, Words),
}

impl Rewrite {
    fn inst(op: Op, words: impl IntoIterator<Item = u32>) -> Self {
        Self::Inst(op, words.into_iter().collect())
    }

    /// The part of `composite` at these literal indexes.
    fn extract(composite: Id, path: &[u32]) -> Self {
        let words = std::iter::once(composite.get()).chain(path.iter().copied());
        Self::inst(Op::CompositeExtract, words)
    }
}

pub(crate) fn simplify(cx: &mut Context<'_>, function: InstId) -> Result<()> {
    let is_first_run = cx.simplified.insert(function);
    let mut has_changed_operand = cx.take_inst_set();
    let mut pending = candidates(cx, function);
    // After the first run an instruction needs another look if it or an operand has changed. A phi
    // always does, since the graph may have changed.
    pending.retain(|&inst| {
        let change = cx.take_change(inst);
        if is_first_run || change == Change::New {
            return true;
        }
        let op = cx.op(inst);
        // The parts of composites are traced through any number of instructions, so these pass a
        // change on to their own users.
        let moves_parts = op == Op::CompositeExtract || vector::is_assembling(op);
        let affects_users =
            change == Change::Edited || (moves_parts && has_changed_operand.contains(inst));
        if affects_users && let Some(result) = cx.result(inst) {
            for used in cx.uses(result) {
                has_changed_operand.insert(used.inst);
            }
        }
        change == Change::Edited || op == Op::Phi || has_changed_operand.contains(inst)
    });
    cx.return_inst_set(has_changed_operand);
    rewrite_to_fixed_point(cx, function, pending, peephole::simplify_inst)
}

pub(crate) fn combine_access_chains(cx: &mut Context<'_>, function: InstId) -> Result<()> {
    let pending = candidates(cx, function);
    rewrite_to_fixed_point(cx, function, pending, |cx, _, inst| {
        pointers::simplify_access_chain(cx, inst)
    })
}

pub(crate) fn reduce_strength(cx: &mut Context<'_>, function: InstId) -> Result<()> {
    let pending = candidates(cx, function);
    rewrite_to_fixed_point(cx, function, pending, |cx, _, inst| {
        matcher::apply_first(cx, inst, rules::CHEAPER)
    })
}

/// The reachable instructions that may become simpler, each after its operands except for those of
/// a phi.
fn candidates(cx: &Context<'_>, function: InstId) -> Vec<InstId> {
    let cfg = cx.cfg(function);
    let may_change =
        |&inst: &InstId| !matches!(cx.op(inst), Op::Branch | Op::SelectionMerge | Op::LoopMerge);
    let mut candidates = Vec::new();
    for &block in cfg.reverse_post_order() {
        candidates.extend(cx.children(cfg.blocks()[block as usize]).filter(may_change));
    }
    candidates
}

/// Rewrites each of `pending` in order, and then the users of what has changed, until
/// `find_rewrite` finds nothing more.
fn rewrite_to_fixed_point(
    cx: &mut Context<'_>,
    function: InstId,
    mut pending: Vec<InstId>,
    mut find_rewrite: impl FnMut(&mut Context<'_>, &Cfg, InstId) -> Result<Option<Rewrite>>,
) -> Result<()> {
    let cfg = cx.cfg(function);
    pending.reverse();
    let mut revisits = Vec::new();
    // The instructions that are in either list.
    let mut queued = cx.take_inst_set();
    for &inst in &pending {
        queued.insert(inst);
    }
    for _ in 0..cx.inst_limit().saturating_mul(MAX_VISITS) {
        let Some(inst) = pending.pop().or_else(|| revisits.pop()) else {
            break;
        };
        queued.remove(inst);
        if cx.is_removed(inst) {
            continue;
        }
        let Some(rewrite) = find_rewrite(cx, &cfg, inst)? else {
            continue;
        };
        let Some((ty, result)) = cx.typed_result(inst) else {
            continue;
        };
        for used in cx.uses(result) {
            if cx.parent(used.inst).is_some() && queued.insert(used.inst) {
                revisits.push(used.inst);
            }
        }
        match rewrite {
            Rewrite::Value(value) if value == result => {}
            Rewrite::Value(value) => cx.substitute(inst, value)?,
            Rewrite::Inst(op, words) => {
                cx.rewrite(inst, op, (ty, result, words.as_slice()))?;
                // The promise not to overflow was about the old operands.
                cx.undecorate(result, is_no_wrap);
                pending.push(inst);
            }
        }
    }
    cx.return_inst_set(queued);
    Ok(())
}

/// Whether the two operands of `op` can be swapped.
pub(crate) fn is_commutative(op: Op) -> bool {
    scalar::of_opcode(op).is_some_and(|(operation, _)| operation.is_commutative())
}

/// Whether no decoration, such as a rounding mode, changes what an instruction computes.
fn has_plain_meaning(cx: &Context<'_>, inst: InstId) -> bool {
    let is_neutral = |decoration| {
        is_no_wrap(decoration)
            || matches!(
                decoration,
                Decoration::RelaxedPrecision
                    | Decoration::NonUniform
                    | Decoration::NoContraction
                    | Decoration::FPFastMathMode
            )
    };
    let result = cx.id(inst);
    cx.annotations(result).is_empty()
        || cx
            .decorations(result)
            .all(|stated| is_neutral(stated.decoration))
}

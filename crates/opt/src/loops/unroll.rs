//! Unrolls and peels loops whose count of rounds is a constant.
//!
//! To unroll a loop in full, each round but the last becomes a copy of the body before it. The loop itself stays as the
//! last round, which leaves at the test, so the code after it needs no change; folding branches then takes it away.

use spirula_binary::{Result, view};
use spirula_ir::{InstId, Place, Use};
use spirula_spec::{LoopControl, Op};

use super::counted::Counted;
use super::{SELECTOR_WORD, sweep};
use crate::context::{Context, MAX_INSTRUCTIONS};
use crate::flow::fold_branches;
use crate::fold::simplify;

/// The most rounds, and the most instructions, that one loop is unrolled to.
const MAX_ROUNDS: usize = 4096;
const MAX_UNROLLED: usize = 1 << 16;
/// The most rounds of a loop that is unrolled in part.
const MAX_COUNTED: usize = 1 << 16;
/// The most rounds that are peeled off to be rid of a branch.
const MAX_PEELED_ROUNDS: usize = 4;

/// Which loops to unroll.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unrolling {
    /// Those marked `Unroll`, and those whose body runs at most once.
    Marked,
    /// Only the latter, which makes nothing larger.
    Trivial,
}

pub(crate) fn unroll(cx: &mut Context<'_>, function: InstId, which: Unrolling) -> Result<()> {
    let mut budget = MAX_INSTRUCTIONS / 4;
    let mut unroll_one = |cx: &mut Context<'_>, counted: Counted<'_>| {
        let is_marked = counted.control.contains(LoopControl::Unroll) && which == Unrolling::Marked;
        let most = if is_marked {
            MAX_ROUNDS
        } else {
            counted.tests_first(cx).into()
        };
        let rounds = counted
            .rounds(cx, most)
            .filter(|_| !counted.control.contains(LoopControl::DontUnroll));
        let Some(rounds) = rounds.filter(|&rounds| rounds <= 1 || !counted.may_abandon(cx)) else {
            return Ok(false);
        };
        let size = rounds.saturating_sub(1) * counted.size(cx);
        let Some(branch) = cx
            .view::<view::BranchConditional>(counted.test)
            .filter(|_| size <= budget.min(MAX_UNROLLED))
        else {
            return Ok(false);
        };
        budget -= size;
        let leaves = cx.boolean(branch.true_label == counted.merge)?;
        counted.peel(cx, rounds)?;
        cx.set_use(
            Use {
                inst: counted.test,
                word: SELECTOR_WORD,
            },
            leaves,
        );
        Ok(true)
    };
    while each_counted(cx, function, &mut unroll_one)? {
        simplify(cx, function)?;
        fold_branches(cx, function)?;
    }
    Ok(())
}

/// Makes the body of each marked loop `factor` rounds long. The rounds that are left over go before the loop.
pub(crate) fn unroll_partly(cx: &mut Context<'_>, function: InstId, factor: usize) -> Result<()> {
    let mut unroll_one = |cx: &mut Context<'_>, counted: Counted<'_>| {
        let fits = counted.size(cx).saturating_mul(factor) <= MAX_UNROLLED && factor > 1;
        let is_wanted =
            counted.control.contains(LoopControl::Unroll) && !counted.has_continues && fits;
        let Some(rounds) = is_wanted.then(|| counted.rounds(cx, MAX_COUNTED)).flatten() else {
            return Ok(false);
        };
        let Some(declaration) = cx.merge_inst(counted.header) else {
            return Ok(false);
        };
        counted.peel(cx, rounds % factor)?;
        let link = split_back_edge(cx, counted.latch, counted.header)?;
        let end = cx.add_block(Place::After(link))?;
        let last = counted.copy_rounds(cx, link, Place::Before(end), factor - 1)?;
        cx.remove(end);
        let target = split_back_edge(cx, last, counted.header).map(|block| cx.id(block))?;
        cx.replace(
            declaration,
            Op::LoopMerge,
            &(counted.merge, target, LoopControl::DontUnroll),
        )?;
        Ok(true)
    };
    while each_counted(cx, function, &mut unroll_one)? {
        cx.sort_blocks(function);
    }
    Ok(())
}

/// Puts an empty block on a loop's back edge, and returns it.
fn split_back_edge(cx: &mut Context<'_>, latch: InstId, header: InstId) -> Result<InstId> {
    let block = cx.add_block(Place::After(latch))?;
    let end = cx.end(latch);
    let from = cx.id(latch);
    let label = cx.id(block);
    let target = cx.id(header);
    let in_phis = cx
        .uses(from)
        .filter(|used| cx.op(used.inst) == Op::Phi && cx.parent(used.inst) == Some(header));
    let edges = cx
        .entries(header)
        .filter(|used| used.inst == end)
        .chain(in_phis)
        .collect::<Vec<_>>();
    edges.into_iter().for_each(|used| cx.set_use(used, label));
    cx.add_branch(block, end, target).map(|_| block)
}

/// Runs the first few rounds before a loop, if a branch in it then goes the same way in all the others, and they
/// have at most `most` instructions.
pub(crate) fn peel(cx: &mut Context<'_>, function: InstId, most: usize) -> Result<()> {
    let mut peel_one = |cx: &mut Context<'_>, counted: Counted<'_>| {
        let Some(rounds) = counted.rounds(cx, MAX_ROUNDS) else {
            return Ok(false);
        };
        let settles = |branch: InstId| {
            let condition = cx
                .view::<view::BranchConditional>(branch)
                .filter(|_| branch != counted.test)?
                .condition;
            // In the last round only what comes before the test runs.
            let runs = if counted.tests_first(cx) {
                rounds
            } else {
                rounds + 1
            };
            let values = Vec::from_iter(counted.values(cx, condition)?.take(runs));
            let &last = values.last().filter(|_| values.len() == runs)?;
            let first = values.iter().rposition(|&value| value != last)? + 1;
            (first <= MAX_PEELED_ROUNDS && first * counted.size(cx) <= most)
                .then_some((first, branch, last))
        };
        let Some((first, branch, value)) = counted
            .blocks()
            .filter_map(|block| settles(cx.end(block)))
            .min()
        else {
            return Ok(false);
        };
        let value = cx.boolean(value != 0)?;
        counted.peel(cx, first)?;
        cx.set_use(
            Use {
                inst: branch,
                word: SELECTOR_WORD,
            },
            value,
        );
        Ok(true)
    };
    if each_counted(cx, function, &mut peel_one)? {
        simplify(cx, function)?;
        fold_branches(cx, function)?;
    }
    Ok(())
}

fn each_counted(
    cx: &mut Context<'_>,
    function: InstId,
    change: &mut impl FnMut(&mut Context<'_>, Counted<'_>) -> Result<bool>,
) -> Result<bool> {
    sweep(cx, function, &mut |cx, flow, header| {
        Counted::new(cx, flow, header).map_or(Ok(false), |it| change(cx, it))
    })
}

//! Unrolls and peels loops whose trip count is a constant.
//!
//! To unroll a loop in full, each iteration but the last becomes a copy of the body before it. The
//! loop itself stays as the last iteration, which leaves at the exit test, so the code after it
//! needs no change. Folding branches then takes the loop away.

use spirula_binary::{Result, view};
use spirula_ir::{InstId, Place, Use};
use spirula_spec::{LoopControl, Op};

use super::counted::CountedLoop;
use super::transform_loops;
use crate::context::{Context, MAX_INSTRUCTIONS};
use crate::flow::fold_branches;
use crate::fold::simplify;
use crate::word;

/// The highest trip count of a loop that is unrolled in full, or peeled.
const MAX_TRIP_COUNT: usize = 4096;
/// The highest trip count of a loop that is unrolled in part.
const MAX_PARTIAL_TRIP_COUNT: usize = 1 << 16;
/// The most instructions that one loop is unrolled to.
const MAX_UNROLLED_SIZE: usize = 1 << 16;
/// The most iterations that are peeled off to be rid of a branch.
const MAX_PEELED_ITERATIONS: usize = 4;

/// Which loops to unroll.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unrolling {
    /// Those marked `Unroll`, and those whose body runs at most once.
    Marked,
    /// Only those whose body runs at most once, which makes nothing larger.
    Trivial,
}

/// As [`transform_loops`], for the loops whose iterations can be copied.
fn transform_counted_loops(
    cx: &mut Context<'_>,
    function: InstId,
    mut transform: impl FnMut(&mut Context<'_>, &CountedLoop<'_>) -> Result<bool>,
) -> Result<bool> {
    transform_loops(
        cx,
        function,
        |cx, structure, header| match CountedLoop::new(cx, structure, header) {
            Some(counted) => transform(cx, &counted),
            None => Ok(false),
        },
    )
}

pub(crate) fn unroll(cx: &mut Context<'_>, function: InstId, unrolling: Unrolling) -> Result<()> {
    let mut budget = MAX_INSTRUCTIONS / 4;
    while transform_counted_loops(cx, function, |cx, counted| {
        unroll_loop(cx, counted, unrolling, &mut budget)
    })? {
        simplify(cx, function)?;
        fold_branches(cx, function)?;
    }
    Ok(())
}

/// `budget` is how many instructions the function may still grow by.
fn unroll_loop(
    cx: &mut Context<'_>,
    counted: &CountedLoop<'_>,
    unrolling: Unrolling,
    budget: &mut usize,
) -> Result<bool> {
    if counted.control.contains(LoopControl::DontUnroll) {
        return Ok(false);
    }
    let limit = if unrolling == Unrolling::Marked && counted.control.contains(LoopControl::Unroll) {
        MAX_TRIP_COUNT
    } else if counted.tests_first(cx) {
        1
    } else {
        // The body has run once by the time of the first test.
        0
    };
    let Some(trip_count) = counted.trip_count(cx, limit) else {
        return Ok(false);
    };
    let Some(exit_test) = cx.view::<view::BranchConditional>(counted.exit_test) else {
        return Ok(false);
    };
    let growth = trip_count.saturating_sub(1) * counted.size(cx);
    let would_repeat_return = trip_count > 1 && counted.may_return_or_kill(cx);
    if would_repeat_return || growth > MAX_UNROLLED_SIZE.min(*budget) {
        return Ok(false);
    }
    *budget -= growth;
    let always_leave = cx.boolean(exit_test.true_label == counted.merge_label)?;
    counted.peel(cx, trip_count)?;
    cx.set_operand(counted.exit_test, word::BRANCH_CONDITION, always_leave);
    Ok(true)
}

/// Makes the body of each marked loop `factor` iterations long. The iterations that are left over
/// go before the loop.
pub(crate) fn unroll_partially(
    cx: &mut Context<'_>,
    function: InstId,
    factor: usize,
) -> Result<()> {
    while transform_counted_loops(cx, function, |cx, counted| repeat_body(cx, counted, factor))? {
        cx.sort_blocks(function);
    }
    Ok(())
}

fn repeat_body(cx: &mut Context<'_>, counted: &CountedLoop<'_>, factor: usize) -> Result<bool> {
    let is_wanted = factor > 1
        && counted.control.contains(LoopControl::Unroll)
        && !counted.has_continues
        && counted.size(cx).saturating_mul(factor) <= MAX_UNROLLED_SIZE;
    if !is_wanted {
        return Ok(false);
    }
    let Some(trip_count) = counted.trip_count(cx, MAX_PARTIAL_TRIP_COUNT) else {
        return Ok(false);
    };
    let Some(loop_merge) = cx.merge_inst(counted.header) else {
        return Ok(false);
    };
    counted.peel(cx, trip_count % factor)?;

    // The copies go on the back edge. A temporary block marks where they belong in the function.
    let after_latch = split_back_edge(cx, counted.latch, counted.header)?;
    let marker = cx.add_block(Place::After(after_latch))?;
    let last_block = counted.copy_iterations(cx, after_latch, Place::Before(marker), factor - 1)?;
    cx.remove(marker);
    let continue_target = split_back_edge(cx, last_block, counted.header)?;
    let operands = (
        counted.merge_label,
        cx.id(continue_target),
        LoopControl::DontUnroll,
    );
    cx.rewrite(loop_merge, Op::LoopMerge, operands)?;
    Ok(true)
}

/// Puts an empty block on a loop's back edge, and returns it.
fn split_back_edge(cx: &mut Context<'_>, latch: InstId, header: InstId) -> Result<InstId> {
    let block = cx.add_block(Place::After(latch))?;
    let label = cx.id(block);
    let back_edge = cx.terminator_of(latch);
    let in_branch = cx.branches_to(header).filter(|used| used.inst == back_edge);
    let in_phis = cx
        .uses(cx.id(latch))
        .filter(|used| cx.op(used.inst) == Op::Phi && cx.parent(used.inst) == Some(header));
    let redirected: Vec<Use> = in_branch.chain(in_phis).collect();
    for used in redirected {
        cx.set_use(used, label);
    }
    cx.add_branch(block, back_edge, cx.id(header))?;
    Ok(block)
}

/// Runs the first few iterations before a loop, if a branch in it then goes the same way in all the
/// others, and the copies have at most `max_size` instructions.
pub(crate) fn peel(cx: &mut Context<'_>, function: InstId, max_size: usize) -> Result<()> {
    if transform_counted_loops(cx, function, |cx, counted| peel_loop(cx, counted, max_size))? {
        simplify(cx, function)?;
        fold_branches(cx, function)?;
    }
    Ok(())
}

/// A branch whose condition stops changing after a few iterations, as that of `if (i == 0)` does.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Peeling {
    iterations: usize,
    branch: InstId,
    later_condition: bool,
}

fn peel_loop(cx: &mut Context<'_>, counted: &CountedLoop<'_>, max_size: usize) -> Result<bool> {
    let Some(trip_count) = counted.trip_count(cx, MAX_TRIP_COUNT) else {
        return Ok(false);
    };
    // In the iteration that leaves, only what comes before the exit test runs.
    let body_runs = trip_count + usize::from(!counted.tests_first(cx));
    let cheapest = counted
        .blocks()
        .filter_map(|block| peeling_for(cx, counted, cx.terminator_of(block), body_runs))
        .min();
    let Some(peeling) = cheapest else {
        return Ok(false);
    };
    if peeling.iterations > MAX_PEELED_ITERATIONS
        || peeling.iterations * counted.size(cx) > max_size
    {
        return Ok(false);
    }
    let condition = cx.boolean(peeling.later_condition)?;
    counted.peel(cx, peeling.iterations)?;
    cx.set_operand(peeling.branch, word::BRANCH_CONDITION, condition);
    Ok(true)
}

fn peeling_for(
    cx: &Context<'_>,
    counted: &CountedLoop<'_>,
    branch: InstId,
    body_runs: usize,
) -> Option<Peeling> {
    if branch == counted.exit_test {
        return None;
    }
    let condition = cx.view::<view::BranchConditional>(branch)?.condition;
    let values: Vec<u64> = counted.values(cx, condition)?.take(body_runs).collect();
    if values.len() != body_runs {
        return None;
    }
    let last_value = *values.last()?;
    let last_different = values.iter().rposition(|&value| value != last_value)?;
    Some(Peeling {
        iterations: last_different + 1,
        branch,
        later_condition: last_value != 0,
    })
}

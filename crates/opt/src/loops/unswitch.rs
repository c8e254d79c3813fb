//! Loop unswitching: a branch on a value that the loop does not change is taken once, between two
//! copies of the loop.
//!
//! Invocations that differ on the value would then be in different copies. So a loop stays as it is
//! if it has a call, a barrier, a derivative, or anything else that may depend on which invocations
//! run it together.

use spirula_binary::{Id, Result, view};
use spirula_ir::{InstId, Place, Use};
use spirula_spec::Op;

use super::{preheader, transform_loops};
use crate::context::Context;
use crate::flow::{Demoter, Renaming, Structure, fold_branches, is_merge};
use crate::word;

/// The most instructions in a loop that is copied.
const MAX_SIZE: usize = 1000;
/// How often the copies may be unswitched in turn.
const MAX_ROUNDS: usize = 3;

/// A conditional branch in a loop whose condition is computed outside it.
struct InvariantBranch {
    inst: InstId,
    condition: Id,
}

pub(crate) fn unswitch(cx: &mut Context<'_>, function: InstId) -> Result<()> {
    for _ in 0..MAX_ROUNDS {
        let mut demoter = Demoter::new(function);
        let changed = transform_loops(cx, function, |cx, structure, header| {
            unswitch_loop(cx, structure, header, &mut demoter)
        })?;
        if !changed {
            break;
        }
        demoter.promote(cx)?;
        fold_branches(cx, function)?;
    }
    Ok(())
}

fn find_invariant_branch(
    cx: &Context<'_>,
    structure: &Structure,
    header: u32,
) -> Option<InvariantBranch> {
    structure.labels_in(header).find_map(|block| {
        let inst = cx.terminator_of(block);
        let condition = cx.view::<view::BranchConditional>(inst)?.condition;
        let is_invariant = !structure.contains_inst(cx, header, cx.def(condition)?);
        (is_invariant && !cx.is_constant(condition)).then_some(InvariantBranch { inst, condition })
    })
}

fn can_copy_loop(cx: &Context<'_>, structure: &Structure, header: u32) -> bool {
    let can_copy = |inst: InstId| {
        let op = cx.op(inst);
        let ignores_convergence = op.is_terminator()
            || is_merge(op)
            || matches!(op, Op::Phi | Op::Store)
            || !cx.may_be_convergent(inst);
        // A value that is used after the loop has to go through a phi where the two copies meet.
        let can_reach_users = |(ty, id)| {
            cx.is_plain_data(ty)
                || cx
                    .users(id)
                    .all(|used| structure.contains_inst(cx, header, used.inst))
        };
        ignores_convergence && cx.typed_result(inst).is_none_or(can_reach_users)
    };
    structure
        .labels_in(header)
        .flat_map(|block| cx.children(block))
        .enumerate()
        .all(|(count, inst)| count < MAX_SIZE && can_copy(inst))
}

fn unswitch_loop(
    cx: &mut Context<'_>,
    structure: &Structure,
    header: u32,
    demoter: &mut Demoter,
) -> Result<bool> {
    let Some(branch) = find_invariant_branch(cx, structure, header) else {
        return Ok(false);
    };
    let Some(latch) = structure.latch(header) else {
        return Ok(false);
    };
    if !can_copy_loop(cx, structure, header) {
        return Ok(false);
    }
    let header_block = structure.block(header);
    let preheader = preheader(cx, header_block, structure.block(latch))?;
    // The merge block is read afresh, since a loop that follows at once may have got a preheader.
    let old_merge = cx
        .merge_inst(header_block)
        .and_then(|loop_merge| cx.def(cx.first_operand(loop_merge)?));
    let Some(old_merge) = old_merge else {
        return Ok(true);
    };

    // The loop gets a merge block that is copied with it, and after that comes the block where the
    // two copies meet.
    let mut blocks: Vec<InstId> = structure.labels_in(header).collect();
    let labels: Vec<Id> = blocks.iter().map(|&block| cx.id(block)).collect();
    let own_merge = cx.split_predecessors(old_merge, |from| labels.contains(&from))?;
    let own_merge_label = cx.id(own_merge);
    let join = cx.split_predecessors(old_merge, |from| from == own_merge_label)?;
    cx.fold_single_input_phis(join)?;
    blocks.push(own_merge);
    demote_live_out_values(cx, &blocks, demoter)?;

    let renaming = copy_for_false(cx, &blocks, branch.inst, Place::Before(join))?;
    let entering_branch = cx.terminator_of(preheader);
    let header_label = cx.id(header_block);
    cx.add_selection_merge(entering_branch, branch.inst, cx.id(join))?;
    let operands = (branch.condition, header_label, renaming.apply(header_label));
    cx.rewrite(entering_branch, Op::BranchConditional, operands)?;
    Ok(true)
}

/// Carries the values that `blocks` define to their other users through variables, which a copy of
/// the blocks then stores to as well.
fn demote_live_out_values(
    cx: &mut Context<'_>,
    blocks: &[InstId],
    demoter: &mut Demoter,
) -> Result<()> {
    let defs: Vec<InstId> = blocks
        .iter()
        .flat_map(|&block| cx.children(block))
        .collect();
    for def in defs {
        let Some(value) = cx.result(def) else {
            continue;
        };
        let is_outside = |used: &Use| {
            cx.block_of(used.inst)
                .is_some_and(|block| !blocks.contains(&block))
        };
        let outside_uses: Vec<Use> = cx.users(value).filter(is_outside).collect();
        for used in outside_uses {
            demoter.demote_use(cx, def, used)?;
        }
    }
    Ok(())
}

/// Copies `blocks` to `place`. The condition of `branch` becomes true in the original and false in
/// the copy.
fn copy_for_false(
    cx: &mut Context<'_>,
    blocks: &[InstId],
    branch: InstId,
    place: Place,
) -> Result<Renaming> {
    let body: Vec<InstId> = blocks.iter().flat_map(|&block| cx.subtree(block)).collect();
    let mut renaming = Renaming::default();
    renaming.add_fresh_ids(cx, &body)?;
    let always = cx.boolean(true)?;
    let never = cx.boolean(false)?;
    let mut end_of_block = place;
    for inst in body {
        if cx.op(inst) == Op::Label {
            end_of_block = Place::End(cx.copy_inst(place, inst, &renaming)?);
            continue;
        }
        let copy = cx.copy_inst(end_of_block, inst, &renaming)?;
        if inst == branch {
            cx.set_operand(inst, word::BRANCH_CONDITION, always);
            cx.set_operand(copy, word::BRANCH_CONDITION, never);
        }
    }
    Ok(renaming)
}

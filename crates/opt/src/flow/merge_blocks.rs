//! Joins a block with a successor that nothing else leads to, and skips blocks that only branch on.
//!
//! What makes this harder than in other compilers is that SPIR-V gives blocks roles: a block may be
//! the merge block or the continue target of one construct at most, and the header of one.

use spirula_binary::{Result, view};
use spirula_ir::{InstId, Place, Use};
use spirula_spec::Op;

use super::remove_unreachable;
use crate::context::Context;
use crate::word;

pub(crate) fn merge_blocks(cx: &mut Context<'_>, function: InstId) -> Result<()> {
    remove_unreachable(cx, function)?;
    let cfg = cx.cfg(function);
    for &index in cfg.reverse_post_order() {
        let block = cfg.blocks()[index as usize];
        if cx.is_removed(block) {
            continue;
        }
        while let Some(successor) = sole_successor(cx, block)
            && successor != cfg.blocks()[0]
            && can_join(cx, block, successor)
        {
            join(cx, block, successor)?;
        }
        bypass_if_empty(cx, block);
    }
    Ok(())
}

/// The operand of the branch to a block, if there is only one.
fn sole_branch_to(cx: &Context<'_>, block: InstId) -> Option<Use> {
    let mut branches = cx.branches_to(block);
    let first = branches.next()?;
    branches.next().is_none().then_some(first)
}

/// The other block that a block's `OpBranch` goes to.
fn sole_successor(cx: &Context<'_>, block: InstId) -> Option<InstId> {
    let branch = cx.view::<view::Branch>(cx.terminator_of(block))?;
    let target = cx.def(branch.target_label)?;
    let is_in_same_function = cx.op(target) == Op::Label && cx.parent(target) == cx.parent(block);
    (target != block && is_in_same_function).then_some(target)
}

fn can_join(cx: &Context<'_>, block: InstId, successor: InstId) -> bool {
    if sole_branch_to(cx, successor).is_none() {
        return false;
    }
    match (cx.merge_inst(block), cx.use_by_merge(successor)) {
        (None, None) => true,
        // The block is a header, and its merge instruction will stand before the successor's
        // terminator.
        (Some(_), None) => {
            cx.merge_inst(successor).is_none()
                && matches!(
                    cx.terminator_op(successor),
                    Op::Branch | Op::BranchConditional
                )
        }
        // A loop's header and its continue target become a loop of one block.
        (Some(merge), Some(role)) => {
            let is_continue_target = role.inst == merge && role.word == word::CONTINUE_TARGET;
            is_continue_target
                && cx.merge_inst(successor).is_none()
                && cx.targets(successor).any(|label| label == cx.id(block))
                && cx.use_by_merge(block).is_none()
        }
        (None, Some(role)) => can_take_role(cx, block, role),
    }
}

/// Whether a block can become the merge block or the continue target that `role` names.
fn can_take_role(cx: &Context<'_>, block: InstId, role: Use) -> bool {
    // It cannot have such a role already, nor be a case of a switch.
    let is_free = cx.use_by_merge(block).is_none()
        && sole_branch_to(cx, block).is_some_and(|branch| cx.op(branch.inst) != Op::Switch);
    // Invocations that leave a loop in different iterations reconverge at its merge block, so code
    // that moves into that block would be run by more of them together.
    let is_loop_merge = cx.op(role.inst) == Op::LoopMerge && role.word != word::CONTINUE_TARGET;
    let ignores_convergence =
        |inst| matches!(cx.op(inst), Op::Branch | Op::Store) || !cx.may_be_convergent(inst);
    is_free && (!is_loop_merge || cx.children(block).all(ignores_convergence))
}

fn join(cx: &mut Context<'_>, block: InstId, successor: InstId) -> Result<()> {
    cx.fold_single_input_phis(successor)?;
    let merge = cx.merge_inst(block);
    let branch = cx.terminator_of(block);
    cx.remove(branch);
    let moved: Vec<InstId> = cx.children(successor).collect();
    for inst in moved {
        cx.move_to(inst, Place::End(block));
    }
    if let Some(merge) = merge {
        let terminator = cx.terminator_of(block);
        cx.move_to(merge, Place::Before(terminator));
    }
    let old_label = cx.id(successor);
    let new_label = cx.id(block);
    cx.replace_uses(old_label, new_label);
    cx.remove(successor);
    Ok(())
}

/// Makes the conditional branch to an empty block go where that block goes.
fn bypass_if_empty(cx: &mut Context<'_>, block: InstId) {
    let Some(target) = sole_successor(cx, block) else {
        return;
    };
    if cx.children(block).next() != Some(cx.terminator_of(block)) {
        return;
    }
    let Some(branch) = sole_branch_to(cx, block) else {
        return;
    };
    let Some(predecessor) = cx.block_of(branch.inst) else {
        return;
    };
    let target_label = cx.id(target);
    let can_bypass = cx.op(branch.inst) == Op::BranchConditional
        && (!cx.structured || cx.use_by_merge(target).is_some())
        && cx.use_by_merge(block).is_none()
        && !cx.is_loop_header(target)
        // A phi could not tell two edges from the same block apart.
        && cx.targets(predecessor).all(|label| label != target_label);
    if can_bypass {
        cx.set_use(branch, target_label);
        cx.rename_predecessor(cx.id(block), cx.id(predecessor));
        cx.remove(block);
    }
}

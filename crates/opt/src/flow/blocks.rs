//! Joins a block with a successor that nothing else leads to, and skips blocks that only branch on.

use spirula_binary::{Result, view};
use spirula_ir::{InstId, Place, Use};
use spirula_spec::Op;

use super::{CONTINUE_WORD, remove_unreachable};
use crate::context::Context;
use crate::effect::Effect;

pub(crate) fn merge_blocks(cx: &mut Context<'_>, function: InstId) -> Result<()> {
    remove_unreachable(cx, function)?;
    let cfg = cx.cfg(function);
    for block in cfg
        .reverse_post_order()
        .iter()
        .map(|&block| cfg.blocks()[block as usize])
    {
        if !cx.is_removed(block) {
            while let Some(next) =
                joinable_successor(cx, block).filter(|&next| next != cfg.blocks()[0])
            {
                join(cx, block, next)?;
            }
            bypass(cx, block);
        }
    }
    Ok(())
}

fn only_entry(cx: &Context<'_>, block: InstId) -> Option<Use> {
    let mut entries = cx.entries(block);
    entries.next().filter(|_| entries.next().is_none())
}

fn branch_target(cx: &Context<'_>, block: InstId) -> Option<InstId> {
    let target = cx.def(cx.view::<view::Branch>(cx.end(block))?.target_label)?;
    Some(target).filter(|&target| {
        target != block && cx.op(target) == Op::Label && cx.parent(target) == cx.parent(block)
    })
}

fn joinable_successor(cx: &Context<'_>, block: InstId) -> Option<InstId> {
    let next = branch_target(cx, block)?;
    only_entry(cx, next)?;
    let declared = cx.declared_by(next);
    let joinable = match (cx.merge_inst(block), declared) {
        (None, None) => true,
        // The merge instruction will stand before the successor's terminator.
        (Some(_), None) => {
            cx.merge_inst(next).is_none()
                && matches!(cx.op(cx.end(next)), Op::Branch | Op::BranchConditional)
        }
        (Some(merge), Some(declared)) => {
            let closes = cx.merge_inst(next).is_none()
                && cx.targets(next).any(|label| label == cx.id(block));
            declared
                == Use {
                    inst: merge,
                    word: CONTINUE_WORD,
                }
                && closes
                && cx.declared_by(block).is_none()
        }
        // The block will be the merge block or the continue target, so it cannot be one already, nor a case.
        (None, Some(declared)) => {
            let leaves_loop =
                cx.op(declared.inst) == Op::LoopMerge && declared.word != CONTINUE_WORD;
            let is_solitary = |inst| {
                matches!(cx.op(inst), Op::Branch | Op::Store)
                    || !matches!(cx.effect(inst), Effect::Pinned | Effect::Any)
            };
            cx.declared_by(block).is_none()
                && only_entry(cx, block).is_some_and(|entry| cx.op(entry.inst) != Op::Switch)
                // Invocations that leave a loop in different rounds meet only at its merge block.
                && (!leaves_loop || cx.children(block).all(is_solitary))
        }
    };
    joinable.then_some(next)
}

fn join(cx: &mut Context<'_>, block: InstId, next: InstId) -> Result<()> {
    for phi in cx.phis(next) {
        let value = cx.incoming(phi).first().map(|entry| entry.0);
        value
            .into_iter()
            .try_for_each(|value| cx.substitute(phi, value))?;
    }
    let merge = cx.merge_inst(block);
    let branch = cx.end(block);
    cx.remove(branch);
    cx.children(next)
        .collect::<Vec<_>>()
        .into_iter()
        .for_each(|inst| cx.move_to(inst, Place::End(block)));
    let end = cx.end(block);
    let old = cx.id(next);
    let new = cx.id(block);
    merge
        .into_iter()
        .for_each(|merge| cx.move_to(merge, Place::Before(end)));
    cx.replace_uses(old, new);
    cx.remove(next);
    Ok(())
}

/// Makes the conditional branch to an empty block go where that block goes.
fn bypass(cx: &mut Context<'_>, block: InstId) -> Option<()> {
    let target =
        branch_target(cx, block).filter(|_| cx.children(block).next() == Some(cx.end(block)))?;
    let entry = only_entry(cx, block).filter(|entry| cx.op(entry.inst) == Op::BranchConditional)?;
    let from = cx.block_of(entry.inst)?;
    let old = cx.id(block);
    let new = cx.id(target);
    let is_exit = !cx.structured || cx.declared_by(target).is_some();
    if !is_exit
        || cx.declared_by(block).is_some()
        || cx.is_loop_header(target)
        || cx.targets(from).any(|it| it == new)
    {
        return None;
    }
    let source = cx.id(from);
    cx.set_use(entry, new);
    cx.rename_predecessor(old, source);
    cx.remove(block);
    Some(())
}

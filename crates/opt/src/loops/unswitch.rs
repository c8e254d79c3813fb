//! Loop unswitching: a branch on a value that the loop does not change is taken once, between two copies of the loop.
//!
//! Invocations that differ on the value would then be in different copies. So a loop stays as it is if it has a call, a
//! barrier, a derivative, or anything else that may depend on who runs it together.

use rustc_hash::FxHashMap;
use spirula_binary::{Id, Result, view};
use spirula_ir::{InstId, Place, Use};
use spirula_spec::{Op, SelectionControl};

use super::{SELECTOR_WORD, preheader, sweep};
use crate::context::Context;
use crate::effect::Effect;
use crate::flow::{Spiller, Structure, fold_branches};

/// The most instructions in a loop that is copied, and how often that may be repeated.
const MAX_SIZE: usize = 1000;
const MAX_SWEEPS: usize = 3;

pub(crate) fn unswitch(cx: &mut Context<'_>, function: InstId) -> Result<()> {
    for _ in 0..MAX_SWEEPS {
        let mut spiller = Spiller::new(function);
        let changed = sweep(
            cx,
            function,
            &mut |cx, flow, header| match invariant_branch(cx, flow, header) {
                Some((branch, condition)) => {
                    split(cx, flow, header, branch, condition, &mut spiller).map(|()| true)
                }
                None => Ok(false),
            },
        )?;
        if !changed {
            break;
        }
        spiller.promote(cx)?;
        fold_branches(cx, function)?;
    }
    Ok(())
}

fn invariant_branch(cx: &Context<'_>, flow: &Structure, header: u32) -> Option<(InstId, Id)> {
    let blocks = || flow.inside(header).iter().map(|&block| flow.block(block));
    let is_inside = |inst: InstId| {
        let block = cx.block_of(inst).and_then(|block| flow.index(cx.id(block)));
        block.is_some_and(|block| flow.holds(header, block))
    };
    let can_copy = |inst: InstId| {
        let op = cx.op(inst);
        let is_solitary = op.is_terminator()
            || matches!(op, Op::Phi | Op::Store | Op::SelectionMerge | Op::LoopMerge)
            || !matches!(cx.effect(inst), Effect::Pinned | Effect::Any);
        let can_leave =
            |(ty, id)| cx.is_plain_data(ty) || cx.users(id).all(|used| is_inside(used.inst));
        is_solitary && cx.typed_result(inst).is_none_or(can_leave)
    };
    let invariant = |block: InstId| {
        let condition = cx.view::<view::BranchConditional>(cx.end(block))?.condition;
        (cx.constants.get(condition).is_none() && !is_inside(cx.def(condition)?))
            .then(|| (cx.end(block), condition))
    };
    let found = blocks()
        .find_map(invariant)
        .filter(|_| flow.latch(header).is_some())?;
    let mut body = blocks().flat_map(|block| cx.children(block)).enumerate();
    body.all(|(count, inst)| count < MAX_SIZE && can_copy(inst))
        .then_some(found)
}

fn split(
    cx: &mut Context<'_>,
    flow: &Structure,
    header: u32,
    branch: InstId,
    condition: Id,
    spiller: &mut Spiller,
) -> Result<()> {
    let Some(latch) = flow.latch(header) else {
        return Ok(());
    };
    let before = preheader(cx, flow.block(header), flow.block(latch))?;
    // The loop gets a merge block that is copied with it, and then comes the one where the two copies meet.
    let entry = cx.end(before);
    let mut blocks = Vec::from_iter(flow.inside(header).iter().map(|&block| flow.block(block)));
    let labels = Vec::from_iter(blocks.iter().map(|&block| cx.id(block)));
    // The merge block is read afresh, since a loop that follows at once may have got a preheader.
    let Some(after) = cx
        .merge_inst(flow.block(header))
        .and_then(|it| cx.def(cx.operands(it).next()?))
    else {
        return Ok(());
    };
    let own_merge = cx.add_landing(after, &|from| labels.contains(&from))?;
    let own_label = cx.id(own_merge);
    let join = cx.add_landing(after, &|from| from == own_label)?;
    for phi in cx.phis(join) {
        cx.incoming(phi)
            .first()
            .into_iter()
            .try_for_each(|&(value, _)| cx.substitute(phi, value))?;
    }
    blocks.push(own_merge);
    for def in blocks
        .iter()
        .flat_map(|&block| cx.children(block))
        .collect::<Vec<_>>()
    {
        let is_outside = |used: &Use| {
            cx.block_of(used.inst)
                .is_some_and(|block| !blocks.contains(&block))
        };
        let outside = cx
            .inst(def)
            .result()
            .into_iter()
            .flat_map(|id| cx.users(id))
            .filter(is_outside)
            .collect::<Vec<_>>();
        outside
            .into_iter()
            .try_for_each(|used| spiller.spill(cx, def, used))?;
    }

    let body = blocks
        .iter()
        .flat_map(|&block| cx.subtree(block))
        .collect::<Vec<_>>();
    let mut names = FxHashMap::default();
    let mut block = join;
    cx.name_copies(&body, &mut names)?;
    let yes = cx.boolean(true)?;
    let no = cx.boolean(false)?;
    for inst in body {
        let is_label = cx.op(inst) == Op::Label;
        let copy = cx.copy_inst(
            if is_label {
                Place::Before(join)
            } else {
                Place::End(block)
            },
            inst,
            &names,
        )?;
        block = if is_label { copy } else { block };
        if inst == branch {
            cx.set_use(
                Use {
                    inst,
                    word: SELECTOR_WORD,
                },
                yes,
            );
            cx.set_use(
                Use {
                    inst: copy,
                    word: SELECTOR_WORD,
                },
                no,
            );
        }
    }
    let first = cx.id(flow.block(header));
    let join = cx.id(join);
    cx.add(
        Place::Before(entry),
        branch,
        Op::SelectionMerge,
        &(join, SelectionControl(0)),
    )?;
    cx.replace(
        entry,
        Op::BranchConditional,
        &(condition, first, names[&first]),
    )
}

//! Passes over structured loops, and the shape that they share.

mod counted;
mod hoist;
mod unroll;
mod unswitch;

use spirula_binary::Result;
use spirula_ir::InstId;
use spirula_spec::Op;

pub(crate) use hoist::hoist_invariants;
pub(crate) use unroll::{Unrolling, peel, unroll, unroll_partly};
pub(crate) use unswitch::unswitch;

use crate::context::Context;
use crate::flow::{Structure, remove_unreachable};

/// The word of a conditional branch that has its condition.
const SELECTOR_WORD: usize = 1;

/// Offers each loop to `change`, inner ones first, and says whether it changed any. A loop around one that has changed
/// is passed over, since the structure no longer describes it.
fn sweep(
    cx: &mut Context<'_>,
    function: InstId,
    change: &mut dyn FnMut(&mut Context<'_>, &Structure, u32) -> Result<bool>,
) -> Result<bool> {
    if !cx.blocks(function).any(|block| cx.is_loop_header(block)) {
        return Ok(false);
    }
    remove_unreachable(cx, function)?;
    let flow = Structure::new(cx, function);
    let mut changed = None;
    for header in inner_loops_first(cx, &flow) {
        if !changed.is_some_and(|inner| flow.holds(header, inner)) && change(cx, &flow, header)? {
            changed = Some(header);
        }
    }
    Ok(changed.is_some())
}

/// The headers of the reachable loops, each after the loops inside it.
fn inner_loops_first(cx: &Context<'_>, flow: &Structure) -> Vec<u32> {
    let is_loop = |&block: &u32| {
        flow.dominators().is_reachable(block) && cx.is_loop_header(flow.block(block))
    };
    flow.order
        .iter()
        .rev()
        .copied()
        .filter(|_| cx.structured)
        .filter(is_loop)
        .collect()
}

/// The block that alone leads into a loop, and nowhere else. It is added if there is none.
fn preheader(cx: &mut Context<'_>, header: InstId, latch: InstId) -> Result<InstId> {
    let entries = cx
        .entries(header)
        .filter_map(|used| cx.block_of(used.inst))
        .filter(|&it| it != latch)
        .collect::<Vec<_>>();
    let is_declared_outside = cx.uses(cx.id(header)).any(|used| {
        matches!(cx.op(used.inst), Op::SelectionMerge | Op::LoopMerge)
            && cx.block_of(used.inst) != Some(header)
    });
    match entries[..] {
        [only]
            if cx.op(cx.end(only)) == Op::Branch
                && cx.merge_inst(only).is_none()
                && !is_declared_outside =>
        {
            Ok(only)
        }
        _ => {
            let own = [cx.id(header), cx.id(latch)];
            cx.add_landing(header, &|from| !own.contains(&from))
        }
    }
}

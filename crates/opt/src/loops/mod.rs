//! Passes over structured loops, and the walk over the loops of a function that they share.
//!
//! A loop's *header* has its merge instruction, its *latch* has the back edge, and its *preheader*
//! is the one block that leads into it.

mod counted;
mod invariants;
mod unroll;
mod unswitch;

use spirula_binary::Result;
use spirula_ir::InstId;
use spirula_spec::Op;

pub(crate) use invariants::hoist_invariants;
pub(crate) use unroll::{Unrolling, peel, unroll, unroll_partially};
pub(crate) use unswitch::unswitch;

use crate::context::Context;
use crate::flow::{Structure, is_merge, remove_unreachable};

/// Offers the header of each loop to `transform`, inner loops first, and says whether it changed
/// any. A loop around one that has changed is skipped, since the structure no longer describes it.
fn transform_loops(
    cx: &mut Context<'_>,
    function: InstId,
    mut transform: impl FnMut(&mut Context<'_>, &Structure, u32) -> Result<bool>,
) -> Result<bool> {
    if !cx.has_loops(function) {
        return Ok(false);
    }
    remove_unreachable(cx, function)?;
    let structure = Structure::new(cx, function);
    let mut last_changed = None;
    for header in inner_loops_first(cx, &structure) {
        let is_stale = last_changed.is_some_and(|inner| structure.contains(header, inner));
        if !is_stale && transform(cx, &structure, header)? {
            last_changed = Some(header);
        }
    }
    Ok(last_changed.is_some())
}

/// The headers of the reachable loops, each after the loops inside it.
fn inner_loops_first(cx: &Context<'_>, structure: &Structure) -> Vec<u32> {
    if !cx.structured {
        return Vec::new();
    }
    let heads_loop = |&block: &u32| {
        structure.dominators().is_reachable(block) && cx.is_loop_header(structure.block(block))
    };
    structure
        .order
        .iter()
        .rev()
        .copied()
        .filter(heads_loop)
        .collect()
}

/// The block that alone leads into a loop, and nowhere else. It is added if there is none.
fn preheader(cx: &mut Context<'_>, header: InstId, latch: InstId) -> Result<InstId> {
    let outside_predecessors: Vec<InstId> = cx
        .branches_to(header)
        .filter_map(|used| cx.block_of(used.inst))
        .filter(|&block| block != latch)
        .collect();
    // If the header is the merge block of an earlier construct, its predecessor is inside that.
    let ends_other_construct = cx
        .uses(cx.id(header))
        .any(|used| is_merge(cx.op(used.inst)) && cx.block_of(used.inst) != Some(header));
    if let [predecessor] = outside_predecessors[..]
        && cx.terminator_op(predecessor) == Op::Branch
        && cx.merge_inst(predecessor).is_none()
        && !ends_other_construct
    {
        return Ok(predecessor);
    }
    let loop_labels = [cx.id(header), cx.id(latch)];
    cx.split_predecessors(header, |from| !loop_labels.contains(&from))
}

//! Which structured constructs each block of a function is in, found in one sweep in structured
//! order.
//!
//! In that order the blocks of a construct are contiguous, so whether a construct holds a block is
//! a comparison of ranks. A [`Structure`] describes the graph that it was made from; later edits do
//! not show in it.

use std::ops::Deref;
use std::sync::Arc;

use spirula_ir::{Cfg, Construct, InstId};
use spirula_spec::Op;

use crate::context::Context;

/// The rank of a block that is not structurally reachable.
const UNRANKED: u32 = u32::MAX;

/// The constructs around one block, each by its header. A header is not inside its own construct.
#[derive(Clone, Copy, Default)]
pub(crate) struct Nesting {
    pub innermost: Option<u32>,
    pub innermost_loop: Option<u32>,
    /// The innermost loop or switch, which is what a `break` leaves.
    pub breakable: Option<u32>,
    /// The innermost loop whose continue construct has the block.
    pub continuing_loop: Option<u32>,
}

/// A function's graph with the nesting of its constructs. It dereferences to the graph.
pub(crate) struct Structure {
    cfg: Arc<Cfg>,
    /// The structurally reachable blocks in structured order.
    pub order: Vec<u32>,
    ranks: Vec<u32>,
    nestings: Vec<Nesting>,
}

/// A construct whose header the sweep has passed, and whose merge block it has not.
struct OpenConstruct {
    construct: Construct,
    /// The nesting of the blocks that are directly in it.
    inside: Nesting,
}

impl Deref for Structure {
    type Target = Cfg;

    fn deref(&self) -> &Cfg {
        &self.cfg
    }
}

impl Structure {
    pub fn new(cx: &Context<'_>, function: InstId) -> Self {
        let cfg = cx.cfg(function);
        let order = cfg.structured_order();
        let mut ranks = vec![UNRANKED; cfg.blocks().len()];
        let mut nestings = vec![Nesting::default(); cfg.blocks().len()];
        let mut stack: Vec<OpenConstruct> = Vec::new();
        for (&block, rank) in order.iter().zip(0..) {
            ranks[block as usize] = rank;
            stack.pop_if(|open| open.construct.merge == block);
            if let Some(open) = stack.last_mut() {
                if open.construct.continue_target == Some(block) {
                    open.inside.continuing_loop = open.inside.innermost;
                }
                nestings[block as usize] = open.inside;
            }
            if cx.structured
                && let Some(construct) = cfg.construct(block)
            {
                let mut inside = nestings[block as usize];
                inside.innermost = Some(block);
                if construct.continue_target.is_some() {
                    inside.innermost_loop = Some(block);
                    inside.breakable = Some(block);
                } else if cx.terminator_op(cfg.blocks()[block as usize]) == Op::Switch {
                    inside.breakable = Some(block);
                }
                stack.push(OpenConstruct { construct, inside });
            }
        }
        Self {
            cfg,
            order,
            ranks,
            nestings,
        }
    }

    /// A block's `OpLabel`.
    pub fn block(&self, block: u32) -> InstId {
        self.blocks()[block as usize]
    }

    /// A block's position in [`Structure::order`], or a number past its end.
    pub fn rank(&self, block: u32) -> u32 {
        self.ranks[block as usize]
    }

    pub fn nesting(&self, block: u32) -> Nesting {
        self.nestings[block as usize]
    }

    pub fn successors(&self, block: u32) -> &[u32] {
        self.forward().successors(block)
    }

    pub fn predecessors(&self, block: u32) -> &[u32] {
        self.backward().successors(block)
    }

    /// The blocks of the construct that `header` opens, in order and with the header first.
    pub fn blocks_in(&self, header: u32) -> &[u32] {
        let Some(construct) = self.construct(header) else {
            return &[];
        };
        let ranks = self.rank(header) as usize..self.rank(construct.merge) as usize;
        self.order.get(ranks).unwrap_or_default()
    }

    /// The `OpLabel` of each of [`Structure::blocks_in`].
    pub fn labels_in(&self, header: u32) -> impl Iterator<Item = InstId> {
        self.blocks_in(header)
            .iter()
            .map(|&block| self.block(block))
    }

    /// Whether `block` is `header` or is in its construct.
    pub fn contains(&self, header: u32, block: u32) -> bool {
        self.construct(header).is_some_and(|construct| {
            (self.rank(header)..self.rank(construct.merge)).contains(&self.rank(block))
        })
    }

    /// Whether an instruction is in the construct of `header`. One in a block that is newer than
    /// the graph is not.
    pub fn contains_inst(&self, cx: &Context<'_>, header: u32, inst: InstId) -> bool {
        cx.block_index_of(self, inst)
            .is_some_and(|block| self.contains(header, block))
    }

    /// The block with a loop's back edge.
    pub fn latch(&self, header: u32) -> Option<u32> {
        let later_ranks = self.rank(header)..UNRANKED;
        self.predecessors(header)
            .iter()
            .copied()
            .find(|&predecessor| later_ranks.contains(&self.rank(predecessor)))
    }
}

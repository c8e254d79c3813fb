//! Where each block of a function stands among its constructs, found in one sweep in structured order.
//!
//! It describes the graph that it was made from, which it holds on to; edits made since do not show.

use std::ops::Deref;
use std::sync::Arc;

use spirula_ir::{Cfg, InstId};
use spirula_spec::Op;

use crate::context::Context;

/// The constructs around one block, each by its header. A header is not inside its own construct.
#[derive(Clone, Copy, Default)]
pub(crate) struct Nest {
    /// The innermost construct.
    pub header: Option<u32>,
    /// The innermost loop.
    pub in_loop: Option<u32>,
    /// The innermost loop or switch, which is what a `break` leaves.
    pub breakable: Option<u32>,
    /// The innermost loop whose continue construct has the block.
    pub continuing: Option<u32>,
}

/// Dereferences to the graph.
pub(crate) struct Structure {
    cfg: Arc<Cfg>,
    /// The structurally reachable blocks in structured order.
    pub order: Vec<u32>,
    ranks: Vec<u32>,
    nests: Vec<Nest>,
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
        let count = cfg.blocks().len();
        let mut ranks = vec![u32::MAX; count];
        let mut nests = vec![Nest::default(); count];
        let mut open = Vec::<(spirula_ir::Construct, Nest)>::new();
        for (&block, rank) in order.iter().zip(0..) {
            ranks[block as usize] = rank;
            open.pop_if(|(construct, _)| construct.merge == block);
            if let Some((construct, inside)) = open.last_mut() {
                if construct.continue_target == Some(block) {
                    inside.continuing = inside.header;
                }
                nests[block as usize] = *inside;
            }
            if let Some(construct) = cfg.construct(block).filter(|_| cx.structured) {
                let mut inside = Nest {
                    header: Some(block),
                    ..nests[block as usize]
                };
                if construct.continue_target.is_some() {
                    inside.in_loop = Some(block);
                }
                if construct.continue_target.is_some()
                    || cx.op(cx.end(cfg.blocks()[block as usize])) == Op::Switch
                {
                    inside.breakable = Some(block);
                }
                open.push((construct, inside));
            }
        }
        Self {
            cfg,
            order,
            ranks,
            nests,
        }
    }

    /// A block's `OpLabel`.
    pub fn block(&self, block: u32) -> InstId {
        self.blocks()[block as usize]
    }

    /// A block's place in [`Structure::order`], or a number past its end.
    pub fn rank(&self, block: u32) -> u32 {
        self.ranks[block as usize]
    }

    pub fn nest(&self, block: u32) -> Nest {
        self.nests[block as usize]
    }

    pub fn predecessors(&self, block: u32) -> &[u32] {
        self.backward().successors(block)
    }

    /// The blocks of the construct that `header` opens, in order and with the header first.
    pub fn inside(&self, header: u32) -> &[u32] {
        let end = self
            .construct(header)
            .map_or(0, |construct| self.rank(construct.merge));
        self.order
            .get(self.rank(header) as usize..end as usize)
            .unwrap_or_default()
    }

    /// Whether `block` is `header` or in its construct.
    pub fn holds(&self, header: u32, block: u32) -> bool {
        self.construct(header)
            .is_some_and(|it| (self.rank(header)..self.rank(it.merge)).contains(&self.rank(block)))
    }

    /// The block with a loop's back edge.
    pub fn latch(&self, header: u32) -> Option<u32> {
        self.predecessors(header)
            .iter()
            .copied()
            .find(|&from| (self.rank(header)..u32::MAX).contains(&self.rank(from)))
    }
}

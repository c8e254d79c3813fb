//! Plans one inlined copy of a function: the order of its blocks, its loops and its `OpPhi`s.
//!
//! A block's *rank* is its place in the order. A loop is a header and everything up to the last
//! block that branches back to it. Those branches go forward to a *latch* at the loop's end
//! instead, so that lanes meet before they repeat. Each `OpPhi` is a temporary that its
//! predecessors write.
//!
//! A kernel may branch into the middle of a loop, which lane code cannot. Such a branch writes its
//! target to a temporary and goes to the loop's top, which sends it on.

use std::collections::BTreeMap;
use std::sync::Arc;

use spirula_binary::{Id, Result, view};
use spirula_ir::scalar::Width;
use spirula_ir::{Cfg, InstId};
use spirula_lanes::build::Temporary;
use spirula_lanes::{Label, limits};

use super::order::nested_order;
use crate::Lowering;

/// One inlined copy of a function.
pub(super) struct Plan {
    pub cfg: Arc<Cfg>,
    /// By their indices in `cfg`.
    pub blocks: Vec<Block>,
    /// The indices of the reachable blocks, by rank.
    pub order: Vec<u32>,
    /// Where the returns go.
    pub exit: Label,
    /// The widths of the leaves that it returns.
    pub return_widths: Vec<Width>,
    /// If some loop has a side entry: the block that a lane is on its way to, or 0 for none.
    pub destination: Option<Temporary>,
}

#[derive(Clone, Default)]
pub(super) struct Block {
    pub rank: usize,
    pub label: Label,
    /// The end of its loop, if it is a header.
    pub latch: Option<Latch>,
    /// The rank of the header of the innermost loop around it, or 0 if there is none. A header is
    /// outside its own loop.
    pub header_rank: usize,
    /// For each of its `OpPhi`s, a temporary for each leaf.
    pub phis: Vec<Vec<Temporary>>,
    /// What it gives to the `OpPhi`s of its successors.
    pub phi_inputs: Vec<PhiInput>,
    /// If it is a header: each side entry of its loop, with the label of the next step there.
    pub side_entries: BTreeMap<u32, Label>,
    /// Whether it is inside a loop, and is the target of a branch from outside.
    pub is_side_entry: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Latch {
    /// Where the branches back to the header go.
    pub label: Label,
    /// The rank of the last block that has such a branch.
    pub last_rank: usize,
}

#[derive(Clone, Copy)]
pub(super) struct PhiInput {
    pub value: Id,
    /// The block that has the `OpPhi`.
    pub block: usize,
    /// Its index among that block's.
    pub phi: usize,
}

impl Lowering<'_> {
    /// Plans the function that is the current instruction.
    pub(super) fn plan(&mut self, function: InstId) -> Result<Plan> {
        let cfg = self.module.cfg(function);
        let order = self.block_order(&cfg)?;
        let mut blocks = vec![Block::default(); cfg.blocks().len()];
        for (rank, &index) in order.iter().enumerate() {
            blocks[index as usize].rank = rank;
            blocks[index as usize].label = self.builder.new_label();
        }
        for &index in &order {
            self.plan_back_edges(&cfg, &mut blocks, index);
            self.plan_phis(&cfg, &mut blocks, index as usize)?;
        }
        nest_loops(&mut blocks, &order);

        let mut destination = None;
        if self.plan_side_entries(&cfg, &mut blocks, &order)? {
            if !self.is_kernel() {
                return Err(self.unsupported("a branch into the middle of a loop"));
            }
            destination = Some(self.builder.temporary(Width::W32));
        }
        Ok(Plan {
            return_widths: self.widths(self.result_type()?)?,
            exit: self.builder.new_label(),
            cfg,
            blocks,
            order,
            destination,
        })
    }

    fn block_order(&mut self, cfg: &Cfg) -> Result<Vec<u32>> {
        self.charge(cfg.blocks().len())?;
        if !self.is_kernel() {
            return Ok(cfg.structured_order());
        }
        let mut budget = limits::INLINED_SIZE;
        let order = nested_order(cfg, &mut budget);
        // Running out of the budget is over the limit, and so an error.
        let unused = if order.is_some() { budget } else { 0 };
        self.charge(limits::INLINED_SIZE - unused)?;
        Ok(order.unwrap_or_default())
    }

    /// Makes a header of each block that the block `from` branches back to.
    fn plan_back_edges(&mut self, cfg: &Cfg, blocks: &mut [Block], from: u32) {
        let rank = blocks[from as usize].rank;
        for &to in cfg.forward().successors(from) {
            let target = &mut blocks[to as usize];
            if target.rank <= rank {
                let label = match target.latch {
                    Some(latch) => latch.label,
                    None => self.builder.new_label(),
                };
                target.latch = Some(Latch {
                    label,
                    last_rank: rank,
                });
            }
        }
    }

    fn plan_phis(&mut self, cfg: &Cfg, blocks: &mut [Block], block: usize) -> Result<()> {
        let module = self.module;
        let insts = module.children(cfg.blocks()[block]);
        for inst in insts.filter_map(|inst| module.inst(inst).view::<view::Phi>()) {
            let widths = self.widths(inst.result_type)?;
            self.charge(1 + widths.len())?;
            let phi = blocks[block].phis.len();
            let temporaries = widths.iter().map(|&width| self.builder.temporary(width));
            blocks[block].phis.push(temporaries.collect());
            for (value, parent) in inst.incoming {
                if let Some(parent) = cfg.index(parent) {
                    blocks[parent as usize]
                        .phi_inputs
                        .push(PhiInput { value, block, phi });
                }
            }
        }
        Ok(())
    }

    /// Notes each branch into the middle of a loop at every header that it must pass, and returns
    /// whether there is any.
    fn plan_side_entries(
        &mut self,
        cfg: &Cfg,
        blocks: &mut [Block],
        order: &[u32],
    ) -> Result<bool> {
        let mut has_any = false;
        for (rank, &from) in order.iter().enumerate() {
            for &to in cfg.forward().successors(from) {
                let mut step = to as usize;
                while blocks[step].header_rank > rank {
                    self.charge(1)?;
                    let header = order[blocks[step].header_rank] as usize;
                    let label = blocks[step].label;
                    blocks[header].side_entries.insert(to, label);
                    blocks[to as usize].is_side_entry = true;
                    has_any = true;
                    step = header;
                }
            }
        }
        Ok(has_any)
    }
}

/// Sets each block's `header_rank`. A loop ends no sooner than the loops that start inside it.
fn nest_loops(blocks: &mut [Block], order: &[u32]) {
    let mut open_loops: Vec<std::ops::RangeInclusive<usize>> = Vec::new();
    for (rank, &index) in order.iter().enumerate() {
        let block = &mut blocks[index as usize];
        block.header_rank = open_loops.last().map_or(0, |ranks| *ranks.start());
        open_loops.extend(block.latch.map(|latch| rank..=latch.last_rank));
        while open_loops.pop_if(|ranks| *ranks.end() <= rank).is_some() {}
    }
}

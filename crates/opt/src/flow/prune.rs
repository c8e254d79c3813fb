//! Folds branches whose outcome is known, and removes the blocks that can then not run.
//!
//! A construct with one way through is dissolved where the rules of structure allow: the first conditional exit that
//! is left takes over its merge block. One that is broken out of from a nested construct has to stay. An unreachable
//! block that a header still names becomes a stub.

use spirula_binary::{Id, Result, view};
use spirula_ir::{Graph, InstId, Place};
use spirula_spec::{Op, SelectionControl};

use super::{Incoming, Structure};
use crate::context::Context;

/// Folds constant branches, and removes unreachable blocks.
pub(crate) fn fold_branches(cx: &mut Context<'_>, function: InstId) -> Result<()> {
    let cfg = cx.cfg(function);
    let is_decided = |(&inst, block): (&InstId, u32)| match cfg.forward().successors(block) {
        [] => false,
        [_] => cx.op(cx.end(inst)) != Op::Branch,
        _ => cx
            .selector(cx.end(inst))
            .is_some_and(|selector| cx.constants.get(selector).is_some()),
    };
    if !cfg.blocks().iter().zip(0..).any(is_decided) && is_all_reachable(cx, function) {
        return Ok(());
    }
    Pruner::new(cx, function, true).run(cx, function, true)
}

/// Removes unreachable blocks, and empties those that must stay.
pub(crate) fn remove_unreachable(cx: &mut Context<'_>, function: InstId) -> Result<()> {
    match is_all_reachable(cx, function) {
        true => Ok(()),
        false => Pruner::new(cx, function, false).run(cx, function, false),
    }
}

fn is_all_reachable(cx: &Context<'_>, function: InstId) -> bool {
    let cfg = cx.cfg(function);
    cfg.reverse_post_order().len() == cfg.blocks().len()
}

impl Context<'_> {
    /// The label that a conditional branch or a switch goes to when its selector has these bits.
    pub fn target_for(&self, branch: InstId, bits: u64) -> Option<Id> {
        match self.view::<view::BranchConditional>(branch) {
            Some(branch) => Some(if bits != 0 {
                branch.true_label
            } else {
                branch.false_label
            }),
            None => {
                let switch = self.view::<view::Switch>(branch)?;
                let width = self.scalar(self.type_of(switch.selector)?)?.width;
                let case = self
                    .switch_cases(branch)
                    .find(|case| width.truncate(case.0) == bits);
                Some(case.map_or(switch.default, |case| case.1))
            }
        }
    }

    /// The value that a conditional branch or a switch decides by.
    pub fn selector(&self, branch: InstId) -> Option<Id> {
        matches!(self.op(branch), Op::BranchConditional | Op::Switch)
            .then(|| Id::new(self.inst(branch).words()[1]))?
    }
}

struct Pruner {
    flow: Structure,
    /// The one successor that a conditional branch or a switch can take.
    taken: Vec<Option<u32>>,
    live: Vec<bool>,
    /// The headers whose constructs are gone without an heir.
    dissolved: Vec<bool>,
}

impl Pruner {
    fn new(cx: &Context<'_>, function: InstId, fold: bool) -> Self {
        let flow = Structure::new(cx, function);
        let only_way = |block: u32| {
            let branch = cx.end(flow.block(block));
            match (
                cx.selector(branch).filter(|_| fold)?,
                flow.forward().successors(block),
            ) {
                (_, &[only]) => Some(only),
                (selector, _) => flow.index(cx.target_for(branch, cx.constants.bits(selector)?)?),
            }
        };
        let count = flow.blocks().len();
        let taken = Vec::from_iter((0..count as u32).map(only_way));
        let edges = flow
            .forward()
            .edges()
            .filter(|&(from, to)| taken[from as usize].is_none_or(|only| only == to));
        let mut live = vec![false; count];
        Graph::new(count, edges).search(0, |block, _| live[block as usize] = true, |_| {});
        Self {
            flow,
            taken,
            live,
            dissolved: vec![false; count],
        }
    }

    fn run(mut self, cx: &mut Context<'_>, function: InstId, fold: bool) -> Result<()> {
        let before = cx.revision();
        let mut back_edges = vec![None; self.live.len()];
        for &header in self
            .flow
            .order
            .iter()
            .filter(|&&block| cx.is_loop_header(self.flow.block(block)))
        {
            self.flow
                .latch(header)
                .into_iter()
                .for_each(|latch| back_edges[latch as usize] = Some(header));
        }
        for block in self.flow.order.clone().into_iter().rev().filter(|_| fold) {
            if self.live[block as usize] {
                self.fold(
                    cx,
                    block,
                    back_edges[block as usize].filter(|_| cx.structured),
                )?;
            }
        }
        self.clear_dead_blocks(cx)?;
        if cx.revision() != before {
            repair_phis(cx, function)?;
            cx.sort_blocks(function);
        }
        Ok(())
    }

    /// Folds the terminator of `block`, which may have the back edge of the loop `latch_of`.
    fn fold(&mut self, cx: &mut Context<'_>, block: u32, latch_of: Option<u32>) -> Result<()> {
        let inst = self.flow.block(block);
        let taken = self.taken[block as usize];
        let construct = self.flow.construct(block);
        if construct.is_some_and(|it| it.continue_target.is_some()) && cx.structured {
            let latch = self.flow.latch(block);
            let repeats = latch.is_some_and(|latch| self.takes(latch, block));
            if !repeats && self.continues_plainly(cx, block) && self.dissolve(cx, block)? {
                latch
                    .into_iter()
                    .try_for_each(|latch| self.branch_to_taken(cx, latch))?;
            }
        } else if let Some(target) = taken.filter(|_| construct.is_some()) {
            if !cx.structured {
                cx.merge_inst(inst)
                    .into_iter()
                    .for_each(|merge| cx.remove(merge));
            } else if !self.dissolve(cx, block)? {
                let branch = cx.end(inst);
                let label = cx.id(self.flow.block(target));
                if cx.op(branch) != Op::Switch || cx.targets(inst).count() > 1 {
                    let zero = cx.uint(0)?;
                    cx.replace(branch, Op::Switch, &(zero, label))?;
                }
                return Ok(());
            }
        }
        // A loop keeps its back edge for as long as it is one.
        if latch_of.is_none() || latch_of == taken {
            self.branch_to_taken(cx, block)
        } else {
            Ok(())
        }
    }

    fn branch_to_taken(&self, cx: &mut Context<'_>, block: u32) -> Result<()> {
        let Some(target) = self.taken[block as usize] else {
            return Ok(());
        };
        let branch = cx.end(self.flow.block(block));
        let label = cx.id(self.flow.block(target));
        cx.replace(branch, Op::Branch, &label)
    }

    /// Whether control can go from one block straight to a successor.
    fn takes(&self, from: u32, to: u32) -> bool {
        self.live[from as usize] && self.taken[from as usize].is_none_or(|only| only == to)
    }

    fn sources(&self, block: u32) -> impl Iterator<Item = u32> {
        self.flow
            .predecessors(block)
            .iter()
            .copied()
            .filter(move |&from| self.takes(from, block))
    }

    /// The innermost construct that is left around a block.
    fn header_of(&self, block: u32) -> Option<u32> {
        let mut headers = std::iter::successors(self.flow.nest(block).header, |&it| {
            self.flow.nest(it).header
        });
        headers.find(|&header| !self.dissolved[header as usize])
    }

    /// Whether a block's branch is made directly in the construct of `header`, not in or by a nested one.
    fn is_direct(&self, cx: &Context<'_>, header: u32, block: u32) -> bool {
        block == header
            || (self.header_of(block) == Some(header)
                && cx.merge_inst(self.flow.block(block)).is_none())
    }

    /// Whether a loop has no `continue` but for the end of its body.
    fn continues_plainly(&self, cx: &Context<'_>, header: u32) -> bool {
        let Some(construct) = self.flow.construct(header) else {
            return false;
        };
        let Some(target) = construct.continue_target.filter(|&target| target != header) else {
            return true;
        };
        let is_plain = |from: u32| {
            let mut ways = self
                .flow
                .forward()
                .successors(from)
                .iter()
                .filter(|&&to| self.takes(from, to));
            self.is_direct(cx, header, from)
                && ways.all(|&to| to == target || to == construct.merge)
        };
        self.sources(target).count() <= 1 && self.sources(target).all(is_plain)
    }

    /// Takes away the merge instruction of a header that neither chooses nor repeats, if its exits allow.
    fn dissolve(&mut self, cx: &mut Context<'_>, header: u32) -> Result<bool> {
        let Some(construct) = self.flow.construct(header) else {
            return Ok(false);
        };
        let Some(merge) = cx.merge_inst(self.flow.block(header)) else {
            return Ok(false);
        };
        let exits = || {
            self.sources(construct.merge)
                .filter(|&from| self.flow.holds(header, from))
        };
        if !exits().all(|from| self.is_direct(cx, header, from)) {
            return Ok(false);
        }
        let chooses = |&from: &u32| {
            self.taken[from as usize].is_none() && self.flow.forward().successors(from).len() > 1
        };
        let heir = exits()
            .filter(chooses)
            .min_by_key(|&from| self.flow.rank(from));
        cx.remove(merge);
        self.dissolved[header as usize] = heir.is_none();
        if let Some(branch) = heir.map(|heir| cx.end(self.flow.block(heir))) {
            let label = cx.id(self.flow.block(construct.merge));
            cx.add(
                Place::Before(branch),
                branch,
                Op::SelectionMerge,
                &(label, SelectionControl(0)),
            )?;
        }
        Ok(true)
    }

    fn clear_dead_blocks(&self, cx: &mut Context<'_>) -> Result<()> {
        // For each dead block that must stay, the block that it branches to, if any.
        let mut stubs: Vec<Option<Option<u32>>> = vec![None; self.live.len()];
        for block in (0..self.live.len() as u32).filter(|&block| self.live[block as usize]) {
            let Some(merge) = cx.merge_inst(self.flow.block(block)) else {
                continue;
            };
            let named = cx
                .operands(merge)
                .filter_map(|label| self.flow.index(label))
                .collect::<Vec<_>>();
            for (n, &dead) in named
                .iter()
                .enumerate()
                .filter(|(_, named)| !self.live[**named as usize])
            {
                stubs[dead as usize] = Some(if n == 0 {
                    self.way_on(dead)
                } else {
                    Some(block)
                });
                if !cx.structured {
                    stubs[dead as usize] = None;
                    cx.remove(merge);
                }
            }
        }
        for (block, &inst) in self
            .flow
            .blocks()
            .iter()
            .enumerate()
            .filter(|(block, _)| !self.live[*block])
        {
            let Some(target) = stubs[block] else {
                cx.remove(inst);
                continue;
            };
            let end = cx.end(inst);
            let label = target.map(|target| cx.id(self.flow.block(target)));
            let op = if label.is_some() {
                Op::Branch
            } else {
                Op::Unreachable
            };
            cx.children(inst)
                .filter(|&it| it != end)
                .collect::<Vec<_>>()
                .into_iter()
                .for_each(|it| cx.remove(it));
            if cx.op(end) != op || cx.targets(inst).next() != label {
                cx.replace(end, op, &label)?;
            }
        }
        Ok(())
    }

    /// Where a dead merge block must go. In a continue construct every path has to lead to the back edge.
    fn way_on(&self, block: u32) -> Option<u32> {
        let continuing = self.flow.nest(block).continuing?;
        let header = self.header_of(block)?;
        if header == continuing {
            Some(header)
        } else {
            Some(self.flow.construct(header)?.merge)
        }
    }
}

/// Gives every phi one entry for each predecessor.
pub(crate) fn repair_phis(cx: &mut Context<'_>, function: InstId) -> Result<()> {
    let cfg = cx.cfg(function);
    let mut wanted = vec![false; cfg.blocks().len()];
    for (&inst, block) in cfg.blocks().iter().zip(0..) {
        let sources = cfg.backward().successors(block);
        for phi in cx.phis(inst) {
            sources
                .iter()
                .for_each(|&from| wanted[from as usize] = true);
            let old = cx.incoming(phi);
            let holds = |&(value, from): &(Id, Id)| {
                let from = cfg.index(from).filter(|_| cx.def(value).is_some());
                from.is_some_and(|from| std::mem::take(&mut wanted[from as usize]))
            };
            let mut new: Incoming = old.iter().copied().filter(holds).collect();
            for &from in sources
                .iter()
                .filter(|&&from| std::mem::take(&mut wanted[from as usize]))
            {
                new.push((cx.filler(phi)?, cx.id(cfg.blocks()[from as usize])));
            }
            if new != old {
                cx.set_incoming(phi, &new)?;
            }
        }
    }
    Ok(())
}

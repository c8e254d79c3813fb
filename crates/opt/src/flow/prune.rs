//! Folds branches whose outcome is known, and removes the blocks that can then not run.
//!
//! A construct with one way through is dissolved, which means that its header loses its merge
//! instruction. If a conditional break out of it is left, the first such becomes the header of a
//! selection with the same merge block. A construct that is broken out of from a nested one has to
//! stay. An unreachable block that a header still names is emptied to a stub.

use spirula_binary::Result;
use spirula_ir::{Construct, Graph, InstId};
use spirula_spec::Op;

use super::{Structure, repair_phis};
use crate::context::Context;

/// Folds constant branches, and removes unreachable blocks.
pub(crate) fn fold_branches(cx: &mut Context<'_>, function: InstId) -> Result<()> {
    if !has_decided_branch(cx, function) && is_all_reachable(cx, function) {
        return Ok(());
    }
    let structure = Structure::new(cx, function);
    let blocks = 0..structure.blocks().len() as u32;
    let decided = blocks
        .map(|block| decided_successor(cx, &structure, block))
        .collect();
    let mut pruner = Pruner::new(cx, structure, decided);
    pruner.fold_terminators(cx)?;
    pruner.finish(cx, function)
}

/// Removes unreachable blocks, and empties those that must stay.
pub(crate) fn remove_unreachable(cx: &mut Context<'_>, function: InstId) -> Result<()> {
    if is_all_reachable(cx, function) {
        return Ok(());
    }
    let structure = Structure::new(cx, function);
    let decided = vec![None; structure.blocks().len()];
    Pruner::new(cx, structure, decided).finish(cx, function)
}

fn is_all_reachable(cx: &Context<'_>, function: InstId) -> bool {
    let cfg = cx.cfg(function);
    cfg.reverse_post_order().len() == cfg.blocks().len()
}

/// Whether some conditional branch or switch has a constant selector, or only one target.
fn has_decided_branch(cx: &Context<'_>, function: InstId) -> bool {
    let cfg = cx.cfg(function);
    cfg.blocks()
        .iter()
        .zip(0..)
        .any(|(&block, index)| match cfg.forward().successors(index) {
            [] => false,
            [_] => cx.terminator_op(block) != Op::Branch,
            _ => cx
                .selector(cx.terminator_of(block))
                .is_some_and(|selector| cx.is_constant(selector)),
        })
}

/// The successor that a block's conditional branch or switch always takes.
fn decided_successor(cx: &Context<'_>, structure: &Structure, block: u32) -> Option<u32> {
    let branch = cx.terminator_of(structure.block(block));
    let selector = cx.selector(branch)?;
    if let &[only] = structure.successors(block) {
        return Some(only);
    }
    structure.index(cx.target_for(branch, cx.constants.bits(selector)?)?)
}

/// What is left of an unreachable block that a header still names.
#[derive(Clone, Copy)]
enum Stub {
    Unreachable,
    BranchTo(u32),
}

struct Pruner {
    structure: Structure,
    /// For each block, the successor that its conditional branch or switch always takes.
    decided: Vec<Option<u32>>,
    /// Whether each block can still run.
    live: Vec<bool>,
    /// Whether each block headed a construct that is gone, and that no selection has replaced.
    dissolved: Vec<bool>,
    original_revision: u64,
}

impl Pruner {
    fn new(cx: &Context<'_>, structure: Structure, decided: Vec<Option<u32>>) -> Self {
        let block_count = structure.blocks().len();
        let live_edges = structure
            .forward()
            .edges()
            .filter(|&(from, to)| decided[from as usize].is_none_or(|only| only == to));
        let mut live = vec![false; block_count];
        Graph::new(block_count, live_edges).search(
            0,
            |block, _| live[block as usize] = true,
            |_| {},
        );
        Self {
            structure,
            decided,
            live,
            dissolved: vec![false; block_count],
            original_revision: cx.revision(),
        }
    }

    /// Removes the dead blocks, and restores the phis and the order of the others.
    fn finish(self, cx: &mut Context<'_>, function: InstId) -> Result<()> {
        let stubs = self.plan_stubs(cx);
        for (index, &block) in self.structure.blocks().iter().enumerate() {
            match stubs[index] {
                _ if self.live[index] => {}
                Some(stub) => self.make_stub(cx, block, stub)?,
                None => cx.remove(block),
            }
        }
        if cx.revision() != self.original_revision {
            repair_phis(cx, function)?;
            cx.sort_blocks(function);
        }
        Ok(())
    }

    /// Folds the terminators of the live blocks, inner constructs first.
    fn fold_terminators(&mut self, cx: &mut Context<'_>) -> Result<()> {
        // For each latch, the header that its back edge goes to.
        let mut back_edges = vec![None; self.live.len()];
        for &block in &self.structure.order {
            if cx.structured
                && cx.is_loop_header(self.structure.block(block))
                && let Some(latch) = self.structure.latch(block)
            {
                back_edges[latch as usize] = Some(block);
            }
        }
        for rank in (0..self.structure.order.len()).rev() {
            let block = self.structure.order[rank];
            if self.live[block as usize] {
                self.fold_terminator(cx, block, back_edges[block as usize])?;
            }
        }
        Ok(())
    }

    /// `back_edge` is the header that the block is the latch of, if any.
    fn fold_terminator(
        &mut self,
        cx: &mut Context<'_>,
        block: u32,
        back_edge: Option<u32>,
    ) -> Result<()> {
        let decided = self.decided[block as usize];
        if let Some(construct) = self.structure.construct(block) {
            if cx.structured && construct.continue_target.is_some() {
                self.dissolve_loop_if_run_once(cx, block, construct)?;
            } else if let Some(target) = decided {
                if !cx.structured {
                    cx.remove_all(cx.merge_inst(self.structure.block(block)));
                } else if !self.dissolve(cx, block, construct)? {
                    return self.keep_as_switch(cx, block, target);
                }
            }
        }
        // A loop keeps its back edge for as long as it is a loop.
        if back_edge.is_none() || back_edge == decided {
            self.branch_to_decided(cx, block)?;
        }
        Ok(())
    }

    fn branch_to_decided(&self, cx: &mut Context<'_>, block: u32) -> Result<()> {
        let Some(target) = self.decided[block as usize] else {
            return Ok(());
        };
        let branch = cx.terminator_of(self.structure.block(block));
        cx.rewrite(branch, Op::Branch, cx.id(self.structure.block(target)))
    }

    /// Gives a header that has to stay one a switch with only a default, which is `target`.
    fn keep_as_switch(&self, cx: &mut Context<'_>, header: u32, target: u32) -> Result<()> {
        let header = self.structure.block(header);
        if cx.terminator_op(header) == Op::Switch && cx.targets(header).count() <= 1 {
            return Ok(());
        }
        let zero = cx.uint(0)?;
        let label = cx.id(self.structure.block(target));
        cx.rewrite(cx.terminator_of(header), Op::Switch, (zero, label))
    }

    /// Whether control can still go from one block straight to a successor.
    fn is_live_edge(&self, from: u32, to: u32) -> bool {
        self.live[from as usize] && self.decided[from as usize].is_none_or(|only| only == to)
    }

    fn live_predecessors(&self, block: u32) -> impl Iterator<Item = u32> {
        let predecessors = self.structure.predecessors(block).iter().copied();
        predecessors.filter(move |&from| self.is_live_edge(from, block))
    }

    /// The header of the innermost construct that is left around a block.
    fn enclosing_header(&self, block: u32) -> Option<u32> {
        let mut header = self.structure.nesting(block).innermost?;
        while self.dissolved[header as usize] {
            header = self.structure.nesting(header).innermost?;
        }
        Some(header)
    }

    /// Whether a block's branch is made directly in the construct of `header`, and not in or by a
    /// nested one.
    fn branches_directly_in(&self, cx: &Context<'_>, header: u32, block: u32) -> bool {
        block == header
            || (self.enclosing_header(block) == Some(header)
                && cx.merge_inst(self.structure.block(block)).is_none())
    }

    fn dissolve_loop_if_run_once(
        &mut self,
        cx: &mut Context<'_>,
        header: u32,
        construct: Construct,
    ) -> Result<()> {
        let latch = self.structure.latch(header);
        let repeats = latch.is_some_and(|latch| self.is_live_edge(latch, header));
        if repeats || self.has_continue_statement(cx, header, construct) {
            return Ok(());
        }
        if self.dissolve(cx, header, construct)?
            && let Some(latch) = latch
        {
            self.branch_to_decided(cx, latch)?;
        }
        Ok(())
    }

    /// Whether a loop's continue target is reached in any other way than from the end of its body.
    fn has_continue_statement(&self, cx: &Context<'_>, header: u32, construct: Construct) -> bool {
        let Some(target) = construct.continue_target.filter(|&target| target != header) else {
            return false;
        };
        let mut predecessors = self.live_predecessors(target);
        let Some(from) = predecessors.next() else {
            return false;
        };
        let stays_in_body =
            |&to: &u32| self.is_live_edge(from, to) && to != target && to != construct.merge;
        predecessors.next().is_some()
            || !self.branches_directly_in(cx, header, from)
            || self.structure.successors(from).iter().any(stays_in_body)
    }

    /// Takes away the merge instruction of a header that neither chooses nor repeats, if the
    /// construct's exits allow it. Returns whether they did.
    fn dissolve(
        &mut self,
        cx: &mut Context<'_>,
        header: u32,
        construct: Construct,
    ) -> Result<bool> {
        let Some(merge_inst) = cx.merge_inst(self.structure.block(header)) else {
            return Ok(false);
        };
        let exits = || {
            self.live_predecessors(construct.merge)
                .filter(|&from| self.structure.contains(header, from))
        };
        if !exits().all(|from| self.branches_directly_in(cx, header, from)) {
            return Ok(false);
        }
        let is_conditional = |&from: &u32| {
            self.decided[from as usize].is_none() && self.structure.successors(from).len() > 1
        };
        let new_header = exits()
            .filter(is_conditional)
            .min_by_key(|&from| self.structure.rank(from));
        cx.remove(merge_inst);
        if let Some(new_header) = new_header {
            let branch = cx.terminator_of(self.structure.block(new_header));
            let merge_label = cx.id(self.structure.block(construct.merge));
            cx.add_selection_merge(branch, branch, merge_label)?;
        } else {
            self.dissolved[header as usize] = true;
        }
        Ok(true)
    }

    /// The stub of each dead block that a live header names. Where control flow need not be
    /// structured, the header loses its merge instruction instead.
    fn plan_stubs(&self, cx: &mut Context<'_>) -> Vec<Option<Stub>> {
        let mut stubs = vec![None; self.live.len()];
        for header in (0..self.live.len() as u32).filter(|&block| self.live[block as usize]) {
            let Some(merge_inst) = cx.merge_inst(self.structure.block(header)) else {
                continue;
            };
            let mut named = cx
                .operands(merge_inst)
                .filter_map(|label| self.structure.index(label));
            let is_dead = |&block: &u32| !self.live[block as usize];
            let dead_merge = named.next().filter(is_dead);
            let dead_continue_target = named.next().filter(is_dead);
            drop(named);
            if !cx.structured {
                if dead_merge.is_some() || dead_continue_target.is_some() {
                    cx.remove(merge_inst);
                }
                continue;
            }
            if let Some(merge) = dead_merge {
                let stub = self
                    .successor_of_dead_merge(merge)
                    .map_or(Stub::Unreachable, Stub::BranchTo);
                stubs[merge as usize] = Some(stub);
            }
            if let Some(continue_target) = dead_continue_target {
                stubs[continue_target as usize] = Some(Stub::BranchTo(header));
            }
        }
        stubs
    }

    /// Where a dead merge block must go, if it is in a continue construct: there every path has to
    /// lead to the back edge.
    fn successor_of_dead_merge(&self, block: u32) -> Option<u32> {
        let loop_header = self.structure.nesting(block).continuing_loop?;
        let header = self.enclosing_header(block)?;
        if header == loop_header {
            Some(header)
        } else {
            Some(self.structure.construct(header)?.merge)
        }
    }

    fn make_stub(&self, cx: &mut Context<'_>, block: InstId, stub: Stub) -> Result<()> {
        let terminator = cx.terminator_of(block);
        let code: Vec<InstId> = cx
            .children(block)
            .filter(|&inst| inst != terminator)
            .collect();
        cx.remove_all(code);
        let target = match stub {
            Stub::Unreachable => None,
            Stub::BranchTo(target) => Some(cx.id(self.structure.block(target))),
        };
        let op = if target.is_some() {
            Op::Branch
        } else {
            Op::Unreachable
        };
        // A block that is this stub already must not count as a change.
        if cx.op(terminator) != op || cx.targets(block).next() != target {
            cx.rewrite(terminator, op, target)?;
        }
        Ok(())
    }
}

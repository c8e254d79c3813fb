//! A function's control-flow graph, and what has to be remembered while its blocks are written.
//!
//! Blocks go by their index in the function.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_ir::{Dominators, Graph};

use super::prelude::*;
use super::writer::Writer;

pub struct Flow<'m> {
    /// The block of each local that is a label.
    block_of_local: Vec<Option<u32>>,
    /// The id of each block.
    pub labels: Vec<u32>,
    graph: Graph,
    dominators: Dominators,
    /// For each block, the values that it passes to the phis of its successors.
    pub outgoing: Vec<Vec<PhiInput<'m>>>,
    /// The phis, by their local.
    pub phis: FxHashMap<usize, PendingPhi>,
    /// The loops that have hints and no `OpLoopMerge` yet, by their header.
    pub loops: FxHashMap<u32, HintedLoop<'m>>,
    /// The blocks that are already the merge block of a loop.
    merges: FxHashSet<u32>,
    /// The ids of merge blocks that were made up for loops without one. Nothing reaches them.
    pub unreachable_merges: Vec<u32>,
}

#[derive(Clone, Copy)]
pub struct PhiInput<'m> {
    pub phi: &'m Inst<'m>,
    pub value: &'m Operand<'m>,
}

/// An `OpPhi` whose operands are filled in once all of its predecessors are written.
#[derive(Default)]
pub struct PendingPhi {
    /// Each value so far, followed by its block.
    pub operands: Vec<u32>,
    /// Where the operands go in the function's code, if the phi has been written.
    pub offset: Option<usize>,
}

pub struct HintedLoop<'m> {
    /// The block that branches back to the header.
    pub latch: u32,
    /// That branch's `!llvm.loop`.
    pub hints: &'m Meta<'m>,
}

impl<'m> Flow<'m> {
    pub fn new(writer: &Writer<'_>, function: &'m Function<'m>) -> Self {
        let blocks = &function.blocks;
        let mut block_of_local = vec![None; function.locals.len()];
        for (index, block) in (0..).zip(blocks) {
            block_of_local[block.label] = Some(index);
        }
        let edges = terminators(function).flat_map(|(from, terminator)| {
            let targets = terminator.operands.iter();
            targets
                .filter_map(|operand| named_block(&block_of_local, operand))
                .map(move |to| (from, to))
        });
        let graph = Graph::new(blocks.len(), edges);
        let mut flow = Self {
            block_of_local,
            labels: blocks.iter().map(|_| writer.id()).collect(),
            dominators: Dominators::new(&graph, 0),
            graph,
            outgoing: vec![Vec::new(); blocks.len()],
            phis: FxHashMap::default(),
            loops: FxHashMap::default(),
            merges: FxHashSet::default(),
            unreachable_merges: Vec::new(),
        };
        flow.find_phi_inputs(function);
        flow.find_hinted_loops(function);
        flow
    }

    fn find_phi_inputs(&mut self, function: &'m Function<'m>) {
        for block in &function.blocks {
            for phi in block.insts.iter().take_while(|inst| inst.opcode == "phi") {
                // LLVM lists a predecessor once for each edge, and SPIR-V only once.
                let mut seen = FxHashSet::default();
                for [value, from] in phi.operands.as_chunks().0 {
                    if let Some(from) = self.block(from)
                        && seen.insert(from)
                    {
                        self.outgoing[from as usize].push(PhiInput { phi, value });
                    }
                }
            }
        }
    }

    fn find_hinted_loops(&mut self, function: &'m Function<'m>) {
        for (latch, terminator) in terminators(function) {
            let mut successors = self.graph.successors(latch).iter();
            if self.dominators.is_reachable(latch)
                && let Some(hints) = terminator.attributes.meta("llvm.loop")
                && let Some(&header) = successors.find(|&&to| self.dominators.dominates(to, latch))
            {
                self.loops.insert(header, HintedLoop { latch, hints });
            }
        }
    }

    /// The reachable blocks in their own order, except that none comes before its dominator.
    pub fn order(&self) -> Vec<u32> {
        let mut order = Vec::new();
        let mut is_placed = vec![false; self.labels.len()];
        for first in 0..self.labels.len() as u32 {
            if !self.dominators.is_reachable(first) {
                continue;
            }
            // A block whose dominator stands later is placed together with that one.
            let dominator = self.dominators.parent(first);
            if dominator.is_some_and(|dominator| !is_placed[dominator as usize]) {
                continue;
            }
            let mut ready = vec![first];
            while let Some(block) = ready.pop() {
                order.push(block);
                is_placed[block as usize] = true;
                let children = self.dominators.tree().successors(block);
                ready.extend(children.iter().rev().filter(|&&child| child < first));
            }
        }
        order
    }

    fn block(&self, operand: &Operand<'_>) -> Option<u32> {
        named_block(&self.block_of_local, operand)
    }

    /// The id of the block that an operand names, or 0 if it names none.
    pub fn label(&self, operand: &Operand<'_>) -> u32 {
        self.block(operand)
            .map_or(0, |block| self.labels[block as usize])
    }

    /// How many different reachable blocks a phi takes a value from.
    pub fn predecessor_count(&self, phi: &Inst<'_>) -> usize {
        let (inputs, _) = phi.operands.as_chunks();
        let predecessors: FxHashSet<_> = inputs
            .iter()
            .filter_map(|[_, from]| self.block(from))
            .filter(|&block| self.dominators.is_reachable(block))
            .collect();
        predecessors.len()
    }

    /// Chooses a loop's merge block and returns its id: an exit from the latch or the header that
    /// no other loop has taken, or else a new, unreachable block.
    pub fn claim_merge_block(&mut self, writer: &Writer<'_>, header: u32, latch: u32) -> u32 {
        let is_after_loop = |block: u32| {
            self.dominators.dominates(header, block) && !self.dominators.dominates(block, latch)
        };
        let exit = [latch, header]
            .into_iter()
            .flat_map(|from| self.graph.successors(from))
            .copied()
            .find(|&to| is_after_loop(to) && !self.merges.contains(&to));
        if let Some(exit) = exit {
            self.merges.insert(exit);
            return self.labels[exit as usize];
        }
        let label = writer.id();
        self.unreachable_merges.push(label);
        label
    }
}

/// Each block's index and last instruction.
fn terminators<'m>(
    function: &'m Function<'m>,
) -> impl Iterator<Item = (u32, &'m Inst<'m>)> + Clone {
    (0..)
        .zip(&function.blocks)
        .filter_map(|(index, block)| Some((index, block.insts.last()?)))
}

fn named_block(block_of_local: &[Option<u32>], operand: &Operand<'_>) -> Option<u32> {
    match operand.value {
        Value::Local(local) => block_of_local[local],
        _ => None,
    }
}

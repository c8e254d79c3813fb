//! The control-flow graph of one function, with its dominators and its structured constructs.
//!
//! Blocks go by their index in the function, the entry being 0. An edge to something that is not a block of the same
//! function is left out; the validator reports those.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use spirula_binary::{Id, view};

use crate::{Dominators, Graph, InstId, Module};

/// What a header block declares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Construct {
    /// The merge block.
    pub merge: u32,
    /// A loop's continue target.
    pub continue_target: Option<u32>,
}

/// The graph of one function. Get it from [`Module::cfg`].
#[derive(Debug)]
pub struct Cfg {
    blocks: Vec<InstId>,
    indices: FxHashMap<Id, u32>,
    constructs: Vec<Option<Construct>>,
    forward: Graph,
    backward: Graph,
    structural: OnceLock<Graph>,
    order: OnceLock<Vec<u32>>,
    dominators: OnceLock<Dominators>,
    headers: OnceLock<Vec<Option<u32>>>,
}

impl Cfg {
    /// The graph of a function as it is now, for one use. [`Module::cfg`] keeps it for the next.
    pub fn new(module: &Module, function: InstId) -> Self {
        let blocks: Vec<InstId> = module.blocks(function).collect();
        let labels = blocks
            .iter()
            .zip(0..)
            .filter_map(|(&block, n)| Some((module.result(block)?, n)));
        let mut indices = FxHashMap::with_capacity_and_hasher(blocks.len(), Default::default());
        indices.extend(labels);
        let index = |label: Id| indices.get(&label).copied();
        let mut edges = Vec::with_capacity(2 * blocks.len());
        let mut last_from = vec![u32::MAX; blocks.len()];
        for (&block, from) in blocks.iter().zip(0..) {
            let new = |&to: &u32| std::mem::replace(&mut last_from[to as usize], from) != from;
            edges.extend(
                module
                    .targets(block)
                    .filter_map(index)
                    .filter(new)
                    .map(|to| (from, to)),
            );
        }
        let construct = |&block: &InstId| {
            let inst = module.inst(module.merge_inst(block)?);
            let (merge, continue_target) = match inst.view::<view::LoopMerge>() {
                Some(declared) => (declared.merge_block, Some(index(declared.continue_target)?)),
                None => (inst.view::<view::SelectionMerge>()?.merge_block, None),
            };
            Some(Construct {
                merge: index(merge)?,
                continue_target,
            })
        };
        let constructs = blocks.iter().map(construct).collect();
        let forward = Graph::new(blocks.len(), edges.iter().copied());
        let backward = forward.reversed();
        let (structural, order, dominators, headers) = Default::default();
        Self {
            blocks,
            indices,
            constructs,
            forward,
            backward,
            structural,
            order,
            dominators,
            headers,
        }
    }

    /// Each block's `OpLabel`.
    pub fn blocks(&self) -> &[InstId] {
        &self.blocks
    }

    /// The index of the block with this label.
    pub fn index(&self, label: Id) -> Option<u32> {
        self.indices.get(&label).copied()
    }

    /// The branches, each pair of blocks once.
    pub fn forward(&self) -> &Graph {
        &self.forward
    }

    /// The branches turned around, so that a block's successors here are its predecessors.
    pub fn backward(&self) -> &Graph {
        &self.backward
    }

    /// The branches, and before them an edge from each header to its merge block and its continue target.
    pub fn structural(&self) -> &Graph {
        self.structural.get_or_init(|| {
            let mut edges = Vec::with_capacity(3 * self.blocks.len());
            for from in 0..self.blocks.len() as u32 {
                if let Some(Construct {
                    merge,
                    continue_target,
                }) = self.construct(from)
                {
                    edges.push((from, merge));
                    edges.extend(continue_target.map(|to| (from, to)));
                }
                edges.extend(
                    self.forward
                        .successors(from)
                        .iter()
                        .rev()
                        .map(|&to| (from, to)),
                );
            }
            Graph::new(self.blocks.len(), edges.iter().copied())
        })
    }

    /// The reachable blocks, each before its successors except along back edges.
    pub fn reverse_post_order(&self) -> &[u32] {
        self.order
            .get_or_init(|| self.forward.reverse_post_order(0))
    }

    /// The dominators along branches.
    pub fn dominators(&self) -> &Dominators {
        self.dominators
            .get_or_init(|| Dominators::new(&self.forward, 0))
    }

    /// What a block declares, if it is a header.
    pub fn construct(&self, block: u32) -> Option<Construct> {
        self.constructs[block as usize]
    }

    /// The structurally reachable blocks, so that each construct is contiguous: its header, its body, a loop's continue
    /// construct, and after them its merge block. In a function with no merges this is a reverse post-order.
    pub fn structured_order(&self) -> Vec<u32> {
        self.structural().reverse_post_order(0)
    }

    /// The header of the innermost selection or loop that holds a block. A header is not inside its own construct.
    pub fn enclosing_header(&self, block: u32) -> Option<u32> {
        let headers = self.headers.get_or_init(|| {
            let mut headers = vec![None; self.blocks.len()];
            let mut open = Vec::<(u32, u32)>::new();
            for block in self.structured_order() {
                open.pop_if(|&mut (_, merge)| merge == block);
                headers[block as usize] = open.last().map(|&(header, _)| header);
                open.extend(
                    self.construct(block)
                        .map(|construct| (block, construct.merge)),
                );
            }
            headers
        });
        headers[block as usize]
    }
}

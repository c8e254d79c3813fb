//! The control-flow graph of one function, with its dominators and its structured constructs.
//!
//! Blocks go by their index in the function, the entry being 0. An edge to something that is not a
//! block of the same function is left out; the validator reports those.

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
    // The rest are built when they are first asked for.
    structural: OnceLock<Graph>,
    reverse_post_order: OnceLock<Vec<u32>>,
    dominators: OnceLock<Dominators>,
    enclosing_headers: OnceLock<Vec<Option<u32>>>,
}

impl Cfg {
    /// The graph of a function as it is now, for one use. [`Module::cfg`] keeps it for the next.
    pub fn new(module: &Module, function: InstId) -> Self {
        let blocks: Vec<InstId> = module.blocks(function).collect();
        let mut indices = FxHashMap::with_capacity_and_hasher(blocks.len(), Default::default());
        for (&block, index) in blocks.iter().zip(0..) {
            if let Some(label) = module.result(block) {
                indices.insert(label, index);
            }
        }
        let forward = branch_graph(module, &blocks, &indices);
        let constructs = blocks
            .iter()
            .map(|&block| declared_construct(module, block, &indices))
            .collect();
        Self {
            blocks,
            indices,
            constructs,
            backward: forward.reversed(),
            forward,
            structural: OnceLock::new(),
            reverse_post_order: OnceLock::new(),
            dominators: OnceLock::new(),
            enclosing_headers: OnceLock::new(),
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

    /// The branches, and before them an edge from each header to its merge block and its continue
    /// target.
    pub fn structural(&self) -> &Graph {
        self.structural.get_or_init(|| {
            let mut edges = Vec::with_capacity(3 * self.blocks.len());
            for from in 0..self.blocks.len() as u32 {
                if let Some(construct) = self.construct(from) {
                    edges.push((from, construct.merge));
                    edges.extend(construct.continue_target.map(|to| (from, to)));
                }
                // What a search visits last comes first in reverse post-order.
                for &to in self.forward.successors(from).iter().rev() {
                    edges.push((from, to));
                }
            }
            Graph::new(self.blocks.len(), edges.iter().copied())
        })
    }

    /// The reachable blocks, each before its successors except along back edges.
    pub fn reverse_post_order(&self) -> &[u32] {
        self.reverse_post_order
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

    /// The structurally reachable blocks, so that each construct is contiguous: its header, its
    /// body, a loop's continue construct, and after them its merge block. In a function with no
    /// merges this is a reverse post-order.
    pub fn structured_order(&self) -> Vec<u32> {
        self.structural().reverse_post_order(0)
    }

    /// The header of the innermost selection or loop that holds a block. A header is not inside its
    /// own construct.
    pub fn enclosing_header(&self, block: u32) -> Option<u32> {
        let headers = self
            .enclosing_headers
            .get_or_init(|| self.find_enclosing_headers());
        headers[block as usize]
    }

    fn find_enclosing_headers(&self) -> Vec<Option<u32>> {
        let mut headers = vec![None; self.blocks.len()];
        let mut open_headers: Vec<u32> = Vec::new();
        for block in self.structured_order() {
            open_headers.pop_if(|header| {
                self.construct(*header)
                    .is_some_and(|open| open.merge == block)
            });
            headers[block as usize] = open_headers.last().copied();
            if self.construct(block).is_some() {
                open_headers.push(block);
            }
        }
        headers
    }
}

fn branch_graph(module: &Module, blocks: &[InstId], indices: &FxHashMap<Id, u32>) -> Graph {
    let mut edges = Vec::with_capacity(2 * blocks.len());
    // The last block that was seen to branch to each, by which a repeated target is noticed.
    let mut last_predecessor = vec![None; blocks.len()];
    for (&block, from) in blocks.iter().zip(0..) {
        for label in module.targets(block) {
            if let Some(&to) = indices.get(&label)
                && last_predecessor[to as usize].replace(from) != Some(from)
            {
                edges.push((from, to));
            }
        }
    }
    Graph::new(blocks.len(), edges.iter().copied())
}

fn declared_construct(
    module: &Module,
    block: InstId,
    indices: &FxHashMap<Id, u32>,
) -> Option<Construct> {
    let index = |label: Id| indices.get(&label).copied();
    let inst = module.inst(module.merge_inst(block)?);
    Some(match inst.view::<view::LoopMerge>() {
        Some(loop_merge) => Construct {
            merge: index(loop_merge.merge_block)?,
            continue_target: Some(index(loop_merge.continue_target)?),
        },
        None => Construct {
            merge: index(inst.view::<view::SelectionMerge>()?.merge_block)?,
            continue_target: None,
        },
    })
}

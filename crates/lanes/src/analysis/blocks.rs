//! The program as a control-flow graph of basic blocks, with its dominator tree.
//!
//! This is the graph that one lane sees. A jump's condition is not looked at, so the block after a
//! jump is always a successor, unless it starts with a label.

use std::ops::Range;

use spirula_ir::{Dominators, Graph};

use super::Outline;
use crate::{Program, StmtKind};

/// A block starts at a label, at a loop's top, or after a jump. Block 0 is the entry; it is empty
/// if the program starts with a loop.
pub(crate) struct BasicBlocks {
    /// The first position of each block, and then the end of the code.
    starts: Vec<usize>,
    block_at: Vec<u32>,
    pub graph: Graph,
    pub dominators: Dominators,
}

impl BasicBlocks {
    pub fn new(program: &Program, outline: &Outline) -> Self {
        let mut starts = vec![0];
        let mut block_at = Vec::with_capacity(program.code.len());
        let mut follows_jump = false;
        for (position, stmt) in program.code.iter().enumerate() {
            if follows_jump || stmt.kind.has_parameters() {
                starts.push(position);
            }
            block_at.push(starts.len() as u32 - 1);
            follows_jump = matches!(stmt.kind, StmtKind::Jump(_));
        }

        let mut edges = Vec::new();
        for (block, &start) in (0..).zip(&starts).skip(1) {
            if let StmtKind::Label(label) = program.code[start].kind {
                let jumps = &outline.label(label).jumps;
                edges.extend(jumps.iter().map(|&jump| (block_at[jump], block)));
            } else {
                edges.push((block - 1, block));
            }
        }
        for info in &outline.loops {
            edges.push((block_at[info.end], block_at[info.start]));
        }

        let graph = Graph::new(starts.len(), edges.into_iter());
        starts.push(program.code.len());
        Self {
            starts,
            block_at,
            dominators: Dominators::new(&graph, 0),
            graph,
        }
    }

    /// The block that a position is in.
    pub fn block_at(&self, position: usize) -> u32 {
        self.block_at[position]
    }

    /// The positions of a block's statements.
    pub fn positions(&self, block: u32) -> Range<usize> {
        self.starts[block as usize]..self.starts[block as usize + 1]
    }
}

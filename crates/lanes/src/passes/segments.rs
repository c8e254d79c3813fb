//! The program as a graph of straight stretches of code.

use std::ops::Range;

use spirula_ir::{Dominators, Graph};

use crate::analysis::Outline;
use crate::{Program, StmtKind};

/// A segment starts at a label or a loop, or after a jump. Segment 0 is the entry, and is never a loop's top.
pub(super) struct Segments {
    starts: Vec<usize>,
    /// The segment of each position.
    pub of: Vec<u32>,
    pub graph: Graph,
    pub dominators: Dominators,
}

impl Segments {
    pub fn new(program: &Program, outline: &Outline) -> Self {
        let mut starts = vec![0];
        let mut of = Vec::with_capacity(program.code.len());
        let mut after_jump = false;
        for (at, stmt) in program.code.iter().enumerate() {
            if after_jump || matches!(stmt.kind, StmtKind::Label(_) | StmtKind::Loop) {
                starts.push(at);
            }
            of.push(starts.len() as u32 - 1);
            after_jump = matches!(stmt.kind, StmtKind::Jump(_));
        }
        let mut edges = Vec::new();
        for (segment, &start) in (0..).zip(&starts).skip(1) {
            match program.code[start].kind {
                StmtKind::Label(label) => edges.extend(
                    outline
                        .label(label)
                        .jumps
                        .iter()
                        .map(|&jump| (of[jump], segment)),
                ),
                _ => edges.push((segment - 1, segment)),
            }
        }
        edges.extend(
            outline
                .loops
                .iter()
                .map(|info| (of[info.end], of[info.start])),
        );
        let graph = Graph::new(starts.len(), edges.into_iter());
        starts.push(program.code.len());
        Self {
            starts,
            of,
            dominators: Dominators::new(&graph, 0),
            graph,
        }
    }

    pub fn positions(&self, segment: u32) -> Range<usize> {
        self.starts[segment as usize]..self.starts[segment as usize + 1]
    }
}

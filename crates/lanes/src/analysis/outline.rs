//! Where a program's loops, labels and definitions are. A *position* is an index in its code.

use crate::{Label, Program, StmtKind, Value};

/// One loop.
#[derive(Clone, Debug)]
pub struct LoopInfo {
    /// The position of its [`StmtKind::Loop`].
    pub start: usize,
    /// The position of its [`StmtKind::Repeat`].
    pub end: usize,
    /// The loop around it.
    pub parent: Option<usize>,
    /// The labels outside it that jumps inside it go to.
    pub exits: Vec<Label>,
}

/// One label.
#[derive(Clone, Debug, Default)]
pub struct LabelInfo {
    /// Its position.
    pub at: usize,
    /// The positions of the jumps to it, ascending.
    pub jumps: Vec<usize>,
    /// The earliest position at which lanes may be waiting for it: its first jump, or the top of a loop that it ends.
    pub opens: usize,
}

/// The control structure of a program.
#[derive(Clone, Debug)]
pub struct Outline {
    /// The loops, in the order of their starts.
    pub loops: Vec<LoopInfo>,
    labels: Vec<LabelInfo>,
    loop_at: Vec<Option<u32>>,
    definitions: Vec<Option<u32>>,
}

impl Outline {
    /// Reads `program`.
    pub fn new(program: &Program) -> Self {
        let mut outline = Self {
            loops: Vec::new(),
            labels: vec![LabelInfo::default(); program.label_count as usize],
            loop_at: Vec::with_capacity(program.code.len()),
            definitions: vec![None; program.values.len()],
        };
        let mut current = None;
        for (at, stmt) in program.code.iter().enumerate() {
            stmt.results
                .iter()
                .for_each(|result| outline.definitions[result.index()] = Some(at as u32));
            if stmt.kind == StmtKind::Loop {
                let parent = current.replace(outline.loops.len());
                outline.loops.push(LoopInfo {
                    start: at,
                    end: usize::MAX,
                    parent,
                    exits: Vec::new(),
                });
            }
            outline.loop_at.push(current.map(|index| index as u32));
            match (stmt.kind, current) {
                (StmtKind::Repeat, Some(index)) => {
                    outline.loops[index].end = at;
                    current = outline.loops[index].parent;
                }
                (StmtKind::Jump(label), _) => outline.labels[label.index()].jumps.push(at),
                (StmtKind::Label(label), _) => outline.place(label, at),
                _ => {}
            }
        }
        outline
    }

    fn place(&mut self, label: Label, at: usize) {
        let info = &mut self.labels[label.index()];
        (info.at, info.opens) = (at, info.jumps.first().copied().unwrap_or(at));
        for &jump in &info.jumps {
            let mut around = self.loop_at[jump].map(|index| index as usize);
            while let Some(left) = around.map(|index| &mut self.loops[index]) {
                if left.end > at || left.exits.last() == Some(&label) {
                    break;
                }
                left.exits.push(label);
                info.opens = info.opens.min(left.start);
                around = left.parent;
            }
        }
    }

    /// What is known of a label.
    pub fn label(&self, label: Label) -> &LabelInfo {
        &self.labels[label.index()]
    }

    /// The index of the innermost loop around a position. A loop's own first and last statements are in it.
    pub fn loop_at(&self, at: usize) -> Option<usize> {
        self.loop_at[at].map(|index| index as usize)
    }

    /// The loops around a position, from the innermost.
    pub fn loops_around(&self, at: usize) -> impl Iterator<Item = &LoopInfo> {
        std::iter::successors(self.loop_at(at), |&index| self.loops[index].parent)
            .map(|index| &self.loops[index])
    }

    /// The position of the statement that defines `value`, unless it is a constant.
    pub fn definition(&self, value: Value) -> Option<usize> {
        self.definitions[value.index()].map(|at| at as usize)
    }

    /// The end of the outermost loop that reads a value at a position, again and again, without defining it.
    pub fn rereading_loop_end(&self, definition: usize, at: usize) -> Option<usize> {
        // A loop's first values are read before it starts.
        let around = self.loops_around(at).filter(|info| info.start != at);
        around
            .take_while(|info| info.start > definition)
            .last()
            .map(|info| info.end)
    }

    /// What the parameter with index `n` of the label or loop at a position may be given.
    pub fn incoming<'a>(
        &'a self,
        program: &'a Program,
        at: usize,
        n: usize,
    ) -> impl Iterator<Item = Value> + 'a {
        let (jumps, ends) = match (program.code[at].kind, self.loop_at(at)) {
            (StmtKind::Label(label), _) => (&self.label(label).jumps[..], None),
            (StmtKind::Loop, Some(index)) => (&[][..], Some([at, self.loops[index].end])),
            _ => (&[][..], None),
        };
        let passed = jumps
            .iter()
            .map(move |&jump| program.code[jump].args[n + 1]);
        passed.chain(
            ends.into_iter()
                .flatten()
                .map(move |end| program.code[end].args[n]),
        )
    }

    /// Calls `update` for each position in turn, again and again until it reports no change. After so many rounds that
    /// time would no longer be linear, it is told to assume the worst of loops' parameters.
    pub fn settle(&self, mut update: impl FnMut(usize, bool) -> bool) {
        const PATIENCE: usize = 24;
        for round in 0.. {
            let changes = (0..self.loop_at.len())
                .filter(|&at| update(at, round >= PATIENCE))
                .count();
            if changes == 0 {
                break;
            }
        }
    }
}

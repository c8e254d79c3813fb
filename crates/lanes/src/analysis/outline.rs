//! Where a program's loops, labels and definitions are, and a driver for data-flow analyses.
//!
//! One pass over the code finds it all, because loops nest and every jump goes forward.

use crate::{Label, Program, StmtKind, Value};

/// One loop.
#[derive(Clone, Debug)]
pub struct LoopInfo {
    /// The position of its [`StmtKind::Loop`].
    pub start: usize,
    /// The position of its [`StmtKind::Repeat`].
    pub end: usize,
    /// The index of the loop around it.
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
    /// The earliest position at which lanes may be waiting for it. That is its first jump, or the
    /// top of a loop that it is an exit of, since lanes may have left in an earlier iteration.
    pub opens: usize,
}

/// The control structure of a program.
#[derive(Clone, Debug)]
pub struct Outline {
    /// The loops, in the order of their starts.
    pub loops: Vec<LoopInfo>,
    labels: Vec<LabelInfo>,
    /// For each position, the index of the innermost loop around it.
    loop_at: Vec<Option<u32>>,
    /// For each value, the position that defines it.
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
        let mut innermost = None;
        for (position, stmt) in program.code.iter().enumerate() {
            for result in &stmt.results {
                outline.definitions[result.index()] = Some(position as u32);
            }
            if stmt.kind == StmtKind::Loop {
                let parent = innermost.replace(outline.loops.len());
                outline.loops.push(LoopInfo {
                    start: position,
                    end: usize::MAX,
                    parent,
                    exits: Vec::new(),
                });
            }
            outline.loop_at.push(innermost.map(|index| index as u32));
            match (stmt.kind, innermost) {
                (StmtKind::Repeat, Some(index)) => {
                    outline.loops[index].end = position;
                    innermost = outline.loops[index].parent;
                }
                (StmtKind::Jump(label), _) => outline.labels[label.index()].jumps.push(position),
                (StmtKind::Label(label), _) => outline.place(label, position),
                _ => {}
            }
        }
        outline
    }

    /// Notes where a label is, and makes it an exit of each loop that its jumps leave.
    fn place(&mut self, label: Label, position: usize) {
        let info = &mut self.labels[label.index()];
        info.at = position;
        info.opens = info.jumps.first().copied().unwrap_or(position);
        for &jump in &info.jumps {
            let mut around = self.loop_at[jump].map(|index| index as usize);
            while let Some(index) = around {
                let enclosing = &mut self.loops[index];
                let holds_label = enclosing.end > position;
                if holds_label || enclosing.exits.last() == Some(&label) {
                    break;
                }
                enclosing.exits.push(label);
                info.opens = info.opens.min(enclosing.start);
                around = enclosing.parent;
            }
        }
    }

    /// What is known of a label.
    pub fn label(&self, label: Label) -> &LabelInfo {
        &self.labels[label.index()]
    }

    /// The index of the innermost loop around a position. A loop's own first and last statements
    /// are in it.
    pub fn loop_at(&self, position: usize) -> Option<usize> {
        self.loop_at[position].map(|index| index as usize)
    }

    /// The indices of the loops around a position, from the innermost.
    pub(crate) fn loop_indices_around(&self, position: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.loop_at(position), |&index| self.loops[index].parent)
    }

    /// The loops around a position, from the innermost.
    pub fn loops_around(&self, position: usize) -> impl Iterator<Item = &LoopInfo> {
        self.loop_indices_around(position)
            .map(|index| &self.loops[index])
    }

    /// The position of the statement that defines `value`, unless it is a constant.
    pub fn definition(&self, value: Value) -> Option<usize> {
        self.definitions[value.index()].map(|position| position as usize)
    }

    /// The end of the outermost loop that holds a use of a value but not its definition. Each
    /// iteration of that loop reads the value again, so it is live up to there.
    pub fn rereading_loop_end(&self, definition: usize, used_at: usize) -> Option<usize> {
        self.loops_around(used_at)
            // A loop's first values are read once, before it starts.
            .filter(|info| info.start != used_at)
            .take_while(|info| info.start > definition)
            .last()
            .map(|info| info.end)
    }

    /// The position of the label or the loop whose parameters the statement at a position passes
    /// values to.
    pub(crate) fn receiver(&self, program: &Program, position: usize) -> Option<usize> {
        match program.code[position].kind {
            StmtKind::Jump(label) => Some(self.label(label).at),
            StmtKind::Loop | StmtKind::Repeat => Some(self.loops[self.loop_at(position)?].start),
            _ => None,
        }
    }

    /// The positions of the statements that pass values to the parameters of a statement.
    pub(crate) fn senders(
        &self,
        kind: StmtKind,
        position: usize,
    ) -> impl Iterator<Item = usize> + '_ {
        let jumps = match kind {
            StmtKind::Label(label) => &self.label(label).jumps[..],
            _ => &[],
        };
        let own_loop = self.loop_at(position).filter(|_| kind == StmtKind::Loop);
        let ends = own_loop.map(|index| [position, self.loops[index].end]);
        jumps.iter().copied().chain(ends.into_iter().flatten())
    }

    /// The values that may be passed to one parameter of the label or the loop at a position.
    /// Other statements have none.
    pub fn incoming<'a>(
        &'a self,
        program: &'a Program,
        position: usize,
        parameter: usize,
    ) -> impl Iterator<Item = Value> + 'a {
        self.senders(program.code[position].kind, position)
            .map(move |sender| program.code[sender].passed()[parameter])
    }

    /// Iterates an analysis to its fixed point: calls `update(position, widen)` for each position
    /// in turn, round after round, until no call reports a change.
    ///
    /// A chain of loop parameters can need a round for each link. So after a fixed number of
    /// rounds `widen` is true, and `update` must then assume the worst of every loop parameter,
    /// which keeps the time linear.
    pub(crate) fn fixed_point(&self, mut update: impl FnMut(usize, bool) -> bool) {
        const ROUNDS_BEFORE_WIDENING: usize = 24;
        for round in 0.. {
            let mut changed = false;
            for position in 0..self.loop_at.len() {
                changed |= update(position, round >= ROUNDS_BEFORE_WIDENING);
            }
            if !changed {
                break;
            }
        }
    }
}

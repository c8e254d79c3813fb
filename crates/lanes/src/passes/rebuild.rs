//! Copies a program through the builder, which simplifies it, and peels iterations off loops on the way.

use spirula_ir::scalar::{Operation, Width};

use crate::analysis::Outline;
use crate::build::Builder;
use crate::{Def, Label, Program, Stmt, StmtKind, Value, Values};

/// In a program between passes, a statement whose result is its operand.
pub(super) const COPY: StmtKind = StmtKind::Compute(Operation::UResize);

/// The state of a copy in progress.
pub(super) struct Copier {
    pub old: Program,
    pub outline: Outline,
    pub b: Builder,
    values: Vec<Option<Value>>,
    labels: Vec<Option<Label>>,
}

impl Copier {
    pub fn new(mut program: Program) -> Self {
        let outline = Outline::new(&program);
        let code = std::mem::take(&mut program.code);
        let values = std::mem::take(&mut program.values);
        let old = Program {
            code,
            values,
            label_count: std::mem::take(&mut program.label_count),
            ..Program::default()
        };
        let values = vec![None; old.values.len()];
        let labels = vec![None; old.label_count as usize];
        Self {
            old,
            outline,
            b: Builder::resume(program),
            values,
            labels,
        }
    }

    /// The copy of a value.
    pub fn get(&mut self, value: Value) -> Value {
        self.values[value.index()].unwrap_or_else(|| {
            match (self.old.width(value), self.old.def(value)) {
                // Only an invalid module uses a value on a path that does not define it.
                (width, Def::Computed) => self.b.constant(width, 0),
                (width, leaf) => self.b.leaf(width, leaf),
            }
        })
    }

    pub fn args(&mut self, stmt: &Stmt) -> Values {
        stmt.args.iter().map(|&arg| self.get(arg)).collect()
    }

    pub fn set(&mut self, old: &[Value], new: &[Value]) {
        old.iter()
            .zip(new)
            .for_each(|(old, &new)| self.values[old.index()] = Some(new));
    }

    /// The copy of a label. Once that is placed, a later copy of the same code gets another.
    pub fn label(&mut self, label: Label) -> Label {
        *self.labels[label.index()].get_or_insert_with(|| self.b.new_label())
    }

    pub fn widths(&self, values: &[Value]) -> Vec<Width> {
        values.iter().map(|&value| self.old.width(value)).collect()
    }

    /// Which of a loop's parameters can change.
    fn changing(&self, at: usize) -> Vec<bool> {
        let info = &self.outline.loops[self
            .outline
            .loop_at(at)
            .expect("the statement is part of a loop")];
        let top = &self.old.code[info.start];
        let next = &self.old.code[info.end].args;
        (0..next.len())
            .map(|n| next[n] != top.results[n] && next[n] != top.args[n])
            .collect()
    }

    /// Copies the statement at a position.
    pub fn copy(&mut self, at: usize) {
        let stmt = self.old.code[at].clone();
        let args = self.args(&stmt);
        let only = |values: &[Value], keep: &[bool]| {
            Values::from_iter((0..keep.len()).filter(|&n| keep[n]).map(|n| values[n]))
        };
        self.b.site = stmt.site;
        match stmt.kind {
            StmtKind::Jump(label) => {
                let label = self.label(label);
                self.b.jump_if(args[0], label, &args[1..]);
            }
            StmtKind::Label(label) => {
                let copy = self.label(label);
                let parameters = self.b.place(copy, &self.widths(&stmt.results));
                self.labels[label.index()] = None;
                self.set(&stmt.results, &parameters);
            }
            StmtKind::Loop => self.start_loop(at, &args, only),
            StmtKind::Repeat => self.b.repeat(&only(&args, &self.changing(at))),
            COPY if self.old.width(stmt.results[0]) == self.b.width(args[0]) => {
                self.set(&stmt.results, &args)
            }
            kind => {
                let result = self.b.statement(
                    kind,
                    stmt.results.first().map(|&result| self.old.width(result)),
                    &args,
                );
                self.set(&stmt.results, result.as_slice());
            }
        }
    }

    fn start_loop(
        &mut self,
        at: usize,
        first: &[Value],
        only: impl Fn(&[Value], &[bool]) -> Values,
    ) {
        let changing = self.changing(at);
        let old = self.old.code[at].results.clone();
        let parameters = self.b.start_loop(&only(first, &changing));
        self.set(&old, first);
        self.set(&only(&old, &changing), &parameters);
    }
}

/// `counts` says, for each loop of the outline, how many copies of its body leave no lane in it; 0 keeps the loop. No
/// loop with a count is inside another.
pub(super) fn rebuild(program: Program, counts: &[usize]) -> Program {
    let mut copier = Copier::new(program);
    let mut at = 0;
    while at < copier.old.code.len() {
        let unrolled = copier
            .outline
            .loop_at(at)
            .filter(|&index| counts.get(index).is_some_and(|&count| count > 0));
        let Some(index) = unrolled else {
            copier.copy(at);
            at += 1;
            continue;
        };
        let end = copier.outline.loops[index].end;
        let top = copier.old.code[at].clone();
        let bottom = copier.old.code[end].clone();
        for iteration in 0..counts[index] {
            let values = copier.args(if iteration == 0 { &top } else { &bottom });
            copier.set(&top.results, &values);
            (at + 1..end).for_each(|at| copier.copy(at));
        }
        debug_assert!(!copier.b.is_reachable());
        at = end + 1;
    }
    copier.b.finish()
}

//! Copies a program through the [`Builder`], which simplifies it on the way.
//!
//! A pass that rewrites statements walks the old program with a [`Copier`]. It builds its own code
//! for the statements that it changes, and has the others copied.

use std::mem::take;

use spirula_ir::scalar::{Operation, Width};

use crate::analysis::Outline;
use crate::build::Builder;
use crate::{Def, Label, Program, Stmt, StmtKind, Value, Values};

/// A statement whose result is its operand: a resize to the same width. Copying removes it.
pub(super) const COPY: StmtKind = StmtKind::Compute(Operation::UResize);

/// Copies every statement, which leaves just the builder's simplifications.
pub(super) fn simplify(program: &mut Program) {
    let mut copier = Copier::new(program);
    for position in 0..copier.old.code.len() {
        copier.copy(position);
    }
    *program = copier.builder.finish();
}

/// A copy in progress.
pub(super) struct Copier {
    /// The old code and values. The tables have moved to the builder's program.
    pub old: Program,
    /// That of the old program.
    pub outline: Outline,
    pub builder: Builder,
    /// For each old value, its latest copy.
    values: Vec<Option<Value>>,
    /// For each old label, its copy, until that is placed.
    labels: Vec<Option<Label>>,
}

impl Copier {
    /// Takes `program`, and leaves an empty one.
    pub fn new(program: &mut Program) -> Self {
        let outline = Outline::new(program);
        let old = Program {
            code: take(&mut program.code),
            values: take(&mut program.values),
            bounds: take(&mut program.bounds),
            label_count: take(&mut program.label_count),
            ..Program::default()
        };
        Self {
            values: vec![None; old.values.len()],
            labels: vec![None; old.label_count as usize],
            old,
            outline,
            builder: Builder::resume(take(program)),
        }
    }

    /// The copy of an old value.
    pub fn value(&mut self, old: Value) -> Value {
        if let Some(copy) = self.values[old.index()] {
            return copy;
        }
        let width = self.old.width(old);
        match self.old.def(old) {
            // Only an invalid module uses a value on a path that does not define it.
            Def::Computed => self.builder.constant(width, 0),
            leaf => self.builder.leaf(width, leaf),
        }
    }

    /// The copies of an old statement's operands.
    pub fn args(&mut self, stmt: &Stmt) -> Values {
        stmt.args.iter().map(|&arg| self.value(arg)).collect()
    }

    /// Makes each new value the copy of the old one at the same index.
    pub fn bind(&mut self, old: &[Value], new: &[Value]) {
        for (old, &new) in old.iter().zip(new) {
            self.values[old.index()] = Some(new);
        }
    }

    /// The copy of an old label. Once that is placed, a later copy of the same code gets another.
    pub fn label(&mut self, old: Label) -> Label {
        *self.labels[old.index()].get_or_insert_with(|| self.builder.new_label())
    }

    /// The widths of old values.
    pub fn widths(&self, old: &[Value]) -> Vec<Width> {
        old.iter().map(|&value| self.old.width(value)).collect()
    }

    /// Copies the old statement at a position.
    pub fn copy(&mut self, position: usize) {
        let stmt = self.old.code[position].clone();
        let args = self.args(&stmt);
        self.builder.site = stmt.site;
        match stmt.kind {
            StmtKind::Jump(label) => self.jump(label, &args),
            StmtKind::Label(label) => {
                let copy = self.label(label);
                let parameters = self.builder.place(copy, &self.widths(&stmt.results));
                self.labels[label.index()] = None;
                self.bind(&stmt.results, &parameters);
            }
            StmtKind::Loop => {
                // A parameter that never changes is replaced by its first value.
                self.bind(&stmt.results, &args);
                let first = self.of_changing_parameters(position, &args);
                let parameters = self.builder.start_loop(&first);
                let old = self.of_changing_parameters(position, &stmt.results);
                self.bind(&old, &parameters);
            }
            StmtKind::Repeat => {
                let next = self.of_changing_parameters(position, &args);
                self.builder.repeat(&next);
            }
            COPY if self.old.width(stmt.results[0]) == self.builder.width(args[0]) => {
                self.bind(&stmt.results, &args);
            }
            kind => self.replace(&stmt, kind, &args),
        }
    }

    /// Builds a jump to the copy of an old label. `args` are new values, with the condition first.
    pub fn jump(&mut self, old: Label, args: &[Value]) {
        let label = self.label(old);
        self.builder.jump_if(args[0], label, &args[1..]);
    }

    /// Builds a statement in place of an old one that is not one of control.
    pub fn replace(&mut self, old: &Stmt, kind: StmtKind, args: &[Value]) {
        let width = old.results.first().map(|&result| self.old.width(result));
        let result = self.builder.statement(kind, width, args);
        self.bind(&old.results, result.as_slice());
    }

    /// Of a list with a value for each parameter of the loop that starts or ends at a position,
    /// those for the parameters that can change.
    fn of_changing_parameters(&self, position: usize, values: &[Value]) -> Values {
        let info = self.outline.loops_around(position).next();
        let info = info.expect("the statement is part of a loop");
        let top = &self.old.code[info.start];
        let next = &self.old.code[info.end].args;
        (0..next.len())
            .filter(|&n| next[n] != top.results[n] && next[n] != top.args[n])
            .map(|n| values[n])
            .collect()
    }
}

//! Optimistic constant propagation through parameters.
//!
//! The builder already drops a parameter that is only ever given itself. This pass also sees
//! through cycles: an allocation that goes round a loop and through a label inside it is still one
//! constant. The parameters themselves are left for pruning.

use crate::analysis::Outline;
use crate::{Program, StmtKind, Value};

/// What is known of one value: the lattice of the analysis.
#[derive(Clone, Copy, PartialEq)]
enum Fact {
    /// Nothing has reached it yet.
    Unvisited,
    /// It always equals this constant.
    Constant(Value),
    Varying,
}

impl Fact {
    fn meet(self, other: Self, program: &Program) -> Self {
        match (self, other) {
            (Self::Unvisited, fact) | (fact, Self::Unvisited) => fact,
            (Self::Constant(first), Self::Constant(second))
                if program.constant(first) == program.constant(second) =>
            {
                self
            }
            _ => Self::Varying,
        }
    }
}

pub(super) fn run(program: &mut Program) {
    let outline = Outline::new(program);
    let initial = |value| match outline.definition(value) {
        Some(position) if program.code[position].kind.has_parameters() => Fact::Unvisited,
        _ if program.constant(value).is_some() => Fact::Constant(value),
        _ => Fact::Varying,
    };
    let mut facts: Vec<Fact> = program.values().map(initial).collect();
    outline.fixed_point(|position, widen| {
        let stmt = &program.code[position];
        let mut changed = false;
        for (index, result) in stmt.results.iter().enumerate() {
            let mut fact = facts[result.index()];
            if widen && stmt.kind == StmtKind::Loop {
                fact = Fact::Varying;
            }
            for value in outline.incoming(program, position, index) {
                fact = fact.meet(facts[value.index()], program);
            }
            changed |= facts[result.index()] != fact;
            facts[result.index()] = fact;
        }
        changed
    });
    for arg in program.code.iter_mut().flat_map(|stmt| &mut stmt.args) {
        if let Fact::Constant(constant) = facts[arg.index()] {
            *arg = constant;
        }
    }
}

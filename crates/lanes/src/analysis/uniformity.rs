//! Among which lanes each value is the same, and at which labels lanes that parted meet again.
//!
//! A jump parts lanes if its condition differs between them. It also does if it passes over a label where others
//! wait, since those run on before it arrives. The parameters of a label differ as widely as its jumps part lanes.

use std::collections::BTreeSet;

use super::Outline;
use crate::{Input, Label, Program, Space, Stmt, StmtKind, SubgroupOp, Value};

/// The widest set of lanes that agree, among those that run a statement together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// All of them.
    Dispatch,
    /// Those of one workgroup.
    Workgroup,
    /// Those of one subgroup.
    Subgroup,
    /// No two need agree.
    Lane,
}

/// The level of each value and label.
#[derive(Clone, Debug)]
pub struct Uniformity {
    values: Vec<Level>,
    labels: Vec<Level>,
}

impl Uniformity {
    /// Analyses `program`.
    pub fn new(program: &Program, outline: &Outline) -> Self {
        let values = program.values.len();
        let labels = program.label_count as usize;
        let mut this = Self {
            values: vec![Level::Dispatch; values],
            labels: vec![Level::Dispatch; labels],
        };
        // By level, the positions of the labels that lanes may be waiting for.
        let mut open: [BTreeSet<usize>; 4] = Default::default();
        outline.settle(|at, assume_worst| {
            let stmt = &program.code[at];
            let mut changed = false;
            match (stmt.kind, outline.loop_at(at)) {
                (StmtKind::Jump(label), _) => {
                    let target = outline.label(label).at;
                    let passes = |&level: &Level| {
                        open[level as usize]
                            .first()
                            .is_some_and(|&first| first < target)
                    };
                    let passed = [Level::Lane, Level::Subgroup, Level::Workgroup]
                        .into_iter()
                        .find(passes);
                    let level = this.of(stmt.args[0]).max(passed.unwrap_or(Level::Dispatch));
                    changed = raise(&mut this.labels[label.index()], level);
                    open[this.at(label) as usize].insert(target);
                }
                (StmtKind::Label(_), _) => {
                    open.iter_mut().for_each(|labels| _ = labels.remove(&at))
                }
                (StmtKind::Loop, Some(index)) => {
                    for &exit in &outline.loops[index].exits {
                        open[this.at(exit) as usize].insert(outline.label(exit).at);
                    }
                }
                _ => {}
            }
            let own = this.own_level(stmt, assume_worst);
            for (n, result) in stmt.results.iter().enumerate() {
                let incoming = outline.incoming(program, at, n).map(|value| this.of(value));
                let level = incoming.fold(own, Level::max);
                changed |= raise(&mut this.values[result.index()], level);
            }
            changed
        });
        this
    }

    fn own_level(&self, stmt: &Stmt, assume_worst: bool) -> Level {
        let operands = stmt
            .args
            .iter()
            .map(|&arg| self.of(arg))
            .max()
            .unwrap_or(Level::Dispatch);
        match stmt.kind {
            StmtKind::Label(label) => self.at(label),
            StmtKind::Loop if assume_worst => Level::Lane,
            StmtKind::Loop | StmtKind::Input(Input::Workgroups(_)) => Level::Dispatch,
            StmtKind::Input(Input::Workgroup(_)) => Level::Workgroup,
            StmtKind::Input(Input::Subgroup)
            | StmtKind::Subgroup(SubgroupOp::Ballot(_) | SubgroupOp::First) => Level::Subgroup,
            StmtKind::Input(Input::Local(_)) | StmtKind::Subgroup(_) | StmtKind::Atomic(..) => {
                Level::Lane
            }
            StmtKind::Load(access) if access.space == Space::Private => Level::Lane,
            StmtKind::Load(access) if access.space == Space::Workgroup => {
                operands.max(Level::Workgroup)
            }
            _ => operands,
        }
    }

    /// The lanes that agree on a value.
    pub fn of(&self, value: Value) -> Level {
        self.values[value.index()]
    }

    /// The lanes that always arrive at a label together.
    pub fn at(&self, label: Label) -> Level {
        self.labels[label.index()]
    }
}

fn raise(level: &mut Level, to: Level) -> bool {
    std::mem::replace(level, to.max(*level)) < to
}

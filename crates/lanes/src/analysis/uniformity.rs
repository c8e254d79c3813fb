//! Uniformity (or divergence) analysis: among which lanes each value is the same, and which lanes
//! reach each label together.
//!
//! Everything starts as uniform across the dispatch, and is lowered until nothing changes. A value
//! is no more uniform than its operands. A jump makes lanes diverge if its condition differs
//! between them. It also does if it passes over a label where other lanes wait, since those run on
//! and may reach its target by another jump. A label's parameters are no more uniform than the
//! label, because lanes that come by different jumps bring different values.

use std::collections::BTreeSet;

use super::Outline;
use crate::{Input, Label, Program, Space, Stmt, StmtKind, SubgroupOp, Value};

/// The widest set of lanes that agree, among those that run a statement together. A greater level
/// is less uniform.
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

/// The positions of the labels ahead at which lanes may be waiting, by the labels' level.
#[derive(Default)]
struct PendingLabels([BTreeSet<usize>; 4]);

impl PendingLabels {
    fn insert(&mut self, position: usize, level: Level) {
        self.0[level as usize].insert(position);
    }

    fn remove(&mut self, position: usize) {
        for positions in &mut self.0 {
            positions.remove(&position);
        }
    }

    /// The level of the least uniform of those that lie before `target`.
    fn level_before(&self, target: usize) -> Level {
        let has_one_before = |&level: &Level| {
            let first = self.0[level as usize].first();
            first.is_some_and(|&position| position < target)
        };
        [Level::Lane, Level::Subgroup, Level::Workgroup]
            .into_iter()
            .find(has_one_before)
            .unwrap_or(Level::Dispatch)
    }
}

impl Uniformity {
    /// Analyses `program`.
    pub fn new(program: &Program, outline: &Outline) -> Self {
        let mut levels = Self {
            values: vec![Level::Dispatch; program.values.len()],
            labels: vec![Level::Dispatch; program.label_count as usize],
        };
        let mut pending = PendingLabels::default();
        outline.fixed_point(|position, widen| {
            let stmt = &program.code[position];
            let mut changed = levels.update_labels(stmt, position, outline, &mut pending);
            let own = levels.own_level(stmt, widen);
            for (index, result) in stmt.results.iter().enumerate() {
                let incoming = outline.incoming(program, position, index);
                let level = incoming.map(|value| levels.of(value)).fold(own, Level::max);
                changed |= raise(&mut levels.values[result.index()], level);
            }
            changed
        });
        levels
    }

    /// Follows the control flow past one statement, and returns whether a label's level changed.
    fn update_labels(
        &mut self,
        stmt: &Stmt,
        position: usize,
        outline: &Outline,
        pending: &mut PendingLabels,
    ) -> bool {
        match (stmt.kind, outline.loop_at(position)) {
            (StmtKind::Jump(label), _) => {
                let target = outline.label(label).at;
                let level = self.of(stmt.condition()).max(pending.level_before(target));
                let changed = raise(&mut self.labels[label.index()], level);
                pending.insert(target, self.at(label));
                return changed;
            }
            (StmtKind::Label(_), _) => pending.remove(position),
            // Lanes that left in an earlier iteration wait at the exits all through this one.
            (StmtKind::Loop, Some(index)) => {
                for &exit in &outline.loops[index].exits {
                    pending.insert(outline.label(exit).at, self.at(exit));
                }
            }
            _ => {}
        }
        false
    }

    /// The level of a statement's results, leaving aside the values passed to parameters.
    fn own_level(&self, stmt: &Stmt, widen: bool) -> Level {
        let operands = stmt.args.iter().map(|&arg| self.of(arg));
        let operands = operands.fold(Level::Dispatch, Level::max);
        match stmt.kind {
            StmtKind::Label(label) => self.at(label),
            StmtKind::Loop if widen => Level::Lane,
            StmtKind::Loop | StmtKind::Input(Input::Workgroups(_)) => Level::Dispatch,
            StmtKind::Input(Input::Workgroup(_)) => Level::Workgroup,
            StmtKind::Input(Input::Subgroup) => Level::Subgroup,
            StmtKind::Input(Input::Local(_)) | StmtKind::Atomic(..) => Level::Lane,
            StmtKind::Subgroup(SubgroupOp::Ballot(_) | SubgroupOp::First) => Level::Subgroup,
            StmtKind::Subgroup(_) => Level::Lane,
            StmtKind::Load(access) => match access.space {
                Space::Private => Level::Lane,
                Space::Workgroup => operands.max(Level::Workgroup),
                Space::Buffer | Space::Constant | Space::Device => operands,
            },
            _ => operands,
        }
    }

    /// The lanes that agree on a value.
    pub fn of(&self, value: Value) -> Level {
        self.values[value.index()]
    }

    /// The lanes that always arrive at a label together, by one jump.
    pub fn at(&self, label: Label) -> Level {
        self.labels[label.index()]
    }
}

/// Makes `level` at least `least`, and returns whether that changed it.
fn raise(level: &mut Level, least: Level) -> bool {
    let changes = *level < least;
    *level = least.max(*level);
    changes
}

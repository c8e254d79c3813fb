//! Stride analysis: how each 32-bit value changes from lane to lane along a *run*, which is an
//! aligned stretch of a workgroup's invocations, such as one row of a 16x16 workgroup.
//!
//! A value with a [`Pattern`] is a base, the same for the whole run, plus a known constant for each
//! lane. An engine can then hold one scalar for each run, and an access at such an index is a
//! broadcast, a contiguous load, or a few loads and a shuffle. Affine analyses keep one stride for
//! each axis; a constant for each lane also describes `lane / 4`, `lane ^ 8` and a butterfly.
//!
//! The analysis is an optimistic data-flow analysis: a value has no fact until something reaches
//! it, then a pattern, and is irregular once two different patterns meet.

mod pattern;

use spirula_ir::scalar::Width;

pub use self::pattern::Pattern;
use super::{Level, Outline, Uniformity};
use crate::operands::Select;
use crate::{Input, Program, Space, Stmt, StmtKind, Value};

/// How an engine divides invocations into runs.
#[derive(Clone, Copy, Debug)]
pub struct Runs {
    /// The lanes in each: a power of two.
    pub len: u32,
    /// Values of this level, or a more uniform one, are the same across a run. With
    /// [`Level::Dispatch`], a run may hold several workgroups.
    pub level: Level,
}

impl Runs {
    /// The longest runs of at most `most` lanes that stay within a row of the workgroup. If rows
    /// are very short, the runs have `most` lanes and span several.
    pub fn new(program: &Program, most: u32, level: Level) -> Self {
        const SHORTEST: u32 = 8;
        let row = program.workgroup_size[0];
        let longest_in_row = 1 << row.trailing_zeros();
        let stays_in_row = row < program.invocations() && longest_in_row >= SHORTEST;
        let len = if stays_in_row {
            most.min(longest_in_row)
        } else {
            most
        };
        Self { len, level }
    }
}

/// What is known of one value: the lattice of the analysis.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Fact {
    /// Nothing has reached it yet.
    Unvisited,
    Regular(Pattern),
    Irregular,
}

impl Fact {
    fn meet(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unvisited, fact) | (fact, Self::Unvisited) => fact,
            (Self::Regular(first), Self::Regular(second)) => first.meet(second).into(),
            _ => Self::Irregular,
        }
    }
}

impl From<Option<Pattern>> for Fact {
    fn from(pattern: Option<Pattern>) -> Self {
        pattern.map_or(Self::Irregular, Self::Regular)
    }
}

/// The pattern of each value.
#[derive(Clone, Debug)]
pub struct Strides {
    facts: Vec<Fact>,
    /// The pattern of a value that all lanes of a run agree on, and of which nothing more is known.
    flat: Pattern,
}

impl Strides {
    /// Analyses `program`.
    pub fn new(program: &Program, outline: &Outline, uniformity: &Uniformity, runs: Runs) -> Self {
        let flat = Pattern::flat(runs.len);
        let initial = |value| match program.constant(value) {
            _ if program.width(value) != Width::W32 => Fact::Irregular,
            Some(bits) => Fact::Regular(flat.with_zeros((bits as u32).trailing_zeros())),
            None => Fact::Unvisited,
        };
        let mut strides = Self {
            facts: program.values().map(initial).collect(),
            flat,
        };
        outline.fixed_point(|position, widen| {
            let stmt = &program.code[position];
            let mut changed = false;
            for (index, &result) in stmt.results.iter().enumerate() {
                if program.width(result) != Width::W32 {
                    continue;
                }
                let incoming = || strides.meet_all(outline.incoming(program, position, index));
                let found = match stmt.kind {
                    StmtKind::Loop if widen => Fact::Irregular,
                    // Lanes of one run may come by different jumps, and so with different bases.
                    StmtKind::Label(label) if uniformity.at(label) > runs.level => match incoming()
                    {
                        Fact::Regular(pattern) if !pattern.is_flat() => {
                            Fact::Regular(pattern.as_guess())
                        }
                        _ => Fact::Irregular,
                    },
                    StmtKind::Label(_) | StmtKind::Loop => incoming(),
                    _ => strides.computed(program, stmt, runs).into(),
                };
                let mut fact = found.meet(strides.facts[result.index()].clone());
                if uniformity.of(result) <= runs.level {
                    fact = strides.flattened(fact);
                }
                changed |= strides.facts[result.index()] != fact;
                strides.facts[result.index()] = fact;
            }
            changed
        });
        strides
    }

    /// The pattern of a value, if it has one.
    pub fn of(&self, value: Value) -> Option<&Pattern> {
        match &self.facts[value.index()] {
            Fact::Regular(pattern) => Some(pattern),
            Fact::Unvisited | Fact::Irregular => None,
        }
    }

    fn meet_all(&self, values: impl Iterator<Item = Value>) -> Fact {
        let facts = values.map(|value| self.facts[value.index()].clone());
        facts.fold(Fact::Unvisited, Fact::meet)
    }

    /// The fact of a value that the uniformity analysis shows to be the same across a run.
    fn flattened(&self, fact: Fact) -> Fact {
        let zeros = match fact {
            Fact::Unvisited => return fact,
            Fact::Regular(pattern) => pattern.zeros_if_flat(),
            Fact::Irregular => 0,
        };
        Fact::Regular(self.flat.with_zeros(zeros))
    }

    /// The pattern of the result of a statement that is not one of control.
    fn computed(&self, program: &Program, stmt: &Stmt, runs: Runs) -> Option<Pattern> {
        match (stmt.kind, &stmt.args[..]) {
            (StmtKind::Input(input), _) => input_pattern(program, input, runs),
            (StmtKind::Compute(operation), &[left, right]) => {
                let constant = program.constant(right).map(|bits| bits as u32);
                Pattern::of_operation(operation, self.of(left)?, self.of(right)?, constant)
            }
            // A select often clamps an index, and most runs are away from the edge.
            (StmtKind::Select, _) => {
                let choices = Select::of(stmt);
                [choices.if_true, choices.if_false]
                    .into_iter()
                    .filter_map(|choice| self.of(choice))
                    .find(|pattern| !pattern.is_flat())
                    .map(Pattern::as_guess)
            }
            // Lanes that read at one index get one value, unless allocations or guards differ.
            (StmtKind::Load(access), _) if access.space != Space::Private => {
                let index = self.of(stmt.address().index)?;
                index.is_flat().then(|| self.flat.as_guess())
            }
            _ => None,
        }
    }
}

/// The pattern of an input, if every run has the same one.
fn input_pattern(program: &Program, input: Input, runs: Runs) -> Option<Pattern> {
    let invocations = program.invocations();
    let spans_workgroups = runs.level < Level::Workgroup;
    if spans_workgroups && !runs.len.is_multiple_of(invocations) {
        return None;
    }
    if spans_workgroups && let Input::Workgroup(axis) = input {
        // The workgroups of a run follow one another along x, unless a row of them ends there.
        let offset = |lane| if axis == 0 { lane / invocations } else { 0 };
        return Some(Pattern::new((0..runs.len).map(offset).collect(), 0).as_guess());
    }

    // Lanes past the end of a workgroup of one row carry on along it, which keeps it contiguous.
    let is_one_row = invocations == program.workgroup_size[0] && !spans_workgroups;
    let value_in = |lane: u32| match input {
        Input::Local(axis) if is_one_row => Some(if axis == 0 { lane } else { 0 }),
        Input::Local(axis) => Some(program.local_id(lane % invocations)[usize::from(axis)]),
        Input::Subgroup => Some(lane % invocations / program.subgroup_size),
        Input::Workgroup(_) | Input::Workgroups(_) => None,
    };
    // The first run's values are the offsets, and each other run must add just a base to them.
    let offsets: std::sync::Arc<[u32]> = (0..runs.len).map(value_in).collect::<Option<_>>()?;
    let mut bits_of_bases = 0;
    for lane in 0..invocations {
        let place_in_run = lane % runs.len;
        let base = value_in(lane - place_in_run)?;
        if value_in(lane)? != base + offsets[place_in_run as usize] {
            return None;
        }
        bits_of_bases |= base;
    }
    Some(Pattern::new(offsets, bits_of_bases.trailing_zeros()))
}

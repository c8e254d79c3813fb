//! Over which part of the code each value must be kept: its *live range*, as in linear-scan
//! register allocation.
//!
//! Lanes that wait at a label still need their values while other lanes run, so a range has no
//! holes. It covers every position from the value's definition to its last use, and goes on to the
//! end of any loop that uses the value without defining it. A label's parameters are live from the
//! first position at which lanes may be waiting for the label.

use super::Outline;
use crate::{Program, StmtKind, Value};

/// A point in the code. A statement reads its operands just before its position, and has written
/// its results just after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProgramPoint(usize);

impl ProgramPoint {
    /// The point at which the statement at a position starts.
    pub fn before(position: usize) -> Self {
        Self(2 * position)
    }

    /// The point at which the statement at a position has ended.
    pub fn after(position: usize) -> Self {
        Self(2 * position + 1)
    }

    /// The position of the statement that it is next to.
    pub fn position(self) -> usize {
        self.0 / 2
    }
}

/// The first and the last point at which a value must be kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LiveRange {
    /// The first point.
    pub start: ProgramPoint,
    /// The last point.
    pub end: ProgramPoint,
}

impl LiveRange {
    /// Every point of every program.
    pub const ALWAYS: Self = Self {
        start: ProgramPoint(0),
        end: ProgramPoint(usize::MAX),
    };

    fn cover(&mut self, point: ProgramPoint) {
        self.start = self.start.min(point);
        self.end = self.end.max(point);
    }
}

/// The live range of each value that a statement defines.
#[derive(Clone, Debug)]
pub struct Liveness {
    ranges: Vec<Option<LiveRange>>,
    code_len: usize,
}

impl Liveness {
    /// The ranges when each statement reads its own operands.
    pub fn new(program: &Program, outline: &Outline) -> Self {
        let operands = |position: usize| program.code()[position].args.iter().copied();
        Self::with_reads(program, outline, operands)
    }

    /// The ranges when `reads` says what is read at each position. An engine that fuses statements
    /// reads other values than they name.
    pub fn with_reads<I: Iterator<Item = Value>>(
        program: &Program,
        outline: &Outline,
        reads: impl Fn(usize) -> I,
    ) -> Self {
        let mut liveness = Self {
            ranges: vec![None; program.values().len()],
            code_len: program.code().len(),
        };
        for (position, stmt) in program.code().iter().enumerate() {
            for value in reads(position) {
                liveness.add_read(outline, value, position);
            }
            let first_write = match stmt.kind {
                StmtKind::Label(label) => outline.label(label).opens,
                _ => position,
            };
            for result in &stmt.results {
                liveness.ranges[result.index()] = Some(LiveRange {
                    start: ProgramPoint::before(first_write),
                    end: ProgramPoint::after(position),
                });
            }
        }
        liveness
    }

    /// The range of a value, unless it is a constant.
    pub fn of(&self, value: Value) -> Option<LiveRange> {
        self.ranges[value.index()]
    }

    /// Keeps a value for as long as a read of it at `position` needs.
    pub fn add_read(&mut self, outline: &Outline, value: Value, position: usize) {
        let Some(definition) = outline.definition(value) else {
            return;
        };
        let last_read = match outline.rereading_loop_end(definition, position) {
            Some(loop_end) => ProgramPoint::after(loop_end),
            None => ProgramPoint::before(position),
        };
        self.extend(value, last_read);
    }

    /// Makes a value's range reach `point`, for an engine that keeps the value longer.
    pub fn extend(&mut self, value: Value, point: ProgramPoint) {
        if let Some(range) = &mut self.ranges[value.index()] {
            range.cover(point);
        }
    }

    /// The register pressure: the greatest total `weight` of the values that are live between two
    /// neighbouring statements.
    pub fn pressure(&self, program: &Program, weight: impl Fn(Value) -> usize) -> usize {
        let mut starting = vec![0; self.code_len];
        let mut ending = vec![0; self.code_len];
        for value in program.values() {
            if let Some(range) = self.of(value) {
                let weight = weight(value);
                starting[range.start.position()] += weight;
                ending[range.end.position()] += weight;
            }
        }
        let mut live = 0;
        let mut greatest = 0;
        for (started, ended) in starting.into_iter().zip(ending) {
            live = live + started - ended;
            greatest = greatest.max(live);
        }
        greatest
    }
}

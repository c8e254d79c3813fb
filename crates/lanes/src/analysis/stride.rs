//! How each 32-bit value changes from lane to lane along a *run*: an aligned stretch of a workgroup's invocations, such as
//! a row of a 16x16 one.
//!
//! A value with a [`Pattern`] is its first lane's value plus a constant for each lane, wrapping. So an engine can hold one
//! scalar for each run, and an access at such an index is a broadcast, a contiguous load, or a few loads and a shuffle.
//! Knowing how many low bits of the base are zero carries a pattern through masks and shifts too.

use std::sync::Arc;

use spirula_ir::scalar::{Operation, Width};

use super::{Level, Outline, Uniformity};
use crate::{Input, Program, Space, Stmt, StmtKind, Value};

/// How an engine deals invocations into runs.
#[derive(Clone, Copy, Debug)]
pub struct Runs {
    /// The lanes in each: a power of two.
    pub len: u32,
    /// The level up to which a value is the same across a run. Below `Workgroup`, a run may hold several workgroups.
    pub level: Level,
}

impl Runs {
    /// The longest runs of at most `most` lanes that stay within a row of the workgroup, unless rows are very short.
    pub fn new(program: &Program, most: u32, level: Level) -> Self {
        const SHORTEST: u32 = 8;
        let width = program.workgroup_size[0];
        let aligned = 1 << width.trailing_zeros();
        let by_row = width < program.invocations() && aligned >= SHORTEST;
        Self {
            len: if by_row { most.min(aligned) } else { most },
            level,
        }
    }
}

/// What each lane of a run adds to a base.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    offsets: Arc<[u32]>,
    /// How many of the base's low bits are zero.
    zeros: u32,
    exact: bool,
}

impl Pattern {
    /// Whether it always holds for the active lanes. If not, it is only likely, as for a clamped index, and needs a test.
    pub fn is_exact(&self) -> bool {
        self.exact
    }

    /// How much more each lane has than the first.
    pub fn steps(&self) -> impl ExactSizeIterator<Item = i32> + Clone {
        self.offsets
            .iter()
            .map(|offset| offset.wrapping_sub(self.offsets[0]) as i32)
    }

    /// Each lane's value, if there is no base to add.
    pub fn constants(&self) -> Option<&[u32]> {
        (self.exact && self.zeros == 32).then_some(&self.offsets)
    }

    /// Whether all lanes have the same.
    pub fn is_flat(&self) -> bool {
        self.steps().all(|step| step == 0)
    }

    fn map(&self, zeros: u32, each: impl Fn(u32) -> u32) -> Self {
        Self {
            offsets: self.offsets.iter().map(|&offset| each(offset)).collect(),
            zeros: zeros.min(32),
            exact: self.exact,
        }
    }

    fn likely(&self) -> Self {
        Self {
            exact: false,
            ..self.clone()
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Known {
    /// Nothing has reached it yet.
    NotYet,
    Even(Pattern),
    Uneven,
}

/// The pattern of each value.
#[derive(Clone, Debug)]
pub struct Strides {
    known: Vec<Known>,
    flat: Pattern,
}

impl Strides {
    /// Analyses `program`.
    pub fn new(program: &Program, outline: &Outline, uniformity: &Uniformity, runs: Runs) -> Self {
        let flat = Pattern {
            offsets: vec![0; runs.len as usize].into(),
            zeros: 0,
            exact: true,
        };
        let first = |value| match program.constant(value) {
            _ if program.width(value) != Width::W32 => Known::Uneven,
            Some(bits) => Known::Even(Pattern {
                zeros: (bits as u32).trailing_zeros(),
                ..flat.clone()
            }),
            None => Known::NotYet,
        };
        let mut this = Self {
            known: program.values().map(first).collect(),
            flat: flat.clone(),
        };
        outline.settle(|at, assume_worst| {
            let stmt = &program.code[at];
            let mut changed = false;
            for (n, &result) in stmt
                .results
                .iter()
                .enumerate()
                .filter(|(_, it)| program.width(**it) == Width::W32)
            {
                let met = || {
                    outline
                        .incoming(program, at, n)
                        .map(|it| this.known[it.index()].clone())
                        .fold(Known::NotYet, meet)
                };
                let known = match stmt.kind {
                    StmtKind::Loop if assume_worst => Known::Uneven,
                    StmtKind::Label(label) if uniformity.at(label) > runs.level => match met() {
                        Known::Even(pattern) if !pattern.is_flat() => Known::Even(pattern.likely()),
                        _ => Known::Uneven,
                    },
                    StmtKind::Label(_) | StmtKind::Loop => met(),
                    _ => this
                        .computed(program, stmt, runs)
                        .map_or(Known::Uneven, Known::Even),
                };
                let known = match meet(known, this.known[result.index()].clone()) {
                    Known::Uneven if uniformity.of(result) <= runs.level => {
                        Known::Even(flat.clone())
                    }
                    Known::Even(it) if uniformity.of(result) <= runs.level => {
                        let zeros = if it.exact && it.is_flat() {
                            it.zeros.min(it.offsets[0].trailing_zeros())
                        } else {
                            0
                        };
                        Known::Even(Pattern {
                            zeros,
                            ..flat.clone()
                        })
                    }
                    known => known,
                };
                changed |= this.known[result.index()] != known;
                this.known[result.index()] = known;
            }
            changed
        });
        this
    }

    fn computed(&self, program: &Program, stmt: &Stmt, runs: Runs) -> Option<Pattern> {
        let operand = |n: usize| self.of(stmt.args[n]);
        match stmt.kind {
            StmtKind::Input(input) => place(program, input, runs),
            StmtKind::Compute(operation) if stmt.args.len() == 2 => self.binary(
                operation,
                operand(0)?,
                operand(1)?,
                program.constant(stmt.args[1]).map(|bits| bits as u32),
            ),
            StmtKind::Select => [1, 2]
                .into_iter()
                .filter_map(operand)
                .find(|it| !it.is_flat())
                .map(Pattern::likely),
            StmtKind::Load(access) if access.space != Space::Private => operand(1)
                .filter(|it| it.is_flat())
                .map(|_| self.flat.likely()),
            _ => None,
        }
    }

    fn binary(
        &self,
        operation: Operation,
        a: &Pattern,
        b: &Pattern,
        constant: Option<u32>,
    ) -> Option<Pattern> {
        use Operation::*;
        let exact = a.exact && b.exact;
        let both_flat = a.is_flat() && b.is_flat();
        let combine = |each: fn(u32, u32) -> u32| {
            let offsets = a
                .offsets
                .iter()
                .zip(&*b.offsets)
                .map(|(&x, &y)| each(x, y))
                .collect();
            Pattern {
                offsets,
                zeros: a.zeros.min(b.zeros),
                exact,
            }
        };
        // Where the offsets fit in the base's zeros, the sum is also their "or", and bitwise operations see each apart.
        let low = u32::MAX.checked_shr(32 - a.zeros).unwrap_or(0);
        let apart = a.offsets.iter().all(|&offset| offset <= low);
        let base = |bits: u32| (bits & !low).trailing_zeros();
        Some(match (operation, constant) {
            (Add, Some(term)) if a.zeros == 32 => a.map(32, |it| it.wrapping_add(term)),
            (Add, _) => combine(u32::wrapping_add),
            (Sub, _) => combine(u32::wrapping_sub),
            (Mul, Some(factor)) => a.map(a.zeros + factor.trailing_zeros(), |it| {
                it.wrapping_mul(factor)
            }),
            (Shl, Some(count @ ..32)) => a.map(a.zeros + count, |it| it << count),
            (Shr | Sar, Some(count @ ..32))
                if apart && a.offsets.iter().all(|it| it >> 31 == 0) =>
            {
                a.map(
                    if a.zeros == 32 {
                        32
                    } else {
                        a.zeros.saturating_sub(count)
                    },
                    |it| it >> count,
                )
            }
            (And, Some(bits)) if apart => a.map(base(bits), |it| it & bits),
            (Or, Some(bits)) if apart => a.map(a.zeros, |it| it | (bits & low)),
            (Xor, Some(bits)) if apart => a.map(a.zeros, |it| it ^ (bits & low)),
            _ if both_flat => Pattern {
                exact,
                ..self.flat.clone()
            },
            (UMin | UMax | SMin | SMax | URem | SRem | SMod, _) if b.is_flat() => a.likely(),
            (UMin | UMax | SMin | SMax, _) if a.is_flat() => b.likely(),
            (And, Some(bits)) if bits.trailing_ones() > a.offsets.len().ilog2() => a.likely(),
            _ => return None,
        })
    }

    /// The pattern of a value, if it has one.
    pub fn of(&self, value: Value) -> Option<&Pattern> {
        if let Known::Even(pattern) = &self.known[value.index()] {
            Some(pattern)
        } else {
            None
        }
    }
}

/// The pattern of a part of the invocation's place, if every run has the same.
fn place(program: &Program, input: Input, Runs { len, level }: Runs) -> Option<Pattern> {
    let invocations = program.invocations();
    let shared = level < Level::Workgroup;
    if shared && !len.is_multiple_of(invocations) {
        return None;
    }
    if let (Input::Workgroup(axis), true) = (input, shared) {
        let offsets = (0..len)
            .map(|lane| if axis == 0 { lane / invocations } else { 0 })
            .collect();
        return Some(Pattern {
            offsets,
            zeros: 0,
            exact: false,
        });
    }
    // Lanes past the end of a workgroup of one row carry on along it, which keeps the row contiguous.
    let is_row = invocations == program.workgroup_size[0] && !shared;
    let id = |invocation: u32| {
        if is_row {
            [invocation, 0, 0]
        } else {
            program.local_id(invocation % invocations)
        }
    };
    let value = |invocation: u32| match input {
        Input::Local(axis) => Some(id(invocation)[usize::from(axis)]),
        Input::Subgroup => Some(invocation % invocations / program.subgroup_size),
        _ => None,
    };
    let offsets: Arc<[u32]> = (0..len).map(value).collect::<Option<_>>()?;
    let mut bases = 0;
    for invocation in 0..invocations {
        let base = value(invocation - invocation % len)?;
        (value(invocation)? == base + offsets[(invocation % len) as usize]).then_some(())?;
        bases |= base;
    }
    Some(Pattern {
        offsets,
        zeros: bases.trailing_zeros(),
        exact: true,
    })
}

fn meet(a: Known, b: Known) -> Known {
    match (a, b) {
        (Known::NotYet, other) | (other, Known::NotYet) => other,
        (Known::Even(a), Known::Even(b)) if a.steps().eq(b.steps()) => {
            let exact = a.exact && b.exact;
            // Where the offsets differ by a constant, it goes into the base.
            let zeros = a
                .zeros
                .min(b.zeros)
                .min(a.offsets[0].wrapping_sub(b.offsets[0]).trailing_zeros());
            Known::Even(Pattern { zeros, exact, ..b })
        }
        _ => Known::Uneven,
    }
}

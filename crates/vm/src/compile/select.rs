//! Chooses the kernel for each statement that is not one of control.

use spirula_ir::scalar::Width;
use spirula_lanes::analysis::Stride;
use spirula_lanes::{Access, Input, Kind, Space, Stmt};

use super::Facts;
use crate::kernels::access::{self, Load, LoadOnce, Store, pattern};
use crate::kernels::{atomic, compute, input, private, subgroup};
use crate::level::Run;
use crate::registers::{CHUNK, for_width};

/// The lengths of run that 32-bit accesses have kernels for.
const RUNS: [usize; 3] = [32, 16, 8];

pub(super) struct Selector<'f> {
    facts: &'f Facts<'f>,
    /// The step and run length that each stride has been found to give.
    patterns: Vec<(Stride, Option<(u32, usize)>)>,
}

impl<'f> Selector<'f> {
    pub fn new(facts: &'f Facts<'f>) -> Self {
        Self { facts, patterns: Vec::new() }
    }

    pub fn kernel(&mut self, stmt: &Stmt) -> Run {
        let (program, level) = (self.facts.program, self.facts.level);
        let (from, to) = (|| program.width(stmt.args[0]), || program.width(stmt.results[0]));
        match stmt.kind {
            Kind::Compute(operation) => {
                compute::operation(level, operation, from(), to()).expect("the builder checked it")
            }
            Kind::Select => {
                for_width!(to(), T => level.kernel::<compute::Select<T>>(), bool => unreachable!("it is folded"))
            }
            Kind::Input(Input::Workgroup(_)) => Run::plain(input::workgroup),
            Kind::Load(access) | Kind::Store(access) => self.access(stmt, access),
            Kind::Atomic(..) => {
                for_width!(program.access_width(stmt), T => Run::plain(atomic::any::<T>), bool => unreachable!("it is refused"))
            }
            Kind::Clear(_) => level.kernel::<private::Clear>(),
            Kind::Subgroup(_) => for_width!(from(), T => Run::plain(subgroup::any::<T>)),
            _ => Run::plain(input::other),
        }
    }

    fn access(&mut self, stmt: &Stmt, access: Access) -> Run {
        let (facts, level, width) = (self.facts, self.facts.level, self.facts.program.access_width(stmt));
        let (stores, index, any) = (stmt.results.is_empty(), stmt.args[Access::INDEX], Run::plain(access::any));
        if access.space == Space::Private {
            let aligned = access.offset.is_multiple_of(4)
                && (access.scale.is_multiple_of(4) || facts.program.constant(index) == Some(0));
            return match width == Width::W32 && aligned && !facts.is_varying(stmt.args[Access::ALLOCATION]) {
                true if stores => level.kernel::<private::Words<true>>(),
                true => level.kernel::<private::Words<false>>(),
                false => any,
            };
        }
        if !stores && !facts.is_varying(stmt.results[0]) {
            return for_width!(width, T => level.kernel::<LoadOnce<T>>(), bool => any);
        }
        macro_rules! kernel {
            ($ty:ty, $pattern:ident, $run:expr) => {
                match stores {
                    true => level.kernel::<Store<$ty, { pattern::$pattern }, $run>>(),
                    false => level.kernel::<Load<$ty, { pattern::$pattern }, $run>>(),
                }
            };
            ($pattern:ident, $run:expr) => {
                match $run {
                    8 => kernel!(u32, $pattern, 8),
                    16 => kernel!(u32, $pattern, 16),
                    _ => kernel!(u32, $pattern, 32),
                }
            };
        }
        if width != Width::W32 {
            return for_width!(width, T => kernel!(T, UNKNOWN, 16), bool => any);
        }
        match facts.strides.of(index).and_then(|stride| self.pattern(stride)) {
            Some((1, run)) if access.scale == 4 => kernel!(CONTIGUOUS, run),
            Some((0, run)) if !stores => kernel!(BROADCAST, run),
            // Addresses that cannot be foreseen most often follow one another along a row.
            _ => kernel!(UNKNOWN, self.pattern([1, 1 << 16, 1 << 24]).map_or(CHUNK, |(_, run)| run)),
        }
    }

    /// The longest runs of lanes in which a value with this stride steps evenly, and the step.
    fn pattern(&mut self, stride: Stride) -> Option<(u32, usize)> {
        const REMEMBERED: usize = 64;
        if let Some(known) = self.patterns.iter().find(|known| known.0 == stride) {
            return known.1;
        }
        let (program, shape) = (self.facts.program, self.facts.shape);
        let value = |invocation: u32| {
            program
                .local_id(invocation)
                .into_iter()
                .zip(stride)
                .fold(0u32, |sum, (id, step)| sum.wrapping_add(id.wrapping_mul(step)))
        };
        let step = value(1);
        let is_even = |&run: &usize| {
            (shape.workgroups_per_batch == 1 || shape.pitch.is_multiple_of(run))
                && (1..program.invocations())
                    .all(|n| (n as usize).is_multiple_of(run) || value(n).wrapping_sub(value(n - 1)) == step)
        };
        let found = (self.patterns.len() < REMEMBERED).then(|| RUNS.into_iter().find(is_even))?.map(|run| (step, run));
        self.patterns.push((stride, found));
        found
    }
}

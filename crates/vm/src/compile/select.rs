//! Chooses the kernel for each statement that is not one of control.

use spirula_ir::scalar::{Operation, Width};
use spirula_lanes::{Access, Input, Space, Span, Stmt, StmtKind, SubgroupOp};

use super::Facts;
use crate::kernels::access::{self, Load, LoadOnce, Store, pattern};
use crate::kernels::{atomic, compute, input, private, quad, subgroup};
use crate::level::Run;
use crate::registers::for_width;

impl Facts<'_> {
    pub fn kernel(&self, stmt: &Stmt) -> Run {
        let program = self.program;
        let level = self.level;
        let from = || program.width(stmt.args[0]);
        let to = || program.width(stmt.results[0]);
        match stmt.kind {
            StmtKind::Compute(operation) => {
                compute::operation(level, operation, from(), to()).expect("the builder checked it")
            }
            StmtKind::Select => {
                for_width!(to(), T => Run::of::<compute::Select<T>>(level), bool => unreachable!("it is folded"))
            }
            StmtKind::Input(Input::Workgroup(_)) => Run::plain(input::workgroup),
            StmtKind::Load(access) | StmtKind::Store(access) => self.access(stmt, access),
            StmtKind::Atomic(..) => {
                for_width!(program.access_width(stmt), T => Run::plain(atomic::any::<T>), bool => unreachable!("it is refused"))
            }
            StmtKind::Clear(_) => Run::of::<private::Clear>(level),
            StmtKind::Subgroup(op) => self
                .within_quad(stmt, op)
                .unwrap_or_else(|| for_width!(from(), T => Run::plain(subgroup::any::<T>))),
            _ => Run::plain(input::other),
        }
    }

    fn within_quad(&self, stmt: &Stmt, op: SubgroupOp) -> Option<Run> {
        let level = self.level;
        let width = self.program.width(stmt.args[0]);
        if (op, width)
            == (
                SubgroupOp::Combine(Operation::Or, Span::Cluster(4)),
                Width::Bool,
            )
        {
            return Some(Run::of::<quad::Any>(level));
        }
        let sources = self.strides.of(*stmt.args.get(1)?)?.constants()?;
        let is_swap = (0..)
            .zip(sources)
            .all(|(lane, &source)| source == (lane % self.program.subgroup_size()) ^ sources[0]);
        let is_whole =
            sources.len() as u32 >= self.program.subgroup_size().min(self.program.invocations());
        match (sources[0], width) {
            _ if !is_swap || !is_whole => None,
            (1, Width::W32) => Some(Run::of::<quad::SwapWords<1>>(level)),
            (2, Width::W32) => Some(Run::of::<quad::SwapWords<2>>(level)),
            (1, Width::Bool) => Some(Run::of::<quad::SwapTruths<1>>(level)),
            (2, Width::Bool) => Some(Run::of::<quad::SwapTruths<2>>(level)),
            _ => None,
        }
    }

    fn access(&self, stmt: &Stmt, access: Access) -> Run {
        let level = self.level;
        let width = self.program.access_width(stmt);
        let stores = stmt.results.is_empty();
        let index = stmt.args[Access::INDEX];
        let any = Run::plain(access::any);
        if access.space == Space::Private {
            let aligned = access.offset.is_multiple_of(4)
                && (access.scale.is_multiple_of(4) || self.program.constant(index) == Some(0));
            return match width == Width::W32
                && aligned
                && !self.is_varying(stmt.args[Access::ALLOCATION])
            {
                true if stores => Run::of::<private::Words<true>>(level),
                true => Run::of::<private::Words<false>>(level),
                false => any,
            };
        }
        if !stores && !self.is_varying(stmt.results[0]) {
            return for_width!(width, T => Run::of::<LoadOnce<T>>(level), bool => any);
        }
        let one_memory = access.space != Space::Workgroup || self.shape.workgroups_per_batch == 1;
        if stores
            && one_memory
            && !stmt.args[..Access::DATA]
                .iter()
                .any(|&arg| self.is_varying(arg))
        {
            return for_width!(width, T => Run::plain(access::store_once::<T>), bool => any);
        }
        macro_rules! kernel {
            ($ty:ty, $pattern:ident, $run:expr) => {
                match stores {
                    true => Run::of::<Store<$ty, { pattern::$pattern }, $run>>(level),
                    false => Run::of::<Load<$ty, { pattern::$pattern }, $run>>(level),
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
        let run = self.runs.len as usize;
        // The longest part of a run in each of which the index goes up evenly.
        let steps_by = |step: i32| {
            let steps = Vec::from_iter(
                self.strides
                    .of(index)
                    .filter(|pattern| pattern.is_exact())?
                    .steps(),
            );
            let is_even = |part: &[i32]| {
                part.windows(2)
                    .all(|pair| pair[1].wrapping_sub(pair[0]) == step)
            };
            [32, 16, 8]
                .into_iter()
                .find(|&len| len <= run && steps.chunks(len).all(is_even))
        };
        match (
            steps_by(1).filter(|_| access.scale == 4),
            steps_by(0).filter(|_| !stores),
        ) {
            (Some(len), _) => kernel!(CONTIGUOUS, len),
            (_, Some(len)) => kernel!(BROADCAST, len),
            _ => kernel!(UNKNOWN, run),
        }
    }
}

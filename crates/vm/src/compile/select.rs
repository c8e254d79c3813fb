//! Instruction selection: chooses the kernel for each statement that is not one of control.

use spirula_ir::scalar::{Operation, Width};
use spirula_lanes::operands::Shuffle;
use spirula_lanes::{Access, Input, Space, Span, Stmt, StmtKind, SubgroupOp, Value};
use spirula_runtime::{Number, VectorLevel};

use super::Facts;
use crate::kernels::access::{GeneralAccess, Load, Store, UniformLoad, UniformStore, pattern};
use crate::kernels::atomic::Atomic;
use crate::kernels::compute::{self, Select};
use crate::kernels::input::{OtherInput, WorkgroupId};
use crate::kernels::private::{Clear, WordAccess};
use crate::kernels::quad;
use crate::kernels::subgroup::Subgroup;
use crate::level::KernelFn;
use crate::registers::for_width;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Load,
    Store,
}

impl Facts<'_> {
    pub fn kernel(&self, stmt: &Stmt) -> KernelFn {
        let program = self.program;
        let level = self.level;
        let operand_width = || program.width(stmt.args[0]);
        let result_width = || program.width(stmt.results[0]);
        match stmt.kind {
            StmtKind::Compute(operation) => {
                compute::kernel(level, operation, operand_width(), result_width())
                    .expect("the builder checked the widths")
            }
            StmtKind::Select => for_width!(
                result_width(),
                T => KernelFn::of::<Select<T>>(level),
                bool => unreachable!("a choice of booleans is folded to logic")
            ),
            StmtKind::Load(access) => self.access_kernel(stmt, access, Direction::Load),
            StmtKind::Store(access) => self.access_kernel(stmt, access, Direction::Store),
            StmtKind::Atomic(..) => for_width!(
                program.access_width(stmt),
                T => KernelFn::baseline::<Atomic<T>>(),
                bool => unreachable!("an atomic on a boolean is refused")
            ),
            StmtKind::Clear(_) => KernelFn::of::<Clear>(level),
            StmtKind::Subgroup(op) => self.quad_kernel(stmt, op).unwrap_or_else(
                || for_width!(operand_width(), T => KernelFn::baseline::<Subgroup<T>>()),
            ),
            StmtKind::Input(Input::Workgroup(_)) => KernelFn::baseline::<WorkgroupId>(),
            _ => KernelFn::baseline::<OtherInput>(),
        }
    }

    /// The kernel for a subgroup operation that stays within quads, if there is one.
    fn quad_kernel(&self, stmt: &Stmt, op: SubgroupOp) -> Option<KernelFn> {
        let level = self.level;
        match (op, self.program.width(stmt.args[0])) {
            (SubgroupOp::Combine(Operation::Or, Span::Cluster(4)), Width::Bool) => {
                Some(KernelFn::of::<quad::Any>(level))
            }
            (SubgroupOp::Shuffle, width) => {
                match (self.butterfly_mask(Shuffle::of(stmt).source_lane)?, width) {
                    (1, Width::W32) => Some(KernelFn::of::<quad::SwapWords<1>>(level)),
                    (2, Width::W32) => Some(KernelFn::of::<quad::SwapWords<2>>(level)),
                    (1, Width::Bool) => Some(KernelFn::of::<quad::SwapBooleans<1>>(level)),
                    (2, Width::Bool) => Some(KernelFn::of::<quad::SwapBooleans<2>>(level)),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// The `mask` for which a shuffle's source is `lane ^ mask` in every lane, if there is one.
    fn butterfly_mask(&self, source_lane: Value) -> Option<u32> {
        let subgroup_size = self.program.subgroup_size();
        let sources = self.strides.of(source_lane)?.constants()?;
        let mask = sources[0];
        let covers_subgroup = sources.len() as u32 >= subgroup_size.min(self.program.invocations());
        let is_butterfly = (0..)
            .zip(sources)
            .all(|(lane, &source)| source == (lane % subgroup_size) ^ mask);
        (covers_subgroup && is_butterfly).then_some(mask)
    }

    fn access_kernel(&self, stmt: &Stmt, access: Access, direction: Direction) -> KernelFn {
        let level = self.level;
        let width = self.program.access_width(stmt);
        let general = KernelFn::baseline::<GeneralAccess>();
        if access.space == Space::Private {
            return match direction {
                _ if !self.is_aligned_word_of_one_variable(stmt, access) => general,
                Direction::Load => KernelFn::of::<WordAccess<false>>(level),
                Direction::Store => KernelFn::of::<WordAccess<true>>(level),
            };
        }
        match direction {
            Direction::Load if !self.is_varying(stmt.results[0]) => {
                for_width!(width, T => KernelFn::of::<UniformLoad<T>>(level), bool => general)
            }
            Direction::Store if self.is_to_one_place(stmt, access) => {
                for_width!(width, T => KernelFn::baseline::<UniformStore<T>>(), bool => general)
            }
            _ if width == Width::W32 => self.word_kernel(stmt, access, direction),
            // Other widths are rare, so they have only one kernel each.
            _ => for_width!(
                width,
                T => in_runs::<T, { pattern::UNKNOWN }, 16>(direction, level),
                bool => general
            ),
        }
    }

    fn is_aligned_word_of_one_variable(&self, stmt: &Stmt, access: Access) -> bool {
        let address = stmt.address();
        let is_index_aligned =
            access.scale.is_multiple_of(4) || self.program.constant(address.index) == Some(0);
        self.program.access_width(stmt) == Width::W32
            && access.offset.is_multiple_of(4)
            && is_index_aligned
            && !self.is_varying(address.allocation)
    }

    /// Whether all of a batch's lanes access the same bytes.
    fn is_to_one_place(&self, stmt: &Stmt, access: Access) -> bool {
        let address = stmt.address();
        let operands = [address.allocation, address.index, address.guard];
        let has_one_memory =
            access.space != Space::Workgroup || self.shape.workgroups_per_batch == 1;
        has_one_memory && !operands.iter().any(|&operand| self.is_varying(operand))
    }

    /// The kernel for an access to 32-bit words, by what is known of its index.
    fn word_kernel(&self, stmt: &Stmt, access: Access, direction: Direction) -> KernelFn {
        let index = stmt.address().index;
        if access.scale == 4
            && let Some(len) = self.longest_even_run(index, 1)
        {
            return words_in_runs::<{ pattern::CONTIGUOUS }>(len, direction, self.level);
        }
        if direction == Direction::Load
            && let Some(len) = self.longest_even_run(index, 0)
        {
            return words_in_runs::<{ pattern::BROADCAST }>(len, direction, self.level);
        }
        words_in_runs::<{ pattern::UNKNOWN }>(self.runs.len as usize, direction, self.level)
    }

    /// The longest runs that there is a kernel for, in each of which `index` goes up by `step`.
    fn longest_even_run(&self, index: Value, step: i32) -> Option<usize> {
        let pattern = self
            .strides
            .of(index)
            .filter(|pattern| pattern.is_exact())?;
        let offsets: Vec<i32> = pattern.steps().collect();
        let is_even = |run: &[i32]| {
            run.windows(2)
                .all(|pair| pair[1].wrapping_sub(pair[0]) == step)
        };
        [32, 16, 8]
            .into_iter()
            .find(|&len| len <= self.runs.len as usize && offsets.chunks(len).all(is_even))
    }
}

fn words_in_runs<const PATTERN: u8>(
    len: usize,
    direction: Direction,
    level: VectorLevel,
) -> KernelFn {
    match len {
        8 => in_runs::<u32, PATTERN, 8>(direction, level),
        16 => in_runs::<u32, PATTERN, 16>(direction, level),
        _ => in_runs::<u32, PATTERN, 32>(direction, level),
    }
}

fn in_runs<T: Number, const PATTERN: u8, const N: usize>(
    direction: Direction,
    level: VectorLevel,
) -> KernelFn {
    match direction {
        Direction::Load => KernelFn::of::<Load<T, PATTERN, N>>(level),
        Direction::Store => KernelFn::of::<Store<T, PATTERN, N>>(level),
    }
}

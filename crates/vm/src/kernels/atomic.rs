//! Atomics, for one lane after another, from the lowest.
//!
//! Only one thread has a workgroup's memory, so only buffers need the processor's own atomics.

use std::marker::PhantomData;

use spirula_ir::scalar::Operation;
use spirula_lanes::{Access, AtomicOp, Space, StmtKind};
use spirula_runtime::Number;
use spirula_runtime::mask::{CHUNK, SetBits};

use super::compute::scalar_function;
use super::locate::{Accessor, scaled};
use crate::batch::{Batch, Inst};
use crate::level::StraightKernel;

/// Any atomic on a `T`.
pub(crate) struct Atomic<T>(PhantomData<T>);

/// What one lane's atomic works from.
#[derive(Clone, Copy)]
struct Inputs {
    /// The value in memory.
    old: u64,
    data: u64,
    comparator: u64,
}

impl<T: Number> StraightKernel for Atomic<T> {
    #[inline(always)]
    fn apply(batch: &mut Batch<'_>, inst: &Inst) {
        let StmtKind::Atomic(_, op, _) = batch.stmt(inst).kind else {
            return;
        };
        match op {
            AtomicOp::Load => update::<T>(batch, inst, |_| None),
            AtomicOp::Store | AtomicOp::Exchange => {
                update::<T>(batch, inst, |lane| Some(lane.data))
            }
            AtomicOp::CompareExchange(_) => update::<T>(batch, inst, |lane| {
                (lane.old == lane.comparator).then_some(lane.data)
            }),
            // The commonest operation is spared a call for each lane.
            AtomicOp::Apply(Operation::Add) => {
                update::<T>(batch, inst, |lane| Some(lane.old.wrapping_add(lane.data)));
            }
            AtomicOp::Apply(operation) => {
                let function = scalar_function(operation, T::WIDTH);
                update::<T>(batch, inst, |lane| Some(function(lane.old, lane.data)));
            }
        }
    }
}

/// Has each active lane store what `new_value` gives, if anything, and keep the old value.
#[inline(always)]
fn update<T: Number>(
    batch: &mut Batch<'_>,
    inst: &Inst,
    new_value: impl Fn(Inputs) -> Option<u64>,
) {
    let has_result = !batch.stmt(inst).results.is_empty();
    let Accessor {
        locator,
        mut file,
        active,
    } = Accessor::new(batch, inst);
    for chunk in SetBits(active.chunks) {
        let mask = active.mask[chunk] & file.mask(inst.args[Access::GUARD])[chunk];
        let data = file.chunk::<T>(inst.args[Access::DATA], chunk);
        let comparators = file.chunk::<T>(inst.args[Access::COMPARATOR], chunk);
        let indices = file.chunk::<u32>(inst.args[Access::INDEX], chunk);
        let scale = inst.scale;
        let change = |lane: usize, old: u64| {
            new_value(Inputs {
                old,
                data: data[lane].bits(),
                comparator: comparators[lane].bits(),
            })
        };
        let mut old_values = [T::default(); CHUNK];
        match locator.memory(&file, inst, chunk, mask) {
            Some(memory) if inst.space == Space::Workgroup => {
                for lane in SetBits(mask) {
                    let offset = scaled(indices[lane], scale);
                    let old = memory.update_unshared(offset, T::WIDTH, |old| change(lane, old));
                    old_values[lane] = T::from_bits(old.unwrap_or(0));
                }
            }
            common_memory => {
                for lane in SetBits(mask) {
                    let memory = common_memory
                        .or_else(|| locator.memory(&file, inst, chunk, 1 << lane))
                        .unwrap_or_default();
                    let offset = scaled(indices[lane], scale);
                    let old = memory.update(offset, T::WIDTH, |old| change(lane, old));
                    old_values[lane] = T::from_bits(old.unwrap_or(0));
                }
            }
        }
        if has_result {
            file.set(inst.result, chunk, old_values);
        }
    }
}

//! Atomics, for one lane after another. Only those on buffers need the processor's own.

use spirula_ir::scalar::Operation;
use spirula_lanes::{Access, AtomicOp, Space, StmtKind};
use spirula_runtime::Number;
use spirula_runtime::mask::{CHUNK, SetBits};

use super::access::{Site, offset};
use super::compute;
use crate::batch::{Batch, Inst};

/// The index of the comparator among the instruction's operands; an atomic has no bias.
const COMPARATOR: usize = Access::DATA + 1;

pub(crate) fn any<T: Number>(batch: &mut Batch<'_>, inst: &Inst, next: usize) -> usize {
    let StmtKind::Atomic(_, op, _) = batch.stmt(inst).kind else {
        return next;
    };
    match op {
        AtomicOp::Load => apply::<T>(batch, inst, |_, _, _| None),
        AtomicOp::Store | AtomicOp::Exchange => apply::<T>(batch, inst, |_, data, _| Some(data)),
        AtomicOp::CompareExchange(_) => apply::<T>(batch, inst, |old, data, expected| {
            (old == expected).then_some(data)
        }),
        AtomicOp::Apply(Operation::Add) => {
            apply::<T>(batch, inst, |old, data, _| Some(old.wrapping_add(data)))
        }
        AtomicOp::Apply(operation) => {
            let function = compute::scalar(operation, T::WIDTH);
            apply::<T>(batch, inst, |old, data, _| Some(function(old, data)));
        }
    }
    next
}

/// `change` is given the value in memory, the data and the comparator.
#[inline(always)]
fn apply<T: Number>(
    batch: &mut Batch<'_>,
    inst: &Inst,
    change: impl Fn(u64, u64, u64) -> Option<u64>,
) {
    let has_result = !batch.stmt(inst).results.is_empty();
    let (site, mut file, active) = Site::new(batch, inst);
    for chunk in SetBits(active.chunks) {
        let mask = active.mask[chunk] & file.mask(inst.args[Access::GUARD])[chunk];
        let data = file.chunk::<T>(inst.args[Access::DATA], chunk);
        let expected = file.chunk::<T>(inst.args[COMPARATOR], chunk);
        let indices = file.chunk::<u32>(inst.args[Access::INDEX], chunk);
        let scale = inst.index;
        let mut old = [T::default(); CHUNK];
        let change = |lane: usize, old: u64| change(old, data[lane].bits(), expected[lane].bits());
        match site.memory(&file, inst, chunk, mask) {
            Some(memory) if inst.space == Space::Workgroup => {
                for lane in SetBits(mask) {
                    let found =
                        memory.update_unshared(offset(indices[lane], scale), T::WIDTH, |old| {
                            change(lane, old)
                        });
                    old[lane] = T::from_bits(found.unwrap_or(0));
                }
            }
            common => {
                for lane in SetBits(mask) {
                    let memory = common
                        .or_else(|| site.memory(&file, inst, chunk, 1 << lane))
                        .unwrap_or_default();
                    let found = memory.update(offset(indices[lane], scale), T::WIDTH, |old| {
                        change(lane, old)
                    });
                    old[lane] = T::from_bits(found.unwrap_or(0));
                }
            }
        }
        if has_result {
            file.set(inst.result, chunk, old);
        }
    }
}

//! Atomics, for one lane after another. Only those on buffers need the processor's own.

use spirula_ir::scalar::{Operation, Width};
use spirula_lanes::{Access, AtomicOp, Kind, Space};

use super::access::{Site, offset};
use super::compute;
use crate::batch::{Batch, Inst};
use crate::registers::{Bits, CHUNK};

/// The index of the comparator among the instruction's operands; an atomic has no bias.
const COMPARATOR: usize = Access::DATA + 1;

pub(crate) fn any(batch: &mut Batch<'_>, inst: &Inst, next: usize) -> usize {
    let stmt = batch.stmt(inst);
    let (width, Kind::Atomic(_, op, _)) = (batch.code.program().access_width(stmt), stmt.kind) else { return next };
    match op {
        AtomicOp::Load => apply(batch, inst, width, |_, _, _| None),
        AtomicOp::Store | AtomicOp::Exchange => apply(batch, inst, width, |_, data, _| Some(data)),
        AtomicOp::CompareExchange(_) => {
            apply(batch, inst, width, |old, data, expected| (old == expected).then_some(data))
        }
        AtomicOp::Apply(Operation::Add) if width == Width::W32 => {
            apply(batch, inst, Width::W32, |old, data, _| Some(old + data))
        }
        AtomicOp::Apply(operation) => {
            let function = compute::scalar(operation, width);
            apply(batch, inst, width, |old, data, _| Some(function(old, data)));
        }
    }
    next
}

/// `change` is given the value in memory, the data and the comparator.
#[inline(always)]
fn apply(batch: &mut Batch<'_>, inst: &Inst, width: Width, change: impl Fn(u64, u64, u64) -> Option<u64>) {
    let has_result = !batch.stmt(inst).results.is_empty();
    let (site, mut file, active) = Site::new(batch, inst);
    for chunk in Bits(active.chunks) {
        let mask = active.mask[chunk] & file.mask(inst.args[Access::GUARD])[chunk];
        let [data, expected] = [Access::DATA, COMPARATOR].map(|n| file.get_bits(inst.args[n], width, chunk));
        let (indices, mut old) = (file.chunk::<u32>(inst.args[Access::INDEX], chunk), [0; CHUNK]);
        let common = site.memory(&file, inst, chunk, mask);
        for lane in Bits(mask) {
            let memory = common.or_else(|| site.memory(&file, inst, chunk, 1 << lane)).unwrap_or_default();
            let (at, change) = (offset(indices[lane], inst.index), |old| change(old, data[lane], expected[lane]));
            let found = match inst.space {
                Space::Workgroup => memory.update_alone(at, width, change),
                _ => memory.update(at, width, change),
            };
            old[lane] = found.unwrap_or(0);
        }
        if has_result {
            file.set_bits(inst.result, width, chunk, old);
        }
    }
}

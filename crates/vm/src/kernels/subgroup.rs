//! Operations across a subgroup, which is an aligned run of lanes.

use spirula_ir::scalar::{Function, Operation, Width, Word, operations};
use spirula_lanes::{Span, StmtKind, SubgroupOp};
use spirula_runtime::mask::{CHUNK, CHUNKS, SetBits};

use super::compute;
use crate::batch::{Batch, Inst};

/// The most lanes in a subgroup.
const WIDEST: usize = 128;

/// Calls `each` with the values, the results and the active lanes of every aligned group of `size` lanes that has any.
/// Its last argument is the group's first lane.
#[inline(always)]
fn groups<T: Word, R: Word>(
    batch: &mut Batch<'_>,
    inst: &Inst,
    size: usize,
    mut each: impl FnMut(&[T], &mut [R], &[u32], usize),
) {
    let mut file = batch.registers.file();
    let chunks = size.div_ceil(CHUNK);
    let mut values = [[T::default(); CHUNK]; WIDEST / CHUNK];
    let mut results = [[R::default(); CHUNK]; WIDEST / CHUNK];
    for first in (0..CHUNKS).step_by(chunks) {
        let active = SetBits(batch.active.chunks >> first & ((1 << chunks) - 1));
        active.for_each(|n| values[n] = file.get(inst.args[0], first + n));
        for start in (0..if active.0 == 0 { 0 } else { CHUNK }).step_by(size) {
            let part = [batch.active.mask[first] >> start & u32::MAX >> CHUNK.saturating_sub(size)];
            let masks = if size <= CHUNK {
                &part[..]
            } else {
                &batch.active.mask[first..first + chunks]
            };
            let values = &values.as_flattened()[start..][..size];
            let results = &mut results.as_flattened_mut()[start..][..size];
            each(values, results, masks, first * CHUNK + start);
        }
        active.for_each(|n| file.set(inst.result, first + n, results[n]));
    }
}

#[inline(always)]
fn lanes(masks: &[u32]) -> impl Iterator<Item = usize> {
    masks
        .iter()
        .enumerate()
        .flat_map(|(n, &mask)| SetBits(mask).map(move |lane| n * CHUNK + lane))
}

#[inline(always)]
fn combine<T: Word>(batch: &mut Batch<'_>, inst: &Inst, span: Span, function: impl Fn(T, T) -> T) {
    let size = if let Span::Cluster(size) = span {
        size
    } else {
        batch.code.program().subgroup_size()
    };
    groups(
        batch,
        inst,
        size as usize,
        |values: &[T], results: &mut [T], masks, _| {
            let Some(first) = lanes(masks).next() else {
                return;
            };
            let mut total = values[first];
            results[first] = if let Span::Exclusive(identity) = span {
                T::from_bits(identity)
            } else {
                total
            };
            for (n, &mask) in masks.iter().enumerate() {
                for lane in SetBits(mask)
                    .map(|lane| n * CHUNK + lane)
                    .skip(usize::from(n == first / CHUNK))
                {
                    let before = total;
                    total = function(before, values[lane]);
                    results[lane] = if let Span::Exclusive(_) = span {
                        before
                    } else {
                        total
                    };
                }
            }
            if let Span::Cluster(_) = span {
                results.fill(total);
            }
        },
    );
}

/// `T` is the first operand's type.
pub(crate) fn any<T: Word>(batch: &mut Batch<'_>, inst: &Inst, next: usize) -> usize {
    let size = batch.code.program().subgroup_size() as usize;
    let StmtKind::Subgroup(op) = batch.stmt(inst).kind else {
        return next;
    };
    match op {
        SubgroupOp::Ballot(word) => {
            let truths = *batch.registers.file().mask(inst.args[0]);
            groups(
                batch,
                inst,
                size,
                |_: &[T], results: &mut [u32], masks, first| {
                    let truths = truths[first / CHUNK + usize::from(word)] >> (first % CHUNK);
                    results.fill(masks[usize::from(word)] & truths);
                },
            );
        }
        SubgroupOp::First => groups(batch, inst, size, |values: &[T], results, masks, _| {
            results.fill(
                lanes(masks)
                    .next()
                    .map_or_else(T::default, |first| values[first]),
            );
        }),
        SubgroupOp::Shuffle => {
            let file = batch.registers.file();
            let mut sources = [[0u32; CHUNK]; CHUNKS];
            SetBits(batch.active.chunks)
                .for_each(|chunk| sources[chunk] = file.get(inst.args[1], chunk));
            groups(batch, inst, size, |values: &[T], results, masks, first| {
                for (result, &source) in results.iter_mut().zip(&sources.as_flattened()[first..]) {
                    let active = masks
                        .get(source as usize / CHUNK)
                        .is_some_and(|mask| mask >> (source % 32) & 1 != 0);
                    *result = if active {
                        values[source as usize]
                    } else {
                        T::default()
                    };
                }
            });
        }
        SubgroupOp::Combine(Operation::Add, span) if T::WIDTH == Width::W32 => {
            combine(batch, inst, span, u32::wrapping_add)
        }
        SubgroupOp::Combine(Operation::FAdd, span) if T::WIDTH == Width::W32 => {
            combine(batch, inst, span, |a, b| {
                operations::FAdd::<u32>::apply([a, b, 0])
            });
        }
        SubgroupOp::Combine(operation, span) => {
            let function = compute::scalar(operation, T::WIDTH);
            combine(batch, inst, span, |a: T, b: T| {
                T::from_bits(function(a.bits(), b.bits()))
            });
        }
    }
    next
}

//! Operations across a subgroup, or across a cluster within one. Either is an aligned run of lanes,
//! which may be part of a chunk or several chunks.

use std::marker::PhantomData;

use spirula_ir::scalar::{Function, Operation, Width, Word, operations};
use spirula_lanes::{Span, StmtKind, SubgroupOp};
use spirula_runtime::mask::{CHUNK, CHUNKS, SetBits};

use super::compute::scalar_function;
use crate::batch::{Batch, Inst};
use crate::level::StraightKernel;

/// The most chunks in a subgroup.
const MAX_CHUNKS: usize = 128 / CHUNK;

/// Any subgroup operation whose first operand is a `T`.
pub(crate) struct Subgroup<T>(PhantomData<T>);

impl<T: Word> StraightKernel for Subgroup<T> {
    #[inline(always)]
    fn apply(batch: &mut Batch<'_>, inst: &Inst) {
        let size = batch.code.program().subgroup_size() as usize;
        let StmtKind::Subgroup(op) = batch.stmt(inst).kind else {
            return;
        };
        match op {
            SubgroupOp::Ballot(word) => ballot::<T>(batch, inst, size, word.into()),
            SubgroupOp::First => for_each_cluster::<T, T>(batch, inst, size, |cluster| {
                let first = cluster.first_active().map(|lane| cluster.values[lane]);
                cluster.results.fill(first.unwrap_or_default());
            }),
            SubgroupOp::Shuffle => shuffle::<T>(batch, inst, size),
            // The commonest operations are spared a call for each lane.
            SubgroupOp::Combine(Operation::Add, span) if T::WIDTH == Width::W32 => {
                scan(batch, inst, span, u32::wrapping_add);
            }
            SubgroupOp::Combine(Operation::FAdd, span) if T::WIDTH == Width::W32 => {
                let add = |a, b| operations::FAdd::<u32>::apply([a, b, 0]);
                scan(batch, inst, span, add);
            }
            SubgroupOp::Combine(operation, span) => {
                let function = scalar_function(operation, T::WIDTH);
                let apply = |a: T, b: T| T::from_bits(function(a.bits(), b.bits()));
                scan(batch, inst, span, apply);
            }
        }
    }
}

/// An aligned run of lanes that work together. Its lanes are counted from its own first.
struct Cluster<'c, T, R> {
    /// The first operand of each lane.
    values: &'c [T],
    results: &'c mut [R],
    /// The active lanes, 32 in each word.
    masks: &'c [u32],
    /// The number of its first lane in the batch.
    first_lane: usize,
}

impl<T, R> Cluster<'_, T, R> {
    #[inline(always)]
    fn first_active(&self) -> Option<usize> {
        let word = self.masks.iter().position(|&mask| mask != 0)?;
        Some(word * CHUNK + self.masks[word].trailing_zeros() as usize)
    }
}

/// Calls `visit` for each cluster of `size` lanes in the active chunks, and stores its results.
#[inline(always)]
fn for_each_cluster<T: Word, R: Word>(
    batch: &mut Batch<'_>,
    inst: &Inst,
    size: usize,
    mut visit: impl FnMut(Cluster<'_, T, R>),
) {
    let mut file = batch.registers.file();
    // Each step takes one chunk of small clusters, or the chunks of one large cluster.
    let chunks_per_step = size.div_ceil(CHUNK);
    let cluster_bits = u32::MAX >> CHUNK.saturating_sub(size);
    let mut values = [[T::default(); CHUNK]; MAX_CHUNKS];
    let mut results = [[R::default(); CHUNK]; MAX_CHUNKS];
    for first_chunk in (0..CHUNKS).step_by(chunks_per_step) {
        let active_chunks = (batch.active.chunks >> first_chunk) & ((1 << chunks_per_step) - 1);
        if active_chunks == 0 {
            continue;
        }
        for chunk in SetBits(active_chunks) {
            values[chunk] = file.get(inst.args[0], first_chunk + chunk);
        }
        for start in (0..CHUNK).step_by(size) {
            let part_of_chunk = [(batch.active.mask[first_chunk] >> start) & cluster_bits];
            let masks = if size <= CHUNK {
                &part_of_chunk[..]
            } else {
                &batch.active.mask[first_chunk..first_chunk + chunks_per_step]
            };
            visit(Cluster {
                values: &values.as_flattened()[start..][..size],
                results: &mut results.as_flattened_mut()[start..][..size],
                masks,
                first_lane: first_chunk * CHUNK + start,
            });
        }
        for chunk in SetBits(active_chunks) {
            file.set(inst.result, first_chunk + chunk, results[chunk]);
        }
    }
}

/// One word of each subgroup's votes.
#[inline(always)]
fn ballot<T: Word>(batch: &mut Batch<'_>, inst: &Inst, size: usize, word: usize) {
    let votes = *batch.registers.file().mask(inst.args[0]);
    for_each_cluster::<T, u32>(batch, inst, size, |subgroup| {
        let first_lane = subgroup.first_lane;
        let own_votes = votes[first_lane / CHUNK + word] >> (first_lane % CHUNK);
        subgroup.results.fill(subgroup.masks[word] & own_votes);
    });
}

/// Gives each lane the value of the lane that it names, or zero if that is not active.
#[inline(always)]
fn shuffle<T: Word>(batch: &mut Batch<'_>, inst: &Inst, size: usize) {
    let file = batch.registers.file();
    let mut sources = [[0u32; CHUNK]; CHUNKS];
    for chunk in SetBits(batch.active.chunks) {
        sources[chunk] = file.get(inst.args[1], chunk);
    }
    for_each_cluster::<T, T>(batch, inst, size, |subgroup| {
        let sources = &sources.as_flattened()[subgroup.first_lane..];
        for (result, &source) in subgroup.results.iter_mut().zip(sources) {
            let source = source as usize;
            let mask = subgroup.masks.get(source / CHUNK);
            let is_active = mask.is_some_and(|mask| mask >> (source % CHUNK) & 1 != 0);
            *result = if is_active {
                subgroup.values[source]
            } else {
                T::default()
            };
        }
    });
}

/// A reduction or a scan, which combines the active lanes from the lowest.
#[inline(always)]
fn scan<T: Word>(batch: &mut Batch<'_>, inst: &Inst, span: Span, combine: impl Fn(T, T) -> T) {
    let size = match span {
        Span::Cluster(size) => size,
        _ => batch.code.program().subgroup_size(),
    };
    for_each_cluster::<T, T>(batch, inst, size as usize, |cluster| {
        let Some(first) = cluster.first_active() else {
            return;
        };
        let mut total = cluster.values[first];
        cluster.results[first] = match span {
            Span::Exclusive(identity) => T::from_bits(identity),
            _ => total,
        };
        for (word, &mask) in cluster.masks.iter().enumerate() {
            let has_first = word == first / CHUNK;
            for bit in SetBits(mask).skip(has_first.into()) {
                let lane = word * CHUNK + bit;
                let before = total;
                total = combine(before, cluster.values[lane]);
                cluster.results[lane] = match span {
                    Span::Exclusive(_) => before,
                    _ => total,
                };
            }
        }
        if let Span::Cluster(_) = span {
            cluster.results.fill(total);
        }
    });
}

//! Aligned words of one private variable.
//!
//! Each word has a row with that word of every lane of a chunk, so an access with a uniform index
//! is a vector access.

use std::ops::Range;

use spirula_lanes::{Access, Space, StmtKind};
use spirula_runtime::Allocation;
use spirula_runtime::mask::{CHUNK, CHUNKS, SetBits};

use super::compute::Blender;
use super::locate::{BIAS, scaled};
use crate::batch::{Batch, Inst};
use crate::level::StraightKernel;

/// A row that no variable has, and whose number fits any `usize`.
const FAR_ROW: u64 = 1 << 30;

/// The rows that hold the whole words of a private allocation, for the first chunk.
#[inline(always)]
fn rows_of(batch: &Batch<'_>, allocation: u32) -> Range<usize> {
    match batch.launch.allocation(Space::Private, allocation) {
        Allocation::Private { start, len } => start as usize / 4..(start + len) as usize / 4,
        _ => 0..0,
    }
}

/// A load of an aligned word, or with `IS_STORE` a store of one.
pub(crate) struct WordAccess<const IS_STORE: bool>;

impl<const IS_STORE: bool> StraightKernel for WordAccess<IS_STORE> {
    #[inline(always)]
    fn apply(batch: &mut Batch<'_>, inst: &Inst) {
        let allocation = batch
            .registers
            .file()
            .uniform_word(inst.args[Access::ALLOCATION]);
        let rows = rows_of(batch, allocation);
        let rows_per_chunk = batch.private_row(1, 0);
        let mut file = batch.registers.file();
        let bias = file.uniform_word(inst.args[BIAS]);
        let row_at = |index: u32| {
            let byte = scaled(index.wrapping_add(bias), inst.scale) + u64::from(inst.offset);
            (byte / 4).min(FAR_ROW) as usize
        };
        let index = inst.args[Access::INDEX];
        let data = inst.args[Access::DATA];
        let blender = Blender::new();
        for chunk in SetBits(batch.active.chunks) {
            let variable = &mut batch.private[chunk * rows_per_chunk..][rows.clone()];
            let guard = file.mask(inst.args[Access::GUARD])[chunk % CHUNKS];
            let mask = batch.active.mask[chunk % CHUNKS] & guard;
            let indices = file.chunk::<u32>(index, chunk);
            let values = file.chunk::<u32>(data, chunk);
            let mut loaded = [0; CHUNK];
            if index.is_varying() {
                for lane in SetBits(mask) {
                    match variable.get_mut(row_at(indices[lane])) {
                        Some(row) if IS_STORE => row[lane] = values[lane],
                        Some(row) => loaded[lane] = row[lane],
                        None => {}
                    }
                }
            } else if let Some(row) = variable.get_mut(row_at(indices[0])) {
                if IS_STORE {
                    *row = blender.blend(mask, values, row);
                } else {
                    loaded = blender.blend(mask, row, &loaded);
                }
            }
            if !IS_STORE {
                file.set(inst.result, chunk, loaded);
            }
        }
    }
}

/// Sets a whole variable to zero in the active lanes.
pub(crate) struct Clear;

impl StraightKernel for Clear {
    #[inline(always)]
    fn apply(batch: &mut Batch<'_>, inst: &Inst) {
        let StmtKind::Clear(region) = batch.stmt(inst).kind else {
            return;
        };
        let Allocation::Private { start, len } = batch.launch.allocation(Space::Private, region)
        else {
            return;
        };
        let blender = Blender::new();
        for chunk in SetBits(batch.active.chunks) {
            let first_row = batch.private_row(chunk, start as usize);
            let mask = batch.active.mask[chunk % CHUNKS];
            for row in &mut batch.private[first_row..][..len.div_ceil(4) as usize] {
                *row = blender.blend(mask, &[0; CHUNK], row);
            }
        }
    }
}

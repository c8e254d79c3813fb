//! Aligned words of one private variable. Each word has a row with that word of every lane of a chunk, so an access with
//! a uniform index is a vector access.

use spirula_lanes::{Access, Space, StmtKind};
use spirula_runtime::Allocation;
use spirula_runtime::mask::{CHUNK, CHUNKS, SetBits};

use super::access::{BIAS, offset};
use super::compute::Blender;
use super::kernel;
use crate::batch::Batch;

/// The rows that hold a private allocation for the first chunk.
#[inline(always)]
fn rows(batch: &Batch<'_>, allocation: u32) -> std::ops::Range<usize> {
    match batch.launch.allocation(Space::Private, allocation) {
        Allocation::Private { start, len } => start as usize / 4..(start + len) as usize / 4,
        _ => 0..0,
    }
}

kernel! {
    Words<; const STORES: bool> |batch, inst| {
        let mut uniform = |n: usize| batch.registers.file().chunk::<u32>(inst.args[n], 0)[0];
        let allocation = uniform(Access::ALLOCATION);
        let bias = uniform(BIAS);
        let rows = rows(batch, allocation);
        let pitch = batch.private_row(1, 0);
        let blender = Blender::new();
        let row = |index: u32| ((offset(index.wrapping_add(bias), inst.index) + u64::from(inst.offset)) / 4).min(1 << 30) as usize;
        let mut file = batch.registers.file();
        let index = inst.args[Access::INDEX];
        let data = inst.args[Access::DATA];
        for chunk in SetBits(batch.active.chunks) {
            let variable = &mut batch.private[chunk * pitch..][rows.clone()];
            let mask = batch.active.mask[chunk % CHUNKS] & file.mask(inst.args[Access::GUARD])[chunk % CHUNKS];
            let indices = file.chunk::<u32>(index, chunk);
            let values = file.chunk::<u32>(data, chunk);
            let mut out = [0; CHUNK];
            if index.is_varying() {
                for lane in SetBits(mask) {
                    match variable.get_mut(row(indices[lane])) {
                        Some(words) if STORES => words[lane] = values[lane],
                        Some(words) => out[lane] = words[lane],
                        None => {}
                    }
                }
            } else if let Some(words) = variable.get_mut(row(indices[0])) {
                if STORES { *words = blender.blend(mask, values, words) } else { out = blender.blend(mask, words, &out) }
            }
            if !STORES {
                file.set(inst.result, chunk, out);
            }
        }
    }
}

kernel! {
    Clear<> |batch, inst| {
        let blender = Blender::new();
        if let StmtKind::Clear(region) = batch.stmt(inst).kind
            && let Allocation::Private { start, len } = batch.launch.allocation(Space::Private, region)
        {
            for chunk in SetBits(batch.active.chunks) {
                let first = batch.private_row(chunk, start as usize);
                let mask = batch.active.mask[chunk % CHUNKS];
                for words in &mut batch.private[first..][..len.div_ceil(4) as usize] {
                    *words = blender.blend(mask, &[0; CHUNK], words);
                }
            }
        }
    }
}

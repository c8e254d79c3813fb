//! The subgroup operations within a quad, which every derivative and nearly every texture lookup is made of.

use spirula_runtime::mask::{CHUNK, CHUNKS, SetBits};

use super::kernel;

/// A mask with each lane's bit in the place of the lane `STEP` away in its quad, which is 1 or 2.
#[inline(always)]
fn swapped<const STEP: usize>(mask: u32) -> u32 {
    let firsts = if STEP == 1 { 0x5555_5555 } else { 0x3333_3333 };
    (mask & firsts) << STEP | mask >> STEP & firsts
}

kernel! {
    /// A shuffle of words from the lane whose number differs in the bit `STEP`.
    SwapWords<; const STEP: usize> |batch, inst| {
        let mut file = batch.registers.file();
        for chunk in SetBits(batch.active.chunks) {
            let words = file.chunk::<u32>(inst.args[0], chunk);
            let present = swapped::<STEP>(batch.active.mask[chunk % CHUNKS]);
            let mut moved = [0; CHUNK];
            for lane in 0..CHUNK {
                moved[lane] = if present >> lane & 1 != 0 { words[lane ^ STEP] } else { 0 };
            }
            file.set(inst.result, chunk, moved);
        }
    }
}

kernel! {
    /// The same for booleans.
    SwapTruths<; const STEP: usize> |batch, inst| {
        let mut file = batch.registers.file();
        let truths = *file.mask(inst.args[0]);
        for chunk in SetBits(batch.active.chunks).map(|chunk| chunk % CHUNKS) {
            file.mask_mut(inst.result)[chunk] = swapped::<STEP>(truths[chunk] & batch.active.mask[chunk]);
        }
    }
}

kernel! {
    /// Whether a boolean is true anywhere in the quad.
    Any<> |batch, inst| {
        let mut file = batch.registers.file();
        let truths = *file.mask(inst.args[0]);
        for chunk in SetBits(batch.active.chunks).map(|chunk| chunk % CHUNKS) {
            let own = truths[chunk] & batch.active.mask[chunk];
            let pairs = own | swapped::<1>(own);
            file.mask_mut(inst.result)[chunk] = pairs | swapped::<2>(pairs);
        }
    }
}

//! The subgroup operations within a quad of four lanes, which every derivative and nearly every
//! texture lookup is made of.

use spirula_runtime::mask::{CHUNK, CHUNKS, SetBits};

use crate::batch::{Batch, Inst};
use crate::level::StraightKernel;

/// Moves each lane's bit to the lane whose number differs in the bit `STEP`, which is 1 or 2.
#[inline(always)]
fn swap_bits<const STEP: usize>(mask: u32) -> u32 {
    let lower_lanes = if STEP == 1 { 0x5555_5555 } else { 0x3333_3333 };
    ((mask & lower_lanes) << STEP) | ((mask >> STEP) & lower_lanes)
}

/// A shuffle of words from the lane whose number differs in the bit `STEP`.
pub(crate) struct SwapWords<const STEP: usize>;

impl<const STEP: usize> StraightKernel for SwapWords<STEP> {
    #[inline(always)]
    fn apply(batch: &mut Batch<'_>, inst: &Inst) {
        let mut file = batch.registers.file();
        for chunk in SetBits(batch.active.chunks) {
            let words = file.chunk::<u32>(inst.args[0], chunk);
            let has_active_source = swap_bits::<STEP>(batch.active.mask[chunk % CHUNKS]);
            let mut moved = [0; CHUNK];
            for lane in 0..CHUNK {
                moved[lane] = if has_active_source >> lane & 1 != 0 {
                    words[lane ^ STEP]
                } else {
                    0
                };
            }
            file.set(inst.result, chunk, moved);
        }
    }
}

/// As [`SwapWords`], for booleans.
pub(crate) struct SwapBooleans<const STEP: usize>;

impl<const STEP: usize> StraightKernel for SwapBooleans<STEP> {
    #[inline(always)]
    fn apply(batch: &mut Batch<'_>, inst: &Inst) {
        let mut file = batch.registers.file();
        let booleans = *file.mask(inst.args[0]);
        for chunk in SetBits(batch.active.chunks).map(|chunk| chunk % CHUNKS) {
            let active_and_true = booleans[chunk] & batch.active.mask[chunk];
            file.mask_mut(inst.result)[chunk] = swap_bits::<STEP>(active_and_true);
        }
    }
}

/// Whether a boolean is true anywhere in the quad.
pub(crate) struct Any;

impl StraightKernel for Any {
    #[inline(always)]
    fn apply(batch: &mut Batch<'_>, inst: &Inst) {
        let mut file = batch.registers.file();
        let booleans = *file.mask(inst.args[0]);
        for chunk in SetBits(batch.active.chunks).map(|chunk| chunk % CHUNKS) {
            let in_lane = booleans[chunk] & batch.active.mask[chunk];
            let in_pair = in_lane | swap_bits::<1>(in_lane);
            file.mask_mut(inst.result)[chunk] = in_pair | swap_bits::<2>(in_pair);
        }
    }
}

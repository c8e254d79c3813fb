//! Sets of lanes, as bits.
//!
//! A batch's lanes are taken in *chunks* of 32, so that one word has a bit for each lane of a
//! chunk.

pub use crate::processor::pack;

/// The lanes in a chunk.
pub const CHUNK: usize = 32;
/// The most chunks in a batch.
pub const CHUNKS: usize = 16;

/// A bit for each lane of a batch.
pub type Mask = [u32; CHUNKS];

/// The positions of the set bits of a word, from the lowest.
#[derive(Clone, Copy, Debug)]
pub struct SetBits(pub u32);

impl Iterator for SetBits {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let lowest = std::num::NonZeroU32::new(self.0)?.trailing_zeros();
        self.0 &= self.0 - 1;
        Some(lowest as usize)
    }
}

/// A bit for each chunk in which `mask` has a lane.
#[inline(always)]
pub fn chunks_of(mask: &Mask) -> u32 {
    let mut has_lanes = [false; 32];
    for chunk in 0..CHUNKS {
        has_lanes[chunk] = mask[chunk] != 0;
    }
    pack(has_lanes)
}

/// The lanes of `mask`, from the lowest.
#[inline]
pub fn lanes_of(mask: &Mask) -> impl Iterator<Item = usize> + Clone + '_ {
    SetBits(chunks_of(mask))
        .flat_map(|chunk| SetBits(mask[chunk]).map(move |lane| chunk * CHUNK + lane))
}

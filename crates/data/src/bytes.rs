//! Memory that is read by copying pieces out of it.

use std::io::{self, Write};

/// How much is copied at a time. It is small enough to stay in the processor's cache.
const PIECE_BYTES: usize = 64 << 10;

/// Bytes that cannot be borrowed as a slice, because shaders may share them.
pub trait Bytes {
    /// How many there are.
    fn size(&self) -> usize;

    /// Fills `out` with the bytes from `offset` on. They must all exist.
    fn copy_to(&self, offset: usize, out: &mut [u8]);

    /// A copy of them all.
    fn to_vec(&self) -> Vec<u8> {
        let mut copy = vec![0; self.size()];
        self.copy_to(0, &mut copy);
        copy
    }
}

impl Bytes for Vec<u8> {
    fn size(&self) -> usize {
        self.len()
    }

    fn copy_to(&self, offset: usize, out: &mut [u8]) {
        out.copy_from_slice(&self[offset..][..out.len()]);
    }
}

/// Copies of the first `size` bytes, in pieces that are each a whole number of `unit`s.
pub(crate) fn pieces(bytes: &dyn Bytes, size: usize, unit: usize) -> impl Iterator<Item = Vec<u8>> {
    let step = PIECE_BYTES.next_multiple_of(unit);
    (0..size).step_by(step).map(move |offset| {
        let mut piece = vec![0; step.min(size - offset)];
        bytes.copy_to(offset, &mut piece);
        piece
    })
}

pub(crate) fn write_all(out: &mut dyn Write, bytes: &dyn Bytes) -> io::Result<()> {
    pieces(bytes, bytes.size(), 1).try_for_each(|piece| out.write_all(&piece))
}

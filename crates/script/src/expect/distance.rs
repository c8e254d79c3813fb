//! Measures of how far apart two buffers are.

use super::{BufferPair, FieldPair};

/// A histogram has a bin for each value of an 8-bit channel.
const BINS: usize = 256;

pub(super) fn root_mean_square(buffers: &BufferPair<'_>) -> f64 {
    let mut sum = 0.0;
    let mut count = 0_u64;
    for FieldPair {
        field,
        found,
        expected,
    } in buffers.fields()
    {
        let difference =
            field.scalar.decode(found).to_f64() - field.scalar.decode(expected).to_f64();
        sum += difference * difference;
        count += 1;
    }
    (sum / count.max(1) as f64).sqrt()
}

/// The earth mover's distance between the histograms of the channel in which that is greatest. It
/// goes from 0 for the same histogram to nearly 1 for black against white.
pub(super) fn earth_movers(buffers: &BufferPair<'_>) -> f64 {
    let mut surplus = [[0_i64; BINS]; 4];
    for FieldPair {
        field,
        found,
        expected,
    } in buffers.fields()
    {
        surplus[field.component][found as usize] += 1;
        surplus[field.component][expected as usize] -= 1;
    }
    // In one dimension, the work is the sum of what is carried from each bin to the next.
    let work = |bins: [i64; BINS]| {
        let mut carried = 0;
        let mut work = 0;
        for bin in bins {
            carried += bin;
            work += carried.abs();
        }
        work
    };
    let greatest_work = surplus.into_iter().map(work).max().unwrap_or(0);
    let texels = (buffers.found_bytes.len() as u64 / buffers.element.stride()).max(1);
    greatest_work as f64 / texels as f64 / BINS as f64
}

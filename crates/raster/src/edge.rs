//! Edge functions, as in Pineda's "A Parallel Algorithm for Polygon Rasterization".
//!
//! An edge function is linear in the pixel, and is not negative on the triangle's side of the edge.
//! These are exact integers, so two triangles that share an edge never both cover a sample, nor
//! both miss it. A sample on the edge itself goes to the triangle that has the edge on its top or
//! its left.

use std::ops::Range;

use crate::triangle::{SUBPIXELS, Triangle};
use crate::{BLOCK_LANES, BLOCK_SIDE, lane_offset};

const LANES: usize = BLOCK_LANES as usize;
const MAX_SAMPLES: usize = 8;

/// A sample of the pixel (x, y) is inside if `per_column * x + per_row * y + of_sample[sample]` is
/// not negative.
struct Edge {
    per_column: i64,
    per_row: i64,
    of_sample: [i64; MAX_SAMPLES],
    /// What each lane adds to the value at its block's first pixel.
    of_lane: [i32; LANES],
    /// The least and the most that any sample of a block adds to the value at its first pixel.
    least: i64,
    most: i64,
}

impl Edge {
    #[inline]
    fn new(from: [i32; 2], to: [i32; 2], sample_positions: &[[u32; 2]]) -> Self {
        let a = from[1] - to[1];
        let b = to[0] - from[0];
        let per_column = i64::from(a);
        let per_row = i64::from(b);
        let is_top_or_left = a > 0 || (a == 0 && b > 0);

        let mut of_sample = [0; MAX_SAMPLES];
        let mut least = i64::MAX;
        let mut most = i64::MIN;
        for (constant, position) in of_sample.iter_mut().zip(sample_positions) {
            let [x, y] =
                [0, 1].map(|axis| i64::from(position[axis] as i32 * (SUBPIXELS / 16) - from[axis]));
            let on_grid = per_column * x + per_row * y - i64::from(!is_top_or_left);
            // Whole pixels add multiples of `SUBPIXELS`, so dividing that out keeps every sign.
            *constant = on_grid >> SUBPIXELS.ilog2();
            least = least.min(*constant);
            most = most.max(*constant);
        }
        let across_block = i64::from(BLOCK_SIDE - 1);
        Self {
            per_column,
            per_row,
            of_sample,
            of_lane: std::array::from_fn(|lane| {
                let [x, y] = lane_offset(lane as u32);
                a * x as i32 + b * y as i32
            }),
            least: least + (per_column.min(0) + per_row.min(0)) * across_block,
            most: most + (per_column.max(0) + per_row.max(0)) * across_block,
        }
    }

    /// Narrows the columns of a row of blocks to those where a block may have a sample inside.
    fn narrow(&self, row: u32, columns: Range<u32>) -> Range<u32> {
        let Range { start, end } = columns;
        let at_column_zero = self.per_row * i64::from(row) + self.most;
        let clamp = |column: i64| column.clamp(start.into(), end.into()) as u32;
        match self.per_column {
            1.. => clamp(-at_column_zero / self.per_column) / BLOCK_SIDE * BLOCK_SIDE..end,
            ..0 => start..clamp(at_column_zero / -self.per_column + 1),
            0 if at_column_zero < 0 => start..start,
            0 => start..end,
        }
    }
}

/// The three edges of a triangle.
pub(crate) struct Edges([Edge; 3]);

/// A triangle's edges at one block.
pub(crate) struct BlockEdges<'a> {
    edges: &'a [Edge; 3],
    /// Their values at its first pixel, before a sample's part is added.
    values: [i64; 3],
    is_wholly_inside: bool,
}

impl Edges {
    #[inline]
    pub fn new(triangle: &Triangle, sample_positions: &[[u32; 2]]) -> Self {
        let [a, b, c] = triangle.corners.map(|corner| corner.at);
        Self([[a, b], [b, c], [c, a]].map(|[from, to]| Edge::new(from, to, sample_positions)))
    }

    /// Narrows the columns of a row of blocks to those where a block may have a sample inside.
    #[inline]
    pub fn narrow(&self, row: u32, columns: Range<u32>) -> Range<u32> {
        self.0
            .iter()
            .fold(columns, |columns, edge| edge.narrow(row, columns))
    }

    #[inline]
    pub fn at_block(&self, [column, row]: [u32; 2]) -> BlockEdges<'_> {
        let edges = &self.0;
        let value =
            |edge: &Edge| edge.per_column * i64::from(column) + edge.per_row * i64::from(row);
        let values = edges.each_ref().map(value);
        BlockEdges {
            edges,
            values,
            is_wholly_inside: (0..3).all(|n| values[n] + edges[n].least >= 0),
        }
    }
}

impl BlockEdges<'_> {
    /// A bit for each lane in which a sample is inside the triangle.
    #[inline]
    pub fn lanes_inside(&self, sample: usize) -> u16 {
        if self.is_wholly_inside {
            return u16::MAX;
        }
        // No lane adds as much as 2^30, so the clamp keeps every sign, and the lanes fit in words.
        let [a, b, c] = [0, 1, 2].map(|n| {
            let value = self.values[n] + self.edges[n].of_sample[sample];
            value.clamp(-1 << 30, 1 << 30) as i32
        });
        let [first, second, third] = self.edges;
        let mut inside = 0;
        for lane in 0..LANES {
            let signs =
                (a + first.of_lane[lane]) | (b + second.of_lane[lane]) | (c + third.of_lane[lane]);
            // Without a branch, the compiler does all the lanes at once.
            inside |= !(signs >> 31) & 1 << lane;
        }
        inside as u16
    }
}

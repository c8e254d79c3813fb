//! The lists that a fragment shader's code reads. Its workgroup is one [`Span`], with a lane for
//! each pixel of a block.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

/// The pixels along a side of a block, which is four quads in a square.
pub const BLOCK_SIDE: u32 = 4;
/// The pixels in a block.
pub const BLOCK_LANES: u32 = BLOCK_SIDE * BLOCK_SIDE;

/// The column and the row of a lane's pixel in its block. Four lanes in a row are a quad:
///
/// ```text
///  0  1  4  5
///  2  3  6  7
///  8  9 12 13
/// 10 11 14 15
/// ```
pub const fn lane_offset(lane: u32) -> [u32; 2] {
    let column = (lane & 1) | (lane >> 1 & 2);
    let row = (lane >> 1 & 1) | (lane >> 2 & 2);
    [column, row]
}

/// Vulkan's standard sample locations, in sixteenths of a pixel, if spirula draws with this many.
pub fn sample_positions(samples: u32) -> Option<&'static [[u32; 2]]> {
    match samples {
        1 => Some(&[[8, 8]]),
        2 => Some(&[[12, 12], [4, 4]]),
        4 => Some(&[[6, 2], [14, 6], [2, 10], [10, 14]]),
        8 => Some(&[
            [9, 5],
            [7, 11],
            [13, 9],
            [5, 3],
            [3, 13],
            [1, 7],
            [11, 15],
            [15, 1],
        ]),
        _ => None,
    }
}

/// A linear function over the picture: what it gains for each column and each row, and its value at
/// an anchor.
pub type Plane = [f32; 3];

/// What interpolation needs of a triangle.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Primitive {
    /// The pixel whose upper left corner is the planes' anchor.
    pub anchor: [u32; 2],
    /// The depth.
    pub depth: Plane,
    /// The reciprocal of the clip coordinate w.
    pub reciprocal: Plane,
    /// The weights of the second and the third vertex, divided by w. For a point, the weights are
    /// the coordinates within it.
    pub weights: [Plane; 2],
    /// Where each vertex starts among the words of the shaded vertices, from the provoking one.
    pub vertices: [u32; 3],
    /// Its `PrimitiveId`.
    pub id: u32,
    /// 1 if it faces the back, and else 0.
    pub back: u32,
}

/// Blocks of one triangle, side by side.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Span {
    /// The first block's first pixel.
    pub corner: [u32; 2],
    /// How many blocks.
    pub blocks: u32,
    /// The index of its primitive.
    pub primitive: u32,
    /// The index of its first mask. A block has one for each sample, unless samples are shaded
    /// apart.
    pub masks: u32,
    /// Which sample it is for, if samples are shaded apart.
    pub sample: u32,
}

/// Covered blocks. Those that overlap are in the order of their primitives.
#[derive(Debug)]
pub struct Fragments {
    /// The spans.
    pub spans: Vec<Span>,
    /// A bit for each lane whose sample is covered.
    pub masks: Vec<u16>,
    /// The primitives.
    pub primitives: Vec<Primitive>,
    /// Whether a span may have more than one block.
    pub joins_blocks: bool,
    /// Whether each sample has spans of its own.
    pub(crate) per_sample: bool,
    pub(crate) masks_per_block: usize,
}

impl Fragments {
    /// Empties the lists.
    pub fn clear(&mut self) {
        self.spans.clear();
        self.masks.clear();
        self.primitives.clear();
    }

    /// The lanes of a span's first block that cover any sample.
    pub fn covered(&self, span: usize) -> u16 {
        let first = self.spans[span].masks as usize;
        let masks = &self.masks[first..first + self.masks_per_block];
        masks.iter().fold(0, |any, mask| any | mask)
    }

    /// Cuts spans of one block each into runs of at most `most`, in none of which a pixel comes
    /// twice.
    pub fn apart(&self, most: usize) -> impl Iterator<Item = Range<u64>> {
        let overlap = |a: usize, b: usize| {
            self.spans[a].corner == self.spans[b].corner && self.covered(a) & self.covered(b) != 0
        };
        let mut start = 0;
        std::iter::from_fn(move || {
            let limit = self.spans.len().min(start + most);
            let repeats_a_pixel =
                |&span: &usize| (start..span).any(|earlier| overlap(earlier, span));
            let end = (start..limit).find(repeats_a_pixel).unwrap_or(limit);
            let run = start as u64..end as u64;
            start = end;
            (!run.is_empty()).then_some(run)
        })
    }
}

//! The lists that a fragment shader's code reads. Its workgroup is one [`Span`], with a lane for each pixel of a block.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

/// The pixels along a side of a block, which is four quads in a square.
pub const BLOCK_SIDE: u32 = 4;
/// The pixels in a block.
pub const BLOCK_LANES: u32 = BLOCK_SIDE * BLOCK_SIDE;

/// The column and the row of a lane's pixel in its block.
pub const fn lane_offset(lane: u32) -> [u32; 2] {
    [lane & 1 | lane >> 1 & 2, lane >> 1 & 1 | lane >> 2 & 2]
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

/// A linear function over the picture: what it gains for each column and each row, and its value at an anchor.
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
    /// The weights of the second and the third vertex, times that. A point has its own coordinates for weights.
    pub weights: [Plane; 2],
    /// The first word of each vertex, from the provoking one.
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
    /// The index of its first mask. A block has one for each sample, unless samples are shaded apart.
    pub masks: u32,
    /// Which sample it is for, if they are.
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
        self.masks[self.spans[span].masks as usize..][..self.masks_per_block]
            .iter()
            .fold(0, |any, mask| any | mask)
    }

    /// Cuts spans of one block each into runs of at most `most`, in none of which a pixel comes twice.
    pub fn apart(&self, most: usize) -> impl Iterator<Item = Range<u64>> {
        let overlap = |a: usize, b: usize| {
            self.spans[a].corner == self.spans[b].corner && self.covered(a) & self.covered(b) != 0
        };
        let mut start = 0;
        std::iter::from_fn(move || {
            let last = self.spans.len().min(start + most);
            let end = (start..last)
                .find(|&span| (start..span).any(|earlier| overlap(earlier, span)))
                .unwrap_or(last);
            (start < end).then(|| std::mem::replace(&mut start, end) as u64..end as u64)
        })
    }
}

//! What a script expects of its buffers and images.

use std::ops::Range;

use spirula_data::Value;
use spirula_image::Image;

use super::BufferId;

#[derive(Debug)]
pub(crate) enum Expectation {
    /// The fields from the byte `offset` on, against a list.
    Values {
        offset: u64,
        comparison: Comparison,
        tolerances: Vec<Tolerance>,
        expected: Vec<Value>,
    },
    /// Part of an image, against a colour of 3 or 4 channels.
    Color {
        region: Region,
        tolerances: Vec<Tolerance>,
        expected: Vec<f64>,
    },
    /// The same bytes as another buffer.
    SameAs(BufferId),
    /// At most `limit` as the root mean square difference from another buffer.
    MeanSquare { other: BufferId, limit: f64 },
    /// At most `limit` as the earth mover's distance between each channel's histograms.
    Histogram { other: BufferId, limit: f64 },
}

/// A rectangle of an image.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Region {
    Texels {
        corner: [u32; 2],
        size: [u32; 2],
    },
    /// In fractions of the image. With no size it is one texel.
    Relative {
        corner: [f32; 2],
        size: Option<[f32; 2]>,
    },
}

impl Region {
    /// Its columns and rows, if `image` has them all. Layers and slices count as further rows.
    pub fn within(self, image: &Image) -> Option<[Range<u32>; 2]> {
        let to_texels = |fractions: [f32; 2]| {
            [0, 1].map(|axis| (fractions[axis] * image.extent[axis] as f32) as u32)
        };
        let [[left, top], [width, height]] = match self {
            Self::Texels { corner, size } => [corner, size],
            Self::Relative { corner, size } => [to_texels(corner), size.map_or([1; 2], to_texels)],
        };
        let right = left.checked_add(width)?;
        let bottom = top.checked_add(height)?;
        let rows = image.extent[1] * image.level_layers(0);
        (right <= image.extent[0] && bottom <= rows).then_some([left..right, top..bottom])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Tolerance {
    Absolute(f64),
    /// A percentage of the expected value.
    Percent(f64),
}

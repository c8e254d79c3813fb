//! Triangles on the sub-pixel grid, and the pairs of them that points and lines are drawn as.

use std::ops::Range;

use crate::{Assembled, Plane};

/// The steps of the grid in a pixel.
pub(crate) const SUBPIXELS: i32 = 256;
/// The greatest size of a point, and width of a line.
pub const MAX_WIDTH: f32 = 1024.0;

/// A corner of a triangle, in the picture.
#[derive(Clone, Copy)]
pub(crate) struct Corner {
    /// Its place on the grid.
    pub at: [i32; 2],
    pub depth: f32,
    /// The reciprocal of its clip coordinate w.
    pub reciprocal_w: f32,
    /// The weights of the primitive's second and third vertices, divided by w. Unlike the weights
    /// themselves, these are linear over the picture.
    pub weights: [f32; 2],
}

/// Which way a primitive faces. Points and lines face the front.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Facing {
    Front,
    Back,
}

/// A triangle that may cover some samples.
pub(crate) struct Triangle {
    /// They go clockwise, with y downward.
    pub corners: [Corner; 3],
    /// The columns and rows of the pixels that it may cover.
    pub bounds: [Range<u16>; 2],
    pub source: Assembled,
    pub facing: Facing,
    /// What to add to its index in the list of triangles for that of its *lead*. With several
    /// samples, the pieces of one shape must share the fragment at a pixel. The largest piece is
    /// then the lead of all, and its planes serve them all. Otherwise a triangle is its own lead.
    pub to_lead: i8,
}

/// Twice the area of a triangle, in steps of the grid. It is positive if the corners go clockwise.
#[inline]
pub(crate) fn double_area([a, b, c]: &[Corner; 3]) -> i64 {
    let from_first = |corner: &Corner| [0, 1].map(|axis| i64::from(corner.at[axis] - a.at[axis]));
    let [x1, y1] = from_first(b);
    let [x2, y2] = from_first(c);
    x1 * y2 - y1 * x2
}

/// Finds the linear function over the picture that has given values at a triangle's corners.
pub(crate) struct Interpolator<'a> {
    corners: &'a [Corner; 3],
    /// The edges from the first corner to the other two, divided by the triangle's double area.
    edges: [[f64; 2]; 2],
}

impl<'a> Interpolator<'a> {
    #[inline]
    pub fn new(corners: &'a [Corner; 3]) -> Self {
        let [first, second, third] = corners;
        let scale = f64::from(SUBPIXELS) / double_area(corners) as f64;
        let edge_to = |corner: &Corner| {
            [0, 1].map(|axis| f64::from(corner.at[axis] - first.at[axis]) * scale)
        };
        Self {
            corners,
            edges: [edge_to(second), edge_to(third)],
        }
    }

    /// What a value gains for each column, and for each row.
    #[inline]
    pub fn gradient(&self, value: impl Fn(&Corner) -> f32) -> [f64; 2] {
        let [first, second, third] = self
            .corners
            .each_ref()
            .map(|corner| f64::from(value(corner)));
        let [[x1, y1], [x2, y2]] = self.edges;
        let gain1 = second - first;
        let gain2 = third - first;
        [gain1 * y2 - gain2 * y1, gain2 * x1 - gain1 * x2]
    }

    /// The plane of a value, anchored at the upper left corner of a pixel.
    #[inline]
    pub fn plane(&self, anchor: [u32; 2], value: impl Fn(&Corner) -> f32) -> Plane {
        let first = &self.corners[0];
        let [dx, dy] = [0, 1]
            .map(|axis| f64::from(anchor[axis]) - f64::from(first.at[axis]) / f64::from(SUBPIXELS));
        let [per_column, per_row] = self.gradient(&value);
        let at_anchor = f64::from(value(first)) + per_column * dx + per_row * dy;
        [per_column as f32, per_row as f32, at_anchor as f32]
    }
}

/// The step of the grid that is nearest to a coordinate in pixels.
#[inline]
pub(crate) fn snap(pixels: f64) -> i32 {
    // A cast rounds toward zero. The bias makes every coordinate positive, so that it rounds down.
    const BIAS: i32 = 1 << 23;
    (pixels * f64::from(SUBPIXELS) + (f64::from(BIAS) + 0.5)) as i32 - BIAS
}

/// Half of the nearest width that is drawn. What is not a number counts as 1.
fn half_width(width: f32) -> f64 {
    let drawn = if width > 1.0 {
        width.min(MAX_WIDTH)
    } else {
        1.0
    };
    f64::from(drawn) / 2.0
}

/// A quadrilateral as two triangles.
fn split([a, b, c, d]: [Corner; 4]) -> [[Corner; 3]; 2] {
    [[a, b, c], [a, c, d]]
}

/// The corners of a square, as 0 or 1 along each axis.
const UNIT_SQUARE: [[i32; 2]; 4] = [[0, 0], [1, 0], [1, 1], [0, 1]];

fn square_corners(centre: Corner, size: f32) -> [Corner; 4] {
    let half = snap(half_width(size));
    UNIT_SQUARE.map(|unit| Corner {
        at: [0, 1].map(|axis| centre.at[axis] + (2 * unit[axis] - 1) * half),
        ..centre
    })
}

/// The square for a point. Its weights go from 0 to 1 across it, and become `PointCoord`.
pub(crate) fn point_sprite(centre: Corner, size: f32) -> [[Corner; 3]; 2] {
    let mut corners = square_corners(centre, size);
    for (corner, unit) in corners.iter_mut().zip(UNIT_SQUARE) {
        corner.weights = unit.map(|along| along as f32 * centre.reciprocal_w);
    }
    split(corners)
}

/// The square for a polygon's vertex that is drawn as a point. It has that vertex's values all
/// over.
pub(crate) fn vertex_point(vertex: Corner) -> [[Corner; 3]; 2] {
    split(square_corners(vertex, 1.0))
}

/// The rectangle for a line.
pub(crate) fn line(start: Corner, end: Corner, width: f32) -> [[Corner; 3]; 2] {
    let [dx, dy] = [0, 1].map(|axis| f64::from(end.at[axis] - start.at[axis]));
    let scale = half_width(width) / dx.hypot(dy).max(1.0);
    let sideways = [-dy * scale, dx * scale].map(snap);
    let beside = |corner: Corner, side: i32| Corner {
        at: [0, 1].map(|axis| corner.at[axis] + side * sideways[axis]),
        ..corner
    };
    split([
        beside(start, -1),
        beside(end, -1),
        beside(end, 1),
        beside(start, 1),
    ])
}

//! Clips primitives in homogeneous coordinates, by the method of Sutherland and Hodgman.
//!
//! Each vertex gets an *outcode*, with a bit for each plane that it lies outside. A primitive is
//! dropped if all its vertices share a bit, and is cut only by the planes that some vertex is
//! outside. A new vertex gets no attributes, only its weights in the primitive that it came from.

use std::ops::Range;

use smallvec::SmallVec;

/// The most clip distances, and the most cull distances.
pub const MAX_DISTANCES: u32 = 16;

/// The four sides, near and far. The planes of the clip distances are numbered after these.
const FIXED_PLANES: u32 = 6;

/// Where a vertex shader leaves what the rasteriser needs, in words from a vertex's first. The
/// position comes first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct VertexLayout {
    /// The words from one vertex to the next.
    pub stride: u32,
    /// The point size, if it writes one.
    pub point_size: Option<u32>,
    /// The clip distances.
    pub clip: Range<u32>,
    /// The cull distances.
    pub cull: Range<u32>,
}

/// A point of a primitive, in clip space.
#[derive(Clone, Copy)]
pub(crate) struct ClipVertex {
    pub position: [f64; 4],
    /// The weights of the primitive's second and third vertices.
    pub weights: [f64; 2],
}

/// The weights of a primitive's own vertices.
const OWN_WEIGHTS: [[f64; 2]; 3] = [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]];

pub(crate) type Polygon = SmallVec<[ClipVertex; 4]>;

/// The space that primitives are cut to.
pub(crate) struct ClipVolume {
    /// The least and the greatest of x / w, and of y / w.
    pub sides: [[f64; 2]; 2],
    pub clips_depth: bool,
}

impl ClipVolume {
    /// How far inside each fixed plane a position is.
    #[inline]
    fn distances(&self, [x, y, z, w]: [f64; 4]) -> [f64; FIXED_PLANES as usize] {
        let [[left, right], [top, bottom]] = self.sides;
        let [near, far] = if self.clips_depth {
            [z, w - z]
        } else {
            [0.0; 2]
        };
        [
            x - left * w,
            right * w - x,
            y - top * w,
            bottom * w - y,
            near,
            far,
        ]
    }

    #[inline]
    fn outcode(&self, position: [f64; 4], clip_distances: &[f32]) -> u32 {
        let mut outcode = 0;
        for (distance, plane) in self.distances(position).into_iter().zip(0..) {
            outcode |= u32::from(distance < 0.0) << plane;
        }
        for (&distance, plane) in clip_distances.iter().zip(FIXED_PLANES..) {
            outcode |= u32::from(distance < 0.0) << plane;
        }
        outcode
    }

    /// Leaves in `out` what remains of a primitive, which may be nothing. `vertices` has the words
    /// of its vertices, of which the first `count` differ.
    pub fn clip(
        &self,
        layout: &VertexLayout,
        vertices: [&[f32]; 3],
        count: usize,
        out: &mut Polygon,
    ) {
        out.clear();
        let culls = |word: u32| vertices.iter().all(|vertex| vertex[word as usize] < 0.0);
        if layout.cull.clone().any(culls) {
            return;
        }
        let clip_words = layout.clip.start as usize..layout.clip.end as usize;
        let mut some_outside = 0;
        let mut all_outside = u32::MAX;
        for (vertex, weights) in vertices[..count].iter().zip(OWN_WEIGHTS) {
            let position = std::array::from_fn(|n| f64::from(vertex[n]));
            let outcode = self.outcode(position, &vertex[clip_words.clone()]);
            some_outside |= outcode;
            all_outside &= outcode;
            out.push(ClipVertex { position, weights });
        }
        if all_outside != 0 {
            out.clear();
            return;
        }
        let outline = if count > 2 {
            Outline::Closed
        } else {
            Outline::Open
        };
        while some_outside != 0 {
            let plane = some_outside.trailing_zeros();
            some_outside &= some_outside - 1;
            cut(out, outline, |point| {
                match plane.checked_sub(FIXED_PLANES) {
                    None => self.distances(point.position)[plane as usize],
                    Some(number) => {
                        let word = clip_words.start + number as usize;
                        let [first, second, third] = vertices.map(|vertex| f64::from(vertex[word]));
                        let [u, v] = point.weights;
                        first * (1.0 - u - v) + second * u + third * v
                    }
                }
            });
        }
    }
}

/// Whether a list's last vertex is joined to its first, as in a polygon and not in a line.
#[derive(Clone, Copy)]
enum Outline {
    Closed,
    Open,
}

/// Keeps the part of a polygon or a line where `distance` is not negative.
fn cut(polygon: &mut Polygon, outline: Outline, distance: impl Fn(&ClipVertex) -> f64) {
    let vertices = std::mem::take(polygon);
    for (n, here) in vertices.iter().enumerate() {
        let next = match (vertices.get(n + 1), outline) {
            (Some(next), _) => next,
            (None, Outline::Closed) => &vertices[0],
            (None, Outline::Open) => here,
        };
        let here_distance = distance(here);
        let next_distance = distance(next);
        if here_distance >= 0.0 {
            polygon.push(*here);
            if next_distance < 0.0 {
                polygon.push(crossing(here, here_distance, next, next_distance));
            }
        } else if here_distance < 0.0 && next_distance >= 0.0 {
            polygon.push(crossing(next, next_distance, here, here_distance));
        }
    }
}

/// Where an edge crosses a plane. It is always worked out from the inside, so that the triangles
/// on either side of the edge get the very same point.
fn crossing(
    inside: &ClipVertex,
    inside_distance: f64,
    outside: &ClipVertex,
    outside_distance: f64,
) -> ClipVertex {
    let fraction = inside_distance / (inside_distance - outside_distance);
    let mix = |from: f64, to: f64| from + (to - from) * fraction;
    ClipVertex {
        position: std::array::from_fn(|n| mix(inside.position[n], outside.position[n])),
        weights: std::array::from_fn(|n| mix(inside.weights[n], outside.weights[n])),
    }
}

//! Clips primitives in homogeneous coordinates.
//!
//! A new vertex gets no attributes, only its weights in the primitive that it was cut from.

use std::ops::Range;

use smallvec::SmallVec;

/// The most clip distances, and the most cull distances.
pub const MAX_DISTANCES: u32 = 16;

/// Where a vertex shader leaves what the rasteriser needs, in words from a vertex's first. The position comes first.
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

/// A point of a primitive.
#[derive(Clone, Copy)]
pub(crate) struct Corner {
    pub position: [f64; 4],
    /// The weights of the primitive's second and third vertices.
    pub weights: [f64; 2],
}

pub(crate) type Polygon = SmallVec<[Corner; 4]>;

/// The space that primitives are cut to. Its planes are the four sides, near and far, and then the clip distances.
pub(crate) struct Volume {
    /// The least and the greatest of x / w, and of y / w.
    pub sides: [[f64; 2]; 2],
    pub clips_depth: bool,
}

const FIXED_PLANES: u32 = 6;

impl Volume {
    /// How far inside each fixed plane a position is.
    #[inline]
    fn distances(&self, [x, y, z, w]: [f64; 4]) -> [f64; FIXED_PLANES as usize] {
        let [[left, right], [top, bottom]] = self.sides;
        let depth = |it: f64| if self.clips_depth { it } else { 0.0 };
        [
            x - left * w,
            right * w - x,
            y - top * w,
            bottom * w - y,
            depth(z),
            depth(w - z),
        ]
    }

    /// What is left of the primitive with the first `count` of these vertices, which may be nothing.
    pub fn clip(
        &self,
        layout: &VertexLayout,
        vertices: [&[f32]; 3],
        count: usize,
        out: &mut Polygon,
    ) {
        out.clear();
        let is_culled = |word: u32| vertices.iter().all(|vertex| vertex[word as usize] < 0.0);
        let mut any = 0;
        let mut all = if layout.cull.clone().any(is_culled) {
            return;
        } else {
            u32::MAX
        };
        for (vertex, weights) in vertices
            .iter()
            .zip([[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]])
            .take(count)
        {
            let position = [0, 1, 2, 3].map(|n| f64::from(vertex[n]));
            let own = layout
                .clip
                .clone()
                .map(|word| f64::from(vertex[word as usize]));
            let outside = self.distances(position).into_iter().chain(own).enumerate();
            let outside = outside.fold(0, |planes, (n, distance)| {
                planes | u32::from(distance < 0.0) << n
            });
            (any, all) = (any | outside, all & outside);
            out.push(Corner { position, weights });
        }
        if all != 0 {
            return out.clear();
        }
        while any != 0 {
            let plane = any.trailing_zeros();
            any &= any - 1;
            cut(out, count > 2, |corner| {
                match plane.checked_sub(FIXED_PLANES) {
                    None => self.distances(corner.position)[plane as usize],
                    Some(n) => {
                        let [a, b, c] = vertices
                            .map(|vertex| f64::from(vertex[(layout.clip.start + n) as usize]));
                        a * (1.0 - corner.weights[0] - corner.weights[1])
                            + b * corner.weights[0]
                            + c * corner.weights[1]
                    }
                }
            });
        }
    }
}

/// Keeps the part of a polygon, or of a line if it is not `closed`, where `distance` is not negative.
fn cut(polygon: &mut Polygon, closed: bool, distance: impl Fn(&Corner) -> f64) {
    let corners = std::mem::take(polygon);
    for (n, corner) in corners.iter().enumerate() {
        let next = corners
            .get(n + 1)
            .unwrap_or(if closed { &corners[0] } else { corner });
        let [here, there] = [corner, next].map(|it| (it, distance(it)));
        polygon.extend((here.1 >= 0.0).then_some(*corner));
        // Always from the inside, so that the triangles on either side of an edge get the same point.
        let ((inside, kept), (outside, lost)) = if here.1 >= 0.0 {
            (here, there)
        } else {
            (there, here)
        };
        if kept >= 0.0 && lost < 0.0 {
            let mix = |a: f64, b: f64| a + (b - a) * (kept / (kept - lost));
            let position = [0, 1, 2, 3].map(|n| mix(inside.position[n], outside.position[n]));
            polygon.push(Corner {
                position,
                weights: [0, 1].map(|n| mix(inside.weights[n], outside.weights[n])),
            });
        }
    }
}

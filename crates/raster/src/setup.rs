//! Turns primitives into triangles on the sub-pixel grid, and sorts those by the rows of tiles that they touch.

use std::ops::Range;

use spirula_image::{Channel, Numeric};

use crate::clip::{Corner, Polygon, Volume};
use crate::{
    Assembled, CullMode, FrontFace, PolygonMode, Rasterization, VertexLayout, sample_positions,
};

/// The steps of the grid in a pixel.
pub(crate) const SUBPIXELS: i32 = 256;
/// The pixels in a tile. It is wide, so that memory is read in long runs.
pub(crate) const TILE: [u32; 2] = [512, 32];
/// Filled triangles are only cut where they leave these coordinates, and are otherwise left to the scissor.
const GUARD_BAND: [f64; 2] = [-8192.0, 24576.0];
/// The greatest size of a point, and width of a line.
pub const MAX_WIDTH: f32 = 1024.0;

/// A corner in the picture.
#[derive(Clone, Copy)]
pub(crate) struct Point {
    pub at: [i32; 2],
    /// The depth, 1 / w, and the two weights over w.
    pub values: [f32; 4],
}

/// Its corners go clockwise, with y downward.
pub(crate) struct Triangle {
    pub corners: [Point; 3],
    /// The columns and rows of the pixels that it may cover.
    pub bounds: [Range<u16>; 2],
    pub source: Assembled,
    pub back: bool,
    /// How far it is to the largest of the triangles with which it shares fragments, whose planes serve them all.
    pub to_lead: i8,
}

/// Triangles, and for each row of tiles the indices of those that touch it.
pub struct Bins {
    pub(crate) triangles: Vec<Triangle>,
    pub(crate) rows: Vec<Vec<u32>>,
}

/// The rasteriser, set up for one draw.
pub struct Rasterizer<'a> {
    pub(crate) state: &'a Rasterization,
    pub(crate) layout: &'a VertexLayout,
    pub(crate) positions: &'static [[u32; 2]],
    pub(crate) per_sample: bool,
    /// The pixels that may be drawn to.
    pub(crate) area: [Range<u32>; 2],
    volume: Volume,
    depth: Option<Channel>,
}

/// Twice the area of a triangle whose corners go clockwise.
pub(crate) fn cross([a, b, c]: [[i32; 2]; 3]) -> i64 {
    i64::from(b[0] - a[0]) * i64::from(c[1] - a[1])
        - i64::from(b[1] - a[1]) * i64::from(c[0] - a[0])
}

/// What each of the corners' values gains for each column and each row.
pub(crate) fn gradients([a, b, c]: &[Point; 3]) -> [[f64; 2]; 4] {
    let scale = f64::from(SUBPIXELS) / cross([a.at, b.at, c.at]) as f64;
    let [[x1, y1], [x2, y2]] =
        [b, c].map(|it| [0, 1].map(|axis| f64::from(it.at[axis] - a.at[axis]) * scale));
    [0, 1, 2, 3].map(|n| {
        let [first, second] = [b, c].map(|it| f64::from(it.values[n]) - f64::from(a.values[n]));
        [first * y2 - second * y1, second * x1 - first * x2]
    })
}

/// The nearest step of the grid.
fn snap(pixels: f64) -> i32 {
    // The bias makes the conversion round down.
    const BIAS: i32 = 1 << 23;
    (pixels * f64::from(SUBPIXELS) + (f64::from(BIAS) + 0.5)) as i32 - BIAS
}

/// Half of the nearest width that is drawn. What is not a number counts as 1.
fn half_width(width: f32) -> f64 {
    f64::from(if width > 1.0 {
        width.min(MAX_WIDTH)
    } else {
        1.0
    }) / 2.0
}

impl<'a> Rasterizer<'a> {
    /// `size` is that of the smallest attachment, and `depth` the depth attachment's channel. With `per_sample`, each
    /// sample gets spans of its own. There is no rasteriser for a number of samples that has no [`sample_positions`].
    pub fn new(
        state: &'a Rasterization,
        layout: &'a VertexLayout,
        size: [u32; 2],
        depth: Option<Channel>,
        per_sample: bool,
    ) -> Option<Self> {
        let fills = state.topology.corners() == 3 && state.polygon_mode == PolygonMode::Fill;
        let mut area = state.scissor.clone();
        let mut sides = [[-1.0, 1.0]; 2];
        for axis in 0..2 {
            let origin = f64::from(state.viewport.origin[axis]);
            let half = f64::from(state.viewport.size[axis]) / 2.0;
            let [low, high] = GUARD_BAND.map(|pixel| (pixel - origin - half) / half);
            let (low, high) = (low.min(high), low.max(high));
            let edges = [origin + half - half.abs(), origin + half + half.abs()];
            let is_whole = fills && edges.iter().all(|edge| edge.fract() == 0.0);
            sides[axis] = if is_whole {
                [low, high]
            } else {
                [low.max(-1.0), high.min(1.0)]
            };
            let [start, end] = if is_whole {
                edges.map(|edge| edge as u32)
            } else {
                [0, u32::MAX]
            };
            let end = area[axis]
                .end
                .min(end)
                .min(size[axis])
                .min(spirula_image::MAX_EXTENT);
            area[axis] = area[axis].start.max(start).min(end)..end;
        }
        let volume = Volume {
            sides,
            clips_depth: !state.depth_clamp,
        };
        let positions = sample_positions(state.samples)?;
        Some(Self {
            state,
            layout,
            positions,
            per_sample,
            area,
            volume,
            depth,
        })
    }

    /// Clips, culls and sorts primitives. `vertices` has the words of every vertex of their batch.
    pub fn bin(&self, vertices: &[f32], primitives: &[Assembled]) -> Bins {
        let rows = vec![Vec::new(); self.area[1].end.div_ceil(TILE[1]) as usize];
        let mut bins = Bins {
            triangles: Vec::with_capacity(primitives.len()),
            rows,
        };
        let count = self.state.topology.corners() as usize;
        let mut polygon = Polygon::new();
        let mut points = Vec::new();
        for &source in primitives {
            let own = source
                .vertices
                .map(|vertex| &vertices[(vertex * self.layout.stride) as usize..]);
            self.volume.clip(self.layout, own, count, &mut polygon);
            points.clear();
            points.extend(polygon.iter().map_while(|corner| self.project(corner)));
            if points.len() < polygon.len().max(count) {
                continue;
            }
            let size = self
                .layout
                .point_size
                .map_or(1.0, |word| own[0][word as usize]);
            match count {
                1 => self.add_shape(&mut bins, Self::point(points[0], size, true), source, false),
                2 => self.add_shape(&mut bins, self.line(points[0], points[1]), source, false),
                _ => self.polygon(&mut points, source, &mut bins),
            }
        }
        bins
    }

    #[inline]
    fn project(&self, &Corner { position, weights }: &Corner) -> Option<Point> {
        let reciprocal = 1.0 / position[3];
        let viewport = &self.state.viewport;
        let pixel = [0, 1].map(|n| {
            f64::from(viewport.origin[n])
                + f64::from(viewport.size[n]) * (position[n] * reciprocal * 0.5 + 0.5)
        });
        let [near, far] = viewport.depths.map(f64::from);
        let values = [
            near + (far - near) * position[2] * reciprocal,
            reciprocal,
            weights[0] * reciprocal,
            weights[1] * reciprocal,
        ];
        // Only a position that is not a number, or is all zeros, is still outside after clipping.
        let is_inside = pixel
            .iter()
            .all(|it| (GUARD_BAND[0] - 1.0..=GUARD_BAND[1] + 1.0).contains(it));
        is_inside.then(|| Point {
            at: pixel.map(snap),
            values: values.map(|it| it as f32),
        })
    }

    fn polygon(&self, points: &mut [Point], source: Assembled, bins: &mut Bins) {
        let fan = |points: &[Point], n: usize| [points[0], points[n - 1], points[n]];
        let area_of = |corners: [Point; 3]| cross(corners.map(|corner| corner.at));
        let area: i64 = (2..points.len()).map(|n| area_of(fan(points, n))).sum();
        let back = if self.state.front_face == FrontFace::Clockwise {
            area <= 0
        } else {
            area >= 0
        };
        if [
            if back {
                CullMode::Back
            } else {
                CullMode::Front
            },
            CullMode::FrontAndBack,
        ]
        .contains(&self.state.cull_mode)
        {
            return;
        }
        if self.state.depth_bias != Default::default() {
            let largest = (2..points.len())
                .map(|n| fan(points, n))
                .max_by_key(|&corners| area_of(corners).abs());
            let slope = largest
                .filter(|_| area != 0)
                .map_or([0.0; 2], |corners| gradients(&corners)[0]);
            let bias = self.bias(points, slope[0].abs().max(slope[1].abs()));
            points.iter_mut().for_each(|point| point.values[0] += bias);
        }
        match self.state.polygon_mode {
            // Snapping may turn a sliver of a clipped polygon over.
            PolygonMode::Fill => {
                let pieces = (2..points.len())
                    .map(|n| fan(points, n))
                    .filter(|&it| (area_of(it) < 0) == (area < 0));
                self.add_shape(bins, pieces, source, back);
            }
            PolygonMode::Line => (0..points.len()).for_each(|n| {
                self.add_shape(
                    bins,
                    self.line(points[n], points[(n + 1) % points.len()]),
                    source,
                    back,
                )
            }),
            PolygonMode::Point => points.iter().for_each(|&point| {
                self.add_shape(bins, Self::point(point, 1.0, false), source, back)
            }),
        }
    }

    fn bias(&self, points: &[Point], slope: f64) -> f32 {
        let deepest = points
            .iter()
            .map(|point| point.values[0].abs())
            .fold(0.0, f32::max);
        let least = match self.depth {
            Some(Channel {
                numeric: Numeric::Unorm,
                bits,
                ..
            }) => 2.0 / (1u64 << bits) as f32,
            _ => deepest.next_up() - deepest,
        };
        let crate::DepthBias {
            constant,
            slope: factor,
            clamp,
        } = self.state.depth_bias;
        match slope as f32 * factor + least * constant {
            bias if clamp > 0.0 => bias.min(clamp),
            bias if clamp < 0.0 => bias.max(clamp),
            bias => bias,
        }
    }

    /// A square. The weights of one that `has_coordinates` go from 0 to 1 across it.
    fn point(centre: Point, size: f32, has_coordinates: bool) -> [[Point; 3]; 2] {
        let half = snap(half_width(size));
        let [a, b, c, d] = [[0, 0], [1, 0], [1, 1], [0, 1]].map(|corner: [i32; 2]| {
            let [depth, reciprocal, ..] = centre.values;
            let [s, t] = corner.map(|it| it as f32 * reciprocal);
            let values = if has_coordinates {
                [depth, reciprocal, s, t]
            } else {
                centre.values
            };
            Point {
                at: [0, 1].map(|axis| centre.at[axis] + (2 * corner[axis] - 1) * half),
                values,
            }
        });
        [[a, b, c], [a, c, d]]
    }

    /// A rectangle.
    fn line(&self, start: Point, end: Point) -> [[Point; 3]; 2] {
        let [dx, dy] = [0, 1].map(|axis| f64::from(end.at[axis] - start.at[axis]));
        let half = half_width(self.state.line_width) / dx.hypot(dy).max(1.0);
        let side = [-dy * half, dx * half].map(snap);
        let [a, b, c, d] =
            [(start, -1), (end, -1), (end, 1), (start, 1)].map(|(point, sign)| Point {
                at: [0, 1].map(|axis| point.at[axis] + sign * side[axis]),
                ..point
            });
        [[a, b, c], [a, c, d]]
    }

    /// Adds the triangles of one shape, which has one fragment at a pixel however they share its samples.
    #[inline]
    fn add_shape(
        &self,
        bins: &mut Bins,
        pieces: impl IntoIterator<Item = [Point; 3]>,
        source: Assembled,
        back: bool,
    ) {
        let start = bins.triangles.len();
        pieces
            .into_iter()
            .for_each(|corners| self.add(bins, corners, source, back));
        let pieces = &mut bins.triangles[start..];
        if pieces.len() > 1 && self.positions.len() > 1 && !self.per_sample {
            let lead = (0..pieces.len())
                .max_by_key(|&n| cross(pieces[n].corners.map(|it| it.at)))
                .unwrap_or(0);
            pieces
                .iter_mut()
                .zip(0..)
                .for_each(|(piece, n)| piece.to_lead = lead as i8 - n);
        }
    }

    #[inline]
    fn add(&self, bins: &mut Bins, [a, b, c]: [Point; 3], source: Assembled, back: bool) {
        // The samples lie at least this far inside their pixel.
        let margin = if self.positions.len() == 1 {
            SUBPIXELS / 2
        } else {
            SUBPIXELS / 16
        };
        let bounds = [0, 1].map(|axis| {
            let area = &self.area[axis];
            let [p, q, r] = [a, b, c].map(|corner| corner.at[axis]);
            let pixels = [
                p.min(q).min(r) + margin - 1,
                p.max(q).max(r) - margin + SUBPIXELS,
            ];
            let [start, end] =
                pixels.map(|at| (at / SUBPIXELS).clamp(area.start as i32, area.end as i32) as u16);
            start..end
        });
        let area = cross([a.at, b.at, c.at]);
        if area == 0 || bounds.iter().any(Range::is_empty) {
            return;
        }
        let rows = u32::from(bounds[1].start) / TILE[1]..u32::from(bounds[1].end).div_ceil(TILE[1]);
        rows.for_each(|row| bins.rows[row as usize].push(bins.triangles.len() as u32));
        bins.triangles.push(Triangle {
            corners: if area > 0 { [a, b, c] } else { [a, c, b] },
            bounds,
            source,
            back,
            to_lead: 0,
        });
    }
}

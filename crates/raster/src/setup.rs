//! Triangle set-up: clips and culls primitives, turns them into triangles on the sub-pixel grid,
//! and sorts those by the rows of tiles that they touch.

use std::ops::Range;

use spirula_image::{Channel, MAX_EXTENT, Numeric};

use crate::clip::{ClipVertex, ClipVolume, Polygon};
use crate::triangle::{self, Corner, Facing, Interpolator, SUBPIXELS, Triangle, double_area, snap};
use crate::{
    Assembled, CullMode, DepthBias, FrontFace, PolygonMode, Rasterization, VertexLayout,
    sample_positions,
};

/// The width and the height of a tile in pixels. It is wide, so that memory is read in long runs.
pub(crate) const TILE: [u32; 2] = [512, 32];

/// The *guard band*, in pixels along either axis. Filled triangles are cut only where they leave
/// it, and are otherwise left to the scissor, which is cheaper and exact.
const GUARD_BAND: [f64; 2] = [-8192.0, 24576.0];

/// Some triangles in the order of their primitives, sorted by where they lie.
pub struct Bins {
    pub(crate) triangles: Vec<Triangle>,
    /// For each row of tiles, the indices of the triangles that touch it.
    pub(crate) rows: Vec<Vec<u32>>,
}

/// The rasteriser, set up for one draw.
pub struct Rasterizer<'a> {
    pub(crate) state: &'a Rasterization,
    pub(crate) layout: &'a VertexLayout,
    pub(crate) sample_positions: &'static [[u32; 2]],
    pub(crate) per_sample: bool,
    /// The columns and the rows that may be drawn to.
    pub(crate) area: [Range<u32>; 2],
    volume: ClipVolume,
    depth: Option<Channel>,
}

/// How primitives are kept within the viewport along one axis.
struct ViewportBounds {
    /// The least and the greatest normalised coordinate that clipping leaves.
    clip: [f64; 2],
    /// The pixels that the scissor must keep to.
    pixels: Range<u32>,
}

impl ViewportBounds {
    fn new(state: &Rasterization, axis: usize) -> Self {
        let origin = f64::from(state.viewport.origin[axis]);
        let half = f64::from(state.viewport.size[axis]) / 2.0;
        // A negative size turns the picture over, and swaps the band's ends.
        let [one_end, other_end] = GUARD_BAND.map(|pixel| (pixel - origin - half) / half);
        let low = one_end.min(other_end);
        let high = one_end.max(other_end);
        let [start, end] = [origin + half - half.abs(), origin + half + half.abs()];

        // Wide points and lines may reach beyond the viewport, and a scissor has only whole pixels.
        let is_filled = state.topology.corners() == 3 && state.polygon_mode == PolygonMode::Fill;
        if is_filled && start.fract() == 0.0 && end.fract() == 0.0 {
            Self {
                clip: [low, high],
                pixels: start as u32..end as u32,
            }
        } else {
            Self {
                clip: [low.max(-1.0), high.min(1.0)],
                pixels: 0..u32::MAX,
            }
        }
    }
}

/// The triangles that a convex polygon is cut into, around its first corner.
fn fan(corners: &[Corner]) -> impl Iterator<Item = [Corner; 3]> {
    (2..corners.len()).map(|n| [corners[0], corners[n - 1], corners[n]])
}

impl<'a> Rasterizer<'a> {
    /// `size` is that of the smallest attachment, and `depth` the depth attachment's channel. With
    /// `per_sample`, each sample gets spans of its own. There is no rasteriser for a number of
    /// samples that has no [`sample_positions`].
    pub fn new(
        state: &'a Rasterization,
        layout: &'a VertexLayout,
        size: [u32; 2],
        depth: Option<Channel>,
        per_sample: bool,
    ) -> Option<Self> {
        let viewport = [0, 1].map(|axis| ViewportBounds::new(state, axis));
        let area = [0, 1].map(|axis| {
            let scissor = &state.scissor[axis];
            let visible = &viewport[axis].pixels;
            let end = scissor.end.min(visible.end).min(size[axis]).min(MAX_EXTENT);
            scissor.start.max(visible.start).min(end)..end
        });
        Some(Self {
            state,
            layout,
            sample_positions: sample_positions(state.samples)?,
            per_sample,
            area,
            volume: ClipVolume {
                sides: viewport.map(|bounds| bounds.clip),
                clips_depth: !state.depth_clamp,
            },
            depth,
        })
    }

    /// Clips, culls and sorts primitives. `vertices` has the words of every vertex of their batch.
    pub fn bin(&self, vertices: &[f32], primitives: &[Assembled]) -> Bins {
        let mut bins = Bins {
            triangles: Vec::with_capacity(primitives.len()),
            rows: vec![Vec::new(); self.area[1].end.div_ceil(TILE[1]) as usize],
        };
        let count = self.state.topology.corners() as usize;
        let mut clipped = Polygon::new();
        let mut corners = Vec::new();
        for &source in primitives {
            let words = source
                .vertices
                .map(|vertex| &vertices[(vertex * self.layout.stride) as usize..]);
            self.volume.clip(self.layout, words, count, &mut clipped);
            corners.clear();
            corners.extend(clipped.iter().map_while(|vertex| self.project(vertex)));
            if corners.len() < clipped.len().max(count) {
                continue;
            }
            match count {
                1 => {
                    let size = self
                        .layout
                        .point_size
                        .map_or(1.0, |word| words[0][word as usize]);
                    let square = triangle::point_sprite(corners[0], size);
                    self.add_shape(&mut bins, square, source, Facing::Front);
                }
                2 => {
                    let rectangle = triangle::line(corners[0], corners[1], self.state.line_width);
                    self.add_shape(&mut bins, rectangle, source, Facing::Front);
                }
                _ => self.add_polygon(&mut bins, &mut corners, source),
            }
        }
        bins
    }

    /// Where a vertex is in the picture. Only a position that is not a number, or is all zeros,
    /// has no place there after clipping.
    #[inline]
    fn project(&self, &ClipVertex { position, weights }: &ClipVertex) -> Option<Corner> {
        let viewport = &self.state.viewport;
        let reciprocal_w = 1.0 / position[3];
        let pixel = [0, 1].map(|axis| {
            let across_viewport = position[axis] * reciprocal_w * 0.5 + 0.5;
            f64::from(viewport.origin[axis]) + f64::from(viewport.size[axis]) * across_viewport
        });
        let [near, far] = viewport.depths.map(f64::from);
        let band = GUARD_BAND[0] - 1.0..=GUARD_BAND[1] + 1.0;
        pixel
            .iter()
            .all(|coordinate| band.contains(coordinate))
            .then(|| Corner {
                at: pixel.map(snap),
                depth: (near + (far - near) * position[2] * reciprocal_w) as f32,
                reciprocal_w: reciprocal_w as f32,
                weights: weights.map(|weight| (weight * reciprocal_w) as f32),
            })
    }

    /// Adds what clipping has left of a triangle, unless it is culled.
    fn add_polygon(&self, bins: &mut Bins, corners: &mut [Corner], source: Assembled) {
        let area: i64 = fan(corners).map(|piece| double_area(&piece)).sum();
        let facing = match self.state.front_face {
            FrontFace::Clockwise if area > 0 => Facing::Front,
            FrontFace::CounterClockwise if area < 0 => Facing::Front,
            _ => Facing::Back,
        };
        let is_culled = match self.state.cull_mode {
            CullMode::None => false,
            CullMode::Front => facing == Facing::Front,
            CullMode::Back => facing == Facing::Back,
            CullMode::FrontAndBack => true,
        };
        if is_culled {
            return;
        }
        if self.state.depth_bias != DepthBias::default() {
            let bias = self.depth_bias(corners, area);
            corners.iter_mut().for_each(|corner| corner.depth += bias);
        }
        match self.state.polygon_mode {
            PolygonMode::Fill => {
                // Snapping may turn a sliver of a clipped polygon over, and it is then left out.
                let pieces = fan(corners).filter(|piece| (double_area(piece) < 0) == (area < 0));
                self.add_shape(bins, pieces, source, facing);
            }
            PolygonMode::Line => {
                for (n, &start) in corners.iter().enumerate() {
                    let end = corners[(n + 1) % corners.len()];
                    let rectangle = triangle::line(start, end, self.state.line_width);
                    self.add_shape(bins, rectangle, source, facing);
                }
            }
            PolygonMode::Point => {
                for &corner in &*corners {
                    self.add_shape(bins, triangle::vertex_point(corner), source, facing);
                }
            }
        }
    }

    /// What is added to the depths of a polygon, by the section "Depth Bias" of Vulkan.
    fn depth_bias(&self, corners: &[Corner], area: i64) -> f32 {
        let largest = fan(corners).max_by_key(|piece| double_area(piece).abs());
        let [per_column, per_row] = match &largest {
            Some(piece) if area != 0 => Interpolator::new(piece).gradient(|corner| corner.depth),
            _ => [0.0; 2],
        };
        let slope = per_column.abs().max(per_row.abs()) as f32;
        let least_difference = match self.depth {
            Some(channel) if channel.numeric == Numeric::Unorm => {
                2.0 / (1u64 << channel.bits) as f32
            }
            _ => {
                let deepest = corners
                    .iter()
                    .map(|corner| corner.depth.abs())
                    .fold(0.0, f32::max);
                deepest.next_up() - deepest
            }
        };
        let factors = self.state.depth_bias;
        let bias = slope * factors.slope + least_difference * factors.constant;
        if factors.clamp > 0.0 {
            bias.min(factors.clamp)
        } else if factors.clamp < 0.0 {
            bias.max(factors.clamp)
        } else {
            bias
        }
    }

    /// Adds the triangles of one shape, which has one fragment at a pixel however they share its
    /// samples.
    #[inline]
    fn add_shape(
        &self,
        bins: &mut Bins,
        pieces: impl IntoIterator<Item = [Corner; 3]>,
        source: Assembled,
        facing: Facing,
    ) {
        let start = bins.triangles.len();
        for corners in pieces {
            self.add_triangle(bins, corners, source, facing);
        }
        let added = &mut bins.triangles[start..];
        let share_pixels = added.len() > 1 && self.sample_positions.len() > 1 && !self.per_sample;
        if share_pixels
            && let Some(lead) = (0..added.len()).max_by_key(|&n| double_area(&added[n].corners))
        {
            for (piece, index) in added.iter_mut().zip(0..) {
                piece.to_lead = lead as i8 - index;
            }
        }
    }

    #[inline]
    fn add_triangle(
        &self,
        bins: &mut Bins,
        mut corners: [Corner; 3],
        source: Assembled,
        facing: Facing,
    ) {
        let bounds =
            [0, 1].map(|axis| self.pixel_bounds(corners.map(|corner| corner.at[axis]), axis));
        let area = double_area(&corners);
        if area == 0 || bounds.iter().any(Range::is_empty) {
            return;
        }
        if area < 0 {
            corners.swap(1, 2);
        }
        let [_, rows] = &bounds;
        for tile_row in u32::from(rows.start) / TILE[1]..u32::from(rows.end).div_ceil(TILE[1]) {
            bins.rows[tile_row as usize].push(bins.triangles.len() as u32);
        }
        bins.triangles.push(Triangle {
            corners,
            bounds,
            source,
            facing,
            to_lead: 0,
        });
    }

    /// The pixels along an axis that may be drawn to, and have a sample within a triangle's reach.
    #[inline]
    fn pixel_bounds(&self, [a, b, c]: [i32; 3], axis: usize) -> Range<u16> {
        // The samples lie at least this far inside their pixel.
        let margin = match self.sample_positions.len() {
            1 => SUBPIXELS / 2,
            _ => SUBPIXELS / 16,
        };
        let Range { start, end } = self.area[axis];
        let pixel = |at: i32| (at / SUBPIXELS).clamp(start as i32, end as i32) as u16;
        pixel(a.min(b).min(c) + margin - 1)..pixel(a.max(b).max(c) - margin + SUBPIXELS)
    }
}

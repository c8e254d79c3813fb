//! Finds the samples of a tile that each triangle covers.
//!
//! An edge is an exact integer function of the pixel, so two triangles that share one never both cover a sample, nor
//! both miss it: the edge's own samples go to the triangle that has it on its top or its left.

use std::ops::Range;

use crate::setup::{SUBPIXELS, TILE, Triangle, gradients};
use crate::{BLOCK_LANES, Bins, Fragments, Primitive, Rasterizer, Span, lane_offset};

const LANES: usize = BLOCK_LANES as usize;
const BLOCK: u32 = 4;
const MAX_SAMPLES: usize = 8;

/// For each axis, the lanes of a block that lie in its first 0 to 4 columns, or rows.
const BEFORE: [[u16; 5]; 2] = [
    [0, 0x0505, 0x0f0f, 0x5f5f, 0xffff],
    [0, 0x0033, 0x00ff, 0x33ff, 0xffff],
];

/// A sample of the pixel (x, y) is inside if `steps[0] * x + steps[1] * y + constants[sample]` is not negative.
struct Edge {
    steps: [i64; 2],
    constants: [i64; MAX_SAMPLES],
    /// What each lane adds to the value at its block's corner.
    lanes: [i32; LANES],
    /// The least and the most that a sample of a block adds to `steps[0] * x + steps[1] * y` at its corner.
    least: i64,
    most: i64,
}

impl Edge {
    #[inline]
    fn new(from: [i32; 2], to: [i32; 2], positions: &[[u32; 2]]) -> Self {
        let a = from[1] - to[1];
        let b = to[0] - from[0];
        let steps = [a, b].map(i64::from);
        let is_top_left = a > 0 || (a == 0 && b > 0);
        let mut constants = [0; MAX_SAMPLES];
        let mut least = i64::MAX;
        let mut most = i64::MIN;
        for (constant, position) in constants.iter_mut().zip(positions) {
            let [x, y] = [0, 1].map(|n| i64::from(position[n] as i32 * (SUBPIXELS / 16) - from[n]));
            *constant =
                (steps[0] * x + steps[1] * y - i64::from(!is_top_left)) >> SUBPIXELS.ilog2();
            (least, most) = (least.min(*constant), most.max(*constant));
        }
        let lanes = std::array::from_fn(|lane| {
            let [x, y] = lane_offset(lane as u32);
            a * x as i32 + b * y as i32
        });
        let reach = |extreme: fn(i64, i64) -> i64| {
            (extreme(steps[0], 0) + extreme(steps[1], 0)) * i64::from(BLOCK - 1)
        };
        Self {
            steps,
            constants,
            lanes,
            least: least + reach(i64::min),
            most: most + reach(i64::max),
        }
    }

    /// Narrows the columns of a row of blocks to those in which a block may have a sample inside.
    fn narrow(&self, y: u32, columns: Range<u32>) -> Range<u32> {
        let step = self.steps[0];
        let value = self.steps[1] * i64::from(y) + self.most;
        let column = |x: i64| x.clamp(columns.start.into(), columns.end.into()) as u32;
        match step.signum() {
            1 => column(-value / step) / BLOCK * BLOCK..columns.end,
            -1 => columns.start..column(value / -step + 1),
            _ => {
                columns.start..if value < 0 {
                    columns.start
                } else {
                    columns.end
                }
            }
        }
    }
}

/// The lanes inside three edges, which have these values at the block's corner.
#[inline]
fn inside(edges: &[Edge; 3], values: [i64; 3]) -> u16 {
    // No lane adds as much as this, so the signs are kept.
    let [a, b, c] = values.map(|value| value.clamp(-1 << 30, 1 << 30) as i32);
    let outside = |lane: usize| {
        (a + edges[0].lanes[lane]) | (b + edges[1].lanes[lane]) | (c + edges[2].lanes[lane])
    };
    (0..LANES).fold(0, |mask, lane| mask | !(outside(lane) >> 31) & 1 << lane) as u16
}

/// The lanes of the block at a column, or a row, that lie within a range of them.
fn within(axis: usize, block: u32, range: &Range<u32>) -> u16 {
    let [start, end] = [range.start, range.end]
        .map(|it| BEFORE[axis][it.saturating_sub(block).min(BLOCK) as usize]);
    end & !start
}

/// Moves single blocks to `out` as its next primitive's, and makes one of those that lie at the same place.
fn unite(apart: &mut Fragments, out: &mut Fragments) {
    let each = out.masks_per_block;
    let primitive = out.primitives.len() as u32;
    apart
        .spans
        .sort_by_key(|span| [span.corner[1], span.corner[0]]);
    for same in apart.spans.chunk_by(|a, b| a.corner == b.corner) {
        let corner = same[0].corner;
        let masks = out.masks.len() as u32;
        out.masks.extend((0..each).map(|n| {
            same.iter()
                .fold(0, |all, it| all | apart.masks[it.masks as usize + n])
        }));
        let is_next = |it: &Span| {
            it.primitive == primitive && [it.corner[0] + it.blocks * BLOCK, it.corner[1]] == corner
        };
        match out.spans.last_mut() {
            Some(span) if out.joins_blocks && is_next(span) => span.blocks += 1,
            _ => out.spans.push(Span {
                corner,
                blocks: 1,
                primitive,
                masks,
                sample: 0,
            }),
        }
    }
    apart.clear();
}

impl Rasterizer<'_> {
    /// The most spans and masks that one triangle adds in a tile.
    pub fn most_for_triangle(&self) -> usize {
        (TILE[0] * TILE[1] / BLOCK_LANES) as usize * self.positions.len()
    }

    /// Empty lists.
    pub fn fragments(&self) -> Fragments {
        let (spans, masks, primitives) = Default::default();
        let masks_per_block = if self.per_sample {
            1
        } else {
            self.positions.len()
        };
        Fragments {
            spans,
            masks,
            primitives,
            joins_blocks: false,
            per_sample: self.per_sample,
            masks_per_block,
        }
    }

    /// The column and the row of each tile in a row that some triangle touches.
    pub fn tiles(&self, bins: &[Bins]) -> Vec<[u32; 2]> {
        let is_touched = |&row: &u32| bins.iter().any(|bins| !bins.rows[row as usize].is_empty());
        let rows = (0..self.area[1].end.div_ceil(TILE[1])).filter(is_touched);
        let columns = self.area[0].start / TILE[0]..self.area[0].end.div_ceil(TILE[0]);
        rows.flat_map(|row| columns.clone().map(move |column| [column, row]))
            .collect()
    }

    /// About how many pixels the triangles cover, counting each no less than a block.
    pub fn pixels(bins: &[Bins]) -> u64 {
        let triangles = bins.iter().flat_map(|bins| &bins.triangles);
        triangles
            .map(|it| (it.bounds[0].len() * it.bounds[1].len() / 2 + LANES) as u64)
            .sum()
    }

    /// Adds what each triangle covers in a tile to `out`, and shows that to `added` after each, which may empty it.
    pub fn rasterize<E>(
        &self,
        bins: &[Bins],
        tile: [u32; 2],
        out: &mut Fragments,
        mut added: impl FnMut(&mut Fragments) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut apart = self.fragments();
        for Bins { triangles, rows } in bins {
            let lead =
                |index: u32| index.wrapping_add_signed(triangles[index as usize].to_lead.into());
            for pieces in rows[tile[1] as usize].chunk_by(|&a, &b| lead(a) == lead(b)) {
                let before = out.spans.len();
                let is_whole = pieces.len() == 1;
                for triangle in pieces.iter().map(|&index| &triangles[index as usize]) {
                    let bounds = [0, 1].map(|n| {
                        let Range { start, end } = triangle.bounds[n];
                        u32::from(start).max(tile[n] * TILE[n])
                            ..u32::from(end).min((tile[n] + 1) * TILE[n])
                    });
                    if !bounds[0].is_empty() {
                        self.cover(triangle, &bounds, if is_whole { out } else { &mut apart });
                    }
                }
                if !is_whole {
                    unite(&mut apart, out);
                }
                if out.spans.len() > before {
                    let triangle = &triangles[lead(pieces[0]) as usize];
                    // Not the scissor's corner, so that the scissor changes no value.
                    let least = |n: usize| {
                        triangle
                            .corners
                            .iter()
                            .map(|it| it.at[n] / SUBPIXELS)
                            .min()
                            .unwrap_or(0)
                    };
                    let anchor = [0, 1].map(|n| least(n).max((tile[n] * TILE[n]) as i32) as u32);
                    out.primitives.push(self.primitive(triangle, anchor));
                    added(out)?;
                }
            }
        }
        Ok(())
    }

    /// Adds the spans of the next primitive.
    fn cover(&self, triangle: &Triangle, [columns, rows]: &[Range<u32>; 2], out: &mut Fragments) {
        let edges = [0, 1, 2].map(|n| {
            Edge::new(
                triangle.corners[n].at,
                triangle.corners[(n + 1) % 3].at,
                self.positions,
            )
        });
        let each = out.masks_per_block;
        for y in (rows.start / BLOCK * BLOCK..rows.end).step_by(BLOCK as usize) {
            let mut blocks = columns.start / BLOCK * BLOCK..columns.end;
            let row = within(1, y, rows);
            if blocks.len() > 4 * BLOCK as usize {
                blocks = edges
                    .iter()
                    .fold(blocks, |blocks, edge| edge.narrow(y, blocks));
            }
            for first in (0..self.positions.len()).step_by(each) {
                let mut joins = false;
                for x in blocks.clone().step_by(BLOCK as usize) {
                    let values = edges
                        .each_ref()
                        .map(|it| it.steps[0] * i64::from(x) + it.steps[1] * i64::from(y));
                    let is_full = (0..3).all(|n| values[n] + edges[n].least >= 0);
                    let allowed = row & within(0, x, columns);
                    let start = out.masks.len();
                    let mut any = 0;
                    for sample in first..first + each {
                        let mask = match self.state.sample_mask >> sample & 1 {
                            0 => 0,
                            _ if is_full => allowed,
                            _ => {
                                allowed
                                    & inside(
                                        &edges,
                                        [0, 1, 2].map(|n| values[n] + edges[n].constants[sample]),
                                    )
                            }
                        };
                        out.masks.push(mask);
                        any |= mask;
                    }
                    match out.spans.last_mut() {
                        _ if any == 0 => out.masks.truncate(start),
                        Some(span) if joins => span.blocks += 1,
                        _ => {
                            let primitive = out.primitives.len() as u32;
                            let masks = start as u32;
                            let sample = first as u32;
                            out.spans.push(Span {
                                corner: [x, y],
                                blocks: 1,
                                primitive,
                                masks,
                                sample,
                            });
                        }
                    }
                    joins = any != 0 && out.joins_blocks;
                }
            }
        }
    }

    fn primitive(&self, triangle: &Triangle, anchor: [u32; 2]) -> Primitive {
        let first = triangle.corners[0];
        let gradients = gradients(&triangle.corners);
        let [dx, dy] =
            [0, 1].map(|n| f64::from(anchor[n]) - f64::from(first.at[n]) / f64::from(SUBPIXELS));
        let [depth, reciprocal, second, third] = [0, 1, 2, 3].map(|n| {
            let [across, down] = gradients[n];
            [
                across,
                down,
                f64::from(first.values[n]) + across * dx + down * dy,
            ]
            .map(|it| it as f32)
        });
        let vertices = triangle
            .source
            .vertices
            .map(|vertex| vertex * self.layout.stride);
        let id = triangle.source.id;
        Primitive {
            anchor,
            depth,
            reciprocal,
            weights: [second, third],
            vertices,
            id,
            back: triangle.back.into(),
        }
    }
}

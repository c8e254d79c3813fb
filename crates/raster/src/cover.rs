//! Finds the blocks of a tile that each triangle covers, and lists them as spans.

use std::ops::Range;

use crate::edge::Edges;
use crate::setup::TILE;
use crate::triangle::{Facing, Interpolator, SUBPIXELS, Triangle};
use crate::{BLOCK_LANES, BLOCK_SIDE, Bins, Fragments, Primitive, Rasterizer, Span};

/// For each axis, the lanes of a block that lie in its first 0 to 4 columns, or rows.
const LANES_BEFORE: [[u16; 5]; 2] = [
    [0, 0x0505, 0x0f0f, 0x5f5f, 0xffff],
    [0, 0x0033, 0x00ff, 0x33ff, 0xffff],
];

/// A row of blocks that is wider than this is first narrowed to the triangle, which takes
/// divisions.
const WIDE_ROW: usize = 4 * BLOCK_SIDE as usize;

/// The lanes of a block that lie within a range of columns, for axis 0, or of rows. The block
/// starts at `first` along that axis.
fn lanes_within(axis: usize, first: u32, range: &Range<u32>) -> u16 {
    let before = |end: u32| LANES_BEFORE[axis][end.saturating_sub(first).min(BLOCK_SIDE) as usize];
    before(range.end) & !before(range.start)
}

/// The first column, or row, of the block that holds a pixel.
fn block_start(pixel: u32) -> u32 {
    pixel / BLOCK_SIDE * BLOCK_SIDE
}

/// Moves the blocks of a shape's pieces to `out`, as those of its next primitive. Blocks at the
/// same place become one. Each of the pieces' spans must be a single block.
fn merge_pieces(pieces: &mut Fragments, out: &mut Fragments) {
    let primitive = out.primitives.len() as u32;
    pieces
        .spans
        .sort_by_key(|span| [span.corner[1], span.corner[0]]);
    for same_place in pieces.spans.chunk_by(|a, b| a.corner == b.corner) {
        let corner = same_place[0].corner;
        let masks = out.masks.len() as u32;
        for sample in 0..out.masks_per_block {
            let own_masks = same_place
                .iter()
                .map(|span| pieces.masks[span.masks as usize + sample]);
            out.masks.push(own_masks.fold(0, |all, mask| all | mask));
        }
        let ends_here = |span: &Span| {
            let [column, row] = span.corner;
            span.primitive == primitive && [column + span.blocks * BLOCK_SIDE, row] == corner
        };
        match out.spans.last_mut() {
            Some(span) if out.joins_blocks && ends_here(span) => span.blocks += 1,
            _ => out.spans.push(Span {
                corner,
                blocks: 1,
                primitive,
                masks,
                sample: 0,
            }),
        }
    }
    pieces.clear();
}

impl Rasterizer<'_> {
    /// The most spans and masks that one triangle adds in a tile.
    pub fn most_for_triangle(&self) -> usize {
        (TILE[0] * TILE[1] / BLOCK_LANES) as usize * self.sample_positions.len()
    }

    /// Empty lists.
    pub fn fragments(&self) -> Fragments {
        Fragments {
            spans: Vec::new(),
            masks: Vec::new(),
            primitives: Vec::new(),
            joins_blocks: false,
            per_sample: self.per_sample,
            masks_per_block: if self.per_sample {
                1
            } else {
                self.sample_positions.len()
            },
        }
    }

    /// The column and the row of each tile in a row that some triangle touches.
    pub fn tiles(&self, bins: &[Bins]) -> Vec<[u32; 2]> {
        let [columns, rows] = &self.area;
        let mut tiles = Vec::new();
        for row in 0..rows.end.div_ceil(TILE[1]) {
            if bins.iter().any(|bins| !bins.rows[row as usize].is_empty()) {
                let columns = columns.start / TILE[0]..columns.end.div_ceil(TILE[0]);
                tiles.extend(columns.map(|column| [column, row]));
            }
        }
        tiles
    }

    /// About how many pixels the triangles cover, counting each as no less than a block.
    pub fn pixels(bins: &[Bins]) -> u64 {
        let estimate = |triangle: &Triangle| {
            let [columns, rows] = &triangle.bounds;
            (columns.len() * rows.len() / 2) as u64 + u64::from(BLOCK_LANES)
        };
        bins.iter()
            .flat_map(|bins| &bins.triangles)
            .map(estimate)
            .sum()
    }

    /// Adds what each primitive covers in a tile to `out`. After each it shows `out` to `added`,
    /// which may empty it.
    pub fn rasterize<E>(
        &self,
        bins: &[Bins],
        tile: [u32; 2],
        out: &mut Fragments,
        mut added: impl FnMut(&mut Fragments) -> Result<(), E>,
    ) -> Result<(), E> {
        let area = [0, 1].map(|axis| tile[axis] * TILE[axis]..(tile[axis] + 1) * TILE[axis]);
        let mut of_pieces = self.fragments();
        for Bins { triangles, rows } in bins {
            let lead_of =
                |index: u32| index.wrapping_add_signed(triangles[index as usize].to_lead.into());
            for pieces in rows[tile[1] as usize].chunk_by(|&a, &b| lead_of(a) == lead_of(b)) {
                let spans_before = out.spans.len();
                if let [only] = *pieces {
                    self.cover(&triangles[only as usize], &area, out);
                } else {
                    for &piece in pieces {
                        self.cover(&triangles[piece as usize], &area, &mut of_pieces);
                    }
                    merge_pieces(&mut of_pieces, out);
                }
                if out.spans.len() > spans_before {
                    let lead = &triangles[lead_of(pieces[0]) as usize];
                    out.primitives.push(self.primitive(lead, &area));
                    added(out)?;
                }
            }
        }
        Ok(())
    }

    /// Adds what a triangle covers of a tile's pixels, as spans of the next primitive.
    fn cover(&self, triangle: &Triangle, tile: &[Range<u32>; 2], out: &mut Fragments) {
        let [columns, rows] = [0, 1].map(|axis| {
            let Range { start, end } = triangle.bounds[axis];
            tile[axis].start.max(start.into())..tile[axis].end.min(end.into())
        });
        if columns.is_empty() {
            return;
        }
        let edges = Edges::new(triangle, self.sample_positions);
        for row in (block_start(rows.start)..rows.end).step_by(BLOCK_SIDE as usize) {
            let mut blocks = block_start(columns.start)..columns.end;
            if blocks.len() > WIDE_ROW {
                blocks = edges.narrow(row, blocks);
            }
            let block_row = BlockRow {
                row,
                blocks,
                columns: &columns,
                lanes: lanes_within(1, row, &rows),
            };
            // This is one pass for all samples, or one for each if they are shaded apart.
            for first in (0..self.sample_positions.len()).step_by(out.masks_per_block) {
                self.cover_row(&edges, &block_row, first..first + out.masks_per_block, out);
            }
        }
    }

    /// Adds the blocks of a row that have any of `samples` inside a triangle.
    #[inline]
    fn cover_row(
        &self,
        edges: &Edges,
        row: &BlockRow<'_>,
        samples: Range<usize>,
        out: &mut Fragments,
    ) {
        let mut continues_span = false;
        for column in row.blocks.clone().step_by(BLOCK_SIDE as usize) {
            let corner = [column, row.row];
            let block = edges.at_block(corner);
            let drawable = row.lanes & lanes_within(0, column, row.columns);
            let first_mask = out.masks.len();
            let mut covered = 0;
            for sample in samples.clone() {
                let is_enabled = self.state.sample_mask >> sample & 1 != 0;
                let mask = if is_enabled {
                    drawable & block.lanes_inside(sample)
                } else {
                    0
                };
                out.masks.push(mask);
                covered |= mask;
            }
            match out.spans.last_mut() {
                _ if covered == 0 => out.masks.truncate(first_mask),
                Some(span) if continues_span => span.blocks += 1,
                _ => out.spans.push(Span {
                    corner,
                    blocks: 1,
                    primitive: out.primitives.len() as u32,
                    masks: first_mask as u32,
                    sample: samples.start as u32,
                }),
            }
            continues_span = covered != 0 && out.joins_blocks;
        }
    }

    /// What interpolation needs of a triangle, within a tile.
    fn primitive(&self, triangle: &Triangle, tile: &[Range<u32>; 2]) -> Primitive {
        // An anchor near the pixels keeps the planes precise. It does not depend on the scissor, so
        // that the scissor changes no value.
        let anchor = [0, 1].map(|axis| {
            let [a, b, c] = triangle.corners.map(|corner| corner.at[axis]);
            (a.min(b).min(c) / SUBPIXELS).max(tile[axis].start as i32) as u32
        });
        let interpolator = Interpolator::new(&triangle.corners);
        let source = triangle.source;
        Primitive {
            anchor,
            depth: interpolator.plane(anchor, |corner| corner.depth),
            reciprocal: interpolator.plane(anchor, |corner| corner.reciprocal_w),
            weights: [0, 1].map(|n| interpolator.plane(anchor, |corner| corner.weights[n])),
            vertices: source.vertices.map(|vertex| vertex * self.layout.stride),
            id: source.id,
            back: u32::from(triangle.facing == Facing::Back),
        }
    }
}

/// A row of blocks that a triangle may cover.
struct BlockRow<'a> {
    /// Its first row of pixels.
    row: u32,
    /// The columns over which its blocks start.
    blocks: Range<u32>,
    /// The columns that may be drawn to, and the lanes that are in rows which may.
    columns: &'a Range<u32>,
    lanes: u16,
}

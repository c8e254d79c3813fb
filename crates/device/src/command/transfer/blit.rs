//! Blits: copies that scale, mirror, filter and convert, as Vulkan's "Image Copies with Scaling"
//! defines them.
//!
//! The filter is separable, so the source coordinates and weights are worked out once for each axis.

use std::ops::Range;

use spirula_image::{Color, Filter, Texel};

use crate::command::{ImageView, TexelBox};

/// One side of a blit.
#[derive(Clone, Debug, PartialEq)]
pub struct BlitRegion {
    /// One aspect of some layers of one level.
    pub image: ImageView,
    /// Two opposite corners of the box. Swapping them along an axis mirrors the image.
    pub corners: [[i32; 3]; 2],
}

impl BlitRegion {
    /// The region along one axis. Layers are blitted one to one, so they are treated as slices.
    fn span(&self, axis: usize) -> Span {
        let view = &self.image.view;
        let scale = if axis == 2 { view.layers } else { 1 };
        let [start, end] = self.corners.map(|corner| corner[axis]);
        Span {
            start: f64::from(start) * f64::from(scale),
            end: f64::from(end) * f64::from(scale),
            image_size: view.extent()[axis] * scale,
        }
    }
}

/// The edges of a region along one axis. `end` is below `start` if the region is mirrored.
struct Span {
    start: f64,
    end: f64,
    image_size: u32,
}

impl Span {
    /// The texels of the image that it covers.
    fn texels(&self) -> Range<u32> {
        let end = (self.start.max(self.end) as u32).min(self.image_size);
        (self.start.min(self.end) as u32).min(end)..end
    }
}

/// A coordinate in the source, and how much its texels count.
#[derive(Clone, Copy)]
struct Tap {
    coordinate: u32,
    weight: f64,
}

/// The two taps of each texel of the destination along one axis. With the nearest filter, the
/// second has no weight.
fn taps(source: &Span, destination: &Span, filter: Filter) -> Vec<[Tap; 2]> {
    let scale = (source.end - source.start) / (destination.end - destination.start);
    let tap = |position: f64, weight: f64| Tap {
        coordinate: (position as u32).min(source.image_size.saturating_sub(1)),
        weight,
    };
    let taps_of = |texel: u32| {
        let centre = (f64::from(texel) + 0.5 - destination.start) * scale + source.start;
        let position = match filter {
            Filter::Linear => centre - 0.5,
            Filter::Nearest => centre.floor(),
        };
        let before = position.floor();
        let fraction = position - before;
        [tap(before, 1.0 - fraction), tap(before + 1.0, fraction)]
    };
    destination.texels().map(taps_of).collect()
}

/// The part of a row of the source that some taps reach, and how much the row counts.
struct SourceRow {
    bytes: Vec<u8>,
    weight: f64,
}

pub(super) fn blit(source: &BlitRegion, destination: &BlitRegion, filter: Filter) {
    let [column_taps, row_taps, slice_taps] =
        [0, 1, 2].map(|axis| taps(&source.span(axis), &destination.span(axis), filter));
    let source_columns = column_taps.iter().flatten().map(|tap| tap.coordinate);
    let Some(left) = source_columns.clone().min() else {
        return;
    };
    let Some(right) = source_columns.max() else {
        return;
    };
    let source_texel = source.image.view.texel();
    let destination_texel = destination.image.view.texel();

    let area: TexelBox = [0, 1, 2].map(|axis| destination.span(axis).texels());
    let mut destination_rows = destination.image.rows(&area, 0);
    let mut output = Vec::new();
    for slices in &slice_taps {
        for (rows, destination_row) in row_taps.iter().zip(&mut destination_rows) {
            let inputs = read_rows(&source.image, left..right + 1, rows, slices);
            // The row is read first, since its other aspect must stay as it is.
            output.resize(destination_row.len(), 0);
            destination_row.copy_to(&mut output);
            let results = output.chunks_exact_mut(destination_texel.bytes as usize);
            for (columns, result) in column_taps.iter().zip(results) {
                let color = weighted_sum(source_texel, &inputs, columns, left);
                destination_texel.encode(color, result);
            }
            destination_row.overwrite(&output);
        }
    }
}

/// Reads some columns of the source's rows that have any weight: at most two in each of two slices.
fn read_rows(
    image: &ImageView,
    columns: Range<u32>,
    rows: &[Tap; 2],
    slices: &[Tap; 2],
) -> Vec<SourceRow> {
    let mut inputs = Vec::new();
    for slice in slices.iter().filter(|tap| tap.weight > 0.0) {
        for row in rows.iter().filter(|tap| tap.weight > 0.0) {
            let [y, z] = [row.coordinate, slice.coordinate];
            for memory in image.rows(&[columns.clone(), y..y + 1, z..z + 1], 0) {
                let mut bytes = vec![0; memory.len()];
                memory.copy_to(&mut bytes);
                inputs.push(SourceRow {
                    bytes,
                    weight: row.weight * slice.weight,
                });
            }
        }
    }
    inputs
}

/// Filters one texel. The `rows` start at the source's column `left`.
fn weighted_sum(texel: &Texel, rows: &[SourceRow], columns: &[Tap; 2], left: u32) -> Color {
    // Adding to negative zero keeps the sign of a zero.
    let mut sums = [-0.0; 4];
    for row in rows {
        for column in columns.iter().filter(|tap| tap.weight > 0.0) {
            let offset = (column.coordinate - left) as usize * texel.bytes as usize;
            let weight = column.weight * row.weight;
            for (sum, channel) in sums.iter_mut().zip(texel.decode(&row.bytes[offset..])) {
                *sum += weight * channel;
            }
        }
    }
    sums
}

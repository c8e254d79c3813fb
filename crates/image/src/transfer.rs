//! Clears and resolves. Each works on a box of a view's first level: columns, rows, and the view's own layers or slices.
//! What lies outside the view or its bytes is left alone.

use std::ops::Range;

use crate::{Aspect, Color, Numeric, View};

impl View {
    /// The bytes of each row of a box, in one sample.
    fn rows(
        self,
        [xs, ys, zs]: [Range<u32>; 3],
        sample: u32,
    ) -> impl Iterator<Item = Range<usize>> {
        let image = self.image;
        let level = self.base_level;
        let [width, height, _] = self.extent();
        let bytes = u64::from(image.format.bytes());
        let pitch = image.row_bytes(level);
        let [start, end] = [xs.start.min(xs.end), xs.end].map(|x| u64::from(x.min(width)) * bytes);
        (zs.start..zs.end.min(image.level_layers(level) - self.base_layer)).flat_map(move |z| {
            let plane = image.offset(level, self.base_layer + z)
                + image.plane_bytes(level) * u64::from(sample);
            let rows = (ys.start..ys.end.min(height)).map(move |y| plane + u64::from(y) * pitch);
            rows.map(move |row| (row + start) as usize..(row + end) as usize)
        })
    }

    /// All of its first level, as a box.
    pub fn whole(&self) -> [Range<u32>; 3] {
        let [width, height, depth] = self.extent();
        [
            0..width,
            0..height,
            0..if self.base_layer == 0 && self.layers == 1 {
                depth
            } else {
                self.layers
            },
        ]
    }

    /// Gives every sample of a box one value, in the view's aspect only. `bytes` are the whole image's.
    pub fn clear(&self, bytes: &mut [u8], area: [Range<u32>; 3], value: Color) {
        // Encoded over zeros and over ones, a texel differs in just the bits of other aspects.
        let [pattern, kept] = [0, 0xff].map(|byte| {
            let mut texel = vec![byte; self.image.format.bytes() as usize];
            self.texel().encode(value, &mut texel);
            texel.repeat(area[0].len().min(self.extent()[0] as usize))
        });
        let is_shared = [Aspect::Depth, Aspect::Stencil]
            .iter()
            .all(|&it| self.image.format.aspect(it).is_some());
        for row in (0..self.image.samples).flat_map(|sample| self.rows(area.clone(), sample)) {
            match bytes.get_mut(row) {
                Some(row) if is_shared => row
                    .iter_mut()
                    .zip(pattern.iter().zip(&kept))
                    .for_each(|(byte, (new, kept))| *byte = *byte & kept | new),
                Some(row) => row.copy_from_slice(&pattern[..row.len()]),
                None => {}
            }
        }
    }

    /// Resolves a box of this view into one of the same size that starts at `corner` of `target`, which has the same
    /// format. Colours are averaged; integers, depth and stencil come from the first sample.
    pub fn resolve(
        &self,
        bytes: &[u8],
        area: [Range<u32>; 3],
        target: &View,
        out: &mut [u8],
        corner: [u32; 3],
    ) {
        let texel = self.texel();
        let size = self.texel().bytes as usize;
        let plane = self.image.plane_bytes(self.base_level);
        let averages = self.aspect == Aspect::Color && !texel.numeric().is_integer();
        let samples = if averages { self.image.samples } else { 1 };
        let is_bytes = texel
            .channels
            .iter()
            .flatten()
            .all(|it| (it.bits, it.numeric) == (8, Numeric::Unorm));
        let moved = [0, 1, 2].map(|n| corner[n]..corner[n].saturating_add(area[n].len() as u32));
        let mut sums = Vec::new();
        for (from, to) in self.rows(area, 0).zip(target.rows(moved, 0)) {
            let row = |sample: u32| {
                bytes
                    .get(from.start + (plane * u64::from(sample)) as usize..)?
                    .get(..from.len())
            };
            let Some(rows) = (0..samples).map(row).collect::<Option<Vec<_>>>() else {
                continue;
            };
            let Some(out) = out.get_mut(to) else {
                continue;
            };
            if averages && is_bytes {
                sums.clear();
                sums.resize(from.len(), samples as u16 / 2);
                rows.iter().for_each(|row| {
                    sums.iter_mut()
                        .zip(*row)
                        .for_each(|(sum, &byte)| *sum += u16::from(byte))
                });
                out.iter_mut()
                    .zip(&sums)
                    .for_each(|(byte, sum)| *byte = (sum >> samples.ilog2()) as u8);
                continue;
            }
            for (at, out) in (0..from.len())
                .step_by(size)
                .zip(out.chunks_exact_mut(size))
            {
                if averages {
                    let colors = rows.iter().map(|row| texel.decode(&row[at..]));
                    let sum = colors.fold([0.0; 4], |sum, color| {
                        std::array::from_fn(|n| sum[n] + color[n])
                    });
                    texel.encode(sum.map(|sum| sum / f64::from(samples)), out);
                } else {
                    texel
                        .channels
                        .iter()
                        .flatten()
                        .for_each(|channel| channel.set(out, channel.get(&rows[0][at..])));
                }
            }
        }
    }
}

//! An image's smaller levels, made from its first.

use std::ops::Range;

use crate::{Color, Image};

impl Image {
    /// As many levels as an image of its size can have.
    pub fn most_levels(&self) -> u32 {
        self.extent.into_iter().fold(1, u32::max).ilog2() + 1
    }

    /// Fills each level after the first from the one before it, in the first aspect and the first
    /// sample. `bytes` are the whole image's.
    ///
    /// A texel becomes the mean of those that it covers. Integers are not averaged: the first is
    /// taken.
    pub fn fill_levels(&self, bytes: &mut [u8]) {
        for level in 1..self.levels {
            let larger = self.level_texels(level - 1);
            let own = self.level_texels(level);
            for place in places(own.map(|count| 0..count)) {
                let covered = [0, 1, 2].map(|axis| {
                    let in_larger = |at: u32| at * larger[axis] / own[axis];
                    in_larger(place[axis])..in_larger(place[axis] + 1)
                });
                let color = self.mean(bytes, level - 1, covered);
                self.format
                    .texel()
                    .encode(color, &mut bytes[self.texel_bytes(level, place)]);
            }
        }
    }

    /// How many columns a level has, how many rows, and how many layers or slices.
    fn level_texels(&self, level: u32) -> [u32; 3] {
        let [width, height, _] = self.level_extent(level);
        [width, height, self.level_layers(level)]
    }

    /// The mean of a box of texels, or its first if they are integers.
    fn mean(&self, bytes: &[u8], level: u32, texels: [Range<u32>; 3]) -> Color {
        let texel = self.format.texel();
        let mut sum = [0.0; 4];
        let mut count = 0.0;
        for place in places(texels) {
            let color = texel.decode(&bytes[self.texel_bytes(level, place)]);
            if texel.numeric().is_integer() {
                return color;
            }
            sum = std::array::from_fn(|n| sum[n] + color[n]);
            count += 1.0;
        }
        sum.map(|sum| sum / count)
    }
}

/// Every place in a box, row by row.
fn places([columns, rows, planes]: [Range<u32>; 3]) -> impl Iterator<Item = [u32; 3]> {
    let rows = planes.flat_map(move |z| rows.clone().map(move |y| [y, z]));
    rows.flat_map(move |[y, z]| columns.clone().map(move |x| [x, y, z]))
}

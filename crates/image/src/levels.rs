//! An image's smaller levels, made from its first.

use crate::Image;

impl Image {
    /// As many levels as an image of its size can have.
    pub fn most_levels(&self) -> u32 {
        self.extent.into_iter().fold(1, u32::max).ilog2() + 1
    }

    /// Makes each texel of each level but the first the mean of those that it covers in the level before, in the first
    /// aspect and the first sample. Integers are not averaged: the first is taken. `bytes` are the whole image's.
    pub fn fill_levels(&self, bytes: &mut [u8]) {
        let texel = self.format.texel();
        for level in 1..self.levels {
            let [from, to] = [level - 1, level].map(|level| {
                let [width, height, _] = self.level_extent(level);
                [width, height, self.level_layers(level)]
            });
            for place in cells(to.map(|length| 0..length)) {
                let covered =
                    [0, 1, 2].map(|n| place[n] * from[n] / to[n]..(place[n] + 1) * from[n] / to[n]);
                let covered = cells(covered).take(if texel.numeric().is_integer() {
                    1
                } else {
                    usize::MAX
                });
                let colors =
                    covered.map(|source| texel.decode(&bytes[self.texel_bytes(level - 1, source)]));
                let (sum, count) = colors.fold(([0.0; 4], 0.0), |(sum, count), color| {
                    (std::array::from_fn(|n| sum[n] + color[n]), count + 1.0)
                });
                texel.encode(
                    sum.map(|sum| sum / count),
                    &mut bytes[self.texel_bytes(level, place)],
                );
            }
        }
    }
}

fn cells([xs, ys, zs]: [std::ops::Range<u32>; 3]) -> impl Iterator<Item = [u32; 3]> {
    zs.flat_map(move |z| ys.clone().map(move |y| (y, z)))
        .flat_map(move |(y, z)| xs.clone().map(move |x| [x, y, z]))
}

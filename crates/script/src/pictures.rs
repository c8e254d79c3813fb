//! A failed expectation about an image, as pictures.

use spirula_data::Picture;
use spirula_image::{Format, Image};

use crate::command::{BufferId, Check};
use crate::expect::{self, Named};

/// An expectation about an image that has failed.
#[derive(Clone, Copy)]
pub struct Mismatch<'m> {
    pub(crate) buffer: Named<'m>,
    pub(crate) image: Image,
    pub(crate) check: &'m Check,
    pub(crate) others: &'m dyn Fn(BufferId) -> Named<'m>,
    /// The expectation's line in the script.
    pub line: u32,
}

impl Mismatch<'_> {
    /// What was found, what was expected, and their difference; unless the two do not even have the same size.
    ///
    /// Where a rectangle was to have one colour, the expected picture is the found one with that painted in. The
    /// difference is black where the two agree, and goes from red through yellow to white as they part.
    pub fn pictures(&self) -> Option<[Picture; 3]> {
        let image = Image {
            levels: 1,
            ..self.image
        };
        let texel = self.image.format.texel();
        let first_level =
            |buffer: Named<'_>| Some(buffer.bytes.get(..image.bytes() as usize)?.to_vec());
        let found = first_level(self.buffer).filter(|bytes| !bytes.is_empty())?;
        let size = texel.bytes as usize;
        let expected = match *self.check {
            Check::Colour {
                region,
                ref tolerances,
                ref expected,
            } => {
                let mut painted = found.clone();
                for [x, y] in region.texels(&image)? {
                    let bytes = &mut painted[image.texel_bytes(0, [x, y, 0])];
                    let mut color = texel.decode(bytes);
                    if !expect::is_colour(texel, color, expected, tolerances) {
                        color[..expected.len()].copy_from_slice(expected);
                        texel.encode(color, bytes);
                    }
                }
                painted
            }
            Check::Same(other) | Check::MeanSquare(other, _) | Check::Histogram(other, _) => {
                first_level((self.others)(other))?
            }
            Check::Values { .. } => return None,
        };
        let distances = found.chunks(size).zip(expected.chunks(size)).map(|(a, b)| {
            let distances = texel
                .decode(a)
                .into_iter()
                .zip(texel.decode(b))
                .map(|(a, b)| (a - b).abs());
            (a != b).then(|| {
                distances.fold(0.0, f64::max)
                    / if texel.numeric().is_integer() {
                        255.0
                    } else {
                        1.0
                    }
            })
        });
        let heat = |distance: f64| {
            [
                255,
                (distance * 510.0) as u8,
                (distance * 510.0 - 255.0) as u8,
                255,
            ]
        };
        let bytes = distances
            .flat_map(|distance| distance.map_or([0, 0, 0, 255], heat))
            .collect();
        let difference = Picture {
            image: Image {
                format: Format::R8G8B8A8_UNORM,
                ..image
            },
            bytes,
        };
        Some([
            Picture {
                image,
                bytes: found,
            },
            Picture {
                image,
                bytes: expected,
            },
            difference,
        ])
    }
}

//! A failed expectation about an image, as pictures.

use spirula_data::Picture;
use spirula_image::{Format, Image, Texel};

use super::is_color;
use crate::program::{Expectation, Region, Tolerance};
use crate::run::Buffer;

/// An expectation about an image that has failed.
#[derive(Clone, Copy)]
pub struct Mismatch<'m> {
    pub(crate) buffer: &'m Buffer,
    pub(crate) image: Image,
    pub(crate) expectation: &'m Expectation,
    /// All of the script's buffers.
    pub(crate) buffers: &'m [Buffer],
    /// The expectation's line in the script.
    pub line: u32,
}

impl Mismatch<'_> {
    /// What was found, what was expected, and their difference. There are none if the two do not
    /// even have the same size.
    ///
    /// Where a rectangle was to have one colour, the expected picture is the found one with that
    /// painted in. The difference is black where the two agree, and goes from red through yellow to
    /// white as they part.
    pub fn pictures(&self) -> Option<[Picture; 3]> {
        let image = Image {
            levels: 1,
            ..self.image
        };
        let first_level = |buffer: &Buffer| {
            let bytes = buffer.memory.part(0..image.bytes())?.to_vec();
            Some(Picture { image, bytes })
        };
        let found = first_level(self.buffer).filter(|picture| !picture.bytes.is_empty())?;
        let expected = match *self.expectation {
            Expectation::Color {
                region,
                ref tolerances,
                ref expected,
            } => painted(&found, region, expected, tolerances)?,
            Expectation::SameAs(other)
            | Expectation::MeanSquare { other, .. }
            | Expectation::Histogram { other, .. } => first_level(&self.buffers[other])?,
            Expectation::Values { .. } => return None,
        };
        let difference = difference(&found, &expected);
        Some([found, expected, difference])
    }
}

/// A copy of a picture, in which the texels of a region that are not of a colour are given it.
fn painted(
    found: &Picture,
    region: Region,
    color: &[f64],
    tolerances: &[Tolerance],
) -> Option<Picture> {
    let image = found.image;
    let texel = image.format.texel();
    let mut bytes = found.bytes.clone();
    let [columns, rows] = region.within(&image)?;
    for y in rows {
        for x in columns.clone() {
            let encoded = &mut bytes[image.texel_bytes(0, [x, y, 0])];
            let mut channels = texel.decode(encoded);
            if !is_color(texel, channels, color, tolerances) {
                channels[..color.len()].copy_from_slice(color);
                texel.encode(channels, encoded);
            }
        }
    }
    Some(Picture { image, bytes })
}

fn difference(found: &Picture, expected: &Picture) -> Picture {
    let texel = found.image.format.texel();
    let size = texel.bytes as usize;
    let pairs = found.bytes.chunks(size).zip(expected.bytes.chunks(size));
    let pixels = pairs.flat_map(|(found, expected)| heat(texel, found, expected));
    Picture {
        image: Image {
            format: Format::R8G8B8A8_UNORM,
            ..found.image
        },
        bytes: pixels.collect(),
    }
}

/// The colour that shows how far apart two texels are, in the channel where they differ most.
fn heat(texel: &Texel, found: &[u8], expected: &[u8]) -> [u8; 4] {
    if found == expected {
        return [0, 0, 0, 255];
    }
    let channels = texel.decode(found).into_iter().zip(texel.decode(expected));
    let greatest = channels
        .map(|(found, expected)| (found - expected).abs())
        .fold(0.0, f64::max);
    let full_scale = if texel.numeric().is_integer() {
        255.0
    } else {
        1.0
    };
    // Green rises over the first half of the scale, and blue over the second. The casts saturate.
    let level = greatest / full_scale * 510.0;
    [255, level as u8, (level - 255.0) as u8, 255]
}

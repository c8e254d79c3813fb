//! Images as PNG files.
//!
//! No colour space is converted in either direction: a byte of the file is a byte of an 8-bit format, sRGB or not. A
//! fraction of the file's range is that number in a normalised or a float format, and an integer format holds the
//! file's own integers.

use std::io::{self, Cursor, Write};
use std::path::Path;

use png::{BitDepth, ColorType, Transformations};
use spirula_binary::{Diagnostic, Result};
use spirula_image::{Format, Image, Numeric, Texel};

use crate::file;

/// The first level of an image.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Picture {
    /// Its format and size.
    pub image: Image,
    /// Its texels.
    pub bytes: Vec<u8>,
}

impl Picture {
    /// Reads a PNG file, by default as `R8G8B8A8_UNORM`, or as `R16G16B16A16_UNORM` if it has 16 bits.
    pub fn open(path: &Path, format: Option<Format>) -> Result<Self> {
        Self::from_png(&file::read(path)?, format).map_err(|mut error| {
            error.message = format!("in `{}`, {}", path.display(), error.message);
            error
        })
    }

    /// As [`open`](Self::open), from the file's bytes.
    pub fn from_png(file: &[u8], format: Option<Format>) -> Result<Self> {
        let invalid =
            |error| Diagnostic::error("invalid-data", format!("the PNG cannot be read: {error}"));
        let mut decoder = png::Decoder::new(Cursor::new(file));
        decoder.set_transformations(Transformations::EXPAND);
        let mut reader = decoder.read_info().map_err(invalid)?;
        if let Some(length) = reader
            .info()
            .palette
            .as_ref()
            .map(|it| it.len())
            .filter(|it| it % 3 != 0 || *it > 768)
        {
            let message = format!(
                "the PNG's palette has {length} bytes, and not 3 for each of at most 256 colours"
            );
            return Err(Diagnostic::error("invalid-data", message));
        }
        let (width, height) = reader.info().size();
        let (color, depth) = reader.output_color_type();
        let size = if depth == BitDepth::Sixteen { 2 } else { 1 };
        let own = if size == 2 {
            Format::from_name("R16G16B16A16_UNORM")
        } else {
            None
        };
        let image = Image::new(format.or(own).unwrap_or_default(), [width, height, 1]);
        image.check()?;
        // Deflate packs about 1,000 to 1 at best, so a short file that claims more is refused before memory is taken.
        if u64::from(width) * u64::from(height) / 8 > file.len() as u64 * 1100 {
            return Err(Diagnostic::error(
                "invalid-data",
                format!("the PNG is too short for {width} x {height}"),
            ));
        }
        let mut pixels = vec![0; width as usize * height as usize * color.samples() * size];
        reader.next_frame(&mut pixels).map_err(invalid)?;

        let sources = match color {
            ColorType::Grayscale => [0, 0, 0, 4],
            ColorType::GrayscaleAlpha => [0, 0, 0, 1],
            _ => [0, 1, 2, 3],
        };
        let texel = stored(image.format);
        let greatest = (1 << (8 * size)) - 1;
        let unit = if is_whole(&texel) {
            1.0
        } else {
            f64::from(greatest)
        };
        let mut bytes = vec![0; image.bytes() as usize];
        let is_same = size == 1 && is_rgba8(&texel);
        for (pixel, out) in pixels
            .chunks(color.samples() * size)
            .zip(bytes.chunks_mut(texel.bytes as usize))
        {
            let number = |bytes: &[u8]| {
                bytes
                    .iter()
                    .fold(0, |number, &byte| number << 8 | u32::from(byte))
            };
            let values =
                sources.map(|n| pixel.get(n * size..(n + 1) * size).map_or(greatest, number));
            if is_same {
                out.copy_from_slice(&values.map(|value| value as u8));
            } else {
                texel.encode(values.map(|value| f64::from(value) / unit), out);
            }
        }
        Ok(Self { image, bytes })
    }

    /// It as a PNG file.
    pub fn to_png(&self) -> Vec<u8> {
        let mut file = Vec::new();
        // Only a picture with no texels fails, and has no file.
        write_png(&mut file, &self.image, &self.bytes).map_or(Vec::new(), |()| file)
    }
}

/// Writes the first level of an image, with its layers, slices and samples below one another.
///
/// One channel is grey. Integers and normalised numbers of more than 8 bits get 16, and all else gets 8.
pub fn write_png(out: &mut dyn Write, image: &Image, bytes: &[u8]) -> io::Result<()> {
    let texel = stored(image.format);
    let (color, components) = match texel.channels.map(|channel| channel.is_some()) {
        [true, false, false, false] => (ColorType::Grayscale, 1),
        [.., false] => (ColorType::Rgb, 3),
        _ => (ColorType::Rgba, 4),
    };
    let is_float = matches!(texel.numeric(), Numeric::Sfloat | Numeric::Ufloat);
    let is_deep = !is_float
        && texel
            .channels
            .iter()
            .flatten()
            .any(|channel| channel.bits > 8);
    let (size, greatest) = if is_deep { (2, 65535.0) } else { (1, 255.0) };
    let unit = if is_whole(&texel) { 1.0 } else { greatest };

    let mut encoder = png::Encoder::new(
        out,
        image.extent[0],
        image.extent[1] * image.level_layers(0) * image.samples,
    );
    encoder.set_color(color);
    encoder.set_depth(if is_deep {
        BitDepth::Sixteen
    } else {
        BitDepth::Eight
    });
    let mut writer = encoder.write_header()?;
    let mut rows = writer.stream_writer()?;
    let mut pixels = Vec::new();
    for row in bytes[..image.offset(1, 0) as usize].chunks(image.row_bytes(0) as usize) {
        if is_rgba8(&texel) {
            rows.write_all(row)?;
            continue;
        }
        pixels.clear();
        for value in row
            .chunks(texel.bytes as usize)
            .flat_map(|it| texel.decode(it).into_iter().take(components))
        {
            pixels.extend(
                &((value * unit).round().clamp(0.0, greatest) as u16).to_be_bytes()[2 - size..],
            );
        }
        rows.write_all(&pixels)?;
    }
    rows.finish()?;
    Ok(writer.finish()?)
}

/// A format's channels, with sRGB taken as it is stored.
fn stored(format: Format) -> Texel {
    let mut texel = *format.texel();
    for channel in texel
        .channels
        .iter_mut()
        .flatten()
        .filter(|channel| channel.numeric == Numeric::Srgb)
    {
        channel.numeric = Numeric::Unorm;
    }
    texel
}

fn is_whole(texel: &Texel) -> bool {
    matches!(
        texel.numeric(),
        Numeric::Uint | Numeric::Sint | Numeric::Uscaled | Numeric::Sscaled
    )
}

fn is_rgba8(texel: &Texel) -> bool {
    texel == Format::R8G8B8A8_UNORM.texel()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unsigned_formats_survive_a_file() {
        let mut rng = fastrand::Rng::with_seed(1);
        let fits = |format: &Format| {
            let fits = |it: &spirula_image::Channel| it.bits <= 16 && !it.numeric.has_sign();
            format.texel().channels.iter().flatten().all(fits) && !format.name().contains("FLOAT")
        };
        for format in Format::all().filter(fits) {
            let image = Image::new(format, [5, 3, 1]);
            let picture = Picture {
                image,
                bytes: Vec::from_iter((0..image.bytes()).map(|_| rng.u8(..))),
            };
            let colors = |it: &Picture| {
                Vec::from_iter(
                    it.bytes
                        .chunks(format.bytes() as usize)
                        .map(|texel| format.texel().decode(texel)),
                )
            };
            let read = Picture::from_png(&picture.to_png(), Some(format)).unwrap();
            assert_eq!(colors(&read), colors(&picture), "{format}");
        }
    }

    #[test]
    fn a_palette_has_whole_colours() {
        for length in [3, 4, 5, 768, 769, 771] {
            let mut file = Vec::new();
            let mut encoder = png::Encoder::new(&mut file, 1, 1);
            encoder.set_color(ColorType::Indexed);
            encoder.set_palette(vec![7; length]);
            encoder
                .write_header()
                .unwrap()
                .write_image_data(&[0])
                .unwrap();
            let read = Picture::from_png(&file, None)
                .map(|it| it.bytes)
                .map_err(|error| error.code.to_string());
            assert_eq!(
                read,
                if [3, 768].contains(&length) {
                    Ok(vec![7, 7, 7, 255])
                } else {
                    Err("invalid-data".into())
                }
            );
        }
    }

    #[test]
    fn floats_are_clamped_and_grey_is_spread() {
        let bytes = [-1.0_f32, 0.5, 7.0].map(f32::to_le_bytes).concat();
        let file = Picture {
            image: Image::new(Format::D32_SFLOAT, [3, 1, 1]),
            bytes,
        }
        .to_png();
        assert_eq!(
            Picture::from_png(&file, None).unwrap().bytes,
            [0, 0, 0, 255, 128, 128, 128, 255, 255, 255, 255, 255]
        );
        for length in 0..file.len() - 16 {
            assert_eq!(
                Picture::from_png(&file[..length], None).unwrap_err().code,
                "invalid-data"
            );
        }
    }
}

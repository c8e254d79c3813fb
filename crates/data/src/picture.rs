//! Images as PNG files.
//!
//! No colour space is converted in either direction: a byte of the file is a byte of an 8-bit
//! format, sRGB or not. A fraction of the file's range is that number in a normalised or a float
//! format, and an integer format holds the file's own integers.

use std::io::{self, Cursor, Write};
use std::path::Path;

use png::{BitDepth, ColorType, Transformations};
use spirula_binary::{Diagnostic, Result};
use spirula_image::{Format, Image, Numeric, Texel};

use crate::{Bytes, file, texels};

/// A palette has three bytes for each of at most 256 colours.
const MAX_PALETTE_BYTES: usize = 3 * 256;
/// Deflate packs a little over 1,000 bytes into one at best, and a byte holds at most 8 pixels.
const MAX_PIXELS_PER_FILE_BYTE: u64 = 8 * 1100;

/// The first level of an image.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Picture {
    /// Its format and size.
    pub image: Image,
    /// Its texels.
    pub bytes: Vec<u8>,
}

impl Picture {
    /// Reads a PNG file. The default format is `R8G8B8A8_UNORM`, or `R16G16B16A16_UNORM` for a file
    /// with 16 bits.
    pub fn open(path: &Path, format: Option<Format>) -> Result<Self> {
        Self::from_png(&file::read(path)?, format).map_err(|mut error| {
            error.message = format!("in `{}`, {}", path.display(), error.message);
            error
        })
    }

    /// As [`open`](Self::open), from the file's bytes.
    pub fn from_png(file: &[u8], format: Option<Format>) -> Result<Self> {
        let unreadable = |error| invalid_png(format!("the PNG cannot be read: {error}"));
        let mut decoder = png::Decoder::new(Cursor::new(file));
        decoder.set_transformations(Transformations::EXPAND);
        let mut reader = decoder.read_info().map_err(unreadable)?;
        check_palette(reader.info())?;

        let (color, depth) = reader.output_color_type();
        let pixel = PixelLayout { color, depth };
        let (width, height) = reader.info().size();
        let image = Image::new(format.unwrap_or(pixel.format()), [width, height, 1]);
        image.check()?;
        // A short file that claims a huge picture is refused before any memory is taken.
        let pixel_count = u64::from(width) * u64::from(height);
        if pixel_count > file.len() as u64 * MAX_PIXELS_PER_FILE_BYTE {
            let message = format!("the PNG is too short for {width} x {height}");
            return Err(invalid_png(message));
        }

        let mut pixels = vec![0; pixel_count as usize * pixel.bytes()];
        reader.next_frame(&mut pixels).map_err(unreadable)?;
        Ok(Self {
            image,
            bytes: pixel.to_texels(&pixels, &image),
        })
    }

    /// It as a PNG file. A picture with no texels cannot be one, and gives no bytes.
    pub fn to_png(&self) -> Vec<u8> {
        let mut file = Vec::new();
        match write_png(&mut file, &self.image, &self.bytes) {
            Ok(()) => file,
            Err(_) => Vec::new(),
        }
    }
}

fn invalid_png(message: String) -> Diagnostic {
    Diagnostic::error("invalid-data", message)
}

/// The decoder panics on a palette of another length.
fn check_palette(info: &png::Info<'_>) -> Result<()> {
    let length = info.palette.as_ref().map_or(0, |palette| palette.len());
    if length.is_multiple_of(3) && length <= MAX_PALETTE_BYTES {
        return Ok(());
    }
    Err(invalid_png(format!(
        "the PNG's palette has {length} bytes, and not 3 for each of at most 256 colours"
    )))
}

/// How a PNG stores a pixel: as one to four big-endian samples of 8 or 16 bits.
#[derive(Clone, Copy)]
struct PixelLayout {
    color: ColorType,
    depth: BitDepth,
}

impl PixelLayout {
    /// One channel is grey. Integers and normalised numbers of more than 8 bits get 16, and all
    /// else gets 8.
    fn for_texel(texel: &Texel) -> Self {
        let color = match texel.channels.map(|channel| channel.is_some()) {
            [true, false, false, false] => ColorType::Grayscale,
            [.., false] => ColorType::Rgb,
            _ => ColorType::Rgba,
        };
        let is_float = matches!(texel.numeric(), Numeric::Sfloat | Numeric::Ufloat);
        let mut channels = texel.channels.iter().flatten();
        let depth = if !is_float && channels.any(|channel| channel.bits > 8) {
            BitDepth::Sixteen
        } else {
            BitDepth::Eight
        };
        Self { color, depth }
    }

    fn sample_bytes(self) -> usize {
        if self.depth == BitDepth::Sixteen {
            2
        } else {
            1
        }
    }

    fn bytes(self) -> usize {
        self.color.samples() * self.sample_bytes()
    }

    fn greatest_sample(self) -> u32 {
        (1 << (8 * self.sample_bytes())) - 1
    }

    /// The format that loses nothing of such a pixel.
    fn format(self) -> Format {
        match self.depth {
            BitDepth::Sixteen => Format::from_name("R16G16B16A16_UNORM").unwrap_or_default(),
            _ => Format::R8G8B8A8_UNORM,
        }
    }

    /// The sample that stands for the value 1 in a texel.
    fn unit(self, texel: &Texel) -> f64 {
        match texel.numeric() {
            Numeric::Uint | Numeric::Sint | Numeric::Uscaled | Numeric::Sscaled => 1.0,
            _ => self.greatest_sample().into(),
        }
    }

    /// A pixel's red, green, blue and alpha. With no alpha of its own it is opaque.
    fn rgba(self, pixel: &[u8]) -> [u32; 4] {
        let sample = |index: usize| match self.depth {
            BitDepth::Sixteen => {
                u16::from_be_bytes([pixel[2 * index], pixel[2 * index + 1]]).into()
            }
            _ => u32::from(pixel[index]),
        };
        let opaque = self.greatest_sample();
        match self.color {
            ColorType::Grayscale | ColorType::Indexed => [sample(0), sample(0), sample(0), opaque],
            ColorType::GrayscaleAlpha => [sample(0), sample(0), sample(0), sample(1)],
            ColorType::Rgb => [sample(0), sample(1), sample(2), opaque],
            ColorType::Rgba => [sample(0), sample(1), sample(2), sample(3)],
        }
    }

    fn to_texels(self, pixels: &[u8], image: &Image) -> Vec<u8> {
        let texel = without_srgb(image.format);
        let unit = self.unit(&texel);
        let is_plain_copy = self.sample_bytes() == 1 && is_rgba8(&texel);
        let mut bytes = vec![0; image.bytes() as usize];
        let texels = bytes.chunks_mut(texel.bytes as usize);
        for (pixel, out) in pixels.chunks(self.bytes()).zip(texels) {
            let rgba = self.rgba(pixel);
            if is_plain_copy {
                out.copy_from_slice(&rgba.map(|sample| sample as u8));
            } else {
                texel.encode(rgba.map(|sample| f64::from(sample) / unit), out);
            }
        }
        bytes
    }

    /// Adds the pixels for a row of texels. Values beyond a sample's range are clamped.
    fn append_row(self, texel: &Texel, row: &[u8], pixels: &mut Vec<u8>) {
        let unit = self.unit(texel);
        let greatest = f64::from(self.greatest_sample());
        for bytes in row.chunks(texel.bytes as usize) {
            for value in &texel.decode(bytes)[..self.color.samples()] {
                let sample = (value * unit).round().clamp(0.0, greatest) as u16;
                pixels.extend(&sample.to_be_bytes()[2 - self.sample_bytes()..]);
            }
        }
    }
}

/// Writes the first level of an image, with its layers, slices and samples below one another.
pub(crate) fn write_png(out: &mut dyn Write, image: &Image, bytes: &dyn Bytes) -> io::Result<()> {
    let texel = without_srgb(image.format);
    let pixel = PixelLayout::for_texel(&texel);
    let [width, height, _] = image.extent;
    let rows = height * texels::planes(image);
    let mut encoder = png::Encoder::new(out, width, rows);
    encoder.set_color(pixel.color);
    encoder.set_depth(pixel.depth);
    let mut writer = encoder.write_header()?;
    let mut stream = writer.stream_writer()?;

    let mut row = vec![0; image.row_bytes(0) as usize];
    let mut pixels = Vec::new();
    for index in 0..rows as usize {
        bytes.copy_to(index * row.len(), &mut row);
        if is_rgba8(&texel) {
            stream.write_all(&row)?;
        } else {
            pixels.clear();
            pixel.append_row(&texel, &row, &mut pixels);
            stream.write_all(&pixels)?;
        }
    }
    stream.finish()?;
    Ok(writer.finish()?)
}

/// A format's channels, with sRGB taken as it is stored.
fn without_srgb(format: Format) -> Texel {
    let mut texel = *format.texel();
    for channel in texel.channels.iter_mut().flatten() {
        if channel.numeric == Numeric::Srgb {
            channel.numeric = Numeric::Unorm;
        }
    }
    texel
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
            let fits = |channel: &spirula_image::Channel| {
                channel.bits <= 16 && !channel.numeric.has_sign()
            };
            format.texel().channels.iter().flatten().all(fits) && !format.name().contains("FLOAT")
        };
        for format in Format::all().filter(fits) {
            let image = Image::new(format, [5, 3, 1]);
            let picture = Picture {
                image,
                bytes: (0..image.bytes()).map(|_| rng.u8(..)).collect(),
            };
            let colors = |picture: &Picture| -> Vec<_> {
                let texels = picture.bytes.chunks(format.bytes() as usize);
                texels.map(|texel| format.texel().decode(texel)).collect()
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
                .map(|picture| picture.bytes)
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

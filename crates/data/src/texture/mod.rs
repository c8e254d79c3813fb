//! An image and its sampler, from text such as `photo.png,levels=all,address=clamp-to-edge`.
//!
//! The text is a source and then settings. What the settings leave out comes from the shader's
//! declaration, and then from the source. Like [`Data`], a [`Texture`] is a recipe that can fill
//! memory again and again.

mod format;
mod settings;
mod shape;

use std::path::Path;

use spirula_binary::{Diagnostic, Result};
use spirula_image::{Image, Sampler};
use spirula_spec::{Dim, ImageFormat};

use self::settings::{IMAGE_KEYS, Levels, SAMPLER_KEYS, Settings, default_sampler};
pub use self::settings::{parse_extent, parse_sampler};
use self::shape::Request;
use crate::data::Pattern;
use crate::{Data, Picture, Scalar, ScalarKind, file, texels};

/// What a shader declares of an image.
#[derive(Clone, Copy, Debug)]
pub struct ImageType {
    /// Its dimensions.
    pub dim: Dim,
    /// Whether it has layers.
    pub arrayed: bool,
    /// Whether it has several samples.
    pub multisampled: bool,
    /// Its format, which may be `Unknown`.
    pub format: ImageFormat,
    /// What its channels are read as.
    pub kind: ScalarKind,
}

impl ImageType {
    fn is_one_row(self) -> bool {
        matches!(self.dim, Dim::_1D | Dim::Buffer)
    }

    fn has_layers(self) -> bool {
        self.arrayed || self.dim == Dim::Cube
    }

    fn reads_floats(self) -> bool {
        self.kind == ScalarKind::Float
    }
}

/// An image, and what it is to hold.
#[derive(Debug)]
pub struct Texture {
    /// Its format and size.
    pub image: Image,
    /// Its sampler, for when it is combined with one.
    pub sampler: Sampler,
    contents: Contents,
}

/// Data may cover the first level alone, or all levels.
#[derive(Debug)]
enum Contents {
    Zeros,
    Picture(Picture),
    /// The image's own bytes.
    Bytes(Data),
    /// A number of this type for each channel.
    Numbers(Data, Scalar),
}

fn invalid_image(message: impl Into<String>) -> Diagnostic {
    Diagnostic::usage("invalid-image", message.into())
}

impl Texture {
    /// Reads a source and then settings, with commas between them.
    ///
    /// The source is a PNG file, [`Data`], a size for an image of zeros, or nothing. `default_size`
    /// is for an image that has no other, and `seed` decides what `random` gives.
    pub fn parse(
        text: &str,
        ty: ImageType,
        default_size: Option<[u32; 3]>,
        seed: u64,
    ) -> Result<Self> {
        let (source, mut settings) = Settings::split(text);
        let request = Request::read(&mut settings, ty, parse_extent(source))?;
        let (mut image, mut contents) = read_source(source, &request, default_size, seed)?;

        let holds_integers = image.format.texel().numeric().is_integer();
        if holds_integers == ty.reads_floats() {
            let wanted = if holds_integers { "floats" } else { "integers" };
            return Err(invalid_image(format!(
                "the shader takes the texels as {wanted}, which {} does not hold",
                image.format
            )));
        }
        image.levels = match request.levels {
            Levels::All => image.most_levels(),
            Levels::Count(count) => count,
        };
        image
            .check()
            .map_err(|error| invalid_image(format!("an image of {}", error.message)))?;
        if let Contents::Bytes(data) = contents {
            contents = numbers_or_bytes(data, &image)?;
        }

        let sampler = settings.into_sampler(&format!("{IMAGE_KEYS}, {SAMPLER_KEYS}"))?;
        Ok(Self {
            image,
            sampler,
            contents,
        })
    }

    /// An image whose channels are random: floats from 0 up to 1, or integers up to 255.
    pub fn noise(image: Image, ty: ImageType, seed: u64) -> Self {
        let scalar = if ty.reads_floats() {
            Scalar::F32
        } else {
            Scalar::U8
        };
        let count = texels::numbers_in(image.format, image.bytes());
        let data = Data::from_pattern(scalar, count, Pattern::Random { seed });
        Self {
            image,
            sampler: default_sampler(),
            contents: Contents::Numbers(data, scalar),
        }
    }

    /// Whether it holds only zeros, as fresh memory does.
    pub fn is_zero(&self) -> bool {
        matches!(self.contents, Contents::Zeros)
    }

    /// Writes it into `bytes`, which has the image's size. Levels that the source lacks are made
    /// from the first.
    pub fn fill(&self, bytes: &mut [u8]) -> Result<()> {
        let no_address = |name: &str| {
            let message = format!("an image cannot hold the address `&{name}`");
            Err(invalid_image(message))
        };
        let format = self.image.format;
        let filled = match &self.contents {
            Contents::Zeros => {
                bytes.fill(0);
                bytes.len()
            }
            Contents::Picture(picture) => {
                bytes[..picture.bytes.len()].copy_from_slice(&picture.bytes);
                picture.bytes.len()
            }
            Contents::Bytes(data) => {
                data.fill(&mut bytes[..data.size() as usize], &no_address)?;
                data.size() as usize
            }
            Contents::Numbers(data, scalar) => {
                let mut numbers = vec![0; data.size() as usize];
                data.fill(&mut numbers, &no_address)?;
                texels::store(format, bytes, *scalar, &numbers);
                let texels = numbers.len() / scalar.size() / texels::channel_count(format) as usize;
                texels * format.bytes() as usize
            }
        };
        if filled < bytes.len() {
            self.image.fill_levels(bytes);
        }
        Ok(())
    }
}

/// The contents that a source stands for, and their image, which has one level so far.
fn read_source(
    source: &str,
    request: &Request,
    default_size: Option<[u32; 3]>,
    seed: u64,
) -> Result<(Image, Contents)> {
    if source.is_empty() || parse_extent(source).is_some() {
        return Ok((request.for_zeros(default_size)?, Contents::Zeros));
    }
    let path = Path::new(source.strip_prefix('@').unwrap_or(source));
    if file::extension(path) == "png" {
        let picture = Picture::open(path, request.picture_format())?;
        let image = request.for_picture(&picture.image)?;
        return Ok((image, Contents::Picture(picture)));
    }
    // A file needs no `@` here. A colon means a list or a pattern, unless a file has that name.
    let is_file = source.starts_with('@') || !source.contains(':') || path.is_file();
    let data = if is_file {
        Data::open(path, None)?
    } else {
        Data::parse(source, None, seed)?
    };
    let image = request.for_data(&data, default_size)?;
    Ok((image, Contents::Bytes(data)))
}

/// Typed data is a number for each channel, if it has that many. Otherwise it is the image's bytes.
fn numbers_or_bytes(data: Data, image: &Image) -> Result<Contents> {
    let first_level = texels::first_level_bytes(image);
    let byte_counts = [first_level, image.bytes()];
    let number_counts = byte_counts.map(|bytes| texels::numbers_in(image.format, bytes));
    let numbers_given = |scalar: Scalar| data.size() / scalar.size() as u64;

    if let Some(scalar) = data.scalar
        && number_counts.contains(&numbers_given(scalar))
    {
        return Ok(Contents::Numbers(data, scalar));
    }
    if byte_counts.contains(&data.size()) {
        return Ok(Contents::Bytes(data));
    }

    let [width, height, _] = image.extent;
    let size = match texels::planes(image) {
        1 => format!("{width} x {height}"),
        planes => format!("{width} x {height} x {planes}"),
    };
    let given = match data.scalar {
        Some(scalar) => format!("{} numbers", numbers_given(scalar)),
        None => format!("{} bytes", data.size()),
    };
    let needed = match data.scalar {
        Some(_) => number_counts[0],
        None => first_level,
    };
    Err(invalid_image(format!(
        "the data has {given}, but {size} of {} has {needed}",
        image.format
    )))
}

//! An image and its sampler, as the command line describes them: `photo.png,levels=all,address=clamp-to-edge`.
//!
//! What the text leaves out comes from the shader's declaration, and then from the data. Like [`Data`], a [`Texture`]
//! is a recipe that can fill memory again and again.

use std::path::Path;

use spirula_binary::{Diagnostic, Result};
use spirula_image::{Choice, CompareOp, Filter, Format, Image, Sampler};
use spirula_spec::{Dim, ImageFormat};

use super::{Data, texels};
use crate::{Picture, Scalar, ScalarKind, file};

const IMAGE_KEYS: &str = "format, size, layers, levels, samples";
const SAMPLER_KEYS: &str =
    "filter, mag, min, mip, address, border, compare, bias, min-lod, max-lod, coordinates";

/// What a shader says of an image.
#[derive(Clone, Copy, Debug)]
pub struct Declared {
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

/// An image, and what it is to hold.
#[derive(Debug)]
pub struct Texture {
    /// Its format and size.
    pub image: Image,
    /// Its sampler, if it is combined with one.
    pub sampler: Sampler,
    origin: Origin,
}

#[derive(Debug)]
enum Origin {
    Zeros,
    Picture(Picture),
    /// The bytes of the first level, or of all.
    Bytes(Data),
    /// A number for each channel of the first level, or of all.
    Numbers(Data, Scalar),
}

fn wrong(message: String) -> Diagnostic {
    Diagnostic::usage("invalid-image", message)
}

/// Reads `WIDTH`, `WIDTHxHEIGHT` or `WIDTHxHEIGHTxDEPTH`.
pub fn parse_extent(text: &str) -> Option<[u32; 3]> {
    let lengths = text
        .split(['x', 'X'])
        .map(|length| length.trim().parse().ok())
        .collect::<Option<Vec<u32>>>()?;
    (lengths.len() <= 3).then(|| [0, 1, 2].map(|axis| lengths.get(axis).copied().unwrap_or(1)))
}

/// Parts the `KEY=VALUE`s at the end of `text` from what comes before them, which may have commas of its own.
fn settings(mut text: &str) -> (&str, Vec<(&str, &str)>) {
    let mut found = Vec::new();
    while let (rest, last) = text.rsplit_once(',').unwrap_or(("", text))
        && let Some((key, value)) = last.trim().split_once('=')
        && key
            .bytes()
            .all(|byte| byte.is_ascii_lowercase() || byte == b'-')
    {
        found.insert(0, (key, value.trim()));
        text = rest;
    }
    (text.trim(), found)
}

/// Reads a sampler's settings. By default it repeats, and filters linearly.
pub fn parse_sampler(text: &str) -> Result<Sampler> {
    match settings(text) {
        ("", settings) => sampler(&settings, SAMPLER_KEYS),
        (rest, _) => Err(wrong(format!("`{rest}` is not `KEY=VALUE`"))
            .help(format!("the keys are {SAMPLER_KEYS}"))),
    }
}

fn choice<T: Choice>(text: &str) -> Result<T, String> {
    T::from_name(text).ok_or_else(|| {
        format!(
            "one of {}",
            Vec::from_iter(T::ALL.iter().map(|it| it.name())).join(", ")
        )
    })
}

/// One value for all, or `N` that slashes part. The last stands for any that are left out.
fn several<T: Copy, const N: usize>(
    text: &str,
    read: impl Fn(&str) -> Result<T, String>,
) -> Result<[T; N], String> {
    let values = text.split('/').map(read).collect::<Result<Vec<T>, _>>()?;
    let spread =
        (values.len() <= N).then(|| std::array::from_fn(|n| values[n.min(values.len() - 1)]));
    spread.ok_or_else(|| format!("at most {N} values"))
}

fn sampler(settings: &[(&str, &str)], keys: &str) -> Result<Sampler> {
    let mut sampler = Sampler::default();
    let number = |text: &str| {
        text.parse()
            .ok()
            .filter(|it: &f32| it.is_finite())
            .ok_or_else(|| "a number".to_owned())
    };
    let modes = &mut sampler.modes;
    [modes.mag_filter, modes.min_filter, modes.mip_filter] = [Filter::Linear; 3];
    modes.compare = CompareOp::LessOrEqual;
    for &(key, value) in settings {
        let read = match key {
            "filter" => choice(value)
                .map(|it| [modes.mag_filter, modes.min_filter, modes.mip_filter] = [it; 3]),
            "mag" => choice(value).map(|it| modes.mag_filter = it),
            "min" => choice(value).map(|it| modes.min_filter = it),
            "mip" => choice(value).map(|it| modes.mip_filter = it),
            "address" => several(value, choice).map(|it| modes.address = it),
            "border" => several(value, number).map(|it| sampler.border = it),
            "compare" => choice(value).map(|it| modes.compare = it),
            "bias" => number(value).map(|it| sampler.lod_bias = it),
            "min-lod" => number(value).map(|it| sampler.min_lod = it),
            "max-lod" => number(value).map(|it| sampler.max_lod = it),
            "coordinates" => {
                modes.unnormalized = value == "texels";
                if modes.unnormalized || value == "normalized" {
                    Ok(())
                } else {
                    Err("normalized or texels".into())
                }
            }
            _ => {
                return Err(wrong(format!("there is no setting `{key}`"))
                    .help(format!("the keys are {keys}")));
            }
        };
        read.map_err(|expected| wrong(format!("`{key}` must be {expected}, not `{value}`")))?;
    }
    if sampler.min_lod > sampler.max_lod {
        return Err(wrong("`min-lod` is over `max-lod`".into()));
    }
    Ok(sampler)
}

/// A format by Vulkan's name, or by SPIR-V's and GLSL's: `R16G16_SFLOAT`, `Rg16f`, `rg16f`.
fn format_named(name: &str) -> Option<Format> {
    const PACKED: [(&str, &str); 3] = [
        ("R11FG11FB10F", "B10G11R11_UFLOAT_PACK32"),
        ("RGB10A2", "A2B10G10R10_UNORM_PACK32"),
        ("RGB10A2UI", "A2B10G10R10_UINT_PACK32"),
    ];
    const NUMERICS: [(&str, &str); 6] = [
        ("", "UNORM"),
        ("SNORM", "SNORM"),
        ("SRGB", "SRGB"),
        ("F", "SFLOAT"),
        ("I", "SINT"),
        ("UI", "UINT"),
    ];
    let name = name.to_uppercase();
    Format::from_name(name.trim_start_matches("VK_FORMAT_")).or_else(|| {
        let name = name.replace('_', "");
        if let Some(row) = PACKED.iter().find(|row| row.0 == name) {
            return Format::from_name(row.1);
        }
        let (letters, rest) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
        let (bits, suffix) = rest.split_at(
            rest.find(|c: char| !c.is_ascii_digit())
                .unwrap_or(rest.len()),
        );
        let channels = String::from_iter(letters.chars().map(|letter| format!("{letter}{bits}")));
        Format::from_name(&format!(
            "{channels}_{}",
            NUMERICS.iter().find(|row| row.0 == suffix)?.1
        ))
    })
}

/// The format for `channels` numbers of a type, which a shader reads as `kind`.
fn format_for(kind: ScalarKind, given: Scalar, channels: u64) -> Option<Format> {
    let suffix = match (kind, given.kind()) {
        (ScalarKind::Unsigned, _) => "ui",
        (ScalarKind::Signed, _) => "i",
        (_, ScalarKind::Unsigned) if given.bits() <= 16 => "",
        (_, ScalarKind::Signed) if given.bits() <= 16 => "snorm",
        _ => "f",
    };
    format_named(&format!(
        "{}{}{suffix}",
        "rgba".get(..channels as usize)?,
        given.bits().min(32)
    ))
}

impl Texture {
    /// Reads a source and then settings, with commas between them. The source is a PNG file, [`Data`], a size for an
    /// image of zeros, or nothing. `size` is for an image that has no other, and `seed` decides what `random` gives.
    pub fn parse(
        text: &str,
        declared: Declared,
        size: Option<[u32; 3]>,
        seed: u64,
    ) -> Result<Self> {
        let (source, mut settings) = settings(text);
        let mut take = |key: &str| {
            settings
                .extract_if(.., |it| it.0 == key)
                .last()
                .map(|it| it.1)
        };
        let mut read = |key: &str, what: &str, read: &dyn Fn(&str) -> Option<[u32; 3]>| {
            let invalid = |value| wrong(format!("`{key}` must be {what}, not `{value}`"));
            take(key)
                .map(|value| read(value).ok_or_else(|| invalid(value)))
                .transpose()
        };
        let count = |text: &str| {
            text.parse()
                .ok()
                .filter(|&count| count > 0)
                .map(|count| [count; 3])
        };
        let extent = read("size", "such as 640x480", &parse_extent)?.or(parse_extent(source));
        let layers = read("layers", "a count", &count)?.map(|it| it[0]);
        let samples = read("samples", "a count", &count)?
            .map_or(if declared.multisampled { 4 } else { 1 }, |it| it[0]);
        let levels = read("levels", "a count or `all`", &|text| {
            count(text).or((text == "all").then_some([0; 3]))
        })?;
        let format = take("format").map(|name| {
            let error = || {
                wrong(format!("`{name}` is no format"))
                    .help("formats are named as `R8G8B8A8_UNORM` or `rgba8`")
            };
            format_named(name).ok_or_else(error)
        });
        let format = format
            .transpose()?
            .or_else(|| format_named(&declared.format.to_string()));

        let path = source.strip_prefix('@').unwrap_or(source);
        let is_zeros = source.is_empty() || parse_extent(source).is_some();
        let layers = layers.or((declared.dim == Dim::Cube && !declared.arrayed).then_some(6));
        let is_row = matches!(declared.dim, Dim::_1D | Dim::Buffer);
        let (mut image, origin) = if is_zeros {
            let size = size.map(|size| if is_row { [size[0], 1, 1] } else { size });
            let extent = extent
                .or(size)
                .ok_or_else(|| wrong("the image needs a size, such as `640x480`".into()))?;
            let given = if declared.kind == ScalarKind::Float {
                Scalar::U8
            } else {
                Scalar::U32
            };
            let format = format
                .or(format_for(declared.kind, given, 4))
                .unwrap_or_default();
            let layers = layers.unwrap_or(if declared.dim == Dim::Cube { 6 } else { 1 });
            (
                Image {
                    layers,
                    samples,
                    ..Image::new(format, extent)
                },
                Origin::Zeros,
            )
        } else if file::extension(path.as_ref()) == "png" {
            let whole = format_for(declared.kind, Scalar::U8, 4)
                .filter(|_| declared.kind != ScalarKind::Float);
            let picture = Picture::open(Path::new(path), format.or(whole))?;
            (
                stacked(&picture.image, declared, extent, layers, samples)?,
                Origin::Picture(picture),
            )
        } else {
            let is_file =
                !source.starts_with('@') && (!source.contains(':') || Path::new(source).is_file());
            let data = Data::parse(
                &if is_file {
                    format!("@{source}")
                } else {
                    source.into()
                },
                None,
                seed,
            )?;
            (
                shaped(
                    &data,
                    declared,
                    format,
                    extent.or(size.filter(|_| data.shape.is_empty() && !is_row)),
                    layers,
                    samples,
                )?,
                Origin::Bytes(data),
            )
        };
        if image.format.texel().numeric().is_integer() == (declared.kind == ScalarKind::Float) {
            let kind = if declared.kind == ScalarKind::Float {
                "floats"
            } else {
                "integers"
            };
            return Err(wrong(format!(
                "the shader takes the texels as {kind}, which {} does not hold",
                image.format
            )));
        }
        image.levels = levels.map_or(1, |[levels, ..]| {
            if levels == 0 {
                image.most_levels()
            } else {
                levels
            }
        });
        image
            .check()
            .map_err(|error| wrong(format!("an image of {}", error.message)))?;
        let origin = if let Origin::Bytes(data) = origin {
            fitted(data, &image)?
        } else {
            origin
        };
        let keys = format!("{IMAGE_KEYS}, {SAMPLER_KEYS}");
        Ok(Self {
            image,
            sampler: sampler(&settings, &keys)?,
            origin,
        })
    }

    /// Whether it holds only zeros, as fresh memory does.
    pub fn is_zero(&self) -> bool {
        matches!(self.origin, Origin::Zeros)
    }

    /// Writes it into `bytes`, which has the image's size. Levels that the data lacks are made from the first.
    pub fn fill(&self, bytes: &mut [u8]) -> Result<()> {
        let address =
            |name: &str| Err(wrong(format!("an image cannot hold the address `&{name}`")));
        let filled = match &self.origin {
            Origin::Zeros => bytes.len(),
            Origin::Picture(picture) => picture.bytes.len(),
            Origin::Bytes(data) => data.size as usize,
            Origin::Numbers(data, scalar) => {
                let texels =
                    data.size / scalar.size() as u64 / texels::channel_count(self.image.format);
                texels as usize * self.image.format.bytes() as usize
            }
        };
        match &self.origin {
            Origin::Zeros => bytes.fill(0),
            Origin::Picture(picture) => bytes[..filled].copy_from_slice(&picture.bytes),
            Origin::Bytes(data) => data.fill(&mut bytes[..filled], &address)?,
            Origin::Numbers(data, scalar) => {
                let mut numbers = vec![0; data.size as usize];
                data.fill(&mut numbers, &address)?;
                texels::store(self.image.format, &mut bytes[..filled], *scalar, &numbers);
            }
        }
        if filled < bytes.len() {
            self.image.fill_levels(bytes);
        }
        Ok(())
    }
}

/// The image whose layers, slices and samples lie below one another in a picture.
fn stacked(
    picture: &Image,
    declared: Declared,
    extent: Option<[u32; 3]>,
    layers: Option<u32>,
    samples: u32,
) -> Result<Image> {
    let [width, rows, _] = picture.extent;
    let planes = (rows / samples).max(1);
    let own = match (declared.dim, layers) {
        (Dim::Cube, _) => [width, width, 1],
        (_, Some(layers)) => [width, (planes / layers).max(1), 1],
        (Dim::_1D, None) if declared.arrayed => [width, 1, 1],
        _ => [width, planes, 1],
    };
    let extent @ [columns, height, depth] = extent.unwrap_or(own);
    let has_layers = declared.arrayed || declared.dim == Dim::Cube;
    let layers = layers.unwrap_or(if has_layers {
        (planes / height.max(1)).max(1)
    } else {
        1
    });
    let needed = [height, depth, layers, samples]
        .into_iter()
        .fold(1, |all: u64, n| all.saturating_mul(n.into()));
    if (columns, needed) != (width, rows.into()) {
        let error = wrong(format!(
            "the picture is {width} x {rows}, but the image needs {columns} x {needed}"
        ));
        return Err(
            error.note("a picture is not scaled, and holds layers, faces, slices and samples below one another")
        );
    }
    Ok(Image {
        layers,
        samples,
        ..Image::new(picture.format, extent)
    })
}

/// The image for some data. A NumPy array's last axis is the channels, if it has one more than the image.
fn shaped(
    data: &Data,
    declared: Declared,
    format: Option<Format>,
    extent: Option<[u32; 3]>,
    layers: Option<u32>,
    samples: u32,
) -> Result<Image> {
    let axes = match declared.dim {
        Dim::_1D | Dim::Buffer => 1,
        Dim::_3D => 3,
        _ => 2,
    };
    let has_planes = declared.arrayed || declared.dim == Dim::Cube || samples > 1;
    let mut lengths = data
        .shape
        .iter()
        .map(|&length| u32::try_from(length).unwrap_or(u32::MAX));
    let rank = axes + usize::from(has_planes);
    let (extent, planes) = match extent {
        Some(extent) => (extent, None),
        None if (rank..=rank + 1).contains(&data.shape.len()) => {
            let planes = has_planes.then(|| lengths.next()).flatten();
            let mut extent = [1; 3];
            extent[..axes]
                .iter_mut()
                .rev()
                .zip(lengths)
                .for_each(|(place, length)| *place = length);
            (extent, planes)
        }
        None if rank == 1 => {
            let each = match (format, data.scalar) {
                (Some(format), None) => format.bytes().into(),
                (_, scalar) => {
                    format.map_or(1, texels::channel_count) * scalar.map_or(4, Scalar::size) as u64
                }
            };
            (
                [u32::try_from(data.size / each).unwrap_or(u32::MAX), 1, 1],
                None,
            )
        }
        None => {
            return Err(wrong("the data does not say the image's size".into())
                .help("add `,size=WIDTHxHEIGHT`"));
        }
    };
    let layers = layers
        .or(planes.map(|planes| planes / samples))
        .unwrap_or(1);
    let count = extent
        .into_iter()
        .chain([layers, samples])
        .fold(1, |all: u64, n| all.saturating_mul(n.into()));
    let own = |scalar: Scalar| {
        format_for(
            declared.kind,
            scalar,
            data.size / scalar.size() as u64 / count.max(1),
        )
    };
    let format = format
        .or(data.scalar.and_then(own))
        .or(format_for(declared.kind, Scalar::U8, 4));
    Ok(Image {
        layers,
        samples,
        ..Image::new(format.unwrap_or_default(), extent)
    })
}

/// Typed data is a number for each channel, if it has that many. Otherwise it is the image's bytes.
fn fitted(data: Data, image: &Image) -> Result<Origin> {
    let sizes = [image.offset(1, 0), image.bytes()];
    let channels = texels::channel_count(image.format);
    let counts = sizes.map(|size| size / u64::from(image.format.bytes()) * channels);
    match data.scalar {
        Some(scalar) if counts.contains(&(data.size / scalar.size() as u64)) => {
            Ok(Origin::Numbers(data, scalar))
        }
        _ if sizes.contains(&data.size) => Ok(Origin::Bytes(data)),
        scalar => {
            let [width, height, _] = image.extent;
            let planes = image.level_layers(0) * image.samples;
            let planes = if planes == 1 {
                String::new()
            } else {
                format!(" x {planes}")
            };
            let (found, needed) = match scalar {
                Some(scalar) => (
                    format!("{} numbers", data.size / scalar.size() as u64),
                    counts[0],
                ),
                None => (format!("{} bytes", data.size), sizes[0]),
            };
            Err(wrong(format!(
                "the data has {found}, but {width} x {height}{planes} of {} has {needed}",
                image.format
            )))
        }
    }
}

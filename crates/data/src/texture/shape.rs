//! Works out an image's format and size from its settings, the shader's type and its source.

use spirula_binary::Result;
use spirula_image::{Format, Image};
use spirula_spec::Dim;

use super::settings::{Levels, Settings, parse_count, parse_extent};
use super::{ImageType, format, invalid_image};
use crate::{Data, Scalar, texels};

const CUBE_FACES: u32 = 6;
const DEFAULT_SAMPLES: u32 = 4;

/// What the settings and the shader's type have decided. The source decides the rest.
pub(super) struct Request {
    ty: ImageType,
    format: Option<Format>,
    extent: Option<[u32; 3]>,
    layers: Option<u32>,
    samples: u32,
    pub levels: Levels,
}

impl Request {
    /// Takes the image's own settings out of `settings`. `extent` holds if they have no `size`.
    pub fn read(
        settings: &mut Settings<'_>,
        ty: ImageType,
        extent: Option<[u32; 3]>,
    ) -> Result<Self> {
        let size = settings.take_parsed("size", "such as 640x480", parse_extent)?;
        let layers = settings.take_parsed("layers", "a count", parse_count)?;
        let samples = settings.take_parsed("samples", "a count", parse_count)?;
        let levels = settings.take_parsed("levels", "a count or `all`", Levels::parse)?;
        let format = match settings.take("format") {
            None => format::named(&ty.format.to_string()),
            Some(name) => Some(format::named(name).ok_or_else(|| {
                let error = invalid_image(format!("`{name}` is no format"));
                error.help("formats are named as `R8G8B8A8_UNORM` or `rgba8`")
            })?),
        };
        let is_one_cube = ty.dim == Dim::Cube && !ty.arrayed;
        Ok(Self {
            ty,
            format,
            extent: size.or(extent),
            layers: layers.or(is_one_cube.then_some(CUBE_FACES)),
            samples: samples.unwrap_or(if ty.multisampled { DEFAULT_SAMPLES } else { 1 }),
            levels: levels.unwrap_or(Levels::Count(1)),
        })
    }

    fn image(&self, format: Format, extent: [u32; 3], layers: u32) -> Image {
        Image {
            layers,
            samples: self.samples,
            ..Image::new(format, extent)
        }
    }

    /// The format that was asked for, or else one with four channels of a type.
    fn format_or_rgba(&self, channel: Scalar) -> Format {
        let rgba = || format::holding(channel, 4, self.ty.kind);
        self.format.or_else(rgba).unwrap_or_default()
    }

    /// An image of zeros.
    pub fn for_zeros(&self, default_size: Option<[u32; 3]>) -> Result<Image> {
        let default_size = match default_size {
            Some([width, ..]) if self.ty.is_one_row() => Some([width, 1, 1]),
            size => size,
        };
        let extent = self
            .extent
            .or(default_size)
            .ok_or_else(|| invalid_image("the image needs a size, such as `640x480`"))?;
        let channel = if self.ty.reads_floats() {
            Scalar::U8
        } else {
            Scalar::U32
        };
        let default_layers = if self.ty.dim == Dim::Cube {
            CUBE_FACES
        } else {
            1
        };
        let layers = self.layers.unwrap_or(default_layers);
        Ok(self.image(self.format_or_rgba(channel), extent, layers))
    }

    /// The format to decode a PNG to, or `None` for the file's own.
    pub fn picture_format(&self) -> Option<Format> {
        if self.ty.reads_floats() {
            self.format
        } else {
            Some(self.format_or_rgba(Scalar::U8))
        }
    }

    /// The image whose layers, slices and samples lie below one another in a picture.
    pub fn for_picture(&self, picture: &Image) -> Result<Image> {
        let [columns, rows, _] = picture.extent;
        let rows_per_sample = (rows / self.samples).max(1);
        let natural_height = match (self.ty.dim, self.layers) {
            (Dim::Cube, _) => columns,
            (_, Some(layers)) => (rows_per_sample / layers).max(1),
            (Dim::_1D, None) if self.ty.arrayed => 1,
            _ => rows_per_sample,
        };
        let extent = self.extent.unwrap_or([columns, natural_height, 1]);
        let [width, height, depth] = extent;
        let layers = match self.layers {
            Some(layers) => layers,
            None if self.ty.has_layers() => (rows_per_sample / height.max(1)).max(1),
            None => 1,
        };

        let rows_needed = saturating_product(&[height, depth, layers, self.samples]);
        if width != columns || rows_needed != u64::from(rows) {
            let error = invalid_image(format!(
                "the picture is {columns} x {rows}, but the image needs {width} x {rows_needed}"
            ));
            return Err(error.note(
                "a picture is not scaled, and holds layers, faces, slices and samples below one \
                 another",
            ));
        }
        Ok(self.image(picture.format, extent, layers))
    }

    /// The image for a list, a pattern, a NumPy array or raw bytes.
    pub fn for_data(&self, data: &Data, default_size: Option<[u32; 3]>) -> Result<Image> {
        let default_size = default_size.filter(|_| data.shape.is_empty() && !self.ty.is_one_row());
        let size = match self.extent.or(default_size) {
            Some(extent) => DataSize { extent, layers: 1 },
            None => self.size_of(data)?,
        };
        let layers = self.layers.unwrap_or(size.layers);

        let [width, height, depth] = size.extent;
        let texels = saturating_product(&[width, height, depth, layers, self.samples]);
        let natural_format = |scalar: Scalar| {
            let channels = data.size() / scalar.size() as u64 / texels.max(1);
            format::holding(scalar, channels, self.ty.kind)
        };
        let format = self
            .format
            .or_else(|| data.scalar.and_then(natural_format))
            .unwrap_or_else(|| self.format_or_rgba(Scalar::U8));
        Ok(self.image(format, size.extent, layers))
    }

    /// The size that some data states. A NumPy array's axes are the planes if the image has any,
    /// then depth, height and width as far as it has those, and then perhaps the channels.
    fn size_of(&self, data: &Data) -> Result<DataSize> {
        let axes = match self.ty.dim {
            Dim::_1D | Dim::Buffer => 1,
            Dim::_3D => 3,
            _ => 2,
        };
        let has_planes = self.ty.has_layers() || self.samples > 1;
        let rank = axes + usize::from(has_planes);
        let narrow = |length: u64| u32::try_from(length).unwrap_or(u32::MAX);

        let mut size = DataSize {
            extent: [1; 3],
            layers: 1,
        };
        if (rank..=rank + 1).contains(&data.shape.len()) {
            if has_planes {
                size.layers = narrow(data.shape[0]) / self.samples;
            }
            for axis in 0..axes {
                size.extent[axis] = narrow(data.shape[rank - 1 - axis]);
            }
        } else if rank == 1 {
            size.extent[0] = narrow(data.size() / self.data_bytes_per_texel(data));
        } else {
            let error = invalid_image("the data does not say the image's size");
            return Err(error.help("add `,size=WIDTHxHEIGHT`"));
        }
        Ok(size)
    }

    /// How much of some data makes one texel. With no format, a texel is one number or four bytes.
    fn data_bytes_per_texel(&self, data: &Data) -> u64 {
        match (self.format, data.scalar) {
            (Some(format), Some(scalar)) => texels::channel_count(format) * scalar.size() as u64,
            (Some(format), None) => format.bytes().into(),
            (None, Some(scalar)) => scalar.size() as u64,
            (None, None) => 4,
        }
    }
}

struct DataSize {
    extent: [u32; 3],
    layers: u32,
}

fn saturating_product(factors: &[u32]) -> u64 {
    let factors = factors.iter().map(|&factor| u64::from(factor));
    factors.fold(1, u64::saturating_mul)
}

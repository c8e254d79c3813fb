//! What a run is told of an image and of a sampler.

use spirula_binary::Diagnostic;
use spirula_image::{Choice, Format};

/// An image's format and size.
///
/// Its texels are a slice with no padding: each level in turn, from the largest; in that each
/// layer, face or slice; in that each row from the top. A texel buffer is an image of one row.
///
/// ```
/// # #[cfg(feature = "wgsl")] {
/// use spirula::run::{Filter, Image, Sampler};
///
/// let shader = spirula::Shader::compile("middle.wgsl", "
///     @group(0) @binding(0) var photo: texture_2d<f32>;
///     @group(0) @binding(1) var how: sampler;
///     @group(0) @binding(2) var middle: texture_storage_2d<r32float, write>;
///
///     @compute @workgroup_size(1) fn main() {
///         textureStore(middle, vec2(0), textureSampleLevel(photo, how, vec2(0.5), 0.0));
///     }")?;
/// let mut middle = [0.0f32];
/// shader
///     .dispatch([1, 1, 1])
///     .input_image("photo", Image::new("R8_UNORM", 2, 1), &[0u8, 255])
///     .sampler("how", Sampler::new().filter(Filter::Linear))
///     .bind_image("middle", Image::new("R32_SFLOAT", 1, 1), &mut middle)
///     .run()?;
/// assert_eq!(middle, [0.5]);
/// # }
/// # Ok::<(), spirula::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
#[non_exhaustive]
pub struct Image {
    format: String,
    shape: spirula_image::Image,
}

impl Image {
    /// An image with one level and one layer. `format` is Vulkan's name, such as `R8G8B8A8_UNORM`.
    pub fn new(format: &str, width: u32, height: u32) -> Self {
        Self {
            format: format.to_owned(),
            shape: spirula_image::Image::new(Format::default(), [width, height, 1]),
        }
    }

    /// Sets the slices of a 3D image.
    pub fn depth(mut self, slices: u32) -> Self {
        self.shape.extent[2] = slices;
        self
    }

    /// Sets the layers. Each cube takes six.
    pub fn layers(mut self, layers: u32) -> Self {
        self.shape.layers = layers;
        self
    }

    /// Sets the levels.
    pub fn levels(mut self, levels: u32) -> Self {
        self.shape.levels = levels;
        self
    }

    /// Sets the samples of each texel. Each is a plane of its own, and a layer's are neighbours.
    pub fn samples(mut self, samples: u32) -> Self {
        self.shape.samples = samples;
        self
    }

    /// The same image as the engines describe it, if its format is known.
    pub(super) fn resolve(&self) -> Result<spirula_image::Image, Diagnostic> {
        let name = &self.format;
        let format = Format::from_name(name).ok_or_else(|| {
            Diagnostic::usage(
                "invalid-image",
                format!("`{name}` is no format of Vulkan's"),
            )
        })?;
        Ok(spirula_image::Image {
            format,
            ..self.shape
        })
    }
}

/// How neighbouring texels and levels are combined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Filter {
    /// The nearest is taken.
    Nearest,
    /// They are interpolated.
    Linear,
}

/// What lies beyond an image's edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "Vulkan defines them")]
pub enum AddressMode {
    Repeat,
    MirroredRepeat,
    ClampToEdge,
    ClampToBorder,
    MirrorClampToEdge,
}

/// How a reference is compared with a depth.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "Vulkan defines them")]
pub enum CompareOp {
    Never,
    Less,
    Equal,
    LessOrEqual,
    Greater,
    NotEqual,
    GreaterOrEqual,
    Always,
}

/// The engines' enumerant with a number. Their enumerations and those here have Vulkan's order.
fn numbered<T: Choice>(number: usize) -> T {
    T::ALL[number]
}

/// How an image is sampled. [`Image`] has an example.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
#[non_exhaustive]
pub struct Sampler {
    pub(super) inner: spirula_image::Sampler,
}

impl Sampler {
    /// One that takes the nearest texel of the nearest level, and repeats.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the filter for magnifying, for minifying, and between levels.
    pub fn filter(mut self, filter: Filter) -> Self {
        self.inner.modes.mag_filter = numbered(filter as usize);
        self.inner.modes.min_filter = numbered(filter as usize);
        self.mip_filter(filter)
    }

    /// Sets the filter between levels alone.
    pub fn mip_filter(mut self, filter: Filter) -> Self {
        self.inner.modes.mip_filter = numbered(filter as usize);
        self
    }

    /// Sets the address mode along each axis.
    pub fn address(mut self, modes: [AddressMode; 3]) -> Self {
        self.inner.modes.address = modes.map(|mode| numbered(mode as usize));
        self
    }

    /// Takes coordinates in texels, and not from 0 to 1.
    pub fn unnormalized(mut self) -> Self {
        self.inner.modes.unnormalized = true;
        self
    }

    /// Sets the border's colour, in place of transparent black.
    pub fn border(mut self, color: [f32; 4]) -> Self {
        self.inner.border = color;
        self
    }

    /// Sets the comparison of the instructions that have a reference.
    pub fn compare(mut self, op: CompareOp) -> Self {
        self.inner.modes.compare = numbered(op as usize);
        self
    }
}

//! The memory that the host supplies to the lowering's own code, and the records in it.
//!
//! Each record is a `#[repr(C)]` struct. The host fills it in Rust, and lane code loads its fields
//! by their offsets, so the layout is stated only here.

use bytemuck::{Pod, Zeroable};
use spirula_image::{Aspect, Choice, Format, MAX_LEVELS, Sampler, SamplerModes, Texel, View};

use super::Texture;

/// Memory that the host supplies to the lowering's own code, not to the shader's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum HostData {
    /// An [`ImageRecord`] for each region.
    RegionRecords,
    /// An [`ImageRecord`] for each element of the descriptor array that is the resource with this
    /// index.
    ElementRecords(usize),
    /// The [`DrawParameters`].
    Parameters,
    /// The [vertices](spirula_raster::VertexId) or the [spans](spirula_raster::Span) to shade.
    Work,
    /// The spans' masks.
    Masks,
    /// The spans' primitives.
    Primitives,
    /// The shaded vertices.
    Vertices,
    /// The 64-bit count of the samples that pass.
    Counter,
    /// The elements of the [input](crate::VertexState::inputs) with this index.
    Input(usize),
    /// An [`InputLayout`] for each input.
    InputLayouts,
    /// The texels of the attachment with this [index](AttachmentRole::index).
    Attachment(usize),
    /// An [`AttachmentLayout`] for each attachment, by the same index.
    AttachmentLayouts,
}

/// What an attachment is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AttachmentRole {
    /// The depth test.
    Depth,
    /// The stencil test.
    Stencil,
    /// The colour at this location.
    Color(usize),
}

impl AttachmentRole {
    /// Its place among a draw's attachments.
    pub fn index(self) -> usize {
        match self {
            Self::Depth => 0,
            Self::Stencil => 1,
            Self::Color(location) => 2 + location,
        }
    }
}

/// Where the texels of an attachment are.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct AttachmentLayout {
    /// The texels from one row to the next.
    pub row_pitch: u32,
    /// The texels from one sample of a pixel to the next.
    pub sample_pitch: u32,
}

/// Where the elements of a vertex shader's input are.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct InputLayout {
    /// The bytes from one element to the next.
    pub stride: u32,
    /// What an index is clamped to, so that its product with the stride cannot wrap around. The
    /// element there lies beyond any buffer, unless the stride is 0.
    pub last_index: u32,
    /// How many elements lie wholly in the buffer. With a stride of 0 there is at most one.
    pub count: u32,
}

impl InputLayout {
    /// For elements of `format`, `stride` bytes apart, in a buffer of `bytes`.
    pub fn new(format: Format, stride: u32, bytes: u64) -> Self {
        let beyond = crate::limits::BUFFER_BYTES as u32;
        let stride = stride.min(beyond);
        let room = bytes.checked_sub(format.bytes().into());
        let further = |room: u64| room.checked_div(stride.into()).unwrap_or(0) as u32;
        Self {
            stride,
            last_index: if stride == 0 {
                0
            } else {
                beyond.div_ceil(stride)
            },
            count: room.map_or(0, |room| further(room) + 1),
        }
    }
}

/// The numbers of the stencil test for one facing.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct StencilParameters {
    /// The reference.
    pub reference: u32,
    /// The bits that are compared.
    pub compare_mask: u32,
    /// The bits that are written.
    pub write_mask: u32,
}

/// The numbers of a draw.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct DrawParameters {
    /// `BaseVertex`.
    pub base_vertex: u32,
    /// `BaseInstance`.
    pub base_instance: u32,
    /// `DrawIndex`.
    pub draw_index: u32,
    /// `ViewIndex`.
    pub view_index: u32,
    /// What depths are clamped to.
    pub depth_range: [f32; 2],
    /// What the bounds test lets pass.
    pub depth_bounds: [f32; 2],
    /// For the front and the back.
    pub stencil: [StencilParameters; 2],
    /// The constant colour of blending.
    pub blend_constants: [f32; 4],
}

/// One of a sampler's [modes](SamplerModes), as code asks about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SamplerMode {
    /// The filter where the image is magnified.
    MagFilter,
    /// The filter where it is minified.
    MinFilter,
    /// The filter between levels.
    MipFilter,
    /// The comparison with a reference.
    Compare,
    /// 1 if coordinates count texels.
    Unnormalized,
    /// The address mode along this axis.
    Address(usize),
}

impl SamplerMode {
    const ALL: [Self; 8] = [
        Self::MagFilter,
        Self::MinFilter,
        Self::MipFilter,
        Self::Compare,
        Self::Unnormalized,
        Self::Address(0),
        Self::Address(1),
        Self::Address(2),
    ];

    /// Its place in [`ImageRecord::modes`].
    pub fn index(self) -> usize {
        let index = Self::ALL.iter().position(|&mode| mode == self);
        index.expect("an image has at most three axes")
    }

    /// Its value in a sampler, as Vulkan numbers it.
    pub fn value(self, modes: &SamplerModes) -> u8 {
        match self {
            Self::MagFilter => modes.mag_filter as u8,
            Self::MinFilter => modes.min_filter as u8,
            Self::MipFilter => modes.mip_filter as u8,
            Self::Compare => modes.compare as u8,
            Self::Unnormalized => modes.unnormalized.into(),
            Self::Address(axis) => modes.address[axis] as u8,
        }
    }
}

/// A view's format and swizzle, spelled out for general code.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct FormatRecord {
    /// The bytes in a texel.
    pub bytes: u8,
    /// The bytes in each of its [pieces](Texel::piece_bytes).
    pub piece_bytes: u8,
    /// Its [`Numeric`](spirula_image::Numeric).
    pub numeric: u8,
    /// 1 if its channels share an exponent.
    pub shares_exponent: u8,
    /// The lowest bit of each channel.
    pub channel_offsets: [u8; 4],
    /// The bits in each channel; 0 for one that the format lacks.
    pub channel_bits: [u8; 4],
    /// The [`Swizzle`](spirula_image::Swizzle) of each component.
    pub swizzle: [u8; 4],
}

impl FormatRecord {
    fn new(texture: Texture) -> Self {
        let texel = texture.texel();
        let channels = texel.channels;
        Self {
            bytes: texel.bytes as u8,
            piece_bytes: texel.piece_bytes() as u8,
            numeric: texel.numeric() as u8,
            shares_exponent: texel.shares_exponent.into(),
            channel_offsets: channels.map(|channel| channel.map_or(0, |own| own.offset as u8)),
            channel_bits: channels.map(|channel| channel.map_or(0, |own| own.bits as u8)),
            swizzle: texture.swizzle.map(|swizzle| swizzle as u8),
        }
    }
}

/// The numbers of a descriptor's image and sampler. The descriptor's allocation is the whole image.
/// A descriptor that was never written has a record of zeros.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct ImageRecord {
    /// The [code](Texture::code) of its kind of image.
    pub texture: u32,
    /// The same, for general code.
    pub format: FormatRecord,
    /// The width, height and depth of the view's first level. A null descriptor has no width.
    pub extent: [u32; 3],
    /// The view's layers.
    pub layers: u32,
    /// Its levels.
    pub levels: u32,
    /// Its samples.
    pub samples: u32,
    /// The texel of the image at which each of its levels starts.
    pub starts: [u32; MAX_LEVELS as usize],
    /// The value of each [`SamplerMode`].
    pub modes: [u8; 8],
    /// What the sampler adds to the level of detail.
    pub lod_bias: f32,
    /// The least and the greatest level of detail.
    pub lod_range: [f32; 2],
    /// The border's colour.
    pub border: [f32; 4],
}

impl ImageRecord {
    /// The view must have passed its [check](View::check).
    pub fn new(view: Option<&View>, sampler: Option<&Sampler>) -> Self {
        let mut record = Self::default();
        if let Some(view) = view {
            if let Some(texture) = Texture::of(view) {
                record.texture = texture.code();
                record.format = FormatRecord::new(texture);
            }
            record.extent = view.extent();
            record.layers = view.layers;
            record.levels = view.levels;
            record.samples = view.image.samples;
            let texel_bytes = u64::from(view.image.format.bytes());
            for (start, level) in record.starts.iter_mut().zip(0..view.levels) {
                *start = (view.offset(level) / texel_bytes) as u32;
            }
        }
        if let Some(sampler) = sampler {
            record.modes = SamplerMode::ALL.map(|mode| mode.value(&sampler.modes));
            record.lod_bias = sampler.lod_bias;
            record.lod_range = [sampler.min_lod, sampler.max_lod];
            record.border = sampler.border;
        }
        record
    }

    /// The channels of its view, if it has one.
    pub fn texel(&self) -> Option<&'static Texel> {
        if self.levels == 0 {
            return None;
        }
        let [format, aspect, ..] = self.texture.to_le_bytes();
        let format = Format::all().nth(format.into())?;
        format.aspect(Aspect::from_number(aspect.into())?)
    }
}

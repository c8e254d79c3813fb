//! What a program is specialised to beside its constants, and the records that the host supplies for the rest.
//!
//! Sampling and the fixed-function stages are lane code like any other. Formats, filters and tests shape that code, so
//! they are part of a [`State`]; sizes and other numbers are read from a [`Fixture`] as it runs.

use bytemuck::{Pod, Zeroable};
use spirula_image::{
    Aspect, Choice, Format, MAX_LEVELS, Sampler, SamplerModes, Swizzle, Texel, View,
};
use spirula_raster::{Blend, Operations, VertexLayout};

/// Everything that a program is specialised to. With the default, images read as zero and nothing is attached.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct State {
    /// For each of the program's resources, what is bound to it.
    pub bound: Vec<Bound>,
    /// For a vertex shader.
    pub vertex: VertexState,
    /// For a fragment shader.
    pub fragment: FragmentState,
}

/// The kinds of image and of sampler among a resource's descriptors.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Bound {
    /// Each kind of image, once.
    pub textures: Vec<Texture>,
    /// Each kind of sampler, once.
    pub samplers: Vec<SamplerModes>,
}

/// The part of a view that shapes the code which reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Texture {
    format: Format,
    aspect: Aspect,
    pub swizzle: [Swizzle; 4],
    pub has_levels: bool,
}

impl Texture {
    /// That of a view.
    pub fn new(view: &View) -> Self {
        Self {
            format: view.image.format,
            aspect: view.aspect,
            swizzle: view.swizzle,
            has_levels: view.levels > 1,
        }
    }

    pub fn texel(self) -> &'static Texel {
        self.format
            .aspect(self.aspect)
            .unwrap_or(self.format.texel())
    }

    /// A number that no other has, with the format in its first byte and the aspect in its second.
    pub fn code(self) -> u32 {
        let rest = self
            .swizzle
            .iter()
            .fold(u32::from(self.has_levels), |code, &swizzle| {
                code << 3 | swizzle as u32
            });
        rest << 16 | (self.aspect as u32) << 8 | u32::from(self.format.index())
    }
}

/// Where a vertex shader's input comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct VertexInput {
    /// Its location.
    pub location: u32,
    /// Its format.
    pub format: Format,
    /// The bytes from one element to the next.
    pub stride: u32,
    /// Whether the instance picks the element.
    pub per_instance: bool,
}

/// A word that goes from the vertex shader to the fragment shader.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Varying {
    /// The one at four times a location, plus a component.
    Located(u32),
    /// A clip distance.
    Clip(u32),
    /// A cull distance.
    Cull(u32),
}

/// What comes before and after a vertex shader.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct VertexState {
    /// Its inputs.
    pub inputs: Vec<VertexInput>,
    /// The fragment program's [`Interface::varyings`], unless nothing is rasterised.
    pub varyings: Option<Vec<Option<Varying>>>,
    /// Whether points are drawn.
    pub draws_points: bool,
    /// Whether its outputs must be defined even if nothing is rasterised.
    pub checks_outputs: bool,
}

/// The shape of an attachment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Surface {
    /// Its format.
    pub format: Format,
    /// The texels in a row. As a constant, it lets a block move through whole vectors.
    pub width: u32,
    /// The texels from one sample of a pixel to the next, if there are several.
    pub plane: u32,
}

/// What comes before and after a fragment shader.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct FragmentState {
    /// Whether to lower only the fixed operations, and nothing of the entry point.
    pub has_no_shader: bool,
    /// The samples in a pixel. A number that has no standard locations counts as 1.
    pub samples: u32,
    /// The operations.
    pub operations: Operations,
    /// The colour attachment at each location.
    pub colors: Vec<Option<(Surface, Blend)>>,
    /// The depth attachment.
    pub depth: Option<Surface>,
    /// The stencil attachment.
    pub stencil: Option<Surface>,
}

/// What the program of a vertex or a fragment shader needs of the stages around it.
#[derive(Clone, Debug, Default)]
pub struct Interface {
    /// How a vertex program lays out each vertex.
    pub layout: VertexLayout,
    /// What a fragment program expects in the words after a vertex's position; `None` where it reads nothing.
    pub varyings: Vec<Option<Varying>>,
    /// Whether a fragment program shades each sample apart.
    pub per_sample: bool,
    /// Which of its attributes or attachments has integers where the shader has floats, or the reverse.
    pub misfit: Option<String>,
}

/// Memory that the host supplies to the lowering's own code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fixture {
    /// A [`Descriptor`] for each allocation.
    Descriptors,
    /// The [`Parameters`].
    Parameters,
    /// The index and the instance of each vertex to shade; or the [spans](spirula_raster::Fragments).
    Work,
    /// The spans' masks.
    Masks,
    /// The spans' primitives.
    Primitives,
    /// The shaded vertices.
    Vertices,
    /// The 64-bit count of the samples that pass.
    Counter,
    /// The elements of the [input](VertexState::inputs) with this index.
    Input(usize),
    /// The colour attachment at this location.
    Color(usize),
    /// The depth attachment.
    Depth,
    /// The stencil attachment.
    Stencil,
}

/// The numbers of a draw.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Parameters {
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
    /// For the front and the back: the reference, the compare mask and the write mask.
    pub stencil: [[u32; 3]; 2],
    /// The constant colour of blending.
    pub blend_constants: [f32; 4],
}

/// The numbers of an image and a sampler. The allocation is the whole image.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Descriptor {
    pub texture: u32,
    /// The width, height and depth of the view's first level.
    pub extent: [u32; 3],
    /// Its layers.
    pub layers: u32,
    /// Its levels.
    pub levels: u32,
    /// Its samples.
    pub samples: u32,
    /// The texel of the image at which each of its levels starts.
    pub starts: [u32; MAX_LEVELS as usize],
    pub modes: [u32; 8],
    pub lod_bias: f32,
    pub lod_range: [f32; 2],
    pub border: [f32; 4],
}

/// The indices of the words of [`mode_words`].
pub mod mode {
    pub const MAG_FILTER: usize = 0;
    pub const MIN_FILTER: usize = 1;
    pub const MIP_FILTER: usize = 2;
    pub const COMPARE: usize = 3;
    pub const UNNORMALIZED: usize = 4;
    pub const ADDRESS: usize = 5;
}

pub fn mode_words(modes: &SamplerModes) -> [u32; 8] {
    let [mag, min, mip] =
        [modes.mag_filter, modes.min_filter, modes.mip_filter].map(|filter| filter as u32);
    let [u, v, w] = modes.address.map(|mode| mode as u32);
    [
        mag,
        min,
        mip,
        modes.compare as u32,
        modes.unnormalized.into(),
        u,
        v,
        w,
    ]
}

impl Descriptor {
    /// The view must have passed its [check](View::check).
    pub fn new(view: Option<&View>, sampler: Option<&Sampler>) -> Self {
        let mut it = Self::default();
        if let Some(view) = view {
            it.texture = Texture::new(view).code();
            (it.extent, it.layers, it.levels, it.samples) =
                (view.extent(), view.layers, view.levels, view.image.samples);
            for (start, level) in it.starts.iter_mut().zip(0..view.levels) {
                *start = (view.offset(level) / u64::from(view.image.format.bytes())) as u32;
            }
        }
        if let Some(sampler) = sampler {
            (it.modes, it.lod_bias) = (mode_words(&sampler.modes), sampler.lod_bias);
            (it.lod_range, it.border) = ([sampler.min_lod, sampler.max_lod], sampler.border);
        }
        it
    }

    /// The channels of its view, if it has one.
    pub fn texel(&self) -> Option<&'static Texel> {
        let [format, aspect, ..] = self.texture.to_le_bytes();
        Format::all()
            .nth(format.into())
            .filter(|_| self.levels > 0)?
            .aspect(Aspect::from_number(aspect.into())?)
    }
}

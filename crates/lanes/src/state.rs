//! What a program is specialised to, beside its specialisation constants.
//!
//! Sampling and the fixed-function stages are lane code like any other. Formats, filters and tests
//! shape that code, so they are part of a [`State`], and each state gets a *variant* of the
//! program. Sizes, strides and other numbers are not: the code reads them from [`HostData`] as it
//! runs, so they can change without a new variant.

mod host_data;

use spirula_image::{Aspect, Format, SamplerModes, Swizzle, Texel, View};
use spirula_raster::{Blend, Operations, VertexLayout};

pub use self::host_data::*;

/// Everything that a program is specialised to. With the default, images read as zero and nothing
/// is attached.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct State {
    /// For each of the program's resources, what is bound to it.
    pub bound: Vec<BoundKinds>,
    /// For a vertex shader.
    pub vertex: VertexState,
    /// For a fragment shader.
    pub fragment: FragmentState,
}

/// The kinds of image and of sampler that the code for a resource must handle.
///
/// With a few kinds, the code has a specialised branch for each. With more it is *general*: it
/// reads the format or the sampler's modes from the descriptor's [`ImageRecord`]. That bounds the
/// size of the code, and an array that gains further kinds then needs no new variant.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct BoundKinds {
    /// The kinds of image that get specialised code, each once and in order.
    pub textures: Vec<Texture>,
    /// Whether there may be any other image, with channels of up to 32 bits.
    pub any_texture: bool,
    /// Whether there may be a null descriptor.
    pub has_null: bool,
    /// The kinds of sampler, each once and in order.
    pub samplers: Vec<SamplerModes>,
    /// Whether there may be any other sampler.
    pub any_sampler: bool,
}

impl BoundKinds {
    /// The most kinds of image, and of sampler, that a resource gets specialised code for. The
    /// general code is about as large as this many branches.
    pub const MOST_SPECIALISED: usize = 4;

    /// For storage images of these kinds, which are in order; `None` is a null descriptor. The
    /// code that reads or writes one texel is short, so each kind gets its own.
    pub fn storage(textures: impl Iterator<Item = Option<Texture>>) -> Self {
        let mut kinds = Self::default();
        for texture in textures {
            match texture {
                Some(texture) => kinds.textures.push(texture),
                None => kinds.has_null = true,
            }
        }
        kinds
    }

    /// The same for sampled images and their samplers.
    pub fn sampled(
        textures: impl Iterator<Item = Option<Texture>>,
        samplers: impl ExactSizeIterator<Item = SamplerModes>,
    ) -> Self {
        let mut kinds = Self::storage(textures);
        if kinds.textures.len() > Self::MOST_SPECIALISED {
            // General code works on words, so formats with 64-bit channels keep their own.
            kinds
                .textures
                .retain(|texture| texture.texel().first().bits > 32);
            kinds.any_texture = true;
            kinds.has_null = true;
        }
        if samplers.len() > Self::MOST_SPECIALISED {
            kinds.any_sampler = true;
        } else {
            kinds.samplers = samplers.collect();
        }
        kinds
    }

    /// For a resource that is only a sampler.
    pub fn without_images(self) -> Self {
        Self {
            samplers: self.samplers,
            any_sampler: self.any_sampler,
            ..Self::default()
        }
    }

    /// For a resource that is only an image.
    pub fn without_samplers(self) -> Self {
        Self {
            samplers: Vec::new(),
            any_sampler: false,
            ..self
        }
    }
}

/// The part of a view that shapes the code which reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Texture {
    format: Format,
    aspect: Aspect,
    /// The source of each component. None is [`Swizzle::Identity`].
    pub swizzle: [Swizzle; 4],
    /// Whether it has more than one level.
    pub has_levels: bool,
}

impl Texture {
    /// That of a view, unless the view is a null descriptor's and has no texels.
    pub fn of(view: &View) -> Option<Self> {
        const IN_PLACE: [Swizzle; 4] = [Swizzle::R, Swizzle::G, Swizzle::B, Swizzle::A];
        let source = |component: usize| match view.swizzle[component] {
            Swizzle::Identity => IN_PLACE[component],
            other => other,
        };
        (view.image.extent[0] > 0).then(|| Self {
            format: view.image.format,
            aspect: view.aspect,
            swizzle: std::array::from_fn(source),
            has_levels: view.levels > 1,
        })
    }

    /// Its channels.
    pub fn texel(self) -> &'static Texel {
        let own = self.format.aspect(self.aspect);
        own.unwrap_or(self.format.texel())
    }

    /// A number that no other texture has. Its first byte is the format, and its second the aspect.
    pub fn code(self) -> u32 {
        let mut rest = u32::from(self.has_levels);
        for swizzle in self.swizzle {
            rest = rest << 3 | swizzle as u32;
        }
        rest << 16 | (self.aspect as u32) << 8 | u32::from(self.format.index())
    }
}

/// What a vertex shader's input is made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct VertexInput {
    /// Its location.
    pub location: u32,
    /// Its format.
    pub format: Format,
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

/// How a fragment shader's colour is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ColorTarget {
    /// The attachment's format.
    pub format: Format,
    /// How the colour is combined with what is there.
    pub blend: Blend,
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
    pub colors: Vec<Option<ColorTarget>>,
    /// The format of the depth attachment.
    pub depth: Option<Format>,
    /// The format of the stencil attachment.
    pub stencil: Option<Format>,
}

/// What the program of a vertex or a fragment shader needs of the stages around it.
#[derive(Clone, Debug, Default)]
pub struct Interface {
    /// How a vertex program lays out each vertex.
    pub layout: VertexLayout,
    /// What a fragment program expects in the words after a vertex's position; `None` where it
    /// reads nothing.
    pub varyings: Vec<Option<Varying>>,
    /// Whether a fragment program shades each sample apart.
    pub per_sample: bool,
    /// Which of its attributes or attachments has integers where the shader has floats, or the
    /// reverse.
    pub misfit: Option<String>,
}

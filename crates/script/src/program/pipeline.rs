//! The settings of a script's pipelines: their shaders, and what is bound to them.

use spirula_data::Scalar;
use spirula_image::{Aspect, Format, Sampler, Swizzle};
use spirula_spec::ExecutionModel;

use super::{BufferId, ClearColor, GraphicsSetup, PipelineId, ShaderId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    Compute,
    Vertex,
    Fragment,
}

impl Stage {
    pub const ALL: [Self; 3] = [Self::Compute, Self::Vertex, Self::Fragment];

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|stage| stage.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Compute => "compute",
            Self::Vertex => "vertex",
            Self::Fragment => "fragment",
        }
    }

    pub fn model(self) -> ExecutionModel {
        match self {
            Self::Compute => ExecutionModel::GLCompute,
            Self::Vertex => ExecutionModel::Vertex,
            Self::Fragment => ExecutionModel::Fragment,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Setting {
    /// Takes on the settings of another pipeline, but for what that clears to.
    Inherit(PipelineId),
    Stage(Stage, StageSetting),
    Bind(DescriptorSlot, Descriptor),
    PushConstants(BufferId),
    /// Lets images, attachments and attributes have other types than the shaders declare.
    AllowMisfits,
    Graphics(Box<GraphicsSetup>),
    ClearValue(Aspect, ClearColor),
}

impl Setting {
    /// The settings that make `main` the entry point of every stage, as AmberScript and VkScript do.
    pub fn default_entry_points() -> [Self; 3] {
        Stage::ALL.map(|stage| Self::Stage(stage, StageSetting::Entry("main".to_owned())))
    }
}

#[derive(Clone, Debug)]
pub(crate) enum StageSetting {
    Shader(ShaderId),
    Entry(String),
    Specialize {
        id: u32,
        /// A boolean has none.
        scalar: Option<Scalar>,
        bits: u64,
        /// Whether the shader must have the constant, with the same size. Vulkan does not ask that.
        must_exist: bool,
    },
    SubgroupSize(u32),
}

/// Where a descriptor is bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct DescriptorSlot {
    pub set: u32,
    pub binding: u32,
    /// Its index in an array of descriptors.
    pub element: u32,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Descriptor {
    Buffer(BufferRange),
    Texels(BufferRange, Format),
    Image(ImagePart, Option<Sampler>),
    Sampler(Sampler),
}

/// The part of a buffer that a descriptor covers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BufferRange {
    pub buffer: BufferId,
    pub offset: u64,
    /// With none, it goes on to the buffer's end.
    pub size: Option<u64>,
}

impl BufferRange {
    pub fn whole(buffer: BufferId) -> Self {
        Self {
            buffer,
            offset: 0,
            size: None,
        }
    }
}

/// The part of an image that a descriptor or an attachment sees.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ImagePart {
    pub buffer: BufferId,
    pub options: ViewOptions,
}

impl ImagePart {
    pub fn whole(buffer: BufferId) -> Self {
        Self {
            buffer,
            options: ViewOptions::default(),
        }
    }
}

/// How an image is seen. By default that is every level and layer, in the image's own format.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ViewOptions {
    pub base_level: u32,
    pub levels: Option<u32>,
    pub base_layer: u32,
    pub layers: Option<u32>,
    pub format: Option<Format>,
    pub aspect: Option<Aspect>,
    pub swizzle: [Swizzle; 4],
    /// The format of a null descriptor, which sees none of the image.
    pub null: Option<Format>,
}

//! The command list that every format is parsed to.
//!
//! A pipeline is state that commands change, not a declaration, because a Talvos loop may rebind it at each turn.
//! Invariant: every index here is in range, and each `Repeat` has its `EndRepeat`. The list is flat, so that nesting
//! costs no recursion.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;

use spirula_binary::Diagnostic;
use spirula_data::{Scalar, Value};
use spirula_device::Robustness;
use spirula_image::{Aspect, Color, Format, Image, Sampler, Swizzle};
use spirula_raster::Topology;
use spirula_source::Language;
use spirula_spec::{ExecutionModel, TargetEnv, Version};

use crate::element::Element;
use crate::state::Fixed;

/// Bytes of the script's text.
pub(crate) type Span = Range<usize>;

/// An index into [`Program::buffers`].
pub(crate) type BufferId = usize;

/// What a script says, whatever its format.
#[derive(Debug, Default)]
pub(crate) struct Program {
    pub shaders: Vec<Shader>,
    pub buffers: Vec<Declaration>,
    /// Files that shaders may include: each one's path and text.
    pub virtual_files: Vec<(String, String)>,
    /// What a shader is compiled for when neither it nor the caller says.
    pub default_env: TargetEnv,
    pub robustness: Vec<Robustness>,
    pub commands: Vec<Command>,
    pub warning: Option<Diagnostic>,
}

impl Program {
    pub fn new(default_env: TargetEnv) -> Self {
        Self {
            default_env,
            ..Self::default()
        }
    }

    /// Notes a feature or an extension that the script asks for. What its shaders use decides whether they can run.
    pub fn require(&mut self, name: &str) {
        if name == "VK_KHR_spirv_1_4" {
            self.default_env = TargetEnv::universal(Version::new(1, 4));
        }
        self.robustness
            .extend(name.rsplit('.').next().and_then(Robustness::from_feature));
    }

    pub fn add_buffer(&mut self, name: impl Into<String>, image: Option<Image>) -> BufferId {
        self.buffers.push(Declaration {
            name: name.into(),
            image,
        });
        self.buffers.len() - 1
    }

    pub fn add_shader(
        &mut self,
        code: Code,
        stage: Option<Stage>,
        env: Option<TargetEnv>,
    ) -> usize {
        self.shaders.push(Shader { code, stage, env });
        self.shaders.len() - 1
    }

    pub fn push(&mut self, span: Span, action: Action) {
        self.commands.push(Command { span, action });
    }
}

#[derive(Debug)]
pub(crate) struct Declaration {
    pub name: String,
    /// Its bytes as texels, if it has a format. It starts as that many zeros, and any other buffer starts empty.
    pub image: Option<Image>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Stage {
    Compute,
    Vertex,
    Fragment,
}

impl Stage {
    pub const NAMES: [(&str, Self); 3] = [
        ("compute", Self::Compute),
        ("vertex", Self::Vertex),
        ("fragment", Self::Fragment),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].0
    }

    pub fn model(self) -> ExecutionModel {
        [
            ExecutionModel::GLCompute,
            ExecutionModel::Vertex,
            ExecutionModel::Fragment,
        ][self as usize]
    }
}

#[derive(Debug)]
pub(crate) struct Shader {
    pub code: Code,
    /// None for a module that may hold several.
    pub stage: Option<Stage>,
    pub env: Option<TargetEnv>,
}

#[derive(Debug)]
pub(crate) enum Code {
    /// Lines of the script itself.
    Inline(Language, Span),
    /// A binary, or else text in the language. The path starts from the script's folder.
    File(Language, PathBuf),
    /// A file of hexadecimal numbers.
    HexFile(PathBuf),
    Binary(Vec<u8>),
    /// The vertex shader whose position is its first input.
    Passthrough,
}

#[derive(Debug)]
pub(crate) struct Command {
    pub span: Span,
    pub action: Action,
}

#[derive(Debug)]
pub(crate) enum Action {
    /// Sets `size` bytes from `offset`, and grows the buffer to hold them.
    Write {
        buffer: BufferId,
        offset: u64,
        size: u64,
        data: Data,
    },
    Copy {
        from: BufferId,
        to: BufferId,
    },
    Set {
        pipeline: usize,
        setting: Setting,
    },
    Dispatch {
        pipeline: usize,
        groups: [u32; 3],
        /// The id of the first workgroup.
        base: [u32; 3],
    },
    Clear {
        pipeline: usize,
    },
    Draw {
        pipeline: usize,
        drawing: Box<Drawing>,
    },
    Expect {
        buffer: BufferId,
        element: Element,
        check: Check,
    },
    /// Prints a buffer as Talvos does: as vectors of a scalar type, or else as bytes.
    Dump {
        buffer: BufferId,
        vector: Option<(Scalar, usize)>,
    },
    /// Runs the commands up to the matching `EndRepeat` this many times, which is at least once.
    Repeat(u64),
    EndRepeat,
}

/// The contents of a [`Action::Write`]. Only what the script spells out is held in memory.
#[derive(Debug)]
pub(crate) enum Data {
    /// Whatever is there, and zeros beyond it.
    Keep,
    /// The bits of each field in turn.
    Values(Element, Vec<u64>),
    /// The first field's value, and what each next one adds to it.
    Series(Element, Value, Value),
    /// The first bytes of a file.
    BinaryFile(PathBuf),
    /// All the numbers in a file, even beyond the size.
    TextFile(Element, PathBuf),
    /// Eight bytes, again and again.
    Repeated(u64),
    /// A picture, which also gives an image its size.
    Png(Format, PathBuf),
}

#[derive(Clone, Debug)]
pub(crate) enum Setting {
    /// Takes on the settings of another pipeline, but for what it clears to.
    Inherit(usize),
    Stage(Stage, StageSetting),
    Bind(Slot, Descriptor),
    PushConstants(BufferId),
    Target(Box<Target>),
    /// What an aspect is cleared to, in a format of fractions and in one of integers.
    Clear(Aspect, [Color; 2]),
}

#[derive(Clone, Debug)]
pub(crate) enum StageSetting {
    Shader(usize),
    Entry(String),
    /// Vulkan ignores an id that the shader lacks. A `strict` one must exist, with the same size.
    Specialize {
        id: u32,
        scalar: Option<Scalar>,
        bits: u64,
        strict: bool,
    },
    SubgroupSize(u32),
}

/// A descriptor: its set, its binding and its index in an array.
pub(crate) type Slot = [u32; 3];

#[derive(Clone, Copy, Debug)]
pub(crate) enum Descriptor {
    Buffer(View),
    Texels(View, Format),
    Image(Level, Seen, Option<Sampler>),
    Sampler(Sampler),
}

/// How a descriptor sees an image. By default that is every layer of the levels from its first on, as they are.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Seen {
    pub levels: Option<u32>,
    pub base_layer: u32,
    pub layers: Option<u32>,
    pub format: Option<Format>,
    pub aspect: Option<Aspect>,
    pub swizzle: [Swizzle; 4],
    /// The format of a null descriptor, which sees none of it.
    pub null: Option<Format>,
}

/// One level of an image.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Level {
    pub buffer: BufferId,
    pub level: u32,
}

/// What a graphics pipeline draws to, and from.
#[derive(Clone, Debug)]
pub(crate) struct Target {
    pub size: [u32; 2],
    /// By location.
    pub colors: BTreeMap<u32, Level>,
    pub depth_stencil: Option<Level>,
    pub resolves: Vec<Level>,
    /// By location.
    pub attributes: BTreeMap<u32, Attribute>,
    pub indices: Option<Indices>,
}

impl Default for Target {
    fn default() -> Self {
        let (colors, depth_stencil, resolves, attributes, indices) = Default::default();
        Self {
            size: [250; 2],
            colors,
            depth_stencil,
            resolves,
            attributes,
            indices,
        }
    }
}

#[derive(Debug)]
pub(crate) struct Drawing {
    pub shape: Shape,
    pub fixed: Fixed,
}

#[derive(Debug)]
pub(crate) enum Shape {
    /// A corner, a width and a height: as one strip, or as a list with two triangles in each cell of a grid.
    Rectangle {
        area: [f32; 4],
        is_in_pixels: bool,
        cells: Option<[u32; 2]>,
    },
    /// The pipeline's vertices from the `first`. An indexed draw starts at its first index, and adds `first` to each.
    Arrays {
        topology: Topology,
        is_indexed: bool,
        first: u32,
        count: Option<u32>,
        instances: Range<u32>,
    },
}

/// The part of a buffer that a descriptor covers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct View {
    pub buffer: BufferId,
    pub offset: u64,
    /// To the buffer's end, if none.
    pub size: Option<u64>,
}

impl View {
    pub fn whole(buffer: BufferId) -> Self {
        Self {
            buffer,
            offset: 0,
            size: None,
        }
    }
}

#[derive(Debug)]
pub(crate) enum Check {
    /// The fields from the byte `offset` on, against a list.
    Values {
        offset: u64,
        comparison: Comparison,
        tolerances: Vec<Tolerance>,
        expected: Vec<Value>,
    },
    /// Part of an image, against a colour of 3 or 4 channels.
    Colour {
        region: Region,
        tolerances: Vec<Tolerance>,
        expected: Vec<f64>,
    },
    /// The same bytes as another buffer.
    Same(BufferId),
    /// At most this root mean square difference from another buffer.
    MeanSquare(BufferId, f64),
    /// At most this earth mover's distance between each channel's histograms.
    Histogram(BufferId, f64),
}

/// A rectangle of an image.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Region {
    /// A corner, a width and a height.
    Texels([u32; 4]),
    /// A corner and a size, as fractions of the image. With no size it is one texel.
    Relative([f32; 2], Option<[f32; 2]>),
}

impl Region {
    /// Its texels, if `image` has them all. Layers and slices count as further rows.
    pub fn texels(self, image: &Image) -> Option<impl Iterator<Item = [u32; 2]> + use<>> {
        let scaled = |fractions: [f32; 2]| {
            [0, 1].map(|axis| (fractions[axis] * image.extent[axis] as f32) as u32)
        };
        let ([left, top], [width, height]) = match self {
            Self::Texels([left, top, width, height]) => ([left, top], [width, height]),
            Self::Relative(corner, size) => (scaled(corner), size.map_or([1; 2], scaled)),
        };
        let right = left
            .checked_add(width)
            .filter(|&right| right <= image.extent[0])?;
        let bottom = top
            .checked_add(height)
            .filter(|&bottom| bottom <= image.extent[1] * image.level_layers(0))?;
        Some((top..bottom).flat_map(move |y| (left..right).map(move |x| [x, y])))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Tolerance {
    Absolute(f64),
    /// Of the expected value.
    Percent(f64),
}

/// Where one input of a vertex shader comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Attribute {
    pub location: u32,
    pub format: spirula_image::Format,
    pub buffer: usize,
    pub offset: u64,
    pub stride: u32,
    pub per_instance: bool,
}

/// The indices of an indexed draw.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Indices {
    pub buffer: usize,
    pub offset: u64,
    pub bytes: u32,
}

//! The list of statements that every format is parsed to.
//!
//! A pipeline is state that statements change, not a declaration, because a Talvos loop may rebind
//! it at each turn. The list is flat, so that nested loops cost no recursion.
//!
//! Invariant: every index here is in range, and each `Repeat` has its `EndRepeat`.

mod expectation;
mod graphics;
mod pipeline;

use std::ops::Range;
use std::path::PathBuf;

use spirula_binary::Diagnostic;
use spirula_data::{Scalar, Value};
use spirula_device::Robustness;
use spirula_image::{Format, Image};
use spirula_source::Language;
use spirula_spec::{TargetEnv, Version};

pub(crate) use self::expectation::{Comparison, Expectation, Region, Tolerance};
pub(crate) use self::graphics::{
    Arrays, ClearColor, DrawCall, Geometry, GraphicsSetup, IndexData, Rectangle, VertexData,
};
pub(crate) use self::pipeline::{
    BufferRange, Descriptor, DescriptorSlot, ImagePart, Setting, Stage, StageSetting, ViewOptions,
};
use crate::element::Element;

/// Bytes of the script's text.
pub(crate) type Span = Range<usize>;

/// An index into [`Program::buffers`].
pub(crate) type BufferId = usize;

/// An index into [`Program::shaders`].
pub(crate) type ShaderId = usize;

/// A pipeline's number, counted from 0 in the order of declaration.
pub(crate) type PipelineId = usize;

/// The pipeline of the formats that have only one.
pub(crate) const SOLE_PIPELINE: PipelineId = 0;

/// What a script says, whatever its format.
#[derive(Debug, Default)]
pub(crate) struct Program {
    pub shaders: Vec<ShaderDeclaration>,
    pub buffers: Vec<BufferDeclaration>,
    /// The path and the text of each file that shaders may include.
    pub virtual_files: Vec<(String, String)>,
    /// What a shader is compiled for when neither it nor the caller says.
    pub default_env: TargetEnv,
    pub robustness: Vec<Robustness>,
    pub statements: Vec<Statement>,
    pub warning: Option<Diagnostic>,
}

impl Program {
    pub fn new(default_version: Version) -> Self {
        Self {
            default_env: TargetEnv::universal(default_version),
            ..Self::default()
        }
    }

    /// Notes a feature or an extension that the script asks for. Most change nothing, since what
    /// the shaders use decides whether they can run.
    pub fn require(&mut self, name: &str) {
        if name == "VK_KHR_spirv_1_4" {
            self.default_env = TargetEnv::universal(Version::new(1, 4));
        }
        // A feature may be qualified by its structure, as in `Robustness2Features.nullDescriptor`.
        let feature = name.rsplit_once('.').map_or(name, |(_, feature)| feature);
        self.robustness.extend(Robustness::from_feature(feature));
    }

    pub fn add_buffer(&mut self, name: impl Into<String>, image: Option<Image>) -> BufferId {
        let name = name.into();
        self.buffers.push(BufferDeclaration { name, image });
        self.buffers.len() - 1
    }

    pub fn add_shader(
        &mut self,
        code: ShaderCode,
        stage: Option<Stage>,
        env: Option<TargetEnv>,
    ) -> ShaderId {
        self.shaders.push(ShaderDeclaration { code, stage, env });
        self.shaders.len() - 1
    }

    pub fn push(&mut self, span: Span, action: Action) {
        self.statements.push(Statement { span, action });
    }
}

#[derive(Debug)]
pub(crate) struct BufferDeclaration {
    pub name: String,
    /// Its bytes as texels, if it has a format. An image starts as zeros, and any other buffer
    /// starts empty.
    pub image: Option<Image>,
}

#[derive(Debug)]
pub(crate) struct ShaderDeclaration {
    pub code: ShaderCode,
    /// A module that may hold several stages has none.
    pub stage: Option<Stage>,
    pub env: Option<TargetEnv>,
}

#[derive(Debug)]
pub(crate) enum ShaderCode {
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
pub(crate) struct Statement {
    pub span: Span,
    pub action: Action,
}

#[derive(Debug)]
pub(crate) enum Action {
    Write(Write),
    /// Gives one buffer the size, the shape and the bytes of another.
    Copy {
        from: BufferId,
        to: BufferId,
    },
    Set {
        pipeline: PipelineId,
        setting: Setting,
    },
    Dispatch {
        pipeline: PipelineId,
        groups: [u32; 3],
        /// The id of the first workgroup.
        base: [u32; 3],
    },
    Clear {
        pipeline: PipelineId,
    },
    Draw {
        pipeline: PipelineId,
        call: Box<DrawCall>,
    },
    Expect {
        buffer: BufferId,
        element: Element,
        expectation: Expectation,
    },
    /// Prints a buffer as Talvos does.
    Dump {
        buffer: BufferId,
        format: DumpFormat,
    },
    /// Runs the statements up to the matching `EndRepeat` this many times, which is at least once.
    Repeat(u64),
    EndRepeat,
}

/// Sets `size` bytes from `offset`, and grows the buffer to hold them.
#[derive(Debug)]
pub(crate) struct Write {
    pub buffer: BufferId,
    pub offset: u64,
    pub size: u64,
    pub data: Data,
}

impl Action {
    /// Sets the first `size` bytes of a buffer.
    pub fn initialise(buffer: BufferId, size: u64, data: Data) -> Self {
        Self::Write(Write {
            buffer,
            offset: 0,
            size,
            data,
        })
    }
}

/// What a [`Write`] puts in a buffer. Only what the script spells out is held in memory.
#[derive(Debug)]
pub(crate) enum Data {
    /// Whatever is there, and zeros beyond it.
    Keep,
    /// The bits of each field in turn.
    Values(Element, Vec<u64>),
    /// Each field is `step` more than the one before.
    Series {
        element: Element,
        first: Value,
        step: Value,
    },
    /// The first bytes of a file.
    BinaryFile(PathBuf),
    /// All the numbers in a file, even beyond the size.
    TextFile(Element, PathBuf),
    /// Eight bytes, again and again.
    Repeated(u64),
    /// A picture, which also gives an image its size.
    Png(Format, PathBuf),
}

impl Data {
    /// The same value in every field.
    pub fn fill(element: Element, value: Value) -> Self {
        Self::Series {
            element,
            first: value,
            step: Value::Int(0),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum DumpFormat {
    Bytes,
    Vectors { scalar: Scalar, length: usize },
}

//! The command list that every format is parsed to.
//!
//! A pipeline is state that commands change, not a declaration, because a Talvos loop may rebind it at each turn.
//! Invariant: every index here is in range, and each `Repeat` has its `EndRepeat`. The list is flat, so that nesting
//! costs no recursion.

use std::ops::Range;
use std::path::PathBuf;

use spirula_source::{Language, Scalar, Value};
use spirula_spec::{TargetEnv, Version};

use crate::element::Element;

/// Bytes of the script's text.
pub(crate) type Span = Range<usize>;

/// An index into [`Program::buffers`].
pub(crate) type BufferId = usize;

/// What a script says, whatever its format.
#[derive(Debug, Default)]
pub(crate) struct Program {
    pub shaders: Vec<Shader>,
    /// Each buffer's name. All start empty.
    pub buffers: Vec<String>,
    /// Files that shaders may include: each one's path and text.
    pub virtual_files: Vec<(String, String)>,
    /// What a shader is compiled for when neither it nor the caller says.
    pub default_env: TargetEnv,
    pub commands: Vec<Command>,
}

impl Program {
    pub fn new(default_env: TargetEnv) -> Self {
        Self { default_env, ..Self::default() }
    }

    /// Notes a feature or an extension that the script asks for. What its shaders use decides whether they can run.
    pub fn require(&mut self, name: &str) {
        if name == "VK_KHR_spirv_1_4" {
            self.default_env = TargetEnv::universal(Version::new(1, 4));
        }
    }

    pub fn add_buffer(&mut self, name: impl Into<String>) -> BufferId {
        self.buffers.push(name.into());
        self.buffers.len() - 1
    }

    pub fn add_shader(&mut self, code: Code, env: Option<TargetEnv>) -> usize {
        self.shaders.push(Shader { code, env });
        self.shaders.len() - 1
    }

    pub fn push(&mut self, span: Span, action: Action) {
        self.commands.push(Command { span, action });
    }
}

#[derive(Debug)]
pub(crate) struct Shader {
    pub code: Code,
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
}

#[derive(Clone, Debug)]
pub(crate) enum Setting {
    /// Takes on every setting of another pipeline.
    Inherit(usize),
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
    Bind(Slot, View),
    PushConstants(BufferId),
}

/// A descriptor: its set, its binding and its index in an array.
pub(crate) type Slot = [u32; 3];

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
        Self { buffer, offset: 0, size: None }
    }
}

#[derive(Debug)]
pub(crate) enum Check {
    /// The fields from the byte `offset` on, against a list.
    Values { offset: u64, comparison: Comparison, tolerances: Vec<Tolerance>, expected: Vec<Value> },
    /// A rectangle (x, y, width, height) of a picture of `size` texels, against a colour of 3 or 4 channels.
    Colour { size: [u32; 2], rectangle: [u32; 4], tolerances: Vec<Tolerance>, expected: Vec<f64> },
    /// The same bytes as another buffer.
    Same(BufferId),
    /// At most this root mean square difference from another buffer.
    MeanSquare(BufferId, f64),
    /// At most this earth mover's distance between each channel's histograms.
    Histogram(BufferId, f64),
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

//! What findings are about: invocations, places in the code, and memory.

use spirula_binary::Id;
use spirula_ir::InstId;
use spirula_raster::StageInvocation;
use spirula_runtime::Step;
use spirula_spec::Op;

/// One invocation of a dispatch, by the numbers that the engine knows it by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct InvocationIndex {
    /// Its workgroup's index.
    pub workgroup: u64,
    /// Its `LocalInvocationIndex`.
    pub local: u32,
}

impl InvocationIndex {
    /// The invocation of a step's workgroup that has this local index.
    pub fn in_step(step: &Step<'_>, local: u32) -> Self {
        Self {
            workgroup: step.workgroup().index,
            local,
        }
    }

    /// The lowest invocation that takes part in a step.
    pub fn first_of(step: &Step<'_>) -> Self {
        Self::in_step(step, step.invocations().next().unwrap_or(0))
    }
}

/// One invocation, by the ids that the shader sees.
///
/// It displays as `invocation (1, 0, 0)`, `vertex 3` or `pixel (1, 0)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Invocation {
    /// The engine's numbers for it.
    pub index: InvocationIndex,
    /// Its `GlobalInvocationId`.
    pub global_id: [u64; 3],
    /// Its `LocalInvocationId`.
    pub local_id: [u32; 3],
    /// Its `WorkgroupId`.
    pub workgroup_id: [u32; 3],
    /// In a draw, the vertex or the fragment that it shades. The ids above then mean nothing.
    pub shades: Option<StageInvocation>,
}

/// An invocation at an instruction.
#[derive(Clone, Debug, PartialEq)]
pub struct Occurrence {
    /// The invocation.
    pub invocation: Invocation,
    /// The instruction, and the calls that led to it.
    pub stack: CallStack,
}

/// An instruction, and the calls that led to it.
#[derive(Clone, Debug, PartialEq)]
pub struct CallStack {
    /// The instruction.
    pub innermost: StackFrame,
    /// Each `OpFunctionCall`, from the nearest.
    pub callers: Vec<StackFrame>,
}

/// An instruction in one function of the module.
#[derive(Clone, Debug, PartialEq)]
pub struct StackFrame {
    /// The instruction.
    pub inst: InstId,
    /// Its opcode.
    pub op: Op,
    /// The word at which it starts; 0 if it was not read from a binary.
    pub word: u32,
    /// The name of the function.
    pub function: Option<String>,
    /// The calls that the compiler had inlined here, from the innermost.
    pub inlined_calls: Vec<InlinedCall>,
}

/// A call that only the debug information still shows.
#[derive(Clone, Debug, PartialEq)]
pub struct InlinedCall {
    /// The name of the function that was called.
    pub callee: Option<String>,
    /// Where the call stood.
    pub position: Option<SourcePosition>,
}

/// A line of a source file.
#[derive(Clone, Debug, PartialEq)]
pub struct SourcePosition {
    /// The file's name.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
}

/// The ids of an instruction, which display as `%40 = OpLoad %2 %39`.
#[derive(Clone, Debug, PartialEq)]
pub struct Instruction {
    /// Its opcode.
    pub op: Op,
    /// Its result.
    pub result: Option<Id>,
    /// Its result type and the ids that it uses, up to its memory operands.
    pub operands: Vec<Id>,
}

/// A whole variable or buffer.
#[derive(Clone, Debug, PartialEq)]
pub enum MemoryObject {
    /// A buffer that is reached by its device address, which starts here.
    AddressedBuffer(u64),
    /// The buffer or the image that is bound to a descriptor.
    Descriptor {
        /// The variable's name.
        name: String,
        /// Whether it is an image.
        is_image: bool,
        /// Its `DescriptorSet`.
        set: u32,
        /// Its `Binding`.
        binding: u32,
        /// Which element it is, in an array of descriptors.
        element: Option<u32>,
    },
    /// The push constants.
    PushConstants,
    /// What a kernel's argument points to.
    KernelArgument {
        /// Its place among the parameters, from 0.
        index: u32,
        /// Its name.
        name: Option<String>,
    },
    /// A kernel's variable in global memory, by its name.
    KernelGlobal(String),
    /// A variable in workgroup memory, by its name.
    WorkgroupVariable(String),
    /// A variable of one invocation, by its name.
    PrivateVariable(String),
}

/// A part of a variable, a buffer or an image.
#[derive(Clone, Debug, PartialEq)]
pub enum MemoryPart {
    /// A part that the shader's types give a name.
    Named(AccessPath),
    /// A texel.
    Texel {
        /// The image's variable.
        image: AccessPath,
        /// Where it is in the first level of the view, if it is in that.
        position: Option<TexelPosition>,
    },
    /// What is at a device address.
    Address(u64),
    /// Memory that is no variable of the module's.
    Unknown,
}

/// A variable, and the steps to one of its parts. It displays as `tile[3].x`.
#[derive(Clone, Debug, PartialEq)]
pub struct AccessPath {
    /// The variable's name. It is empty for a block whose members stand alone in the source.
    pub root: String,
    /// The steps.
    pub steps: Vec<PathStep>,
}

/// One step from a composite to a part.
#[derive(Clone, Debug, PartialEq)]
pub enum PathStep {
    /// An element of an array, or a column of a matrix.
    Element(u64),
    /// A component of a vector.
    Component(u64),
    /// A member of a struct.
    Member {
        /// Its place in the struct, from 0.
        index: usize,
        /// Its name.
        name: Option<String>,
    },
}

/// Where a texel is in an image.
#[derive(Clone, Debug, PartialEq)]
pub struct TexelPosition {
    /// Its column, its row, and its slice or layer, as far as the image has more than one.
    pub coordinates: Vec<u64>,
    /// Its sample, if the image has several.
    pub sample: Option<u64>,
}

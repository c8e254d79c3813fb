//! What [`reflect()`](crate::reflect()) finds: entry points, descriptors, layouts, inputs and
//! outputs.
//!
//! The names are those of `spirula reflect --json`.

mod convert;

use std::sync::Arc;

pub(crate) use convert::describe;
pub use spirula_ir::reflect::Slot;

use crate::diagnostic::Diagnostic;
use crate::spirv::{Dim, ExecutionMode, ExecutionModel, Id, ImageFormat, StorageClass, TypeId};

/// What a module offers and needs, whether or not an entry point uses it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Reflection {
    /// The entry points.
    pub entry_points: Vec<EntryPoint>,
    /// The buffers, images, samplers and other descriptors.
    pub descriptors: Vec<Descriptor>,
    /// The blocks of push constants, of which an entry point uses at most one.
    pub push_constants: Vec<Variable>,
    /// The specialisation constants that have a `SpecId`.
    pub spec_constants: Vec<SpecConstant>,
    /// The inputs, built-ins among them.
    pub inputs: Vec<Variable>,
    /// The outputs, built-ins among them.
    pub outputs: Vec<Variable>,
    /// The variables in workgroup memory.
    pub workgroup: Vec<Variable>,
    /// What each type of buffer device address points to, by the [`Layout::id`] of the pointer.
    pub pointees: Vec<(TypeId, Arc<Layout>)>,
    /// Why each layout that is missing could not be worked out.
    pub warnings: Vec<Diagnostic>,
}

/// An entry point, and what it takes to run it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EntryPoint {
    /// Its name.
    pub name: String,
    /// Its stage.
    pub stage: ExecutionModel,
    /// Its workgroup size, if it has workgroups.
    pub workgroup_size: Option<[u32; 3]>,
    /// The `SpecId` that sets each axis of that.
    pub workgroup_size_ids: [Option<u32>; 3],
    /// The bytes of workgroup memory that it uses, laid out as std430. Blocks share their bytes.
    pub workgroup_memory: Option<u64>,
    /// Its execution modes, each with the words of its parameters.
    pub modes: Vec<(ExecutionMode, Vec<u32>)>,
    /// The ids of the descriptors and variables that its code refers to, and of the inputs and
    /// outputs that it lists.
    pub uses: Vec<Id>,
}

/// A descriptor, or an array of them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Descriptor {
    /// Its variable.
    pub id: Id,
    /// Its name, or else its type's.
    pub name: Option<String>,
    /// Its set, which is 0 if it states none.
    pub set: u32,
    /// Its binding.
    pub binding: Option<u32>,
    /// What it is; `None` for an object that Vulkan has no descriptor for.
    pub kind: Option<DescriptorKind>,
    /// How many there are; `None` for an array whose length the host chooses.
    pub count: Option<u32>,
    /// Whether its declaration lets the shader read it.
    pub readable: bool,
    /// Whether its declaration lets the shader write it.
    pub writable: bool,
    /// The layout of one buffer.
    pub layout: Option<Arc<Layout>>,
    /// The type of an image, with a sampler or without.
    pub image: Option<Image>,
}

/// Vulkan's descriptor types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names are Vulkan's")]
pub enum DescriptorKind {
    Sampler,
    CombinedImageSampler,
    SampledImage,
    StorageImage,
    UniformTexelBuffer,
    StorageTexelBuffer,
    UniformBuffer,
    StorageBuffer,
    InputAttachment,
    AccelerationStructure,
    Tensor,
}

/// The type of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Image {
    /// Its dimensions.
    pub dim: Dim,
    /// Whether it has layers.
    pub arrayed: bool,
    /// Whether each texel has several samples.
    pub multisampled: bool,
    /// Its format, which may be `Unknown`.
    pub format: ImageFormat,
    /// What reading it gives.
    pub scalar: Option<Scalar>,
}

/// An input, an output, push constants or a variable in workgroup memory.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Variable {
    /// Its id.
    pub id: Id,
    /// Its name, or else its type's.
    pub name: Option<String>,
    /// Its type.
    pub layout: Option<Arc<Layout>>,
    /// How an input or an output is matched.
    pub slot: Slot,
    /// The members that are matched by themselves, as in `gl_PerVertex`, each with its name.
    pub members: Vec<(Option<String>, Slot)>,
}

/// A specialisation constant that the host can set.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SpecConstant {
    /// Its `SpecId`, which others may share.
    pub spec_id: u32,
    /// Its name.
    pub name: Option<String>,
    /// Its type.
    pub scalar: Scalar,
    /// The bits that it has unless it is set.
    pub default: u64,
}

/// A type in memory. Where the module states no offset or stride, std430 gives it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Layout {
    /// The type's id. Matrices of one type may still differ in their strides.
    pub id: TypeId,
    /// The type as a reader would write it: `vec3<f32>`, `array<u32, 64>`, `Particle`.
    pub name: String,
    /// The bytes up to the end of its last part, with no padding after that. A runtime array counts
    /// as empty.
    pub size: u32,
    /// Its parts.
    pub shape: Shape,
}

/// What a [`Layout`] is made of.
#[derive(Debug)]
#[non_exhaustive]
pub enum Shape {
    /// A scalar. A boolean takes four bytes.
    Scalar(Scalar),
    /// A vector.
    #[non_exhaustive]
    Vector {
        /// The type of each component.
        component: Arc<Layout>,
        /// How many there are.
        count: u32,
    },
    /// A matrix.
    #[non_exhaustive]
    Matrix {
        /// The type of each component.
        component: Arc<Layout>,
        /// How many columns it has.
        columns: u32,
        /// How many rows it has.
        rows: u32,
        /// The bytes from one column to the next, or if it is row-major from one row.
        stride: u32,
        /// Whether the components of a row lie together.
        row_major: bool,
    },
    /// An array.
    #[non_exhaustive]
    Array {
        /// The type of each element.
        element: Arc<Layout>,
        /// How many there are; `None` in a runtime array.
        count: Option<u32>,
        /// The bytes from one to the next.
        stride: u32,
    },
    /// A struct, with its members in the order of their declaration.
    Struct(Vec<Member>),
    /// A pointer, which takes eight bytes. See [`Reflection::pointees`].
    Pointer(StorageClass),
}

/// A member of a struct.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Member {
    /// Its name.
    pub name: Option<String>,
    /// Where it starts in the struct.
    pub offset: u32,
    /// Its type.
    pub layout: Arc<Layout>,
}

/// The type of a boolean or a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names are Rust's")]
pub enum Scalar {
    Bool,
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F16,
    F32,
    F64,
}

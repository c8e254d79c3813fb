//! SPIR-V in pure Rust: shader tests on the CPU, a typed builder, reflection, and the whole
//! toolchain.
//!
//! A shader test needs no driver. A data race, an access out of bounds or any other finding is an
//! [`Error`] that shows the shader's own lines:
//!
//! ```
//! # #[cfg(feature = "wgsl")] {
//! let source = "
//!     @group(0) @binding(0) var<storage, read_write> numbers: array<f32>;
//!     @compute @workgroup_size(4)
//!     fn main(@builtin(global_invocation_id) id: vec3u) { numbers[id.x] *= 2.0; }";
//! let shader = spirula::Shader::compile("double.wgsl", source)?;
//!
//! let mut numbers = [1.0f32, 2.0, 3.0, 4.0];
//! shader.dispatch([1, 1, 1]).bind("numbers", &mut numbers).run()?;
//! assert_eq!(numbers, [2.0, 4.0, 6.0, 8.0]);
//!
//! let error = shader.dispatch([2, 1, 1]).bind("numbers", &mut numbers).run().unwrap_err();
//! assert_eq!(error.diagnostics()[0].code, "out-of-bounds");
//! # }
//! # Ok::<(), spirula::Error>(())
//! ```
//!
//! | Feature | What it adds |
//! | --- | --- |
//! | `toolchain` | [`assemble`], [`disassemble`], [`validate`], [`optimize`], [`specialize`], [`link`], [`reflect()`] |
//! | `builder` | [`build::Builder`] |
//! | `run` | [`Shader`], which dispatches, draws and launches kernels |
//! | `wgsl` | WGSL for [`Shader`], through naga |
//! | `llvm` | [`llvm`]: translation to and from LLVM IR |
//! | `frames` | An [`Error`] prints its source lines in frames, with marks, and not just plainly; `run` implies it |
//!
//! All are on by default. A module is always its words, in the host's byte order.
//!
//! What these pages show is kept in every later release. The other `spirula-*` crates are this
//! one's internals, and so is anything hidden from these pages.

#[cfg(feature = "builder")]
pub mod build;
mod error;
#[cfg(feature = "llvm")]
pub mod llvm;
#[cfg(feature = "toolchain")]
pub mod opt;
#[cfg(feature = "toolchain")]
pub mod reflection;
#[cfg(feature = "run")]
pub mod run;
#[cfg(feature = "toolchain")]
mod toolchain;

pub use error::{Error, Result};
#[cfg(feature = "run")]
pub use run::shader::Shader;
#[cfg(feature = "toolchain")]
pub use toolchain::*;

/// What is wrong, where, and what to try, as data. An [`Error`] holds one or more.
pub mod diagnostic {
    pub use spirula_binary::{Diagnostic, Fault, Location, Note, NoteKind, Report, Severity};
}

/// The words of SPIR-V: ids, opcodes, the enumerations of operands, and target environments.
///
/// Each opcode and enumerant is a constant with the specification's name, such as `Op::IAdd` or
/// `StorageClass::Uniform`.
pub mod spirv {
    pub use spirula_binary::{Id, TypeId};
    pub use spirula_spec::{
        AccessQualifier, AddressingModel, Api, BuiltIn, Capability, CooperativeMatrixOperands,
        CooperativeMatrixReduce, Decoration, Dim, ExecutionMode, ExecutionModel, FPEncoding,
        FPFastMathMode, FPRoundingMode, FunctionControl, FunctionParameterAttribute,
        GroupOperation, ImageFormat, ImageOperands, LinkageType, LoopControl,
        MatrixMultiplyAccumulateOperands, MemoryAccess, MemoryModel, MemorySemantics, Op,
        PackedVectorFormat, RawAccessChainOperands, SamplerAddressingMode, SamplerFilterMode,
        Scope, SelectionControl, SourceLanguage, StorageClass, TargetEnv, TensorAddressingOperands,
        TensorOperands, Version,
    };
}

/// The target environment with the name that `--target-env` knows, such as `vulkan1.3`, `opencl2.1`
/// or `spv1.6`.
pub fn target_env(name: &str) -> Result<spirv::TargetEnv> {
    name.parse()
        .map_err(|why: String| diagnostic::Diagnostic::usage("usage", why).into())
}

/// The words of a module's file, which may have either byte order.
pub fn from_bytes(bytes: &[u8]) -> Result<Vec<u32>> {
    Ok(spirula_binary::Binary::from_bytes(bytes)?.into_words())
}

/// A module as its file holds it.
pub fn to_bytes(words: &[u32]) -> Vec<u8> {
    spirula_binary::to_bytes(words)
}

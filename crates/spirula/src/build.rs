//! The typed builder. It infers result types, checks operands at each call, makes types and
//! constants on demand, and works out capabilities, extensions, the version and each entry point's
//! interface.
//!
//! ```
//! use spirula::build::{Builder, Vector};
//! use spirula::spirv::BuiltIn;
//!
//! let b = Builder::new(spirula::target_env("vulkan1.3")?)?;
//! let numbers = b.storage_buffer(0, 0, b.ty::<[f32]>()?)?;
//! let invocation = b.built_in(BuiltIn::GlobalInvocationId, b.ty::<Vector<u32, 3>>()?)?;
//! b.compute("main", [64, 1, 1], || {
//!     let index = b.composite_extract(b.load(invocation)?, &[0])?;
//!     let number = b.access_chain(numbers, (0, index))?;
//!     b.store(number, b.mul(b.glsl_sqrt(b.load(number)?)?, 2.0)?)
//! })?;
//! let words: Vec<u32> = b.finish()?;
//! # assert_eq!(words[1], 0x0001_0300);
//! # Ok::<(), spirula::Error>(())
//! ```
//!
//! Each instruction is a method of [`Builder`], named as in the specification: `i_add`,
//! `glsl_sqrt`, `cl_vloadn`. One with optional operands has a twin that ends in `_with`. A call
//! fails with a single [`Diagnostic`](crate::diagnostic::Diagnostic), which `?` turns into an
//! [`Error`](crate::Error).

pub use spirula_binary::Encode;
pub use spirula_build::{Builder, Literal, Matrix, Merged, Operand, Operands, Typed, Vector, With};
use spirula_ir::Module;
use spirula_spec::TargetEnv;

use crate::Result;

/// A builder that adds to an existing module, whose types and constants are shared and whose ids
/// stay as they are.
pub fn open(words: &[u32], env: TargetEnv) -> Result<Builder> {
    Ok(Builder::open(Module::from_words(words)?, env)?)
}

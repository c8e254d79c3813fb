//! Builds SPIR-V modules. Result types are inferred, operands are checked at the call, types and
//! constants are made on demand, and capabilities, extensions, the version and each entry point's
//! interface are worked out at the end.
//!
//! ```
//! use spirula_build::{Builder, Vector};
//! use spirula_spec::BuiltIn;
//!
//! let builder = Builder::new("vulkan1.3".parse().unwrap())?;
//! let numbers = builder.storage_buffer(0, 0, builder.ty::<[f32]>()?)?;
//! let uvec3 = builder.ty::<Vector<u32, 3>>()?;
//! let invocation = builder.built_in(BuiltIn::GlobalInvocationId, uvec3)?;
//! builder.compute("main", [64, 1, 1], || {
//!     let index = builder.composite_extract(builder.load(invocation)?, &[0])?;
//!     let length = builder.array_length(numbers, 0)?;
//!     builder.if_then(builder.less(index, length)?, || {
//!         let number = builder.access_chain(numbers, (0, index))?;
//!         let root = builder.glsl_sqrt(builder.load(number)?)?;
//!         builder.store(number, builder.mul(root, 2.0)?)
//!     })
//! })?;
//! let words = builder.finish()?;
//! # assert_eq!(words[1], 0x0001_0300);
//! # Ok::<(), spirula_binary::Diagnostic>(())
//! ```
//!
//! Each instruction is a method of [`Builder`], named as in the specification: `i_add`,
//! `glsl_sqrt`, `cl_vloadn`. One with optional operands has a twin that ends in `_with` and takes
//! them.

/// Defines the method for an instruction. Each parameter names the method of `PendingInst` that
/// encodes it.
macro_rules! method {
    ($title:literal $name:ident($($parameter:ident: $ty:ty => $encode:ident),*) -> $returned:ty = $start:ident $arguments:tt) => {
        impl Builder {
            #[doc = concat!("Adds `", $title, "`.")]
            #[allow(clippy::too_many_arguments, reason = "they are the instruction's")]
            pub fn $name(&self, $($parameter: $ty),*) -> Result<$returned> {
                self.$start $arguments?$(.$encode($parameter)?)*.emit()
            }
        }
    };
}

mod builder;
mod declare;
mod finish;
mod flow;
#[rustfmt::skip]
mod generated;
mod generic;
mod infer;
mod interface;
mod operands;
mod pending;
mod state;
mod types;

pub use builder::Builder;
#[doc(hidden)]
pub use finish::complete;
pub use flow::Merged;
#[doc(hidden)]
pub use interface::complete_interfaces;
pub use operands::{Operand, Operands, With};
pub use types::{Literal, Matrix, Typed, Vector};

mod prelude {
    pub(crate) use spirula_binary::{Diagnostic, Encode, Id, Result, TypeId, view};
    pub(crate) use spirula_ir::{InstId, Module, Place, Section, Type};
    pub(crate) use spirula_spec::{self as spec, ExtSet, Op, StorageClass};

    pub(crate) use crate::{Builder, Operand, Operands, With};

    /// The builder was used in a way that gives no instruction.
    pub(crate) fn misuse(message: impl Into<String>) -> Diagnostic {
        Diagnostic::error("builder", message)
    }
}

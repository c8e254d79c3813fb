//! Builds SPIR-V modules. Result types are inferred, operands are checked at the call, types and constants are made on
//! demand, and capabilities, extensions, the version and each entry point's interface are worked out at the end.
//!
//! ```
//! use spirula_build::{Builder, Vector};
//! use spirula_spec::BuiltIn;
//!
//! let b = Builder::new("vulkan1.3".parse().unwrap())?;
//! let numbers = b.storage_buffer(0, 0, b.ty::<[f32]>()?)?;
//! let invocation = b.built_in(BuiltIn::GlobalInvocationId, b.ty::<Vector<u32, 3>>()?)?;
//! b.compute("main", [64, 1, 1], || {
//!     let index = b.composite_extract(b.load(invocation)?, &[0])?;
//!     b.if_then(b.less(index, b.array_length(numbers, 0)?)?, || {
//!         let number = b.access_chain(numbers, (0, index))?;
//!         b.store(number, b.mul(b.glsl_sqrt(b.load(number)?)?, 2.0)?)
//!     })
//! })?;
//! let words = b.finish()?;
//! # assert_eq!(words[1], 0x0001_0300);
//! # Ok::<(), spirula_binary::Diagnostic>(())
//! ```
//!
//! Each instruction is a method of [`Builder`], named as in the specification: `i_add`, `glsl_sqrt`, `cl_vloadn`. One
//! with optional operands has a twin that ends in `_with` and takes them.

/// Defines the method for an instruction. Each parameter names the method of `Words` that encodes it.
macro_rules! method {
    ($title:literal $name:ident($($parameter:ident: $ty:ty => $encode:ident),*) -> $returned:ty = $start:ident $arguments:tt) => {
        impl Builder {
            #[doc = concat!("Adds `", $title, "`.")]
            #[allow(clippy::too_many_arguments, reason = "they are the instruction's")]
            #[inline]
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
mod operands;
mod types;

pub use builder::Builder;
#[doc(hidden)]
pub use finish::{complete, complete_interfaces};
pub use flow::Merged;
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

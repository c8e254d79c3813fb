//! Running a [`Shader`](crate::Shader): how it is prepared, its dispatches, and watching them.

mod dispatch;
mod fit;
mod image;
mod observer;
pub(crate) mod shader;

pub use dispatch::{Dispatch, address};
pub use image::{AddressMode, CompareOp, Filter, Image, Sampler};
pub use observer::{Access, AccessKind, Memory, Observer};
pub use shader::Options;
pub use spirula_device::Engine;

//! Running a [`Shader`](crate::Shader): how it is prepared, its dispatches, draws and kernel
//! launches, and watching them.

mod dispatch;
mod draw;
mod image;
mod launch;
mod observer;
mod request;
pub(crate) mod shader;
mod spelling;

pub use dispatch::{Dispatch, address};
pub use draw::Draw;
pub use image::{AddressMode, CompareOp, Filter, Image, Sampler};
pub use launch::Launch;
pub use observer::{Access, AccessKind, Memory, Observer};
pub use shader::Options;
pub use spirula_session::Engine;

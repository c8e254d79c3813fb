//! A Vulkan-like device on the CPU: buffers, pipelines and dispatches, over all cores and on a choice of engines.

mod buffer;
mod dispatch;
mod pipeline;
mod work;

pub use buffer::Buffer;
pub use dispatch::{Binding, Dispatch};
pub use pipeline::{Engine, Options, Pipeline};
pub use spirula_lanes::limits;
pub use spirula_vm::VectorLevel;

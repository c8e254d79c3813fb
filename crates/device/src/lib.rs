//! A Vulkan-like device on the CPU: buffers, pipelines and dispatches, over all cores and on a choice of engines.

mod buffer;
mod checking;
mod dispatch;
mod native;
mod pipeline;
mod schedule;
mod sweep;
mod work;

pub use buffer::Buffer;
pub use checking::Checks;
pub use dispatch::{Binding, Dispatch};
pub use native::is_compiling;
pub use pipeline::{Engine, Options, Pipeline};
pub use schedule::{Order, Schedule};
pub use spirula_check::{FindingKind, Policy};
pub use spirula_lanes::{Trace, limits};
pub use spirula_vm::VectorLevel;

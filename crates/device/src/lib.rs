//! A Vulkan-like device on the CPU: buffers, pipelines, dispatches and draws, over all cores and on a choice of engines.

mod bind;
mod buffer;
mod checking;
mod dispatch;
mod draw;
mod fit;
mod kernel;
mod native;
mod pipeline;
mod schedule;
mod sweep;
mod variant;
mod work;

pub use bind::Binding;
pub use buffer::Buffer;
pub use checking::Checks;
pub use dispatch::Dispatch;
pub use draw::{Attachment, Attribute, Draw, Drawn, GraphicsPipeline, Indices};
pub use native::is_compiling;
pub use pipeline::{Engine, Options, Pipeline};
pub use schedule::{Order, Schedule};
pub use spirula_check::{FindingKind, Policy, Robustness};
pub use spirula_lanes::limits;
pub use spirula_llvm::watch_thread;
pub use spirula_lower::{KernelOptions, Trace};
pub use spirula_vm::VectorLevel;
pub use variant::Variant;

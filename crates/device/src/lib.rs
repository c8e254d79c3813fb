//! A Vulkan-like device on the CPU.
//!
//! A [`Pipeline`] runs a [`Dispatch`] and a [`GraphicsPipeline`] runs a [`Draw`], over all cores
//! and on a choice of engines. Front ends record their work as [commands](command), which one
//! executor runs.

mod bind;
mod checking;
pub mod command;
mod dispatch;
mod draw;
mod kernel;
mod native;
mod pipeline;
mod sweep;
mod variant;
mod work;

pub use bind::{
    AddressSpace, Bindings, BoundDescriptor, Descriptor, DescriptorSet, DynamicOffset, Label,
    Referrers,
};
pub use checking::Checks;
pub use dispatch::Dispatch;
pub use draw::{Attachment, Attribute, Draw, Drawn, GraphicsPipeline, Indices};
pub use native::CompileQueue;
pub use pipeline::{Engine, Options, Pipeline};
pub use spirula_check::{Finding, FindingKind, Outcome, Policy, Reported, Robustness, Seen};
pub use spirula_lanes::limits;
pub use spirula_llvm::helper::stop_idle as stop_idle_helpers;
pub use spirula_lower::{KernelOptions, Trace};
pub use spirula_runtime::{
    AllocationId, EngineNote, HostMemory, Order, OwnedMemory, Schedule, VectorLevel, device_address,
};
pub use variant::Variant;

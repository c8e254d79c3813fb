//! What every engine shares.
//!
//! A dispatch is a [`Launch`]: a number of workgroups, and a [`Memory`] view of the [`HostMemory`]
//! behind each of the program's allocations. On each thread a [`Scheduler`] decides what runs next,
//! and an [`Engine`] runs it. An [`Observer`] can watch, and can pause the scheduler.

mod host;
mod launch;
pub mod mask;
mod memory;
mod note;
mod observer;
mod order;
mod print;
mod processor;
mod scheduler;
mod step;
mod table;

pub use host::{AllocationId, HostMemory, OwnedMemory, device_address};
pub use launch::{
    Allocation, BoundArray, Launch, MOST_ARRAYS, ResourceMemory, SEGMENT_LEN, array_segments,
    first_array_segment,
};
pub use memory::{Memory, Number};
pub use note::EngineNote;
pub use observer::{Arrival, Flow, Observer, Workgroup};
pub use order::{Order, Schedule};
pub use print::format_message;
pub use processor::{FloatMode, VectorLevel};
pub use scheduler::{BatchState, Engine, Focus, Scheduler, Stop};
pub use step::{Chunk, PausedBatch, Step, Target};
pub use table::{Extent, MemoryTable};

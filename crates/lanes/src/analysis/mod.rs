//! What passes and engines need to know of a program beyond its statements.
//!
//! An analysis is computed from a program and does not change it. A *position* is an index in the
//! program's code.

mod blocks;
pub(crate) mod bounds;
mod liveness;
mod outline;
mod placement;
mod stride;
mod uniformity;
mod waits;

pub(crate) use blocks::BasicBlocks;
pub use liveness::{LiveRange, Liveness, ProgramPoint};
pub use outline::{LabelInfo, LoopInfo, Outline};
pub use placement::Placement;
pub use stride::{Pattern, Runs, Strides};
pub use uniformity::{Level, Uniformity};
pub use waits::waiting_loops;

//! What engines need to know of a program beyond its statements.

mod outline;
mod placement;
mod stride;
mod uniformity;
mod waits;

pub use outline::{LabelInfo, LoopInfo, Outline};
pub use placement::Placement;
pub use stride::{Pattern, Runs, Strides};
pub use uniformity::{Level, Uniformity};
pub use waits::waiting_loops;

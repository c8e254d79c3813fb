//! Interprets lane programs with vector instructions, and offers [`Observer`] hooks.
//!
//! [`Code`] is a program with registers and a kernel for each statement. A kernel works on a *batch* of about 256
//! lanes, in *chunks* of 32, and skips the chunks that have no active lane. A [`Worker`] runs batches on one thread.

mod batch;
mod compile;
mod kernels;
mod launch;
mod level;
mod memory;
mod observer;
mod print;
mod registers;
mod shape;
pub mod turns;
mod worker;

pub use compile::{Code, Options};
pub use launch::{Allocation, Launch};
pub use level::{FloatMode, VectorLevel};
pub use memory::Memory;
pub use observer::{Arrival, Chunk, Flow, Observer, Step, Target, Workgroup};
pub use print::format_message;
pub use spirula_raster::Who;
pub use worker::{Group, State, Worker};

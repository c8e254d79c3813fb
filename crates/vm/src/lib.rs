//! Interprets lane programs with vector instructions.
//!
//! [`Code`] is a program with a register for each value and a *kernel* for each statement. A kernel
//! is a function that applies the statement to a *batch* of about 256 lanes, in *chunks* of 32, and
//! skips the chunks that have no active lane. A [`Worker`] runs batches for the scheduler.

mod batch;
mod compile;
mod kernels;
mod level;
mod registers;
mod shape;
mod worker;

pub use compile::{Code, Options};
pub use worker::{Group, Worker};

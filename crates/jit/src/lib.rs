//! Compiles lane programs to native code through LLVM.
//!
//! The code works on a *gang*: as many invocations as fill one or a few of the processor's vectors.
//! A workgroup's gangs take turns from barrier to barrier, and what a gang needs across a barrier
//! lives in its *frame*. A value that is the same across the gang, or steps evenly along it, is
//! held in scalar registers.
//!
//! A program becomes a [`Source`], which is LLVM IR. LLVM makes an object file of that, which is
//! loaded as [`Code`], and a [`Worker`] calls the code for the scheduler.

mod emit;
mod environment;
mod facts;
mod gangs;
mod ir;
mod load;
mod source;
mod worker;

pub use source::{Code, Source};
pub use worker::Worker;

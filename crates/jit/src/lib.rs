//! Compiles lane programs to native code through LLVM.
//!
//! The code works on a *gang*: as many invocations as fill one or a few of the processor's vectors. A workgroup's gangs
//! take turns from barrier to barrier, and what they need across one lives in a frame of their own. A value that is the
//! same across the gang, or steps evenly along it, is held in scalar registers.

mod emit;
mod environment;
mod facts;
mod lives;
mod runtime;
mod text;

pub use runtime::{Code, Source, Worker};

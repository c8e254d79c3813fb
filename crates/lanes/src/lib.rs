//! The lane program: scalar operations, each applied to many invocations under a mask.
//!
//! `spirula-lower` turns SPIR-V into a [`Program`] through the [`build`] module, and has the
//! [`passes`] simplify it. Every engine runs that program, guided by the [`analysis`] module, and
//! none needs to know SPIR-V.
//!
//! The engines rely on a program's invariants without testing them. [`verify()`] tests them, and
//! the [`text`] form lets a test give a pass or an analysis exactly the program that it means.

pub mod analysis;
pub mod build;
pub mod limits;
pub mod passes;
mod program;
mod state;
pub mod text;
mod verify;

pub use program::*;
pub use state::*;
pub use verify::{Stage, VerifyError, Violation, verify};

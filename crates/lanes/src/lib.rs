//! The lane program: scalar operations, each applied to many invocations under a mask.
//!
//! `spirula-lower` turns SPIR-V into a [`Program`] through the [`build`] module, and has the
//! [`passes`] simplify it. Every engine runs that program, guided by the [`analysis`] module, and
//! none needs to know SPIR-V.

pub mod analysis;
pub mod build;
pub mod limits;
pub mod passes;
mod print;
mod program;
mod state;

pub use program::*;
pub use state::*;

//! The lane program, the lowering to it, and its analyses.
//!
//! SPIR-V's meaning is written once, in [`lower`]. What comes out is a flat list of scalar operations, each applied to
//! many invocations (*lanes*) under a mask, which every engine runs and none needs to understand further.

#[macro_use]
mod build;
pub mod analysis;
mod kernel;
mod lower;
mod passes;
mod print;
mod program;
mod state;

pub use kernel::Kernel;
pub use lower::{KernelOptions, Options, Trace, limits, lower};
pub use program::*;
pub use state::*;

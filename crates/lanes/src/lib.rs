//! The lane program, the lowering to it, and its analyses.
//!
//! SPIR-V's meaning is written once, in [`lower`]. What comes out is a flat list of scalar operations, each applied to
//! many invocations (*lanes*) under a mask, which every engine runs and none needs to understand further.

#[macro_use]
pub mod build;
pub mod analysis;
mod kernel;
pub mod limits;
pub mod passes;
mod print;
mod program;
mod state;

pub use kernel::{FIRST_BYTE, Kernel, MARGIN};
pub use program::*;
pub use state::*;

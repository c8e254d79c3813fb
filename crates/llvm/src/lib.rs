//! Finds a libLLVM, version 15 or later, and loads it at run time, so that nothing links LLVM at build time.
//!
//! The feature `translate`, which the JIT does not need, adds the translator between SPIR-V and LLVM IR.

mod api;
mod compile;
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
mod destructors;
mod exit;
mod find;
#[cfg(feature = "translate")]
pub mod translate;

pub use api::Library;
pub use compile::{Executable, Target};
pub use exit::watch_thread;
pub use find::find;

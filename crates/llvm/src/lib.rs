//! Finds a libLLVM, version 15 or later, and loads it at run time, so that nothing links LLVM at build time.

mod api;
mod compile;
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
mod destructors;
mod exit;
mod find;

pub use api::Library;
pub use compile::{Executable, Target};
pub use find::find;

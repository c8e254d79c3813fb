//! Finds a libLLVM, version 15 or later, and loads it at run time, so that nothing links LLVM at build time.

mod api;
mod compile;
pub mod convert;
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
mod destructors;
mod exit;
mod find;
mod isolate;

pub use api::Library;
pub use compile::{Executable, Target};
pub use exit::watch_thread;
pub use find::find;

//! All of a session's contact with the device: its pipelines, its memory, and running its work.

mod memory;
mod run;
mod stages;
mod work;

pub(crate) use self::memory::Memory;
pub use self::run::{Control, Profile, debug_target, enable_debugging};
pub(crate) use self::stages::Stages;

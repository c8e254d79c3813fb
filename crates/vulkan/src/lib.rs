//! A headless Vulkan 1.2 driver over `spirula-device`. `spirula vulkan` runs a program on it.
//!
//! Only `ffi` is unsafe. It turns each command's pointers into references and slices, and calls a safe function in one
//! of the other modules. Handles are keys of a table, so a stale one is an error and not a crash.
//!
//! A command buffer is a list of closures. Each queue runs them in order on threads of its own, and every command has
//! ended before the next starts, so barriers and image layouts have nothing to do.

mod bind;
mod command;
mod compute;
mod descriptor;
mod device;
mod draw;
mod error;
mod features;
mod ffi;
mod findings;
mod format;
mod graphics;
mod handle;
mod image;
mod memory;
mod pass;
mod pipeline;
mod properties;
mod query;
mod queue;
mod replay;
mod settings;
mod sync;
mod transfer;

pub use ffi::get_instance_proc_addr;

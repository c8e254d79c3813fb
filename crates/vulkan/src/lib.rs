//! A headless Vulkan 1.2 driver over `spirula-device`. `spirula vulkan` runs a program on it.
//!
//! Only `ffi` is unsafe. It turns each call's pointers into references and slices, and calls a safe
//! function in one of the other modules. Handles are keys of a table, so a stale one is an error
//! and not a crash.
//!
//! `record` turns `vkCmd` calls into the device's commands. Each `queue` hands those to the device's
//! executor on threads of its own, where `host` runs their shaders and reports the findings, and
//! `replay` saves the commands that had any.

mod bind;
mod descriptor;
mod device;
mod error;
mod features;
mod ffi;
mod findings;
mod format;
mod handle;
mod host;
mod image;
mod memory;
mod pass;
mod pipeline;
mod properties;
mod query;
mod queue;
mod record;
mod replay;
mod settings;
mod sync;

pub use ffi::get_instance_proc_addr;

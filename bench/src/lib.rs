//! Work with images and draws, described once and run on spirula's engines or on a Vulkan driver. The benchmark times
//! it, and the tests compare what comes of it.

pub mod description;
mod job;
pub mod peer;

pub use job::{Job, Ours, Runner, compile};

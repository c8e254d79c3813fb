//! Texel formats, the layout of images, and samplers.
//!
//! This crate says where a texel's bytes are and what they mean, and converts them for the host.
//! Shaders do not call it: the lowering reads the same tables, and spells sampling as lane
//! operations.

mod choice;
mod format;
mod layout;
mod levels;
mod sampler;
mod texel;

pub use choice::Choice;
pub use format::{Aspect, Format};
pub use layout::{Image, MAX_EXTENT, MAX_LEVELS, Swizzle, View};
pub use sampler::{AddressMode, CompareOp, Filter, Sampler, SamplerModes};
pub use texel::{Channel, Color, Numeric, Texel};

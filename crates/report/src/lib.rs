//! Diagnostics as their readers see them: [`locate`] adds instructions and source lines, and
//! [`render`] makes text.

#[cfg(any(test, feature = "frames"))]
mod frames;
pub mod locate;
mod names;
pub mod render;
mod source_text;

//! Diagnostics as their readers see them: [`locate`] adds instructions and source lines, and [`render`] makes text.

pub mod locate;
pub mod render;

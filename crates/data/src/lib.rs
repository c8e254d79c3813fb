//! Text and files to the bytes of buffers and images, and back, by the shader's own types.
//!
//! | Direction | Buffers | Images |
//! | --- | --- | --- |
//! | In | [`Data`] | [`Texture`], [`Picture`] |
//! | Out | [`print()`], [`FileFormat::write`] | The same, with [`View::Image`] |
//!
//! A large buffer is never copied whole in either direction. A [`Data`] is a recipe that writes
//! straight into the memory that it is given, and results are read in pieces through [`Bytes`].
//!
//! ```
//! use spirula_data::{Data, Scalar, View, print};
//!
//! let data = Data::parse("u16[3]:iota", None, 0)?;
//! let mut bytes = vec![0; data.size() as usize];
//! data.fill(&mut bytes, &|_| Ok(0))?;
//!
//! let mut text = Vec::new();
//! print(&mut text, &bytes, View::List(Scalar::U8)).unwrap();
//! assert_eq!(text, b"[0, 0, 1, 0, 2, 0]\n");
//! # Ok::<(), spirula_binary::Diagnostic>(())
//! ```

mod bytes;
mod data;
pub mod file;
mod json;
mod layout;
mod notation;
mod npy;
mod picture;
mod save;
mod scalar;
mod show;
mod texels;
mod texture;

pub use bytes::Bytes;
pub use data::{Address, Data};
pub use layout::{leaves, sole_scalar};
pub use picture::Picture;
pub use save::{FileFormat, View};
pub use scalar::{Scalar, ScalarKind, Value};
pub use show::print;
pub use texture::{ImageType, Texture, parse_extent, parse_sampler};

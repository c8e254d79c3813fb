//! What a person hands to spirula, turned into what it runs: shaders in any language to modules, and data to bytes.
//!
//! ```
//! use spirula_source::{Data, Scalar, View, print};
//!
//! let data = Data::parse("u16[3]:iota", None, 0)?;
//! let (mut bytes, mut text) = (vec![0; data.size() as usize], Vec::new());
//! data.fill(&mut bytes, &|_| Ok(0))?;
//! print(&mut text, &bytes, View::List(Scalar::U8)).unwrap();
//! assert_eq!(text, b"[0, 0, 1, 0, 2, 0]\n");
//! # Ok::<(), spirula_binary::Diagnostic>(())
//! ```

mod compiler;
mod data;
pub mod file;
mod llvm;
mod picture;
mod scalar;
mod screen;
mod shader;
mod spec;
#[cfg(feature = "wgsl")]
mod wgsl;
#[cfg(not(feature = "wgsl"))]
mod wgsl {
    use spirula_binary::{Diagnostic, Result};

    pub(crate) fn compile(_: &str, _: &str, _: &crate::Options) -> Result<Vec<u32>> {
        Err(Diagnostic::unsupported(
            "WGSL needs a build of spirula with the `wgsl` feature",
        ))
    }
}

pub use data::{
    Address, Data, Declared, Format, Texture, View, parse_extent, parse_sampler, print, sole_scalar,
};
pub use picture::{Picture, write_png};
pub use scalar::{Scalar, ScalarKind, Value};
pub use screen::{Port, ports, screen_vertex_shader};
pub use shader::{Language, Options, Shader};

//! What a person hands to spirula, turned into what it runs: shaders in any language to modules, and data to bytes.

mod compiler;
mod llvm;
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

pub use screen::{Port, ports, screen_vertex_shader};
pub use shader::{Language, Options, Shader};
pub use spec::spec_values;

//! Shaders in any language, as SPIR-V modules.
//!
//! [`Shader::load`] finds a file's language and compiles it: assembly and WGSL within the process,
//! LLVM IR through the translator, and the others through their usual compilers. The one shader
//! that has no file, [`screen_vertex_shader`], is made here too.

mod compiler;
mod language;
mod llvm;
mod ports;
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

pub use compiler::clang_flags;
pub use language::Language;
pub use ports::{Port, ports};
pub use screen::screen_vertex_shader;
pub use shader::{Options, Shader};
pub use spec::spec_values;

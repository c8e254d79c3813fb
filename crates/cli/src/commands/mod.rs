//! The subcommands. Each is a module with clap's `Args` and a `run`, and a row in the table below.
//!
//! `run` returns the error that stops it. Warnings, and errors that it goes on after, it gives to
//! the reporter.

use spirula_binary::Result;

use crate::report::Reporter;

mod assemble;
mod cfg;
mod completions;
mod debug;
mod disassemble;
mod explain;
mod from_llvm;
mod link;
mod manual;
pub mod optimise;
mod reflect;
mod run;
mod test;
mod to_llvm;
mod validate;
mod vulkan;

macro_rules! commands {
    ($($(#[$help:meta])* $name:ident => $module:ident,)*) => {
        #[derive(clap::Subcommand)]
        #[command(defer = true)]
        pub enum Command {
            $($(#[$help])* $name(Box<$module::Args>),)*
        }

        impl Command {
            pub fn run(self, reporter: &mut Reporter) -> Result<()> {
                match self {
                    $(Self::$name(args) => $module::run(*args, reporter),)*
                }
            }
        }
    };
}

commands! {
    /// Run a shader or an OpenCL kernel on the CPU
    Run => run,
    /// Run AmberScript, VkScript and Talvos command files
    Test => test,
    /// Step through a shader, a kernel or a script
    Debug => debug,
    /// Run a Vulkan program on spirula's driver, and check its shaders
    Vulkan => vulkan,
    /// Explain a finding of the checker, with an example and its fix
    Explain => explain,
    /// Assemble text into a binary module
    As => assemble,
    /// Disassemble a binary module
    Dis => disassemble,
    /// Link modules into one
    Link => link,
    /// Show a shader's entry points, descriptors, layouts, inputs and outputs
    Reflect => reflect,
    /// Check modules against the rules of SPIR-V and of a client API
    Val => validate,
    /// Optimise a module, or run single passes on it
    Opt => optimise,
    /// Write the control-flow graph in Graphviz's dot language
    Cfg => cfg,
    /// Translate a module of OpenCL kernels to LLVM IR
    ToLlvm => to_llvm,
    /// Translate LLVM IR to a module of OpenCL kernels
    FromLlvm => from_llvm,
    /// Write the completion script for a shell
    Completions => completions,
    /// Write the manual pages
    Manual => manual,
}

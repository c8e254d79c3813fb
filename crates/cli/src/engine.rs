//! The flags that say how shaders run, for every command that runs one.

use std::num::NonZeroUsize;

use spirula_binary::Result;
use spirula_device::{Dispatch, Engine, Options, VectorLevel};
use spirula_session::Control;

use crate::checks::CheckArgs;

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum EngineName {
    /// The vector interpreter, with the checker watching for races and other faults
    #[default]
    Check,
    /// The vector interpreter
    Vm,
    /// The vector interpreter until native code is worth compiling and is ready
    Fast,
    /// Native code, compiled through a libLLVM
    Jit,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Running")]
pub struct EngineArgs {
    /// What runs the shader
    #[arg(long, value_enum, default_value_t)]
    engine: EngineName,

    /// The invocations in a subgroup: a power of two from 4 to 128
    #[arg(long, value_name = "N", default_value_t = 32, value_parser = subgroup_size)]
    subgroup_size: u32,

    /// The most threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,

    /// The widest vectors to use: 128, 256 or 512 bits [default: the processor's widest]
    #[arg(long, value_name = "BITS", value_parser = vector_level)]
    vector_bits: Option<VectorLevel>,

    #[command(flatten)]
    checks: CheckArgs,
}

impl EngineArgs {
    /// What each pipeline starts from.
    pub fn options(&self) -> Result<Options> {
        let mut options = Options::default();
        options.subgroup_size = self.subgroup_size;
        options.vector_level = self.vector_bits.unwrap_or(options.vector_level);
        options.engine = match self.engine {
            EngineName::Vm => Engine::Vm,
            EngineName::Fast => Engine::Fast,
            EngineName::Check => Engine::Check,
            EngineName::Jit => Engine::Jit,
        };
        self.checks.apply(&mut options)?;
        Ok(options)
    }

    /// What each run starts from.
    pub fn control<'a>(&self) -> Control<'a> {
        Control {
            threads: self.threads.map_or(0, NonZeroUsize::get),
            ..Control::default()
        }
    }

    /// What each dispatch of a script starts from.
    pub fn dispatch<'a>(&self) -> Dispatch<'a> {
        self.control().dispatch()
    }
}

pub fn subgroup_size(text: &str) -> Result<u32, &'static str> {
    match text.parse() {
        Ok(size @ (4 | 8 | 16 | 32 | 64 | 128)) => Ok(size),
        _ => Err("expected 4, 8, 16, 32, 64 or 128"),
    }
}

/// The widest level that this processor has, of those with at most so many bits.
fn vector_level(text: &str) -> Result<VectorLevel, &'static str> {
    const EXPECTED: &str = "expected 128, 256 or 512";
    let Ok(bits @ (128 | 256 | 512)) = text.parse::<u32>() else {
        return Err(EXPECTED);
    };
    VectorLevel::available()
        .filter(|level| level.bits() <= bits)
        .max()
        .ok_or(EXPECTED)
}

/// What `--version --verbose` adds: what the engines have to work with on this machine.
pub fn describe() -> String {
    let level = VectorLevel::host();
    let found = spirula_llvm::find().and_then(|path| Ok((spirula_llvm::version()?, path)));
    let llvm = match found {
        Ok((version, path)) => format!("{version} ({})", path.display()),
        Err(error) => format!("none: {error}"),
    };
    format!("vectors: {level} ({} bits)\nLLVM: {llvm}\n", level.bits())
}

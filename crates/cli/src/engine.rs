//! The flags that say how shaders run, for every command that runs one.

use std::num::NonZeroUsize;

use spirula_binary::{Diagnostic, Result};
use spirula_device::{Dispatch, Engine, Options};

use crate::checks::CheckArgs;

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum EngineName {
    /// The vector interpreter, with the checker watching for races and other faults
    #[default]
    Check,
    /// The vector interpreter
    Vm,
    /// The quickest engine that this machine has
    Fast,
    #[value(hide = true)]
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

    #[command(flatten)]
    checks: CheckArgs,
}

impl EngineArgs {
    /// What each pipeline starts from.
    pub fn options(&self) -> Result<Options> {
        let missing = |name: &str| Diagnostic::unsupported(format!("this spirula has no engine `{name}`"));
        let mut options = Options::default();
        options.subgroup_size = self.subgroup_size;
        options.engine = match self.engine {
            EngineName::Vm | EngineName::Fast => Engine::Vm,
            EngineName::Check => Engine::Check,
            EngineName::Jit => return Err(missing("jit")),
        };
        self.checks.apply(&mut options)?;
        Ok(options)
    }

    /// What each dispatch starts from.
    pub fn dispatch<'a>(&self) -> Dispatch<'a> {
        let mut dispatch = Dispatch::default();
        dispatch.threads = self.threads.map_or(0, NonZeroUsize::get);
        dispatch
    }
}

fn subgroup_size(text: &str) -> Result<u32, &'static str> {
    let size = text.parse().ok().filter(|size: &u32| size.is_power_of_two() && (4..=128).contains(size));
    size.ok_or("expected 4, 8, 16, 32, 64 or 128")
}

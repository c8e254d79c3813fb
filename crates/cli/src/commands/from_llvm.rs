//! `spirula from-llvm`: LLVM's text or bitcode as a module of kernels.

use std::path::PathBuf;

use spirula_binary::{Result, to_bytes};
use spirula_spec::TargetEnv;
use spirula_translate as translate;

use crate::input::Input;
use crate::locate::in_file;
use crate::output;
use crate::report::Reporter;

#[derive(clap::Args)]
pub struct Args {
    /// The IR, as text or bitcode; `-` is standard input
    #[arg(default_value = "-")]
    file: PathBuf,

    /// Where to write the module; `-` is standard output
    #[arg(short, default_value = "out.spv", value_name = "FILE")]
    output: PathBuf,

    /// The environment that the module must be valid in, such as `spv1.2` or `opencl2.2`. Hints
    /// that need a later version of SPIR-V are left out
    #[arg(long, value_name = "ENV")]
    target_env: Option<TargetEnv>,
}

pub fn run(args: Args, _: &mut Reporter) -> Result<()> {
    let input = Input::read(&args.file)?;
    let ir = if translate::is_bitcode(&input.bytes) {
        input.bytes.as_slice().into()
    } else {
        input.text()?
    };
    let words = translate::from_llvm(&ir, args.target_env.unwrap_or_default())
        .map_err(|error| in_file(error, &input.name))?;
    output::write(&args.output, &to_bytes(&words))
}

//! `spirula as`, with the flags and defaults of `spirv-as`.

use std::path::PathBuf;

use spirula_binary::{Result, to_bytes};
use spirula_spec::TargetEnv;
use spirula_text::{AssembleOptions, assemble};

use crate::input::Input;
use crate::locate::in_file;
use crate::output;
use crate::report::Reporter;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The assembly; `-` is standard input
    #[arg(default_value = "-")]
    file: PathBuf,

    /// Where to write the module; `-` is standard output
    #[arg(short, default_value = "out.spv", value_name = "FILE")]
    output: PathBuf,

    /// Make `%12` id 12, and give other names the numbers that are left
    #[arg(long)]
    preserve_numeric_ids: bool,

    /// The environment, such as vulkan1.2 or spv1.3, whose SPIR-V version the module gets
    /// [default: that of a leading `; Version:` comment, or else spv1.6]
    #[arg(long, value_name = "ENV")]
    target_env: Option<TargetEnv>,
}

pub fn run(args: Args, _: &mut Reporter) -> Result<()> {
    let input = Input::read(&args.file)?;
    let mut options = AssembleOptions::default();
    options.target_env = args.target_env;
    options.preserve_numeric_ids = args.preserve_numeric_ids;
    let words = assemble(input.text()?, &options).map_err(|error| in_file(error, &input.name))?;
    output::write(&args.output, &to_bytes(&words))
}

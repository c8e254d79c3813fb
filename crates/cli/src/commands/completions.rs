//! `spirula completions`: the script with which a shell completes commands and flags.

use std::path::PathBuf;

use clap::CommandFactory;
use spirula_binary::Result;

use crate::report::Reporter;
use crate::{Cli, output};

#[derive(clap::Args)]
pub struct Args {
    /// The shell
    shell: clap_complete::Shell,

    /// Where to write the script; `-` is standard output
    #[arg(short, default_value = "-", value_name = "FILE")]
    output: PathBuf,
}

pub fn run(args: Args, _: &mut Reporter) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "spirula", &mut script);
    output::write(&args.output, &script)
}

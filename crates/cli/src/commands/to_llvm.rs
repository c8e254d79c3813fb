//! `spirula to-llvm`: a module of kernels as LLVM IR.

use std::path::PathBuf;

use spirula_binary::Result;
use spirula_data::file;
use spirula_translate as translate;

use crate::report::Reporter;
use crate::{load, output};

#[derive(clap::Args)]
pub struct Args {
    /// The module, as a binary or assembly; `-` is standard input
    #[arg(default_value = "-")]
    file: PathBuf,

    /// Where to write the IR: as bitcode if the name ends in `.bc`, or else as text; `-` is
    /// standard output
    #[arg(short, default_value = "-", value_name = "FILE")]
    output: PathBuf,

    /// Write bitcode, whatever the output's name
    #[arg(long)]
    bitcode: bool,
}

pub fn run(args: Args, _: &mut Reporter) -> Result<()> {
    let is_bitcode = args.bitcode || file::extension(&args.output) == "bc";
    let ir = load::with_binary(&args.file, None, |binary, locator| {
        let ir = if is_bitcode {
            translate::to_bitcode(binary)
        } else {
            translate::to_text(binary).map(Vec::from)
        };
        ir.map_err(|error| locator.complete(error))
    })?;
    output::write(&args.output, &ir?)
}

//! `spirula manual`: manual pages in roff, from the same descriptions as `--help`.

use std::path::{Path, PathBuf};

use clap::CommandFactory;
use spirula_binary::{Diagnostic, Result};

use crate::report::Reporter;
use crate::{Cli, output};

#[derive(clap::Args)]
pub struct Args {
    /// The command whose page to write [default: the program's own]
    command: Option<String>,

    /// Write every page into this folder, as spirula.1, spirula-run.1 and so on
    #[arg(long, value_name = "FOLDER", conflicts_with = "command")]
    into: Option<PathBuf>,
}

pub fn run(args: Args, _: &mut Reporter) -> Result<()> {
    let mut program = Cli::command().disable_help_subcommand(true);
    program.build();
    if let Some(folder) = &args.into {
        std::fs::create_dir_all(folder).map_err(|error| output::failure(folder, error))?;
        write(&program, Some(folder))?;
        for command in program.get_subcommands() {
            write(command, Some(folder))?;
        }
        return Ok(());
    }
    let Some(name) = &args.command else {
        return write(&program, None);
    };
    let unknown = || {
        Diagnostic::usage("usage", format!("there is no command `{name}`"))
            .help("`--help` lists them")
    };
    write(program.find_subcommand(name).ok_or_else(unknown)?, None)
}

/// Writes a command's page into `folder`, or else to standard output.
fn write(command: &clap::Command, folder: Option<&Path>) -> Result<()> {
    let page = clap_mangen::Man::new(command.clone());
    let mut text = Vec::new();
    let path = folder.map_or_else(|| "-".into(), |folder| folder.join(page.get_filename()));
    page.render(&mut text)
        .map_err(|error| output::failure(&path, error))?;
    output::write(&path, &text)
}

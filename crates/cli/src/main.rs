//! The `spirula` program. Each subcommand is a module of [`commands`]; the other modules are what they share.

mod checks;
mod commands;
mod engine;
mod exit;
#[cfg(target_os = "linux")]
mod heap;
mod hex;
mod input;
mod load;
mod output;
mod profile;
mod progress;
mod report;
mod setup;
mod shader;
mod tool;

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

use clap::Parser;
use spirula_binary::Diagnostic;
use spirula_report::{locate, render};

use report::{MessageFormat, Reporter};

/// Runs, checks and transforms SPIR-V shaders.
#[derive(Parser)]
#[command(
    name = "spirula",
    bin_name = "spirula",
    version,
    propagate_version = true,
    args_override_self = true
)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,

    /// How to write diagnostics to standard error
    #[arg(
        long,
        global = true,
        value_enum,
        default_value_t,
        value_name = "FORMAT",
        display_order = 900
    )]
    message_format: MessageFormat,
}

fn main() -> ExitCode {
    #[cfg(target_os = "linux")]
    heap::start();
    let arguments = tool::expand(std::env::args_os().collect());
    if asks_for_verbose_version(&arguments) {
        _ = write!(
            std::io::stdout(),
            "spirula {}\n{}",
            env!("CARGO_PKG_VERSION"),
            engine::describe()
        );
        return ExitCode::SUCCESS;
    }
    let (mut reporter, command) = match commands::plain::parse(&arguments) {
        Some(command) => (Reporter::new(MessageFormat::Human), Ok(command)),
        None => parse(&arguments),
    };
    if let Err(error) = command.and_then(|command| command.run(&mut reporter)) {
        reporter.emit(&error);
    }
    exit::leave(reporter.exit_code())
}

#[inline(never)]
fn parse(arguments: &[OsString]) -> (Reporter, Result<commands::Command, Diagnostic>) {
    match commands::optimise::respell(arguments).map(Cli::try_parse_from) {
        Ok(Ok(cli)) => (Reporter::new(cli.message_format), Ok(cli.command)),
        Err(error) if asks_for_json(arguments) => (Reporter::new(MessageFormat::Json), Err(error)),
        Err(error) => (Reporter::new(MessageFormat::Human), Err(error)),
        Ok(Err(error)) if error.use_stderr() && asks_for_json(arguments) => {
            let text = error.to_string();
            let summary = text
                .trim_start_matches("error: ")
                .split("\n\n")
                .next()
                .unwrap_or_default();
            let summary = Vec::from_iter(summary.lines().map(str::trim)).join(" ");
            (
                Reporter::new(MessageFormat::Json),
                Err(Diagnostic::usage("usage", summary)),
            )
        }
        Ok(Err(error)) => error.exit(),
    }
}

fn asks_for_verbose_version(arguments: &[OsString]) -> bool {
    let has = |names: [&str; 2]| {
        arguments
            .iter()
            .skip(1)
            .any(|word| names.iter().any(|name| word == name))
    };
    arguments.len() == 3 && has(["--version", "-V"]) && has(["--verbose", "-v"])
}

/// Whether a command line that could not be parsed has `--message-format json`.
fn asks_for_json(arguments: &[OsString]) -> bool {
    arguments.iter().any(|word| word == "--message-format=json")
        || arguments
            .windows(2)
            .any(|pair| pair == ["--message-format", "json"])
}

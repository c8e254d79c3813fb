//! The `spirula` program. Each subcommand is a module of [`commands`]; the other modules are what
//! they share.

mod checks;
mod commands;
mod engine;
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
    let _helpers = spirula_llvm::helper::serve_if_asked();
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
    let cli = parse(&arguments);
    let format = match &cli {
        Ok(cli) => cli.message_format,
        Err(_) if asks_for_json(&arguments) => MessageFormat::Json,
        Err(_) => MessageFormat::Human,
    };
    let mut reporter = Reporter::new(format);
    if let Err(error) = cli.and_then(|cli| cli.command.run(&mut reporter)) {
        reporter.emit(&error);
    }
    reporter.exit_code().into()
}

/// Reads the command line. Help, the version and a usage error for people are clap's to write, and
/// end the program here; a usage error that was asked for as JSON is returned.
fn parse(arguments: &[OsString]) -> Result<Cli, Diagnostic> {
    let expanded = commands::optimise::expand_recipe_flags(arguments)?;
    Cli::try_parse_from(expanded).map_err(|error| {
        if !error.use_stderr() || !asks_for_json(arguments) {
            error.exit();
        }
        Diagnostic::usage("usage", first_paragraph(&error))
    })
}

/// What a usage error says is wrong, on one line and without the usage that follows it.
fn first_paragraph(error: &clap::Error) -> String {
    let text = error.to_string();
    let lines = text.trim_start_matches("error: ").lines();
    let paragraph: Vec<&str> = lines
        .take_while(|line| !line.is_empty())
        .map(str::trim)
        .collect();
    paragraph.join(" ")
}

/// Whether the command line is `--version --verbose`, in either order and spelling.
fn asks_for_verbose_version(arguments: &[OsString]) -> bool {
    let [_program, first, second] = arguments else {
        return false;
    };
    let is_version = |word: &OsString| word == "--version" || word == "-V";
    let is_verbose = |word: &OsString| word == "--verbose" || word == "-v";
    (is_version(first) && is_verbose(second)) || (is_verbose(first) && is_version(second))
}

/// Whether a command line that could not be parsed has `--message-format json`.
fn asks_for_json(arguments: &[OsString]) -> bool {
    arguments.iter().any(|word| word == "--message-format=json")
        || arguments
            .windows(2)
            .any(|pair| pair == ["--message-format", "json"])
}

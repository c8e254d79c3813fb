//! `spirula vulkan`: runs a program with spirula as its only Vulkan device.

mod driver;
mod signals;

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::Command;

use clap::ValueEnum;
use spirula_binary::{Diagnostic, Fault, Result};
use spirula_device::FindingKind;

use crate::checks::{self, finding_kind};
use crate::engine::{EngineName, subgroup_size};
use crate::output;
use crate::report::{MessageFormat, Reporter};

/// What makes programs use a device that is a CPU, or that is not certified, unless the user has
/// said otherwise.
const INVITATIONS: [(&str, &str); 2] = [
    ("GGML_VK_VISIBLE_DEVICES", "0"),
    ("WGPU_ALLOW_UNDERLYING_NONCOMPLIANT_ADAPTER", "1"),
];

/// What would make the loader offer other devices, or hide this one.
const LOADER_CHOICES: [&str; 3] = [
    "VK_ADD_DRIVER_FILES",
    "VK_LOADER_DRIVERS_SELECT",
    "VK_LOADER_DRIVERS_DISABLE",
];

#[derive(clap::Args)]
pub struct Args {
    /// What runs the shaders
    #[arg(long, value_enum, default_value_t)]
    engine: EngineName,

    /// The invocations in a subgroup: a power of two from 4 to 128
    #[arg(long, value_name = "N", default_value_t = 32, value_parser = subgroup_size)]
    subgroup_size: u32,

    /// The threads of each queue [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,

    /// Check only the pipelines with this number, or with this text in a debug name, entry point or
    /// source file's name; the rest run on the fast engine
    #[arg(long, value_name = "NUMBER|TEXT", value_parser = pattern, help_heading = "Checking")]
    only: Vec<String>,

    /// Do not report findings with this code; `spirula explain` lists the codes
    #[arg(long, value_name = "CODE", value_delimiter = ',', value_parser = finding_kind(), hide_possible_values = true)]
    #[arg(help_heading = "Checking")]
    allow: Vec<FindingKind>,

    /// Make findings with this code errors
    #[arg(long, value_name = "CODE", value_delimiter = ',', value_parser = finding_kind(), hide_possible_values = true)]
    #[arg(help_heading = "Checking")]
    deny: Vec<FindingKind>,

    /// Stop a dispatch when an invocation has run this many instructions [default: 10000000]
    #[arg(long, value_name = "N", help_heading = "Checking")]
    max_steps: Option<u64>,

    /// Write findings to this file, each as a line of JSON, and not to standard error
    #[arg(long, value_name = "FILE", help_heading = "Checking")]
    findings: Option<PathBuf>,

    /// Save each dispatch or draw that has a new finding in this folder, as an AmberScript for
    /// `spirula test` and `debug`
    #[arg(long, value_name = "FOLDER", help_heading = "Checking")]
    save: Option<PathBuf>,

    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

fn pattern(text: &str) -> Result<String, &'static str> {
    if text.is_empty() || text.contains('\n') {
        Err("expected one line of text")
    } else {
        Ok(text.into())
    }
}

/// The program may change its folder, so the driver is given whole paths.
fn whole(path: &Path, prepare: fn(&Path) -> std::io::Result<()>) -> Result<OsString> {
    let whole = prepare(path).and_then(|()| std::path::absolute(path));
    whole
        .map(OsString::from)
        .map_err(|error| output::failure(path, error))
}

impl Args {
    /// The variables that the driver reads. One that is empty has its default.
    fn settings(&self, format: MessageFormat) -> Result<Vec<(&'static str, OsString)>> {
        checks::can_allow(&self.allow)?;
        let flags = [
            ("only", !self.only.is_empty()),
            ("save", self.save.is_some()),
            ("max-steps", self.max_steps.is_some()),
        ];
        if !matches!(self.engine, EngineName::Check)
            && let Some((flag, _)) = flags.iter().find(|&&(_, is_given)| is_given)
        {
            return Err(Diagnostic::usage(
                "usage",
                format!("`--{flag}` needs `--engine check`"),
            ));
        }
        let name = |value: Option<clap::builder::PossibleValue>| {
            value.map(|value| value.get_name().to_owned())
        };
        let codes = |kinds: &[FindingKind]| {
            Some(Vec::from_iter(kinds.iter().map(|kind| kind.code())).join(","))
        };
        let texts = [
            ("SPIRULA_ENGINE", name(self.engine.to_possible_value())),
            ("SPIRULA_MESSAGE_FORMAT", name(format.to_possible_value())),
            (
                "SPIRULA_SUBGROUP_SIZE",
                Some(self.subgroup_size.to_string()),
            ),
            (
                "SPIRULA_THREADS",
                self.threads.map(|count| count.to_string()),
            ),
            (
                "SPIRULA_MAX_STEPS",
                self.max_steps.map(|steps| steps.to_string()),
            ),
            ("SPIRULA_ONLY", Some(self.only.join("\n"))),
            ("SPIRULA_ALLOW", codes(&self.allow)),
            ("SPIRULA_DENY", codes(&self.deny)),
        ];
        let mut settings =
            Vec::from_iter(texts.map(|(name, text)| (name, text.unwrap_or_default().into())));
        let findings = self
            .findings
            .as_deref()
            .map(|file| whole(file, |file| std::fs::write(file, "")))
            .transpose()?;
        let save = self
            .save
            .as_deref()
            .map(|folder| whole(folder, |folder| std::fs::create_dir_all(folder)))
            .transpose()?;
        settings.extend([
            ("SPIRULA_FINDINGS", findings.unwrap_or_default()),
            ("SPIRULA_SAVE", save.unwrap_or_default()),
        ]);
        Ok(settings)
    }
}

pub fn run(args: Args, reporter: &mut Reporter) -> Result<()> {
    let settings = args.settings(reporter.format)?;
    if matches!(args.engine, EngineName::Jit) {
        spirula_llvm::find()?;
    }
    let library = driver::find(reporter.format == MessageFormat::Human)?;
    let folder = tempfile::Builder::new().prefix("spirula-").tempdir();
    let folder = folder.map_err(|error| output::failure(&std::env::temp_dir(), error))?;
    let manifest = folder.path().join("spirula_icd.json");
    let errors = folder.path().join("status");
    output::write(&manifest, driver::manifest(&library)?.as_bytes())?;

    let mut command = Command::new(&args.command[0]);
    command
        .args(&args.command[1..])
        .envs(settings)
        .env("SPIRULA_STATUS", &errors);
    if let Ok(program) = std::env::current_exe() {
        command.env(spirula_llvm::helper::PROGRAM_VARIABLE, program);
    }
    command
        .env("VK_DRIVER_FILES", &manifest)
        .env("VK_ICD_FILENAMES", &manifest);
    command.envs(
        INVITATIONS
            .into_iter()
            .filter(|(name, _)| std::env::var_os(name).is_none()),
    );
    for name in LOADER_CHOICES {
        command.env_remove(name);
    }
    let failure = |error| {
        Diagnostic::usage(
            "io",
            format!("cannot run `{}`: {error}", args.command[0].display()),
        )
    };
    let status = signals::run(&mut command).map_err(failure)?;

    let errors = std::fs::read(errors).unwrap_or_default();
    drop(folder);
    let code = signals::exit_code(status);
    match (errors.contains(&b'1'), code) {
        (true, _) => reporter.fail(Fault::Input),
        (false, 0) if errors.contains(&b'2') => reporter.fail(Fault::Usage),
        (false, 0) if errors.contains(&b'3') => reporter.fail(Fault::Unsupported),
        (false, code) => std::process::exit(code),
    }
    Ok(())
}

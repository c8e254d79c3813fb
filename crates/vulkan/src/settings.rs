//! How to run shaders and where findings go, as the environment says. `spirula vulkan` sets these
//! variables from its flags.

use std::path::PathBuf;
use std::sync::LazyLock;

use spirula_binary::{Diagnostic, Result};
use spirula_device::{Engine, FindingKind, Options};

use crate::properties::SUBGROUP_SIZES;

#[derive(Default)]
pub struct Settings {
    /// What each pipeline starts from.
    pub options: Options,
    /// The threads of each queue, or 0 for one on each core.
    pub threads: usize,
    /// If there are any, only the pipelines that they select are checked.
    pub only: Vec<String>,
    pub is_json: bool,
    /// The file that diagnostics are added to, in place of standard error.
    pub findings: Option<PathBuf>,
    /// The folder for the scripts that replay failing dispatches and draws.
    pub save: Option<PathBuf>,
    /// The file where each error adds the digit of its exit status, for the launcher.
    pub status: Option<PathBuf>,
    /// What is wrong with the variables. The other fields then have their defaults.
    pub error: Option<Diagnostic>,
}

pub static SETTINGS: LazyLock<Settings> = LazyLock::new(|| {
    read_settings().unwrap_or_else(|error| Settings {
        error: Some(error),
        ..Settings::default()
    })
});

fn read_settings() -> Result<Settings> {
    let mut settings = Settings {
        findings: path("SPIRULA_FINDINGS"),
        save: path("SPIRULA_SAVE"),
        status: path("SPIRULA_STATUS"),
        ..Settings::default()
    };
    let options = &mut settings.options;
    let checks = &mut options.checks;
    let engines = "`check`, `fast`, `vm` or `jit`";
    let sizes = "a power of two from 4 to 128";
    let codes = "a list of findings' codes";
    read(&mut options.engine, "SPIRULA_ENGINE", engines, engine)?;
    read(
        &mut options.subgroup_size,
        "SPIRULA_SUBGROUP_SIZE",
        sizes,
        subgroup_size,
    )?;
    read(
        &mut checks.max_steps,
        "SPIRULA_MAX_STEPS",
        "a number",
        number,
    )?;
    read(
        &mut checks.policy.allow,
        "SPIRULA_ALLOW",
        codes,
        finding_kinds,
    )?;
    read(
        &mut checks.policy.deny,
        "SPIRULA_DENY",
        codes,
        finding_kinds,
    )?;
    read(&mut settings.threads, "SPIRULA_THREADS", "a number", number)?;
    read(&mut settings.only, "SPIRULA_ONLY", "text", lines)?;
    read(
        &mut settings.is_json,
        "SPIRULA_MESSAGE_FORMAT",
        "`human` or `json`",
        is_json,
    )?;
    Ok(settings)
}

/// A variable's value, unless it is unset or empty.
fn path(variable: &str) -> Option<PathBuf> {
    let value = std::env::var_os(variable)?;
    (!value.is_empty()).then(|| value.into())
}

/// Replaces a setting if its variable has a value. That must parse, or else it is not `expected`.
fn read<T>(
    setting: &mut T,
    variable: &str,
    expected: &str,
    parse: fn(&str) -> Option<T>,
) -> Result<()> {
    let Some(value) = path(variable) else {
        return Ok(());
    };
    *setting = value.to_str().and_then(parse).ok_or_else(|| {
        let message = format!("{variable} is `{}`, not {expected}", value.display());
        Diagnostic::usage("usage", message)
    })?;
    Ok(())
}

fn engine(name: &str) -> Option<Engine> {
    match name {
        "check" => Some(Engine::Check),
        "fast" => Some(Engine::Fast),
        "vm" => Some(Engine::Vm),
        "jit" => Some(Engine::Jit),
        _ => None,
    }
}

fn number<T: std::str::FromStr>(text: &str) -> Option<T> {
    text.parse().ok()
}

fn subgroup_size(text: &str) -> Option<u32> {
    number(text).filter(|size: &u32| size.is_power_of_two() && SUBGROUP_SIZES.contains(size))
}

fn finding_kinds(codes: &str) -> Option<Vec<FindingKind>> {
    codes.split(',').map(FindingKind::from_code).collect()
}

fn lines(text: &str) -> Option<Vec<String>> {
    Some(text.lines().map(String::from).collect())
}

fn is_json(format: &str) -> Option<bool> {
    match format {
        "human" => Some(false),
        "json" => Some(true),
        _ => None,
    }
}

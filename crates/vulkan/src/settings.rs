//! What the environment says of how to run shaders and where findings go. `spirula vulkan` sets these from its flags.

use std::path::PathBuf;
use std::sync::LazyLock;

use spirula_binary::{Diagnostic, Result};
use spirula_device::{Engine, FindingKind, Options};

const ENGINES: [(&str, Engine); 4] = [
    ("check", Engine::Check),
    ("fast", Engine::Fast),
    ("vm", Engine::Vm),
    ("jit", Engine::Jit),
];

#[derive(Default)]
pub struct Settings {
    /// What each pipeline starts from.
    pub options: Options,
    /// The threads of each queue; 0 for one on each core.
    pub threads: usize,
    /// If there are any, only the pipelines that they pick are checked.
    pub only: Vec<String>,
    pub is_json: bool,
    /// The file that diagnostics are added to, in place of standard error.
    pub findings: Option<PathBuf>,
    /// The folder for the scripts that replay failing dispatches.
    pub save: Option<PathBuf>,
    /// The file where each error adds the digit of its exit status, for the launcher.
    pub status: Option<PathBuf>,
    /// What is wrong with the variables. The other fields then have their defaults.
    pub error: Option<Diagnostic>,
}

pub static SETTINGS: LazyLock<Settings> = LazyLock::new(|| {
    read().unwrap_or_else(|error| Settings {
        error: Some(error),
        ..Settings::default()
    })
});

fn path(name: &str) -> Option<PathBuf> {
    std::env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

fn value<T>(name: &str, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
    let wrong = |text: &PathBuf| {
        Diagnostic::usage(
            "usage",
            format!("{name} is `{}`, not {expected}", text.display()),
        )
    };
    path(name)
        .map(|text| text.to_str().and_then(parse).ok_or_else(|| wrong(&text)))
        .transpose()
}

fn read() -> Result<Settings> {
    let mut options = Options::default();
    let engine = |text: &str| ENGINES.iter().find(|row| row.0 == text).map(|row| row.1);
    options.engine =
        value("SPIRULA_ENGINE", "`check`, `fast`, `vm` or `jit`", engine)?.unwrap_or_default();
    let size = |text: &str| {
        text.parse()
            .ok()
            .filter(|size: &u32| size.is_power_of_two() && (4..=128).contains(size))
    };
    options.subgroup_size = value(
        "SPIRULA_SUBGROUP_SIZE",
        "a power of two from 4 to 128",
        size,
    )?
    .unwrap_or(options.subgroup_size);
    let checks = &mut options.checks;
    checks.max_steps = value("SPIRULA_MAX_STEPS", "a number", |text| text.parse().ok())?
        .unwrap_or(checks.max_steps);
    for (name, kinds) in [
        ("SPIRULA_ALLOW", &mut checks.policy.allow),
        ("SPIRULA_DENY", &mut checks.policy.deny),
    ] {
        let codes = |text: &str| text.split(',').map(FindingKind::from_code).collect();
        *kinds = value(name, "a list of findings' codes", codes)?.unwrap_or_default();
    }
    let format = |text: &str| ["human", "json"].contains(&text).then_some(text == "json");
    Ok(Settings {
        options,
        threads: value("SPIRULA_THREADS", "a number", |text| text.parse().ok())?.unwrap_or(0),
        only: value("SPIRULA_ONLY", "text", |text| {
            Some(text.lines().map(String::from).collect())
        })?
        .unwrap_or_default(),
        is_json: value("SPIRULA_MESSAGE_FORMAT", "`human` or `json`", format)?.unwrap_or(false),
        findings: path("SPIRULA_FINDINGS"),
        save: path("SPIRULA_SAVE"),
        status: path("SPIRULA_STATUS"),
        error: None,
    })
}

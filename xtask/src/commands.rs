//! Running cargo and other programs.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

/// Runs a command that must succeed, and returns what it prints. Its errors are shown as they come.
pub fn run(command: &mut Command) -> Result<String> {
    let output = command
        .stderr(Stdio::inherit())
        .output()
        .with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed");
    Ok(String::from_utf8(output.stdout)?)
}

/// The cargo that built this program, to be run in `folder`.
pub fn cargo(folder: &Path) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(folder);
    cargo
}

/// What `cargo metadata` says of the workspace.
#[derive(Deserialize)]
pub struct Metadata {
    pub workspace_root: PathBuf,
    pub target_directory: PathBuf,
    pub packages: Vec<Package>,
}

#[derive(Deserialize)]
pub struct Package {
    pub name: String,
    pub version: String,
    /// The registries that it may be published to. `None` allows any.
    pub publish: Option<Vec<String>>,
}

impl Metadata {
    pub fn read() -> Result<Self> {
        let json =
            run(cargo(&crate::root()).args(["metadata", "--no-deps", "--format-version=1"]))?;
        serde_json::from_str(&json).context("cargo's metadata has another form")
    }
}

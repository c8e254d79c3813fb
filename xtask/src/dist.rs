//! Makes an archive with the program, the Vulkan driver, its manifest and the names of SPIRV-Tools.

use std::env::consts::{ARCH, DLL_PREFIX, DLL_SUFFIX, EXE_SUFFIX, OS};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

const TOOLS: [&str; 6] = ["as", "dis", "val", "opt", "link", "cfg"];
const TEXTS: [&str; 4] = ["README.md", "LICENSE-APACHE", "LICENSE-MIT", "NOTICE"];

/// What a command that must succeed prints. Its errors are shown as they come.
pub fn output(command: &mut Command) -> Result<String> {
    let output = command
        .stderr(Stdio::inherit())
        .output()
        .with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed");
    Ok(String::from_utf8(output.stdout)?)
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to.parent().context("a file has a folder")?)?;
    fs::copy(from, to)
        .map(drop)
        .with_context(|| format!("cannot copy `{}`", from.display()))
}

/// Builds with a profile of cargo's, and prints the archive's path.
pub fn make(profile: &str) -> Result<()> {
    let cargo = |args: &[&str]| {
        output(
            Command::new(env!("CARGO"))
                .current_dir(crate::root())
                .args(args),
        )
    };
    cargo(&[
        "build",
        "--locked",
        "--profile",
        profile,
        "--package",
        "spirula-cli",
        "--package",
        "spirula-vulkan",
    ])?;
    let metadata: Value =
        serde_json::from_str(&cargo(&["metadata", "--format-version=1", "--no-deps"])?)?;
    let target = PathBuf::from(
        metadata["target_directory"]
            .as_str()
            .context("cargo names no target folder")?,
    );
    let built = target.join(if profile == "dev" { "debug" } else { profile });
    let program = format!("spirula{EXE_SUFFIX}");
    let library = format!("{DLL_PREFIX}spirula_vulkan{DLL_SUFFIX}");
    let version = output(Command::new(built.join(&program)).arg("--version"))?;
    let dist = target.join("dist");
    let name = format!("{}-{ARCH}-{OS}", version.trim().replace(' ', "-"));
    let folder = dist.join(&name);
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }

    copy(&built.join(&program), &folder.join("bin").join(&program))?;
    copy(&built.join(&library), &folder.join("lib").join(&library))?;
    for tool in TOOLS {
        let path = folder.join("bin").join(format!("spirv-{tool}{EXE_SUFFIX}"));
        #[cfg(unix)]
        std::os::unix::fs::symlink(&program, path)?;
        #[cfg(not(unix))]
        fs::hard_link(folder.join("bin").join(&program), path)?;
    }
    TEXTS
        .iter()
        .try_for_each(|text| copy(&crate::root().join(text), &folder.join(text)))?;
    // The loader takes a relative path from the manifest's own folder.
    let manifests = folder.join("share/spirula");
    let path = PathBuf::from_iter(["..", "..", "lib", &library]);
    let manifest = json!({"file_format_version": "1.0.0", "ICD": {"library_path": path, "api_version": "1.2.0"}});
    fs::create_dir_all(&manifests)?;
    fs::write(
        manifests.join("spirula_icd.json"),
        format!("{manifest:#}\n"),
    )?;
    output(
        Command::new(built.join(&program))
            .args(["manual", "--into"])
            .arg(folder.join("share/man/man1")),
    )?;

    let archive = format!("{name}.tar.gz");
    output(
        Command::new("tar")
            .current_dir(&dist)
            .args(["-czf", "partial", &name]),
    )?;
    fs::rename(dist.join("partial"), dist.join(&archive))?;
    println!("{}", dist.join(archive).display());
    Ok(())
}

//! Makes an archive with the program, the Vulkan driver, its manifest and the names of SPIRV-Tools.

use std::env::consts::{ARCH, DLL_PREFIX, DLL_SUFFIX, EXE_SUFFIX, OS};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::json;

use crate::commands::{Metadata, cargo, run};

/// The program stands in for `spirv-TOOL` when it is called by that name.
const TOOLS: [&str; 6] = ["as", "dis", "val", "opt", "link", "cfg"];
const DOCUMENTS: [&str; 4] = ["README.md", "LICENSE-APACHE", "LICENSE-MIT", "NOTICE"];

fn copy(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to.parent().context("a file has a folder")?)?;
    fs::copy(from, to).with_context(|| format!("cannot copy `{}`", from.display()))?;
    Ok(())
}

/// Builds with a profile of cargo's, and prints the archive's path.
pub fn make(profile: &str) -> Result<()> {
    run(cargo(&crate::root())
        .args(["build", "--locked", "--profile", profile])
        .args(["--package", "spirula-cli", "--package", "spirula-vulkan"]))?;
    let target = Metadata::read()?.target_directory;
    let built = target.join(if profile == "dev" { "debug" } else { profile });
    let program = built.join(program_name());

    let version = run(Command::new(&program).arg("--version"))?;
    let name = format!("{}-{ARCH}-{OS}", version.trim().replace(' ', "-"));
    let dist = target.join("dist");
    let folder = dist.join(&name);
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }

    add_program(&program, &folder)?;
    add_driver(&built, &folder)?;
    for document in DOCUMENTS {
        copy(&crate::root().join(document), &folder.join(document))?;
    }

    // The archive gets its name only once it is whole.
    let archive = dist.join(format!("{name}.tar.gz"));
    run(Command::new("tar")
        .current_dir(&dist)
        .args(["-czf", "partial", &name]))?;
    fs::rename(dist.join("partial"), &archive)?;
    println!("{}", archive.display());
    Ok(())
}

fn program_name() -> String {
    format!("spirula{EXE_SUFFIX}")
}

/// Puts the program into `folder`, with its links and its manual pages.
fn add_program(program: &Path, folder: &Path) -> Result<()> {
    let bin = folder.join("bin");
    copy(program, &bin.join(program_name()))?;
    for tool in TOOLS {
        let link = bin.join(format!("spirv-{tool}{EXE_SUFFIX}"));
        #[cfg(unix)]
        std::os::unix::fs::symlink(program_name(), link)?;
        #[cfg(not(unix))]
        fs::hard_link(bin.join(program_name()), link)?;
    }
    run(Command::new(program)
        .args(["manual", "--into"])
        .arg(folder.join("share/man/man1")))?;
    Ok(())
}

/// Puts the Vulkan driver from the folder `built` into `folder`, with its manifest.
fn add_driver(built: &Path, folder: &Path) -> Result<()> {
    let library = format!("{DLL_PREFIX}spirula_vulkan{DLL_SUFFIX}");
    copy(&built.join(&library), &folder.join("lib").join(&library))?;

    // The loader takes a relative path from the manifest's own folder.
    let library_path = PathBuf::from_iter(["..", "..", "lib", &library]);
    let manifest = json!({
        "file_format_version": "1.0.0",
        "ICD": { "library_path": library_path, "api_version": "1.2.0" },
    });
    let manifests = folder.join("share/spirula");
    fs::create_dir_all(&manifests)?;
    fs::write(
        manifests.join("spirula_icd.json"),
        format!("{manifest:#}\n"),
    )?;
    Ok(())
}

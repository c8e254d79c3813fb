//! The check that spirula can be had in each way that the manual names: from a repository, and from packaged crates.
//!
//! The builds share one target folder and are not optimised, so that the dependencies are built once.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::dist::output;

pub fn check() -> Result<()> {
    let root = std::path::absolute(crate::root())?;
    let scratch = tempfile::tempdir()?;
    let metadata: Value = serde_json::from_str(&output(cargo(&root).args([
        "metadata",
        "--no-deps",
        "--format-version=1",
    ]))?)?;
    let text = |value: &Value| {
        value
            .as_str()
            .map(str::to_owned)
            .context("cargo's metadata has another form")
    };
    let root = text(&metadata["workspace_root"])?;
    let target = text(&metadata["target_directory"])?;
    let root = Path::new(&root);
    let target = &Path::new(&target).join("packaging");
    let packages = metadata["packages"].as_array().into_iter().flatten();
    let published = Vec::from_iter(packages.filter(|package| package["publish"].is_null()));

    // Cargo builds each crate from its archive, and leaves that unpacked.
    let mut package = cargo(root);
    let mut from_crates = install(scratch.path(), "crates", target);
    package
        .args(["package", "--locked", "--target-dir"])
        .arg(target);
    // Cargo takes a crate from git or a registry for unchanged if one of that version was built before.
    let mut forget = cargo(root);
    forget.args(["clean", "--target-dir"]).arg(target);
    for it in published {
        let name = text(&it["name"])?;
        let unpacked = target
            .join("package")
            .join(format!("{name}-{}", text(&it["version"])?));
        package.args(["--package", &name]);
        forget.args(["--package", &name]);
        match &*name {
            "spirula-cli" => from_crates.arg("--path").arg(unpacked),
            _ => from_crates
                .arg("--config")
                .arg(format!("patch.crates-io.{name}.path={unpacked:?}")),
        };
    }
    output(&mut forget)?;
    output(&mut package)?;
    output(&mut from_crates)?;
    run_readme(root, &scratch.path().join("crates"))?;

    let url = repository(root, &scratch.path().join("repository"))?;
    let mut from_git = install(scratch.path(), "git", target);
    output(&mut forget)?;
    output(from_git.args(["--locked", "--git", &url, "spirula-cli"]))?;
    run_readme(root, &scratch.path().join("git"))?;
    println!(
        "Every crate builds from its archive. The program installs from them and from git, and runs the README."
    );
    Ok(())
}

/// The address of a new repository with the files of `root`, whose own may be shallow or missing.
fn repository(root: &Path, folder: &Path) -> Result<String> {
    output(Command::new("git").args(["init", "--quiet"]).arg(folder))?;
    let commit = "-c user.name=xtask -c user.email=xtask@localhost commit --quiet --no-gpg-sign --message=Files";
    for line in ["add --all", commit] {
        let mut git = Command::new("git");
        git.current_dir(root)
            .env("GIT_DIR", folder.join(".git"))
            .env("GIT_WORK_TREE", root);
        output(git.args(line.split(' ')))?;
    }
    Ok(format!(
        "file:///{}",
        folder
            .to_string_lossy()
            .replace('\\', "/")
            .trim_start_matches('/')
    ))
}

fn cargo(folder: &Path) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    // A packaged crate has none of the workspace's profiles.
    cargo
        .current_dir(folder)
        .env("CARGO_PROFILE_DEV_DEBUG", "false");
    cargo
}

fn install(scratch: &Path, into: &str, target: &Path) -> Command {
    let mut cargo = cargo(scratch);
    cargo
        .args(["install", "--debug", "--root", into, "--target-dir"])
        .arg(target);
    cargo
}

/// Runs the README's first command in `installed`, with a copy of its shader, and demands the output that follows it.
fn run_readme(root: &Path, installed: &Path) -> Result<()> {
    let readme = fs::read_to_string(root.join("README.md"))?;
    let example = || {
        let (command, rest) = readme
            .split_once("cargo run --release -- ")?
            .1
            .split_once('\n')?;
        Some((
            Vec::from_iter(command.split_whitespace()),
            rest.split_once("```text\n")?.1.split_once("```")?.0,
        ))
    };
    let (words, shown) = example().context("the README has no command with its output")?;
    for file in words.iter().filter(|word| word.starts_with("examples/")) {
        fs::create_dir_all(installed.join("examples"))?;
        fs::copy(root.join(file), installed.join(file))?;
    }
    let mut program = Command::new(installed.join("bin/spirula"));
    let output = program
        .args(words.iter().map(|word| word.trim_matches('\'')))
        .current_dir(installed)
        .env("NO_COLOR", "1")
        .output()?;
    let printed = String::from_utf8([output.stderr, output.stdout].concat())?;
    ensure!(
        printed.trim() == shown.trim(),
        "{program:?} does not print what the README shows, but:\n{printed}"
    );
    Ok(())
}

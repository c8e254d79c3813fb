//! The check that spirula can be had in each way that the manual names: from a repository, and from
//! packaged crates.
//!
//! The builds share one target folder and are not optimised, so that the dependencies are built
//! once.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::commands::{self, Metadata, Package, run};
use anyhow::{Context, Result, ensure};

pub fn check() -> Result<()> {
    let metadata = Metadata::read()?;
    let scratch = tempfile::tempdir()?;
    let installer = Installer {
        root: &metadata.workspace_root,
        scratch: scratch.path(),
        target: &metadata.target_directory.join("packaging"),
        published: metadata
            .packages
            .iter()
            .filter(|package| package.publish.is_none())
            .collect(),
    };
    installer.install_from_crates()?;
    run_readme(installer.root, &scratch.path().join("crates"))?;
    installer.install_from_git()?;
    run_readme(installer.root, &scratch.path().join("git"))?;
    println!(
        "Every crate builds from its archive. The program installs from them and from git, and runs the README."
    );
    Ok(())
}

struct Installer<'a> {
    /// The workspace.
    root: &'a Path,
    /// The folder that the installations are made in.
    scratch: &'a Path,
    /// The target folder of every build.
    target: &'a Path,
    published: Vec<&'a Package>,
}

impl Installer<'_> {
    /// Packages every published crate, and installs the program from those into `crates`.
    fn install_from_crates(&self) -> Result<()> {
        self.clean()?;
        // Cargo builds each crate from its archive, and leaves that unpacked.
        run(self.on_published("package").arg("--locked"))?;
        let mut install = self.install_into("crates");
        for Package { name, version, .. } in &self.published {
            let unpacked = self
                .target
                .join("package")
                .join(format!("{name}-{version}"));
            if name == "spirula-cli" {
                install.arg("--path").arg(unpacked);
            } else {
                install
                    .arg("--config")
                    .arg(format!("patch.crates-io.{name}.path={unpacked:?}"));
            }
        }
        run(&mut install)?;
        Ok(())
    }

    /// Installs the program into `git`, from a new repository with the workspace's files.
    fn install_from_git(&self) -> Result<()> {
        let url = new_repository(self.root, &self.scratch.join("repository"))?;
        self.clean()?;
        run(self
            .install_into("git")
            .args(["--locked", "--git", &url, "spirula-cli"]))?;
        Ok(())
    }

    /// Removes earlier builds of spirula's own crates. Cargo assumes that a crate from git or a
    /// registry is unchanged if one of that version was built before.
    fn clean(&self) -> Result<()> {
        run(&mut self.on_published("clean"))?;
        Ok(())
    }

    /// A subcommand of cargo, for every published crate.
    fn on_published(&self, subcommand: &str) -> Command {
        let mut command = cargo(self.root);
        command.args([subcommand, "--target-dir"]).arg(self.target);
        for package in &self.published {
            command.args(["--package", &package.name]);
        }
        command
    }

    fn install_into(&self, folder: &str) -> Command {
        let mut command = cargo(self.scratch);
        command
            .args(["install", "--debug", "--root", folder, "--target-dir"])
            .arg(self.target);
        command
    }
}

/// Commits the files of `root` to a new repository in `folder`, and returns its URL. The
/// workspace's own repository may be shallow or missing.
fn new_repository(root: &Path, folder: &Path) -> Result<String> {
    run(Command::new("git").args(["init", "--quiet"]).arg(folder))?;
    let git = || {
        let mut git = Command::new("git");
        git.current_dir(root)
            .env("GIT_DIR", folder.join(".git"))
            .env("GIT_WORK_TREE", root);
        git
    };
    run(git().args(["add", "--all"]))?;
    run(git()
        .args(["-c", "user.name=xtask", "-c", "user.email=xtask@localhost"])
        .args(["commit", "--quiet", "--no-gpg-sign", "--message=Files"]))?;
    let path = folder.to_string_lossy().replace('\\', "/");
    Ok(format!("file:///{}", path.trim_start_matches('/')))
}

fn cargo(folder: &Path) -> Command {
    let mut cargo = commands::cargo(folder);
    // A packaged crate has none of the workspace's profiles.
    cargo.env("CARGO_PROFILE_DEV_DEBUG", "false");
    cargo
}

/// The README's first command.
struct Example<'a> {
    args: Vec<&'a str>,
    /// What the README says that it prints.
    output: &'a str,
}

fn first_example(readme: &str) -> Option<Example<'_>> {
    let (_, from_args) = readme.split_once("cargo run --release -- ")?;
    let (args, after_command) = from_args.split_once('\n')?;
    let (_, from_output) = after_command.split_once("```text\n")?;
    let (output, _) = from_output.split_once("```")?;
    let args = args
        .split_whitespace()
        .map(|arg| arg.trim_matches('\''))
        .collect();
    Some(Example { args, output })
}

/// Runs the README's first command in `installed`, with a copy of its shader, and demands the
/// output that follows it.
fn run_readme(root: &Path, installed: &Path) -> Result<()> {
    let readme = fs::read_to_string(root.join("README.md"))?;
    let example = first_example(&readme).context("the README has no command with its output")?;
    fs::create_dir_all(installed.join("examples"))?;
    for file in example
        .args
        .iter()
        .filter(|arg| arg.starts_with("examples/"))
    {
        fs::copy(root.join(file), installed.join(file))?;
    }
    let mut program = Command::new(installed.join("bin/spirula"));
    program
        .args(&example.args)
        .current_dir(installed)
        .env("NO_COLOR", "1");
    let output = program.output()?;
    let printed = String::from_utf8([output.stderr, output.stdout].concat())?;
    ensure!(
        printed.trim() == example.output.trim(),
        "{program:?} does not print what the README shows, but:\n{printed}"
    );
    Ok(())
}

//! Development tasks: `cargo xtask TASK`.

mod api;
mod commands;
mod dist;
mod grammar;
mod package;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

const USAGE: &str = "usage:
  cargo xtask grammar DIR [--check]   generate the tables from the Khronos grammar in DIR, or fail if they are stale
  cargo xtask api [--check]           list the public API of the spirula crate, or fail if it has changed
  cargo xtask package                 package every crate, and install the program from those and from git
  cargo xtask dist [--profile NAME]   make an archive with the program and the Vulkan driver, in target/dist
  cargo xtask bench [ARGS]            time the engines; see `cargo xtask bench --help`";

/// What a task does with the files that it generates.
#[derive(Clone, Copy)]
enum Mode {
    Write,
    /// Fail if the committed files differ.
    Check,
}

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let args: Vec<&str> = args.iter().map(String::as_str).collect();
    match args[..] {
        ["grammar", dir] => grammar::generate(Path::new(dir), Mode::Write),
        ["grammar", dir, "--check"] => grammar::generate(Path::new(dir), Mode::Check),
        ["api"] => api::list(Mode::Write),
        ["api", "--check"] => api::list(Mode::Check),
        ["package"] => package::check(),
        ["dist"] => dist::make("release"),
        ["dist", "--profile", profile] => dist::make(profile),
        ["bench", ref bench_args @ ..] => bench(bench_args),
        _ => bail!(USAGE),
    }
}

/// Runs the benchmark, and exits with its status.
fn bench(args: &[&str]) -> Result<()> {
    let status = std::process::Command::new(env!("CARGO"))
        .args([
            "run",
            "--quiet",
            "--release",
            "--package",
            "spirula-bench",
            "--",
        ])
        .args(args)
        .status()?;
    std::process::exit(status.code().unwrap_or(1))
}

/// The workspace's root folder.
fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

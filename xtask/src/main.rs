//! Development tasks: `cargo xtask TASK`.

mod api;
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

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["grammar", dir] => grammar::generate(Path::new(dir), false),
        ["grammar", dir, "--check"] => grammar::generate(Path::new(dir), true),
        ["api"] => api::list(false),
        ["api", "--check"] => api::list(true),
        ["package"] => package::check(),
        ["dist"] => dist::make("release"),
        ["dist", "--profile", profile] => dist::make(profile),
        ["bench", ref args @ ..] => {
            let mut cargo = std::process::Command::new(env!("CARGO"));
            let status = cargo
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
        _ => bail!(USAGE),
    }
}

/// The workspace's root folder.
fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

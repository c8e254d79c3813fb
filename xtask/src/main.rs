//! Development tasks: `cargo xtask TASK`.

mod grammar;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

const USAGE: &str = "usage:
  cargo xtask grammar DIR [--check]   generate the tables from the Khronos grammar in DIR, or fail if they are stale";

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["grammar", dir] => grammar::generate(Path::new(dir), false),
        ["grammar", dir, "--check"] => grammar::generate(Path::new(dir), true),
        _ => bail!(USAGE),
    }
}

/// The workspace's root folder.
fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

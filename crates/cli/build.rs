//! On Linux with glibc, links the program so that it starts sooner.
//!
//! A build runs `as`, `dis` or `val` once for each shader, for a few milliseconds each. The loader would spend a sixth
//! of that on rewriting every pointer in a movable program's data, and on loading the unwinder's library. So the program
//! gets a fixed address, and the unwinder inside it. Flags that choose a way of linking are left to have their way.

use std::env;
use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let get = |name: &str| env::var(name).unwrap_or_default();
    let is_glibc = get("CARGO_CFG_TARGET_OS") == "linux" && get("CARGO_CFG_TARGET_ENV") == "gnu";
    let flags = get("CARGO_ENCODED_RUSTFLAGS").replace('_', "-");
    if !is_glibc
        || ["relocation-model", "crt-static", "prefer-dynamic", "pie"]
            .iter()
            .any(|it| flags.contains(it))
    {
        return;
    }
    println!("cargo::rustc-link-arg-bins=-no-pie");
    let links_with_cc =
        get("HOST") == get("TARGET") && get("RUSTC_LINKER").is_empty() && !flags.contains("linker");
    if links_with_cc && has_static_unwinder() {
        println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    }
}

/// The compiler gives a full path only for a library that it has.
fn has_static_unwinder() -> bool {
    let answer = Command::new("cc")
        .arg("-print-file-name=libgcc_eh.a")
        .output();
    answer
        .is_ok_and(|answer| Path::new(String::from_utf8_lossy(&answer.stdout).trim()).is_absolute())
}

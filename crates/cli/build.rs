//! On Linux with glibc, links the program at a fixed address.
//!
//! A build runs `as`, `dis` or `val` once for each shader, for a few milliseconds each. The loader would first rewrite
//! every pointer in a movable program's data, which takes a tenth of such a run and grows with the program. Flags that
//! choose a relocation model or static linking are left to have their way.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let get = |name: &str| env::var(name).unwrap_or_default();
    let is_glibc = get("CARGO_CFG_TARGET_OS") == "linux" && get("CARGO_CFG_TARGET_ENV") == "gnu";
    let flags = get("CARGO_ENCODED_RUSTFLAGS");
    let is_chosen = ["relocation-model", "relocation_model", "crt-static", "pie"].iter().any(|it| flags.contains(it));
    if is_glibc && !is_chosen {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}

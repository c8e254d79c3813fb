//! The driver as a program sees it, through `ash`.
//!
//! Each case runs in a process of its own, on the checker, on `fast` and on `jit`. It goes through
//! the loader and the Khronos validation layer where those are installed, and fails at any error of
//! the layer's. Without them it calls the driver directly and says so, or fails if
//! `SPIRULA_REQUIRE_LAYER` is set. The shaders need glslang, and `jit` needs libLLVM.
#![allow(
    unsafe_code,
    unsafe_op_in_unsafe_fn,
    clippy::undocumented_unsafe_blocks,
    reason = "each Vulkan call is unsafe"
)]

mod case;
mod commands;
mod descriptors;
mod draws;
mod features;
mod findings;
mod formats;
mod gpu;
mod images;
mod limits;
mod misuse;
mod passes;
mod replay;
mod scene;
mod shaders;
mod sync;

use std::env;
use std::process::Command;

use libtest_mimic::{Arguments, Failed, Trial};

use crate::case::{Case, Run};

/// The cases that must run clean.
fn cases() -> impl Iterator<Item = &'static Case> {
    let modules = [
        commands::CASES,
        descriptors::CASES,
        draws::CASES,
        features::CASES,
        formats::CASES,
        images::CASES,
        limits::CASES,
        passes::CASES,
        shaders::CASES,
        sync::CASES,
    ];
    modules.into_iter().flatten()
}

/// A test's name, and a function that runs faulty programs and judges what the driver says of them.
type ReportTest = (&'static str, fn());

fn main() {
    if let Some(name) = case::selected() {
        let faulty = [findings::PROGRAMS, misuse::PROGRAMS, replay::PROGRAMS];
        let mut all = cases().chain(faulty.into_iter().flatten());
        let case = all
            .find(|case| case.name == name)
            .expect("there is such a case");
        return unsafe { case.run_here() };
    }

    let has_glslang = Command::new("glslangValidator")
        .arg("--version")
        .output()
        .is_ok();
    let glslang = skip_unless(
        has_glslang,
        "SPIRULA_REQUIRE_TOOLS",
        "glslang is not on PATH",
    );
    let llvm = skip_unless(
        spirula_llvm::find().is_ok(),
        "SPIRULA_REQUIRE_TOOLS",
        "no libLLVM was found",
    );
    let layer = skip_unless(
        gpu::has_layer(),
        "SPIRULA_REQUIRE_LAYER",
        "the validation layer was not found",
    );
    if let Some(reason) = layer {
        eprintln!("skipped the loader and the validation layer: {reason}");
    }

    let mut trials = Vec::new();
    for case in cases() {
        let has_shaders = sync::CASES.iter().all(|plain| plain.name != case.name);
        let shaders = glslang.filter(|_| has_shaders);
        for (engine, skip) in [
            ("check", shaders),
            ("fast", shaders),
            ("jit", shaders.or(llvm)),
        ] {
            let name = format!("{}::{engine}", case.name);
            trials.push(trial(name, skip, move || must_run_clean(case, engine)));
        }
        if case.features().next().is_some() {
            let name = format!("{}::needs_its_features", case.name);
            trials.push(trial(name, shaders.or(layer), || {
                features::must_all_be_needed(case)
            }));
        }
    }
    for &(name, test) in [findings::TESTS, misuse::TESTS, replay::TESTS]
        .concat()
        .iter()
    {
        trials.push(trial(name.to_owned(), glslang, move || {
            test();
            Ok(())
        }));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

/// The reason to skip the tests that need a tool, if it is not there. With the variable set, that
/// is a failure instead.
fn skip_unless(is_there: bool, variable: &str, reason: &'static str) -> Option<&'static str> {
    assert!(is_there || env::var_os(variable).is_none(), "{reason}");
    (!is_there).then_some(reason)
}

fn trial(
    name: String,
    skip: Option<&str>,
    test: impl FnOnce() -> Result<(), Failed> + Send + 'static,
) -> Trial {
    Trial::test(name, test)
        .with_kind(skip.unwrap_or_default())
        .with_ignored_flag(skip.is_some())
}

fn must_run_clean(case: &Case, engine: &str) -> Result<(), Failed> {
    let mut run = Run::new(case.name, &[("SPIRULA_ENGINE", engine)]);
    if case.features().any(features::defines_out_of_bounds) {
        run.diagnostics
            .retain(|found| found["code"] != "out-of-bounds" || found["severity"] != "warning");
    }
    if !run.status.success() || !run.diagnostics.is_empty() {
        return Err(run.into());
    }
    Ok(())
}

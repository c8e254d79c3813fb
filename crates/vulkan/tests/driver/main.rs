//! The driver as a program sees it, through `ash`.
//!
//! Each case runs in a process of its own, on the checker and then on the fast engine. It goes through the loader and the
//! Khronos validation layer where those are installed, and fails at any error of the layer's. Without them it calls the
//! driver directly and says so, or fails if `SPIRULA_REQUIRE_LAYER` is set. The shaders need glslang.
#![allow(
    unsafe_code,
    unsafe_op_in_unsafe_fn,
    clippy::undocumented_unsafe_blocks,
    reason = "each Vulkan call is unsafe"
)]

mod commands;
mod descriptors;
mod draws;
mod findings;
mod formats;
mod gpu;
mod images;
mod limits;
mod passes;
mod scene;
mod shaders;
mod sync;

use std::collections::BTreeSet;
use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::Path;
use std::process::{Command, Output};
use std::{env, fs};

use libtest_mimic::{Arguments, Failed, Trial};
use serde_json::{Value, json};

use crate::gpu::Gpu;

/// A name, the features and limits that it tests, and what it does.
type Case = (&'static str, &'static str, unsafe fn(&Gpu));

#[rustfmt::skip]
const CASES: &[&[Case]] = &[
    commands::CASES, descriptors::CASES, draws::CASES, formats::CASES, images::CASES, limits::CASES, passes::CASES,
    shaders::CASES, sync::CASES,
    &[("each_feature_and_limit_has_a_test", "", each_feature_and_limit_has_a_test)],
];

fn main() {
    if let Ok(name) = env::var("SPIRULA_TEST_CASE") {
        let mut all = CASES.iter().copied().flatten().chain(findings::PROGRAMS);
        let (_, covered, run) = all
            .find(|case| case.0 == name)
            .expect("there is such a case");
        return unsafe { run(&Gpu::new(covered)) };
    }
    if !gpu::has_layer() {
        assert!(
            env::var_os("SPIRULA_REQUIRE_LAYER").is_none(),
            "the Khronos validation layer was not found"
        );
        eprintln!("skipped the loader and the validation layer: they were not found");
    }
    let has_glslang = Command::new("glslangValidator")
        .arg("--version")
        .output()
        .is_ok();
    let skipped = !has_glslang && env::var_os("SPIRULA_REQUIRE_TOOLS").is_none();
    let cases = CASES
        .iter()
        .copied()
        .flatten()
        .map(|case| Trial::test(case.0, move || check(case)));
    let reports = findings::TESTS.iter().map(|&(name, test)| {
        Trial::test(name, move || {
            test();
            Ok(())
        })
    });
    let trials = cases.chain(reports).map(|trial| {
        let is_skipped = skipped && !sync::CASES.iter().any(|case| case.0 == trial.name());
        trial
            .with_kind(if is_skipped {
                "glslang is not on PATH"
            } else {
                ""
            })
            .with_ignored_flag(is_skipped)
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit();
}

/// Runs a case with these variables. Returns how it ended, and the diagnostics.
fn run(name: &str, folder: &Path, settings: &[(&str, &str)]) -> (Output, Vec<Value>) {
    let program = env::current_exe().unwrap();
    let manifest = folder.join("icd.json");
    let findings = folder.join("findings");
    let library = program.with_file_name(format!("{DLL_PREFIX}spirula_vulkan{DLL_SUFFIX}"));
    let driver = json!({"file_format_version": "1.0.0", "ICD": {"library_path": library, "api_version": "1.2.0"}});
    fs::write(&manifest, driver.to_string()).unwrap();
    fs::write(&findings, "").unwrap();
    let mut command = Command::new(program);
    command
        .env("SPIRULA_TEST_CASE", name)
        .env("SPIRULA_FINDINGS", &findings);
    command
        .env("VK_DRIVER_FILES", &manifest)
        .env("VK_ICD_FILENAMES", &manifest)
        .envs(settings.iter().copied());
    let output = command.output().unwrap();
    (
        output,
        fs::read_to_string(findings)
            .unwrap()
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect(),
    )
}

fn check(&(name, covered, _): &Case) -> Result<(), Failed> {
    let folder = tempfile::tempdir()?;
    let is_robust = covered.contains("robust") || covered.contains("null");
    for engine in ["check", "fast"] {
        let (output, mut found) = run(name, folder.path(), &[("SPIRULA_ENGINE", engine)]);
        let is_defined = |it: &Value| it["code"] == "out-of-bounds" && it["severity"] == "warning";
        found.retain(|it| it["code"] != "no-llvm" && !(is_robust && is_defined(it)));
        if !output.status.success() || !found.is_empty() {
            let found = String::from_iter(found.iter().map(|it| format!("{it}\n")));
            let said = &output.stderr;
            return Err(format!(
                "on `{engine}`, {}:\n{found}{}",
                output.status,
                String::from_utf8_lossy(said)
            )
            .into());
        }
    }
    Ok(())
}

/// The fields of a structure that are not zero, from how `Debug` shows it.
fn stated(text: &str) -> impl Iterator<Item = &str> {
    let fields = text
        .split([',', '{', '}'])
        .filter_map(|field| field.trim().split_once(": "));
    let is_stated = |value: &str| !value.trim_matches(['0', '.', '[', ']']).is_empty();
    fields
        .filter(move |it| is_stated(it.1) && !["s_type", "p_next", "_marker"].contains(&it.0))
        .map(|it| it.0)
}

unsafe fn each_feature_and_limit_has_a_test(gpu: &Gpu) {
    let covered = BTreeSet::from_iter(
        CASES
            .iter()
            .copied()
            .flatten()
            .flat_map(|case| case.1.split_whitespace()),
    );
    let reported = format!("{} {:?}", gpu.features, gpu.limits);
    let untested = Vec::from_iter(stated(&reported).filter(|name| !covered.contains(name)));
    assert!(
        stated(&reported).count() > 150 && untested.is_empty(),
        "no case tests {untested:?}"
    );
}

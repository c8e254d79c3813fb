//! Runs each script in `tests/scripts` on every engine, on one thread and on all, at a small, the usual and a large
//! subgroup size. Each must pass without a warning. One with GLSL is skipped if glslang is not on `PATH`, or fails if
//! `SPIRULA_REQUIRE_TOOLS` is set.
//!
//! The expected values were worked out from the shaders' source, without spirula.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use libtest_mimic::{Arguments, Failed, Trial};
use spirula_device::Engine;
use spirula_script::{Options, Script};

fn main() {
    let has_glslang = ["glslang", "glslangValidator"]
        .iter()
        .any(|tool| Command::new(tool).arg("-v").output().is_ok());
    let may_skip = !has_glslang && env::var_os("SPIRULA_REQUIRE_TOOLS").is_none();
    let entries =
        fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/scripts")).unwrap();
    let trials = entries
        .map(|entry| entry.unwrap().path())
        .filter(|path| Script::has_extension(path))
        .map(|path| {
            let skipped = may_skip && fs::read_to_string(&path).unwrap().contains("#version");
            let trial = Trial::test(
                path.file_name().unwrap().to_string_lossy().into_owned(),
                move || check(&path),
            );
            trial
                .with_kind(if skipped {
                    "glslang is not on PATH"
                } else {
                    ""
                })
                .with_ignored_flag(skipped)
        });
    if !has_llvm() {
        eprintln!("skipped the JIT: no libLLVM was found");
    }
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit();
}

fn has_llvm() -> bool {
    spirula_llvm::find().is_ok() || env::var_os("SPIRULA_REQUIRE_TOOLS").is_some()
}

fn check(path: &Path) -> Result<(), Failed> {
    let script = Script::parse(&fs::read(path)?, path)?;
    let engines = [Engine::Check, Engine::Vm]
        .into_iter()
        .chain(has_llvm().then_some(Engine::Jit));
    for (engine, (threads, size)) in
        engines.flat_map(|it| [(1, 4), (0, 32), (1, 128)].map(|how| (it, how)))
    {
        let mut options = Options::default();
        let mut reported = Vec::new();
        (
            options.pipeline.engine,
            options.pipeline.subgroup_size,
            options.dispatch.threads,
        ) = (engine, size, threads);
        script.run(&options, &mut reported);
        let texts = reported.iter().map(|it| {
            it.notes
                .iter()
                .fold(format!("\n{it}"), |all, note| all + "\n  " + &note.text)
        });
        if !reported.is_empty() {
            return Err(format!(
                "on {engine:?}, {threads} threads, subgroups of {size}:{}",
                String::from_iter(texts)
            )
            .into());
        }
    }
    Ok(())
}

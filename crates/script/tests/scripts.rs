//! Runs each script in `tests/scripts` on every engine, on one thread and on all, and at a small,
//! the usual and a large subgroup size. Each must pass without a warning.
//!
//! A script with GLSL is skipped if glslang is not on `PATH`, and the JIT if there is no libLLVM.
//! With `SPIRULA_REQUIRE_TOOLS` set, they fail instead.
//!
//! The expected values were worked out from the shaders' source, without spirula.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use libtest_mimic::{Arguments, Failed, Trial};
use spirula_device::Engine;
use spirula_script::{Options, Script};

/// Each is a number of threads, where 0 is all of them, and a subgroup size.
const CONFIGURATIONS: [(usize, u32); 3] = [(1, 4), (0, 32), (1, 128)];

fn main() {
    let may_skip = env::var_os("SPIRULA_REQUIRE_TOOLS").is_none();
    let skips_glsl = may_skip && !has_glslang();
    let mut engines = vec![Engine::Check, Engine::Vm];
    if may_skip && spirula_llvm::find().is_err() {
        eprintln!("skipped the JIT: no libLLVM was found");
    } else {
        engines.push(Engine::Jit);
    }
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/scripts");
    let trials = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| Script::has_extension(path))
        .map(|path| trial(path, engines.clone(), skips_glsl))
        .collect();
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

fn has_glslang() -> bool {
    ["glslang", "glslangValidator"]
        .iter()
        .any(|tool| Command::new(tool).arg("-v").output().is_ok())
}

fn trial(path: PathBuf, engines: Vec<Engine>, skips_glsl: bool) -> Trial {
    let name = path.file_name().unwrap().to_string_lossy().into_owned();
    let has_glsl = fs::read_to_string(&path).unwrap().contains("#version");
    let trial = Trial::test(name, move || check(&path, &engines));
    if has_glsl && skips_glsl {
        trial
            .with_kind("glslang is not on PATH")
            .with_ignored_flag(true)
    } else {
        trial
    }
}

fn check(path: &Path, engines: &[Engine]) -> Result<(), Failed> {
    let script = Script::parse(&fs::read(path)?, path)?;
    for &engine in engines {
        for (threads, subgroup_size) in CONFIGURATIONS {
            let mut options = Options::default();
            options.pipeline.engine = engine;
            options.pipeline.subgroup_size = subgroup_size;
            options.dispatch.threads = threads;
            let mut reported = Vec::new();
            script.run(&options, &mut reported);
            if reported.is_empty() {
                continue;
            }
            let mut text =
                format!("on {engine:?}, {threads} threads, subgroups of {subgroup_size}:");
            for diagnostic in &reported {
                write!(text, "\n{diagnostic}")?;
                for note in &diagnostic.notes {
                    write!(text, "\n  {}", note.text)?;
                }
            }
            return Err(text.into());
        }
    }
    Ok(())
}

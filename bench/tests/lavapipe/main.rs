//! Seeded image instructions and draws, on lavapipe and on each of spirula's engines.
//!
//! spirula's engines must give the same bits. Vulkan leaves coordinates, levels and edges a little room, so spirula also
//! runs each case slightly moved, and what lavapipe gives must lie among those results.
//!
//! `SPIRULA_LAVAPIPE` names the driver's manifest, if it is not in the system's folder, and `SPIRULA_SEEDS=0..5000` runs
//! more. Without lavapipe or glslang the tests are skipped, or fail if `SPIRULA_REQUIRE_TOOLS` is set.
//!
//! Among further seeds about one draw in ten disagrees, mostly with depth bounds or with multisampled outlines. Another
//! driver's manifest gives a second opinion on those, where that driver has the draw's features.

mod draws;
mod images;

use std::ops::Range;
use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use libtest_mimic::{Arguments, Trial};
use spirula_bench::peer::Peer;
use spirula_bench::{Job, Ours, Runner};
use spirula_device::{Engine, Options};
use spirula_image::Choice;

type Case = fn(&Peer, &mut Rng) -> Result<()>;

fn main() {
    let missing = match (
        manifest(),
        spirula_bench::compile("a.comp", "#version 450\nvoid main() {}"),
    ) {
        (None, _) => "lavapipe is not installed",
        (_, Err(_)) => "glslang is not on PATH",
        _ => "",
    };
    let is_skipped = !missing.is_empty() && env::var_os("SPIRULA_REQUIRE_TOOLS").is_none();
    let trials = [
        ("images", images::case as Case, 0..40),
        ("draws", draws::case, 0..40),
    ]
    .map(|(name, case, seeds)| {
        let trial = Trial::test(name, move || {
            Ok(try_seeds(case, seeds).map_err(|error| format!("{error:#}"))?)
        });
        trial.with_kind(missing).with_ignored_flag(is_skipped)
    });
    // Two threads that both start lavapipe race to make its temporary folder, and the loser crashes.
    let arguments = Arguments {
        test_threads: Some(1),
        ..Arguments::from_args()
    };
    libtest_mimic::run(&arguments, trials.into()).exit();
}

fn manifest() -> Option<PathBuf> {
    let is_lavapipe = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name == "lvp_icd.json" || name == format!("lvp_icd.{}.json", env::consts::ARCH)
    };
    let installed = || {
        fs::read_dir("/usr/share/vulkan/icd.d")
            .ok()?
            .flatten()
            .map(|entry| entry.path())
            .find(is_lavapipe)
    };
    env::var_os("SPIRULA_LAVAPIPE")
        .map(PathBuf::from)
        .or_else(installed)
}

fn try_seeds(case: Case, mut seeds: Range<u64>) -> Result<()> {
    if let Ok(text) = env::var("SPIRULA_SEEDS") {
        let (first, end) = text
            .split_once("..")
            .context("SPIRULA_SEEDS must be such as 0..1000")?;
        seeds = first.parse()?..end.parse()?;
    }
    let peer = Peer::open(&manifest().context("lavapipe is not installed")?)?;
    let failure = |seed| {
        case(&peer, &mut Rng::with_seed(seed))
            .err()
            .map(|error| format!("seed {seed}: {error:#}"))
    };
    let failures: Vec<_> = seeds.clone().filter_map(failure).collect();
    ensure!(
        failures.is_empty(),
        "{} of {} seeds fail\n\n{}",
        failures.len(),
        seeds.count(),
        failures.join("\n\n")
    );
    Ok(())
}

fn any<T: Choice>(rng: &mut Rng) -> T {
    pick(rng, T::ALL)
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn one_in(rng: &mut Rng, count: u32) -> bool {
    rng.u32(..count) == 0
}

fn between(rng: &mut Rng, low: f32, high: f32) -> f32 {
    low + (high - low) * rng.f32()
}

fn results(runner: &mut dyn Runner, buffers: &[usize]) -> Result<Vec<Vec<u8>>> {
    runner.run()?;
    buffers.iter().map(|&buffer| runner.read(buffer)).collect()
}

/// What lavapipe leaves in some buffers.
fn theirs(peer: &Peer, job: &Job, buffers: &[usize]) -> Result<Vec<Vec<u8>>> {
    let mut session = spirula_bench::peer::Session::new(peer, job.clone())?;
    session.compile()?;
    results(&mut session, buffers)
}

/// The VM, and what it leaves in some buffers, if every engine leaves the same and the checker finds nothing.
fn ours(job: &Job, buffers: &[usize]) -> Result<(Ours, Vec<Vec<u8>>)> {
    let run = |engine| -> Result<_> {
        let mut options = Options::default();
        options.engine = engine;
        let mut ours = Ours::new(job.clone(), options)?;
        ours.compile()?;
        let found = results(&mut ours, buffers).with_context(|| format!("on {engine:?}"))?;
        Ok((ours, found))
    };
    let has_llvm = spirula_llvm::find().is_ok() || env::var_os("SPIRULA_REQUIRE_TOOLS").is_some();
    let (vm, from_vm) = run(Engine::Vm)?;
    for engine in [Engine::Check]
        .into_iter()
        .chain(has_llvm.then_some(Engine::Jit))
    {
        let (_, found) = run(engine)?;
        ensure!(found == from_vm, "{engine:?} and Vm give different bytes");
    }
    Ok((vm, from_vm))
}

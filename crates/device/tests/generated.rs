//! The engines leave the same bytes as a plain interpreter does, for generated programs.
//!
//! `SPIRULA_SEEDS=0..10000` tries more of them.

mod support;

use spirula_device::{Engine, VectorLevel};
use spirula_generate::{difference, for_each_seed, generate};
use spirula_ir::Module;

fn check(seed: u64, shape: &spirula_generate::Options) -> Result<(), String> {
    let program = generate(seed, shape);
    let subgroup_size = 4 << fastrand::Rng::with_seed(seed).u32(..6);
    let expected = program.evaluate(subgroup_size);
    // The programs are free of faults, so a finding of the checker's is an error too.
    let checker = (Engine::Check, VectorLevel::host());
    for (engine, level) in support::unchecked_engines().chain([checker]) {
        let mut options = support::options(engine, level);
        options.subgroup_size = subgroup_size;
        let actual = Module::from_words(&program.words)
            .and_then(|module| program.run(module, &options))
            .map_err(|error| error.to_string())?;
        difference(&actual, &expected).map_err(|why| format!("on {engine:?} at {level}, {why}"))?;
    }
    Ok(())
}

#[test]
fn small_workgroups_agree() {
    for_each_seed(40, |seed| {
        check(seed, &spirula_generate::Options::mixed(seed))
    });
}

#[test]
fn workgroups_of_several_batches_agree() {
    for_each_seed(4, |seed| {
        let mixed = spirula_generate::Options::mixed(seed);
        check(
            seed,
            &spirula_generate::Options {
                invocations: 600,
                statements: 12,
                barriers: true,
                ..mixed
            },
        )
    });
}

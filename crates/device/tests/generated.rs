//! The engines leave the same bytes as a plain interpreter does, for generated programs.
//!
//! `SPIRULA_SEEDS=0..10000` tries more of them.

mod support;

use spirula_device::{Engine, Options, VectorLevel};
use spirula_generate::{difference, for_each_seed, generate};
use spirula_ir::Module;

fn check(seed: u64, shape: &spirula_generate::Options) -> Result<(), String> {
    let program = generate(seed, shape);
    let mut options = Options::default();
    options.subgroup_size = 4 << fastrand::Rng::with_seed(seed).u32(..6);
    let expected = program.evaluate(options.subgroup_size);
    // The programs are free of faults, so a finding of the checker's is an error too.
    let engines = support::unchecked_engines();
    engines
        .chain([(Engine::Check, VectorLevel::host())])
        .try_for_each(|(engine, level)| {
            (options.engine, options.vector_level) = (engine, level);
            let actual =
                Module::from_words(&program.words).and_then(|module| program.run(module, &options));
            difference(&actual.map_err(|error| error.to_string())?, &expected)
                .map_err(|why| format!("on {engine:?} at {level:?}, {why}"))
        })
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

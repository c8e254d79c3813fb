//! Every pass, alone and among others, leaves a generated program valid and its results the same.
//!
//! To try more programs:
//! `SPIRULA_SEEDS=0..100000 cargo test --release -p spirula-opt --test generated performance`

use fastrand::Rng;
use spirula_binary::Diagnostic;
use spirula_device::Engine;
use spirula_generate::{Options, Program, difference, for_each_seed, generate};
use spirula_ir::Module;
use spirula_opt::{Optimizer, Pass};

/// The passes that keep results, each with its default argument.
fn passes() -> Vec<Pass> {
    Pass::all()
        .iter()
        .filter(|info| info.keeps_results())
        .filter(|info| {
            info.argument()
                .is_none_or(|argument| argument.default.is_some())
        })
        .map(|info| info.name())
        .chain(["loop-unroll-partial=2"])
        .map(|flag| Pass::named(flag).unwrap())
        .collect()
}

/// A program, how to run it, and its results before any pass.
struct Trial {
    program: Program,
    options: spirula_device::Options,
    expected: Vec<Vec<u8>>,
}

impl Trial {
    fn new(seed: u64) -> Self {
        let program = generate(seed, &Options::mixed(seed));
        let mut options = spirula_device::Options::default();
        options.subgroup_size = 4 << (seed % 3);
        // The checker also sees whether a pass has made something undefined, but takes longer.
        options.engine = if seed.is_multiple_of(8) {
            Engine::Check
        } else {
            Engine::Vm
        };
        let module = Module::from_words(&program.words).unwrap();
        let expected = program.run(module, &options).unwrap();
        Self {
            program,
            options,
            expected,
        }
    }

    /// Checks that a module, as it would be written, is valid and gives the expected results.
    fn check_module(&self, module: &Module) -> Result<(), String> {
        let written = Module::from_words(&module.to_words())
            .map_err(|error| format!("it is malformed: {error}"))?;
        let rules = spirula_val::Options::new("vulkan1.3".parse().unwrap());
        if let Some(error) = spirula_val::validate(&written, &rules).first() {
            return Err(format!("it is invalid: {error}"));
        }
        let actual = self
            .program
            .run(written, &self.options)
            .map_err(|error| error.to_string())?;
        difference(&actual, &self.expected)
    }

    /// Checks what `optimizer` leaves. If that is wrong, it finds the first pass after which it is.
    fn check(&self, optimizer: &Optimizer) -> Result<(), String> {
        let mut original = Module::from_words(&self.program.words).unwrap();
        let mut optimised = original.clone();
        let changed = optimizer
            .run(&mut optimised)
            .map_err(|error| format!("{error:?}"))?;
        if !changed || self.check_module(&optimised).is_ok() {
            return Ok(());
        }
        let mut flags = String::new();
        let outcome = optimizer.run_observed(&mut original, |step| {
            if step.changed {
                flags += &format!(" --{}", step.pass.name());
            }
            self.check_module(step.module)
                .map_err(|why| Diagnostic::error("test", format!("after{flags}, {why}")))
        });
        let error = outcome.expect_err("the passes do the same again");
        Err(error.to_string())
    }
}

fn sequence(passes: Vec<Pass>) -> Optimizer {
    let mut optimizer = Optimizer::default();
    optimizer.passes = passes;
    optimizer
}

#[test]
fn each_pass_alone() {
    let passes = passes();
    for_each_seed(8, |seed| {
        let trial = Trial::new(seed);
        for pass in &passes {
            trial.check(&sequence(vec![pass.clone()]))?;
        }
        Ok(())
    });
}

#[test]
fn random_sequences() {
    let passes = passes();
    for_each_seed(60, |seed| {
        let mut rng = Rng::with_seed(seed);
        let length = rng.usize(2..30);
        let drawn = (0..length).map(|_| rng.choice(&passes).unwrap().clone());
        Trial::new(seed).check(&sequence(drawn.collect()))
    });
}

#[test]
fn the_recipe_for_performance() {
    let optimizer = Optimizer::performance();
    for_each_seed(100, |seed| Trial::new(seed).check(&optimizer));
}

#[test]
fn the_recipes_for_size_and_legalization() {
    let recipes = [Optimizer::size(), Optimizer::legalization()];
    for_each_seed(40, |seed| {
        Trial::new(seed).check(&recipes[seed as usize % 2])
    });
}

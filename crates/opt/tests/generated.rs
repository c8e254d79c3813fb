//! Every pass, alone and among others, leaves a generated program valid and its results the same.
//!
//! `SPIRULA_SEEDS=0..100000 cargo test --release -p spirula-opt --test generated performance` tries more programs.

use fastrand::Rng;
use spirula_binary::Diagnostic;
use spirula_device::Engine;
use spirula_generate::{Options, Program, difference, for_each_seed, generate};
use spirula_ir::Module;
use spirula_opt::{Optimizer, Pass};

/// The passes that keep results.
fn passes() -> Vec<Pass> {
    let usable = Pass::all().iter().filter(|info| {
        info.argument()
            .is_none_or(|argument| argument.default.is_some())
    });
    let names = usable
        .filter(|info| info.keeps_results())
        .map(|info| info.name())
        .chain(["loop-unroll-partial=2"]);
    names.map(|name| Pass::named(name).unwrap()).collect()
}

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
        let expected = program
            .run(Module::from_words(&program.words).unwrap(), &options)
            .unwrap();
        Self {
            program,
            options,
            expected,
        }
    }

    fn judge(&self, module: &Module) -> Result<(), String> {
        let written = Module::from_words(&module.to_words())
            .map_err(|error| format!("it is malformed: {error}"))?;
        let rules = spirula_val::Options::new("vulkan1.3".parse().unwrap());
        if let Some(error) = spirula_val::validate(&written, &rules).first() {
            return Err(format!("it is invalid: {error}"));
        }
        difference(
            &self
                .program
                .run(written, &self.options)
                .map_err(|error| error.to_string())?,
            &self.expected,
        )
    }

    /// Judges what `optimizer` leaves; if that is wrong, finds the first pass after which it is.
    fn check(&self, optimizer: &Optimizer) -> Result<(), String> {
        let original = Module::from_words(&self.program.words).unwrap();
        let mut module = original.clone();
        if !optimizer
            .run(&mut module)
            .map_err(|error| format!("{error:?}"))?
            || self.judge(&module).is_ok()
        {
            return Ok(());
        }
        let mut flags = String::new();
        let culprit = optimizer.run_observed(&mut original.clone(), |step| {
            if step.changed {
                flags += &format!(" --{}", step.pass.name());
            }
            self.judge(step.module)
                .map_err(|why| Diagnostic::error("test", format!("after{flags}, {why}")))
        });
        Err(culprit
            .expect_err("the passes do the same again")
            .to_string())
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
        passes
            .iter()
            .try_for_each(|pass| trial.check(&sequence(vec![pass.clone()])))
    });
}

#[test]
fn random_sequences() {
    let passes = passes();
    for_each_seed(60, |seed| {
        let mut rng = Rng::with_seed(seed);
        let drawn = (0..rng.usize(2..30))
            .map(|_| rng.choice(&passes).unwrap().clone())
            .collect();
        Trial::new(seed).check(&sequence(drawn))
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

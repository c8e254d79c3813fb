//! The programs are what they promise to be: valid, free of undefined results, and sensitive to their own code.

use std::collections::BTreeSet;

use spirula_generate::{Options, generate};
use spirula_ir::{Module, Section};
use spirula_spec::Op;

#[test]
fn programs_are_valid_for_vulkan_and_varied() {
    let options = spirula_val::Options::new("vulkan1.3".parse().unwrap());
    let mut ops = BTreeSet::new();
    for seed in 0..200 {
        let module = Module::from_words(&generate(seed, &Options::mixed(seed)).words).unwrap();
        assert_eq!(spirula_val::validate(&module, &options), [], "seed {seed}");
        ops.extend(
            module
                .section(Section::Functions)
                .flat_map(|it| module.subtree(it))
                .map(|inst| module.op(inst)),
        );
    }
    let wanted = [
        Op::LoopMerge,
        Op::Switch,
        Op::Phi,
        Op::FunctionCall,
        Op::ControlBarrier,
        Op::GroupNonUniformShuffle,
    ];
    assert!(
        ops.len() > 110 && wanted.iter().all(|op| ops.contains(op)),
        "{} opcodes: {ops:?}",
        ops.len()
    );
}

#[test]
fn a_seed_always_gives_the_same_program() {
    let [first, again, other] = [1, 1, 2].map(|seed| generate(seed, &Options::mixed(1)));
    assert!(
        first.words == again.words && first.buffers == again.buffers && first.words != other.words
    );
}

#[test]
fn one_wrong_operation_often_changes_the_results() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut tried = 0;
    let mut noticed = 0;
    for seed in 0..100 {
        let mut program = generate(
            seed,
            &Options {
                invocations: 4,
                ..Options::mixed(seed)
            },
        );
        let results = program.evaluate(4);
        let module = Module::from_words(&program.words).unwrap();
        let sums = module
            .insts()
            .filter(|&inst| matches!(module.op(inst), Op::ISub | Op::BitwiseXor | Op::FSub));
        let Some(inst) = rng
            .choice(Vec::from_iter(sums))
            .map(|inst| module.inst(inst))
        else {
            continue;
        };
        let wrong = if inst.op() == Op::FSub {
            Op::FAdd
        } else {
            Op::IMul
        };
        program.words[inst.at() as usize] ^= u32::from(inst.op().0 ^ wrong.0);
        tried += 1;
        noticed += usize::from(program.evaluate(4) != results);
    }
    assert!(
        tried > 60 && noticed * 3 > tried,
        "{noticed} of {tried} were noticed"
    );
}

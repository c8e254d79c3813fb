//! The programs are what they promise to be: valid, free of undefined results, and sensitive to
//! their own code.

use std::collections::BTreeSet;

use spirula_generate::{Options, generate};
use spirula_ir::Module;
use spirula_spec::Op;

#[test]
fn programs_are_valid_for_vulkan_and_varied() {
    let rules = spirula_val::Options::new("vulkan1.3".parse().unwrap());
    let mut ops = BTreeSet::new();
    for seed in 0..200 {
        let program = generate(seed, &Options::mixed(seed));
        let module = Module::from_words(&program.words).unwrap();
        assert_eq!(spirula_val::validate(&module, &rules), [], "seed {seed}");
        for function in module.functions() {
            ops.extend(module.subtree(function).map(|inst| module.op(inst)));
        }
    }
    assert!(ops.len() > 110, "only {} opcodes: {ops:?}", ops.len());
    for op in [
        Op::LoopMerge,
        Op::Switch,
        Op::Phi,
        Op::FunctionCall,
        Op::ControlBarrier,
        Op::GroupNonUniformShuffle,
    ] {
        assert!(ops.contains(&op), "no program has {op}");
    }
}

#[test]
fn a_seed_always_gives_the_same_program() {
    let options = Options::mixed(1);
    let first = generate(1, &options);
    let again = generate(1, &options);
    assert_eq!(first.words, again.words);
    assert_eq!(first.buffers, again.buffers);
    assert_ne!(first.words, generate(2, &options).words);
}

#[test]
fn one_wrong_operation_often_changes_the_results() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut tried = 0;
    let mut noticed = 0;
    for seed in 0..100 {
        let options = Options {
            invocations: 4,
            ..Options::mixed(seed)
        };
        let mut program = generate(seed, &options);
        let results = program.evaluate(4);
        let module = Module::from_words(&program.words).unwrap();
        let candidates: Vec<_> = module
            .insts()
            .map(|inst| module.inst(inst))
            .filter(|inst| matches!(inst.op(), Op::ISub | Op::BitwiseXor | Op::FSub))
            .collect();
        let Some(inst) = rng.choice(candidates) else {
            continue;
        };
        let wrong_op = if inst.op() == Op::FSub {
            Op::FAdd
        } else {
            Op::IMul
        };
        program.words[inst.at() as usize] ^= u32::from(inst.op().0 ^ wrong_op.0);
        tried += 1;
        noticed += usize::from(program.evaluate(4) != results);
    }
    assert!(tried > 60, "only {tried} programs could be changed");
    assert!(noticed * 3 > tried, "{noticed} of {tried} were noticed");
}

//! The race detector against a plain, slow model of happens-before, on generated programs of
//! accesses, barriers and atomics. `SPIRULA_SEEDS=0..10000` tries more of them.
//!
//! The model is read in two ways: to the letter, and with the leniencies that the checker
//! documents. No race may be reported that the first does not have, and none missed that the second
//! has. The two seldom differ.

mod generate;
mod model;
mod program;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use spirula_check::finding::{AccessKind, RaceCause, RacingAccess};
use spirula_device::{Bindings, Dispatch, HostMemory, Options, Pipeline};
use spirula_device::{Finding, Outcome, Seen};
use spirula_generate::for_each_seed;
use spirula_ir::Module;

use model::Reading;
use program::{BUFFER_MEMORY, Opcode, Operation, Program, SUBGROUP_SIZE, Scope, WORKGROUPS};

/// Seeds that reach rare chains of availability operations. They stand in for the first few.
const RARE_SEEDS: [u64; 4] = [176, 221, 236, 309];
const PROGRAMS_PER_SEED: usize = 50;

fn check(program: &Program) -> (Arc<Module>, Outcome) {
    let words = spirula_text::assemble(program.assembly(), &Default::default()).unwrap();
    let module = Arc::new(Module::from_words(&words).unwrap());
    let mut options = Options::default();
    options.subgroup_size = SUBGROUP_SIZE;
    let mut dispatch = Dispatch::new([WORKGROUPS, 1, 1]);
    dispatch.bindings = Bindings::of_buffers(&vec![HostMemory::new(16).unwrap(); 2]).unwrap();
    let pipeline = Pipeline::new(module.clone(), &options).unwrap();
    let outcome = pipeline.dispatch(&dispatch).unwrap();
    (module, outcome)
}

/// The pairs of operations that the checker finds a race between.
fn races_found(program: &Program) -> BTreeSet<[usize; 2]> {
    let (module, outcome) = check(program);
    let index_of = |access: &RacingAccess| {
        let source = module.source_line(access.at.stack.innermost.inst).unwrap();
        source.line as usize - 1
    };
    let pairs = outcome.findings.iter().map(|reported| {
        let Finding::Race(race) = &reported.finding else {
            panic!("{reported:?} is not a race");
        };
        assert!(!race.stores_same_value);
        let [a, b] = [&race.earlier, &race.later].map(index_of);
        [a.min(b), a.max(b)]
    });
    pairs.collect()
}

/// How many programs' two accesses to data conflict, by what the model makes of that.
#[derive(Debug, Default)]
struct Tally {
    racy: u32,
    ordered: u32,
    depends_on_reading: u32,
}

fn compare(program: &Program, tally: &Mutex<Tally>) -> Result<(), String> {
    let found = races_found(program);
    let strict = model::races(program, Reading::Strict);
    let lenient = model::races(program, Reading::Lenient);
    let pair = program.data_pair();
    if let Some(invented) = found.difference(&strict).next() {
        return Err(format!("it invents {invented:?} in {program:?}"));
    }
    if program.fits_shadow_cell() && lenient.contains(&pair) && !found.contains(&pair) {
        return Err(format!("it misses {pair:?} in {program:?}"));
    }

    let conflicts = model::races(program, Reading::Unordered).contains(&pair);
    let mut tally = tally.lock().unwrap();
    if lenient.contains(&pair) {
        tally.racy += 1;
    } else if strict.contains(&pair) {
        tally.depends_on_reading += 1;
    } else if conflicts {
        tally.ordered += 1;
    }
    Ok(())
}

#[test]
fn the_checker_agrees_with_the_model() {
    let tally = Mutex::default();
    for_each_seed(20, |seed| {
        let seed = RARE_SEEDS.get(seed as usize).copied().unwrap_or(seed);
        let mut rng = fastrand::Rng::with_seed(seed);
        (0..PROGRAMS_PER_SEED).try_for_each(|_| compare(&generate::program(&mut rng), &tally))
    });
    // The comparison only means something if the programs go both ways.
    let tally = tally.into_inner().unwrap();
    println!("{tally:?}");
    let all = tally.racy + tally.ordered + tally.depends_on_reading;
    assert!(tally.racy > all / 5 && tally.ordered > all / 5, "{tally:?}");
    assert!(tally.depends_on_reading < all / 20, "{tally:?}");
}

/// Invocation 0 stores to a word, and then some others load it.
fn store_then_load(readers: u32) -> Outcome {
    let access = |opcode, invocations| Operation {
        opcode,
        invocations,
        scope: Scope::Workgroup,
        semantics: 0,
        storage: BUFFER_MEMORY,
        bytes: 0..4,
        is_private: false,
    };
    let program = Program {
        is_vulkan: false,
        operations: vec![access(Opcode::Store, 1), access(Opcode::Load, readers)],
    };
    check(&program).1
}

#[test]
fn a_race_has_its_accesses_as_data_and_counts_its_repeats() {
    let outcome = store_then_load(0b11100);
    let [reported] = &outcome.findings[..] else {
        panic!("{outcome:?} is not one finding");
    };
    let Finding::Race(race) = &reported.finding else {
        panic!("{reported:?} is not a race");
    };
    assert_eq!(race.earlier.kind, AccessKind::Write);
    assert_eq!(race.earlier.at.invocation.global_id, [0, 0, 0]);
    assert_eq!(race.later.kind, AccessKind::Read);
    assert_eq!(race.later.at.invocation.global_id, [2, 0, 0]);
    assert_eq!(race.cause, RaceCause::Unordered);
    assert_eq!(race.bytes, 0..4);
    assert_eq!(reported.count, 3);
}

#[test]
fn a_later_run_adds_no_repeats() {
    let first = store_then_load(0b100);
    let mut merged = Outcome::default();
    merged.merge(first.clone());
    merged.merge(store_then_load(0b100));
    assert_eq!(merged, first);

    let mut seen = Seen::new();
    let new_findings = ["one", "one", "other"].map(|scope| {
        let mut outcome = first.clone();
        seen.retain_new(scope, &mut outcome);
        outcome.findings.len()
    });
    assert_eq!(new_findings, [1, 0, 1]);
}

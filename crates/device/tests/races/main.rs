//! The race detector against a plain, slow model of happens-before, on generated programs of accesses, barriers and
//! atomics. `SPIRULA_SEEDS=0..10000` tries more of them.
//!
//! The model is read in two ways: to the letter, and with the leniencies that the checker documents. No race may be
//! reported that the first does not have, and none missed that the second has. The two seldom differ.

mod model;
mod program;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use spirula_device::{Binding, Buffer, Dispatch, Options, Pipeline};
use spirula_generate::for_each_seed;
use spirula_ir::Module;

use model::Reading;
use program::{Program, SUBGROUP_SIZE, WORKGROUPS};

/// The pairs of operations that the checker finds a race between. Each is on the line of its index plus 1.
fn checked(program: &Program) -> BTreeSet<[usize; 2]> {
    let words = spirula_text::assemble(program.assembly(), &Default::default()).unwrap();
    let module = Arc::new(Module::from_words(&words).unwrap());
    let mut options = Options::default();
    options.subgroup_size = SUBGROUP_SIZE;
    let mut dispatch = Dispatch::new([WORKGROUPS, 1, 1]);
    dispatch.bindings = vec![Binding::new(0, 0, 0), Binding::new(0, 1, 0)];
    let pipeline = Pipeline::new(module.clone(), &options).unwrap();
    let findings = pipeline
        .dispatch(&mut [Buffer::new(16).unwrap()], &dispatch)
        .unwrap();
    let pairs = findings.diagnostics().into_iter().map(|finding| {
        assert_eq!(finding.code, "data-race");
        let line = |n: usize| module.source_line(module.inst_at(finding.locations[n].word?)?);
        let [a, b] = [0, 1].map(|n| line(n).unwrap().line as usize - 1);
        [a.min(b), a.max(b)]
    });
    pairs.collect()
}

#[test]
fn the_checker_agrees_with_the_model() {
    let [all, racy, ordered, doubtful] = [0; 4].map(AtomicU32::new);
    for_each_seed(20, |seed| {
        // The first few stand for seeds that reach rare chains of availability operations.
        let mut rng = fastrand::Rng::with_seed(
            [176, 221, 236, 309]
                .get(seed as usize)
                .map_or(seed, |&rare| rare),
        );
        (0..50).try_for_each(|_| {
            let program = Program::generate(&mut rng);
            let found = checked(&program);
            let most = model::races(&program, Reading::Strict);
            let least = model::races(&program, Reading::Lenient);
            let pair = program.data_pair();
            if !found.is_subset(&most) {
                return Err(format!(
                    "it invents {:?} in {program:?}",
                    found.difference(&most)
                ));
            }
            if program.fits_history() && least.contains(&pair) && !found.contains(&pair) {
                return Err(format!("it misses {pair:?} in {program:?}"));
            }
            let counter = match (least.contains(&pair), most.contains(&pair)) {
                (true, _) => &racy,
                (_, true) => &doubtful,
                _ if model::races(&program, Reading::Unordered).contains(&pair) => &ordered,
                _ => return Ok(()),
            };
            [&all, counter]
                .iter()
                .for_each(|counter| _ = counter.fetch_add(1, Relaxed));
            Ok(())
        })
    });
    let [all, racy, ordered, doubtful] = [all, racy, ordered, doubtful].map(AtomicU32::into_inner);
    let counts = format!(
        "of {all} conflicts, {racy} race, {ordered} are ordered and {doubtful} depend on the reading"
    );
    println!("{counts}");
    assert!(
        racy > all / 5 && ordered > all / 5 && doubtful < all / 20,
        "{counts}"
    );
}

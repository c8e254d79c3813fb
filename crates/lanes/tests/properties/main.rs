//! Seeded programs, run by a plain evaluator: what the analyses claim must be so, and the passes
//! must change no result. `SPIRULA_SEEDS=0..10000` runs more seeds.

mod claims;
mod evaluate;
mod generate;

use std::ops::Range;

use spirula_lanes::passes::{Variables, optimise};
use spirula_lanes::{Program, Stage, verify};

use crate::claims::Claims;
use crate::evaluate::evaluate;
use crate::generate::generate;

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("SPIRULA_SEEDS") else {
        return 0..100;
    };
    let (start, end) = text.split_once("..").expect("SPIRULA_SEEDS is a range");
    start.parse().unwrap()..end.parse().unwrap()
}

fn optimised(seed: u64) -> Program {
    let mut program = generate(seed);
    optimise(&mut program, Variables::Promote).unwrap();
    verify(&program, Stage::Finished).unwrap();
    program
}

#[test]
fn what_the_analyses_claim_holds_when_a_program_runs() {
    let mut tested = claims::Counts::default();
    for seed in seeds() {
        let program = optimised(seed);
        let claims = Claims::new(&program);
        evaluate(&program, |step| {
            if let Err(claim) = claims.check(step, &mut tested) {
                panic!(
                    "seed {seed}, statement {}: {claim}\n{program}",
                    step.position
                );
            }
        });
    }
    // An analysis that claimed nothing would pass too.
    let least = seeds().count();
    assert!(tested.bounds > least, "{tested:?}");
    assert!(tested.uniform_values > least, "{tested:?}");
    assert!(tested.uniform_labels > least, "{tested:?}");
    assert!(tested.stepping_patterns > least, "{tested:?}");
}

#[test]
fn the_passes_change_no_result() {
    for seed in seeds() {
        let before = generate(seed);
        let after = optimised(seed);
        let expected = evaluate(&before, |_| {});
        assert!(
            expected.iter().any(|&word| word != 0),
            "seed {seed} has no output"
        );
        let is_same = evaluate(&after, |_| {}) == expected;
        assert!(is_same, "seed {seed}\n{before}\n{after}");
    }
}

#[test]
fn damaged_text_is_read_or_refused_and_then_verified_without_a_panic() {
    let mut valid = 0;
    let mut invalid = 0;
    for seed in seeds() {
        let mut rng = fastrand::Rng::with_seed(seed);
        let text = optimised(seed).to_string();
        for _ in 0..4 {
            let separator = rng.choice([" ", "\n"]).unwrap();
            let mut pieces: Vec<&str> = text.split(separator).collect();
            let first = rng.usize(..pieces.len());
            let second = rng.usize(..pieces.len());
            match rng.u8(..3) {
                0 => pieces.swap(first, second),
                1 => pieces[first] = pieces[second],
                _ => _ = pieces.remove(first),
            }
            let Ok(mut program) = pieces.join(separator).parse::<Program>() else {
                continue;
            };
            if verify(&program, Stage::Building).is_err() {
                invalid += 1;
                continue;
            }
            // What the verifier accepts, the passes can take.
            optimise(&mut program, Variables::Promote).unwrap();
            valid += 1;
        }
    }
    assert!(valid > 0 && invalid > 0, "{valid} valid, {invalid} invalid");
}

#[test]
fn text_reads_alike_with_a_byte_order_mark_and_windows_line_ends() {
    let text = optimised(1).to_string();
    let as_saved = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(as_saved.parse::<Program>().unwrap().to_string(), text);
}

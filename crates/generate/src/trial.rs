//! What the property tests share: which seeds they try, running a program on the device, and
//! comparing its results.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use spirula_binary::Result;
use spirula_device::{Bindings, Dispatch, HostMemory, Options, Pipeline};
use spirula_ir::Module;

use crate::Program;

/// A test stops after this many seeds have failed.
const MAX_FAILURES: usize = 20;

/// Calls `check` with the seeds below `count`, or with those that `SPIRULA_SEEDS` names: `7` or
/// `0..100000`.
///
/// # Panics
///
/// With a list of the seeds for which `check` failed or panicked.
pub fn for_each_seed(count: u64, check: impl Fn(u64) -> Result<(), String>) {
    let seeds = std::env::var("SPIRULA_SEEDS").map_or(0..count, |text| parse_seeds(&text));
    let mut failures = Vec::new();
    for seed in seeds {
        match catch_unwind(AssertUnwindSafe(|| check(seed))) {
            Ok(Ok(())) => {}
            Ok(Err(why)) => failures.push(format!("seed {seed}: {why}")),
            Err(_) => failures.push(format!("seed {seed}: a panic")),
        }
        if failures.len() == MAX_FAILURES {
            break;
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn parse_seeds(text: &str) -> Range<u64> {
    let number =
        |text: &str| -> u64 { text.parse().expect("SPIRULA_SEEDS is a number or a range") };
    match text.split_once("..") {
        Some((start, end)) => number(start)..number(end),
        None => number(text)..number(text) + 1,
    }
}

/// Fails with the first way in which two sets of buffers differ: their count, the length of one, or
/// a word.
pub fn difference(actual: &[Vec<u8>], expected: &[Vec<u8>]) -> Result<(), String> {
    if actual.len() != expected.len() {
        return Err(format!(
            "there are {} buffers, not {}",
            actual.len(),
            expected.len()
        ));
    }
    for (binding, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        if actual.len() != expected.len() {
            return Err(format!(
                "binding {binding} has {} bytes, not {}",
                actual.len(),
                expected.len()
            ));
        }
        for (index, (actual, expected)) in words(actual).zip(words(expected)).enumerate() {
            if actual != expected {
                return Err(format!(
                    "word {index} of binding {binding} is {actual:#x}, not {expected:#x}"
                ));
            }
        }
    }
    Ok(())
}

/// The words of a buffer. A last one that is cut short is filled with zeros.
fn words(bytes: &[u8]) -> impl Iterator<Item = u32> {
    bytes.chunks(4).map(|chunk| {
        let mut word = [0; 4];
        word[..chunk.len()].copy_from_slice(chunk);
        u32::from_le_bytes(word)
    })
}

impl Program {
    /// The buffers after a dispatch of `module`, which is the program's own or stands for it. A
    /// finding is an error.
    pub fn run(&self, module: Module, options: &Options) -> Result<Vec<Vec<u8>>> {
        let buffers = self
            .buffers
            .iter()
            .map(|bytes| HostMemory::from_bytes(bytes))
            .collect::<Result<Vec<_>>>()?;
        let mut dispatch = Dispatch::new(self.groups);
        dispatch.bindings = Bindings::of_buffers(&buffers)?;
        let outcome = Pipeline::new(Arc::new(module), options)?.dispatch(&dispatch)?;
        if let Some(finding) = outcome.diagnostics().into_iter().next() {
            return Err(finding);
        }
        Ok(buffers.iter().map(HostMemory::to_vec).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::difference;

    #[test]
    fn a_difference_in_count_length_or_any_byte_is_named() {
        let expected = [vec![1, 0, 0, 0], vec![2, 0, 0, 0, 3, 0]];
        let why = |actual: &[Vec<u8>]| difference(actual, &expected).unwrap_err();
        let with_second = |second: &[u8]| [expected[0].clone(), second.to_vec()];
        assert_eq!(difference(&expected, &expected), Ok(()));
        assert_eq!(why(&[]), "there are 0 buffers, not 2");
        assert_eq!(
            why(&[&expected[..], &[Vec::new()]].concat()),
            "there are 3 buffers, not 2"
        );
        assert_eq!(
            why(&with_second(&[2, 0, 0, 0])),
            "binding 1 has 4 bytes, not 6"
        );
        assert_eq!(
            why(&with_second(&[2, 0, 0, 0, 3, 0, 0])),
            "binding 1 has 7 bytes, not 6"
        );
        assert_eq!(
            why(&with_second(&[9, 0, 0, 0, 3, 0])),
            "word 0 of binding 1 is 0x9, not 0x2"
        );
        assert_eq!(
            why(&with_second(&[2, 0, 0, 0, 3, 1])),
            "word 1 of binding 1 is 0x103, not 0x3"
        );
    }
}

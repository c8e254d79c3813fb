//! What the property tests share: which seeds they try, running a program on the device, and comparing its results.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use spirula_binary::Result;
use spirula_device::{Bindings, Buffer, Dispatch, Options, Pipeline};
use spirula_ir::Module;

use crate::Program;

/// A test stops after this many seeds have failed.
const MAX_FAILURES: usize = 20;

/// Calls `check` with the seeds below `count`, or with those that `SPIRULA_SEEDS` names: `7` or `0..100000`.
///
/// # Panics
///
/// With a list of the seeds for which `check` failed or panicked.
pub fn for_each_seed(count: u64, check: impl Fn(u64) -> Result<(), String>) {
    let number = |text: &str| {
        text.parse::<u64>()
            .expect("SPIRULA_SEEDS is a number or a range")
    };
    let seeds =
        std::env::var("SPIRULA_SEEDS").map_or(0..count, |text| match text.split_once("..") {
            Some((first, end)) => number(first)..number(end),
            None => number(&text)..number(&text) + 1,
        });
    let failures = seeds.filter_map(|seed| {
        let outcome = catch_unwind(AssertUnwindSafe(|| check(seed)))
            .unwrap_or_else(|_| Err("a panic".into()));
        outcome.err().map(|why| format!("seed {seed}: {why}"))
    });
    let failures = Vec::from_iter(failures.take(MAX_FAILURES));
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// Fails with the first word in which two sets of buffers differ.
pub fn difference(actual: &[Vec<u8>], expected: &[Vec<u8>]) -> Result<(), String> {
    for (binding, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        let [actual, expected] = [actual, expected]
            .map(|bytes| bytes.as_chunks().0.iter().map(|&it| u32::from_le_bytes(it)));
        if let Some((index, (actual, expected))) = actual
            .zip(expected)
            .enumerate()
            .find(|(_, pair)| pair.0 != pair.1)
        {
            return Err(format!(
                "word {index} of binding {binding} is {actual:#x}, not {expected:#x}"
            ));
        }
    }
    Ok(())
}

impl Program {
    /// The buffers after a dispatch of `module`, which is the program's own or stands for it. A finding is an error.
    pub fn run(&self, module: Module, options: &Options) -> Result<Vec<Vec<u8>>> {
        let buffers = self
            .buffers
            .iter()
            .map(|bytes| Buffer::from_bytes(bytes))
            .collect::<Result<Vec<_>>>()?;
        let mut dispatch = Dispatch::new(self.groups);
        dispatch.bindings = Bindings::of_buffers(&buffers)?;
        let findings = Pipeline::new(Arc::new(module), options)?.dispatch(&dispatch)?;
        findings.diagnostics().into_iter().next().map_or_else(
            || Ok(buffers.iter().map(|it| it.bytes().to_vec()).collect()),
            Err,
        )
    }
}

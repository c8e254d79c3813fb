//! What came of a script, and the lines that tell of it. They follow those of `cargo test`.

use std::time::Duration;

use anstream::{AutoStream, ColorChoice};
use clap::builder::styling::AnsiColor;
use spirula_binary::{Diagnostic, Fault, Severity};

/// What came of one script.
pub struct Outcome {
    pub name: String,
    /// What it printed, unless that was shown at once.
    pub output: String,
    pub diagnostics: Vec<Diagnostic>,
    pub time: Duration,
}

impl Outcome {
    /// The error that decides its verdict.
    pub fn error(&self) -> Option<&Diagnostic> {
        self.diagnostics
            .iter()
            .filter(|diagnostic| diagnostic.severity == Severity::Error)
            .min_by_key(|error| mildness(error.fault))
    }

    pub fn fault(&self) -> Option<Fault> {
        self.error().map(|error| error.fault)
    }

    /// Its output, and then its verdict.
    pub fn line(&self) -> String {
        let verdict = verdict(self.fault());
        format!("{}test {} ... {verdict}", self.output, self.name)
    }
}

/// A failure is worse than a missing file, which is worse than a missing feature.
fn mildness(fault: Fault) -> u8 {
    match fault {
        Fault::Unsupported => 2,
        Fault::Usage => 1,
        _ => 0,
    }
}

pub fn worst_fault(outcomes: &[Outcome]) -> Option<Fault> {
    let faults = outcomes.iter().filter_map(Outcome::fault);
    faults.min_by_key(|&fault| mildness(fault))
}

/// The scripts that failed, and the totals.
pub fn summary(outcomes: &[Outcome], time: Duration) -> String {
    let mut passed = 0;
    let mut unsupported = 0;
    let mut failures = Vec::new();
    for outcome in outcomes {
        match outcome.fault() {
            None => passed += 1,
            Some(Fault::Unsupported) => unsupported += 1,
            Some(_) => failures.push(format!("    {}\n", outcome.name)),
        }
    }
    let totals = format!(
        "test result: {}. {passed} passed; {} failed; {unsupported} unsupported; \
         finished in {:.2}s",
        verdict(worst_fault(outcomes)),
        failures.len(),
        time.as_secs_f64()
    );
    if failures.is_empty() {
        totals
    } else {
        format!("failures:\n{}\n{totals}", failures.concat())
    }
}

fn verdict(fault: Option<Fault>) -> String {
    match fault {
        None => coloured("ok", AnsiColor::Green),
        Some(Fault::Unsupported) => coloured("unsupported", AnsiColor::Yellow),
        Some(_) => coloured("FAILED", AnsiColor::Red),
    }
}

fn coloured(word: &str, colour: AnsiColor) -> String {
    if AutoStream::choice(&std::io::stdout()) == ColorChoice::Never {
        return word.into();
    }
    let style = colour.on_default();
    format!("{style}{word}{style:#}")
}

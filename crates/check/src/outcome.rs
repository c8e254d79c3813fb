//! What a dispatch, or one stage of a draw, has to tell when it has run.

use spirula_binary::{Diagnostic, Severity};
use spirula_runtime::EngineNote;

use crate::finding::Rerun;
use crate::repeats::RepeatKey;
use crate::{Finding, FindingKind, Policy};

/// A finding, with what the policy made of it and how often it happened.
#[derive(Clone, Debug, PartialEq)]
pub struct Reported {
    /// The first case.
    pub finding: Finding,
    /// Whether it fails the work.
    pub severity: Severity,
    /// How many cases there were in its dispatch, counted by the scalar.
    pub count: u64,
    /// How many other findings of its kind were left out for being too many. Only the last finding
    /// of a kind tells this.
    pub omitted: usize,
    /// The run of a sweep that found it, unless the first run did.
    pub rerun: Option<Rerun>,
    pub(crate) key: RepeatKey,
}

impl Reported {
    pub(crate) fn new(key: RepeatKey, finding: Finding, policy: &Policy) -> Self {
        debug_assert_eq!(key.kind(), finding.kind());
        Self {
            severity: policy.severity(&finding),
            finding,
            count: 1,
            omitted: 0,
            rerun: None,
            key,
        }
    }

    /// The finding's kind.
    pub fn kind(&self) -> FindingKind {
        self.key.kind()
    }
}

/// What came of running one shader. The locations are all in its module.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outcome {
    /// What is wrong with the shader, from the earliest.
    pub findings: Vec<Reported>,
    /// Warnings that are no fault of the shader's, such as that it stays on the VM for want of a
    /// libLLVM.
    pub engine_notes: Vec<EngineNote>,
}

impl Outcome {
    /// Whether there is nothing to tell.
    pub fn is_empty(&self) -> bool {
        self.findings.is_empty() && self.engine_notes.is_empty()
    }

    /// The finding that the dispatch could not go on after, if it did not run to its end.
    pub fn stopped_by(&self) -> Option<&Reported> {
        self.findings
            .iter()
            .find(|reported| reported.kind().stops())
    }

    /// The findings and then the notes, for whoever shows both alike.
    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        let findings = self.findings.iter().map(Reported::diagnostic);
        let notes = self.engine_notes.iter().map(EngineNote::diagnostic);
        findings.chain(notes).collect()
    }
}

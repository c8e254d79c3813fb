//! Merges repeats, so that a fault that a million invocations make is reported once.
//!
//! Two findings are the same if their [`RepeatKey`]s are. That one rule holds at three levels:
//!
//! - [`Collector`] counts the repeats within one dispatch;
//! - [`Outcome::merge`] drops them among the batches of a draw, and the runs of a sweep;
//! - [`Seen`] drops them among all the dispatches of a script or of a Vulkan program.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::Severity;
use spirula_ir::InstId;

use crate::{Finding, FindingKind, Outcome, Policy, Reported};

/// The most findings of one kind that a dispatch reports. Pairs of racing instructions could
/// otherwise number millions.
const MOST_OF_A_KIND: usize = 50;

/// What makes two findings in one module the same: their kind, and the instructions at fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct RepeatKey {
    kind: FindingKind,
    /// In ascending order, so that it does not matter which of two racing accesses ran first.
    insts: [Option<InstId>; 2],
}

impl RepeatKey {
    /// The key of a finding that is about no one instruction.
    pub fn anywhere(kind: FindingKind) -> Self {
        Self {
            kind,
            insts: [None; 2],
        }
    }

    pub fn at(kind: FindingKind, inst: InstId) -> Self {
        Self::between(kind, inst, inst)
    }

    /// The key of a race's two accesses, or of an undefined value's origin and use.
    pub fn between(kind: FindingKind, first: InstId, second: InstId) -> Self {
        Self {
            kind,
            insts: [Some(first.min(second)), Some(first.max(second))],
        }
    }

    pub fn kind(self) -> FindingKind {
        self.kind
    }
}

/// The findings of a dispatch that is under way.
pub(crate) struct Collector {
    policy: Policy,
    reported: Vec<Reported>,
    /// For each key that has come up, its index in `reported`. It has none if its kind is allowed,
    /// or if there were too many of its kind.
    indices: FxHashMap<RepeatKey, Option<usize>>,
}

impl Collector {
    pub fn new(policy: Policy) -> Self {
        Self {
            policy,
            reported: Vec::new(),
            indices: FxHashMap::default(),
        }
    }

    /// Notes `count` cases of a finding. `describe` is only called for the first case of a key, so
    /// a repeat costs one look-up.
    pub fn add(&mut self, key: RepeatKey, count: u32, describe: impl FnOnce() -> Finding) {
        match self.indices.get(&key) {
            Some(&Some(index)) => self.reported[index].count += u64::from(count),
            Some(None) => {}
            None if self.policy.allows(key.kind) || self.is_full(key.kind) => {
                self.indices.insert(key, None);
            }
            None => {
                self.indices.insert(key, Some(self.reported.len()));
                self.reported.push(Reported {
                    count: count.into(),
                    ..Reported::new(key, describe(), &self.policy)
                });
            }
        }
    }

    fn is_full(&self, kind: FindingKind) -> bool {
        let of_kind = self.reported.iter().filter(|other| other.kind() == kind);
        of_kind.count() >= MOST_OF_A_KIND
    }

    /// The findings so far, from the earliest.
    pub fn reported(&self) -> &[Reported] {
        &self.reported
    }

    pub fn finish(mut self) -> Vec<Reported> {
        self.drop_lesser_races();
        let left_out = self.indices.iter().filter(|(_, index)| index.is_none());
        for (key, _) in left_out {
            let mut findings = self.reported.iter_mut();
            if let Some(last) = findings.rfind(|reported| reported.kind() == key.kind) {
                last.omitted += 1;
            }
        }
        self.reported
    }

    /// Stores of one value are only worth a warning if no worse race involves their instructions.
    fn drop_lesser_races(&mut self) {
        let racing: FxHashSet<Option<InstId>> = self
            .reported
            .iter()
            .filter(|reported| reported.kind() == FindingKind::DataRace)
            .flat_map(|race| race.key.insts)
            .collect();
        self.reported.retain(|reported| {
            reported.kind() != FindingKind::SameValueRace
                || !reported.key.insts.iter().any(|inst| racing.contains(inst))
        });
    }
}

impl Outcome {
    /// Adds what a later run of the same module found, but for its repeats.
    pub fn merge(&mut self, later: Self) {
        for reported in later.findings {
            if self.findings.iter().all(|known| known.key != reported.key) {
                self.findings.push(reported);
            }
        }
        for note in later.engine_notes {
            if !self.engine_notes.contains(&note) {
                self.engine_notes.push(note);
            }
        }
    }
}

/// The findings that have been told already, over many dispatches.
///
/// Findings are only compared within a scope `S`, which must at least tell modules apart.
#[derive(Debug)]
pub struct Seen<S> {
    /// The severity counts too, so that a warning does not hide a later error.
    told: BTreeSet<(S, RepeatKey, Severity)>,
}

impl<S: Clone + Ord> Seen<S> {
    /// A record that nothing has been told yet.
    pub const fn new() -> Self {
        Self {
            told: BTreeSet::new(),
        }
    }

    /// Removes the findings that have been told in `scope`, and counts the rest as told.
    pub fn retain_new(&mut self, scope: S, outcome: &mut Outcome) {
        outcome.findings.retain(|reported| {
            self.told
                .insert((scope.clone(), reported.key, reported.severity))
        });
    }
}

impl<S: Clone + Ord> Default for Seen<S> {
    fn default() -> Self {
        Self::new()
    }
}

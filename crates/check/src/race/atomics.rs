//! Feeds atomics to the happens-before relations, and keeps their vector clocks within a budget.
//!
//! Past the budget the detector stops following atomics. Every atomic read then acquires
//! everything, which can hide a race but cannot make one up.

use spirula_lanes::{Access, AtomicOp, StmtKind};
use spirula_runtime::{Chunk, Step};

use super::clock_set::ClockSet;
use super::happens_before::{Atomic, AtomicLocation, DeviceSequences, HappensBefore};
use super::{LaneAccess, RaceDetector, rules, vector_clock};
use crate::finding::Storage;

/// The bytes that vector clocks and release sequences may take.
const CLOCK_BUDGET_BYTES: usize = 72 << 20;
/// About the bytes of one release sequence's entry, apart from its clocks.
const SEQUENCE_BYTES: usize = 144;
/// Vector clocks may join this many pairs of nodes in a dispatch.
const BASE_JOINS: u64 = 1 << 24;
/// They may join this many more for each atomic, which keeps the work linear.
const JOINS_PER_ATOMIC: u64 = 256;

/// The operand of a compare-and-exchange's step that has its result.
const VALUE_FOUND: usize = Access::COMPARATOR + 1;

/// The count of joins that a dispatch which starts now may reach before any atomic has run.
pub(super) fn first_join_limit() -> u64 {
    vector_clock::joins_done() + BASE_JOINS
}

/// A mask of the lanes in which a step is a compare-and-exchange that has failed, and so only read.
pub(super) fn failed_comparisons(step: &Step<'_>, lanes: Chunk) -> u32 {
    let StmtKind::Atomic(_, AtomicOp::CompareExchange(_), _) = step.stmt().kind else {
        return 0;
    };
    lanes.lanes().fold(0, |mask, lane| {
        let local = lanes.first + lane as u32;
        let has_failed =
            step.operand(Access::COMPARATOR, local) != step.operand(VALUE_FOUND, local);
        mask | u32::from(has_failed) << lane
    })
}

impl RaceDetector<'_> {
    /// Lets an atomic acquire and release, for one lane after another. Returns whether it may have
    /// released anything.
    pub(super) fn synchronise(&mut self, access: LaneAccess<'_>, failed_lanes: u32) -> bool {
        let StmtKind::Atomic(_, op, semantics) = access.step.stmt().kind else {
            return false;
        };
        let semantics_on_failure = match op {
            AtomicOp::CompareExchange(unequal) => unequal,
            _ => semantics,
        };
        let site = self.analysis.sites[access.site];
        let scope = site.atomic_scope();
        let reads = op != AtomicOp::Store;
        let indices = access.step.words(Access::INDEX, access.lanes);
        let workgroup = &mut self.running[0];

        // An atomic on one class of storage orders every class that its semantics name.
        let mut has_mattered = false;
        for storage in Storage::ALL {
            let relation = &mut workgroup.happens_before[storage];
            let sequences = &mut self.device_sequences[storage];
            if relation.can_ignore(scope, semantics | semantics_on_failure, reads, sequences) {
                continue;
            }
            has_mattered = true;
            for lane in access.lanes.lanes() {
                let has_failed = (failed_lanes >> lane) & 1 != 0;
                let atomic = Atomic {
                    local: access.lanes.first + lane as u32,
                    location: AtomicLocation {
                        memory: access.view.memory as u32,
                        offset: access.view.start + site.offset(indices[lane]),
                    },
                    scope,
                    declared_scope: site.access.coherence,
                    semantics: if has_failed {
                        semantics_on_failure
                    } else {
                        semantics
                    },
                    reads,
                    writes: op != AtomicOp::Load && !has_failed,
                };
                relation.atomic(atomic, sequences, workgroup.now);
            }
        }
        if !has_mattered {
            return false;
        }

        self.join_limit += JOINS_PER_ATOMIC * u64::from(access.lanes.mask.count_ones());
        if self.clocks_are_over_budget() {
            self.stop_following_atomics();
        }
        rules::releases(semantics)
    }

    fn clocks_are_over_budget(&self) -> bool {
        let of_device = self.device_sequences.iter();
        let of_device: usize = of_device.map(|sequences| sequences.clocks.len()).sum();
        let of_workgroup = self.running[0].happens_before.iter();
        let of_workgroup: usize = of_workgroup.map(HappensBefore::sequence_count).sum();
        let bytes = vector_clock::bytes_in_use() + (of_device + of_workgroup) * SEQUENCE_BYTES;
        bytes > CLOCK_BUDGET_BYTES || vector_clock::joins_done() > self.join_limit
    }

    #[cold]
    fn stop_following_atomics(&mut self) {
        let everything = ClockSet::everything(self.agents);
        for sequences in self.device_sequences.iter_mut() {
            *sequences = DeviceSequences {
                clocks: Default::default(),
                everything: Some(everything.clone()),
            };
        }
        for workgroup in &mut self.running {
            for relation in workgroup.happens_before.iter_mut() {
                relation.forget_sequences();
            }
        }
        // This is never reached, and leaves room for each further atomic to add to it.
        self.join_limit = u64::MAX / 2;
    }
}

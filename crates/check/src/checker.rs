//! The observer that finds faults. It hands each access to the bounds test and the race detector,
//! each barrier to the race detector, and each event to `events`.

use spirula_ir::Module;
use spirula_lanes::{Access, Barrier, Event, Program, Scope};
use spirula_runtime::{Arrival, Chunk, Flow, Launch, Observer, Step, Workgroup};

use crate::events::{self, Raised};
use crate::race::RaceDetector;
use crate::repeats::{Collector, RepeatKey};
use crate::{FindingKind, Outcome, Policy, Reported, Robustness, Symbolizer, bounds};

/// Watches a dispatch for races, bad accesses, undefined values and the other
/// [kinds](FindingKind) of fault.
pub struct Checker<'a> {
    symbols: Symbolizer<'a>,
    findings: Collector,
    races: RaceDetector<'a>,
    robustness: Vec<Robustness>,
    /// Whether an index into an array of descriptors has been out of bounds. That makes a null
    /// pointer, whose use is then no finding of its own.
    has_bad_descriptor: bool,
    pauses_at_findings: bool,
}

impl<'a> Checker<'a> {
    /// `program` must have been lowered from `module` as checked, and `launch` must be a dispatch
    /// of it.
    pub fn new(
        module: &'a Module,
        program: &'a Program,
        launch: &'a Launch<'a>,
        policy: &Policy,
    ) -> Self {
        let symbols = Symbolizer::new(module, program, launch);
        Self {
            symbols,
            findings: Collector::new(policy.clone()),
            races: RaceDetector::new(symbols),
            robustness: policy.robustness.clone(),
            has_bad_descriptor: false,
            pauses_at_findings: false,
        }
    }

    /// The same checker, but one that breaks at each new finding, for a debugger.
    pub fn pausing_at_findings(mut self) -> Self {
        self.pauses_at_findings = true;
        self
    }

    /// What has been found so far, from the earliest.
    pub fn findings(&self) -> &[Reported] {
        self.findings.reported()
    }

    /// All that was found.
    pub fn finish(mut self) -> Outcome {
        self.races.finish(&mut self.findings);
        Outcome {
            findings: self.findings.finish(),
            engine_notes: Vec::new(),
        }
    }

    /// Reports that `lanes` make a step's access beyond the end of `allocation`.
    #[cold]
    fn report_outside(&mut self, step: &Step<'_>, access: Access, allocation: u32, lanes: Chunk) {
        let symbols = self.symbols;
        let enabled = &self.robustness;
        let key = RepeatKey::at(FindingKind::OutOfBounds, symbols.inst(step.stmt().site));
        self.findings.add(key, lanes.mask.count_ones(), || {
            let local = lanes.first + lanes.mask.trailing_zeros();
            let violation = bounds::outside_allocation(symbols, step, access, local);
            let defined_by =
                bounds::defining_feature(symbols, step, access.space, allocation, enabled);
            bounds::finding(symbols, step, local, violation, defined_by)
        });
    }

    /// Whether to go on after a step, before which there were `findings_before`.
    fn flow(&self, findings_before: usize) -> Flow {
        if self.pauses_at_findings && self.findings().len() > findings_before {
            Flow::Break(())
        } else {
            Flow::Continue(())
        }
    }
}

/// The lanes of `chunk` whose entry of `allocations` is `allocation`.
#[inline]
fn lanes_in(allocation: u32, allocations: &[u32; 32], chunk: Chunk) -> Chunk {
    let mask = chunk.lanes().fold(0, |mask, lane| {
        mask | u32::from(allocations[lane] == allocation) << lane
    });
    chunk.only(mask)
}

impl Observer for Checker<'_> {
    fn workgroup_start(&mut self, workgroup: Workgroup) {
        self.races.start_workgroup(workgroup.index);
    }

    fn workgroup_end(&mut self, workgroup: Workgroup) {
        self.races.end_workgroup(workgroup.index);
    }

    fn access(&mut self, step: &Step<'_>, access: Access) -> Flow {
        let Some(step) = &step.without_helpers() else {
            return Flow::Continue(());
        };
        let findings_before = self.findings().len();
        let bytes = step.program().access_width(step.stmt()).bytes();
        let may_race = self.races.tracks(step);
        let has_one_allocation = step.is_uniform(Access::ALLOCATION);
        // The limit takes a division, so it is kept for as long as the allocation stays the same.
        let mut last_allocation = None;
        let mut index_limit = 0;
        for mut remaining in step.chunks() {
            let allocations = step.words(Access::ALLOCATION, remaining);
            let indices = step.words(Access::INDEX, remaining);
            // Each round takes the lanes that go to the same allocation as the lowest one left.
            while let Some(lane) = remaining.lanes().next() {
                let allocation = allocations[lane];
                let lanes = if has_one_allocation {
                    remaining
                } else {
                    lanes_in(allocation, allocations, remaining)
                };
                remaining = remaining.only(!lanes.mask);
                if last_allocation.replace(allocation) != Some(allocation) {
                    let size = step.launch().allocation(access.space, allocation).size();
                    index_limit = bounds::index_limit(access, bytes, size);
                }

                let outside = bounds::lanes_outside(indices, index_limit, lanes);
                if outside != 0 && !(allocation == 0 && self.has_bad_descriptor) {
                    self.report_outside(step, access, allocation, lanes.only(outside));
                } else if !may_race && has_one_allocation && step.is_uniform(Access::INDEX) {
                    // All the other lanes make this very access.
                    return Flow::Continue(());
                }
                if may_race {
                    let inside = lanes.only(!outside);
                    self.races
                        .access(step, allocation, inside, &mut self.findings);
                }
            }
        }
        self.flow(findings_before)
    }

    fn barrier(&mut self, step: &Step<'_>, barrier: Barrier) -> Flow {
        // A barrier of the whole workgroup takes effect when all have reached it.
        if barrier.execution < Scope::Workgroup {
            self.races.partial_barrier(step, barrier);
        }
        Flow::Continue(())
    }

    fn barrier_passed(&mut self, workgroup: Workgroup, barrier: Barrier) {
        self.races.workgroup_barrier(workgroup.index, barrier);
    }

    fn barrier_diverged(&mut self, workgroup: Workgroup, arrivals: &[Arrival]) {
        let symbols = self.symbols;
        let inst = symbols.inst(arrivals[0].site);
        let key = RepeatKey::at(FindingKind::DivergentBarrier, inst);
        self.findings.add(key, 1, || {
            events::divergent_barrier(symbols, workgroup, arrivals)
        });
    }

    fn event(&mut self, step: &Step<'_>, event: Event) -> Flow {
        // A helper invocation works on values from beyond its primitive's edge, so its faults are
        // not the shader's. Only a loop that it never leaves matters.
        let without_helpers = step.without_helpers();
        let step = match &without_helpers {
            Some(step) => step,
            None if event == Event::StepLimit => step,
            None => return Flow::Continue(()),
        };
        let findings_before = self.findings().len();
        let raised = Raised::new(self.symbols, step, &self.robustness);
        let follows_from_bad_descriptor = self.has_bad_descriptor
            && matches!(event, Event::TexelOutOfBounds { .. })
            && raised.has_null_image();
        if !follows_from_bad_descriptor {
            raised.report(event, &mut self.findings);
        }
        self.has_bad_descriptor |= matches!(event, Event::DescriptorOutOfBounds { .. });
        match event {
            Event::Unreachable | Event::StepLimit => Flow::Break(()),
            _ => self.flow(findings_before),
        }
    }
}

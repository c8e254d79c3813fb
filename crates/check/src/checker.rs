//! The observer that finds faults.

use spirula_binary::Diagnostic;
use spirula_ir::Module;
use spirula_lanes::{Access, Barrier, Event, Program, Scope, Space};
use spirula_runtime::{Arrival, Flow, Launch, Observer, Step, Workgroup};

use crate::findings::{Findings, Key};
use crate::names::{Invocation, Names};
use crate::race::Detector;
use crate::robust::{excuse, excused};
use crate::{FindingKind, Policy, Robustness, bounds};

/// Watches a dispatch for races, bad accesses, undefined values and the other [kinds](FindingKind) of fault.
pub struct Checker<'a> {
    names: Names<'a>,
    findings: Findings,
    races: Detector<'a>,
    /// Whether a descriptor's index has been out of bounds, which makes a null pointer that needs no word of its own.
    has_bad_descriptor: bool,
    robustness: Vec<Robustness>,
    /// Whether it breaks at every new finding, for a debugger.
    pub pauses: bool,
}

impl<'a> Checker<'a> {
    /// `program` must have been lowered from `module` as checked, and `launch` must be a dispatch of it.
    pub fn new(
        module: &'a Module,
        program: &'a Program,
        launch: &'a Launch<'a>,
        policy: &Policy,
    ) -> Self {
        let names = Names {
            module,
            program,
            launch,
        };
        let findings = Findings::new(policy.clone());
        let races = Detector::new(names);
        Self {
            names,
            findings,
            races,
            has_bad_descriptor: false,
            robustness: policy.robustness.clone(),
            pauses: false,
        }
    }

    /// What has been found so far, from the earliest, without the counts of repeats.
    pub fn findings(&self) -> impl ExactSizeIterator<Item = &Diagnostic> {
        self.findings.list()
    }

    /// All that was found. A location has only its word in the module and its label.
    pub fn finish(mut self) -> Vec<Diagnostic> {
        self.races.finish(&mut self.findings);
        self.findings.finish()
    }

    /// The local index of the invocation that made the last finding.
    pub fn culprit(&self) -> u32 {
        self.findings.culprit
    }

    fn add_out_of_bounds(
        &mut self,
        step: &Step<'_>,
        needs: &[Robustness],
        word: impl FnOnce(Names<'_>) -> Diagnostic,
    ) {
        let excuse = excuse(needs, &self.robustness);
        self.add(FindingKind::OutOfBounds, step, |names| {
            excused(word(names), excuse)
        });
    }

    /// Notes a finding that all of a step's invocations make.
    fn add(
        &mut self,
        kind: FindingKind,
        step: &Step<'_>,
        word: impl FnOnce(Names<'a>) -> Diagnostic,
    ) {
        let names = self.names;
        let inst = self.names.inst(step.stmt().site);
        let count = if kind.stops() { 1 } else { step.count() };
        self.findings.add(
            Key::new(kind, inst, inst),
            Invocation::first_of(step).local,
            count,
            |_| word(names),
        );
    }

    /// Whether to go on, if there were `before` findings before this step.
    fn flow(&self, before: usize) -> Flow {
        if self.pauses && self.findings().len() > before {
            Flow::Break(())
        } else {
            Flow::Continue(())
        }
    }
}

impl Observer for Checker<'_> {
    fn workgroup_start(&mut self, workgroup: Workgroup) {
        self.races.start(workgroup.index);
    }

    fn workgroup_end(&mut self, workgroup: Workgroup) {
        self.races.end(workgroup.index);
    }

    fn access(&mut self, step: &Step<'_>, access: Access) -> Flow {
        let Some(step) = &step.without_helpers() else {
            return Flow::Continue(());
        };
        let bytes = step.program().access_width(step.stmt()).bytes();
        let is_tracked = self.races.tracks(step);
        let one_allocation = step.is_uniform(Access::ALLOCATION);
        let mut known = None;
        let before = self.findings().len();
        for mut chunk in step.chunks() {
            let allocations = step.words(Access::ALLOCATION, chunk);
            let indices = step.words(Access::INDEX, chunk);
            while let Some(lane) = chunk.lanes().next() {
                let allocation = allocations[lane];
                let same =
                    |mask, lane: usize| mask | u32::from(allocations[lane] == allocation) << lane;
                let part = if one_allocation {
                    chunk
                } else {
                    chunk.only(chunk.lanes().fold(0, same))
                };
                chunk = chunk.only(!part.mask);
                let count = match known {
                    Some((last, count)) if last == allocation => count,
                    _ => bounds::index_count(
                        access,
                        bytes,
                        step.launch().allocation(access.space, allocation).size(),
                    ),
                };
                known = Some((allocation, count));
                let outside = bounds::outside(indices, count, part);
                if outside != 0 && !(allocation == 0 && self.has_bad_descriptor) {
                    let names = self.names;
                    let first = part.first + outside.trailing_zeros();
                    let key = Key::new(
                        FindingKind::OutOfBounds,
                        names.inst(step.stmt().site),
                        names.inst(step.stmt().site),
                    );
                    let word = |_| {
                        let needs = names.defining_features(
                            step,
                            access.space,
                            allocation,
                            &self.robustness,
                        );
                        excused(
                            names.access_out_of_bounds(step, access, first),
                            excuse(needs, &self.robustness),
                        )
                    };
                    self.findings.add(key, first, outside.count_ones(), word);
                } else if !is_tracked && one_allocation && step.is_uniform(Access::INDEX) {
                    return Flow::Continue(());
                }
                if is_tracked {
                    self.races
                        .access(step, allocation, part.only(!outside), &mut self.findings);
                }
            }
        }
        self.flow(before)
    }

    fn barrier(&mut self, step: &Step<'_>, barrier: Barrier) -> Flow {
        if barrier.execution < Scope::Workgroup {
            self.races.partial_barrier(step, barrier);
        }
        Flow::Continue(())
    }

    fn barrier_passed(&mut self, workgroup: Workgroup, barrier: Barrier) {
        self.races.workgroup_barrier(workgroup.index, barrier);
    }

    fn barrier_diverged(&mut self, workgroup: Workgroup, arrivals: &[Arrival]) {
        let names = self.names;
        let inst = self.names.inst(arrivals[0].site);
        let key = Key::new(FindingKind::DivergentBarrier, inst, inst);
        self.findings.add(key, arrivals[0].first, 1, |_| {
            names.divergent_barrier(workgroup, arrivals)
        });
    }

    fn event(&mut self, step: &Step<'_>, event: Event) -> Flow {
        let before = self.findings().len();
        let real = step.without_helpers();
        // A helper works on values from beyond its primitive's edge, and only a loop that it never leaves matters.
        let Some(step) = real
            .as_ref()
            .or((event == Event::StepLimit).then_some(step))
        else {
            return Flow::Continue(());
        };
        match event {
            Event::TexelOutOfBounds { .. }
                if self.has_bad_descriptor
                    && step.operand(1, Invocation::first_of(step).local) == 0 => {}
            Event::TexelOutOfBounds { axes, layered } => {
                let allocation = step.operand(1, Invocation::first_of(step).local) as u32;
                let needs =
                    self.names
                        .defining_features(step, Space::Buffer, allocation, &self.robustness);
                self.add_out_of_bounds(step, needs, |it| {
                    it.texel_out_of_bounds(step, axes.into(), layered)
                });
            }
            Event::UnboundImage => {
                self.add(FindingKind::OutOfBounds, step, |it| it.unbound_image(step))
            }
            Event::AttributeOutOfBounds { location } => {
                self.add_out_of_bounds(step, &[Robustness::Buffers], |it| {
                    it.attribute_out_of_bounds(step, location)
                });
            }
            Event::MissingOutput(varying) => self.add(FindingKind::Uninitialized, step, |it| {
                it.missing_output(step, varying)
            }),
            Event::DivergentDerivative => self.add(FindingKind::DivergentDerivative, step, |it| {
                it.divergent_derivative(step)
            }),
            Event::IndexOutOfBounds { .. } | Event::DescriptorOutOfBounds { .. } => {
                self.has_bad_descriptor |= matches!(event, Event::DescriptorOutOfBounds { .. });
                let needs = match event {
                    // No feature excuses an index beyond a length that the shader states.
                    Event::IndexOutOfBounds { allocation, .. }
                        if step.operand(2, Invocation::first_of(step).local) == 0 =>
                    {
                        self.names.defining_features(
                            step,
                            Space::Buffer,
                            allocation,
                            &self.robustness,
                        )
                    }
                    _ => &[],
                };
                self.add_out_of_bounds(step, needs, |it| it.index_out_of_bounds(step, event));
            }
            Event::BadDivision => self.add(FindingKind::DivisionByZero, step, |it| {
                it.bad_division(step)
            }),
            Event::Undefined(sink) => {
                let names = self.names;
                let inst = self.names.inst(step.stmt().site);
                for local in step.invocations() {
                    let origin = names.program.origin(step.operand(1, local) as u32);
                    let (kind, source) = names.origin(origin);
                    let who = Invocation {
                        local,
                        workgroup: step.workgroup().index,
                    };
                    let key = Key::new(kind, inst, source.unwrap_or(inst));
                    self.findings
                        .add(key, local, 1, |_| names.undefined(step, who, sink, origin));
                }
            }
            Event::Unreachable => {
                self.add(FindingKind::Unreachable, step, |names| {
                    names.unreachable(step)
                });
                return Flow::Break(());
            }
            Event::StepLimit => {
                self.add(FindingKind::StepLimit, step, |names| names.step_limit(step));
                return Flow::Break(());
            }
            _ => {}
        }
        self.flow(before)
    }
}

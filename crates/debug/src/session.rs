//! Runs a dispatch from one stop to the next.
//!
//! One invocation is *selected*: steps are its steps, and expressions have its values. Its subgroup
//! runs before all others, which run only when it must wait for them or has ended. A breakpoint, a
//! watch or a finding selects the invocation that met it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use rustc_hash::FxHashMap;
use spirula_binary::Id;
use spirula_check::{Checker, Policy, Reported};
use spirula_ir::Layouts;
use spirula_runtime::{Focus, Scheduler, Stop as SchedulerStop};
use spirula_vm::Worker;

use crate::history::Progress;
use crate::tracer::{Goal, Granularity, Pause, Trace, Tracer};
use crate::{
    Breakpoints, Error, Expression, InvocationId, InvocationIndex, Position, Result, Status,
    Target, Value,
};

/// How far a step goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StepKind {
    /// To the next instruction.
    Instruction,
    /// To the next source line, into a call, or to a barrier. With no lines, to the next
    /// instruction.
    Into,
    /// The same, but over calls and barriers.
    Over,
    /// Until the function returns.
    Out,
}

/// What came of running the session.
#[derive(Clone, Debug, PartialEq)]
pub struct Stop {
    /// Why it has paused.
    pub reason: StopReason,
    /// The findings that are new since the last stop.
    pub findings: Vec<Reported>,
}

/// Why a session has paused.
#[derive(Clone, Debug, PartialEq)]
pub enum StopReason {
    /// The selected invocation is where it was to go, or has finished on the way.
    Step,
    /// It has come to the breakpoint with this number.
    Breakpoint(u32),
    /// It has written to what a watch is on.
    Watch(Box<WatchHit>),
    /// It has made a finding.
    Finding,
    /// The dispatch has ended.
    Ended,
}

/// A write to what a watch is on.
#[derive(Clone, Debug, PartialEq)]
pub struct WatchHit {
    /// The watch's number.
    pub number: u32,
    /// What it is on.
    pub expression: Expression,
    /// The instruction that wrote.
    pub position: Position,
    /// The value at the last hit, or when the watch was set.
    pub old: Value,
    /// The value now.
    pub new: Value,
}

/// Whether a dispatch can go on.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Health {
    Sound,
    /// It cannot go on after a finding, but its invocations can still be looked at.
    Stuck,
    /// It was told to go on all the same, or was cancelled, and so has ended.
    Abandoned,
}

/// The workgroups that have not started, which it yields in ascending order.
struct Unstarted {
    remaining: Range<u64>,
    /// Those among `remaining` that have started out of turn. The first is never one of them.
    skipped: BTreeSet<u64>,
}

impl Unstarted {
    fn contains(&self, workgroup: u64) -> bool {
        self.remaining.contains(&workgroup) && !self.skipped.contains(&workgroup)
    }

    fn remove(&mut self, workgroup: u64) {
        self.skipped.insert(workgroup);
        while self.skipped.remove(&self.remaining.start) {
            self.remaining.start += 1;
        }
    }
}

impl Iterator for Unstarted {
    type Item = Range<u64>;

    fn next(&mut self) -> Option<Range<u64>> {
        let workgroup = self.remaining.clone().next()?;
        self.remove(workgroup);
        Some(workgroup..workgroup + 1)
    }
}

/// What to ask of the scheduler.
#[derive(Clone, Copy)]
enum Task {
    /// Run until the goal, a breakpoint or the end.
    Run(Option<Goal>),
    /// Start this workgroup out of turn.
    Start(u64),
    /// Run this workgroup alone, past any breakpoint.
    RunAlone(u64),
}

/// One dispatch, or one dispatch of a draw's stage, under the debugger.
pub struct Session<'a> {
    pub(crate) target: Target<'a>,
    pub(crate) layouts: Layouts<'a>,
    /// Each id, by how the client spells it.
    pub(crate) ids: FxHashMap<String, Id>,
    pub(crate) breakpoints: Breakpoints,
    pub(crate) selected: InvocationIndex,
    pub(crate) scheduler: Scheduler<Worker<'a>>,
    /// By workgroup, for those that are running.
    pub(crate) traces: BTreeMap<u64, Trace>,
    /// The subgroup that the scheduler was last told to run first.
    focus: Option<Focus>,
    unstarted: Unstarted,
    checker: Checker<'a>,
    /// How many of the checker's findings have been handed out in a stop.
    findings_told: usize,
    health: Health,
}

impl<'a> Session<'a> {
    /// Starts a dispatch, and runs its first invocation to its first line.
    ///
    /// `policy` says which findings to stop at. `breakpoints` are those of an earlier session, if
    /// any, and are looked up anew. `spell_id` gives the text, such as `%sum`, that the client
    /// shows for an id, and by which expressions and breakpoints can then name it.
    pub fn start(
        target: Target<'a>,
        policy: &Policy,
        breakpoints: Breakpoints,
        mut spell_id: impl FnMut(Id) -> String,
    ) -> (Self, Stop) {
        let module = target.module;
        let ids = module.insts().filter_map(|inst| module.inst(inst).result());
        let checker = Checker::new(module, target.program(), target.launch, policy);
        let mut invocations = target.all_invocations();
        let first = invocations.find(|&invocation| target.id_of(invocation).is_some());
        let mut session = Self {
            target,
            layouts: Layouts::new(module, target.constants),
            ids: ids.map(|id| (spell_id(id), id)).collect(),
            breakpoints,
            selected: first.unwrap_or_default(),
            scheduler: Scheduler::new(Worker::new(target.code, target.launch)),
            traces: BTreeMap::new(),
            focus: None,
            unstarted: Unstarted {
                remaining: 0..target.launch.workgroups(),
                skipped: BTreeSet::new(),
            },
            checker: checker.pausing_at_findings(),
            findings_told: 0,
            health: Health::Sound,
        };
        session.resolve_breakpoints();
        let stop = session.select(session.selected);
        (session, stop)
    }

    /// Ends the session where it is, and gives back the breakpoints for the next.
    pub fn into_breakpoints(self) -> Breakpoints {
        self.breakpoints
    }

    /// What is being debugged.
    pub fn target(&self) -> Target<'a> {
        self.target
    }

    /// Whether there is nothing left to run. The buffers can still be looked at.
    pub fn has_ended(&self) -> bool {
        self.traces.is_empty() && self.unstarted.remaining.is_empty()
    }

    /// Whether a finding or a cancellation keeps the dispatch from running to its proper end.
    pub fn is_cut_short(&self) -> bool {
        self.health != Health::Sound
    }

    /// Runs until a breakpoint, a watch, a finding or the end.
    pub fn resume(&mut self) -> Stop {
        let reason = self.run(None);
        self.stop(reason)
    }

    /// Runs to the end, past all breakpoints and watches, and returns the new findings.
    pub fn run_to_end(&mut self) -> Vec<Reported> {
        let breakpoints = std::mem::take(&mut self.breakpoints);
        let mut findings = Vec::new();
        while !self.has_ended() {
            findings.extend(self.resume().findings);
        }
        self.breakpoints = breakpoints;
        findings
    }

    /// Advances the selected invocation, and with it its subgroup, unless something else stops the
    /// session first.
    pub fn step(&mut self, kind: StepKind) -> Result<Stop> {
        if self.has_ended() {
            return Ok(self.stop(StopReason::Ended));
        }
        if self.status(self.selected) == Status::Finished {
            return Err(Error::AlreadyFinished(self.selected()));
        }
        let Some(site) = self.progress(self.selected).site else {
            // Only a finding that ends the dispatch keeps the selected invocation from starting.
            return Ok(self.stop(StopReason::Finding));
        };
        let depth = self.target.call_stack(site).count();
        let max_depth = match kind {
            StepKind::Instruction | StepKind::Into => None,
            StepKind::Over => Some(depth),
            StepKind::Out => Some(depth - 1),
        };
        let granularity = match (kind, self.current_line_site()) {
            (StepKind::Into | StepKind::Over, Some(start)) => Granularity::OtherLineThan(start),
            _ => Granularity::Instruction,
        };
        let reason = self.run(Some(Goal {
            invocation: self.selected,
            max_depth,
            granularity,
        }));
        Ok(self.stop(reason))
    }

    /// Selects the invocation with an id, and runs it to its first line if it has not started.
    ///
    /// Several invocations of a draw may have one id, as where primitives overlap. The first of
    /// them that has not finished is selected, or else the last.
    pub fn switch(&mut self, id: InvocationId) -> Result<Stop> {
        let target = self.target;
        let invocation = if target.program().is_graphics() {
            let all = target.all_invocations();
            let with_id: Vec<_> = all
                .filter(|&other| target.id_of(other) == Some(id))
                .collect();
            let is_unfinished = |other: &&InvocationIndex| self.status(**other) != Status::Finished;
            let found = with_id.iter().find(is_unfinished).or(with_id.last());
            *found.ok_or(Error::NotShaded(id))?
        } else {
            target.with_global_id(id)?
        };
        Ok(self.select(invocation))
    }

    fn select(&mut self, invocation: InvocationIndex) -> Stop {
        let workgroup = invocation.workgroup;
        if self.health == Health::Sound && self.unstarted.contains(workgroup) {
            self.shade_fragments_beneath(workgroup);
            self.start_workgroup(workgroup);
        }
        self.selected = invocation;
        let reason = if self.has_ended() {
            StopReason::Ended
        } else if self.is_cut_short() {
            StopReason::Finding
        } else if self.status(invocation) == Status::NotStarted {
            let granularity = if self.target.entry_point_has_lines() {
                Granularity::AnyLine
            } else {
                Granularity::Instruction
            };
            self.run(Some(Goal {
                invocation,
                max_depth: None,
                granularity,
            }))
        } else {
            StopReason::Step
        };
        self.stop(reason)
    }

    /// Finishes the earlier fragments of a workgroup's block of pixels, so that they are blended
    /// first, as they would be without the debugger.
    fn shade_fragments_beneath(&mut self, workgroup: u64) {
        let target = self.target;
        let Some(block) = target.block_of(workgroup) else {
            return;
        };
        let running = self.traces.keys().copied();
        let first_unfinished = running.fold(self.unstarted.remaining.start, u64::min);
        for earlier in first_unfinished..workgroup {
            if target.block_of(earlier) != Some(block) || self.is_cut_short() {
                continue;
            }
            if self.unstarted.contains(earlier) {
                self.start_workgroup(earlier);
            }
            while !self.is_cut_short() && self.perform(Task::RunAlone(earlier)).is_some() {}
        }
    }

    fn start_workgroup(&mut self, workgroup: u64) {
        self.unstarted.remove(workgroup);
        self.perform(Task::Start(workgroup));
    }

    fn run(&mut self, goal: Option<Goal>) -> StopReason {
        if self.is_cut_short() {
            self.abandon();
            return StopReason::Ended;
        }
        let focus = Some(Focus {
            workgroup: self.selected.workgroup,
            batch: self.target.subgroup_of(self.selected),
        });
        // Setting the focus starts a new round, and the scheduler takes many rounds for a sign that
        // the workgroup waits for another.
        if self.focus != focus {
            self.focus = focus;
            self.scheduler.set_focus(focus);
        }
        self.perform(Task::Run(goal)).unwrap_or(StopReason::Ended)
    }

    /// Gives the scheduler a task, and returns why it has paused before completing it, if it has.
    fn perform(&mut self, task: Task) -> Option<StopReason> {
        let mut tracer = Tracer {
            target: self.target,
            traces: &mut self.traces,
            breakpoints: &[],
            goal: None,
            pause: None,
        };
        if let Task::Run(goal) = task {
            tracer.breakpoints = self.breakpoints.all();
            tracer.goal = goal;
        }
        let observers = &mut (&mut self.checker, &mut tracer);
        let stop = match task {
            Task::Run(_) => self.scheduler.run(&mut self.unstarted, observers),
            Task::RunAlone(workgroup) => self.scheduler.run_workgroup(workgroup, observers),
            Task::Start(workgroup) => {
                self.scheduler.start(workgroup, observers);
                SchedulerStop::Finished
            }
        };
        let pause = tracer.pause;
        match stop {
            SchedulerStop::Finished => None,
            SchedulerStop::Paused | SchedulerStop::Diverged => Some(self.follow(pause)),
            SchedulerStop::Cancelled => {
                self.abandon();
                None
            }
        }
    }

    /// Selects the invocation that a pause is about. If it is not the tracer's, it is the
    /// checker's.
    fn follow(&mut self, pause: Option<Pause>) -> StopReason {
        match pause {
            Some(Pause::Goal) => StopReason::Step,
            Some(Pause::Breakpoint { number, invocation }) => {
                self.selected = invocation;
                StopReason::Breakpoint(number)
            }
            Some(Pause::Watch(write)) => {
                self.selected = write.writer;
                self.watch_hit(write)
                    .map_or(StopReason::Step, |hit| StopReason::Watch(Box::new(hit)))
            }
            None => {
                for reported in &self.checker.findings()[self.findings_told..] {
                    if reported.kind().stops() {
                        self.health = Health::Stuck;
                    }
                    if let Some(at) = reported.finding.occurrence() {
                        self.selected = at.invocation.index;
                    }
                }
                StopReason::Finding
            }
        }
    }

    fn abandon(&mut self) {
        self.health = Health::Abandoned;
        self.traces.clear();
        self.unstarted.remaining = 0..0;
    }

    fn stop(&mut self, reason: StopReason) -> Stop {
        let mut findings = self.checker.findings()[self.findings_told..].to_vec();
        self.findings_told += findings.len();
        // A finding is told at its first case, when the count of its repeats means nothing yet.
        for reported in &mut findings {
            reported.count = 1;
        }
        Stop { reason, findings }
    }

    pub(crate) fn progress(&self, invocation: InvocationIndex) -> Progress {
        match self.traces.get(&invocation.workgroup) {
            Some(trace) => trace.history.progress(invocation.local),
            None => Progress::default(),
        }
    }

    /// What an invocation is doing.
    pub fn status(&self, invocation: InvocationIndex) -> Status {
        let InvocationIndex { workgroup, local } = invocation;
        if let Some(trace) = self.traces.get(&workgroup)
            && let Some(states) = self.scheduler.states(workgroup)
        {
            let state = states[self.target.subgroup_of(invocation)];
            trace.history.status(self.target, local, state)
        } else if self.unstarted.contains(workgroup) {
            Status::NotStarted
        } else {
            Status::Finished
        }
    }
}

//! One dispatch under the debugger: its workgroups, the chosen invocation, and who runs next.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow::{self, Break, Continue};

use spirula_ir::Layouts;
use spirula_runtime::{BatchState as State, Engine, Observer, Workgroup};
use spirula_vm::{Group, Worker};

use super::points::Points;
use super::trail::{Follower, Goal, Pause, Progress, Trail};
use super::{Console, Target};
use crate::names::{Invocation, Names};
use spirula_check::{Checker, Policy};

/// The rounds in which all workgroups only wait, before another starts.
const PATIENCE: u32 = 256;

/// A workgroup that has started and not ended.
pub(super) struct Running<'a> {
    pub group: Group<'a>,
    states: Vec<State>,
    pub trail: Trail,
    written: Option<Pause>,
}

/// Where an invocation stands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    NotStarted,
    /// Its instruction is the next that its subgroup runs.
    Ready,
    /// It has taken a branch, and others of its subgroup run first.
    Waiting,
    AtBarrier,
    Finished,
}

pub(super) struct Session<'a> {
    pub target: Target<'a>,
    pub names: Names<'a>,
    pub layouts: Layouts<'a>,
    pub console: &'a mut dyn Console,
    pub points: Points,
    /// The chosen invocation.
    pub focus: Invocation,
    pub running: BTreeMap<u64, Running<'a>>,
    /// Whether a finding has left the dispatch unable to go on.
    pub is_stopped: bool,
    worker: Worker<'a>,
    checker: Checker<'a>,
    /// How many of its findings have been shown.
    reported: usize,
    /// The workgroups that have started are those before this, and those in `early`.
    next: u64,
    early: BTreeSet<u64>,
}

impl<'a> Session<'a> {
    pub fn new(
        target: Target<'a>,
        policy: &Policy,
        points: Points,
        console: &'a mut dyn Console,
    ) -> Self {
        let names = target.names();
        let checker =
            Checker::new(names.module, names.program, names.launch, policy).pausing_at_findings();
        let first = names.all_invocations().find(|&who| names.id(who).is_some());
        Self {
            target,
            names,
            layouts: Layouts::new(target.module, target.constants),
            console,
            points,
            focus: first.unwrap_or(Invocation {
                workgroup: 0,
                local: 0,
            }),
            running: BTreeMap::new(),
            is_stopped: false,
            worker: Worker::new(target.code, target.launch),
            checker,
            reported: 0,
            next: 0,
            early: BTreeSet::new(),
        }
    }

    pub fn close(self) -> Points {
        self.points
    }

    fn has_started(&self, workgroup: u64) -> bool {
        workgroup < self.next || self.early.contains(&workgroup)
    }

    pub fn has_ended(&self) -> bool {
        self.running.is_empty() && self.next >= self.names.launch.workgroups()
    }

    fn subgroup(&self, who: Invocation) -> usize {
        (who.local / self.names.program.subgroup_size()) as usize
    }

    pub fn progress(&self, who: Invocation) -> Progress {
        self.running
            .get(&who.workgroup)
            .map(|it| it.trail.progress[who.local as usize])
            .unwrap_or_default()
    }

    pub fn standing(&self, who: Invocation) -> Standing {
        let Some(Running { states, trail, .. }) = self.running.get(&who.workgroup) else {
            return if self.has_started(who.workgroup) {
                Standing::Finished
            } else {
                Standing::NotStarted
            };
        };
        let site = self.progress(who).site;
        let is_at_barrier = site.is_some_and(|it| {
            self.names.module.op(self.names.inst(it)) == spirula_spec::Op::ControlBarrier
        });
        match states.get(self.subgroup(who)) {
            _ if site.is_none() => Standing::NotStarted,
            // Those who are at a barrier that diverges never leave it.
            Some(State::AtBarrier | State::Ended) if is_at_barrier => Standing::AtBarrier,
            Some(State::Ended) => Standing::Finished,
            _ if trail.has_returned(self.names, who.local) => Standing::Finished,
            _ if trail.is_active(who.local) => Standing::Ready,
            _ if is_at_barrier => Standing::AtBarrier,
            _ => Standing::Waiting,
        }
    }

    fn start(&mut self, workgroup: u64) {
        let mut group = self.worker.new_group();
        self.checker
            .workgroup_start(Workgroup::new(self.names.launch, workgroup));
        self.worker
            .start(&mut group, workgroup..workgroup + 1, &mut self.checker);
        let trail = Trail::new(self.names);
        self.running.insert(
            workgroup,
            Running {
                group,
                states: vec![State::Ready; self.worker.batches_per_group()],
                trail,
                written: None,
            },
        );
        self.early.insert(workgroup);
        while self.early.remove(&self.next) {
            self.next += 1;
        }
    }

    /// Chooses an invocation, and brings it to its first instruction if it has not started.
    pub fn choose(&mut self, who: Invocation) {
        self.focus = who;
        if self.standing(who) == Standing::NotStarted && !self.is_stopped && !self.has_ended() {
            if !self.has_started(who.workgroup) {
                self.shade_beneath(who.workgroup);
                self.focus = who;
                self.start(who.workgroup);
            }
            let line = self.has_lines().then_some(None);
            if !self.is_stopped {
                self.run(Some(Goal {
                    depth: usize::MAX,
                    line,
                    stops_at_barrier: true,
                }));
            }
        }
    }

    /// Finishes the earlier fragments of a workgroup's block, so that they are blended first. Only findings are told.
    fn shade_beneath(&mut self, workgroup: u64) {
        let names = self.names;
        let points = std::mem::take(&mut self.points);
        let first = self
            .running
            .keys()
            .next()
            .map_or(self.next, |&running| running.min(self.next));
        let earlier = names
            .block(workgroup)
            .map(|block| (first..workgroup).filter(move |&it| names.block(it) == Some(block)));
        for earlier in earlier.into_iter().flatten() {
            if !self.has_started(earlier) && !self.is_stopped {
                self.start(earlier);
            }
            while !self.is_stopped && self.advance(earlier, None).is_break() {}
        }
        self.points = points;
    }

    /// Whether the entry point has source lines.
    fn has_lines(&self) -> bool {
        let mut sites = self.names.program.code().iter().map(|stmt| stmt.site);
        sites.any(|site| {
            self.names.program.site(site).caller.is_none() && self.names.line(site).is_some()
        })
    }

    /// Runs until the chosen invocation reaches `goal` or its end, until something else is worth a stop, or until the
    /// dispatch ends. Its own subgroup runs first, and others only when that must wait for them. Returns whether
    /// nothing came between.
    pub fn run(&mut self, goal: Option<Goal>) -> bool {
        if self.is_stopped {
            (self.next, self.running) = (u64::MAX, BTreeMap::new());
        }
        let mut rounds = 0;
        while !self.has_ended() {
            if (self.running.is_empty() || rounds >= PATIENCE)
                && self.next < self.names.launch.workgroups()
            {
                self.start(self.next);
                rounds = 0;
            }
            rounds += 1;
            let own = self.focus.workgroup;
            for workgroup in Vec::from_iter(
                [own]
                    .into_iter()
                    .chain(self.running.keys().copied().filter(|&it| it != own)),
            ) {
                match self.advance(workgroup, goal.filter(|_| workgroup == own)) {
                    Break(is_at_goal) => return is_at_goal,
                    Continue(true) => rounds = 0,
                    Continue(false) => {}
                }
            }
        }
        false
    }

    /// Runs a workgroup until it ends, which it returns, or until some of it is waiting.
    fn advance(&mut self, workgroup: u64, goal: Option<Goal>) -> ControlFlow<bool, bool> {
        let own = if workgroup == self.focus.workgroup {
            self.subgroup(self.focus)
        } else {
            0
        };
        while let Some(count) = self.running.get(&workgroup).map(|it| it.states.len()) {
            for subgroup in [own].into_iter().chain((0..count).filter(|&it| it != own)) {
                if self.running[&workgroup].states[subgroup] != State::Ready {
                    continue;
                }
                let goal = goal.filter(|_| subgroup == own);
                self.resume(workgroup, subgroup, goal)?;
                let outcome = goal.map(|goal| (goal.stops_at_barrier, self.standing(self.focus)));
                if let Some((_, Standing::Finished) | (true, Standing::AtBarrier)) = outcome {
                    return Break(true);
                }
            }
            let Some(Running { group, states, .. }) = self.running.get_mut(&workgroup) else {
                break;
            };
            if states.contains(&State::Ready) {
                break;
            }
            if self
                .worker
                .pass_barrier(group, &mut self.checker)
                .is_break()
            {
                self.report_findings(workgroup);
                return Break(false);
            }
            for state in states
                .iter_mut()
                .filter(|state| **state == State::AtBarrier)
            {
                *state = State::Ready;
            }
            if !states.contains(&State::Ready) {
                self.running.remove(&workgroup);
                self.checker
                    .workgroup_end(Workgroup::new(self.names.launch, workgroup));
                return Continue(true);
            }
        }
        Continue(false)
    }

    fn resume(&mut self, workgroup: u64, subgroup: usize, goal: Option<Goal>) -> ControlFlow<bool> {
        let Some(Running {
            group,
            states,
            trail,
            written,
        }) = self.running.get_mut(&workgroup)
        else {
            return Continue(());
        };
        let names = self.names;
        let points = &self.points;
        let goal = goal.map(|goal| (self.focus.local, goal));
        let mut follower = Follower {
            names,
            trail,
            points,
            goal,
            written,
            pause: None,
        };
        if let Continue(state) =
            self.worker
                .resume(group, subgroup, &mut (&mut self.checker, &mut follower))
        {
            states[subgroup] = state;
            return Continue(());
        }
        match follower.pause {
            None => self.report_findings(workgroup),
            Some(Pause::Goal) => return Break(true),
            Some(Pause::Breakpoint(number, local)) => {
                self.focus = Invocation { workgroup, local };
                self.console.say(&format!(
                    "Breakpoint {number} hit by {}",
                    names.invocation(self.focus)
                ));
            }
            Some(Pause::Watch(number, local, site)) => {
                self.focus = Invocation { workgroup, local };
                self.report_watch(number, site);
            }
        }
        Break(false)
    }

    /// Shows the findings that are new, and chooses the invocation that made the last.
    fn report_findings(&mut self, workgroup: u64) {
        for finding in &self.checker.findings()[self.reported..] {
            self.is_stopped |= finding.kind().stops();
            let mut first_case = finding.clone();
            first_case.count = 1;
            self.console.report(first_case.diagnostic());
            self.reported += 1;
            if let Some(at) = finding.finding.occurrence() {
                let local = at.invocation.index.local;
                self.focus = Invocation { workgroup, local };
            }
        }
    }
}

//! The observer that keeps each workgroup's [`History`], and pauses the scheduler at a breakpoint,
//! after a watched write, or at the end of a step.

use std::collections::BTreeMap;

use spirula_lanes::{Access, AtomicOp, Event, SiteId, StmtKind};
use spirula_runtime::{BatchState, Flow, Observer, Step, Workgroup};

use crate::breakpoint::Trigger;
use crate::history::{History, Progress};
use crate::target::LineId;
use crate::{Breakpoint, InvocationIndex, Status, Target};

/// Where a step of one invocation ends.
#[derive(Clone, Copy)]
pub(crate) struct Goal {
    pub invocation: InvocationIndex,
    /// The most frames that its call stack may have there. With no limit it also ends when the
    /// invocation waits at a barrier, as it does when it enters a call.
    pub max_depth: Option<usize>,
    pub granularity: Granularity,
}

#[derive(Clone, Copy)]
pub(crate) enum Granularity {
    /// At any instruction.
    Instruction,
    /// At any instruction that has a source line.
    AnyLine,
    /// At an instruction on another line than this site, or in another call.
    OtherLineThan(SiteId),
}

/// Why the tracer has paused the scheduler.
#[derive(Clone, Copy)]
pub(crate) enum Pause {
    Goal,
    Breakpoint {
        number: u32,
        invocation: InvocationIndex,
    },
    Watch(WatchedWrite),
}

#[derive(Clone, Copy)]
pub(crate) struct WatchedWrite {
    /// The watch's number.
    pub number: u32,
    pub writer: InvocationIndex,
    pub site: SiteId,
}

/// What is kept for a workgroup while it runs.
pub(crate) struct Trace {
    pub history: History,
    /// A write is reported at the next instruction, when all of its scalars have been stored.
    unreported_write: Option<WatchedWrite>,
}

/// Watches one run of the scheduler.
pub(crate) struct Tracer<'s> {
    pub target: Target<'s>,
    /// By workgroup, for those that are running.
    pub traces: &'s mut BTreeMap<u64, Trace>,
    pub breakpoints: &'s [Breakpoint],
    pub goal: Option<Goal>,
    pub pause: Option<Pause>,
}

impl Tracer<'_> {
    fn history(&self, workgroup: Workgroup) -> &History {
        &self.traces[&workgroup.index].history
    }

    fn trace_mut(&mut self, workgroup: Workgroup) -> &mut Trace {
        let trace = self.traces.get_mut(&workgroup.index);
        trace.expect("the workgroup has started")
    }

    fn goal_in(&self, workgroup: Workgroup) -> Option<Goal> {
        self.goal
            .filter(|goal| goal.invocation.workgroup == workgroup.index)
    }

    fn pause_for(&mut self, pause: Option<Pause>) -> Flow {
        self.pause = pause;
        match pause {
            Some(_) => Flow::Break(()),
            None => Flow::Continue(()),
        }
    }

    /// The first breakpoint that one of a step's invocations arrives at. The one that is stepping
    /// is preferred, and then the lowest.
    fn breakpoint_hit(&self, step: &Step<'_>) -> Option<Pause> {
        let target = self.target;
        let site = step.stmt().site;
        let line = target.line(site);
        let history = self.history(step.workgroup());
        let goal = self.goal_in(step.workgroup());
        let stepping = goal.map(|goal| goal.invocation.local);
        let stepping = stepping.filter(|&local| step.includes(local));
        self.breakpoints.iter().find_map(|breakpoint| {
            let trigger = breakpoint.trigger.as_ref()?;
            if !covers(target, trigger, site, line) {
                return None;
            }
            let candidates = stepping.into_iter().chain(step.invocations());
            let invocation = candidates
                .filter(|&local| is_entering(target, trigger, history.progress(local), site))
                .map(|local| InvocationIndex::in_step(step, local))
                .find(|&invocation| breakpoint.stops(target, invocation))?;
            Some(Pause::Breakpoint {
                number: breakpoint.number,
                invocation,
            })
        })
    }

    fn is_at_goal(&self, step: &Step<'_>) -> bool {
        let Some(goal) = self.goal_in(step.workgroup()) else {
            return false;
        };
        let target = self.target;
        let local = goal.invocation.local;
        let running_subgroup = target.subgroup_of(InvocationIndex::first_of(step));
        if running_subgroup != target.subgroup_of(goal.invocation) {
            return false;
        }
        if !step.includes(local) {
            return self.history(step.workgroup()).has_returned(target, local);
        }
        let site = step.stmt().site;
        let depth = target.call_stack(site).count();
        if goal.max_depth.is_some_and(|max_depth| depth > max_depth) {
            return false;
        }
        let line = target.line(site);
        match goal.granularity {
            Granularity::Instruction => true,
            Granularity::AnyLine => line.is_some(),
            Granularity::OtherLineThan(start) => {
                let has_left =
                    line != target.line(start) || target.caller(site) != target.caller(start);
                line.is_some() && has_left
            }
        }
    }

    /// The first watch that a step's write touches.
    fn watched_write(&self, step: &Step<'_>, access: Access) -> Option<WatchedWrite> {
        self.breakpoints.iter().find_map(|breakpoint| {
            let Some(Trigger::Watch(watch)) = &breakpoint.trigger else {
                return None;
            };
            let mut writers = step.invocations();
            let local = writers.find(|&local| watch.is_touched_by(step, access, local))?;
            Some(WatchedWrite {
                number: breakpoint.number,
                writer: InvocationIndex::in_step(step, local),
                site: step.stmt().site,
            })
        })
    }
}

/// Whether a site, which is on `line`, lies in the code that a breakpoint is on.
fn covers(target: Target<'_>, trigger: &Trigger, site: SiteId, line: Option<LineId>) -> bool {
    let inst = target.inst(site);
    match trigger {
        Trigger::Instruction(wanted) => *wanted == inst,
        Trigger::Function(function) => target.module.function_of(inst) == Some(*function),
        Trigger::Line { files, number } => {
            line.is_some_and(|line| line.number == *number && files.contains(&line.file))
        }
        Trigger::Watch(_) => false,
    }
}

/// Whether an invocation that comes to `site` enters a breakpoint's code, and is not going on in it
/// or coming back from a call in it.
fn is_entering(target: Target<'_>, trigger: &Trigger, before: Progress, site: SiteId) -> bool {
    let in_this_call = |earlier: Option<SiteId>| target.in_same_call(earlier?, site);
    match trigger {
        Trigger::Function(_) => in_this_call(before.site).is_none(),
        Trigger::Line { .. } => in_this_call(before.site_with_line)
            .is_none_or(|earlier| target.line(earlier) != target.line(site)),
        Trigger::Instruction(_) | Trigger::Watch(_) => true,
    }
}

impl Observer for Tracer<'_> {
    fn workgroup_start(&mut self, workgroup: Workgroup) {
        let trace = Trace {
            history: History::new(self.target),
            unreported_write: None,
        };
        self.traces.insert(workgroup.index, trace);
    }

    fn workgroup_end(&mut self, workgroup: Workgroup) {
        self.traces.remove(&workgroup.index);
    }

    fn instruction(&mut self, step: &Step<'_>) -> Flow {
        // A breakpoint looks at where the invocations were before this instruction.
        let breakpoint = self.breakpoint_hit(step);
        let target = self.target;
        let trace = self.trace_mut(step.workgroup());
        trace.history.record_instruction(target, step);
        let watch = trace.unreported_write.take().map(Pause::Watch);
        let goal = self.is_at_goal(step).then_some(Pause::Goal);
        self.pause_for(watch.or(breakpoint).or(goal))
    }

    /// A step also ends when its invocation can come to no further instruction for now.
    fn turn_end(&mut self, workgroup: Workgroup, subgroup: usize, state: BatchState) -> Flow {
        let goal = self.goal_in(workgroup);
        let Some(goal) = goal.filter(|goal| self.target.subgroup_of(goal.invocation) == subgroup)
        else {
            return Flow::Continue(());
        };
        let history = self.history(workgroup);
        let is_at_goal = match history.status(self.target, goal.invocation.local, state) {
            Status::Finished => true,
            Status::AtBarrier => goal.max_depth.is_none(),
            _ => false,
        };
        self.pause_for(is_at_goal.then_some(Pause::Goal))
    }

    fn access(&mut self, step: &Step<'_>, access: Access) -> Flow {
        let only_reads = matches!(
            step.stmt().kind,
            StmtKind::Load(_) | StmtKind::Atomic(_, AtomicOp::Load, _)
        );
        if !only_reads && let Some(write) = self.watched_write(step, access) {
            let trace = self.trace_mut(step.workgroup());
            trace.unreported_write.get_or_insert(write);
        }
        Flow::Continue(())
    }

    fn event(&mut self, step: &Step<'_>, event: Event) -> Flow {
        if let Event::Result(id) = event {
            let trace = self.trace_mut(step.workgroup());
            trace.history.record_result(id, step);
        }
        Flow::Continue(())
    }
}

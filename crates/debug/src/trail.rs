//! The observer that follows each invocation, and pauses the VM at a breakpoint, a watch or the end of a step.

use rustc_hash::FxHashMap;
use spirula_binary::Id;
use spirula_lanes::{Access, AtomicOp, Event, SiteId, StmtKind};
use spirula_runtime::{Flow, Observer, Step};
use spirula_spec::Op;

use super::points::{Place, Points};
use crate::names::{Invocation, Names};

/// How far one invocation has come.
#[derive(Clone, Copy, Default)]
pub(super) struct Progress {
    /// The last instruction that it has come to.
    pub site: Option<SiteId>,
    /// The last such that has a source line.
    pub lined: Option<SiteId>,
    /// The count of its subgroup's instructions at that time.
    moment: u64,
}

/// What a workgroup's invocations have done.
pub(super) struct Trail {
    pub progress: Vec<Progress>,
    /// For each subgroup, how many instructions it has come to.
    moments: Vec<u64>,
    subgroup_size: u32,
    /// Each result's last scalars in each invocation, after a word that is 1 if it has had any.
    values: FxHashMap<Id, Vec<u64>>,
}

impl Trail {
    pub fn new(names: Names<'_>) -> Self {
        let count = names.program.invocations();
        let subgroup_size = names.program.subgroup_size();
        let moments = vec![0; count.div_ceil(subgroup_size) as usize];
        Self {
            progress: vec![Progress::default(); count as usize],
            moments,
            subgroup_size,
            values: FxHashMap::default(),
        }
    }

    pub fn value(&self, id: Id, local: u32) -> Option<&[u64]> {
        let all = self.values.get(&id)?;
        let (has_any, scalars) = all
            .chunks(all.len() / self.progress.len())
            .nth(local as usize)?
            .split_first()?;
        (*has_any == 1).then_some(scalars)
    }

    /// Whether an invocation took part in its subgroup's last instruction, and so has not been left behind.
    pub fn is_active(&self, local: u32) -> bool {
        self.progress[local as usize].moment == self.moments[(local / self.subgroup_size) as usize]
    }

    /// Whether an invocation has run the entry point's return.
    pub fn has_returned(&self, names: Names<'_>, local: u32) -> bool {
        let site = self.progress[local as usize]
            .site
            .map(|site| names.program.site(site));
        !self.is_active(local)
            && site.is_some_and(|it| it.caller.is_none() && names.module.op(it.inst) == Op::Return)
    }
}

/// How far the chosen invocation is to go.
#[derive(Clone, Copy)]
pub(super) struct Goal {
    /// It stops in no call deeper than this many frames.
    pub depth: usize,
    /// If it stops only at a source line, the site whose line it must leave.
    pub line: Option<Option<SiteId>>,
    /// Whether it stops while its subgroup waits at a barrier.
    pub stops_at_barrier: bool,
}

/// Why the VM was paused.
#[derive(Clone, Copy)]
pub(super) enum Pause {
    Goal,
    /// The point with this number, and the invocation that came to it.
    Breakpoint(u32, u32),
    /// The same for a watch, which was written at the site.
    Watch(u32, u32, SiteId),
}

/// Watches one workgroup for one turn.
pub(super) struct Follower<'s> {
    pub names: Names<'s>,
    pub trail: &'s mut Trail,
    pub points: &'s Points,
    /// The chosen invocation and its goal, if it is in this workgroup.
    pub goal: Option<(u32, Goal)>,
    /// A watch is reported at the next instruction, when all of its write is done.
    pub written: &'s mut Option<Pause>,
    pub pause: Option<Pause>,
}

impl Follower<'_> {
    fn breakpoint(&self, step: &Step<'_>, line: Option<(Id, u32)>) -> Option<Pause> {
        let names = self.names;
        let site = step.stmt().site;
        let inst = names.inst(site);
        self.points.list.iter().find_map(|point| {
            let arrives: &dyn Fn(Progress) -> bool = match point.place.as_ref()? {
                Place::Instruction(wanted) if *wanted == inst => &|_| true,
                Place::Function(function) if names.module.function_of(inst) == Some(*function) => {
                    &|before| names.in_same_call(before.site, site).is_none()
                }
                Place::Line(files, number)
                    if line.is_some_and(|it| it.1 == *number && files.contains(&it.0)) =>
                {
                    &|before| {
                        names
                            .in_same_call(before.lined, site)
                            .is_none_or(|frame| names.line(frame) != line)
                    }
                }
                _ => return None,
            };
            let chosen = self
                .goal
                .map(|goal| goal.0)
                .filter(|&local| step.includes(local));
            let local = chosen
                .into_iter()
                .chain(step.invocations())
                .find(|&local| {
                    let who = Invocation {
                        workgroup: step.workgroup().index,
                        local,
                    };
                    point
                        .only
                        .as_ref()
                        .is_none_or(|only| Some(only.0) == names.id(who))
                        && arrives(self.trail.progress[local as usize])
                })?;
            Some(Pause::Breakpoint(point.number, local))
        })
    }

    fn is_at_goal(&self, step: &Step<'_>, line: Option<(Id, u32)>) -> bool {
        let Some((local, goal)) = self.goal else {
            return false;
        };
        let names = self.names;
        let site = step.stmt().site;
        if !step.includes(local) {
            return self.trail.has_returned(names, local);
        }
        let has_left = |from: SiteId| {
            names.line(from) != line
                || names.program.site(from).caller != names.program.site(site).caller
        };
        names.frames(site).count() <= goal.depth
            && goal
                .line
                .is_none_or(|from| line.is_some() && from.is_none_or(has_left))
    }
}

impl Observer for Follower<'_> {
    fn instruction(&mut self, step: &Step<'_>) -> Flow {
        let site = step.stmt().site;
        let line = self.names.line(step.stmt().site);
        let breakpoint = self.breakpoint(step, line);
        let Trail {
            progress,
            moments,
            subgroup_size,
            ..
        } = &mut *self.trail;
        let moment = &mut moments[(Invocation::first_of(step).local / *subgroup_size) as usize];
        *moment += 1;
        for local in step.invocations() {
            let progress = &mut progress[local as usize];
            *progress = Progress {
                site: Some(site),
                lined: line.and(Some(site)).or(progress.lined),
                moment: *moment,
            };
        }
        self.pause = self
            .written
            .take()
            .or(breakpoint)
            .or_else(|| self.is_at_goal(step, line).then_some(Pause::Goal));
        if self.pause.is_some() {
            Flow::Break(())
        } else {
            Flow::Continue(())
        }
    }

    fn access(&mut self, step: &Step<'_>, access: Access) -> Flow {
        if matches!(
            step.stmt().kind,
            StmtKind::Load(_) | StmtKind::Atomic(_, AtomicOp::Load, _)
        ) {
            return Flow::Continue(());
        }
        let bytes = step.program().access_width(step.stmt()).bytes().into();
        for point in &self.points.list {
            let Some(Place::Watch(watch)) = &point.place else {
                continue;
            };
            let writes = |&local: &u32| {
                let target = step.target(access, local);
                let who = Invocation {
                    workgroup: step.workgroup().index,
                    local,
                };
                target.in_bounds
                    && watch.overlaps(
                        self.names,
                        who,
                        access.space,
                        target.allocation,
                        target.offset,
                        bytes,
                    )
            };
            let writer = step.invocations().find(writes);
            *self.written = self
                .written
                .or(writer.map(|local| Pause::Watch(point.number, local, step.stmt().site)));
        }
        Flow::Continue(())
    }

    fn event(&mut self, step: &Step<'_>, event: Event) -> Flow {
        if let Event::Result(id) = event {
            // The first operand is the lanes' own truth.
            let len = step.stmt().args.len();
            let count = self.trail.progress.len();
            let all = self
                .trail
                .values
                .entry(id)
                .or_insert_with(|| vec![0; len * count]);
            for local in step.invocations() {
                (0..len).for_each(|n| all[local as usize * len + n] = step.operand(n, local));
            }
        }
        Flow::Continue(())
    }
}

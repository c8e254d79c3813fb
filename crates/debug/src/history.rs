//! What the invocations of a running workgroup have done so far.
//!
//! The VM keeps neither a program counter for each invocation nor the values of the module's ids,
//! so the [`Tracer`](crate::tracer::Tracer) writes both down here as it sees them.

use rustc_hash::FxHashMap;
use spirula_binary::Id;
use spirula_lanes::SiteId;
use spirula_runtime::{BatchState, Step};
use spirula_spec::Op;

use crate::{InvocationIndex, Target};

/// What an invocation is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// It has run no instruction.
    NotStarted,
    /// Its instruction is the next that its subgroup runs.
    Ready,
    /// It has taken a branch, and others of its subgroup run first.
    WaitingForSubgroup,
    /// It waits at a control barrier.
    AtBarrier,
    /// It has returned from the entry point.
    Finished,
}

/// How far one invocation has come.
#[derive(Clone, Copy, Default)]
pub(crate) struct Progress {
    /// The last instruction that it has come to.
    pub site: Option<SiteId>,
    /// The last such instruction that has a source line.
    pub site_with_line: Option<SiteId>,
    /// How many instructions its subgroup had come to by then.
    subgroup_count: u64,
}

/// The value that each invocation last gave an id.
struct Results {
    scalars_per_value: usize,
    scalars: Vec<u64>,
    has_value: Vec<bool>,
}

pub(crate) struct History {
    /// By local index.
    progress: Vec<Progress>,
    /// How many instructions each subgroup has come to.
    subgroup_counts: Vec<u64>,
    subgroup_size: u32,
    results: FxHashMap<Id, Results>,
}

impl History {
    pub fn new(target: Target<'_>) -> Self {
        let invocations = target.program().invocations();
        let subgroup_size = target.program().subgroup_size();
        Self {
            progress: vec![Progress::default(); invocations as usize],
            subgroup_counts: vec![0; invocations.div_ceil(subgroup_size) as usize],
            subgroup_size,
            results: FxHashMap::default(),
        }
    }

    /// Notes that a step's invocations, which are of one subgroup, have come to its instruction.
    pub fn record_instruction(&mut self, target: Target<'_>, step: &Step<'_>) {
        let site = step.stmt().site;
        let has_line = target.line(site).is_some();
        let subgroup = target.subgroup_of(InvocationIndex::first_of(step));
        self.subgroup_counts[subgroup] += 1;
        for local in step.invocations() {
            let progress = &mut self.progress[local as usize];
            progress.site = Some(site);
            progress.subgroup_count = self.subgroup_counts[subgroup];
            if has_line {
                progress.site_with_line = Some(site);
            }
        }
    }

    /// Notes the value of `id`, whose scalars are a step's operands after the first.
    pub fn record_result(&mut self, id: Id, step: &Step<'_>) {
        let scalars_per_value = step.stmt().args.len() - 1;
        let invocations = self.progress.len();
        let results = self.results.entry(id).or_insert_with(|| Results {
            scalars_per_value,
            scalars: vec![0; scalars_per_value * invocations],
            has_value: vec![false; invocations],
        });
        for local in step.invocations() {
            results.has_value[local as usize] = true;
            let start = local as usize * scalars_per_value;
            for n in 0..scalars_per_value {
                results.scalars[start + n] = step.operand(1 + n, local);
            }
        }
    }

    /// The scalars that an invocation last gave `id`.
    pub fn result(&self, id: Id, local: u32) -> Option<&[u64]> {
        let results = self.results.get(&id)?;
        let start = local as usize * results.scalars_per_value;
        let scalars = &results.scalars[start..][..results.scalars_per_value];
        results.has_value[local as usize].then_some(scalars)
    }

    pub fn progress(&self, local: u32) -> Progress {
        self.progress[local as usize]
    }

    /// Whether an invocation took part in its subgroup's last instruction.
    fn is_active(&self, local: u32) -> bool {
        let subgroup = (local / self.subgroup_size) as usize;
        self.progress(local).subgroup_count == self.subgroup_counts[subgroup]
    }

    /// Whether an invocation has run the entry point's return, while others of its subgroup go on.
    pub fn has_returned(&self, target: Target<'_>, local: u32) -> bool {
        let is_final_return = |site: SiteId| {
            target.caller(site).is_none() && target.module.op(target.inst(site)) == Op::Return
        };
        !self.is_active(local) && self.progress(local).site.is_some_and(is_final_return)
    }

    /// What an invocation is doing, when its subgroup is in `state`.
    pub fn status(&self, target: Target<'_>, local: u32, state: BatchState) -> Status {
        let Some(site) = self.progress(local).site else {
            return Status::NotStarted;
        };
        let is_at_barrier = target.module.op(target.inst(site)) == Op::ControlBarrier;
        match state {
            // At a barrier that diverges, the subgroup ends without those who wait there.
            BatchState::AtBarrier | BatchState::Ended if is_at_barrier => Status::AtBarrier,
            BatchState::Ended => Status::Finished,
            _ if self.has_returned(target, local) => Status::Finished,
            _ if self.is_active(local) => Status::Ready,
            _ if is_at_barrier => Status::AtBarrier,
            _ => Status::WaitingForSubgroup,
        }
    }
}

//! The sweep, which runs a dispatch again at other subgroup sizes and in other orders.
//!
//! Each rerun starts from a copy of the buffers as they were before the first run. It is a finding
//! if it leaves other results, and so is anything that the checker finds only in a rerun.

use rustc_hash::FxHashMap;
use spirula_binary::Result;
use spirula_check::finding::Rerun;
use spirula_check::{Outcome, Outputs};
use spirula_runtime::{HostMemory, Launch, Memory};

use crate::{Bindings, BoundDescriptor, Dispatch, Options, Order, Pipeline, Schedule};

const SUBGROUP_SIZES: [u32; 6] = [4, 8, 16, 32, 64, 128];

/// The orders to try. Subgroups and workgroups each change alone first, so that the flags which
/// reproduce a difference point to its cause.
fn schedules() -> [Schedule; 5] {
    let schedule = |subgroups: Option<Order>, workgroups: Order| Schedule {
        subgroups,
        workgroups,
    };
    [
        schedule(Some(Order::Ascending), Order::Ascending),
        schedule(Some(Order::Descending), Order::Ascending),
        schedule(None, Order::Descending),
        schedule(Some(Order::Shuffled(1)), Order::Shuffled(1)),
        schedule(Some(Order::Shuffled(2)), Order::Shuffled(2)),
    ]
}

/// The other ways to run a dispatch that its pipeline's options ask for.
fn reruns(pipeline: &Pipeline, launch: &Launch<'_>) -> Vec<Rerun> {
    let options = &pipeline.options;
    let mut reruns = Vec::new();
    if options.checks.sweep_sizes {
        let sizes = SUBGROUP_SIZES.into_iter();
        let other_sizes = sizes.filter(|&size| size != options.subgroup_size);
        reruns.extend(other_sizes.map(Rerun::SubgroupSize));
    }
    if !options.checks.sweep_schedules {
        return reruns;
    }
    for mut schedule in schedules() {
        // One subgroup or one workgroup has no other order.
        if pipeline.program().invocations() <= options.subgroup_size {
            schedule.subgroups = None;
        }
        if launch.workgroups() <= 1 {
            schedule.workgroups = Order::Ascending;
        }
        // A rerun names the order of workgroups if it changes that, or has nothing else to name.
        let names_workgroups =
            schedule.workgroups != options.schedule.workgroups || schedule.subgroups.is_none();
        let rerun = Rerun::Schedule {
            subgroups: schedule.subgroups,
            workgroups: names_workgroups.then_some(schedule.workgroups),
        };
        if schedule != options.schedule && !reruns.contains(&rerun) {
            reruns.push(rerun);
        }
    }
    reruns
}

fn options_for(rerun: Rerun, first: &Options) -> Options {
    let mut options = first.clone();
    match rerun {
        Rerun::SubgroupSize(size) => options.subgroup_size = size,
        Rerun::Schedule {
            subgroups,
            workgroups,
        } => {
            options.schedule.subgroups = subgroups;
            options.schedule.workgroups = workgroups.unwrap_or(first.schedule.workgroups);
        }
    }
    options
}

fn copies(buffers: &[HostMemory]) -> Result<Vec<HostMemory>> {
    buffers.iter().map(HostMemory::duplicate).collect()
}

/// The buffers that a dispatch can reach, and the ways in which it reaches them.
struct Reachable {
    descriptors: Vec<BoundDescriptor>,
    /// Each buffer once, starting with those that have addresses, in the order of those.
    buffers: Vec<HostMemory>,
    /// The index of each buffer.
    indices: FxHashMap<HostMemory, usize>,
    addressable: usize,
}

impl Reachable {
    fn new(pipeline: &Pipeline, bindings: &Bindings) -> Self {
        let mut buffers = Vec::new();
        if pipeline.uses_addresses() {
            buffers.extend(bindings.addressable().into_iter().map(|found| found.buffer));
        }
        let addressable = buffers.len();
        let mut indices: FxHashMap<_, _> = buffers.iter().cloned().zip(0..).collect();
        let descriptors = bindings.descriptors(pipeline.resources());
        for BoundDescriptor { descriptor, .. } in &descriptors {
            indices.entry(descriptor.buffer.clone()).or_insert_with(|| {
                buffers.push(descriptor.buffer.clone());
                buffers.len() - 1
            });
        }
        Self {
            descriptors,
            buffers,
            indices,
            addressable,
        }
    }

    /// The same bindings, but to `copies` of the buffers.
    fn bind_to(&self, copies: &[HostMemory]) -> Result<Bindings> {
        let mut bindings = Bindings::default();
        bindings.set_addressable(&copies[..self.addressable]);
        for mut bound in self.descriptors.iter().cloned() {
            bound.descriptor.buffer = copies[self.indices[&bound.descriptor.buffer]].clone();
            bindings.bind(bound.set, bound.binding, bound.element, bound.descriptor)?;
        }
        Ok(bindings)
    }
}

/// Runs a dispatch and its reruns, and leaves in its buffers what the pipeline's own options give.
pub(crate) fn run(pipeline: &Pipeline, dispatch: &Dispatch<'_>) -> Result<Outcome> {
    let reachable = Reachable::new(pipeline, &dispatch.bindings);
    let initial = copies(&reachable.buffers)?;
    let mut outcome = pipeline.observe(dispatch, &mut ())?;
    if outcome.stopped_by().is_some() {
        return Ok(outcome);
    }
    let quiet = Dispatch {
        print: None,
        progress: None,
        ..dispatch.clone()
    };
    let policy = &pipeline.options.checks.policy;
    pipeline.launch(&quiet, |launch| {
        let outputs = Outputs::new(
            pipeline.module(),
            pipeline.program(),
            launch,
            &reachable.buffers,
        );
        for rerun in reruns(pipeline, launch) {
            let options = options_for(rerun, &pipeline.options);
            let rerun_pipeline = Pipeline::new(pipeline.module().clone(), &options)?;
            let rerun_buffers = copies(&initial)?;
            let on_copies = Dispatch {
                bindings: reachable.bind_to(&rerun_buffers)?,
                ..quiet.clone()
            };
            let mut found = rerun_pipeline.observe(&on_copies, &mut ())?;

            // One difference of each kind is enough, and a run that was stopped has no results.
            let mut kinds = outcome.findings.iter().map(|reported| reported.kind());
            let is_known = kinds.any(|kind| kind == rerun.finding_kind());
            if !is_known && found.stopped_by().is_none() {
                let results: Vec<Memory<'_>> = rerun_buffers.iter().map(HostMemory::view).collect();
                if let Some(difference) = outputs.difference(&results, rerun, policy) {
                    found.findings.insert(0, difference);
                }
            }
            for reported in &mut found.findings {
                reported.rerun = Some(rerun);
            }
            outcome.merge(found);
        }
        Ok(outcome)
    })?
}

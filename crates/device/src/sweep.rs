//! Runs a dispatch again at other subgroup sizes and in other orders, and compares what it leaves in the buffers.

use spirula_binary::{Diagnostic, Result};
use spirula_check::{FindingKind, Outputs};
use spirula_runtime::Launch;

use crate::{Buffer, Dispatch, Options, Order, Pipeline, Schedule};

const SUBGROUP_SIZES: [u32; 6] = [4, 8, 16, 32, 64, 128];

/// Each axis changes alone first, so that the flags for a difference point to its cause.
const SCHEDULES: [Schedule; 5] = [
    Schedule {
        subgroups: Some(Order::Ascending),
        workgroups: Order::Ascending,
    },
    Schedule {
        subgroups: Some(Order::Descending),
        workgroups: Order::Ascending,
    },
    Schedule {
        subgroups: None,
        workgroups: Order::Descending,
    },
    Schedule {
        subgroups: Some(Order::Shuffled(1)),
        workgroups: Order::Shuffled(1),
    },
    Schedule {
        subgroups: Some(Order::Shuffled(2)),
        workgroups: Order::Shuffled(2),
    },
];

/// Another way to run a pipeline.
struct Variant {
    options: Options,
    /// What a difference is.
    kind: FindingKind,
    /// The command line's words for it.
    flags: String,
}

fn variants(pipeline: &Pipeline, launch: &Launch<'_>) -> Vec<Variant> {
    let base = &pipeline.options;
    let sizes = SUBGROUP_SIZES
        .into_iter()
        .filter(|&size| base.checks.sweep_sizes && size != base.subgroup_size);
    let sizes = sizes.map(|subgroup_size| Variant {
        options: Options {
            subgroup_size,
            ..base.clone()
        },
        kind: FindingKind::SubgroupSizeDependent,
        flags: format!("--subgroup-size {subgroup_size}"),
    });
    // An order of one thing is no other order.
    let mut schedules = Vec::from_iter(SCHEDULES.map(
        |Schedule {
             subgroups,
             workgroups,
         }| Schedule {
            subgroups: subgroups.filter(|_| pipeline.program().invocations() > base.subgroup_size),
            workgroups: if launch.workgroups() > 1 {
                workgroups
            } else {
                Order::Ascending
            },
        },
    ));
    schedules.dedup();
    let schedules = schedules
        .into_iter()
        .filter(|&schedule| base.checks.sweep_schedules && schedule != base.schedule);
    let schedules = schedules.map(|schedule| {
        let subgroups = schedule
            .subgroups
            .map(|order| format!("--subgroup-order {order}"));
        let workgroups = (schedule.workgroups != base.schedule.workgroups || subgroups.is_none())
            .then(|| format!("--workgroup-order {}", schedule.workgroups));
        let flags = Vec::from_iter(subgroups.into_iter().chain(workgroups)).join(" ");
        Variant {
            options: Options {
                schedule,
                ..base.clone()
            },
            kind: FindingKind::ScheduleDependent,
            flags,
        }
    });
    sizes.chain(schedules).collect()
}

fn copies(buffers: &[Buffer]) -> Result<Vec<Buffer>> {
    buffers
        .iter()
        .map(|buffer| Buffer::from_bytes(buffer.bytes()))
        .collect()
}

fn was_stopped(findings: &[Diagnostic]) -> bool {
    findings
        .iter()
        .filter_map(|finding| FindingKind::from_code(&finding.code))
        .any(FindingKind::stops)
}

/// Whether two findings are of one kind, at the same instructions.
pub(crate) fn is_same(a: &Diagnostic, b: &Diagnostic) -> bool {
    let words = |it: &Diagnostic| {
        std::collections::BTreeSet::from_iter(it.locations.iter().map(|at| at.word))
    };
    a.code == b.code && words(a) == words(b)
}

/// Leaves in `buffers` what the pipeline's own settings give.
pub(crate) fn run(
    pipeline: &Pipeline,
    buffers: &mut [Buffer],
    dispatch: &Dispatch<'_>,
) -> Result<Vec<Diagnostic>> {
    let first = copies(buffers)?;
    let mut findings = pipeline.observe(buffers, dispatch, &mut ())?;
    if was_stopped(&findings) {
        return Ok(findings);
    }
    let quiet = Dispatch {
        print: None,
        progress: None,
        ..dispatch.clone()
    };
    pipeline.launch(buffers, &quiet, |launch| {
        let outputs = Outputs::new(pipeline.module(), pipeline.program(), launch);
        for Variant {
            options,
            kind,
            flags,
        } in variants(pipeline, launch)
        {
            let reproduce = |diagnostic: Diagnostic| {
                diagnostic.help(format!("to see it again, run with `{flags}`"))
            };
            let mut others = copies(&first)?;
            let found = Pipeline::new(pipeline.module().clone(), &options)?.observe(
                &mut others,
                &quiet,
                &mut (),
            )?;
            if !was_stopped(&found) && findings.iter().all(|known| known.code != kind.code()) {
                let difference = outputs.difference(
                    &Vec::from_iter(others.iter().map(Buffer::bytes)),
                    kind,
                    &flags,
                );
                findings.extend(
                    difference
                        .map(reproduce)
                        .and_then(|it| options.checks.policy.judge(it)),
                );
            }
            for finding in found {
                if !findings.iter().any(|known| is_same(known, &finding)) {
                    findings.push(reproduce(finding));
                }
            }
        }
        Ok(findings)
    })?
}

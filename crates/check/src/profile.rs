//! The observer that counts how often each instruction runs, and how many bytes it moves.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use spirula_ir::InstId;
use spirula_lanes::{Access, AtomicOp, Program, Space, StmtKind};
use spirula_runtime::{Flow, Observer, Step};

/// What an instruction has done, over all invocations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// How many times an invocation has run it.
    pub executions: u64,
    /// The lanes, active or not, of the subgroups that ran it.
    pub lanes: u64,
    /// Its accesses to buffers, which include uniform buffers and push constants.
    pub buffers: Traffic,
    /// Its accesses to workgroup memory.
    pub workgroup: Traffic,
}

/// The bytes that have moved from and to some memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    /// The bytes read.
    pub read: u64,
    /// The bytes written.
    pub written: u64,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.executions += other.executions;
        self.lanes += other.lanes;
        self.buffers += other.buffers;
        self.workgroup += other.workgroup;
    }
}

impl AddAssign for Traffic {
    fn add_assign(&mut self, other: Self) {
        self.read += other.read;
        self.written += other.written;
    }
}

/// Watches a program that was lowered with `Trace::Instructions`.
pub struct Profiler<'a> {
    program: &'a Program,
    /// The counts of each statement, by its position in the program.
    counts: Vec<Counts>,
}

impl<'a> Profiler<'a> {
    /// A profiler that has seen nothing of `program` yet.
    pub fn new(program: &'a Program) -> Self {
        Self {
            program,
            counts: vec![Counts::default(); program.code().len()],
        }
    }

    /// The counts of each instruction that has run, summed over the calls that it was inlined at.
    pub fn finish(self) -> BTreeMap<InstId, Counts> {
        let mut totals = BTreeMap::<InstId, Counts>::new();
        for (stmt, counts) in self.program.code().iter().zip(self.counts) {
            if counts != Counts::default() {
                *totals.entry(self.program.site(stmt.site).inst).or_default() += counts;
            }
        }
        totals
    }
}

/// How many subgroups have an invocation that takes part in a step.
fn active_subgroups(step: &Step<'_>, subgroup_size: u32) -> u32 {
    // A chunk of 32 lanes holds several small subgroups, or a piece of a large one.
    let piece_size = subgroup_size.min(32);
    let piece_mask = u32::MAX >> (32 - piece_size);
    let mut count = 0;
    let mut last_subgroup = None;
    for chunk in step.chunks() {
        for lane in (0..32).step_by(piece_size as usize) {
            let subgroup = (chunk.first + lane) / subgroup_size;
            if (chunk.mask >> lane) & piece_mask != 0 && last_subgroup != Some(subgroup) {
                last_subgroup = Some(subgroup);
                count += 1;
            }
        }
    }
    count
}

impl Observer for Profiler<'_> {
    fn instruction(&mut self, step: &Step<'_>) -> Flow {
        let subgroup_size = self.program.subgroup_size();
        let counts = &mut self.counts[step.position()];
        counts.executions += u64::from(step.count());
        counts.lanes += u64::from(active_subgroups(step, subgroup_size) * subgroup_size);
        Flow::Continue(())
    }

    fn access(&mut self, step: &Step<'_>, access: Access) -> Flow {
        let counts = &mut self.counts[step.position()];
        let traffic = match access.space {
            Space::Private => return Flow::Continue(()),
            Space::Workgroup => &mut counts.workgroup,
            Space::Buffer | Space::Constant | Space::Device => &mut counts.buffers,
        };
        let kind = step.stmt().kind;
        let bytes = u64::from(step.count() * self.program.access_width(step.stmt()).bytes());
        if !matches!(
            kind,
            StmtKind::Store(_) | StmtKind::Atomic(_, AtomicOp::Store, _)
        ) {
            traffic.read += bytes;
        }
        if !matches!(
            kind,
            StmtKind::Load(_) | StmtKind::Atomic(_, AtomicOp::Load, _)
        ) {
            traffic.written += bytes;
        }
        Flow::Continue(())
    }
}

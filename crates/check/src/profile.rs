//! The observer that counts what each instruction does.

use std::collections::BTreeMap;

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
    /// The bytes that it has read from buffers and written to them.
    pub buffer_bytes: [u64; 2],
    /// The same for workgroup memory.
    pub workgroup_bytes: [u64; 2],
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.executions += other.executions;
        self.lanes += other.lanes;
        for n in 0..2 {
            self.buffer_bytes[n] += other.buffer_bytes[n];
            self.workgroup_bytes[n] += other.workgroup_bytes[n];
        }
    }
}

/// Watches a program that was lowered with `Trace::Instructions`.
pub struct Profiler<'a> {
    program: &'a Program,
    /// By position.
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

    /// The counts of each instruction that has run, over all the calls that it was inlined at.
    pub fn finish(self) -> BTreeMap<InstId, Counts> {
        let mut all = BTreeMap::<InstId, Counts>::new();
        for (stmt, counts) in self
            .program
            .code()
            .iter()
            .zip(self.counts)
            .filter(|(_, it)| *it != Counts::default())
        {
            *all.entry(self.program.site(stmt.site).inst).or_default() += counts;
        }
        all
    }
}

impl Observer for Profiler<'_> {
    fn instruction(&mut self, step: &Step<'_>) -> Flow {
        let counts = &mut self.counts[step.position()];
        let size = self.program.subgroup_size();
        let mut last = None;
        counts.executions += u64::from(step.count());
        for chunk in step.chunks() {
            let width = size.min(32);
            for lane in (0..32)
                .step_by(width as usize)
                .filter(|lane| chunk.mask >> lane << (32 - width) != 0)
            {
                let subgroup = (chunk.first + lane) / size;
                counts.lanes += if last.replace(subgroup) == Some(subgroup) {
                    0
                } else {
                    size.into()
                };
            }
        }
        Flow::Continue(())
    }

    fn access(&mut self, step: &Step<'_>, access: Access) -> Flow {
        let counts = &mut self.counts[step.position()];
        let [read, written] = match access.space {
            Space::Private => return Flow::Continue(()),
            Space::Workgroup => &mut counts.workgroup_bytes,
            _ => &mut counts.buffer_bytes,
        };
        let kind = step.stmt().kind;
        let bytes = u64::from(step.count() * self.program.access_width(step.stmt()).bytes());
        *read += if matches!(
            kind,
            StmtKind::Store(_) | StmtKind::Atomic(_, AtomicOp::Store, _)
        ) {
            0
        } else {
            bytes
        };
        *written += if matches!(
            kind,
            StmtKind::Load(_) | StmtKind::Atomic(_, AtomicOp::Load, _)
        ) {
            0
        } else {
            bytes
        };
        Flow::Continue(())
    }
}

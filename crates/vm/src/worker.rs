//! The VM as an engine for the scheduler.
//!
//! A batch runs kernels until one of them pauses it, for something that a kernel cannot do alone: a
//! barrier, a yield, a message to print, or a step to show to the observer. Those are handled here.

use std::ops::ControlFlow::{self, Break, Continue};
use std::ops::Range;

use spirula_ir::scalar::Width;
use spirula_lanes::{Access, Barrier, Event, Scope, Space, StmtKind};
use spirula_runtime::mask::{CHUNK, Mask};
use spirula_runtime::{
    Allocation, Arrival, BatchState, Engine, Flow, Launch, Memory, Observer, PausedBatch, Step,
    Workgroup, format_message,
};

use crate::Code;
use crate::batch::{Batch, Inst, Lanes};
use crate::kernels::control::lanes_where;
use crate::registers::Reg;

/// Runs [`Code`] for one launch, on one thread.
pub struct Worker<'a> {
    code: &'a Code,
    launch: &'a Launch<'a>,
}

/// The batches that share workgroup memory: all of one workgroup's, or the one batch that several
/// workgroups are packed into.
pub struct Group<'a> {
    batches: Vec<Batch<'a>>,
    /// The workgroup memory, which is lent to each batch while it runs.
    shared: Vec<u8>,
    /// The first of its workgroups.
    workgroup: Workgroup,
    /// In a checked program, the invocations that wait at a workgroup barrier.
    arrivals: Vec<Arrival>,
}

impl<'a> Worker<'a> {
    /// # Panics
    ///
    /// If `launch` is for another program than the code.
    pub fn new(code: &'a Code, launch: &'a Launch<'a>) -> Self {
        assert!(std::ptr::eq(launch.program(), &**code.program()));
        Self { code, launch }
    }
}

impl<'a> Engine for Worker<'a> {
    type Group = Group<'a>;

    #[inline]
    fn launch(&self) -> &Launch<'_> {
        self.launch
    }

    #[inline]
    fn workgroups_per_group(&self) -> u64 {
        self.code.shape.workgroups_per_batch as u64
    }

    fn batches_per_group(&self) -> usize {
        self.code.shape.batches_per_workgroup
    }

    fn new_group(&self) -> Group<'a> {
        let shape = self.code.shape;
        let batches = (0..shape.batches_per_workgroup)
            .map(|index| Batch::new(self.code, self.launch, index * shape.pitch))
            .collect();
        let shared_bytes = self.code.placement.workgroup_bytes as usize;
        Group {
            batches,
            shared: vec![0; shape.workgroups_per_batch * shared_bytes],
            workgroup: Workgroup::default(),
            arrivals: Vec::new(),
        }
    }

    fn start(&self, group: &mut Group<'a>, workgroups: Range<u64>) {
        group.workgroup = Workgroup::new(self.launch, workgroups.start);
        group.shared.fill(0);
        for batch in &mut group.batches {
            batch.restart(workgroups.clone());
        }
    }

    fn resume(
        &self,
        group: &mut Group<'a>,
        batch: usize,
        observer: &mut dyn Observer,
    ) -> ControlFlow<(), BatchState> {
        let batch = &mut group.batches[batch];
        std::mem::swap(&mut batch.shared, &mut group.shared);
        let outcome = run_batch(batch, group.workgroup, &mut group.arrivals, observer);
        std::mem::swap(&mut batch.shared, &mut group.shared);
        outcome
    }

    fn pass_barrier(&self, group: &mut Group<'a>, observer: &mut dyn Observer) -> Flow {
        let Some(first) = group.arrivals.first() else {
            return Continue(());
        };
        let program = self.code.program();
        match program.code()[first.at].kind {
            StmtKind::Barrier(barrier) if first.count == program.invocations() => {
                observer.barrier_passed(group.workgroup, barrier);
                group.arrivals.clear();
                Continue(())
            }
            _ => {
                observer.barrier_diverged(group.workgroup, &group.arrivals);
                Break(())
            }
        }
    }
}

impl Group<'_> {
    /// What an invocation of its first workgroup would read from memory now.
    pub fn read(
        &self,
        space: Space,
        allocation: u32,
        offset: u64,
        width: Width,
        invocation: u32,
    ) -> Option<u64> {
        let mut batches = self.batches.iter();
        let batch = batches.find(|batch| batch.invocations().contains(&invocation))?;
        match batch.launch.allocation(space, allocation) {
            Allocation::Workgroup { start, len } => {
                let bytes = &self.shared[start as usize..][..len as usize];
                Memory::read_only(bytes).load(offset, width)
            }
            other => batch.read(other, invocation as usize - batch.first, offset, width),
        }
    }
}

/// A batch that has paused, and the registers that hold its statement's operands.
struct Paused<'s> {
    batch: &'s Batch<'s>,
    operands: &'s [Reg],
}

impl PausedBatch for Paused<'_> {
    fn words(&self, operand: usize, chunk: usize) -> &[u32; CHUNK] {
        self.batch.registers.words(self.operands[operand], chunk)
    }

    fn bits(&self, operand: usize, width: Width, lane: usize) -> u64 {
        let reg = self.operands[operand];
        self.batch.registers.bits(reg, width, lane)
    }

    fn is_uniform(&self, operand: usize) -> bool {
        !self.operands[operand].is_varying()
    }

    fn read(
        &self,
        allocation: Allocation<'_>,
        lane: usize,
        offset: u64,
        width: Width,
    ) -> Option<u64> {
        self.batch.read(allocation, lane, offset, width)
    }
}

/// Runs a batch until it ends, reaches a workgroup barrier or yields, or the observer breaks.
fn run_batch(
    batch: &mut Batch<'_>,
    workgroup: Workgroup,
    arrivals: &mut Vec<Arrival>,
    observer: &mut dyn Observer,
) -> ControlFlow<(), BatchState> {
    while let Some(inst) = batch.run() {
        let kind = batch.stmt(inst).kind;
        match kind {
            StmtKind::Repeat => return Continue(BatchState::Ready),
            StmtKind::Barrier(_) if !batch.code.program().is_checked() => {
                return Continue(BatchState::AtBarrier);
            }
            _ => {}
        }
        let lanes = lanes_taking_part(batch, inst, kind);
        let paused = Paused {
            batch,
            operands: &batch.code.operands[inst.immediate as usize],
        };
        let position = inst.position as usize;
        let step = Step::new(
            batch.launch,
            &paused,
            position,
            workgroup,
            batch.first,
            lanes,
        );
        match kind {
            StmtKind::Event(Event::Instruction) => observer.instruction(&step)?,
            StmtKind::Event(event) => observer.event(&step, event)?,
            StmtKind::Print(format) => print(&step, format),
            StmtKind::Barrier(
                barrier @ Barrier {
                    execution: Scope::Workgroup,
                    ..
                },
            ) => {
                observer.barrier(&step, barrier)?;
                record_arrival(&step, arrivals);
                if batch.is_all_active() {
                    return Continue(BatchState::AtBarrier);
                }
                // The other lanes can never join these, but where they stop is part of the report.
                batch.active = Lanes::default();
                batch.next = inst.target as usize;
            }
            StmtKind::Barrier(barrier) => observer.barrier(&step, barrier)?,
            _ => {
                if let Some(access) = kind.access()
                    && lanes != Mask::default()
                {
                    observer.access(&step, access)?;
                }
            }
        }
    }
    Continue(BatchState::Ended)
}

/// The active lanes that an instruction applies to: those for which an event's condition or an
/// access's guard holds.
fn lanes_taking_part(batch: &mut Batch<'_>, inst: &Inst, kind: StmtKind) -> Mask {
    match kind {
        StmtKind::Barrier(_) | StmtKind::Print(_) => batch.active.mask,
        StmtKind::Event(_) => lanes_where(batch, inst.args[0]),
        _ => lanes_where(batch, inst.args[Access::GUARD]),
    }
}

/// Adds a step's invocations to those that reached the same barrier in the same loop iterations.
fn record_arrival(step: &Step<'_>, arrivals: &mut Vec<Arrival>) {
    let first = step.invocations().next().unwrap_or(0);
    let iterations = operands_of(step, first);
    let same = arrivals
        .iter_mut()
        .find(|arrival| arrival.at == step.position() && arrival.iterations == iterations);
    match same {
        Some(arrival) => {
            arrival.first = arrival.first.min(first);
            arrival.count += step.count();
        }
        None => arrivals.push(Arrival {
            at: step.position(),
            site: step.stmt().site,
            iterations,
            first,
            count: step.count(),
        }),
    }
}

/// The bits of each of the statement's arguments, for one invocation.
fn operands_of(step: &Step<'_>, invocation: u32) -> Vec<u64> {
    (0..step.stmt().args.len())
        .map(|operand| step.operand(operand, invocation))
        .collect()
}

fn print(step: &Step<'_>, format: u32) {
    let Some(sink) = step.launch().print else {
        return;
    };
    let format = &step.program().formats()[format as usize];
    for invocation in step.invocations() {
        sink(&format_message(format, &operands_of(step, invocation)));
    }
}

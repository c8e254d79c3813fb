//! Runs workgroups on one thread.
//!
//! The batches of a workgroup take turns from barrier to barrier. A loop that may be waiting gives up its turn at each
//! iteration, and if that goes on for long, another workgroup starts beside it.

use std::ops::Range;

use spirula_lanes::{Access, Barrier, Kind, Scope};

use crate::batch::{Batch, Inst, Lanes};
use crate::kernels::control::chosen;
use crate::registers::lanes_of;
use crate::{Arrival, Code, FloatMode, Flow, Launch, Observer, Step, Workgroup, format_message};

/// The turns that every workgroup here has without ending, before another starts.
const PATIENCE: u32 = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Ready,
    AtBarrier,
    Ended,
}

/// The batches that share workgroup memory: all of one workgroup's, or the one that several are packed into.
struct Group<'a> {
    batches: Vec<(Batch<'a>, State)>,
    shared: Vec<u8>,
    /// The first of its workgroups.
    workgroup: Workgroup,
    /// In a checked program, who waits at a workgroup barrier.
    arrivals: Vec<Arrival>,
}

/// One thread's share of a dispatch.
pub struct Worker<'a> {
    code: &'a Code,
    launch: &'a Launch<'a>,
    /// The order in which a workgroup's batches take their turns, which is ascending at first. Where the code runs
    /// [by subgroup](crate::Options::by_subgroup), these are subgroups' numbers.
    pub order: Vec<usize>,
    idle: Vec<Group<'a>>,
}

struct Unobserved;
impl Observer for Unobserved {}

impl<'a> Worker<'a> {
    /// `launch` must be for the code's program.
    pub fn new(code: &'a Code, launch: &'a Launch<'a>) -> Self {
        Self { code, launch, order: (0..code.shape.batches_per_workgroup).collect(), idle: Vec::new() }
    }

    /// Runs the workgroups with the indices in `shares`, and takes the next share only when it needs more. It stops
    /// early if the observer says so, or a barrier of a checked program diverges.
    pub fn run(&mut self, shares: &mut dyn Iterator<Item = Range<u64>>, observer: Option<&mut dyn Observer>) -> Flow {
        let (_mode, mut unobserved) = (FloatMode::standard(), Unobserved);
        let observer = observer.map_or(&mut unobserved as &mut dyn Observer, |observer| observer);
        let size = self.code.shape.workgroups_per_batch;
        let mut work =
            shares.flat_map(|share| share.clone().step_by(size).map(move |it| it..share.end.min(it + size as u64)));
        let (mut running, mut turns) = (Vec::<Group<'a>>::new(), 0);
        loop {
            if running.is_empty() || turns >= PATIENCE {
                match work.next() {
                    Some(workgroups) => running.push(self.start(workgroups, observer)),
                    None if running.is_empty() => return Flow::Continue(()),
                    None => std::thread::yield_now(),
                }
                turns = 0;
            }
            let mut index = 0;
            turns += 1;
            while let Some(group) = running.get_mut(index) {
                if !group.advance(&self.order, observer)? {
                    index += 1;
                    continue;
                }
                observer.workgroup_end(group.workgroup);
                self.idle.push(running.remove(index));
                turns = 0;
            }
        }
    }

    fn start(&mut self, workgroups: Range<u64>, observer: &mut dyn Observer) -> Group<'a> {
        let (code, launch, shape) = (self.code, self.launch, self.code.shape);
        let workgroup = Workgroup { index: workgroups.start, id: launch.workgroup_id(workgroups.start) };
        let mut group = self.idle.pop().unwrap_or_else(|| {
            let batch = |n: usize| (Batch::new(code, launch, n * shape.pitch), State::Ready);
            let shared = vec![0; shape.workgroups_per_batch * launch.placement.workgroup_bytes as usize];
            Group {
                batches: (0..shape.batches_per_workgroup).map(batch).collect(),
                shared,
                workgroup,
                arrivals: Vec::new(),
            }
        });
        group.workgroup = workgroup;
        group.shared.fill(0);
        for (batch, state) in &mut group.batches {
            batch.restart(workgroups.clone());
            *state = State::Ready;
        }
        observer.workgroup_start(workgroup);
        group
    }
}

impl Group<'_> {
    /// Runs until all have ended, which it returns, or until some are waiting.
    fn advance(&mut self, order: &[usize], observer: &mut dyn Observer) -> std::ops::ControlFlow<(), bool> {
        loop {
            for &index in order {
                let Some((batch, state @ State::Ready)) = self.batches.get_mut(index) else { continue };
                std::mem::swap(&mut batch.shared, &mut self.shared);
                let outcome = turn(batch, self.workgroup, &mut self.arrivals, observer);
                std::mem::swap(&mut batch.shared, &mut self.shared);
                *state = outcome?;
            }
            let any = |state: State| self.batches.iter().any(|batch| batch.1 == state);
            let (ready, at_barrier) = (any(State::Ready), any(State::AtBarrier));
            if !ready && !self.arrivals.is_empty() {
                self.pass_barrier(observer)?;
            }
            if ready || !at_barrier {
                return std::ops::ControlFlow::Continue(!ready);
            }
            self.batches
                .iter_mut()
                .filter(|batch| batch.1 == State::AtBarrier)
                .for_each(|batch| batch.1 = State::Ready);
        }
    }

    fn pass_barrier(&mut self, observer: &mut dyn Observer) -> Flow {
        let (program, arrivals) = (self.batches[0].0.code.program(), std::mem::take(&mut self.arrivals));
        match (program.code()[arrivals[0].at].kind, arrivals[0].count == program.invocations()) {
            (Kind::Barrier(barrier), true) => {
                observer.barrier_passed(self.workgroup, barrier);
                Flow::Continue(())
            }
            _ => {
                observer.barrier_diverged(self.workgroup, &arrivals);
                Flow::Break(())
            }
        }
    }
}

/// Runs a batch until it ends, reaches a workgroup barrier or gives up its turn.
fn turn(
    batch: &mut Batch<'_>,
    workgroup: Workgroup,
    arrivals: &mut Vec<Arrival>,
    observer: &mut dyn Observer,
) -> std::ops::ControlFlow<(), State> {
    let go_on = std::ops::ControlFlow::Continue;
    while let Some(inst) = batch.run() {
        let (code, kind) = (batch.code, batch.stmt(inst).kind);
        let lanes = match kind {
            Kind::Repeat => return go_on(State::Ready),
            Kind::Barrier(_) if !code.program().is_checked() => return go_on(State::AtBarrier),
            Kind::Event(_) => chosen(batch, inst),
            Kind::Barrier(_) | Kind::Print(_) => batch.active.mask,
            _ => chosen(batch, &Inst { args: [inst.args[Access::GUARD]; 5], ..*inst }),
        };
        let step =
            Step { batch, at: inst.at as usize, registers: &code.operands[inst.index as usize], lanes, workgroup };
        match kind {
            Kind::Event(event) => observer.event(&step, event)?,
            Kind::Print(format) => print(&step, format),
            Kind::Barrier(barrier @ Barrier { execution: Scope::Workgroup, .. }) => {
                observer.barrier(&step, barrier)?;
                arrive(&step, arrivals);
                if batch.is_all_active() {
                    return go_on(State::AtBarrier);
                }
                // The others can never join these, but where they end up is part of the report.
                (batch.active, batch.next) = (Lanes::default(), inst.target as usize);
            }
            Kind::Barrier(barrier) => observer.barrier(&step, barrier)?,
            _ => kind.access().map_or(Flow::Continue(()), |access| observer.access(&step, access))?,
        }
    }
    go_on(State::Ended)
}

fn arrive(step: &Step<'_>, arrivals: &mut Vec<Arrival>) {
    let (first, count) =
        (step.invocations().next().unwrap_or(0), step.lanes.iter().map(|mask| mask.count_ones()).sum());
    let iterations = Vec::from_iter((0..step.stmt().args.len()).map(|n| step.operand(n, first)));
    match arrivals.iter_mut().find(|it| it.at == step.at && it.iterations == iterations) {
        Some(same) => (same.first, same.count) = (same.first.min(first), same.count + count),
        None => arrivals.push(Arrival { at: step.at, site: step.stmt().site, iterations, first, count }),
    }
}

fn print(step: &Step<'_>, format: u32) {
    let Some(sink) = step.launch().print else { return };
    for lane in lanes_of(&step.lanes) {
        let bits = Vec::from_iter((0..step.registers.len()).map(|n| step.operand(n, (step.batch.first + lane) as u32)));
        sink(&format_message(&step.program().formats()[format as usize], &bits));
    }
}

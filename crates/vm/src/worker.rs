//! Runs workgroups on one thread. The batches of a workgroup take turns from barrier to barrier.

use std::ops::Range;

use spirula_ir::scalar::Width;
use spirula_lanes::{Access, Barrier, Event, Kind, Scope, Space};

use crate::batch::{Batch, Inst, Lanes};
use crate::kernels::control::chosen;
use crate::registers::{Mask, lanes_of};
use crate::turns::{Turns, groups_of, take_turns};
use crate::{
    Allocation, Arrival, Code, FloatMode, Flow, Launch, Memory, Observer, Step, Workgroup,
    format_message,
};

/// What a batch can do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// It can run.
    Ready,
    /// It waits for the rest of its workgroup.
    AtBarrier,
    /// Nothing.
    Ended,
}

/// The batches that share workgroup memory: all of one workgroup's, or the one that several are packed into.
///
/// A debugger runs one by hand. Where the code runs [by subgroup](crate::Options::by_subgroup), a batch is a subgroup.
pub struct Group<'a> {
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

impl<'a> Worker<'a> {
    /// `launch` must be for the code's program.
    pub fn new(code: &'a Code, launch: &'a Launch<'a>) -> Self {
        Self {
            code,
            launch,
            order: (0..code.shape.batches_per_workgroup).collect(),
            idle: Vec::new(),
        }
    }

    /// Runs the workgroups with the indices in `shares`, and takes the next share only when it needs more. It stops
    /// early if the observer says so, or a barrier of a checked program diverges.
    pub fn run(
        &mut self,
        shares: &mut dyn Iterator<Item = Range<u64>>,
        observer: Option<&mut dyn Observer>,
    ) -> Flow {
        let _mode = FloatMode::standard();
        let mut unobserved = ();
        let observer = observer.map_or(&mut unobserved as &mut dyn Observer, |observer| observer);
        observer.dispatch_start(self.launch);
        let launch = self.launch;
        let size = self.code.shape.workgroups_per_batch;
        let flow = take_turns(
            &mut (self, &mut *observer),
            groups_of(shares, size, launch),
            launch,
        );
        observer.dispatch_end();
        flow
    }

    /// Starts the workgroup with this index, for the caller to run and then [end](Self::end).
    pub fn start(&mut self, workgroup: u64, observer: &mut dyn Observer) -> Group<'a> {
        self.start_all(workgroup..workgroup + 1, observer)
    }

    /// Takes back a group whose batches have all ended.
    pub fn end(&mut self, group: Group<'a>, observer: &mut dyn Observer) {
        observer.workgroup_end(group.workgroup);
        self.idle.push(group);
    }

    fn start_all(&mut self, workgroups: Range<u64>, observer: &mut dyn Observer) -> Group<'a> {
        let code = self.code;
        let launch = self.launch;
        let shape = self.code.shape;
        let workgroup = Workgroup {
            index: workgroups.start,
            id: launch.workgroup_id(workgroups.start),
        };
        let mut group = self.idle.pop().unwrap_or_else(|| {
            let batch = |n: usize| (Batch::new(code, launch, n * shape.pitch), State::Ready);
            let shared =
                vec![0; shape.workgroups_per_batch * launch.placement.workgroup_bytes as usize];
            Group {
                batches: (0..shape.batches_per_workgroup).map(batch).collect(),
                shared,
                workgroup,
                arrivals: Vec::new(),
            }
        });
        group.workgroup = workgroup;
        group.shared.fill(0);
        observer.workgroup_start(workgroup);
        for (batch, state) in &mut group.batches {
            batch.restart(workgroups.clone());
            *state = State::Ready;
            observer.invocations_start(workgroup, invocations(batch));
        }
        group
    }
}

impl<'a> Turns for (&mut Worker<'a>, &mut (dyn Observer + '_)) {
    type Group = Group<'a>;

    fn start(&mut self, workgroups: Range<u64>) -> Group<'a> {
        self.0.start_all(workgroups, self.1)
    }

    fn advance(&mut self, group: &mut Group<'a>) -> std::ops::ControlFlow<(), bool> {
        group.advance(&self.0.order, self.1)
    }

    fn end(&mut self, group: Group<'a>) {
        self.0.end(group, self.1);
    }
}

fn invocations(batch: &Batch<'_>) -> Range<u32> {
    batch.first as u32
        ..batch
            .code
            .program()
            .invocations()
            .min((batch.first + batch.code.shape.pitch) as u32)
}

impl Group<'_> {
    /// The state of each batch.
    pub fn states(&self) -> impl Iterator<Item = State> + Clone {
        self.batches.iter().map(|batch| batch.1)
    }

    /// Runs a batch, if it is ready, until it ends, reaches a barrier, gives up its turn or is stopped by the observer.
    /// The caller sets the [`FloatMode`].
    pub fn resume(&mut self, batch: usize, observer: &mut dyn Observer) -> Flow {
        let Some((batch, state @ State::Ready)) = self.batches.get_mut(batch) else {
            return Flow::Continue(());
        };
        std::mem::swap(&mut batch.shared, &mut self.shared);
        let outcome = turn(batch, self.workgroup, &mut self.arrivals, observer);
        std::mem::swap(&mut batch.shared, &mut self.shared);
        *state = outcome?;
        if *state == State::Ended {
            observer.invocations_end(self.workgroup, invocations(batch));
        }
        Flow::Continue(())
    }

    /// Once no batch is ready, lets those at a barrier go on. In a checked program it breaks if the barrier diverges.
    pub fn pass_barrier(&mut self, observer: &mut dyn Observer) -> Flow {
        if let Some(first) = self.arrivals.first() {
            let program = self.batches[0].0.code.program();
            let (Kind::Barrier(barrier), true) = (
                program.code()[first.at].kind,
                first.count == program.invocations(),
            ) else {
                observer.barrier_diverged(self.workgroup, &self.arrivals);
                return Flow::Break(());
            };
            observer.barrier_passed(self.workgroup, barrier);
            self.arrivals.clear();
        }
        self.batches
            .iter_mut()
            .filter(|batch| batch.1 == State::AtBarrier)
            .for_each(|batch| batch.1 = State::Ready);
        Flow::Continue(())
    }

    /// What an invocation of its first workgroup would read from memory now.
    pub fn read(
        &self,
        space: Space,
        allocation: u32,
        offset: u64,
        width: Width,
        invocation: u32,
    ) -> Option<u64> {
        let (batch, _) = self
            .batches
            .iter()
            .find(|(batch, _)| invocations(batch).contains(&invocation))?;
        match batch.launch.allocation(space, allocation) {
            Allocation::Workgroup { start, len } => {
                Memory::read_only(&self.shared[start as usize..][..len as usize])
                    .load(offset, width)
            }
            other => batch.read(other, invocation as usize - batch.first, offset, width),
        }
    }

    /// Runs until all have ended, which it returns, or until some are waiting.
    fn advance(
        &mut self,
        order: &[usize],
        observer: &mut dyn Observer,
    ) -> std::ops::ControlFlow<(), bool> {
        loop {
            order
                .iter()
                .try_for_each(|&batch| self.resume(batch, observer))?;
            let [ready, at_barrier] =
                [State::Ready, State::AtBarrier].map(|state| self.states().any(|it| it == state));
            if !ready {
                self.pass_barrier(observer)?;
            }
            if ready || !at_barrier {
                return std::ops::ControlFlow::Continue(!ready);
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
        let code = batch.code;
        let kind = batch.stmt(inst).kind;
        let lanes = match kind {
            Kind::Repeat => return go_on(State::Ready),
            Kind::Barrier(_) if !code.program().is_checked() => return go_on(State::AtBarrier),
            Kind::Event(_) => chosen(batch, inst),
            Kind::Barrier(_) | Kind::Print(_) => batch.active.mask,
            _ => chosen(
                batch,
                &Inst {
                    args: [inst.args[Access::GUARD]; 5],
                    ..*inst
                },
            ),
        };
        let step = Step {
            batch,
            at: inst.at as usize,
            registers: &code.operands[inst.index as usize],
            lanes,
            workgroup,
        };
        match kind {
            Kind::Event(Event::Instruction) => observer.instruction(&step)?,
            Kind::Event(event) => observer.event(&step, event)?,
            Kind::Print(format) => print(&step, format),
            Kind::Barrier(
                barrier @ Barrier {
                    execution: Scope::Workgroup,
                    ..
                },
            ) => {
                observer.barrier(&step, barrier)?;
                arrive(&step, arrivals);
                if batch.is_all_active() {
                    return go_on(State::AtBarrier);
                }
                // The others can never join these, but where they end up is part of the report.
                (batch.active, batch.next) = (Lanes::default(), inst.target as usize);
            }
            Kind::Barrier(barrier) => observer.barrier(&step, barrier)?,
            _ if lanes == Mask::default() => {}
            _ => kind
                .access()
                .map_or(Flow::Continue(()), |access| observer.access(&step, access))?,
        }
    }
    go_on(State::Ended)
}

fn arrive(step: &Step<'_>, arrivals: &mut Vec<Arrival>) {
    let first = step.invocations().next().unwrap_or(0);
    let count = step.count();
    let iterations = Vec::from_iter((0..step.stmt().args.len()).map(|n| step.operand(n, first)));
    match arrivals
        .iter_mut()
        .find(|it| it.at == step.at && it.iterations == iterations)
    {
        Some(same) => (same.first, same.count) = (same.first.min(first), same.count + count),
        None => arrivals.push(Arrival {
            at: step.at,
            site: step.stmt().site,
            iterations,
            first,
            count,
        }),
    }
}

fn print(step: &Step<'_>, format: u32) {
    let Some(sink) = step.launch().print else {
        return;
    };
    for lane in lanes_of(&step.lanes) {
        let bits = Vec::from_iter(
            (0..step.registers.len()).map(|n| step.operand(n, (step.batch.first + lane) as u32)),
        );
        sink(&format_message(
            &step.program().formats()[format as usize],
            &bits,
        ));
    }
}

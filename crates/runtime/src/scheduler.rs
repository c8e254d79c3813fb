//! Decides what one thread runs next, for every engine and for the debugger.
//!
//! A *group* is a workgroup that is under way, or several small ones that an engine has packed
//! together. It is made of *batches*, each of which the engine runs as a unit. Scheduling is
//! cooperative and round-robin at both levels:
//!
//! - A group's batches each run to the next barrier, and when none can run the barrier is passed.
//! - A loop that may be waiting for another batch or workgroup yields at each iteration. Once the
//!   groups have only yielded for a long time, another workgroup starts beside them, since it may
//!   be the one that they wait for. A shader with no such loop has one group at a time.
//!
//! Invariant: pausing and resuming changes nothing in the order of what runs.

use std::ops::ControlFlow::{self, Break, Continue};
use std::ops::Range;

use crate::{FloatMode, Flow, Launch, Observer, Workgroup};

/// How many turns the groups take with none of them ending, before another starts.
const PATIENCE: usize = 256;
/// With more groups than this under way a whole round counts as one turn, so that a loop that is
/// only long, and not waiting, does not start every workgroup.
const MANY_GROUPS: usize = 64;

/// What a batch can do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BatchState {
    /// It can run.
    Ready,
    /// It waits for the rest of its workgroup.
    AtBarrier,
    /// It has ended.
    Ended,
}

/// A way to run a lane program, for one launch on one thread.
pub trait Engine {
    /// The registers and the memory of a group. It is used again for later workgroups.
    type Group;

    /// The dispatch that it runs.
    fn launch(&self) -> &Launch<'_>;

    /// The most workgroups that are packed into a group.
    fn workgroups_per_group(&self) -> u64;

    /// How many batches a group has.
    fn batches_per_group(&self) -> usize;

    /// Allocates a group.
    fn new_group(&self) -> Self::Group;

    /// Puts a group at the start of the workgroups with these indices.
    fn start(&self, group: &mut Self::Group, workgroups: Range<u64>);

    /// Runs a batch that is ready until it ends, reaches a barrier or yields, and returns its new
    /// state. It breaks if the observer does, and the batch then goes on from there the next time.
    fn resume(
        &self,
        group: &mut Self::Group,
        batch: usize,
        observer: &mut dyn Observer,
    ) -> ControlFlow<(), BatchState>;

    /// Called when no batch is ready, before those at a barrier go on. It breaks if it finds that
    /// the workgroup's invocations did not all reach the same barrier.
    fn pass_barrier(&self, group: &mut Self::Group, observer: &mut dyn Observer) -> Flow;
}

/// Why a scheduler has returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// It has run all that it was given.
    Finished,
    /// The observer broke. Running the scheduler again goes on from there.
    Paused,
    /// A workgroup's invocations did not all reach the same barrier, so it cannot go on.
    Diverged,
    /// The launch was cancelled.
    Cancelled,
}

/// The batch that a debugger is following, which runs before all others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Focus {
    /// Its workgroup's index.
    pub workgroup: u64,
    /// Its number within the workgroup.
    pub batch: usize,
}

/// A group, and how far its batches have come.
struct Task<G> {
    group: G,
    /// The index of the first of its workgroups. The id takes divisions, so it is worked out at
    /// each hook, where that costs nothing if no one is observing.
    workgroup: u64,
    states: Vec<BatchState>,
    /// The place in the order of batches at which it goes on.
    cursor: usize,
}

/// How a group's turn came to its end.
#[derive(Clone, Copy, PartialEq, Eq)]
enum TurnEnd {
    Ended,
    Yielded,
}

/// One pass over the groups that are under way.
#[derive(Default)]
struct Round {
    /// How many groups there were when it began.
    groups: usize,
    /// The position of the group in focus.
    focus: Option<usize>,
    /// How many turns it has had.
    taken: usize,
}

impl Round {
    /// The position of the group whose turn it is, unless the round is over.
    #[inline]
    fn current(&self) -> Option<usize> {
        let position = match self.focus {
            Some(focus) => nth_with_first(self.taken, focus),
            // The oldest group has as many turns as the rest together, so that if all of them wait
            // for ever it soon meets the step limit.
            None => (self.taken + 1).saturating_sub(self.groups),
        };
        (position < self.groups).then_some(position)
    }
}

/// The `n`th of the numbers from zero, when `first` is moved to the front.
#[inline]
fn nth_with_first(n: usize, first: usize) -> usize {
    if n == 0 {
        first
    } else if n <= first {
        n - 1
    } else {
        n
    }
}

/// Runs workgroups on one thread.
pub struct Scheduler<E: Engine> {
    engine: E,
    /// The groups that are under way, from the oldest, followed by spare ones.
    tasks: Vec<Task<E::Group>>,
    /// How many of `tasks` are under way.
    running: usize,
    /// The workgroups of the last share that have not started yet.
    unstarted: Range<u64>,
    batch_order: Vec<usize>,
    focus: Option<Focus>,
    round: Round,
    /// The turns since a group last started or ended.
    fruitless_turns: usize,
}

impl<E: Engine> Scheduler<E> {
    /// A scheduler with nothing under way, which runs a group's batches in ascending order.
    pub fn new(engine: E) -> Self {
        Self {
            batch_order: (0..engine.batches_per_group()).collect(),
            engine,
            tasks: Vec::new(),
            running: 0,
            unstarted: 0..0,
            focus: None,
            round: Round::default(),
            fruitless_turns: 0,
        }
    }

    /// How many batches a group has.
    pub fn batches(&self) -> usize {
        self.batch_order.len()
    }

    /// Sets the order in which a group's batches run, which must name each of them once.
    pub fn set_batch_order(&mut self, order: Vec<usize>) {
        assert_eq!(order.len(), self.batches());
        self.batch_order = order;
    }

    /// Makes a batch the next to run, and the first in each later round.
    pub fn set_focus(&mut self, focus: Option<Focus>) {
        self.focus = focus;
        self.round = Round::default();
        for task in &mut self.tasks {
            task.cursor = 0;
        }
    }

    /// The first workgroup of each group that is under way, from the oldest.
    pub fn running(&self) -> impl Iterator<Item = u64> {
        let tasks = &self.tasks[..self.running];
        tasks.iter().map(|task| task.workgroup)
    }

    /// The state of each batch of a workgroup that is under way.
    pub fn states(&self, workgroup: u64) -> Option<&[BatchState]> {
        Some(&self.tasks[self.position(workgroup)?].states)
    }

    /// The engine's state for a workgroup that is under way.
    pub fn group(&self, workgroup: u64) -> Option<&E::Group> {
        Some(&self.tasks[self.position(workgroup)?].group)
    }

    fn position(&self, workgroup: u64) -> Option<usize> {
        self.running().position(|index| index == workgroup)
    }

    /// As [`run`](Self::run), and tells the observer when the dispatch starts and ends.
    pub fn run_dispatch(
        &mut self,
        shares: &mut dyn Iterator<Item = Range<u64>>,
        observer: &mut impl Observer,
    ) -> Stop {
        observer.dispatch_start(self.engine.launch());
        let stop = self.run(shares, observer);
        observer.dispatch_end();
        stop
    }

    /// Runs what is under way, and then the workgroups with the indices in `shares`. It takes the
    /// next share only when it needs more work, so several threads can draw from one queue.
    pub fn run(
        &mut self,
        shares: &mut dyn Iterator<Item = Range<u64>>,
        observer: &mut impl Observer,
    ) -> Stop {
        let _mode = FloatMode::standard();
        loop {
            if let Break(stop) = self.finish_round(observer) {
                return stop;
            }
            if self.engine.launch().is_cancelled() {
                return Stop::Cancelled;
            }
            if self.running == 0 || self.fruitless_turns >= PATIENCE {
                match self.next_workgroups(shares) {
                    Some(workgroups) => self.start_group(workgroups, observer),
                    None if self.running == 0 => return Stop::Finished,
                    // What the groups wait for can now only come from another thread.
                    None => std::thread::yield_now(),
                }
                self.fruitless_turns = 0;
            }
            self.begin_round();
        }
    }

    /// Starts a workgroup out of turn. The shares that are given later must leave it out.
    pub fn start(&mut self, workgroup: u64, observer: &mut impl Observer) {
        let _mode = FloatMode::standard();
        self.start_group(workgroup..workgroup + 1, observer);
    }

    /// Gives a turn to one workgroup alone: it runs until it ends, or until some of it yields.
    pub fn run_workgroup(&mut self, workgroup: u64, observer: &mut impl Observer) -> Stop {
        let _mode = FloatMode::standard();
        let Some(position) = self.position(workgroup) else {
            return Stop::Finished;
        };
        self.round = Round::default();
        let stop = self.take_turn(position, observer).break_value();
        stop.unwrap_or(Stop::Finished)
    }

    /// The workgroups for the next group.
    #[inline]
    fn next_workgroups(
        &mut self,
        shares: &mut dyn Iterator<Item = Range<u64>>,
    ) -> Option<Range<u64>> {
        while self.unstarted.is_empty() {
            self.unstarted = shares.next()?;
        }
        let start = self.unstarted.start;
        let end = (start + self.engine.workgroups_per_group()).min(self.unstarted.end);
        self.unstarted.start = end;
        Some(start..end)
    }

    #[inline]
    fn start_group(&mut self, workgroups: Range<u64>, observer: &mut impl Observer) {
        let workgroup = workgroups.start;
        if self.running == self.tasks.len() {
            self.tasks.push(Task {
                group: self.engine.new_group(),
                workgroup,
                states: vec![BatchState::Ready; self.batches()],
                cursor: 0,
            });
        }
        let task = &mut self.tasks[self.running];
        self.running += 1;
        task.workgroup = workgroup;
        task.states.fill(BatchState::Ready);
        observer.workgroup_start(Workgroup::new(self.engine.launch(), workgroup));
        self.engine.start(&mut task.group, workgroups);
    }

    #[inline]
    fn begin_round(&mut self) {
        self.round = Round {
            groups: self.running,
            focus: self.focus.and_then(|focus| self.position(focus.workgroup)),
            taken: 0,
        };
        self.fruitless_turns += if self.running <= MANY_GROUPS {
            self.running
        } else {
            1
        };
    }

    #[inline]
    fn finish_round(&mut self, observer: &mut impl Observer) -> ControlFlow<Stop> {
        while let Some(position) = self.round.current() {
            // Groups that end during the round leave its last positions empty.
            if position < self.running {
                self.take_turn(position, observer)?;
            }
            self.round.taken += 1;
        }
        Continue(())
    }

    /// Gives a group its turn, and makes it a spare one if it ends.
    #[inline]
    fn take_turn(&mut self, position: usize, observer: &mut impl Observer) -> ControlFlow<Stop> {
        if self.advance(position, observer)? == TurnEnd::Ended {
            let workgroup = self.tasks[position].workgroup;
            observer.workgroup_end(Workgroup::new(self.engine.launch(), workgroup));
            if position + 1 < self.running {
                self.tasks[position..self.running].rotate_left(1);
            }
            self.running -= 1;
            self.fruitless_turns = 0;
        }
        Continue(())
    }

    /// Runs a group from barrier to barrier, until it ends or some of its batches yield.
    #[inline]
    fn advance(
        &mut self,
        position: usize,
        observer: &mut impl Observer,
    ) -> ControlFlow<Stop, TurnEnd> {
        loop {
            self.run_batches(position, observer)?;
            let task = &mut self.tasks[position];
            if task.states.contains(&BatchState::Ready) {
                return Continue(TurnEnd::Yielded);
            }
            self.engine
                .pass_barrier(&mut task.group, observer)
                .map_break(|()| Stop::Diverged)?;
            if !task.states.contains(&BatchState::AtBarrier) {
                return Continue(TurnEnd::Ended);
            }
            for state in &mut task.states {
                if *state == BatchState::AtBarrier {
                    *state = BatchState::Ready;
                }
            }
        }
    }

    /// Resumes once each batch of a group that is ready.
    #[inline]
    fn run_batches(&mut self, position: usize, observer: &mut impl Observer) -> ControlFlow<Stop> {
        let task = &mut self.tasks[position];
        let focus = self.focus.filter(|focus| focus.workgroup == task.workgroup);
        while task.cursor < self.batch_order.len() {
            let batch = match focus {
                Some(focus) => nth_with_first(task.cursor, focus.batch),
                None => self.batch_order[task.cursor],
            };
            if task.states[batch] != BatchState::Ready {
                task.cursor += 1;
                continue;
            }
            let state = self
                .engine
                .resume(&mut task.group, batch, observer)
                .map_break(|()| Stop::Paused)?;
            task.states[batch] = state;
            task.cursor += 1;
            let workgroup = Workgroup::new(self.engine.launch(), task.workgroup);
            observer
                .turn_end(workgroup, batch, state)
                .map_break(|()| Stop::Paused)?;
        }
        task.cursor = 0;
        Continue(())
    }
}

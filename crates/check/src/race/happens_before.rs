//! The happens-before relation of one workgroup, for one class of storage: how barriers and atomics
//! pass vector clocks from one invocation to another.
//!
//! Synchronisation takes three steps, which may be one instruction or three:
//!
//! 1. A *release* takes a snapshot of the invocation's clocks and of its own time.
//! 2. A control barrier, or an atomic write that another invocation reads, *carries* the snapshot.
//!    In between, it waits at the atomic's location, in the clocks of the *release sequence* there.
//! 3. The snapshot is *pending* at the receiver until an *acquire* joins it into its clocks.
//!
//! ```text
//! A: data = 1;
//!    memoryBarrier(Release);     A's snapshot has A's own time
//!    atomicStore(flag, 1);       the sequence at `flag` takes the snapshot
//! B: atomicLoad(flag) == 1;      the snapshot is pending at B
//!    memoryBarrier(Acquire);     B's clock for A reaches the time of `data = 1`
//! ```
//!
//! Snapshots, sequences and what is pending are all kept for each [`Level`]. A snapshot moves at a
//! level only if every scope on its way is at least that wide, so it reaches just those invocations
//! that are in each other's scopes.

use std::ops::Range;

use rustc_hash::FxHashMap;
use spirula_lanes::{Barrier, Scope};
use spirula_spec::MemorySemantics;

use super::clock_set::ClockSet;
use super::rules::{
    Agent, Agents, DEVICE, Effect, LEVELS, Level, Needs, SUBGROUP, StorageRules, WORKGROUP,
};
use super::run_length::RunLengthArray;
use super::vector_clock::Time;

/// What an invocation had acquired and done when it released.
#[derive(Clone, Default, PartialEq)]
struct Snapshot {
    clocks: ClockSet,
    /// Its own time, or 0 if it passes on only what it had acquired.
    time: Time,
    /// When it had last made its own writes available at each level.
    made_available: [Time; LEVELS],
}

/// One invocation's part in the relation.
#[derive(Clone, Default, PartialEq)]
struct InvocationState {
    /// What happens before its next access.
    clocks: ClockSet,
    /// When it last made its own writes available at each level.
    made_available: [Time; LEVELS],
    /// The snapshot of its last release barrier at each level, which has yet to be carried.
    released: [Option<Snapshot>; LEVELS],
    /// What has been carried to it at each level, and has yet to be acquired.
    pending: [ClockSet; LEVELS],
}

impl InvocationState {
    fn snapshot(&self, now: Time) -> Snapshot {
        Snapshot {
            clocks: self.clocks.clone(),
            time: now,
            made_available: self.made_available,
        }
    }

    /// Acquires what is pending at the levels below `end`.
    fn acquire(&mut self, end: Level) {
        for pending in &mut self.pending[..end] {
            self.clocks.join(&std::mem::take(pending));
        }
    }

    fn release(&mut self, levels: Range<Level>, now: Time) {
        for level in levels {
            self.released[level] = Some(self.snapshot(now));
        }
    }

    fn make_available(&mut self, levels: Range<Level>, now: Time) {
        for level in levels {
            self.clocks.make_available(level);
            self.made_available[level] = now;
        }
    }

    fn make_visible(&mut self, levels: Range<Level>) {
        for level in levels {
            self.clocks.make_visible(level);
        }
    }
}

/// The bytes that an atomic is on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct AtomicLocation {
    /// The memory's index.
    pub memory: u32,
    pub offset: u32,
}

/// What one invocation's atomic did.
#[derive(Clone, Copy)]
pub(super) struct Atomic {
    /// The invocation's local index.
    pub local: u32,
    pub location: AtomicLocation,
    /// How far it carries: its scope, as far as its memory is shared.
    pub scope: Scope,
    /// Its scope as the shader gives it, which is where it makes writes available or visible.
    pub declared_scope: Scope,
    pub semantics: MemorySemantics,
    pub reads: bool,
    pub writes: bool,
}

/// What release sequences carry from one workgroup to another.
#[derive(Default)]
pub(super) struct DeviceSequences {
    pub clocks: FxHashMap<AtomicLocation, ClockSet>,
    /// Set once those have become too much to keep. From then on every atomic read finds this.
    pub everything: Option<ClockSet>,
}

/// Names what a release sequence carries within a workgroup, or within one of its subgroups.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct LocalSequence {
    location: AtomicLocation,
    subgroup: Option<u32>,
}

/// The relation, as far as it concerns one workgroup's invocations.
pub(super) struct HappensBefore {
    rules: StorageRules,
    agents: Agents,
    first_agent: Agent,
    /// By local index.
    invocations: RunLengthArray<InvocationState>,
    sequences: FxHashMap<LocalSequence, ClockSet>,
    /// The workgroup's non-private accesses up to this time are ordered before all that it does
    /// from now on. In most shaders this one number stands for all the vector clocks.
    pub settled: Time,
    /// Whether anything has come to the workgroup through an atomic.
    pub has_atomic_edges: bool,
}

impl HappensBefore {
    pub fn new(rules: StorageRules, agents: Agents) -> Self {
        Self {
            rules,
            agents,
            first_agent: 0,
            invocations: RunLengthArray::new(agents.per_workgroup),
            sequences: FxHashMap::default(),
            settled: 0,
            has_atomic_edges: false,
        }
    }

    /// Starts again, for another workgroup.
    pub fn start_workgroup(&mut self, index: u64) {
        self.first_agent = self.agents.first_of(index);
        self.settle(0);
    }

    /// Replaces all the clocks by the fact that the accesses up to `time` are ordered.
    fn settle(&mut self, time: Time) {
        self.settled = time;
        self.has_atomic_edges = false;
        self.invocations.reset();
        self.forget_sequences();
    }

    pub fn forget_sequences(&mut self) {
        if !self.sequences.is_empty() {
            self.sequences = FxHashMap::default();
        }
    }

    pub fn sequence_count(&self) -> usize {
        self.sequences.len()
    }

    /// The time up to which the accesses of `agent` happen before the next of the invocation
    /// `local`, with what `needs` asks for in between. `common_scope` holds both.
    pub fn clock(&self, local: u32, agent: Agent, needs: Needs, common_scope: Scope) -> Time {
        let clocks = &self.invocations.get(local).clocks;
        let time = clocks.get(needs, self.rules.level(common_scope), agent);
        match common_scope {
            Scope::Device => time,
            _ => time.max(self.settled),
        }
    }

    /// The clocks that others at a level get from a snapshot which each of `locals` has taken.
    fn message(&self, snapshot: &Snapshot, locals: Range<u32>, level: Level) -> ClockSet {
        let mut message = snapshot.clocks.clone();
        if snapshot.time > 0 {
            // The local indices past the last are unused. With them, a whole workgroup is one
            // entry of a vector clock.
            let end = if locals.end == self.agents.per_workgroup {
                1 << self.agents.local_bits
            } else {
                locals.end
            };
            let senders =
                self.first_agent + u64::from(locals.start)..self.first_agent + u64::from(end);
            let own = ClockSet::of(senders, snapshot.time, snapshot.made_available, self.agents);
            message.join(&own);
        }
        message.without_visibility_up_to(level)
    }

    /// Makes all that the invocations of `team` have released at a level pending at each of them,
    /// and returns that.
    fn exchange(&mut self, team: &[Range<u32>], level: Level) -> ClockSet {
        let mut exchanged = ClockSet::default();
        for run in team {
            for (locals, state) in self.invocations.runs(run.clone()) {
                if let Some(snapshot) = &state.released[level] {
                    exchanged.join(&self.message(snapshot, locals, level));
                }
            }
        }
        if !exchanged.is_empty() {
            self.update(team, |state| state.pending[level].join(&exchanged));
        }
        exchanged
    }

    fn update(&mut self, team: &[Range<u32>], mut change: impl FnMut(&mut InvocationState)) {
        for run in team {
            self.invocations.update(run.clone(), &mut change);
        }
    }

    /// The invocations of `team` pass a barrier. They are all of the workgroup, or some of one
    /// subgroup, or any at all if it is only a memory barrier.
    pub fn barrier(&mut self, barrier: Barrier, team: &[Range<u32>], now: Time) {
        let rules = self.rules;
        if !rules.is_tracked() {
            return;
        }
        let effect = rules.barrier_effect(barrier.semantics);
        let memory_levels = rules.levels(barrier.memory);
        let is_whole_workgroup = barrier.execution == Scope::Workgroup;

        // The usual barrier orders everything that the workgroup has done. If nothing can come from
        // other workgroups, no clock is needed to say so.
        let orders_everything = is_whole_workgroup
            && effect.releases
            && effect.acquires
            && effect.meets(rules.needs)
            && memory_levels.contains(&WORKGROUP);
        if orders_everything && rules.widest < Scope::Device {
            return self.settle(now);
        }

        let carried_levels = rules.levels(barrier.execution);
        let mut acquired_end = 0;
        if effect.acquires {
            acquired_end = memory_levels.end;
        }
        if rules.is_legacy {
            // In the legacy models a control barrier acquires whatever it carries.
            acquired_end = acquired_end.max(carried_levels.end);
        }

        // Release. A barrier that also acquires does that first, and so passes on what it acquires.
        if effect.releases {
            self.update(team, |state| {
                if effect.makes_available {
                    state.make_available(memory_levels.clone(), now);
                }
                state.acquire(acquired_end);
                state.release(memory_levels.clone(), now);
            });
        }

        // Carry.
        let mut sent_to_all = ClockSet::default();
        if is_whole_workgroup {
            if carried_levels.contains(&SUBGROUP) {
                for subgroup in self.agents.subgroups() {
                    self.exchange(std::slice::from_ref(&subgroup), SUBGROUP);
                }
            }
            sent_to_all = self.exchange(team, WORKGROUP);
        } else if carried_levels.contains(&SUBGROUP) {
            self.exchange(team, SUBGROUP);
        }

        // Acquire, and add that to the snapshots for a later atomic to carry further.
        if acquired_end > 0 {
            self.update(team, |state| {
                state.acquire(acquired_end);
                if effect.releases {
                    state.release(memory_levels.clone(), now);
                }
                if effect.makes_visible {
                    state.make_visible(memory_levels.clone());
                }
                if is_whole_workgroup {
                    // Everyone whom these snapshots could reach has acquired them now.
                    state.released[..acquired_end.min(DEVICE)].fill(None);
                }
            });
        }

        // What all have now acquired from all is settled.
        if acquired_end > WORKGROUP && (effect.makes_visible || !rules.needs.visible) {
            let clock = sent_to_all.layer(rules.needs.of_writer(), WORKGROUP);
            let time = clock.get_common(self.first_agent, self.agents.local_bits);
            self.settled = self.settled.max(time.min(now));
        }
    }

    /// Whether an atomic could change nothing here, whichever invocation makes it. That holds for
    /// the relaxed counters and histograms of most shaders.
    pub fn can_ignore(
        &self,
        scope: Scope,
        semantics: MemorySemantics,
        reads: bool,
        device: &DeviceSequences,
    ) -> bool {
        if !self.rules.is_tracked() {
            return true;
        }
        let mut levels = self.rules.levels(scope);
        let effect = self.rules.effect(semantics);
        // A store ends the sequence at its location, whatever its scope is.
        let reaches_device = !reads || levels.contains(&DEVICE);
        let meets_no_sequence = self.sequences.is_empty()
            && device.everything.is_none()
            && (device.clocks.is_empty() || !reaches_device);
        let has_no_snapshot =
            |state: &InvocationState| levels.all(|level| state.released[level].is_none());
        meets_no_sequence
            && !effect.releases
            && !effect.makes_visible
            && self.invocations.common().is_some_and(has_no_snapshot)
    }

    pub fn atomic(&mut self, atomic: Atomic, device: &mut DeviceSequences, now: Time) {
        let effect = self.rules.effect(atomic.semantics);
        // The state is changed in a copy, so that its run is only split if it does change.
        let mut state = self.invocations.get(atomic.local).clone();
        if atomic.reads {
            self.read_sequence(atomic, effect, &mut state, device);
        } else {
            self.end_sequence(atomic.location, device);
        }
        if atomic.writes {
            self.extend_sequence(atomic, effect, &mut state, device, now);
        }
        if state != *self.invocations.get(atomic.local) {
            let only_this = atomic.local..atomic.local + 1;
            self.invocations
                .update(only_this, |old| *old = std::mem::take(&mut state));
        }
    }

    fn local_sequence(&self, atomic: Atomic, level: Level) -> LocalSequence {
        LocalSequence {
            location: atomic.location,
            subgroup: (level == SUBGROUP).then(|| atomic.local / self.agents.subgroup_size),
        }
    }

    /// An atomic read receives what the release sequence at its location carries.
    fn read_sequence(
        &mut self,
        atomic: Atomic,
        effect: Effect,
        state: &mut InvocationState,
        device: &DeviceSequences,
    ) {
        let rules = self.rules;
        for level in rules.levels(atomic.scope) {
            let sequence = match level {
                DEVICE => device.clocks.get(&atomic.location),
                _ => self.sequences.get(&self.local_sequence(atomic, level)),
            };
            let Some(received) = device.everything.as_ref().or(sequence) else {
                continue;
            };
            self.has_atomic_edges = true;
            if rules.is_legacy {
                // In the legacy models every atomic read acquires, and a later control barrier
                // passes that on to the workgroup.
                state.clocks.join(received);
                for narrower in rules.narrowest..=level.min(WORKGROUP) {
                    let snapshot = state.released[narrower].get_or_insert_default();
                    snapshot.clocks.join(received);
                }
            } else if effect.acquires {
                state.clocks.join(received);
            } else {
                state.pending[level].join(received);
            }
        }
        if effect.acquires && effect.makes_visible {
            state.make_visible(rules.levels(atomic.declared_scope));
        }
    }

    /// An atomic store, unlike a read-modify-write, ends the release sequence at its location.
    fn end_sequence(&mut self, location: AtomicLocation, device: &mut DeviceSequences) {
        device.clocks.remove(&location);
        let subgroup_count = match self.rules.narrowest {
            SUBGROUP => self.agents.subgroups().count() as u32,
            _ => 0,
        };
        for subgroup in (0..subgroup_count).map(Some).chain([None]) {
            self.sequences.remove(&LocalSequence { location, subgroup });
        }
    }

    /// An atomic write adds its own release to the sequence at its location, or else that of the
    /// invocation's last release barrier.
    fn extend_sequence(
        &mut self,
        atomic: Atomic,
        effect: Effect,
        state: &mut InvocationState,
        device: &mut DeviceSequences,
        now: Time,
    ) {
        if effect.releases && effect.makes_available {
            state.make_available(self.rules.levels(atomic.declared_scope), now);
        }
        if device.everything.is_some() {
            return;
        }
        let own_snapshot = effect.releases.then(|| state.snapshot(now));
        for level in self.rules.levels(atomic.scope) {
            let Some(snapshot) = own_snapshot.as_ref().or(state.released[level].as_ref()) else {
                continue;
            };
            let message = self.message(snapshot, atomic.local..atomic.local + 1, level);
            let sequence = match level {
                DEVICE => device.clocks.entry(atomic.location).or_default(),
                _ => {
                    let key = self.local_sequence(atomic, level);
                    self.sequences.entry(key).or_default()
                }
            };
            sequence.join(&message);
        }
    }
}

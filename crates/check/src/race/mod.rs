//! The data race detector. It goes by *happens-before* in Vulkan's memory model, and so finds a
//! race even if this run's schedule happened to give the right result.
//!
//! # Method
//!
//! Each workgroup has a logical clock, which ticks after each barrier and each releasing atomic. An
//! access is stamped with an *epoch*: its invocation (the memory model's *agent*), the time on its
//! workgroup's clock, and its statement ([`epoch`]).
//!
//! Each invocation has a *vector clock*, which says for every other invocation up to what time its
//! accesses happen before this one's next ([`vector_clock`]). Barriers and atomics pass vector
//! clocks on ([`happens_before`]), until the clocks outgrow their budget ([`atomics`]).
//!
//! *Shadow memory* keeps the epochs of a few recent accesses to each few bytes ([`shadow`]). For
//! each new access:
//!
//! 1. [`conflicts`] finds the epochs in its shadow cell that it could race with, and records its
//!    own. Nearly every pair is dismissed by two comparisons: it is one invocation's, or a barrier
//!    of the whole workgroup has *settled* the earlier access.
//! 2. [`location_order`] takes each pair that is left. It is a race unless the new access's vector
//!    clock has reached the earlier epoch, and the memory model's further conditions hold: both
//!    accesses are non-private, and a write was made available and then visible ([`clock_set`]).
//!
//! Before the dispatch, [`analysis`] finds the memory on which no two accesses could race, such as
//! a buffer that is only read. That gets no shadow memory. [`memories`] finds the descriptors and
//! addresses that reach the same bytes, and so must share theirs.
//!
//! # Terms
//!
//! - A *class of storage* is workgroup memory, buffers or images.
//! - A *level* is one of the scopes that hold several invocations: a subgroup, a workgroup or the
//!   device. [`rules`] says at which levels, and for which classes, an instruction takes effect.
//! - A *private* access is one that lacks the memory model's `NonPrivatePointer`, so that barriers
//!   and atomics do not order it. It has nothing to do with the `Private` storage class.
//! - The *legacy* models are GLSL450 and Simple, which came before Vulkan's.
//! - A *site* here is a statement that accesses shared memory, by its number in [`analysis`].
//!
//! # An example
//!
//! ```text
//!                                  time   shadow cell of tile[0]      B's clock for A
//! A: tile[0] = 1;                  1      write A@1                   0
//! both: barrier();                 1 -> 2                             1
//! B: x = tile[0];                  2      write A@1, read B@2         1
//! A: tile[0] = 2;                  2      write A@2
//! ```
//!
//! B's read finds the write A@1. Its clock for A is 1, so the write happens before it, and there is
//! no race. A's second write finds the read B@2. A's clock for B is also only 1, from the barrier,
//! so nothing orders the two, and they are reported. Had A's write run first, B's read would have
//! found A@2 and reported the same pair.
//!
//! # What it resembles
//!
//! - DJIT+ (Pozniansky and Schuster, 2003) has a vector clock for each thread and each
//!   synchronisation object, and a time that moves on at each release. So has this; the objects are
//!   the locations of atomics, each of which holds the clock of its *release sequence*.
//! - FastTrack (Flanagan and Freund, 2009) keeps only the epoch of a location's last write, and
//!   tests it against a vector clock with one look-up. So does this. But where FastTrack falls back
//!   to a whole vector clock for concurrent reads, this keeps just two, since a location may have
//!   a million readers.
//! - ThreadSanitizer keeps a fixed number of packed accesses for each granule of memory, and loses
//!   one when another comes. So does this, but it chooses what to keep by the invocations' scopes.
//! - BARRACUDA (Eizenberg and others, 2017), a detector for CUDA, compresses vector clocks by the
//!   hierarchy of GPU threads. Here a subgroup or a workgroup that shares one time is one entry of
//!   a tree, and neighbouring invocations share one state ([`run_length`]).
//!
//! The rest comes from Vulkan's model. A barrier orders only the classes of storage that it names,
//! so each class has a happens-before relation of its own. Synchronisation reaches only as far as
//! its scope. And happens-before alone does not make a write visible.
//!
//! # What it can miss
//!
//! Where it is not exact it misses a race, and never invents one. It can miss:
//!
//! - a race with an access that its shadow cell no longer holds, since a cell keeps at most seven;
//! - one that comes of a broken link in a chain of availability or visibility operations, of a
//!   barrier that does not name the storage of the atomic that carries it, or of one invocation's
//!   accesses through two descriptors of one buffer;
//! - any, once shadow memory or the clocks outgrow their budgets, which it then reports.

mod analysis;
mod atomics;
mod clock_set;
mod conflicts;
mod epoch;
mod happens_before;
mod location_order;
mod memories;
mod rules;
mod run_length;
mod shadow;
mod vector_clock;

use std::ops::Range;

use spirula_lanes::{Barrier, Scope};
use spirula_runtime::{Chunk, Step};

use self::analysis::AccessAnalysis;
use self::conflicts::Conflict;
use self::epoch::EpochFormat;
use self::happens_before::{DeviceSequences, HappensBefore};
use self::memories::View;
use self::rules::{Agents, PerStorage};
use self::shadow::ShadowMemory;
use self::vector_clock::Time;
use crate::finding::AccessKind;
use crate::repeats::{Collector, RepeatKey};
use crate::{Finding, FindingKind, Symbolizer};

/// Shadow memory may take this many times the bytes of the buffers that may have races.
const SHADOW_BYTES_PER_BYTE: usize = 7;
/// It may take this many more, and so may that of each running workgroup's own variables.
const SHADOW_BASE_BYTES: usize = 24 << 20;

/// Finds the races of one dispatch.
pub(crate) struct RaceDetector<'a> {
    symbols: Symbolizer<'a>,
    agents: Agents,
    analysis: AccessAnalysis<'a>,
    format: EpochFormat,
    /// The shadow memory of buffers and images.
    shadow: ShadowMemory,
    device_sequences: PerStorage<DeviceSequences>,
    /// The workgroups that are under way. The first is the *current* one, which ran last.
    running: Vec<WorkgroupState>,
    /// The states of workgroups that have ended, whose allocations are used again.
    spare: Vec<WorkgroupState>,
    /// The pairs that the current access has yet to be judged in.
    conflicts: Vec<Conflict>,
    /// The count of joins at which vector clocks have been too much work.
    join_limit: u64,
    /// Whether a race may have been missed for want of room.
    has_dropped_history: bool,
}

/// What is kept for a workgroup while it runs.
struct WorkgroupState {
    index: u64,
    /// Its logical clock: the time that its accesses are stamped with, from 1.
    now: Time,
    /// The time just before its last control barrier.
    last_barrier: Time,
    happens_before: PerStorage<HappensBefore>,
    /// The shadow memory of its own variables.
    shadow: ShadowMemory,
}

/// One statement's access, by some lanes that all go to the same allocation.
#[derive(Clone, Copy)]
struct LaneAccess<'s> {
    step: &'s Step<'s>,
    /// The statement's index in [`AccessAnalysis::sites`].
    site: usize,
    allocation: u32,
    /// Where the allocation lies.
    view: View,
    lanes: Chunk,
}

impl LaneAccess<'_> {
    fn only(self, mask: u32) -> Self {
        Self {
            lanes: self.lanes.only(mask),
            ..self
        }
    }
}

impl<'a> RaceDetector<'a> {
    pub fn new(symbols: Symbolizer<'a>) -> Self {
        let agents = Agents::new(symbols.program, symbols.launch.workgroups());
        let analysis = AccessAnalysis::new(symbols.program, symbols.launch);
        Self {
            symbols,
            agents,
            format: EpochFormat::new(agents, analysis.sites.len()),
            shadow: ShadowMemory::new(SHADOW_BASE_BYTES),
            analysis,
            device_sequences: PerStorage::default(),
            running: Vec::new(),
            spare: Vec::new(),
            conflicts: Vec::new(),
            join_limit: atomics::first_join_limit(),
            has_dropped_history: false,
        }
    }

    pub fn start_workgroup(&mut self, index: u64) {
        let mut workgroup = self.spare.pop().unwrap_or_else(|| WorkgroupState {
            index,
            now: 0,
            last_barrier: 0,
            happens_before: PerStorage::from_fn(|storage| {
                HappensBefore::new(self.analysis.rules[storage], self.agents)
            }),
            shadow: ShadowMemory::new(SHADOW_BASE_BYTES),
        });
        workgroup.index = index;
        workgroup.now = 1;
        workgroup.last_barrier = 0;
        for relation in workgroup.happens_before.iter_mut() {
            relation.start_workgroup(index % Agents::MAX_WORKGROUPS);
        }
        workgroup.shadow.clear();
        self.running.push(workgroup);
    }

    pub fn end_workgroup(&mut self, index: u64) {
        self.make_current(index);
        let workgroup = self.running.swap_remove(0);
        self.has_dropped_history |= workgroup.shadow.has_missed;
        self.spare.push(workgroup);
    }

    /// Puts a workgroup first among those that are under way. Nearly always it is the only one.
    #[inline]
    fn make_current(&mut self, index: u64) -> &mut WorkgroupState {
        let position = self
            .running
            .iter()
            .position(|workgroup| workgroup.index == index)
            .expect("the workgroup has started");
        if position > 0 {
            self.running.swap(0, position);
        }
        &mut self.running[0]
    }

    /// Says so if a race may have been missed for want of room.
    pub fn finish(&self, findings: &mut Collector) {
        if self.has_dropped_history || self.shadow.has_missed {
            let key = RepeatKey::anywhere(FindingKind::HistoryDropped);
            findings.add(key, 1, || Finding::HistoryDropped);
        }
    }

    /// All of a workgroup passes a control barrier.
    pub fn workgroup_barrier(&mut self, index: u64, barrier: Barrier) {
        let everyone = 0..self.agents.per_workgroup;
        let workgroup = self.make_current(index);
        for relation in workgroup.happens_before.iter_mut() {
            relation.barrier(barrier, std::slice::from_ref(&everyone), workgroup.now);
        }
        workgroup.last_barrier = workgroup.now;
        workgroup.now = workgroup.now.saturating_add(1);
    }

    /// A step's invocations pass a memory barrier, or a control barrier of their subgroups.
    pub fn partial_barrier(&mut self, step: &Step<'_>, barrier: Barrier) {
        // Each subgroup meets apart. At a memory barrier nobody meets, so all can go as one team.
        let team_size = match barrier.execution {
            Scope::Subgroup => self.agents.subgroup_size,
            _ => u32::MAX,
        };
        let mut runs = Vec::<Range<u32>>::new();
        for local in step.invocations() {
            match runs.last_mut() {
                Some(run) if run.end == local && local % team_size != 0 => run.end += 1,
                _ => runs.push(local..local + 1),
            }
        }
        let workgroup = self.make_current(step.workgroup().index);
        for team in runs.chunk_by(|a, b| a.start / team_size == b.start / team_size) {
            for relation in workgroup.happens_before.iter_mut() {
                relation.barrier(barrier, team, workgroup.now);
            }
        }
        workgroup.now = workgroup.now.saturating_add(1);
    }

    /// Whether [`access`](Self::access) has anything to do for a step.
    #[inline]
    pub fn tracks(&self, step: &Step<'_>) -> bool {
        self.analysis.site_at(step.position()).is_some()
    }

    /// `lanes` make a step's access, all inside `allocation`.
    pub fn access(
        &mut self,
        step: &Step<'_>,
        allocation: u32,
        lanes: Chunk,
        findings: &mut Collector,
    ) {
        let Some(site) = self.analysis.site_at(step.position()) else {
            return;
        };
        let kind = self.analysis.sites[site].kind;
        let space = self.analysis.sites[site].access.space;
        let memories = &mut self.analysis.memories;
        let view = memories.view(space, allocation);
        // The access may have been the first to its memory, which then brings its share.
        self.shadow.budget_bytes =
            SHADOW_BASE_BYTES + SHADOW_BYTES_PER_BYTE * memories.shadowed_buffer_bytes;
        let Some(view) = view.filter(|_| lanes.mask != 0) else {
            return;
        };
        let workgroup = step.workgroup().index;
        let now = self.make_current(workgroup).now;
        if now > self.format.last_time() || workgroup >= Agents::MAX_WORKGROUPS {
            // No epoch can stand for this access.
            self.has_dropped_history = true;
            return;
        }
        let access = LaneAccess {
            step,
            site,
            allocation,
            view,
            lanes,
        };

        let mut failed_lanes = 0;
        let mut has_released = false;
        if kind.is_atomic() {
            failed_lanes = atomics::failed_comparisons(step, lanes);
            has_released = self.synchronise(access, failed_lanes);
        }
        self.record(access.only(!failed_lanes), kind);
        if failed_lanes != 0 {
            self.record(access.only(failed_lanes), AccessKind::AtomicRead);
        }
        if !self.conflicts.is_empty() {
            self.judge_conflicts(access, findings);
        }
        // What follows a release must not count as released, so it gets a later time.
        self.running[0].now += Time::from(has_released);
    }
}

//! Happens-before for one class of storage: what barriers and atomics release, carry and acquire.
//!
//! A release leaves a snapshot with its invocation. An atomic write or a control barrier carries that to others, among
//! whom it is *pending* until they acquire. Each of these is kept by level, and moves at a level only if every scope on
//! its way is at least that wide; so it reaches just those agents that are in each other's scopes.

use std::ops::Range;

use rustc_hash::FxHashMap;
use spirula_lanes::{Barrier, Scope};
use spirula_spec::MemorySemantics as Semantics;

use super::clock::Time;
use super::cohorts::Cohorts;
use super::knowledge::{DEVICE, Knowledge, LEVELS, Needs, SUBGROUP, WORKGROUP};

/// The semantics, any of which releases.
pub(super) const RELEASING: Semantics = Semantics(
    Semantics::Release.0 | Semantics::AcquireRelease.0 | Semantics::SequentiallyConsistent.0,
);

/// What holds for one class throughout a dispatch.
#[derive(Clone, Copy)]
pub(super) struct Rules {
    /// The bit that names the class in memory semantics.
    pub storage: Semantics,
    /// The first level that the program tells from the next.
    pub narrowest: usize,
    /// The widest scope at which anything can be ordered; `Invocation` if the class is never written.
    pub widest: Scope,
    /// What some access needs of barriers to be ordered within its workgroup.
    pub needs: Needs,
    /// Whether the memory model is one from before Vulkan's.
    pub legacy: bool,
    pub invocations: u32,
    pub subgroup_size: u32,
    /// The bits of a local index, and of a whole agent.
    pub local_bits: u32,
    pub agent_bits: u32,
}

/// What memory semantics do to one class.
#[derive(Clone, Copy, Default)]
struct Effect {
    release: bool,
    acquire: bool,
    available: bool,
    visible: bool,
}

impl Rules {
    fn levels(&self, scope: Scope) -> Range<usize> {
        self.narrowest
            ..LEVELS
                .iter()
                .filter(|&&level| level <= scope.min(self.widest))
                .count()
    }

    /// The level for two agents whose narrowest common scope this is.
    pub fn level(&self, scope: Scope) -> usize {
        LEVELS
            .iter()
            .filter(|&&level| level < scope)
            .count()
            .max(self.narrowest)
    }

    fn effect(&self, semantics: Semantics, is_barrier: bool) -> Effect {
        let both = Semantics::AcquireRelease | Semantics::SequentiallyConsistent;
        // Early compilers named a barrier's storage, and no ordering.
        let bare = self.legacy
            && is_barrier
            && !semantics.intersects(both | Semantics::Acquire | Semantics::Release);
        let has = |bits| semantics.contains(self.storage) && semantics.intersects(bits);
        Effect {
            release: has(RELEASING) || (bare && has(self.storage)),
            acquire: has(both | Semantics::Acquire) || (bare && has(self.storage)),
            available: has(Semantics::MakeAvailable),
            visible: has(Semantics::MakeVisible),
        }
    }
}

/// What an invocation knew and had done at a release.
#[derive(Clone, PartialEq)]
struct Release {
    known: Knowledge,
    /// 0 if it passes on only what it knew.
    time: Time,
    available: [Time; 3],
}

/// One invocation's part in the order.
#[derive(Clone, Default, PartialEq)]
struct Agent {
    known: Knowledge,
    /// When it last made its writes available at each level.
    available: [Time; 3],
    /// Its last release barrier at each level.
    released: [Option<Release>; 3],
    pending: [Knowledge; 3],
}

impl Agent {
    fn make_available(&mut self, effect: Effect, levels: Range<usize>, now: Time) {
        for level in levels.filter(|_| effect.available) {
            self.known.make_available(level);
            self.available[level] = now;
        }
    }

    fn release(&self, now: Time) -> Release {
        Release {
            known: self.known.clone(),
            time: now,
            available: self.available,
        }
    }

    /// Acquires what is pending below a level, and then releases. A barrier that does both passes on what it acquires.
    fn fence(&mut self, acquired: usize, released: Range<usize>, now: Time) {
        (0..acquired).for_each(|level| self.known.add(&std::mem::take(&mut self.pending[level])));
        released.for_each(|level| self.released[level] = Some(self.release(now)));
    }

    fn make_visible(&mut self, effect: Effect, levels: Range<usize>) {
        levels
            .filter(|_| effect.visible)
            .for_each(|level| self.known.make_visible(level));
    }
}

/// The memory that an atomic is on, and its offset there.
pub(super) type Location = (u32, u32);

/// What one invocation's atomic did.
#[derive(Clone, Copy)]
pub(super) struct Atomic {
    pub location: Location,
    /// Its scope, as far as its memory is shared.
    pub scope: Scope,
    /// Its own scope, which is where it makes writes available or visible.
    pub domain: Scope,
    pub semantics: Semantics,
    pub reads: bool,
    pub writes: bool,
}

/// What the release sequence at each location carries to any workgroup.
#[derive(Default)]
pub(super) struct Published {
    pub carried: FxHashMap<Location, Knowledge>,
    /// Set once that has become too much to keep. From then on, an atomic read finds everything.
    pub everything: Option<Knowledge>,
}

/// One workgroup's part in the order.
pub(super) struct Order {
    rules: Rules,
    /// The workgroup's first agent.
    first: u64,
    agents: Cohorts<Agent>,
    /// What each location carries within the workgroup, and within each subgroup by its number.
    carried: FxHashMap<(Location, Option<u32>), Knowledge>,
    /// The workgroup's non-private accesses up to this time are ordered before all that it does from now on.
    pub settled: Time,
    /// Whether anything has come to it through an atomic.
    pub is_informed: bool,
}

impl Order {
    pub fn new(rules: Rules) -> Self {
        let agents = Cohorts::new(rules.invocations);
        let carried = FxHashMap::default();
        Self {
            rules,
            first: 0,
            agents,
            carried,
            settled: 0,
            is_informed: false,
        }
    }

    /// Starts again, for a workgroup whose accesses up to `settled` need no more ordering.
    pub fn restart(&mut self, workgroup: u64, settled: Time) {
        (self.first, self.settled, self.is_informed) =
            (workgroup << self.rules.local_bits, settled, false);
        self.agents.reset();
        self.forget();
    }

    pub fn forget(&mut self) {
        if !self.carried.is_empty() {
            self.carried = FxHashMap::default();
        }
    }

    pub fn locations(&self) -> usize {
        self.carried.len()
    }

    /// The time up to which the invocation `local` knows `agent`'s accesses, in the way that they need.
    pub fn known(&self, local: u32, agent: u64, needs: Needs, common: Scope) -> Time {
        let settled = if common < Scope::Device {
            self.settled
        } else {
            0
        };
        self.agents
            .get(local)
            .known
            .get(needs, self.rules.level(common), agent, 0)
            .max(settled)
    }

    /// What a release by each of some invocations tells the others of a scope.
    fn message(&self, release: &Release, locals: Range<u32>, level: usize) -> Knowledge {
        let mut message = release.known.clone();
        if release.time > 0 {
            // No invocation has an index past the last, and with them the workgroup is one subtree.
            let end = if locals.end == self.rules.invocations {
                1 << self.rules.local_bits
            } else {
                locals.end
            };
            let agents = self.first + u64::from(locals.start)..self.first + u64::from(end);
            message.add(&Knowledge::of(
                agents,
                release.time,
                release.available,
                self.rules.agent_bits,
            ));
        }
        message.shared_at(level)
    }

    /// Gives each of `parts` all that they have released at a level, and returns that.
    fn carry(&mut self, parts: &[Range<u32>], level: usize) -> Knowledge {
        let mut all = Knowledge::default();
        for (locals, agent) in parts.iter().flat_map(|part| self.agents.iter(part.clone())) {
            agent.released[level]
                .iter()
                .for_each(|release| all.add(&self.message(release, locals.clone(), level)));
        }
        for part in parts.iter().filter(|_| !all.is_empty()) {
            self.agents
                .update(part.clone(), |agent| agent.pending[level].add(&all));
        }
        all
    }

    /// A barrier that the invocations in `parts` pass: all of a workgroup, some of one subgroup, or any if it is only a
    /// memory barrier.
    pub fn barrier(&mut self, barrier: Barrier, parts: &[Range<u32>], now: Time) {
        let rules = self.rules;
        if rules.widest == Scope::Invocation {
            return;
        }
        let effect = rules.effect(barrier.semantics, true);
        let levels = rules.levels(barrier.memory);
        let is_whole = barrier.execution == Scope::Workgroup;
        let suffices = effect.release && effect.acquire && levels.contains(&WORKGROUP);
        let suffices = suffices
            && effect.available >= rules.needs.available
            && effect.visible >= rules.needs.visible;
        if is_whole && suffices && rules.widest < Scope::Device {
            return self.restart(self.first >> rules.local_bits, now);
        }
        let mut to_all = Knowledge::default();
        let carried = rules.levels(barrier.execution);
        // In the older models a control barrier acquires whatever it carries.
        let acquired = (if effect.acquire { levels.end } else { 0 }).max(if rules.legacy {
            carried.end
        } else {
            0
        });
        let released = if effect.release { levels.clone() } else { 0..0 };
        for part in parts.iter().filter(|_| effect.release) {
            self.agents.update(part.clone(), |agent| {
                agent.make_available(effect, levels.clone(), now);
                agent.fence(acquired, released.clone(), now);
            });
        }
        if is_whole {
            for first in self
                .agents
                .all()
                .step_by(rules.subgroup_size as usize)
                .filter(|_| carried.contains(&SUBGROUP))
            {
                let subgroup = first..rules.invocations.min(first + rules.subgroup_size);
                self.carry(std::slice::from_ref(&subgroup), SUBGROUP);
            }
            to_all = self.carry(parts, WORKGROUP);
        } else if carried.contains(&SUBGROUP) {
            self.carry(parts, SUBGROUP);
        }
        for part in parts.iter().filter(|_| acquired > 0) {
            self.agents.update(part.clone(), |agent| {
                agent.fence(acquired, released.clone(), now);
                agent.make_visible(effect, levels.clone());
                if is_whole {
                    // All whom these could reach have them now.
                    agent.released[..acquired.min(DEVICE)].fill(None);
                }
            });
        }
        if acquired > WORKGROUP && effect.visible >= rules.needs.visible {
            let needs = Needs {
                visible: false,
                ..rules.needs
            };
            let time = to_all.get(needs, WORKGROUP, self.first, rules.local_bits);
            self.settled = self.settled.max(time.min(now));
        }
    }

    /// Whether an atomic with these semantics, at this scope, could do nothing to this class for any invocation.
    pub fn ignores(
        &self,
        scope: Scope,
        semantics: Semantics,
        reads: bool,
        published: &Published,
    ) -> bool {
        let mut levels = self.rules.levels(scope);
        let effect = self.rules.effect(semantics, false);
        let finds_nothing = self.carried.is_empty()
            && published.everything.is_none()
            && (published.carried.is_empty() || (reads && !levels.contains(&DEVICE)));
        let has_nothing = |agent: &Agent| levels.all(|level| agent.released[level].is_none());
        self.rules.widest == Scope::Invocation
            || (finds_nothing
                && !effect.release
                && !effect.visible
                && self.agents.common().is_some_and(has_nothing))
    }

    pub fn atomic(&mut self, local: u32, atomic: Atomic, published: &mut Published, now: Time) {
        let rules = self.rules;
        let Atomic {
            location,
            reads,
            writes,
            ..
        } = atomic;
        let effect = rules.effect(atomic.semantics, false);
        let levels = rules.levels(atomic.scope);
        let key = |level: usize| {
            (
                location,
                (level == SUBGROUP).then(|| local / rules.subgroup_size),
            )
        };
        let mut agent = self.agents.get(local).clone();
        for level in levels.clone().filter(|_| reads) {
            let found = if level == DEVICE {
                published.carried.get(&location)
            } else {
                self.carried.get(&key(level))
            };
            let Some(found) = published.everything.as_ref().or(found) else {
                continue;
            };
            self.is_informed = true;
            if effect.acquire || rules.legacy {
                &mut agent.known
            } else {
                &mut agent.pending[level]
            }
            .add(found);
            // In the older models a control barrier also passes on what an atomic has found.
            for level in (rules.narrowest..=level.min(WORKGROUP)).filter(|_| rules.legacy) {
                let nothing = Release {
                    known: Knowledge::default(),
                    time: 0,
                    available: [0; 3],
                };
                agent.released[level]
                    .get_or_insert(nothing)
                    .known
                    .add(found);
            }
        }
        if reads && effect.acquire {
            agent.make_visible(effect, rules.levels(atomic.domain));
        }
        if writes && !reads {
            // A store ends every release sequence.
            published.carried.remove(&location);
            let subgroups = if rules.narrowest == SUBGROUP {
                rules.invocations.div_ceil(rules.subgroup_size)
            } else {
                0
            };
            (0..subgroups)
                .map(Some)
                .chain([None])
                .for_each(|subgroup| _ = self.carried.remove(&(location, subgroup)));
        }
        let own = (writes && effect.release).then(|| {
            agent.make_available(effect, rules.levels(atomic.domain), now);
            agent.release(now)
        });
        for level in levels.filter(|_| writes && published.everything.is_none()) {
            let Some(release) = own.as_ref().or(agent.released[level].as_ref()) else {
                continue;
            };
            let message = self.message(release, local..local + 1, level);
            match level {
                DEVICE => published.carried.entry(location).or_default().add(&message),
                _ => self.carried.entry(key(level)).or_default().add(&message),
            }
        }
        if agent != *self.agents.get(local) {
            self.agents
                .update(local..local + 1, |old| *old = std::mem::take(&mut agent));
        }
    }
}

//! Decides whether two conflicting accesses race, by "Location-Ordered" and "Data Race" in the
//! Vulkan specification's memory model, and describes those that do.

use std::ops::Range;

use spirula_ir::scalar::Width;
use spirula_lanes::{Access, AtomicOp, Scope, StmtKind};
use spirula_runtime::Step;

use super::analysis::AccessSite;
use super::conflicts::{Conflict, Recorded};
use super::happens_before::AtomicLocation;
use super::memories::View;
use super::rules::{Agent, DEVICE, Needs};
use super::vector_clock::Time;
use super::{LaneAccess, RaceDetector};
use crate::finding::{AccessKind, InvocationIndex, Race, RaceCause, RacingAccess};
use crate::repeats::{Collector, RepeatKey};
use crate::symbolize::{Depth, Pointer};
use crate::{Finding, FindingKind};

/// One access of a conflict, with its epoch unpacked.
struct Unpacked {
    agent: Agent,
    invocation: InvocationIndex,
    time: Time,
    site: AccessSite,
    kind: AccessKind,
}

/// A conflict, unpacked.
struct Pair {
    earlier: Unpacked,
    later: Unpacked,
    /// The narrowest scope that holds both invocations.
    common_scope: Scope,
    /// The bytes that both touch, counted from the start of the later one's allocation.
    bytes: Range<u32>,
}

impl RaceDetector<'_> {
    /// Reports each of an access's [conflicts](Self::conflicts) that is a race, and empties that
    /// list.
    pub(super) fn judge_conflicts(&mut self, access: LaneAccess<'_>, findings: &mut Collector) {
        let mut conflicts = std::mem::take(&mut self.conflicts);
        for conflict in conflicts.drain(..) {
            let pair = self.unpack_conflict(&conflict, access.view);
            if let Some(cause) = self.cause_of_race(&pair, access.view) {
                self.report(&pair, cause, access, findings);
            }
        }
        self.conflicts = conflicts;
    }

    fn unpack_conflict(&self, conflict: &Conflict, view: View) -> Pair {
        let Conflict {
            earlier,
            later,
            bytes,
        } = conflict;
        Pair {
            earlier: self.unpack(*earlier),
            later: self.unpack(*later),
            common_scope: self.format.common_scope(earlier.epoch, later.epoch),
            bytes: bytes.start - view.start..bytes.end - view.start,
        }
    }

    fn unpack(&self, Recorded { epoch, kind }: Recorded) -> Unpacked {
        let agent = self.format.agent(epoch);
        let workgroup = agent >> self.agents.local_bits;
        let local = (agent - self.agents.first_of(workgroup)) as u32;
        Unpacked {
            agent,
            invocation: InvocationIndex { workgroup, local },
            time: self.format.time(epoch),
            site: self.analysis.sites[self.format.site(epoch)],
            kind,
        }
    }

    /// The first condition of the memory model that a pair does not meet, if it is a race.
    fn cause_of_race(&mut self, pair: &Pair, view: View) -> Option<RaceCause> {
        let Pair { earlier, later, .. } = pair;

        // Atomics on the same bytes, each in the other's scope, are "mutually ordered".
        let are_atomics = earlier.kind.is_atomic() && later.kind.is_atomic();
        let narrower_scope = Scope::min(earlier.site.access.coherence, later.site.access.coherence);
        let are_in_scope = pair.common_scope <= narrower_scope;
        if are_atomics && are_in_scope && earlier.site.bytes == later.site.bytes {
            return None;
        }

        // Otherwise the earlier must happen before the later.
        let clock = self.clock(pair, Needs::NOTHING);
        if clock < earlier.time {
            return if self.follows_legacy_atomic(pair, view, clock) {
                None
            } else if !are_atomics {
                Some(RaceCause::Unordered)
            } else if !are_in_scope {
                Some(RaceCause::NarrowAtomic)
            } else {
                Some(RaceCause::MixedSizes)
            };
        }

        // That only counts between non-private accesses.
        if !earlier.site.access.non_private || !later.site.access.non_private {
            return Some(RaceCause::Private);
        }

        // And a write must be made available, and then visible to a read.
        let needs = self.needs(pair);
        let clock = self.clock(pair, needs);
        // This time comes only of giving up on following atomics.
        self.has_dropped_history |= clock == Time::MAX;
        if clock >= earlier.time {
            None
        } else if needs.available && self.clock(pair, Needs::AVAILABLE) < earlier.time {
            Some(RaceCause::NotAvailable)
        } else {
            Some(RaceCause::NotVisible)
        }
    }

    /// The later invocation's vector clock for the earlier one, along the chains that meet `needs`.
    fn clock(&self, pair: &Pair, needs: Needs) -> Time {
        let relation = &self.running[0].happens_before[pair.later.site.storage];
        let local = pair.later.invocation.local;
        relation.clock(local, pair.earlier.agent, needs, pair.common_scope)
    }

    /// The availability and visibility operations that the accesses do not perform by being
    /// coherent in a scope that holds both.
    fn needs(&self, pair: &Pair) -> Needs {
        let Pair { earlier, later, .. } = pair;
        let later_stmt = &self.symbols.program.code()[later.site.position];
        let later_reads = !matches!(
            later_stmt.kind,
            StmtKind::Store(_) | StmtKind::Atomic(_, AtomicOp::Store, _)
        );
        let is_incoherent = |access: &Unpacked| access.site.access.coherence < pair.common_scope;
        Needs {
            available: earlier.kind.writes() && is_incoherent(earlier),
            visible: earlier.kind.writes() && later_reads && is_incoherent(later),
        }
    }

    /// Whether the earlier access is another workgroup's atomic, and the later invocation, whose
    /// clock for that agent is `clock`, has acquired what the atomic carried.
    ///
    /// In the legacy models that orders it after the atomic itself. Shaders rely on this when each
    /// workgroup increments a counter, and the last to do so resets it with a plain store.
    fn follows_legacy_atomic(&self, pair: &Pair, view: View, clock: Time) -> bool {
        let storage = pair.later.site.storage;
        let applies = self.analysis.rules[storage].is_legacy
            && pair.earlier.kind.is_atomic()
            && pair.common_scope == Scope::Device;
        if !applies {
            return false;
        }
        let location = AtomicLocation {
            memory: view.memory as u32,
            offset: view.start + pair.bytes.start,
        };
        let Some(sequence) = self.device_sequences[storage].clocks.get(&location) else {
            return false;
        };
        let carried = sequence.get(Needs::NOTHING, DEVICE, pair.earlier.agent);
        (1..=clock).contains(&carried)
    }

    fn report(
        &self,
        pair: &Pair,
        cause: RaceCause,
        access: LaneAccess<'_>,
        findings: &mut Collector,
    ) {
        let Pair { earlier, later, .. } = pair;
        let symbols = self.symbols;
        let site_of = |access: &Unpacked| symbols.program.code()[access.site.position].site;
        let inst_of = |access: &Unpacked| symbols.inst(site_of(access));
        let describe = |access: &Unpacked| RacingAccess {
            at: symbols.occurrence(site_of(access), access.invocation),
            kind: access.kind,
            instruction: symbols.instruction(inst_of(access)),
        };
        let stores_same_value = earlier.kind == AccessKind::Write
            && later.kind == AccessKind::Write
            && stores_same_value(access.step, pair);
        let kind = if stores_same_value {
            FindingKind::SameValueRace
        } else {
            FindingKind::DataRace
        };
        let key = RepeatKey::between(kind, inst_of(earlier), inst_of(later));
        findings.add(key, 1, || {
            let pointer = Pointer {
                space: later.site.access.space,
                allocation: access.allocation,
                offset: pair.bytes.start.into(),
            };
            Finding::Race(Box::new(Race {
                earlier: describe(earlier),
                later: describe(later),
                cause,
                stores_same_value,
                common_scope: pair.common_scope,
                crosses_barrier: earlier.time <= self.running[0].last_barrier,
                memory: symbols.memory(pointer.space, pointer.allocation),
                storage: later.site.storage,
                bytes: pair.bytes.clone(),
                part: symbols.part(pointer, Depth::Scalar),
                dialect: symbols.dialect(),
            }))
        });
    }
}

/// Whether the store that `step` is about to make gives the pair's bytes the value that the earlier
/// store gave them.
fn stores_same_value(step: &Step<'_>, pair: &Pair) -> bool {
    let Pair { earlier, later, .. } = pair;
    let access = later.site.access;
    let ours = later.invocation.local;
    let theirs = earlier.invocation.local;
    let target = step.target(access, ours);
    let data = step.operand(Access::DATA, ours);

    // If the earlier store is a lower lane of this very step, its value is not in memory yet.
    let is_same_step = earlier.invocation.workgroup == later.invocation.workgroup
        && earlier.site.position == later.site.position
        && theirs < ours
        && step.includes(theirs)
        && step.target(access, theirs) == target;
    if is_same_step {
        return step.operand(Access::DATA, theirs) == data;
    }
    pair.bytes.clone().map(u64::from).all(|offset| {
        let old = step.read(access.space, target.allocation, offset, Width::W8, ours);
        let new = data.to_le_bytes()[(offset - target.offset) as usize];
        old == Some(new.into())
    })
}

//! Vulkan's memory model, relation by relation, over a list of everything that each invocation
//! does.
//!
//! It shares no code and no method with the race detector: it has no clocks, and finds
//! happens-before as the transitive closure of a graph.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use crate::program::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    /// The specification, and for GLSL450 the manual's mapping to it.
    Strict,
    /// With what the manual says that the checker lets pass.
    Lenient,
    /// Barriers and atomics order nothing.
    Unordered,
}

/// One operation is up to three events, in this order.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    /// The availability operation before a release.
    Availability,
    Main,
    /// The visibility operation after an acquire.
    Visibility,
}

#[derive(Clone, Copy)]
struct Event<'p> {
    /// Its place in the execution.
    at: usize,
    invocation: u32,
    /// The operation's index in the program.
    index: usize,
    operation: &'p Operation,
    phase: Phase,
}

impl Event<'_> {
    fn opcode(self) -> Option<Opcode> {
        (self.phase == Phase::Main).then_some(self.operation.opcode)
    }

    fn reads(self) -> bool {
        use Opcode::*;
        matches!(
            self.opcode(),
            Some(Load | AtomicLoad | AtomicAdd | AtomicCompare)
        )
    }

    fn writes(self) -> bool {
        use Opcode::*;
        matches!(self.opcode(), Some(Store | AtomicStore | AtomicAdd))
    }

    fn is_atomic(self) -> bool {
        use Opcode::*;
        matches!(
            self.opcode(),
            Some(AtomicLoad | AtomicStore | AtomicAdd | AtomicCompare)
        )
    }

    fn is_barrier(self) -> bool {
        use Opcode::*;
        matches!(self.opcode(), Some(MemoryBarrier | ControlBarrier(_)))
    }

    fn execution_scope(self) -> Option<Scope> {
        match self.opcode()? {
            Opcode::ControlBarrier(scope) => Some(scope),
            _ => None,
        }
    }

    /// Program order.
    fn precedes(self, other: Self) -> bool {
        self.invocation == other.invocation && self.at < other.at
    }

    fn common_scope(self, other: Self) -> Scope {
        common_scope(self.invocation, other.invocation)
    }

    fn overlaps(self, other: Self) -> bool {
        let a = self.operation;
        let b = other.operation;
        let is_same_memory = a.storage == b.storage
            && (a.storage == BUFFER_MEMORY || self.common_scope(other) < Scope::Device);
        is_same_memory && a.bytes.start < b.bytes.end && b.bytes.start < a.bytes.end
    }

    fn is_mutually_ordered(self, other: Self) -> bool {
        let narrower_scope = self.operation.scope.min(other.operation.scope);
        let are_in_scope = self.common_scope(other) <= narrower_scope;
        self.is_atomic() && other.is_atomic() && self.overlaps(other) && are_in_scope
    }

    /// Whether both are one control barrier, whose scope holds both invocations.
    fn meets_at_barrier(self, other: Self) -> bool {
        self.phase == Phase::Main
            && self.index == other.index
            && other.execution_scope() >= Some(self.common_scope(other))
    }
}

/// Whether the event at one place happens before that at another.
type HappensBefore = Vec<Vec<bool>>;

/// One class of storage in one execution.
struct Model<'p> {
    events: &'p [Event<'p>],
    storage: u32,
    is_legacy: bool,
    is_lenient: bool,
}

impl<'p> Model<'p> {
    /// Whether an event's semantics have an ordering, for this storage.
    fn has_ordering(&self, event: Event<'_>, ordering: u32) -> bool {
        let semantics = event.operation.semantics;
        event.phase == Phase::Main
            && semantics & self.storage != 0
            && semantics & (ordering | ACQUIRE_RELEASE) != 0
    }

    fn releases(&self, event: Event<'_>) -> bool {
        self.has_ordering(event, RELEASE) && (event.is_barrier() || event.writes())
    }

    /// The scope at which an event acquires, if it does. Under GLSL450 every atomic read and every
    /// control barrier does.
    fn acquire_scope(&self, event: Event<'_>) -> Option<Scope> {
        let is_stated = self.has_ordering(event, ACQUIRE) && (event.is_barrier() || event.reads());
        let is_implied = self.is_legacy && event.is_atomic() && event.reads();
        let of_memory = (is_stated || is_implied).then_some(event.operation.scope);
        let of_execution = event.execution_scope().filter(|_| self.is_legacy);
        of_memory.max(of_execution)
    }

    /// Whether `read` takes its value from the release sequence that `write` heads.
    fn reads_from_sequence(&self, write: Event<'_>, read: Event<'_>) -> bool {
        let continues_sequence = |later: &Event<'_>| {
            later.reads() && (self.is_lenient || later.is_mutually_ordered(write))
        };
        write.writes()
            && read.reads()
            && write.at < read.at
            && write.is_mutually_ordered(read)
            && self.events[write.at + 1..read.at]
                .iter()
                .filter(|between| between.writes() && between.overlaps(write))
                .all(continues_sequence)
    }

    /// Whether a memory barrier can synchronise through `carrier`. The specification asks that it
    /// name an atomic's storage.
    fn can_use(&self, barrier: Event<'_>, carrier: Event<'_>) -> bool {
        let names_storage = barrier.operation.semantics & carrier.operation.storage != 0;
        self.is_lenient || self.is_legacy || !carrier.is_atomic() || names_storage
    }

    /// "Synchronizes-with". A release that `is_fence` may be carried by what follows it.
    fn synchronises(&self, release: Event<'p>, is_fence: bool, acquire: Event<'p>) -> bool {
        let Some(acquire_scope) = self.acquire_scope(acquire) else {
            return false;
        };
        if release.common_scope(acquire) > acquire_scope.min(release.operation.scope) {
            return false;
        }
        let sends = |event: Event<'_>| {
            event.at == release.at
                || (is_fence && release.precedes(event) && self.can_use(release, event))
        };
        let receives = |event: Event<'_>| {
            event.at == acquire.at
                || (acquire.is_barrier() && event.precedes(acquire) && self.can_use(acquire, event))
        };
        let events = || self.events.iter().copied();
        events().filter(|&event| sends(event)).any(|sender| {
            events().filter(|&event| receives(event)).any(|receiver| {
                self.reads_from_sequence(sender, receiver) || sender.meets_at_barrier(receiver)
            })
        })
    }

    /// For each event, those that it directly "inter-thread-happens-before".
    fn edges(&self) -> Vec<Vec<usize>> {
        let involves_storage = |event: Event<'_>| {
            (event.operation.storage | event.operation.semantics) & self.storage != 0
        };
        let mut edges = vec![Vec::new(); self.events.len()];
        let mut has_acquired = vec![false; self.events.len()];
        for &a in self.events {
            // Under GLSL450 the checker lets an atomic pass on what it has acquired.
            let relays = self.is_lenient && self.is_legacy && a.is_atomic() && has_acquired[a.at];
            for &b in self.events.iter().filter(|b| b.at != a.at) {
                let synchronises = (self.releases(a) && self.synchronises(a, a.is_barrier(), b))
                    || (relays && self.synchronises(a, true, b));
                has_acquired[b.at] |= synchronises;
                let is_kept_in_order = (involves_storage(a) && self.releases(b))
                    || (self.acquire_scope(a).is_some() && involves_storage(b));
                if synchronises || (a.precedes(b) && is_kept_in_order) {
                    edges[a.at].push(b.at);
                }
            }
        }
        edges
    }

    /// The transitive closure of the edges, together with program order.
    fn happens_before(&self) -> HappensBefore {
        let edges = self.edges();
        let successors = |from: &Event<'_>| {
            let mut reached = vec![false; self.events.len()];
            let mut worklist = vec![from.at];
            while let Some(at) = worklist.pop() {
                for &next in &edges[at] {
                    if !reached[next] {
                        reached[next] = true;
                        worklist.push(next);
                    }
                }
            }
            for &to in self.events {
                reached[to.at] |= from.precedes(to);
            }
            reached
        };
        self.events.iter().map(successors).collect()
    }

    /// The places at which a chain of availability or visibility operations from `access` reaches
    /// `domain`. Each link is in a wider scope than the last, and `follows` it, going away from the
    /// access.
    fn chain_ends(
        &self,
        access: Event<'p>,
        phase: Phase,
        domain: Scope,
        follows: impl Fn(usize, usize) -> bool,
    ) -> Vec<usize> {
        let mut links = vec![access];
        let mut ends = Vec::new();
        while let Some(link) = links.pop() {
            let scope = link.operation.scope;
            if scope >= domain {
                ends.push(link.at);
                continue;
            }
            for &next in self.events {
                let is_candidate = next.phase == phase
                    && next.operation.semantics & self.storage != 0
                    && next.operation.scope > scope;
                if !is_candidate {
                    continue;
                }
                let is_in_scope = self.is_lenient || link.common_scope(next) <= scope;
                // The checker also makes available what the same instruction acquires.
                let is_acquired_there = self.is_lenient
                    && phase == Phase::Availability
                    && follows(link.at, next.at + 1);
                if is_acquired_there || (follows(link.at, next.at) && is_in_scope) {
                    links.push(next);
                }
            }
        }
        ends
    }

    /// "Location-ordered", for an access `x` that has run before `y`.
    fn is_location_ordered(&self, x: Event<'p>, y: Event<'p>, before: &HappensBefore) -> bool {
        let domain = x.common_scope(y);
        // Under GLSL450 the checker lets whoever acquires from an invocation follow its atomics
        // too.
        if self.is_lenient && self.is_legacy && x.is_atomic() && domain == Scope::Device {
            let mut own = self
                .events
                .iter()
                .filter(|event| event.invocation == x.invocation);
            if own.any(|&event| self.releases(event) && before[event.at][y.at]) {
                return true;
            }
        }
        if x.operation.is_private || y.operation.is_private || !before[x.at][y.at] {
            return false;
        }
        if !x.writes() {
            return true;
        }
        let available = self.chain_ends(x, Phase::Availability, domain, |a, b| before[a][b]);
        let visible = if y.reads() {
            self.chain_ends(y, Phase::Visibility, domain, |a, b| before[b][a])
        } else {
            vec![y.at]
        };
        available
            .iter()
            .any(|&a| visible.iter().any(|&b| before[a][b]))
    }
}

/// The events in the order in which the checker runs them: workgroups in turn, and their
/// invocations side by side.
fn execution(program: &Program) -> Vec<Event<'_>> {
    let mut events = Vec::new();
    for workgroup in 0..WORKGROUPS {
        for (index, operation) in program.operations.iter().enumerate() {
            let has = |flag: u32| operation.semantics & flag != 0;
            let phases = [
                has(MAKE_AVAILABLE).then_some(Phase::Availability),
                Some(Phase::Main),
                has(MAKE_VISIBLE).then_some(Phase::Visibility),
            ];
            let invocations = workgroup * INVOCATIONS..(workgroup + 1) * INVOCATIONS;
            for invocation in invocations.filter(|n| operation.invocations & (1 << n) != 0) {
                for phase in phases.into_iter().flatten() {
                    events.push(Event {
                        at: events.len(),
                        invocation,
                        index,
                        operation,
                        phase,
                    });
                }
            }
        }
    }
    events
}

/// The pairs of operations that race, by their indices in ascending order.
pub fn races(program: &Program, reading: Reading) -> BTreeSet<[usize; 2]> {
    let events = execution(program);
    let mut races = BTreeSet::new();
    for storage in [BUFFER_MEMORY, WORKGROUP_MEMORY] {
        let model = Model {
            events: &events,
            storage,
            is_legacy: !program.is_vulkan,
            is_lenient: reading == Reading::Lenient,
        };
        let before = LazyCell::new(|| model.happens_before());
        let is_access =
            |event: &Event<'_>| event.operation.storage == storage && event.phase == Phase::Main;
        let accesses: Vec<Event<'_>> = events.iter().copied().filter(is_access).collect();
        for (n, &y) in accesses.iter().enumerate() {
            for &x in &accesses[..n] {
                let conflicts =
                    x.invocation != y.invocation && x.overlaps(y) && (x.writes() || y.writes());
                if !conflicts || x.is_mutually_ordered(y) {
                    continue;
                }
                if reading == Reading::Unordered || !model.is_location_ordered(x, y, &before) {
                    races.insert([x.index.min(y.index), x.index.max(y.index)]);
                }
            }
        }
    }
    races
}

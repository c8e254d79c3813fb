//! Vulkan's memory model, relation by relation, over a list of everything that each invocation does.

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

#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    /// The availability operation before a release.
    Available,
    Itself,
    /// The visibility operation after an acquire.
    Visible,
}

#[derive(Clone, Copy)]
struct Event<'p> {
    /// Its place in the execution.
    at: usize,
    invocation: u32,
    index: usize,
    operation: &'p Operation,
    part: Part,
}

impl Event<'_> {
    fn is(self, kinds: &[Kind]) -> bool {
        self.part == Part::Itself && kinds.contains(&self.operation.kind)
    }

    fn reads(self) -> bool {
        self.is(&[
            Kind::Load,
            Kind::AtomicLoad,
            Kind::AtomicAdd,
            Kind::AtomicCompare,
        ])
    }

    fn writes(self) -> bool {
        self.is(&[Kind::Store, Kind::AtomicStore, Kind::AtomicAdd])
    }

    fn is_atomic(self) -> bool {
        self.is(&[
            Kind::AtomicLoad,
            Kind::AtomicStore,
            Kind::AtomicAdd,
            Kind::AtomicCompare,
        ])
    }

    fn is_barrier(self) -> bool {
        self.part == Part::Itself && self.operation.bytes.is_empty()
    }

    fn execution_scope(self) -> Option<Scope> {
        if let Kind::ControlBarrier(scope) = self.operation.kind
            && let Part::Itself = self.part
        {
            Some(scope)
        } else {
            None
        }
    }

    fn precedes(self, other: Self) -> bool {
        self.invocation == other.invocation && self.at < other.at
    }

    fn distance(self, other: Self) -> Scope {
        common_scope(self.invocation, other.invocation)
    }

    fn overlaps(self, other: Self) -> bool {
        let a = self.operation;
        let b = other.operation;
        let shared = a.storage == b.storage
            && (a.storage == BUFFERS || self.distance(other) < Scope::Device);
        shared && a.bytes.start < b.bytes.end && b.bytes.start < a.bytes.end
    }

    fn is_mutually_ordered(self, other: Self) -> bool {
        let in_scope = self.distance(other) <= self.operation.scope.min(other.operation.scope);
        self.is_atomic() && other.is_atomic() && self.overlaps(other) && in_scope
    }
}

/// One class of storage in one execution.
struct Model<'p> {
    events: Vec<Event<'p>>,
    storage: u32,
    legacy: bool,
    lenient: bool,
}

impl<'p> Model<'p> {
    fn names(&self, event: Event<'_>, order: u32) -> bool {
        let semantics = event.operation.semantics;
        event.part == Part::Itself
            && semantics & self.storage != 0
            && semantics & (order | BOTH) != 0
    }

    fn releases(&self, event: Event<'_>) -> bool {
        self.names(event, RELEASE) && (event.is_barrier() || event.writes())
    }

    /// The scope at which it acquires, if it does.
    fn acquires(&self, event: Event<'_>) -> Option<Scope> {
        let stated = self.names(event, ACQUIRE) && (event.is_barrier() || event.reads());
        let implied = self.legacy && event.is_atomic() && event.reads();
        (stated || implied)
            .then_some(event.operation.scope)
            .max(event.execution_scope().filter(|_| self.legacy))
    }

    /// Whether `read` takes its value from the release sequence that `write` heads.
    fn carries(&self, write: Event<'_>, read: Event<'_>) -> bool {
        let continues =
            |it: &Event<'_>| it.reads() && (self.lenient || it.is_mutually_ordered(write));
        write.writes()
            && read.reads()
            && write.at < read.at
            && write.is_mutually_ordered(read)
            && self.events[write.at + 1..read.at]
                .iter()
                .filter(|it| it.writes() && it.overlaps(write))
                .all(continues)
    }

    /// `release` is one, or is read as a release barrier if `as_barrier`.
    fn synchronises(&self, release: Event<'p>, acquire: Event<'p>, as_barrier: bool) -> bool {
        let Some(scope) = self.acquires(acquire) else {
            return false;
        };
        let covers = |barrier: Event<'_>, it: Event<'_>| {
            self.lenient
                || self.legacy
                || !it.is_atomic()
                || barrier.operation.semantics & it.operation.storage != 0
        };
        let after = |it: &&Event<'_>| {
            it.at == release.at || (as_barrier && release.precedes(**it) && covers(release, **it))
        };
        let before = |it: &&Event<'_>| {
            it.at == acquire.at
                || (acquire.is_barrier() && it.precedes(acquire) && covers(acquire, **it))
        };
        let meet = |x: Event<'_>, y: Event<'_>| {
            x.index == y.index && y.execution_scope() >= Some(x.distance(y))
        };
        release.distance(acquire) <= scope.min(release.operation.scope)
            && self.events.iter().filter(after).any(|&x| {
                self.events
                    .iter()
                    .filter(before)
                    .any(|&y| self.carries(x, y) || (x.part == Part::Itself && meet(x, y)))
            })
    }

    /// For each event, those that it happens before.
    fn happens_before(&self) -> Vec<Vec<bool>> {
        let involves =
            |it: Event<'_>| (it.operation.storage | it.operation.semantics) & self.storage != 0;
        let mut edges = vec![Vec::new(); self.events.len()];
        let mut has_found = vec![false; self.events.len()];
        for &a in &self.events {
            // The checker lets an atomic of the older models pass on what it has found.
            let relays = self.lenient && self.legacy && a.is_atomic() && has_found[a.at];
            for &b in self.events.iter().filter(|b| b.at != a.at) {
                let synchronises = (self.releases(a) && self.synchronises(a, b, a.is_barrier()))
                    || (relays && self.synchronises(a, b, true));
                has_found[b.at] |= synchronises;
                let in_order = (involves(a) && self.releases(b))
                    || (self.acquires(a).is_some() && involves(b));
                if synchronises || (a.precedes(b) && in_order) {
                    edges[a.at].push(b.at);
                }
            }
        }
        let reach = |&from: &Event<'_>| {
            let mut reached = vec![false; self.events.len()];
            let mut work = vec![from.at];
            while let Some(at) = work.pop() {
                work.extend(
                    edges[at]
                        .iter()
                        .filter(|&&next| !std::mem::replace(&mut reached[next], true)),
                );
            }
            Vec::from_iter(
                self.events
                    .iter()
                    .map(|&to| reached[to.at] || from.precedes(to)),
            )
        };
        self.events.iter().map(reach).collect()
    }

    /// The events at which a chain that starts or ends at `access` reaches `domain`. `follows` goes away from it.
    fn chain_ends(
        &self,
        access: Event<'p>,
        part: Part,
        domain: Scope,
        follows: &dyn Fn(usize, usize) -> bool,
    ) -> Vec<usize> {
        let mut links = vec![(access, access.operation.scope)];
        let mut ends = Vec::new();
        while let Some((link, scope)) = links.pop() {
            if scope >= domain {
                ends.push(link.at);
                continue;
            }
            let candidates = self
                .events
                .iter()
                .filter(|it| it.part == part && it.operation.semantics & self.storage != 0);
            for &next in candidates.filter(|it| it.operation.scope > scope) {
                // The checker makes available what the same instruction acquires.
                let at_once =
                    self.lenient && part == Part::Available && follows(link.at, next.at + 1);
                if at_once
                    || (follows(link.at, next.at) && (self.lenient || link.distance(next) <= scope))
                {
                    links.push((next, next.operation.scope));
                }
            }
        }
        ends
    }

    fn is_location_ordered(&self, x: Event<'p>, y: Event<'p>, before: &[Vec<bool>]) -> bool {
        let domain = x.distance(y);
        let has_released = |it: &Event<'_>| {
            it.invocation == x.invocation && self.releases(*it) && before[it.at][y.at]
        };
        if self.lenient
            && self.legacy
            && x.is_atomic()
            && domain == Scope::Device
            && self.events.iter().any(has_released)
        {
            return true;
        }
        if x.operation.private || y.operation.private || !before[x.at][y.at] {
            return false;
        }
        let available = self.chain_ends(x, Part::Available, domain, &|a, b| before[a][b]);
        let visible = if y.reads() {
            self.chain_ends(y, Part::Visible, domain, &|a, b| before[b][a])
        } else {
            vec![y.at]
        };
        !x.writes()
            || available
                .iter()
                .any(|&a| visible.iter().any(|&b| before[a][b]))
    }
}

/// The pairs of operations that race, when workgroups run in turn and their invocations side by side.
pub fn races(program: &Program, reading: Reading) -> BTreeSet<[usize; 2]> {
    let mut events = Vec::new();
    for workgroup in 0..WORKGROUPS {
        for (index, operation) in program.operations.iter().enumerate() {
            let all = workgroup * INVOCATIONS..(workgroup + 1) * INVOCATIONS;
            for invocation in all.filter(|invocation| operation.who >> invocation & 1 != 0) {
                let parts = [
                    (Part::Available, AVAILABLE),
                    (Part::Itself, 0),
                    (Part::Visible, VISIBLE),
                ];
                for (part, _) in parts
                    .into_iter()
                    .filter(|(_, flag)| operation.semantics & flag == *flag)
                {
                    events.push(Event {
                        at: events.len(),
                        invocation,
                        index,
                        operation,
                        part,
                    });
                }
            }
        }
    }
    let mut races = BTreeSet::new();
    for storage in [BUFFERS, SHARED] {
        let model = Model {
            events: events.clone(),
            storage,
            legacy: !program.vulkan,
            lenient: reading == Reading::Lenient,
        };
        let before = std::cell::LazyCell::new(|| model.happens_before());
        let accesses = Vec::from_iter(
            events
                .iter()
                .filter(|it| it.operation.storage == storage && it.part == Part::Itself),
        );
        for (n, &&y) in accesses.iter().enumerate() {
            for &&x in &accesses[..n] {
                let conflict =
                    x.invocation != y.invocation && x.overlaps(y) && (x.writes() || y.writes());
                if conflict
                    && !x.is_mutually_ordered(y)
                    && (reading == Reading::Unordered || !model.is_location_ordered(x, y, &before))
                {
                    races.insert([x.index.min(y.index), x.index.max(y.index)]);
                }
            }
        }
    }
    races
}

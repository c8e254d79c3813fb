//! Vector clocks: a time for each of a dispatch's invocations, of which there may be billions.
//!
//! A clock is a persistent tree, in which each node decides two bits of an [`Agent`]. Two things
//! keep it small:
//!
//! - A node has a *floor* for each quarter of its agents, a time that holds for all of them. A
//!   subgroup or a workgroup is an aligned range of agents, so it takes one floor and no subtree.
//! - Clocks share their nodes, and a join makes new ones only where the two differ. That keeps a
//!   chain of releases through `n` workgroups at `n log n`.
//!
//! An agent's time is the greatest floor on the way from the root down to it.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use super::rules::Agent;

/// A reading of a workgroup's logical clock, which starts at 1. In a vector clock 0 means that none
/// of an agent's accesses is known to happen before.
pub(super) type Time = u32;

/// The bits of an agent that one node decides.
const BITS_PER_NODE: u32 = 2;
const CHILDREN: usize = 1 << BITS_PER_NODE;
/// About what the reference counts and the allocator add to each node.
const NODE_OVERHEAD_BYTES: usize = 24;

thread_local! {
    /// The nodes that exist on this thread.
    static LIVE_NODES: Cell<usize> = const { Cell::new(0) };
    /// The pairs of nodes that have ever been joined on this thread.
    static JOINS: Cell<u64> = const { Cell::new(0) };
}

/// About how many bytes this thread's clocks take.
pub(super) fn bytes_in_use() -> usize {
    LIVE_NODES.get() * (size_of::<Node>() + NODE_OVERHEAD_BYTES)
}

/// How much work this thread's clocks have ever been.
pub(super) fn joins_done() -> u64 {
    JOINS.get()
}

/// A time for each agent, which is 0 by default.
#[derive(Clone, Default)]
pub(super) struct VectorClock(Option<Rc<Node>>);

struct Node {
    /// The least time of each child's agents, which the child's own tree may raise for some.
    floors: [Time; CHILDREN],
    children: [VectorClock; CHILDREN],
    /// The greatest time in the tree.
    latest: Time,
    /// Each child covers 2 to the power of this many agents.
    child_bits: u32,
}

impl Drop for Node {
    fn drop(&mut self) {
        LIVE_NODES.set(LIVE_NODES.get() - 1);
    }
}

/// Two clocks are equal only if they are the very same tree. That is quick, and a wrong "no" only
/// costs some sharing.
impl PartialEq for VectorClock {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_ref().map(Rc::as_ptr) == other.0.as_ref().map(Rc::as_ptr)
    }
}

impl VectorClock {
    fn node(floors: [Time; CHILDREN], children: [Self; CHILDREN], child_bits: u32) -> Self {
        let subtrees = children.iter().filter_map(|child| child.0.as_ref());
        let latest = subtrees.map(|node| node.latest).chain(floors).max();
        LIVE_NODES.set(LIVE_NODES.get() + 1);
        Self(Some(Rc::new(Node {
            floors,
            children,
            latest: latest.unwrap_or(0),
            child_bits,
        })))
    }

    /// The clock that has `time` for `agents` and 0 for all others, in a dispatch whose agents have
    /// `agent_bits` bits.
    pub fn of(agents: Range<Agent>, time: Time, agent_bits: u32) -> Self {
        let tree_bits = agent_bits.max(1).next_multiple_of(BITS_PER_NODE);
        Self::subtree_of(&agents, time, 0, tree_bits - BITS_PER_NODE)
    }

    /// The node of that clock whose agents start at `first`.
    fn subtree_of(agents: &Range<Agent>, time: Time, first: Agent, child_bits: u32) -> Self {
        let mut floors = [0; CHILDREN];
        let mut children = <[Self; CHILDREN]>::default();
        for child in 0..CHILDREN {
            let start = first + ((child as u64) << child_bits);
            let last = start + ((1 << child_bits) - 1);
            if agents.contains(&start) && agents.contains(&last) {
                floors[child] = time;
            } else if agents.start <= last && start < agents.end {
                children[child] = Self::subtree_of(agents, time, start, child_bits - BITS_PER_NODE);
            }
        }
        Self::node(floors, children, child_bits)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn get(&self, agent: Agent) -> Time {
        self.get_common(agent, 0)
    }

    /// A time that all `2^bits` agents from `first`, which is a multiple of that, have reached. It
    /// looks only at floors that cover whole parts of them, and so may be less than their minimum.
    pub fn get_common(&self, first: Agent, bits: u32) -> Time {
        let mut time = 0;
        let mut clock = self;
        while let Some(node) = &clock.0 {
            let child = (first >> node.child_bits) as usize % CHILDREN;
            if node.child_bits < bits {
                // The agents are spread over several children.
                let count = 1 << (bits - node.child_bits).min(BITS_PER_NODE);
                let least = node.floors[child..].iter().take(count).min();
                return time.max(least.copied().unwrap_or(0));
            }
            time = time.max(node.floors[child]);
            clock = &node.children[child];
        }
        time
    }

    /// For each agent, the later of its two times. If that is `other` or `self`, it is that very
    /// tree, so that trees stay shared.
    pub fn join(&self, other: &Self) -> Self {
        self.join_above(other, 0)
    }

    /// Joins two subtrees under a `floor`. Times up to that need not be kept.
    fn join_above(&self, other: &Self, floor: Time) -> Self {
        let ours = self.0.as_ref().filter(|node| node.latest > floor);
        let theirs = other.0.as_ref().filter(|node| node.latest > floor);
        let (Some(ours), Some(theirs)) = (ours, theirs) else {
            return Self(theirs.or(ours).cloned());
        };
        if Rc::ptr_eq(ours, theirs) {
            return Self(Some(theirs.clone()));
        }

        JOINS.set(JOINS.get() + 1);
        let mut floors = theirs.floors;
        let mut children = <[Self; CHILDREN]>::default();
        for child in 0..CHILDREN {
            if ours.floors[child] > floor.max(floors[child]) {
                floors[child] = ours.floors[child];
            }
            let child_floor = floor.max(floors[child]);
            let joined = ours.children[child].join_above(&theirs.children[child], child_floor);
            match &joined.0 {
                // A subtree whose agents all have one time becomes a floor.
                Some(node) if node.floors == [node.latest; CHILDREN] => floors[child] = node.latest,
                _ => children[child] = joined,
            }
        }
        let unchanged = [theirs, ours]
            .into_iter()
            .find(|node| node.floors == floors && node.children == children);
        match unchanged {
            Some(node) => Self(Some(node.clone())),
            None => Self::node(floors, children, ours.child_bits),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A clock, beside a plain array of the same times.
    struct Modelled {
        clock: VectorClock,
        times: Vec<Time>,
    }

    #[test]
    fn clocks_agree_with_arrays() {
        let mut rng = fastrand::Rng::with_seed(1);
        for bits in (0..8).cycle().take(100) {
            let count = 1 << bits;
            let mut pool = vec![Modelled {
                clock: VectorClock::default(),
                times: vec![0; count as usize],
            }];
            for _ in 0..40 {
                let start = rng.u64(..count);
                let time = rng.u32(1..6);
                let agents = start..rng.u64(start..count) + 1;
                let time_of = |agent| if agents.contains(&agent) { time } else { 0 };
                pool.push(Modelled {
                    clock: VectorClock::of(agents.clone(), time, bits),
                    times: (0..count).map(time_of).collect(),
                });

                let a = &pool[rng.usize(..pool.len())];
                let b = &pool[rng.usize(..pool.len())];
                let clock = a.clock.join(&b.clock);
                let pairs = a.times.iter().zip(&b.times);
                let times: Vec<Time> = pairs.map(|(a, b)| *a.max(b)).collect();
                let found: Vec<Time> = (0..count).map(|agent| clock.get(agent)).collect();
                assert_eq!(found, times);
                assert!(clock.get_common(0, bits) <= *times.iter().min().unwrap());
                pool.push(Modelled { clock, times });
            }
        }
        assert_eq!(bytes_in_use(), 0);
    }
}

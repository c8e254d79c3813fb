//! Vector clocks over all of a dispatch's invocations, as persistent trees.
//!
//! An *agent* is a workgroup's index followed by the bits of a local index, so a subgroup or a workgroup is one subtree
//! and takes one time. Clocks share their nodes, which keeps a chain of releases through `n` workgroups at `n log n`.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

/// A workgroup's count of its releases, from 1.
pub(super) type Time = u32;

/// The bits of an agent that one node decides.
const STEP: u32 = 2;
const WAYS: usize = 1 << STEP;

thread_local! {
    /// The nodes that exist on this thread.
    static NODES: Cell<usize> = const { Cell::new(0) };
    /// The pairs of nodes that have been joined on this thread.
    static JOINS: Cell<u64> = const { Cell::new(0) };
}

/// About how many bytes this thread's clocks take, and how much work they have ever been.
pub(super) fn cost() -> (usize, u64) {
    (NODES.get() * (size_of::<Node>() + 24), JOINS.get())
}

/// For each agent, the last time of its that is known. Two are equal only if they are the same tree.
#[derive(Clone, Default)]
pub(super) struct Clock(Option<Rc<Node>>);

struct Node {
    /// A time for all the agents of each part, to which the part's own clock may add.
    floors: [Time; WAYS],
    parts: [Clock; WAYS],
    /// The greatest time in it.
    latest: Time,
    /// Each part has 2 to the power of this many agents.
    shift: u32,
}

impl Drop for Node {
    fn drop(&mut self) {
        NODES.set(NODES.get() - 1);
    }
}

impl PartialEq for Clock {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_ref().map(Rc::as_ptr) == other.0.as_ref().map(Rc::as_ptr)
    }
}

impl Clock {
    fn node(floors: [Time; WAYS], parts: [Clock; WAYS], shift: u32) -> Self {
        let inner = parts
            .iter()
            .filter_map(|part| part.0.as_ref())
            .map(|node| node.latest);
        let latest = inner.chain(floors).max().unwrap_or(0);
        NODES.set(NODES.get() + 1);
        Self(Some(Rc::new(Node {
            floors,
            parts,
            latest,
            shift,
        })))
    }

    /// The clock that knows these agents up to `time`, in a dispatch whose agents have `bits` bits.
    pub fn of(agents: Range<u64>, time: Time, bits: u32) -> Self {
        Self::below(0, bits.max(1).next_multiple_of(STEP) - STEP, &agents, time)
    }

    fn below(first: u64, shift: u32, agents: &Range<u64>, time: Time) -> Self {
        let mut floors = [0; WAYS];
        let mut parts = <[Clock; WAYS]>::default();
        for way in 0..WAYS {
            let start = first + ((way as u64) << shift);
            let last = start + ((1 << shift) - 1);
            if agents.contains(&start) && agents.contains(&last) {
                floors[way] = time;
            } else if agents.start <= last && start < agents.end {
                parts[way] = Self::below(start, shift - STEP, agents, time);
            }
        }
        Self::node(floors, parts, shift)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// The time that is known of all `2^bits` agents from `agent`, which is a multiple of that.
    pub fn get(&self, agent: u64, bits: u32) -> Time {
        let mut time = 0;
        let mut clock = self;
        while let Some(node) = &clock.0 {
            let way = (agent >> node.shift) as usize % WAYS;
            if node.shift < bits {
                let least = node.floors[way..]
                    .iter()
                    .take(1 << (bits - node.shift).min(STEP))
                    .min();
                return time.max(least.copied().unwrap_or(0));
            }
            (time, clock) = (time.max(node.floors[way]), &node.parts[way]);
        }
        time
    }

    /// All that either knows. It is `other` or `self` itself if that knows as much, so that trees stay shared.
    pub fn join(&self, other: &Self) -> Self {
        self.join_above(other, 0)
    }

    /// Times up to `floor` are known already, and need not be kept.
    fn join_above(&self, other: &Self, floor: Time) -> Self {
        let (a, b) =
            match [self, other].map(|clock| clock.0.as_ref().filter(|node| node.latest > floor)) {
                [Some(a), Some(b)] if !Rc::ptr_eq(a, b) => (a, b),
                [a, b] => return Self(b.or(a).cloned()),
            };
        JOINS.set(JOINS.get() + 1);
        let mut floors = b.floors;
        let mut parts = <[Clock; WAYS]>::default();
        for way in 0..WAYS {
            if a.floors[way] > floor.max(floors[way]) {
                floors[way] = a.floors[way];
            }
            parts[way] = a.parts[way].join_above(&b.parts[way], floor.max(floors[way]));
            let is_flat = |node: &mut Rc<Node>| node.floors == [node.latest; WAYS];
            floors[way] = parts[way]
                .0
                .take_if(is_flat)
                .map_or(floors[way], |flat| flat.latest);
        }
        match [b, a]
            .into_iter()
            .find(|node| node.floors == floors && node.parts == parts)
        {
            Some(same) => Self(Some(same.clone())),
            None => Self::node(floors, parts, a.shift),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clocks_agree_with_arrays() {
        let mut rng = fastrand::Rng::with_seed(1);
        for bits in (0..8).cycle().take(100) {
            let count = 1 << bits;
            let mut clocks = vec![(Clock::default(), vec![0; count as usize])];
            for _ in 0..40 {
                let start = rng.u64(..count);
                let time = rng.u32(1..6);
                let agents = start..rng.u64(start..count) + 1;
                let array = Vec::from_iter(
                    (0..count).map(|agent| if agents.contains(&agent) { time } else { 0 }),
                );
                clocks.push((Clock::of(agents, time, bits), array));
                let [a, b] = [0; 2].map(|_| &clocks[rng.usize(..clocks.len())]);
                let joined = a.0.join(&b.0);
                let array = Vec::from_iter(a.1.iter().zip(&b.1).map(|(a, b)| *a.max(b)));
                assert_eq!(
                    Vec::from_iter((0..count).map(|agent| joined.get(agent, 0))),
                    array
                );
                assert!(joined.get(0, bits) <= *array.iter().min().unwrap());
                clocks.push((joined, array));
            }
        }
        assert_eq!(cost().0, 0);
    }
}

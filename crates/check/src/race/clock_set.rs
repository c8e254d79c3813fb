//! The several vector clocks that one invocation needs for one class of storage.
//!
//! Happens-before alone orders a read before a later write. But a write may sit in a cache: it must
//! also be made *available*, and then *visible* to a later read, in a scope that holds both
//! invocations. So there is a vector clock for each *layer*:
//!
//! - one for what merely happens before;
//! - and at each level, one each for the accesses that on their way here have passed an
//!   availability operation, a visibility operation, or both in turn.
//!
//! An availability operation copies the first layer to the "available" one. A visibility operation
//! copies the first layer to "visible", and "available" to "both". Such a copy shares its tree, so
//! the ten layers cost little more than one.

use std::ops::Range;
use std::rc::Rc;

use super::rules::{Agent, Agents, LEVELS, Level, Needs};
use super::vector_clock::{Time, VectorClock};

const LAYERS: usize = 1 + 3 * LEVELS;
/// The layer of what merely happens before.
const HAPPENS_BEFORE: usize = 0;

type Layers = [VectorClock; LAYERS];

/// The layer of the accesses that have passed what `needs` asks for, at a level.
fn layer_index(needs: Needs, level: Level) -> usize {
    match needs {
        Needs::NOTHING => HAPPENS_BEFORE,
        Needs::AVAILABLE => 1 + level,
        Needs::VISIBLE => 1 + LEVELS + level,
        Needs::BOTH => 1 + 2 * LEVELS + level,
    }
}

/// A vector clock for each layer. By default all are zero, which takes no memory.
#[derive(Clone, Default, PartialEq)]
pub(super) struct ClockSet(Option<Rc<Layers>>);

impl ClockSet {
    /// The accesses of `senders` up to `time`, of which those up to `made_available[level]` have
    /// been made available at that level.
    pub fn of(
        senders: Range<Agent>,
        time: Time,
        made_available: [Time; LEVELS],
        agents: Agents,
    ) -> Self {
        let mut layers = Layers::default();
        layers[HAPPENS_BEFORE] = VectorClock::of(senders.clone(), time, agents.bits);
        for (level, until) in made_available.into_iter().enumerate() {
            layers[layer_index(Needs::AVAILABLE, level)] = match until {
                0 => continue,
                _ if until == time => layers[HAPPENS_BEFORE].clone(),
                _ => VectorClock::of(senders.clone(), until, agents.bits),
            };
        }
        Self(Some(Rc::new(layers)))
    }

    /// Every access that has been or will be, available and visible everywhere.
    pub fn everything(agents: Agents) -> Self {
        let clock = VectorClock::of(0..Agent::MAX, Time::MAX, agents.bits);
        Self(Some(Rc::new(std::array::from_fn(|_| clock.clone()))))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// The clock of the accesses that have passed what `needs` asks for, at a level.
    pub fn layer(&self, needs: Needs, level: Level) -> VectorClock {
        let layer = |layers: &Layers| layers[layer_index(needs, level)].clone();
        self.0.as_deref().map(layer).unwrap_or_default()
    }

    /// One agent's time in that clock.
    pub fn get(&self, needs: Needs, level: Level, agent: Agent) -> Time {
        let time = |layers: &Layers| layers[layer_index(needs, level)].get(agent);
        self.0.as_deref().map_or(0, time)
    }

    /// Joins each layer with that of `other`.
    pub fn join(&mut self, other: &Self) {
        let Some(theirs) = &other.0 else {
            return;
        };
        let Some(ours) = &self.0 else {
            self.0 = Some(theirs.clone());
            return;
        };
        let mut joined = Layers::default();
        for index in 0..LAYERS {
            if ours[index].is_empty() && theirs[index].is_empty() {
                continue;
            }
            // Layers that are copies of each other on both sides are joined once, and stay copies.
            let twin = (0..index)
                .find(|&earlier| ours[earlier] == ours[index] && theirs[earlier] == theirs[index]);
            joined[index] = match twin {
                Some(twin) => joined[twin].clone(),
                None => ours[index].join(&theirs[index]),
            };
        }
        if **theirs == joined {
            self.0 = Some(theirs.clone());
        } else if **ours != joined {
            self.0 = Some(Rc::new(joined));
        }
    }

    fn copy_layer(&mut self, from: usize, to: usize) {
        if let Some(layers) = &mut self.0
            && layers[to] != layers[from]
        {
            let layers = Rc::make_mut(layers);
            layers[to] = layers[from].clone();
        }
    }

    fn clear_layer(&mut self, index: usize) {
        if let Some(layers) = &mut self.0
            && !layers[index].is_empty()
        {
            Rc::make_mut(layers)[index] = VectorClock::default();
        }
    }

    pub fn make_available(&mut self, level: Level) {
        self.copy_layer(HAPPENS_BEFORE, layer_index(Needs::AVAILABLE, level));
    }

    pub fn make_visible(&mut self, level: Level) {
        let available = layer_index(Needs::AVAILABLE, level);
        self.copy_layer(HAPPENS_BEFORE, layer_index(Needs::VISIBLE, level));
        self.copy_layer(available, layer_index(Needs::BOTH, level));
    }

    /// What is left when these clocks are carried to another invocation at `level`. The receiver
    /// must make writes visible for itself at that level and below. Only what the sender has made
    /// visible from further out, into the caches that both share, counts for it too.
    pub fn without_visibility_up_to(mut self, level: Level) -> Self {
        for narrower in 0..=level {
            self.clear_layer(layer_index(Needs::VISIBLE, narrower));
            self.clear_layer(layer_index(Needs::BOTH, narrower));
        }
        self
    }
}

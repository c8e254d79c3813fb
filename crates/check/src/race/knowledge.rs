//! What an invocation knows of others' accesses to one class of storage.
//!
//! Happens-before alone orders a read before a write. A write must also be made available, and then visible to a read,
//! in a memory domain that both agents share. So knowledge has a clock for each *layer*: what merely happens before,
//! and for each domain what has on its way passed an availability operation, a visibility operation, or both in turn.

use std::ops::Range;
use std::rc::Rc;

use spirula_lanes::Scope;

use super::clock::{Clock, Time};

/// The scopes that hold more than one invocation. A *level* is an index into this.
pub(super) const LEVELS: [Scope; 3] = [Scope::Subgroup, Scope::Workgroup, Scope::Device];
pub(super) const SUBGROUP: usize = 0;
pub(super) const WORKGROUP: usize = 1;
pub(super) const DEVICE: usize = 2;

const LAYERS: usize = 1 + 3 * LEVELS.len();

/// What must lie between two accesses beside happens-before, because they do not do it themselves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Needs {
    pub available: bool,
    pub visible: bool,
}

impl Needs {
    const AVAILABLE: Self = Self {
        available: true,
        visible: false,
    };
    const VISIBLE: Self = Self {
        available: false,
        visible: true,
    };
    const BOTH: Self = Self {
        available: true,
        visible: true,
    };

    fn layer(self, level: usize) -> usize {
        match usize::from(self.available) + 2 * usize::from(self.visible) {
            0 => 0,
            kind => 1 + (kind - 1) * LEVELS.len() + level,
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Knowledge(Option<Rc<[Clock; LAYERS]>>);

impl PartialEq for Knowledge {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl Knowledge {
    /// Some agents' own accesses up to `time`, of which the writes up to `available` were made so at each level.
    pub fn of(agents: Range<u64>, time: Time, available: [Time; 3], bits: u32) -> Self {
        let mut layers = <[Clock; LAYERS]>::default();
        layers[0] = Clock::of(agents.clone(), time, bits);
        for (level, until) in available
            .into_iter()
            .enumerate()
            .filter(|&(_, until)| until > 0)
        {
            layers[Needs::AVAILABLE.layer(level)] = if until == time {
                layers[0].clone()
            } else {
                Clock::of(agents.clone(), until, bits)
            };
        }
        Self(Some(Rc::new(layers)))
    }

    /// Every access that has been or will be.
    pub fn everything(bits: u32) -> Self {
        let all = Clock::of(0..u64::MAX, Time::MAX, bits);
        Self(Some(Rc::new(std::array::from_fn(|_| all.clone()))))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// The time up to which the accesses of all `2^bits` agents from `agent` are known in the way that is needed.
    pub fn get(&self, needs: Needs, level: usize, agent: u64, bits: u32) -> Time {
        self.0
            .as_ref()
            .map_or(0, |layers| layers[needs.layer(level)].get(agent, bits))
    }

    pub fn add(&mut self, other: &Self) {
        let (Some(a), Some(b)) = (&self.0, &other.0) else {
            self.0 = self.0.take().or_else(|| other.0.clone());
            return;
        };
        let mut joined = <[Clock; LAYERS]>::default();
        for n in (0..LAYERS).filter(|&n| !a[n].is_empty() || !b[n].is_empty()) {
            let same = (0..n).find(|&earlier| a[earlier] == a[n] && b[earlier] == b[n]);
            joined[n] = same.map_or_else(|| a[n].join(&b[n]), |earlier| joined[earlier].clone());
        }
        let same = [b, a].into_iter().find(|it| ***it == joined).cloned();
        self.0 = Some(same.unwrap_or_else(|| Rc::new(joined)));
    }

    fn set(&mut self, layer: usize, clock: impl FnOnce(&[Clock; LAYERS]) -> Clock) {
        if let Some(layers) = &mut self.0
            && let clock = clock(layers)
            && layers[layer] != clock
        {
            Rc::make_mut(layers)[layer] = clock;
        }
    }

    pub fn make_available(&mut self, level: usize) {
        self.set(Needs::AVAILABLE.layer(level), |layers| layers[0].clone());
    }

    pub fn make_visible(&mut self, level: usize) {
        self.set(Needs::VISIBLE.layer(level), |layers| layers[0].clone());
        self.set(Needs::BOTH.layer(level), |layers| {
            layers[Needs::AVAILABLE.layer(level)].clone()
        });
    }

    /// What of it counts for any agent of a scope: all but visibility from no further out than that.
    pub fn shared_at(mut self, level: usize) -> Self {
        for domain in 0..=level {
            [Needs::VISIBLE, Needs::BOTH]
                .into_iter()
                .for_each(|it| self.set(it.layer(domain), |_| Clock::default()));
        }
        self
    }
}

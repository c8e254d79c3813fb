//! Epochs: who made an access, when, and by which statement, in one word.
//!
//! ```text
//! high bits                                                   low bits
//! | 0 | workgroup | subgroup | lane in subgroup | time | site |
//!     |<--------------- agent ----------------->|
//! ```
//!
//! The fields are as wide as the dispatch needs, and the time gets what is left. With the agent on
//! top, the highest bit in which two epochs differ tells the narrowest scope that holds both.

use spirula_lanes::Scope;

use super::rules::{Agent, Agents, bits_for};
use super::vector_clock::Time;

/// An access, packed by an [`EpochFormat`].
pub(super) type Epoch = u64;

/// An empty slot of a shadow cell. No access has this epoch, since times start at 1.
pub(super) const NO_ACCESS: Epoch = 0;

/// Where the epochs of one dispatch have their fields.
#[derive(Clone, Copy)]
pub(super) struct EpochFormat {
    time_shift: u32,
    agent_shift: u32,
    subgroup_shift: u32,
    workgroup_shift: u32,
    /// The bits of the local index.
    local_mask: u64,
}

impl EpochFormat {
    /// An agent has at most 48 bits and a site at most 24. Where that leaves none for the time,
    /// [`last_time`](Self::last_time) is 0, and nothing can be recorded.
    pub fn new(agents: Agents, sites: usize) -> Self {
        let site_bits = bits_for(sites as u64);
        let agent_shift = (Epoch::BITS - 1 - agents.bits).min(site_bits + Time::BITS - 1);
        let workgroup_shift = agent_shift + agents.local_bits;
        Self {
            time_shift: site_bits.min(agent_shift),
            agent_shift,
            subgroup_shift: agent_shift + agents.subgroup_size.ilog2().min(agents.local_bits),
            workgroup_shift,
            local_mask: (1 << workgroup_shift) - (1 << agent_shift),
        }
    }

    /// The last time that an epoch can hold.
    pub fn last_time(self) -> Time {
        ((1u64 << (self.agent_shift - self.time_shift)) - 1) as Time
    }

    #[inline]
    pub fn pack(self, agent: Agent, time: Time, site: usize) -> Epoch {
        agent << self.agent_shift | u64::from(time) << self.time_shift | site as u64
    }

    #[inline]
    pub fn agent(self, epoch: Epoch) -> Agent {
        epoch >> self.agent_shift
    }

    pub fn time(self, epoch: Epoch) -> Time {
        (epoch >> self.time_shift) as Time & self.last_time()
    }

    pub fn site(self, epoch: Epoch) -> usize {
        (epoch & ((1 << self.time_shift) - 1)) as usize
    }

    #[inline]
    pub fn is_same_agent(self, a: Epoch, b: Epoch) -> bool {
        self.agent(a ^ b) == 0
    }

    /// How far apart two epochs' agents are: 0 if they are one, 1 if they share a subgroup, 2 if
    /// they share only a workgroup, and otherwise 3.
    #[inline]
    pub fn distance(self, a: Epoch, b: Epoch) -> usize {
        let differ_from = |shift: u32| usize::from(a ^ b >= 1 << shift);
        differ_from(self.agent_shift)
            + differ_from(self.subgroup_shift)
            + differ_from(self.workgroup_shift)
    }

    /// The narrowest scope that holds both epochs' agents.
    #[inline]
    pub fn common_scope(self, a: Epoch, b: Epoch) -> Scope {
        match self.distance(a, b) {
            0 => Scope::Invocation,
            1 => Scope::Subgroup,
            2 => Scope::Workgroup,
            _ => Scope::Device,
        }
    }

    /// The epochs, up to `time`, of the workgroup whose first agent is `first_agent`.
    #[inline]
    pub fn settled(self, first_agent: Agent, time: Time) -> SettledEpochs {
        SettledEpochs {
            local_mask: self.local_mask,
            start: self.pack(first_agent, 0, 0),
            len: (u64::from(time) + 1) << self.time_shift,
        }
    }
}

/// One workgroup's epochs up to some time. With the local index masked out they are one range of
/// numbers, so that testing for them needs no vector clock and no branch.
#[derive(Clone, Copy)]
pub(super) struct SettledEpochs {
    local_mask: u64,
    start: u64,
    len: u64,
}

impl SettledEpochs {
    /// Whether an epoch is among them, or is [`NO_ACCESS`].
    #[inline]
    pub fn contains(self, epoch: Epoch) -> bool {
        (epoch == NO_ACCESS) | ((epoch & !self.local_mask).wrapping_sub(self.start) < self.len)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packed_epochs_agree_with_their_fields() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let local_bits = rng.u32(0..8);
            let agents = Agents {
                per_workgroup: 1 << local_bits,
                subgroup_size: 4 << rng.u32(0..4),
                local_bits,
                bits: local_bits + rng.u32(1..33),
            };
            let sites = rng.usize(1..5000);
            let format = EpochFormat::new(agents, sites);
            let [a, b] = [(); 2].map(|()| rng.u64(..2 << local_bits));
            let time = rng.u32(1..=format.last_time());
            let site = rng.usize(..sites);
            let epoch = format.pack(a, time, site);
            assert_eq!(format.agent(epoch), a);
            assert_eq!(format.time(epoch), time);
            assert_eq!(format.site(epoch), site);

            let same_workgroup = a >> local_bits == b >> local_bits;
            let subgroup_size = u64::from(agents.subgroup_size);
            let scope = match () {
                _ if a == b => Scope::Invocation,
                _ if !same_workgroup => Scope::Device,
                _ if a / subgroup_size == b / subgroup_size => Scope::Subgroup,
                _ => Scope::Workgroup,
            };
            assert_eq!(format.common_scope(epoch, format.pack(b, 1, 0)), scope);

            let first_agent = agents.first_of(b >> local_bits);
            let is_settled_at = |time| format.settled(first_agent, time).contains(epoch);
            assert_eq!(is_settled_at(time), same_workgroup);
            assert!(!is_settled_at(time - 1));
        }
    }
}

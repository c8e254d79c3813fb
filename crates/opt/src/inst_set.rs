//! A set of instructions that is cleared in constant time, so that a pass over a small function of
//! a large module is cheap.

use spirula_ir::InstId;

/// Get one from [`Context::take_inst_set`](crate::context::Context::take_inst_set).
#[derive(Default)]
pub(crate) struct InstSet {
    /// An instruction is in the set if its stamp is the current generation.
    stamps: Vec<u32>,
    /// How often the set has been cleared. A set is cleared before it is used, so this is never 0
    /// then.
    generation: u32,
}

impl InstSet {
    pub fn clear(&mut self) {
        self.generation += 1;
    }

    #[inline]
    pub fn contains(&self, inst: InstId) -> bool {
        self.stamps.get(inst.index()) == Some(&self.generation)
    }

    /// Adds an instruction, and returns whether it is new.
    #[inline]
    pub fn insert(&mut self, inst: InstId) -> bool {
        if inst.index() >= self.stamps.len() {
            self.stamps.resize(inst.index() + 1, 0);
        }
        let old_stamp = std::mem::replace(&mut self.stamps[inst.index()], self.generation);
        old_stamp != self.generation
    }

    #[inline]
    pub fn remove(&mut self, inst: InstId) {
        if let Some(stamp) = self.stamps.get_mut(inst.index()) {
            *stamp = 0;
        }
    }
}

//! A set of instructions that costs nothing to empty, so that a pass over a small function of a large module is cheap.

use spirula_ir::InstId;

#[derive(Default)]
pub(crate) struct Marks {
    /// An instruction is in the set if its stamp is the current one, which is never 0.
    stamps: Vec<u32>,
    current: u32,
}

impl Marks {
    /// Makes it empty.
    pub fn renew(mut self) -> Self {
        self.current += 1;
        self
    }

    #[inline]
    pub fn has(&self, inst: InstId) -> bool {
        self.stamps.get(inst.index()) == Some(&self.current)
    }

    #[inline]
    pub fn mark(&mut self, inst: InstId) {
        if inst.index() >= self.stamps.len() {
            self.stamps.resize(inst.index() + 1, 0);
        }
        self.stamps[inst.index()] = self.current;
    }

    #[inline]
    pub fn unmark(&mut self, inst: InstId) {
        self.stamps
            .get_mut(inst.index())
            .into_iter()
            .for_each(|stamp| *stamp = 0);
    }
}

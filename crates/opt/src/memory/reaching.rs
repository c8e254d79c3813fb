//! Which write reaches each point of a function, for any number of keys at once.
//!
//! Writes of one key meet in the iterated dominance frontier of their blocks. Everywhere else the write that reaches a
//! point is the closest one above it in the dominator tree, which a walk of the tree has at hand.

use spirula_ir::{Cfg, Graph};

/// For each block, the keys whose writes meet there. `writes` are pairs of a key and a block.
pub(super) fn meeting_points(cfg: &Cfg, mut writes: Vec<(u32, u32)>) -> Graph {
    writes.sort();
    writes.dedup();
    let frontiers = cfg.dominators().frontiers(cfg.backward());
    let mut last_key = vec![u32::MAX; cfg.blocks().len()];
    let mut meetings = Vec::new();
    while let Some((key, block)) = writes.pop() {
        for &join in frontiers.successors(block) {
            if std::mem::replace(&mut last_key[join as usize], key) != key {
                meetings.push((join, key));
                writes.push((key, join));
            }
        }
    }
    Graph::new(cfg.blocks().len(), meetings.into_iter())
}

/// The reachable blocks, each before those that it dominates and with no other between them.
pub(super) fn dominator_order(cfg: &Cfg) -> Vec<u32> {
    let mut order = Vec::with_capacity(cfg.blocks().len());
    cfg.dominators()
        .tree()
        .search(0, |block, _| order.push(block), |_| {});
    order
}

/// A value for each key, which a walk in [`dominator_order`] sets, and which holds in the blocks below.
pub(super) struct Scoped<T> {
    values: Vec<T>,
    undo: Vec<(u32, T)>,
    /// The blocks above, each with the length of `undo` when it was entered.
    open: Vec<(u32, usize)>,
}

impl<T: Copy> Scoped<T> {
    pub fn new(values: Vec<T>) -> Self {
        Self {
            values,
            undo: Vec::new(),
            open: Vec::new(),
        }
    }

    /// Goes on to `block`, and tells `restored` of each value that comes back into force.
    pub fn enter(&mut self, cfg: &Cfg, block: u32, mut restored: impl FnMut(u32, T)) {
        while let Some((_, mark)) = self
            .open
            .pop_if(|&mut (above, _)| !cfg.dominators().dominates(above, block))
        {
            for (key, value) in self.undo.drain(mark..).rev() {
                self.values[key as usize] = value;
                restored(key, value);
            }
        }
        self.open.push((block, self.undo.len()));
    }

    pub fn get(&self, key: u32) -> T {
        self.values[key as usize]
    }

    pub fn set(&mut self, key: u32, value: T) {
        self.undo.push((
            key,
            std::mem::replace(&mut self.values[key as usize], value),
        ));
    }
}

//! Which write reaches each point of a function, for any number of variables at once.
//!
//! This is the frame of the SSA construction of Cytron and others. The writes of one variable meet
//! in the iterated dominance frontier of their blocks, the *join points*. Everywhere else the write
//! that reaches a point is the closest one above it in the dominator tree, which a walk of the tree
//! has at hand. The caller numbers its variables from 0.

use spirula_ir::{Cfg, Graph};

/// A block that writes a variable.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Write {
    pub variable: u32,
    pub block: u32,
}

/// A graph with an edge from each block to each variable whose writes meet there.
pub(super) fn join_points(cfg: &Cfg, mut writes: Vec<Write>) -> Graph {
    // Sorted, the writes of one variable are finished before those of the next begin. So it is
    // enough to remember the last variable that was joined in each block.
    writes.sort_unstable();
    writes.dedup();
    let frontiers = cfg.dominators().frontiers(cfg.backward());
    let mut last_joined = vec![None; cfg.blocks().len()];
    let mut joins = Vec::new();
    while let Some(Write { variable, block }) = writes.pop() {
        for &join in frontiers.successors(block) {
            if last_joined[join as usize] != Some(variable) {
                last_joined[join as usize] = Some(variable);
                joins.push((join, variable));
                writes.push(Write {
                    variable,
                    block: join,
                });
            }
        }
    }
    Graph::new(cfg.blocks().len(), joins.into_iter())
}

/// The reachable blocks in preorder of the dominator tree.
pub(super) fn dominator_order(cfg: &Cfg) -> Vec<u32> {
    let mut order = Vec::with_capacity(cfg.blocks().len());
    cfg.dominators()
        .tree()
        .search(0, |block, _| order.push(block), |_| {});
    order
}

/// A value for each variable, during a walk in [`dominator_order`]. What is set in a block holds in
/// the blocks that it dominates, and is undone on leaving them.
pub(super) struct ScopedValues<T> {
    values: Vec<T>,
    /// Each variable that has been set, with the value that it had before.
    undo_log: Vec<(u32, T)>,
    /// The current block and its dominators, from the entry down.
    scopes: Vec<Scope>,
}

struct Scope {
    block: u32,
    /// The length of the undo log when the block was entered.
    log_start: usize,
}

impl<T: Copy> ScopedValues<T> {
    pub fn new(values: Vec<T>) -> Self {
        Self {
            values,
            undo_log: Vec::new(),
            scopes: Vec::new(),
        }
    }

    /// Goes on to `block`, and tells `on_restore` of each variable that gets an earlier value back.
    pub fn enter(&mut self, cfg: &Cfg, block: u32, mut on_restore: impl FnMut(u32, T)) {
        while let Some(left) = self
            .scopes
            .pop_if(|scope| !cfg.dominators().dominates(scope.block, block))
        {
            for (variable, value) in self.undo_log.drain(left.log_start..).rev() {
                self.values[variable as usize] = value;
                on_restore(variable, value);
            }
        }
        self.scopes.push(Scope {
            block,
            log_start: self.undo_log.len(),
        });
    }

    pub fn get(&self, variable: u32) -> T {
        self.values[variable as usize]
    }

    pub fn set(&mut self, variable: u32, value: T) {
        self.undo_log.push((variable, self.get(variable)));
        self.values[variable as usize] = value;
    }
}

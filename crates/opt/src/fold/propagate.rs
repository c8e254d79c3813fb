//! Sparse conditional constant propagation, after Wegman and Zadeck.
//!
//! It takes every value as a constant, and every edge as never taken, until it sees otherwise. So
//! it finds what simplifying cannot: a value that stays the same around a loop because a branch
//! that depends on it is never taken.
//!
//! The lattice is implicit. A value in a block that has not been reached is unknown yet. Any other
//! is a constant if it is in the table, and varies if it is not.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::{Id, Result};
use spirula_ir::{Cfg, Constant, InstId};
use spirula_spec::Op;

use crate::context::Context;

#[derive(PartialEq, Eq, Hash)]
struct Edge {
    /// The label of the block that it leaves, as a phi names that.
    from: Id,
    to: u32,
}

struct Propagation<'c> {
    cfg: &'c Cfg,
    /// The values that are constants, as far as has been seen.
    constants: FxHashMap<Id, Constant>,
    is_reached: Vec<bool>,
    executable_edges: FxHashSet<Edge>,
    /// The blocks that an executable edge leads to, and that may not have been visited.
    block_worklist: Vec<u32>,
    /// The instructions with an operand that has turned out to vary, and the phis with a new edge.
    inst_worklist: Vec<InstId>,
}

pub(crate) fn propagate_constants(cx: &mut Context<'_>, function: InstId) -> Result<()> {
    let cfg = cx.cfg(function);
    let mut propagation = Propagation {
        cfg: &cfg,
        constants: FxHashMap::default(),
        is_reached: vec![false; cfg.blocks().len()],
        executable_edges: FxHashSet::default(),
        block_worklist: vec![0],
        inst_worklist: Vec::new(),
    };
    propagation.solve(cx);

    // The order decides the ids of the new constants, so it must not be that of a hash table.
    let mut constants: Vec<(Id, Constant)> = propagation.constants.into_iter().collect();
    constants.sort_unstable_by_key(|&(id, _)| id);
    for (id, value) in constants {
        if let Some(def) = cx.def(id)
            && let Some(ty) = cx.type_of(id)
        {
            let constant = cx.constant(ty, &value)?;
            cx.substitute(def, constant)?;
        }
    }
    Ok(())
}

impl Propagation<'_> {
    fn solve(&mut self, cx: &Context<'_>) {
        loop {
            if let Some(block) = self.block_worklist.pop() {
                self.visit_block(cx, block);
            } else if let Some(inst) = self.inst_worklist.pop() {
                self.revisit(cx, inst);
            } else {
                return;
            }
        }
    }

    /// Evaluates a block for the first time. The operands of its instructions have been evaluated,
    /// since they dominate them.
    fn visit_block(&mut self, cx: &Context<'_>, block: u32) {
        if self.is_reached[block as usize] {
            return;
        }
        self.is_reached[block as usize] = true;
        for inst in cx.children(self.cfg.blocks()[block as usize]) {
            if cx.op(inst).is_branch() {
                self.visit_branch(cx, inst, block);
            } else if let Some(value) = self.evaluate(cx, inst, block) {
                self.constants.insert(cx.id(inst), value);
            }
        }
    }

    /// Evaluates an instruction again. A value can only go from a constant to varying.
    fn revisit(&mut self, cx: &Context<'_>, inst: InstId) {
        let Some(block) = cx.block_index_of(self.cfg, inst) else {
            return;
        };
        if !self.is_reached[block as usize] {
            return;
        }
        if cx.op(inst).is_branch() {
            self.visit_branch(cx, inst, block);
        } else if let Some(result) = cx.result(inst)
            && let Some(old) = self.constants.get(&result)
            && self.evaluate(cx, inst, block).as_ref() != Some(old)
        {
            self.constants.remove(&result);
            self.inst_worklist
                .extend(cx.uses(result).map(|used| used.inst));
        }
    }

    fn value(&self, cx: &Context<'_>, id: Id) -> Option<Constant> {
        cx.constants
            .get(id)
            .or_else(|| self.constants.get(&id))
            .cloned()
    }

    fn evaluate(&self, cx: &Context<'_>, inst: InstId, block: u32) -> Option<Constant> {
        let (ty, _) = cx.typed_result(inst)?;
        if cx.op(inst) == Op::Phi && cx.numeric(ty).is_some() {
            self.meet(cx, inst, block)
        } else {
            cx.evaluate(inst, &|id| self.value(cx, id))
        }
    }

    /// The constant that a phi takes from every executable edge, if there is one.
    fn meet(&self, cx: &Context<'_>, phi: InstId, block: u32) -> Option<Constant> {
        let is_executable = |from: Id| self.executable_edges.contains(&Edge { from, to: block });
        let mut values = cx
            .phi_inputs(phi)
            .filter(|input| is_executable(input.from))
            .map(|input| self.value(cx, input.value));
        let first = values.next()??;
        values
            .all(|other| other.as_ref() == Some(&first))
            .then_some(first)
    }

    /// The successor that a branch takes, if its selector is a constant so far.
    fn decided_successor(&self, cx: &Context<'_>, branch: InstId) -> Option<u32> {
        let bits = self.value(cx, cx.selector(branch)?)?.bits()?;
        self.cfg.index(cx.target_for(branch, bits)?)
    }

    fn visit_branch(&mut self, cx: &Context<'_>, branch: InstId, block: u32) {
        let decided = self.decided_successor(cx, branch);
        let from = cx.id(self.cfg.blocks()[block as usize]);
        for &to in self.cfg.forward().successors(block) {
            let may_be_taken = decided.is_none_or(|only| only == to);
            if !may_be_taken || !self.executable_edges.insert(Edge { from, to }) {
                continue;
            }
            if self.is_reached[to as usize] {
                let phis = cx.phis(self.cfg.blocks()[to as usize]);
                let is_constant = |&phi: &InstId| self.constants.contains_key(&cx.id(phi));
                self.inst_worklist
                    .extend(phis.into_iter().filter(is_constant));
            } else {
                self.block_worklist.push(to);
            }
        }
    }
}

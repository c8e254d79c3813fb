//! Sparse conditional constant propagation, after Wegman and Zadeck.
//!
//! It takes every value as a constant, and every edge as never taken, until it sees otherwise. So it finds what
//! simplifying cannot: a value that stays the same around a loop because a branch that depends on it is never taken.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::{Id, Result};
use spirula_ir::{Cfg, Constant, InstId};
use spirula_spec::Op;

use crate::context::Context;

#[derive(Clone, PartialEq)]
enum Level {
    Unseen,
    Known(Constant),
    Varying,
}

struct Propagation<'c> {
    cfg: &'c Cfg,
    /// The values that are known so far. One that is absent varies, if its block has been reached.
    known: FxHashMap<Id, Constant>,
    reached: Vec<bool>,
    taken: FxHashSet<(Id, u32)>,
    blocks: Vec<u32>,
    /// The users of values that have turned out to vary.
    stale: Vec<InstId>,
}

pub(crate) fn propagate_constants(cx: &mut Context<'_>, function: InstId) -> Result<()> {
    let cfg = cx.cfg(function);
    let (known, taken) = Default::default();
    let reached = vec![false; cfg.blocks().len()];
    let mut state = Propagation {
        cfg: &cfg,
        known,
        reached,
        taken,
        blocks: vec![0],
        stale: Vec::new(),
    };
    loop {
        if let Some(block) = state.blocks.pop() {
            if !std::mem::replace(&mut state.reached[block as usize], true) {
                cx.children(cfg.blocks()[block as usize])
                    .for_each(|inst| state.visit(cx, inst, block, true));
            }
        } else if let Some(inst) = state.stale.pop() {
            let block = cx.block_of(inst).and_then(|block| cfg.index(cx.id(block)));
            block
                .filter(|&block| state.reached[block as usize])
                .inspect(|&it| state.visit(cx, inst, it, false));
        } else {
            break;
        }
    }
    let mut known = Vec::from_iter(state.known);
    known.sort_by_key(|entry| entry.0);
    for (id, value) in known {
        let Some((def, ty)) = cx.def(id).zip(cx.type_of(id)) else {
            continue;
        };
        let constant = cx.constant(ty, &value)?;
        cx.substitute(def, constant)?;
    }
    Ok(())
}

impl Propagation<'_> {
    fn value(&self, cx: &Context<'_>, id: Id) -> Option<Constant> {
        cx.constants
            .get(id)
            .or_else(|| self.known.get(&id))
            .cloned()
    }

    /// Works out an instruction, whose operands have all been visited since they dominate it.
    fn visit(&mut self, cx: &Context<'_>, inst: InstId, block: u32, is_first: bool) {
        if cx.op(inst).is_branch() {
            return self.branch(cx, inst, block);
        }
        let Some((ty, result)) = cx.typed_result(inst) else {
            return;
        };
        if !is_first && !self.known.contains_key(&result) {
            return;
        }
        let new = match cx.op(inst) {
            Op::Phi if cx.numeric(ty).is_some() => self.meet(cx, inst, block),
            _ => cx
                .evaluate(inst, &|id| self.value(cx, id))
                .map_or(Level::Varying, Level::Known),
        };
        match new {
            Level::Known(value) if is_first => drop(self.known.insert(result, value)),
            Level::Known(value) if self.known.get(&result) == Some(&value) => {}
            _ if is_first => {}
            _ => {
                self.known.remove(&result);
                self.stale.extend(cx.uses(result).map(|used| used.inst));
            }
        }
    }

    fn meet(&self, cx: &Context<'_>, phi: InstId, block: u32) -> Level {
        let arrived = cx
            .incoming(phi)
            .into_iter()
            .filter(|&(_, from)| self.taken.contains(&(from, block)));
        let mut level = Level::Unseen;
        for (id, _) in arrived {
            level = match (level, self.value(cx, id)) {
                (Level::Unseen, Some(value)) => Level::Known(value),
                (Level::Known(old), Some(value)) if old == value => Level::Known(old),
                _ => return Level::Varying,
            };
        }
        level
    }

    fn branch(&mut self, cx: &Context<'_>, branch: InstId, block: u32) {
        let only = cx
            .selector(branch)
            .and_then(|id| cx.target_for(branch, self.value(cx, id)?.bits()?));
        let only = only.and_then(|label| self.cfg.index(label));
        let from = cx.id(self.cfg.blocks()[block as usize]);
        for &to in self
            .cfg
            .forward()
            .successors(block)
            .iter()
            .filter(|&&to| only.is_none_or(|only| only == to))
        {
            if self.taken.insert((from, to)) {
                match self.reached[to as usize] {
                    true => self.stale.extend(
                        cx.phis(self.cfg.blocks()[to as usize])
                            .into_iter()
                            .filter(|&phi| self.known.contains_key(&cx.id(phi))),
                    ),
                    false => self.blocks.push(to),
                }
            }
        }
    }
}

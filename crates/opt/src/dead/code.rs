//! Aggressive dead code elimination in one function: everything is dead until an effect is found to need it.
//!
//! A live instruction needs its operands and the constructs around it. A live construct needs the branches directly in
//! it, and those that break out of it or continue it. A local variable's stores live once the variable does. Then a dead
//! construct becomes a branch to its merge block. Loops are taken to end, as Vulkan demands, unless they have no exit or
//! read coherent memory. Debug instructions keep nothing alive.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use spirula_binary::Result;
use spirula_ir::{Graph, InstId, Use};
use spirula_spec::{Decoration, Op, StorageClass};

use crate::context::Context;
use crate::debug::Forgetter;
use crate::effect::Effect;
use crate::flow::{Structure, remove_unreachable};
use crate::marks::Marks;
use crate::memory::{Region, Sharing};

/// The private and workgroup variables that are only stored to.
pub(super) fn unread_globals(cx: &Context<'_>) -> FxHashSet<InstId> {
    let is_unread = |&variable: &InstId| {
        let id = cx.id(variable);
        matches!(
            cx.class_of(id),
            Some(StorageClass::Private | StorageClass::Workgroup)
        ) && cx.region(id) == Region::Variable(variable)
            && !cx.has_decoration(id, Decoration::LinkageAttributes)
            && cx
                .accesses(variable)
                .is_some_and(|accesses| accesses.loads.is_empty())
    };
    cx.global_variables()
        .into_iter()
        .filter(is_unread)
        .collect()
}

struct Liveness {
    flow: Structure,
    /// For each header, the blocks directly in its construct.
    members: Graph,
    live: Marks,
    pending: Vec<InstId>,
    stores: FxHashMap<InstId, SmallVec<[InstId; 4]>>,
}

pub(super) fn remove_dead_code(
    cx: &mut Context<'_>,
    function: InstId,
    unread: &FxHashSet<InstId>,
) -> Result<()> {
    remove_unreachable(cx, function)?;
    let flow = Structure::new(cx, function);
    let members = flow
        .order
        .iter()
        .filter_map(|&block| Some((flow.nest(block).header?, block)));
    let members = Graph::new(flow.blocks().len(), members);
    let mut liveness = Liveness {
        flow,
        members,
        live: cx.take_marks(),
        pending: Vec::new(),
        stores: FxHashMap::default(),
    };
    liveness.find_roots(cx, unread);
    while let Some(inst) = liveness.pending.pop() {
        liveness.trace(cx, inst);
    }
    liveness.sweep(cx)?;
    cx.return_marks(liveness.live);
    remove_unreachable(cx, function)
}

impl Liveness {
    fn need(&mut self, inst: InstId) {
        if !self.live.has(inst) {
            self.live.mark(inst);
            self.pending.push(inst);
        }
    }

    fn need_end(&mut self, cx: &Context<'_>, block: u32) {
        self.need(cx.end(self.flow.block(block)));
    }

    fn find_roots(&mut self, cx: &Context<'_>, unread: &FxHashSet<InstId>) {
        for block in 0..self.flow.blocks().len() as u32 {
            let label = self.flow.block(block);
            let stays = match self.flow.construct(block).filter(|_| cx.structured) {
                Some(construct) => {
                    construct.continue_target.is_some()
                        && !self.flow.dominators().is_reachable(construct.merge)
                }
                None => self.flow.nest(block).header.is_none(),
            };
            if stays {
                self.need_end(cx, block);
            }
            for inst in cx.children(label) {
                let is_root = match cx.op(inst) {
                    Op::Store | Op::CopyMemory if cx.sharing(inst) != Sharing::Volatile => {
                        let root = cx
                            .operands(inst)
                            .next()
                            .and_then(|pointer| cx.root(pointer));
                        let local = root.filter(|&variable| cx.parent(variable).is_some());
                        local.inspect(|&variable| {
                            self.stores.entry(variable).or_default().push(inst)
                        });
                        local.is_none() && !root.is_some_and(|variable| unread.contains(&variable))
                    }
                    Op::Load | Op::ImageRead if cx.effect(inst) != Effect::Any => {
                        let sharing = if cx.op(inst) == Op::Load {
                            cx.sharing(inst)
                        } else {
                            cx.qualifiers.strongest
                        };
                        sharing == Sharing::Coherent
                            && (self.flow.nest(block).in_loop.is_some() || cx.is_loop_header(label))
                    }
                    Op::SelectionMerge | Op::LoopMerge | Op::Unreachable => false,
                    op => !op.is_branch() && cx.effect(inst) == Effect::Any,
                };
                if is_root {
                    self.need(inst);
                }
            }
        }
    }

    /// Marks what a live instruction needs. A live label stands for a block that has something live.
    fn trace(&mut self, cx: &Context<'_>, inst: InstId) {
        let op = cx.op(inst);
        if op == Op::Label {
            let Some(block) = self.flow.index(cx.id(inst)) else {
                return;
            };
            self.flow
                .nest(block)
                .header
                .inspect(|&header| self.need_end(cx, header));
            // What is in a loop's header runs in each round.
            if cx.is_loop_header(inst) {
                self.need_end(cx, block);
            }
            return;
        }
        let Some(label) = cx.block_of(inst) else {
            return;
        };
        self.need(label);
        for id in cx.operands(inst) {
            match (cx.def(id), cx.op_of(id)) {
                (Some(def), Op::Label) if op == Op::Phi => self.need(cx.end(def)),
                (None, _) | (_, Op::Label | Op::Constant) => {}
                (Some(def), _) if cx.parent(def).is_some() => self.need(def),
                _ => {}
            }
        }
        if op == Op::Variable {
            self.stores
                .remove(&inst)
                .into_iter()
                .flatten()
                .for_each(|store| self.need(store));
        } else if op.is_branch()
            && let Some(merge) = cx.merge_inst(label)
        {
            self.live.mark(merge);
            self.flow
                .index(cx.id(label))
                .inspect(|&header| self.keep_construct(cx, header));
        }
    }

    fn keep_construct(&mut self, cx: &Context<'_>, header: u32) {
        let Some(construct) = self.flow.construct(header) else {
            return;
        };
        let plain = self
            .members
            .successors(header)
            .iter()
            .filter(|&&block| self.flow.construct(block).is_none());
        let exits = [Some(construct.merge), construct.continue_target]
            .into_iter()
            .flatten();
        let jumps = exits
            .flat_map(|exit| self.flow.predecessors(exit))
            .filter(|&&from| self.flow.holds(header, from));
        let ends: SmallVec<[u32; 8]> = plain.chain(jumps).copied().collect();
        ends.into_iter().for_each(|block| self.need_end(cx, block));
    }

    fn sweep(&self, cx: &mut Context<'_>) -> Result<()> {
        let mut dead = Vec::new();
        let mut debug = Vec::new();
        let mut skipped = Vec::new();
        for (&label, block) in self.flow.blocks().iter().zip(0..) {
            let end = cx.end(label);
            for inst in cx
                .children(label)
                .filter(|&inst| inst != end && !self.live.has(inst))
            {
                if cx.debug_op(inst).is_some() {
                    debug.push(inst)
                } else {
                    dead.push(inst)
                }
            }
            // The other dead branches are in dead constructs, and go with them.
            if let Some(construct) = self.flow.construct(block).filter(|_| !self.live.has(end)) {
                skipped.push((end, cx.id(self.flow.block(construct.merge))));
            }
        }
        let mut forgetter = Forgetter::default();
        for &inst in &debug {
            let is_dead = |&(_, id): &(usize, _)| {
                cx.def(id).is_some_and(|def| {
                    cx.block_of(def).is_some() && !self.live.has(def) && cx.debug_op(def).is_none()
                })
            };
            let lost: Vec<_> = cx.used_ids(inst).filter(is_dead).collect();
            lost.into_iter()
                .try_for_each(|(word, id)| forgetter.forget(cx, Use { inst, word }, id))?;
        }
        dead.into_iter().for_each(|inst| cx.remove(inst));
        debug
            .into_iter()
            .for_each(|inst| cx.drop_overwritten_value(inst));
        skipped
            .into_iter()
            .try_for_each(|(end, merge)| cx.replace(end, Op::Branch, &merge))
    }
}

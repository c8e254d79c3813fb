//! Loops whose count of rounds is a constant, and copies of their rounds.
//!
//! The count is found by running the loop's test on constants, so any induction will do.

use rustc_hash::FxHashMap;
use spirula_binary::{Id, Result, view};
use spirula_ir::{Constant, InstId, Place};
use spirula_spec::{LoopControl, Op, SelectionControl};

use super::preheader;
use crate::context::Context;
use crate::flow::Structure;

/// The most instructions that a loop's test may be computed by.
const MAX_TEST: usize = 64;

/// A loop with one way out, which every round comes to.
pub(super) struct Counted<'f> {
    flow: &'f Structure,
    index: u32,
    pub header: InstId,
    pub latch: InstId,
    /// The branch that leaves the loop, and its target inside.
    pub test: InstId,
    stay: Id,
    pub merge: Id,
    continue_target: Id,
    /// Whether the continue target is branched to in any other way than at the end of the body.
    pub has_continues: bool,
    pub control: LoopControl,
    /// The header's phis, each with its value for the next round.
    phis: Vec<(InstId, Id)>,
}

impl<'f> Counted<'f> {
    pub fn new(cx: &Context<'_>, flow: &'f Structure, header: u32) -> Option<Self> {
        let construct = flow.construct(header)?;
        let latch = flow.latch(header)?;
        let target = construct.continue_target?;
        let mut exits = flow
            .predecessors(construct.merge)
            .iter()
            .filter(|&&from| flow.holds(header, from));
        let Some(&exit) = exits.next() else {
            return None;
        };
        let None = exits.next() else { return None };
        let is_direct = |it| {
            it == header || (flow.nest(it).header == Some(header) && flow.construct(it).is_none())
        };
        // The merge block is read afresh, since a loop that follows at once may have got a preheader.
        let declared = cx.view::<view::LoopMerge>(cx.merge_inst(flow.block(header))?)?;
        let test = cx.end(flow.block(exit));
        let merge = declared.merge_block;
        let branch = cx
            .view::<view::BranchConditional>(test)
            .filter(|it| cx.constants.get(it.condition).is_none())?;
        let stay = [branch.true_label, branch.false_label]
            .into_iter()
            .find(|&label| label != merge)?;
        let continues = if target == header {
            &[][..]
        } else {
            flow.predecessors(target)
        };
        // In a copy a `continue` becomes the break of a switch, which cannot pass another.
        let can_break = |&from: &u32| {
            from == header
                || (flow.nest(from).breakable == Some(header)
                    && cx.op(cx.end(flow.block(from))) != Op::Switch)
        };
        // A header that chooses between two blocks of the body would need a merge block in a copy.
        let goes_on = exit == header || flow.forward().successors(header).len() == 1;
        if !(goes_on
            && is_direct(exit)
            && flow.dominators().dominates(exit, latch)
            && continues.iter().all(can_break))
        {
            return None;
        }
        let falls_through = |&from: &u32| {
            is_direct(from) && (from == exit || flow.forward().successors(from).len() == 1)
        };
        let next = |phi| Some((phi, cx.value_from(phi, cx.id(flow.block(latch)))?));
        Some(Self {
            flow,
            index: header,
            header: flow.block(header),
            latch: flow.block(latch),
            test,
            stay,
            merge,
            continue_target: declared.continue_target,
            has_continues: continues.len() > 1 || !continues.iter().all(falls_through),
            control: declared.loop_control.value,
            phis: cx
                .phis(flow.block(header))
                .into_iter()
                .map(next)
                .collect::<Option<_>>()?,
        })
    }

    pub fn blocks(&self) -> impl Iterator<Item = InstId> {
        self.flow
            .inside(self.index)
            .iter()
            .map(|&block| self.flow.block(block))
    }

    pub fn size(&self, cx: &Context<'_>) -> usize {
        self.blocks()
            .map(|block| cx.children(block).count() + 1)
            .sum()
    }

    /// Whether a round may end the function or the invocation.
    pub fn may_abandon(&self, cx: &Context<'_>) -> bool {
        self.blocks()
            .map(|block| cx.op(cx.end(block)))
            .any(|op| !op.is_branch() && op != Op::Unreachable)
    }

    /// Whether the test comes before the body, so that the last round is next to nothing.
    pub fn tests_first(&self, cx: &Context<'_>) -> bool {
        let mut before = self
            .blocks()
            .take(2)
            .flat_map(|block| cx.children(block))
            .take(MAX_TEST);
        before.any(|inst| inst == self.test) && cx.block_of(self.test) != Some(self.latch)
    }

    /// How often the loop stays at its test, if that is a constant of at most `most`.
    pub fn rounds(&self, cx: &Context<'_>, most: usize) -> Option<usize> {
        let mut targets = self
            .values(cx, cx.selector(self.test)?)?
            .map_while(|bits| cx.target_for(self.test, bits));
        targets
            .by_ref()
            .take(most + 1)
            .position(|target| target == self.merge)
    }

    /// The bits of a scalar in each round, for as long as they follow from constants.
    pub fn values(&self, cx: &Context<'_>, scalar: Id) -> Option<impl Iterator<Item = u64>> {
        let block = |def: InstId| {
            cx.block_of(def)
                .and_then(|block| self.flow.index(cx.id(block)))
        };
        // What it depends on: phis of the header, and instructions, each after its operands.
        let mut known = FxHashMap::<Id, Constant>::default();
        let mut phis = Vec::new();
        let mut steps = Vec::new();
        let mut pending = vec![(scalar, false)];
        let mut later = Vec::new();
        for _ in 0..8 * MAX_TEST {
            let Some((id, is_ready)) = pending.pop().or_else(|| later.pop()) else {
                break;
            };
            let def = cx.def(id).filter(|_| steps.len() < MAX_TEST)?;
            if cx.constants.get(id).is_some() || known.contains_key(&id) || steps.contains(&def) {
                continue;
            }
            block(def)
                .filter(|&block| self.flow.holds(self.index, block) && cx.op(def) != Op::Load)?;
            if cx.op(def) == Op::Phi {
                let &(_, next) = self.phis.iter().find(|phi| phi.0 == def)?;
                let &[(a, _), (b, _)] = &cx.incoming(def)[..] else {
                    return None;
                };
                known.insert(id, cx.constants.get(if a == next { b } else { a })?.clone());
                phis.push((id, next));
                later.push((next, false));
            } else if is_ready {
                steps.push(def);
            } else {
                pending.push((id, true));
                pending.extend(
                    cx.operands(def)
                        .filter(|&id| cx.type_of(id).is_some())
                        .map(|id| (id, false)),
                );
            }
        }
        let value = |known: &FxHashMap<Id, Constant>, id: Id| {
            known.get(&id).or_else(|| cx.constants.get(id)).cloned()
        };
        Some(std::iter::from_fn(move || {
            for &step in &steps {
                match cx.evaluate(step, &|id| value(&known, id)) {
                    Some(result) => known.insert(cx.id(step), result),
                    None => known.remove(&cx.id(step)),
                };
            }
            let bits = value(&known, scalar)?.bits()?;
            for (phi, next) in
                Vec::from_iter(phis.iter().map(|&(phi, next)| (phi, value(&known, next))))
            {
                known.insert(phi, next.unwrap_or(Constant::Undefined));
            }
            Some(bits)
        }))
    }

    /// Runs the first `rounds` before the loop. None of them may be its last.
    pub fn peel(&self, cx: &mut Context<'_>, rounds: usize) -> Result<()> {
        let before = preheader(cx, self.header, self.latch)?;
        self.copy_rounds(cx, before, Place::Before(self.header), rounds)
            .map(drop)
    }

    /// Puts rounds without their test on the edge from the block `before` to the header. Returns their last block.
    pub fn copy_rounds(
        &self,
        cx: &mut Context<'_>,
        mut before: InstId,
        place: Place,
        rounds: usize,
    ) -> Result<InstId> {
        let header = cx.id(self.header);
        let source = cx.id(before);
        let declaration = cx.merge_inst(self.header);
        let is_copied = |&inst: &InstId| {
            Some(inst) != declaration
                && !(cx.op(inst) == Op::Phi && cx.parent(inst) == Some(self.header))
        };
        let body = self
            .blocks()
            .flat_map(|block| cx.subtree(block))
            .filter(is_copied)
            .collect::<Vec<_>>();
        let mut values = Vec::from_iter(
            self.phis
                .iter()
                .map(|&(phi, next)| cx.value_from(phi, source).unwrap_or(next)),
        );
        let mut names = FxHashMap::default();
        let back_edge = cx.end(self.latch);
        for _ in 0..rounds {
            cx.name_copies(&body, &mut names)?;
            names.extend(
                self.phis
                    .iter()
                    .zip(&values)
                    .map(|(phi, &value)| (cx.id(phi.0), value)),
            );
            let rename = |id: Id| names.get(&id).copied().unwrap_or(id);
            let entry = cx.end(before);
            let mut block = before;
            if self.has_continues {
                let zero = cx.uint(0)?;
                let merge = rename(self.continue_target);
                cx.add(
                    Place::Before(entry),
                    entry,
                    Op::SelectionMerge,
                    &(merge, SelectionControl(0)),
                )?;
                cx.replace(entry, Op::Switch, &(zero, rename(header)))?;
            } else {
                cx.replace(entry, Op::Branch, &rename(header))?;
            }
            for &inst in &body {
                if cx.op(inst) == Op::Label {
                    block = cx.copy_inst(place, inst, &names)?;
                } else if inst == back_edge {
                    cx.add_branch(block, inst, header)?;
                    before = block;
                } else if inst == self.test {
                    cx.add_branch(block, inst, rename(self.stay))?;
                } else {
                    cx.copy_inst(Place::End(block), inst, &names)?;
                }
            }
            values = self.phis.iter().map(|phi| rename(phi.1)).collect();
        }
        for (&(phi, _), value) in self.phis.iter().zip(values).filter(|_| rounds > 0) {
            let mut incoming = cx.incoming(phi);
            incoming
                .iter_mut()
                .filter(|it| it.1 == source)
                .for_each(|it| *it = (value, cx.id(before)));
            cx.set_incoming(phi, &incoming)?;
        }
        cx.check_size().map(|()| before)
    }
}

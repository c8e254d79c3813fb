//! Unrolls loops whose count of rounds is a constant.
//!
//! The count is found by running the loop's test on constants, so any induction will do. Each round but the last
//! becomes a copy of the body before the loop, without its test. The loop itself stays as the last round, which leaves
//! at the test, so the code after it needs no change; folding branches then takes the loop away.

use rustc_hash::FxHashMap;
use spirula_binary::{Id, Result, view};
use spirula_ir::{Constant, InstId, Place};
use spirula_spec::{LoopControl, Op, SelectionControl};

use super::{inner_loops_first, preheader};
use crate::context::{Context, MAX_INSTRUCTIONS};
use crate::flow::{Structure, fold_branches, remove_unreachable};
use crate::fold::simplify;

/// The most rounds, and the most instructions, that one loop is unrolled to.
const MAX_ROUNDS: usize = 4096;
const MAX_UNROLLED: usize = 1 << 16;
/// The most instructions that a loop's test may be computed by.
const MAX_TEST: usize = 64;

/// Which loops to unroll.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unrolling {
    /// Those marked `Unroll`, and those that repeat at most once.
    Marked,
    /// Only those that repeat at most once, which makes nothing larger.
    Trivial,
}

/// A loop with one exit, which every round comes to.
pub(super) struct Counted {
    pub header: InstId,
    pub latch: InstId,
    pub blocks: Vec<InstId>,
    /// The branch that leaves the loop, and its target inside.
    pub test: InstId,
    pub stay: Id,
    pub merge: Id,
    pub continue_target: Id,
    /// Whether the continue target is branched to from a nested selection, or from several places.
    pub has_continues: bool,
    pub control: LoopControl,
}

pub(crate) fn unroll(cx: &mut Context<'_>, function: InstId, which: Unrolling) -> Result<()> {
    let mut budget = MAX_INSTRUCTIONS / 4;
    while cx.blocks(function).any(|block| cx.is_loop_header(block)) {
        remove_unreachable(cx, function)?;
        let flow = Structure::new(cx, function);
        // The last header that was unrolled. A loop around it has to wait for the next sweep.
        let mut changed = None;
        for header in inner_loops_first(cx, &flow) {
            let holds_changed = changed.is_some_and(|inner| flow.holds(header, inner));
            let Some(counted) = (!holds_changed).then(|| Counted::new(cx, &flow, header)).flatten() else { continue };
            let size: usize = counted.blocks.iter().map(|&block| cx.subtree(block).count()).sum();
            let most = match counted.control {
                control if control.contains(LoopControl::DontUnroll) => 0,
                control if control.contains(LoopControl::Unroll) && which == Unrolling::Marked => {
                    MAX_ROUNDS.min(MAX_UNROLLED.min(budget) / size)
                }
                _ => usize::from(counted.tests_first(cx)),
            };
            if let Some(rounds) = counted.rounds(cx, &flow, header, most) {
                budget = budget.saturating_sub(rounds * size);
                counted.peel(cx, rounds)?;
                counted.leave_at_once(cx)?;
                changed = Some(header);
            }
        }
        if changed.is_none() {
            break;
        }
        fold_branches(cx, function)?;
        simplify(cx, function)?;
        fold_branches(cx, function)?;
    }
    Ok(())
}

impl Counted {
    pub fn new(cx: &Context<'_>, flow: &Structure, header: u32) -> Option<Self> {
        let (construct, latch) = (flow.construct(header)?, flow.latch(header)?);
        let target = construct.continue_target?;
        let mut exits = flow.predecessors(construct.merge).iter().filter(|&&from| flow.holds(header, from));
        let (Some(&exit), None) = (exits.next(), exits.next()) else { return None };
        let is_direct =
            |block| block == header || (flow.nest(block).header == Some(header) && flow.construct(block).is_none());
        let (test, merge) = (cx.end(flow.block(exit)), cx.id(flow.block(construct.merge)));
        let branch = cx.view::<view::BranchConditional>(test).filter(|it| cx.constants.get(it.condition).is_none())?;
        let stay = [branch.true_label, branch.false_label].into_iter().find(|&label| label != merge)?;
        let continues = if target == header { &[][..] } else { flow.predecessors(target) };
        let has_continues = continues.len() > 1 || !continues.iter().all(|&from| is_direct(from));
        // In a copy a `continue` becomes the break of a switch, which cannot pass another.
        let can_break = |&from: &u32| {
            from == header || flow.nest(from).breakable == Some(header) && cx.op(cx.end(flow.block(from))) != Op::Switch
        };
        let declared = cx.view::<view::LoopMerge>(cx.merge_inst(flow.block(header))?)?;
        // A header that chooses between two blocks of the body would need a merge block in a copy.
        let goes_on = exit == header || flow.forward().successors(header).len() == 1;
        let is_simple =
            goes_on && is_direct(exit) && flow.dominators().dominates(exit, latch) && continues.iter().all(can_break);
        is_simple.then(|| Self {
            header: flow.block(header),
            latch: flow.block(latch),
            blocks: flow.inside(header).iter().map(|&block| flow.block(block)).collect(),
            test,
            stay,
            merge,
            continue_target: declared.continue_target,
            has_continues,
            control: declared.loop_control.value,
        })
    }

    /// Whether the test comes before the body, so that the last round is next to nothing.
    fn tests_first(&self, cx: &Context<'_>) -> bool {
        let mut before = self.blocks.iter().take(2).flat_map(|&block| cx.children(block)).take(MAX_TEST);
        before.any(|inst| inst == self.test) && cx.block_of(self.test) != Some(self.latch)
    }

    /// How often the loop stays at its test, if that is a constant of at most `most`.
    pub fn rounds(&self, cx: &Context<'_>, flow: &Structure, header: u32, most: usize) -> Option<usize> {
        let latch = cx.id(self.latch);
        let is_inside = |def: InstId| {
            cx.block_of(def).and_then(|it| flow.index(cx.id(it))).is_some_and(|it| flow.holds(header, it))
        };
        // What the test depends on: the header's phis with their next values, and the instructions in between.
        let (mut values, mut phis, mut steps) = (FxHashMap::default(), Vec::new(), Vec::new());
        let mut pending = vec![cx.selector(self.test)?];
        while let Some(id) = pending.pop() {
            let def = cx.def(id)?;
            if !is_inside(def) || steps.contains(&def) || values.contains_key(&id) {
                continue;
            }
            if cx.op(def) == Op::Phi {
                let (next, first): (Vec<_>, Vec<_>) = cx.incoming(def).into_iter().partition(|entry| entry.1 == latch);
                let (&[(next, _)], &[(first, _)]) = (&next[..], &first[..]) else { return None };
                values.insert(id, cx.constants.get(first).filter(|_| cx.block_of(def) == Some(self.header))?.clone());
                phis.push((id, next));
                pending.push(next);
            } else {
                steps.push(Some(def).filter(|_| steps.len() < MAX_TEST && cx.op(def) != Op::Load)?);
                pending.extend(cx.operands(def));
            }
        }
        let in_order = self.blocks.iter().flat_map(|&block| cx.children(block));
        let steps = Vec::from_iter(in_order.filter(|inst| steps.contains(inst)));
        let value =
            |values: &FxHashMap<Id, Constant>, id: Id| values.get(&id).or_else(|| cx.constants.get(id)).cloned();
        for round in 0..=most {
            for &step in &steps {
                match cx.evaluate(step, &|id| value(&values, id)) {
                    Some(result) => values.insert(cx.id(step), result),
                    None => values.remove(&cx.id(step)),
                };
            }
            if cx.target_for(self.test, value(&values, cx.selector(self.test)?)?.bits()?)? == self.merge {
                return Some(round);
            }
            let next =
                phis.iter().map(|&(phi, next)| Some((phi, value(&values, next)?))).collect::<Option<Vec<_>>>()?;
            values.extend(next);
        }
        None
    }

    /// Runs the first `rounds` before the loop. None of them may be its last.
    pub fn peel(&self, cx: &mut Context<'_>, rounds: usize) -> Result<()> {
        let mut before = preheader(cx, self.header, self.latch)?;
        for _ in 0..rounds {
            before = self.copy_round(cx, before, Place::Before(self.header))?;
        }
        cx.check_size()
    }

    /// Puts a round without its test on the edge from the block `before` to the header, and returns its last block.
    pub fn copy_round(&self, cx: &mut Context<'_>, before: InstId, place: Place) -> Result<InstId> {
        let (header, latch, from) = (cx.id(self.header), cx.id(self.latch), cx.id(before));
        let (phis, mut names) = (cx.phis(self.header), FxHashMap::default());
        cx.name_copies(&self.blocks, &mut names)?;
        let value_from = |cx: &Context<'_>, phi, label| cx.incoming(phi).iter().find(|it| it.1 == label).map(|it| it.0);
        names.extend(phis.iter().filter_map(|&phi| Some((cx.id(phi), value_from(cx, phi, from)?))));
        let rename = |id: Id| names.get(&id).copied().unwrap_or(id);
        let (declaration, mut last) = (cx.merge_inst(self.header), before);
        for &block in &self.blocks {
            let copy = cx.copy_inst(place, block, &names)?;
            for inst in Vec::from_iter(cx.children(block)) {
                if inst == cx.end(self.latch) {
                    last = copy;
                    cx.add_branch(copy, inst, header)?;
                } else if inst == self.test {
                    cx.add_branch(copy, inst, rename(self.stay))?;
                } else if Some(inst) != declaration && !(block == self.header && cx.op(inst) == Op::Phi) {
                    cx.copy_inst(Place::End(copy), inst, &names)?;
                }
            }
        }
        let entry = cx.end(before);
        if self.has_continues {
            let zero = cx.uint(0)?;
            cx.add(
                Place::Before(entry),
                entry,
                Op::SelectionMerge,
                &(rename(self.continue_target), SelectionControl(0)),
            )?;
            cx.replace(entry, Op::Switch, &(zero, rename(header)))?;
        } else {
            cx.replace(entry, Op::Branch, &rename(header))?;
        }
        for phi in phis {
            let next = (value_from(cx, phi, latch).map(rename), cx.id(last));
            let mut incoming = cx.incoming(phi);
            incoming.iter_mut().filter(|it| it.1 == from).for_each(|it| *it = (next.0.unwrap_or(it.0), next.1));
            cx.set_incoming(phi, &incoming)?;
        }
        Ok(last)
    }

    /// Makes the test leave the loop in its first round.
    fn leave_at_once(&self, cx: &mut Context<'_>) -> Result<()> {
        let Some(branch) = cx.view::<view::BranchConditional>(self.test) else { return Ok(()) };
        let leaves = cx.boolean(branch.true_label == self.merge)?;
        cx.set_use(spirula_ir::Use { inst: self.test, word: 1 }, leaves);
        Ok(())
    }
}

//! Loops whose trip count is a constant, and copies of their iterations.
//!
//! The trip count is found by running the loop's exit test on constants, so any induction variable
//! will do. The *trip count* here is how often the test lets the loop go on.

use rustc_hash::FxHashMap;
use spirula_binary::{Id, Result, view};
use spirula_ir::{Constant, InstId, Place};
use spirula_spec::{LoopControl, Op};

use super::preheader;
use crate::context::Context;
use crate::flow::{PhiInput, PhiInputs, Renaming, Structure};

/// The most instructions that a loop's exit test may be computed by.
const MAX_TEST_SIZE: usize = 64;

/// A phi of a loop's header.
#[derive(Clone, Copy)]
struct HeaderPhi {
    inst: InstId,
    /// Its value for the next iteration.
    next: Id,
}

/// A loop with one exit, which every iteration comes to.
pub(super) struct CountedLoop<'s> {
    structure: &'s Structure,
    header_index: u32,
    pub header: InstId,
    pub latch: InstId,
    /// The conditional branch that leaves the loop.
    pub exit_test: InstId,
    /// Where that branch goes when it stays in the loop.
    stay_label: Id,
    pub merge_label: Id,
    continue_target: Id,
    /// Whether the continue target is reached in any other way than from the end of the body.
    pub has_continues: bool,
    pub control: LoopControl,
    phis: Vec<HeaderPhi>,
}

impl<'s> CountedLoop<'s> {
    /// The loop of `header`, if it has a shape whose iterations can be copied.
    pub fn new(cx: &Context<'_>, structure: &'s Structure, header: u32) -> Option<Self> {
        let construct = structure.construct(header)?;
        let latch = structure.latch(header)?;
        let continue_target = construct.continue_target?;
        let mut exiting_blocks = structure
            .predecessors(construct.merge)
            .iter()
            .filter(|&&from| structure.contains(header, from));
        let exiting = *exiting_blocks.next()?;
        if exiting_blocks.next().is_some() {
            return None;
        }

        // The merge block is read afresh, since a loop that follows at once may have got a
        // preheader.
        let loop_merge = cx.view::<view::LoopMerge>(cx.merge_inst(structure.block(header))?)?;
        let exit_test = cx.terminator_of(structure.block(exiting));
        let branch = cx.view::<view::BranchConditional>(exit_test)?;
        if cx.is_constant(branch.condition) {
            return None;
        }
        let stay_label = [branch.true_label, branch.false_label]
            .into_iter()
            .find(|&label| label != loop_merge.merge_block)?;

        let is_directly_in_loop = |block: u32| {
            block == header
                || (structure.nesting(block).innermost == Some(header)
                    && structure.construct(block).is_none())
        };
        let continuing_blocks = if continue_target == header {
            &[]
        } else {
            structure.predecessors(continue_target)
        };
        // In a copy a `continue` becomes the break of a switch, which cannot leave another switch.
        let can_become_break = |&from: &u32| {
            from == header
                || (structure.nesting(from).breakable == Some(header)
                    && cx.terminator_op(structure.block(from)) != Op::Switch)
        };
        // A header that chooses between two blocks of the body would need a merge block in a copy.
        let header_chooses = exiting != header && structure.successors(header).len() != 1;
        let can_copy = !header_chooses
            && is_directly_in_loop(exiting)
            && structure.dominators().dominates(exiting, latch)
            && continuing_blocks.iter().all(can_become_break);
        if !can_copy {
            return None;
        }

        let is_end_of_body = |&from: &u32| {
            is_directly_in_loop(from) && (from == exiting || structure.successors(from).len() == 1)
        };
        let mut phis = Vec::new();
        for inst in cx.phis(structure.block(header)) {
            let next = cx.value_from(inst, cx.id(structure.block(latch)))?;
            phis.push(HeaderPhi { inst, next });
        }
        Some(Self {
            structure,
            header_index: header,
            header: structure.block(header),
            latch: structure.block(latch),
            exit_test,
            stay_label,
            merge_label: loop_merge.merge_block,
            continue_target: loop_merge.continue_target,
            has_continues: continuing_blocks.len() > 1
                || !continuing_blocks.iter().all(is_end_of_body),
            control: loop_merge.loop_control.value,
            phis,
        })
    }

    pub fn blocks(&self) -> impl Iterator<Item = InstId> {
        self.structure.labels_in(self.header_index)
    }

    /// How many instructions it has, labels included.
    pub fn size(&self, cx: &Context<'_>) -> usize {
        self.blocks()
            .map(|block| cx.children(block).count() + 1)
            .sum()
    }

    /// Whether an iteration may end the function or the invocation.
    pub fn may_return_or_kill(&self, cx: &Context<'_>) -> bool {
        self.blocks()
            .map(|block| cx.terminator_op(block))
            .any(|op| !op.is_branch() && op != Op::Unreachable)
    }

    /// Whether the exit test comes before the body, so that the iteration that leaves does next to
    /// nothing.
    pub fn tests_first(&self, cx: &Context<'_>) -> bool {
        let mut opening = self
            .blocks()
            .take(2)
            .flat_map(|block| cx.children(block))
            .take(MAX_TEST_SIZE);
        opening.any(|inst| inst == self.exit_test)
            && cx.block_of(self.exit_test) != Some(self.latch)
    }

    /// How often the loop stays at its exit test, if that is a constant of at most `limit`.
    pub fn trip_count(&self, cx: &Context<'_>, limit: usize) -> Option<usize> {
        self.values(cx, cx.selector(self.exit_test)?)?
            .map_while(|bits| cx.target_for(self.exit_test, bits))
            .take(limit + 1)
            .position(|target| target == self.merge_label)
    }

    /// The bits of a scalar in each iteration, for as long as they follow from constants.
    pub fn values(&self, cx: &Context<'_>, scalar: Id) -> Option<impl Iterator<Item = u64>> {
        let mut slice = self.backward_slice(cx, scalar)?;
        Some(std::iter::from_fn(move || slice.run_iteration(cx, scalar)))
    }

    /// What `value` is computed from, if that is only constants, arithmetic in the loop, and phis
    /// of the header that start as constants.
    fn backward_slice(&self, cx: &Context<'_>, value: Id) -> Option<Slice> {
        let mut slice = Slice::default();
        let mut stack = vec![Visit::Enter(value)];
        // A phi's next value is visited after all that is under way, since that may be among its
        // operands.
        let mut next_values = Vec::new();
        for _ in 0..8 * MAX_TEST_SIZE {
            let Some(visit) = stack.pop().or_else(|| next_values.pop()) else {
                break;
            };
            let (Visit::Enter(id) | Visit::Leave(id)) = visit;
            let def = cx.def(id)?;
            if slice.steps.len() >= MAX_TEST_SIZE {
                return None;
            }
            if cx.is_constant(id) || slice.values.contains_key(&id) || slice.steps.contains(&def) {
                continue;
            }
            if cx.op(def) == Op::Load || !self.structure.contains_inst(cx, self.header_index, def) {
                return None;
            }
            if cx.op(def) == Op::Phi {
                let phi = *self.phis.iter().find(|phi| phi.inst == def)?;
                let [first, second] = cx.phi_input_pair(def)?.map(|input| input.value);
                let initial = if first == phi.next { second } else { first };
                slice.values.insert(id, cx.constants.get(initial)?.clone());
                slice.phis.push(phi);
                next_values.push(Visit::Enter(phi.next));
            } else if let Visit::Leave(_) = visit {
                slice.steps.push(def);
            } else {
                stack.push(Visit::Leave(id));
                let operands = cx.operands(def).filter(|&id| cx.type_of(id).is_some());
                stack.extend(operands.map(Visit::Enter));
            }
        }
        Some(slice)
    }

    /// Runs the first `count` iterations before the loop. None of them may be the one that leaves.
    pub fn peel(&self, cx: &mut Context<'_>, count: usize) -> Result<()> {
        let preheader = preheader(cx, self.header, self.latch)?;
        self.copy_iterations(cx, preheader, Place::Before(self.header), count)?;
        Ok(())
    }

    /// Puts `count` iterations, without their exit test, on the edge from `predecessor` to the
    /// header. Their blocks go to `place`. Returns the block that then has that edge.
    pub fn copy_iterations(
        &self,
        cx: &mut Context<'_>,
        predecessor: InstId,
        place: Place,
        count: usize,
    ) -> Result<InstId> {
        let loop_merge = cx.merge_inst(self.header);
        let is_header_phi = |inst| cx.op(inst) == Op::Phi && cx.parent(inst) == Some(self.header);
        let body: Vec<InstId> = self
            .blocks()
            .flat_map(|block| cx.subtree(block))
            .filter(|&inst| Some(inst) != loop_merge && !is_header_phi(inst))
            .collect();

        let old_label = cx.id(predecessor);
        let mut phi_values: Vec<Id> = self
            .phis
            .iter()
            .map(|phi| cx.value_from(phi.inst, old_label).unwrap_or(phi.next))
            .collect();
        let mut last_block = predecessor;
        let mut renaming = Renaming::default();
        for _ in 0..count {
            renaming.add_fresh_ids(cx, &body)?;
            for (phi, &value) in self.phis.iter().zip(&phi_values) {
                renaming.insert(cx.id(phi.inst), value);
            }
            last_block = self.copy_iteration(cx, &body, &renaming, last_block, place)?;
            phi_values = self
                .phis
                .iter()
                .map(|phi| renaming.apply(phi.next))
                .collect();
        }

        if count > 0 {
            let from = cx.id(last_block);
            for (phi, value) in self.phis.iter().zip(phi_values) {
                let mut inputs: PhiInputs = cx.phi_inputs(phi.inst).collect();
                for input in inputs.iter_mut().filter(|input| input.from == old_label) {
                    *input = PhiInput { value, from };
                }
                cx.set_phi_inputs(phi.inst, &inputs)?;
            }
        }
        cx.check_size()?;
        Ok(last_block)
    }

    /// Makes `predecessor` branch to a copy of `body`, which goes on to the header. Returns the
    /// copy of the latch.
    fn copy_iteration(
        &self,
        cx: &mut Context<'_>,
        body: &[InstId],
        renaming: &Renaming,
        predecessor: InstId,
        place: Place,
    ) -> Result<InstId> {
        let header = cx.id(self.header);
        let entering_branch = cx.terminator_of(predecessor);
        if self.has_continues {
            let merge = renaming.apply(self.continue_target);
            cx.make_single_case_switch(entering_branch, renaming.apply(header), merge)?;
        } else {
            cx.rewrite(entering_branch, Op::Branch, renaming.apply(header))?;
        }

        let back_edge = cx.terminator_of(self.latch);
        let mut block = predecessor;
        let mut copied_latch = predecessor;
        for &inst in body {
            if cx.op(inst) == Op::Label {
                block = cx.copy_inst(place, inst, renaming)?;
            } else if inst == back_edge {
                cx.add_branch(block, inst, header)?;
                copied_latch = block;
            } else if inst == self.exit_test {
                cx.add_branch(block, inst, renaming.apply(self.stay_label))?;
            } else {
                cx.copy_inst(Place::End(block), inst, renaming)?;
            }
        }
        Ok(copied_latch)
    }
}

/// A step of a depth-first walk from a value to its operands.
#[derive(Clone, Copy)]
enum Visit {
    Enter(Id),
    /// All its operands have been visited.
    Leave(Id),
}

/// The part of a loop that one value depends on, which can be run on constants.
#[derive(Default)]
struct Slice {
    phis: Vec<HeaderPhi>,
    /// The other instructions, each after its operands.
    steps: Vec<InstId>,
    /// What the phis and the steps are in the current iteration.
    values: FxHashMap<Id, Constant>,
}

impl Slice {
    fn value(&self, cx: &Context<'_>, id: Id) -> Option<Constant> {
        self.values
            .get(&id)
            .or_else(|| cx.constants.get(id))
            .cloned()
    }

    /// Returns the bits of `scalar` in the current iteration, and goes on to the next.
    fn run_iteration(&mut self, cx: &Context<'_>, scalar: Id) -> Option<u64> {
        for &step in &self.steps {
            match cx.evaluate(step, &|id| self.value(cx, id)) {
                Some(result) => self.values.insert(cx.id(step), result),
                None => self.values.remove(&cx.id(step)),
            };
        }
        let bits = self.value(cx, scalar)?.bits()?;
        // The phis all change at once, since one may be the next value of another.
        let next_values: Vec<Constant> = self
            .phis
            .iter()
            .map(|phi| self.value(cx, phi.next).unwrap_or(Constant::Undefined))
            .collect();
        for (phi, value) in self.phis.iter().zip(next_values) {
            self.values.insert(cx.id(phi.inst), value);
        }
        Some(bits)
    }
}

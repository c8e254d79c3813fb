//! Adding, splitting, ordering and copying blocks.

use rustc_hash::FxHashMap;
use spirula_binary::{Id, Result, view};
use spirula_ir::{InstId, Place, Use};
use spirula_spec::{Op, SelectionControl};

use super::{PhiInput, PhiInputs, Structure};
use crate::context::Context;
use crate::word;

/// What each id becomes in a copy of some code. An id that it lacks stays as it is.
#[derive(Default)]
pub(crate) struct Renaming {
    new_ids: FxHashMap<Id, Id>,
}

impl Renaming {
    pub fn insert(&mut self, old: Id, new: Id) {
        self.new_ids.insert(old, new);
    }

    #[inline]
    pub fn apply(&self, id: Id) -> Id {
        self.new_ids.get(&id).copied().unwrap_or(id)
    }

    /// Gives the result of each instruction a fresh id.
    pub fn add_fresh_ids(&mut self, cx: &mut Context<'_>, insts: &[InstId]) -> Result<()> {
        self.new_ids
            .reserve(insts.len().saturating_sub(self.new_ids.len()));
        for &inst in insts {
            if let Some(old) = cx.result(inst) {
                self.insert(old, cx.new_id()?);
            }
        }
        Ok(())
    }
}

impl Context<'_> {
    /// Copies one instruction with its decorations, and renames the ids in the copy.
    pub fn copy_inst(&mut self, place: Place, inst: InstId, renaming: &Renaming) -> Result<InstId> {
        let copy = self.insert_copy(place, inst, |id| renaming.apply(id))?;
        if let Some(old) = self.result(inst) {
            self.copy_decorations(old, self.id(copy))?;
        }
        Ok(copy)
    }

    /// Adds an empty block.
    pub fn add_block(&mut self, place: Place) -> Result<InstId> {
        let label = self.new_id()?;
        self.insert(place, Op::Label, &label)
    }

    /// Ends a block with a branch, at the source position of `origin`.
    pub fn add_branch(&mut self, block: InstId, origin: InstId, target: Id) -> Result<InstId> {
        self.add(Place::End(block), origin, Op::Branch, target)
    }

    /// Makes the block of `branch` the header of a selection, at the source position of `origin`.
    pub fn add_selection_merge(&mut self, branch: InstId, origin: InstId, merge: Id) -> Result<()> {
        let operands = (merge, SelectionControl::None);
        self.add(Place::Before(branch), origin, Op::SelectionMerge, operands)?;
        Ok(())
    }

    /// Turns `branch` into a switch with only a default, which is `target`. Code in such a
    /// construct can break to `merge` from any depth of selections.
    pub fn make_single_case_switch(&mut self, branch: InstId, target: Id, merge: Id) -> Result<()> {
        let zero = self.uint(0)?;
        self.add_selection_merge(branch, branch, merge)?;
        self.rewrite(branch, Op::Switch, (zero, target))
    }

    /// Moves `first` and all after it in `block` to a new block, which `block` then branches to.
    pub fn split_block(&mut self, block: InstId, first: InstId) -> Result<InstId> {
        let tail = self.add_block(Place::After(block))?;
        let mut next = Some(first);
        while let Some(inst) = next {
            next = self.next(inst);
            self.move_to(inst, Place::End(tail));
        }
        self.rename_predecessor(self.id(block), self.id(tail));
        self.add_branch(block, first, self.id(tail))?;
        Ok(tail)
    }

    /// Leaves a loop's header with only its phis, its merge instruction and a branch, so that the
    /// rest of its code can be split further. A header that was its own continue target gets a new
    /// one, which has only the back edge.
    pub fn isolate_loop_header(&mut self, structure: &Structure, header: InstId) -> Result<()> {
        let Some(merge) = self.merge_inst(header) else {
            return Ok(());
        };
        let rest = self.split_block(header, self.body_start(header))?;
        let branch = self.terminator_of(header);
        self.move_to(merge, Place::Before(branch));

        let label = self.id(header);
        let is_own_continue_target = self
            .view::<view::LoopMerge>(merge)
            .is_some_and(|merge| merge.continue_target == label);
        if is_own_continue_target
            && let Some(latch) = structure
                .index(label)
                .and_then(|header| structure.latch(header))
        {
            let latch = match structure.block(latch) {
                latch if latch == header => rest,
                latch => latch,
            };
            let continue_target = self.split_block(latch, self.body_end(latch))?;
            self.set_operand(merge, word::CONTINUE_TARGET, self.id(continue_target));
        }
        Ok(())
    }

    /// Puts a new block with only phis before `block`, and returns it. The blocks whose labels
    /// `is_moved` accepts then name it in place of `block`, in their branches and their merge
    /// instructions.
    pub fn split_predecessors(
        &mut self,
        block: InstId,
        is_moved: impl Fn(Id) -> bool,
    ) -> Result<InstId> {
        let new_block = self.add_block(Place::Before(block))?;
        let new_label = self.id(new_block);
        let moved_uses: Vec<Use> = self
            .uses(self.id(block))
            .filter(|used| {
                self.op(used.inst) != Op::Phi && self.label_of(used.inst).is_some_and(&is_moved)
            })
            .collect();
        for used in moved_uses {
            self.set_use(used, new_label);
        }
        for phi in self.phis(block) {
            let Some((ty, result)) = self.typed_result(phi) else {
                continue;
            };
            let (moved, mut kept): (PhiInputs, PhiInputs) =
                self.phi_inputs(phi).partition(|input| is_moved(input.from));
            let new_phi = self.add_phi(new_block, ty, &moved)?;
            self.copy_decorations(result, new_phi)?;
            kept.push(PhiInput {
                value: new_phi,
                from: new_label,
            });
            self.set_phi_inputs(phi, &kept)?;
        }
        self.add_branch(new_block, self.body_start(block), self.id(block))?;
        Ok(new_block)
    }

    /// Puts the blocks in structured order, in which each follows its dominators.
    pub fn sort_blocks(&mut self, function: InstId) {
        let cfg = self.cfg(function);
        for neighbours in cfg.structured_order().windows(2) {
            let earlier = cfg.blocks()[neighbours[0] as usize];
            let later = cfg.blocks()[neighbours[1] as usize];
            if self.next(earlier) != Some(later) {
                self.move_to(later, Place::After(earlier));
            }
        }
    }
}

//! Passes that change control flow, and the edits of blocks and phis that they are made of.

mod blocks;
mod dominance;
mod inline;
mod kill;
mod prune;
mod returns;
mod select;
mod structure;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirula_binary::{Id, Result, TypeId, view};
use spirula_ir::{Cfg, InstId, Place, Use};
use spirula_spec::Op;

pub(crate) use blocks::merge_blocks;
pub(crate) use dominance::{Spiller, localise_sampled_images, restore_dominance};
pub(crate) use inline::{Inlining, inline};
pub(crate) use kill::wrap_kills;
pub(crate) use prune::{fold_branches, remove_unreachable, repair_phis};
pub(crate) use returns::merge_returns;
pub(crate) use select::convert_ifs;
pub(crate) use structure::Structure;

use crate::context::Context;

/// A phi's values, each with the label that it comes from.
pub(crate) type Incoming = SmallVec<[(Id, Id); 4]>;

/// The word of `OpLoopMerge` that has the continue target.
const CONTINUE_WORD: usize = 2;

impl Context<'_> {
    /// The phis and variables that open a block. Debug instructions may stand among them.
    pub fn opening(&self, block: InstId) -> impl Iterator<Item = InstId> {
        let opens = |inst: &InstId| {
            matches!(
                self.op(*inst),
                Op::Phi | Op::Variable | Op::UntypedVariableKHR
            )
        };
        self.children(block)
            .take_while(move |inst| opens(inst) || self.debug_op(*inst).is_some())
            .filter(opens)
    }

    pub fn phis(&self, block: InstId) -> SmallVec<[InstId; 4]> {
        self.opening(block)
            .filter(|&inst| self.op(inst) == Op::Phi)
            .collect()
    }

    /// The first instruction of a block after its phis and variables.
    pub fn body_start(&self, block: InstId) -> InstId {
        let start = self
            .opening(block)
            .last()
            .map_or_else(|| self.children(block).next(), |last| self.next(last));
        start.expect("a block ends with a terminator")
    }

    /// The instruction that ends a block. Only a block that a pass is still making has none.
    #[inline]
    pub fn end(&self, block: InstId) -> InstId {
        self.terminator(block)
            .expect("a block ends with a terminator")
    }

    /// What code that is added at the end of a block goes before: its merge instruction or its terminator.
    pub fn body_end(&self, block: InstId) -> InstId {
        self.merge_inst(block).unwrap_or_else(|| self.end(block))
    }

    /// The block that an instruction of a function's body is in.
    pub fn block_of(&self, inst: InstId) -> Option<InstId> {
        self.parent(inst)
            .filter(|&parent| self.op(parent) == Op::Label)
    }

    pub fn is_loop_header(&self, block: InstId) -> bool {
        self.merge_inst(block)
            .is_some_and(|merge| self.op(merge) == Op::LoopMerge)
    }

    /// The merge instruction that names a block, and the word in which it does.
    pub fn declared_by(&self, block: InstId) -> Option<Use> {
        self.uses(self.id(block))
            .find(|used| matches!(self.op(used.inst), Op::SelectionMerge | Op::LoopMerge))
    }

    /// The operands of the branches to a block.
    pub fn entries(&self, block: InstId) -> impl Iterator<Item = Use> {
        self.uses(self.id(block))
            .filter(|used| self.op(used.inst).is_branch())
    }

    pub fn incoming(&self, phi: InstId) -> Incoming {
        view::List::new(self.inst(phi).arguments()).collect()
    }

    /// What a phi takes from the block with this label.
    pub fn value_from(&self, phi: InstId, label: Id) -> Option<Id> {
        view::List::<(Id, Id)>::new(self.inst(phi).arguments())
            .find(|entry| entry.1 == label)
            .map(|entry| entry.0)
    }

    pub fn set_incoming(&mut self, phi: InstId, incoming: &[(Id, Id)]) -> Result<()> {
        let (ty, result) = self.typed_result(phi).expect("a phi has a result");
        self.replace(phi, Op::Phi, &(ty, result, incoming))
    }

    /// What a phi takes from an edge on which its value does not matter.
    pub fn filler(&mut self, phi: InstId) -> Result<Id> {
        let (ty, result) = self.typed_result(phi).expect("a phi has a result");
        if self.is_plain_data(ty) {
            self.undef(ty)
        } else {
            Ok(result)
        }
    }

    /// The one value that a phi can have, if that is at hand wherever the phi is. An undefined one may be any.
    pub fn sole_value(&self, cfg: &Cfg, phi: InstId) -> Option<Id> {
        let result = self.id(phi);
        let mut sole = None;
        let mut undefined = None;
        for (value, _) in view::List::<(Id, Id)>::new(self.inst(phi).arguments()) {
            if self.is_undef(value) {
                // One in a block is not at hand everywhere.
                undefined = undefined
                    .filter(|&other| !self.is_local(other))
                    .or(Some(value));
            } else if value != result && *sole.get_or_insert(value) != value {
                return None;
            }
        }
        let value = sole.or(undefined)?;
        let Some(above) = self.block_of(self.def(value)?) else {
            return Some(value);
        };
        let above = cfg.index(self.id(above))?;
        let below = cfg.index(self.id(self.block_of(phi)?))?;
        Some(value).filter(|_| above != below && cfg.dominators().dominates(above, below))
    }

    /// Adds a phi to a block, which may still be empty.
    pub fn add_phi(&mut self, block: InstId, ty: TypeId, incoming: &[(Id, Id)]) -> Result<Id> {
        self.insert_value(Place::Start(block), block, Op::Phi, ty, incoming)
    }

    /// Adds an empty block.
    pub fn add_block(&mut self, place: Place) -> Result<InstId> {
        let label = self.new_id()?;
        self.insert(place, Op::Label, &label)
    }

    /// Ends a block with a branch, at the source position of `like`.
    pub fn add_branch(&mut self, block: InstId, like: InstId, target: Id) -> Result<InstId> {
        self.add(Place::End(block), like, Op::Branch, &target)
    }

    /// Makes the phis that name the block `old` name `new`.
    pub fn rename_predecessor(&mut self, old: Id, new: Id) {
        let in_phis: Vec<Use> = self
            .uses(old)
            .filter(|used| self.op(used.inst) == Op::Phi)
            .collect();
        in_phis.into_iter().for_each(|used| self.set_use(used, new));
    }

    /// Moves `first` and all after it in `block` to a new block, which `block` then branches to.
    pub fn split_block(&mut self, block: InstId, first: InstId) -> Result<InstId> {
        let tail = self.add_block(Place::After(block))?;
        let mut next = Some(first);
        while let Some(inst) = next {
            next = self.next(inst);
            self.move_to(inst, Place::End(tail));
        }
        let old = self.id(block);
        let new = self.id(tail);
        self.rename_predecessor(old, new);
        self.add_branch(block, first, new)?;
        Ok(tail)
    }

    /// Leaves a loop's header with only its phis, its merge instruction and a branch, and returns the block with the
    /// rest. A header that was its own continue target gets one that has only the back edge, which leaves `latch`.
    pub fn isolate_header(&mut self, header: InstId, latch: Option<InstId>) -> Result<InstId> {
        let Some(merge) = self.merge_inst(header) else {
            return Ok(header);
        };
        let rest = self.split_block(header, self.body_start(header))?;
        let branch = self.end(header);
        self.move_to(merge, Place::Before(branch));
        let own_target = self
            .view::<view::LoopMerge>(merge)
            .is_some_and(|it| it.continue_target == self.id(header));
        if let Some(latch) = latch
            .filter(|_| own_target)
            .map(|latch| if latch == header { rest } else { latch })
        {
            let back = self.split_block(latch, self.body_end(latch))?;
            let label = self.id(back);
            self.set_use(
                Use {
                    inst: merge,
                    word: CONTINUE_WORD,
                },
                label,
            );
        }
        Ok(rest)
    }

    /// Puts a block with only phis before `old`. It takes the place of `old` in the branches and merge instructions of
    /// the blocks that `inside` accepts.
    pub fn add_landing(&mut self, old: InstId, inside: &dyn Fn(Id) -> bool) -> Result<InstId> {
        let new = self.add_block(Place::Before(old))?;
        let label = self.id(new);
        let moves = |used: &Use| {
            self.op(used.inst) != Op::Phi
                && self
                    .block_of(used.inst)
                    .is_some_and(|from| inside(self.id(from)))
        };
        for used in self.uses(self.id(old)).filter(moves).collect::<Vec<_>>() {
            self.set_use(used, label);
        }
        for phi in self.phis(old) {
            let (moved, mut kept): (Incoming, Incoming) =
                self.incoming(phi).into_iter().partition(|it| inside(it.1));
            let Some((ty, result)) = self.typed_result(phi) else {
                continue;
            };
            let gathered = self.add_phi(new, ty, &moved)?;
            self.copy_decorations(result, gathered, |_| true)?;
            kept.push((gathered, label));
            self.set_incoming(phi, &kept)?;
        }
        let like = self.body_start(old);
        let target = self.id(old);
        self.add_branch(new, like, target)?;
        Ok(new)
    }

    /// Puts the blocks in structured order, in which each follows its dominators.
    pub fn sort_blocks(&mut self, function: InstId) {
        let cfg = self.cfg(function);
        let order = Vec::from_iter(
            cfg.structured_order()
                .into_iter()
                .map(|block| cfg.blocks()[block as usize]),
        );
        for pair in order.windows(2) {
            if self.next(pair[0]) != Some(pair[1]) {
                self.move_to(pair[1], Place::After(pair[0]));
            }
        }
    }

    /// Gives the result of each instruction a new id in `names`.
    pub fn name_copies(&mut self, insts: &[InstId], names: &mut FxHashMap<Id, Id>) -> Result<()> {
        names.reserve(insts.len().saturating_sub(names.len()));
        for &inst in insts {
            if let Some(old) = self.result(inst) {
                names.insert(old, self.new_id()?);
            }
        }
        Ok(())
    }

    /// Copies one instruction with its decorations, changing ids as `names` says.
    pub fn copy_inst(
        &mut self,
        place: Place,
        inst: InstId,
        names: &FxHashMap<Id, Id>,
    ) -> Result<InstId> {
        let copy = self.insert_copy(place, inst, |id| names.get(&id).copied().unwrap_or(id))?;
        if let Some((old, new)) = self.result(inst).zip(self.result(copy)) {
            self.copy_decorations(old, new, |_| true)?;
        }
        Ok(copy)
    }
}

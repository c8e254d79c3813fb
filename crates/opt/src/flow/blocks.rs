//! Questions about blocks and branches.

use spirula_binary::{Id, view};
use spirula_ir::{Cfg, InstId, Place, Use};
use spirula_spec::Op;

use crate::context::Context;
use crate::word;

impl Context<'_> {
    /// The phis and variables that open a block. Debug instructions may stand among them.
    pub fn phis_and_variables(&self, block: InstId) -> impl Iterator<Item = InstId> {
        let is_phi_or_variable = |inst: InstId| {
            matches!(
                self.op(inst),
                Op::Phi | Op::Variable | Op::UntypedVariableKHR
            )
        };
        self.children(block)
            .take_while(move |&inst| is_phi_or_variable(inst) || self.is_debug(inst))
            .filter(move |&inst| is_phi_or_variable(inst))
    }

    /// The first instruction of a block after its phis and variables.
    pub fn body_start(&self, block: InstId) -> InstId {
        let start = match self.phis_and_variables(block).last() {
            Some(last) => self.next(last),
            None => self.children(block).next(),
        };
        start.expect("a block ends with a terminator")
    }

    /// A block's merge instruction, or else its terminator. Code that is added at the end of the
    /// block goes before this.
    pub fn body_end(&self, block: InstId) -> InstId {
        self.merge_inst(block)
            .unwrap_or_else(|| self.terminator_of(block))
    }

    /// The instruction that ends a block. Only a block that a pass is still making has none.
    #[inline]
    pub fn terminator_of(&self, block: InstId) -> InstId {
        self.terminator(block)
            .expect("a block ends with a terminator")
    }

    #[inline]
    pub fn terminator_op(&self, block: InstId) -> Op {
        self.op(self.terminator_of(block))
    }

    /// The block that an instruction of a function's body is in.
    pub fn block_of(&self, inst: InstId) -> Option<InstId> {
        self.parent(inst)
            .filter(|&parent| self.op(parent) == Op::Label)
    }

    /// The label of [`Self::block_of`].
    pub fn label_of(&self, inst: InstId) -> Option<Id> {
        Some(self.id(self.block_of(inst)?))
    }

    /// The index in `cfg` of [`Self::block_of`]. A block that is newer than the graph has none.
    pub fn block_index_of(&self, cfg: &Cfg, inst: InstId) -> Option<u32> {
        cfg.index(self.label_of(inst)?)
    }

    pub fn is_loop_header(&self, block: InstId) -> bool {
        self.merge_inst(block)
            .is_some_and(|merge| self.op(merge) == Op::LoopMerge)
    }

    pub fn has_loops(&self, function: InstId) -> bool {
        self.blocks(function)
            .any(|block| self.is_loop_header(block))
    }

    /// Where a merge instruction names a block as its merge block or its continue target.
    pub fn use_by_merge(&self, block: InstId) -> Option<Use> {
        self.uses(self.id(block))
            .find(|used| is_merge(self.op(used.inst)))
    }

    /// The operands of the branches to a block.
    pub fn branches_to(&self, block: InstId) -> impl Iterator<Item = Use> {
        self.uses(self.id(block))
            .filter(|used| self.op(used.inst).is_branch())
    }

    /// The value that a conditional branch or a switch decides by.
    pub fn selector(&self, branch: InstId) -> Option<Id> {
        match self.op(branch) {
            Op::BranchConditional | Op::Switch => {
                Id::new(self.inst(branch).words()[word::BRANCH_CONDITION])
            }
            _ => None,
        }
    }

    /// The label that a conditional branch or a switch goes to when its selector has these bits.
    pub fn target_for(&self, branch: InstId, bits: u64) -> Option<Id> {
        if let Some(branch) = self.view::<view::BranchConditional>(branch) {
            return Some(if bits != 0 {
                branch.true_label
            } else {
                branch.false_label
            });
        }
        let switch = self.view::<view::Switch>(branch)?;
        let width = self.scalar(self.type_of(switch.selector)?)?.width;
        let case = self
            .switch_cases(branch)
            .find(|&(literal, _)| width.truncate(literal) == bits);
        Some(case.map_or(switch.default, |(_, label)| label))
    }

    /// The instruction before which a use needs its value. That is the user itself, except that a
    /// phi needs it at the end of the predecessor that it comes from, and a terminator before its
    /// block's merge instruction.
    pub fn use_point(&self, used: Use) -> Option<InstId> {
        let op = self.op(used.inst);
        if op == Op::Phi {
            let label = Id::new(*self.inst(used.inst).words().get(used.word + 1)?)?;
            let predecessor = self.def(label).filter(|&def| self.op(def) == Op::Label)?;
            return Some(self.body_end(predecessor));
        }
        let block = self.block_of(used.inst)?;
        Some(if op.is_terminator() {
            self.body_end(block)
        } else {
            used.inst
        })
    }

    /// The first place where code can use the result of `def`: just after it, or for a phi after
    /// all the phis of its block.
    pub fn place_after(&self, def: InstId) -> Place {
        match self.block_of(def) {
            Some(block) if self.op(def) == Op::Phi => Place::Before(self.body_start(block)),
            _ => Place::After(def),
        }
    }
}

/// Whether `op` declares a construct.
pub(crate) fn is_merge(op: Op) -> bool {
    matches!(op, Op::SelectionMerge | Op::LoopMerge)
}

pub(super) fn is_return(op: Op) -> bool {
    matches!(op, Op::Return | Op::ReturnValue)
}

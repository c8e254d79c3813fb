//! If-conversion: a selection whose arms only compute a little becomes straight-line code and
//! `OpSelect`.
//!
//! Both arms then always run, so every instruction in them must be safe to speculate.

use smallvec::SmallVec;
use spirula_binary::{Id, Result, TypeId, view};
use spirula_ir::{InstId, Place, Type};
use spirula_spec::{Decoration, Op, SelectionControl, Version};

use super::Structure;
use crate::context::Context;
use crate::effect::Effect;

/// How many instructions the two arms may have together.
const BUDGET: usize = 6;
/// The budget of a selection that is marked `Flatten`.
const FLATTEN_BUDGET: usize = 64;
/// What an extended instruction counts as, since it may be an elementary function.
const EXTENDED_COST: usize = 3;

/// The blocks of one arm, each of which branches to the next. An arm may have none.
type Arm = SmallVec<[InstId; 4]>;

/// A selection that can be converted.
struct Diamond {
    header: InstId,
    condition: Id,
    true_arm: Arm,
    false_arm: Arm,
    merge: InstId,
}

pub(crate) fn convert_ifs(cx: &mut Context<'_>, function: InstId) -> Result<()> {
    let structure = Structure::new(cx, function);
    // Inner selections go first, so that those around them may then be simple enough too.
    for &block in structure.order.iter().rev() {
        if let Some(diamond) = Diamond::find(cx, structure.block(block))
            && diamond
                .arm_blocks()
                .all(|block| block != structure.block(0))
        {
            diamond.flatten(cx)?;
        }
    }
    Ok(())
}

impl Diamond {
    fn find(cx: &Context<'_>, header: InstId) -> Option<Self> {
        let selection = cx.view::<view::SelectionMerge>(cx.merge_inst(header)?)?;
        let branch = cx.view::<view::BranchConditional>(cx.terminator_of(header))?;
        let control = selection.selection_control;
        if branch.true_label == branch.false_label
            || control.contains(SelectionControl::DontFlatten)
        {
            return None;
        }
        let mut budget = if control.contains(SelectionControl::Flatten) {
            FLATTEN_BUDGET
        } else {
            BUDGET
        };
        let mut arm_from = |first| find_arm(cx, header, first, selection.merge_block, &mut budget);
        let true_arm = arm_from(branch.true_label)?;
        let false_arm = arm_from(branch.false_label)?;

        let merge = cx.def(selection.merge_block)?;
        let becomes_select = |&phi: &InstId| {
            cx.phi_input_pair(phi).is_some()
                && cx
                    .inst(phi)
                    .result_type()
                    .is_some_and(|ty| can_select(cx, ty))
        };
        let only_joins_arms = cx.op(merge) == Op::Label && cx.branches_to(merge).nth(2).is_none();
        (only_joins_arms && cx.phis(merge).iter().all(becomes_select)).then_some(Self {
            header,
            condition: branch.condition,
            true_arm,
            false_arm,
            merge,
        })
    }

    fn arm_blocks(&self) -> impl Iterator<Item = InstId> {
        self.true_arm.iter().chain(&self.false_arm).copied()
    }

    fn flatten(&self, cx: &mut Context<'_>) -> Result<()> {
        let selection_merge = cx.body_end(self.header);
        let true_predecessor = cx.id(self.true_arm.last().copied().unwrap_or(self.header));
        for block in self.arm_blocks() {
            // The debug instructions go with the block, since what they say holds in their arm
            // only.
            let speculated: Vec<InstId> = cx
                .children(block)
                .filter(|&inst| cx.effect(inst) == Effect::Speculatable)
                .collect();
            for inst in speculated {
                cx.move_to(inst, Place::Before(selection_merge));
            }
            cx.remove(block);
        }
        for phi in cx.phis(self.merge) {
            let Some((ty, result)) = cx.typed_result(phi) else {
                continue;
            };
            let Some(mut inputs) = cx.phi_input_pair(phi) else {
                continue;
            };
            if inputs[0].from != true_predecessor {
                inputs.reverse();
            }
            let [if_true, if_false] = inputs.map(|input| input.value);
            let condition = self.condition_for(cx, ty, selection_merge)?;
            let select = cx.emit(
                selection_merge,
                Op::Select,
                ty,
                (condition, if_true, if_false),
            )?;
            cx.inherit(result, select, Decoration::RelaxedPrecision)?;
            cx.substitute(phi, select)?;
        }
        cx.remove(selection_merge);
        cx.rewrite(cx.terminator_of(self.header), Op::Branch, cx.id(self.merge))
    }

    /// The condition for an `OpSelect` of type `ty`. Before SPIR-V 1.4 a vector needs one for each
    /// component.
    fn condition_for(&self, cx: &mut Context<'_>, ty: TypeId, before: InstId) -> Result<Id> {
        let count = cx.component_count(ty);
        if count <= 1 || cx.version() >= Version::new(1, 4) {
            return Ok(self.condition);
        }
        let boolean = cx.bool_type()?;
        let booleans = cx.vector_type(boolean, count)?;
        let components = vec![self.condition; count as usize];
        cx.emit(before, Op::CompositeConstruct, booleans, components)
    }
}

/// The blocks from `first` up to `merge`, if they can be speculated. Their cost is taken from
/// `budget`.
fn find_arm(
    cx: &Context<'_>,
    header: InstId,
    first: Id,
    merge: Id,
    budget: &mut usize,
) -> Option<Arm> {
    let mut arm = Arm::new();
    let mut label = first;
    while label != merge {
        let block = cx.def(label)?;
        if cx.op(block) != Op::Label || cx.parent(block) != cx.parent(header) {
            return None;
        }
        let branch = cx.terminator_of(block);
        label = cx.view::<view::Branch>(branch)?.target_label;
        let has_other_roles =
            cx.branches_to(block).nth(1).is_some() || cx.use_by_merge(block).is_some();
        if has_other_roles || arm.len() > FLATTEN_BUDGET {
            return None;
        }
        for inst in cx.children(block).filter(|&inst| inst != branch) {
            *budget = budget.checked_sub(speculation_cost(cx, inst)?)?;
        }
        arm.push(block);
    }
    Some(arm)
}

/// What it costs to run an instruction on both paths, if that is allowed.
fn speculation_cost(cx: &Context<'_>, inst: InstId) -> Option<usize> {
    match cx.effect(inst) {
        Effect::Debug => Some(0),
        Effect::Speculatable if cx.op(inst).is_ext_inst() => Some(EXTENDED_COST),
        Effect::Speculatable => Some(1),
        _ => None,
    }
}

fn can_select(cx: &Context<'_>, ty: TypeId) -> bool {
    cx.numeric(ty).is_some()
        || (cx.version() >= Version::new(1, 4) && matches!(cx.ty(ty), Type::Matrix { .. }))
}

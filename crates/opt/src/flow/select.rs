//! If-conversion: a selection whose arms only compute a little becomes straight code and `OpSelect`.

use smallvec::SmallVec;
use spirula_binary::{Id, Result, TypeId, view};
use spirula_ir::{InstId, Place, Type};
use spirula_spec::{Decoration, Op, SelectionControl, Version};

use super::Structure;
use crate::context::Context;
use crate::effect::Effect;

/// How many instructions the arms may have, all of which will always run; and how many where `Flatten` asks for it.
const BUDGET: usize = 6;
const FLATTEN_BUDGET: usize = 64;
/// What an extended instruction counts as, since it may be an elementary function.
const EXTENDED_COST: usize = 3;

/// The blocks of one arm, which follow each other without a choice.
type Arm = SmallVec<[InstId; 4]>;

struct Diamond {
    condition: Id,
    arms: [Arm; 2],
    merge: InstId,
}

pub(crate) fn convert_ifs(cx: &mut Context<'_>, function: InstId) -> Result<()> {
    let flow = Structure::new(cx, function);
    for header in flow.order.iter().rev().map(|&block| flow.block(block)) {
        if let Some(diamond) = diamond(cx, header)
            .filter(|it| it.arms.iter().flatten().all(|&arm| arm != flow.block(0)))
        {
            flatten(cx, header, diamond)?;
        }
    }
    Ok(())
}

fn diamond(cx: &Context<'_>, header: InstId) -> Option<Diamond> {
    let declared = cx.view::<view::SelectionMerge>(cx.merge_inst(header)?)?;
    let branch = cx
        .view::<view::BranchConditional>(cx.end(header))
        .filter(|it| it.true_label != it.false_label)?;
    let mut budget = match declared.selection_control {
        control if control.contains(SelectionControl::DontFlatten) => return None,
        control if control.contains(SelectionControl::Flatten) => FLATTEN_BUDGET,
        _ => BUDGET,
    };
    let mut arm = |mut label: Id| {
        let mut blocks = Arm::new();
        while label != declared.merge_block {
            let block = cx
                .def(label)
                .filter(|&it| cx.op(it) == Op::Label && cx.parent(it) == cx.parent(header))?;
            let end = cx.end(block);
            label = cx.view::<view::Branch>(end)?.target_label;
            if cx.entries(block).nth(1).is_some()
                || cx.declared_by(block).is_some()
                || blocks.len() > FLATTEN_BUDGET
            {
                return None;
            }
            for inst in cx.children(block).filter(|&inst| inst != end) {
                budget = budget.checked_sub(match cx.effect(inst) {
                    Effect::Debug => 0,
                    Effect::None if cx.op(inst).is_ext_inst() => EXTENDED_COST,
                    Effect::None => 1,
                    _ => return None,
                })?;
            }
            blocks.push(block);
        }
        Some(blocks)
    };
    let arms = [arm(branch.true_label)?, arm(branch.false_label)?];
    let merge = cx
        .def(declared.merge_block)
        .filter(|&it| cx.op(it) == Op::Label && cx.entries(it).nth(2).is_none())?;
    let selectable = |&phi: &InstId| {
        cx.incoming(phi).len() == 2 && cx.typed_result(phi).is_some_and(|it| can_select(cx, it.0))
    };
    cx.phis(merge).iter().all(selectable).then_some(Diamond {
        condition: branch.condition,
        arms,
        merge,
    })
}

fn can_select(cx: &Context<'_>, ty: TypeId) -> bool {
    cx.numeric(ty).is_some()
        || (cx.version() >= Version::new(1, 4) && matches!(cx.ty(ty), Type::Matrix { .. }))
}

fn flatten(
    cx: &mut Context<'_>,
    header: InstId,
    Diamond {
        condition,
        arms,
        merge,
    }: Diamond,
) -> Result<()> {
    let declaration = cx.body_end(header);
    let branch = cx.end(header);
    let from_true = cx.id(arms[0].last().copied().unwrap_or(header));
    for &block in arms.iter().flatten() {
        // What a debug instruction says holds in its arm only.
        for inst in cx
            .children(block)
            .filter(|&inst| cx.effect(inst) == Effect::None)
            .collect::<Vec<_>>()
        {
            cx.move_to(inst, Place::Before(declaration));
        }
        cx.remove(block);
    }
    for phi in cx.phis(merge) {
        let Some((ty, result)) = cx.typed_result(phi) else {
            continue;
        };
        let &[first, second] = &cx.incoming(phi)[..] else {
            continue;
        };
        let (yes, no) = if first.1 == from_true {
            (first.0, second.0)
        } else {
            (second.0, first.0)
        };
        let mut condition = condition;
        let count = cx.components(ty).1;
        if count > 1 && cx.version() < Version::new(1, 4) {
            let boolean = cx.make_type(Op::TypeBool, ())?;
            let booleans = cx.make_type(Op::TypeVector, (boolean, count))?;
            condition = cx.emit(
                declaration,
                Op::CompositeConstruct,
                booleans,
                vec![condition; count as usize],
            )?;
        }
        let select = cx.emit(declaration, Op::Select, ty, (condition, yes, no))?;
        cx.inherit(result, select, &[Decoration::RelaxedPrecision])?;
        cx.substitute(phi, select)?;
    }
    let label = cx.id(merge);
    cx.remove(declaration);
    cx.replace(branch, Op::Branch, &label)
}

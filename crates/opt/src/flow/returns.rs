//! Gives a function a single return, at its end and outside every construct.
//!
//! A structured body goes into a switch with one case, and a return becomes a break. From a nested loop or switch it
//! breaks one level at a time: each such construct gets a new merge block, whose phis say whether to go on breaking.

use rustc_hash::FxHashMap;
use spirula_binary::{Id, Result, TypeId, view};
use spirula_ir::{InstId, Place, Type, Use};
use spirula_spec::{Decoration, Op, SelectionControl, ShaderDebugInfoOp as Debug};

use super::dominance::restore_dominance;
use super::prune::repair_phis;
use super::{Incoming, Structure, remove_unreachable};
use crate::context::Context;

/// The word of `OpBranchConditional` with the label for true.
const TRUE_WORD: usize = 2;

/// A branch that is on its way out of the function, with the value to return. Its target is still to be set.
#[derive(Clone, Copy)]
struct Escape {
    target: Use,
    value: Option<Id>,
}

pub(crate) fn merge_returns(cx: &mut Context<'_>, function: InstId) -> Result<()> {
    if has_single_return(cx, function) {
        return Ok(());
    }
    remove_unreachable(cx, function)?;
    let Some(view::Function {
        result_type,
        result,
        ..
    }) = cx.view(function)
    else {
        return Ok(());
    };
    let value_type = Some(result_type).filter(|&ty| !matches!(cx.ty(ty), Type::Void));
    if has_single_return(cx, function) || value_type.is_some_and(|ty| !cx.is_plain_data(ty)) {
        return Ok(());
    }
    let flow = Structure::new(cx, function);
    let last_return = flow
        .blocks()
        .iter()
        .map(|&block| cx.end(block))
        .rfind(|&end| is_return(cx.op(end)));
    let Some(like) = last_return else {
        return Ok(());
    };
    let Some(&last) = flow.blocks().last() else {
        return Ok(());
    };
    let exit = cx.add_block(Place::After(last))?;
    let exit_label = cx.id(exit);

    let mut escapes: FxHashMap<Option<u32>, Vec<Escape>> = FxHashMap::default();
    for &block in flow.order.iter().rev() {
        let inst = flow.block(block);
        let outer = flow.nest(block).breakable;
        let end = cx.end(inst);
        let escape = if let Some(inner) = escapes.remove(&Some(block)) {
            pass_on(cx, &flow, block, &inner, value_type, exit_label)?
        } else if is_return(cx.op(end)) {
            let value = cx.operands(end).next();
            cx.replace(end, Op::Branch, &exit_label)?;
            Escape {
                target: Use { inst: end, word: 1 },
                value,
            }
        } else {
            continue;
        };
        escapes.entry(outer).or_default().push(escape);
    }
    let value = gather(
        cx,
        exit,
        &escapes.remove(&None).unwrap_or_default(),
        value_type,
    )?;
    value
        .into_iter()
        .try_for_each(|value| cx.inherit(result, value, &[Decoration::RelaxedPrecision]))?;
    cx.add(
        Place::End(exit),
        like,
        if value.is_some() {
            Op::ReturnValue
        } else {
            Op::Return
        },
        &value,
    )?;
    if cx.structured {
        wrap_in_switch(cx, flow.block(0), exit_label)?;
    }
    repair_phis(cx, function)?;
    cx.sort_blocks(function);
    restore_dominance(cx, function)
}

pub(super) fn is_return(op: Op) -> bool {
    matches!(op, Op::Return | Op::ReturnValue)
}

/// Whether a function returns from at most one block, which is outside every construct.
pub(super) fn has_single_return(cx: &Context<'_>, function: InstId) -> bool {
    let cfg = cx.cfg(function);
    let mut returns = cfg
        .blocks()
        .iter()
        .zip(0..)
        .filter(|&(&block, _)| is_return(cx.op(cx.end(block))));
    let nested = returns
        .next()
        .is_some_and(|(_, block)| cx.structured && cfg.enclosing_header(block).is_some());
    !nested && returns.next().is_none()
}

/// Points `escapes` at `block`, and returns the phi there that has their value.
fn gather(
    cx: &mut Context<'_>,
    block: InstId,
    escapes: &[Escape],
    ty: Option<TypeId>,
) -> Result<Option<Id>> {
    let label = cx.id(block);
    escapes
        .iter()
        .for_each(|escape| cx.set_use(escape.target, label));
    let entry = |escape: &Escape| Some((escape.value?, cx.id(cx.block_of(escape.target.inst)?)));
    let incoming: Incoming = escapes.iter().filter_map(entry).collect();
    ty.map(|ty| cx.add_phi(block, ty, &incoming)).transpose()
}

/// Takes `escapes` out of the construct of `header`, and returns the branch that carries them further.
fn pass_on(
    cx: &mut Context<'_>,
    flow: &Structure,
    header: u32,
    escapes: &[Escape],
    ty: Option<TypeId>,
    placeholder: Id,
) -> Result<Escape> {
    let merge = flow
        .construct(header)
        .map_or(header, |construct| construct.merge);
    let old = flow.block(merge);
    let old_label = cx.id(flow.block(merge));
    // If the merge block heads a loop, its back edge stays. No such edge is one that this pass has added.
    let inside = |from: Id| {
        flow.index(from)
            .is_none_or(|from| flow.rank(from) < flow.rank(merge))
    };
    let landing = cx.add_landing(old, &inside)?;
    let yes = cx.boolean(true)?;
    let no = cx.boolean(false)?;
    let boolean = cx.make_type(Op::TypeBool, ())?;
    let from = |used: Use| cx.block_of(used.inst).map(|block| cx.id(block));
    let mut flags: Incoming = cx
        .entries(landing)
        .filter_map(from)
        .map(|label| (no, label))
        .collect();
    flags.extend(
        escapes
            .iter()
            .filter_map(|escape| from(escape.target))
            .map(|label| (yes, label)),
    );
    let value = gather(cx, landing, escapes, ty)?;
    let returning = cx.add_phi(landing, boolean, &flags)?;
    let branch = cx.end(landing);
    cx.add(
        Place::Before(branch),
        branch,
        Op::SelectionMerge,
        &(old_label, SelectionControl(0)),
    )?;
    cx.replace(
        branch,
        Op::BranchConditional,
        &(returning, placeholder, old_label),
    )?;
    Ok(Escape {
        target: Use {
            inst: branch,
            word: TRUE_WORD,
        },
        value,
    })
}

fn wrap_in_switch(cx: &mut Context<'_>, entry: InstId, exit: Id) -> Result<()> {
    let body = cx.split_block(entry, cx.body_start(entry))?;
    let branch = cx.end(entry);
    let label = cx.id(body);
    let zero = cx.uint(0)?;
    let definition = cx
        .children(body)
        .find(|&inst| cx.debug_op(inst) == Some(Debug::DebugFunctionDefinition));
    definition
        .into_iter()
        .for_each(|inst| cx.move_to(inst, Place::Before(branch)));
    cx.add(
        Place::Before(branch),
        branch,
        Op::SelectionMerge,
        &(exit, SelectionControl(0)),
    )?;
    cx.replace(branch, Op::Switch, &(zero, label))
}

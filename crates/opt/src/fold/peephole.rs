//! Chooses the simplifications to try on one instruction, and holds those that are too small for a
//! file of their own.

use spirula_binary::{Id, Result, TypeId, view};
use spirula_ir::{Cfg, InstId, ScalarKind};
use spirula_spec::{Decoration, Op, StorageClass};

use super::{Rewrite, composite, has_plain_meaning, matcher, pointers, rules, vector};
use crate::context::Context;
use crate::memory::Qualifier;

/// What a value can be replaced by. An instruction with no result is edited in place instead.
pub(super) fn simplify_inst(
    cx: &mut Context<'_>,
    cfg: &Cfg,
    inst: InstId,
) -> Result<Option<Rewrite>> {
    match cx.op(inst) {
        Op::Phi => return Ok(cx.trivial_phi_value(cfg, inst).map(Rewrite::Value)),
        Op::BranchConditional => remove_negated_condition(cx, inst)?,
        Op::Store => remove_undefined_store(cx, inst),
        Op::Load => {}
        Op::ExtInst if cx.is_debug(inst) => {}
        _ => return simplify_value(cx, inst),
    }
    Ok(None)
}

fn simplify_value(cx: &mut Context<'_>, inst: InstId) -> Result<Option<Rewrite>> {
    let Some((ty, result)) = cx.typed_result(inst) else {
        return Ok(None);
    };
    if !has_plain_meaning(cx, inst) {
        return Ok(None);
    }
    let op = cx.op(inst);
    let first = cx.first_operand(inst);
    // The first id of an extended instruction is its set.
    let may_be_constant = op == Op::ExtInst || first.is_some_and(|first| cx.is_constant(first));
    if may_be_constant && let Some(value) = cx.evaluate(inst, &|id| cx.constants.get(id).cloned()) {
        return Ok(Some(Rewrite::Value(cx.constant(ty, &value)?)));
    }
    skip_sign_casts(cx, inst);

    let operand_of_same_type = first.filter(|&first| cx.type_of(first) == Some(ty));
    Ok(match op {
        Op::Undef if cx.is_plain_data(ty) => Some(Rewrite::Value(cx.undef(ty)?)),
        // A copy may be there to carry a decoration that its operand must not get.
        Op::CopyObject if cx.has_decoration(result, Decoration::NonUniform) => operand_of_same_type
            .filter(|&operand| cx.has_decoration(operand, Decoration::NonUniform))
            .map(Rewrite::Value),
        Op::CopyObject | Op::Bitcast | Op::CopyLogical if operand_of_same_type.is_some() => {
            operand_of_same_type.map(Rewrite::Value)
        }
        Op::Bitcast | Op::CopyLogical => combine_casts(cx, inst),
        Op::Image => image_of_sampled_image(cx, inst),
        Op::AccessChain
        | Op::InBoundsAccessChain
        | Op::PtrAccessChain
        | Op::InBoundsPtrAccessChain => pointers::simplify_access_chain(cx, inst)?,
        Op::VectorExtractDynamic | Op::VectorInsertDynamic => vector::use_constant_index(cx, inst),
        _ if vector::is_assembling(op) && cx.component_count(ty) > 1 => {
            vector::reassemble(cx, inst)?
        }
        Op::CompositeExtract => composite::simplify_extract(cx, inst)?,
        Op::CompositeConstruct => composite::simplify_construct(cx, inst)?,
        Op::CompositeInsert => composite::simplify_insert(cx, inst),
        _ => matcher::apply_first(cx, inst, rules::simpler(op))?
            .or_else(|| vector::use_scalar_for_splat(cx, inst)),
    })
}

/// A branch on `!condition` becomes one on `condition`, with its targets swapped.
fn remove_negated_condition(cx: &mut Context<'_>, inst: InstId) -> Result<()> {
    let Some(branch) = cx.view::<view::BranchConditional>(inst) else {
        return Ok(());
    };
    let Some(view::LogicalNot { operand, .. }) = cx.def_view(branch.condition) else {
        return Ok(());
    };
    let mut weights = branch.branch_weights.words().to_vec();
    weights.reverse();
    let operands = (operand, branch.false_label, branch.true_label, weights);
    cx.rewrite(inst, Op::BranchConditional, operands)
}

/// What a variable held before is as good an undefined value as any.
fn remove_undefined_store(cx: &mut Context<'_>, inst: InstId) {
    if let Some(store) = cx.view::<view::Store>(inst)
        && cx.is_undef(store.object)
        && matches!(
            cx.storage_class(store.pointer),
            Some(StorageClass::Function | StorageClass::Private | StorageClass::Output)
        )
        && cx.qualifier(inst) == Qualifier::Ordinary
    {
        cx.remove(inst);
    }
}

fn image_of_sampled_image(cx: &Context<'_>, inst: InstId) -> Option<Rewrite> {
    let image = cx
        .def_view::<view::SampledImage>(cx.first_operand(inst)?)?
        .image;
    (cx.type_of(image) == cx.inst(inst).result_type()).then_some(Rewrite::Value(image))
}

/// Two bit casts, or two logical copies, are one or none.
fn combine_casts(cx: &Context<'_>, outer: InstId) -> Option<Rewrite> {
    let op = cx.op(outer);
    let inner = cx
        .def(cx.first_operand(outer)?)
        .filter(|&inner| cx.op(inner) == op)?;
    let source = cx.first_operand(inner)?;
    let source_type = cx.type_of(source)?;
    let middle_type = cx.inst(inner).result_type()?;
    let result_type = cx.inst(outer).result_type()?;
    if source_type == result_type {
        return Some(Rewrite::Value(source));
    }
    let can_cast_directly = match (cx.numeric(source_type), cx.numeric(result_type)) {
        (Some(from), Some(to)) => to.count % from.count == 0 || from.count % to.count == 0,
        _ => {
            op == Op::CopyLogical
                || [source_type, middle_type, result_type]
                    .into_iter()
                    .all(|ty| cx.is_pointer(ty))
        }
    };
    can_cast_directly.then(|| Rewrite::inst(op, [source.get()]))
}

/// Whether `op` takes integer operands of either signedness.
fn ignores_signedness(op: Op) -> bool {
    let is_arithmetic = matches!(
        op,
        Op::IAdd | Op::ISub | Op::IMul | Op::SNegate | Op::SDiv | Op::SRem | Op::SMod
    );
    let is_conversion = matches!(
        op,
        Op::ConvertSToF | Op::ConvertUToF | Op::SConvert | Op::UConvert
    );
    let is_comparison = (Op::IEqual..=Op::SLessThanEqual).contains(&op);
    let is_shift_or_bitwise = (Op::ShiftRightLogical..=Op::Not).contains(&op);
    is_arithmetic || is_conversion || is_comparison || is_shift_or_bitwise || op == Op::AccessChain
}

/// Makes an instruction use what was cast between signed and unsigned, where it takes either.
fn skip_sign_casts(cx: &mut Context<'_>, inst: InstId) {
    if !ignores_signedness(cx.op(inst)) || !cx.operands(inst).any(|id| cx.op_of(id) == Op::Bitcast)
    {
        return;
    }
    let operands: Vec<(usize, Id)> = cx.used_ids(inst).skip(1).collect();
    for (word, id) in operands {
        if let Some(cast) = cx.def_view::<view::Bitcast>(id)
            && cx.decorations(id).next().is_none()
            && cx.type_of(cast.operand).is_some_and(|source_type| {
                same_but_for_signedness(cx, cast.result_type, source_type)
            })
        {
            cx.set_operand(inst, word, cast.operand);
        }
    }
}

/// Whether two types are integers, or vectors of them, that differ at most in their signedness.
pub(super) fn same_but_for_signedness(cx: &Context<'_>, a: TypeId, b: TypeId) -> bool {
    let integer = |ty| {
        cx.numeric(ty).filter(|numeric| {
            matches!(
                numeric.scalar.kind,
                ScalarKind::Signed | ScalarKind::Unsigned
            )
        })
    };
    match (integer(a), integer(b)) {
        (Some(a), Some(b)) => a.scalar.width == b.scalar.width && a.count == b.count,
        _ => false,
    }
}

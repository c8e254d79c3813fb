//! Makes specialisation constants ordinary ones: freezing those that can be set, and folding what
//! is computed from them.

use spirula_binary::{Id, Result, TypeId, view};
use spirula_ir::{Constant, InstId, Module, Place, Section, SpecValues, scalar};
use spirula_spec::{Decoration, Op};

use super::{flatten_decorations, set_default_bits};
use crate::Options;
use crate::context::{Context, scalar_literal};

/// The most parts of a composite that a folded operation is spelled out to.
const MAX_PARTS: usize = 4096;

/// Gives the specialisation constants `values`, or their defaults where it has none, and makes them
/// and all that is computed from them ordinary constants.
pub fn specialise(module: &mut Module, values: &SpecValues) -> Result<()> {
    let options = Options::default();
    let mut cx = Context::new(module, &options);
    set_default_bits(&mut cx, values)?;
    freeze(&mut cx)?;
    fold_spec_operations(&mut cx)
}

/// The ordinary form of a constant that a `SpecId` can set.
pub(super) fn frozen_op(op: Op) -> Option<Op> {
    match op {
        Op::SpecConstant => Some(Op::Constant),
        Op::SpecConstantTrue => Some(Op::ConstantTrue),
        Op::SpecConstantFalse => Some(Op::ConstantFalse),
        _ => None,
    }
}

/// Makes each specialisation constant an ordinary one with its default, and each composite of such
/// too.
pub(crate) fn freeze(cx: &mut Context<'_>) -> Result<()> {
    flatten_decorations(cx)?;
    let globals: Vec<InstId> = cx.section(Section::Globals).collect();
    for inst in globals {
        if let Some(op) = frozen_op(cx.op(inst)) {
            cx.undecorate(cx.id(inst), |decoration| decoration == Decoration::SpecId);
            cx.change_opcode(inst, op)?;
            record_new_constant(cx, inst);
        } else {
            freeze_composite(cx, inst)?;
        }
    }
    Ok(())
}

/// Notes that a declaration has become a constant. Its users were not edited, but may now be
/// simplified.
fn record_new_constant(cx: &mut Context<'_>, inst: InstId) {
    cx.record_constant(cx.id(inst));
    cx.simplified.clear();
}

fn freeze_composite(cx: &mut Context<'_>, inst: InstId) -> Result<()> {
    let op = match cx.op(inst) {
        Op::SpecConstantComposite => Op::ConstantComposite,
        Op::SpecConstantCompositeReplicateEXT => Op::ConstantCompositeReplicateEXT,
        _ => return Ok(()),
    };
    let is_fixed = |part: Id| {
        cx.def(part)
            .is_some_and(|def| !cx.op(def).is_spec_constant() && cx.op(def) != Op::Variable)
    };
    if cx.operands(inst).all(is_fixed) {
        cx.change_opcode(inst, op)?;
        record_new_constant(cx, inst);
    }
    Ok(())
}

/// Makes each `OpSpecConstantOp` and `OpSpecConstantComposite` of ordinary constants an ordinary
/// constant.
pub(crate) fn fold_spec_operations(cx: &mut Context<'_>) -> Result<()> {
    let globals: Vec<InstId> = cx.section(Section::Globals).collect();
    for inst in globals {
        freeze_composite(cx, inst)?;
        let Some(operation) = cx.view::<view::SpecConstantOp>(inst) else {
            continue;
        };
        let ty = operation.result_type;
        let result = operation.result;
        let value_of = |id| cx.constants.get(id).cloned();
        if let Some(value) =
            cx.evaluate_if_defined(operation.opcode, ty, operation.operands, &value_of)
            && has_default_semantics(cx, inst, operation.opcode)
            && can_declare(cx, ty, &value)
        {
            let (op, words) = declaration(cx, inst, ty, &value)?;
            cx.rewrite(inst, op, (ty, result, words))?;
            record_new_constant(cx, inst);
        }
    }
    Ok(())
}

/// Whether neither the module's float controls nor a decoration bears on the result of an
/// `OpSpecConstantOp`.
fn has_default_semantics(cx: &Context<'_>, inst: InstId, opcode: Op) -> bool {
    let result = cx.id(inst);
    let is_float = |id| {
        cx.type_of(id)
            .is_some_and(|ty| cx.type_op(cx.component_type(ty)) == Op::TypeFloat)
    };
    let computes_floats =
        scalar::of_opcode(opcode).is_some() && cx.operands(inst).chain([result]).any(is_float);
    (cx.default_floats || !computes_floats)
        && !cx.has_decoration(result, Decoration::FPRoundingMode)
        && !cx.has_decoration(result, Decoration::SaturatedConversion)
}

fn can_declare(cx: &Context<'_>, ty: TypeId, value: &Constant) -> bool {
    match value {
        Constant::Bits(_) => cx.numeric(ty).is_some_and(|numeric| numeric.count == 1),
        Constant::Composite(parts) => {
            let can_declare_part = |(part, index)| {
                cx.part_type(ty, index)
                    .is_some_and(|ty| can_declare(cx, ty, part))
            };
            parts.len() <= MAX_PARTS && parts.iter().zip(0..).all(can_declare_part)
        }
        Constant::Null | Constant::Undefined => cx.is_plain_data(ty),
    }
}

/// The opcode and the operands that declare a value. Its parts are declared just in front of
/// `before`, and not at the end of the globals, since a later type may depend on it.
fn declaration(
    cx: &mut Context<'_>,
    before: InstId,
    ty: TypeId,
    value: &Constant,
) -> Result<(Op, Vec<u32>)> {
    if let Constant::Composite(parts) = value {
        let mut constituents = Vec::new();
        for (part, index) in parts.iter().zip(0..) {
            let part_type = cx.part_type(ty, index).unwrap_or(ty);
            let (op, words) = declaration(cx, before, part_type, part)?;
            let id = cx.insert_value(Place::Before(before), before, op, part_type, words)?;
            cx.record_constant(id);
            constituents.push(id.get());
        }
        return Ok((Op::ConstantComposite, constituents));
    }
    let Some(scalar) = cx.scalar(ty) else {
        return Ok((Op::ConstantNull, Vec::new()));
    };
    let (op, words) = scalar_literal(scalar, value.bits().unwrap_or(0));
    Ok((op, words.to_vec()))
}

//! Trades precision for speed: marks float arithmetic as relaxed, and computes what is relaxed in
//! half precision.

use rustc_hash::FxHashSet;
use spirula_binary::{Id, Result, TypeId};
use spirula_ir::scalar::Width;
use spirula_ir::{Constant, InstId, Scalar, ScalarKind, Section, Type, Use};
use spirula_spec::{Capability, Class, Decoration, ExtSet, GlslOp, Op};

use crate::context::Context;

const F32: Scalar = Scalar {
    kind: ScalarKind::Float,
    width: Width::W32,
};

/// Whether a type is a 32-bit float or a vector of them.
fn is_f32_type(cx: &Context<'_>, ty: TypeId) -> bool {
    cx.numeric(ty).is_some_and(|numeric| numeric.scalar == F32)
}

fn is_f32(cx: &Context<'_>, value: Id) -> bool {
    cx.type_of(value).is_some_and(|ty| is_f32_type(cx, ty))
}

/// Marks each instruction that computes, loads or compares 32-bit floats, unless it has
/// `NoContraction`.
pub(crate) fn relax_floats(cx: &mut Context<'_>, function: InstId) -> Result<()> {
    let body: Vec<InstId> = cx.body(function).collect();
    for inst in body {
        if let Some(result) = cx.result(inst)
            && can_relax(cx, inst, result)
        {
            cx.decorate(result, Decoration::RelaxedPrecision)?;
        }
    }
    Ok(())
}

fn can_relax(cx: &Context<'_>, inst: InstId, result: Id) -> bool {
    let op = cx.op(inst);
    let is_comparison = (Op::FOrdEqual..=Op::FUnordGreaterThanEqual).contains(&op);
    let float = if is_comparison {
        cx.first_operand(inst)
    } else {
        Some(result)
    };
    let is_on_f32 = float
        .and_then(|id| cx.type_of(id))
        .is_some_and(|ty| match cx.ty(ty) {
            Type::Matrix { column, .. } => is_f32_type(cx, column),
            _ => is_f32_type(cx, ty),
        });
    let must_be_exact = matches!(op, Op::Bitcast | Op::Undef | Op::FunctionCall)
        || op.class() == Some(Class::Atomic);
    is_on_f32 && !must_be_exact && !cx.has_decoration(result, Decoration::NoContraction)
}

/// Whether an instruction works on 16-bit floats as it does on wider ones, in every operand.
fn has_half_form(cx: &Context<'_>, inst: InstId) -> bool {
    let op = cx.op(inst);
    let takes_any_width = match cx.ext_inst(cx.inst(inst)) {
        Some(ext) => {
            let is_packing =
                (GlslOp::PackSnorm4x8.0..=GlslOp::UnpackDouble2x32.0).contains(&ext.opcode);
            ext.set == ExtSet::Glsl
                && !is_packing
                && GlslOp(ext.opcode) != GlslOp::InterpolateAtOffset
        }
        None => {
            matches!(op.class(), Some(Class::Arithmetic | Class::Composite))
                || matches!(op, Op::Phi | Op::Select | Op::ConvertSToF | Op::ConvertUToF)
        }
    };
    let mut operand_types = cx.operands(inst).filter_map(|id| cx.type_of(id));
    takes_any_width && operand_types.all(|ty| cx.numeric(ty).is_some())
}

/// Computes each relaxed scalar and vector in 16 bits, with conversions where those meet other
/// code, and removes the decorations.
pub(crate) fn relaxed_to_half(cx: &mut Context<'_>) -> Result<()> {
    let can_narrow = |&inst: &InstId| {
        cx.result(inst).is_some_and(|result| {
            cx.has_decoration(result, Decoration::RelaxedPrecision)
                && is_f32(cx, result)
                && has_half_form(cx, inst)
        })
    };
    let narrowed: Vec<InstId> = cx
        .functions()
        .flat_map(|function| cx.body(function))
        .filter(can_narrow)
        .collect();
    let narrowed_results: FxHashSet<Id> = narrowed.iter().map(|&inst| cx.id(inst)).collect();
    if !narrowed.is_empty() {
        cx.add_capability(Capability::Float16)?;
    }
    for &inst in &narrowed {
        let operands: Vec<(usize, Id)> = cx.used_ids(inst).collect();
        for (word, id) in operands {
            if is_f32(cx, id) && !narrowed_results.contains(&id) {
                narrow_operand(cx, Use { inst, word }, id)?;
            }
        }
    }
    for inst in narrowed {
        narrow_result(cx, inst, &narrowed_results)?;
    }
    cx.remove_from(Section::Annotations, |cx, inst| {
        cx.op(inst) == Op::Decorate
            && cx.stated_decoration(inst) == Some(Decoration::RelaxedPrecision)
    });
    Ok(())
}

/// The type of 16-bit floats with as many components as `value`.
fn half_type_for(cx: &mut Context<'_>, value: Id) -> Result<TypeId> {
    let half = cx.make_type(Op::TypeFloat, 16)?;
    match cx.component_count_of(value) {
        Some(count @ 2..) => cx.vector_type(half, count),
        _ => Ok(half),
    }
}

/// Makes a use of a 32-bit `value` one of its 16-bit form.
fn narrow_operand(cx: &mut Context<'_>, used: Use, value: Id) -> Result<()> {
    let ty = half_type_for(cx, value)?;
    let narrow = match cx.constants.get(value).map(round_to_half) {
        Some(constant) => cx.constant(ty, &constant)?,
        None => {
            let use_point = cx.use_point(used).unwrap_or(used.inst);
            cx.emit(use_point, Op::FConvert, ty, value)?
        }
    };
    cx.set_use(used, narrow);
    Ok(())
}

/// Makes an instruction's result 16 bits wide, and widens it again for the users that are not
/// narrowed too.
fn narrow_result(
    cx: &mut Context<'_>,
    inst: InstId,
    narrowed_results: &FxHashSet<Id>,
) -> Result<()> {
    let Some((wide_type, result)) = cx.typed_result(inst) else {
        return Ok(());
    };
    let half_type = half_type_for(cx, result)?;
    cx.set_result_type(inst, half_type);
    let stays_wide = |used: &Use| {
        cx.result(used.inst)
            .is_none_or(|user| !narrowed_results.contains(&user))
    };
    let wide_uses: Vec<Use> = cx.users(result).filter(stays_wide).collect();
    if !wide_uses.is_empty() {
        let place = cx.place_after(inst);
        let widened = cx.insert_value(place, inst, Op::FConvert, wide_type, result)?;
        for used in wide_uses {
            cx.set_use(used, widened);
        }
    }
    Ok(())
}

fn round_to_half(value: &Constant) -> Constant {
    match value {
        Constant::Bits(bits) => Constant::Bits(Width::W16.round(Width::W32.to_f64(*bits))),
        Constant::Composite(parts) => {
            Constant::Composite(parts.iter().map(round_to_half).collect())
        }
        other => other.clone(),
    }
}

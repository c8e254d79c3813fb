//! Trades precision for speed: marks float arithmetic as relaxed, and computes what is relaxed in half precision.

use rustc_hash::FxHashMap;
use spirula_binary::{Id, Result, TypeId};
use spirula_ir::scalar::Width;
use spirula_ir::{Constant, InstId, Place, Scalar, ScalarKind, Section, Type, Use};
use spirula_spec::{Capability, Class, Decoration, ExtSet, GlslOp, Op};

use crate::context::Context;
use crate::memory::TYPE_WORD;

const SINGLE: Scalar = Scalar {
    kind: ScalarKind::Float,
    width: Width::W32,
};

/// The count of components, if a value is a 32-bit float or a vector of them.
fn singles(cx: &Context<'_>, id: Id) -> Option<u32> {
    cx.numeric(cx.type_of(id)?)
        .filter(|shape| shape.0 == SINGLE)
        .map(|shape| shape.1)
}

/// Marks each instruction that computes, loads or compares 32-bit floats, unless it has `NoContraction`.
pub(crate) fn relax_floats(cx: &mut Context<'_>, function: InstId) -> Result<()> {
    let is_single = |id: Id| match cx.type_of(id).map(|ty| cx.ty(ty)) {
        Some(Type::Matrix { column, .. }) => {
            cx.numeric(column).is_some_and(|shape| shape.0 == SINGLE)
        }
        _ => singles(cx, id).is_some(),
    };
    let relaxes = |inst: InstId| {
        let op = cx.op(inst);
        let result = cx.inst(inst).result()?;
        let compares = (Op::FOrdEqual..=Op::FUnordGreaterThanEqual).contains(&op);
        let subject = if compares {
            cx.operands(inst).next()?
        } else {
            result
        };
        let is_exact = matches!(op, Op::Bitcast | Op::Undef | Op::FunctionCall)
            || op.class() == Some(Class::Atomic);
        (is_single(subject) && !is_exact && !cx.has_decoration(result, Decoration::NoContraction))
            .then_some(result)
    };
    let relaxed = cx.body(function).filter_map(relaxes).collect::<Vec<_>>();
    relaxed
        .into_iter()
        .try_for_each(|result| cx.decorate(result, Decoration::RelaxedPrecision))
}

/// Whether an instruction works on 16-bit floats as it does on wider ones, in every operand.
fn has_half_form(cx: &Context<'_>, inst: InstId) -> bool {
    let op = cx.op(inst);
    let on_numbers = || {
        cx.operands(inst)
            .filter_map(|id| cx.type_of(id))
            .all(|ty| cx.numeric(ty).is_some())
    };
    let is_known = match cx.ext_inst(cx.inst(inst)) {
        Some(ext) => {
            let is_special =
                (GlslOp::PackSnorm4x8.0..=GlslOp::UnpackDouble2x32.0).contains(&ext.opcode);
            ext.set == ExtSet::Glsl
                && !is_special
                && GlslOp(ext.opcode) != GlslOp::InterpolateAtOffset
        }
        None => {
            matches!(op.class(), Some(Class::Arithmetic | Class::Composite))
                || matches!(op, Op::Phi | Op::Select | Op::ConvertSToF | Op::ConvertUToF)
        }
    };
    is_known && on_numbers()
}

/// Computes each relaxed scalar and vector in 16 bits, with conversions at the borders, and drops the decorations.
pub(crate) fn relaxed_to_half(cx: &mut Context<'_>) -> Result<()> {
    let is_relaxed = |&inst: &InstId| {
        cx.inst(inst).result().is_some_and(|result| {
            cx.has_decoration(result, Decoration::RelaxedPrecision)
                && singles(cx, result).is_some()
                && has_half_form(cx, inst)
        })
    };
    let chosen = cx
        .defined_functions()
        .into_iter()
        .flat_map(|it| cx.body(it))
        .filter(is_relaxed)
        .collect::<Vec<_>>();
    if !chosen.is_empty() {
        cx.add_capability(Capability::Float16)?;
    }
    let typed = |&inst: &InstId| cx.typed_result(inst).map(|(ty, result)| (result, ty));
    let wide_types: FxHashMap<Id, TypeId> = chosen.iter().filter_map(typed).collect();
    for &inst in &chosen {
        let wide =
            |&(_, id): &(usize, Id)| singles(cx, id).is_some() && !wide_types.contains_key(&id);
        for (word, id) in cx.used_ids(inst).filter(wide).collect::<Vec<_>>() {
            let narrow = narrow(cx, Use { inst, word }, id)?;
            cx.set_use(Use { inst, word }, narrow);
        }
    }
    for inst in chosen {
        let result = cx.id(inst);
        let wide_type = wide_types[&result];
        let half = half_type(cx, result)?;
        cx.set_use(
            Use {
                inst,
                word: TYPE_WORD,
            },
            half.id(),
        );
        let wants_wide = |used: &Use| {
            !cx.inst(used.inst)
                .result()
                .is_some_and(|user| wide_types.contains_key(&user))
        };
        let users = cx.users(result).filter(wants_wide).collect::<Vec<_>>();
        if let Some(block) = cx.block_of(inst).filter(|_| !users.is_empty()) {
            let place = if cx.op(inst) == Op::Phi {
                Place::Before(cx.body_start(block))
            } else {
                Place::After(inst)
            };
            let wide = cx.insert_value(place, inst, Op::FConvert, wide_type, result)?;
            users.into_iter().for_each(|used| cx.set_use(used, wide));
        }
    }
    let relaxes = |&inst: &InstId| {
        cx.op(inst) == Op::Decorate
            && cx.inst(inst).arguments()[1] == Decoration::RelaxedPrecision.0
    };
    cx.section(Section::Annotations)
        .filter(relaxes)
        .collect::<Vec<_>>()
        .into_iter()
        .for_each(|inst| cx.remove(inst));
    Ok(())
}

fn half_type(cx: &mut Context<'_>, like: Id) -> Result<TypeId> {
    let half = cx.make_type(Op::TypeFloat, 16)?;
    match singles(cx, like) {
        Some(count @ 2..) => cx.make_type(Op::TypeVector, (half, count)),
        _ => Ok(half),
    }
}

/// The 16-bit form of the value that `used` refers to.
fn narrow(cx: &mut Context<'_>, used: Use, id: Id) -> Result<Id> {
    fn halved(value: &Constant) -> Constant {
        match value {
            Constant::Bits(bits) => Constant::Bits(Width::W16.round(Width::W32.to_f64(*bits))),
            Constant::Composite(parts) => Constant::Composite(parts.iter().map(halved).collect()),
            other => other.clone(),
        }
    }
    let ty = half_type(cx, id)?;
    match cx.constants.get(id).map(halved) {
        Some(constant) => cx.constant(ty, &constant),
        None => cx.emit(
            cx.use_point(used).unwrap_or(used.inst),
            Op::FConvert,
            ty,
            id,
        ),
    }
}

//! Types that a module may store and convert but not compute with: 8- and 16-bit numbers that only
//! a storage capability brings, and floats in other encodings than IEEE 754's.

use super::conversions::encoding;
use super::prelude::*;

/// Whether `ty` is a scalar that lacks the capability for arithmetic.
pub(super) fn is_storage_only(context: &Context<'_>, ty: TypeId) -> bool {
    let has_arithmetic = match context.ty(ty) {
        Type::Int { bits: 8, .. } => context.has(Capability::Int8),
        Type::Int { bits: 16, .. } => {
            context.has(Capability::Int16) || context.has_extension("SPV_AMD_gpu_shader_int16")
        }
        Type::Float {
            bits: 16,
            encoding: None,
        } => {
            context.has(Capability::Float16)
                || context.has_extension("SPV_AMD_gpu_shader_half_float")
        }
        _ => true,
    };
    !has_arithmetic && context.has(Capability::Shader)
}

pub(super) fn module(context: &Context<'_>) {
    let types: Vec<TypeId> = context
        .section(Section::Globals)
        .filter(|&inst| context.op(inst).is_type())
        .filter_map(|inst| context.inst(inst).result().map(Id::as_type))
        .collect();
    let is_encoded = |&ty: &TypeId| {
        matches!(
            context.ty(ty),
            Type::Float {
                encoding: Some(_),
                ..
            }
        )
    };
    if types.iter().any(is_encoded) {
        super::each_instruction(context, |cx| _ = cx.run(encoded));
    }
    if types.iter().any(|&ty| is_storage_only(context, ty)) {
        let mut narrow = IdMap::default();
        for &ty in &types {
            if context.holds(ty, "storage only", |ty| is_storage_only(context, ty)) {
                narrow.insert(ty.id(), ());
            }
        }
        check_narrow_uses(context, &narrow);
    }
}

/// `narrow` has the types that hold a scalar which may only be stored.
fn check_narrow_uses(context: &Context<'_>, narrow: &IdMap<()>) {
    // Only an instruction with such a type, or a value of one, among its words needs a closer look.
    let mut suspects = narrow.clone();
    for (id, inst) in context.all_with_words() {
        if inst.op().class() == Some(Class::Debug) {
            continue;
        }
        let is_suspect = |&word: &u32| Id::new(word).is_some_and(|id| suspects.contains(id));
        // A copy names only pointers, and a phi may name a value that comes later.
        if !is!(inst.op(), Op: CopyMemory | Phi) && !inst.words()[1..].iter().any(is_suspect) {
            continue;
        }
        context.check(id, |cx| storage_only(cx, narrow));
        if let Some(result) = inst.result()
            && inst
                .result_type()
                .is_some_and(|ty| narrow.contains(ty.id()))
        {
            suspects.insert(result, ());
        }
    }
}

/// Such a value is only loaded, stored, copied and converted in width, and is never moved as an
/// array or a struct.
fn storage_only(cx: &Cx<'_>, narrow: &IdMap<()>) -> Result<()> {
    let is_narrow = |ty: &Typed<'_>| ty.ty.is_some_and(|ty| narrow.contains(ty.id()));
    let mut operands = cx
        .ids()
        .filter(|&id| cx.op_of(id) != Op::Function)
        .map(|id| cx.type_of(id));
    let is_whole = |ty: &Typed<'_>| is_narrow(ty) && !ty.is(NUMBERS.or_matrix().or_cooperative());
    let makes = cx.op.is_constant()
        || is!(cx.op, Op: Undef | Transpose)
        || cx.op.class() == Some(Class::Composite);
    let misused = match cx.op {
        Op::CopyObject | Op::CopyLogical | Op::UConvert | Op::SConvert | Op::FConvert => None,
        Op::Load => Some(cx.result_type()).filter(is_whole),
        Op::Store => operands.find(is_whole),
        Op::CopyMemory => operands.map(Typed::pointee).find(is_narrow),
        _ if cx.function.is_none() && !makes => None,
        _ if cx
            .ext_inst(cx.inst)
            .is_some_and(|ext| ext.set.is_debug_info()) =>
        {
            None
        }
        op if makes || op.class() == Some(Class::Conversion) => {
            operands.chain([cx.result_type()]).find(is_narrow)
        }
        _ => operands.find(is_narrow),
    };
    match misused {
        Some(ty) => Err(error!(
            "storage-only-type",
            "{} cannot work on {ty}, which may only be stored",
            cx.op_name()
        )
        .help(
            "declare the capability Int8, Int16 or Float16, or convert the value to 32 bits first",
        )),
        None => Ok(()),
    }
}

/// Floats of other encodings than IEEE 754's take no part in arithmetic.
fn encoded(cx: &Cx<'_>) -> Result<()> {
    let computes = match cx.op {
        Op::Select | Op::CooperativeMatrixMulAddKHR | Op::CooperativeMatrixReduceEXT => false,
        Op::FDot2MixAcc32VALVE | Op::FDot2MixAcc16VALVE | Op::FDot4MixAcc32VALVE => false,
        Op::Dot if encoding(cx.result_type()) == Some(FPEncoding::BFloat16KHR) => {
            return cx.needs(&[Capability::BFloat16DotProductKHR], "OpDot of BFloat16KHR");
        }
        Op::ExtInst => cx.ext_inst(cx.inst).is_some_and(|ext| is!(ext.set, ExtSet: Glsl | OpenCl)),
        op => op.class().is_some_and(
            |class| is!(class, Class: Arithmetic | RelationalAndLogical | Derivative | Atomic | Group | NonUniform),
        ),
    };
    if !computes {
        return Ok(());
    }
    match cx
        .ids()
        .find_map(|id| encoding(cx.type_of(id)))
        .or_else(|| encoding(cx.result_type()))
    {
        Some(encoding) => bail!(
            "float-encoding",
            "{} cannot work on {encoding}; convert it first",
            cx.op_name()
        ),
        None => Ok(()),
    }
}

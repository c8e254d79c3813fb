//! Constants and undefined values. The operation inside an `OpSpecConstantOp` goes through its own
//! family's rules.

use super::composites;
use super::prelude::*;

pub(super) fn instruction(cx: &Cx<'_>) -> Result<()> {
    match cx.op {
        Op::Constant | Op::SpecConstant => literal(cx, cx.result_type(), cx.inst.arguments()),
        Op::ConstantComposite | Op::ConstantCompositeReplicateEXT => composite(cx),
        Op::SpecConstantComposite | Op::SpecConstantCompositeReplicateEXT => composite(cx),
        Op::ConstantNull => null(cx),
        Op::SpecConstantOp => operation(cx, cx.view::<view::SpecConstantOp>().opcode),
        _ => cx.no_rule(),
    }
}

/// The bits of a literal's last word that its type does not use must be zeros, or for a signed type
/// copies of the sign.
pub(super) fn literal(cx: &Cx<'_>, ty: Typed<'_>, words: &[u32]) -> Result<()> {
    let spare = ty.bits().wrapping_neg() % 32;
    let last = words.last().copied().unwrap_or(0);
    let extended = if ty.is(SINT) {
        ((last << spare) as i32 >> spare) as u32
    } else {
        last << spare >> spare
    };
    ensure!(
        last == extended,
        "literal",
        "in {}, the literal {last:#x} does not fit {ty}",
        cx.op
    );
    Ok(())
}

fn composite(cx: &Cx<'_>) -> Result<()> {
    let is_specialisable =
        is!(cx.op, Op: SpecConstantComposite | SpecConstantCompositeReplicateEXT);
    for id in cx.ids() {
        if !is!(cx.op_of(id), Op: Undef | PoisonKHR) {
            cx.must_be_constant(id)?;
        }
        let fits = is_specialisable || !cx.op_of(id).is_spec_constant();
        ensure!(
            fits,
            "constant-operand",
            "{} cannot hold the specialisation constant {id}",
            cx.op
        );
    }
    match cx.op {
        _ if cx.result_type().op() == Op::TypeTensorARM => Ok(()),
        Op::ConstantComposite | Op::SpecConstantComposite => composites::one_for_each_part(cx),
        _ => composites::replicate(cx),
    }
}

fn null(cx: &Cx<'_>) -> Result<()> {
    let has_no_null = |ty| match cx.ty(ty) {
        Type::Pointer { class, .. } => class == StorageClass::PhysicalStorageBuffer,
        Type::Void | Type::Array { length: None, .. } => true,
        Type::Opaque(Op::TypeTensorARM) => cx
            .def_view::<view::TypeTensorARM>(ty.id())
            .is_some_and(|tensor| tensor.shape.is_none()),
        Type::Opaque(
            Op::TypeVectorIdEXT | Op::TypeCooperativeMatrixKHR | Op::TypeCooperativeMatrixNV,
        ) => false,
        Type::Opaque(op) => !is!(op, Op: TypeEvent | TypeDeviceEvent | TypeReserveId | TypeQueue),
        _ => false,
    };
    let ty = cx.result_type();
    ensure!(
        !ty.holds("no null", has_no_null),
        "result-type",
        "{ty} has no null value"
    );
    Ok(())
}

fn operation(cx: &Cx<'_>, op: Op) -> Result<()> {
    let is_for_kernels = match op {
        Op::QuantizeToF16 => {
            return cx.needs(&[Capability::Shader], "specialising OpQuantizeToF16");
        }
        Op::UConvert => !cx.since(V1_4) && !cx.has_extension("SPV_AMD_gpu_shader_int16"),
        Op::SConvert | Op::FConvert => false,
        Op::FNegate | Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::FRem | Op::FMod => true,
        _ => matches!(op.class(), Some(Class::Conversion | Class::Memory)),
    };
    if is_for_kernels {
        cx.needs(&[Capability::Kernel], format_args!("specialising {op}"))?;
    }
    Ok(())
}

//! Packed dot products, raw access chains, constant data and the other small extensions.

use super::prelude::*;

pub(super) fn instruction(cx: &Cx<'_>) -> Result<()> {
    match cx.op {
        Op::SDot | Op::UDot | Op::SUDot | Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat => {
            integer_dot(cx)
        }
        Op::FDot2MixAcc32VALVE | Op::FDot2MixAcc16VALVE | Op::FDot4MixAcc32VALVE => float_dot(cx),
        Op::RawAccessChainNV => raw_access_chain(cx, cx.view()),
        Op::ConstantDataKHR | Op::SpecConstantDataKHR => constant_data(cx),
        Op::AbortKHR => {
            let view::AbortKHR {
                message_type,
                message,
            } = cx.view();
            let given = cx.type_of(message);
            let wanted = cx.the_type(message_type.as_type());
            if super::composites::logically_match(cx, given, wanted, |_, _| true) {
                Ok(())
            } else {
                given.must_equal(wanted).map(drop)
            }
        }
        Op::PredicatedLoadINTEL | Op::PredicatedStoreINTEL => {
            let mask = cx
                .kinds(cx.id)
                .iter()
                .position(|&kind| kind == OperandKind::MemoryAccess);
            let volatile = mask.is_some_and(|at| {
                MemoryAccess(cx.inst.words()[at]).contains(MemoryAccess::Volatile)
            });
            ensure!(!volatile, "memory-operand", "{} cannot be Volatile", cx.op);
            Ok(())
        }
        _ => cx.no_rule(),
    }
}

fn integer_dot(cx: &Cx<'_>) -> Result<()> {
    let Some(vector) = cx.ids().next().map(|id| cx.type_of(id)) else {
        return Ok(());
    };
    if vector.is(INT) {
        vector.must_be(INT32)?;
        let has_format = cx.kinds(cx.id).contains(&OperandKind::PackedVectorFormat);
        ensure!(
            has_format,
            "dot-product",
            "the operands are scalars, so {} needs a packed vector format",
            cx.op
        );
        return cx.needs(
            &[Capability::DotProductInput4x8BitPacked],
            "a dot product of packed vectors",
        );
    }
    if cx.result_type().bits() < vector.bits() {
        return Err(cx
            .result_type()
            .mismatch(format_args!("as wide as the components of {vector}")));
    }
    let enabling = if vector.is(INT.bits(8).vector_of(4)) {
        list!(Capability: DotProductInputAll DotProductInput4x8Bit)
    } else {
        list!(Capability: DotProductInputAll)
    };
    cx.needs(enabling, format_args!("a dot product of {vector}"))
}

fn float_dot(cx: &Cx<'_>) -> Result<()> {
    let Some(vector) = cx.ids().next().map(|id| cx.type_of(id)) else {
        return Ok(());
    };
    let ieee = matches!(
        vector.component().declaration(),
        Type::Float { encoding: None, .. }
    );
    let needed = match cx.op {
        Op::FDot4MixAcc32VALVE => return Ok(()),
        _ if !ieee => Capability::DotProductBFloat16AccVALVE,
        Op::FDot2MixAcc32VALVE => Capability::DotProductFloat16AccFloat32VALVE,
        _ => Capability::DotProductFloat16AccFloat16VALVE,
    };
    cx.needs(&[needed], format_args!("{} of {vector}", cx.op))
}

fn raw_access_chain(cx: &Cx<'_>, inst: view::RawAccessChainNV) -> Result<()> {
    type Robustness = RawAccessChainOperands;
    let target = cx.result_type().pointee();
    if is!(target.op(), Op: TypeArray | TypeMatrix | TypeStruct) {
        return Err(target.mismatch("a scalar or a vector"));
    }
    let mask = inst
        .raw_access_chain_operands
        .unwrap_or(RawAccessChainOperands(0));
    let per_element = mask.contains(Robustness::RobustnessPerElementNV);
    let both = per_element && mask.contains(Robustness::RobustnessPerComponentNV);
    ensure!(
        !both,
        "raw-access",
        "robustness is per component or per element, not both"
    );
    ensure!(
        !per_element || cx.constant_bits(inst.byte_stride) != Some(0),
        "raw-access",
        "{mask} needs a stride above 0"
    );
    let physical = cx.result_type().class() == Some(StorageClass::PhysicalStorageBuffer);
    ensure!(
        !physical || mask.0 == 0,
        "raw-access",
        "a physical pointer has no bounds, and so no {mask}"
    );
    Ok(())
}

fn constant_data(cx: &Cx<'_>) -> Result<()> {
    let array = cx.result_type();
    let given = cx.inst.arguments().len() as u64;
    let wanted = array.count().map_or(given.max(1), |count| {
        count.saturating_mul(array.bits().into()).div_ceil(32)
    });
    ensure!(
        given == wanted,
        "constant-data",
        "{array} takes {wanted} words, but there are {given}"
    );
    Ok(())
}

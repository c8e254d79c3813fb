//! What conversions and bit operations need beyond their signatures.

use super::prelude::*;

/// A pointer that a generic one can be cast to or from.
const CONCRETE: Pattern<'_> = Pattern::Pointer(
    list!(StorageClass: Workgroup CrossWorkgroup Function CodeSectionINTEL),
    &ANY,
);

pub(super) fn instruction(cx: &Cx<'_>) -> Result<()> {
    match cx.op {
        Op::ConvertFToU | Op::ConvertFToS | Op::ConvertSToF | Op::ConvertUToF => numeric(cx),
        Op::UConvert | Op::SConvert | Op::FConvert => numeric(cx),
        Op::ConvertPtrToU => address(cx, cx.first_operand_type(), cx.result_type()),
        Op::ConvertUToPtr => address(cx, cx.result_type(), cx.first_operand_type()),
        Op::PtrCastToGeneric => cx.first_operand_type().must_be(CONCRETE).map(drop),
        Op::GenericCastToPtr => cx.result_type().must_be(CONCRETE).map(drop),
        Op::GenericCastToPtrExplicit => {
            let class = cx.view::<view::GenericCastToPtrExplicit>().storage;
            cx.result_type()
                .must_be(Pattern::Pointer(&[class], &ANY))?
                .must_be(CONCRETE)
                .map(drop)
        }
        Op::Bitcast => bitcast(cx, cx.result_type(), cx.first_operand_type()),
        Op::BitcastExtractEXT => extract(cx, cx.result_type(), cx.first_operand_type()),
        Op::BitFieldInsert
        | Op::BitFieldSExtract
        | Op::BitFieldUExtract
        | Op::BitReverse
        | Op::BitCount
            if cx.is_vulkan() && !cx.options.allow_vulkan_32_bit_bitwise =>
        {
            let wider =
                |error: Violation| error.help("--allow-vulkan-32-bit-bitwise allows any width");
            cx.first_operand_type()
                .must_be(INT32.or_vector())
                .vuid(Vuid::Runtime("None-10824"))
                .amend(wider)
                .map(drop)
        }
        Op::FMul if cx.result_type().op() == Op::TypeCooperativeMatrixNV => {
            Err(cx.result_type().mismatch(FLOATS))
        }
        Op::FMul => Ok(()),
        _ => cx.no_rule(),
    }
}

/// The encoding of its floats, unless that is IEEE 754's.
pub(super) fn encoding(ty: Typed<'_>) -> Option<FPEncoding> {
    match ty.component().declaration() {
        Type::Float { encoding, .. } => encoding,
        _ => None,
    }
}

/// Whether its floats have one of the encodings of the OCP's microscaling formats.
fn is_microscaled(ty: Typed<'_>) -> bool {
    encoding(ty).is_some_and(
        |encoding| !is!(encoding, FPEncoding: BFloat16KHR | Float8E4M3EXT | Float8E5M2EXT),
    )
}

fn numeric(cx: &Cx<'_>) -> Result<()> {
    let result = cx.result_type();
    let input = cx.first_operand_type();
    match result.view().zip(input.view()) {
        Some((to, from)) => cooperative(cx, to, from)?,
        None => _ = input.must_match(Aspect::Count, result)?,
    }
    let is_unchanged = match cx.op {
        Op::UConvert | Op::SConvert => result.bits() == input.bits(),
        _ => result.component() == input.component(),
    };
    ensure!(
        !is_unchanged,
        "result-type",
        "{} must change the width, but goes from {input} to {result}",
        cx.op
    );
    if cx.is_vulkan() {
        let vuid = if cx.op == Op::FConvert {
            "OpFConvert-12466"
        } else {
            "OpConvertFToU-12465"
        };
        let is_barred = is_microscaled(result) || cx.op != Op::FConvert && is_microscaled(input);
        ensure!(
            !is_barred,
            "float-encoding" / vuid,
            "in Vulkan, {} cannot go from {input} to {result}",
            cx.op
        );
    }
    Ok(())
}

fn cooperative(
    cx: &Cx<'_>,
    to: view::TypeCooperativeMatrixKHR,
    from: view::TypeCooperativeMatrixKHR,
) -> Result<()> {
    let swaps = cx.inst.result().is_some_and(|id| {
        cx.decorations
            .has(id, Decoration::CooperativeMatrixTransposeEXT)
    });
    let (rows, columns) = if swaps {
        (from.columns, from.rows)
    } else {
        (from.rows, from.columns)
    };
    let usage = |id| cx.constant_u32(id).map(CooperativeMatrixUse);
    let accumulator = Some(CooperativeMatrixUse::MatrixAccumulatorKHR);
    let leaves_accumulator = usage(from.usage).is_none_or(|usage| Some(usage) == accumulator)
        && usage(to.usage) != accumulator;
    ensure!(
        !swaps || leaves_accumulator,
        "operand-type",
        "only an accumulator can be transposed, to an A or a B"
    );
    let either_way = (usage(from.usage) == accumulator) != (usage(to.usage) == accumulator);
    let may_change = leaves_accumulator && cx.has(Capability::CooperativeMatrixConversionsNV)
        || either_way && cx.has(Capability::CooperativeMatrixConversionsEXT);
    let same_use = Some(("use", from.usage, to.usage)).filter(|_| !may_change);
    let pairs = [
        ("scope", from.scope, to.scope),
        ("row count", rows, to.rows),
        ("column count", columns, to.columns),
    ];
    for (what, from, to) in pairs.into_iter().chain(same_use) {
        if let Some((from, to)) = cx.constant_u32(from).zip(cx.constant_u32(to)) {
            ensure!(
                from == to,
                "result-type",
                "{} cannot change a matrix's {what} from {from} to {to}",
                cx.op
            );
        }
    }
    Ok(())
}

/// A conversion between a pointer and its address, in either direction.
fn address(cx: &Cx<'_>, pointer: Typed<'_>, integer: Typed<'_>) -> Result<()> {
    let pointer = match pointer.op() {
        Op::TypeVector => pointer
            .must_match(Aspect::Count, integer)?
            .element()
            .must_be(POINTER)?,
        _ => integer.must_be(INT).and(pointer.must_be(POINTER))?,
    };
    ensure!(
        cx.addressing != AddressingModel::Logical,
        "logical-pointer",
        "{} needs physical addressing",
        cx.op
    );
    if cx.addressing == AddressingModel::PhysicalStorageBuffer64 {
        pointer.must_be(Pattern::Pointer(
            &[StorageClass::PhysicalStorageBuffer],
            &ANY,
        ))?;
        if cx.is_vulkan() {
            integer
                .must_be(INT.bits(64))
                .vuid("PhysicalStorageBuffer64-04710")?;
        }
    }
    Ok(())
}

fn bitcast(cx: &Cx<'_>, result: Typed<'_>, input: Typed<'_>) -> Result<()> {
    let takes_vectors = cx.since(V1_5) || cx.has_extension("SPV_KHR_physical_storage_buffer");
    let address = if takes_vectors {
        Pattern::OneOf(const { &[INT, INT32.vector()] })
    } else {
        INT
    };
    match (result.is(POINTER), input.is(POINTER)) {
        (true, true) => return Ok(()),
        (true, false) => return input.must_be(address).map(drop),
        (false, true) => return result.must_be(address).map(drop),
        _ if result.is(NUMBER.cooperative()) || input.is(NUMBER.cooperative()) => {
            return input.must_match(Aspect::Count, result).map(drop);
        }
        _ => {}
    }
    let size = |ty: Typed<'_>| ty.count().map(|count| count * u64::from(ty.bits()));
    if let Some((to, from)) = size(result).zip(size(input)) {
        ensure!(
            to == from,
            "result-type",
            "OpBitcast goes from {input} of {from} bits to {result} of {to}"
        );
    }
    Ok(())
}

fn extract(cx: &Cx<'_>, result: Typed<'_>, base: Typed<'_>) -> Result<()> {
    ensure!(
        base.bits() > result.bits(),
        "operand-type",
        "the base, {base}, must be wider than the result, {result}"
    );
    if cx.is_vulkan() {
        let fits = is_microscaled(result) && result.bits() < 8;
        ensure!(
            fits,
            "result-type" / "Result-12468",
            "the result must be floats of 4 or 6 bits, but is {result}"
        );
        base.must_be(INTS).vuid("Base-12469")?;
    }
    Ok(())
}

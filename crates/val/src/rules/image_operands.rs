//! The optional operands of image instructions, each against the instruction and the image's kind.

use super::images::{MIPMAPPED, axes, is_signed, wide_enough};
use super::prelude::*;

use spirula_spec::ImageOperands as O;

/// How an instruction finds its texels.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// By sampling, at a level of detail that derivatives give.
    Implicit,
    /// By sampling, at a level of detail that its operands give.
    Explicit,
    Gather,
    Fetch,
    Read,
    Write,
}

/// What the opcode of an instruction with image operands says.
#[derive(Clone, Copy)]
pub(super) struct Access {
    pub kind: Kind,
    pub sparse: bool,
    pub projective: bool,
    /// Whether it has a depth reference.
    pub compares: bool,
}

impl Access {
    #[inline]
    pub fn of(op: Op) -> Option<Self> {
        let kind = match op {
            Op::ImageSampleImplicitLod | Op::ImageSampleDrefImplicitLod => Kind::Implicit,
            Op::ImageSampleProjImplicitLod | Op::ImageSampleProjDrefImplicitLod => Kind::Implicit,
            Op::ImageSparseSampleImplicitLod | Op::ImageSparseSampleDrefImplicitLod => {
                Kind::Implicit
            }
            Op::ImageSampleExplicitLod | Op::ImageSampleDrefExplicitLod => Kind::Explicit,
            Op::ImageSampleProjExplicitLod | Op::ImageSampleProjDrefExplicitLod => Kind::Explicit,
            Op::ImageSparseSampleExplicitLod | Op::ImageSparseSampleDrefExplicitLod => {
                Kind::Explicit
            }
            Op::ImageGather | Op::ImageDrefGather | Op::ImageGatherQCOM => Kind::Gather,
            Op::ImageSparseGather | Op::ImageSparseDrefGather => Kind::Gather,
            Op::ImageFetch | Op::ImageSparseFetch => Kind::Fetch,
            Op::ImageRead | Op::ImageSparseRead => Kind::Read,
            Op::ImageWrite => Kind::Write,
            _ => return None,
        };
        let [sparse, projective, compares] =
            ["Sparse", "Proj", "Dref"].map(|word| op.name().contains(word));
        Some(Self {
            kind,
            sparse,
            projective,
            compares,
        })
    }
}

/// Sets of operands, of which an instruction has one at most.
const EXCLUSIVE: &[&[O]] = &[
    &[O::Lod, O::Grad],
    &[O::Offset, O::ConstOffset, O::Offsets, O::ConstOffsets],
    &[O::SignExtend, O::ZeroExtend],
];

/// `texel` is the type of the value that is read or written.
pub(super) fn check(
    cx: &Cx<'_>,
    access: Access,
    image: &view::TypeImage,
    texel: Typed<'_>,
) -> Result<()> {
    let at = cx
        .kinds(cx.id)
        .iter()
        .position(|&kind| kind == OperandKind::ImageOperands);
    let (mask, parameters) = at.map_or((O(0), &[][..]), |at| {
        (O(cx.inst.words()[at]), &cx.inst.words()[at + 1..])
    });
    ensure!(
        image.ms == 0 || mask.contains(O::Sample),
        "image-operand",
        "a multisampled image needs the operand Sample"
    );
    if let Some(set) = EXCLUSIVE.iter().find(|set| {
        set.iter()
            .filter(|&&operand| mask.contains(operand))
            .count()
            > 1
    }) {
        bail!(
            "image-operand",
            "{} can have only one of {}",
            cx.op,
            either(*set)
        );
    }
    let operands = view::WithParameters {
        value: mask,
        parameters,
    };
    for operand in O::KIND
        .enumerants_in(mask.0)
        .flatten()
        .map(|info| O(info.value))
    {
        allowed(cx, operand, mask, access, image)?;
        let mut values = view::List::new(operands.of(operand).unwrap_or_default());
        values.try_for_each(|id| value(cx, operand, id, access, image))?;
    }
    match mask {
        _ if mask.contains(O::ZeroExtend) => texel.must_be(UINTS)?,
        _ if mask.contains(O::SignExtend) => texel.must_be(INTS)?,
        _ => texel,
    };
    if cx.is_vulkan() {
        format(cx, mask, image).vuid("Image-04965")
    } else {
        Ok(())
    }
}

/// The instruction and the image can have the operand.
fn allowed(
    cx: &Cx<'_>,
    operand: O,
    mask: O,
    access: Access,
    image: &view::TypeImage,
) -> Result<()> {
    use Kind::*;
    let kind = access.kind;
    let dim = image.dim;
    let biased_gather =
        kind == Gather && !access.compares && cx.has(Capability::ImageGatherBiasLodAMD);
    let leveled_storage = cx.has_any(&[Capability::ImageReadWriteLodAMD, Capability::ImageMipmap]);
    let (fits, wanted) = match operand {
        O::Bias => (
            kind == Implicit || biased_gather,
            "sampling at an implicit level of detail",
        ),
        O::Lod => (
            matches!(kind, Explicit | Fetch)
                || biased_gather
                || (matches!(kind, Read | Write) && leveled_storage),
            "fetching, and sampling at an explicit level of detail",
        ),
        O::Grad => (kind == Explicit, "sampling at an explicit level of detail"),
        O::MinLod => (
            kind == Implicit || mask.contains(O::Grad),
            "sampling with Grad or at an implicit level of detail",
        ),
        O::ConstOffsets | O::Offsets => (kind == Gather, "gathering"),
        O::Sample => (image.ms == 1, "a multisampled image"),
        O::MakeTexelAvailable => (
            kind == Write && mask.contains(O::NonPrivateTexel),
            "writing with NonPrivateTexel",
        ),
        O::MakeTexelVisible => (
            kind == Read && mask.contains(O::NonPrivateTexel),
            "reading with NonPrivateTexel",
        ),
        _ => (true, ""),
    };
    ensure!(
        fits,
        "image-operand",
        "in {}, the operand {operand} is only for {wanted}",
        cx.op
    );
    if is!(operand, O: Bias | Lod | MinLod) {
        ensure!(
            MIPMAPPED.contains(&dim),
            "image-operand",
            "a {dim} image has no levels of detail, and so no {operand}"
        );
        ensure!(
            image.ms == 0,
            "image-operand",
            "a multisampled image has no levels of detail, and so no {operand}"
        );
    }
    ensure!(
        dim != Dim::Cube || !EXCLUSIVE[1].contains(&operand),
        "image-operand",
        "a Cube image takes no {operand}"
    );
    let in_opencl = operand != O::ConstOffset && (kind != Write || leveled_storage);
    ensure!(
        in_opencl || !cx.is_opencl(),
        "image-operand",
        "OpenCL does not allow {operand} in {}",
        cx.op
    );
    let options = cx.options;
    let any_offset =
        options.allow_offset_texture_operand || options.before_hlsl_legalization || !cx.is_vulkan();
    if operand == O::Offset && kind != Gather && !any_offset {
        return Err(error!(
            "image-operand" / "RuntimeSpirv-Offset-10213",
            "in Vulkan, Offset is only for gathering"
        )
        .help("--allow-offset-texture-operand stands for a device with the maintenance8 feature"));
    }
    Ok(())
}

/// One id that follows the mask.
fn value(cx: &Cx<'_>, operand: O, id: Id, access: Access, image: &view::TypeImage) -> Result<()> {
    const FOUR_OFFSETS: Pattern<'_> = Pattern::Array(Some(4), &INT32.vector_of(2));
    let ty = cx.type_of(id);
    let per_axis = |scalar: Pattern<'static>| {
        if axes(image) == 1 {
            scalar
        } else {
            scalar.vector_of(axes(image) as u32)
        }
    };
    match operand {
        O::Lod if !matches!(access.kind, Kind::Explicit | Kind::Gather) => ty.must_be(INT32)?,
        O::Bias | O::Lod | O::MinLod => wide_enough(cx, ty.must_be(FLOAT)?)?,
        O::Grad => wide_enough(cx, ty.must_be(per_axis(FLOAT))?)?,
        O::Offset | O::ConstOffset => ty.must_be(per_axis(INT32))?,
        O::Offsets | O::ConstOffsets => ty.must_be(FOUR_OFFSETS)?,
        O::Sample => ty.must_be(INT32)?,
        _ => ty,
    };
    if is!(operand, O: ConstOffset | ConstOffsets) {
        cx.must_be_constant(id)
    } else {
        Ok(())
    }
}

/// An integer format has the signedness of the sampled type, unless an extension operand overrides that.
fn format(cx: &Cx<'_>, mask: O, image: &view::TypeImage) -> Result<()> {
    let format = image.image_format;
    let signed = mask.contains(O::SignExtend)
        || (!mask.contains(O::ZeroExtend) && cx.the_type(image.sampled_type).is(SINT));
    let taken = if signed { "signed" } else { "unsigned" };
    ensure!(
        is_signed(format) != Some(!signed),
        "image-format",
        "{} takes texels of {format} as {taken}",
        cx.op
    );
    Ok(())
}

//! The optional operands of image instructions, each against the instruction and the image's kind.

use super::image_types::is_signed;
use super::images::{MIPMAPPED, axes, wide_enough};
use super::prelude::*;

/// How an instruction finds its texels.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum AccessKind {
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
    pub kind: AccessKind,
    pub sparse: bool,
    pub projective: bool,
    /// Whether it has a depth reference.
    pub compares: bool,
}

impl Access {
    #[inline]
    pub fn of(op: Op) -> Option<Self> {
        let kind = match op {
            Op::ImageSampleImplicitLod | Op::ImageSampleDrefImplicitLod => AccessKind::Implicit,
            Op::ImageSampleProjImplicitLod | Op::ImageSampleProjDrefImplicitLod => {
                AccessKind::Implicit
            }
            Op::ImageSparseSampleImplicitLod | Op::ImageSparseSampleDrefImplicitLod => {
                AccessKind::Implicit
            }
            Op::ImageSampleExplicitLod | Op::ImageSampleDrefExplicitLod => AccessKind::Explicit,
            Op::ImageSampleProjExplicitLod | Op::ImageSampleProjDrefExplicitLod => {
                AccessKind::Explicit
            }
            Op::ImageSparseSampleExplicitLod | Op::ImageSparseSampleDrefExplicitLod => {
                AccessKind::Explicit
            }
            Op::ImageGather | Op::ImageDrefGather | Op::ImageGatherQCOM => AccessKind::Gather,
            Op::ImageSparseGather | Op::ImageSparseDrefGather => AccessKind::Gather,
            Op::ImageFetch | Op::ImageSparseFetch => AccessKind::Fetch,
            Op::ImageRead | Op::ImageSparseRead => AccessKind::Read,
            Op::ImageWrite => AccessKind::Write,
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

const OFFSETS: &[ImageOperands] = &[
    ImageOperands::Offset,
    ImageOperands::ConstOffset,
    ImageOperands::Offsets,
    ImageOperands::ConstOffsets,
];

/// Sets of operands, of which an instruction has one at most.
const EXCLUSIVE: &[&[ImageOperands]] = &[
    &[ImageOperands::Lod, ImageOperands::Grad],
    OFFSETS,
    &[ImageOperands::SignExtend, ImageOperands::ZeroExtend],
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
    let (mask, parameters) = at.map_or((ImageOperands(0), &[][..]), |at| {
        (
            ImageOperands(cx.inst.words()[at]),
            &cx.inst.words()[at + 1..],
        )
    });
    ensure!(
        image.ms == 0 || mask.contains(ImageOperands::Sample),
        "image-operand",
        "a multisampled image needs the operand Sample"
    );
    for &set in EXCLUSIVE {
        let count = set
            .iter()
            .filter(|&&operand| mask.contains(operand))
            .count();
        ensure!(
            count <= 1,
            "image-operand",
            "{} can have only one of {}",
            cx.op,
            either(set)
        );
    }
    let operands = view::WithParameters {
        value: mask,
        parameters,
    };
    for operand in ImageOperands::KIND
        .enumerants_in(mask.0)
        .flatten()
        .map(|info| ImageOperands(info.value))
    {
        allowed(cx, operand, mask, access, image)?;
        let mut values = view::List::new(operands.of(operand).unwrap_or_default());
        values.try_for_each(|id| value(cx, operand, id, access, image))?;
    }
    if mask.contains(ImageOperands::ZeroExtend) {
        texel.must_be(UINTS)?;
    } else if mask.contains(ImageOperands::SignExtend) {
        texel.must_be(INTS)?;
    }
    if cx.is_vulkan() {
        format(cx, mask, image).vuid("Image-04965")
    } else {
        Ok(())
    }
}

/// The instruction and the image can have the operand.
fn allowed(
    cx: &Cx<'_>,
    operand: ImageOperands,
    mask: ImageOperands,
    access: Access,
    image: &view::TypeImage,
) -> Result<()> {
    use AccessKind::*;
    let kind = access.kind;
    let dim = image.dim;
    let biased_gather =
        kind == Gather && !access.compares && cx.has(Capability::ImageGatherBiasLodAMD);
    let leveled_storage = cx.has_any(&[Capability::ImageReadWriteLodAMD, Capability::ImageMipmap]);
    let (fits, wanted) = match operand {
        ImageOperands::Bias => (
            kind == Implicit || biased_gather,
            "sampling at an implicit level of detail",
        ),
        ImageOperands::Lod => (
            matches!(kind, Explicit | Fetch)
                || biased_gather
                || (matches!(kind, Read | Write) && leveled_storage),
            "fetching, and sampling at an explicit level of detail",
        ),
        ImageOperands::Grad => (kind == Explicit, "sampling at an explicit level of detail"),
        ImageOperands::MinLod => (
            kind == Implicit || mask.contains(ImageOperands::Grad),
            "sampling with Grad or at an implicit level of detail",
        ),
        ImageOperands::ConstOffsets | ImageOperands::Offsets => (kind == Gather, "gathering"),
        ImageOperands::Sample => (image.ms == 1, "a multisampled image"),
        ImageOperands::MakeTexelAvailable => (
            kind == Write && mask.contains(ImageOperands::NonPrivateTexel),
            "writing with NonPrivateTexel",
        ),
        ImageOperands::MakeTexelVisible => (
            kind == Read && mask.contains(ImageOperands::NonPrivateTexel),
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
    if is!(operand, ImageOperands: Bias | Lod | MinLod) {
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
        dim != Dim::Cube || !OFFSETS.contains(&operand),
        "image-operand",
        "a Cube image takes no {operand}"
    );
    let in_opencl = operand != ImageOperands::ConstOffset && (kind != Write || leveled_storage);
    ensure!(
        in_opencl || !cx.is_opencl(),
        "image-operand",
        "OpenCL does not allow {operand} in {}",
        cx.op
    );
    let options = cx.options;
    let any_offset =
        options.allow_offset_texture_operand || options.before_hlsl_legalization || !cx.is_vulkan();
    if operand == ImageOperands::Offset && kind != Gather && !any_offset {
        return Err(error!(
            "image-operand" / Vuid::Runtime("Offset-10213"),
            "in Vulkan, Offset is only for gathering"
        )
        .help("--allow-offset-texture-operand stands for a device with the maintenance8 feature"));
    }
    Ok(())
}

/// One id that follows the mask.
fn value(
    cx: &Cx<'_>,
    operand: ImageOperands,
    id: Id,
    access: Access,
    image: &view::TypeImage,
) -> Result<()> {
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
        ImageOperands::Lod if !matches!(access.kind, AccessKind::Explicit | AccessKind::Gather) => {
            ty.must_be(INT32)?
        }
        ImageOperands::Bias | ImageOperands::Lod | ImageOperands::MinLod => {
            wide_enough(cx, ty.must_be(FLOAT)?)?
        }
        ImageOperands::Grad => wide_enough(cx, ty.must_be(per_axis(FLOAT))?)?,
        ImageOperands::Offset | ImageOperands::ConstOffset => ty.must_be(per_axis(INT32))?,
        ImageOperands::Offsets | ImageOperands::ConstOffsets => ty.must_be(FOUR_OFFSETS)?,
        ImageOperands::Sample => ty.must_be(INT32)?,
        _ => ty,
    };
    if is!(operand, ImageOperands: ConstOffset | ConstOffsets) {
        cx.must_be_constant(id)
    } else {
        Ok(())
    }
}

/// An integer format has the signedness of the sampled type, unless an extension operand overrides
/// that.
fn format(cx: &Cx<'_>, mask: ImageOperands, image: &view::TypeImage) -> Result<()> {
    let format = image.image_format;
    let signed = mask.contains(ImageOperands::SignExtend)
        || (!mask.contains(ImageOperands::ZeroExtend) && cx.the_type(image.sampled_type).is(SINT));
    let taken = if signed { "signed" } else { "unsigned" };
    ensure!(
        is_signed(format) != Some(!signed),
        "image-format",
        "{} takes texels of {format} as {taken}",
        cx.op
    );
    Ok(())
}

//! The instructions that sample, read, write and query images. Also derivatives.

use super::image_operands::{self, Access, AccessKind};
use super::prelude::*;
use super::{image_processing, image_types};

/// The dimensionalities that have levels of detail.
pub(super) const MIPMAPPED: &[Dim] = &[Dim::_1D, Dim::_2D, Dim::_3D, Dim::Cube];

pub(super) fn instruction(cx: &Cx<'_>) -> Result<()> {
    match cx.op {
        Op::TypeImage => image_types::image(cx, &cx.view()),
        Op::TypeSampledImage => image_types::sampled_image(cx, cx.view()),
        Op::SampledImage => sampled_image(cx, cx.view()),
        Op::ImageTexelPointer | Op::UntypedImageTexelPointerEXT => texel_pointer(cx),
        Op::ImageQuerySize | Op::ImageQuerySizeLod | Op::ImageQueryLod | Op::ImageQueryLevels => {
            query(cx)
        }
        Op::ImageQuerySamples | Op::ImageQueryFormat | Op::ImageQueryOrder => query(cx),
        Op::ColorAttachmentReadEXT | Op::DepthAttachmentReadEXT | Op::StencilAttachmentReadEXT => {
            if cx.op == Op::ColorAttachmentReadEXT {
                let (_, image) = first_image(cx)?;
                has_dim(cx, &image, &[Dim::TileImageDataEXT])?;
            }
            cx.only_in(&[ExecutionModel::Fragment], cx.op)
        }
        Op::DPdx | Op::DPdy | Op::Fwidth | Op::DPdxFine | Op::DPdyFine | Op::FwidthFine => {
            derivative(cx)
        }
        Op::DPdxCoarse | Op::DPdyCoarse | Op::FwidthCoarse => derivative(cx),
        Op::ImageSampleWeightedQCOM => image_processing::weighted(cx),
        Op::ImageBlockMatchSSDQCOM
        | Op::ImageBlockMatchSADQCOM
        | Op::ImageBlockMatchGatherSSDQCOM
        | Op::ImageBlockMatchGatherSADQCOM => image_processing::block_match(cx),
        Op::ImageBlockMatchWindowSSDQCOM | Op::ImageBlockMatchWindowSADQCOM => {
            image_processing::window_block_match(cx)
        }
        op => Access::of(op).map_or_else(|| cx.no_rule(), |access| texel_access(cx, access)),
    }
}

fn sampled_image(cx: &Cx<'_>, inst: view::SampledImage) -> Result<()> {
    let given = cx.type_of(inst.image);
    let wanted = cx.result_type().image();
    let all_but_depth = |ty: Typed<'_>| {
        let image: view::TypeImage = ty.view()?;
        Some((
            image.sampled_type,
            image.dim,
            image.arrayed,
            image.ms,
            image.sampled,
            image.image_format,
            image.access_qualifier,
        ))
    };
    if all_but_depth(given) != all_but_depth(wanted) {
        given.must_equal(wanted)?;
    }
    let is_value = cx.has(Capability::BindlessTextureNV) || cx.options.before_hlsl_legalization;
    for user in cx
        .uses(inst.result)
        .map(|used| used.inst)
        .filter(|&user| cx.parent(user).is_some())
    {
        let op = cx.op(user);
        let place = cx.inst(user);
        if cx
            .ext_inst(place)
            .is_some_and(|ext| ext.set.is_non_semantic() || ext.set.is_debug_info())
        {
            continue;
        }
        let takes_one =
            op.class() == Some(Class::Image) || op == Op::CopyObject || op.name().contains("Image");
        let error = if cx.parent(user) != cx.parent(cx.id) {
            "must be used in the block that makes it".into()
        } else if !takes_one && !is_value {
            format!("cannot be an operand of {op}")
        } else {
            continue;
        };
        return Err(error!(
            "sampled-image-use",
            "the sampled image {} {error}", inst.result
        ))
        .related(place, "used here");
    }
    Ok(())
}

/// The first operand, and the type of the image that it is.
fn first_image(cx: &Cx<'_>) -> Result<(Id, view::TypeImage)> {
    let id = cx
        .ids()
        .next()
        .ok_or_else(|| error!("image", "{} has no image", cx.op))?;
    Ok((id, cx.type_of(id).image().must_view()?))
}

pub(super) fn has_dim(cx: &Cx<'_>, image: &view::TypeImage, dims: &[Dim]) -> Result<()> {
    ensure!(
        dims.contains(&image.dim),
        "image-kind",
        "{} needs a {} image, not {}",
        cx.op,
        either(dims),
        image.dim
    );
    Ok(())
}

/// The coordinates within one layer.
pub(super) fn axes(image: &view::TypeImage) -> u64 {
    match image.dim {
        Dim::_1D | Dim::Buffer => 1,
        Dim::_3D | Dim::Cube => 3,
        _ => 2,
    }
}

/// The coordinates that name a texel by number. A cube's face and layer share one.
fn texel_axes(image: &view::TypeImage) -> u64 {
    axes(image) + u64::from(image.arrayed == 1 && image.dim != Dim::Cube)
}

/// Coordinates and their kin are 32 bits wide, but AMD's half-float fetch takes 16-bit floats too.
pub(super) fn wide_enough<'a>(cx: &Cx<'_>, ty: Typed<'a>) -> Result<Typed<'a>> {
    if cx.has(Capability::Float16ImageAMD) && ty.is(FLOATS.bits(16)) {
        Ok(ty)
    } else {
        ty.must_be(NUMBERS.bits(32))
    }
}

fn has_coordinates(cx: &Cx<'_>, coordinate: Id, needed: u64) -> Result<()> {
    let ty = wide_enough(cx, cx.type_of(coordinate))?;
    match ty.count() {
        Some(count) if count < needed => Err(ty.mismatch(format_args!(
            "of {needed} components or more for this image"
        ))),
        _ => Ok(()),
    }
}

fn texel_access(cx: &Cx<'_>, access: Access) -> Result<()> {
    let (id, image) = first_image(cx)?;
    let op = cx.op;
    let [coordinate, third, fourth] = [1, 2, 3].map(|index| cx.ids().nth(index).unwrap_or(id));
    let texel = match access.kind {
        AccessKind::Write => cx.type_of(third),
        _ if access.sparse => cx.result_type().member(1),
        _ => cx.result_type(),
    };
    texel.must_link(
        Link {
            own: Aspect::Component,
            other: Aspect::Texel,
            other_term: 0,
        },
        cx.type_of(id),
    )?;
    if access.compares {
        texel
            .component()
            .must_equal(cx.the_type(image.sampled_type))?;
    }
    let mut needed = axes(&image) + u64::from(image.arrayed == 1) + u64::from(access.projective);
    match access.kind {
        AccessKind::Fetch => {
            ensure!(
                image.dim != Dim::Cube,
                "image-kind",
                "{op} cannot take a Cube image"
            );
            ensure!(
                image.sampled == 1,
                "image-kind",
                "{op} needs an image whose `Sampled` is 1"
            );
        }
        AccessKind::Read | AccessKind::Write => {
            needed = texel_axes(&image);
            storage_access(cx, access, &image, coordinate, texel)?;
        }
        AccessKind::Implicit | AccessKind::Explicit | AccessKind::Gather => {
            ensure!(
                image.ms == 0,
                "image-kind",
                "{op} cannot take a multisampled image"
            );
        }
    }
    if access.projective {
        has_dim(cx, &image, &[Dim::_1D, Dim::_2D, Dim::_3D, Dim::Rect])?;
        ensure!(
            image.arrayed == 0,
            "image-kind",
            "{op} cannot take an arrayed image"
        );
    }
    let compares_volume = cx.is_vulkan() && access.compares && image.dim == Dim::_3D;
    ensure!(
        !compares_volume,
        "image-kind" / "OpImage-04777",
        "in Vulkan, {op} cannot take a 3D image"
    );
    if access.kind == AccessKind::Gather {
        has_dim(cx, &image, &[Dim::_2D, Dim::Cube, Dim::Rect])?;
        if cx.is_vulkan() && !access.compares {
            cx.must_be_constant(third).vuid("OpImageGather-04664")?;
        }
    }
    if op == Op::ImageGatherQCOM {
        gather_mode(cx, fourth)?;
    }
    has_coordinates(cx, coordinate, needed)?;
    image_operands::check(cx, access, &image, texel)?;
    image_processing::is_ordinary(cx, id)?;
    if access.kind == AccessKind::Implicit {
        has_neighbours(cx)
    } else {
        Ok(())
    }
}

fn gather_mode(cx: &Cx<'_>, mode: Id) -> Result<()> {
    let Some(mode) = cx.constant_u32(mode).map(GatherModes) else {
        return Ok(());
    };
    ensure!(
        mode.info().is_some(),
        "image-operand",
        "{mode} is not a gather mode"
    );
    let needed = if mode == GatherModes::Gather4x1QCOM {
        Capability::ImageGatherLinearQCOM
    } else {
        Capability::ImageGatherExtendedModesQCOM
    };
    cx.needs(&[needed], mode)
}

/// Reading and writing without a sampler.
fn storage_access(
    cx: &Cx<'_>,
    access: Access,
    image: &view::TypeImage,
    coordinate: Id,
    texel: Typed<'_>,
) -> Result<()> {
    let op = cx.op;
    let dim = image.dim;
    let reads = access.kind == AccessKind::Read;
    let barred = dim == Dim::TileImageDataEXT || (dim == Dim::SubpassData && op != Op::ImageRead);
    ensure!(!barred, "image-kind", "{op} cannot take a {dim} image");
    ensure!(
        image.sampled != 1,
        "image-kind",
        "{op} needs an image whose `Sampled` is 0 or 2"
    );

    let needs = [
        (dim == Dim::_1D, Capability::Image1D),
        (dim == Dim::Rect, Capability::ImageRect),
        (dim == Dim::Buffer, Capability::ImageBuffer),
        (
            dim == Dim::Cube && image.arrayed == 1,
            Capability::ImageCubeArray,
        ),
        (
            image.ms == 1 && image.arrayed == 1,
            Capability::ImageMSArray,
        ),
    ];
    for (_, capability) in needs
        .into_iter()
        .filter(|&(applies, _)| applies && image.sampled == 2)
    {
        cx.needs(&[capability], format_args!("{op} on this storage image"))?;
    }
    if cx.is_vulkan() && image.image_format == ImageFormat::Unknown && dim != Dim::SubpassData {
        let capability = if reads {
            Capability::StorageImageReadWithoutFormat
        } else {
            Capability::StorageImageWriteWithoutFormat
        };
        cx.needs(
            &[capability],
            format_args!("{op} on an image with no format"),
        )?;
    }
    if reads && cx.is_vulkan() {
        texel.must_be(NUMBER.vector_of(4)).vuid("Result-04780")?;
    } else if reads && cx.is_opencl() {
        texel.must_be(if image.depth == 1 {
            FLOAT
        } else {
            NUMBER.vector_of(4)
        })?;
    }
    if dim == Dim::SubpassData {
        let zero = |id: Id| cx.op_of(id) == Op::ConstantNull || cx.constant_bits(id) == Some(0);
        let parts = cx.def_view::<view::ConstantComposite<'_>>(coordinate);
        let origin =
            zero(coordinate) || parts.is_some_and(|mut vector| vector.constituents.all(zero));
        ensure!(
            origin || !cx.is_vulkan(),
            "image-kind" / "SubpassData-04660",
            "a subpass is read at the constant (0, 0)"
        );
        return cx.only_in(&[ExecutionModel::Fragment], "a SubpassData image");
    }
    Ok(())
}

fn texel_pointer(cx: &Cx<'_>) -> Result<()> {
    let (ty, coordinate, sample, vuid) = match cx.inst.view::<view::ImageTexelPointer>() {
        Some(inst) => (
            cx.type_of(inst.image).pointee(),
            inst.coordinate,
            inst.sample,
            "OpImageTexelPointer-04658",
        ),
        None => {
            let inst: view::UntypedImageTexelPointerEXT = cx.view();
            (
                cx.the_type(inst.image_type.as_type()),
                inst.coordinate,
                inst.sample,
                "OpUntypedImageTexelPointerEXT-11416",
            )
        }
    };
    let image: view::TypeImage = ty.must_view()?;
    let texel = cx.result_type().pointee();
    let packed = cx.has(Capability::AtomicFloat16VectorNV)
        && texel.is(FLOAT.bits(16).vector_of(2).or_vector_of(4));
    if texel.ty.is_some() && !packed {
        texel
            .must_be(Pattern::OneOf(&[NUMBER, VOID]))?
            .must_equal(cx.the_type(image.sampled_type))?;
    }
    ensure!(
        !is!(image.dim, Dim: SubpassData | TileImageDataEXT),
        "image-kind",
        "{} cannot take a {} image",
        cx.op,
        image.dim
    );
    let given = cx.type_of(coordinate).must_be(INTS.bits(32))?;
    let needed = texel_axes(&image);
    if given.count().is_some_and(|count| count != needed) {
        return Err(given.mismatch(format_args!("of {needed} components for this image")));
    }
    let first = image.ms == 1 || cx.constant_bits(sample) == Some(0);
    ensure!(
        first,
        "image-operand",
        "the image is not multisampled, so {} must be the constant 0",
        cx.describe_operand(sample)
    );
    let format = image.image_format;
    let atomic = is!(format, ImageFormat: R32f | R32i | R32ui | R64i | R64ui)
        || (packed && is!(format, ImageFormat: Rg16f | Rgba16f));
    ensure!(
        atomic || !cx.is_vulkan(),
        "image-kind" / vuid,
        "in Vulkan, atomics cannot work on the format {format}"
    );
    Ok(())
}

fn query(cx: &Cx<'_>) -> Result<()> {
    let (id, image) = first_image(cx)?;
    let op = cx.op;
    let source = cx
        .def_view::<view::Load<'_>>(id)
        .and_then(|load| cx.type_of(load.pointer).class());
    let tiled = cx.is_vulkan() && source == Some(StorageClass::TileAttachmentQCOM);
    ensure!(
        !tiled,
        "image-kind" / "TileAttachmentQCOM-10697",
        "a tile attachment cannot be queried"
    );
    ensure!(
        image.dim != Dim::TileImageDataEXT,
        "image-kind",
        "a tile image cannot be queried"
    );
    if is!(op, Op: ImageQuerySizeLod | ImageQueryLod | ImageQueryLevels) {
        has_dim(cx, &image, MIPMAPPED)?;
        let sampled = image.sampled == 1 || !cx.is_vulkan();
        ensure!(
            sampled,
            "image-kind" / "OpImageQuerySizeLod-04659",
            "in Vulkan, {op} needs an image whose `Sampled` is 1"
        );
    }
    match op {
        Op::ImageQuerySizeLod => ensure!(
            image.ms == 0,
            "image-kind",
            "{op} cannot take a multisampled image"
        ),
        Op::ImageQuerySize => {
            has_dim(
                cx,
                &image,
                &[
                    Dim::_1D,
                    Dim::_2D,
                    Dim::_3D,
                    Dim::Cube,
                    Dim::Rect,
                    Dim::Buffer,
                ],
            )?;
            let has_levels = MIPMAPPED.contains(&image.dim) && image.ms == 0 && image.sampled == 1;
            ensure!(
                !has_levels,
                "image-kind",
                "this image has levels of detail, so its size is OpImageQuerySizeLod's"
            );
        }
        Op::ImageQuerySamples => {
            ensure!(
                image.ms == 1,
                "image-kind",
                "{op} needs a multisampled image"
            );
            return has_dim(cx, &image, &[Dim::_2D]);
        }
        Op::ImageQueryLod => {
            let coordinate = cx.view::<view::ImageQueryLod>().coordinate;
            cx.type_of(coordinate).must_be(FLOATS)?;
            return has_coordinates(cx, coordinate, axes(&image)).and_then(|()| has_neighbours(cx));
        }
        _ => return Ok(()),
    }
    // A cube's size is that of one face.
    let size_axes = if image.dim == Dim::Cube {
        2
    } else {
        axes(&image)
    };
    let needed = size_axes + u64::from(image.arrayed == 1);
    match cx.result_type().count() {
        Some(count) if count != needed => Err(cx
            .result_type()
            .mismatch(format_args!("of {needed} components for this image"))),
        _ => Ok(()),
    }
}

fn derivative(cx: &Cx<'_>) -> Result<()> {
    if !cx.has_extension("SPV_AMD_gpu_shader_half_float") {
        cx.result_type().must_be(FLOATS.bits(32))?;
    }
    has_neighbours(cx)
}

/// Derivatives need invocations that are grouped in quads.
fn has_neighbours(cx: &Cx<'_>) -> Result<()> {
    cx.only_in(
        &[
            ExecutionModel::Fragment,
            ExecutionModel::GLCompute,
            ExecutionModel::MeshEXT,
            ExecutionModel::TaskEXT,
        ],
        cx.op,
    )?;
    cx.never_from(
        "takes derivatives, which outside a fragment shader need a DerivativeGroup execution mode",
        |entry| {
            let grouped = [
                ExecutionMode::DerivativeGroupQuadsKHR,
                ExecutionMode::DerivativeGroupLinearKHR,
            ];
            entry.model != ExecutionModel::Fragment
                && grouped.iter().all(|&mode| entry.mode(mode).is_none())
        },
    )
}

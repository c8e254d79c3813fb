//! The declarations of image types.

use super::prelude::*;

/// Whether a format's texels are signed integers, unsigned ones, or neither.
pub(super) fn is_signed(format: ImageFormat) -> Option<bool> {
    format
        .info()?
        .name
        .strip_suffix('i')
        .map(|rest| !rest.ends_with('u'))
}

pub(super) fn image(cx: &Cx<'_>, image: &view::TypeImage) -> Result<()> {
    let &view::TypeImage {
        dim,
        depth,
        arrayed,
        ms,
        sampled,
        image_format: format,
        ..
    } = image;
    let texel = cx.the_type(image.sampled_type);
    if cx.is_vulkan() {
        texel
            .must_be(Pattern::OneOf(&[FLOAT32, INT.bits(32 | 64)]))
            .vuid("OpTypeImage-04656")?;
    }
    texel.must_be(if cx.is_opencl() {
        VOID
    } else {
        Pattern::OneOf(&[VOID, NUMBER])
    })?;

    for (name, value, most) in [
        ("Depth", depth, 2),
        ("Arrayed", arrayed, 1),
        ("MS", ms, 1),
        ("Sampled", sampled, 2),
    ] {
        ensure!(
            value <= most,
            "image-type",
            "`{name}` must be {}, but is {value}",
            either(0..=most)
        );
    }
    if is!(dim, Dim: SubpassData | TileImageDataEXT) {
        ensure!(
            sampled == 2,
            "image-type" / "OpTypeImage-06214",
            "a {dim} image needs `Sampled` 2"
        );
        ensure!(
            format == ImageFormat::Unknown,
            "image-type",
            "a {dim} image needs the format Unknown"
        );
        let layered = arrayed != 0 && (cx.is_vulkan() || dim == Dim::TileImageDataEXT);
        ensure!(
            !layered,
            "image-type" / "OpTypeImage-06214",
            "a {dim} image cannot be arrayed"
        );
    }
    if dim == Dim::TileImageDataEXT {
        texel.must_be(NUMBER)?;
        ensure!(depth == 0, "image-type", "a {dim} image needs `Depth` 0");
    } else if dim != Dim::SubpassData && ms == 1 && sampled == 2 {
        cx.needs(
            &[Capability::StorageImageMultisample],
            "a multisampled storage image",
        )?;
    }
    if cx.is_opencl() {
        ensure!(
            ms == 0 && sampled == 0,
            "image-type",
            "in OpenCL, `MS` and `Sampled` must be 0"
        );
        ensure!(
            arrayed == 0 || is!(dim, Dim: _1D | _2D),
            "image-type",
            "in OpenCL, only 1D and 2D images are arrayed"
        );
        ensure!(
            image.access_qualifier.is_some(),
            "image-type",
            "in OpenCL, an image needs an access qualifier"
        );
    }
    if cx.is_vulkan() {
        ensure!(
            sampled != 0,
            "image-type" / "OpTypeImage-04657",
            "in Vulkan, `Sampled` must be 1 or 2"
        );
        ensure!(
            dim != Dim::Rect,
            "image-type" / "OpTypeImage-09638",
            "Vulkan has no Rect images"
        );
        // Each access may override the signedness.
        let wanted = match format {
            ImageFormat::Unknown => ANY,
            ImageFormat::R64i | ImageFormat::R64ui => INT.bits(64),
            _ => is_signed(format).map_or(FLOAT32, |_| INT32),
        };
        texel
            .must_be(wanted)
            .amend(|error| error.note(format!("the format is {format}")))
            .vuid("Image-04965")?;
    }
    Ok(())
}

pub(super) fn sampled_image(cx: &Cx<'_>, declared: view::TypeSampledImage) -> Result<()> {
    let image: view::TypeImage = cx.the_type(declared.image_type).must_view()?;
    if image.sampled > 1 {
        let error = error!("image-type", "a storage image cannot be sampled");
        return Err(error
            .vuid("OpTypeSampledImage-06671")
            .vuid("OpTypeImage-04657"));
    }
    ensure!(
        image.dim != Dim::Buffer || !cx.since(V1_6),
        "image-type",
        "from SPIR-V 1.6 a Buffer image cannot be sampled"
    );
    Ok(())
}

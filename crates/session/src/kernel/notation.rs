//! The text of the arguments that are not plain data: local memory, images and samplers.

use std::borrow::Cow;

use spirula_binary::{Diagnostic, Result};
use spirula_data::{Data, Scalar, ScalarKind};
use spirula_image::{AddressMode, Filter, Format, Image, Numeric, Sampler};
use spirula_ir::{Layout, Shape, reflect};
use spirula_spec::Dim;

/// OpenCL's addressing modes, by the end of their `CLK_ADDRESS_` names.
const ADDRESS_MODES: [(&str, AddressMode); 5] = [
    ("none", AddressMode::ClampToEdge),
    ("clamp_to_edge", AddressMode::ClampToEdge),
    ("clamp", AddressMode::ClampToBorder),
    ("repeat", AddressMode::Repeat),
    ("mirrored_repeat", AddressMode::MirroredRepeat),
];

fn invalid_data(message: String) -> Diagnostic {
    Diagnostic::usage("invalid-data", message)
}

/// Reads `local:BYTES`.
pub(crate) fn parse_local(text: &str) -> Option<u32> {
    text.trim().strip_prefix("local:")?.trim().parse().ok()
}

/// A module does not say which integers have a sign. So a number or a JSON list for an integer is
/// given a signed type here if it has a minus sign: `[1, -2]` becomes `i32:1, -2`.
pub(crate) fn with_sign<'t>(text: &'t str, element: &Layout) -> Cow<'t, str> {
    let has_negative_number = text.starts_with(['[', '-']) && text.contains('-');
    match element.shape {
        Shape::Scalar(ty) if ty.kind == spirula_ir::ScalarKind::Unsigned && has_negative_number => {
            let numbers = text.trim_matches(['[', ']']);
            format!("i{}:{numbers}", ty.width.bits()).into()
        }
        _ => text.into(),
    }
}

/// The axes of an image's type, without its layers.
fn axes(ty: reflect::Image) -> usize {
    match ty.dim {
        Dim::_3D => 3,
        Dim::_2D => 2,
        _ => 1,
    }
}

/// How many numbers the size of an image has. The last of an array's counts its layers.
pub(super) fn size_numbers(ty: reflect::Image) -> usize {
    axes(ty) + usize::from(ty.arrayed)
}

/// Reads `image:FORMAT:SIZE[=DATA]` as an image and its bytes. `parse_data` reads the `DATA`.
pub(crate) fn parse_image(
    text: &str,
    ty: reflect::Image,
    parse_data: impl FnOnce(&str) -> Result<Data>,
) -> Result<(Image, Data)> {
    let (shape, contents) = text.split_once('=').unzip();
    let shape = shape.unwrap_or(text);
    let image = parse_shape(shape, ty)?;
    let data = match contents {
        Some(contents) => parse_data(contents)?,
        None => {
            let scalar = channel_scalar(image.format);
            Data::zeros(scalar, image.bytes() / scalar.size() as u64)
        }
    };
    if data.size() != image.bytes() {
        return Err(invalid_data(format!(
            "`{shape}` has {} bytes, but is given {}",
            image.bytes(),
            data.size()
        )));
    }
    Ok((image, data))
}

/// Reads `image:FORMAT:SIZE`.
fn parse_shape(text: &str, ty: reflect::Image) -> Result<Image> {
    let (format, size) = text
        .strip_prefix("image:")
        .and_then(|rest| rest.split_once(':'))
        .ok_or_else(|| invalid_data(format!("`{text}` is not `image:FORMAT:SIZE`")))?;
    let format = Format::from_name(format)
        .ok_or_else(|| invalid_data(format!("`{format}` is not one of Vulkan's formats")))?;

    let wanted = size_numbers(ty);
    let numbers: Option<Vec<u32>> = size
        .split('x')
        .map(|number| number.trim().parse().ok())
        .collect();
    let Some(numbers) = numbers.filter(|numbers| numbers.len() == wanted) else {
        let pattern = vec!["N"; wanted].join("x");
        let message = format!("the image's size is {pattern}, not `{size}`");
        return Err(invalid_data(message));
    };

    let (lengths, layers) = numbers.split_at(axes(ty));
    let extent = [0, 1, 2].map(|axis| lengths.get(axis).copied().unwrap_or(1));
    let mut image = Image::new(format, extent);
    image.layers = layers.first().copied().unwrap_or(1);
    image
        .check()
        .map_err(|error| invalid_data(error.message.clone()))?;
    Ok(image)
}

/// The type that an image of zeros is shown as: that of its channels, or bytes if they are packed.
fn channel_scalar(format: Format) -> Scalar {
    let mut channels = format.texel().channels.iter().flatten();
    let Some(channel) = channels.next().filter(|channel| channel.bits <= 32) else {
        return Scalar::U8;
    };
    let kind = match channel.numeric {
        Numeric::Sfloat => ScalarKind::Float,
        Numeric::Sint | Numeric::Snorm => ScalarKind::Signed,
        _ => ScalarKind::Unsigned,
    };
    Scalar::new(kind, channel.bits).unwrap_or(Scalar::U8)
}

/// Reads `sampler:` and some of OpenCL's settings. With none, a sampler takes the nearest texel at
/// coordinates that are not normalised, and clamps them to the edge.
pub(crate) fn parse_sampler(text: &str) -> Result<Sampler> {
    let settings = text
        .strip_prefix("sampler:")
        .ok_or_else(|| invalid_data(format!("`{text}` is not `sampler:SETTINGS`")))?;
    let mut sampler = Sampler::default();
    let modes = &mut sampler.modes;
    modes.address = [AddressMode::ClampToEdge; 3];
    modes.unnormalized = true;

    let mut filter = Filter::Nearest;
    for setting in settings.split(',').map(str::trim) {
        match setting {
            "" => {}
            "normalized" => modes.unnormalized = false,
            "nearest" => filter = Filter::Nearest,
            "linear" => filter = Filter::Linear,
            _ => modes.address = [address_mode(setting)?; 3],
        }
    }
    modes.mag_filter = filter;
    modes.min_filter = filter;
    Ok(sampler)
}

fn address_mode(setting: &str) -> Result<AddressMode> {
    let found = ADDRESS_MODES.iter().find(|(name, _)| *name == setting);
    found.map(|&(_, mode)| mode).ok_or_else(|| {
        let modes = ADDRESS_MODES.map(|(name, _)| name).join(", ");
        let error = invalid_data(format!("`{setting}` is not a sampler's setting"));
        error.note(format!(
            "the settings are nearest, linear, normalized, {modes}"
        ))
    })
}

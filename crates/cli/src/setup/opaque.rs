//! A kernel's arguments that are images or samplers.

use spirula_binary::{Diagnostic, Result};
use spirula_data::Data;
use spirula_image::{AddressMode, Filter, Format, Image, Sampler, View};
use spirula_ir::reflect;
use spirula_spec::Dim;

use super::data::parse;

const ADDRESS_MODES: [(&str, AddressMode); 5] = [
    ("none", AddressMode::ClampToEdge),
    ("clamp_to_edge", AddressMode::ClampToEdge),
    ("clamp", AddressMode::ClampToBorder),
    ("repeat", AddressMode::Repeat),
    ("mirrored_repeat", AddressMode::MirroredRepeat),
];

fn wrong(message: String) -> Diagnostic {
    Diagnostic::usage("invalid-data", message)
}

/// The axes of an image's type, without its layers.
fn axes(ty: reflect::Image) -> usize {
    [Dim::_2D, Dim::_3D]
        .iter()
        .position(|&dim| dim == ty.dim)
        .map_or(1, |index| index + 2)
}

/// A small image of a type.
pub fn example(ty: reflect::Image) -> String {
    format!(
        "image:r32g32b32a32_sfloat:{}",
        vec!["8"; axes(ty) + usize::from(ty.arrayed)].join("x")
    )
}

/// Reads `image:FORMAT:SIZE`, and after a `=` its texels' bytes.
pub fn image(text: &str, ty: reflect::Image, seed: u64) -> Result<(View, Data)> {
    let (shape, contents) = text
        .split_once('=')
        .map_or((text, None), |(shape, data)| (shape, Some(data)));
    let parts = shape
        .strip_prefix("image:")
        .and_then(|rest| rest.split_once(':'));
    let (name, size) =
        parts.ok_or_else(|| wrong(format!("`{shape}` is not `image:FORMAT:SIZE`")))?;
    let format = Format::from_name(name)
        .ok_or_else(|| wrong(format!("`{name}` is not one of Vulkan's formats")))?;
    let count = axes(ty) + usize::from(ty.arrayed);
    let sizes = size.split('x').map(|it| it.trim().parse().ok());
    let sizes = sizes
        .collect::<Option<Vec<u32>>>()
        .filter(|sizes| sizes.len() == count);
    let sizes = sizes.ok_or_else(|| {
        wrong(format!(
            "the image's size is {}, not `{size}`",
            ["N", "NxN", "NxNxN", "NxNxNxN"][count - 1]
        ))
    })?;
    let mut image = Image::new(
        format,
        [0, 1, 2].map(|axis| sizes[..axes(ty)].get(axis).copied().unwrap_or(1)),
    );
    image.layers = sizes.get(axes(ty)).copied().unwrap_or(1);
    image
        .check()
        .map_err(|error| wrong(error.message.clone()))?;
    let channel = format
        .texel()
        .channels
        .iter()
        .flatten()
        .next()
        .filter(|it| [8, 16, 32].contains(&it.bits));
    let zeros = channel.map_or(("u", 8), |it| match it.numeric {
        spirula_image::Numeric::Sfloat => ("f", it.bits),
        spirula_image::Numeric::Sint | spirula_image::Numeric::Snorm => ("i", it.bits),
        _ => ("u", it.bits),
    });
    let zeros = format!(
        "{}{}[{}]:0",
        zeros.0,
        zeros.1,
        image.bytes() * 8 / u64::from(zeros.1)
    );
    let data = parse(contents.unwrap_or(&zeros), None, seed, "--arg")?;
    if data.size() != image.bytes() {
        return Err(wrong(format!(
            "`{shape}` has {} bytes, but is given {}",
            image.bytes(),
            data.size()
        )));
    }
    Ok((image.view(), data))
}

/// Reads `sampler:` and some of OpenCL's settings.
pub fn sampler(text: &str) -> Result<Sampler> {
    let words = text
        .strip_prefix("sampler:")
        .ok_or_else(|| wrong(format!("`{text}` is not `sampler:SETTINGS`")))?;
    let mut sampler = Sampler::default();
    let modes = &mut sampler.modes;
    (modes.address, modes.unnormalized) = ([AddressMode::ClampToEdge; 3], true);
    for word in words
        .split(',')
        .map(str::trim)
        .filter(|word| !word.is_empty())
    {
        match (word, ADDRESS_MODES.iter().find(|row| row.0 == word)) {
            (_, Some(&(_, mode))) => modes.address = [mode; 3],
            ("normalized", _) => modes.unnormalized = false,
            ("nearest", _) => {
                (modes.mag_filter, modes.min_filter) = (Filter::Nearest, Filter::Nearest)
            }
            ("linear", _) => {
                (modes.mag_filter, modes.min_filter) = (Filter::Linear, Filter::Linear)
            }
            _ => {
                let all = ADDRESS_MODES.map(|row| row.0).join(", ");
                let note = format!("the settings are nearest, linear, normalized, {all}");
                return Err(wrong(format!("`{word}` is not a sampler's setting")).note(note));
            }
        }
    }
    Ok(sampler)
}

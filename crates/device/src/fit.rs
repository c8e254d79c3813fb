//! Whether an image is of the kind that a shader declares.

use spirula_image::View;
use spirula_ir::ScalarKind;
use spirula_ir::reflect::Image;
use spirula_ir::scalar::Width;
use spirula_spec::{Dim, ImageFormat};

const CUBE_FACES: u32 = 6;
/// The formats that atomics work on, which take a texel as one number of so many bits.
const ATOMIC: [(ImageFormat, u32); 5] = [
    (ImageFormat::R32ui, 32),
    (ImageFormat::R32i, 32),
    (ImageFormat::R32f, 32),
    (ImageFormat::R64ui, 64),
    (ImageFormat::R64i, 64),
];

/// What a shader's type needs that a view lacks, and what the view has in its place. A null descriptor fits any.
pub(crate) fn misfit(declared: Image, view: &View) -> Option<(&'static str, String)> {
    let [width, height, depth] = view.extent();
    let texel = view.texel();
    let layers = view.layers;
    let samples = view.image.samples;
    let format = view.image.format;
    let is_cube = declared.dim == Dim::Cube;
    let is_row = matches!(declared.dim, Dim::_1D | Dim::Buffer);
    // A view may take the slices of an image as its layers.
    let has_depth = depth > 1 && view.base_layer == 0 && layers == 1;
    let is_integer = texel.numeric().is_integer();
    let is_wide = texel.first().bits == 64;
    let wants_integers = declared.scalar.map(|it| it.kind != ScalarKind::Float);
    let wants_wide = declared.scalar.is_some_and(|it| it.width == Width::W64);
    let atomic_bits = ATOMIC
        .iter()
        .find(|row| declared.storage && row.0 == declared.format)
        .map(|row| row.1);
    let is_one_number = |bits| texel.first().bits == bits && texel.bytes * 8 == bits;

    let size = || {
        format!(
            "is {width} x {height}{}",
            if depth > 1 {
                format!(" x {depth}")
            } else {
                String::new()
            }
        )
    };
    let counted =
        |count: u32, what: &str| format!("has {count} {what}{}", if count == 1 { "" } else { "s" });
    let of_layers = || counted(layers, "layer");
    let of_samples = || counted(samples, "sample");
    let of_format = || format!("is {format}");
    let rules: [(bool, &str, &dyn Fn() -> String); 13] = [
        (
            is_row && height.max(depth) > 1,
            "an image of one row",
            &size,
        ),
        (
            declared.dim != Dim::_3D && has_depth,
            "an image with no depth",
            &size,
        ),
        (
            is_cube && width != height,
            "a cube, whose faces are square",
            &size,
        ),
        (
            is_cube && !declared.arrayed && layers != CUBE_FACES,
            "a cube, which has 6 layers",
            &of_layers,
        ),
        (
            is_cube && layers % CUBE_FACES != 0,
            "an array of cubes, which has 6 layers for each",
            &of_layers,
        ),
        (
            !is_cube && !declared.arrayed && layers > 1,
            "an image of one layer",
            &of_layers,
        ),
        (
            declared.multisampled && samples == 1,
            "a multisampled image",
            &of_samples,
        ),
        (
            !declared.multisampled && samples > 1,
            "an image of one sample",
            &of_samples,
        ),
        (
            wants_integers == Some(false) && is_integer,
            "an image of floats",
            &of_format,
        ),
        (
            wants_integers == Some(true) && !is_integer,
            "an image of integers",
            &of_format,
        ),
        (
            wants_integers == Some(true) && wants_wide != is_wide,
            "an image of integers of another width",
            &of_format,
        ),
        (
            atomic_bits == Some(32) && !is_one_number(32),
            "an image of one 32-bit channel",
            &of_format,
        ),
        (
            atomic_bits == Some(64) && !is_one_number(64),
            "an image of one 64-bit channel",
            &of_format,
        ),
    ];
    rules
        .into_iter()
        .find(|rule| rule.0 && width > 0)
        .map(|(_, needs, has)| (needs, has()))
}

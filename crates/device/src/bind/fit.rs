//! Whether an image is of the kind that a shader declares.

use std::fmt;

use spirula_image::View;
use spirula_ir::ScalarKind;
use spirula_ir::reflect::Image;
use spirula_ir::scalar::Width;
use spirula_spec::{Dim, ImageFormat};

const CUBE_FACES: u32 = 6;

/// All that decides whether a view fits a declaration. There are few different shapes, so an array
/// of any length is checked by checking each of the shapes in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ViewShape {
    is_one_row: bool,
    has_depth: bool,
    is_square: bool,
    is_one_layer: bool,
    is_one_cube: bool,
    is_whole_cubes: bool,
    is_multisampled: bool,
    has_integers: bool,
    has_64_bit_channels: bool,
    /// The bits in a texel, if it is a single number.
    scalar_bits: Option<u32>,
}

/// Something that a declaration asks of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Need {
    OneRow,
    NoDepth,
    SquareFaces,
    OneCube,
    WholeCubes,
    OneLayer,
    SeveralSamples,
    OneSample,
    Floats,
    Integers,
    IntegerWidth,
    /// Atomics take a texel as one number of so many bits.
    Scalar(u32),
}

impl ViewShape {
    /// The shape of a view. A null descriptor has none, and fits any declaration.
    pub fn of(view: &View) -> Option<Self> {
        let [width, height, depth] = view.extent();
        let texel = view.texel();
        let bits = texel.first().bits;
        (width > 0).then(|| Self {
            is_one_row: height == 1 && depth == 1,
            // A view may take the slices of an image as its layers.
            has_depth: depth > 1 && view.base_layer == 0 && view.layers == 1,
            is_square: width == height,
            is_one_layer: view.layers == 1,
            is_one_cube: view.layers == CUBE_FACES,
            is_whole_cubes: view.layers.is_multiple_of(CUBE_FACES),
            is_multisampled: view.image.samples > 1,
            has_integers: texel.numeric().is_integer(),
            has_64_bit_channels: bits == 64,
            scalar_bits: (texel.bytes * 8 == bits).then_some(bits),
        })
    }

    /// The first thing that a declaration needs and that a view of this shape lacks.
    pub fn misfit(self, declared: Image) -> Option<Need> {
        let is_cube = declared.dim == Dim::Cube;
        let is_row = matches!(declared.dim, Dim::_1D | Dim::Buffer);
        let is_single = !declared.arrayed;
        let kind = declared.scalar.map(|scalar| scalar.kind);
        let wants_floats = kind == Some(ScalarKind::Float);
        let wants_integers = kind.is_some() && !wants_floats;
        let wants_64_bits = declared.scalar.map(|scalar| scalar.width) == Some(Width::W64);
        let width_agrees = wants_64_bits == self.has_64_bit_channels;
        let atomic_bits = atomic_bits(declared.format).filter(|_| declared.storage);

        // Each row is a need, whether the declaration has it, and whether the view meets it.
        #[rustfmt::skip]
        let rules = [
            (Need::OneRow,         is_row,                   self.is_one_row),
            (Need::NoDepth,        declared.dim != Dim::_3D, !self.has_depth),
            (Need::SquareFaces,    is_cube,                  self.is_square),
            (Need::OneCube,        is_cube && is_single,     self.is_one_cube),
            (Need::WholeCubes,     is_cube,                  self.is_whole_cubes),
            (Need::OneLayer,       !is_cube && is_single,    self.is_one_layer),
            (Need::SeveralSamples, declared.multisampled,    self.is_multisampled),
            (Need::OneSample,      !declared.multisampled,   !self.is_multisampled),
            (Need::Floats,         wants_floats,             !self.has_integers),
            (Need::Integers,       wants_integers,           self.has_integers),
            (Need::IntegerWidth,   wants_integers,           width_agrees),
        ];
        for (need, applies, is_met) in rules {
            if applies && !is_met {
                return Some(need);
            }
        }
        let bits = atomic_bits?;
        (self.scalar_bits != Some(bits)).then_some(Need::Scalar(bits))
    }
}

/// The bits in a texel of a format that atomics work on.
fn atomic_bits(format: ImageFormat) -> Option<u32> {
    match format {
        ImageFormat::R32ui | ImageFormat::R32i | ImageFormat::R32f => Some(32),
        ImageFormat::R64ui | ImageFormat::R64i => Some(64),
        _ => None,
    }
}

impl Need {
    /// What a view has in its place, to follow "its image".
    pub fn instead(self, view: &View) -> String {
        let counted = |count: u32, noun: &str| {
            let plural = if count == 1 { "" } else { "s" };
            format!("has {count} {noun}{plural}")
        };
        match self {
            Self::OneRow | Self::NoDepth | Self::SquareFaces => match view.extent() {
                [width, height, 1] => format!("is {width} x {height}"),
                [width, height, depth] => format!("is {width} x {height} x {depth}"),
            },
            Self::OneCube | Self::WholeCubes | Self::OneLayer => counted(view.layers, "layer"),
            Self::SeveralSamples | Self::OneSample => counted(view.image.samples, "sample"),
            Self::Floats | Self::Integers | Self::IntegerWidth | Self::Scalar(_) => {
                format!("is {}", view.image.format)
            }
        }
    }
}

/// The image that is needed, to follow "declared as".
impl fmt::Display for Need {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::OneRow => "an image of one row",
            Self::NoDepth => "an image with no depth",
            Self::SquareFaces => "a cube, whose faces are square",
            Self::OneCube => "a cube, which has 6 layers",
            Self::WholeCubes => "an array of cubes, which has 6 layers for each",
            Self::OneLayer => "an image of one layer",
            Self::SeveralSamples => "a multisampled image",
            Self::OneSample => "an image of one sample",
            Self::Floats => "an image of floats",
            Self::Integers => "an image of integers",
            Self::IntegerWidth => "an image of integers of another width",
            Self::Scalar(bits) => return write!(formatter, "an image of one {bits}-bit channel"),
        })
    }
}

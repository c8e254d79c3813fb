//! The operands of image instructions: the image's type, coordinates, and the optional ones.

use spirula_binary::view::{self, WithParameters};
use spirula_binary::{Id, Result, TypeId};
use spirula_ir::ScalarKind;
use spirula_ir::scalar::Width;
use spirula_lanes::{Sink, Value};
use spirula_spec::{Dim, ImageOperands};

use super::handle::{Handle, Image};
use super::texel;
use crate::Lowering;

/// How an image's type takes coordinates.
#[derive(Clone, Copy)]
pub(super) struct ImageShape {
    pub dim: Dim,
    /// The axes of a level, which for a cube are those of a face.
    pub axes: usize,
    pub arrayed: bool,
}

impl ImageShape {
    /// Whether integer coordinates end with a layer. A cube's faces are layers.
    pub fn is_layered(self) -> bool {
        self.arrayed || self.dim == Dim::Cube
    }
}

/// An instruction's first operand.
pub(super) struct ImageOperand {
    pub shape: ImageShape,
    pub image: Image,
    /// It means something only if the operand is a sampled image.
    pub sampler: Handle,
}

/// An instruction's optional operands.
pub(super) type Optional<'m> = WithParameters<'m, ImageOperands>;

pub(super) const NO_OPTIONAL_OPERANDS: Optional<'static> = WithParameters {
    value: ImageOperands(0),
    parameters: &[],
};

/// The 32-bit type in which the lowering wants some coordinates.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Coordinates {
    Integers,
    Floats,
}

impl<'m> Lowering<'m> {
    /// The shape of an image's type, or of a sampled image's.
    pub(super) fn image_shape(&self, ty: TypeId) -> Result<ImageShape> {
        let sampled = self.module.def_view::<view::TypeSampledImage>(ty.id());
        let ty = sampled.map_or(ty, |sampled| sampled.image_type);
        let image = self.module.def_view::<view::TypeImage>(ty.id());
        let image = image.ok_or_else(|| self.ill_formed())?;
        let axes = match image.dim {
            Dim::_1D | Dim::Buffer => 1,
            Dim::_2D | Dim::Rect | Dim::Cube | Dim::SubpassData => 2,
            Dim::_3D if image.arrayed == 0 => 3,
            dim => return Err(self.unsupported(format!("this image of the dimension {dim}"))),
        };
        Ok(ImageShape {
            dim: image.dim,
            axes,
            arrayed: image.arrayed != 0,
        })
    }

    pub(super) fn image_operand(&mut self) -> Result<ImageOperand> {
        let id = self.argument(0)?;
        let shape = self.image_shape(self.type_of(id)?)?;
        let [image, sampler] = self.handles(id)?;
        Ok(ImageOperand {
            shape,
            image: self.image_of(image),
            sampler,
        })
    }

    /// The optional operands, whose mask has this index among the arguments.
    pub(super) fn optional(&self, index: usize) -> Optional<'m> {
        match self.current().arguments().get(index..) {
            Some([mask, parameters @ ..]) => WithParameters {
                value: ImageOperands(*mask),
                parameters,
            },
            _ => NO_OPTIONAL_OPERANDS,
        }
    }

    /// The first `count` scalars of a value that picks texels.
    pub(super) fn coordinates(
        &mut self,
        id: Id,
        count: usize,
        wanted: Coordinates,
    ) -> Result<Vec<Value>> {
        let leaves = self.leaves(id)?;
        let kind = self.scalar_of(id)?.kind;
        let Some(leaves) = leaves.get(..count) else {
            return Err(self.invalid("has too few coordinates for its image"));
        };
        let convert = |&leaf: &Value| {
            self.demand(leaf, Sink::Address);
            let word = texel::fit(&mut self.builder, leaf, kind, Width::W32);
            if wanted == Coordinates::Floats && kind != ScalarKind::Float {
                texel::to_float(&mut self.builder, word)
            } else {
                word
            }
        };
        Ok(leaves.iter().map(convert).collect())
    }

    /// The same for the first parameter of an optional operand, if that operand is there.
    pub(super) fn parameter(
        &mut self,
        optional: Optional<'_>,
        operand: ImageOperands,
        count: usize,
        wanted: Coordinates,
    ) -> Result<Option<Vec<Value>>> {
        let Some(&[word, ..]) = optional.of(operand) else {
            return Ok(None);
        };
        self.coordinates(self.id(word)?, count, wanted).map(Some)
    }

    /// The same for a parameter that is one scalar.
    pub(super) fn scalar_parameter(
        &mut self,
        optional: Optional<'_>,
        operand: ImageOperands,
        wanted: Coordinates,
    ) -> Result<Option<Value>> {
        let scalars = self.parameter(optional, operand, 1, wanted)?;
        Ok(scalars.map(|scalars| scalars[0]))
    }

    /// What is added to the texel coordinates along each axis.
    pub(super) fn offsets(&mut self, optional: Optional<'_>, axes: usize) -> Result<Vec<Value>> {
        let mut offsets = |operand| self.parameter(optional, operand, axes, Coordinates::Integers);
        let constant = offsets(ImageOperands::ConstOffset)?;
        let variable = offsets(ImageOperands::Offset)?;
        let given = constant.or(variable);
        Ok(given.unwrap_or_else(|| vec![self.builder.word(0); axes]))
    }
}

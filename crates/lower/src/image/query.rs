//! The instructions that ask for an image's size, levels or samples.

use spirula_binary::Result;
use spirula_lanes::{ImageRecord, Value, lane};
use spirula_spec::{Dim, Op};

use super::cube;
use super::handle::Image;
use super::operands::{Coordinates, ImageOperand, ImageShape};
use crate::Lowering;
use crate::host_data::field;

impl Lowering<'_> {
    pub(super) fn query(&mut self, op: Op) -> Result<Vec<Value>> {
        let ImageOperand { shape, image, .. } = self.image_operand()?;
        let (width, _) = self.result_shape()?;
        self.require_image(image);
        let levels = field!(self, image.record => ImageRecord.levels);
        let level = match op {
            Op::ImageQuerySizeLod => {
                Some(self.coordinates(self.argument(1)?, 1, Coordinates::Integers)?[0])
            }
            _ => None,
        };
        let mut answers = match op {
            Op::ImageQueryLevels => vec![levels],
            Op::ImageQuerySamples => vec![field!(self, image.record => ImageRecord.samples)],
            _ => {
                let mut size = self.level(image, level).size[..shape.axes].to_vec();
                if shape.arrayed {
                    size.push(self.layers(image, shape));
                }
                size
            }
        };
        for answer in &mut answers {
            if let Some(level) = level {
                let why = "the image has no such level";
                *answer =
                    self.undefined_if(*answer, why, |builder| lane!(builder, ULe(levels, level)));
            }
            let word = self.unless_null(image, *answer);
            *answer = self.builder.resize(word, width);
        }
        Ok(answers)
    }

    /// The 32-bit answer to a query, or zero for a null descriptor.
    pub(super) fn unless_null(&mut self, image: Image, answer: Value) -> Value {
        let width = field!(self, image.record => ImageRecord.extent[0]);
        let zero = self.builder.word(0);
        lane!(self.builder, Select(Eq(width, 0), zero, answer))
    }

    /// How many layers a view has, or how many cubes.
    pub(super) fn layers(&mut self, image: Image, shape: ImageShape) -> Value {
        let layers = field!(self, image.record => ImageRecord.layers);
        match shape.dim {
            Dim::Cube => lane!(self.builder, UDiv(layers, { cube::FACES })),
            _ => layers,
        }
    }
}

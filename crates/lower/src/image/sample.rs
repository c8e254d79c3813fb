//! The instructions that use a sampler: from their operands to a place in the image and a level of
//! detail. The steps are those of the chapter "Image Operations" in Vulkan's specification.

use spirula_binary::Result;
use spirula_image::Filter;
use spirula_ir::ScalarKind;
use spirula_ir::scalar::Width;
use spirula_lanes::{ImageRecord, SamplerMode, Value, lane};
use spirula_spec::{Dim, ImageOperands, Op};

use super::cube::{FACES, Face};
use super::decoder::Decoder;
use super::filter::{Color, Lookup, as_color, mix};
use super::handle::Image;
use super::operands::{Coordinates, ImageOperand, ImageShape, Optional};
use super::texel::{self, clamp, clamp_between, to_float, to_integer};
use crate::host_data::field;
use crate::{Lowering, elementary, matrix};

/// No image has more layers than this, and [`to_integer`] is exact up to it.
const MOST_LAYERS: f64 = 65536.0;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Action {
    /// It filters, at a level that follows from derivatives.
    Implicit,
    /// It filters, at a level that its operands give.
    Explicit,
    Gather,
    QueryLod,
}

/// What one of the instructions does.
#[derive(Clone, Copy)]
struct Sampling {
    action: Action,
    /// Whether it divides its coordinates by the last of them.
    projects: bool,
    /// Whether it compares depths with a reference.
    compares: bool,
}

impl Sampling {
    fn of(op: Op) -> Option<Self> {
        let plain = |action| Self {
            action,
            projects: false,
            compares: false,
        };
        let projecting = |sampling| Self {
            projects: true,
            ..sampling
        };
        let comparing = |sampling| Self {
            compares: true,
            ..sampling
        };
        let implicit = plain(Action::Implicit);
        let explicit = plain(Action::Explicit);
        Some(match op {
            Op::ImageSampleImplicitLod => implicit,
            Op::ImageSampleExplicitLod => explicit,
            Op::ImageSampleDrefImplicitLod => comparing(implicit),
            Op::ImageSampleDrefExplicitLod => comparing(explicit),
            Op::ImageSampleProjImplicitLod => projecting(implicit),
            Op::ImageSampleProjExplicitLod => projecting(explicit),
            Op::ImageSampleProjDrefImplicitLod => projecting(comparing(implicit)),
            Op::ImageSampleProjDrefExplicitLod => projecting(comparing(explicit)),
            Op::ImageGather => plain(Action::Gather),
            Op::ImageDrefGather => comparing(plain(Action::Gather)),
            Op::ImageQueryLod => plain(Action::QueryLod),
            _ => return None,
        })
    }
}

/// An instruction's coordinates, after any projection.
struct Place {
    /// A coordinate for each axis, or a cube's direction.
    position: Vec<Value>,
    /// The layer, as the float that was given.
    layer: Option<Value>,
    reference: Option<Value>,
}

/// How the position changes from one pixel to the next, along a row and down a column.
type Gradients = [Vec<Value>; 2];

#[derive(Clone, Copy)]
struct LevelOfDetail {
    unclamped: Value,
    /// The same within the sampler's range.
    clamped: Value,
}

/// The levels that are read.
struct LevelChoice {
    /// The first, as a whole float.
    first: Value,
    /// The weight of the one after it.
    fraction: Value,
}

impl Lowering<'_> {
    pub(super) fn sample(&mut self, op: Op) -> Result<Vec<Value>> {
        let sampling = Sampling::of(op).ok_or_else(|| self.unsupported(op))?;
        let action = sampling.action;
        let ImageOperand {
            shape,
            image,
            sampler,
        } = self.image_operand()?;
        let widths = self.widths(self.result_type()?)?;
        if shape.dim == Dim::Rect {
            return Err(self.unsupported("sampling an image of the dimension Rect"));
        }
        self.require_image(image);
        let has_third_operand = sampling.compares || action == Action::Gather;
        let optional = self.optional(2 + usize::from(has_third_operand));

        let Place {
            mut position,
            layer,
            reference,
        } = self.sampled_place(sampling, shape)?;
        let mut gradients = self.gradients(action, &position, optional)?;
        let mut layer = self.nearest_layer(image, shape, layer);
        let mut face = None;
        if shape.dim == Dim::Cube {
            layer = lane!(self.builder, Mul(layer, FACES));
            face = Some(self.onto_face(&mut position, gradients.as_mut()));
        }
        let lookup = Lookup {
            image,
            sampler: self.sampler_of(sampler),
            position,
            offsets: self.offsets(optional, shape.axes)?,
            layer,
            face,
            reference,
        };
        if action == Action::Gather {
            return self.gather(lookup, shape, optional, &widths);
        }
        let lod = self.level_of_detail(&lookup, gradients, optional)?;
        if action == Action::QueryLod {
            return Ok(self.query_lod(&lookup, lod, &widths));
        }
        Ok(self.with_decoder(image, &widths, |lowering, decoder| {
            let filtered = lowering.filter_levels(&lookup, decoder, lod.clamped);
            lowering.sampled_result(&lookup, decoder, filtered, &widths)
        }))
    }

    fn sampled_place(&mut self, sampling: Sampling, shape: ImageShape) -> Result<Place> {
        let axes = if shape.dim == Dim::Cube {
            3
        } else {
            shape.axes
        };
        let has_layer = shape.arrayed && sampling.action != Action::QueryLod;
        let count = axes + usize::from(sampling.projects || has_layer);
        let mut position = self.coordinates(self.argument(1)?, count, Coordinates::Floats)?;
        let last = position.split_off(axes).pop();
        let mut reference = None;
        if sampling.compares {
            reference = Some(self.coordinates(self.argument(2)?, 1, Coordinates::Floats)?[0]);
        }
        if let Some(divisor) = last.filter(|_| sampling.projects) {
            for coordinate in position.iter_mut().chain(&mut reference) {
                *coordinate = lane!(self.builder, FDiv({ *coordinate }, divisor));
            }
        }
        Ok(Place {
            position,
            layer: last.filter(|_| has_layer),
            reference,
        })
    }

    /// The gradients, unless the instruction gives its level of detail or needs none.
    fn gradients(
        &mut self,
        action: Action,
        position: &[Value],
        optional: Optional<'_>,
    ) -> Result<Option<Gradients>> {
        let axes = position.len();
        Ok(match (action, optional.of(ImageOperands::Grad)) {
            (Action::Implicit | Action::QueryLod, _) => Some([
                self.differences(position, 0)?,
                self.differences(position, 1)?,
            ]),
            (_, Some(&[along_row, down_column])) => Some([
                self.coordinates(self.id(along_row)?, axes, Coordinates::Floats)?,
                self.coordinates(self.id(down_column)?, axes, Coordinates::Floats)?,
            ]),
            _ => None,
        })
    }

    /// The layer, or the cube, that is nearest to a float; or else the first.
    fn nearest_layer(&mut self, image: Image, shape: ImageShape, layer: Option<Value>) -> Value {
        let Some(layer) = layer else {
            return self.builder.word(0);
        };
        let clamped = clamp(&mut self.builder, layer, 0.0, MOST_LAYERS);
        let nearest = to_integer(&mut self.builder, clamped);
        let count = self.layers(image, shape);
        lane!(self.builder, UMin(nearest, Sub(count, 1)))
    }

    /// Turns a direction and its gradients into a position and gradients within its face.
    fn onto_face(&mut self, position: &mut Vec<Value>, gradients: Option<&mut Gradients>) -> Face {
        let builder = &mut self.builder;
        let direction = [position[0], position[1], position[2]];
        let face = Face::of(builder, direction);
        let [s, t, outward] = face.project(builder, direction);
        // These run from -1 to 1 across the face.
        let centred = [s, t].map(|along| lane!(builder, FDiv(along, outward)));
        let scale = lane!(builder, FDiv(0.5, outward));
        *position = centred
            .map(|along| lane!(builder, Fma(along, 0.5, 0.5)))
            .into();
        for gradient in gradients.into_iter().flatten() {
            let [ds, dt, d_outward] =
                face.project(builder, [gradient[0], gradient[1], gradient[2]]);
            // The quotient rule.
            let on_face = [(ds, centred[0]), (dt, centred[1])].map(|(change, along)| {
                lane!(builder, FMul(FSub(change, FMul(along, d_outward)), scale))
            });
            *gradient = on_face.into();
        }
        face
    }

    fn level_of_detail(
        &mut self,
        lookup: &Lookup,
        gradients: Option<Gradients>,
        optional: Optional<'_>,
    ) -> Result<LevelOfDetail> {
        let mut operand = |which| self.scalar_parameter(optional, which, Coordinates::Floats);
        let given_lod = operand(ImageOperands::Lod)?;
        let given_bias = operand(ImageOperands::Bias)?;
        let given_least = operand(ImageOperands::MinLod)?;
        let base = match (gradients, given_lod) {
            (Some(gradients), _) => self.lod_of_gradients(lookup.image, gradients),
            (None, Some(lod)) => lod,
            (None, None) => self.builder.word(0),
        };
        let sampler = lookup.sampler.record;
        let mut bias = field!(self, sampler => ImageRecord.lod_bias);
        let mut least = field!(self, sampler => ImageRecord.lod_range[0]);
        let greatest = field!(self, sampler => ImageRecord.lod_range[1]);

        let builder = &mut self.builder;
        if let Some(given) = given_bias {
            bias = lane!(builder, FAdd(given, bias));
        }
        if let Some(given) = given_least {
            least = lane!(builder, FMax(given, least));
        }
        let most_bias = f64::from(spirula_image::Sampler::MAX_LOD_BIAS);
        let bias = clamp(builder, bias, -most_bias, most_bias);
        let unclamped = lane!(builder, FAdd(base, bias));
        Ok(LevelOfDetail {
            unclamped,
            clamped: clamp_between(builder, unclamped, least, greatest),
        })
    }

    /// The logarithm of the longer gradient's length in texels.
    fn lod_of_gradients(&mut self, image: Image, gradients: Gradients) -> Value {
        let size = self.level(image, None).size;
        let builder = &mut self.builder;
        let [first, second] = gradients.map(|gradient| {
            let in_texels = |(&change, size): (&Value, Value)| {
                let size = to_float(builder, size);
                lane!(builder, FMul(change, size))
            };
            let texels: Vec<Value> = gradient.iter().zip(size).map(in_texels).collect();
            matrix::dot(builder, &texels, &texels)
        });
        let longer_squared = lane!(builder, Select(FLt(first, second), second, first));
        let twice = elementary::log2(builder, longer_squared);
        lane!(builder, FMul(twice, 0.5))
    }

    fn choose_levels(&mut self, lookup: &Lookup, lod: Value, can_blend: Value) -> LevelChoice {
        let levels = field!(self, lookup.image.record => ImageRecord.levels);
        let is_linear = self.mode_is(
            &lookup.sampler,
            SamplerMode::MipFilter,
            Filter::Linear as u8,
        );
        let builder = &mut self.builder;
        let blends = lane!(builder, And(is_linear, can_blend));
        let levels = to_float(builder, levels);
        let zero = builder.word(0);
        let last = lane!(builder, FSub(levels, 1.0));
        let level = clamp_between(builder, lod, zero, last);
        let nearest = lane!(builder, FSub(Ceil(FAdd(level, 0.5)), 1.0));
        let first = lane!(builder, Select(blends, Floor(level), nearest));
        let fraction = lane!(builder, Select(blends, FSub(level, first), 0.0));
        LevelChoice { first, fraction }
    }

    /// The result of `OpImageQueryLod`.
    fn query_lod(&mut self, lookup: &Lookup, lod: LevelOfDetail, widths: &[Width]) -> Vec<Value> {
        let always = self.builder.boolean(true);
        let LevelChoice { first, fraction } = self.choose_levels(lookup, lod.clamped, always);
        let level = lane!(self.builder, FAdd(first, fraction));
        let answer = |(answer, &width): (Value, &Width)| {
            let answer = self.unless_null(lookup.image, answer);
            texel::fit(&mut self.builder, answer, ScalarKind::Float, width)
        };
        let answers = [level, lod.unclamped].into_iter().zip(widths);
        answers.map(answer).collect()
    }

    /// Filters within one level or two, and between them.
    fn filter_levels(&mut self, lookup: &Lookup, decoder: &Decoder, lod: Value) -> Color {
        let [linear_if_magnified, linear_if_minified] =
            [SamplerMode::MagFilter, SamplerMode::MinFilter]
                .map(|mode| self.mode_is(&lookup.sampler, mode, Filter::Linear as u8));
        let builder = &mut self.builder;
        let is_integer = decoder.is_integer(builder);
        let can_blend = lane!(builder, Not(is_integer));
        let wants_linear = lane!(
            builder,
            Select(FLt(0.0, lod), linear_if_minified, linear_if_magnified)
        );
        let is_linear = lane!(builder, And(can_blend, wants_linear));
        if !decoder.has_levels {
            return self.filter(lookup, decoder, None, is_linear);
        }
        let LevelChoice { first, fraction } = self.choose_levels(lookup, lod, can_blend);
        let first = to_integer(&mut self.builder, first);
        let near = self.filter(lookup, decoder, Some(first), is_linear);
        let needs_next = lane!(self.builder, And(can_blend, FLt(0.0, fraction)));
        as_color(&self.only_if(needs_next, &near, |lowering| {
            let next = lane!(lowering.builder, Add(first, 1));
            let far = lowering.filter(lookup, decoder, Some(next), is_linear);
            mix(&mut lowering.builder, near, far, fraction).into()
        }))
    }

    /// The instruction's result for a colour that filtering gave.
    fn sampled_result(
        &mut self,
        lookup: &Lookup,
        decoder: &Decoder,
        mut color: Color,
        widths: &[Width],
    ) -> Vec<Value> {
        if lookup.reference.is_none() {
            color = decoder.scaled(&mut self.builder, color);
        }
        decoder.swizzled(&mut self.builder, color, widths)
    }

    /// One component of each of the four texels that the linear filter would read.
    fn gather(
        &mut self,
        mut lookup: Lookup,
        shape: ImageShape,
        optional: Optional<'_>,
        widths: &[Width],
    ) -> Result<Vec<Value>> {
        /// The texels of a footprint, in the order of the result's components.
        const ORDER: [usize; 4] = [2, 3, 1, 0];
        let has = |operand| optional.value.contains(operand);
        if has(ImageOperands::Bias) || has(ImageOperands::Lod) {
            return Err(self.unsupported("gathering from a level other than the first"));
        }
        let component = match lookup.reference {
            Some(_) => 0,
            None => self.number(self.argument(2)?)? as usize,
        };
        if shape.axes != 2 || widths.len() != 4 || component >= 4 {
            return Err(self.ill_formed());
        }
        let mut four_offsets =
            |operand| self.parameter(optional, operand, 8, Coordinates::Integers);
        let constant_offsets = four_offsets(ImageOperands::ConstOffsets)?;
        let separate_offsets = constant_offsets.or(four_offsets(ImageOperands::Offsets)?);
        Ok(
            self.with_decoder(lookup.image, widths, |lowering, decoder| {
                let mut colors = Vec::new();
                if let Some(offsets) = &separate_offsets {
                    // Each offset has a footprint of its own, and takes the first texel of it.
                    for offset in offsets.chunks(2) {
                        lookup.offsets = offset.into();
                        colors.push(
                            lowering
                                .footprint(&lookup, decoder, None, Filter::Linear)
                                .colors[0],
                        );
                    }
                } else {
                    let footprint = lowering.footprint(&lookup, decoder, None, Filter::Linear);
                    colors.extend(ORDER.map(|n| footprint.colors[n]));
                }
                let pick =
                    |color| lowering.sampled_result(&lookup, decoder, color, widths)[component];
                colors.into_iter().map(pick).collect()
            }),
        )
    }
}

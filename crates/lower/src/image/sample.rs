//! The instructions that use a sampler: from their operands to a place in the image and a level of detail.

use spirula_binary::Result;
use spirula_image::{Filter, Numeric};
use spirula_ir::ScalarKind;
use spirula_ir::scalar::Width;
use spirula_spec::{Dim, ImageOperands, Op};

use super::cube::{FACES, Face};
use super::filter::{Lookup, mix};
use super::texel::{self, clamp, real, whole};
use super::{Optional, Shape};
use crate::{Lowering, elementary, matrix};
use spirula_lanes::mode;
use spirula_lanes::{Descriptor, Texture, Value, lane};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Action {
    /// It filters, at a level that follows from derivatives.
    Implicit,
    /// It filters, at a level that its operands give.
    Explicit,
    Gather,
    QueryLod,
}

/// Each instruction, whether it projects, and whether it compares.
const INSTRUCTIONS: &[(Op, Action, bool, bool)] = &[
    (Op::ImageSampleImplicitLod, Action::Implicit, false, false),
    (Op::ImageSampleExplicitLod, Action::Explicit, false, false),
    (
        Op::ImageSampleDrefImplicitLod,
        Action::Implicit,
        false,
        true,
    ),
    (
        Op::ImageSampleDrefExplicitLod,
        Action::Explicit,
        false,
        true,
    ),
    (
        Op::ImageSampleProjImplicitLod,
        Action::Implicit,
        true,
        false,
    ),
    (
        Op::ImageSampleProjExplicitLod,
        Action::Explicit,
        true,
        false,
    ),
    (
        Op::ImageSampleProjDrefImplicitLod,
        Action::Implicit,
        true,
        true,
    ),
    (
        Op::ImageSampleProjDrefExplicitLod,
        Action::Explicit,
        true,
        true,
    ),
    (Op::ImageGather, Action::Gather, false, false),
    (Op::ImageDrefGather, Action::Gather, false, true),
    (Op::ImageQueryLod, Action::QueryLod, false, false),
];

impl Lowering<'_> {
    pub(super) fn sample(&mut self, op: Op) -> Result<Vec<Value>> {
        let &(_, action, projects, compares) = INSTRUCTIONS
            .iter()
            .find(|row| row.0 == op)
            .ok_or_else(|| self.unsupported(op))?;
        let (shape, [image, sampler]) = self.image_operand()?;
        let widths = self.widths(self.result_type()?)?;
        if shape.dim == Dim::Rect {
            return Err(self.unsupported("sampling an image of the dimension Rect"));
        }
        self.require_image(image);
        let optional = self.optional(2 + usize::from(compares || action == Action::Gather));
        let spatial = if shape.dim == Dim::Cube {
            3
        } else {
            shape.axes
        };
        let has_layer = shape.arrayed && action != Action::QueryLod;
        let mut position = self.coordinates(
            self.argument(1)?,
            spatial + usize::from(projects || has_layer),
            true,
        )?;
        let last = position.split_off(spatial).pop();
        let mut reference = compares
            .then(|| self.coordinates(self.argument(2)?, 1, true))
            .transpose()?
            .map(|it| it[0]);
        if let Some(divisor) = last.filter(|_| projects) {
            position
                .iter_mut()
                .chain(&mut reference)
                .for_each(|it| *it = lane!(self.builder, FDiv({ *it }, divisor)));
        }
        let mut gradients = match (action, optional.of(ImageOperands::Grad)) {
            (Action::Implicit | Action::QueryLod, _) => Some([
                self.differences(&position, 0)?,
                self.differences(&position, 1)?,
            ]),
            (_, Some(&[x, y])) => Some([
                self.coordinates(self.id(x)?, spatial, true)?,
                self.coordinates(self.id(y)?, spatial, true)?,
            ]),
            _ => None,
        };
        let mut layer = last
            .filter(|_| has_layer)
            .map_or(self.builder.word(0), |layer| {
                let nearest = clamp(&mut self.builder, layer, 0.0, 65536.0);
                let count = self.layers(image, shape);
                lane!(
                    self.builder,
                    UMin({ whole(&mut self.builder, nearest) }, Sub(count, 1))
                )
            });
        let face = (shape.dim == Dim::Cube).then(|| {
            layer = lane!(self.builder, Mul(layer, FACES));
            self.onto_face(&mut position, gradients.iter_mut().flatten())
        });
        let sampler = self.sampler(sampler);
        let offsets = self.offsets(optional, shape.axes)?;
        let lookup = Lookup {
            image,
            sampler,
            position,
            offsets,
            layer,
            face,
            reference,
        };
        if action == Action::Gather {
            return self.gather(lookup, shape, optional, &widths);
        }
        let [unclamped, lod] = self.level_of_detail(&lookup, gradients, optional)?;
        if action == Action::QueryLod {
            let always = self.builder.boolean(true);
            let (level, fraction) = self.levels_at(&lookup, lod, always);
            let both = [lane!(self.builder, FAdd(level, fraction)), unclamped]
                .map(|it| self.unless_null(image, it));
            return Ok(both
                .iter()
                .zip(widths)
                .map(|(&it, to)| texel::fit(&mut self.builder, it, ScalarKind::Float, to))
                .collect());
        }
        Ok(self.by_texture(image, &widths, |this, texture| {
            let components = this.filter_levels(&lookup, texture, lod);
            this.presented(texture, components, &widths)
        }))
    }

    /// Turns a direction and its gradients into those within its face.
    fn onto_face<'g>(
        &mut self,
        position: &mut Vec<Value>,
        gradients: impl Iterator<Item = &'g mut Vec<Value>>,
    ) -> Face {
        let builder = &mut self.builder;
        let direction = [position[0], position[1], position[2]];
        let face = Face::of(builder, direction);
        let [s, t, out] = face.project(builder, direction);
        let within = [s, t].map(|it| lane!(builder, FDiv(it, out)));
        let half = lane!(builder, FDiv(0.5, out));
        *position = within.map(|it| lane!(builder, Fma(it, 0.5, 0.5))).into();
        for gradient in gradients {
            let own = face.project(builder, [gradient[0], gradient[1], gradient[2]]);
            *gradient = [0, 1]
                .map(|n| {
                    lane!(
                        builder,
                        FMul(FSub({ own[n] }, FMul({ within[n] }, { own[2] })), half)
                    )
                })
                .into();
        }
        face
    }

    /// The level of detail, before and after it is clamped.
    fn level_of_detail(
        &mut self,
        lookup: &Lookup,
        gradients: Option<[Vec<Value>; 2]>,
        optional: Optional<'_>,
    ) -> Result<[Value; 2]> {
        let zero = self.builder.word(0);
        let sampler = lookup.sampler.allocation;
        let bits = [
            ImageOperands::Lod,
            ImageOperands::Bias,
            ImageOperands::MinLod,
        ];
        let [lod, bias, least] = bits.map(|bit| {
            self.parameter(optional, bit, 1, true)
                .map(|it| it.map(|it| it[0]))
        });
        let base = gradients.map_or(lod?.unwrap_or(zero), |gradients| {
            let size = self.level(lookup.image, None).size;
            let builder = &mut self.builder;
            let [x, y] = gradients.map(|gradient| {
                let texels = Vec::from_iter(
                    gradient
                        .iter()
                        .zip(size)
                        .map(|(&it, size)| lane!(builder, FMul(it, { real(builder, size) }))),
                );
                matrix::dot(builder, &texels, &texels)
            });
            let longer = lane!(builder, Select(FLt(x, y), y, x));
            lane!(builder, FMul({ elementary::log2(builder, longer) }, 0.5))
        });
        let own = field!(self, Descriptors, Descriptor[sampler].lod_bias);
        let bias = bias?.map_or(own, |bias| lane!(self.builder, FAdd(bias, own)));
        let most = f64::from(spirula_image::Sampler::MAX_LOD_BIAS);
        let unclamped = lane!(
            self.builder,
            FAdd(base, { clamp(&mut self.builder, bias, -most, most) })
        );
        let [low, high] =
            [0, 1].map(|n| field!(self, Descriptors, Descriptor[sampler].lod_range, n));
        let low = least?.map_or(low, |least| lane!(self.builder, FMax(least, low)));
        let raised = lane!(self.builder, Select(FLt(low, unclamped), unclamped, low));
        Ok([
            unclamped,
            lane!(self.builder, Select(FLt(raised, high), raised, high)),
        ])
    }

    /// The first level to read, as a float, and the weight of the next.
    fn levels_at(&mut self, lookup: &Lookup, lod: Value, can_blend: Value) -> (Value, Value) {
        let levels = field!(
            self,
            Descriptors,
            Descriptor[lookup.image.allocation].levels
        );
        let blends = self.mode_is(&lookup.sampler, mode::MIP_FILTER, Filter::Linear as u32);
        let builder = &mut self.builder;
        let blends = lane!(builder, And(blends, can_blend));
        let last = lane!(builder, FSub({ real(builder, levels) }, 1.0));
        let raised = lane!(builder, Select(FLt(0.0, lod), lod, 0.0));
        let level = lane!(builder, Select(FLt(raised, last), raised, last));
        let first = lane!(
            builder,
            Select(blends, Floor(level), FSub(Ceil(FAdd(level, 0.5)), 1.0))
        );
        (
            first,
            lane!(builder, Select(blends, FSub(level, first), 0.0)),
        )
    }

    fn filter_levels(&mut self, lookup: &Lookup, texture: Texture, lod: Value) -> [Value; 4] {
        let texel = texture.texel();
        let [magnifies, minifies] = [mode::MAG_FILTER, mode::MIN_FILTER]
            .map(|it| self.mode_is(&lookup.sampler, it, Filter::Linear as u32));
        let can_blend = self.builder.boolean(!texel.numeric().is_integer());
        let linear = lane!(
            self.builder,
            And(can_blend, Select(FLt(0.0, lod), minifies, magnifies))
        );
        let (first, fraction) = self.levels_at(lookup, lod, can_blend);
        let first = texture.has_levels.then(|| whole(&mut self.builder, first));
        let mut components = self.filter(lookup, texture, first, linear);
        if let Some(first) = first {
            let near = components.clone();
            let needs_next = lane!(self.builder, And(can_blend, FLt(0.0, fraction)));
            components = self.only_if(needs_next, &near, |this| {
                let next = lane!(this.builder, Add(first, 1));
                let far = this.filter(lookup, texture, Some(next), linear);
                mix(&mut this.builder, &near, &far, fraction)
            });
        }
        self.finished(lookup, texture, &components)
    }

    /// The components for what [`Lowering::filter`] gave.
    fn finished(&mut self, lookup: &Lookup, texture: Texture, unscaled: &[Value]) -> [Value; 4] {
        let components = std::array::from_fn(|n| unscaled[n]);
        if lookup.reference.is_some() {
            components
        } else {
            texel::scaled(&mut self.builder, texture.texel(), components)
        }
    }

    fn gather(
        &mut self,
        mut lookup: Lookup,
        shape: Shape,
        optional: Optional<'_>,
        widths: &[Width],
    ) -> Result<Vec<Value>> {
        if [ImageOperands::Bias, ImageOperands::Lod]
            .iter()
            .any(|&bit| optional.value.contains(bit))
        {
            return Err(self.unsupported("gathering from a level other than the first"));
        }
        let component = if lookup.reference.is_some() {
            0
        } else {
            self.number(self.argument(2)?)? as usize
        };
        if shape.axes != 2 || widths.len() != 4 || component >= 4 {
            return Err(self.ill_formed());
        }
        let own = self.parameter(optional, ImageOperands::ConstOffsets, 8, false)?;
        let own = own.or(self.parameter(optional, ImageOperands::Offsets, 8, false)?);
        Ok(self.by_texture(lookup.image, widths, |this, texture| {
            let texels = match &own {
                Some(offsets) => Vec::from_iter(offsets.chunks(2).map(|offsets| {
                    lookup.offsets = offsets.into();
                    this.footprint(&lookup, texture, None, true)
                        .0
                        .swap_remove(0)
                })),
                None => {
                    let square = this.footprint(&lookup, texture, None, true).0;
                    [2, 3, 1, 0].map(|n| square[n].clone()).into()
                }
            };
            let pick = |texel: Vec<Value>| {
                let components = this.finished(&lookup, texture, &texel);
                this.presented(texture, components, widths)[component]
            };
            texels.into_iter().map(pick).collect()
        }))
    }
}

impl Lookup {
    /// The reference, as it is compared with a texture's depths.
    pub(super) fn reference_for(
        &self,
        builder: &mut spirula_lanes::build::Builder,
        texture: Texture,
    ) -> Option<Value> {
        let reference = self.reference?;
        let texel = texture.texel();
        let reference = if texel.numeric() == Numeric::Unorm {
            clamp(builder, reference, 0.0, 1.0)
        } else {
            reference
        };
        Some(texel::fit(
            builder,
            reference,
            ScalarKind::Float,
            texel::component_type(texel).width,
        ))
    }
}

//! Blending, logic operations, and the writing of colours.

use spirula_image::{Numeric, Texel};
use spirula_ir::ScalarKind;
use spirula_ir::scalar::Width;
use spirula_raster::BlendFactor::{self, *};
use spirula_raster::{Blend, BlendOp, Equation, LogicOp};

use super::Output;
use super::fragment::Sample;
use crate::Lowering;
use crate::image::texel;
use spirula_lanes::build::Builder;
use spirula_lanes::{Fixture, Origin, Parameters, Surface, Value, lane};

type Color = [Value; 4];

/// The indices of the colours that blending draws on.
const SOURCE: usize = 0;
const SECOND_SOURCE: usize = 1;
const DESTINATION: usize = 2;
const CONSTANT: usize = 3;

/// For each colour, the factors that are its component, one less that, its alpha, and one less that.
const FACTORS: [[BlendFactor; 4]; 4] = [
    [SrcColor, OneMinusSrcColor, SrcAlpha, OneMinusSrcAlpha],
    [Src1Color, OneMinusSrc1Color, Src1Alpha, OneMinusSrc1Alpha],
    [DstColor, OneMinusDstColor, DstAlpha, OneMinusDstAlpha],
    [
        ConstantColor,
        OneMinusConstantColor,
        ConstantAlpha,
        OneMinusConstantAlpha,
    ],
];

/// The colour and the component that a factor in the table takes for the component `n`, and whether from one.
fn operand(factor: BlendFactor, n: usize) -> Option<([usize; 2], bool)> {
    let mut rows = FACTORS.iter().enumerate();
    let (color, place) =
        rows.find_map(|(color, row)| Some((color, row.iter().position(|&it| it == factor)?)))?;
    Some(([color, if place < 2 { n } else { 3 }], place % 2 == 1))
}

/// The colours and their components on which the result for the component `n` depends, the destination's aside.
fn operands(equation: Option<Equation>, n: usize) -> Vec<[usize; 2]> {
    let Some(equation) = equation.filter(|it| !matches!(it.op, BlendOp::Min | BlendOp::Max)) else {
        return vec![[SOURCE, n]];
    };
    let of_factors = [equation.source, equation.destination].map(|factor| match factor {
        SrcAlphaSaturate if n < 3 => Some([SOURCE, 3]),
        _ => operand(factor, n).map(|it| it.0),
    });
    of_factors
        .into_iter()
        .chain([(equation.source != Zero).then_some([SOURCE, n])])
        .flatten()
        .collect()
}

/// A factor for the component `n`, unless it is zero. Only with `Snorm` can colours in range give one that is not.
fn factor(
    builder: &mut Builder,
    factor: BlendFactor,
    colors: &[Color; 4],
    n: usize,
    numeric: Numeric,
) -> Option<Value> {
    Some(match (factor, operand(factor, n)) {
        (_, Some(([color, n], false))) => colors[color][n],
        (_, Some(([color, n], true))) if numeric == Numeric::Snorm => {
            lane!(builder, FMin(FSub(1.0, { colors[color][n] }), 1.0))
        }
        (_, Some(([color, n], true))) => lane!(builder, FSub(1.0, { colors[color][n] })),
        (Zero, _) => return None,
        (SrcAlphaSaturate, _) if n < 3 => lane!(
            builder,
            FMin({ colors[SOURCE][3] }, FSub(1.0, { colors[DESTINATION][3] }))
        ),
        _ => builder.float(builder.width(colors[SOURCE][n]), 1.0),
    })
}

fn blend(
    builder: &mut Builder,
    equation: Equation,
    colors: &[Color; 4],
    n: usize,
    numeric: Numeric,
) -> Value {
    let source = colors[SOURCE][n];
    let destination = colors[DESTINATION][n];
    let [source, destination] = match equation.op {
        BlendOp::Min => return lane!(builder, FMin(source, destination)),
        BlendOp::Max => return lane!(builder, FMax(source, destination)),
        BlendOp::Add => [source, destination],
        BlendOp::Subtract => [source, lane!(builder, FNeg(destination))],
        BlendOp::ReverseSubtract => [lane!(builder, FNeg(source)), destination],
    };
    let first = factor(builder, equation.source, colors, n, numeric)
        .map(|factor| lane!(builder, FMul(source, factor)));
    let first = first.unwrap_or_else(|| builder.constant(builder.width(source), 0));
    factor(builder, equation.destination, colors, n, numeric).map_or(first, |factor| {
        lane!(builder, Fma(destination, factor, first))
    })
}

/// The bits of an operation's number say what it gives where both are set, only the source, only the destination, or
/// neither.
fn logic(builder: &mut Builder, op: LogicOp, source: Value, destination: Value) -> Value {
    (0..4).filter(|bit| op as u32 >> bit & 1 != 0).fold(
        builder.constant(builder.width(source), 0),
        |all, bit| {
            let [first, second] = [(source, 2), (destination, 1)].map(|(it, not)| {
                if bit & not == 0 {
                    it
                } else {
                    lane!(builder, Not(it))
                }
            });
            lane!(builder, Or(all, And(first, second)))
        },
    )
}

/// The outputs that are the components of one source at a location.
fn components(outputs: &[Output], location: usize, index: usize) -> [Option<Output>; 4] {
    let is_here = |it: &&Output| {
        (it.slot.decorations.location, it.slot.decorations.index)
            == (Some(location as u32), index as u32)
    };
    [0, 1, 2, 3].map(|n| {
        outputs
            .iter()
            .filter(is_here)
            .find(|it| it.slot.component() == n)
            .copied()
    })
}

impl Lowering<'_> {
    /// The alpha that decides how many samples are kept, if one does.
    pub(super) fn coverage_alpha(&mut self, outputs: &[Output], needed: Value) -> Option<Value> {
        let alpha = components(outputs, 0, 0)[3]
            .filter(|_| self.options.state.fragment.operations.alpha_to_coverage);
        let alpha = self.consume(
            alpha.filter(|alpha| alpha.slot.ty.kind == ScalarKind::Float)?,
            needed,
        );
        Some(texel::fit(
            &mut self.builder,
            alpha,
            ScalarKind::Float,
            Width::W32,
        ))
    }

    pub(super) fn write_colors(&mut self, outputs: &[Output], samples: &[Sample]) {
        let any = samples
            .iter()
            .fold(self.builder.boolean(false), |any, sample| {
                lane!(self.builder, Or(any, { sample.covered }))
            });
        for (location, attachment) in self.options.state.fragment.colors.iter().enumerate() {
            let sources = [SOURCE, SECOND_SOURCE].map(|index| components(outputs, location, index));
            let Some((surface, blend)) =
                attachment.filter(|_| sources[SOURCE].iter().any(Option::is_some))
            else {
                continue;
            };
            let texel = surface.format.texel();
            let operations = self.options.state.fragment.operations;
            let is_float = !texel.numeric().is_integer();
            let equations = blend
                .equations
                .filter(|_| operations.logic_op.is_none() && is_float);
            let blend = Blend { equations, ..blend };
            for n in
                (0..4).filter(|&n| texel.channels[n].is_some() && blend.write_mask >> n & 1 != 0)
            {
                let Some(own) = sources[SOURCE][n] else {
                    continue;
                };
                self.match_format(own.slot, surface.format, "colour attachment");
                for [index, component] in operands(equations.map(|it| it[n / 3]), n) {
                    if index > SECOND_SOURCE
                        || (component == 3 && operations.alpha_to_one && is_float)
                    {
                        continue;
                    }
                    let output = sources[index][component].unwrap_or_else(|| {
                        let origin = Origin::Blended {
                            location: location as u32,
                            index: index as u8,
                            component: component as u8,
                        };
                        Output {
                            value: self.undefined_from(origin, own.slot.ty.width),
                            ..own
                        }
                    });
                    self.consume(output, any);
                }
            }
            let sources = sources.map(|outputs| self.source_color(texel, outputs));
            samples
                .iter()
                .for_each(|&sample| self.write_sample(location, surface, blend, sources, sample));
        }
    }

    /// A colour in an attachment's type. What the shader does not give is 0, or for alpha 1.
    fn source_color(&mut self, texel: &Texel, outputs: [Option<Output>; 4]) -> Color {
        let ty = texel::component_type(texel);
        let is_opaque =
            self.options.state.fragment.operations.alpha_to_one && ty.kind == ScalarKind::Float;
        std::array::from_fn(|n| {
            match outputs[n]
                .filter(|it| !(n == 3 && is_opaque) && it.slot.ty.kind != ScalarKind::Bool)
            {
                Some(output) => texel::fit(
                    &mut self.builder,
                    output.value,
                    output.slot.ty.kind,
                    ty.width,
                ),
                None => texel::number(&mut self.builder, ty, (n == 3).into()),
            }
        })
    }

    fn write_sample(
        &mut self,
        location: usize,
        surface: Surface,
        state: Blend,
        sources: [Color; 2],
        sample: Sample,
    ) {
        let texel = surface.format.texel();
        let always = self.builder.boolean(true);
        let first = self.builder.word(0);
        let numeric = texel.numeric();
        let logic_op = self.options.state.fragment.operations.logic_op;
        let site = self.attachment_site(Fixture::Color(location), surface, sample, always);
        let constants =
            [0, 1, 2, 3].map(|n| field!(self, Parameters, Parameters[first].blend_constants, n));
        let old = texel::load(&mut self.builder, texel, site);
        let mut color = sources[SOURCE];
        let builder = &mut self.builder;
        if let Some(equations) = state.equations {
            let unscaled = texel::unscaled(builder, texel, &old);
            let width = texel::component_type(texel).width;
            let mut colors = [sources[SOURCE], sources[SECOND_SOURCE], unscaled, constants];
            colors[CONSTANT] =
                constants.map(|it| texel::fit(builder, it, ScalarKind::Float, width));
            colors[DESTINATION] = std::array::from_fn(|n| {
                lane!(
                    builder,
                    FMul({ unscaled[n] }, { 1.0 / texel::scale(texel.channels[n]) })
                )
            });
            for (index, least) in [SOURCE, SECOND_SOURCE, CONSTANT]
                .into_iter()
                .zip(numeric.least_normalised().into_iter().cycle())
            {
                colors[index] = colors[index].map(|it| texel::clamp(builder, it, least, 1.0));
            }
            color = std::array::from_fn(|n| blend(builder, equations[n / 3], &colors, n, numeric));
        }
        let is_written = |n: usize| {
            state.write_mask >> n & 1 != 0 || (texel.shares_exponent && state.write_mask != 0)
        };
        let mut fields = texel::encode_all(
            builder,
            texel,
            std::array::from_fn(|n| is_written(n).then_some(color[n])),
        );
        if let Some(op) = logic_op
            .filter(|_| !matches!(numeric, Numeric::Srgb | Numeric::Ufloat | Numeric::Sfloat))
        {
            for (channel, bits) in &mut fields {
                let destination = texel::bits(builder, texel, &old, *channel);
                *bits = lane!(
                    builder,
                    And({ logic(builder, op, *bits, destination) }, {
                        channel.mask()
                    })
                );
            }
        }
        let site = self.attachment_site(Fixture::Color(location), surface, sample, sample.covered);
        texel::store(&mut self.builder, texel, site, &fields, &old);
    }
}

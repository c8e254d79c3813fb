//! Blending, logic operations, and the writing of colours.

use spirula_image::{Numeric, Texel};
use spirula_ir::ScalarKind;
use spirula_ir::scalar::Width;
use spirula_lanes::build::Builder;
use spirula_lanes::{AttachmentRole, ColorTarget, DrawParameters, Origin, Value, lane};
use spirula_raster::{BlendFactor, BlendOp, Equation, LogicOp};

use super::Output;
use super::fragment::{Sample, any_covered};
use crate::Lowering;
use crate::host_data::field;
use crate::image::texel::{self, TexelAddress};

const ALPHA: usize = 3;

type Color = [Value; 4];

/// The shader's outputs for each component of its first and its second colour at one location.
type SourceOutputs = [[Option<Output>; 4]; 2];

/// One of the colours that blending draws on.
#[derive(Clone, Copy, PartialEq, Eq)]
enum BlendColor {
    /// The shader's output with this `Index` decoration: 0, or 1 for the second source.
    Source(usize),
    Destination,
    Constant,
}

/// One component of such a colour.
#[derive(Clone, Copy)]
struct Operand {
    color: BlendColor,
    component: usize,
}

/// What a blend factor is, for one component of the result.
enum Factor {
    Zero,
    One,
    Of(Operand),
    OneMinus(Operand),
    /// The source's alpha, but no more than one less the destination's.
    AlphaSaturate,
}

impl Factor {
    fn new(factor: BlendFactor, component: usize) -> Self {
        use BlendColor::{Constant, Destination, Source};
        use BlendFactor::*;
        let own = |color| Operand { color, component };
        let alpha = |color| Operand {
            color,
            component: ALPHA,
        };
        match factor {
            Zero => Self::Zero,
            One => Self::One,
            SrcColor => Self::Of(own(Source(0))),
            OneMinusSrcColor => Self::OneMinus(own(Source(0))),
            SrcAlpha => Self::Of(alpha(Source(0))),
            OneMinusSrcAlpha => Self::OneMinus(alpha(Source(0))),
            Src1Color => Self::Of(own(Source(1))),
            OneMinusSrc1Color => Self::OneMinus(own(Source(1))),
            Src1Alpha => Self::Of(alpha(Source(1))),
            OneMinusSrc1Alpha => Self::OneMinus(alpha(Source(1))),
            DstColor => Self::Of(own(Destination)),
            OneMinusDstColor => Self::OneMinus(own(Destination)),
            DstAlpha => Self::Of(alpha(Destination)),
            OneMinusDstAlpha => Self::OneMinus(alpha(Destination)),
            ConstantColor => Self::Of(own(Constant)),
            OneMinusConstantColor => Self::OneMinus(own(Constant)),
            ConstantAlpha => Self::Of(alpha(Constant)),
            OneMinusConstantAlpha => Self::OneMinus(alpha(Constant)),
            SrcAlphaSaturate if component == ALPHA => Self::One,
            SrcAlphaSaturate => Self::AlphaSaturate,
        }
    }
}

/// The equation for a component, of those for the colour and for the alpha.
fn equation_for(equations: [Equation; 2], component: usize) -> Equation {
    equations[usize::from(component == ALPHA)]
}

/// What a component of the result depends on. It includes every operand that the shader gives.
fn operands_of(equation: Option<Equation>, component: usize) -> Vec<Operand> {
    let source = |component| Operand {
        color: BlendColor::Source(0),
        component,
    };
    let uses_factors = |equation: &Equation| !matches!(equation.op, BlendOp::Min | BlendOp::Max);
    let Some(equation) = equation.filter(uses_factors) else {
        return vec![source(component)];
    };
    let mut operands = Vec::new();
    for factor in [equation.source, equation.destination] {
        match Factor::new(factor, component) {
            Factor::Of(operand) | Factor::OneMinus(operand) => operands.push(operand),
            Factor::AlphaSaturate => operands.push(source(ALPHA)),
            Factor::Zero | Factor::One => {}
        }
    }
    if equation.source != BlendFactor::Zero {
        operands.push(source(component));
    }
    operands
}

/// The colours that one sample is blended from.
struct Blender {
    sources: [Color; 2],
    destination: Color,
    constant: Color,
    /// What the attachment's channels mean.
    numeric: Numeric,
}

impl Blender {
    /// `old` is the attachment's texel, in pieces.
    fn new(
        builder: &mut Builder,
        texel: &Texel,
        sources: [Color; 2],
        old: &[Value],
        constant: Color,
    ) -> Self {
        let numeric = texel.numeric();
        let width = texel::component_type(texel).width;
        let unscaled = texel::unscaled(builder, texel, old);
        let destination = std::array::from_fn(|n| {
            lane!(
                builder,
                FMul({ unscaled[n] }, { 1.0 / texel::scale(texel.channels[n]) })
            )
        });
        let constant = constant.map(|value| texel::fit(builder, value, ScalarKind::Float, width));
        let mut in_range = |color: Color| match numeric.least_normalised() {
            Some(least) => color.map(|value| texel::clamp(builder, value, least, 1.0)),
            None => color,
        };
        Self {
            sources: sources.map(&mut in_range),
            destination,
            constant: in_range(constant),
            numeric,
        }
    }

    fn value(&self, Operand { color, component }: Operand) -> Value {
        match color {
            BlendColor::Source(index) => self.sources[index][component],
            BlendColor::Destination => self.destination[component],
            BlendColor::Constant => self.constant[component],
        }
    }

    /// A factor for a component, unless it is zero.
    fn factor(
        &self,
        builder: &mut Builder,
        factor: BlendFactor,
        component: usize,
    ) -> Option<Value> {
        let source = self.sources[0];
        Some(match Factor::new(factor, component) {
            Factor::Zero => return None,
            Factor::One => builder.float(builder.width(source[component]), 1.0),
            Factor::Of(operand) => self.value(operand),
            // Vulkan clamps factors too, but only a signed colour can give one that is over 1.
            Factor::OneMinus(operand) if self.numeric == Numeric::Snorm => {
                lane!(builder, FMin(FSub(1.0, { self.value(operand) }), 1.0))
            }
            Factor::OneMinus(operand) => lane!(builder, FSub(1.0, { self.value(operand) })),
            Factor::AlphaSaturate => {
                lane!(
                    builder,
                    FMin({ source[ALPHA] }, FSub(1.0, { self.destination[ALPHA] }))
                )
            }
        })
    }

    fn blend(&self, builder: &mut Builder, equation: Equation, component: usize) -> Value {
        let mut source = self.sources[0][component];
        let mut destination = self.destination[component];
        match equation.op {
            BlendOp::Min => return lane!(builder, FMin(source, destination)),
            BlendOp::Max => return lane!(builder, FMax(source, destination)),
            BlendOp::Add => {}
            BlendOp::Subtract => destination = lane!(builder, FNeg(destination)),
            BlendOp::ReverseSubtract => source = lane!(builder, FNeg(source)),
        }
        let source_term = match self.factor(builder, equation.source, component) {
            Some(factor) => lane!(builder, FMul(source, factor)),
            None => builder.constant(builder.width(source), 0),
        };
        match self.factor(builder, equation.destination, component) {
            Some(factor) => lane!(builder, Fma(destination, factor, source_term)),
            None => source_term,
        }
    }
}

/// Applies a logic operation. Vulkan's number for it is its truth table: from the lowest, the bits
/// say what it gives where both operands are set, only the source, only the destination, or
/// neither.
fn apply_logic_op(builder: &mut Builder, op: LogicOp, source: Value, destination: Value) -> Value {
    let not_source = lane!(builder, Not(source));
    let not_destination = lane!(builder, Not(destination));
    let rows = [
        [source, destination],
        [source, not_destination],
        [not_source, destination],
        [not_source, not_destination],
    ];
    let mut result = builder.constant(builder.width(source), 0);
    for (bit, [first, second]) in rows.into_iter().enumerate() {
        if op as u32 >> bit & 1 != 0 {
            result = lane!(builder, Or(result, And(first, second)));
        }
    }
    result
}

fn source_outputs(outputs: &[Output], location: usize) -> SourceOutputs {
    let find = |index: u32, component: usize| {
        outputs.iter().copied().find(|Output { scalar, .. }| {
            scalar.decorations.location == Some(location as u32)
                && scalar.decorations.index == index
                && scalar.component() == component
        })
    };
    [0, 1].map(|index| std::array::from_fn(|component| find(index, component)))
}

fn writes(target: ColorTarget, component: usize) -> bool {
    target.blend.write_mask >> component & 1 != 0
}

impl Lowering<'_> {
    /// The alpha that decides how many samples are kept, if one does.
    pub(super) fn coverage_alpha(&mut self, outputs: &[Output], needed: Value) -> Option<Value> {
        let [first_source, _] = source_outputs(outputs, 0);
        let output = first_source[ALPHA]?;
        let is_enabled = self.options.state.fragment.operations.alpha_to_coverage;
        if !is_enabled || output.scalar.ty.kind != ScalarKind::Float {
            return None;
        }
        let alpha = self.consume(output, needed);
        Some(texel::fit(
            &mut self.builder,
            alpha,
            ScalarKind::Float,
            Width::W32,
        ))
    }

    /// Writes the covered samples of each attachment that the shader has an output for.
    pub(super) fn write_colors(&mut self, outputs: &[Output], samples: &[Sample]) {
        let state = &self.options.state.fragment;
        let is_needed = any_covered(&mut self.builder, samples);
        for (location, &target) in state.colors.iter().enumerate() {
            let sources = source_outputs(outputs, location);
            let Some(mut target) = target.filter(|_| sources[0].iter().any(Option::is_some)) else {
                continue;
            };
            let texel = target.format.texel();
            if state.operations.logic_op.is_some() || texel.numeric().is_integer() {
                target.blend.equations = None;
            }
            self.consume_sources(location, target, &sources, is_needed);
            let colors = sources.map(|outputs| self.source_color(texel, outputs));
            for &sample in samples {
                self.write_sample(location, target, colors, sample);
            }
        }
    }

    /// Whether an attachment takes 1 in place of the shader's alpha.
    fn replaces_alpha(&self, texel: &Texel) -> bool {
        self.options.state.fragment.operations.alpha_to_one && !texel.numeric().is_integer()
    }

    /// Requires the outputs that an attachment's new colour depends on to be defined. One that the
    /// shader lacks counts as undefined.
    fn consume_sources(
        &mut self,
        location: usize,
        target: ColorTarget,
        sources: &SourceOutputs,
        needed: Value,
    ) {
        let texel = target.format.texel();
        for (written, own) in sources[0].into_iter().enumerate() {
            let is_stored = texel.channels[written].is_some() && writes(target, written);
            let Some(own) = own.filter(|_| is_stored) else {
                continue;
            };
            self.note_misfit(own.scalar, target.format, "colour attachment");
            let equation = target
                .blend
                .equations
                .map(|both| equation_for(both, written));
            for Operand { color, component } in operands_of(equation, written) {
                let BlendColor::Source(index) = color else {
                    continue;
                };
                if component == ALPHA && self.replaces_alpha(texel) {
                    continue;
                }
                let output = sources[index][component].unwrap_or_else(|| {
                    let origin = Origin::Blended {
                        location: location as u32,
                        index: index as u8,
                        component: component as u8,
                    };
                    let value = self.undefined_from(origin, own.scalar.ty.width);
                    Output { value, ..own }
                });
                self.consume(output, needed);
            }
        }
    }

    /// A colour in an attachment's type. What the shader does not give is 0, or for alpha 1.
    fn source_color(&mut self, texel: &Texel, mut outputs: [Option<Output>; 4]) -> Color {
        let ty = texel::component_type(texel);
        if self.replaces_alpha(texel) {
            outputs[ALPHA] = None;
        }
        std::array::from_fn(|n| match outputs[n] {
            Some(Output { scalar, value, .. }) if scalar.ty.kind != ScalarKind::Bool => {
                texel::fit(&mut self.builder, value, scalar.ty.kind, ty.width)
            }
            _ => texel::number(&mut self.builder, ty, (n == ALPHA).into()),
        })
    }

    fn write_sample(
        &mut self,
        location: usize,
        target: ColorTarget,
        sources: [Color; 2],
        sample: Sample,
    ) {
        let texel = target.format.texel();
        let address =
            self.attachment_address(AttachmentRole::Color(location), target.format, sample);
        let old = texel::load(&mut self.builder, texel, address);
        let mut color = sources[0];
        if let Some(equations) = target.blend.equations {
            let parameters = self.draw_parameters();
            let constant =
                [0, 1, 2, 3].map(|n| field!(self, parameters => DrawParameters.blend_constants[n]));
            let builder = &mut self.builder;
            let blender = Blender::new(builder, texel, sources, &old, constant);
            color = std::array::from_fn(|n| blender.blend(builder, equation_for(equations, n), n));
        }

        // Channels that share an exponent can only be written together.
        let writes_all = texel.shares_exponent && target.blend.write_mask != 0;
        let written =
            std::array::from_fn(|n| (writes_all || writes(target, n)).then_some(color[n]));
        let builder = &mut self.builder;
        let mut fields = texel::encode_all(builder, texel, written);
        let has_floats = matches!(
            texel.numeric(),
            Numeric::Srgb | Numeric::Ufloat | Numeric::Sfloat
        );
        if let Some(op) = self.options.state.fragment.operations.logic_op
            && !has_floats
        {
            for field in &mut fields {
                let destination = texel::extract(builder, texel, &old, field.channel);
                let combined = apply_logic_op(builder, op, field.bits, destination);
                field.bits = lane!(builder, And(combined, { field.channel.mask() }));
            }
        }
        let address = TexelAddress {
            guard: sample.covered,
            ..address
        };
        texel::store(builder, texel, address, &fields, &old);
    }
}

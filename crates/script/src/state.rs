//! A pipeline's fixed-function state, and its settings by Vulkan's names.
//!
//! VkScript uses those names directly. AmberScript's blocks are other names for the same settings.

use std::collections::BTreeMap;
use std::ops::Range;

use spirula_binary::Result;
use spirula_device::Draw;
use spirula_image::{Choice, CompareOp};
use spirula_raster::{
    Blend, BlendFactor, BlendOp, CullMode, DepthBias, DepthTest, Equation, LogicOp, Operations,
    Rasterization, StencilTest, StencilValues, Topology, Values, Viewport,
};

use crate::lexer::{self, Lexer};

/// What spirula does not run of a graphics pipeline.
pub(crate) const OTHER_STAGES: &str = "a geometry or tessellation stage";

/// Amber's names for the operations of `VK_EXT_blend_operation_advanced`.
const ADVANCED_BLENDS: &str = "zero src dst src_over dst_over src_in dst_in src_out dst_out \
    src_atop dst_atop xor multiply screen overlay darken lighten color_dodge color_burn hard_light \
    soft_light difference exclusion invert invert_rgb linear_dodge linear_burn vivid_light \
    linear_light pin_light hard_mix hsl_hue hsl_saturation hsl_color hsl_luminosity plus \
    plus_clamped plus_clamped_alpha plus_darker minus minus_clamped contrast invert_org red green \
    blue";

/// Names that scripts have for Vulkan's.
const ALIASES: &[(&str, &str)] = &[
    ("substract", "subtract"),
    ("reverse_substract", "reverse_subtract"),
    ("mirrored_clamp_to_edge", "mirror_clamp_to_edge"),
    ("GL_POINTS", "point_list"),
    ("GL_LINES", "line_list"),
    ("GL_LINE_STRIP", "line_strip"),
    ("GL_TRIANGLES", "triangle_list"),
    ("GL_TRIANGLE_STRIP", "triangle_strip"),
    ("GL_TRIANGLE_FAN", "triangle_fan"),
];

/// A value that keeps its setting while it is switched off.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Switched<T> {
    pub is_on: bool,
    value: T,
}

impl<T> Switched<T> {
    fn off(value: T) -> Self {
        Self {
            is_on: false,
            value,
        }
    }

    fn get(self) -> Option<T> {
        self.is_on.then_some(self.value)
    }
}

/// How colours get into an attachment.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BlendState {
    /// The equations for red, green and blue, and for alpha.
    pub equations: Switched<[Equation; 2]>,
    write_mask: u8,
}

impl BlendState {
    /// Reads the value of the setting `name`, and returns whether there is one of that name.
    fn set(&mut self, name: &str, words: &mut Lexer<'_>) -> Result<bool> {
        let [color, alpha] = &mut self.equations.value;
        let factor = |words: &mut Lexer<'_>| choice(words, "VK_BLEND_FACTOR_");
        match name {
            "blendEnable" => self.equations.is_on = switch(words)?,
            "srcColorBlendFactor" => color.source = factor(words)?,
            "dstColorBlendFactor" => color.destination = factor(words)?,
            "srcAlphaBlendFactor" => alpha.source = factor(words)?,
            "dstAlphaBlendFactor" => alpha.destination = factor(words)?,
            "colorBlendOp" => color.op = blend_op(words)?,
            "alphaBlendOp" => alpha.op = blend_op(words)?,
            "colorWriteMask" => {
                self.write_mask = mask(
                    words,
                    "`VK_COLOR_COMPONENT_R_BIT` or the like",
                    component_bits,
                )?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct FixedState {
    /// With none, it is the whole framebuffer, as is the scissor.
    pub viewport: Option<Viewport>,
    pub scissor: Option<[Range<u32>; 2]>,
    pub bias: Switched<DepthBias>,
    pub blend: BlendState,
    /// The attachments that are blended in their own way, by location.
    own_blends: BTreeMap<u32, BlendState>,
    /// With none, the attachments decide.
    samples: Option<u32>,
    primitive_restart: bool,
    /// Its topology, viewport, scissor, bias and samples are not used.
    rasterization: Rasterization,
    /// Its tests and its logic operation are not used.
    operations: Operations,
    values: Values,
    depth: Switched<DepthTest>,
    stencil: Switched<[StencilTest; 2]>,
    logic: Switched<LogicOp>,
}

impl Default for FixedState {
    /// These are Amber's defaults.
    fn default() -> Self {
        let replace = Equation {
            source: BlendFactor::One,
            destination: BlendFactor::Zero,
            op: BlendOp::Add,
        };
        let depth_test = DepthTest {
            compare: CompareOp::Less,
            write: false,
        };
        let stencil_test = StencilTest {
            compare: CompareOp::Always,
            ..StencilTest::default()
        };
        let stencil_values = StencilValues {
            reference: 0,
            compare_mask: 0xff,
            write_mask: 0xff,
        };
        Self {
            viewport: None,
            scissor: None,
            bias: Switched::default(),
            blend: BlendState {
                equations: Switched::off([replace; 2]),
                write_mask: 0xf,
            },
            own_blends: BTreeMap::new(),
            samples: None,
            primitive_restart: false,
            rasterization: Rasterization::new([0; 2]),
            operations: Operations::default(),
            values: Values {
                stencil: [stencil_values; 2],
                ..Values::default()
            },
            depth: Switched::off(depth_test),
            stencil: Switched::off([stencil_test; 2]),
            logic: Switched::default(),
        }
    }
}

impl FixedState {
    /// Reads the value of the setting `name`, and returns whether there is one of that name.
    ///
    /// A stencil setting starts with its face, as in `front.passOp`. A blend setting may start with
    /// an attachment, as in `color1.blendEnable`.
    pub fn set(&mut self, name: &str, words: &mut Lexer<'_>) -> Result<bool> {
        match name.split_once('.') {
            None => self.set_unqualified(name, words),
            Some(("front", name)) => self.set_stencil(0, name, words),
            Some(("back", name)) => self.set_stencil(1, name, words),
            Some((attachment, name)) => {
                let Some(location) = attachment.strip_prefix("color").and_then(lexer::number)
                else {
                    return Ok(false);
                };
                self.own_blends
                    .entry(location)
                    .or_insert(self.blend)
                    .set(name, words)
            }
        }
    }

    fn set_unqualified(&mut self, name: &str, words: &mut Lexer<'_>) -> Result<bool> {
        let raster = &mut self.rasterization;
        match name {
            "primitiveRestartEnable" => self.primitive_restart = switch(words)?,
            // Each draw names its own.
            "topology" => drop(topology(words)?),
            "rasterizerDiscardEnable" => raster.discard = switch(words)?,
            "polygonMode" => raster.polygon_mode = choice(words, "VK_POLYGON_MODE_")?,
            "frontFace" => raster.front_face = choice(words, "VK_FRONT_FACE_")?,
            "cullMode" => raster.cull_mode = cull_mode(words)?,
            "lineWidth" => raster.line_width = words.float("a width")?,
            "rasterizationSamples" => self.samples = Some(words.count("a number above 0")?),
            "sampleMask" => raster.sample_mask = words.number("a bit for each sample")?,
            "sampleShadingEnable" => self.operations.sample_shading = switch(words)?,
            "alphaToCoverageEnable" => self.operations.alpha_to_coverage = switch(words)?,
            "alphaToOneEnable" => self.operations.alpha_to_one = switch(words)?,
            "depthClampEnable" => raster.depth_clamp = switch(words)?,
            "depthBiasEnable" => self.bias.is_on = switch(words)?,
            "depthBiasConstantFactor" => self.bias.value.constant = words.float("a factor")?,
            "depthBiasSlopeFactor" => self.bias.value.slope = words.float("a factor")?,
            "depthBiasClamp" => self.bias.value.clamp = words.float("a depth")?,
            "depthTestEnable" => self.depth.is_on = switch(words)?,
            "depthWriteEnable" => self.depth.value.write = switch(words)?,
            "depthCompareOp" => self.depth.value.compare = choice(words, "VK_COMPARE_OP_")?,
            "depthBoundsTestEnable" => self.operations.depth_bounds = switch(words)?,
            "minDepthBounds" => self.values.depth_bounds[0] = words.float("a depth")?,
            "maxDepthBounds" => self.values.depth_bounds[1] = words.float("a depth")?,
            "stencilTestEnable" => self.stencil.is_on = switch(words)?,
            "logicOpEnable" => self.logic.is_on = switch(words)?,
            "logicOp" => self.logic.value = choice(words, "VK_LOGIC_OP_")?,
            "blendConstants" => self.values.blend_constants = words.floats("four channels")?,
            _ => return self.blend.set(name, words),
        }
        Ok(true)
    }

    /// `face` is 0 for the front, and 1 for the back.
    fn set_stencil(&mut self, face: usize, name: &str, words: &mut Lexer<'_>) -> Result<bool> {
        let test = &mut self.stencil.value[face];
        let values = &mut self.values.stencil[face];
        let op = |words: &mut Lexer<'_>| choice(words, "VK_STENCIL_OP_");
        // Vulkan takes 32 bits, and uses the low 8.
        let byte = |words: &mut Lexer<'_>| {
            words
                .number("a number from 0 to 255")
                .map(|number| number as u8)
        };
        match name {
            "compareOp" => test.compare = choice(words, "VK_COMPARE_OP_")?,
            "failOp" => test.fail = op(words)?,
            "passOp" => test.pass = op(words)?,
            "depthFailOp" => test.depth_fail = op(words)?,
            "reference" => values.reference = byte(words)?,
            "compareMask" => values.compare_mask = byte(words)?,
            "writeMask" => values.write_mask = byte(words)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Whether it has a use for a depth or stencil attachment.
    pub fn has_tests(&self) -> bool {
        self.depth.is_on || self.stencil.is_on || self.operations.depth_bounds
    }

    /// Gives its state to a draw that has its attachments, its topology and its indices.
    pub fn apply(&self, draw: &mut Draw<'_>) {
        let given = &draw.rasterization;
        draw.rasterization = Rasterization {
            topology: given.topology,
            viewport: self.viewport.unwrap_or(given.viewport),
            scissor: self.scissor.as_ref().unwrap_or(&given.scissor).clone(),
            depth_bias: self.bias.get().unwrap_or_default(),
            samples: self.samples.unwrap_or(given.samples),
            ..self.rasterization.clone()
        };
        draw.operations = Operations {
            depth: self.depth.get(),
            stencil: self.stencil.get(),
            logic_op: self.logic.get(),
            ..self.operations
        };
        draw.values = self.values;
        if let Some(indices) = &mut draw.indices {
            indices.restart = self.primitive_restart;
        }
        for (location, color) in (0..).zip(&mut draw.colors) {
            if let Some((_, blend)) = color {
                let state = self.own_blends.get(&location).unwrap_or(&self.blend);
                *blend = Blend {
                    equations: state.equations.get(),
                    write_mask: state.write_mask,
                };
            }
        }
    }
}

/// A value of one of Vulkan's enumerations, with or without its `prefix`.
fn enumerant<T: Choice>(word: &str, prefix: &str) -> Option<T> {
    let word = lexer::lookup(ALIASES, word).unwrap_or(word);
    let name = word.strip_prefix(prefix).unwrap_or(word);
    T::from_name(name.trim_end_matches("_BIT"))
}

/// Reads a value of one of Vulkan's enumerations, with or without its `prefix`.
pub(crate) fn choice<T: Choice>(words: &mut Lexer<'_>, prefix: &str) -> Result<T> {
    let names = T::ALL.iter().map(|choice| choice.name().replace('-', "_"));
    words.read(&lexer::alternatives(names), |word| enumerant(word, prefix))
}

pub(crate) fn switch(words: &mut Lexer<'_>) -> Result<bool> {
    words.read("`on`, `off`, `true` or `false`", |word| {
        match word.to_lowercase().as_str() {
            "on" | "true" | "1" => Some(true),
            "off" | "false" | "0" => Some(false),
            _ => None,
        }
    })
}

pub(crate) fn topology(words: &mut Lexer<'_>) -> Result<Topology> {
    words.refuse(OTHER_STAGES, |word| {
        word.contains("ADJACENCY") || word.contains("PATCH")
    })?;
    choice(words, "VK_PRIMITIVE_TOPOLOGY_")
}

fn blend_op(words: &mut Lexer<'_>) -> Result<BlendOp> {
    words.refuse("advanced blending", |word| {
        word.ends_with("_EXT") || ADVANCED_BLENDS.split(' ').any(|op| op == word)
    })?;
    choice(words, "VK_BLEND_OP_")
}

/// A cull mode's number is a mask, with a bit for the front and one for the back.
fn cull_mode(words: &mut Lexer<'_>) -> Result<CullMode> {
    let bits_of = |word: &str| enumerant(word, "VK_CULL_MODE_").map(|mode: CullMode| mode as u8);
    let bits = mask(words, "`VK_CULL_MODE_BACK_BIT` or the like", bits_of)?;
    Ok(CullMode::ALL[usize::from(bits)])
}

/// The bit of a colour component by its name, or any bits by their number.
fn component_bits(word: &str) -> Option<u8> {
    match word {
        "VK_COLOR_COMPONENT_R_BIT" => Some(1),
        "VK_COLOR_COMPONENT_G_BIT" => Some(2),
        "VK_COLOR_COMPONENT_B_BIT" => Some(4),
        "VK_COLOR_COMPONENT_A_BIT" => Some(8),
        _ => lexer::number(word)
            .filter(|&bits| bits < 16)
            .map(|bits| bits as u8),
    }
}

/// Reads flags that `|` joins, to the end of the command.
fn mask(words: &mut Lexer<'_>, what: &str, bits_of: impl Fn(&str) -> Option<u8>) -> Result<u8> {
    let parse = |word: &str| {
        let mut flags = word.split('|').filter(|flag| !flag.is_empty());
        flags.try_fold(0, |bits, flag| Some(bits | bits_of(flag)?))
    };
    let mut bits = words.read(what, parse)?;
    while words.has_more() {
        bits |= words.read(what, parse)?;
    }
    Ok(bits)
}

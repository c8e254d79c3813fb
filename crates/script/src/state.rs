//! A pipeline's fixed-function state, and its settings by Vulkan's names. AmberScript's blocks are other names for them.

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

const ADVANCED_BLENDS: &str = "zero src dst src_over dst_over src_in dst_in src_out dst_out src_atop dst_atop xor \
    multiply screen overlay darken lighten color_dodge color_burn hard_light soft_light difference exclusion invert \
    invert_rgb linear_dodge linear_burn vivid_light linear_light pin_light hard_mix hsl_hue hsl_saturation hsl_color \
    hsl_luminosity plus plus_clamped plus_clamped_alpha plus_darker minus minus_clamped contrast invert_org red green blue";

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
    pub value: T,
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

/// The defaults are Amber's.
#[derive(Clone, Debug)]
pub(crate) struct Fixed {
    /// The whole picture, if none.
    pub viewport: Option<Viewport>,
    pub restart: bool,
    pub bias: Switched<DepthBias>,
    pub blend: Switched<[Equation; 2]>,
    /// Its topology, viewport, scissor, bias and samples are not used.
    rasterization: Rasterization,
    /// Only its flags are used.
    operations: Operations,
    values: Values,
    depth: Switched<DepthTest>,
    stencil: Switched<[StencilTest; 2]>,
    logic: Switched<LogicOp>,
    write_mask: u8,
}

impl Default for Fixed {
    fn default() -> Self {
        let stencil = [StencilValues {
            reference: 0,
            compare_mask: 0xff,
            write_mask: 0xff,
        }; 2];
        let replace = Equation {
            source: BlendFactor::One,
            destination: BlendFactor::Zero,
            op: BlendOp::Add,
        };
        Self {
            viewport: None,
            restart: false,
            bias: Switched::default(),
            blend: Switched::off([replace; 2]),
            rasterization: Rasterization::new([0; 2]),
            operations: Operations::default(),
            values: Values {
                stencil,
                ..Values::default()
            },
            depth: Switched::off(DepthTest {
                compare: CompareOp::Less,
                write: false,
            }),
            stencil: Switched::off(
                [StencilTest {
                    compare: CompareOp::Always,
                    ..StencilTest::default()
                }; 2],
            ),
            logic: Switched::default(),
            write_mask: 0xf,
        }
    }
}

impl Fixed {
    /// Reads the value of the setting `name`, if there is one of that name.
    pub fn set(&mut self, name: &str, words: &mut Lexer<'_>) -> Result<bool> {
        let raster = &mut self.rasterization;
        let [color, alpha] = &mut self.blend.value;
        let factor = |words: &mut Lexer<'_>| choice(words, "VK_BLEND_FACTOR_");
        match name {
            "primitiveRestartEnable" => self.restart = switch(words)?,
            // Each draw names its own.
            "topology" => drop(topology(words)?),
            "rasterizerDiscardEnable" => raster.discard = switch(words)?,
            "polygonMode" => raster.polygon_mode = choice(words, "VK_POLYGON_MODE_")?,
            "frontFace" => raster.front_face = choice(words, "VK_FRONT_FACE_")?,
            "cullMode" => {
                let bits = mask(words, "`VK_CULL_MODE_BACK_BIT` or the like", |word| {
                    named::<CullMode>(word, "VK_CULL_MODE_").map(|mode| mode as u8)
                })?;
                raster.cull_mode = CullMode::ALL[usize::from(bits)];
            }
            "lineWidth" => raster.line_width = words.float("a width")?,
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
            "blendEnable" => self.blend.is_on = switch(words)?,
            "srcColorBlendFactor" => color.source = factor(words)?,
            "dstColorBlendFactor" => color.destination = factor(words)?,
            "srcAlphaBlendFactor" => alpha.source = factor(words)?,
            "dstAlphaBlendFactor" => alpha.destination = factor(words)?,
            "colorBlendOp" => color.op = blend_op(words)?,
            "alphaBlendOp" => alpha.op = blend_op(words)?,
            "blendConstants" => self.values.blend_constants = words.floats("four channels")?,
            "colorWriteMask" => {
                self.write_mask = mask(words, "`VK_COLOR_COMPONENT_R_BIT` or the like", |word| {
                    let letter = word
                        .strip_prefix("VK_COLOR_COMPONENT_")
                        .and_then(|it| it.strip_suffix("_BIT"));
                    let bit = letter.and_then(|it| {
                        lexer::lookup(&[("R", 1), ("G", 2), ("B", 4), ("A", 8)], it)
                    });
                    bit.or(lexer::number(word)
                        .filter(|&bits| bits < 16)
                        .map(|bits| bits as u8))
                })?;
            }
            _ => {
                return name
                    .split_once('.')
                    .map_or(Ok(false), |(face, name)| self.set_face(face, name, words));
            }
        }
        Ok(true)
    }

    fn set_face(&mut self, face: &str, name: &str, words: &mut Lexer<'_>) -> Result<bool> {
        let Some(face) = lexer::lookup(&[("front", 0), ("back", 1)], face) else {
            return Ok(false);
        };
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

    /// Gives its state to a new draw, which has its colour attachments.
    pub fn apply(&self, draw: &mut Draw<'_>) {
        let Rasterization {
            topology,
            viewport,
            ref scissor,
            samples,
            ..
        } = draw.rasterization;
        let viewport = self.viewport.unwrap_or(viewport);
        let depth_bias = self.bias.get().unwrap_or_default();
        let scissor = scissor.clone();
        let own = self.rasterization.clone();
        draw.rasterization = Rasterization {
            topology,
            viewport,
            scissor,
            depth_bias,
            samples,
            ..own
        };
        let depth = self.depth.get();
        let stencil = self.stencil.get();
        let logic_op = self.logic.get();
        (draw.operations, draw.values) = (
            Operations {
                depth,
                stencil,
                logic_op,
                ..self.operations
            },
            self.values,
        );
        for (_, blend) in draw.colors.iter_mut().flatten() {
            *blend = Blend {
                equations: self.blend.get(),
                write_mask: self.write_mask,
            };
        }
    }
}

/// A value of one of Vulkan's enumerations, with or without its `prefix`.
fn named<T: Choice>(word: &str, prefix: &str) -> Option<T> {
    let word = lexer::lookup(ALIASES, word).unwrap_or(word);
    T::from_name(
        word.strip_prefix(prefix)
            .unwrap_or(word)
            .trim_end_matches("_BIT"),
    )
}

pub(crate) fn choice<T: Choice>(words: &mut Lexer<'_>, prefix: &str) -> Result<T> {
    let names = Vec::from_iter(T::ALL.iter().map(|choice| choice.name().replace('-', "_")));
    words.read(&lexer::alternatives(&names), |word| named(word, prefix))
}

pub(crate) fn switch(words: &mut Lexer<'_>) -> Result<bool> {
    const SWITCHES: &[(&str, bool)] = &[
        ("on", true),
        ("true", true),
        ("1", true),
        ("off", false),
        ("false", false),
        ("0", false),
    ];
    words.read("`on`, `off`, `true` or `false`", |word| {
        lexer::lookup(SWITCHES, &word.to_lowercase())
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

/// Bits that `|` joins, to the end of the command.
fn mask(words: &mut Lexer<'_>, what: &str, bit: impl Fn(&str) -> Option<u8>) -> Result<u8> {
    let bits = |word: &str| {
        word.split('|')
            .filter(|it| !it.is_empty())
            .try_fold(0, |all, it| Some(all | bit(it)?))
    };
    let mut all = words.read(what, bits)?;
    while words.peek().is_some() {
        all |= words.read(what, bits)?;
    }
    Ok(all)
}

//! Graphics pipelines: their shaders, and the rest of their state as a [`Draw`] takes it.

use ash::vk::{self, DynamicState as Which};
use spirula_device::{Draw, GraphicsPipeline, Options};
use spirula_raster::{
    Blend, DepthBias, DepthTest, Equation, Operations, Rasterization, StencilTest, StencilValues,
    Values, Viewport,
};
use spirula_spec::ExecutionModel;

use crate::device::Device;
use crate::error::{Result, misuse, unsupported};
use crate::ffi::Given;
use crate::format;
use crate::handle::Handle;
use crate::image::choice;
use crate::pass::spans;
use crate::pipeline::{Code, Kind, Pipeline, Stage};

/// The state that a pipeline either fixes or leaves to commands.
#[derive(Clone, Copy, Default)]
pub struct Dynamic {
    pub viewport: vk::Viewport,
    pub scissor: vk::Rect2D,
    pub line_width: f32,
    pub depth_bias: DepthBias,
    pub blend_constants: [f32; 4],
    pub depth_bounds: [f32; 2],
    /// For the front and for the back, as are the next two.
    pub compare_masks: [u32; 2],
    pub write_masks: [u32; 2],
    pub references: [u32; 2],
}

/// Copies one piece of state from the second to the first.
type Take = fn(&mut Dynamic, &Dynamic);

const DYNAMIC: [(Which, Take); 9] = [
    (Which::VIEWPORT, |it, set| it.viewport = set.viewport),
    (Which::SCISSOR, |it, set| it.scissor = set.scissor),
    (Which::LINE_WIDTH, |it, set| it.line_width = set.line_width),
    (Which::DEPTH_BIAS, |it, set| it.depth_bias = set.depth_bias),
    (Which::BLEND_CONSTANTS, |it, set| {
        it.blend_constants = set.blend_constants
    }),
    (Which::DEPTH_BOUNDS, |it, set| {
        it.depth_bounds = set.depth_bounds
    }),
    (Which::STENCIL_COMPARE_MASK, |it, set| {
        it.compare_masks = set.compare_masks
    }),
    (Which::STENCIL_WRITE_MASK, |it, set| {
        it.write_masks = set.write_masks
    }),
    (Which::STENCIL_REFERENCE, |it, set| {
        it.references = set.references
    }),
];

pub fn set_faces(values: &mut [u32; 2], faces: vk::StencilFaceFlags, value: u32) {
    let both = values
        .iter_mut()
        .zip([vk::StencilFaceFlags::FRONT, vk::StencilFaceFlags::BACK]);
    both.filter(|(_, face)| faces.contains(*face))
        .for_each(|(old, _)| *old = value);
}

pub struct Compiled {
    pub pipeline: GraphicsPipeline,
}

/// `stages` has the vertex shader first.
pub fn compile(stages: &[Stage], options: &Options) -> Result<Compiled> {
    let vertex = stages[0].compile(options)?;
    let fragment = stages.get(1).map(|it| it.compile(options)).transpose()?;
    Ok(Compiled {
        pipeline: GraphicsPipeline::new(vertex, fragment)?,
    })
}

pub struct Graphics {
    pub code: Code<Compiled>,
    /// The `buffer` of each is its vertex binding.
    pub attributes: Vec<Attribute>,
    pub restarts: bool,
    pub blends: Vec<Blend>,
    rasterization: Rasterization,
    operations: Operations,
    has_depth_bias: bool,
    fixed: Dynamic,
    dynamic: Vec<Take>,
}

impl Graphics {
    /// A draw with all of its state, and nothing bound or attached.
    pub fn draw(&self, set: &Dynamic) -> Draw<'static> {
        let mut state = self.fixed;
        let mut draw = Draw::new(0..0, [0; 2]);
        self.dynamic.iter().for_each(|take| take(&mut state, set));
        let vk::Viewport {
            x,
            y,
            width,
            height,
            min_depth,
            max_depth,
        } = state.viewport;
        draw.rasterization = Rasterization {
            viewport: Viewport {
                origin: [x, y],
                size: [width, height],
                depths: [min_depth, max_depth],
            },
            scissor: spans(state.scissor),
            depth_bias: if self.has_depth_bias {
                state.depth_bias
            } else {
                DepthBias::default()
            },
            line_width: state.line_width,
            ..self.rasterization.clone()
        };
        let stencil = [0, 1].map(|face| StencilValues {
            reference: state.references[face] as u8,
            compare_mask: state.compare_masks[face] as u8,
            write_mask: state.write_masks[face] as u8,
        });
        draw.values = Values {
            depth_bounds: state.depth_bounds,
            stencil,
            blend_constants: state.blend_constants,
        };
        draw.operations = self.operations;
        draw
    }

    fn set_multisample(&mut self, info: &Given<vk::PipelineMultisampleStateCreateInfo>) {
        self.rasterization.samples = info.rasterization_samples.as_raw();
        self.rasterization.sample_mask = info.mask().first().copied().unwrap_or(u32::MAX);
        let shaded = info.min_sample_shading * self.rasterization.samples as f32;
        self.operations.sample_shading = info.sample_shading_enable != 0 && shaded > 1.0;
        self.operations.alpha_to_coverage = info.alpha_to_coverage_enable != 0;
        self.operations.alpha_to_one = info.alpha_to_one_enable != 0;
    }

    fn set_depth_stencil(&mut self, info: &vk::PipelineDepthStencilStateCreateInfo) -> Result {
        if info.depth_test_enable != 0 {
            let compare = choice(info.depth_compare_op.as_raw())?;
            let write = info.depth_write_enable != 0;
            self.operations.depth = Some(DepthTest { compare, write });
        }
        let test = |face: vk::StencilOpState| -> Result<_> {
            let [fail, depth_fail, pass] =
                [face.fail_op, face.depth_fail_op, face.pass_op].map(|op| choice(op.as_raw()));
            Ok(StencilTest {
                compare: choice(face.compare_op.as_raw())?,
                fail: fail?,
                depth_fail: depth_fail?,
                pass: pass?,
            })
        };
        if info.stencil_test_enable != 0 {
            self.operations.stencil = Some([test(info.front)?, test(info.back)?]);
        }
        self.operations.depth_bounds = info.depth_bounds_test_enable != 0;
        self.fixed.depth_bounds = [info.min_depth_bounds, info.max_depth_bounds];
        self.fixed.compare_masks = [info.front.compare_mask, info.back.compare_mask];
        self.fixed.write_masks = [info.front.write_mask, info.back.write_mask];
        self.fixed.references = [info.front.reference, info.back.reference];
        Ok(())
    }

    fn set_blend(&mut self, info: &Given<vk::PipelineColorBlendStateCreateInfo>) -> Result {
        let equation =
            |source: vk::BlendFactor, destination: vk::BlendFactor, op: vk::BlendOp| -> Result<_> {
                Ok(Equation {
                    source: choice(source.as_raw())?,
                    destination: choice(destination.as_raw())?,
                    op: choice(op.as_raw())?,
                })
            };
        for it in info.attachments() {
            let mut blend = Blend {
                equations: None,
                write_mask: it.color_write_mask.as_raw() as u8,
            };
            if it.blend_enable != 0 {
                blend.equations = Some([
                    equation(
                        it.src_color_blend_factor,
                        it.dst_color_blend_factor,
                        it.color_blend_op,
                    )?,
                    equation(
                        it.src_alpha_blend_factor,
                        it.dst_alpha_blend_factor,
                        it.alpha_blend_op,
                    )?,
                ]);
            }
            self.blends.push(blend);
        }
        self.operations.logic_op = (info.logic_op_enable != 0)
            .then(|| choice(info.logic_op.as_raw()))
            .transpose()?;
        self.fixed.blend_constants = info.blend_constants;
        Ok(())
    }
}

/// Where one input of a vertex shader comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Attribute {
    pub location: u32,
    pub format: spirula_image::Format,
    pub buffer: usize,
    pub offset: u64,
    pub stride: u32,
    pub per_instance: bool,
}

fn attributes(info: &Given<vk::PipelineVertexInputStateCreateInfo>) -> Result<Vec<Attribute>> {
    let attribute = |&vk::VertexInputAttributeDescription {
                         location,
                         binding,
                         format,
                         offset,
                     }| {
        let found = info.bindings().iter().find(|it| it.binding == binding);
        let found = found
            .ok_or_else(|| misuse(format!("the vertex binding {binding} is not described")))?;
        let stride = found.stride;
        let per_instance = found.input_rate == vk::VertexInputRate::INSTANCE;
        let format = format::get(format)?;
        let buffer = binding as usize;
        let offset = offset.into();
        Ok(Attribute {
            location,
            format,
            buffer,
            offset,
            stride,
            per_instance,
        })
    };
    info.attributes().iter().map(attribute).collect()
}

/// Whether a pipeline draws to any colour attachment, and to a depth or stencil attachment.
fn attachments(info: &Given<vk::GraphicsPipelineCreateInfo>) -> Result<[bool; 2]> {
    let Some(pass) = info.render_pass.optional()? else {
        return Ok(info
            .next::<vk::PipelineRenderingCreateInfo>()
            .map_or([false; 2], |it| {
                let formats = [it.depth_attachment_format, it.stencil_attachment_format];
                [
                    it.color_attachment_count > 0,
                    formats != [vk::Format::UNDEFINED; 2],
                ]
            }));
    };
    let subpass = pass
        .subpasses
        .get(info.subpass as usize)
        .ok_or_else(|| misuse("the render pass has no such subpass"))?;
    Ok([
        subpass.colors.iter().any(Option::is_some),
        subpass.depth_stencil.is_some(),
    ])
}

/// State that does not apply is not read, since its pointers may be anything.
pub fn create(device: &Device, info: &Given<vk::GraphicsPipelineCreateInfo>) -> Result<Pipeline> {
    let ([input], [assembly], [raster]) =
        (info.vertex_input(), info.assembly(), info.rasterization())
    else {
        return Err(misuse(
            "the pipeline lacks its vertex input, input assembly or rasterization state",
        ));
    };
    let discard = raster.rasterizer_discard_enable != 0;
    let mut stages = info
        .stages()
        .iter()
        .map(Stage::new)
        .collect::<Result<Vec<_>>>()?;
    stages.sort_by_key(|stage| stage.model != ExecutionModel::Vertex);
    if stages
        .first()
        .is_none_or(|stage| stage.model != ExecutionModel::Vertex)
    {
        return Err(misuse("the pipeline has no vertex shader"));
    }
    let dynamic = info.dynamic().first().map_or(&[][..], |it| it.states());
    let take = |which: &Which| {
        let row = DYNAMIC.iter().find(|row| row.0 == *which);
        row.map(|row| row.1)
            .ok_or_else(|| unsupported(format!("the dynamic state {which:?}")))
    };
    let depth_bias = DepthBias {
        constant: raster.depth_bias_constant_factor,
        slope: raster.depth_bias_slope_factor,
        clamp: raster.depth_bias_clamp,
    };
    let mut graphics = Graphics {
        code: Code::new(&device.options, |options| compile(&stages, options))?,
        attributes: attributes(input)?,
        restarts: assembly.primitive_restart_enable != 0,
        blends: Vec::new(),
        rasterization: Rasterization {
            topology: choice(assembly.topology.as_raw())?,
            discard,
            polygon_mode: choice(raster.polygon_mode.as_raw())?,
            cull_mode: choice(raster.cull_mode.as_raw() as i32)?,
            front_face: choice(raster.front_face.as_raw())?,
            depth_clamp: raster.depth_clamp_enable != 0,
            ..Rasterization::new([0; 2])
        },
        operations: Operations::default(),
        has_depth_bias: raster.depth_bias_enable != 0,
        fixed: Dynamic {
            line_width: raster.line_width,
            depth_bias,
            ..Dynamic::default()
        },
        dynamic: dynamic.iter().map(take).collect::<Result<_>>()?,
    };
    if !discard {
        for viewports in info.viewport() {
            if !dynamic.contains(&Which::VIEWPORT) {
                graphics.fixed.viewport =
                    viewports.viewports().first().copied().unwrap_or_default();
            }
            if !dynamic.contains(&Which::SCISSOR) {
                graphics.fixed.scissor = viewports.scissors().first().copied().unwrap_or_default();
            }
        }
        info.multisample()
            .iter()
            .for_each(|it| graphics.set_multisample(it));
        let [has_color, has_depth_stencil] = attachments(info)?;
        if has_depth_stencil {
            info.depth_stencil()
                .iter()
                .try_for_each(|it| graphics.set_depth_stencil(it))?;
        }
        if has_color {
            info.blend()
                .iter()
                .try_for_each(|it| graphics.set_blend(it))?;
        }
    }
    Ok(Pipeline::new(stages, Kind::Graphics(Box::new(graphics))))
}

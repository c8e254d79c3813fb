//! The fixed-function state of graphics pipelines, converted to what a [`Draw`] takes.

use ash::vk;
use spirula_device::Draw;
use spirula_image::Format;
use spirula_raster::{
    Blend, DepthBias, DepthTest, Equation, Operations, Rasterization, StencilTest, StencilValues,
    Values, Viewport,
};

use crate::error::{Result, misuse, unsupported};
use crate::ffi::Given;
use crate::format;
use crate::handle::Handle;
use crate::image::choice;
use crate::pass::rectangle;

/// A stencil number for the triangles that face each way.
#[derive(Clone, Copy, Default)]
pub struct PerFace {
    front: u32,
    back: u32,
}

impl PerFace {
    pub fn set(&mut self, faces: vk::StencilFaceFlags, value: u32) {
        if faces.contains(vk::StencilFaceFlags::FRONT) {
            self.front = value;
        }
        if faces.contains(vk::StencilFaceFlags::BACK) {
            self.back = value;
        }
    }
}

/// Copies one piece of state from what commands have set.
type Override = fn(&mut DynamicState, &DynamicState);

/// Declares each piece of dynamic state: Vulkan's name for it, its field and its type.
macro_rules! dynamic_state {
    ($($name:ident => $field:ident: $ty:ty,)*) => {
        /// The state that a pipeline either fixes or leaves to commands.
        #[derive(Clone, Copy, Default)]
        pub struct DynamicState {
            $(pub $field: $ty,)*
        }

        fn override_of(piece: vk::DynamicState) -> Result<Override> {
            match piece {
                $(vk::DynamicState::$name => Ok(|state, set| state.$field = set.$field),)*
                _ => Err(unsupported(format!("the dynamic state {piece:?}"))),
            }
        }
    };
}

dynamic_state! {
    VIEWPORT => viewport: vk::Viewport,
    SCISSOR => scissor: vk::Rect2D,
    LINE_WIDTH => line_width: f32,
    DEPTH_BIAS => depth_bias: DepthBias,
    BLEND_CONSTANTS => blend_constants: [f32; 4],
    DEPTH_BOUNDS => depth_bounds: [f32; 2],
    STENCIL_COMPARE_MASK => compare_masks: PerFace,
    STENCIL_WRITE_MASK => write_masks: PerFace,
    STENCIL_REFERENCE => references: PerFace,
}

/// Where an input of the vertex shader is within its vertex buffer.
pub struct VertexAttribute {
    pub location: u32,
    pub format: Format,
    pub binding: u32,
    pub offset: u32,
    pub stride: u32,
    pub per_instance: bool,
}

pub struct GraphicsState {
    pub attributes: Vec<VertexAttribute>,
    pub primitive_restart: bool,
    pub blends: Vec<Blend>,
    /// The fields that [`DynamicState`] also has are not used.
    rasterization: Rasterization,
    operations: Operations,
    has_depth_bias: bool,
    /// The pipeline's own values, and how to replace those that it leaves to commands.
    fixed: DynamicState,
    overrides: Vec<Override>,
}

impl GraphicsState {
    /// State that does not apply is not read, since its pointers may be anything.
    pub fn new(info: &Given<vk::GraphicsPipelineCreateInfo>) -> Result<Self> {
        let ([input], [assembly], [raster]) =
            (info.vertex_input(), info.assembly(), info.rasterization())
        else {
            return Err(misuse(
                "the pipeline lacks its vertex input, input assembly or rasterization state",
            ));
        };
        let dynamic = info
            .dynamic()
            .first()
            .map_or(&[][..], |dynamic| dynamic.states());
        let depth_bias = DepthBias {
            constant: raster.depth_bias_constant_factor,
            slope: raster.depth_bias_slope_factor,
            clamp: raster.depth_bias_clamp,
        };
        let mut state = Self {
            attributes: attributes(input)?,
            primitive_restart: assembly.primitive_restart_enable != vk::FALSE,
            blends: Vec::new(),
            rasterization: Rasterization {
                topology: choice(assembly.topology.as_raw())?,
                discard: raster.rasterizer_discard_enable != vk::FALSE,
                polygon_mode: choice(raster.polygon_mode.as_raw())?,
                cull_mode: choice(raster.cull_mode.as_raw().cast_signed())?,
                front_face: choice(raster.front_face.as_raw())?,
                depth_clamp: raster.depth_clamp_enable != vk::FALSE,
                ..Rasterization::new([0; 2])
            },
            operations: Operations::default(),
            has_depth_bias: raster.depth_bias_enable != vk::FALSE,
            fixed: DynamicState {
                line_width: raster.line_width,
                depth_bias,
                ..DynamicState::default()
            },
            overrides: dynamic
                .iter()
                .copied()
                .map(override_of)
                .collect::<Result<_>>()?,
        };
        if state.rasterization.discard {
            return Ok(state);
        }

        if let [viewport] = info.viewport() {
            state.read_viewport(viewport, dynamic);
        }
        if let [multisample] = info.multisample() {
            state.read_multisample(multisample);
        }
        let targets = Targets::of(info)?;
        if targets.has_depth_stencil
            && let [depth_stencil] = info.depth_stencil()
        {
            state.read_depth_stencil(depth_stencil)?;
        }
        if targets.has_color
            && let [blend] = info.blend()
        {
            state.read_blend(blend)?;
        }
        Ok(state)
    }

    /// A draw with this state and what commands have `set`, and with nothing bound or attached.
    pub fn draw(&self, set: &DynamicState) -> Draw<'static> {
        let mut state = self.fixed;
        for apply in &self.overrides {
            apply(&mut state, set);
        }
        let viewport = Viewport {
            origin: [state.viewport.x, state.viewport.y],
            size: [state.viewport.width, state.viewport.height],
            depths: [state.viewport.min_depth, state.viewport.max_depth],
        };
        let depth_bias = if self.has_depth_bias {
            state.depth_bias
        } else {
            DepthBias::default()
        };
        // A stencil value has 8 bits, so Vulkan uses only the low 8 of each number.
        let stencil = |face: fn(PerFace) -> u32| StencilValues {
            reference: face(state.references) as u8,
            compare_mask: face(state.compare_masks) as u8,
            write_mask: face(state.write_masks) as u8,
        };

        let mut draw = Draw::new(0..0, [0; 2]);
        draw.rasterization = Rasterization {
            viewport,
            scissor: rectangle(state.scissor),
            depth_bias,
            line_width: state.line_width,
            ..self.rasterization.clone()
        };
        draw.operations = self.operations;
        draw.values = Values {
            depth_bounds: state.depth_bounds,
            stencil: [stencil(|faces| faces.front), stencil(|faces| faces.back)],
            blend_constants: state.blend_constants,
        };
        draw
    }

    fn read_viewport(
        &mut self,
        info: &Given<vk::PipelineViewportStateCreateInfo>,
        dynamic: &[vk::DynamicState],
    ) {
        if !dynamic.contains(&vk::DynamicState::VIEWPORT) {
            self.fixed.viewport = info.viewports().first().copied().unwrap_or_default();
        }
        if !dynamic.contains(&vk::DynamicState::SCISSOR) {
            self.fixed.scissor = info.scissors().first().copied().unwrap_or_default();
        }
    }

    fn read_multisample(&mut self, info: &Given<vk::PipelineMultisampleStateCreateInfo>) {
        let samples = info.rasterization_samples.as_raw();
        let shaded_samples = info.min_sample_shading * samples as f32;
        self.rasterization.samples = samples;
        self.rasterization.sample_mask = info.mask().first().copied().unwrap_or(u32::MAX);
        self.operations.sample_shading =
            info.sample_shading_enable != vk::FALSE && shaded_samples > 1.0;
        self.operations.alpha_to_coverage = info.alpha_to_coverage_enable != vk::FALSE;
        self.operations.alpha_to_one = info.alpha_to_one_enable != vk::FALSE;
    }

    fn read_depth_stencil(&mut self, info: &vk::PipelineDepthStencilStateCreateInfo) -> Result {
        if info.depth_test_enable != vk::FALSE {
            self.operations.depth = Some(DepthTest {
                compare: choice(info.depth_compare_op.as_raw())?,
                write: info.depth_write_enable != vk::FALSE,
            });
        }
        if info.stencil_test_enable != vk::FALSE {
            self.operations.stencil = Some([stencil_test(info.front)?, stencil_test(info.back)?]);
        }
        let per_face = |number: fn(vk::StencilOpState) -> u32| PerFace {
            front: number(info.front),
            back: number(info.back),
        };
        self.operations.depth_bounds = info.depth_bounds_test_enable != vk::FALSE;
        self.fixed.depth_bounds = [info.min_depth_bounds, info.max_depth_bounds];
        self.fixed.compare_masks = per_face(|face| face.compare_mask);
        self.fixed.write_masks = per_face(|face| face.write_mask);
        self.fixed.references = per_face(|face| face.reference);
        Ok(())
    }

    fn read_blend(&mut self, info: &Given<vk::PipelineColorBlendStateCreateInfo>) -> Result {
        self.blends = info
            .attachments()
            .iter()
            .map(blend)
            .collect::<Result<_>>()?;
        if info.logic_op_enable != vk::FALSE {
            self.operations.logic_op = Some(choice(info.logic_op.as_raw())?);
        }
        self.fixed.blend_constants = info.blend_constants;
        Ok(())
    }
}

fn stencil_test(face: vk::StencilOpState) -> Result<StencilTest> {
    Ok(StencilTest {
        compare: choice(face.compare_op.as_raw())?,
        fail: choice(face.fail_op.as_raw())?,
        depth_fail: choice(face.depth_fail_op.as_raw())?,
        pass: choice(face.pass_op.as_raw())?,
    })
}

fn blend(state: &vk::PipelineColorBlendAttachmentState) -> Result<Blend> {
    let mut blend = Blend {
        equations: None,
        write_mask: state.color_write_mask.as_raw() as u8,
    };
    if state.blend_enable != vk::FALSE {
        let color = Equation {
            source: choice(state.src_color_blend_factor.as_raw())?,
            destination: choice(state.dst_color_blend_factor.as_raw())?,
            op: choice(state.color_blend_op.as_raw())?,
        };
        let alpha = Equation {
            source: choice(state.src_alpha_blend_factor.as_raw())?,
            destination: choice(state.dst_alpha_blend_factor.as_raw())?,
            op: choice(state.alpha_blend_op.as_raw())?,
        };
        blend.equations = Some([color, alpha]);
    }
    Ok(blend)
}

fn attributes(
    info: &Given<vk::PipelineVertexInputStateCreateInfo>,
) -> Result<Vec<VertexAttribute>> {
    let convert = |attribute: &vk::VertexInputAttributeDescription| {
        let number = attribute.binding;
        let binding = info
            .bindings()
            .iter()
            .find(|binding| binding.binding == number);
        let binding = binding
            .ok_or_else(|| misuse(format!("the vertex binding {number} is not described")))?;
        Ok(VertexAttribute {
            location: attribute.location,
            format: format::get(attribute.format)?,
            binding: number,
            offset: attribute.offset,
            stride: binding.stride,
            per_instance: binding.input_rate == vk::VertexInputRate::INSTANCE,
        })
    };
    info.attributes().iter().map(convert).collect()
}

/// The kinds of attachment that a pipeline draws to.
#[derive(Default)]
struct Targets {
    has_color: bool,
    has_depth_stencil: bool,
}

impl Targets {
    fn of(info: &Given<vk::GraphicsPipelineCreateInfo>) -> Result<Self> {
        if let Some(pass) = info.render_pass.optional()? {
            let subpass = pass.subpasses.get(info.subpass as usize);
            let subpass = subpass.ok_or_else(|| misuse("the render pass has no such subpass"))?;
            return Ok(Self {
                has_color: subpass.colors.iter().any(Option::is_some),
                has_depth_stencil: subpass.depth.is_some(),
            });
        }
        let Some(rendering) = info.next::<vk::PipelineRenderingCreateInfo>() else {
            return Ok(Self::default());
        };
        Ok(Self {
            has_color: rendering.color_attachment_count > 0,
            has_depth_stencil: rendering.depth_attachment_format != vk::Format::UNDEFINED
                || rendering.stencil_attachment_format != vk::Format::UNDEFINED,
        })
    }
}

//! A short way to describe a graphics pipeline and to draw with it.

use ash::vk::{self, Format, ImageAspectFlags as Aspects, SampleCountFlags as Samples};

use crate::gpu::{Binding, GENERAL, Gpu, Image, Program, aspects, image_2d};

/// A vertex shader's statement that makes a triangle over the whole picture, from three vertices.
pub const COVER: &str = "gl_Position = vec4(gl_VertexIndex % 3 == 1 ? 3 : -1,
    gl_VertexIndex % 3 == 2 ? 3 : -1, 0.5, 1);";
/// A fragment shader whose colour is 1.
pub const WRITES_ONE: &str = "layout(location = 0) out float color; void main() { color = 1; }";

pub fn rectangle(x: i32, y: i32, width: u32, height: u32) -> vk::Rect2D {
    vk::Rect2D {
        offset: vk::Offset2D { x, y },
        extent: vk::Extent2D { width, height },
    }
}

#[derive(Clone, Copy)]
pub struct ColorTarget {
    pub format: Format,
    pub blend: vk::PipelineColorBlendAttachmentState,
}

impl ColorTarget {
    /// An attachment whose colours are replaced.
    pub fn new(format: Format) -> Self {
        let blend = vk::PipelineColorBlendAttachmentState::default()
            .color_write_mask(vk::ColorComponentFlags::RGBA);
        Self { format, blend }
    }

    /// The same attachment, whose colours are added after they are multiplied by these factors.
    pub fn blended(mut self, source: vk::BlendFactor, destination: vk::BlendFactor) -> Self {
        self.blend = self
            .blend
            .blend_enable(true)
            .src_color_blend_factor(source)
            .dst_color_blend_factor(destination)
            .src_alpha_blend_factor(source)
            .dst_alpha_blend_factor(destination);
        self
    }
}

pub fn floats() -> ColorTarget {
    ColorTarget::new(Format::R32_SFLOAT)
}

/// A graphics pipeline and its attachments. By default it draws triangles to 4 x 1 floats.
#[derive(Clone)]
pub struct Scene {
    pub vertex: String,
    pub fragment: Option<String>,
    pub bindings: Vec<Binding>,
    pub inputs: Vec<vk::VertexInputBindingDescription>,
    pub attributes: Vec<vk::VertexInputAttributeDescription>,
    pub assembly: vk::PipelineInputAssemblyStateCreateInfo<'static>,
    pub size: [u32; 2],
    pub raster: vk::PipelineRasterizationStateCreateInfo<'static>,
    pub multisample: vk::PipelineMultisampleStateCreateInfo<'static>,
    pub tests: vk::PipelineDepthStencilStateCreateInfo<'static>,
    pub colors: Vec<ColorTarget>,
    pub logic_op: Option<vk::LogicOp>,
    /// The format of the depth and stencil attachment, which is undefined if there is none.
    pub depth: Format,
    pub dynamic: Vec<vk::DynamicState>,
    /// It is null for dynamic rendering.
    pub render_pass: vk::RenderPass,
    pub subpass: u32,
    pub view_mask: u32,
}

/// What a scene was drawn to, with multisampled attachments resolved.
pub struct Picture {
    pub colors: Vec<Image>,
    pub depth: Option<Image>,
}

/// An attachment of dynamic rendering, and the image that has its result.
#[derive(Clone, Copy)]
struct Attachment {
    info: vk::RenderingAttachmentInfo<'static>,
    result: Image,
}

impl Scene {
    pub fn new(vertex: &str, fragment: &str) -> Self {
        Self {
            vertex: vertex.into(),
            fragment: Some(fragment.into()),
            bindings: Vec::new(),
            inputs: Vec::new(),
            attributes: Vec::new(),
            assembly: vk::PipelineInputAssemblyStateCreateInfo::default()
                .topology(vk::PrimitiveTopology::TRIANGLE_LIST),
            size: [4, 1],
            raster: vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0),
            multisample: vk::PipelineMultisampleStateCreateInfo::default()
                .rasterization_samples(Samples::TYPE_1),
            tests: Default::default(),
            colors: vec![floats()],
            logic_op: None,
            depth: Format::UNDEFINED,
            dynamic: Vec::new(),
            render_pass: vk::RenderPass::null(),
            subpass: 0,
            view_mask: 0,
        }
    }

    /// Three vertices cover the picture.
    pub fn covering(fragment: &str) -> Self {
        Self::new(&format!("void main() {{ {COVER} }}"), fragment)
    }

    /// The same with no fragment shader and no colours.
    pub fn depth_only(format: Format) -> Self {
        Self {
            fragment: None,
            colors: Vec::new(),
            ..Self::covering("").with_depth_test(format)
        }
    }

    /// Points, which `statements` put at the pixel `x` of a row of four, with the colour `value`.
    pub fn points(declarations: &str, statements: &str) -> Self {
        let vertex = format!(
            "{declarations} layout(location = 0) flat out float value;
            void main() {{
                float x; gl_PointSize = 1; {statements}
                gl_Position = vec4((x + 0.5) / 2 - 1, 0, 0.5, 1);
            }}"
        );
        let fragment = "layout(location = 0) flat in float value;
            layout(location = 0) out float color;
            void main() { color = value; }";
        let mut scene = Self::new(&vertex, fragment);
        scene.assembly.topology = vk::PrimitiveTopology::POINT_LIST;
        scene
    }

    /// Adds a depth attachment, which keeps what is nearest.
    pub fn with_depth_test(mut self, format: Format) -> Self {
        self.depth = format;
        self.tests = self
            .tests
            .depth_test_enable(true)
            .depth_write_enable(true)
            .depth_compare_op(vk::CompareOp::LESS);
        self
    }

    /// Tests the stencil alike for both faces.
    pub fn with_stencil_test(mut self, face: vk::StencilOpState) -> Self {
        self.tests = self.tests.stencil_test_enable(true).front(face).back(face);
        self
    }

    /// The format of its depth and stencil attachment, if that has an aspect.
    fn format_with(&self, aspect: Aspects) -> Option<Format> {
        aspects(self.depth).contains(aspect).then_some(self.depth)
    }

    pub fn area(&self) -> vk::Rect2D {
        rectangle(0, 0, self.size[0], self.size[1])
    }

    pub unsafe fn program(&self, gpu: &Gpu) -> Program {
        // The stages may come in any order, so the driver is given the vertex shader last.
        let mut stages = Vec::new();
        if let Some(fragment) = &self.fragment {
            stages.push(gpu.glsl_stage(vk::ShaderStageFlags::FRAGMENT, fragment));
        }
        stages.push(gpu.glsl_stage(vk::ShaderStageFlags::VERTEX, &self.vertex));
        let (set_layout, set) = gpu.set(&self.bindings);
        let layout = gpu.layout(&[set_layout]);

        let input = vk::PipelineVertexInputStateCreateInfo::default()
            .vertex_binding_descriptions(&self.inputs)
            .vertex_attribute_descriptions(&self.attributes);
        let [width, height] = self.size.map(|size| size as f32);
        let viewports = [vk::Viewport::default()
            .width(width)
            .height(height)
            .max_depth(1.0)];
        let scissors = [self.area()];
        let viewport = vk::PipelineViewportStateCreateInfo::default()
            .viewports(&viewports)
            .scissors(&scissors);
        let blends: Vec<_> = self.colors.iter().map(|color| color.blend).collect();
        let blend = vk::PipelineColorBlendStateCreateInfo::default()
            .attachments(&blends)
            .logic_op_enable(self.logic_op.is_some())
            .logic_op(self.logic_op.unwrap_or_default());
        let dynamic = vk::PipelineDynamicStateCreateInfo::default().dynamic_states(&self.dynamic);
        let formats: Vec<_> = self.colors.iter().map(|color| color.format).collect();
        let mut rendering = vk::PipelineRenderingCreateInfo::default()
            .color_attachment_formats(&formats)
            .depth_attachment_format(self.format_with(Aspects::DEPTH).unwrap_or_default())
            .stencil_attachment_format(self.format_with(Aspects::STENCIL).unwrap_or_default())
            .view_mask(self.view_mask);
        let info = vk::GraphicsPipelineCreateInfo::default()
            .stages(&stages)
            .vertex_input_state(&input)
            .input_assembly_state(&self.assembly)
            .viewport_state(&viewport)
            .rasterization_state(&self.raster)
            .multisample_state(&self.multisample)
            .depth_stencil_state(&self.tests)
            .color_blend_state(&blend)
            .dynamic_state(&dynamic)
            .layout(layout)
            .render_pass(self.render_pass)
            .subpass(self.subpass)
            .push_next(&mut rendering);
        let pipelines = gpu.create_graphics_pipelines(vk::PipelineCache::null(), &[info], None);
        let pipeline = pipelines.unwrap()[0];
        gpu.at_end(move |device| device.destroy_pipeline(pipeline, None));
        Program {
            pipeline,
            point: vk::PipelineBindPoint::GRAPHICS,
            layout,
            set,
        }
    }

    /// An attachment that is cleared, and resolved if it has several samples.
    unsafe fn attachment(&self, gpu: &Gpu, format: Format, clear: vk::ClearValue) -> Attachment {
        let samples = self.multisample.rasterization_samples;
        let layers = self
            .view_mask
            .checked_ilog2()
            .map_or(1, |last_view| last_view + 1);
        let single_sampled = image_2d(format, self.size).array_layers(layers);
        let image = gpu.image(single_sampled.samples(samples));
        let info = vk::RenderingAttachmentInfo::default()
            .image_view(gpu.view(image))
            .image_layout(GENERAL)
            .load_op(vk::AttachmentLoadOp::CLEAR)
            .clear_value(clear);
        if samples == Samples::TYPE_1 {
            return Attachment {
                info,
                result: image,
            };
        }
        let result = gpu.image(single_sampled);
        let mode = match aspects(format) {
            Aspects::COLOR => vk::ResolveModeFlags::AVERAGE,
            _ => vk::ResolveModeFlags::SAMPLE_ZERO,
        };
        let info = info
            .resolve_mode(mode)
            .resolve_image_view(gpu.view(result))
            .resolve_image_layout(GENERAL);
        Attachment { info, result }
    }

    /// Draws by dynamic rendering, over colours of 0, a depth of 0.75 and a stencil of 1.
    pub unsafe fn draw_with(&self, gpu: &Gpu, record: impl FnOnce(vk::CommandBuffer)) -> Picture {
        let program = self.program(gpu);
        let attach_color =
            |color: &ColorTarget| self.attachment(gpu, color.format, Default::default());
        let colors: Vec<Attachment> = self.colors.iter().map(attach_color).collect();
        let depth_stencil = vk::ClearDepthStencilValue {
            depth: 0.75,
            stencil: 1,
        };
        let has_depth = self.depth != Format::UNDEFINED;
        let depth =
            has_depth.then(|| self.attachment(gpu, self.depth, vk::ClearValue { depth_stencil }));

        let color_infos: Vec<_> = colors.iter().map(|color| color.info).collect();
        let [depth_info, stencil_info] = [Aspects::DEPTH, Aspects::STENCIL].map(|aspect| {
            let attachment = self.format_with(aspect).and(depth);
            attachment
                .map(|attachment| attachment.info)
                .unwrap_or_default()
        });
        let info = vk::RenderingInfo::default()
            .render_area(self.area())
            .layer_count(1)
            .view_mask(self.view_mask)
            .color_attachments(&color_infos)
            .depth_attachment(&depth_info)
            .stencil_attachment(&stencil_info);
        let rendering = ash::khr::dynamic_rendering::Device::new(&gpu.instance, gpu);
        gpu.run(|commands| {
            rendering.cmd_begin_rendering(commands, &info);
            program.bind(gpu, commands);
            record(commands);
            rendering.cmd_end_rendering(commands);
        });
        Picture {
            colors: colors.iter().map(|color| color.result).collect(),
            depth: depth.map(|depth| depth.result),
        }
    }

    /// The same, for one draw of so many vertices.
    pub unsafe fn draw(&self, gpu: &Gpu, vertices: u32) -> Picture {
        self.draw_with(gpu, |commands| gpu.cmd_draw(commands, vertices, 1, 0, 0))
    }

    /// The first attachment, after `record`.
    pub unsafe fn floats_after(
        &self,
        gpu: &Gpu,
        record: impl FnOnce(vk::CommandBuffer),
    ) -> Vec<f32> {
        gpu.read(self.draw_with(gpu, record).colors[0])
    }

    /// The same, after a draw of so many vertices.
    pub unsafe fn floats(&self, gpu: &Gpu, vertices: u32) -> Vec<f32> {
        gpu.read(self.draw(gpu, vertices).colors[0])
    }
}

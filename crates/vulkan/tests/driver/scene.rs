//! Short ways to make images and to draw.

use ash::vk::{self, Format, ImageAspectFlags as Aspects, ImageLayout, ImageUsageFlags as Usage};
use bytemuck::Pod;

use crate::gpu::{Binding, Gpu, Program};
use crate::make;

/// A vertex shader's statement that makes a triangle over the whole picture, from three vertices.
pub const COVER: &str = "gl_Position = vec4(gl_VertexIndex % 3 == 1 ? 3 : -1, gl_VertexIndex % 3 == 2 ? 3 : -1, 0.5, 1);";
pub const ONE: &str = "layout(location = 0) out float color; void main() { color = 1; }";

/// An image in the general layout.
#[derive(Clone, Copy)]
pub struct Image {
    pub handle: vk::Image,
    pub info: vk::ImageCreateInfo<'static>,
}

/// A 2D image, which is for every use that its format has unless it is given some.
pub fn flat(format: Format, [width, height]: [u32; 2]) -> vk::ImageCreateInfo<'static> {
    let info = vk::ImageCreateInfo::default()
        .image_type(vk::ImageType::TYPE_2D)
        .format(format)
        .mip_levels(1);
    info.extent(vk::Extent3D {
        width,
        height,
        depth: 1,
    })
    .array_layers(1)
    .samples(vk::SampleCountFlags::TYPE_1)
}

pub fn rectangle(x: i32, y: i32, width: u32, height: u32) -> vk::Rect2D {
    vk::Rect2D {
        offset: vk::Offset2D { x, y },
        extent: vk::Extent2D { width, height },
    }
}

pub fn aspects(format: Format) -> Aspects {
    match format {
        Format::D16_UNORM | Format::X8_D24_UNORM_PACK32 | Format::D32_SFLOAT => Aspects::DEPTH,
        Format::D16_UNORM_S8_UINT | Format::D24_UNORM_S8_UINT | Format::D32_SFLOAT_S8_UINT => {
            Aspects::DEPTH | Aspects::STENCIL
        }
        Format::S8_UINT => Aspects::STENCIL,
        _ => Aspects::COLOR,
    }
}

impl Image {
    pub fn range(self) -> vk::ImageSubresourceRange {
        let range = vk::ImageSubresourceRange::default().aspect_mask(aspects(self.info.format));
        range
            .level_count(vk::REMAINING_MIP_LEVELS)
            .layer_count(vk::REMAINING_ARRAY_LAYERS)
    }

    pub fn level(self, level: u32) -> vk::ImageSubresourceLayers {
        let layers = vk::ImageSubresourceLayers::default().aspect_mask(aspects(self.info.format));
        layers.mip_level(level).layer_count(self.info.array_layers)
    }

    /// All of a level.
    pub fn region(self, level: u32) -> vk::BufferImageCopy {
        let vk::Extent3D {
            width,
            height,
            depth,
        } = self.info.extent;
        let [width, height, depth] = [width, height, depth].map(|size| (size >> level).max(1));
        vk::BufferImageCopy::default()
            .image_subresource(self.level(level))
            .image_extent(vk::Extent3D {
                width,
                height,
                depth,
            })
    }

    pub fn view_info(self, kind: vk::ImageViewType) -> vk::ImageViewCreateInfo<'static> {
        vk::ImageViewCreateInfo::default()
            .image(self.handle)
            .view_type(kind)
            .format(self.info.format)
            .subresource_range(self.range())
    }
}

impl Gpu {
    pub unsafe fn image(&self, mut info: vk::ImageCreateInfo<'static>) -> Image {
        use vk::FormatFeatureFlags as Can;
        if info.usage.is_empty() {
            let can = self
                .instance
                .get_physical_device_format_properties(self.physical, info.format)
                .optimal_tiling_features;
            let uses = [
                (
                    can.contains(Can::COLOR_ATTACHMENT),
                    Usage::COLOR_ATTACHMENT | Usage::INPUT_ATTACHMENT,
                ),
                (
                    can.contains(Can::DEPTH_STENCIL_ATTACHMENT),
                    Usage::DEPTH_STENCIL_ATTACHMENT,
                ),
                (
                    can.contains(Can::STORAGE_IMAGE)
                        && info.samples == vk::SampleCountFlags::TYPE_1,
                    Usage::STORAGE,
                ),
            ];
            let usual = Usage::TRANSFER_SRC | Usage::TRANSFER_DST | Usage::SAMPLED;
            info.usage = uses
                .iter()
                .filter(|it| it.0)
                .fold(usual, |all, it| all | it.1);
        }
        let image = Image {
            handle: make!(self, create_image, destroy_image, info),
            info,
        };
        self.bind_image_memory(
            image.handle,
            self.memory(self.get_image_memory_requirements(image.handle).size),
            0,
        )
        .unwrap();
        self.make_general(image);
        image
    }

    pub unsafe fn make_general(&self, image: Image) {
        let barrier = vk::ImageMemoryBarrier::default()
            .image(image.handle)
            .subresource_range(image.range());
        let all = vk::PipelineStageFlags::ALL_COMMANDS;
        let barriers = [barrier.new_layout(ImageLayout::GENERAL)];
        self.run(|commands| {
            self.cmd_pipeline_barrier(commands, all, all, Default::default(), &[], &[], &barriers)
        });
    }

    pub unsafe fn view_as(&self, info: vk::ImageViewCreateInfo<'_>) -> vk::ImageView {
        make!(self, create_image_view, destroy_image_view, info)
    }

    pub unsafe fn view(&self, image: Image) -> vk::ImageView {
        let is_array = image.info.array_layers > 1;
        self.view_as(image.view_info(if is_array {
            vk::ImageViewType::TYPE_2D_ARRAY
        } else {
            vk::ImageViewType::TYPE_2D
        }))
    }

    pub unsafe fn sampler(&self, info: vk::SamplerCreateInfo<'_>) -> vk::Sampler {
        make!(self, create_sampler, destroy_sampler, info)
    }

    pub unsafe fn upload<T: Pod>(&self, image: Image, region: vk::BufferImageCopy, data: &[T]) {
        let buffer = self.buffer(data).handle;
        self.run(|commands| {
            self.cmd_copy_buffer_to_image(
                commands,
                buffer,
                image.handle,
                ImageLayout::GENERAL,
                &[region],
            )
        });
    }

    pub unsafe fn filled<T: Pod>(&self, info: vk::ImageCreateInfo<'static>, data: &[T]) -> Image {
        let image = self.image(info);
        self.upload(image, image.region(0), data);
        image
    }

    /// `T` is a texel.
    pub unsafe fn download<T: Pod>(&self, image: Image, region: vk::BufferImageCopy) -> Vec<T> {
        let vk::Extent3D {
            width,
            height,
            depth,
        } = region.image_extent;
        let buffer = self.zeros(
            u64::from(width * height * depth * region.image_subresource.layer_count)
                * size_of::<T>() as u64,
        );
        self.run(|commands| {
            self.cmd_copy_image_to_buffer(
                commands,
                image.handle,
                ImageLayout::GENERAL,
                buffer.handle,
                &[region],
            )
        });
        buffer.get().to_vec()
    }

    pub unsafe fn read<T: Pod>(&self, image: Image) -> Vec<T> {
        self.download(image, image.region(0))
    }

    pub unsafe fn read_aspect<T: Pod>(&self, image: Image, aspect: Aspects) -> Vec<T> {
        self.download(
            image,
            image
                .region(0)
                .image_subresource(image.level(0).aspect_mask(aspect)),
        )
    }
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
    pub colors: Vec<(Format, vk::PipelineColorBlendAttachmentState)>,
    pub logic_op: Option<vk::LogicOp>,
    pub depth: Format,
    pub dynamic: Vec<vk::DynamicState>,
    /// The render pass and the subpass, if it has one.
    pub pass: (vk::RenderPass, u32),
    pub view_mask: u32,
}

pub fn replace() -> vk::PipelineColorBlendAttachmentState {
    vk::PipelineColorBlendAttachmentState::default().color_write_mask(vk::ColorComponentFlags::RGBA)
}

pub fn blend(
    source: vk::BlendFactor,
    destination: vk::BlendFactor,
) -> vk::PipelineColorBlendAttachmentState {
    let color = replace()
        .blend_enable(true)
        .src_color_blend_factor(source)
        .dst_color_blend_factor(destination);
    color
        .src_alpha_blend_factor(source)
        .dst_alpha_blend_factor(destination)
}

/// What a scene was drawn to. Multisampled colours have been resolved.
pub struct Picture {
    pub colors: Vec<Image>,
    pub depth: Option<Image>,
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
                .rasterization_samples(vk::SampleCountFlags::TYPE_1),
            tests: Default::default(),
            colors: vec![(Format::R32_SFLOAT, replace())],
            logic_op: None,
            depth: Format::UNDEFINED,
            dynamic: Vec::new(),
            pass: Default::default(),
            view_mask: 0,
        }
    }

    /// Three vertices cover the picture.
    pub fn covering(fragment: &str) -> Self {
        Self::new(&format!("void main() {{ {COVER} }}"), fragment)
    }

    /// Points, which `statements` put at the pixel `x` of a row of four, with the colour `value`.
    pub fn points(declarations: &str, statements: &str) -> Self {
        let vertex = format!(
            "{declarations} layout(location = 0) flat out float value;
            void main() {{ float x; gl_PointSize = 1; {statements} gl_Position = vec4((x + 0.5) / 2 - 1, 0, 0.5, 1); }}"
        );
        let fragment = "layout(location = 0) flat in float value; layout(location = 0) out float color; void main() { color = value; }";
        let mut scene = Self::new(&vertex, fragment);
        scene.assembly.topology = vk::PrimitiveTopology::POINT_LIST;
        scene
    }

    fn formats(&self) -> [Format; 2] {
        [Aspects::DEPTH, Aspects::STENCIL].map(|it| {
            if aspects(self.depth).contains(it) {
                self.depth
            } else {
                Format::UNDEFINED
            }
        })
    }

    pub fn area(&self) -> vk::Rect2D {
        rectangle(0, 0, self.size[0], self.size[1])
    }

    pub unsafe fn program(&self, gpu: &Gpu) -> Program {
        let stage = |stage, module| {
            vk::PipelineShaderStageCreateInfo::default()
                .stage(stage)
                .module(module)
                .name(c"main")
        };
        let mut stages = Vec::from_iter(
            self.fragment
                .iter()
                .map(|it| stage(vk::ShaderStageFlags::FRAGMENT, gpu.shader("frag", it))),
        );
        stages.push(stage(
            vk::ShaderStageFlags::VERTEX,
            gpu.shader("vert", &self.vertex),
        ));
        let (set_layout, set) = gpu.set(&self.bindings);
        let layout = gpu.layout(&[set_layout]);
        let [width, height] = self.size.map(|size| size as f32);
        let input = vk::PipelineVertexInputStateCreateInfo::default()
            .vertex_binding_descriptions(&self.inputs);
        let input = input.vertex_attribute_descriptions(&self.attributes);
        let viewports = [vk::Viewport {
            width,
            height,
            max_depth: 1.0,
            ..Default::default()
        }];
        let scissors = [self.area()];
        let viewport = vk::PipelineViewportStateCreateInfo::default()
            .viewports(&viewports)
            .scissors(&scissors);
        let (formats, blends): (Vec<_>, Vec<_>) = self.colors.iter().copied().unzip();
        let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&blends);
        let blend = blend
            .logic_op_enable(self.logic_op.is_some())
            .logic_op(self.logic_op.unwrap_or_default());
        let dynamic = vk::PipelineDynamicStateCreateInfo::default().dynamic_states(&self.dynamic);
        let mut rendering = vk::PipelineRenderingCreateInfo::default()
            .color_attachment_formats(&formats)
            .view_mask(self.view_mask);
        [
            rendering.depth_attachment_format,
            rendering.stencil_attachment_format,
        ] = self.formats();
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
            .render_pass(self.pass.0)
            .subpass(self.pass.1)
            .push_next(&mut rendering);
        let pipeline = gpu
            .create_graphics_pipelines(vk::PipelineCache::null(), &[info], None)
            .unwrap()[0];
        gpu.at_end(move |device| device.destroy_pipeline(pipeline, None));
        Program {
            pipeline,
            point: vk::PipelineBindPoint::GRAPHICS,
            layout,
            set,
        }
    }

    /// Draws by dynamic rendering, over colours of 0, a depth of 0.75 and a stencil of 1.
    pub unsafe fn draw(&self, gpu: &Gpu, record: impl FnOnce(vk::CommandBuffer)) -> Picture {
        let program = self.program(gpu);
        let samples = self.multisample.rasterization_samples;
        let attach = |format: Format, clear: vk::ClearValue| {
            let info = flat(format, self.size)
                .array_layers((u32::BITS - self.view_mask.leading_zeros()).max(1));
            let image = gpu.image(info.samples(samples));
            let attachment = vk::RenderingAttachmentInfo::default()
                .image_view(gpu.view(image))
                .image_layout(ImageLayout::GENERAL);
            let attachment = attachment
                .load_op(vk::AttachmentLoadOp::CLEAR)
                .clear_value(clear);
            if samples == vk::SampleCountFlags::TYPE_1 {
                return (image, attachment);
            }
            let resolved = gpu.image(info);
            let is_averaged = aspects(format) == Aspects::COLOR && format != Format::R32_UINT;
            let mode = if is_averaged {
                vk::ResolveModeFlags::AVERAGE
            } else {
                vk::ResolveModeFlags::SAMPLE_ZERO
            };
            (
                resolved,
                attachment
                    .resolve_mode(mode)
                    .resolve_image_view(gpu.view(resolved))
                    .resolve_image_layout(ImageLayout::GENERAL),
            )
        };
        let (colors, attachments): (Vec<_>, Vec<_>) = self
            .colors
            .iter()
            .map(|it| attach(it.0, Default::default()))
            .unzip();
        let clear = vk::ClearValue {
            depth_stencil: vk::ClearDepthStencilValue {
                depth: 0.75,
                stencil: 1,
            },
        };
        let depth = (self.depth != Format::UNDEFINED).then(|| attach(self.depth, clear));
        let [with_depth, with_stencil] = self.formats().map(|it| {
            depth
                .filter(|_| it == self.depth)
                .map(|it| it.1)
                .unwrap_or_default()
        });
        let info = vk::RenderingInfo::default()
            .render_area(self.area())
            .layer_count(1)
            .view_mask(self.view_mask);
        let info = info
            .color_attachments(&attachments)
            .depth_attachment(&with_depth)
            .stencil_attachment(&with_stencil);
        let rendering = ash::khr::dynamic_rendering::Device::new(&gpu.instance, gpu);
        gpu.run(|commands| {
            rendering.cmd_begin_rendering(commands, &info);
            program.bind(gpu, commands);
            record(commands);
            rendering.cmd_end_rendering(commands);
        });
        Picture {
            colors,
            depth: depth.map(|it| it.0),
        }
    }

    /// The first attachment, after `record`.
    pub unsafe fn floats_after(
        &self,
        gpu: &Gpu,
        record: impl FnOnce(vk::CommandBuffer),
    ) -> Vec<f32> {
        gpu.read(self.draw(gpu, record).colors[0])
    }

    /// The same, after a draw of so many vertices.
    pub unsafe fn floats(&self, gpu: &Gpu, vertices: u32) -> Vec<f32> {
        self.floats_after(gpu, |commands| gpu.cmd_draw(commands, vertices, 1, 0, 0))
    }
}

//! Render passes, dynamic rendering, resolves and occlusion queries.

use ash::vk::{
    self, AttachmentLoadOp as LoadOp, DescriptorType, Format, ImageAspectFlags as Aspects,
    SampleCountFlags as Samples,
};

use crate::case::Case;
use crate::gpu::{Binding, GENERAL, Gpu, Image, extent, image_2d, make, offset};
use crate::scene::{COVER, Scene, WRITES_ONE, floats, rectangle};

pub const CASES: &[Case] = &[
    Case::new("subpasses_and_input_attachments", subpasses).with_limits(
        "max_color_attachments max_fragment_output_attachments
        max_per_stage_descriptor_input_attachments max_descriptor_set_input_attachments",
    ),
    Case::new("secondaries_in_an_imageless_pass_with_a_query", secondaries).with_features(
        "imageless_framebuffer separate_depth_stencil_layouts inherited_queries
        occlusion_query_precise",
    ),
    Case::new("multiview", multiview).with_features("multiview"),
    Case::new("suspended_rendering_and_cleared_layers", suspended)
        .with_features("dynamic_rendering")
        .with_limits("max_framebuffer_layers"),
    Case::new(
        "multisampled_images_are_resolved_and_read",
        multisampled_images,
    )
    .with_limits(
        "sampled_image_color_sample_counts sampled_image_integer_sample_counts
        sampled_image_depth_sample_counts sampled_image_stencil_sample_counts
        storage_image_sample_counts",
    ),
];

fn color(value: f32) -> vk::ClearValue {
    let color = vk::ClearColorValue {
        float32: [value; 4],
    };
    vk::ClearValue { color }
}

/// A pass that clears all of `images`. Its first subpass draws to all but the last two. Its second
/// reads those, draws to the next, and resolves that to the last.
unsafe fn two_subpasses(gpu: &Gpu, images: &[Image]) -> vk::RenderPass {
    let mut attachments = Vec::new();
    let mut references = Vec::new();
    for (attachment, image) in (0..).zip(images) {
        let description = vk::AttachmentDescription::default()
            .format(image.info.format)
            .samples(image.info.samples)
            .load_op(LoadOp::CLEAR)
            .initial_layout(GENERAL)
            .final_layout(GENERAL);
        attachments.push(description);
        references.push(vk::AttachmentReference {
            attachment,
            layout: GENERAL,
        });
    }
    let (inputs, outputs) = references.split_at(images.len() - 2);
    let subpasses = [
        vk::SubpassDescription::default().color_attachments(inputs),
        vk::SubpassDescription::default()
            .input_attachments(inputs)
            .color_attachments(&outputs[..1])
            .resolve_attachments(&outputs[1..]),
    ];
    let dependencies = [vk::SubpassDependency::default()
        .dst_subpass(1)
        .src_stage_mask(vk::PipelineStageFlags::COLOR_ATTACHMENT_OUTPUT)
        .src_access_mask(vk::AccessFlags::COLOR_ATTACHMENT_WRITE)
        .dst_stage_mask(vk::PipelineStageFlags::FRAGMENT_SHADER)
        .dst_access_mask(vk::AccessFlags::INPUT_ATTACHMENT_READ)];
    let info = vk::RenderPassCreateInfo::default()
        .attachments(&attachments)
        .subpasses(&subpasses)
        .dependencies(&dependencies);
    make!(gpu, create_render_pass, destroy_render_pass, info)
}

/// A scene that adds up its input attachments.
fn sum_of_inputs(views: &[vk::ImageView]) -> Scene {
    let mut declarations = String::new();
    let mut sum = String::from("0");
    for index in 0..views.len() {
        declarations += &format!("layout(binding = {index}, input_attachment_index = {index})");
        declarations += &format!(" uniform subpassInput input{index};");
        sum += &format!(" + subpassLoad(input{index}).x");
    }
    let glsl =
        format!("{declarations} layout(location = 0) out float c; void main() {{ c = {sum}; }}");
    let mut scene = Scene::covering(&glsl);
    let input = |&view| Binding::images(DescriptorType::INPUT_ATTACHMENT, &[view]);
    scene.bindings = views.iter().map(input).collect();
    scene
}

/// The first pixel is outside the render area, and the second is only cleared.
unsafe fn subpasses(gpu: &Gpu) {
    let count = gpu.limits.max_color_attachments;
    assert_eq!(gpu.limits.max_fragment_output_attachments, count);
    assert_eq!(gpu.limits.max_per_stage_descriptor_input_attachments, count);
    assert_eq!(gpu.limits.max_descriptor_set_input_attachments, count);
    let row = image_2d(Format::R32_SFLOAT, [4, 1]);
    let result = gpu.filled(row, &[-1f32; 4]);
    let mut images: Vec<Image> = (0..count).map(|_| gpu.image(row)).collect();
    images.extend([gpu.image(row.samples(Samples::TYPE_4)), result]);
    let views: Vec<_> = images.iter().map(|&image| gpu.view(image)).collect();
    let pass = two_subpasses(gpu, &images);
    let info = vk::FramebufferCreateInfo::default()
        .render_pass(pass)
        .attachments(&views)
        .width(4)
        .height(1)
        .layers(1);
    let framebuffer = make!(gpu, create_framebuffer, destroy_framebuffer, info);

    let mut writer = Scene::covering(&format!(
        "layout(location = 0) out float c[{count}];
        void main() {{
            if (gl_FragCoord.x < 2) discard;
            for (int n = 0; n < {count}; n++) c[n] = gl_FragCoord.x * n;
        }}"
    ));
    writer.render_pass = pass;
    writer.colors = vec![floats(); count as usize];
    let mut reader = sum_of_inputs(&views[..count as usize]);
    reader.render_pass = pass;
    reader.subpass = 1;
    reader.multisample.rasterization_samples = Samples::TYPE_4;

    let clears = vec![color(100.0); views.len()];
    let begin = vk::RenderPassBeginInfo::default()
        .render_pass(pass)
        .framebuffer(framebuffer)
        .render_area(rectangle(1, 0, 3, 1))
        .clear_values(&clears);
    gpu.run(|commands| {
        gpu.cmd_begin_render_pass(commands, &begin, vk::SubpassContents::INLINE);
        writer.program(gpu).bind(gpu, commands);
        gpu.cmd_draw(commands, 3, 1, 0, 0);
        gpu.cmd_next_subpass(commands, vk::SubpassContents::INLINE);
        reader.program(gpu).bind(gpu, commands);
        gpu.cmd_draw(commands, 3, 1, 0, 0);
        gpu.cmd_end_render_pass(commands);
    });
    let total = (0..count).sum::<u32>() as f32;
    assert_eq!(
        gpu.read::<f32>(result),
        [-1.0, 100.0 * count as f32, 2.5 * total, 3.5 * total]
    );
}

/// A pass that loads the depth and clears the stencil, which it has in layouts of their own.
unsafe fn depth_stencil_pass(gpu: &Gpu, format: Format) -> vk::RenderPass {
    let mut stencil_layouts =
        vk::AttachmentDescriptionStencilLayout::default().stencil_final_layout(GENERAL);
    let attachments = [vk::AttachmentDescription2::default()
        .format(format)
        .samples(Samples::TYPE_1)
        .stencil_load_op(LoadOp::CLEAR)
        .initial_layout(GENERAL)
        .final_layout(GENERAL)
        .push_next(&mut stencil_layouts)];
    let mut stencil_layout = vk::AttachmentReferenceStencilLayout::default()
        .stencil_layout(vk::ImageLayout::STENCIL_ATTACHMENT_OPTIMAL);
    let reference = vk::AttachmentReference2::default()
        .layout(vk::ImageLayout::DEPTH_ATTACHMENT_OPTIMAL)
        .push_next(&mut stencil_layout);
    let subpasses = [vk::SubpassDescription2::default().depth_stencil_attachment(&reference)];
    let info = vk::RenderPassCreateInfo2::default()
        .attachments(&attachments)
        .subpasses(&subpasses);
    make!(gpu, create_render_pass2, destroy_render_pass, info)
}

/// A framebuffer for images like this one.
unsafe fn imageless_framebuffer(gpu: &Gpu, pass: vk::RenderPass, image: Image) -> vk::Framebuffer {
    let vk::Extent3D { width, height, .. } = image.info.extent;
    let formats = [image.info.format];
    let images = [vk::FramebufferAttachmentImageInfo::default()
        .usage(image.info.usage)
        .width(width)
        .height(height)
        .layer_count(1)
        .view_formats(&formats)];
    let mut attachments =
        vk::FramebufferAttachmentsCreateInfo::default().attachment_image_infos(&images);
    let info = vk::FramebufferCreateInfo::default()
        .flags(vk::FramebufferCreateFlags::IMAGELESS)
        .render_pass(pass)
        .attachment_count(1)
        .width(width)
        .height(height)
        .layers(1)
        .push_next(&mut attachments);
    make!(gpu, create_framebuffer, destroy_framebuffer, info)
}

/// Three of four pixels pass the depth test, in each of three instances, in each of two runs of a
/// secondary command buffer.
unsafe fn secondaries(gpu: &Gpu) {
    let format = Format::D16_UNORM_S8_UINT;
    let depths = [0u16, 60000, 60000, 60000];
    let image = gpu.image(image_2d(format, [4, 1]));
    gpu.upload(image, image.aspect_region(Aspects::DEPTH), &depths);
    let pass = depth_stencil_pass(gpu, format);
    let mut scene = Scene::depth_only(format);
    scene.render_pass = pass;
    scene.tests.depth_write_enable = vk::FALSE;

    let precise = vk::QueryControlFlags::PRECISE;
    let inherited = vk::CommandBufferInheritanceInfo::default()
        .render_pass(pass)
        .occlusion_query_enable(true)
        .query_flags(precise);
    let secondary = gpu.begin(Some(inherited));
    scene.program(gpu).bind(gpu, secondary);
    gpu.cmd_draw(secondary, 3, 3, 0, 0);
    gpu.end_command_buffer(secondary).unwrap();

    let pool = gpu.query_pool(vk::QueryType::OCCLUSION, 1);
    let views = [gpu.view(image)];
    let mut views = vk::RenderPassAttachmentBeginInfo::default().attachments(&views);
    let depth_stencil = vk::ClearDepthStencilValue {
        depth: 1.0,
        stencil: 9,
    };
    let clears = [vk::ClearValue { depth_stencil }];
    let begin = vk::RenderPassBeginInfo::default()
        .render_pass(pass)
        .framebuffer(imageless_framebuffer(gpu, pass, image))
        .render_area(scene.area())
        .clear_values(&clears)
        .push_next(&mut views);
    let contents =
        vk::SubpassBeginInfo::default().contents(vk::SubpassContents::SECONDARY_COMMAND_BUFFERS);
    gpu.run(|commands| {
        gpu.cmd_reset_query_pool(commands, pool, 0, 1);
        gpu.cmd_begin_query(commands, pool, 0, precise);
        gpu.cmd_begin_render_pass2(commands, &begin, &contents);
        gpu.cmd_execute_commands(commands, &[secondary; 2]);
        gpu.cmd_end_render_pass2(commands, &Default::default());
        gpu.cmd_end_query(commands, pool, 0);
    });
    let mut passed = [0u32];
    gpu.get_query_pool_results(pool, 0, &mut passed, vk::QueryResultFlags::WAIT)
        .unwrap();
    assert_eq!(passed, [3 * 3 * 2]);
    assert_eq!(gpu.read_aspect::<u16>(image, Aspects::DEPTH), depths);
    assert_eq!(gpu.read_aspect::<u8>(image, Aspects::STENCIL), [9; 4]);
}

unsafe fn multiview(gpu: &Gpu) {
    let vertex = format!(
        "#extension GL_EXT_multiview : require
        layout(location = 0) flat out int v; void main() {{ {COVER} v = gl_ViewIndex; }}"
    );
    let fragment = "#extension GL_EXT_multiview : require
        layout(location = 0) flat in int v; layout(location = 0) out float c;
        void main() { c = 1 + v + gl_ViewIndex; }";
    let properties = gpu.properties::<vk::PhysicalDeviceMultiviewProperties<'_>>();
    let last = properties.max_multiview_view_count - 1;
    let mut scene = Scene::new(&vertex, fragment);
    scene.view_mask = 0b101 | 1 << last;
    scene.size = [1, 1];
    let layers = scene.floats(gpu, 3);
    assert_eq!(layers[..3], [1.0, 0.0, 5.0]);
    assert_eq!(layers[last as usize], 1.0 + 2.0 * last as f32);
}

/// Resuming must not clear again what was drawn before the suspension.
unsafe fn suspended(gpu: &Gpu) {
    let layers = gpu.limits.max_framebuffer_layers;
    let scene = Scene::covering(WRITES_ONE);
    let program = scene.program(gpu);
    let image = gpu.image(image_2d(Format::R32_SFLOAT, [4, 1]).array_layers(layers));
    let attachments = [vk::RenderingAttachmentInfo::default()
        .image_view(gpu.view(image))
        .image_layout(GENERAL)
        .load_op(LoadOp::CLEAR)
        .clear_value(color(5.0))];
    let info = vk::RenderingInfo::default()
        .render_area(scene.area())
        .layer_count(layers)
        .color_attachments(&attachments);
    let clear = vk::ClearAttachment::default()
        .aspect_mask(Aspects::COLOR)
        .clear_value(color(7.0));
    let in_last_layer = vk::ClearRect {
        rect: rectangle(2, 0, 1, 1),
        base_array_layer: layers - 1,
        layer_count: 1,
    };
    let rendering = ash::khr::dynamic_rendering::Device::new(&gpu.instance, gpu);
    gpu.run(|commands| {
        rendering.cmd_begin_rendering(commands, &info.flags(vk::RenderingFlags::SUSPENDING));
        program.bind(gpu, commands);
        gpu.cmd_draw(commands, 3, 1, 0, 0);
        rendering.cmd_end_rendering(commands);
        rendering.cmd_begin_rendering(commands, &info.flags(vk::RenderingFlags::RESUMING));
        gpu.cmd_clear_attachments(commands, &[clear], &[in_last_layer]);
        rendering.cmd_end_rendering(commands);
    });
    let pixels = gpu.read::<f32>(image);
    assert_eq!(pixels[..5], [1.0, 1.0, 1.0, 1.0, 5.0]);
    assert_eq!(pixels[pixels.len() - 4..], [5.0, 5.0, 7.0, 5.0]);
}

unsafe fn multisampled_images(gpu: &Gpu) {
    let counts = gpu.limits.sampled_image_color_sample_counts;
    assert_eq!(gpu.limits.sampled_image_integer_sample_counts, counts);
    assert_eq!(gpu.limits.sampled_image_depth_sample_counts, counts);
    assert_eq!(gpu.limits.sampled_image_stencil_sample_counts, counts);
    assert_eq!(gpu.limits.storage_image_sample_counts, Samples::TYPE_1);
    let glsl = "layout(binding = 1) uniform texture2DMS a;
        layout(binding = 2) uniform utexture2DMS b;
        layout(binding = 3) uniform texture2DMS c;
        layout(binding = 4) uniform utexture2DMS d;
        #define LAST(t) texelFetch(t, ivec2(1, 0), textureSamples(t) - 1).x
        void main() { o[0] = LAST(a); o[1] = LAST(b); o[2] = LAST(c); o[3] = LAST(d); }";
    for samples in [Samples::TYPE_2, Samples::TYPE_4, Samples::TYPE_8] {
        assert!(counts.contains(samples));
        let formats = [
            Format::R32_SFLOAT,
            Format::R32_UINT,
            Format::D32_SFLOAT,
            Format::S8_UINT,
        ];
        let images = formats.map(|format| gpu.image(image_2d(format, [2, 1]).samples(samples)));
        let [float, integer, depth, stencil] = images;
        gpu.clear_color(float, float.range(), color(3.0).color);
        gpu.clear_color(
            integer,
            integer.range(),
            vk::ClearColorValue { uint32: [4; 4] },
        );
        gpu.clear_depth_stencil(depth, Aspects::DEPTH, 0.5, 0);
        gpu.clear_depth_stencil(stencil, Aspects::STENCIL, 0.0, 6);
        let bindings =
            images.map(|image| Binding::images(DescriptorType::SAMPLED_IMAGE, &[gpu.view(image)]));
        assert_eq!(gpu.compute::<f32>(glsl, &bindings, 4), [3.0, 4.0, 0.5, 6.0]);

        let resolved = gpu.filled(image_2d(Format::R32_SFLOAT, [2, 1]), &[0f32; 2]);
        let regions = [vk::ImageResolve::default()
            .src_subresource(float.level(0))
            .dst_subresource(resolved.level(0))
            .dst_offset(offset(1, 0, 0))
            .extent(extent(1, 1, 1))];
        gpu.run(|commands| {
            gpu.cmd_resolve_image(
                commands,
                float.handle,
                GENERAL,
                resolved.handle,
                GENERAL,
                &regions,
            )
        });
        assert_eq!(gpu.read::<f32>(resolved), [0.0, 3.0]);
    }
}

//! Render passes, dynamic rendering, resolves and occlusion queries.

use ash::vk::{
    self, AttachmentLoadOp as Load, DescriptorType as Kind, Format, ImageAspectFlags as Aspects,
    SampleCountFlags as Samples,
};

use crate::gpu::{Binding, Gpu};
use crate::images::{GENERAL, at, size};
use crate::scene::{COVER, Image, ONE, Scene, flat, rectangle, replace};
use crate::{Case, make};

pub const CASES: &[Case] = &[
    (
        "subpasses_and_input_attachments",
        "max_color_attachments max_fragment_output_attachments max_per_stage_descriptor_input_attachments
        max_descriptor_set_input_attachments",
        subpasses,
    ),
    (
        "secondaries_in_an_imageless_pass_with_a_query",
        "imageless_framebuffer separate_depth_stencil_layouts inherited_queries occlusion_query_precise",
        secondaries,
    ),
    ("multiview", "multiview", multiview),
    ("suspended_rendering_and_cleared_layers", "dynamic_rendering max_framebuffer_layers", suspended),
    (
        "multisampled_images_are_resolved_and_read",
        "sampled_image_color_sample_counts sampled_image_integer_sample_counts sampled_image_depth_sample_counts
        sampled_image_stencil_sample_counts storage_image_sample_counts",
        multisampled_images,
    ),
];

fn color(value: f32) -> vk::ClearValue {
    vk::ClearValue {
        color: vk::ClearColorValue {
            float32: [value; 4],
        },
    }
}

unsafe fn subpasses(gpu: &Gpu) {
    let it = gpu.limits;
    let count = gpu.limits.max_color_attachments;
    assert_eq!(
        [
            it.max_fragment_output_attachments,
            it.max_per_stage_descriptor_input_attachments,
            it.max_descriptor_set_input_attachments
        ],
        [count; 3]
    );
    let mut infos = vec![flat(Format::R32_SFLOAT, [4, 1]); count as usize + 2];
    infos[count as usize].samples = Samples::TYPE_4;
    let images = Vec::from_iter(infos.iter().map(|&info| gpu.image(info)));
    let views = Vec::from_iter(images.iter().map(|&image| gpu.view(image)));
    let last = images[images.len() - 1];
    gpu.upload(last, last.region(0), &[-1f32; 4]);
    let attachment = vk::AttachmentDescription::default()
        .load_op(Load::CLEAR)
        .initial_layout(GENERAL)
        .final_layout(GENERAL);
    let attachments = Vec::from_iter(
        infos
            .iter()
            .map(|it| attachment.format(it.format).samples(it.samples)),
    );
    let references = Vec::from_iter((0..count + 2).map(|attachment| vk::AttachmentReference {
        attachment,
        layout: GENERAL,
    }));
    let (first, rest) = references.split_at(count as usize);
    let subpass = vk::SubpassDescription::default();
    let subpasses = [
        subpass.color_attachments(first),
        subpass
            .input_attachments(first)
            .color_attachments(&rest[..1])
            .resolve_attachments(&rest[1..]),
    ];
    let all = vk::PipelineStageFlags::ALL_GRAPHICS;
    let dependencies = [vk::SubpassDependency::default()
        .dst_subpass(1)
        .src_stage_mask(all)
        .dst_stage_mask(all)];
    let info = vk::RenderPassCreateInfo::default()
        .attachments(&attachments)
        .subpasses(&subpasses)
        .dependencies(&dependencies);
    let pass = make!(gpu, create_render_pass, destroy_render_pass, info);
    let info = vk::FramebufferCreateInfo::default()
        .render_pass(pass)
        .attachments(&views)
        .width(4)
        .height(1)
        .layers(1);
    let framebuffer = make!(gpu, create_framebuffer, destroy_framebuffer, info);

    let glsl = format!(
        "layout(location = 0) out float c[{count}];
        void main() {{ if (gl_FragCoord.x < 2) discard; for (int n = 0; n < {count}; n++) c[n] = gl_FragCoord.x * n; }}"
    );
    let writer = Scene {
        pass: (pass, 0),
        colors: vec![(Format::R32_SFLOAT, replace()); count as usize],
        ..Scene::covering(&glsl)
    };
    let declared = String::from_iter((0..count).map(|n| {
        format!("layout(binding = {n}, input_attachment_index = {n}) uniform subpassInput i{n};")
    }));
    let sum = String::from_iter((0..count).map(|n| format!(" + subpassLoad(i{n}).x")));
    let mut reader = Scene {
        pass: (pass, 1),
        ..Scene::covering(&format!(
            "{declared} layout(location = 0) out float c; void main() {{ c = {sum}; }}"
        ))
    };
    reader.bindings = views[..count as usize]
        .iter()
        .map(|&view| Binding::images(Kind::INPUT_ATTACHMENT, &[view], Default::default()))
        .collect();
    reader.multisample.rasterization_samples = Samples::TYPE_4;
    let clears = vec![color(100.0); views.len()];
    let programs = [writer.program(gpu), reader.program(gpu)];
    let begin = vk::RenderPassBeginInfo::default()
        .render_pass(pass)
        .framebuffer(framebuffer)
        .render_area(rectangle(1, 0, 3, 1));
    gpu.run(|commands| {
        gpu.cmd_begin_render_pass(
            commands,
            &begin.clear_values(&clears),
            vk::SubpassContents::INLINE,
        );
        programs[0].bind(gpu, commands);
        gpu.cmd_draw(commands, 3, 1, 0, 0);
        gpu.cmd_next_subpass(commands, vk::SubpassContents::INLINE);
        programs[1].bind(gpu, commands);
        gpu.cmd_draw(commands, 3, 1, 0, 0);
        gpu.cmd_end_render_pass(commands);
    });
    let total = (0..count).sum::<u32>() as f32;
    assert_eq!(
        gpu.read::<f32>(last),
        [-1.0, 100.0 * count as f32, 2.5 * total, 3.5 * total]
    );
}

unsafe fn secondaries(gpu: &Gpu) {
    let format = Format::D16_UNORM_S8_UINT;
    let image = gpu.image(flat(format, [4, 1]));
    gpu.upload(
        image,
        image
            .region(0)
            .image_subresource(image.level(0).aspect_mask(Aspects::DEPTH)),
        &[0u16, 60000, 60000, 60000],
    );
    let mut layouts =
        vk::AttachmentDescriptionStencilLayout::default().stencil_final_layout(GENERAL);
    let attachment = vk::AttachmentDescription2::default()
        .format(format)
        .samples(Samples::TYPE_1)
        .stencil_load_op(Load::CLEAR);
    let attachments = [attachment
        .initial_layout(GENERAL)
        .final_layout(GENERAL)
        .push_next(&mut layouts)];
    let reference = vk::AttachmentReference2::default().layout(GENERAL);
    let subpasses = [vk::SubpassDescription2::default().depth_stencil_attachment(&reference)];
    let pass = make!(
        gpu,
        create_render_pass2,
        destroy_render_pass,
        vk::RenderPassCreateInfo2::default()
            .attachments(&attachments)
            .subpasses(&subpasses)
    );
    let formats = [format];
    let described = [vk::FramebufferAttachmentImageInfo::default()
        .usage(image.info.usage)
        .width(4)
        .height(1)
        .layer_count(1)
        .view_formats(&formats)];
    let mut described =
        vk::FramebufferAttachmentsCreateInfo::default().attachment_image_infos(&described);
    let info = vk::FramebufferCreateInfo::default()
        .flags(vk::FramebufferCreateFlags::IMAGELESS)
        .render_pass(pass)
        .attachment_count(1);
    let framebuffer = make!(
        gpu,
        create_framebuffer,
        destroy_framebuffer,
        info.width(4).height(1).layers(1).push_next(&mut described)
    );

    let mut scene = Scene {
        pass: (pass, 0),
        depth: format,
        fragment: None,
        colors: Vec::new(),
        ..Scene::covering("")
    };
    scene.tests = scene
        .tests
        .depth_test_enable(true)
        .depth_compare_op(vk::CompareOp::LESS);
    let precise = vk::QueryControlFlags::PRECISE;
    let inherited = vk::CommandBufferInheritanceInfo::default()
        .render_pass(pass)
        .occlusion_query_enable(true)
        .query_flags(precise);
    let secondary = gpu.record(Some(inherited), |commands| {
        scene.program(gpu).bind(gpu, commands);
        gpu.cmd_draw(commands, 3, 3, 0, 0);
    });
    let info = vk::QueryPoolCreateInfo::default()
        .query_type(vk::QueryType::OCCLUSION)
        .query_count(1);
    let pool = make!(gpu, create_query_pool, destroy_query_pool, info);
    let views = [gpu.view(image)];
    let clears = [vk::ClearValue {
        depth_stencil: vk::ClearDepthStencilValue {
            depth: 1.0,
            stencil: 9,
        },
    }];
    let mut views = vk::RenderPassAttachmentBeginInfo::default().attachments(&views);
    let begin = vk::RenderPassBeginInfo::default()
        .render_pass(pass)
        .framebuffer(framebuffer)
        .render_area(scene.area());
    let contents =
        vk::SubpassBeginInfo::default().contents(vk::SubpassContents::SECONDARY_COMMAND_BUFFERS);
    gpu.run(|commands| {
        gpu.cmd_reset_query_pool(commands, pool, 0, 1);
        gpu.cmd_begin_query(commands, pool, 0, precise);
        gpu.cmd_begin_render_pass2(
            commands,
            &begin.clear_values(&clears).push_next(&mut views),
            &contents,
        );
        gpu.cmd_execute_commands(commands, &[secondary; 2]);
        gpu.cmd_end_render_pass2(commands, &Default::default());
        gpu.cmd_end_query(commands, pool, 0);
    });
    let mut passed = [0u32];
    gpu.get_query_pool_results(pool, 0, &mut passed, vk::QueryResultFlags::WAIT)
        .unwrap();
    assert_eq!(
        gpu.read_aspect::<u16>(image, Aspects::DEPTH),
        [0, 60000, 60000, 60000]
    );
    assert_eq!(
        (passed, gpu.read_aspect::<u8>(image, Aspects::STENCIL)),
        ([18], vec![9; 4])
    );
}

unsafe fn multiview(gpu: &Gpu) {
    let enable = "#extension GL_EXT_multiview : require\n";
    let vertex = format!(
        "{enable}layout(location = 0) flat out int v; void main() {{ {COVER} v = gl_ViewIndex; }}"
    );
    let fragment = format!(
        "{enable}layout(location = 0) flat in int v; layout(location = 0) out float c; void main() {{ c = 1 + v + gl_ViewIndex; }}"
    );
    let last = gpu
        .properties::<vk::PhysicalDeviceMultiviewProperties<'_>>()
        .max_multiview_view_count
        - 1;
    let found = Scene {
        view_mask: 0b101 | 1 << last,
        size: [1, 1],
        ..Scene::new(&vertex, &fragment)
    }
    .floats(gpu, 3);
    assert_eq!(
        [found[0], found[1], found[2], found[last as usize]],
        [1.0, 0.0, 5.0, 1.0 + 2.0 * last as f32]
    );
}

unsafe fn suspended(gpu: &Gpu) {
    let layers = gpu.limits.max_framebuffer_layers;
    let scene = Scene::covering(ONE);
    let image = gpu.image(flat(Format::R32_SFLOAT, [4, 1]).array_layers(layers));
    let program = scene.program(gpu);
    let attachment = vk::RenderingAttachmentInfo::default()
        .image_view(gpu.view(image))
        .image_layout(GENERAL);
    let attachments = [attachment.load_op(Load::CLEAR).clear_value(color(5.0))];
    let info = vk::RenderingInfo::default()
        .render_area(scene.area())
        .layer_count(layers)
        .color_attachments(&attachments);
    let rendering = ash::khr::dynamic_rendering::Device::new(&gpu.instance, gpu);
    gpu.run(|commands| {
        rendering.cmd_begin_rendering(commands, &info.flags(vk::RenderingFlags::SUSPENDING));
        program.bind(gpu, commands);
        gpu.cmd_draw(commands, 3, 1, 0, 0);
        rendering.cmd_end_rendering(commands);
        rendering.cmd_begin_rendering(commands, &info.flags(vk::RenderingFlags::RESUMING));
        let clear = vk::ClearAttachment {
            aspect_mask: Aspects::COLOR,
            color_attachment: 0,
            clear_value: color(7.0),
        };
        gpu.cmd_clear_attachments(
            commands,
            &[clear],
            &[vk::ClearRect {
                rect: rectangle(2, 0, 1, 1),
                base_array_layer: layers - 1,
                layer_count: 1,
            }],
        );
        rendering.cmd_end_rendering(commands);
    });
    let found = gpu.read::<f32>(image);
    assert_eq!(
        [&found[..5], &found[found.len() - 4..]].concat(),
        [1.0, 1.0, 1.0, 1.0, 5.0, 5.0, 5.0, 7.0, 5.0]
    );
}

unsafe fn multisampled_images(gpu: &Gpu) {
    let it = gpu.limits;
    let others = [
        it.sampled_image_integer_sample_counts,
        it.sampled_image_depth_sample_counts,
        it.sampled_image_stencil_sample_counts,
    ];
    assert_eq!(
        (others, it.storage_image_sample_counts),
        ([it.sampled_image_color_sample_counts; 3], Samples::TYPE_1)
    );
    for samples in [Samples::TYPE_2, Samples::TYPE_4, Samples::TYPE_8] {
        assert!(it.sampled_image_color_sample_counts.contains(samples));
        let formats = [
            Format::R32_SFLOAT,
            Format::R32_UINT,
            Format::D32_SFLOAT,
            Format::S8_UINT,
        ];
        let images: [Image; 4] =
            formats.map(|format| gpu.image(flat(format, [2, 1]).samples(samples)));
        let resolved = gpu.filled(flat(Format::R32_SFLOAT, [2, 1]), &[0f32; 2]);
        gpu.run(|commands| {
            gpu.cmd_clear_color_image(
                commands,
                images[0].handle,
                GENERAL,
                &color(3.0).color,
                &[images[0].range()],
            );
            gpu.cmd_clear_color_image(
                commands,
                images[1].handle,
                GENERAL,
                &vk::ClearColorValue { uint32: [4; 4] },
                &[images[1].range()],
            );
            for image in &images[2..] {
                let value = vk::ClearDepthStencilValue {
                    depth: 0.5,
                    stencil: 6,
                };
                gpu.cmd_clear_depth_stencil_image(
                    commands,
                    image.handle,
                    GENERAL,
                    &value,
                    &[image.range()],
                );
            }
            gpu.barrier(commands);
            let region = vk::ImageResolve::default()
                .src_subresource(resolved.level(0))
                .dst_subresource(resolved.level(0));
            gpu.cmd_resolve_image(
                commands,
                images[0].handle,
                GENERAL,
                resolved.handle,
                GENERAL,
                &[region.dst_offset(at(1, 0, 0)).extent(size(1, 1, 1))],
            );
        });
        let glsl =
            "layout(binding = 1) uniform texture2DMS a; layout(binding = 2) uniform utexture2DMS b;
            layout(binding = 3) uniform texture2DMS c; layout(binding = 4) uniform utexture2DMS d;
            #define LAST(t) texelFetch(t, ivec2(1, 0), textureSamples(t) - 1).x
            void main() { o[0] = LAST(a); o[1] = LAST(b); o[2] = LAST(c); o[3] = LAST(d); }";
        let bindings = images.map(|image| {
            Binding::images(Kind::SAMPLED_IMAGE, &[gpu.view(image)], Default::default())
        });
        assert_eq!(
            [gpu.compute::<f32>(glsl, &bindings, 4), gpu.read(resolved)].concat(),
            [3.0, 4.0, 0.5, 6.0, 0.0, 3.0]
        );
    }
}

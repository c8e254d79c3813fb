//! Each feature that each format reports. A value is written in one way and read in another, and must come back.

use ash::vk::{
    self, DescriptorType as Kind, Format, FormatFeatureFlags as Can, ImageAspectFlags as Aspects,
};

use crate::Case;
use crate::gpu::{Binding, Gpu};
use crate::images::{GENERAL, at, blit};
use crate::scene::{COVER, Image, Scene, aspects, blend, flat, replace};

pub const CASES: &[Case] = &[
    (
        "colour_formats",
        "shader_storage_image_extended_formats shader_storage_image_read_without_format
        shader_storage_image_write_without_format min_texel_buffer_offset_alignment",
        colour_formats,
    ),
    ("vertex_formats", "", vertex_formats),
    ("depth_and_stencil_formats", "", depth_and_stencil_formats),
    ("atomic_formats", "", atomic_formats),
];

/// What a format's name says of it.
struct Facts {
    format: Format,
    /// GLSL's prefix for its numbers.
    prefix: &'static str,
    /// A value that it holds nearly, with the components that it lacks as they are read.
    value: [f32; 4],
    tolerance: f32,
}

unsafe fn all(gpu: &Gpu) -> impl Iterator<Item = (Facts, vk::FormatProperties)> {
    (1..=184).map(Format::from_raw).map(|format| {
        let name = format!("{format:?}");
        let (channels, numeric) = name.split_once('_').unwrap();
        let (prefix, value, tolerance) = match numeric.split('_').next().unwrap() {
            "UINT" => ("u", [3.0, 2.0, 100.0, 1.0], 0.0),
            "SINT" => ("i", [-3.0, 2.0, -100.0, -1.0], 0.0),
            "USCALED" | "SSCALED" => ("", [3.0, 2.0, 100.0, 1.0], 0.0),
            "SNORM" | "SFLOAT" => ("", [-0.5, 0.25, 0.75, -1.0], 0.005),
            _ => (
                "",
                [0.4, 0.2, 0.8, 0.0],
                if channels.contains("R5") { 0.02 } else { 0.008 },
            ),
        };
        let value = std::array::from_fn(|n| {
            if channels.contains(['R', 'G', 'B', 'A'][n]) {
                value[n]
            } else {
                (n / 3) as f32
            }
        });
        (
            Facts {
                format,
                prefix,
                value,
                tolerance,
            },
            gpu.instance
                .get_physical_device_format_properties(gpu.physical, format),
        )
    })
}

impl Facts {
    fn expect(&self, way: &str, found: &[f32]) {
        let is_near = found
            .iter()
            .zip(self.value)
            .all(|(found, value)| (found - value).abs() <= self.tolerance);
        assert!(
            is_near,
            "{:?} {way}: {found:?} is not {:?}",
            self.format, self.value
        );
    }

    /// `read` is an expression of `r`, which `declaration` is the type of.
    unsafe fn expect_read(&self, gpu: &Gpu, binding: Binding, declaration: &str, read: &str) {
        let glsl = format!(
            "layout(binding = 1) uniform {}{declaration} r; void main() {{ vec4 v = {read}; for (int n = 0; n < 4; n++) o[n] = v[n]; }}",
            self.prefix
        );
        self.expect(declaration, &gpu.compute(&glsl, &[binding], 4));
    }

    unsafe fn expect_sampled(&self, gpu: &Gpu, image: Image, filter: vk::Filter) {
        let sampler = gpu.sampler(vk::SamplerCreateInfo::default().mag_filter(filter));
        self.expect_read(
            gpu,
            Binding::images(Kind::COMBINED_IMAGE_SAMPLER, &[gpu.view(image)], sampler),
            "sampler2D",
            "texture(r, vec2(0))",
        );
    }

    unsafe fn store(&self, gpu: &Gpu, binding: Binding, declaration: &str, place: &str) {
        let glsl = format!(
            "layout(binding = 1) writeonly uniform {0}{declaration} w; layout(binding = 2) buffer V {{ vec4 v; }};
            void main() {{ imageStore(w, {place}, {0}vec4(v)); }}",
            self.prefix
        );
        gpu.compute::<u32>(&glsl, &[binding, gpu.buffer(&self.value).storage()], 1);
    }

    fn clear_value(&self) -> vk::ClearColorValue {
        match self.prefix {
            "" => vk::ClearColorValue {
                float32: self.value,
            },
            _ => vk::ClearColorValue {
                int32: self.value.map(|it| it as i32),
            },
        }
    }
}

unsafe fn colour_formats(gpu: &Gpu) {
    let corners = [at(0, 0, 0), at(1, 1, 1)];
    let mut count = 0;
    for (facts, properties) in all(gpu).filter(|it| aspects(it.0.format) == Aspects::COLOR) {
        let can = properties.optimal_tiling_features;
        let info = flat(facts.format, [1, 1]);
        let prefix = facts.prefix;
        assert_eq!(properties.linear_tiling_features, can);
        if !can.contains(Can::SAMPLED_IMAGE | Can::TRANSFER_SRC | Can::TRANSFER_DST | Can::BLIT_SRC)
        {
            assert!(
                can.is_empty() && (properties.buffer_features & !Can::VERTEX_BUFFER).is_empty()
            );
            continue;
        }
        count += 1;
        let cleared = gpu.image(info);
        let bytes = gpu.zeros(gpu.limits.min_texel_buffer_offset_alignment + 16);
        let region = cleared.region(0).buffer_offset(bytes.size - 16);
        gpu.run(|commands| {
            gpu.cmd_clear_color_image(
                commands,
                cleared.handle,
                GENERAL,
                &facts.clear_value(),
                &[cleared.range()],
            );
            gpu.barrier(commands);
            gpu.cmd_copy_image_to_buffer(
                commands,
                cleared.handle,
                GENERAL,
                bytes.handle,
                &[region],
            );
        });
        let filter = if can.contains(Can::SAMPLED_IMAGE_FILTER_LINEAR) {
            vk::Filter::LINEAR
        } else {
            vk::Filter::NEAREST
        };
        facts.expect_sampled(gpu, cleared, filter);
        let wide = [
            ("", Format::R32G32B32A32_SFLOAT),
            ("u", Format::R32G32B32A32_UINT),
            ("i", Format::R32G32B32A32_SINT),
        ];
        let wide = gpu.image(flat(
            wide.iter().find(|it| it.0 == prefix).unwrap().1,
            [1, 1],
        ));
        let expect_blitted = |way: &str, image: Image| {
            blit(gpu, (image, 0, corners), (wide, 0, corners), filter);
            let words = gpu.read::<[i32; 4]>(wide)[0];
            facts.expect(
                way,
                &words.map(|it| {
                    if prefix.is_empty() {
                        f32::from_bits(it as u32)
                    } else {
                        it as f32
                    }
                }),
            );
        };
        expect_blitted("cleared", cleared);
        if can.contains(Can::BLIT_DST) {
            let image = gpu.image(info);
            blit(gpu, (wide, 0, corners), (image, 0, corners), filter);
            expect_blitted("blitted", image);
        }
        if can.contains(Can::STORAGE_IMAGE) {
            let (image, storage) = (gpu.image(info), |image| {
                Binding::images(Kind::STORAGE_IMAGE, &[gpu.view(image)], Default::default())
            });
            facts.expect_read(gpu, storage(cleared), "image2D", "imageLoad(r, ivec2(0))");
            facts.store(gpu, storage(image), "image2D", "ivec2(0)");
            expect_blitted("stored", image);
        }
        if can.contains(Can::COLOR_ATTACHMENT) {
            let glsl = format!(
                "layout(binding = 0) buffer V {{ vec4 v; }}; layout(location = 0) out {prefix}vec4 c; void main() {{ c = {prefix}vec4(v); }}"
            );
            let adds = can
                .contains(Can::COLOR_ATTACHMENT_BLEND)
                .then(|| blend(vk::BlendFactor::ONE, vk::BlendFactor::ONE));
            let colors = vec![(facts.format, adds.unwrap_or(replace()))];
            let bindings = vec![gpu.buffer(&facts.value).storage()];
            let scene = Scene {
                colors,
                bindings,
                size: [1, 1],
                ..Scene::covering(&glsl)
            };
            expect_blitted(
                "drawn",
                scene
                    .draw(gpu, |commands| gpu.cmd_draw(commands, 3, 1, 0, 0))
                    .colors[0],
            );
        }
        if properties
            .buffer_features
            .contains(Can::STORAGE_TEXEL_BUFFER)
        {
            bytes.get::<u8>().fill(0);
            let view = gpu.texel_buffer(bytes, facts.format, region.buffer_offset);
            facts.store(
                gpu,
                Binding::texels(Kind::STORAGE_TEXEL_BUFFER, &[view]),
                "imageBuffer",
                "0",
            );
        }
        if properties
            .buffer_features
            .contains(Can::UNIFORM_TEXEL_BUFFER)
        {
            let view = gpu.texel_buffer(bytes, facts.format, region.buffer_offset);
            facts.expect_read(
                gpu,
                Binding::texels(Kind::UNIFORM_TEXEL_BUFFER, &[view]),
                "textureBuffer",
                "texelFetch(r, 0)",
            );
        }
    }
    assert!(count > 60);
}

unsafe fn vertex_formats(gpu: &Gpu) {
    let mut count = 0;
    for (facts, _) in all(gpu).filter(|it| it.1.buffer_features.contains(Can::VERTEX_BUFFER)) {
        let format = spirula_image::Format::from_number(facts.format.as_raw() as u32).unwrap();
        let out = gpu.zeros(16);
        let vertices = gpu.zeros(16);
        format.texel().encode(
            facts.value.map(f64::from),
            &mut vertices.get()[..format.bytes() as usize],
        );
        let glsl = format!(
            "layout(binding = 0) buffer Out {{ vec4 o; }}; layout(location = 0) in {}vec4 v;
            void main() {{ {COVER} if (gl_VertexIndex == 0) o = v; }}",
            facts.prefix
        );
        let mut scene = Scene {
            fragment: None,
            colors: Vec::new(),
            bindings: vec![out.storage()],
            ..Scene::new(&glsl, "")
        };
        scene.raster.rasterizer_discard_enable = vk::TRUE;
        (scene.inputs, scene.attributes) = (
            vec![Default::default()],
            vec![vk::VertexInputAttributeDescription::default().format(facts.format)],
        );
        scene.draw(gpu, |commands| {
            gpu.cmd_bind_vertex_buffers(commands, 0, &[vertices.handle], &[0]);
            gpu.cmd_draw(commands, 3, 1, 0, 0);
        });
        facts.expect("as a vertex", out.get());
        count += 1;
    }
    assert!(count > 80);
}

unsafe fn depth_and_stencil_formats(gpu: &Gpu) {
    for (Facts { format, .. }, properties) in
        all(gpu).filter(|it| aspects(it.0.format) != Aspects::COLOR)
    {
        assert!(
            properties
                .optimal_tiling_features
                .contains(Can::DEPTH_STENCIL_ATTACHMENT | Can::SAMPLED_IMAGE | Can::BLIT_DST)
        );
        let mut scene = Scene {
            fragment: None,
            colors: Vec::new(),
            depth: format,
            size: [1, 1],
            ..Scene::covering("")
        };
        let face = vk::StencilOpState::default()
            .compare_op(vk::CompareOp::ALWAYS)
            .pass_op(vk::StencilOp::INVERT)
            .write_mask(0xf);
        scene.tests = scene
            .tests
            .depth_test_enable(true)
            .depth_write_enable(true)
            .depth_compare_op(vk::CompareOp::LESS);
        scene.tests = scene.tests.stencil_test_enable(true).front(face).back(face);
        let drawn = scene
            .draw(gpu, |commands| gpu.cmd_draw(commands, 3, 1, 0, 0))
            .depth
            .unwrap();
        let copy = gpu.image(flat(format, [1, 1]));
        let corners = [at(0, 0, 0), at(1, 1, 1)];
        blit(
            gpu,
            (drawn, 0, corners),
            (copy, 0, corners),
            vk::Filter::NEAREST,
        );
        for (aspect, prefix, value, filter) in [
            (Aspects::DEPTH, "", 0.5, vk::Filter::LINEAR),
            (Aspects::STENCIL, "u", 14.0, vk::Filter::NEAREST),
        ] {
            if aspects(format).contains(aspect) {
                let view = gpu.view_as(
                    copy.view_info(vk::ImageViewType::TYPE_2D)
                        .subresource_range(copy.range().aspect_mask(aspect)),
                );
                let binding = Binding::images(
                    Kind::COMBINED_IMAGE_SAMPLER,
                    &[view],
                    gpu.sampler(vk::SamplerCreateInfo::default().mag_filter(filter)),
                );
                Facts {
                    format,
                    prefix,
                    value: [value; 4],
                    tolerance: 1e-4,
                }
                .expect_read(gpu, binding, "sampler2D", "texture(r, vec2(0)).xxxx");
            }
        }
    }
}

unsafe fn atomic_formats(gpu: &Gpu) {
    let atomic = Vec::from_iter(all(gpu).filter(|it| {
        it.1.optimal_tiling_features
            .contains(Can::STORAGE_IMAGE_ATOMIC)
    }));
    assert_eq!(
        Vec::from_iter(atomic.iter().map(|it| it.0.format)),
        [Format::R32_UINT, Format::R32_SINT]
    );
    for ((Facts { format, prefix, .. }, _), layout) in atomic.into_iter().zip(["r32ui", "r32i"]) {
        let image = gpu.filled(flat(format, [1, 1]), &[1u32]);
        let buffer = gpu.buffer(&[2u32]);
        let glsl = format!(
            "layout(local_size_x = 50) in; layout(binding = 1, {layout}) uniform {prefix}image2D i;
            layout(binding = 2, {layout}) uniform {prefix}imageBuffer b;
            void main() {{ imageAtomicAdd(i, ivec2(0), 2); imageAtomicAdd(b, 0, 3); }}"
        );
        let texels = Binding::texels(
            Kind::STORAGE_TEXEL_BUFFER,
            &[gpu.texel_buffer(buffer, format, 0)],
        );
        gpu.compute::<u32>(
            &glsl,
            &[
                Binding::images(Kind::STORAGE_IMAGE, &[gpu.view(image)], Default::default()),
                texels,
            ],
            1,
        );
        assert_eq!([gpu.read::<u32>(image)[0], buffer.get()[0]], [101, 152]);
    }
}

//! Copies, blits, clears, views and samplers.

use ash::vk::{
    self, DescriptorType as Kind, Format, ImageAspectFlags as Aspects, ImageViewType as ViewType,
};

use crate::gpu::{Binding, Gpu};
use crate::scene::{Image, flat};
use crate::{Case, make};

pub const CASES: &[Case] = &[
    (
        "copies_of_boxes",
        "optimal_buffer_copy_row_pitch_alignment",
        copies,
    ),
    ("copies_of_depth_and_stencil", "", depth_and_stencil),
    ("blits", "", blits),
    ("clears", "", clears),
    (
        "linear_images_beside_buffers",
        "buffer_image_granularity",
        linear_images,
    ),
    (
        "samplers",
        "sampler_mirror_clamp_to_edge sub_texel_precision_bits mipmap_precision_bits max_sampler_anisotropy",
        samplers,
    ),
    ("views", "image_cube_array", views),
    (
        "offsets_and_gathers",
        "shader_image_gather_extended min_texel_offset max_texel_offset min_texel_gather_offset max_texel_gather_offset",
        offsets_and_gathers,
    ),
];

pub const GENERAL: vk::ImageLayout = vk::ImageLayout::GENERAL;

pub fn at(x: i32, y: i32, z: i32) -> vk::Offset3D {
    vk::Offset3D { x, y, z }
}

pub fn size(width: u32, height: u32, depth: u32) -> vk::Extent3D {
    vk::Extent3D {
        width,
        height,
        depth,
    }
}

unsafe fn copies(gpu: &Gpu) {
    let layers = gpu.image(flat(Format::R8_UINT, [8, 4]).array_layers(3).mip_levels(2));
    let volume = gpu.filled(
        flat(Format::R8_UNORM, [1, 1])
            .image_type(vk::ImageType::TYPE_3D)
            .extent(size(2, 2, 3)),
        b"............",
    );
    gpu.upload(layers, layers.region(1), b"------------------------");
    let two = layers.level(1).base_array_layer(1).layer_count(2);
    let region = vk::BufferImageCopy::default()
        .buffer_offset(1)
        .buffer_row_length(3)
        .buffer_image_height(3);
    gpu.upload(
        layers,
        region
            .image_subresource(two)
            .image_offset(at(1, 0, 0))
            .image_extent(size(2, 2, 1)),
        b"_ab_cd____ef_gh",
    );
    assert_eq!(
        gpu.download::<u8>(layers, layers.region(1)),
        b"---------ab--cd--ef--gh-"
    );
    let region = vk::ImageCopy::default()
        .src_subresource(two)
        .src_offset(at(1, 1, 0))
        .dst_subresource(volume.level(0));
    let within = region
        .dst_subresource(two.base_array_layer(0))
        .dst_offset(at(3, 0, 0))
        .extent(size(1, 1, 1));
    gpu.run(|commands| {
        gpu.cmd_copy_image(
            commands,
            layers.handle,
            GENERAL,
            volume.handle,
            GENERAL,
            &[region.dst_offset(at(0, 0, 1)).extent(size(2, 1, 2))],
        );
        gpu.cmd_copy_image(
            commands,
            layers.handle,
            GENERAL,
            layers.handle,
            GENERAL,
            &[within],
        );
    });
    assert_eq!(gpu.read::<u8>(volume), b"....cd..gh..");
    assert_eq!(
        gpu.download::<u8>(layers, layers.region(1)),
        b"---c-----abg-cd--ef--gh-"
    );
}

unsafe fn depth_and_stencil(gpu: &Gpu) {
    let [a, b] = [(); 2].map(|()| gpu.image(flat(Format::D24_UNORM_S8_UINT, [2, 1])));
    let aspect = |aspect| a.level(0).aspect_mask(aspect);
    gpu.upload(
        a,
        a.region(0).image_subresource(aspect(Aspects::STENCIL)),
        &[7u8, 8],
    );
    gpu.upload(
        a,
        a.region(0).image_subresource(aspect(Aspects::DEPTH)),
        &[0xff12_3456u32, 0xff00_0001],
    );
    let both = vk::ImageCopy::default()
        .src_subresource(a.level(0))
        .dst_subresource(b.level(0))
        .extent(size(2, 1, 1));
    let stencil = both
        .src_subresource(aspect(Aspects::STENCIL))
        .dst_subresource(aspect(Aspects::STENCIL));
    gpu.run(|commands| gpu.cmd_copy_image(commands, a.handle, GENERAL, b.handle, GENERAL, &[both]));
    gpu.run(|commands| {
        gpu.cmd_copy_image(
            commands,
            a.handle,
            GENERAL,
            b.handle,
            GENERAL,
            &[stencil.extent(size(1, 1, 1)).dst_offset(at(1, 0, 0))],
        )
    });
    assert_eq!(gpu.read_aspect::<u32>(b, Aspects::DEPTH), [0x12_3456, 1]);
    assert_eq!(gpu.read_aspect::<u8>(b, Aspects::STENCIL), [7, 7]);
}

/// Each side is an image, a level, and the region's two corners.
pub unsafe fn blit(
    gpu: &Gpu,
    from: (Image, u32, [vk::Offset3D; 2]),
    to: (Image, u32, [vk::Offset3D; 2]),
    filter: vk::Filter,
) {
    let region = vk::ImageBlit {
        src_subresource: from.0.level(from.1),
        src_offsets: from.2,
        dst_subresource: to.0.level(to.1),
        dst_offsets: to.2,
    };
    gpu.run(|commands| {
        gpu.cmd_blit_image(
            commands,
            from.0.handle,
            GENERAL,
            to.0.handle,
            GENERAL,
            &[region],
            filter,
        )
    });
}

unsafe fn blits(gpu: &Gpu) {
    let up_to = |x, y| [at(0, 0, 0), at(x, y, 1)];
    let chain = gpu.filled(
        flat(Format::R32_SFLOAT, [2, 2])
            .mip_levels(2)
            .array_layers(2),
        &[0f32, 4., 8., 12., 1., 1., 1., 5.],
    );
    blit(
        gpu,
        (chain, 0, up_to(2, 2)),
        (chain, 1, up_to(1, 1)),
        vk::Filter::LINEAR,
    );
    assert_eq!(gpu.download::<f32>(chain, chain.region(1)), [6.0, 2.0]);
    let pair = gpu.filled(flat(Format::R8_UNORM, [2, 1]), &[0u8, 255]);
    let row = gpu.image(flat(Format::R32_SFLOAT, [4, 1]));
    blit(
        gpu,
        (pair, 0, up_to(2, 1)),
        (row, 0, up_to(4, 1)),
        vk::Filter::LINEAR,
    );
    assert_eq!(gpu.read::<f32>(row), [0.0, 0.25, 0.75, 1.0]);
    blit(
        gpu,
        (pair, 0, up_to(2, 1)),
        (row, 0, [at(2, 0, 0), at(0, 1, 1)]),
        vk::Filter::NEAREST,
    );
    assert_eq!(gpu.read::<f32>(row), [1.0, 0.0, 0.75, 1.0]);
    // Half way from black to white is 188 in sRGB.
    let grey = gpu.filled(flat(Format::R8_SRGB, [2, 1]).mip_levels(2), &[0u8, 255]);
    blit(
        gpu,
        (grey, 0, up_to(2, 1)),
        (grey, 1, up_to(1, 1)),
        vk::Filter::LINEAR,
    );
    assert_eq!(gpu.download::<u8>(grey, grey.region(1)), [188]);
}

unsafe fn clears(gpu: &Gpu) {
    let color = gpu.image(flat(Format::R16_SINT, [2, 1]).mip_levels(2).array_layers(2));
    let depth = gpu.image(flat(Format::D32_SFLOAT_S8_UINT, [1, 1]));
    let volume = gpu.image(
        flat(Format::R8_UNORM, [1, 1])
            .image_type(vk::ImageType::TYPE_3D)
            .extent(size(1, 1, 4))
            .mip_levels(2),
    );
    gpu.run(|commands| {
        gpu.cmd_clear_color_image(
            commands,
            volume.handle,
            GENERAL,
            &vk::ClearColorValue { float32: [0.2; 4] },
            &[volume.range()],
        );
        for (value, range) in [
            (-1, color.range()),
            (-300, color.range().base_mip_level(1).base_array_layer(1)),
        ] {
            gpu.cmd_clear_color_image(
                commands,
                color.handle,
                GENERAL,
                &vk::ClearColorValue { int32: [value; 4] },
                &[range],
            );
            gpu.barrier(commands);
        }
        for (stencil, range) in [
            (3, depth.range()),
            (4, depth.range().aspect_mask(Aspects::STENCIL)),
        ] {
            let value = vk::ClearDepthStencilValue {
                depth: stencil as f32 / 8.0,
                stencil,
            };
            gpu.cmd_clear_depth_stencil_image(commands, depth.handle, GENERAL, &value, &[range]);
            gpu.barrier(commands);
        }
    });
    assert_eq!(
        [gpu.read::<i16>(color), gpu.download(color, color.region(1))].concat(),
        [-1, -1, -1, -1, -1, -300]
    );
    assert_eq!(
        [
            gpu.read::<u8>(volume),
            gpu.download(volume, volume.region(1))
        ]
        .concat(),
        [51; 6]
    );
    assert_eq!(
        (
            gpu.read_aspect::<f32>(depth, Aspects::DEPTH),
            gpu.read_aspect::<u8>(depth, Aspects::STENCIL)
        ),
        (vec![0.375], vec![4])
    );
}

unsafe fn linear_images(gpu: &Gpu) {
    let info = flat(Format::R16_UINT, [3, 2])
        .array_layers(2)
        .tiling(vk::ImageTiling::LINEAR)
        .usage(vk::ImageUsageFlags::TRANSFER_DST);
    let image = Image {
        handle: make!(gpu, create_image, destroy_image, info),
        info,
    };
    let whole = gpu.zeros(256);
    let offset = gpu
        .get_image_memory_requirements(image.handle)
        .alignment
        .max(gpu.limits.buffer_image_granularity);
    gpu.bind_image_memory(image.handle, whole.memory, offset)
        .unwrap();
    gpu.make_general(image);
    gpu.upload(image, image.region(0), &Vec::from_iter(1..=12u16));
    let layout = gpu.get_image_subresource_layout(
        image.handle,
        vk::ImageSubresource::default()
            .aspect_mask(Aspects::COLOR)
            .array_layer(1),
    );
    assert_eq!(
        whole.get::<u16>()[(offset + layout.offset + layout.row_pitch) as usize / 2 + 1],
        11
    );
    assert_eq!(whole.get::<u16>().iter().sum::<u16>(), 78);
}

unsafe fn samplers(gpu: &Gpu) {
    use vk::SamplerAddressMode as Mode;
    let image = gpu.filled(
        flat(Format::R32_SFLOAT, [2, 1]).mip_levels(2),
        &[256f32, 512.0],
    );
    gpu.upload(image, image.region(1), &[768f32]);
    let plain = vk::SamplerCreateInfo::default()
        .max_lod(9.0)
        .max_anisotropy(gpu.limits.max_sampler_anisotropy);
    let linear = plain
        .mag_filter(vk::Filter::LINEAR)
        .min_filter(vk::Filter::LINEAR)
        .mipmap_mode(vk::SamplerMipmapMode::LINEAR);
    let [step, level_step] = [
        gpu.limits.sub_texel_precision_bits,
        gpu.limits.mipmap_precision_bits,
    ]
    .map(|bits| 0.5f32.powi(bits as i32));
    let glsl =
        "layout(binding = 1) uniform sampler2D t; layout(binding = 2) buffer P { float u, lod; };
        void main() { o[0] = textureLod(t, vec2(u, 0.5), lod).x; }";
    for (info, place, expected) in [
        (plain, [1.25, 0.0], 256.0),
        (
            plain.address_mode_u(Mode::MIRRORED_REPEAT),
            [1.25, 0.0],
            512.0,
        ),
        (
            plain.address_mode_u(Mode::CLAMP_TO_EDGE),
            [-0.25, 0.0],
            256.0,
        ),
        (
            plain.address_mode_u(Mode::MIRROR_CLAMP_TO_EDGE),
            [-1.75, 0.0],
            512.0,
        ),
        (
            plain
                .address_mode_u(Mode::CLAMP_TO_BORDER)
                .border_color(vk::BorderColor::FLOAT_OPAQUE_WHITE),
            [2.0, 0.0],
            1.0,
        ),
        (plain.min_lod(1.0), [0.25, 0.0], 768.0),
        (linear, [0.25 + step / 2.0, 0.0], 256.0 + 256.0 * step),
        (linear, [0.25, level_step], 256.0 + 512.0 * level_step),
    ] {
        let bindings = [
            Binding::images(
                Kind::COMBINED_IMAGE_SAMPLER,
                &[gpu.view(image)],
                gpu.sampler(info),
            ),
            gpu.buffer(&place).storage(),
        ];
        assert_eq!(
            gpu.compute::<f32>(glsl, &bindings, 1),
            [expected],
            "{info:?}"
        );
    }
    let depth = gpu.view(gpu.filled(flat(Format::D32_SFLOAT, [1, 1]), &[0.5f32]));
    let sampler = gpu.sampler(
        plain
            .compare_enable(true)
            .compare_op(vk::CompareOp::GREATER),
    );
    let glsl = "layout(binding = 1) uniform texture2D t; layout(binding = 2) uniform samplerShadow s;
        void main() { for (int n = 0; n < 2; n++) o[n] = textureLod(sampler2DShadow(t, s), vec3(0, 0, n), 0); }";
    let bindings =
        [Kind::SAMPLED_IMAGE, Kind::SAMPLER].map(|kind| Binding::images(kind, &[depth], sampler));
    assert_eq!(gpu.compute::<f32>(glsl, &bindings, 2), [0.0, 1.0]);
}

unsafe fn views(gpu: &Gpu) {
    let flags = vk::ImageCreateFlags::CUBE_COMPATIBLE | vk::ImageCreateFlags::MUTABLE_FORMAT;
    let image = gpu.filled(
        flat(Format::R32_UINT, [1, 1]).array_layers(13).flags(flags),
        &Vec::from_iter((0..13u32).map(|n| n << 8 | 99)),
    );
    let swizzle = vk::ComponentMapping::default()
        .r(vk::ComponentSwizzle::G)
        .g(vk::ComponentSwizzle::ONE)
        .b(vk::ComponentSwizzle::R);
    let info = image
        .view_info(ViewType::CUBE_ARRAY)
        .format(Format::R8G8B8A8_UINT)
        .components(swizzle);
    let view = gpu.view_as(info.subresource_range(image.range().base_array_layer(1)));
    let glsl = "layout(binding = 1) uniform usamplerCubeArray t;
        void main() { uvec4 c = textureLod(t, vec4(0, -1, 0, 1), 0); o[0] = c.r; o[1] = c.g; o[2] = c.b; o[3] = textureSize(t, 0).z; }";
    let binding = Binding::images(
        Kind::COMBINED_IMAGE_SAMPLER,
        &[view],
        gpu.sampler(Default::default()),
    );
    assert_eq!(
        gpu.compute::<u32>(glsl, &[binding], 4),
        [1 + 6 + 3, 1, 99, 2]
    );
}

unsafe fn offsets_and_gathers(gpu: &Gpu) {
    let it = gpu.limits;
    let image = gpu.filled(flat(Format::R32_UINT, [128, 1]), &Vec::from_iter(0..128u32));
    let offsets = [
        it.min_texel_offset,
        it.max_texel_offset as i32,
        it.min_texel_gather_offset,
        it.max_texel_gather_offset as i32,
    ];
    let [a, b, c, d] = offsets;
    // glslang's own limits on offsets are narrower, so two go through an instruction that it does not check.
    let glsl = format!(
        "#extension GL_EXT_spirv_intrinsics : require
        spirv_instruction(id = 88) uvec4 sampleAt(usampler2D t, vec2 p, spirv_literal int operands, float lod, ivec2 offset);
        layout(binding = 1) uniform usampler2D t;
        void main() {{
            vec2 p = vec2(64.5 / 128, 0); int one = int(gl_NumWorkGroups.x);
            o[0] = sampleAt(t, p, 10, 0, ivec2({a}, 0)).x; o[1] = sampleAt(t, p, 10, 0, ivec2({b}, 0)).x;
            o[2] = textureGatherOffset(t, p, ivec2({c} * one, 0)).x; o[3] = textureGatherOffset(t, p, ivec2({d} * one, 0)).x;
        }}"
    );
    let binding = Binding::images(
        Kind::COMBINED_IMAGE_SAMPLER,
        &[gpu.view(image)],
        gpu.sampler(Default::default()),
    );
    assert_eq!(
        gpu.compute::<u32>(&glsl, &[binding], 4),
        offsets.map(|offset| (64 + offset) as u32)
    );
}

//! Copies, blits, clears, views and samplers.

use ash::vk::{self, DescriptorType, Filter, Format, ImageAspectFlags as Aspects};

use crate::case::Case;
use crate::gpu::{Binding, BlitBox, Gpu, Image, extent, image_2d, image_3d, make, offset};

pub const CASES: &[Case] = &[
    Case::new("copies_of_boxes", copies).with_limits("optimal_buffer_copy_row_pitch_alignment"),
    Case::new("copies_of_depth_and_stencil", depth_and_stencil),
    Case::new("blits", blits),
    Case::new("clears", clears),
    Case::new("linear_images_beside_buffers", linear_images)
        .with_limits("buffer_image_granularity"),
    Case::new("samplers", samplers)
        .with_features("sampler_mirror_clamp_to_edge")
        .with_limits("sub_texel_precision_bits mipmap_precision_bits max_sampler_anisotropy"),
    Case::new("depth_comparisons", depth_comparisons),
    Case::new("views", views).with_features("image_cube_array"),
    Case::new("offsets_and_gathers", offsets_and_gathers)
        .with_features("shader_image_gather_extended")
        .with_limits(
            "min_texel_offset max_texel_offset min_texel_gather_offset max_texel_gather_offset",
        ),
];

unsafe fn copies(gpu: &Gpu) {
    // The second level has three layers of 4 x 2.
    let layers = gpu.image(
        image_2d(Format::R8_UINT, [8, 4])
            .array_layers(3)
            .mip_levels(2),
    );
    let second_level = || gpu.download::<u8>(layers, layers.region(1));
    gpu.upload(layers, layers.region(1), &[b'-'; 24]);
    let last_two = layers.level(1).base_array_layer(1).layer_count(2);
    let with_gaps = vk::BufferImageCopy::default()
        .buffer_offset(1)
        .buffer_row_length(3)
        .buffer_image_height(3)
        .image_subresource(last_two)
        .image_offset(offset(1, 0, 0))
        .image_extent(extent(2, 2, 1));
    gpu.upload(layers, with_gaps, b"_ab_cd____ef_gh");
    assert_eq!(second_level(), b"---------ab--cd--ef--gh-");

    let volume = gpu.filled(image_3d(Format::R8_UNORM, [2, 2, 3]), &[b'.'; 12]);
    let from_second_rows = vk::ImageCopy::default()
        .src_subresource(last_two)
        .src_offset(offset(1, 1, 0));
    let to_slices = from_second_rows
        .dst_subresource(volume.level(0))
        .dst_offset(offset(0, 0, 1))
        .extent(extent(2, 1, 2));
    gpu.copy_image(layers, volume, to_slices);
    assert_eq!(gpu.read::<u8>(volume), b"....cd..gh..");

    let to_earlier_layers = from_second_rows
        .dst_subresource(last_two.base_array_layer(0))
        .dst_offset(offset(3, 0, 0))
        .extent(extent(1, 1, 1));
    gpu.copy_image(layers, layers, to_earlier_layers);
    assert_eq!(second_level(), b"---c-----abg-cd--ef--gh-");
}

unsafe fn depth_and_stencil(gpu: &Gpu) {
    let info = image_2d(Format::D24_UNORM_S8_UINT, [2, 1]);
    let source = gpu.image(info);
    let copy = gpu.image(info);
    gpu.upload(source, source.aspect_region(Aspects::STENCIL), &[7u8, 8]);
    // The top byte of each depth is padding, which must not reach the stencil.
    gpu.upload(
        source,
        source.aspect_region(Aspects::DEPTH),
        &[0xff12_3456u32, 0xff00_0001],
    );
    let region = |aspects| {
        let layers = source.level(0).aspect_mask(aspects);
        vk::ImageCopy::default()
            .src_subresource(layers)
            .dst_subresource(layers)
    };
    let both = region(Aspects::DEPTH | Aspects::STENCIL).extent(extent(2, 1, 1));
    let one_stencil = region(Aspects::STENCIL)
        .extent(extent(1, 1, 1))
        .dst_offset(offset(1, 0, 0));
    gpu.copy_image(source, copy, both);
    gpu.copy_image(source, copy, one_stencil);
    assert_eq!(gpu.read_aspect::<u32>(copy, Aspects::DEPTH), [0x12_3456, 1]);
    assert_eq!(gpu.read_aspect::<u8>(copy, Aspects::STENCIL), [7, 7]);
}

unsafe fn blits(gpu: &Gpu) {
    let info = image_2d(Format::R32_SFLOAT, [2, 2])
        .mip_levels(2)
        .array_layers(2);
    let chain = gpu.filled(info, &[0f32, 4., 8., 12., 1., 1., 1., 5.]);
    gpu.blit(chain.blit_box(0), chain.blit_box(1), Filter::LINEAR);
    assert_eq!(gpu.download::<f32>(chain, chain.region(1)), [6.0, 2.0]);

    let pair = gpu.filled(image_2d(Format::R8_UNORM, [2, 1]), &[0u8, 255]);
    let row = gpu.image(image_2d(Format::R32_SFLOAT, [4, 1]));
    gpu.blit(pair.blit_box(0), row.blit_box(0), Filter::LINEAR);
    assert_eq!(gpu.read::<f32>(row), [0.0, 0.25, 0.75, 1.0]);
    let mirrored = BlitBox {
        corners: [offset(2, 0, 0), offset(0, 1, 1)],
        ..row.blit_box(0)
    };
    gpu.blit(pair.blit_box(0), mirrored, Filter::NEAREST);
    assert_eq!(gpu.read::<f32>(row), [1.0, 0.0, 0.75, 1.0]);

    let volume = gpu.filled(
        image_3d(Format::R32_SFLOAT, [1, 1, 4]).mip_levels(2),
        &[0f32, 2., 4., 8.],
    );
    gpu.blit(volume.blit_box(0), volume.blit_box(1), Filter::LINEAR);
    assert_eq!(gpu.download::<f32>(volume, volume.region(1)), [1.0, 6.0]);

    // Half way from black to white is 188 in sRGB.
    let grey = gpu.filled(image_2d(Format::R8_SRGB, [2, 1]).mip_levels(2), &[0u8, 255]);
    gpu.blit(grey.blit_box(0), grey.blit_box(1), Filter::LINEAR);
    assert_eq!(gpu.download::<u8>(grey, grey.region(1)), [188]);
}

unsafe fn clears(gpu: &Gpu) {
    let layers = gpu.image(
        image_2d(Format::R16_SINT, [2, 1])
            .mip_levels(2)
            .array_layers(2),
    );
    let last = layers.range().base_mip_level(1).base_array_layer(1);
    gpu.clear_color(
        layers,
        layers.range(),
        vk::ClearColorValue { int32: [-1; 4] },
    );
    gpu.clear_color(layers, last, vk::ClearColorValue { int32: [-300; 4] });
    assert_eq!(gpu.read::<i16>(layers), [-1; 4]);
    assert_eq!(gpu.download::<i16>(layers, layers.region(1)), [-1, -300]);

    let volume = gpu.image(image_3d(Format::R8_UNORM, [1, 1, 4]).mip_levels(2));
    gpu.clear_color(
        volume,
        volume.range(),
        vk::ClearColorValue { float32: [0.2; 4] },
    );
    assert_eq!(gpu.read::<u8>(volume), [51; 4]);
    assert_eq!(gpu.download::<u8>(volume, volume.region(1)), [51; 2]);

    let depth = gpu.image(image_2d(Format::D32_SFLOAT_S8_UINT, [1, 1]));
    gpu.clear_depth_stencil(depth, Aspects::DEPTH | Aspects::STENCIL, 0.375, 3);
    gpu.clear_depth_stencil(depth, Aspects::STENCIL, 0.5, 4);
    assert_eq!(gpu.read_aspect::<f32>(depth, Aspects::DEPTH), [0.375]);
    assert_eq!(gpu.read_aspect::<u8>(depth, Aspects::STENCIL), [4]);
}

/// The image is bound within a buffer's memory, through whose mapping its texels are found.
unsafe fn linear_images(gpu: &Gpu) {
    let info = image_2d(Format::R16_UINT, [3, 2])
        .array_layers(2)
        .tiling(vk::ImageTiling::LINEAR)
        .usage(vk::ImageUsageFlags::TRANSFER_DST);
    let handle = make!(gpu, create_image, destroy_image, info);
    let image = Image { handle, info };
    let whole = gpu.zeros(256);
    let alignment = gpu.get_image_memory_requirements(handle).alignment;
    let start = alignment.max(gpu.limits.buffer_image_granularity);
    gpu.bind_image_memory(handle, whole.memory, start).unwrap();
    gpu.make_general(image);
    gpu.upload(image, image.region(0), &(1..=12).collect::<Vec<u16>>());

    let second_layer = vk::ImageSubresource::default()
        .aspect_mask(Aspects::COLOR)
        .array_layer(1);
    let layout = gpu.get_image_subresource_layout(handle, second_layer);
    let second_row = (start + layout.offset + layout.row_pitch) as usize / size_of::<u16>();
    assert_eq!(whole.get::<u16>()[second_row..][..3], [10, 11, 12]);
    assert_eq!(whole.get::<u16>().iter().sum::<u16>(), 78);
}

unsafe fn samplers(gpu: &Gpu) {
    use vk::SamplerAddressMode as Mode;
    let image = gpu.filled(
        image_2d(Format::R32_SFLOAT, [2, 1]).mip_levels(2),
        &[256f32, 512.0],
    );
    gpu.upload(image, image.region(1), &[768f32]);
    let sample = |info, u: f32, lod: f32| {
        let glsl = "layout(binding = 1) uniform sampler2D t;
            layout(binding = 2) buffer P { float u, lod; };
            void main() { o[0] = textureLod(t, vec2(u, 0.5), lod).x; }";
        let texture = Binding::combined(&[gpu.view(image)], gpu.sampler(info));
        gpu.compute::<f32>(glsl, &[texture, gpu.buffer(&[u, lod]).storage()], 1)[0]
    };

    let nearest = vk::SamplerCreateInfo::default()
        .max_lod(9.0)
        .max_anisotropy(gpu.limits.max_sampler_anisotropy);
    let white = nearest.border_color(vk::BorderColor::FLOAT_OPAQUE_WHITE);
    let beyond = |mode, u| sample(white.address_mode_u(mode), u, 0.0);
    assert_eq!(beyond(Mode::REPEAT, 1.25), 256.0);
    assert_eq!(beyond(Mode::MIRRORED_REPEAT, 1.25), 512.0);
    assert_eq!(beyond(Mode::CLAMP_TO_EDGE, -0.25), 256.0);
    assert_eq!(beyond(Mode::MIRROR_CLAMP_TO_EDGE, -1.75), 512.0);
    assert_eq!(beyond(Mode::CLAMP_TO_BORDER, 2.0), 1.0);
    assert_eq!(sample(nearest.min_lod(1.0), 0.25, 0.0), 768.0);

    // The least step within a texel, and between levels, must show.
    let linear = nearest
        .mag_filter(Filter::LINEAR)
        .min_filter(Filter::LINEAR)
        .mipmap_mode(vk::SamplerMipmapMode::LINEAR);
    let texel_step = 0.5f32.powi(gpu.limits.sub_texel_precision_bits as i32);
    let level_step = 0.5f32.powi(gpu.limits.mipmap_precision_bits as i32);
    assert_eq!(
        sample(linear, 0.25 + texel_step / 2.0, 0.0),
        256.0 + 256.0 * texel_step
    );
    assert_eq!(sample(linear, 0.25, level_step), 256.0 + 512.0 * level_step);
}

unsafe fn depth_comparisons(gpu: &Gpu) {
    let depth = gpu.view(gpu.filled(image_2d(Format::D32_SFLOAT, [1, 1]), &[0.5f32]));
    let greater = vk::SamplerCreateInfo::default()
        .compare_enable(true)
        .compare_op(vk::CompareOp::GREATER);
    let glsl = "layout(binding = 1) uniform texture2D t;
        layout(binding = 2) uniform samplerShadow s;
        void main() {
            for (int n = 0; n < 2; n++) o[n] = textureLod(sampler2DShadow(t, s), vec3(0, 0, n), 0);
        }";
    let bindings = [
        Binding::images(DescriptorType::SAMPLED_IMAGE, &[depth]),
        Binding::sampler(gpu.sampler(greater)),
    ];
    assert_eq!(gpu.compute::<f32>(glsl, &bindings, 2), [0.0, 1.0]);
}

/// Views all but the first of 13 layers as two cubes, in another format and with a swizzle.
unsafe fn views(gpu: &Gpu) {
    let flags = vk::ImageCreateFlags::CUBE_COMPATIBLE | vk::ImageCreateFlags::MUTABLE_FORMAT;
    let texels: Vec<[u8; 4]> = (0..13).map(|layer| [99, layer, 0, 0]).collect();
    let image = gpu.filled(
        image_2d(Format::R32_UINT, [1, 1])
            .array_layers(13)
            .flags(flags),
        &texels,
    );
    let swizzle = vk::ComponentMapping::default()
        .r(vk::ComponentSwizzle::G)
        .g(vk::ComponentSwizzle::ONE)
        .b(vk::ComponentSwizzle::R);
    let info = image
        .view_info(vk::ImageViewType::CUBE_ARRAY)
        .format(Format::R8G8B8A8_UINT)
        .components(swizzle)
        .subresource_range(image.range().base_array_layer(1));
    let glsl = "layout(binding = 1) uniform usamplerCubeArray t;
        void main() {
            uvec4 c = textureLod(t, vec4(0, -1, 0, 1), 0);
            o[0] = c.r; o[1] = c.g; o[2] = c.b; o[3] = textureSize(t, 0).z;
        }";
    let binding = Binding::combined(&[gpu.view_as(info)], gpu.sampler(Default::default()));
    assert_eq!(
        gpu.compute::<u32>(glsl, &[binding], 4),
        [1 + 6 + 3, 1, 99, 2]
    );
}

unsafe fn offsets_and_gathers(gpu: &Gpu) {
    let columns: Vec<u32> = (0..128).collect();
    let image = gpu.filled(image_2d(Format::R32_UINT, [128, 1]), &columns);
    let offsets = [
        gpu.limits.min_texel_offset,
        gpu.limits.max_texel_offset as i32,
        gpu.limits.min_texel_gather_offset,
        gpu.limits.max_texel_gather_offset as i32,
    ];
    let [least, greatest, least_gathered, greatest_gathered] = offsets;
    // glslang's own limits on offsets are narrower, so the shader spells out the instruction.
    let glsl = format!(
        "#extension GL_EXT_spirv_intrinsics : require
        spirv_instruction(id = 88) uvec4 sampleAt(
            usampler2D t, vec2 p, spirv_literal int operands, float lod, ivec2 offset);
        layout(binding = 1) uniform usampler2D t;
        void main() {{
            vec2 p = vec2(64.5 / 128, 0); int one = int(gl_NumWorkGroups.x);
            o[0] = sampleAt(t, p, 10, 0, ivec2({least}, 0)).x;
            o[1] = sampleAt(t, p, 10, 0, ivec2({greatest}, 0)).x;
            o[2] = textureGatherOffset(t, p, ivec2({least_gathered} * one, 0)).x;
            o[3] = textureGatherOffset(t, p, ivec2({greatest_gathered} * one, 0)).x;
        }}"
    );
    let binding = Binding::combined(&[gpu.view(image)], gpu.sampler(Default::default()));
    let expected = offsets.map(|offset| (64 + offset) as u32);
    assert_eq!(gpu.compute::<u32>(&glsl, &[binding], 4), expected);
}

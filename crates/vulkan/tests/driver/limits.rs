//! Sizes and counts at their limits. Memory that is never touched costs nothing, so each case touches only the far end.

use ash::vk::{self, DescriptorType as Kind, Format, ImageType, ImageViewType as ViewType};

use crate::Case;
use crate::gpu::{Binding, Gpu};
use crate::images::{at, size};
use crate::scene::{COVER, ONE, Scene, flat, rectangle};

pub const CASES: &[Case] = &[
    (
        "the_largest_images",
        "max_image_dimension1_d max_image_dimension2_d max_image_dimension3_d max_image_dimension_cube max_image_array_layers",
        largest_images,
    ),
    (
        "the_largest_buffers",
        "max_texel_buffer_elements max_uniform_buffer_range max_storage_buffer_range",
        largest_buffers,
    ),
    ("the_most_objects", "max_memory_allocation_count max_sampler_allocation_count", most_objects),
    (
        "the_largest_dispatches",
        "max_compute_shared_memory_size max_compute_work_group_count max_compute_work_group_invocations
        max_compute_work_group_size",
        largest_dispatches,
    ),
    (
        "the_most_attributes_and_varyings",
        "max_vertex_input_attributes max_vertex_input_bindings max_vertex_input_attribute_offset
        max_vertex_input_binding_stride max_vertex_output_components max_fragment_input_components",
        most_attributes,
    ),
    (
        "the_largest_pictures",
        "max_framebuffer_width max_framebuffer_height max_viewport_dimensions viewport_bounds_range",
        largest_pictures,
    ),
    (
        "precision",
        "sub_pixel_precision_bits min_interpolation_offset max_interpolation_offset sub_pixel_interpolation_offset_bits
        max_sampler_lod_bias",
        precision,
    ),
];

unsafe fn largest_images(gpu: &Gpu) {
    let it = gpu.limits;
    let sampler = gpu.sampler(Default::default());
    let line = it.max_image_dimension1_d;
    let side = it.max_image_dimension2_d;
    let deep = it.max_image_dimension3_d;
    let cube = it.max_image_dimension_cube;
    for (kind, view, [width, height, depth], layers, ty, place) in [
        (
            ImageType::TYPE_1D,
            ViewType::TYPE_1D_ARRAY,
            [line, 1, 1],
            it.max_image_array_layers,
            "1DArray",
            "vec2(E, 1e6)",
        ),
        (
            ImageType::TYPE_2D,
            ViewType::TYPE_2D,
            [side, side, 1],
            1,
            "2D",
            "vec2(E)",
        ),
        (
            ImageType::TYPE_3D,
            ViewType::TYPE_3D,
            [deep, 2, deep],
            1,
            "3D",
            "vec3(E)",
        ),
        (
            ImageType::TYPE_3D,
            ViewType::TYPE_3D,
            [2, deep, 2],
            1,
            "3D",
            "vec3(E)",
        ),
        (
            ImageType::TYPE_2D,
            ViewType::CUBE,
            [cube, cube, 1],
            6,
            "Cube",
            "vec3(-E, -E, -1)",
        ),
    ] {
        let mut info = flat(Format::R8_UINT, [1, 1])
            .image_type(kind)
            .extent(size(width, height, depth))
            .array_layers(layers);
        info.flags = if view == ViewType::CUBE {
            vk::ImageCreateFlags::CUBE_COMPATIBLE
        } else {
            Default::default()
        };
        let image = gpu.image(info);
        let corner = at(width as i32 - 1, height as i32 - 1, depth as i32 - 1);
        let last = image.level(0).base_array_layer(layers - 1).layer_count(1);
        gpu.upload(
            image,
            image
                .region(0)
                .image_subresource(last)
                .image_offset(corner)
                .image_extent(size(1, 1, 1)),
            &[7u8],
        );
        let glsl = format!(
            "layout(binding = 1) uniform usampler{ty} t; const float E = 0.99999; void main() {{ o[0] = texture(t, {place}).x; }}"
        );
        let binding = Binding::images(
            Kind::COMBINED_IMAGE_SAMPLER,
            &[gpu.view_as(image.view_info(view))],
            sampler,
        );
        assert_eq!(gpu.compute::<u32>(&glsl, &[binding], 1), [7], "{ty}");
    }
}

unsafe fn largest_buffers(gpu: &Gpu) {
    let it = gpu.limits;
    let [texels, uniform, storage] = [
        it.max_texel_buffer_elements,
        it.max_uniform_buffer_range,
        it.max_storage_buffer_range,
    ]
    .map(|size| {
        let buffer = gpu.zeros(size.into());
        buffer.get::<u8>()[size as usize - 1] = 7;
        buffer
    });
    let glsl = format!(
        "layout(binding = 1) uniform utextureBuffer t; layout(binding = 2) uniform U {{ uvec4 u[{0}]; }};
        layout(binding = 3) buffer S {{ uint s[]; }};
        void main() {{ o[0] = texelFetch(t, textureSize(t) - 1).x; o[1] = u[{0} - 1].w >> 24; o[2] = s[s.length() - 1] >> 24; }}",
        uniform.size / 16
    );
    let texels = Binding::texels(
        Kind::UNIFORM_TEXEL_BUFFER,
        &[gpu.texel_buffer(texels, Format::R8_UINT, 0)],
    );
    assert_eq!(
        gpu.compute::<u32>(
            &glsl,
            &[
                texels,
                Binding::buffers(Kind::UNIFORM_BUFFER, &[uniform.info()]),
                storage.storage()
            ],
            3
        ),
        [7; 3]
    );
}

unsafe fn most_objects(gpu: &Gpu) {
    let memories = std::collections::HashSet::<_>::from_iter(
        (0..gpu.limits.max_memory_allocation_count).map(|_| gpu.memory(1)),
    );
    let samplers = std::collections::HashSet::<_>::from_iter(
        (0..gpu.limits.max_sampler_allocation_count).map(|_| gpu.sampler(Default::default())),
    );
    assert_eq!(
        [memories.len() as u32, samplers.len() as u32],
        [
            gpu.limits.max_memory_allocation_count,
            gpu.limits.max_sampler_allocation_count
        ]
    );
}

unsafe fn largest_dispatches(gpu: &Gpu) {
    let it = gpu.limits;
    let words = gpu.limits.max_compute_shared_memory_size / 4;
    for axis in 0..3 {
        let out = gpu.zeros(4);
        let invocations =
            it.max_compute_work_group_size[axis].min(it.max_compute_work_group_invocations);
        let glsl = format!(
            "layout(local_size_x_id = 0, local_size_y_id = 1, local_size_z_id = 2) in; shared uint s[{words}];
            layout(binding = 0) buffer Out {{ uint o; }};
            void main() {{ uint n = gl_LocalInvocationIndex; s[{words} - 1 - n] = n; barrier(); atomicAdd(o, s[{words} - 1 - (n ^ 1)]); }}"
        );
        let entries = [vk::SpecializationMapEntry {
            constant_id: axis as u32,
            offset: 0,
            size: 4,
        }];
        let constants = vk::SpecializationInfo::default()
            .map_entries(&entries)
            .data(bytemuck::bytes_of(&invocations));
        gpu.dispatch(
            gpu.program(
                gpu.stage(&glsl).specialization_info(&constants),
                &[out.storage()],
            ),
            [1; 3],
        );
        assert_eq!(
            std::mem::take(&mut out.get::<u32>()[0]),
            (0..invocations).sum::<u32>()
        );
        let glsl = "layout(binding = 0) buffer Out { uint o; };
            void main() { if (gl_WorkGroupID + 1 == gl_NumWorkGroups) o = gl_WorkGroupID.x + gl_WorkGroupID.y + gl_WorkGroupID.z; }";
        let groups = std::array::from_fn(|n| {
            if n == axis {
                it.max_compute_work_group_count[n]
            } else {
                1
            }
        });
        gpu.dispatch(gpu.program(gpu.stage(glsl), &[out.storage()]), groups);
        assert_eq!(out.get::<u32>(), [groups[axis] - 1]);
    }
}

unsafe fn most_attributes(gpu: &Gpu) {
    let it = gpu.limits;
    let count = gpu.limits.max_vertex_input_attributes;
    // The built-ins take two vectors of the vertex shader's components.
    let vectors = (it.max_vertex_output_components - 8).min(it.max_fragment_input_components) / 4;
    let vertex = format!(
        "layout(location = 0) in uint a[{count}]; layout(location = 0) flat out vec4 v[{vectors}];
        void main() {{ {COVER} uint sum = 0; for (int n = 0; n < {count}; n++) sum += a[n]; for (int n = 0; n < {vectors}; n++) v[n] = vec4(sum); }}"
    );
    let fragment = format!(
        "layout(location = 0) flat in vec4 v[{vectors}]; layout(location = 0) out float c;
        void main() {{ c = 0; for (int n = 0; n < {vectors}; n++) c += dot(v[n], vec4(1)); }}"
    );
    let mut scene = Scene::new(&vertex, &fragment);
    let stride = it.max_vertex_input_binding_stride;
    let offset = it.max_vertex_input_attribute_offset;
    let bindings = it.max_vertex_input_bindings;
    scene.inputs = (0..bindings)
        .map(|binding| {
            vk::VertexInputBindingDescription::default()
                .binding(binding)
                .stride(stride)
        })
        .collect();
    let attribute = |location| vk::VertexInputAttributeDescription {
        location,
        binding: location % bindings,
        format: Format::R8_UINT,
        offset,
    };
    scene.attributes = (0..count).map(attribute).collect();
    let vertices = gpu.zeros(7 * u64::from(stride));
    vertices.get::<u8>()[(3 * stride + offset) as usize] = 2;
    let found = scene.floats_after(gpu, |commands| {
        gpu.cmd_bind_vertex_buffers(
            commands,
            0,
            &vec![vertices.handle; bindings as usize],
            &vec![0; bindings as usize],
        );
        gpu.cmd_draw(commands, 3, 1, 3, 0);
    });
    assert_eq!(found, [(2 * count * 4 * vectors) as f32; 4]);
}

unsafe fn largest_pictures(gpu: &Gpu) {
    let it = gpu.limits;
    assert_eq!(
        it.max_viewport_dimensions,
        [it.max_framebuffer_width, it.max_framebuffer_height]
    );
    for size in [
        [it.max_framebuffer_width, 1],
        [1, it.max_framebuffer_height],
    ] {
        assert!(
            Scene {
                size,
                ..Scene::covering(ONE)
            }
            .floats(gpu, 3)
            .iter()
            .all(|&it| it == 1.0)
        );
    }
    let scene = Scene {
        dynamic: vec![vk::DynamicState::VIEWPORT, vk::DynamicState::SCISSOR],
        ..Scene::covering(ONE)
    };
    let width = it.max_viewport_dimensions[0] as f32;
    let found = scene.floats_after(gpu, |commands| {
        gpu.cmd_set_scissor(commands, 0, &[rectangle(0, 0, 4, 1)]);
        for x in [
            it.viewport_bounds_range[0],
            it.viewport_bounds_range[1] - width,
            2.0 - width,
        ] {
            gpu.cmd_set_viewport(
                commands,
                0,
                &[vk::Viewport {
                    x,
                    width,
                    height: 1.0,
                    ..Default::default()
                }],
            );
            gpu.cmd_draw(commands, 3, 1, 0, 0);
        }
    });
    assert_eq!(found, [1.0, 1.0, 0.0, 0.0]);
}

unsafe fn precision(gpu: &Gpu) {
    let it = gpu.limits;
    let step = |bits: u32| 0.5f32.powi(bits as i32);
    // A left edge through a pixel's centre covers it, and one that is a step to the right does not.
    for (edge, expected) in [(0.5, 1.0), (0.5 + step(it.sub_pixel_precision_bits), 0.0)] {
        let vertex = format!(
            "void main() {{ {COVER} gl_Position.x = max(gl_Position.x, {edge} / 2 - 1); }}"
        );
        assert_eq!(Scene::new(&vertex, ONE).floats(gpu, 3)[0], expected);
    }
    let offsets = [
        it.min_interpolation_offset,
        it.max_interpolation_offset,
        step(it.sub_pixel_interpolation_offset_bits),
        0.0,
    ];
    let vertex = format!(
        "layout(location = 0) out float x; void main() {{ {COVER} x = 2 * gl_Position.x + 2; }}"
    );
    let fragment = "layout(location = 0) in float x; layout(location = 0) out float c; layout(binding = 0) buffer B { float d[]; };
        void main() { c = interpolateAtOffset(x, vec2(d[int(gl_FragCoord.x)], 0)) - gl_FragCoord.x; }";
    assert_eq!(
        Scene {
            bindings: vec![gpu.buffer(&offsets).storage()],
            ..Scene::new(&vertex, fragment)
        }
        .floats(gpu, 3),
        offsets
    );
    let image = gpu.filled(flat(Format::R32_SFLOAT, [2, 1]).mip_levels(2), &[1f32; 2]);
    gpu.upload(image, image.region(1), &[2f32]);
    let sampler = gpu.sampler(
        vk::SamplerCreateInfo::default()
            .mip_lod_bias(it.max_sampler_lod_bias)
            .max_lod(9.0),
    );
    let glsl = format!(
        "layout(binding = 1) uniform sampler2D t; void main() {{ for (int n = 0; n < 2; n++) o[n] = textureLod(t, vec2(0), n - {}).x; }}",
        it.max_sampler_lod_bias
    );
    assert_eq!(
        gpu.compute::<f32>(
            &glsl,
            &[Binding::images(
                Kind::COMBINED_IMAGE_SAMPLER,
                &[gpu.view(image)],
                sampler
            )],
            2
        ),
        [1.0, 2.0]
    );
}

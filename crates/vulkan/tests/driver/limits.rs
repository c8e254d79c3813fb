//! Sizes and counts at their limits. Memory that is never touched costs nothing, so each case
//! touches only the far end.

use std::collections::HashSet;

use ash::vk::{self, DescriptorType, Format, ImageViewType as ViewType};

use crate::case::Case;
use crate::gpu::{Binding, Gpu, extent, image_2d, image_3d, offset};
use crate::scene::{COVER, Scene, WRITES_ONE, rectangle};

pub const CASES: &[Case] = &[
    Case::new("the_largest_images", largest_images).with_limits(
        "max_image_dimension1_d max_image_dimension2_d max_image_dimension3_d
        max_image_dimension_cube max_image_array_layers",
    ),
    Case::new("the_largest_buffers", largest_buffers)
        .with_limits("max_texel_buffer_elements max_uniform_buffer_range max_storage_buffer_range"),
    Case::new("the_most_objects", most_objects)
        .with_limits("max_memory_allocation_count max_sampler_allocation_count"),
    Case::new("the_largest_workgroups", largest_workgroups).with_limits(
        "max_compute_shared_memory_size max_compute_work_group_invocations
        max_compute_work_group_size",
    ),
    Case::new("the_largest_dispatches", largest_dispatches)
        .with_limits("max_compute_work_group_count"),
    Case::new("the_most_attributes_and_varyings", most_attributes).with_limits(
        "max_vertex_input_attributes max_vertex_input_bindings max_vertex_input_attribute_offset
        max_vertex_input_binding_stride max_vertex_output_components max_fragment_input_components",
    ),
    Case::new("the_largest_pictures", largest_pictures)
        .with_limits("max_framebuffer_width max_framebuffer_height"),
    Case::new("the_furthest_viewports", furthest_viewports)
        .with_limits("max_viewport_dimensions viewport_bounds_range"),
    Case::new("the_finest_positions", finest_positions).with_limits(
        "sub_pixel_precision_bits min_interpolation_offset max_interpolation_offset
        sub_pixel_interpolation_offset_bits",
    ),
    Case::new("the_greatest_bias", greatest_bias).with_limits("max_sampler_lod_bias"),
];

/// Writes an image's very last texel and samples it. `shape` ends the name of the sampler's type,
/// and in `place`, `E` is just below 1.
unsafe fn sample_last_texel(
    gpu: &Gpu,
    info: vk::ImageCreateInfo<'static>,
    view_type: ViewType,
    shape: &str,
    place: &str,
) {
    let image = gpu.image(info);
    let vk::Extent3D {
        width,
        height,
        depth,
    } = info.extent;
    let [x, y, z] = [width, height, depth].map(|size| size as i32 - 1);
    let last_layer = image
        .level(0)
        .base_array_layer(info.array_layers - 1)
        .layer_count(1);
    let last_texel = vk::BufferImageCopy::default()
        .image_subresource(last_layer)
        .image_offset(offset(x, y, z))
        .image_extent(extent(1, 1, 1));
    gpu.upload(image, last_texel, &[7u8]);
    let glsl = format!(
        "layout(binding = 1) uniform usampler{shape} t; const float E = 0.99999;
        void main() {{ o[0] = texture(t, {place}).x; }}"
    );
    let view = gpu.view_as(image.view_info(view_type));
    let binding = Binding::combined(&[view], gpu.sampler(Default::default()));
    assert_eq!(gpu.compute::<u32>(&glsl, &[binding], 1), [7], "{shape}");
}

unsafe fn largest_images(gpu: &Gpu) {
    let limits = gpu.limits;
    let format = Format::R8_UINT;
    let rows = image_2d(format, [limits.max_image_dimension1_d, 1])
        .image_type(vk::ImageType::TYPE_1D)
        .array_layers(limits.max_image_array_layers);
    sample_last_texel(
        gpu,
        rows,
        ViewType::TYPE_1D_ARRAY,
        "1DArray",
        "vec2(E, 1e6)",
    );
    let square = image_2d(format, [limits.max_image_dimension2_d; 2]);
    sample_last_texel(gpu, square, ViewType::TYPE_2D, "2D", "vec2(E)");
    let long = limits.max_image_dimension3_d;
    for size in [[long, 2, long], [2, long, 2]] {
        sample_last_texel(
            gpu,
            image_3d(format, size),
            ViewType::TYPE_3D,
            "3D",
            "vec3(E)",
        );
    }
    let cube = image_2d(format, [limits.max_image_dimension_cube; 2])
        .array_layers(6)
        .flags(vk::ImageCreateFlags::CUBE_COMPATIBLE);
    sample_last_texel(gpu, cube, ViewType::CUBE, "Cube", "vec3(-E, -E, -1)");
}

unsafe fn largest_buffers(gpu: &Gpu) {
    let ending_in_seven = |size: u32| {
        let buffer = gpu.zeros(size.into());
        buffer.get::<u8>()[size as usize - 1] = 7;
        buffer
    };
    let texels = ending_in_seven(gpu.limits.max_texel_buffer_elements);
    let uniform = ending_in_seven(gpu.limits.max_uniform_buffer_range);
    let storage = ending_in_seven(gpu.limits.max_storage_buffer_range);
    let vectors = uniform.size / 16;
    let glsl = format!(
        "layout(binding = 1) uniform utextureBuffer t;
        layout(binding = 2) uniform U {{ uvec4 u[{vectors}]; }};
        layout(binding = 3) buffer S {{ uint s[]; }};
        void main() {{
            o[0] = texelFetch(t, textureSize(t) - 1).x;
            o[1] = u[{vectors} - 1].w >> 24;
            o[2] = s[s.length() - 1] >> 24;
        }}"
    );
    let view = gpu.texel_buffer(texels, Format::R8_UINT, 0);
    let texels = Binding::texels(DescriptorType::UNIFORM_TEXEL_BUFFER, &[view]);
    let bindings = [texels, uniform.uniform(), storage.storage()];
    assert_eq!(gpu.compute::<u32>(&glsl, &bindings, 3), [7; 3]);
}

unsafe fn most_objects(gpu: &Gpu) {
    let count = gpu.limits.max_memory_allocation_count as usize;
    let memories: HashSet<_> = (0..count).map(|_| gpu.memory(1)).collect();
    assert_eq!(memories.len(), count);
    let count = gpu.limits.max_sampler_allocation_count as usize;
    let samplers: HashSet<_> = (0..count)
        .map(|_| gpu.sampler(Default::default()))
        .collect();
    assert_eq!(samplers.len(), count);
}

/// Neighbours swap their indices through the far end of workgroup memory, and add them up.
unsafe fn largest_workgroups(gpu: &Gpu) {
    let words = gpu.limits.max_compute_shared_memory_size / 4;
    let glsl = format!(
        "layout(local_size_x_id = 0, local_size_y_id = 1, local_size_z_id = 2) in;
        shared uint s[{words}]; layout(binding = 0) buffer Out {{ uint o; }};
        void main() {{
            uint n = gl_LocalInvocationIndex;
            s[{words} - 1 - n] = n;
            barrier();
            atomicAdd(o, s[{words} - 1 - (n ^ 1)]);
        }}"
    );
    for (axis, size) in (0..).zip(gpu.limits.max_compute_work_group_size) {
        let invocations = size.min(gpu.limits.max_compute_work_group_invocations);
        let entries = [vk::SpecializationMapEntry::default()
            .constant_id(axis)
            .size(4)];
        let constants = vk::SpecializationInfo::default()
            .map_entries(&entries)
            .data(bytemuck::bytes_of(&invocations));
        let stage = gpu.stage(&glsl).specialization_info(&constants);
        let out = gpu.zeros(4);
        gpu.dispatch(gpu.program(stage, &[out.storage()]), [1; 3]);
        assert_eq!(out.get::<u32>(), [(0..invocations).sum::<u32>()]);
    }
}

unsafe fn largest_dispatches(gpu: &Gpu) {
    let glsl = "layout(binding = 0) buffer Out { uint o; };
        void main() {
            uvec3 id = gl_WorkGroupID;
            if (id + 1 == gl_NumWorkGroups) o = id.x + id.y + id.z;
        }";
    for (axis, count) in gpu
        .limits
        .max_compute_work_group_count
        .into_iter()
        .enumerate()
    {
        let mut groups = [1; 3];
        groups[axis] = count;
        let out = gpu.zeros(4);
        gpu.dispatch(gpu.program(gpu.stage(glsl), &[out.storage()]), groups);
        assert_eq!(out.get::<u32>(), [count - 1]);
    }
}

/// Every attribute of the first vertex is 2, and every component of every varying is their sum.
unsafe fn most_attributes(gpu: &Gpu) {
    let limits = gpu.limits;
    let attributes = limits.max_vertex_input_attributes;
    let bindings = limits.max_vertex_input_bindings;
    let stride = limits.max_vertex_input_binding_stride;
    let offset = limits.max_vertex_input_attribute_offset;
    // The built-ins take two vectors of the vertex shader's components.
    let components = limits
        .max_fragment_input_components
        .min(limits.max_vertex_output_components - 8);
    let vectors = components / 4;
    let vertex = format!(
        "layout(location = 0) in uint a[{attributes}];
        layout(location = 0) flat out vec4 v[{vectors}];
        void main() {{
            {COVER}
            uint sum = 0;
            for (int n = 0; n < {attributes}; n++) sum += a[n];
            for (int n = 0; n < {vectors}; n++) v[n] = vec4(sum);
        }}"
    );
    let fragment = format!(
        "layout(location = 0) flat in vec4 v[{vectors}]; layout(location = 0) out float c;
        void main() {{ c = 0; for (int n = 0; n < {vectors}; n++) c += dot(v[n], vec4(1)); }}"
    );
    let mut scene = Scene::new(&vertex, &fragment);
    let input = vk::VertexInputBindingDescription::default().stride(stride);
    scene.inputs = (0..bindings)
        .map(|binding| input.binding(binding))
        .collect();
    let attribute = |location| vk::VertexInputAttributeDescription {
        location,
        binding: location % bindings,
        format: Format::R8_UINT,
        offset,
    };
    scene.attributes = (0..attributes).map(attribute).collect();

    let first_vertex = 3;
    let vertices = gpu.zeros(7 * u64::from(stride));
    vertices.get::<u8>()[(first_vertex * stride + offset) as usize] = 2;
    let buffers = vec![vertices.handle; bindings as usize];
    let found = scene.floats_after(gpu, |commands| {
        gpu.cmd_bind_vertex_buffers(commands, 0, &buffers, &vec![0; buffers.len()]);
        gpu.cmd_draw(commands, 3, 1, first_vertex, 0);
    });
    assert_eq!(found, [(2 * attributes * components) as f32; 4]);
}

unsafe fn largest_pictures(gpu: &Gpu) {
    let width = gpu.limits.max_framebuffer_width;
    let height = gpu.limits.max_framebuffer_height;
    assert_eq!(gpu.limits.max_viewport_dimensions, [width, height]);
    let mut scene = Scene::covering(WRITES_ONE);
    for size in [[width, 1], [1, height]] {
        scene.size = size;
        assert!(scene.floats(gpu, 3).iter().all(|&pixel| pixel == 1.0));
    }
}

/// Of the widest viewports, those at each bound miss the picture, and one ends in its middle.
unsafe fn furthest_viewports(gpu: &Gpu) {
    let mut scene = Scene::covering(WRITES_ONE);
    scene.dynamic = vec![vk::DynamicState::VIEWPORT, vk::DynamicState::SCISSOR];
    let width = gpu.limits.max_viewport_dimensions[0] as f32;
    let [least, greatest] = gpu.limits.viewport_bounds_range;
    let viewport = vk::Viewport::default().width(width).height(1.0);
    let found = scene.floats_after(gpu, |commands| {
        gpu.cmd_set_scissor(commands, 0, &[rectangle(0, 0, 4, 1)]);
        for x in [least, greatest - width, 2.0 - width] {
            gpu.cmd_set_viewport(commands, 0, &[viewport.x(x)]);
            gpu.cmd_draw(commands, 3, 1, 0, 0);
        }
    });
    assert_eq!(found, [1.0, 1.0, 0.0, 0.0]);
}

unsafe fn finest_positions(gpu: &Gpu) {
    let step = |bits: u32| 0.5f32.powi(bits as i32);
    let first_pixel = |left_edge: f32| {
        let vertex = format!(
            "void main() {{ {COVER} gl_Position.x = max(gl_Position.x, {left_edge} / 2 - 1); }}"
        );
        Scene::new(&vertex, WRITES_ONE).floats(gpu, 3)[0]
    };
    // A left edge through a pixel's centre covers it, and one a step to the right does not.
    assert_eq!(first_pixel(0.5), 1.0);
    assert_eq!(
        first_pixel(0.5 + step(gpu.limits.sub_pixel_precision_bits)),
        0.0
    );

    // The varying is the column, so each pixel's colour is the offset that it interpolates at.
    let offsets = [
        gpu.limits.min_interpolation_offset,
        gpu.limits.max_interpolation_offset,
        step(gpu.limits.sub_pixel_interpolation_offset_bits),
        0.0,
    ];
    let vertex = format!(
        "layout(location = 0) out float x; void main() {{ {COVER} x = 2 * gl_Position.x + 2; }}"
    );
    let fragment = "layout(location = 0) in float x; layout(location = 0) out float c;
        layout(binding = 0) buffer B { float offsets[]; };
        void main() {
            c = interpolateAtOffset(x, vec2(offsets[int(gl_FragCoord.x)], 0)) - gl_FragCoord.x;
        }";
    let mut scene = Scene::new(&vertex, fragment);
    scene.bindings = vec![gpu.buffer(&offsets).storage()];
    assert_eq!(scene.floats(gpu, 3), offsets);
}

unsafe fn greatest_bias(gpu: &Gpu) {
    let bias = gpu.limits.max_sampler_lod_bias;
    let image = gpu.filled(
        image_2d(Format::R32_SFLOAT, [2, 1]).mip_levels(2),
        &[1f32; 2],
    );
    gpu.upload(image, image.region(1), &[2f32]);
    let sampler = gpu.sampler(
        vk::SamplerCreateInfo::default()
            .mip_lod_bias(bias)
            .max_lod(9.0),
    );
    let glsl = format!(
        "layout(binding = 1) uniform sampler2D t;
        void main() {{ for (int n = 0; n < 2; n++) o[n] = textureLod(t, vec2(0), n - {bias}).x; }}"
    );
    let binding = Binding::combined(&[gpu.view(image)], sampler);
    assert_eq!(gpu.compute::<f32>(&glsl, &[binding], 2), [1.0, 2.0]);
}

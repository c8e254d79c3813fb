//! Draws, and the features of the graphics pipeline.

use ash::vk::{
    self, BlendFactor, DynamicState, Format, ImageAspectFlags as Aspects,
    SampleCountFlags as Samples,
};

use crate::case::Case;
use crate::gpu::Gpu;
use crate::scene::{COVER, ColorTarget, Scene, WRITES_ONE, floats, rectangle};

pub const CASES: &[Case] = &[
    Case::new("vertices_indices_and_instances", vertices_and_indices),
    Case::new("the_largest_index", largest_index)
        .with_features("full_draw_index_uint32")
        .with_limits("max_draw_indexed_index_value"),
    Case::new("indirect_draws", indirect_draws)
        .with_features(
            "multi_draw_indirect draw_indirect_first_instance draw_indirect_count
            shader_draw_parameters",
        )
        .with_limits("max_draw_indirect_count"),
    Case::new("blending", blending)
        .with_features("independent_blend dual_src_blend logic_op")
        .with_limits("max_fragment_dual_src_attachments"),
    Case::new("depth", depth).with_features("depth_clamp depth_bias_clamp depth_bounds"),
    Case::new("dynamic_state", dynamic_state).with_limits("max_viewports"),
    Case::new("large_points", large_points)
        .with_features("large_points")
        .with_limits("point_size_range point_size_granularity"),
    Case::new("wide_lines", wide_lines)
        .with_features("wide_lines")
        .with_limits("strict_lines line_width_range line_width_granularity"),
    Case::new("outlines", outlines).with_features("fill_mode_non_solid"),
    Case::new("clipping_and_culling", clipping_and_culling)
        .with_features("shader_clip_distance shader_cull_distance")
        .with_limits("max_clip_distances max_cull_distances max_combined_clip_and_cull_distances"),
    Case::new("multisampling", multisampling)
        .with_features("sample_rate_shading")
        .with_limits(
            "standard_sample_locations max_sample_mask_words framebuffer_color_sample_counts
        framebuffer_depth_sample_counts framebuffer_stencil_sample_counts
        framebuffer_no_attachments_sample_counts",
        ),
    Case::new("alpha_to_coverage", alpha_to_coverage).with_features("alpha_to_one"),
    Case::new("fragment_shaders", fragment_shaders).with_features(
        "fragment_stores_and_atomics vertex_pipeline_stores_and_atomics
        shader_demote_to_helper_invocation shader_terminate_invocation",
    ),
];

unsafe fn vertices_and_indices(gpu: &Gpu) {
    let declarations = "layout(location = 0) in float a; layout(location = 1) in float b;";
    let mut scene = Scene::points(declarations, "x = a; value = a + b;");
    let input = vk::VertexInputBindingDescription::default().stride(4);
    scene.inputs = vec![
        input.binding(1),
        input.binding(2).input_rate(vk::VertexInputRate::INSTANCE),
    ];
    let attribute = vk::VertexInputAttributeDescription::default().format(Format::R32_SFLOAT);
    scene.attributes = vec![attribute.binding(1), attribute.location(1).binding(2)];
    let numbers = gpu.buffer(&[0f32, 1., 2., 3., 10., 20., 30.]);
    let indices = gpu.buffer(&[9u16, 9, 9, 1, 4]);
    let found = scene.floats_after(gpu, |commands| {
        gpu.cmd_bind_vertex_buffers(commands, 1, &[numbers.handle; 2], &[0, 16]);
        gpu.cmd_draw(commands, 1, 2, 1, 0);
        gpu.cmd_bind_index_buffer(commands, indices.handle, 4, vk::IndexType::UINT16);
        gpu.cmd_draw_indexed(commands, 2, 1, 1, -1, 2);
    });
    assert_eq!(found, [30.0, 21.0, 0.0, 33.0]);
}

unsafe fn largest_index(gpu: &Gpu) {
    let largest = gpu.buffer(&[gpu.limits.max_draw_indexed_index_value]);
    let scene = Scene::points(
        "",
        "x = gl_VertexIndex & 3; value = uint(gl_VertexIndex) >> 28;",
    );
    let found = scene.floats_after(gpu, |commands| {
        gpu.cmd_bind_index_buffer(commands, largest.handle, 0, vk::IndexType::UINT32);
        gpu.cmd_draw_indexed(commands, 1, 1, 0, 0, 0);
    });
    assert_eq!(found, [0.0, 0.0, 0.0, 15.0]);
}

unsafe fn indirect_draws(gpu: &Gpu) {
    let statements = "x = gl_VertexIndex;
        value = 100 * gl_DrawID + 10 * gl_BaseVertex + gl_BaseInstance;";
    let scene = Scene::points("", statements);
    let stride = 20;
    let plain = gpu.buffer(&[[1u32, 1, 0, 5, 0], [1, 1, 1, 6, 0]]).handle;
    let indexed = gpu.buffer(&[[1u32, 1, 0, 2, 7], [1, 1, 1, 2, 8]]).handle;
    // These are the indices, and the second is also the count.
    let numbers = gpu.buffer(&[0u32, 1]).handle;
    let count = gpu.limits.max_draw_indirect_count.min(2);
    let all = scene.floats_after(gpu, |commands| {
        gpu.cmd_bind_index_buffer(commands, numbers, 0, vk::IndexType::UINT32);
        gpu.cmd_draw_indirect(commands, plain, 0, count, stride);
        gpu.cmd_draw_indexed_indirect(commands, indexed, 0, count, stride);
    });
    assert_eq!(all, [5.0, 116.0, 27.0, 128.0]);
    let counted = scene.floats_after(gpu, |commands| {
        gpu.cmd_bind_index_buffer(commands, numbers, 0, vk::IndexType::UINT32);
        gpu.cmd_draw_indirect_count(commands, plain, 0, numbers, 4, count, stride);
        gpu.cmd_draw_indexed_indirect_count(commands, indexed, 0, numbers, 4, count, stride);
    });
    assert_eq!(counted, [5.0, 0.0, 27.0, 0.0]);
}

/// Each scene is covered twice.
unsafe fn blending(gpu: &Gpu) {
    let two_outputs = "layout(location = 0) out float a; layout(location = 1) out float b;
        void main() { a = 2; b = 3; }";
    let mut scene = Scene::covering(two_outputs);
    scene.colors = vec![
        floats().blended(BlendFactor::ONE, BlendFactor::ONE),
        floats(),
    ];
    let colors = scene.draw(gpu, 6).colors;
    assert_eq!(gpu.read::<f32>(colors[0]), [4.0; 4]);
    assert_eq!(gpu.read::<f32>(colors[1]), [3.0; 4]);

    let dual_source = "layout(location = 0) out vec4 a; layout(location = 0, index = 1) out vec4 b;
        void main() { a = vec4(2); b = vec4(5); }";
    let mut scene = Scene::covering(dual_source);
    scene.colors = vec![floats().blended(BlendFactor::SRC1_COLOR, BlendFactor::ONE)];
    assert_eq!(scene.floats(gpu, 6), [20.0; 4]);

    let mut scene = Scene::covering("layout(location = 0) out uint a; void main() { a = 6; }");
    scene.colors = vec![ColorTarget::new(Format::R8_UINT)];
    scene.logic_op = Some(vk::LogicOp::NAND);
    assert_eq!(gpu.read::<u8>(scene.draw(gpu, 6).colors[0]), [!6; 4]);
}

unsafe fn depth(gpu: &Gpu) {
    let at_depth = |z: f32| {
        let vertex = format!("void main() {{ {COVER} gl_Position.z = {z}; }}");
        Scene::new(&vertex, WRITES_ONE).with_depth_test(Format::D32_SFLOAT)
    };
    let depth_after = |scene: &Scene| gpu.read::<f32>(scene.draw(gpu, 3).depth.unwrap())[0];
    assert_eq!(depth_after(&at_depth(0.875)), 0.75);

    let mut too_near = at_depth(-1.0);
    assert_eq!(depth_after(&too_near), 0.75);
    too_near.raster.depth_clamp_enable = vk::TRUE;
    assert_eq!(depth_after(&too_near), 0.0);

    let mut middle = at_depth(0.5);
    assert_eq!(depth_after(&middle), 0.5);
    middle.raster.depth_bias_enable = vk::TRUE;
    middle.raster.depth_bias_constant_factor = 1e9;
    middle.raster.depth_bias_clamp = 0.125;
    assert_eq!(depth_after(&middle), 0.625);
    middle.tests.depth_bounds_test_enable = vk::TRUE;
    middle.tests.max_depth_bounds = 0.7;
    assert_eq!(depth_after(&middle), 0.75);
}

unsafe fn dynamic_state(gpu: &Gpu) {
    let face = vk::StencilOpState::default()
        .compare_op(vk::CompareOp::EQUAL)
        .pass_op(vk::StencilOp::REPLACE);
    let mut scene = Scene::covering(WRITES_ONE)
        .with_depth_test(Format::D32_SFLOAT_S8_UINT)
        .with_stencil_test(face);
    // These are all the dynamic states of Vulkan 1.0.
    let states = DynamicState::VIEWPORT.as_raw()..=DynamicState::STENCIL_REFERENCE.as_raw();
    scene.dynamic = states.map(DynamicState::from_raw).collect();
    scene.tests.depth_bounds_test_enable = vk::TRUE;
    scene.raster.depth_bias_enable = vk::TRUE;
    scene.colors = vec![floats().blended(BlendFactor::CONSTANT_COLOR, BlendFactor::ZERO)];

    let viewport = vk::Viewport::default()
        .x(1.0)
        .width(3.0)
        .height(1.0)
        .max_depth(0.5);
    let last_viewport = gpu.limits.max_viewports - 1;
    let both = vk::StencilFaceFlags::FRONT_AND_BACK;
    let picture = scene.draw_with(gpu, |commands| {
        gpu.cmd_set_viewport(commands, last_viewport, &[viewport]);
        gpu.cmd_set_scissor(commands, last_viewport, &[rectangle(0, 0, 3, 1)]);
        gpu.cmd_set_line_width(commands, 1.0);
        gpu.cmd_set_depth_bias(commands, 1e9, 0.125, 0.0);
        gpu.cmd_set_blend_constants(commands, &[0.5; 4]);
        gpu.cmd_set_depth_bounds(commands, 0.7, 0.8);
        gpu.cmd_set_stencil_compare_mask(commands, both, 0x01);
        gpu.cmd_set_stencil_write_mask(commands, both, 0x3c);
        gpu.cmd_set_stencil_reference(commands, both, 0xf7);
        // The triangle faces the back.
        gpu.cmd_set_stencil_reference(commands, vk::StencilFaceFlags::FRONT, 0);
        gpu.cmd_draw(commands, 3, 1, 0, 0);
    });
    let depth = picture.depth.unwrap();
    assert_eq!(gpu.read::<f32>(picture.colors[0]), [0.0, 0.5, 0.5, 0.0]);
    assert_eq!(
        gpu.read_aspect::<f32>(depth, Aspects::DEPTH),
        [0.75, 0.375, 0.375, 0.75]
    );
    assert_eq!(
        gpu.read_aspect::<u8>(depth, Aspects::STENCIL),
        [1, 0x35, 0x35, 1]
    );
}

unsafe fn covered_pixels(gpu: &Gpu, scene: &Scene, vertices: u32) -> f32 {
    scene.floats(gpu, vertices).iter().sum()
}

/// Tries the greatest width, and those a step to each side of 3, in the middle of a row of pixels.
fn check_widths(greatest: f32, step: f32, covered_at: impl Fn(f32) -> f32) {
    assert_eq!(covered_at(greatest), greatest);
    assert_eq!(covered_at(3.0 + step), 4.0);
    assert_eq!(covered_at(3.0 - step), 2.0);
}

unsafe fn large_points(gpu: &Gpu) {
    let [_, greatest] = gpu.limits.point_size_range;
    check_widths(greatest, gpu.limits.point_size_granularity, |size| {
        let vertex =
            format!("void main() {{ gl_Position = vec4(0, 0, 0, 1); gl_PointSize = {size}; }}");
        let mut scene = Scene::new(&vertex, WRITES_ONE);
        scene.size = [2048, 1];
        scene.assembly.topology = vk::PrimitiveTopology::POINT_LIST;
        covered_pixels(gpu, &scene, 1)
    });
}

unsafe fn wide_lines(gpu: &Gpu) {
    let [_, greatest] = gpu.limits.line_width_range;
    check_widths(greatest, gpu.limits.line_width_granularity, |width| {
        let vertex = "void main() { gl_Position = vec4(0, 2 * gl_VertexIndex - 1, 0, 1); }";
        let mut scene = Scene::new(vertex, WRITES_ONE);
        scene.size = [2048, 1];
        scene.assembly.topology = vk::PrimitiveTopology::LINE_LIST;
        scene.raster.line_width = width;
        covered_pixels(gpu, &scene, 2)
    });
}

unsafe fn outlines(gpu: &Gpu) {
    let corners = "void main() {
            vec2 corner = vec2(gl_VertexIndex == 1 ? 1 : -1, gl_VertexIndex == 2 ? 1 : -1);
            gl_Position = vec4(0.875 * corner, 0, 1); gl_PointSize = 1;
        }";
    let mut scene = Scene::new(corners, WRITES_ONE);
    scene.size = [8, 8];
    scene.raster.polygon_mode = vk::PolygonMode::POINT;
    assert_eq!(covered_pixels(gpu, &scene, 3), 3.0);

    scene.raster.polygon_mode = vk::PolygonMode::LINE;
    let outline = scene.floats(gpu, 3);
    let pixel = |[x, y]: [usize; 2]| outline[8 * y + x];
    assert_eq!([[3, 0], [0, 3], [4, 3]].map(pixel), [1.0; 3], "the edges");
    assert_eq!(pixel([2, 2]), 0.0, "the inside");
}

unsafe fn clipping_and_culling(gpu: &Gpu) {
    // Every distance is 1, but for the last.
    let draw = |array: &str, count: u32, last: &str| {
        let vertex = format!(
            "out float {array}[{count}];
            void main() {{
                {COVER}
                for (int n = 0; n < {count}; n++) {array}[n] = 1;
                {array}[{count} - 1] = {last};
            }}"
        );
        Scene::new(&vertex, WRITES_ONE).floats(gpu, 3)
    };
    let clips = gpu.limits.max_clip_distances;
    let culls = gpu.limits.max_cull_distances;
    assert_eq!(
        gpu.limits.max_combined_clip_and_cull_distances,
        clips.max(culls)
    );
    assert_eq!(
        draw("gl_ClipDistance", clips, "gl_Position.x"),
        [0.0, 0.0, 1.0, 1.0]
    );
    assert_eq!(draw("gl_CullDistance", culls, "gl_Position.x"), [1.0; 4]);
    assert_eq!(draw("gl_CullDistance", culls, "-1"), [0.0; 4]);

    let mut scene = Scene::covering(WRITES_ONE);
    scene.raster.cull_mode = vk::CullModeFlags::BACK;
    assert_eq!(scene.floats(gpu, 3), [0.0; 4]);
    scene.raster.front_face = vk::FrontFace::CLOCKWISE;
    assert_eq!(scene.floats(gpu, 3), [1.0; 4]);
}

unsafe fn multisampling(gpu: &Gpu) {
    let counts = gpu.limits.framebuffer_color_sample_counts;
    assert_eq!(gpu.limits.framebuffer_depth_sample_counts, counts);
    assert_eq!(gpu.limits.framebuffer_stencil_sample_counts, counts);
    assert_eq!(gpu.limits.framebuffer_no_attachments_sample_counts, counts);
    let glsl = "layout(binding = 0) buffer N { uint n; }; layout(location = 0) out vec4 c;
        void main() { c = vec4(fract(gl_FragCoord.x)); atomicAdd(n, 1); }";
    // Each number of samples, and the standard position of the last across its pixel.
    for (samples, last_x) in [(2, 0.25), (4, 0.625), (8, 0.9375)] {
        assert!(counts.contains(Samples::from_raw(samples)));
        let invocations = gpu.zeros(4);
        let mut scene = Scene::covering(glsl);
        scene.bindings = vec![invocations.storage()];
        scene.multisample.rasterization_samples = Samples::from_raw(samples);
        scene.multisample.sample_shading_enable = vk::TRUE;
        scene.multisample.min_sample_shading = 1.0;
        scene.colors = Vec::new();
        scene.draw(gpu, 3);
        assert_eq!(invocations.get::<u32>(), [4 * samples]);

        let only_last = vec![1 << (samples - 1); gpu.limits.max_sample_mask_words as usize];
        scene.multisample.p_sample_mask = only_last.as_ptr();
        scene.colors = vec![floats()];
        scene.depth = Format::D24_UNORM_S8_UINT;
        let picture = scene.draw(gpu, 3);
        let stencil = gpu.read_aspect::<u8>(picture.depth.unwrap(), Aspects::STENCIL);
        assert_eq!(
            gpu.read::<f32>(picture.colors[0]),
            [last_x / samples as f32; 4]
        );
        assert_eq!(stencil, [1; 4]);
    }
}

/// An alpha of a half keeps half of the samples, and then becomes 1 for blending.
unsafe fn alpha_to_coverage(gpu: &Gpu) {
    let glsl = "layout(location = 0) out vec4 c; void main() { c = vec4(1, 1, 1, 0.5); }";
    let mut scene = Scene::covering(glsl);
    scene.colors = vec![floats().blended(BlendFactor::SRC_ALPHA, BlendFactor::ZERO)];
    scene.multisample.rasterization_samples = Samples::TYPE_4;
    scene.multisample.alpha_to_coverage_enable = vk::TRUE;
    scene.multisample.alpha_to_one_enable = vk::TRUE;
    assert_eq!(scene.floats(gpu, 3), [0.5; 4]);
}

unsafe fn fragment_shaders(gpu: &Gpu) {
    let counts = gpu.zeros(8);
    let buffer = "layout(binding = 0) buffer N { uint vertices, fragments; };";
    let vertex =
        format!("{buffer} void main() {{ {COVER} atomicOr(vertices, 1 << gl_VertexIndex); }}");
    let fragment = format!(
        "#extension GL_EXT_demote_to_helper_invocation : require
        #extension GL_EXT_terminate_invocation : require
        {buffer} layout(location = 0) out float c;
        void main() {{
            uint x = uint(gl_FragCoord.x);
            if (x == 0) demote;
            c = subgroupQuadSwapHorizontal(x) + 10 * dFdx(gl_FragCoord.x);
            if (x == 3) terminateInvocation;
            atomicAdd(fragments, 1);
        }}"
    );
    let mut scene = Scene::new(&vertex, &fragment);
    scene.bindings = vec![counts.storage()];
    assert_eq!(scene.floats(gpu, 3), [0.0, 10.0, 13.0, 0.0]);
    assert_eq!(counts.get::<u32>(), [7, 2]);
}

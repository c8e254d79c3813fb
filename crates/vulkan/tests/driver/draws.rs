//! Draws, and the features of the graphics pipeline.

use ash::vk::{
    self, BlendFactor as Factor, DynamicState, Format, ImageAspectFlags as Aspects,
    SampleCountFlags as Samples,
};

use crate::Case;
use crate::gpu::Gpu;
use crate::scene::{COVER, ONE, Scene, blend, rectangle, replace};

pub const CASES: &[Case] = &[
    ("vertices_indices_and_instances", "full_draw_index_uint32 max_draw_indexed_index_value", vertices_and_indices),
    (
        "indirect_draws",
        "multi_draw_indirect draw_indirect_first_instance draw_indirect_count shader_draw_parameters max_draw_indirect_count",
        indirect_draws,
    ),
    ("blending", "independent_blend dual_src_blend logic_op max_fragment_dual_src_attachments", blending),
    ("depth", "depth_clamp depth_bias_clamp depth_bounds", depth),
    ("dynamic_state", "max_viewports", dynamic_state),
    (
        "points_lines_and_outlines",
        "large_points wide_lines fill_mode_non_solid strict_lines point_size_range line_width_range point_size_granularity
        line_width_granularity",
        points_and_lines,
    ),
    (
        "clipping_and_culling",
        "shader_clip_distance shader_cull_distance max_clip_distances max_cull_distances max_combined_clip_and_cull_distances",
        clipping_and_culling,
    ),
    (
        "multisampling",
        "sample_rate_shading alpha_to_one standard_sample_locations max_sample_mask_words framebuffer_color_sample_counts
        framebuffer_depth_sample_counts framebuffer_stencil_sample_counts framebuffer_no_attachments_sample_counts",
        multisampling,
    ),
    (
        "fragment_shaders",
        "fragment_stores_and_atomics vertex_pipeline_stores_and_atomics shader_demote_to_helper_invocation
        shader_terminate_invocation",
        fragment_shaders,
    ),
];

unsafe fn vertices_and_indices(gpu: &Gpu) {
    let mut scene = Scene::points(
        "layout(location = 0) in float a; layout(location = 1) in float b;",
        "x = a; value = a + b;",
    );
    let input = |binding, input_rate| vk::VertexInputBindingDescription {
        binding,
        stride: 4,
        input_rate,
    };
    scene.inputs = vec![
        input(1, vk::VertexInputRate::VERTEX),
        input(2, vk::VertexInputRate::INSTANCE),
    ];
    let attribute = |location| vk::VertexInputAttributeDescription {
        location,
        binding: location + 1,
        format: Format::R32_SFLOAT,
        offset: 0,
    };
    scene.attributes = vec![attribute(0), attribute(1)];
    let numbers = gpu.buffer(&[0f32, 1., 2., 3., 10., 20., 30.]);
    let indices = gpu.buffer(&[9u16, 9, 9, 1, 4]);
    let found = scene.floats_after(gpu, |commands| {
        gpu.cmd_bind_vertex_buffers(commands, 1, &[numbers.handle; 2], &[0, 16]);
        gpu.cmd_draw(commands, 1, 2, 1, 0);
        gpu.cmd_bind_index_buffer(commands, indices.handle, 4, vk::IndexType::UINT16);
        gpu.cmd_draw_indexed(commands, 2, 1, 1, -1, 2);
    });
    assert_eq!(found, [30.0, 21.0, 0.0, 33.0]);
    let largest = gpu.buffer(&[gpu.limits.max_draw_indexed_index_value]);
    let found = Scene::points(
        "",
        "x = gl_VertexIndex & 3; value = uint(gl_VertexIndex) >> 28;",
    )
    .floats_after(gpu, |commands| {
        gpu.cmd_bind_index_buffer(commands, largest.handle, 0, vk::IndexType::UINT32);
        gpu.cmd_draw_indexed(commands, 1, 1, 0, 0, 0);
    });
    assert_eq!(found, [0.0, 0.0, 0.0, 15.0]);
}

unsafe fn indirect_draws(gpu: &Gpu) {
    let scene = Scene::points(
        "",
        "x = gl_VertexIndex; value = 100 * gl_DrawID + 10 * gl_BaseVertex + gl_BaseInstance;",
    );
    let plain = gpu.buffer(&[[1u32, 1, 0, 5, 0], [1, 1, 1, 6, 0]]);
    let indexed = gpu.buffer(&[[1u32, 1, 0, 2, 7], [1, 1, 1, 2, 8]]);
    let numbers = gpu.buffer(&[0u32, 1]);
    let most = gpu.limits.max_draw_indirect_count.min(2);
    let all = scene.floats_after(gpu, |commands| {
        gpu.cmd_bind_index_buffer(commands, numbers.handle, 0, vk::IndexType::UINT32);
        gpu.cmd_draw_indirect(commands, plain.handle, 0, most, 20);
        gpu.cmd_draw_indexed_indirect(commands, indexed.handle, 0, most, 20);
    });
    let counted = scene.floats_after(gpu, |commands| {
        gpu.cmd_bind_index_buffer(commands, numbers.handle, 0, vk::IndexType::UINT32);
        gpu.cmd_draw_indirect_count(commands, plain.handle, 0, numbers.handle, 4, 2, 20);
        gpu.cmd_draw_indexed_indirect_count(commands, indexed.handle, 0, numbers.handle, 4, 2, 20);
    });
    assert_eq!(
        [all, counted],
        [[5.0, 116.0, 27.0, 128.0], [5.0, 0.0, 27.0, 0.0]]
    );
}

unsafe fn blending(gpu: &Gpu) {
    let twice = |commands| gpu.cmd_draw(commands, 6, 1, 0, 0);
    let mut scene = Scene::covering(
        "layout(location = 0) out float a; layout(location = 1) out float b; void main() { a = 2; b = 3; }",
    );
    scene.colors = vec![
        (Format::R32_SFLOAT, blend(Factor::ONE, Factor::ONE)),
        (Format::R32_SFLOAT, replace()),
    ];
    assert_eq!(
        Vec::from_iter(
            scene
                .draw(gpu, twice)
                .colors
                .iter()
                .map(|&it| gpu.read::<f32>(it)[0])
        ),
        [4.0, 3.0]
    );
    let mut scene = Scene::covering(
        "layout(location = 0) out vec4 a; layout(location = 0, index = 1) out vec4 b; void main() { a = vec4(2); b = vec4(5); }",
    );
    scene.colors[0].1 = blend(Factor::SRC1_COLOR, Factor::ONE);
    assert_eq!(scene.floats(gpu, 6), [20.0; 4]);
    let mut scene = Scene::covering("layout(location = 0) out uint a; void main() { a = 6; }");
    (scene.colors[0].0, scene.logic_op) = (Format::R8_UINT, Some(vk::LogicOp::NAND));
    assert_eq!(gpu.read::<u8>(scene.draw(gpu, twice).colors[0]), [!6; 4]);
}

unsafe fn depth(gpu: &Gpu) {
    let at_depth = |z: f32| {
        let mut scene = Scene {
            depth: Format::D32_SFLOAT,
            ..Scene::new(
                &format!("void main() {{ {COVER} gl_Position.z = {z}; }}"),
                ONE,
            )
        };
        scene.tests = scene
            .tests
            .depth_test_enable(true)
            .depth_write_enable(true)
            .depth_compare_op(vk::CompareOp::LESS);
        scene
    };
    let left = |scene: &Scene| {
        gpu.read::<f32>(
            scene
                .draw(gpu, |commands| gpu.cmd_draw(commands, 3, 1, 0, 0))
                .depth
                .unwrap(),
        )[0]
    };
    let mut behind = at_depth(-1.0);
    let mut middle = at_depth(0.5);
    assert_eq!(
        [left(&behind), left(&middle), left(&at_depth(0.875))],
        [0.75, 0.5, 0.75]
    );
    behind.raster.depth_clamp_enable = vk::TRUE;
    middle.raster = middle
        .raster
        .depth_bias_enable(true)
        .depth_bias_constant_factor(1e9)
        .depth_bias_clamp(0.125);
    assert_eq!([left(&behind), left(&middle)], [0.0, 0.625]);
    middle.tests = middle
        .tests
        .depth_bounds_test_enable(true)
        .max_depth_bounds(0.7);
    assert_eq!(left(&middle), 0.75);
}

unsafe fn dynamic_state(gpu: &Gpu) {
    let mut scene = Scene {
        depth: Format::D32_SFLOAT_S8_UINT,
        dynamic: (0..9).map(DynamicState::from_raw).collect(),
        ..Scene::covering(ONE)
    };
    let face = vk::StencilOpState::default()
        .compare_op(vk::CompareOp::EQUAL)
        .pass_op(vk::StencilOp::REPLACE);
    scene.tests = scene
        .tests
        .stencil_test_enable(true)
        .front(face)
        .back(face)
        .depth_bounds_test_enable(true);
    scene.tests = scene
        .tests
        .depth_test_enable(true)
        .depth_write_enable(true)
        .depth_compare_op(vk::CompareOp::LESS);
    (scene.colors[0].1, scene.raster.depth_bias_enable) =
        (blend(Factor::CONSTANT_COLOR, Factor::ZERO), vk::TRUE);
    let picture = scene.draw(gpu, |commands| {
        let both = vk::StencilFaceFlags::FRONT_AND_BACK;
        let front = vk::StencilFaceFlags::FRONT;
        gpu.cmd_set_viewport(
            commands,
            0,
            &[vk::Viewport {
                x: 1.0,
                y: 0.0,
                width: 3.0,
                height: 1.0,
                min_depth: 0.0,
                max_depth: 0.5,
            }],
        );
        gpu.cmd_set_scissor(
            commands,
            gpu.limits.max_viewports - 1,
            &[rectangle(0, 0, 3, 1)],
        );
        gpu.cmd_set_line_width(commands, 1.0);
        gpu.cmd_set_depth_bias(commands, 1e9, 0.125, 0.0);
        gpu.cmd_set_blend_constants(commands, &[0.5; 4]);
        gpu.cmd_set_depth_bounds(commands, 0.7, 0.8);
        gpu.cmd_set_stencil_compare_mask(commands, both, 0x01);
        gpu.cmd_set_stencil_write_mask(commands, both, 0x3c);
        gpu.cmd_set_stencil_reference(commands, both, 0xf7);
        // The triangle faces the back.
        gpu.cmd_set_stencil_reference(commands, front, 0);
        gpu.cmd_draw(commands, 3, 1, 0, 0);
    });
    assert_eq!(gpu.read::<f32>(picture.colors[0]), [0.0, 0.5, 0.5, 0.0]);
    assert_eq!(
        gpu.read_aspect::<f32>(picture.depth.unwrap(), Aspects::DEPTH),
        [0.75, 0.375, 0.375, 0.75]
    );
    assert_eq!(
        gpu.read_aspect::<u8>(picture.depth.unwrap(), Aspects::STENCIL),
        [1, 0x35, 0x35, 1]
    );
}

unsafe fn points_and_lines(gpu: &Gpu) {
    let it = gpu.limits;
    let covered = |scene: &Scene, count| scene.floats(gpu, count).iter().sum::<f32>();
    for (size, expected) in [
        (it.point_size_range[1], it.point_size_range[1]),
        (3.0 + it.point_size_granularity, 4.0),
        (3.0 - it.point_size_granularity, 2.0),
    ] {
        let mut scene = Scene {
            size: [2048, 1],
            ..Scene::new(
                &format!(
                    "void main() {{ gl_Position = vec4(0, 0, 0, 1); gl_PointSize = {size}; }}"
                ),
                ONE,
            )
        };
        scene.assembly.topology = vk::PrimitiveTopology::POINT_LIST;
        assert_eq!(covered(&scene, 1), expected);
    }
    for (width, expected) in [
        (it.line_width_range[1], it.line_width_range[1]),
        (3.0 + it.line_width_granularity, 4.0),
        (3.0 - it.line_width_granularity, 2.0),
    ] {
        let mut scene = Scene {
            size: [2048, 1],
            ..Scene::new(
                "void main() { gl_Position = vec4(0, 2 * gl_VertexIndex - 1, 0, 1); }",
                ONE,
            )
        };
        (scene.assembly.topology, scene.raster.line_width) =
            (vk::PrimitiveTopology::LINE_LIST, width);
        assert_eq!(covered(&scene, 2), expected);
    }
    let corners = "void main() { gl_Position = vec4(gl_VertexIndex == 1 ? 0.875 : -0.875, gl_VertexIndex == 2 ? 0.875 : -0.875, 0, 1); gl_PointSize = 1; }";
    let mut scene = Scene {
        size: [8, 8],
        ..Scene::new(corners, ONE)
    };
    scene.raster.polygon_mode = vk::PolygonMode::POINT;
    assert_eq!(covered(&scene, 3), 3.0);
    scene.raster.polygon_mode = vk::PolygonMode::LINE;
    let outline = scene.floats(gpu, 3);
    assert_eq!(
        [
            outline[3],
            outline[3 * 8],
            outline[3 * 8 + 4],
            outline[2 * 8 + 2]
        ],
        [1.0, 1.0, 1.0, 0.0]
    );
}

unsafe fn clipping_and_culling(gpu: &Gpu) {
    let with = |array: &str, count: u32, last: &str| {
        let set = format!(
            "for (int n = 0; n < {count}; n++) {array}[n] = 1; {array}[{count} - 1] = {last};"
        );
        Scene::new(
            &format!("out float {array}[{count}]; void main() {{ {COVER} {set} }}"),
            ONE,
        )
        .floats(gpu, 3)
    };
    let clips = gpu.limits.max_clip_distances;
    let culls = gpu.limits.max_cull_distances;
    assert_eq!(
        gpu.limits.max_combined_clip_and_cull_distances,
        clips.max(culls)
    );
    assert_eq!(
        with("gl_ClipDistance", clips, "gl_Position.x"),
        [0.0, 0.0, 1.0, 1.0]
    );
    assert_eq!(
        [
            with("gl_CullDistance", culls, "gl_Position.x"),
            with("gl_CullDistance", culls, "-1")
        ],
        [[1.0; 4], [0.0; 4]]
    );
    let mut scene = Scene::covering(ONE);
    scene.raster.cull_mode = vk::CullModeFlags::BACK;
    assert_eq!(scene.floats(gpu, 3), [0.0; 4]);
    scene.raster.front_face = vk::FrontFace::CLOCKWISE;
    assert_eq!(scene.floats(gpu, 3), [1.0; 4]);
}

unsafe fn multisampling(gpu: &Gpu) {
    let it = gpu.limits;
    let others = [
        it.framebuffer_depth_sample_counts,
        it.framebuffer_stencil_sample_counts,
        it.framebuffer_no_attachments_sample_counts,
    ];
    assert_eq!([it.framebuffer_color_sample_counts; 3], others);
    for (samples, last_x) in [(2, 0.25), (4, 0.625), (8, 0.9375)] {
        let count = gpu.zeros(4);
        let glsl = "layout(binding = 0) buffer N { uint n; }; layout(location = 0) out vec4 c;
            void main() { c = vec4(fract(gl_FragCoord.x)); atomicAdd(n, 1); }";
        let mut scene = Scene {
            depth: Format::D24_UNORM_S8_UINT,
            bindings: vec![count.storage()],
            ..Scene::covering(glsl)
        };
        assert!(
            it.framebuffer_color_sample_counts
                .contains(Samples::from_raw(samples))
        );
        scene.multisample = scene
            .multisample
            .rasterization_samples(Samples::from_raw(samples))
            .sample_shading_enable(true)
            .min_sample_shading(1.0);
        Scene {
            colors: Vec::new(),
            depth: Format::UNDEFINED,
            ..scene.clone()
        }
        .draw(gpu, |commands| gpu.cmd_draw(commands, 3, 1, 0, 0));
        assert_eq!(count.get::<u32>(), [4 * samples]);
        scene.multisample = scene.multisample.sample_mask(Vec::leak(vec![
            1 << (samples - 1);
            it.max_sample_mask_words
                as usize
        ]));
        let picture = scene.draw(gpu, |commands| gpu.cmd_draw(commands, 3, 1, 0, 0));
        assert_eq!(
            gpu.read::<f32>(picture.colors[0]),
            [last_x / samples as f32; 4]
        );
        assert_eq!(
            gpu.read_aspect::<u8>(picture.depth.unwrap(), Aspects::STENCIL),
            [1; 4]
        );
    }
    let mut scene =
        Scene::covering("layout(location = 0) out vec4 c; void main() { c = vec4(1, 1, 1, 0.5); }");
    scene.colors[0].1 = blend(Factor::SRC_ALPHA, Factor::ZERO);
    scene.multisample = scene
        .multisample
        .rasterization_samples(Samples::TYPE_4)
        .alpha_to_coverage_enable(true)
        .alpha_to_one_enable(true);
    assert_eq!(scene.floats(gpu, 3), [0.5; 4]);
}

unsafe fn fragment_shaders(gpu: &Gpu) {
    let counts = gpu.zeros(8);
    let buffer = "layout(binding = 0) buffer N { uint vertices, fragments; };";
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
    let scene = Scene::new(
        &format!("{buffer} void main() {{ {COVER} atomicOr(vertices, 1 << gl_VertexIndex); }}"),
        &fragment,
    );
    assert_eq!(
        Scene {
            bindings: vec![counts.storage()],
            ..scene
        }
        .floats(gpu, 3),
        [0.0, 10.0, 13.0, 0.0]
    );
    assert_eq!(counts.get::<u32>(), [7, 2]);
}

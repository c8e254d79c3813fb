//! The scripts that the driver saves must have the same findings as the program had.
//!
//! Most programs here leave an array by an index in which each digit comes from another piece of
//! state. The index is in the finding's message, so that shows whether every piece was saved.

use std::fs;
use std::path::PathBuf;

use ash::vk::{self, BlendFactor, DescriptorType, Format, ImageAspectFlags as Aspects};
use spirula_binary::{Diagnostic, Severity};
use spirula_script::Script;
use tempfile::TempDir;

use crate::ReportTest;
use crate::case::{Case, Run};
use crate::findings::{BEYOND_ARRAY, BEYOND_RANGE, BEYOND_SEVERITIES};
use crate::gpu::{Binding, Gpu, image_2d, image_3d};
use crate::scene::{Scene, floats, rectangle};

pub const PROGRAMS: &[Case] = &[
    Case::new("faulty addresses", faulty_addresses).with_features("buffer_device_address"),
    Case::new("faulty with images", faulty_with_images).with_features("null_descriptor"),
    Case::new("faulty vertices", faulty_vertices),
    Case::new("faulty with state", faulty_with_state),
];

pub const TESTS: &[ReportTest] = &[
    ("a_saved_dispatch_has_the_same_findings", dispatches),
    ("a_saved_dispatch_has_its_robustness", robustness),
    ("a_saved_dispatch_has_its_images_and_its_base", images),
    ("a_saved_draw_has_its_vertices_and_indices", vertices),
    ("a_saved_draw_paints_the_same_picture", pictures),
];

/// A folder for the driver to save in.
struct Saved(TempDir);

impl Saved {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn run(&self, program: &str) -> Run {
        Run::succeeding(
            program,
            &[("SPIRULA_SAVE", self.0.path().to_str().unwrap())],
        )
    }

    fn path(&self, script: &str) -> PathBuf {
        self.0.path().join(script)
    }

    /// Runs a saved script with `more` lines after it, as `spirula test` would.
    fn replay_with(&self, script: &str, more: &str) -> Vec<Diagnostic> {
        let path = self.path(script);
        let text = fs::read_to_string(&path).unwrap() + more;
        let mut found = Vec::new();
        Script::parse(text.as_bytes(), &path)
            .unwrap()
            .run(&Default::default(), &mut found);
        found
    }

    fn messages(&self, script: &str) -> Vec<String> {
        let found = self.replay_with(script, "");
        found
            .iter()
            .map(|finding| finding.message.clone())
            .collect()
    }
}

fn out_of_bounds(index: u32) -> String {
    format!("index {index} is out of bounds for `v`, which has 2 elements")
}

unsafe fn faulty_addresses(gpu: &Gpu) {
    // An unused buffer takes the first address.
    gpu.address(gpu.zeros(64));
    let target = gpu.address(gpu.buffer(&[3u32, 0]));
    let glsl = "layout(buffer_reference) buffer R { uint v[]; };
        layout(binding = 1) buffer B { R r; };
        void main() { o[0] = r.v[r.v[0]]; }";
    gpu.compute::<u32>(glsl, &[gpu.buffer(&[target]).storage()], 1);
}

fn dispatches() {
    let saved = Saved::new();
    saved.run("faulty");
    assert_eq!(
        saved.messages("scatter__1___-1/dispatch.amber"),
        [BEYOND_RANGE]
    );
    assert_eq!(
        saved.messages("pipeline-2-1/dispatch.amber"),
        [BEYOND_ARRAY]
    );
    let run = saved.run("faulty addresses");
    assert_eq!(run.diagnostics.len(), 1);
    assert_eq!(
        saved.messages("pipeline-1-1/dispatch.amber"),
        run.messages()
    );
    assert_eq!(fs::read_dir(&saved.0).unwrap().count(), 3);
}

fn robustness() {
    for (program, severities) in BEYOND_SEVERITIES {
        let saved = Saved::new();
        saved.run(program);
        let found = saved.replay_with("pipeline-1-1/dispatch.amber", "");
        let are_errors: Vec<bool> = found
            .iter()
            .map(|finding| finding.severity == Severity::Error)
            .collect();
        assert_eq!(
            are_errors,
            severities.map(|severity| severity == "error"),
            "{program}"
        );
    }
}

/// Two views of one image with their own samplers, and a null descriptor. They give 2, 1 and 0.
unsafe fn array_of_views(gpu: &Gpu) -> Binding {
    let info = image_2d(Format::R8G8_UINT, [2, 2])
        .array_layers(2)
        .mip_levels(2);
    let image = gpu.image(info.flags(vk::ImageCreateFlags::MUTABLE_FORMAT));
    gpu.upload(image, image.region(1), &[9u8, 9, 2, 9]);
    let last_texel = image
        .view_info(vk::ImageViewType::TYPE_2D_ARRAY)
        .format(Format::R8G8_UNORM)
        .subresource_range(image.range().base_mip_level(1).base_array_layer(1))
        .components(vk::ComponentMapping::default().g(vk::ComponentSwizzle::R));
    let view = gpu.view_as(last_texel);
    let plain = vk::SamplerCreateInfo::default().max_lod(vk::LOD_CLAMP_NONE);
    let white_border = plain
        .address_mode_u(vk::SamplerAddressMode::CLAMP_TO_BORDER)
        .border_color(vk::BorderColor::FLOAT_OPAQUE_WHITE);
    let mut binding = Binding::combined(&[view, view, vk::ImageView::null()], gpu.sampler(plain));
    binding.images[1].sampler = gpu.sampler(white_border);
    binding
}

unsafe fn faulty_with_images(gpu: &Gpu) {
    let glsl = "layout(binding = 0) uniform sampler2DArray t[3];
        layout(binding = 0) uniform texture2DArray apart[3];
        layout(binding = 1) uniform utexture2D stencil;
        layout(binding = 2) uniform sampler s;
        layout(binding = 3, r32ui) uniform uimage3D volume;
        layout(binding = 4) uniform utextureBuffer b;
        layout(binding = 5) buffer B { uint v[2]; };
        void main() {
            uint n = uint(textureLod(t[0], vec3(0), 0).g * 255 + 0.5);
            n = n * 10 + uint(textureLod(t[1], vec3(2, 0, 0), 0).g) + textureSize(apart[2], 0).y;
            n = n * 10 + textureLod(usampler2D(stencil, s), vec2(2.5, 0), 0).x;
            n = n * 10 + imageLoad(volume, ivec3(0, 0, 1)).x;
            imageStore(volume, ivec3(0, 0, 1), uvec4(0));
            n = n * 10 + texelFetch(b, 1).y;
            v[n * 10 + gl_WorkGroupID.y] = 1;
        }";
    let stencil = gpu.image(image_2d(Format::D24_UNORM_S8_UINT, [3, 1]));
    gpu.upload(
        stencil,
        stencil.aspect_region(Aspects::STENCIL),
        &[9u8, 9, 3],
    );
    let by_texels = vk::SamplerCreateInfo::default()
        .address_mode_u(vk::SamplerAddressMode::CLAMP_TO_EDGE)
        .address_mode_v(vk::SamplerAddressMode::CLAMP_TO_EDGE)
        .unnormalized_coordinates(true);
    let volume = gpu.filled(image_3d(Format::R32_UINT, [1, 1, 2]), &[9u32, 4]);
    let volume = gpu.view_as(volume.view_info(vk::ImageViewType::TYPE_3D));
    let texels = gpu.buffer(&[9u32, 9, 9, 9, 9, 5 << 16]);
    let texels = gpu.texel_buffer(texels, Format::R16G16_UINT, 16);
    let bindings = [
        array_of_views(gpu),
        Binding::images(
            DescriptorType::SAMPLED_IMAGE,
            &[gpu.aspect_view(stencil, Aspects::STENCIL)],
        ),
        Binding::sampler(gpu.sampler(by_texels)),
        Binding::images(DescriptorType::STORAGE_IMAGE, &[volume]),
        Binding::texels(DescriptorType::UNIFORM_TEXEL_BUFFER, &[texels]),
        gpu.zeros(8).storage(),
    ];
    let program = gpu.program(gpu.stage(glsl), &bindings);
    gpu.run(|commands| {
        program.bind(gpu, commands);
        gpu.cmd_dispatch_base(commands, 0, 6, 0, 1, 1, 1);
    });
}

fn images() {
    let saved = Saved::new();
    let expected = [out_of_bounds(213_456)];
    assert_eq!(saved.run("faulty with images").messages(), expected);
    assert_eq!(saved.messages("pipeline-1-1/dispatch.amber"), expected);
}

/// The second of two indirect, indexed draws has the fault, in the third view.
unsafe fn faulty_vertices(gpu: &Gpu) {
    let declarations = "#extension GL_EXT_multiview : require
        layout(location = 0) in uint a; layout(location = 1) in uint b;
        layout(location = 2) in uint c; layout(binding = 0) buffer B { float v[2]; };";
    let statements =
        "uint n = (((a * 10 + b) * 10 + c) * 10 + gl_VertexIndex) * 10 - gl_BaseVertex;
        x = 0; value = v[gl_DrawID == 1 && gl_ViewIndex == 2 ? n : 0];";
    let mut scene = Scene::points(declarations, statements);
    scene.view_mask = 0b101;
    scene.bindings = vec![gpu.zeros(8).storage()];
    let input = vk::VertexInputBindingDescription::default();
    scene.inputs = vec![
        input.stride(2),
        input
            .binding(1)
            .stride(1)
            .input_rate(vk::VertexInputRate::INSTANCE),
    ];
    let attribute = vk::VertexInputAttributeDescription::default().format(Format::R8_UINT);
    scene.attributes = vec![
        attribute.offset(1),
        attribute.location(1),
        attribute.location(2).binding(1),
    ];

    // Vertex 4 is the pair (2, 1), and instance 1 is 3.
    let data = gpu.buffer(&[9u8, 3, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 2, 1]);
    let indices = gpu.buffer(&[0u16, 0, 0, 9]);
    let stride = size_of::<vk::DrawIndexedIndirectCommand>() as u32;
    // Each draws the second index, less 5, as instance 1.
    let draws = gpu.buffer(&[[1i32, 1, 1, -5, 1]; 2]);
    scene.draw_with(gpu, |commands| {
        gpu.cmd_bind_vertex_buffers(commands, 0, &[data.handle; 2], &[4, 0]);
        gpu.cmd_bind_index_buffer(commands, indices.handle, 4, vk::IndexType::UINT16);
        gpu.cmd_draw_indexed_indirect(commands, draws.handle, 0, 2, stride);
    });
}

fn vertices() {
    let saved = Saved::new();
    let run = saved.run("faulty vertices");
    let script = "pipeline-1-1/draw.amber";
    let note = format!("the draw is saved as `{}`", saved.path(script).display());
    assert!(run.notes().contains(&note.as_str()), "{run}");
    assert_eq!(run.messages(), [out_of_bounds(12_345)]);
    assert_eq!(saved.messages(script), run.messages());
}

/// What `faulty_with_state` leaves in its colour attachments, and in its depth attachment.
const FIRST_COLOR: [f32; 4] = [0.0, 0.0, 7.0, 4.0];
const SECOND_COLOR: [f32; 4] = [0.0, 0.0, 3.0, 1.0];
const DEPTH: [f32; 4] = [0.75, 0.75, 0.375, 0.625];

/// A clean draw paints the last two pixels. A faulty one, whose viewport and scissor leave it the
/// middle two, then passes the stencil test only where the first has been.
unsafe fn faulty_with_state(gpu: &Gpu) {
    let fragment = "layout(early_fragment_tests) in;
        layout(binding = 0) buffer B { float v[2]; };
        layout(push_constant) uniform P { uint index; float color; };
        layout(location = 0) out float first; layout(location = 1) out float second;
        void main() { first = color; second = color; if (v[index] > 0) discard; }";
    let face = vk::StencilOpState::default()
        .compare_op(vk::CompareOp::EQUAL)
        .pass_op(vk::StencilOp::INCREMENT_AND_WRAP)
        .compare_mask(0xf)
        .write_mask(0xff);
    let mut scene = Scene::covering(fragment)
        .with_depth_test(Format::D32_SFLOAT_S8_UINT)
        .with_stencil_test(face);
    scene.bindings = vec![gpu.zeros(8).storage()];
    scene.colors = vec![
        floats().blended(BlendFactor::CONSTANT_COLOR, BlendFactor::ONE),
        floats(),
    ];
    scene.raster = scene
        .raster
        .cull_mode(vk::CullModeFlags::BACK)
        .front_face(vk::FrontFace::CLOCKWISE)
        .depth_bias_enable(true)
        .depth_bias_constant_factor(1e9)
        .depth_bias_clamp(0.125);
    scene.dynamic = vec![
        vk::DynamicState::VIEWPORT,
        vk::DynamicState::SCISSOR,
        vk::DynamicState::STENCIL_REFERENCE,
        vk::DynamicState::BLEND_CONSTANTS,
    ];
    let layout = gpu.layout(&[]);
    let push = |commands, index: u32, color: f32| {
        let bytes = [index.to_ne_bytes(), color.to_ne_bytes()].concat();
        gpu.cmd_push_constants(commands, layout, vk::ShaderStageFlags::ALL, 0, &bytes);
    };
    let faces = vk::StencilFaceFlags::FRONT_AND_BACK;
    let viewport = vk::Viewport::default().height(1.0);
    let picture = scene.draw_with(gpu, |commands| {
        gpu.cmd_set_viewport(commands, 0, &[viewport.x(2.0).width(2.0).max_depth(1.0)]);
        gpu.cmd_set_scissor(commands, 0, &[scene.area()]);
        gpu.cmd_set_stencil_reference(commands, faces, 1);
        gpu.cmd_set_blend_constants(commands, &[4.0; 4]);
        push(commands, 0, 1.0);
        gpu.cmd_draw(commands, 3, 1, 0, 0);

        gpu.cmd_set_viewport(commands, 0, &[viewport.x(1.0).width(3.0).max_depth(0.5)]);
        gpu.cmd_set_scissor(commands, 0, &[rectangle(0, 0, 3, 1)]);
        gpu.cmd_set_stencil_reference(commands, faces, 0x12);
        gpu.cmd_set_blend_constants(commands, &[1.0; 4]);
        push(commands, 7, 3.0);
        gpu.cmd_draw(commands, 3, 1, 0, 0);
    });
    assert_eq!(gpu.read::<f32>(picture.colors[0]), FIRST_COLOR);
    assert_eq!(gpu.read::<f32>(picture.colors[1]), SECOND_COLOR);
    assert_eq!(
        gpu.read_aspect::<f32>(picture.depth.unwrap(), Aspects::DEPTH),
        DEPTH
    );
}

fn pictures() {
    let saved = Saved::new();
    assert_eq!(
        saved.run("faulty with state").messages(),
        [out_of_bounds(7)]
    );
    let mut expectations = String::new();
    for (x, stencil) in [1, 1, 3, 2].into_iter().enumerate() {
        expectations += &format!("EXPECT attachment_1 IDX {} EQ {}\n", 4 * x, FIRST_COLOR[x]);
        expectations += &format!("EXPECT attachment_2 IDX {} EQ {}\n", 4 * x, SECOND_COLOR[x]);
        expectations += &format!(
            "EXPECT attachment_3 IDX {} EQ {} {stencil}\n",
            8 * x,
            DEPTH[x]
        );
    }
    let found = saved.replay_with("pipeline-1-1/draw.amber", &expectations);
    let messages: Vec<&str> = found
        .iter()
        .map(|finding| finding.message.as_str())
        .collect();
    assert_eq!(messages, [out_of_bounds(7)]);
}

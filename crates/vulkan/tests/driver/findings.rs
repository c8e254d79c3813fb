//! What the driver reports of faulty shaders.

use std::fs;

use ash::vk::{self, DescriptorType, Format};

use crate::ReportTest;
use crate::case::{Case, Run};
use crate::gpu::{Binding, Gpu, Program, image_2d};
use crate::scene::Scene;

pub const PROGRAMS: &[Case] = &[
    Case::new("faulty", faulty),
    Case::new("faulty with robust access", faulty).with_features("robust_buffer_access"),
    Case::new("beyond", beyond),
    Case::new("beyond robust buffers", beyond).with_features("robust_buffer_access"),
    Case::new("beyond robust images", beyond).with_features("robust_image_access"),
    Case::new("beyond robust matrices", beyond)
        .with_features("robust_buffer_access cooperative_matrix_robust_buffer_access"),
    Case::new("faulty draw", faulty_draw),
];

pub const TESTS: &[ReportTest] = &[
    ("a_finding_is_reported_once_with_its_names", reported_once),
    (
        "a_finding_shows_its_source_on_standard_error",
        on_standard_error,
    ),
    ("robust_access_excuses_only_what_it_defines", robust_access),
    ("checking_can_be_limited", limited),
    ("a_draw_has_findings", draws),
];

/// The findings of `faulty`.
pub const BEYOND_RANGE: &str = "index 3 is out of bounds for `b[1].v`, which has 3 elements";
pub const BEYOND_ARRAY: &str = "index 2 is out of bounds for `v`, which has 2 elements";

/// Each program that runs `beyond`, and the severities of its three findings.
pub const BEYOND_SEVERITIES: [(&str, [&str; 3]); 4] = [
    ("beyond", ["error", "error", "error"]),
    ("beyond robust buffers", ["warning", "error", "error"]),
    ("beyond robust images", ["error", "warning", "error"]),
    ("beyond robust matrices", ["warning", "error", "warning"]),
];

/// A program whose index adds up a value that it overwrites, a push constant and a specialisation
/// constant. So a replay only has the same finding if it saved all three as they were.
unsafe fn scatter(gpu: &Gpu, range: vk::DescriptorBufferInfo) -> Program {
    let glsl = "layout(binding = 0) buffer B { uint v[]; } b[2];
        layout(push_constant) uniform P { uint8_t zero, one; };
        layout(constant_id = 7) const uint more = 0;
        void main() { uint n = b[1].v[0]; b[1].v[0] = 0; b[1].v[n + one + more] = 5; }";
    let entries = [vk::SpecializationMapEntry::default().constant_id(7).size(4)];
    let constants = vk::SpecializationInfo::default()
        .map_entries(&entries)
        .data(&[1, 0, 0, 0]);
    let stage = gpu.stage(glsl).specialization_info(&constants);
    let ranges = Binding::buffers(DescriptorType::STORAGE_BUFFER, &[range; 2]);
    gpu.name(stage.module, c"scatter module");
    let program = gpu.program(stage, &[ranges]);
    gpu.name(program.pipeline, c"scatter \"1\"/\n");
    program
}

/// The first pipeline leaves a descriptor's range, and the second leaves an array. Each does so
/// twice.
unsafe fn faulty(gpu: &Gpu) {
    let data = gpu.zeros(32);
    gpu.name(data.handle, c"the data");
    let first = scatter(gpu, data.info().offset(16).range(12));
    let glsl = "layout(binding = 0) buffer B { uint v[2]; };
        void main() { v[gl_NumWorkGroups.x] = 1; }";
    let second = gpu.program(gpu.stage(glsl), &[data.storage()]);

    let label = vk::DebugUtilsLabelEXT::default().label_name(c"physics");
    let commands = gpu.record(|commands| {
        second.bind(gpu, commands);
        gpu.cmd_dispatch(commands, 1, 1, 1);
        gpu.debug_utils()
            .cmd_begin_debug_utils_label(commands, &label);
        first.bind(gpu, commands);
        first.push_constants(gpu, commands, &[0, 1, 0, 0]);
        gpu.cmd_dispatch(commands, 1, 1, 1);
        gpu.debug_utils().cmd_end_debug_utils_label(commands);
    });
    gpu.name(commands, c"frame");
    for _ in 0..2 {
        data.get::<u32>()[4] = 1;
        gpu.submit(commands);
        gpu.dispatch(second, [2, 1, 1]);
    }
    assert_eq!(data.get::<u32>()[7], 0);
}

/// Reads beyond a texel buffer, an image, and a buffer that is taken as a matrix.
unsafe fn beyond(gpu: &Gpu) {
    let glsl = "#extension GL_KHR_cooperative_matrix : require
        #extension GL_KHR_memory_scope_semantics : require
        #pragma use_vulkan_memory_model
        layout(local_size_x = 32) in; layout(binding = 0) buffer B { float v[]; };
        layout(binding = 1) uniform textureBuffer b; layout(binding = 2) uniform texture2D t;
        void main() {
            float x = texelFetch(b, 2).x; x += texelFetch(t, ivec2(1), 0).x;
            coopmat<float, gl_ScopeSubgroup, 16, 16, gl_MatrixUseAccumulator> m;
            coopMatLoad(m, v, 0, 16, gl_CooperativeMatrixLayoutRowMajor);
            if (x + m[0] == 5) v[0] = 1;
        }";
    let texels = gpu.texel_buffer(gpu.zeros(8), Format::R32_SFLOAT, 0);
    let image = gpu.image(image_2d(Format::R32_SFLOAT, [1, 1]));
    let bindings = [
        gpu.zeros(64).storage(),
        Binding::texels(DescriptorType::UNIFORM_TEXEL_BUFFER, &[texels]),
        Binding::images(DescriptorType::SAMPLED_IMAGE, &[gpu.view(image)]),
    ];
    let stage = gpu
        .stage(glsl)
        .flags(vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS);
    gpu.dispatch(gpu.program(stage, &bindings), [1; 3]);
}

unsafe fn faulty_draw(gpu: &Gpu) {
    let glsl = "layout(binding = 0) buffer B { float v[]; }; layout(location = 0) out float c;
        void main() { c = v[int(gl_FragCoord.x)]; }";
    let mut scene = Scene::covering(glsl);
    scene.bindings = vec![gpu.buffer(&[1f32; 3]).storage()];
    assert_eq!(scene.floats(gpu, 6), [1.0, 1.0, 1.0, 0.0]);
}

fn reported_once() {
    let status = tempfile::NamedTempFile::new().unwrap();
    let run = Run::succeeding(
        "faulty",
        &[("SPIRULA_STATUS", status.path().to_str().unwrap())],
    );
    assert_eq!(run.messages(), [BEYOND_RANGE, BEYOND_ARRAY]);
    assert_eq!(fs::read_to_string(status).unwrap(), "11");
    assert_eq!(run.diagnostics[0]["locations"][0]["file"], "case.comp");
    for note in [
        "in the entry point `main` of the shader module `scatter module`",
        "in pipeline 1, `scatter \"1\"/\n`",
        "in a dispatch of 1 x 1 x 1 workgroups: number 2 in the command buffer `frame`, \
         in submission 1, inside `physics`",
        "0:0[1] is `the data`, from byte 16",
    ] {
        assert!(run.notes().contains(&note), "{note} is not in {run}");
    }
}

fn on_standard_error() {
    let text = Run::succeeding("faulty", &[("SPIRULA_FINDINGS", "")]).stderr;
    assert!(
        text.contains(&format!("error[out-of-bounds]: {BEYOND_ARRAY}")),
        "{text}"
    );
    assert!(text.contains("v[gl_NumWorkGroups.x] = 1;"), "{text}");
}

fn robust_access() {
    let robust = Run::succeeding("faulty with robust access", &[]);
    assert_eq!(robust.severities(), ["warning", "error"]);
    let denied = Run::succeeding(
        "faulty with robust access",
        &[("SPIRULA_DENY", "out-of-bounds")],
    );
    assert_eq!(denied.severities(), ["error", "error"]);
    for (program, severities) in BEYOND_SEVERITIES {
        assert_eq!(
            Run::succeeding(program, &[]).severities(),
            severities,
            "{program}"
        );
    }
}

fn limited() {
    let expect = |variable, value, messages: &[&str]| {
        let run = Run::succeeding("faulty", &[(variable, value)]);
        assert_eq!(run.messages(), messages, "{variable}={value}");
    };
    expect("SPIRULA_ONLY", "scatter", &[BEYOND_RANGE]);
    expect("SPIRULA_ONLY", "nothing\n2", &[BEYOND_ARRAY]);
    expect("SPIRULA_ONLY", "case.comp", &[BEYOND_RANGE, BEYOND_ARRAY]);
    expect("SPIRULA_ALLOW", "data-race,out-of-bounds", &[]);
    expect("SPIRULA_ENGINE", "vm", &[]);
}

fn draws() {
    let run = Run::succeeding("faulty draw", &[]);
    assert_eq!(
        run.messages(),
        ["index 3 is out of bounds for `v`, which has 3 elements"]
    );
    assert_eq!(run.diagnostics[0]["locations"][0]["file"], "case.frag");
    let place = "in a draw of the vertices 0..6 and the instances 0..1";
    assert!(
        run.notes().iter().any(|note| note.starts_with(place)),
        "{run}"
    );
}

//! What the driver reports of faulty programs, and the scripts that it saves.

use std::ffi::CStr;
use std::fs;
use std::path::Path;

use ash::vk::{self, DescriptorType as Kind};
use serde_json::Value;

use crate::gpu::{Binding, Gpu, Program};
use crate::scene::Scene;
use crate::{Case, run};

pub const PROGRAMS: &[Case] = &[
    ("faulty", "", faulty),
    ("faulty with robust access", "robust", faulty),
    ("faulty addresses", "", faulty_addresses),
    ("faulty draw", "", faulty_draw),
    ("refused", "misuse", refused),
    ("careless", "misuse", careless),
];

pub const TESTS: &[(&str, fn())] = &[
    ("a_finding_is_reported_once_with_its_names", reported_once),
    ("robust_access_excuses_only_what_it_defines", robust_access),
    ("checking_can_be_limited", limited),
    ("a_saved_dispatch_has_the_same_findings", saved),
    ("a_draw_has_findings", draws),
    ("a_shader_that_cannot_run_fails_its_pipeline", refusal),
    ("misuse_and_wrong_settings_are_errors", misuse),
];

unsafe fn name(gpu: &Gpu, object: impl vk::Handle, name: &CStr) {
    let info = vk::DebugUtilsObjectNameInfoEXT::default().object_handle(object).object_name(name);
    ash::ext::debug_utils::Device::new(&gpu.instance, gpu).set_debug_utils_object_name(&info).unwrap();
}

/// The first pipeline leaves a descriptor's range, by an index that it then overwrites. The second leaves an array.
unsafe fn faulty(gpu: &Gpu) {
    let (data, utils) =
        (gpu.buffer(&[0u32, 0, 0, 0, 1, 0, 0, 0]), ash::ext::debug_utils::Device::new(&gpu.instance, gpu));
    let first =
        "layout(binding = 0) buffer B { uint v[]; } b[2]; layout(push_constant) uniform P { uint8_t zero, one; };
        layout(constant_id = 7) const uint more = 0;
        void main() { uint n = b[1].v[0]; b[1].v[0] = 0; b[1].v[n + one + more] = 5; }";
    let entries = [vk::SpecializationMapEntry { constant_id: 7, offset: 0, size: 4 }];
    let constants = vk::SpecializationInfo::default().map_entries(&entries).data(&[1, 0, 0, 0]);
    let stage = gpu.stage(first).specialization_info(&constants);
    name(gpu, stage.module, c"scatter module");
    let first = gpu.program(stage, &[Binding::buffers(Kind::STORAGE_BUFFER, &[data.info().offset(16).range(12); 2])]);
    let second = "layout(binding = 0) buffer B { uint v[2]; }; void main() { v[gl_NumWorkGroups.x] = 1; }";
    let second = gpu.program(gpu.stage(second), &[data.storage()]);
    name(gpu, first.pipeline, c"scatter \"1\"/\n");
    name(gpu, data.handle, c"the data");
    let commands = gpu.record(None, |commands| {
        name(gpu, commands, c"frame");
        second.bind(gpu, commands);
        gpu.cmd_dispatch(commands, 1, 1, 1);
        utils.cmd_begin_debug_utils_label(commands, &vk::DebugUtilsLabelEXT::default().label_name(c"physics"));
        first.bind(gpu, commands);
        gpu.cmd_push_constants(commands, first.layout, vk::ShaderStageFlags::ALL, 0, &[0, 1, 0, 0]);
        gpu.cmd_dispatch(commands, 1, 1, 1);
        utils.cmd_end_debug_utils_label(commands);
    });
    for _ in 0..2 {
        data.get::<u32>()[4] = 1;
        gpu.submit(commands);
        gpu.dispatch(second, [2, 1, 1]);
    }
    assert_eq!(data.get::<u32>()[7], 0);
}

unsafe fn faulty_addresses(gpu: &Gpu) {
    let address = |buffer| gpu.get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(buffer));
    let (_, target) = (address(gpu.zeros(64).handle), address(gpu.buffer(&[3u32, 0]).handle));
    let glsl = "layout(buffer_reference) buffer R { uint v[]; }; layout(binding = 1) buffer B { R r; }; void main() { o[0] = r.v[r.v[0]]; }";
    gpu.compute::<u32>(glsl, &[gpu.buffer(&[target]).storage()], 1);
}

unsafe fn faulty_draw(gpu: &Gpu) {
    let glsl = "layout(binding = 0) buffer B { float v[]; }; layout(location = 0) out float c; void main() { c = v[int(gl_FragCoord.x)]; }";
    let scene = Scene { bindings: vec![gpu.buffer(&[1f32; 3]).storage()], ..Scene::covering(glsl) };
    assert_eq!(scene.floats(gpu, 6), [1.0, 1.0, 1.0, 0.0]);
}

unsafe fn refused(gpu: &Gpu) {
    let clock = "#extension GL_ARB_shader_clock : require\nlayout(binding = 0) buffer B { uvec2 v; }; void main() { v = clock2x32ARB(); }";
    let infos = [clock, "void main() {}"]
        .map(|glsl| vk::ComputePipelineCreateInfo::default().stage(gpu.stage(glsl)).layout(gpu.layout(&[])));
    let (pipelines, status) = gpu.create_compute_pipelines(vk::PipelineCache::null(), &infos, None).unwrap_err();
    assert_eq!(
        (status, pipelines[0], pipelines[1] == vk::Pipeline::null()),
        (vk::Result::ERROR_UNKNOWN, vk::Pipeline::null(), false)
    );
}

unsafe fn careless(gpu: &Gpu) {
    let fence = gpu.create_fence(&Default::default(), None).unwrap();
    gpu.destroy_fence(fence, None);
    assert_eq!(gpu.reset_fences(&[fence]), Err(vk::Result::ERROR_UNKNOWN));
    let features = vk::PhysicalDeviceFeatures::default().geometry_shader(true);
    let refusal =
        gpu.instance.create_device(gpu.physical, &vk::DeviceCreateInfo::default().enabled_features(&features), None);
    assert_eq!(refusal.err(), Some(vk::Result::ERROR_FEATURE_NOT_PRESENT));
    let Program { pipeline, point, .. } =
        gpu.program(gpu.stage("layout(binding = 0) buffer B { uint v; }; void main() { v = 1; }"), &[]);
    let commands = [gpu.record(None, |commands| {
        gpu.cmd_bind_pipeline(commands, point, pipeline);
        gpu.cmd_dispatch(commands, 1, 1, 1);
    })];
    gpu.queue_submit(gpu.queue, &[vk::SubmitInfo::default().command_buffers(&commands)], vk::Fence::null()).unwrap();
    assert_eq!(gpu.queue_wait_idle(gpu.queue), Err(vk::Result::ERROR_DEVICE_LOST));
}

/// Runs a program that must end well, and returns its diagnostics.
fn found(program: &str, settings: &[(&str, &str)]) -> Vec<Value> {
    let (output, mut found) = run(program, tempfile::tempdir().unwrap().path(), settings);
    assert!(output.status.success(), "{found:?}\n{}", String::from_utf8_lossy(&output.stderr));
    found.retain(|it| it["code"] != "no-llvm");
    found
}

fn each<'v>(found: &'v [Value], field: &str) -> Vec<&'v str> {
    found.iter().map(|it| it[field].as_str().unwrap()).collect()
}

const BEYOND_RANGE: &str = "index 3 is out of bounds for `b[1].v`, which has 3 elements";
const BEYOND_ARRAY: &str = "index 2 is out of bounds for `v`, which has 2 elements";

fn reported_once() {
    let status = tempfile::NamedTempFile::new().unwrap();
    let found = found("faulty", &[("SPIRULA_STATUS", status.path().to_str().unwrap())]);
    assert_eq!(
        (each(&found, "message"), &*fs::read_to_string(status).unwrap()),
        (vec![BEYOND_RANGE, BEYOND_ARRAY], "11")
    );
    assert_eq!(found[0]["locations"][0]["file"], "case.comp");
    for note in [
        "in the entry point `main` of the shader module `scatter module`",
        "in pipeline 1, `scatter \"1\"/\n`",
        "in a dispatch of 1 x 1 x 1 workgroups: number 2 in the command buffer `frame`, in submission 1, inside `physics`",
        "0:0[1] is `the data`, from byte 16",
    ] {
        assert!(found[0]["notes"].as_array().unwrap().contains(&note.into()), "{note} is not in {}", found[0]);
    }
    let (output, _) = run("faulty", tempfile::tempdir().unwrap().path(), &[("SPIRULA_FINDINGS", "")]);
    let text = String::from_utf8_lossy(&output.stderr);
    assert!(
        text.contains(&format!("error[out-of-bounds]: {BEYOND_ARRAY}")) && text.contains("v[gl_NumWorkGroups.x] = 1;"),
        "{text}"
    );
}

fn robust_access() {
    assert_eq!(each(&found("faulty with robust access", &[]), "severity"), ["warning", "error"]);
    assert_eq!(
        each(&found("faulty with robust access", &[("SPIRULA_DENY", "out-of-bounds")]), "severity"),
        ["error"; 2]
    );
}

fn limited() {
    for (setting, expected) in [
        (("SPIRULA_ONLY", "scatter"), &[BEYOND_RANGE][..]),
        (("SPIRULA_ONLY", "nothing\n2"), &[BEYOND_ARRAY]),
        (("SPIRULA_ONLY", "case.comp"), &[BEYOND_RANGE, BEYOND_ARRAY]),
        (("SPIRULA_ALLOW", "data-race,out-of-bounds"), &[]),
        (("SPIRULA_ENGINE", "vm"), &[]),
    ] {
        assert_eq!(each(&found("faulty", &[setting]), "message"), expected, "{setting:?}");
    }
}

fn replayed(script: &Path) -> Vec<String> {
    let mut found = Vec::new();
    spirula_script::Script::parse(&fs::read(script).unwrap(), script).unwrap().run(&Default::default(), &mut found);
    found.iter().map(|it| it.message.clone()).collect()
}

fn saved() {
    let folder = tempfile::tempdir().unwrap();
    let (settings, script) = ([("SPIRULA_SAVE", folder.path().to_str().unwrap())], |name: &str| {
        folder.path().join(name).join("dispatch.amber")
    });
    found("faulty", &settings);
    assert_eq!(
        [replayed(&script("scatter__1___-1")), replayed(&script("pipeline-2-1"))],
        [[BEYOND_RANGE], [BEYOND_ARRAY]]
    );
    let found = found("faulty addresses", &settings);
    assert_eq!((found.len(), fs::read_dir(&folder).unwrap().count()), (1, 3));
    assert_eq!(replayed(&script("pipeline-1-1")), each(&found, "message"));
}

fn draws() {
    let found = found("faulty draw", &[]);
    assert_eq!(each(&found, "message"), ["index 3 is out of bounds for `v`, which has 3 elements"]);
    assert_eq!(found[0]["locations"][0]["file"], "case.frag");
    assert!(found[0].to_string().contains("in a draw of the vertices 0..6 and the instances 0..1"), "{}", found[0]);
}

fn refusal() {
    assert_eq!(each(&found("refused", &[]), "message"), ["OpReadClockKHR is not supported"]);
}

fn misuse() {
    let expected = [
        "a VkFence has been destroyed, or was never made",
        "the device does not have the feature `geometry_shader`",
        "the shader uses set 0, which is not bound",
    ];
    assert_eq!(each(&found("careless", &[]), "message"), expected);
    let (output, _) = run("careless", tempfile::tempdir().unwrap().path(), &[("SPIRULA_SUBGROUP_SIZE", "7")]);
    let text = String::from_utf8_lossy(&output.stderr);
    assert!(text.contains("SPIRULA_SUBGROUP_SIZE is `7`") && text.contains("ERROR_INITIALIZATION_FAILED"), "{text}");
}

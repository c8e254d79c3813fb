//! What the driver reports of faulty programs, and the scripts that it saves.

use std::ffi::CStr;
use std::fs;
use std::path::Path;

use ash::vk::{self, DescriptorType as Kind, Format};
use serde_json::Value;

use crate::gpu::{Binding, Gpu, Program};
use crate::scene::{Scene, flat};
use crate::{Case, run};

pub const PROGRAMS: &[Case] = &[
    ("faulty", "", faulty),
    ("faulty with robust access", "robust_buffer_access", faulty),
    ("beyond", "", beyond),
    ("beyond robust buffers", "robust_buffer_access", beyond),
    ("beyond robust images", "robust_image_access", beyond),
    (
        "beyond robust matrices",
        "robust_buffer_access cooperative_matrix_robust_buffer_access",
        beyond,
    ),
    ("faulty with images", "null_descriptor", faulty_with_images),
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
    (
        "a_saved_dispatch_has_its_images_and_its_base",
        saved_with_images,
    ),
    ("a_draw_has_findings", draws),
    ("a_shader_that_cannot_run_fails_its_pipeline", refusal),
    ("misuse_and_wrong_settings_are_errors", misuse),
];

unsafe fn name(gpu: &Gpu, object: impl vk::Handle, name: &CStr) {
    let info = vk::DebugUtilsObjectNameInfoEXT::default()
        .object_handle(object)
        .object_name(name);
    ash::ext::debug_utils::Device::new(&gpu.instance, gpu)
        .set_debug_utils_object_name(&info)
        .unwrap();
}

/// The first pipeline leaves a descriptor's range, by an index that it then overwrites. The second leaves an array.
unsafe fn faulty(gpu: &Gpu) {
    let data = gpu.buffer(&[0u32, 0, 0, 0, 1, 0, 0, 0]);
    let utils = ash::ext::debug_utils::Device::new(&gpu.instance, gpu);
    let first =
        "layout(binding = 0) buffer B { uint v[]; } b[2]; layout(push_constant) uniform P { uint8_t zero, one; };
        layout(constant_id = 7) const uint more = 0;
        void main() { uint n = b[1].v[0]; b[1].v[0] = 0; b[1].v[n + one + more] = 5; }";
    let entries = [vk::SpecializationMapEntry {
        constant_id: 7,
        offset: 0,
        size: 4,
    }];
    let constants = vk::SpecializationInfo::default()
        .map_entries(&entries)
        .data(&[1, 0, 0, 0]);
    let stage = gpu.stage(first).specialization_info(&constants);
    name(gpu, stage.module, c"scatter module");
    let first = gpu.program(
        stage,
        &[Binding::buffers(
            Kind::STORAGE_BUFFER,
            &[data.info().offset(16).range(12); 2],
        )],
    );
    let second =
        "layout(binding = 0) buffer B { uint v[2]; }; void main() { v[gl_NumWorkGroups.x] = 1; }";
    let second = gpu.program(gpu.stage(second), &[data.storage()]);
    name(gpu, first.pipeline, c"scatter \"1\"/\n");
    name(gpu, data.handle, c"the data");
    let commands = gpu.record(None, |commands| {
        name(gpu, commands, c"frame");
        second.bind(gpu, commands);
        gpu.cmd_dispatch(commands, 1, 1, 1);
        utils.cmd_begin_debug_utils_label(
            commands,
            &vk::DebugUtilsLabelEXT::default().label_name(c"physics"),
        );
        first.bind(gpu, commands);
        gpu.cmd_push_constants(
            commands,
            first.layout,
            vk::ShaderStageFlags::ALL,
            0,
            &[0, 1, 0, 0],
        );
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
    let address = |buffer| {
        gpu.get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(buffer))
    };
    let _ = address(gpu.zeros(64).handle);
    let target = address(gpu.buffer(&[3u32, 0]).handle);
    let glsl = "layout(buffer_reference) buffer R { uint v[]; }; layout(binding = 1) buffer B { R r; }; void main() { o[0] = r.v[r.v[0]]; }";
    gpu.compute::<u32>(glsl, &[gpu.buffer(&[target]).storage()], 1);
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
    let bindings = [
        gpu.zeros(64).storage(),
        Binding::texels(
            Kind::UNIFORM_TEXEL_BUFFER,
            &[gpu.texel_buffer(gpu.zeros(8), Format::R32_SFLOAT, 0)],
        ),
        Binding::images(
            Kind::SAMPLED_IMAGE,
            &[gpu.view(gpu.image(flat(Format::R32_SFLOAT, [1, 1])))],
            Default::default(),
        ),
    ];
    let stage = gpu
        .stage(glsl)
        .flags(vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS);
    gpu.dispatch(gpu.program(stage, &bindings), [1; 3]);
}

/// The index that it leaves an array by has a digit from each kind of descriptor, and one from the base.
unsafe fn faulty_with_images(gpu: &Gpu) {
    let glsl = "layout(binding = 0) uniform sampler2DArray t[3]; layout(binding = 1) uniform utexture2D stencil;
        layout(binding = 2) uniform sampler s; layout(binding = 3, r32ui) uniform uimage3D volume;
        layout(binding = 4) uniform utextureBuffer b; layout(binding = 0) uniform texture2DArray apart[3];
        layout(binding = 5) buffer B { uint v[2]; };
        void main() {
            uint n = uint(textureLod(t[0], vec3(0), 0).g * 255 + 0.5);
            n = n * 10 + uint(textureLod(t[1], vec3(2, 0, 0), 0).g) + textureSize(apart[2], 0).y;
            n = n * 10 + textureLod(usampler2D(stencil, s), vec2(2.5, 0), 0).x;
            n = n * 10 + imageLoad(volume, ivec3(0, 0, 1)).x; imageStore(volume, ivec3(0, 0, 1), uvec4(0));
            n = n * 10 + texelFetch(b, 1).y;
            v[n * 10 + gl_WorkGroupID.y] = 1;
        }";
    let layers = flat(Format::R8G8_UINT, [2, 2])
        .array_layers(2)
        .mip_levels(2);
    let layers = gpu.image(layers.flags(vk::ImageCreateFlags::MUTABLE_FORMAT));
    gpu.upload(layers, layers.region(1), &[9u8, 9, 2, 9]);
    let last = layers
        .view_info(vk::ImageViewType::TYPE_2D_ARRAY)
        .format(Format::R8G8_UNORM);
    let last = last.subresource_range(layers.range().base_mip_level(1).base_array_layer(1));
    let last =
        gpu.view_as(last.components(vk::ComponentMapping::default().g(vk::ComponentSwizzle::R)));
    let plain = vk::SamplerCreateInfo::default().max_lod(vk::LOD_CLAMP_NONE);
    let mut arrays = Binding::images(
        Kind::COMBINED_IMAGE_SAMPLER,
        &[last, last, Default::default()],
        gpu.sampler(plain),
    );
    let framed = plain.address_mode_u(vk::SamplerAddressMode::CLAMP_TO_BORDER);
    arrays.images[1].sampler =
        gpu.sampler(framed.border_color(vk::BorderColor::FLOAT_OPAQUE_WHITE));

    let both = gpu.image(flat(Format::D24_UNORM_S8_UINT, [3, 1]));
    let stencil = vk::ImageAspectFlags::STENCIL;
    gpu.upload(
        both,
        both.region(0)
            .image_subresource(both.level(0).aspect_mask(stencil)),
        &[9u8, 9, 3],
    );
    let stencil = both
        .view_info(vk::ImageViewType::TYPE_2D)
        .subresource_range(both.range().aspect_mask(stencil));
    let stencil = [gpu.view_as(stencil)];
    let edge = vk::SamplerAddressMode::CLAMP_TO_EDGE;
    let by_texels = gpu.sampler(
        plain
            .max_lod(0.0)
            .address_mode_u(edge)
            .address_mode_v(edge)
            .unnormalized_coordinates(true),
    );
    let volume = flat(Format::R32_UINT, [1, 1])
        .image_type(vk::ImageType::TYPE_3D)
        .extent(crate::images::size(1, 1, 2));
    let volume = gpu.view_as(
        gpu.filled(volume, &[9u32, 4])
            .view_info(vk::ImageViewType::TYPE_3D),
    );
    let texels = gpu.texel_buffer(
        gpu.buffer(&[9u32, 9, 9, 9, 9, 5 << 16]),
        Format::R16G16_UINT,
        16,
    );
    let bindings = [
        arrays,
        Binding::images(Kind::SAMPLED_IMAGE, &stencil, by_texels),
        Binding::images(Kind::SAMPLER, &stencil, by_texels),
        Binding::images(Kind::STORAGE_IMAGE, &[volume], by_texels),
        Binding::texels(Kind::UNIFORM_TEXEL_BUFFER, &[texels]),
        gpu.zeros(8).storage(),
    ];
    let mut program = gpu.program(gpu.stage(glsl), &bindings);
    let info = vk::ComputePipelineCreateInfo::default()
        .stage(gpu.stage(glsl))
        .layout(program.layout);
    let infos = [info.flags(vk::PipelineCreateFlags::DISPATCH_BASE)];
    program.pipeline = gpu
        .create_compute_pipelines(vk::PipelineCache::null(), &infos, None)
        .unwrap()[0];
    gpu.run(|commands| {
        program.bind(gpu, commands);
        gpu.cmd_dispatch_base(commands, 0, 6, 0, 1, 1, 1);
    });
    gpu.destroy_pipeline(program.pipeline, None);
}

unsafe fn faulty_draw(gpu: &Gpu) {
    let glsl = "layout(binding = 0) buffer B { float v[]; }; layout(location = 0) out float c; void main() { c = v[int(gl_FragCoord.x)]; }";
    let scene = Scene {
        bindings: vec![gpu.buffer(&[1f32; 3]).storage()],
        ..Scene::covering(glsl)
    };
    assert_eq!(scene.floats(gpu, 6), [1.0, 1.0, 1.0, 0.0]);
}

unsafe fn refused(gpu: &Gpu) {
    let clock = "#extension GL_ARB_shader_clock : require\nlayout(binding = 0) buffer B { uvec2 v; }; void main() { v = clock2x32ARB(); }";
    let infos = [clock, "void main() {}"].map(|glsl| {
        vk::ComputePipelineCreateInfo::default()
            .stage(gpu.stage(glsl))
            .layout(gpu.layout(&[]))
    });
    let (pipelines, status) = gpu
        .create_compute_pipelines(vk::PipelineCache::null(), &infos, None)
        .unwrap_err();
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
    let refusal = gpu.instance.create_device(
        gpu.physical,
        &vk::DeviceCreateInfo::default().enabled_features(&features),
        None,
    );
    assert_eq!(refusal.err(), Some(vk::Result::ERROR_FEATURE_NOT_PRESENT));
    let Program {
        pipeline, point, ..
    } = gpu.program(
        gpu.stage("layout(binding = 0) buffer B { uint v; }; void main() { v = 1; }"),
        &[],
    );
    let commands = [gpu.record(None, |commands| {
        gpu.cmd_bind_pipeline(commands, point, pipeline);
        gpu.cmd_dispatch(commands, 1, 1, 1);
    })];
    gpu.queue_submit(
        gpu.queue,
        &[vk::SubmitInfo::default().command_buffers(&commands)],
        vk::Fence::null(),
    )
    .unwrap();
    assert_eq!(
        gpu.queue_wait_idle(gpu.queue),
        Err(vk::Result::ERROR_DEVICE_LOST)
    );
}

/// Runs a program that must end well, and returns its diagnostics.
fn found(program: &str, settings: &[(&str, &str)]) -> Vec<Value> {
    let (output, mut found) = run(program, tempfile::tempdir().unwrap().path(), settings);
    assert!(
        output.status.success(),
        "{found:?}\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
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
    let found = found(
        "faulty",
        &[("SPIRULA_STATUS", status.path().to_str().unwrap())],
    );
    assert_eq!(
        (
            each(&found, "message"),
            &*fs::read_to_string(status).unwrap()
        ),
        (vec![BEYOND_RANGE, BEYOND_ARRAY], "11")
    );
    assert_eq!(found[0]["locations"][0]["file"], "case.comp");
    for note in [
        "in the entry point `main` of the shader module `scatter module`",
        "in pipeline 1, `scatter \"1\"/\n`",
        "in a dispatch of 1 x 1 x 1 workgroups: number 2 in the command buffer `frame`, in submission 1, inside `physics`",
        "0:0[1] is `the data`, from byte 16",
    ] {
        assert!(
            found[0]["notes"].as_array().unwrap().contains(&note.into()),
            "{note} is not in {}",
            found[0]
        );
    }
    let (output, _) = run(
        "faulty",
        tempfile::tempdir().unwrap().path(),
        &[("SPIRULA_FINDINGS", "")],
    );
    let text = String::from_utf8_lossy(&output.stderr);
    assert!(
        text.contains(&format!("error[out-of-bounds]: {BEYOND_ARRAY}"))
            && text.contains("v[gl_NumWorkGroups.x] = 1;"),
        "{text}"
    );
}

fn robust_access() {
    assert_eq!(
        each(&found("faulty with robust access", &[]), "severity"),
        ["warning", "error"]
    );
    assert_eq!(
        each(
            &found(
                "faulty with robust access",
                &[("SPIRULA_DENY", "out-of-bounds")]
            ),
            "severity"
        ),
        ["error"; 2]
    );
    for (program, expected) in [
        ("beyond", ["error", "error", "error"]),
        ("beyond robust buffers", ["warning", "error", "error"]),
        ("beyond robust images", ["error", "warning", "error"]),
        ("beyond robust matrices", ["warning", "error", "warning"]),
    ] {
        let folder = tempfile::tempdir().unwrap();
        assert_eq!(
            each(
                &found(
                    program,
                    &[("SPIRULA_SAVE", folder.path().to_str().unwrap())]
                ),
                "severity"
            ),
            expected
        );
        let again = replay(&folder.path().join("pipeline-1-1/dispatch.amber"));
        assert_eq!(
            Vec::from_iter(
                again
                    .iter()
                    .map(|it| format!("{:?}", it.severity).to_lowercase())
            ),
            expected
        );
    }
}

fn limited() {
    for (setting, expected) in [
        (("SPIRULA_ONLY", "scatter"), &[BEYOND_RANGE][..]),
        (("SPIRULA_ONLY", "nothing\n2"), &[BEYOND_ARRAY]),
        (("SPIRULA_ONLY", "case.comp"), &[BEYOND_RANGE, BEYOND_ARRAY]),
        (("SPIRULA_ALLOW", "data-race,out-of-bounds"), &[]),
        (("SPIRULA_ENGINE", "vm"), &[]),
    ] {
        assert_eq!(
            each(&found("faulty", &[setting]), "message"),
            expected,
            "{setting:?}"
        );
    }
}

fn replay(script: &Path) -> Vec<spirula_binary::Diagnostic> {
    let mut found = Vec::new();
    spirula_script::Script::parse(&fs::read(script).unwrap(), script)
        .unwrap()
        .run(&Default::default(), &mut found);
    found
}

fn replayed(script: &Path) -> Vec<String> {
    replay(script).iter().map(|it| it.message.clone()).collect()
}

fn saved() {
    let folder = tempfile::tempdir().unwrap();
    let settings = [("SPIRULA_SAVE", folder.path().to_str().unwrap())];
    let script = |name: &str| folder.path().join(name).join("dispatch.amber");
    found("faulty", &settings);
    assert_eq!(
        [
            replayed(&script("scatter__1___-1")),
            replayed(&script("pipeline-2-1"))
        ],
        [[BEYOND_RANGE], [BEYOND_ARRAY]]
    );
    let found = found("faulty addresses", &settings);
    assert_eq!(
        (found.len(), fs::read_dir(&folder).unwrap().count()),
        (1, 3)
    );
    assert_eq!(replayed(&script("pipeline-1-1")), each(&found, "message"));
}

fn saved_with_images() {
    let folder = tempfile::tempdir().unwrap();
    let expected = ["index 213456 is out of bounds for `v`, which has 2 elements"];
    assert_eq!(
        each(
            &found(
                "faulty with images",
                &[("SPIRULA_SAVE", folder.path().to_str().unwrap())]
            ),
            "message"
        ),
        expected
    );
    assert_eq!(
        replayed(&folder.path().join("pipeline-2-1/dispatch.amber")),
        expected
    );
}

fn draws() {
    let found = found("faulty draw", &[("SPIRULA_SAVE", "unused")]);
    assert!(
        found[0].to_string().contains("the draw is not saved"),
        "{}",
        found[0]
    );
    assert_eq!(
        each(&found, "message"),
        ["index 3 is out of bounds for `v`, which has 3 elements"]
    );
    assert_eq!(found[0]["locations"][0]["file"], "case.frag");
    assert!(
        found[0]
            .to_string()
            .contains("in a draw of the vertices 0..6 and the instances 0..1"),
        "{}",
        found[0]
    );
}

fn refusal() {
    assert_eq!(
        each(&found("refused", &[]), "message"),
        ["OpReadClockKHR is not supported"]
    );
}

fn misuse() {
    let expected = [
        "a VkFence has been destroyed, or was never made",
        "the device does not have the feature `geometry_shader`",
        "the shader uses set 0, which is not bound",
    ];
    assert_eq!(each(&found("careless", &[]), "message"), expected);
    let (output, _) = run(
        "careless",
        tempfile::tempdir().unwrap().path(),
        &[("SPIRULA_SUBGROUP_SIZE", "7")],
    );
    let text = String::from_utf8_lossy(&output.stderr);
    assert!(
        text.contains("SPIRULA_SUBGROUP_SIZE is `7`")
            && text.contains("ERROR_INITIALIZATION_FAILED"),
        "{text}"
    );
}

//! Programs that break the API's rules or ask for too much. Each gets an error, and never a crash
//! or a hang.

use ash::vk;

use crate::ReportTest;
use crate::case::{Case, Run};
use crate::gpu::Gpu;

pub const PROGRAMS: &[Case] = &[
    Case::new("unsupported shader", unsupported_shader).misusing_api(),
    Case::new("careless", careless).misusing_api(),
    Case::new("failed commands", failed_commands).misusing_api(),
    Case::new("freed memory", freed_memory).misusing_api(),
];

pub const TESTS: &[ReportTest] = &[
    (
        "a_shader_that_cannot_run_fails_its_pipeline",
        refused_shader,
    ),
    ("misuse_and_wrong_settings_are_errors", errors),
    (
        "a_command_that_fails_to_record_fails_its_command_buffer",
        failed_recording,
    ),
    (
        "freeing_memory_invalidates_the_commands_that_use_it",
        invalidated_commands,
    ),
];

const FAILURE: Result<(), vk::Result> = Err(vk::Result::ERROR_UNKNOWN);
const DEVICE_LOST: Result<(), vk::Result> = Err(vk::Result::ERROR_DEVICE_LOST);

unsafe fn unsupported_shader(gpu: &Gpu) {
    let clock = "#extension GL_ARB_shader_clock : require
        layout(binding = 0) buffer B { uvec2 v; }; void main() { v = clock2x32ARB(); }";
    let infos = [clock, "void main() {}"].map(|glsl| {
        vk::ComputePipelineCreateInfo::default()
            .stage(gpu.stage(glsl))
            .layout(gpu.layout(&[]))
    });
    let created = gpu.create_compute_pipelines(vk::PipelineCache::null(), &infos, None);
    let (pipelines, status) = created.unwrap_err();
    assert_eq!(status, vk::Result::ERROR_UNKNOWN);
    assert_eq!(pipelines[0], vk::Pipeline::null());
    assert_ne!(pipelines[1], vk::Pipeline::null());
}

fn refused_shader() {
    let run = Run::succeeding("unsupported shader", &[]);
    assert_eq!(run.messages(), ["OpReadClockKHR is not supported"]);
}

unsafe fn careless(gpu: &Gpu) {
    let fence = gpu.create_fence(&Default::default(), None).unwrap();
    gpu.destroy_fence(fence, None);
    assert_eq!(gpu.reset_fences(&[fence]), FAILURE);

    let features = vk::PhysicalDeviceFeatures::default().geometry_shader(true);
    let info = vk::DeviceCreateInfo::default().enabled_features(&features);
    let device = gpu.instance.create_device(gpu.physical, &info, None);
    assert_eq!(device.err(), Some(vk::Result::ERROR_FEATURE_NOT_PRESENT));

    // This is only found when the command runs.
    let outside_pass = gpu.record(|commands| gpu.cmd_end_render_pass(commands));
    gpu.submit_to(gpu.queue, outside_pass).unwrap();
    assert_eq!(gpu.queue_wait_idle(gpu.queue), DEVICE_LOST);
}

fn errors() {
    let expected = [
        "a VkFence has been destroyed, or was never made",
        "the device does not have the feature `geometry_shader`",
        "the command is outside a render pass",
    ];
    assert_eq!(Run::succeeding("careless", &[]).messages(), expected);
    let text = Run::new("careless", &[("SPIRULA_SUBGROUP_SIZE", "7")]).stderr;
    assert!(text.contains("SPIRULA_SUBGROUP_SIZE is `7`"), "{text}");
    assert!(text.contains("ERROR_INITIALIZATION_FAILED"), "{text}");
}

unsafe fn failed_commands(gpu: &Gpu) {
    let buffer = gpu.zeros(8);
    let fill = |commands, offset| gpu.cmd_fill_buffer(commands, buffer.handle, offset, 4, 1);

    // A secondary command buffer passes its failure on.
    let secondary = gpu.begin(Some(Default::default()));
    let glsl = "layout(binding = 0) buffer B { uint v; }; void main() { v = 1; }";
    let program = gpu.program(gpu.stage(glsl), &[]);
    gpu.cmd_bind_pipeline(secondary, program.point, program.pipeline);
    gpu.cmd_dispatch(secondary, 1, 1, 1);
    assert_eq!(gpu.end_command_buffer(secondary), FAILURE);
    let primary = gpu.begin(None);
    gpu.cmd_execute_commands(primary, &[secondary]);
    assert_eq!(gpu.end_command_buffer(primary), FAILURE);

    // Beginning again makes it good.
    gpu.begin_command_buffer(primary, &Default::default())
        .unwrap();
    fill(primary, 4);
    gpu.end_command_buffer(primary).unwrap();
    gpu.submit(primary);
    assert_eq!(buffer.get::<u32>(), [0, 1]);

    // Neither the commands before the failure run, nor those after it.
    let commands = gpu.begin(None);
    gpu.name(commands, c"upload");
    for offset in [0, 8, 0, 12] {
        fill(commands, offset);
    }
    assert_eq!(gpu.end_command_buffer(commands), FAILURE);
    assert_eq!(gpu.submit_to(gpu.queue, commands), DEVICE_LOST);
    assert_eq!(gpu.queue_wait_idle(gpu.queue), DEVICE_LOST);
    assert_eq!(buffer.get::<u32>(), [0, 1]);
}

fn failed_recording() {
    let expected = [
        "the shader uses set 0, which is not bound",
        "a command buffer has a command that failed to record",
        "4 bytes at 8 are outside a buffer, of 8",
        "the command buffer `upload` has a command that failed to record",
    ];
    assert_eq!(Run::succeeding("failed commands", &[]).messages(), expected);
}

unsafe fn freed_memory(gpu: &Gpu) {
    let info = vk::MemoryAllocateInfo::default().allocation_size(64);
    let memory = gpu.allocate_memory(&info, None).unwrap();
    let doomed = gpu.unbound_buffer(4);
    gpu.bind_buffer_memory(doomed, memory, 0).unwrap();
    let fill = |commands, buffer| gpu.cmd_fill_buffer(commands, buffer, 0, 4, 1);

    let secondary = gpu.begin(Some(Default::default()));
    fill(secondary, doomed);
    gpu.end_command_buffer(secondary).unwrap();
    let stale = gpu.record(|commands| gpu.cmd_execute_commands(commands, &[secondary]));

    // This one no longer uses the memory when that is freed.
    let kept = gpu.zeros(4);
    let reused = gpu.record(|commands| fill(commands, doomed));
    gpu.begin_command_buffer(reused, &Default::default())
        .unwrap();
    fill(reused, kept.handle);
    gpu.end_command_buffer(reused).unwrap();

    gpu.free_memory(memory, None);
    gpu.submit(reused);
    assert_eq!(kept.get::<u32>(), [1]);
    assert_eq!(gpu.submit_to(gpu.queue, stale), DEVICE_LOST);
}

fn invalidated_commands() {
    let run = Run::succeeding("freed memory", &[]);
    assert_eq!(
        run.messages(),
        ["a command buffer uses memory that has been freed"]
    );
}

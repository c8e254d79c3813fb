//! A Vulkan program exits at awkward moments, and must neither hang nor crash.
//!
//! Each case runs this program again several times, a little longer each time, so that the exits
//! fall before, during and after a compilation. `SPIRULA_EXIT_RUNS=1000` sets how many times.
#![allow(
    unsafe_code,
    unsafe_op_in_unsafe_fn,
    clippy::undocumented_unsafe_blocks,
    reason = "each Vulkan call is unsafe"
)]

use std::process::{Command, exit};
use std::sync::OnceLock;
use std::time::{Duration, Instant};
use std::{env, thread};

use ash::vk;
use libtest_mimic::{Arguments, Failed, Trial};

/// The status of a run that went well.
const STATUS: i32 = 7;
/// A run lasts up to this long, which is a few times what a compilation takes.
const LONGEST: Duration = Duration::from_millis(120);
/// A run that has not ended after this long is taken to hang.
const PATIENCE: Duration = Duration::from_secs(120);

/// The header's word for the newest version that the driver takes.
const SPIRV_1_5: u32 = 0x0001_0500;

/// Each invocation counts up in workgroup memory.
const SHADER: &str = r#"
    OpCapability Shader
    OpMemoryModel Logical GLSL450
    OpEntryPoint GLCompute %main "main" %counter
    OpExecutionMode %main LocalSize 1 1 1
    %void = OpTypeVoid
    %function = OpTypeFunction %void
    %bool = OpTypeBool
    %uint = OpTypeInt 32 0
    %pointer = OpTypePointer Workgroup %uint
    %zero = OpConstant %uint 0
    %one = OpConstant %uint 1
    %limit = OpConstant %uint 1000
    %counter = OpVariable %pointer Workgroup
    %main = OpFunction %void None %function
    %start = OpLabel
    OpStore %counter %zero
    OpBranch %top
    %top = OpLabel
    %old = OpLoad %uint %counter
    %new = OpIAdd %uint %old %one
    OpStore %counter %new
    %more = OpULessThan %bool %new %limit
    OpLoopMerge %end %top None
    OpBranchConditional %more %top %end
    %end = OpLabel
    OpReturn
    OpFunctionEnd"#;

/// A name, and what the program does for about so long before it exits.
type Case = (&'static str, unsafe fn(Duration));

const CASES: [Case; 3] = [
    ("between_submissions", between_submissions),
    ("while_the_queue_is_busy", while_the_queue_is_busy),
    ("with_all_destroyed_at_exit", with_all_destroyed_at_exit),
];

unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> std::ffi::c_int;
}

/// A device with one pipeline, and a command buffer that dispatches it.
struct Program {
    instance: ash::Instance,
    device: ash::Device,
    pipeline: vk::Pipeline,
    commands: vk::CommandBuffer,
}

impl Program {
    unsafe fn new(workgroups: u32) -> Self {
        let entry = ash::Entry::from_static_fn(ash::StaticFn {
            get_instance_proc_addr: spirula_vulkan::get_instance_proc_addr,
        });
        let instance = entry.create_instance(&Default::default(), None).unwrap();
        let physical_device = instance.enumerate_physical_devices().unwrap()[0];
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues);
        let device = instance
            .create_device(physical_device, &info, None)
            .unwrap();

        let mut words = spirula_text::assemble(SHADER, &Default::default()).unwrap();
        words[1] = SPIRV_1_5;
        let info = vk::ShaderModuleCreateInfo::default().code(&words);
        let stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(device.create_shader_module(&info, None).unwrap())
            .name(c"main");
        let layout = device.create_pipeline_layout(&Default::default(), None);
        let info = vk::ComputePipelineCreateInfo::default()
            .stage(stage)
            .layout(layout.unwrap());
        let pipelines = device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None);
        let pipeline = pipelines.unwrap()[0];

        let pool = device.create_command_pool(&Default::default(), None);
        let info = vk::CommandBufferAllocateInfo::default()
            .command_pool(pool.unwrap())
            .command_buffer_count(1);
        let commands = device.allocate_command_buffers(&info).unwrap()[0];
        device
            .begin_command_buffer(commands, &Default::default())
            .unwrap();
        device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::COMPUTE, pipeline);
        device.cmd_dispatch(commands, workgroups, 1, 1);
        device.end_command_buffer(commands).unwrap();
        Self {
            instance,
            device,
            pipeline,
            commands,
        }
    }

    unsafe fn submit(&self) {
        let queue = self.device.get_device_queue(0, 0);
        let commands = [self.commands];
        let info = vk::SubmitInfo::default().command_buffers(&commands);
        self.device
            .queue_submit(queue, &[info], vk::Fence::null())
            .unwrap();
    }

    /// Submits and waits at least once, and for about so long.
    unsafe fn work(&self, time: Duration) {
        let start = Instant::now();
        loop {
            self.submit();
            self.device.device_wait_idle().unwrap();
            if start.elapsed() >= time {
                return;
            }
        }
    }
}

unsafe fn between_submissions(time: Duration) {
    Program::new(16).work(time);
}

unsafe fn while_the_queue_is_busy(time: Duration) {
    Program::new(65_535).submit();
    thread::sleep(time);
}

unsafe fn with_all_destroyed_at_exit(time: Duration) {
    static PROGRAM: OnceLock<Program> = OnceLock::new();
    extern "C" fn destroy() {
        let program = PROGRAM.get().unwrap();
        unsafe {
            program.device.destroy_pipeline(program.pipeline, None);
            program.device.destroy_device(None);
            program.instance.destroy_instance(None);
        }
    }
    atexit(destroy);
    PROGRAM.get_or_init(|| Program::new(16)).work(time);
}

fn check(case: &str, has_helper: bool) -> Result<(), Failed> {
    let runs = env::var("SPIRULA_EXIT_RUNS").map_or(Ok(5), |runs| runs.parse())?;
    let program = env::current_exe()?;
    let helper = if has_helper {
        program.as_os_str()
    } else {
        "".as_ref()
    };
    for run in 0..runs {
        let time = LONGEST * run / runs;
        let mut child = Command::new(&program)
            .args(["--case", case, &time.as_micros().to_string()])
            .env("SPIRULA_ENGINE", "fast")
            .env(spirula_llvm::helper::PROGRAM_VARIABLE, helper)
            .spawn()?;
        let start = Instant::now();
        while child.try_wait()?.is_none() && start.elapsed() < PATIENCE {
            thread::sleep(Duration::from_millis(2));
        }
        _ = child.kill();
        let status = child.wait()?;
        if status.code() != Some(STATUS) {
            return Err(format!("after {time:?} it ended with {status}").into());
        }
    }
    Ok(())
}

fn main() {
    if let [_, flag, name, micros] = &env::args().collect::<Vec<_>>()[..]
        && flag == "--case"
    {
        let (_, run) = CASES.iter().find(|(case, _)| case == name).unwrap();
        unsafe { run(Duration::from_micros(micros.parse().unwrap())) };
        exit(STATUS);
    }
    let _helpers = spirula_llvm::helper::serve_if_asked();
    let is_skipped =
        spirula_llvm::find().is_err() && env::var_os("SPIRULA_REQUIRE_TOOLS").is_none();
    if is_skipped {
        eprintln!("skipped the exits: there is no libLLVM");
    }
    let mut trials = Vec::new();
    for (case, _) in CASES {
        for (has_helper, suffix) in [(true, "with_a_helper"), (false, "with_no_helper")] {
            let name = format!("exit_{case}_{suffix}");
            let trial = Trial::test(name, move || check(case, has_helper));
            trials.push(trial.with_ignored_flag(is_skipped));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

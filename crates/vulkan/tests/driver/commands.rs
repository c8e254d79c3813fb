//! Command buffers, dispatches and transfers between buffers.

use ash::vk;

use crate::Case;
use crate::gpu::{Binding, Gpu};

pub const CASES: &[Case] = &[
    ("direct_indirect_and_based_dispatches", "", dispatches),
    ("secondaries_and_reuse", "", secondaries_and_reuse),
    (
        "buffer_transfers",
        "optimal_buffer_copy_offset_alignment",
        buffer_transfers,
    ),
    (
        "buffers_that_share_memory",
        "min_memory_map_alignment non_coherent_atom_size",
        buffers_that_share_memory,
    ),
    (
        "recording_and_running_on_several_threads",
        "discrete_queue_priorities",
        several_threads,
    ),
];

const COUNT: &str = "layout(local_size_x = 8) in; layout(binding = 0) buffer Out { uint o[]; };
    void main() { atomicAdd(o[gl_WorkGroupID.x + 4 * gl_WorkGroupID.y], gl_NumWorkGroups.x); }";

unsafe fn dispatches(gpu: &Gpu) {
    let out = gpu.zeros(32);
    let groups = gpu.buffer(&[9u32, 0, 0, 0]);
    let stage = gpu.stage(COUNT);
    let mut program = gpu.program(gpu.stage(COUNT), &[out.storage()]);
    let info = vk::ComputePipelineCreateInfo::default()
        .stage(stage)
        .layout(program.layout);
    let infos = [info.flags(vk::PipelineCreateFlags::DISPATCH_BASE)];
    program.pipeline = gpu
        .create_compute_pipelines(vk::PipelineCache::null(), &infos, None)
        .unwrap()[0];
    gpu.run(|commands| {
        program.bind(gpu, commands);
        gpu.cmd_dispatch(commands, 0, 5, 5);
        gpu.cmd_dispatch(commands, 1, 1, 1);
        gpu.cmd_update_buffer(
            commands,
            groups.handle,
            4,
            bytemuck::bytes_of(&[3u32, 1, 1]),
        );
        gpu.barrier(commands);
        gpu.cmd_dispatch_indirect(commands, groups.handle, 4);
        gpu.cmd_dispatch_base(commands, 1, 1, 0, 2, 1, 1);
    });
    gpu.destroy_pipeline(program.pipeline, None);
    assert_eq!(out.get::<u32>(), [32, 24, 24, 0, 0, 16, 16, 0]);
}

unsafe fn secondaries_and_reuse(gpu: &Gpu) {
    let out = gpu.zeros(4);
    let program = gpu.program(gpu.stage(COUNT), &[out.storage()]);
    let secondary = gpu.record(Some(Default::default()), |commands| {
        program.bind(gpu, commands);
        gpu.cmd_dispatch(commands, 1, 1, 1);
    });
    let primary = gpu.record(None, |commands| {
        gpu.cmd_execute_commands(commands, &[secondary; 3])
    });
    gpu.submit(primary);
    gpu.submit(primary);
    gpu.reset_command_buffer(primary, Default::default())
        .unwrap();
    gpu.begin_command_buffer(primary, &Default::default())
        .unwrap();
    gpu.cmd_execute_commands(primary, &[secondary]);
    gpu.end_command_buffer(primary).unwrap();
    gpu.submit(primary);
    assert_eq!(out.get::<u32>(), [7 * 8]);
}

unsafe fn buffer_transfers(gpu: &Gpu) {
    let a = gpu.buffer(b"0123456789abcdefgh");
    let b = gpu.buffer(b"........");
    let copy = |src_offset, dst_offset, size| vk::BufferCopy {
        src_offset,
        dst_offset,
        size,
    };
    gpu.run(|commands| {
        gpu.cmd_fill_buffer(
            commands,
            a.handle,
            8,
            vk::WHOLE_SIZE,
            u32::from_ne_bytes(*b"wxyz"),
        );
        gpu.cmd_update_buffer(commands, a.handle, 4, b"UUUU");
        gpu.barrier(commands);
        gpu.cmd_copy_buffer(
            commands,
            a.handle,
            b.handle,
            &[copy(3, 1, 2), copy(15, 5, 3)],
        );
        gpu.cmd_copy_buffer(commands, a.handle, a.handle, &[copy(0, 9, 2)]);
    });
    assert_eq!(
        (&*a.get::<u8>(), &*b.get::<u8>()),
        (&b"0123UUUUw01zwxyzgh"[..], &b".3U..zgh"[..])
    );
}

unsafe fn buffers_that_share_memory(gpu: &Gpu) {
    let whole = gpu.zeros(256);
    let inner = gpu.unbound(16);
    assert_eq!(
        whole.get::<u8>().as_ptr().addr() % gpu.limits.min_memory_map_alignment,
        0
    );
    gpu.bind_buffer_memory2(&[vk::BindBufferMemoryInfo::default()
        .buffer(inner)
        .memory(whole.memory)
        .memory_offset(64)])
        .unwrap();
    whole.get::<u32>()[17] = 5;
    let range = vk::MappedMemoryRange::default()
        .memory(whole.memory)
        .offset(68)
        .size(gpu.limits.non_coherent_atom_size);
    gpu.flush_mapped_memory_ranges(&[range]).unwrap();
    let views = [whole.info().buffer(inner), whole.info().offset(64)];
    let glsl = "layout(binding = 1) buffer B { uint v[]; } b[2]; void main() { o[0] = b[0].v[1]; b[1].v[40] = b[0].v.length(); }";
    assert_eq!(
        gpu.compute::<u32>(
            glsl,
            &[Binding::buffers(vk::DescriptorType::STORAGE_BUFFER, &views)],
            1
        ),
        [5]
    );
    assert_eq!(whole.get::<u32>()[56], 4);
}

unsafe fn several_threads(gpu: &Gpu) {
    let work = |index: u32| {
        let out = gpu.zeros(16);
        let queue = gpu.get_device_queue(0, index);
        for _ in 0..10 {
            let program = gpu.program(gpu.stage(COUNT), &[out.storage()]);
            let commands = [gpu.record(None, |commands| {
                program.bind(gpu, commands);
                gpu.cmd_dispatch(commands, index + 1, 1, 1);
                gpu.barrier(commands);
            })];
            gpu.queue_submit(
                queue,
                &[vk::SubmitInfo::default().command_buffers(&commands)],
                vk::Fence::null(),
            )
            .unwrap();
        }
        gpu.queue_wait_idle(queue).unwrap();
        assert_eq!(out.get::<u32>()[index as usize], 80 * (index + 1));
    };
    std::thread::scope(|scope| (0..4).for_each(|index| _ = scope.spawn(move || work(index))));
}

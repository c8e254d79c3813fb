//! Command buffers, dispatches and transfers between buffers.

use ash::vk::{self, DescriptorType};

use crate::case::Case;
use crate::gpu::{Binding, Gpu};

pub const CASES: &[Case] = &[
    Case::new("direct_indirect_and_based_dispatches", dispatches),
    Case::new("secondaries_and_reuse", secondaries_and_reuse),
    Case::new("buffer_transfers", buffer_transfers)
        .with_limits("optimal_buffer_copy_offset_alignment"),
    Case::new("buffers_that_share_memory", buffers_that_share_memory)
        .with_limits("min_memory_map_alignment non_coherent_atom_size"),
    Case::new("recording_and_running_on_several_threads", several_threads)
        .with_limits("discrete_queue_priorities"),
];

/// Adds 8 times the dispatch's width to a word for each workgroup, in rows of four.
const COUNT: &str = "layout(local_size_x = 8) in; layout(binding = 0) buffer Out { uint o[]; };
    void main() { atomicAdd(o[gl_WorkGroupID.x + 4 * gl_WorkGroupID.y], gl_NumWorkGroups.x); }";

unsafe fn dispatches(gpu: &Gpu) {
    let out = gpu.zeros(32);
    let groups = gpu.buffer(&[9u32, 0, 0, 0]);
    let program = gpu.program(gpu.stage(COUNT), &[out.storage()]);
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
    assert_eq!(out.get::<u32>(), [32, 24, 24, 0, 0, 16, 16, 0]);
}

unsafe fn secondaries_and_reuse(gpu: &Gpu) {
    let out = gpu.zeros(4);
    let program = gpu.program(gpu.stage(COUNT), &[out.storage()]);
    let secondary = gpu.begin(Some(Default::default()));
    program.bind(gpu, secondary);
    gpu.cmd_dispatch(secondary, 1, 1, 1);
    gpu.end_command_buffer(secondary).unwrap();

    let primary = gpu.record(|commands| gpu.cmd_execute_commands(commands, &[secondary; 3]));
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
    let first = gpu.buffer(b"0123456789abcdefgh");
    let second = gpu.buffer(b"........");
    let copy = |src_offset, dst_offset, size| vk::BufferCopy {
        src_offset,
        dst_offset,
        size,
    };
    let word = u32::from_ne_bytes(*b"wxyz");
    gpu.run(|commands| {
        gpu.cmd_fill_buffer(commands, first.handle, 8, vk::WHOLE_SIZE, word);
        gpu.cmd_update_buffer(commands, first.handle, 4, b"UUUU");
        gpu.barrier(commands);
        let regions = [copy(3, 1, 2), copy(15, 5, 3)];
        gpu.cmd_copy_buffer(commands, first.handle, second.handle, &regions);
        gpu.cmd_copy_buffer(commands, first.handle, first.handle, &[copy(0, 9, 2)]);
    });
    assert_eq!(first.get::<u8>(), b"0123UUUUw01zwxyzgh");
    assert_eq!(second.get::<u8>(), b".3U..zgh");
}

unsafe fn buffers_that_share_memory(gpu: &Gpu) {
    let whole = gpu.zeros(256);
    let mapping = whole.get::<u8>().as_ptr();
    assert_eq!(mapping.addr() % gpu.limits.min_memory_map_alignment, 0);
    let inner = gpu.unbound_buffer(16);
    let info = vk::BindBufferMemoryInfo::default()
        .buffer(inner)
        .memory(whole.memory)
        .memory_offset(64);
    gpu.bind_buffer_memory2(&[info]).unwrap();

    whole.get::<u32>()[17] = 5;
    let range = vk::MappedMemoryRange::default()
        .memory(whole.memory)
        .offset(68)
        .size(gpu.limits.non_coherent_atom_size);
    gpu.flush_mapped_memory_ranges(&[range]).unwrap();
    let views = [whole.info().buffer(inner), whole.info().offset(64)];
    let views = Binding::buffers(DescriptorType::STORAGE_BUFFER, &views);
    let glsl = "layout(binding = 1) buffer B { uint v[]; } b[2];
        void main() { o[0] = b[0].v[1]; b[1].v[40] = b[0].v.length(); }";
    assert_eq!(gpu.compute::<u32>(glsl, &[views], 1), [5]);
    assert_eq!(whole.get::<u32>()[56], 4);
}

unsafe fn several_threads(gpu: &Gpu) {
    let work = |index: u32| {
        let out = gpu.zeros(16);
        let queue = gpu.get_device_queue(0, index);
        for _ in 0..10 {
            let program = gpu.program(gpu.stage(COUNT), &[out.storage()]);
            let commands = gpu.record(|commands| {
                program.bind(gpu, commands);
                gpu.cmd_dispatch(commands, index + 1, 1, 1);
                gpu.barrier(commands);
            });
            gpu.submit_to(queue, commands).unwrap();
        }
        gpu.queue_wait_idle(queue).unwrap();
        assert_eq!(out.get::<u32>()[index as usize], 80 * (index + 1));
    };
    std::thread::scope(|scope| {
        for index in 0..4 {
            scope.spawn(move || work(index));
        }
    });
}

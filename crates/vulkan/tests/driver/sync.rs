//! Fences, events, semaphores and timestamps. None of these needs a shader.

use std::slice;
use std::time::Duration;

use ash::khr::synchronization2;
use ash::vk::{self, PipelineStageFlags as Stages, QueryResultFlags};

use crate::case::Case;
use crate::gpu::{GENERAL, Gpu, image_2d, make};

pub const CASES: &[Case] = &[
    Case::new("timelines_and_fences", timelines_and_fences).with_features("timeline_semaphore"),
    Case::new("binary_semaphores_and_events", binary_semaphores_and_events)
        .with_features("synchronization2"),
    Case::new("barriers_of_both_versions", barriers),
    Case::new(
        "a_binary_semaphore_serves_its_waits_in_order",
        waits_in_order,
    ),
    Case::new("timestamps", timestamps)
        .with_features("host_query_reset")
        .with_limits("timestamp_compute_and_graphics timestamp_period"),
    Case::new("what_the_device_lacks_is_refused", refusals),
];

/// A buffer that takes a while to fill.
const LARGE: u64 = 8 << 20;

unsafe fn timeline(gpu: &Gpu, value: u64) -> vk::Semaphore {
    let mut timeline = vk::SemaphoreTypeCreateInfo::default()
        .semaphore_type(vk::SemaphoreType::TIMELINE)
        .initial_value(value);
    let info = vk::SemaphoreCreateInfo::default().push_next(&mut timeline);
    make!(gpu, create_semaphore, destroy_semaphore, info)
}

unsafe fn binary_semaphore(gpu: &Gpu) -> vk::Semaphore {
    make!(gpu, create_semaphore, destroy_semaphore, Default::default())
}

unsafe fn fence(gpu: &Gpu, flags: vk::FenceCreateFlags) -> vk::Fence {
    let info = vk::FenceCreateInfo::default().flags(flags);
    make!(gpu, create_fence, destroy_fence, info)
}

unsafe fn event(gpu: &Gpu) -> vk::Event {
    make!(gpu, create_event, destroy_event, Default::default())
}

unsafe fn timelines_and_fences(gpu: &Gpu) {
    let semaphore = timeline(gpu, 3);
    let out = gpu.zeros(4);
    let done = fence(gpu, vk::FenceCreateFlags::empty());
    let signalled = fence(gpu, vk::FenceCreateFlags::SIGNALED);
    let commands = gpu.record(|commands| gpu.cmd_fill_buffer(commands, out.handle, 0, 4, 9));
    let mut values = vk::TimelineSemaphoreSubmitInfo::default()
        .wait_semaphore_values(&[5])
        .signal_semaphore_values(&[1 << 40]);
    let batch = vk::SubmitInfo::default()
        .wait_semaphores(slice::from_ref(&semaphore))
        .wait_dst_stage_mask(&[Stages::ALL_COMMANDS])
        .command_buffers(slice::from_ref(&commands))
        .signal_semaphores(slice::from_ref(&semaphore))
        .push_next(&mut values);
    gpu.queue_submit(gpu.queue, &[batch], done).unwrap();

    // The batch waits for the host.
    let fences = [done, signalled];
    assert_eq!(
        gpu.wait_for_fences(&fences, true, 1_000_000),
        Err(vk::Result::TIMEOUT)
    );
    assert_eq!(gpu.wait_for_fences(&fences, false, 0), Ok(()));
    assert!((0..20).all(|_| gpu.get_fence_status(done) == Ok(false)));
    assert_eq!(gpu.get_semaphore_counter_value(semaphore), Ok(3));
    assert_eq!(out.get::<u32>(), [0]);

    let signal = vk::SemaphoreSignalInfo::default()
        .semaphore(semaphore)
        .value(5);
    gpu.signal_semaphore(&signal).unwrap();
    let never_and_soon = [timeline(gpu, 0), semaphore];
    let wait = vk::SemaphoreWaitInfo::default()
        .semaphores(&never_and_soon)
        .values(&[1, 6]);
    gpu.wait_semaphores(&wait.flags(vk::SemaphoreWaitFlags::ANY), u64::MAX)
        .unwrap();
    assert_eq!(gpu.wait_semaphores(&wait, 0), Err(vk::Result::TIMEOUT));
    while !gpu.get_fence_status(done).unwrap() {}
    assert_eq!(gpu.get_semaphore_counter_value(semaphore), Ok(1 << 40));
    assert_eq!(out.get::<u32>(), [9]);
    gpu.reset_fences(&[done]).unwrap();
    assert_eq!(gpu.get_fence_status(done), Ok(false));
}

/// One queue fills a buffer, and another copies its last word.
unsafe fn binary_semaphores_and_events(gpu: &Gpu) {
    let sync2 = synchronization2::Device::new(&gpu.instance, gpu);
    let link = [vk::SemaphoreSubmitInfo::default()
        .semaphore(binary_semaphore(gpu))
        .stage_mask(vk::PipelineStageFlags2::ALL_COMMANDS)];
    let copied = event(gpu);
    let set_by_host = event(gpu);
    gpu.set_event(set_by_host).unwrap();
    let large = gpu.zeros(LARGE);
    let out = gpu.zeros(4);
    let last_word = vk::BufferCopy::default().src_offset(LARGE - 4).size(4);
    for round in 1..=3 {
        let fill =
            gpu.record(|commands| gpu.cmd_fill_buffer(commands, large.handle, 0, LARGE, round));
        let copy = gpu.record(|commands| {
            gpu.cmd_wait_events(
                commands,
                &[set_by_host],
                Stages::HOST,
                Stages::TRANSFER,
                &[],
                &[],
                &[],
            );
            gpu.cmd_copy_buffer(commands, large.handle, out.handle, &[last_word]);
            sync2.cmd_set_event2(commands, copied, &Default::default());
        });
        let fill = [vk::CommandBufferSubmitInfo::default().command_buffer(fill)];
        let copy = [vk::CommandBufferSubmitInfo::default().command_buffer(copy)];
        let first = vk::SubmitInfo2::default()
            .command_buffer_infos(&fill)
            .signal_semaphore_infos(&link);
        let second = vk::SubmitInfo2::default()
            .wait_semaphore_infos(&link)
            .command_buffer_infos(&copy);

        assert_eq!(gpu.get_event_status(copied), Ok(false));
        for (queue, batch) in [(0, first), (1, second)] {
            let queue = gpu.get_device_queue(0, queue);
            sync2
                .queue_submit2(queue, &[batch], vk::Fence::null())
                .unwrap();
        }
        gpu.device_wait_idle().unwrap();
        assert_eq!(gpu.get_event_status(copied), Ok(true));
        assert_eq!(out.get::<u32>(), [round]);
        gpu.run(|commands| gpu.cmd_reset_event(commands, copied, Stages::TRANSFER));
    }
}

/// A word goes from a buffer through an image and back, past each kind of barrier.
unsafe fn barriers(gpu: &Gpu) {
    let sync2 = synchronization2::Device::new(&gpu.instance, gpu);
    let buffer = gpu.zeros(8);
    let image = gpu.image(image_2d(vk::Format::R32_UINT, [1, 1]));
    let uploaded = event(gpu);
    let readable = vk::ImageLayout::TRANSFER_SRC_OPTIMAL;
    let after_fill = vk::BufferMemoryBarrier::default()
        .src_access_mask(vk::AccessFlags::TRANSFER_WRITE)
        .dst_access_mask(vk::AccessFlags::TRANSFER_READ)
        .buffer(buffer.handle)
        .size(vk::WHOLE_SIZE);
    let after_upload = [vk::ImageMemoryBarrier2::default()
        .src_stage_mask(vk::PipelineStageFlags2::COPY)
        .src_access_mask(vk::AccessFlags2::TRANSFER_WRITE)
        .dst_stage_mask(vk::PipelineStageFlags2::COPY)
        .dst_access_mask(vk::AccessFlags2::TRANSFER_READ)
        .old_layout(GENERAL)
        .new_layout(readable)
        .image(image.handle)
        .subresource_range(image.range())];
    let after_upload = vk::DependencyInfo::default().image_memory_barriers(&after_upload);
    let after_download = [vk::BufferMemoryBarrier2::default()
        .src_stage_mask(vk::PipelineStageFlags2::COPY)
        .src_access_mask(vk::AccessFlags2::TRANSFER_WRITE)
        .dst_stage_mask(vk::PipelineStageFlags2::HOST)
        .dst_access_mask(vk::AccessFlags2::HOST_READ)
        .buffer(buffer.handle)
        .offset(4)
        .size(4)];
    let after_download = vk::DependencyInfo::default().buffer_memory_barriers(&after_download);
    let transfer = Stages::TRANSFER;
    let flags = vk::DependencyFlags::empty();
    let first_word = [image.region(0)];
    let second_word = [image.region(0).buffer_offset(4)];
    gpu.run(|commands| {
        gpu.cmd_fill_buffer(commands, buffer.handle, 0, 4, 7);
        gpu.cmd_pipeline_barrier(commands, transfer, transfer, flags, &[], &[after_fill], &[]);
        gpu.cmd_copy_buffer_to_image(commands, buffer.handle, image.handle, GENERAL, &first_word);
        sync2.cmd_set_event2(commands, uploaded, &after_upload);
        sync2.cmd_wait_events2(commands, &[uploaded], &[after_upload]);
        gpu.cmd_copy_image_to_buffer(
            commands,
            image.handle,
            readable,
            buffer.handle,
            &second_word,
        );
        sync2.cmd_pipeline_barrier2(commands, &after_download);
    });
    assert_eq!(buffer.get::<u32>(), [7, 7]);
}

/// The second signal and wait are submitted while the first wait's queue is still busy.
unsafe fn waits_in_order(gpu: &Gpu) {
    let shared = binary_semaphore(gpu);
    let relay = binary_semaphore(gpu);
    let large = gpu.zeros(LARGE);
    let source = gpu.zeros(4);
    let out = gpu.zeros(4);
    let submit = |queue, waits: &[_], commands: &[_], signals: &[_]| {
        let stages = vec![Stages::ALL_COMMANDS; waits.len()];
        let batch = vk::SubmitInfo::default()
            .wait_semaphores(waits)
            .wait_dst_stage_mask(&stages)
            .command_buffers(commands)
            .signal_semaphores(signals);
        let queue = gpu.get_device_queue(0, queue);
        gpu.queue_submit(queue, &[batch], vk::Fence::null())
            .unwrap();
    };
    let word = [vk::BufferCopy::default().size(4)];
    let busy = gpu.record(|commands| gpu.cmd_fill_buffer(commands, large.handle, 0, LARGE, 1));
    let fill = gpu.record(|commands| gpu.cmd_fill_buffer(commands, source.handle, 0, 4, 7));
    let copy =
        gpu.record(|commands| gpu.cmd_copy_buffer(commands, source.handle, out.handle, &word));
    submit(0, &[], &[], &[shared]);
    submit(1, &[], &[busy; 4], &[]);
    submit(1, &[shared], &[], &[relay]);
    submit(0, &[relay], &[fill], &[shared]);
    submit(2, &[shared], &[copy], &[]);
    gpu.device_wait_idle().unwrap();
    assert_eq!(out.get::<u32>(), [7]);
}

unsafe fn timestamps(gpu: &Gpu) {
    let pool = gpu.query_pool(vk::QueryType::TIMESTAMP, 3);
    let copied = gpu.zeros(16);
    let pause = Duration::from_millis(2);
    gpu.reset_query_pool(pool, 0, 3);
    gpu.run(|commands| gpu.cmd_write_timestamp(commands, Stages::TOP_OF_PIPE, pool, 0));
    std::thread::sleep(pause);
    gpu.run(|commands| {
        let flags = QueryResultFlags::TYPE_64 | QueryResultFlags::WAIT;
        gpu.cmd_write_timestamp(commands, Stages::BOTTOM_OF_PIPE, pool, 1);
        gpu.cmd_copy_query_pool_results(commands, pool, 0, 2, copied.handle, 0, 8, flags);
    });
    let [first, second] = copied.get::<[u64; 2]>()[0];
    let nanoseconds = (second - first) as f64 * f64::from(gpu.limits.timestamp_period);
    assert!(nanoseconds >= pause.as_nanos() as f64);

    // The third query was never written, so its result stays as it was.
    let mut results = [[7u64; 2]; 3];
    let flags = QueryResultFlags::TYPE_64 | QueryResultFlags::WITH_AVAILABILITY;
    let status = gpu.get_query_pool_results(pool, 0, &mut results, flags);
    assert_eq!(status, Err(vk::Result::NOT_READY));
    assert_eq!(results, [[first, 1], [second, 1], [7, 0]]);
}

unsafe fn refusals(gpu: &Gpu) {
    use vk::{Format, ImageUsageFlags as Usage};
    for (format, usage) in [
        (Format::BC1_RGB_UNORM_BLOCK, Usage::SAMPLED),
        (Format::R8G8B8A8_SRGB, Usage::STORAGE),
        (Format::D32_SFLOAT, Usage::COLOR_ATTACHMENT),
    ] {
        let found = gpu.instance.get_physical_device_image_format_properties(
            gpu.physical,
            format,
            vk::ImageType::TYPE_2D,
            vk::ImageTiling::OPTIMAL,
            usage,
            vk::ImageCreateFlags::empty(),
        );
        assert_eq!(found.err(), Some(vk::Result::ERROR_FORMAT_NOT_SUPPORTED));
    }
    let driver = gpu.properties::<vk::PhysicalDeviceDriverProperties<'_>>();
    assert_eq!(driver.driver_name_as_c_str(), Ok(c"spirula"));
    assert_eq!(driver.conformance_version.major, 0);
}

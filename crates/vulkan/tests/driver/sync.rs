//! Fences, events, semaphores and timestamps. None of these needs a shader.

use ash::vk::{self, PipelineStageFlags as Stages, QueryResultFlags as Results};

use crate::gpu::Gpu;
use crate::{Case, make};

pub const CASES: &[Case] = &[
    (
        "timelines_and_fences",
        "timeline_semaphore",
        timelines_and_fences,
    ),
    (
        "binary_semaphores_and_events",
        "synchronization2",
        binary_semaphores_and_events,
    ),
    (
        "a_binary_semaphore_serves_its_waits_in_order",
        "",
        waits_in_order,
    ),
    (
        "timestamps",
        "timestamp_compute_and_graphics timestamp_period host_query_reset",
        timestamps,
    ),
    ("what_the_device_lacks_is_refused", "", refusals),
];

unsafe fn timeline(gpu: &Gpu, value: u64) -> vk::Semaphore {
    let mut kind = vk::SemaphoreTypeCreateInfo::default()
        .semaphore_type(vk::SemaphoreType::TIMELINE)
        .initial_value(value);
    make!(
        gpu,
        create_semaphore,
        destroy_semaphore,
        vk::SemaphoreCreateInfo::default().push_next(&mut kind)
    )
}

unsafe fn timelines_and_fences(gpu: &Gpu) {
    let semaphores = [timeline(gpu, 3)];
    let other = timeline(gpu, 0);
    let out = gpu.zeros(4);
    let [fence, signalled] = [
        vk::FenceCreateFlags::empty(),
        vk::FenceCreateFlags::SIGNALED,
    ]
    .map(|flags| {
        make!(
            gpu,
            create_fence,
            destroy_fence,
            vk::FenceCreateInfo::default().flags(flags)
        )
    });
    let commands = [gpu.record(None, |commands| {
        gpu.cmd_fill_buffer(commands, out.handle, 0, 4, 9)
    })];
    let mut values = vk::TimelineSemaphoreSubmitInfo::default()
        .wait_semaphore_values(&[5])
        .signal_semaphore_values(&[1 << 40]);
    let info = vk::SubmitInfo::default()
        .command_buffers(&commands)
        .wait_semaphores(&semaphores)
        .signal_semaphores(&semaphores);
    gpu.queue_submit(
        gpu.queue,
        &[info
            .wait_dst_stage_mask(&[Stages::ALL_COMMANDS])
            .push_next(&mut values)],
        fence,
    )
    .unwrap();

    assert_eq!(
        gpu.wait_for_fences(&[fence, signalled], true, 1_000_000),
        Err(vk::Result::TIMEOUT)
    );
    assert_eq!(gpu.wait_for_fences(&[fence, signalled], false, 0), Ok(()));
    assert!((0..20).all(|_| gpu.get_fence_status(fence) == Ok(false)));
    assert_eq!(
        (
            gpu.get_semaphore_counter_value(semaphores[0]),
            out.get::<u32>()[0]
        ),
        (Ok(3), 0)
    );
    gpu.signal_semaphore(
        &vk::SemaphoreSignalInfo::default()
            .semaphore(semaphores[0])
            .value(5),
    )
    .unwrap();
    let both = [other, semaphores[0]];
    let wait = vk::SemaphoreWaitInfo::default()
        .semaphores(&both)
        .values(&[1, 6]);
    gpu.wait_semaphores(&wait.flags(vk::SemaphoreWaitFlags::ANY), u64::MAX)
        .unwrap();
    assert_eq!(gpu.wait_semaphores(&wait, 0), Err(vk::Result::TIMEOUT));
    while !gpu.get_fence_status(fence).unwrap() {}
    assert_eq!(
        (
            gpu.get_semaphore_counter_value(semaphores[0]),
            out.get::<u32>()[0]
        ),
        (Ok(1 << 40), 9)
    );
    gpu.reset_fences(&[fence]).unwrap();
    assert_eq!(gpu.get_fence_status(fence), Ok(false));
}

unsafe fn binary_semaphores_and_events(gpu: &Gpu) {
    let second = ash::khr::synchronization2::Device::new(&gpu.instance, gpu);
    let semaphore = make!(
        gpu,
        create_semaphore,
        destroy_semaphore,
        vk::SemaphoreCreateInfo::default()
    );
    let [event, host] = [(); 2].map(|()| {
        make!(
            gpu,
            create_event,
            destroy_event,
            vk::EventCreateInfo::default()
        )
    });
    let large = gpu.zeros(8 << 20);
    let out = gpu.zeros(4);
    gpu.set_event(host).unwrap();
    for round in 1..=3 {
        let fill = gpu.record(None, |commands| {
            gpu.cmd_fill_buffer(commands, large.handle, 0, large.size, round)
        });
        let copy = gpu.record(None, |commands| {
            gpu.cmd_wait_events(
                commands,
                &[host],
                Stages::HOST,
                Stages::TRANSFER,
                &[],
                &[],
                &[],
            );
            let region = vk::BufferCopy {
                src_offset: large.size - 4,
                dst_offset: 0,
                size: 4,
            };
            gpu.cmd_copy_buffer(commands, large.handle, out.handle, &[region]);
            second.cmd_set_event2(commands, event, &Default::default());
        });
        let link = [vk::SemaphoreSubmitInfo::default()
            .semaphore(semaphore)
            .stage_mask(vk::PipelineStageFlags2::ALL_COMMANDS)];
        let [fill, copy] =
            [fill, copy].map(|it| [vk::CommandBufferSubmitInfo::default().command_buffer(it)]);
        let signal = vk::SubmitInfo2::default()
            .command_buffer_infos(&fill)
            .signal_semaphore_infos(&link);
        let wait = vk::SubmitInfo2::default()
            .command_buffer_infos(&copy)
            .wait_semaphore_infos(&link);
        assert_eq!(gpu.get_event_status(event), Ok(false));
        second
            .queue_submit2(gpu.queue, &[signal], vk::Fence::null())
            .unwrap();
        second
            .queue_submit2(gpu.get_device_queue(0, 1), &[wait], vk::Fence::null())
            .unwrap();
        gpu.device_wait_idle().unwrap();
        assert_eq!(
            (gpu.get_event_status(event), out.get::<u32>()[0]),
            (Ok(true), round)
        );
        gpu.run(|commands| gpu.cmd_reset_event(commands, event, Stages::TRANSFER));
    }
}

/// The second signal and wait are submitted while the first wait's queue is still busy.
unsafe fn waits_in_order(gpu: &Gpu) {
    let [shared, relay] =
        [(); 2].map(|()| make!(gpu, create_semaphore, destroy_semaphore, Default::default()));
    let large = gpu.zeros(8 << 20);
    let source = gpu.zeros(4);
    let out = gpu.zeros(4);
    let submit = |queue,
                  waits: &[vk::Semaphore],
                  commands: &[vk::CommandBuffer],
                  signals: &[vk::Semaphore]| {
        let info = vk::SubmitInfo::default()
            .wait_semaphores(waits)
            .command_buffers(commands)
            .signal_semaphores(signals);
        let info = info.wait_dst_stage_mask(&[Stages::ALL_COMMANDS][..waits.len()]);
        gpu.queue_submit(gpu.get_device_queue(0, queue), &[info], vk::Fence::null())
            .unwrap();
    };
    let busy = gpu.record(None, |commands| {
        gpu.cmd_fill_buffer(commands, large.handle, 0, large.size, 1)
    });
    let fill = gpu.record(None, |commands| {
        gpu.cmd_fill_buffer(commands, source.handle, 0, 4, 7)
    });
    let region = [vk::BufferCopy::default().size(4)];
    let copy = gpu.record(None, |commands| {
        gpu.cmd_copy_buffer(commands, source.handle, out.handle, &region)
    });
    submit(0, &[], &[], &[shared]);
    submit(1, &[], &[busy; 4], &[]);
    submit(1, &[shared], &[], &[relay]);
    submit(0, &[relay], &[fill], &[shared]);
    submit(2, &[shared], &[copy], &[]);
    gpu.device_wait_idle().unwrap();
    assert_eq!(out.get::<u32>(), [7]);
}

unsafe fn timestamps(gpu: &Gpu) {
    let info = vk::QueryPoolCreateInfo::default()
        .query_type(vk::QueryType::TIMESTAMP)
        .query_count(3);
    let pool = make!(gpu, create_query_pool, destroy_query_pool, info);
    let copied = gpu.zeros(16);
    let pause = 2_000_000;
    gpu.reset_query_pool(pool, 0, 3);
    gpu.run(|commands| gpu.cmd_write_timestamp(commands, Stages::TOP_OF_PIPE, pool, 0));
    std::thread::sleep(std::time::Duration::from_nanos(pause));
    gpu.run(|commands| {
        gpu.cmd_write_timestamp(commands, Stages::BOTTOM_OF_PIPE, pool, 1);
        gpu.cmd_copy_query_pool_results(
            commands,
            pool,
            0,
            2,
            copied.handle,
            0,
            8,
            Results::TYPE_64 | Results::WAIT,
        );
    });
    let mut results = [[7u64; 2]; 3];
    let status = gpu.get_query_pool_results(
        pool,
        0,
        &mut results,
        Results::TYPE_64 | Results::WITH_AVAILABILITY,
    );
    let [first, second] = [0, 1].map(|n| copied.get::<u64>()[n]);
    assert_eq!(
        (status, results),
        (
            Err(vk::Result::NOT_READY),
            [[first, 1], [second, 1], [7, 0]]
        )
    );
    assert!((second - first) as f64 * f64::from(gpu.limits.timestamp_period) >= pause as f64);
}

unsafe fn refusals(gpu: &Gpu) {
    let kind = vk::ImageType::TYPE_2D;
    let tiling = vk::ImageTiling::OPTIMAL;
    for (format, usage) in [
        (
            vk::Format::BC1_RGB_UNORM_BLOCK,
            vk::ImageUsageFlags::SAMPLED,
        ),
        (vk::Format::R8G8B8A8_SRGB, vk::ImageUsageFlags::STORAGE),
        (
            vk::Format::D32_SFLOAT,
            vk::ImageUsageFlags::COLOR_ATTACHMENT,
        ),
    ] {
        let flags = Default::default();
        let found = gpu.instance.get_physical_device_image_format_properties(
            gpu.physical,
            format,
            kind,
            tiling,
            usage,
            flags,
        );
        assert_eq!(found.err(), Some(vk::Result::ERROR_FORMAT_NOT_SUPPORTED));
    }
    let driver = gpu.properties::<vk::PhysicalDeviceDriverProperties<'_>>();
    assert_eq!(
        (
            driver.driver_name_as_c_str(),
            driver.conformance_version.major
        ),
        (Ok(c"spirula"), 0)
    );
}

//! Runs a job on a Vulkan 1.3 driver. The driver's library is opened directly, so no loader is needed.
//!
//! Every image stays in the general layout, and every submission is waited for.
#![allow(unsafe_code)]

mod memory;
mod pipeline;
mod session;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ash::vk;
use spirula_image::Format;

pub use session::Session;

const NEGOTIATE: &[u8] = b"vk_icdNegotiateLoaderICDInterfaceVersion";

/// The first device of a driver, with all of its core features on. It lasts as long as the process.
pub struct Peer {
    instance: ash::Instance,
    physical: vk::PhysicalDevice,
    device: ash::Device,
}

impl Peer {
    /// Opens the driver that a manifest names.
    pub fn open(manifest: &Path) -> Result<Self> {
        let text = std::fs::read(manifest).with_context(|| manifest.display().to_string())?;
        let json: serde_json::Value = serde_json::from_slice(&text)?;
        let name = json["ICD"]["library_path"]
            .as_str()
            .context("the manifest names no library")?;
        // A bare name is for the system to find.
        let path = if name.contains(['/', '\\']) {
            manifest.with_file_name("").join(name)
        } else {
            PathBuf::from(name)
        };
        // SAFETY: the library is a Vulkan driver and is never closed, and each call gets handles that earlier ones made.
        unsafe {
            let library = Box::leak(Box::new(libloading::Library::new(&path)?));
            // Without this, a driver may keep to Vulkan 1.0.
            let negotiate =
                library.get::<unsafe extern "system" fn(&mut u32) -> vk::Result>(NEGOTIATE)?;
            negotiate(&mut 5).result()?;
            let get_instance_proc_addr = *library.get(b"vk_icdGetInstanceProcAddr")?;
            let entry = ash::Entry::from_static_fn(ash::StaticFn {
                get_instance_proc_addr,
            });
            let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
            let instance = entry.create_instance(
                &vk::InstanceCreateInfo::default().application_info(&application),
                None,
            )?;
            let physical = *instance
                .enumerate_physical_devices()?
                .first()
                .context("the driver has no device")?;

            let mut of_1_2 =
                vk::PhysicalDeviceVulkan12Features::default().sampler_mirror_clamp_to_edge(true);
            let mut of_1_3 = vk::PhysicalDeviceVulkan13Features::default().dynamic_rendering(true);
            // Robust access would only slow the driver down.
            let features = instance
                .get_physical_device_features(physical)
                .robust_buffer_access(false);
            let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
            let info = vk::DeviceCreateInfo::default()
                .queue_create_infos(&queues)
                .enabled_features(&features);
            let device = instance.create_device(
                physical,
                &info.push_next(&mut of_1_2).push_next(&mut of_1_3),
                None,
            )?;
            Ok(Self {
                instance,
                physical,
                device,
            })
        }
    }

    /// What it can do with a format.
    pub fn format(&self, format: Format) -> vk::FormatProperties {
        // Later formats need extensions.
        if format.number() > 1000 {
            return vk::FormatProperties::default();
        }
        // SAFETY: the device is this instance's.
        unsafe {
            self.instance
                .get_physical_device_format_properties(self.physical, vk_format(format))
        }
    }

    /// Its core features.
    pub fn features(&self) -> vk::PhysicalDeviceFeatures {
        // SAFETY: as above.
        unsafe { self.instance.get_physical_device_features(self.physical) }
    }
}

fn vk_format(format: Format) -> vk::Format {
    vk::Format::from_raw(format.number() as i32)
}

type Undo<'p> = Box<dyn FnOnce() + 'p>;

/// Vulkan objects, which are destroyed with it from the last to the first.
struct Objects<'p> {
    peer: &'p Peer,
    undo: Vec<Undo<'p>>,
}

type Destroy<T> = unsafe fn(&ash::Device, T, Option<&vk::AllocationCallbacks<'_>>);

impl<'p> Objects<'p> {
    fn new(peer: &'p Peer) -> Self {
        Self {
            peer,
            undo: Vec::new(),
        }
    }

    fn own<T: Copy + 'p>(&mut self, object: T, destroy: Destroy<T>) -> T {
        let device = &self.peer.device;
        // SAFETY: the object is this device's, and the queue is idle between calls.
        self.undo
            .push(Box::new(move || unsafe { destroy(device, object, None) }));
        object
    }

    /// Records commands after all earlier work, runs them, and waits.
    fn submit(&self, record: impl FnOnce(&ash::Device, vk::CommandBuffer)) -> Result<()> {
        let device = &self.peer.device;
        let mut scratch = Objects::new(self.peer);
        let access = vk::AccessFlags::MEMORY_READ
            | vk::AccessFlags::MEMORY_WRITE
            | vk::AccessFlags::HOST_READ;
        let barrier = vk::MemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
            .dst_access_mask(access);
        let all = vk::PipelineStageFlags::ALL_COMMANDS;
        let host = vk::PipelineStageFlags::HOST;
        // SAFETY: the handles are this device's, and the queue is idle before the pool goes.
        unsafe {
            let pool = scratch.own(
                device.create_command_pool(&Default::default(), None)?,
                ash::Device::destroy_command_pool,
            );
            let one = vk::CommandBufferAllocateInfo::default()
                .command_pool(pool)
                .command_buffer_count(1);
            let commands = device.allocate_command_buffers(&one)?;
            let queue = device.get_device_queue(0, 0);
            device.begin_command_buffer(commands[0], &Default::default())?;
            record(device, commands[0]);
            device.cmd_pipeline_barrier(
                commands[0],
                all,
                all | host,
                Default::default(),
                &[barrier],
                &[],
                &[],
            );
            device.end_command_buffer(commands[0])?;
            device.queue_submit(
                queue,
                &[vk::SubmitInfo::default().command_buffers(&commands)],
                vk::Fence::null(),
            )?;
            Ok(device.queue_wait_idle(queue)?)
        }
    }
}

impl Drop for Objects<'_> {
    fn drop(&mut self) {
        self.undo.drain(..).rev().for_each(|undo| undo());
    }
}

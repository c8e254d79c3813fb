//! Runs a kernel on the first device that the Vulkan loader offers. Nothing is freed, since the process ends after one.
#![allow(unsafe_code)]

use anyhow::{Context, Result};
use ash::vk;

use crate::measure::Device;

pub struct Vulkan {
    _loader: ash::Entry,
    device: ash::Device,
    buffers: Vec<&'static mut [u8]>,
    set: vk::DescriptorSet,
    layout: vk::PipelineLayout,
    pipeline: vk::Pipeline,
    commands: vk::CommandBuffer,
}

impl Vulkan {
    pub fn new(sizes: &[usize]) -> Result<Self> {
        const STORAGE: vk::DescriptorType = vk::DescriptorType::STORAGE_BUFFER;
        // SAFETY: each call gets handles that earlier calls made, and each mapping has its buffer's size and is never undone.
        unsafe {
            let loader = ash::Entry::load()?;
            let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_1);
            let instance = loader.create_instance(
                &vk::InstanceCreateInfo::default().application_info(&application),
                None,
            )?;
            let physical = *instance
                .enumerate_physical_devices()?
                .first()
                .context("there is no Vulkan device")?;
            let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
            let device = instance.create_device(
                physical,
                &vk::DeviceCreateInfo::default().queue_create_infos(&queues),
                None,
            )?;

            let slot = vk::DescriptorSetLayoutBinding::default()
                .descriptor_type(STORAGE)
                .descriptor_count(1);
            let slots: Vec<_> = (0..sizes.len() as u32)
                .map(|n| slot.binding(n).stage_flags(vk::ShaderStageFlags::COMPUTE))
                .collect();
            let sets = [device.create_descriptor_set_layout(
                &vk::DescriptorSetLayoutCreateInfo::default().bindings(&slots),
                None,
            )?];
            let layout = device.create_pipeline_layout(
                &vk::PipelineLayoutCreateInfo::default().set_layouts(&sets),
                None,
            )?;
            let counts = [vk::DescriptorPoolSize {
                ty: STORAGE,
                descriptor_count: sizes.len() as u32,
            }];
            let pool = device.create_descriptor_pool(
                &vk::DescriptorPoolCreateInfo::default()
                    .max_sets(1)
                    .pool_sizes(&counts),
                None,
            )?;
            let set = device.allocate_descriptor_sets(
                &vk::DescriptorSetAllocateInfo::default()
                    .descriptor_pool(pool)
                    .set_layouts(&sets),
            )?[0];

            let types = instance
                .get_physical_device_memory_properties(physical)
                .memory_types;
            let mappable =
                vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
            let mut buffers = Vec::new();
            for (binding, &size) in (0..).zip(sizes) {
                let info = vk::BufferCreateInfo::default()
                    .size(size as u64)
                    .usage(vk::BufferUsageFlags::STORAGE_BUFFER);
                let buffer = device.create_buffer(&info, None)?;
                let needs = device.get_buffer_memory_requirements(buffer);
                let suits = |&n: &u32| {
                    needs.memory_type_bits >> n & 1 == 1
                        && types[n as usize].property_flags.contains(mappable)
                };
                let ty = (0..types.len() as u32)
                    .find(suits)
                    .context("the device has no memory that can be mapped")?;
                let memory = device.allocate_memory(
                    &vk::MemoryAllocateInfo::default()
                        .allocation_size(needs.size)
                        .memory_type_index(ty),
                    None,
                )?;
                device.bind_buffer_memory(buffer, memory, 0)?;
                let start = device.map_memory(memory, 0, vk::WHOLE_SIZE, Default::default())?;
                buffers.push(std::slice::from_raw_parts_mut(start.cast(), size));
                let whole = [vk::DescriptorBufferInfo {
                    buffer,
                    offset: 0,
                    range: vk::WHOLE_SIZE,
                }];
                let write = vk::WriteDescriptorSet::default()
                    .dst_set(set)
                    .dst_binding(binding)
                    .descriptor_type(STORAGE);
                device.update_descriptor_sets(&[write.buffer_info(&whole)], &[]);
            }

            let reusable = vk::CommandPoolCreateInfo::default()
                .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER);
            let one = vk::CommandBufferAllocateInfo::default()
                .command_pool(device.create_command_pool(&reusable, None)?);
            let commands = device.allocate_command_buffers(&one.command_buffer_count(1))?[0];
            Ok(Self {
                _loader: loader,
                device,
                buffers,
                set,
                layout,
                pipeline: vk::Pipeline::null(),
                commands,
            })
        }
    }
}

impl Device for Vulkan {
    fn write(&mut self, binding: usize, offset: usize, bytes: &[u8]) -> Result<()> {
        self.buffers[binding][offset..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }

    fn read(&mut self, binding: usize) -> Vec<u8> {
        self.buffers[binding].to_vec()
    }

    fn compile(&mut self, module: &[u8]) -> Result<()> {
        let words = ash::util::read_spv(&mut std::io::Cursor::new(module))?;
        // SAFETY: the handles are this device's, and the module is glslang's.
        unsafe {
            let shader = self
                .device
                .create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&words), None)?;
            let stage = vk::PipelineShaderStageCreateInfo::default()
                .stage(vk::ShaderStageFlags::COMPUTE)
                .module(shader)
                .name(c"main");
            let info = vk::ComputePipelineCreateInfo::default()
                .stage(stage)
                .layout(self.layout);
            self.pipeline = self
                .device
                .create_compute_pipelines(vk::PipelineCache::null(), &[info], None)
                .map_err(|(_, error)| error)?[0];
        }
        Ok(())
    }

    fn dispatch(&mut self, [x, y, z]: [u32; 3]) -> Result<()> {
        let device = &self.device;
        let commands = self.commands;
        let compute = vk::PipelineBindPoint::COMPUTE;
        let to_host = vk::MemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::SHADER_WRITE)
            .dst_access_mask(vk::AccessFlags::HOST_READ);
        let shader = vk::PipelineStageFlags::COMPUTE_SHADER;
        let host = vk::PipelineStageFlags::HOST;
        // SAFETY: the handles are this device's, and the queue is idle before the buffers are touched again.
        unsafe {
            device.begin_command_buffer(commands, &Default::default())?;
            device.cmd_bind_pipeline(commands, compute, self.pipeline);
            device.cmd_bind_descriptor_sets(commands, compute, self.layout, 0, &[self.set], &[]);
            device.cmd_dispatch(commands, x, y, z);
            device.cmd_pipeline_barrier(
                commands,
                shader,
                host,
                Default::default(),
                &[to_host],
                &[],
                &[],
            );
            device.end_command_buffer(commands)?;
            let queue = device.get_device_queue(0, 0);
            device.queue_submit(
                queue,
                &[vk::SubmitInfo::default().command_buffers(&[commands])],
                vk::Fence::null(),
            )?;
            Ok(device.queue_wait_idle(queue)?)
        }
    }
}

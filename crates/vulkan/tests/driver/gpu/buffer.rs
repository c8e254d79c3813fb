//! Memory, and buffers that stay mapped.

use std::slice;

use ash::vk::{self, BufferUsageFlags as Usage, DescriptorType};
use bytemuck::Pod;

use super::{Binding, Gpu, make};

#[derive(Clone, Copy)]
pub struct Buffer {
    pub handle: vk::Buffer,
    pub memory: vk::DeviceMemory,
    pub size: u64,
    mapping: *mut u8,
}

impl Buffer {
    /// Its mapped contents.
    pub unsafe fn get<'a, T: Pod>(self) -> &'a mut [T] {
        slice::from_raw_parts_mut(self.mapping.cast(), self.size as usize / size_of::<T>())
    }

    /// Describes all of it.
    pub fn info(self) -> vk::DescriptorBufferInfo {
        vk::DescriptorBufferInfo::default()
            .buffer(self.handle)
            .range(vk::WHOLE_SIZE)
    }

    pub fn storage(self) -> Binding {
        Binding::buffers(DescriptorType::STORAGE_BUFFER, &[self.info()])
    }

    pub fn uniform(self) -> Binding {
        Binding::buffers(DescriptorType::UNIFORM_BUFFER, &[self.info()])
    }
}

impl Gpu {
    pub unsafe fn memory(&self, size: u64) -> vk::DeviceMemory {
        let mut flags = vk::MemoryAllocateFlagsInfo::default();
        if self.has_addresses {
            flags.flags = vk::MemoryAllocateFlags::DEVICE_ADDRESS;
        }
        let info = vk::MemoryAllocateInfo::default()
            .allocation_size(size)
            .push_next(&mut flags);
        make!(self, allocate_memory, free_memory, info)
    }

    /// A buffer for every use, with no memory yet.
    pub unsafe fn unbound_buffer(&self, size: u64) -> vk::Buffer {
        let mut usage = Usage::TRANSFER_SRC
            | Usage::TRANSFER_DST
            | Usage::UNIFORM_BUFFER
            | Usage::STORAGE_BUFFER
            | Usage::INDEX_BUFFER
            | Usage::VERTEX_BUFFER
            | Usage::INDIRECT_BUFFER;
        if self.has_addresses {
            usage |= Usage::SHADER_DEVICE_ADDRESS;
        }
        let info = vk::BufferCreateInfo::default().size(size).usage(usage);
        make!(self, create_buffer, destroy_buffer, info)
    }

    /// A new buffer, which on this device is zeros.
    pub unsafe fn zeros(&self, size: u64) -> Buffer {
        let handle = self.unbound_buffer(size);
        let memory = self.memory(self.get_buffer_memory_requirements(handle).size);
        self.bind_buffer_memory(handle, memory, 0).unwrap();
        let mapping = self.map_memory(memory, 0, size, vk::MemoryMapFlags::empty());
        Buffer {
            handle,
            memory,
            size,
            mapping: mapping.unwrap().cast(),
        }
    }

    pub unsafe fn buffer<T: Pod>(&self, data: &[T]) -> Buffer {
        let buffer = self.zeros(size_of_val(data) as u64);
        buffer.get().copy_from_slice(data);
        buffer
    }

    pub unsafe fn address(&self, buffer: Buffer) -> u64 {
        self.get_buffer_device_address(
            &vk::BufferDeviceAddressInfo::default().buffer(buffer.handle),
        )
    }

    /// A view's format must allow each use that its buffer has. So the view is of a second buffer
    /// in the same memory, with just those uses.
    pub unsafe fn texel_buffer(
        &self,
        buffer: Buffer,
        format: vk::Format,
        offset: u64,
    ) -> vk::BufferView {
        let features = self.format_properties(format).buffer_features;
        let mut usage = Usage::UNIFORM_TEXEL_BUFFER;
        if features.contains(vk::FormatFeatureFlags::STORAGE_TEXEL_BUFFER) {
            usage |= Usage::STORAGE_TEXEL_BUFFER;
        }
        let info = vk::BufferCreateInfo::default()
            .size(buffer.size)
            .usage(usage);
        let alias = make!(self, create_buffer, destroy_buffer, info);
        self.bind_buffer_memory(alias, buffer.memory, 0).unwrap();
        let info = vk::BufferViewCreateInfo::default()
            .buffer(alias)
            .format(format)
            .offset(offset)
            .range(vk::WHOLE_SIZE);
        make!(self, create_buffer_view, destroy_buffer_view, info)
    }
}

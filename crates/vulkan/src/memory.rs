//! Device memory, buffers and their addresses. All memory is the host's, and always mapped.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock, Weak};

use ash::vk;
use spirula_device::{AddressSpace, Buffer as Bytes, Descriptor, limits};

use crate::descriptor;
use crate::device::Shared;
use crate::error::{Result, lock, misuse};
use crate::ffi::{self, Given};
use crate::handle::{Handle, Object};

/// An address is given out again only when this many others are free, so that a stale one is likely to be caught.
const RESTING_ADDRESSES: usize = 64;

pub fn allocate(info: &vk::MemoryAllocateInfo) -> Result<Bytes> {
    Bytes::new(info.allocation_size).map_err(|_| vk::Result::ERROR_OUT_OF_DEVICE_MEMORY.into())
}

pub fn free(memory: vk::DeviceMemory) -> Result {
    if let Some(memory) = memory.optional()? {
        descriptor::revoke(&memory);
    }
    memory.destroy()
}

pub fn map(memory: vk::DeviceMemory, offset: u64) -> Result<*mut std::ffi::c_void> {
    Ok(memory.get()?.as_ptr().wrapping_add(offset as usize).cast())
}

pub fn requirements(size: u64) -> vk::MemoryRequirements {
    vk::MemoryRequirements {
        size,
        alignment: Bytes::ALIGNMENT as u64,
        memory_type_bits: 1,
    }
}

/// Answers one of the later queries for a resource's requirements.
pub fn fill_requirements(out: &mut Given<vk::MemoryRequirements2>, size: Option<u64>) -> Result {
    let size = size.ok_or_else(|| misuse("the resource's description is null"))?;
    out.fill(vk::MemoryRequirements2::default().memory_requirements(requirements(size)));
    out.fill(vk::MemoryDedicatedRequirements::default());
    Ok(())
}

/// The memory that a buffer or an image is bound to. It does not keep that from being freed.
pub struct Storage {
    pub size: u64,
    place: OnceLock<(Weak<Object<Bytes>>, u64)>,
}

impl Storage {
    pub fn new(size: u64) -> Result<Self> {
        if size > limits::BUFFER_BYTES {
            return Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY.into());
        }
        Ok(Self {
            size,
            place: OnceLock::new(),
        })
    }

    pub fn bind(&self, memory: vk::DeviceMemory, offset: u64) -> Result {
        let memory = memory.get()?;
        let size = self.size;
        if ffi::view(&memory, offset, size).is_none() {
            return Err(misuse(format!(
                "{size} bytes at {offset} do not fit in {}",
                memory.called("memory allocation")
            )));
        }
        self.place
            .set((Arc::downgrade(&memory), offset))
            .map_err(|_| misuse("the resource has memory already"))
    }

    /// Its bytes, unless it has no memory or that has been freed.
    pub fn bytes(&self) -> Option<Bytes> {
        let (memory, offset) = self.place.get()?;
        ffi::view(&*memory.upgrade()?, *offset, self.size)
    }
}

pub struct Buffer {
    pub storage: Storage,
    /// Its index among the device's [`Addresses`], from the first time that the program asks for its address.
    slot: OnceLock<usize>,
}

impl Buffer {
    pub fn new(info: &vk::BufferCreateInfo) -> Result<Self> {
        Ok(Self {
            storage: Storage::new(info.size)?,
            slot: OnceLock::new(),
        })
    }
}

impl Object<Buffer> {
    pub fn bytes(&self) -> Result<Bytes> {
        let lack = || {
            misuse(format!(
                "{} is used with no memory, or after that was freed",
                self.called("buffer")
            ))
        };
        self.storage.bytes().ok_or_else(lack)
    }

    /// `size` bytes from `offset`, or with [`vk::WHOLE_SIZE`] all that are left.
    pub fn part(&self, offset: u64, size: u64) -> Result<Bytes> {
        let whole = self.storage.size;
        let size = if size == vk::WHOLE_SIZE {
            whole.saturating_sub(offset)
        } else {
            size
        };
        let outside = || {
            misuse(format!(
                "{size} bytes at {offset} are outside {}, of {whole}",
                self.called("buffer")
            ))
        };
        ffi::view(&self.bytes()?, offset, size).ok_or_else(outside)
    }

    pub fn write(&self, offset: u64, data: &[u8]) -> Result {
        self.part(offset, data.len() as u64)
            .map(|mut part| part.bytes_mut().copy_from_slice(data))
    }

    /// The parameters of an indirect command.
    pub fn words<const N: usize>(&self, offset: u64) -> Result<[u32; N]> {
        let bytes = self.part(offset, 4 * N as u64)?;
        Ok(std::array::from_fn(|n| {
            bytemuck::pod_read_unaligned(&bytes.bytes()[4 * n..][..4])
        }))
    }
}

/// The buffers that have device addresses, by the index that [`Bytes::address`] makes an address of.
#[derive(Default)]
pub struct Addresses {
    pub space: AddressSpace,
    /// How many indices have been given out.
    count: usize,
    free: VecDeque<usize>,
}

pub fn address(device: &Shared, buffer: vk::Buffer) -> Result<u64> {
    let buffer = buffer.get()?;
    let take_slot = || {
        let Addresses { space, count, free } = &mut *lock(&device.addresses);
        let rested = (free.len() > RESTING_ADDRESSES)
            .then(|| free.pop_front())
            .flatten();
        let slot = rested.unwrap_or(*count);
        *count = (*count).max(slot + 1);
        let mut descriptor = Descriptor::buffer(buffer.storage.bytes().unwrap_or_default());
        descriptor.label = Some(buffer.clone());
        descriptor::note_reference(&descriptor.buffer, space.as_set());
        space.insert(slot as u32, descriptor);
        slot
    };
    Ok(Bytes::address(*buffer.slot.get_or_init(take_slot)))
}

pub fn destroy_buffer(device: &Shared, buffer: vk::Buffer) -> Result {
    if let Some(slot) = buffer
        .optional()?
        .and_then(|buffer| buffer.slot.get().copied())
    {
        let mut addresses = lock(&device.addresses);
        addresses.space.remove(slot as u32);
        addresses.free.push_back(slot);
    }
    buffer.destroy()
}

//! Device memory, buffers and their addresses. All memory is the host's, and always mapped.
//!
//! Invariant: freeing memory gives it back to the system, whatever still refers to it. Buffers and
//! images hold it weakly, and descriptor sets and command buffers are made to let go of it.

use std::collections::VecDeque;
use std::ffi::c_void;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use ash::vk;
use rustc_hash::{FxHashMap, FxHashSet};
use spirula_device::{AddressSpace, AllocationId, Descriptor, HostMemory, device_address, limits};

use crate::descriptor;
use crate::error::{Result, lock, misuse};
use crate::ffi::Given;
use crate::handle::{Handle, Object};

pub struct DeviceMemory {
    bytes: HostMemory,
    /// The command buffers whose commands use it.
    users: Mutex<FxHashSet<vk::CommandBuffer>>,
}

impl DeviceMemory {
    pub fn new(info: &vk::MemoryAllocateInfo) -> Result<Self> {
        let bytes = HostMemory::new(info.allocation_size);
        Ok(Self {
            bytes: bytes.map_err(|_| vk::Result::ERROR_OUT_OF_DEVICE_MEMORY)?,
            users: Mutex::default(),
        })
    }

    pub fn size(&self) -> u64 {
        self.bytes.len()
    }

    pub fn map(&self, offset: u64) -> *mut c_void {
        self.bytes.as_ptr().wrapping_add(offset as usize).cast()
    }
}

pub fn free(handle: vk::DeviceMemory) -> Result {
    if let Some(memory) = handle.optional()? {
        descriptor::revoke(&memory.bytes);
        let users = std::mem::take(&mut *lock(&memory.users));
        for user in users.into_iter().filter_map(|user| user.get().ok()) {
            user.forget_freed_memory(memory.bytes.id());
        }
    }
    handle.destroy()
}

/// The memory that one command buffer's commands use. While this lives, the command buffer is among
/// the users of each.
pub struct MemoryUses {
    user: vk::CommandBuffer,
    allocations: FxHashMap<AllocationId, Weak<Object<DeviceMemory>>>,
}

impl MemoryUses {
    pub fn new(user: vk::CommandBuffer) -> Self {
        Self {
            user,
            allocations: FxHashMap::default(),
        }
    }

    /// Moves the uses out, and leaves none here.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::new(self.user))
    }

    pub fn add(&mut self, storage: &Storage) {
        if let Some(binding) = storage.binding.get() {
            self.add_allocation(binding.id, &binding.memory);
        }
    }

    pub fn contains(&self, allocation: AllocationId) -> bool {
        self.allocations.contains_key(&allocation)
    }

    /// Adds the uses of a secondary command buffer.
    pub fn extend(&mut self, other: &Self) {
        for (&id, memory) in &other.allocations {
            self.add_allocation(id, memory);
        }
    }

    fn add_allocation(&mut self, id: AllocationId, memory: &Weak<Object<DeviceMemory>>) {
        self.allocations.entry(id).or_insert_with(|| {
            if let Some(memory) = memory.upgrade() {
                lock(&memory.users).insert(self.user);
            }
            memory.clone()
        });
    }
}

impl Drop for MemoryUses {
    fn drop(&mut self) {
        for memory in self.allocations.values().filter_map(Weak::upgrade) {
            lock(&memory.users).remove(&self.user);
        }
    }
}

pub fn requirements(size: u64) -> vk::MemoryRequirements {
    vk::MemoryRequirements {
        size,
        alignment: HostMemory::ALIGNMENT as u64,
        memory_type_bits: 1,
    }
}

/// Answers one of the later queries for a resource's requirements.
pub fn fill_requirements(out: &mut Given<vk::MemoryRequirements2>, size: u64) -> Result {
    out.fill(vk::MemoryRequirements2::default().memory_requirements(requirements(size)));
    out.fill(vk::MemoryDedicatedRequirements::default());
    Ok(())
}

/// The bytes that a buffer or an image needs, and the memory that it is bound to.
pub struct Storage {
    pub size: u64,
    binding: OnceLock<MemoryBinding>,
}

struct MemoryBinding {
    memory: Weak<Object<DeviceMemory>>,
    id: AllocationId,
    offset: u64,
}

impl Storage {
    pub fn new(size: u64) -> Result<Self> {
        if size > limits::BUFFER_BYTES {
            return Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY.into());
        }
        Ok(Self {
            size,
            binding: OnceLock::new(),
        })
    }

    pub fn bind(&self, memory: vk::DeviceMemory, offset: u64) -> Result {
        let memory = memory.get()?;
        let size = self.size;
        if offset.saturating_add(size) > memory.size() {
            let allocation = memory.called("memory allocation");
            return Err(misuse(format!(
                "{size} bytes at {offset} do not fit in {allocation}"
            )));
        }
        let binding = MemoryBinding {
            memory: Arc::downgrade(&memory),
            id: memory.bytes.id(),
            offset,
        };
        self.binding
            .set(binding)
            .map_err(|_| misuse("the resource has memory already"))
    }

    /// Its bytes, unless it has no memory or that has been freed.
    pub fn bytes(&self) -> Option<HostMemory> {
        let MemoryBinding { memory, offset, .. } = self.binding.get()?;
        memory.upgrade()?.bytes.part(*offset..offset + self.size)
    }

    /// The same, or an error about the resource that `describe` names.
    pub fn bytes_of(&self, describe: impl FnOnce() -> String) -> Result<HostMemory> {
        self.bytes().ok_or_else(|| {
            misuse(format!(
                "{} is used with no memory, or after that was freed",
                describe()
            ))
        })
    }
}

pub struct Buffer {
    pub storage: Storage,
    /// Its index among the device's [`Addresses`], from when the program first asks for it.
    address_index: OnceLock<u32>,
}

impl Buffer {
    pub fn new(info: &vk::BufferCreateInfo) -> Result<Self> {
        Ok(Self {
            storage: Storage::new(info.size)?,
            address_index: OnceLock::new(),
        })
    }
}

impl Object<Buffer> {
    pub fn bytes(&self) -> Result<HostMemory> {
        self.storage.bytes_of(|| self.called("buffer"))
    }

    /// `size` bytes from `offset`, or with [`vk::WHOLE_SIZE`] all that are left.
    pub fn part(&self, offset: u64, size: u64) -> Result<HostMemory> {
        let whole = self.bytes()?;
        let total = whole.len();
        let size = if size == vk::WHOLE_SIZE {
            total.saturating_sub(offset)
        } else {
            size
        };
        whole
            .part(offset..offset.saturating_add(size))
            .ok_or_else(|| {
                let buffer = self.called("buffer");
                misuse(format!(
                    "{size} bytes at {offset} are outside {buffer}, of {total}"
                ))
            })
    }
}

/// The buffers that have device addresses, each by the index that its address is made from.
#[derive(Default)]
pub struct Addresses {
    pub space: AddressSpace,
    indices: Mutex<AddressIndices>,
}

#[derive(Default)]
struct AddressIndices {
    /// How many have ever been given out.
    count: u32,
    /// Those of destroyed buffers, from the oldest.
    free: VecDeque<u32>,
}

impl AddressIndices {
    /// An index is only given out again when this many others are free, so that a stale address is
    /// likely to be caught.
    const QUARANTINE: usize = 64;

    fn take(&mut self) -> u32 {
        if self.free.len() > Self::QUARANTINE
            && let Some(oldest) = self.free.pop_front()
        {
            return oldest;
        }
        self.count += 1;
        self.count - 1
    }
}

impl Addresses {
    pub fn address_of(&self, handle: vk::Buffer) -> Result<u64> {
        let buffer = handle.get()?;
        let index = buffer.address_index.get_or_init(|| {
            let index = lock(&self.indices).take();
            let mut descriptor = Descriptor::buffer(buffer.storage.bytes().unwrap_or_default());
            descriptor.label = Some(buffer.clone());
            descriptor::note_reference(&descriptor.buffer, self.space.as_set());
            self.space.insert(index, descriptor);
            index
        });
        Ok(device_address(*index as usize))
    }

    /// Destroys a buffer, and takes back its address.
    pub fn destroy_buffer(&self, handle: vk::Buffer) -> Result {
        if let Some(buffer) = handle.optional()?
            && let Some(&index) = buffer.address_index.get()
        {
            self.space.remove(index);
            lock(&self.indices).free.push_back(index);
        }
        handle.destroy()
    }
}

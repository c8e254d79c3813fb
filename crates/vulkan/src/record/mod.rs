//! Command buffers, and the [`Recorder`] that turns each `vkCmd` call into the device's commands.
//!
//! Calls that bind or set state only change the recorder. A dispatch or a draw takes a copy of that
//! state, so each recorded command stands on its own.
//!
//! Invariant: a command buffer runs whole or not at all. If a call fails to record, or memory that
//! a command uses is freed, the buffer becomes invalid until it is reset.

mod barrier;
mod pass;
mod query;
mod shader;
mod state;
mod transfer;

use std::sync::{Arc, Mutex};

use ash::vk;
use spirula_device::{AllocationId, HostMemory, command};

use self::state::BoundState;
use crate::device::{Device, DeviceState};
use crate::error::{Error, Result, contain, lock, misuse};
use crate::handle::{Handle, Object, Ref};
use crate::image::Image;
use crate::memory::{Buffer, MemoryUses};
use crate::pipeline::Pipeline;

pub use self::barrier::{OriginalBarriers, locality, scope};
pub use self::shader::{Indexing, IndirectDraws};

pub type Command = command::Command<Ref<Pipeline>, Ref<Pipeline>>;
pub type CommandList = command::CommandList<Ref<Pipeline>, Ref<Pipeline>>;

pub struct CommandBuffer {
    device: Arc<DeviceState>,
    lifecycle: Mutex<Lifecycle>,
}

/// The states of Vulkan's "Command Buffer Lifecycle". There is no pending state, since a queue
/// keeps its own reference to the commands.
enum Lifecycle {
    Initial,
    Recording(Box<Recorder>),
    Executable {
        commands: Arc<Vec<Command>>,
        memory: MemoryUses,
    },
    Invalid(Invalidity),
}

/// Why a command buffer cannot run.
#[derive(Clone, Copy)]
enum Invalidity {
    /// A call failed with this status, which the user has been told about.
    FailedCommand(vk::Result),
    FreedMemory,
}

impl CommandBuffer {
    pub fn reset(&self) {
        *lock(&self.lifecycle) = Lifecycle::Initial;
    }

    /// Drops the commands if they use an allocation that the program has freed, so that they do not
    /// keep it alive. They may no longer use it: while one thread frees memory, another is allowed
    /// to record the command buffer again.
    pub fn forget_freed_memory(&self, allocation: AllocationId) {
        let mut lifecycle = lock(&self.lifecycle);
        let is_used = match &*lifecycle {
            Lifecycle::Recording(recorder) => recorder.memory.contains(allocation),
            Lifecycle::Executable { memory, .. } => memory.contains(allocation),
            Lifecycle::Initial | Lifecycle::Invalid(_) => false,
        };
        if is_used {
            *lifecycle = Lifecycle::Invalid(Invalidity::FreedMemory);
        }
    }
}

impl Object<CommandBuffer> {
    pub fn end(&self) -> Result {
        let mut lifecycle = lock(&self.lifecycle);
        match &mut *lifecycle {
            Lifecycle::Recording(recorder) => {
                *lifecycle = Lifecycle::Executable {
                    commands: Arc::new(std::mem::take(&mut recorder.commands)),
                    memory: recorder.memory.take(),
                };
                Ok(())
            }
            Lifecycle::Invalid(Invalidity::FailedCommand(status)) => Err((*status).into()),
            Lifecycle::Invalid(Invalidity::FreedMemory) => Err(self.cannot_run(&lifecycle)),
            Lifecycle::Initial | Lifecycle::Executable { .. } => Err(not_recording()),
        }
    }

    /// The commands that it holds now, for a queue.
    pub fn list(&self) -> Result<CommandList> {
        self.list_with(|_| {})
    }

    /// The same, after showing `visit` the memory that the commands use.
    fn list_with(&self, visit: impl FnOnce(&MemoryUses)) -> Result<CommandList> {
        match &*lock(&self.lifecycle) {
            Lifecycle::Executable { commands, memory } => {
                visit(memory);
                Ok(CommandList {
                    name: self.name(),
                    commands: commands.clone(),
                })
            }
            other => Err(self.cannot_run(other)),
        }
    }

    fn cannot_run(&self, lifecycle: &Lifecycle) -> Error {
        let reason = match lifecycle {
            Lifecycle::Invalid(Invalidity::FailedCommand(_)) => {
                "has a command that failed to record"
            }
            Lifecycle::Invalid(Invalidity::FreedMemory) => "uses memory that has been freed",
            _ => "has not been recorded to its end",
        };
        misuse(format!("{} {reason}", self.called("command buffer")))
    }
}

fn not_recording() -> Error {
    misuse("the command buffer is not recording")
}

pub fn allocate(
    device: &Device,
    info: &vk::CommandBufferAllocateInfo,
) -> Result<Vec<vk::CommandBuffer>> {
    let pool = info.command_pool.get()?;
    let allocate_one = |_| {
        pool.allocate(CommandBuffer {
            device: device.state.clone(),
            lifecycle: Mutex::new(Lifecycle::Initial),
        })
    };
    Ok((0..info.command_buffer_count).map(allocate_one).collect())
}

pub fn reset_pool(pool: vk::CommandPool) -> Result {
    for member in pool.get()?.members() {
        member.get()?.reset();
    }
    Ok(())
}

pub fn begin(handle: vk::CommandBuffer) -> Result {
    let buffer = handle.get()?;
    // The old commands go first, since they are registered with memory under the same handle.
    buffer.reset();
    let recorder = Recorder {
        handle,
        device: buffer.device.clone(),
        commands: Vec::new(),
        memory: MemoryUses::new(handle),
        bound: BoundState::default(),
    };
    *lock(&buffer.lifecycle) = Lifecycle::Recording(Box::new(recorder));
    Ok(())
}

/// Runs the body of a `vkCmd` call. If that fails, the command buffer becomes invalid.
pub fn record(handle: vk::CommandBuffer, call: impl FnOnce(&mut Recorder) -> Result) -> Result {
    let buffer = handle.get()?;
    let mut lifecycle = lock(&buffer.lifecycle);
    let recorder = match &mut *lifecycle {
        Lifecycle::Recording(recorder) => recorder,
        // Further errors would only be consequences of the first.
        Lifecycle::Invalid(_) => return Ok(()),
        Lifecycle::Initial | Lifecycle::Executable { .. } => return Err(not_recording()),
    };
    let result = contain(|| call(recorder));
    if let Err(error) = &result {
        *lifecycle = Lifecycle::Invalid(Invalidity::FailedCommand(error.status()));
    }
    result
}

/// A command buffer between `vkBeginCommandBuffer` and `vkEndCommandBuffer`.
pub struct Recorder {
    handle: vk::CommandBuffer,
    device: Arc<DeviceState>,
    commands: Vec<Command>,
    memory: MemoryUses,
    bound: BoundState,
}

impl Recorder {
    pub fn push(&mut self, command: Command) -> Result {
        self.commands.push(command);
        Ok(())
    }

    pub fn execute_secondaries(&mut self, secondaries: &[vk::CommandBuffer]) -> Result {
        for &secondary in secondaries {
            if secondary == self.handle {
                return Err(misuse("a command buffer cannot execute itself"));
            }
            let list = secondary
                .get()?
                .list_with(|uses| self.memory.extend(uses))?;
            self.push(Command::Execute(list))?;
        }
        Ok(())
    }

    /// `size` bytes of a buffer for a command to use, or with [`vk::WHOLE_SIZE`] all that are left.
    fn buffer_range(
        &mut self,
        buffer: &Object<Buffer>,
        offset: u64,
        size: u64,
    ) -> Result<HostMemory> {
        let range = buffer.part(offset, size)?;
        self.memory.add(&buffer.storage);
        Ok(range)
    }

    /// The bytes of an image, for a command to use.
    fn image_memory(&mut self, image: &Object<Image>) -> Result<HostMemory> {
        let memory = image.bytes()?;
        self.memory.add(&image.storage);
        Ok(memory)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::DeviceMemory;

    #[test]
    fn freed_memory_invalidates_only_a_recording_that_uses_it() {
        let memory_info = vk::MemoryAllocateInfo::default().allocation_size(4);
        let memory: vk::DeviceMemory = Handle::new(DeviceMemory::new(&memory_info).unwrap());
        let buffer_info = vk::BufferCreateInfo::default().size(4);
        let buffer: vk::Buffer = Handle::new(Buffer::new(&buffer_info).unwrap());
        buffer.get().unwrap().storage.bind(memory, 0).unwrap();
        let allocation = buffer.get().unwrap().bytes().unwrap().id();
        let handle: vk::CommandBuffer = Handle::new(CommandBuffer {
            device: Arc::default(),
            lifecycle: Mutex::new(Lifecycle::Initial),
        });
        let commands = handle.get().unwrap();
        let begin_with_fill = || {
            begin(handle).unwrap();
            record(handle, |recorder| recorder.fill_buffer(buffer, 0, 4, 0)).unwrap();
        };

        begin_with_fill();
        commands.forget_freed_memory(allocation);
        assert!(commands.end().is_err());

        // The command buffer is begun again after `vkFreeMemory` has listed it among the users.
        begin_with_fill();
        begin(handle).unwrap();
        commands.forget_freed_memory(allocation);
        assert!(commands.end().is_ok());
    }
}

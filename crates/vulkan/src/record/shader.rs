//! The calls that dispatch and draw.

use ash::vk;
use spirula_device::command::{self, DispatchCommand, DrawCommand, DrawParameters};
use spirula_device::{Attribute, HostMemory, Indices};

use super::state::{BufferOffset, IndexBuffer};
use super::{Command, Recorder};
use crate::error::{Result, misuse};
use crate::handle::{Handle, Ref};
use crate::pipeline::{Pipeline, VertexAttribute};

/// Whether a draw takes its vertices from the index buffer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Indexing {
    Plain,
    Indexed,
}

/// Where the parameters of indirect draws are.
pub struct IndirectDraws {
    pub buffer: vk::Buffer,
    pub offset: u64,
    pub max_count: u32,
    pub stride: u32,
}

impl Recorder {
    pub fn dispatch(&mut self, base: [u32; 3], groups: [u32; 3]) -> Result {
        let mut command = self.dispatch_command()?;
        command.dispatch.base = base;
        command.dispatch.groups = groups;
        self.push(Command::Dispatch(command))
    }

    pub fn dispatch_indirect(&mut self, buffer: vk::Buffer, offset: u64) -> Result {
        let mut command = self.dispatch_command()?;
        let size = size_of::<vk::DispatchIndirectCommand>() as u64;
        command.indirect = Some(self.buffer_range(&*buffer.get()?, offset, size)?);
        self.push(Command::Dispatch(command))
    }

    /// A dispatch with all that is bound, and no workgroups yet.
    fn dispatch_command(&self) -> Result<DispatchCommand<Ref<Pipeline>>> {
        let bound = &self.bound.compute;
        Ok(DispatchCommand {
            pipeline: bound.ready_pipeline()?,
            dispatch: bound.resources.dispatch(&self.device.addresses),
            indirect: None,
        })
    }

    pub fn draw(&mut self, indexing: Indexing, parameters: DrawParameters) -> Result {
        let mut command = self.draw_command(indexing)?;
        parameters.apply(&mut command.draw);
        self.push(Command::Draw(command))
    }

    pub fn draw_indirect(&mut self, indexing: Indexing, draws: IndirectDraws) -> Result {
        self.push_indirect_draws(indexing, draws, None)
    }

    pub fn draw_indirect_count(
        &mut self,
        indexing: Indexing,
        draws: IndirectDraws,
        count_buffer: vk::Buffer,
        count_offset: u64,
    ) -> Result {
        let count = self.buffer_range(&*count_buffer.get()?, count_offset, 4)?;
        self.push_indirect_draws(indexing, draws, Some(count))
    }

    fn push_indirect_draws(
        &mut self,
        indexing: Indexing,
        draws: IndirectDraws,
        count: Option<HostMemory>,
    ) -> Result {
        let mut command = self.draw_command(indexing)?;
        let start = BufferOffset {
            buffer: draws.buffer.get()?,
            offset: draws.offset,
        };
        command.indirect = Some(command::IndirectDraws {
            memory: self.rest_of(&start)?,
            stride: draws.stride,
            max_count: draws.max_count,
            count,
        });
        self.push(Command::Draw(command))
    }

    /// A draw with all that is bound and set, and no vertices yet.
    fn draw_command(&mut self, indexing: Indexing) -> Result<Box<DrawCommand<Ref<Pipeline>>>> {
        let pipeline = self.bound.graphics.ready_pipeline()?;
        let state = &pipeline.graphics()?.state;
        let mut draw = state.draw(&self.bound.dynamic);
        draw.dispatch = self
            .bound
            .graphics
            .resources
            .dispatch(&self.device.addresses);
        for attribute in &state.attributes {
            draw.attributes.push(self.attribute(attribute)?);
        }
        if indexing == Indexing::Indexed {
            let bound = self.bound.index_buffer.clone();
            let IndexBuffer { start, index_size } =
                bound.ok_or_else(|| misuse("no index buffer is bound"))?;
            draw.indices = Some(Indices {
                memory: self.rest_of(&start)?,
                bytes: index_size,
                vertex_offset: 0,
                restart: state.primitive_restart,
            });
        }
        let blends = state.blends.clone();
        Ok(Box::new(DrawCommand {
            pipeline,
            draw,
            blends,
            indirect: None,
        }))
    }

    fn attribute(&mut self, attribute: &VertexAttribute) -> Result<Attribute> {
        let memory = match self.bound.vertex_buffers.get(&attribute.binding).cloned() {
            Some(mut start) => {
                start.offset = start.offset.saturating_add(attribute.offset.into());
                self.rest_of(&start)?
            }
            None => HostMemory::default(),
        };
        Ok(Attribute {
            location: attribute.location,
            format: attribute.format,
            memory,
            stride: attribute.stride,
            per_instance: attribute.per_instance,
        })
    }

    /// A buffer from an offset on. That is empty if the offset is past the end, which is only a
    /// fault if the draw goes on to read it.
    fn rest_of(&mut self, start: &BufferOffset) -> Result<HostMemory> {
        let offset = start.offset.min(start.buffer.storage.size);
        self.buffer_range(&start.buffer, offset, vk::WHOLE_SIZE)
    }
}

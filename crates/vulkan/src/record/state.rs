//! The calls that bind pipelines, descriptors and buffers, or set dynamic state.

use std::collections::BTreeMap;

use ash::vk;

use super::Recorder;
use crate::bind::Bound;
use crate::descriptor::Write;
use crate::error::{Result, misuse, unsupported};
use crate::handle::{Handle, Ref};
use crate::memory::Buffer;
use crate::pipeline::{DynamicState, Pipeline, PipelineKind};

/// Everything that is bound or set. Each command buffer starts with none of it.
#[derive(Default)]
pub(super) struct BoundState {
    pub compute: BindPoint,
    pub graphics: BindPoint,
    /// By binding. One that is null or not bound reads as zeros.
    pub vertex_buffers: BTreeMap<u32, BufferOffset>,
    pub index_buffer: Option<IndexBuffer>,
    pub dynamic: DynamicState,
}

/// What is bound for dispatches, or for draws.
#[derive(Default)]
pub(super) struct BindPoint {
    pipeline: Option<Ref<Pipeline>>,
    pub resources: Bound,
}

impl BindPoint {
    /// The pipeline, if there is one and the sets have every binding that its shaders use.
    pub fn ready_pipeline(&self) -> Result<Ref<Pipeline>> {
        let pipeline = self.pipeline.as_ref();
        let pipeline = pipeline.ok_or_else(|| misuse("no pipeline is bound"))?;
        for shader in pipeline.initial_shaders() {
            self.resources.check(shader.resources())?;
        }
        Ok(pipeline.clone())
    }
}

#[derive(Clone)]
pub(super) struct BufferOffset {
    pub buffer: Ref<Buffer>,
    pub offset: u64,
}

#[derive(Clone)]
pub(super) struct IndexBuffer {
    pub start: BufferOffset,
    /// The bytes in each index.
    pub index_size: u32,
}

impl Recorder {
    fn bind_point(&mut self, point: vk::PipelineBindPoint) -> Result<&mut BindPoint> {
        match point {
            vk::PipelineBindPoint::COMPUTE => Ok(&mut self.bound.compute),
            vk::PipelineBindPoint::GRAPHICS => Ok(&mut self.bound.graphics),
            _ => Err(unsupported(format!("the bind point {point:?}"))),
        }
    }

    pub fn bind_pipeline(
        &mut self,
        point: vk::PipelineBindPoint,
        pipeline: vk::Pipeline,
    ) -> Result {
        let pipeline = pipeline.get()?;
        let own_point = match pipeline.kind {
            PipelineKind::Compute(_) => vk::PipelineBindPoint::COMPUTE,
            PipelineKind::Graphics(_) => vk::PipelineBindPoint::GRAPHICS,
        };
        if point != own_point {
            return Err(misuse(format!(
                "a pipeline for {own_point:?} is bound to {point:?}"
            )));
        }
        self.bind_point(point)?.pipeline = Some(pipeline);
        Ok(())
    }

    pub fn bind_sets(
        &mut self,
        point: vk::PipelineBindPoint,
        first: u32,
        sets: &[vk::DescriptorSet],
        dynamic_offsets: &[u32],
    ) -> Result {
        let resources = &mut self.bind_point(point)?.resources;
        resources.bind_sets(first, sets, dynamic_offsets)
    }

    pub fn push_descriptors(
        &mut self,
        point: vk::PipelineBindPoint,
        layout: vk::PipelineLayout,
        set: u32,
        writes: &[Write],
    ) -> Result {
        let resources = &mut self.bind_point(point)?.resources;
        resources.push_descriptors(layout, set, writes)
    }

    pub fn push_constants(
        &mut self,
        stages: vk::ShaderStageFlags,
        offset: u32,
        data: &[u8],
    ) -> Result {
        if stages.contains(vk::ShaderStageFlags::COMPUTE) {
            self.bound.compute.resources.push_constants(offset, data)?;
        }
        if stages.intersects(vk::ShaderStageFlags::ALL_GRAPHICS) {
            self.bound.graphics.resources.push_constants(offset, data)?;
        }
        Ok(())
    }

    pub fn bind_vertex_buffers(
        &mut self,
        first: u32,
        buffers: &[vk::Buffer],
        offsets: &[u64],
    ) -> Result {
        let bound = &mut self.bound.vertex_buffers;
        for (binding, (buffer, &offset)) in (first..=u32::MAX).zip(buffers.iter().zip(offsets)) {
            match buffer.optional()? {
                Some(buffer) => bound.insert(binding, BufferOffset { buffer, offset }),
                None => bound.remove(&binding),
            };
        }
        Ok(())
    }

    pub fn bind_index_buffer(
        &mut self,
        buffer: vk::Buffer,
        offset: u64,
        index_type: vk::IndexType,
    ) -> Result {
        let index_size = match index_type {
            vk::IndexType::UINT16 => 2,
            vk::IndexType::UINT32 => 4,
            _ => return Err(unsupported(format!("the index type {index_type:?}"))),
        };
        let buffer = buffer.get()?;
        self.bound.index_buffer = Some(IndexBuffer {
            start: BufferOffset { buffer, offset },
            index_size,
        });
        Ok(())
    }

    /// Changes the state that pipelines may leave to commands.
    pub fn set_dynamic(&mut self, change: impl FnOnce(&mut DynamicState)) -> Result {
        change(&mut self.bound.dynamic);
        Ok(())
    }
}

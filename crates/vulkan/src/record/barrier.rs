//! The calls for barriers and events, of both versions.
//!
//! The first version has one pair of stage masks for a whole call. Here each barrier gets a copy of
//! them, as the second version has it.

use ash::vk;
use spirula_device::command::{
    Accesses, Barrier, BarrierTarget, Dependency, ImageLayout, Locality, Scope, Stages,
};

use super::{Command, Recorder};
use crate::error::Result;
use crate::ffi::Given;
use crate::handle::Handle;
use crate::image::aspects;

/// The arguments that `vkCmdPipelineBarrier` and `vkCmdWaitEvents` share.
pub struct OriginalBarriers<'a> {
    pub source_stages: vk::PipelineStageFlags,
    pub destination_stages: vk::PipelineStageFlags,
    pub global: &'a [vk::MemoryBarrier<'a>],
    pub buffers: &'a [vk::BufferMemoryBarrier<'a>],
    pub images: &'a [vk::ImageMemoryBarrier<'a>],
}

/// The stages of either version, whose bits agree.
pub fn stages(bits: impl Into<u64>) -> Stages {
    Stages::from_bits_retain(bits.into())
}

/// The scope with these bits of a stage mask and an access mask, in either version.
pub fn scope(stage_bits: impl Into<u64>, access_bits: impl Into<u64>) -> Scope {
    Scope {
        stages: stages(stage_bits),
        accesses: Accesses::from_bits_retain(access_bits.into()),
    }
}

pub fn locality(flags: vk::DependencyFlags) -> Locality {
    Locality {
        by_region: flags.contains(vk::DependencyFlags::BY_REGION),
        view_local: flags.contains(vk::DependencyFlags::VIEW_LOCAL),
    }
}

/// Converts any of the six structures for barriers, which name their access masks alike.
macro_rules! barrier {
    ($given:expr, $source_stages:expr, $destination_stages:expr, $target:expr) => {
        Barrier {
            source: scope($source_stages.as_raw(), $given.src_access_mask.as_raw()),
            destination: scope(
                $destination_stages.as_raw(),
                $given.dst_access_mask.as_raw(),
            ),
            target: $target,
        }
    };
}

impl Recorder {
    pub fn pipeline_barrier(
        &mut self,
        flags: vk::DependencyFlags,
        barriers: &OriginalBarriers<'_>,
    ) -> Result {
        let dependency = Dependency {
            barriers: self.original_barriers(barriers)?,
            locality: locality(flags),
        };
        self.push(Command::Barrier(dependency))
    }

    pub fn pipeline_barrier2(&mut self, info: &Given<vk::DependencyInfo>) -> Result {
        let dependency = self.dependency(info)?;
        self.push(Command::Barrier(dependency))
    }

    pub fn set_event(&mut self, event: vk::Event, source_stages: vk::PipelineStageFlags) -> Result {
        let barrier = execution_barrier(source_stages, vk::PipelineStageFlags::NONE);
        self.push(Command::SetEvent {
            event: (**event.get()?).clone(),
            dependency: Dependency {
                barriers: vec![barrier],
                locality: Locality::default(),
            },
        })
    }

    pub fn set_event2(&mut self, event: vk::Event, info: &Given<vk::DependencyInfo>) -> Result {
        let dependency = self.dependency(info)?;
        self.push(Command::SetEvent {
            event: (**event.get()?).clone(),
            dependency,
        })
    }

    pub fn reset_event(&mut self, event: vk::Event, stage_bits: impl Into<u64>) -> Result {
        self.push(Command::ResetEvent {
            event: (**event.get()?).clone(),
            stages: stages(stage_bits),
        })
    }

    pub fn wait_events(&mut self, events: &[vk::Event], barriers: &OriginalBarriers<'_>) -> Result {
        let events = events.iter().map(|event| Ok((**event.get()?).clone()));
        let command = Command::WaitEvents {
            events: events.collect::<Result<_>>()?,
            dependency: Dependency {
                barriers: self.original_barriers(barriers)?,
                locality: Locality::default(),
            },
        };
        self.push(command)
    }

    /// Here each event has barriers of its own, so each gets a command of its own.
    pub fn wait_events2(
        &mut self,
        events: &[vk::Event],
        infos: &[Given<vk::DependencyInfo>],
    ) -> Result {
        for (event, info) in events.iter().zip(infos) {
            let command = Command::WaitEvents {
                events: vec![(**event.get()?).clone()],
                dependency: self.dependency(info)?,
            };
            self.push(command)?;
        }
        Ok(())
    }

    fn original_barriers(&mut self, call: &OriginalBarriers<'_>) -> Result<Vec<Barrier>> {
        let source = call.source_stages;
        let destination = call.destination_stages;
        let mut barriers = Vec::new();
        for given in call.global {
            barriers.push(barrier!(given, source, destination, BarrierTarget::Global));
        }
        for given in call.buffers {
            let target = self.buffer_target(given.buffer, given.offset, given.size)?;
            barriers.push(barrier!(given, source, destination, target));
        }
        for given in call.images {
            let layouts = [given.old_layout, given.new_layout];
            for target in self.image_targets(given.image, &given.subresource_range, layouts)? {
                barriers.push(barrier!(given, source, destination, target));
            }
        }
        // The stages are ordered even if the call names no memory.
        if barriers.is_empty() {
            barriers.push(execution_barrier(source, destination));
        }
        Ok(barriers)
    }

    fn dependency(&mut self, info: &Given<vk::DependencyInfo>) -> Result<Dependency> {
        let mut barriers = Vec::new();
        for given in info.global_barriers() {
            let target = BarrierTarget::Global;
            barriers.push(barrier!(
                given,
                given.src_stage_mask,
                given.dst_stage_mask,
                target
            ));
        }
        for given in info.buffer_barriers() {
            let target = self.buffer_target(given.buffer, given.offset, given.size)?;
            barriers.push(barrier!(
                given,
                given.src_stage_mask,
                given.dst_stage_mask,
                target
            ));
        }
        for given in info.image_barriers() {
            let layouts = [given.old_layout, given.new_layout];
            for target in self.image_targets(given.image, &given.subresource_range, layouts)? {
                barriers.push(barrier!(
                    given,
                    given.src_stage_mask,
                    given.dst_stage_mask,
                    target
                ));
            }
        }
        Ok(Dependency {
            barriers,
            locality: locality(info.dependency_flags),
        })
    }

    fn buffer_target(
        &mut self,
        buffer: vk::Buffer,
        offset: u64,
        size: u64,
    ) -> Result<BarrierTarget> {
        let range = self.buffer_range(&*buffer.get()?, offset, size)?;
        Ok(BarrierTarget::Buffer(range))
    }

    /// A target for each aspect of the range that the image has.
    fn image_targets(
        &mut self,
        image: vk::Image,
        range: &vk::ImageSubresourceRange,
        [old_layout, new_layout]: [vk::ImageLayout; 2],
    ) -> Result<Vec<BarrierTarget>> {
        let image = image.get()?;
        let present = |&aspect: &_| image.shape.format.aspect(aspect).is_some();
        let target = |aspect| {
            Ok(BarrierTarget::Image {
                image: self.subresources(&image, range, aspect)?,
                old_layout: ImageLayout(old_layout.as_raw()),
                new_layout: ImageLayout(new_layout.as_raw()),
            })
        };
        aspects(range.aspect_mask)
            .filter(present)
            .map(target)
            .collect()
    }
}

fn execution_barrier(
    source: vk::PipelineStageFlags,
    destination: vk::PipelineStageFlags,
) -> Barrier {
    Barrier {
        source: scope(source.as_raw(), 0_u64),
        destination: scope(destination.as_raw(), 0_u64),
        target: BarrierTarget::Global,
    }
}

//! Describes a [`Bound`] to the device, as a dispatch or as a draw.

use spirula_binary::Result;
use spirula_device::{Attachment, Attribute, Binding, Dispatch, Draw, HostMemory};
use spirula_raster::Topology;

use super::Memory;
use crate::bound::{Role, Workload};
use crate::{Bound, Control};

/// A vertex shader's points are never rasterised, but the device still wants a picture's size.
const UNUSED_PICTURE_SIZE: [u32; 2] = [512, 512];

impl Bound<'_> {
    pub(super) fn buffers(&self) -> Vec<HostMemory> {
        self.memory.iter().map(Memory::share).collect()
    }

    /// What is bound, and for a compute shader or a kernel its workgroups.
    pub(super) fn dispatch<'c>(&self, control: &Control<'c>) -> Result<Dispatch<'c>> {
        let mut dispatch = control.dispatch();
        if let Workload::Groups(groups) = self.workload {
            dispatch.groups = groups;
        }
        dispatch.push_constants.clone_from(&self.push_constants);
        for (index, allocation) in self.allocations.iter().enumerate() {
            if let Some(at) = allocation.role.descriptor() {
                let mut binding = Binding::new(at.set, at.binding, index);
                binding.element = at.element;
                binding.view = allocation.image.map(|image| image.view());
                binding.sampler = allocation.sampler;
                dispatch.bindings.push(binding);
            }
        }
        for &(at, sampler) in &self.samplers {
            let mut binding = Binding::new(at.set, at.binding, 0);
            binding.element = at.element;
            binding.sampler = Some(sampler);
            dispatch.bindings.push(binding);
        }
        Ok(dispatch)
    }

    /// One triangle over the whole picture; or for a vertex shader, points that are discarded.
    pub(super) fn draw<'c>(&self, control: &Control<'c>) -> Result<Draw<'c>> {
        let mut draw = match self.workload {
            Workload::Picture(size) => Draw::new(0..3, size),
            Workload::Vertices(count) => discarded_points(count),
            Workload::Groups(_) => unreachable!("only a drawn shader's inputs are drawn"),
        };
        draw.dispatch = self.dispatch(control)?;

        for (index, allocation) in self.allocations.iter().enumerate() {
            match (&allocation.role, allocation.image) {
                (Role::Input(locations), Some(image)) => {
                    let texel_bytes = image.format.bytes();
                    for (position, &location) in (0..).zip(locations) {
                        draw.attributes.push(Attribute {
                            location,
                            format: image.format,
                            buffer: index,
                            offset: position * u64::from(texel_bytes),
                            stride: texel_bytes * locations.len() as u32,
                            per_instance: false,
                        });
                    }
                }
                (&Role::Output(location), Some(image)) => {
                    let attachment = Attachment {
                        buffer: index,
                        offset: 0,
                        view: image.view(),
                    };
                    let location = location as usize;
                    if draw.colors.len() <= location {
                        draw.colors.resize(location + 1, None);
                    }
                    draw.colors[location] = Some((attachment, Default::default()));
                    draw.rasterization.samples = image.samples;
                }
                _ => {}
            }
        }
        Ok(draw)
    }
}

fn discarded_points<'c>(count: u32) -> Draw<'c> {
    let mut draw = Draw::new(0..count, UNUSED_PICTURE_SIZE);
    draw.rasterization.topology = Topology::PointList;
    draw.rasterization.discard = true;
    draw.checks_outputs = true;
    draw
}

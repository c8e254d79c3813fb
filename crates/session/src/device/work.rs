//! Describes a [`Bound`] to the device, as the commands of a dispatch or of a draw.

use spirula_binary::Result;
use spirula_device::command::Command;
use spirula_device::{Attachment, Attribute, Descriptor, Dispatch, Draw, HostMemory};
use spirula_raster::Topology;

use super::{Memory, Stages};
use crate::Bound;
use crate::bound::{Role, Workload};

/// A vertex shader's points are never rasterised, but the device still wants a picture's size.
const UNUSED_PICTURE_SIZE: [u32; 2] = [512, 512];

impl Bound<'_> {
    /// The commands that run `stages` once.
    pub(super) fn commands(&self, stages: &Stages) -> Result<Vec<Command>> {
        Ok(match stages {
            Stages::Compute(pipeline) => {
                vec![Command::dispatch(pipeline.clone(), self.dispatch()?)]
            }
            Stages::Graphics(pipeline) => Command::render(pipeline.clone(), self.draw()?).into(),
        })
    }

    fn buffers(&self) -> Vec<HostMemory> {
        self.memory.iter().map(Memory::share).collect()
    }

    /// What is bound, and for a compute shader or a kernel its workgroups.
    pub(super) fn dispatch(&self) -> Result<Dispatch<'static>> {
        let mut dispatch = Dispatch::default();
        if let Workload::Groups(groups) = self.workload {
            dispatch.groups = groups;
        }
        dispatch.push_constants.clone_from(&self.push_constants);
        let buffers = self.buffers();
        let bindings = &mut dispatch.bindings;
        bindings.set_addressable(&buffers);
        for (allocation, buffer) in self.allocations.iter().zip(buffers) {
            if let Some(at) = allocation.role.descriptor() {
                let descriptor = Descriptor {
                    view: allocation.image.map(|image| image.view()),
                    sampler: allocation.sampler,
                    ..Descriptor::buffer(buffer)
                };
                bindings.bind(at.set, at.binding, at.element, descriptor)?;
            }
        }
        for &(at, sampler) in &self.samplers {
            bindings.bind(at.set, at.binding, at.element, Descriptor::sampler(sampler))?;
        }
        Ok(dispatch)
    }

    /// One triangle over the whole picture; or for a vertex shader, points that are discarded.
    pub(super) fn draw(&self) -> Result<Draw<'static>> {
        let mut draw = match self.workload {
            Workload::Picture(size) => Draw::new(0..3, size),
            Workload::Vertices(count) => discarded_points(count),
            Workload::Groups(_) => unreachable!("only a drawn shader's inputs are drawn"),
        };
        draw.dispatch = self.dispatch()?;

        for (allocation, memory) in self.allocations.iter().zip(self.buffers()) {
            match (&allocation.role, allocation.image) {
                (Role::Input(locations), Some(image)) => {
                    let texel_bytes = image.format.bytes();
                    for (position, &location) in (0..).zip(locations) {
                        let offset = position * u64::from(texel_bytes);
                        draw.attributes.push(Attribute {
                            location,
                            format: image.format,
                            memory: memory.part(offset..memory.len()).unwrap_or_default(),
                            stride: texel_bytes * locations.len() as u32,
                            per_instance: false,
                        });
                    }
                }
                (&Role::Output(location), Some(image)) => {
                    let attachment = Attachment {
                        memory,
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

fn discarded_points(count: u32) -> Draw<'static> {
    let mut draw = Draw::new(0..count, UNUSED_PICTURE_SIZE);
    draw.rasterization.topology = Topology::PointList;
    draw.rasterization.discard = true;
    draw.checks_outputs = true;
    draw
}

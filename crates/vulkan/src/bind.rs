//! What is bound for dispatches or for draws, and the device's buffers and bindings that it comes to.

use std::sync::Arc;

use ash::vk;
use rustc_hash::FxHashMap;
use spirula_device::{Binding, Buffer as Bytes, Dispatch};
use spirula_image::View;
use spirula_ir::ScalarKind;
use spirula_ir::reflect::{Count, Resource};

use crate::command::{record, record_state};
use crate::descriptor::{Descriptor, Set, Table, Write};
use crate::device::Shared;
use crate::error::{Result, lock, misuse};
use crate::handle::{self, Handle, Ref};
use crate::image::Image;
use crate::memory::Buffer;
use crate::pipeline::Pipeline;
use crate::properties::{PUSH_CONSTANT_BYTES, SETS};
use crate::{findings, format};

enum Slot {
    /// A set, and its dynamic offsets. It is read when a shader runs, so it may be updated after it is bound.
    Set(Ref<Set>, Vec<u32>),
    Pushed(Table),
}

#[derive(Default)]
pub struct Bound {
    pipeline: Option<Ref<Pipeline>>,
    sets: [Option<Slot>; SETS as usize],
    push_constants: Vec<u8>,
}

impl Bound {
    pub fn pipeline(&self) -> Result<Ref<Pipeline>> {
        self.pipeline
            .clone()
            .ok_or_else(|| misuse("no pipeline is bound"))
    }

    fn slot(&mut self, set: usize) -> Result<&mut Option<Slot>> {
        self.sets
            .get_mut(set)
            .ok_or_else(|| misuse(format!("set {set} is over the limit of {SETS} sets")))
    }
}

pub fn pipeline(
    commands: vk::CommandBuffer,
    point: vk::PipelineBindPoint,
    pipeline: vk::Pipeline,
) -> Result {
    let pipeline = pipeline.get()?;
    record_state(commands, move |state| {
        state.bound(point).pipeline = Some(pipeline.clone())
    })
}

pub fn sets(
    commands: vk::CommandBuffer,
    point: vk::PipelineBindPoint,
    first: u32,
    sets: &[vk::DescriptorSet],
    offsets: &[u32],
) -> Result {
    let mut offsets = offsets.iter().copied();
    let with_offsets = |set: Ref<Set>| {
        let count = lock(&set).layout.dynamic_offsets;
        (set, Vec::from_iter(offsets.by_ref().take(count)))
    };
    let sets = Vec::from_iter(handle::all(sets)?.into_iter().map(with_offsets));
    record(commands, move |run| {
        (first as usize..)
            .zip(&sets)
            .try_for_each(|(number, (set, offsets))| {
                run.state
                    .bound(point)
                    .slot(number)
                    .map(|slot| *slot = Some(Slot::Set(set.clone(), offsets.clone())))
            })
    })
}

pub fn push_descriptors(
    commands: vk::CommandBuffer,
    point: vk::PipelineBindPoint,
    layout: vk::PipelineLayout,
    set: u32,
    writes: Vec<Write>,
) -> Result {
    let layout = layout.get()?.get(set as usize).cloned().flatten();
    let layout = layout.ok_or_else(|| misuse(format!("the pipeline layout has no set {set}")))?;
    record(commands, move |run| {
        match run.state.bound(point).slot(set as usize)? {
            Some(Slot::Pushed(table)) if table.layout.is_like(&layout) => {
                // Its immutable samplers may be others.
                table.layout = layout.clone();
                table.apply(&writes)
            }
            slot => {
                let mut table = Table::new(layout.clone(), 0);
                table
                    .apply(&writes)
                    .map(|()| *slot = Some(Slot::Pushed(table)))
            }
        }
    })
}

pub fn push_constants(
    commands: vk::CommandBuffer,
    stages: vk::ShaderStageFlags,
    offset: u32,
    data: &[u8],
) -> Result {
    let range = offset as usize..offset as usize + data.len();
    let data = data.to_vec();
    if range.end > PUSH_CONSTANT_BYTES as usize {
        return Err(misuse(format!(
            "the push constants {range:?} are over the limit of {PUSH_CONSTANT_BYTES} bytes"
        )));
    }
    record_state(commands, move |state| {
        let points = [
            (vk::ShaderStageFlags::COMPUTE, &mut state.compute),
            (vk::ShaderStageFlags::ALL_GRAPHICS, &mut state.graphics),
        ];
        for (_, bound) in points
            .into_iter()
            .filter(|point| stages.intersects(point.0))
        {
            bound.push_constants.resize(PUSH_CONSTANT_BYTES as usize, 0);
            bound.push_constants[range.clone()].copy_from_slice(&data);
        }
    })
}

/// An image with no texels, of the kind of numbers that a resource has.
fn null_view(resource: &Resource) -> Option<View> {
    let format = match resource.image?.scalar?.kind {
        ScalarKind::Signed => vk::Format::R32G32B32A32_SINT,
        ScalarKind::Unsigned => vk::Format::R32G32B32A32_UINT,
        _ => vk::Format::R32G32B32A32_SFLOAT,
    };
    Some(spirula_image::Image::new(format::get(format).ok()?, [0, 1, 1]).view())
}

/// What the device is given for one dispatch or draw.
#[derive(Default)]
pub struct Gathered {
    pub buffers: Vec<Bytes>,
    /// The debug name of each.
    pub names: Vec<Option<String>>,
    /// Each object's index among the buffers, by its address. One with no bytes stands for all that is not bound.
    indices: FxHashMap<usize, usize>,
    pub dispatch: Dispatch<'static>,
    /// The layer of an input attachment that is read.
    pub view_index: u32,
}

impl Gathered {
    /// With `uses_addresses`, it starts with each buffer that has an address, at the index that the address stands for.
    pub fn new(device: &Shared, bound: &Bound, uses_addresses: bool) -> Self {
        let mut gathered = Self::default();
        for buffer in if uses_addresses {
            lock(&device.addresses).buffers.clone()
        } else {
            Vec::new()
        } {
            let bytes = buffer.as_ref().and_then(|it| it.storage.bytes());
            let key = buffer
                .as_ref()
                .filter(|_| bytes.is_some())
                .map_or(0, |it| Arc::as_ptr(it).addr());
            gathered.push(
                key,
                bytes.unwrap_or_default(),
                buffer.and_then(|it| it.name()),
            );
        }
        gathered.dispatch.allows_misfits = true;
        gathered.dispatch.print = Some(&findings::print);
        gathered
            .dispatch
            .push_constants
            .clone_from(&bound.push_constants);
        gathered
            .dispatch
            .push_constants
            .resize(PUSH_CONSTANT_BYTES as usize, 0);
        gathered
    }

    fn push(&mut self, key: usize, bytes: Bytes, name: Option<String>) -> usize {
        self.indices.insert(key, self.buffers.len());
        self.buffers.push(bytes);
        self.names.push(name);
        self.buffers.len() - 1
    }

    pub fn nothing(&mut self) -> usize {
        self.indices
            .get(&0)
            .copied()
            .unwrap_or_else(|| self.push(0, Bytes::default(), None))
    }

    pub fn buffer(&mut self, buffer: &Ref<Buffer>) -> Result<usize> {
        let key = Arc::as_ptr(buffer).addr();
        self.indices
            .get(&key)
            .copied()
            .map_or_else(|| Ok(self.push(key, buffer.bytes()?, buffer.name())), Ok)
    }

    pub fn image(&mut self, image: &Ref<Image>) -> Result<usize> {
        let key = Arc::as_ptr(image).addr();
        self.indices
            .get(&key)
            .copied()
            .map_or_else(|| Ok(self.push(key, image.bytes()?, image.name())), Ok)
    }

    /// Binds the descriptors that a shader refers to.
    pub fn add(&mut self, bound: &Bound, resources: &[Resource]) -> Result {
        for resource in resources {
            let set = resource.set;
            let Some(binding) = resource.binding else {
                continue;
            };
            match bound.sets.get(set as usize).and_then(Option::as_ref) {
                Some(Slot::Set(table, offsets)) => {
                    self.add_binding(&lock(table), offsets, resource, binding)?
                }
                Some(Slot::Pushed(table)) => self.add_binding(table, &[], resource, binding)?,
                None => {
                    return Err(misuse(format!(
                        "the shader uses set {set}, which is not bound"
                    )));
                }
            }
        }
        Ok(())
    }

    /// A descriptor may be stale as long as the shader does not reach it. It is then bound as if it were null.
    fn add_binding(
        &mut self,
        table: &Table,
        offsets: &[u32],
        resource: &Resource,
        binding: u32,
    ) -> Result {
        let set = resource.set;
        let lack = || {
            misuse(format!(
                "the shader uses binding {binding}, which set {set} does not have"
            ))
        };
        let (layout, descriptors) = table.binding(binding).ok_or_else(lack)?;
        let count = match resource.count {
            Count::Single => 1,
            Count::Fixed(count) => count,
            Count::Runtime => descriptors.len().max(1) as u32,
        };
        for element in 0..count.min(descriptors.len().max(1) as u32) {
            let mut out = Binding::new(set, binding, 0);
            let mut sampler = layout.samplers.get(element as usize);
            let buffer = match descriptors
                .get(element as usize)
                .unwrap_or(&Descriptor::Unwritten)
            {
                // Most of a large array is often so, and the device needs only one element.
                Descriptor::Unwritten if element > 0 && sampler.is_none() => continue,
                Descriptor::Unwritten | Descriptor::Null => None,
                Descriptor::Buffer(buffer, offset, size) => {
                    let dynamic = layout
                        .first_offset
                        .and_then(|first| offsets.get(first + element as usize));
                    (out.offset, out.size) = (
                        offset.saturating_add(dynamic.copied().unwrap_or(0).into()),
                        Some(*size),
                    );
                    self.buffer(buffer).ok()
                }
                Descriptor::Texels(texels) => {
                    (out.offset, out.view) = (texels.offset, Some(texels.view));
                    self.buffer(&texels.buffer).ok()
                }
                Descriptor::Image(view, own) => {
                    let is_input = layout.kind == vk::DescriptorType::INPUT_ATTACHMENT;
                    sampler = sampler.or(own.as_ref());
                    out.view = view.as_ref().map(|it| {
                        if is_input {
                            it.layer(self.view_index)
                        } else {
                            it.view
                        }
                    });
                    view.as_ref().and_then(|view| self.image(&view.image).ok())
                }
            };
            match buffer {
                Some(buffer) => out.buffer = buffer,
                None => {
                    (out.buffer, out.offset, out.size, out.view) =
                        (self.nothing(), 0, None, null_view(resource))
                }
            }
            (out.element, out.sampler) = (
                element,
                Some(sampler.map_or_else(Default::default, |sampler| ***sampler)),
            );
            self.dispatch.bindings.push(out);
        }
        Ok(())
    }

    /// What the program calls the buffers and images that are bound.
    pub fn notes(&self) -> Vec<String> {
        const MOST: usize = 16;
        let notes = self.dispatch.bindings.iter().filter_map(|it| {
            let element = if it.element > 0 {
                format!("[{}]", it.element)
            } else {
                String::new()
            };
            let from = if it.offset > 0 {
                format!(", from byte {}", it.offset)
            } else {
                String::new()
            };
            Some(format!(
                "{}:{}{element} is `{}`{from}",
                it.set,
                it.binding,
                self.names[it.buffer].as_ref()?
            ))
        });
        notes.take(MOST).collect()
    }
}

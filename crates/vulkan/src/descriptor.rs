//! Descriptor sets, their layouts, and the ways to update them.
//!
//! Each write is turned into the device's [`Descriptor`] at once, and goes straight into the set's
//! tables. So nothing is left to do for a descriptor when a shader runs.

use std::sync::{Arc, LazyLock};

use ash::vk::{self, DescriptorType};
use spirula_device::{Descriptor, DescriptorSet, DynamicOffset, HostMemory, Label, Referrers};
use spirula_image::Sampler;

use crate::error::{Result, misuse, unsupported};
use crate::ffi::{Given, Packed};
use crate::handle::{self, Handle, Object, Pool, Ref};
use crate::properties::DESCRIPTORS;

/// The sets that refer to each allocation of device memory, on any device.
static REFERRERS: LazyLock<Referrers> = LazyLock::new(Referrers::default);

/// Notes that a set refers to some memory, so that [`revoke`] can find it.
pub fn note_reference(memory: &HostMemory, set: &DescriptorSet) {
    REFERRERS.add(memory, set);
}

/// Makes null the descriptors and the device addresses that refer to memory which is being freed.
pub fn revoke(memory: &HostMemory) {
    REFERRERS.revoke(memory);
}

impl<T: Send + Sync> Label for Object<T> {
    fn name(&self) -> Option<String> {
        Object::name(self)
    }
}

/// Which of Vulkan's three structures describes a descriptor of some type.
#[derive(Clone, Copy)]
enum DescriptorInfo {
    Buffer,
    Image,
    TexelBuffer,
}

impl DescriptorInfo {
    fn of(ty: DescriptorType) -> Result<Self> {
        match ty {
            DescriptorType::UNIFORM_BUFFER
            | DescriptorType::STORAGE_BUFFER
            | DescriptorType::UNIFORM_BUFFER_DYNAMIC
            | DescriptorType::STORAGE_BUFFER_DYNAMIC => Ok(Self::Buffer),
            DescriptorType::SAMPLER
            | DescriptorType::COMBINED_IMAGE_SAMPLER
            | DescriptorType::SAMPLED_IMAGE
            | DescriptorType::STORAGE_IMAGE
            | DescriptorType::INPUT_ATTACHMENT => Ok(Self::Image),
            DescriptorType::UNIFORM_TEXEL_BUFFER | DescriptorType::STORAGE_TEXEL_BUFFER => {
                Ok(Self::TexelBuffer)
            }
            _ => Err(unsupported(format!("the descriptor type {ty:?}"))),
        }
    }

    /// The null descriptor. It also stands for a resource that has no memory, which is allowed as
    /// long as no shader reaches it.
    fn null(self) -> Descriptor {
        match self {
            Self::Buffer => Descriptor::default(),
            Self::TexelBuffer => Descriptor::null_image(),
            Self::Image => Descriptor {
                sampler: Some(Sampler::default()),
                ..Descriptor::null_image()
            },
        }
    }
}

fn has_sampler(ty: DescriptorType) -> bool {
    matches!(
        ty,
        DescriptorType::SAMPLER | DescriptorType::COMBINED_IMAGE_SAMPLER
    )
}

fn is_dynamic(ty: DescriptorType) -> bool {
    matches!(
        ty,
        DescriptorType::UNIFORM_BUFFER_DYNAMIC | DescriptorType::STORAGE_BUFFER_DYNAMIC
    )
}

fn buffer_descriptor(info: &vk::DescriptorBufferInfo) -> Result<Descriptor> {
    let Some(buffer) = info.buffer.optional()? else {
        return Ok(DescriptorInfo::Buffer.null());
    };
    let Ok(memory) = buffer.bytes() else {
        return Ok(DescriptorInfo::Buffer.null());
    };
    // The size is fixed now, so that a dynamic offset moves the end too.
    let size = match info.range {
        vk::WHOLE_SIZE => memory.len().saturating_sub(info.offset),
        range => range,
    };
    Ok(Descriptor {
        offset: info.offset,
        size: Some(size),
        label: Some(buffer),
        ..Descriptor::buffer(memory)
    })
}

/// The fields of `info` that a type has no use for may hold anything, and so may the sampler if
/// the binding has an immutable one.
fn image_descriptor(ty: DescriptorType, info: &vk::DescriptorImageInfo) -> Result<Descriptor> {
    let mut descriptor = DescriptorInfo::Image.null();
    if has_sampler(ty)
        && let Ok(sampler) = info.sampler.get()
    {
        descriptor.sampler = Some(**sampler);
    }
    if ty != DescriptorType::SAMPLER
        && let Some(view) = info.image_view.optional()?
        && let Ok(memory) = view.image.bytes()
    {
        descriptor.buffer = memory;
        descriptor.view = Some(view.view);
        descriptor.label = Some(view.image.clone());
    }
    Ok(descriptor)
}

fn texel_buffer_descriptor(view: vk::BufferView) -> Result<Descriptor> {
    if let Some(view) = view.optional()?
        && let Ok(memory) = view.buffer.bytes()
    {
        return Ok(Descriptor {
            offset: view.offset,
            label: Some(view.buffer.clone() as Arc<dyn Label>),
            ..Descriptor::image(memory, view.view)
        });
    }
    Ok(DescriptorInfo::TexelBuffer.null())
}

struct BindingLayout {
    number: u32,
    ty: DescriptorType,
    /// How many descriptors it has, or may have if its length is variable.
    count: usize,
    /// How many descriptors the bindings before it have.
    first: usize,
    immutable_samplers: Vec<Sampler>,
}

/// One descriptor of a layout.
#[derive(Clone, Copy)]
struct Place<'a> {
    binding: &'a BindingLayout,
    element: u32,
}

impl Place<'_> {
    fn null(self) -> Result<Descriptor> {
        Ok(DescriptorInfo::of(self.binding.ty)?.null())
    }

    fn read(self, set: &DescriptorSet) -> Option<Descriptor> {
        set.get(self.binding.number, self.element)
    }

    fn write(self, set: &DescriptorSet, mut descriptor: Descriptor) -> Result {
        if let Some(&sampler) = self.binding.immutable_samplers.get(self.element as usize) {
            descriptor.sampler = Some(sampler);
        }
        Ok(set.write(self.binding.number, self.element, descriptor)?)
    }
}

pub struct SetLayout {
    /// In the order of their numbers.
    bindings: Vec<BindingLayout>,
    /// Whether each set chooses the length of the last binding.
    is_variable: bool,
}

impl SetLayout {
    pub fn new(info: &Given<vk::DescriptorSetLayoutCreateInfo>) -> Result<Self> {
        let flags = info.next::<vk::DescriptorSetLayoutBindingFlagsCreateInfo>();
        let mut flags = flags.iter().flat_map(|info| info.flags());
        let variable = vk::DescriptorBindingFlags::VARIABLE_DESCRIPTOR_COUNT;
        let mut layout = Self {
            bindings: Vec::new(),
            is_variable: flags.any(|flags| flags.contains(variable)),
        };
        let mut given: Vec<_> = info.bindings().iter().collect();
        given.sort_by_key(|binding| binding.binding);
        for binding in given {
            let ty = binding.descriptor_type;
            DescriptorInfo::of(ty)?;
            let mut immutable_samplers = Vec::new();
            if has_sampler(ty) {
                let samplers = handle::all(binding.samplers())?;
                immutable_samplers.extend(samplers.iter().map(|sampler| ***sampler));
            }
            layout.bindings.push(BindingLayout {
                number: binding.binding,
                ty,
                count: binding.descriptor_count as usize,
                first: layout.len(),
                immutable_samplers,
            });
        }
        Ok(layout)
    }

    /// The most descriptors that a set of it has.
    fn len(&self) -> usize {
        let last = self.bindings.last();
        last.map_or(0, |last| last.first + last.count)
    }

    fn variable_binding(&self) -> Option<&BindingLayout> {
        self.bindings.last().filter(|_| self.is_variable)
    }

    fn position(&self, number: u32) -> Option<usize> {
        let found = self
            .bindings
            .binary_search_by_key(&number, |binding| binding.number);
        found.ok()
    }

    pub fn has_binding(&self, number: u32) -> bool {
        self.position(number).is_some()
    }

    /// Whether the two have the same bindings, though perhaps other immutable samplers.
    pub fn is_like(&self, other: &Self) -> bool {
        let key = |binding: &BindingLayout| (binding.number, binding.ty, binding.count);
        let own = self.bindings.iter().map(key);
        own.eq(other.bindings.iter().map(key))
    }

    /// Gives each of its dynamic descriptors the next of `offsets`.
    pub fn take_dynamic_offsets(
        &self,
        offsets: &mut impl Iterator<Item = u32>,
    ) -> Vec<DynamicOffset> {
        let mut taken = Vec::new();
        for binding in self
            .bindings
            .iter()
            .filter(|binding| is_dynamic(binding.ty))
        {
            let elements = (0..binding.count as u32).zip(&mut *offsets);
            taken.extend(elements.map(|(element, bytes)| DynamicOffset {
                binding: binding.number,
                element,
                bytes,
            }));
        }
        taken
    }

    /// Answers `vkGetDescriptorSetLayoutSupport`.
    pub fn fill_support(&self, out: &mut Given<vk::DescriptorSetLayoutSupport>) {
        let most = DESCRIPTORS as usize;
        out.fill(vk::DescriptorSetLayoutSupport::default().supported(self.len() <= most));
        let variable = self.variable_binding();
        let most_variable = variable.map_or(0, |binding| most.saturating_sub(binding.first));
        let support = vk::DescriptorSetVariableDescriptorCountLayoutSupport::default();
        out.fill(support.max_variable_descriptor_count(most_variable as u32));
    }
}

/// Each set's layout.
pub type PipelineLayout = Vec<Option<Ref<SetLayout>>>;

/// A descriptor set, or the descriptors that have been pushed in place of one.
#[derive(Clone)]
pub struct Set {
    pub layout: Ref<SetLayout>,
    /// How many descriptors it has, in all its bindings.
    len: usize,
    pub descriptors: DescriptorSet,
}

impl Set {
    /// `variable_count` is the length of a binding that has none of its own.
    pub fn new(layout: Ref<SetLayout>, variable_count: u32) -> Result<Self> {
        let len = match layout.variable_binding() {
            Some(last) => last.first + last.count.min(variable_count as usize),
            None => layout.len(),
        };
        let set = Self {
            layout,
            len,
            descriptors: DescriptorSet::default(),
        };
        set.write_initial_descriptors()?;
        Ok(set)
    }

    /// Puts the immutable samplers in place. Each binding also gets a first element, since a shader
    /// may declare one that it never reaches, and that was never written.
    fn write_initial_descriptors(&self) -> Result {
        for binding in &self.layout.bindings {
            let with_samplers = binding
                .immutable_samplers
                .len()
                .min(self.len - binding.first);
            for element in 0..with_samplers.max(1) as u32 {
                let place = Place { binding, element };
                let descriptor = place
                    .read(&self.descriptors)
                    .map_or_else(|| place.null(), Ok)?;
                place.write(&self.descriptors, descriptor)?;
            }
        }
        Ok(())
    }

    /// A separate set with the same descriptors, and a layout that is [like](SetLayout::is_like)
    /// its own.
    pub fn duplicate(&self, layout: Ref<SetLayout>) -> Result<Self> {
        let is_same_layout = Arc::ptr_eq(&layout, &self.layout);
        let set = Self {
            layout,
            len: self.len,
            descriptors: self.descriptors.duplicate(),
        };
        if !is_same_layout {
            set.write_initial_descriptors()?;
        }
        set.note_references();
        Ok(set)
    }

    /// Notes the memory of every descriptor. Only pushed sets need this, and those are small.
    fn note_references(&self) {
        for binding in &self.layout.bindings {
            for element in 0..binding.count as u32 {
                if let Some(descriptor) = self.descriptors.get(binding.number, element) {
                    note_reference(&descriptor.buffer, &self.descriptors);
                }
            }
        }
    }

    /// `count` descriptors from an element of a binding. Those beyond its end are in the bindings
    /// that follow.
    fn places(
        &self,
        binding: u32,
        element: u32,
        count: usize,
    ) -> Result<impl Iterator<Item = Place<'_>>> {
        let bindings = &self.layout.bindings;
        let first = |position: usize| bindings[position].first + element as usize;
        let position = self.layout.position(binding);
        let Some(position) = position.filter(|&position| first(position) + count <= self.len)
        else {
            return Err(misuse(format!(
                "the set has no {count} descriptors from element {element} of binding {binding}"
            )));
        };
        let first = first(position);
        let places = bindings[position..].iter().flat_map(move |binding| {
            let skipped = first.saturating_sub(binding.first) as u32;
            (skipped..binding.count as u32).map(move |element| Place { binding, element })
        });
        Ok(places.take(count))
    }

    fn write(&self, place: Place<'_>, descriptor: Descriptor) -> Result {
        note_reference(&descriptor.buffer, &self.descriptors);
        place.write(&self.descriptors, descriptor)
    }

    pub fn apply(&self, writes: &[Write]) -> Result {
        for write in writes {
            let places = self.places(write.binding, write.element, write.descriptors.len())?;
            for (place, descriptor) in places.zip(&write.descriptors) {
                self.write(place, descriptor.clone())?;
            }
        }
        Ok(())
    }
}

/// A pool has no size: its sets take memory as they are allocated and written.
pub fn allocate(info: &Given<vk::DescriptorSetAllocateInfo>) -> Result<Vec<vk::DescriptorSet>> {
    let pool: &Pool<_> = &*info.descriptor_pool.get()?;
    let counts = info.next::<vk::DescriptorSetVariableDescriptorCountAllocateInfo>();
    let counts = counts.map_or(&[][..], |info| info.counts());
    let mut sets = Vec::new();
    for (index, layout) in handle::all(info.layouts())?.into_iter().enumerate() {
        sets.push(Set::new(layout, counts.get(index).copied().unwrap_or(0))?);
    }
    Ok(sets.into_iter().map(|set| pool.allocate(set)).collect())
}

/// New values for a run of descriptors.
pub struct Write {
    binding: u32,
    element: u32,
    descriptors: Vec<Descriptor>,
}

impl Write {
    pub fn new(write: &Given<vk::WriteDescriptorSet>) -> Result<Self> {
        let ty = write.descriptor_type;
        let descriptors: Result<_> = match DescriptorInfo::of(ty)? {
            DescriptorInfo::Buffer => write.buffers().iter().map(buffer_descriptor).collect(),
            DescriptorInfo::Image => {
                let images = write.images().iter();
                images.map(|info| image_descriptor(ty, info)).collect()
            }
            DescriptorInfo::TexelBuffer => {
                let views = write.texel_buffers().iter().copied();
                views.map(texel_buffer_descriptor).collect()
            }
        };
        Ok(Self {
            binding: write.dst_binding,
            element: write.dst_array_element,
            descriptors: descriptors?,
        })
    }
}

pub fn update(
    writes: &[Given<vk::WriteDescriptorSet>],
    copies: &[vk::CopyDescriptorSet],
) -> Result {
    for write in writes {
        write.dst_set.get()?.apply(&[Write::new(write)?])?;
    }
    copies.iter().try_for_each(copy)
}

fn copy(copy: &vk::CopyDescriptorSet) -> Result {
    let source = copy.src_set.get()?;
    let destination = copy.dst_set.get()?;
    let count = copy.descriptor_count as usize;
    let from = source.places(copy.src_binding, copy.src_array_element, count)?;
    let to = destination.places(copy.dst_binding, copy.dst_array_element, count)?;
    for (from, to) in from.zip(to) {
        match from.read(&source.descriptors) {
            Some(descriptor) => destination.write(to, descriptor)?,
            None if to.read(&destination.descriptors).is_some() => {
                destination.write(to, to.null()?)?
            }
            None => {}
        }
    }
    Ok(())
}

pub struct Template {
    entries: Vec<vk::DescriptorUpdateTemplateEntry>,
    /// Where its descriptors go if they are pushed.
    pub point: vk::PipelineBindPoint,
}

impl Template {
    pub fn new(info: &Given<vk::DescriptorUpdateTemplateCreateInfo>) -> Self {
        Self {
            entries: info.entries().to_vec(),
            point: info.pipeline_bind_point,
        }
    }

    /// The writes that it makes of the program's data.
    pub fn read(&self, data: &Packed) -> Result<Vec<Write>> {
        let write = |entry: &vk::DescriptorUpdateTemplateEntry| {
            let ty = entry.descriptor_type;
            let info = DescriptorInfo::of(ty)?;
            let descriptor = |index: usize| {
                let offset = entry.offset + index * entry.stride;
                match info {
                    DescriptorInfo::Buffer => buffer_descriptor(&data.buffer(offset)),
                    DescriptorInfo::Image => image_descriptor(ty, &data.image(offset)),
                    DescriptorInfo::TexelBuffer => {
                        texel_buffer_descriptor(data.texel_buffer(offset))
                    }
                }
            };
            let descriptors = (0..entry.descriptor_count as usize).map(descriptor);
            Ok(Write {
                binding: entry.dst_binding,
                element: entry.dst_array_element,
                descriptors: descriptors.collect::<Result<_>>()?,
            })
        };
        self.entries.iter().map(write).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn freeing_memory_nulls_a_descriptor_that_a_later_push_has_kept() {
        let binding = BindingLayout {
            number: 0,
            ty: DescriptorType::STORAGE_BUFFER,
            count: 1,
            first: 0,
            immutable_samplers: Vec::new(),
        };
        let layout: vk::DescriptorSetLayout = Handle::new(SetLayout {
            bindings: vec![binding],
            is_variable: false,
        });
        let layout = layout.get().unwrap();
        let memory = HostMemory::new(4).unwrap();
        let write = Write {
            binding: 0,
            element: 0,
            descriptors: vec![Descriptor::buffer(memory.clone())],
        };
        let earlier = Set::new(layout.clone(), 0).unwrap();
        earlier.apply(&[write]).unwrap();
        let later = earlier.duplicate(layout).unwrap();
        let size = |set: &Set| set.descriptors.get(0, 0).unwrap().buffer.len();
        assert_eq!([size(&earlier), size(&later)], [4, 4]);

        revoke(&memory);
        assert_eq!([size(&earlier), size(&later)], [0, 0]);
    }
}

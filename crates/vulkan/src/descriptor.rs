//! Descriptor sets, their layouts, and the ways to update them.

use std::sync::Mutex;

use ash::vk::{self, DescriptorType as Kind};

use crate::error::{Result, lock, misuse, unsupported};
use crate::ffi::{Given, Packed};
use crate::handle::{self, Handle, Pool, Ref};
use crate::image::{BufferView, ImageView};
use crate::memory::Buffer;
use crate::properties::DESCRIPTORS;

pub type Sampler = Ref<spirula_image::Sampler>;

#[derive(Clone)]
pub enum Descriptor {
    Unwritten,
    Null,
    /// A buffer, an offset and a size.
    Buffer(Ref<Buffer>, u64, u64),
    Image(Option<Ref<ImageView>>, Option<Sampler>),
    Texels(Ref<BufferView>),
}

/// What describes a descriptor of some type.
enum Family {
    Buffer,
    Image,
    Texels,
}

fn family(kind: Kind) -> Result<Family> {
    match kind {
        Kind::UNIFORM_BUFFER
        | Kind::STORAGE_BUFFER
        | Kind::UNIFORM_BUFFER_DYNAMIC
        | Kind::STORAGE_BUFFER_DYNAMIC => Ok(Family::Buffer),
        Kind::SAMPLER
        | Kind::COMBINED_IMAGE_SAMPLER
        | Kind::SAMPLED_IMAGE
        | Kind::STORAGE_IMAGE => Ok(Family::Image),
        Kind::INPUT_ATTACHMENT => Ok(Family::Image),
        Kind::UNIFORM_TEXEL_BUFFER | Kind::STORAGE_TEXEL_BUFFER => Ok(Family::Texels),
        _ => Err(unsupported(format!("the descriptor type {kind:?}"))),
    }
}

fn has_sampler(kind: Kind) -> bool {
    matches!(kind, Kind::SAMPLER | Kind::COMBINED_IMAGE_SAMPLER)
}

impl Descriptor {
    fn buffer(info: &vk::DescriptorBufferInfo) -> Result<Self> {
        let Some(buffer) = info.buffer.optional()? else {
            return Ok(Self::Null);
        };
        let size = if info.range == vk::WHOLE_SIZE {
            buffer.storage.size.saturating_sub(info.offset)
        } else {
            info.range
        };
        Ok(Self::Buffer(buffer, info.offset, size))
    }

    /// Beside an immutable sampler, the one in `info` may be anything.
    fn image(kind: Kind, info: &vk::DescriptorImageInfo) -> Result<Self> {
        let view = if kind == Kind::SAMPLER {
            None
        } else {
            info.image_view.optional()?
        };
        Ok(Self::Image(
            view,
            has_sampler(kind).then(|| info.sampler.get().ok()).flatten(),
        ))
    }

    fn texels(view: vk::BufferView) -> Result<Self> {
        Ok(view.optional()?.map_or(Self::Null, Self::Texels))
    }
}

pub struct Binding {
    number: u32,
    pub kind: Kind,
    count: usize,
    /// The place of its first descriptor in a set.
    first: usize,
    /// The place of its first dynamic offset, if it takes any.
    pub first_offset: Option<usize>,
    pub samplers: Vec<Sampler>,
}

pub struct SetLayout {
    /// By their numbers.
    bindings: Vec<Binding>,
    descriptors: usize,
    pub dynamic_offsets: usize,
    /// Whether each set chooses the length of the last binding.
    is_variable: bool,
}

impl SetLayout {
    pub fn new(info: &Given<vk::DescriptorSetLayoutCreateInfo>) -> Result<Self> {
        let flags = info
            .next::<vk::DescriptorSetLayoutBindingFlagsCreateInfo>()
            .map_or(&[][..], |it| it.flags());
        let is_variable = flags
            .iter()
            .any(|it| it.contains(vk::DescriptorBindingFlags::VARIABLE_DESCRIPTOR_COUNT));
        let mut layout = Self {
            bindings: Vec::new(),
            descriptors: 0,
            dynamic_offsets: 0,
            is_variable,
        };
        let mut given = Vec::from_iter(info.bindings());
        given.sort_by_key(|binding| binding.binding);
        for binding in given {
            let kind = binding.descriptor_type;
            let count = binding.descriptor_count as usize;
            family(kind)?;
            let is_dynamic = matches!(
                kind,
                Kind::UNIFORM_BUFFER_DYNAMIC | Kind::STORAGE_BUFFER_DYNAMIC
            );
            let samplers = if has_sampler(kind) {
                handle::all(binding.samplers())?
            } else {
                Vec::new()
            };
            let first = layout.descriptors;
            let first_offset = is_dynamic.then_some(layout.dynamic_offsets);
            layout.bindings.push(Binding {
                number: binding.binding,
                kind,
                count,
                first,
                first_offset,
                samplers,
            });
            layout.descriptors += count;
            layout.dynamic_offsets += if is_dynamic { count } else { 0 };
        }
        Ok(layout)
    }

    fn binding(&self, number: u32) -> Option<&Binding> {
        self.bindings
            .binary_search_by_key(&number, |binding| binding.number)
            .ok()
            .map(|index| &self.bindings[index])
    }

    /// Whether the two have the same bindings.
    pub fn is_like(&self, other: &Self) -> bool {
        let key = |binding: &Binding| (binding.number, binding.kind, binding.count);
        self.bindings
            .iter()
            .map(key)
            .eq(other.bindings.iter().map(key))
    }

    /// Answers `vkGetDescriptorSetLayoutSupport`.
    pub fn fill_support(&self, out: &mut Given<vk::DescriptorSetLayoutSupport>) {
        let most = DESCRIPTORS as usize;
        let variable = self
            .bindings
            .last()
            .filter(|_| self.is_variable)
            .map_or(0, |it| most.saturating_sub(it.first));
        out.fill(vk::DescriptorSetLayoutSupport::default().supported(self.descriptors <= most));
        let support = vk::DescriptorSetVariableDescriptorCountLayoutSupport::default();
        out.fill(support.max_variable_descriptor_count(variable as u32));
    }
}

/// Each set's layout.
pub type PipelineLayout = Vec<Option<Ref<SetLayout>>>;

/// The descriptors of a set. Those of its bindings follow one another, as an update that runs over one's end expects.
pub struct Table {
    pub layout: Ref<SetLayout>,
    descriptors: Vec<Descriptor>,
}

pub type Set = Mutex<Table>;

impl Table {
    /// `variable` is the length of a binding that has none of its own.
    pub fn new(layout: Ref<SetLayout>, variable: u32) -> Self {
        let last = layout.bindings.last().filter(|_| layout.is_variable);
        let count = last.map_or(layout.descriptors, |last| {
            last.first + last.count.min(variable as usize)
        });
        Self {
            layout,
            descriptors: vec![Descriptor::Unwritten; count],
        }
    }

    pub fn binding(&self, number: u32) -> Option<(&Binding, &[Descriptor])> {
        let binding = self.layout.binding(number)?;
        Some((
            binding,
            &self.descriptors
                [binding.first..self.descriptors.len().min(binding.first + binding.count)],
        ))
    }

    fn run(&mut self, binding: u32, element: u32, count: usize) -> Result<&mut [Descriptor]> {
        let first = self
            .layout
            .binding(binding)
            .map(|it| it.first + element as usize);
        let outside = || {
            misuse(format!(
                "the set has no {count} descriptors from element {element} of binding {binding}"
            ))
        };
        first
            .and_then(|first| self.descriptors.get_mut(first..first + count))
            .ok_or_else(outside)
    }

    /// A run of descriptors as another set gets them: each with its immutable sampler, if it has one.
    fn copied(&mut self, binding: u32, element: u32, count: usize) -> Result<Vec<Descriptor>> {
        let mut run = self.run(binding, element, count)?.to_vec();
        let first = self
            .layout
            .binding(binding)
            .map_or(0, |it| it.first + element as usize);
        for (place, sampler) in self
            .layout
            .bindings
            .iter()
            .flat_map(|it| (it.first..).zip(&it.samplers))
        {
            if let Some(descriptor) = place
                .checked_sub(first)
                .and_then(|index| run.get_mut(index))
            {
                let view = if let Descriptor::Image(view, _) = descriptor {
                    view.take()
                } else {
                    None
                };
                *descriptor = Descriptor::Image(view, Some(sampler.clone()));
            }
        }
        Ok(run)
    }

    pub fn apply(&mut self, writes: &[Write]) -> Result {
        writes.iter().try_for_each(
            |Write {
                 binding,
                 element,
                 descriptors,
             }| {
                self.run(*binding, *element, descriptors.len())
                    .map(|run| run.clone_from_slice(descriptors))
            },
        )
    }
}

/// A pool has no size: its sets take memory as they are allocated.
pub fn allocate(info: &Given<vk::DescriptorSetAllocateInfo>) -> Result<Vec<vk::DescriptorSet>> {
    let pool: &Pool<_> = &*info.descriptor_pool.get()?;
    let counts = info
        .next::<vk::DescriptorSetVariableDescriptorCountAllocateInfo>()
        .map_or(&[][..], |it| it.counts());
    let layouts = handle::all(info.layouts())?
        .into_iter()
        .zip(counts.iter().chain(std::iter::repeat(&0)));
    Ok(layouts
        .map(|(layout, &count)| pool.allocate(Table::new(layout, count).into()))
        .collect())
}

/// New values for a run of descriptors.
pub struct Write {
    binding: u32,
    element: u32,
    descriptors: Vec<Descriptor>,
}

impl Write {
    pub fn new(write: &Given<vk::WriteDescriptorSet>) -> Result<Self> {
        let kind = write.descriptor_type;
        let descriptors: Result<_> = match family(kind)? {
            Family::Buffer => write.buffers().iter().map(Descriptor::buffer).collect(),
            Family::Image => write
                .images()
                .iter()
                .map(|info| Descriptor::image(kind, info))
                .collect(),
            Family::Texels => write
                .texel_buffers()
                .iter()
                .copied()
                .map(Descriptor::texels)
                .collect(),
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
        lock(&*write.dst_set.get()?).apply(&[Write::new(write)?])?;
    }
    for copy in copies {
        let from = copy.src_set.get()?;
        let count = copy.descriptor_count as usize;
        let descriptors = lock(&from).copied(copy.src_binding, copy.src_array_element, count)?;
        let write = Write {
            binding: copy.dst_binding,
            element: copy.dst_array_element,
            descriptors,
        };
        lock(&*copy.dst_set.get()?).apply(&[write])?;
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

    pub fn read(&self, data: &Packed) -> Result<Vec<Write>> {
        let write = |entry: &vk::DescriptorUpdateTemplateEntry| {
            let kind = entry.descriptor_type;
            let offsets =
                (0..entry.descriptor_count as usize).map(|n| entry.offset + n * entry.stride);
            let descriptors = offsets.map(|offset| match family(kind)? {
                Family::Buffer => Descriptor::buffer(&data.buffer(offset)),
                Family::Image => Descriptor::image(kind, &data.image(offset)),
                Family::Texels => Descriptor::texels(data.texel_buffer(offset)),
            });
            let descriptors = descriptors.collect::<Result<_>>()?;
            Ok(Write {
                binding: entry.dst_binding,
                element: entry.dst_array_element,
                descriptors,
            })
        };
        self.entries.iter().map(write).collect()
    }
}

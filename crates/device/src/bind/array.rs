//! The descriptors of one binding, in the forms that a dispatch needs.
//!
//! Invariant: every table and every tally agrees with the descriptors. [`DescriptorArray::write`]
//! keeps it so, at a cost that does not depend on the other elements. Whatever a dispatch asks of
//! the array as a whole is answered from a tally, without a look at each element.

use std::collections::{BTreeMap, BTreeSet};

use spirula_image::SamplerModes;
use spirula_lanes::{BoundKinds, ImageRecord, Texture};
use spirula_runtime::MemoryTable;

use super::Descriptor;
use super::fit::ViewShape;

/// How many descriptors have each value of some property.
#[derive(Clone, Debug)]
struct Tally<T>(BTreeMap<T, u32>);

impl<T> Default for Tally<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: Copy + Ord> Tally<T> {
    fn count(&mut self, value: T, change: i32) {
        let count = self.0.entry(value).or_default();
        *count = count.wrapping_add_signed(change);
        if *count == 0 {
            self.0.remove(&value);
        }
    }

    /// Each value that some descriptor has, in ascending order.
    fn values(&self) -> impl ExactSizeIterator<Item = T> + Clone {
        self.0.keys().copied()
    }
}

/// The elements of a binding. One that is not an array in the shader uses only the first.
#[derive(Clone, Debug, Default)]
pub(super) struct DescriptorArray {
    /// Up to the highest element that has been written. Most of a large array may be unwritten.
    descriptors: Vec<Option<Box<Descriptor>>>,
    memory: MemoryTable,
    /// Up to the highest element that has had an image or a sampler.
    records: Vec<ImageRecord>,
    /// The elements that lie outside their buffers or have a bad view. They have no memory, and
    /// are an error only for a shader that uses the binding.
    invalid: BTreeSet<u32>,
    /// The kinds of image, with `None` for a null one.
    textures: Tally<Option<Texture>>,
    samplers: Tally<SamplerModes>,
    shapes: Tally<ViewShape>,
}

impl DescriptorArray {
    /// An array with just this first element.
    pub fn of_one(descriptor: Descriptor) -> Self {
        let mut array = Self::default();
        array.write(0, descriptor);
        array
    }

    /// A new array with what `change` makes of each element. Those for which it gives `None` are
    /// left unwritten, but the length stays.
    pub fn map(&self, change: impl Fn(u32, &Descriptor) -> Option<Descriptor>) -> Self {
        let mut changed = Self::default();
        if let Some(last) = self.len().checked_sub(1) {
            changed.descriptors.resize(self.descriptors.len(), None);
            changed.memory.set(last, Default::default());
        }
        for (element, descriptor) in self.descriptors() {
            if let Some(descriptor) = change(element, descriptor) {
                changed.write(element, descriptor);
            }
        }
        changed
    }

    pub fn write(&mut self, element: u32, descriptor: Descriptor) {
        let index = element as usize;
        if index >= self.descriptors.len() {
            self.descriptors.resize(index + 1, None);
        }
        let was_valid = !self.invalid.remove(&element);
        if let Some(old) = self.descriptors[index].take().filter(|_| was_valid) {
            self.tally(&old, -1);
        }
        if let Some(record) = self.records.get_mut(index) {
            *record = ImageRecord::default();
        }
        if let Some(memory) = descriptor.memory() {
            self.memory.set(element, memory);
            self.write_record(index, &descriptor);
            self.tally(&descriptor, 1);
        } else {
            self.memory.set(element, Default::default());
            self.invalid.insert(element);
        }
        self.descriptors[index] = Some(Box::new(descriptor));
    }

    fn write_record(&mut self, index: usize, descriptor: &Descriptor) {
        let Descriptor { view, sampler, .. } = descriptor;
        if view.is_none() && sampler.is_none() {
            return;
        }
        if index >= self.records.len() {
            self.records.resize(index + 1, ImageRecord::default());
        }
        self.records[index] = ImageRecord::new(view.as_ref(), sampler.as_ref());
    }

    fn tally(&mut self, descriptor: &Descriptor, change: i32) {
        if let Some(view) = &descriptor.view {
            self.textures.count(Texture::of(view), change);
            if let Some(shape) = ViewShape::of(view) {
                self.shapes.count(shape, change);
            }
        }
        if let Some(sampler) = &descriptor.sampler {
            self.samplers.count(sampler.modes, change);
        }
    }

    /// One more than the highest element that has been written.
    pub fn len(&self) -> u32 {
        self.descriptors.len() as u32
    }

    pub fn get(&self, element: u32) -> Option<&Descriptor> {
        self.descriptors.get(element as usize)?.as_deref()
    }

    /// Each element that has been written. This walks the array, so no dispatch should need it.
    pub fn descriptors(&self) -> impl Iterator<Item = (u32, &Descriptor)> {
        (0..self.len()).filter_map(|element| Some((element, self.get(element)?)))
    }

    pub fn memory(&self) -> &MemoryTable {
        &self.memory
    }

    pub fn records(&self) -> &[ImageRecord] {
        &self.records
    }

    /// The lowest element that is invalid.
    pub fn first_invalid(&self) -> Option<u32> {
        self.invalid.first().copied()
    }

    pub fn has_images(&self) -> bool {
        self.textures.values().len() > 0
    }

    pub fn has_samplers(&self) -> bool {
        self.samplers.values().len() > 0
    }

    /// The shapes of its images, but for the null ones.
    pub fn shapes(&self) -> impl Iterator<Item = ViewShape> {
        self.shapes.values()
    }

    /// What code that samples or fetches from its images must be ready for.
    pub fn sampled_kinds(&self) -> BoundKinds {
        BoundKinds::sampled(self.textures.values(), self.samplers.values())
    }

    /// What code that reads and writes them as storage images must be ready for.
    pub fn storage_kinds(&self) -> BoundKinds {
        BoundKinds::storage(self.textures.values())
    }
}

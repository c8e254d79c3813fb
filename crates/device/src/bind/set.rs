//! Descriptor sets, which the host updates and dispatches read, and the table of device addresses.
//!
//! A dispatch takes a reference to each array that it uses, and holds no lock while it runs. Vulkan
//! lets the host update elements that a running dispatch does not use. Such an update must not
//! disturb the dispatch, wait for it, or copy a large array, so it is put aside until the array is
//! next asked for. By then the dispatch has ended, unless it runs on another queue.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use rustc_hash::FxHashMap;
use spirula_binary::{Diagnostic, Result};
use spirula_runtime::{AllocationId, HostMemory};

use super::Descriptor;
use super::array::DescriptorArray;
use crate::limits;

/// A shared array of up to this many elements is copied for an update, which is then made at once.
const CHEAP_TO_COPY: u32 = 32;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Clone, Debug, Default)]
struct Binding {
    array: Arc<DescriptorArray>,
    /// The updates that have been put aside, by element.
    deferred: BTreeMap<u32, Descriptor>,
}

impl Binding {
    fn write(&mut self, element: u32, descriptor: Descriptor) {
        let is_shared = Arc::strong_count(&self.array) > 1;
        if is_shared && self.array.len() > CHEAP_TO_COPY {
            self.deferred.insert(element, descriptor);
        } else {
            self.apply_deferred();
            Arc::make_mut(&mut self.array).write(element, descriptor);
        }
    }

    fn apply_deferred(&mut self) {
        while let Some((element, descriptor)) = self.deferred.pop_first() {
            Arc::make_mut(&mut self.array).write(element, descriptor);
        }
    }

    fn get(&self, element: u32) -> Option<&Descriptor> {
        self.deferred.get(&element).or(self.array.get(element))
    }

    fn revoke(&mut self, allocation: AllocationId) {
        let written = self.array.memory().entries_in(allocation);
        let elements: Vec<u32> = written.chain(self.deferred.keys().copied()).collect();
        for element in elements {
            if let Some(descriptor) = self.get(element)
                && descriptor.buffer.id() == allocation
            {
                self.write(element, descriptor.without_memory());
            }
        }
    }
}

/// The bindings of a set, by their numbers.
type SetContents = Mutex<BTreeMap<u32, Binding>>;

/// Descriptors, by binding and element. A clone is another handle to the same set.
///
/// A dispatch or a draw reads the set when it runs, so the set may be updated after it is bound.
#[derive(Clone, Debug, Default)]
pub struct DescriptorSet(Arc<SetContents>);

impl DescriptorSet {
    /// Replaces one descriptor. It fails only if the element is over the limit. A descriptor that
    /// is invalid fails the dispatches that use its binding.
    pub fn write(&self, binding: u32, element: u32, descriptor: Descriptor) -> Result<()> {
        check_element(element, &format_args!("binding {binding}"))?;
        let mut bindings = lock(&self.0);
        let binding = bindings.entry(binding).or_default();
        binding.write(element, descriptor);
        Ok(())
    }

    /// One descriptor, if it has been written.
    pub fn get(&self, binding: u32, element: u32) -> Option<Descriptor> {
        lock(&self.0).get(&binding)?.get(element).cloned()
    }

    /// A separate set that starts with the same descriptors. The two share each binding's tables
    /// until one of them writes to that binding.
    pub fn duplicate(&self) -> Self {
        let bindings = lock(&self.0).clone();
        Self(Arc::new(Mutex::new(bindings)))
    }

    /// Whether there is another handle to it.
    pub(super) fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    /// A binding's descriptors as they are now. Later updates do not change them.
    pub(super) fn array(&self, binding: u32) -> Option<Arc<DescriptorArray>> {
        let mut bindings = lock(&self.0);
        let binding = bindings.get_mut(&binding)?;
        binding.apply_deferred();
        Some(binding.array.clone())
    }
}

/// Fails if an element of the binding at `place` is over the limit.
pub(super) fn check_element(element: u32, place: &dyn fmt::Display) -> Result<()> {
    let limit = limits::DESCRIPTORS;
    if element < limit {
        return Ok(());
    }
    let message = format!("element {element} of {place} is over the limit of {limit}");
    Err(Diagnostic::error("limit", message))
}

/// The buffers that shaders reach by device address. A clone is another handle to the same table.
///
/// It is kept as a set with one binding, whose element `n` is the buffer that starts at
/// [`device_address(n)`](spirula_runtime::device_address).
#[derive(Clone, Debug, Default)]
pub struct AddressSpace(DescriptorSet);

impl AddressSpace {
    const BINDING: u32 = 0;

    /// Gives a buffer the address with this index. Indices should be dense.
    pub fn insert(&self, index: u32, buffer: Descriptor) {
        let mut bindings = lock(&self.0.0);
        let binding = bindings.entry(Self::BINDING).or_default();
        binding.write(index, buffer);
    }

    /// Leaves no buffer at the address with this index.
    pub fn remove(&self, index: u32) {
        self.insert(index, Descriptor::default());
    }

    /// The set that holds its buffers, for [`Referrers::add`].
    pub fn as_set(&self) -> &DescriptorSet {
        &self.0
    }

    /// The buffers as they are now.
    pub(super) fn array(&self) -> Option<Arc<DescriptorArray>> {
        self.0.array(Self::BINDING)
    }
}

/// The sets that refer to each allocation, for a host that frees memory while sets still refer to
/// it. Vulkan allows that, as long as no shader uses those descriptors. Left alone, they would keep
/// the memory alive, and would hide a use after it was freed.
#[derive(Debug, Default)]
pub struct Referrers(Mutex<FxHashMap<AllocationId, SetsByAddress>>);

type SetsByAddress = FxHashMap<usize, Weak<SetContents>>;

impl Referrers {
    /// Notes that a set refers to some of `memory`'s allocation.
    pub fn add(&self, memory: &HostMemory, set: &DescriptorSet) {
        if memory.is_empty() {
            return;
        }
        let mut allocations = lock(&self.0);
        let sets = allocations.entry(memory.id()).or_default();
        if sets.len() == sets.capacity() {
            // Forget the sets that have been freed, and leave room so that this stays rare.
            sets.retain(|_, set| set.strong_count() > 0);
            sets.reserve(sets.len());
        }
        let address = Arc::as_ptr(&set.0).addr();
        sets.entry(address)
            .or_insert_with(|| Arc::downgrade(&set.0));
    }

    /// Makes every descriptor that refers to `memory`'s allocation a null one.
    pub fn revoke(&self, memory: &HostMemory) {
        let allocation = memory.id();
        let sets = lock(&self.0).remove(&allocation).unwrap_or_default();
        for set in sets.values().filter_map(Weak::upgrade) {
            for binding in lock(&set).values_mut() {
                binding.revoke(allocation);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LARGE: u32 = 1000;

    fn buffer(len: u64) -> Descriptor {
        Descriptor::buffer(HostMemory::new(len).unwrap())
    }

    fn large_set() -> DescriptorSet {
        let set = DescriptorSet::default();
        let descriptor = buffer(4);
        for element in 0..LARGE {
            set.write(0, element, descriptor.clone()).unwrap();
        }
        set
    }

    fn size_at(array: &DescriptorArray, element: u32) -> u32 {
        array.memory().extents()[element as usize].size
    }

    #[test]
    fn an_update_during_a_dispatch_neither_disturbs_it_nor_copies_the_array() {
        let set = large_set();
        let running = set.array(0).unwrap();
        let address = Arc::as_ptr(&running);
        set.write(0, 7, buffer(8)).unwrap();
        assert_eq!(size_at(&running, 7), 4);
        assert_eq!(set.get(0, 7).unwrap().buffer.len(), 8);

        drop(running);
        let next = set.array(0).unwrap();
        assert_eq!(size_at(&next, 7), 8);
        assert_eq!(Arc::as_ptr(&next), address);
    }

    #[test]
    fn a_later_update_wins_over_one_that_was_put_aside() {
        let set = large_set();
        let running = set.array(0).unwrap();
        set.write(0, 7, buffer(8)).unwrap();
        drop(running);
        set.write(0, 7, buffer(12)).unwrap();
        assert_eq!(size_at(&set.array(0).unwrap(), 7), 12);
    }

    #[test]
    fn freeing_memory_nulls_only_the_descriptors_that_still_refer_to_it() {
        let set = large_set();
        let freed = buffer(8);
        let referrers = Referrers::default();
        referrers.add(&freed.buffer, &set);
        set.write(0, 1, freed.clone()).unwrap();
        set.write(0, 2, freed.clone()).unwrap();
        let running = set.array(0).unwrap();
        set.write(0, 2, buffer(12)).unwrap();
        set.write(0, 3, freed.clone()).unwrap();
        referrers.revoke(&freed.buffer);
        drop(running);

        let array = set.array(0).unwrap();
        assert_eq!([0, 1, 2, 3].map(|n| size_at(&array, n)), [4, 0, 12, 0]);
        assert_eq!(array.memory().entries_in(freed.buffer.id()).count(), 0);
    }
}

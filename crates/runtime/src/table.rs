//! Flat tables of memory, which the engines read in place.
//!
//! A descriptor array has one such table, and so do the buffers that have device addresses. The
//! host writes an entry when a descriptor changes. A dispatch only borrows the table, so its cost
//! does not depend on how many entries there are.

use std::collections::BTreeSet;

use crate::{AllocationId, HostMemory, Memory};

/// Where some bytes are, in the form that compiled code reads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Extent {
    /// The address of the first byte, or its place in private or workgroup memory.
    pub start: u64,
    /// How many bytes can be read.
    pub size: u32,
    /// How many bytes can be written: all of them, or none.
    pub writable_size: u32,
}

impl From<Memory<'_>> for Extent {
    fn from(memory: Memory<'_>) -> Self {
        if memory.is_empty() {
            return Self::default();
        }
        let size = memory.len() as u32;
        Self {
            start: memory.as_ptr().expose_provenance() as u64,
            size,
            writable_size: if memory.is_writable() { size } else { 0 },
        }
    }
}

/// A list of ranges of host memory, which it keeps alive. An entry that was never set is empty.
#[derive(Clone, Debug)]
pub struct MemoryTable {
    entries: Vec<Option<HostMemory>>,
    /// The extent of each entry, followed by an empty one, to which compiled code clamps an index.
    extents: Vec<Extent>,
    /// The index of each entry that has bytes, sorted by the allocation that those are in.
    by_allocation: BTreeSet<(AllocationId, u32)>,
    /// The bitwise "or" of the offsets at which entries have ever started in their allocations.
    start_bits: u64,
}

impl Default for MemoryTable {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
            extents: vec![Extent::default()],
            by_allocation: BTreeSet::new(),
            start_bits: 0,
        }
    }
}

impl MemoryTable {
    /// Replaces an entry. The table grows as far as it must.
    pub fn set(&mut self, index: u32, memory: HostMemory) {
        let position = index as usize;
        if position >= self.entries.len() {
            self.entries.resize(position + 1, None);
            self.extents.resize(position + 2, Extent::default());
        }
        if let Some(old) = self.entries[position].take() {
            self.by_allocation.remove(&(old.id(), index));
        }
        self.extents[position] = memory.view().into();
        if !memory.is_empty() {
            self.by_allocation.insert((memory.id(), index));
            self.start_bits |= memory.range().start;
            self.entries[position] = Some(memory);
        }
    }

    /// One more than the highest index that has been set.
    pub fn len(&self) -> u32 {
        self.entries.len() as u32
    }

    /// Whether no entry has been set.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// An entry, unless it is empty.
    #[inline(always)]
    pub fn get(&self, index: u32) -> Option<&HostMemory> {
        self.entries.get(index as usize)?.as_ref()
    }

    /// The extent of each entry, and then an empty one.
    pub fn extents(&self) -> &[Extent] {
        &self.extents
    }

    /// The indices of the entries that lie in an allocation. It does not look at the others.
    pub fn entries_in(&self, allocation: AllocationId) -> impl Iterator<Item = u32> {
        let keys = (allocation, 0)..=(allocation, u32::MAX);
        self.by_allocation.range(keys).map(|&(_, index)| index)
    }

    /// A number with at least the low bits set that any entry's offset in its allocation has. Its
    /// trailing zeros give an alignment that all entries keep.
    pub fn start_bits(&self) -> u64 {
        self.start_bits
    }
}

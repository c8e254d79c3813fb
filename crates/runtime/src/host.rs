//! Host memory that shaders, commands and the application may all be using.
//!
//! Invariant: once an allocation can be shared, no Rust reference to its bytes is ever made. They
//! are only copied in and out through raw pointers, so two owners cannot make aliased `&mut`.
#![allow(unsafe_code)]

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Deref, DerefMut, Range};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use spirula_binary::{Diagnostic, Result};
use spirula_lanes::limits;

use crate::Memory;

/// The device address of the first byte of the buffer at `index` among a launch's addressed ones.
pub fn device_address(index: usize) -> u64 {
    (index as u64 + 1) << 32
}

/// Tells one allocation from every other that the process has made or will make.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AllocationId(u64);

impl AllocationId {
    /// The id of [`HostMemory::default`], which has no allocation.
    const NONE: Self = Self(0);

    fn next() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// Aligned bytes that nothing shares, and that are therefore a plain slice.
///
/// Large data is read into one of these before it becomes [`HostMemory`], and written from one
/// afterwards, with no copy.
pub struct OwnedMemory {
    start: NonNull<u8>,
    len: u32,
    /// Owns the bytes, which are only ever reached through `start`.
    _storage: Vec<u8>,
}

// SAFETY: it has its bytes to itself, as a vector does.
unsafe impl Send for OwnedMemory {}
// SAFETY: as above. Inside a `HostMemory` they are shared, but it is then never dereferenced.
unsafe impl Sync for OwnedMemory {}

impl OwnedMemory {
    /// Allocates `len` zeros. Pages that are never touched take no memory.
    pub fn new(len: u64) -> Result<Self> {
        let refuse =
            |why: &str| Diagnostic::error("limit", format!("a buffer of {len} bytes is {why}"));
        if len > limits::BUFFER_BYTES {
            return Err(refuse("over the limit of 2 GiB"));
        }
        // Asking the allocator for the alignment would make it write the zeros to every page.
        let mut storage: Vec<u8> = bytemuck::try_zeroed_vec(len as usize + HostMemory::ALIGNMENT)
            .map_err(|()| refuse("more than the system has memory for"))?;
        let padding = storage.as_ptr().addr().wrapping_neg() % HostMemory::ALIGNMENT;
        Ok(Self {
            start: NonNull::from(&mut storage[padding..]).cast(),
            len: len as u32,
            _storage: storage,
        })
    }
}

impl Deref for OwnedMemory {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the storage has these bytes, and nothing else reaches them.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.len as usize) }
    }
}

impl DerefMut for OwnedMemory {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `deref`, and it is borrowed exclusively.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.len as usize) }
    }
}

/// One allocation, which is freed when its last [`HostMemory`] is dropped.
struct Block {
    id: AllocationId,
    bytes: OwnedMemory,
}

/// A range of bytes in a reference-counted allocation.
///
/// A clone names the same bytes, and two values are equal if they name the same range of the same
/// allocation. [`duplicate`](Self::duplicate) copies the contents.
#[derive(Clone, Default)]
pub struct HostMemory {
    block: Option<Arc<Block>>,
    offset: u32,
    len: u32,
}

impl HostMemory {
    /// An allocation starts at a multiple of this, so that a vector never straddles cache lines.
    pub const ALIGNMENT: usize = 64;

    /// Allocates `len` zeros. Pages that are never touched take no memory.
    pub fn new(len: u64) -> Result<Self> {
        Self::with_contents(len, |_| Ok(()))
    }

    /// Allocates a copy of `bytes`.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let memory = Self::new(bytes.len() as u64)?;
        memory.view().overwrite(bytes);
        Ok(memory)
    }

    /// Allocates `len` zeros, and lets `init` change them in place before they can be shared.
    pub fn with_contents(len: u64, init: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<Self> {
        let mut bytes = OwnedMemory::new(len)?;
        init(&mut bytes)?;
        Ok(bytes.into())
    }

    /// Its bytes, unshared: the allocation itself if this is all of it and its last owner, and
    /// otherwise a copy.
    pub fn into_owned(mut self) -> Result<OwnedMemory> {
        let len = self.len;
        if let Some(block) = self.block.take_if(|block| block.bytes.len == len) {
            match Arc::try_unwrap(block) {
                Ok(block) => return Ok(block.bytes),
                Err(shared) => self.block = Some(shared),
            }
        }
        let mut copy = OwnedMemory::new(self.len())?;
        self.view().copy_to(&mut copy);
        Ok(copy)
    }

    /// Allocates a copy of its contents.
    pub fn duplicate(&self) -> Result<Self> {
        let copy = Self::new(self.len())?;
        copy.copy_from(self);
        Ok(copy)
    }

    /// The allocation that it is a range of.
    #[inline]
    pub fn id(&self) -> AllocationId {
        self.block
            .as_ref()
            .map_or(AllocationId::NONE, |block| block.id)
    }

    /// Where its bytes are in the allocation.
    #[inline]
    pub fn range(&self) -> Range<u64> {
        let start = u64::from(self.offset);
        start..start + self.len()
    }

    /// How many bytes it has.
    #[inline]
    pub fn len(&self) -> u64 {
        self.len.into()
    }

    /// Whether it has no bytes.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Some of its bytes, counted from its own first, if it has them all.
    pub fn part(&self, range: Range<u64>) -> Option<Self> {
        if range.start > range.end || range.end > self.len() {
            return None;
        }
        Some(Self {
            block: self.block.clone(),
            offset: self.offset + range.start as u32,
            len: (range.end - range.start) as u32,
        })
    }

    /// The entire allocation.
    pub fn whole(&self) -> Self {
        Self {
            block: self.block.clone(),
            offset: 0,
            len: self.block.as_ref().map_or(0, |block| block.bytes.len),
        }
    }

    /// Whether the two have a byte in common.
    pub fn overlaps(&self, other: &Self) -> bool {
        let start = self.range().start.max(other.range().start);
        let end = self.range().end.min(other.range().end);
        self.id() == other.id() && start < end
    }

    /// Its bytes as a launch takes them.
    #[inline]
    pub fn view(&self) -> Memory<'_> {
        let Some(block) = &self.block else {
            return Memory::default();
        };
        // SAFETY: the range lies inside the block, which the borrow of `self` keeps alive, and by
        // the module's invariant there is no reference to its bytes.
        unsafe {
            Memory::from_raw_parts(
                block.bytes.start.add(self.offset as usize),
                self.len as usize,
            )
        }
    }

    /// Its first byte, for a driver to map.
    pub fn as_ptr(&self) -> *mut u8 {
        self.view().as_ptr()
    }

    /// Fills `out` with the bytes from `offset`, if it has them all.
    pub fn read(&self, offset: u64, out: &mut [u8]) -> Option<()> {
        let end = offset.checked_add(out.len() as u64)?;
        self.view().part(offset..end)?.copy_to(out);
        Some(())
    }

    /// Replaces the bytes from `offset`, if it has them all.
    pub fn write(&self, offset: u64, bytes: &[u8]) -> Option<()> {
        let end = offset.checked_add(bytes.len() as u64)?;
        self.view().part(offset..end)?.overwrite(bytes);
        Some(())
    }

    /// A copy of its contents.
    pub fn to_vec(&self) -> Vec<u8> {
        let mut bytes = vec![0; self.len as usize];
        self.view().copy_to(&mut bytes);
        bytes
    }

    /// Repeats `pattern` over all of its bytes. The last repetition may be cut short.
    pub fn fill(&self, pattern: &[u8]) {
        self.view().fill(pattern);
    }

    /// Replaces its first bytes with those of `source`, as many as both have. The two may overlap.
    pub fn copy_from(&self, source: &Self) {
        self.view().copy_from(source.view());
    }

    /// Lets `change` work on a copy of the contents, and then writes all of that copy back.
    pub fn edit<R>(&self, change: impl FnOnce(&mut [u8]) -> R) -> R {
        let mut bytes = self.to_vec();
        let result = change(&mut bytes);
        self.view().overwrite(&bytes);
        result
    }
}

impl From<OwnedMemory> for HostMemory {
    fn from(bytes: OwnedMemory) -> Self {
        let id = AllocationId::next();
        Self {
            offset: 0,
            len: bytes.len,
            block: Some(Arc::new(Block { id, bytes })),
        }
    }
}

impl PartialEq for HostMemory {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id() && self.range() == other.range()
    }
}

impl Eq for HostMemory {}

impl Hash for HostMemory {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id().hash(state);
        self.range().hash(state);
    }
}

impl fmt::Debug for HostMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HostMemory")
            .field("id", &self.id())
            .field("range", &self.range())
            .finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random_range(rng: &mut fastrand::Rng, len: usize) -> Range<usize> {
        let start = rng.usize(..=len);
        start..rng.usize(start..=len)
    }

    fn part(memory: &HostMemory, range: &Range<usize>) -> HostMemory {
        memory.part(range.start as u64..range.end as u64).unwrap()
    }

    #[test]
    fn copies_and_fills_do_what_they_do_to_a_vector() {
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let len = rng.usize(..20_000);
            let mut model: Vec<u8> = (0..len).map(|_| rng.u8(..)).collect();
            let memory = HostMemory::from_bytes(&model).unwrap();
            assert_eq!(memory.as_ptr().addr() % HostMemory::ALIGNMENT, 0);

            let filled = random_range(&mut rng, len);
            let pattern: Vec<u8> = (0..rng.usize(1..20)).map(|_| rng.u8(..)).collect();
            part(&memory, &filled).fill(&pattern);
            for (byte, value) in model[filled].iter_mut().zip(pattern.iter().cycle()) {
                *byte = *value;
            }

            let source = random_range(&mut rng, len);
            let target = random_range(&mut rng, len);
            let is_shared = source.start.max(target.start) < source.end.min(target.end);
            assert_eq!(
                part(&memory, &source).overlaps(&part(&memory, &target)),
                is_shared
            );
            part(&memory, &target).copy_from(&part(&memory, &source));
            let count = source.len().min(target.len());
            model.copy_within(source.start..source.start + count, target.start);

            assert_eq!(memory.to_vec(), model, "seed {seed}");
        }
    }

    #[test]
    fn only_the_last_owner_takes_the_allocation_itself() {
        let memory = HostMemory::from_bytes(&[1, 2, 3]).unwrap();
        let address = memory.as_ptr().cast_const();
        let copy = memory.clone().into_owned().unwrap();
        assert_ne!(copy.as_ptr(), address);
        let taken = memory.into_owned().unwrap();
        assert_eq!(taken.as_ptr(), address);
        assert_eq!(*copy, *taken);

        let tail = HostMemory::from(taken).part(1..3).unwrap();
        assert_eq!(*tail.into_owned().unwrap(), [2, 3]);
    }

    #[test]
    fn a_copy_that_does_not_fit_does_nothing() {
        let memory = HostMemory::from_bytes(&[1, 2, 3, 4]).unwrap();
        let middle = memory.part(1..3).unwrap();
        assert_eq!(middle.write(1, &[9, 9]), None);
        assert_eq!(middle.write(u64::MAX, &[9]), None);
        assert_eq!(middle.read(0, &mut [0; 3]), None);
        assert_eq!(middle.part(1..3), None);
        assert_eq!(middle.write(1, &[7]), Some(()));
        assert_eq!(memory.to_vec(), [1, 2, 7, 4]);
    }

    #[test]
    fn a_part_keeps_its_allocation_and_a_duplicate_has_its_own() {
        let part = HostMemory::from_bytes(&[1, 2, 3]).unwrap().part(1..3);
        let part = part.unwrap();
        assert_eq!(part.range(), 1..3);
        assert_eq!(part.whole().to_vec(), [1, 2, 3]);
        assert_eq!(part.whole().part(1..3).unwrap(), part);

        let duplicate = part.duplicate().unwrap();
        part.fill(&[0]);
        assert_ne!(duplicate.id(), part.id());
        assert!(!duplicate.overlaps(&part));
        assert_eq!(duplicate.to_vec(), [2, 3]);
    }
}

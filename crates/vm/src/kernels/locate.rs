//! Finds the bytes that an access goes to.
//!
//! A lane's byte is at `(index + bias) * scale + offset` in its allocation. The allocation is
//! nearly always the same for all lanes, so it is looked up once for the batch, or else once for a
//! chunk.

use spirula_lanes::{Access, Space};
use spirula_runtime::mask::{CHUNK, CHUNKS, SetBits};
use spirula_runtime::{Allocation, Launch, Memory};

use crate::batch::{Batch, Inst, Lanes};
use crate::registers::RegisterFile;

/// The operand of a load or a store that is added to its index, wrapping. It is uniform, and stands
/// where an atomic has its comparator.
pub(crate) const BIAS: usize = Access::COMPARATOR;

/// The bytes that an index stands for.
#[inline(always)]
pub(super) fn scaled(index: u32, scale: u32) -> u64 {
    u64::from(index) * u64::from(scale)
}

/// A batch, borrowed in the parts that an access needs at the same time.
pub(super) struct Accessor<'r> {
    pub locator: Locator<'r>,
    pub file: RegisterFile<'r>,
    pub active: &'r Lanes,
}

impl<'r> Accessor<'r> {
    #[inline(always)]
    pub fn new(batch: &'r mut Batch<'_>, inst: &Inst) -> Self {
        let file = batch.registers.file();
        let allocation = inst.args[Access::ALLOCATION];
        let differs_by_workgroup =
            inst.space == Space::Workgroup && batch.code.shape.workgroups_per_batch > 1;
        let mut locator = Locator {
            launch: batch.launch,
            shared: Memory::new(&mut batch.shared),
            shared_starts: &batch.shared_starts,
            for_all_chunks: None,
        };
        if !allocation.is_varying() && !differs_by_workgroup {
            locator.for_all_chunks = locator.find(inst, file.uniform_word(allocation), 0);
        }
        Self {
            locator,
            file,
            active: &batch.active,
        }
    }
}

/// Finds the memory that each chunk of one access goes to.
pub(super) struct Locator<'r> {
    launch: &'r Launch<'r>,
    shared: Memory<'r>,
    shared_starts: &'r [u32; CHUNKS],
    /// What [`Self::memory`] gives, if that is the same for all chunks.
    for_all_chunks: Option<Memory<'r>>,
}

impl<'r> Locator<'r> {
    /// The bytes from the access's offset on, if the lanes in `mask` agree on the allocation and it
    /// is not private.
    #[inline(always)]
    pub fn memory(
        &self,
        file: &RegisterFile<'_>,
        inst: &Inst,
        chunk: usize,
        mask: u32,
    ) -> Option<Memory<'r>> {
        if self.for_all_chunks.is_some() {
            return self.for_all_chunks;
        }
        let allocations = file.chunk(inst.args[Access::ALLOCATION], chunk);
        self.find_common(inst, allocations, chunk, mask)
    }

    #[inline(never)]
    fn find_common(
        &self,
        inst: &Inst,
        allocations: &[u32; CHUNK],
        chunk: usize,
        mask: u32,
    ) -> Option<Memory<'r>> {
        let first = allocations[mask.trailing_zeros() as usize % CHUNK];
        let may_differ = inst.args[Access::ALLOCATION].is_varying();
        if may_differ && SetBits(mask).any(|lane| allocations[lane] != first) {
            return None;
        }
        self.find(inst, first, chunk)
    }

    #[inline(always)]
    fn find(&self, inst: &Inst, allocation: u32, chunk: usize) -> Option<Memory<'r>> {
        let memory = match self.launch.allocation(inst.space, allocation) {
            Allocation::Host(memory) => memory,
            Allocation::Workgroup { start, len } => {
                let start = u64::from(start + self.shared_starts[chunk % CHUNKS]);
                self.shared.part(start..start + u64::from(len))?
            }
            Allocation::Private { .. } => return None,
        };
        Some(memory.skip(inst.offset))
    }
}

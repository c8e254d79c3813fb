//! Loads and stores.
//!
//! A chunk is taken in *runs* of lanes. A run whose addresses follow one another is a vector access, one whose addresses
//! are the same is a broadcast, and any other is a gather or a scatter. Whatever those cannot do goes lane by lane.

use spirula_lanes::{Access, Space};
use spirula_runtime::mask::{CHUNK, CHUNKS, SetBits};
use spirula_runtime::{Allocation, Launch, Memory, Number};

use super::kernel;
use crate::batch::{Batch, Inst, Lanes};
use crate::registers::File;

/// The operand that is added to the index, wrapping. It is uniform. A load or a store has it in place of a comparator.
pub(crate) const BIAS: usize = 4;

/// What is known of the addresses in each run.
pub(crate) mod pattern {
    pub const CONTIGUOUS: u8 = 0;
    pub const BROADCAST: u8 = 1;
    pub const UNKNOWN: u8 = 2;
}

/// Finds the memory that each chunk of an access goes to.
pub(crate) struct Site<'r> {
    launch: &'r Launch<'r>,
    shared: Memory<'r>,
    shared_starts: &'r [u32; CHUNKS],
    /// What [`Self::memory`] gives, if that is the same for all chunks.
    fixed: Option<Memory<'r>>,
}

impl<'r> Site<'r> {
    #[inline(always)]
    pub fn new(batch: &'r mut Batch<'_>, inst: &Inst) -> (Self, File<'r>, &'r Lanes) {
        let file = batch.registers.file();
        let launch = batch.launch;
        let allocation = inst.args[Access::ALLOCATION];
        let packed = inst.space == Space::Workgroup && batch.code.shape.workgroups_per_batch > 1;
        let mut site = Self {
            launch,
            shared: Memory::new(&mut batch.shared),
            shared_starts: &batch.shared_starts,
            fixed: None,
        };
        if !allocation.is_varying() && !packed {
            site.fixed = site.find(inst, file.chunk(allocation, 0)[0], 0);
        }
        (site, file, &batch.active)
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

    #[inline(never)]
    fn find_common(
        &self,
        inst: &Inst,
        allocations: &[u32; CHUNK],
        chunk: usize,
        mask: u32,
    ) -> Option<Memory<'r>> {
        let first = allocations[mask.trailing_zeros() as usize % CHUNK];
        let agree = !inst.args[Access::ALLOCATION].is_varying()
            || SetBits(mask).all(|lane| allocations[lane] == first);
        if agree {
            self.find(inst, first, chunk)
        } else {
            None
        }
    }

    /// The bytes from the access's offset on, if the lanes in `mask` agree on the allocation.
    #[inline(always)]
    pub fn memory(
        &self,
        file: &File<'_>,
        inst: &Inst,
        chunk: usize,
        mask: u32,
    ) -> Option<Memory<'r>> {
        match self.fixed {
            None => self.find_common(
                inst,
                file.chunk(inst.args[Access::ALLOCATION], chunk),
                chunk,
                mask,
            ),
            fixed => fixed,
        }
    }
}

#[inline(always)]
pub(crate) fn offset(index: u32, scale: u32) -> u64 {
    u64::from(index) * u64::from(scale)
}

#[inline(always)]
fn bias(file: &File<'_>, inst: &Inst) -> u32 {
    file.chunk(inst.args[BIAS], 0)[0]
}

static LANES: [u32; CHUNK] = {
    let mut lanes = [0; CHUNK];
    let mut lane = 0;
    while lane < CHUNK {
        (lanes[lane], lane) = (lane as u32, lane + 1);
    }
    lanes
};

/// One run of a chunk's lanes.
struct Run<'r, const N: usize> {
    indices: &'r [u32; N],
    /// Its lanes that take part, of which there is at least one.
    mask: u32,
    /// Each lane's number, hidden from the compiler, which would otherwise treat the first lane apart from the rest.
    numbers: &'r [u32; CHUNK],
    bias: u32,
    scale: u32,
}

impl<const N: usize> Run<'_, N> {
    const FULL: u32 = u32::MAX >> (32 - N);

    #[inline(always)]
    fn offset(&self, lane: usize) -> u64 {
        offset(self.indices[lane % N].wrapping_add(self.bias), self.scale)
    }

    #[inline(always)]
    fn biased(&self) -> [u32; N] {
        let mut indices = *self.indices;
        indices
            .iter_mut()
            .for_each(|index| *index = index.wrapping_add(self.bias));
        indices
    }

    /// The offset for its first lane, if each lane's index is `step` more than the last's. With `known`, the analysis
    /// has shown that for the lanes that take part.
    #[inline(always)]
    fn start(&self, step: u32, known: bool) -> Option<u64> {
        let lane = if known {
            self.mask.trailing_zeros() % N as u32
        } else {
            0
        };
        let first = self.indices[lane as usize].wrapping_sub(lane * step);
        if !known {
            let mut differences = 0;
            for lane in 0..N {
                differences |=
                    self.indices[lane].wrapping_sub(self.numbers[lane].wrapping_mul(step)) ^ first;
            }
            if differences != 0 {
                return None;
            }
        }
        Some(offset(first.wrapping_add(self.bias), self.scale))
    }

    /// The same, if the `T`s follow one another. A pointer that has been a value counts in bytes.
    #[inline(always)]
    fn contiguous<T>(&self, pattern: u8) -> Option<u64> {
        match pattern {
            pattern::CONTIGUOUS => self.start(1, true),
            pattern::UNKNOWN if self.scale == size_of::<T>() as u32 => self.start(1, false),
            pattern::UNKNOWN if self.scale == 1 => self.start(size_of::<T>() as u32, false),
            _ => None,
        }
    }

    /// Whether so many lanes take part that it is quicker to do all.
    #[inline(always)]
    fn is_dense(&self) -> bool {
        self.mask.count_ones() as usize > N / 2
    }
}

kernel! {
    Load<T: Number; const PATTERN: u8, const N: usize> |batch, inst| {
        let (site, mut file, active) = Site::new(batch, inst);
        let mut left = 0;
        let bias = bias(&file, inst);
        let numbers = std::hint::black_box(&LANES);
        for chunk in SetBits(active.chunks) {
            let mask = active.mask[chunk % CHUNKS];
            let guarded = file.mask(inst.args[Access::GUARD])[chunk % CHUNKS] & mask;
            let Some(memory) = site.memory(&file, inst, chunk, mask) else {
                left |= 1 << chunk;
                continue;
            };
            let (out, indices) = file.chunk_and::<T, u32>(inst.result, inst.args[Access::INDEX], chunk);
            for (n, (out, indices)) in out.as_chunks_mut::<N>().0.iter_mut().zip(indices.as_chunks::<N>().0).enumerate() {
                let run = Run { indices, mask: mask >> (n * N) & Run::<N>::FULL, numbers, bias, scale: inst.index };
                if N < CHUNK && run.mask == 0 {
                    continue;
                }
                let may_be_same = PATTERN == pattern::BROADCAST || (PATTERN == pattern::UNKNOWN && run.indices[0] == run.indices[N - 1]);
                let same = || if may_be_same { run.start(0, PATTERN == pattern::BROADCAST) } else { None };
                if let Some(values) = run.contiguous::<T>(PATTERN).and_then(|start| memory.read(start)) {
                    *out = values;
                } else if let Some([value]) = same().and_then(|start| memory.read(start)) {
                    *out = [value; N];
                } else if !(PATTERN == pattern::UNKNOWN && run.is_dense() && memory.gather(run.biased(), run.scale, out)) {
                    for lane in SetBits(run.mask) {
                        [out[lane % N]] = memory.read(run.offset(lane)).unwrap_or_default();
                    }
                }
            }
            SetBits(mask & !guarded).for_each(|lane| out[lane] = T::default());
        }
        if left != 0 {
            each_lane(batch, inst, left);
        }
    }
}

kernel! {
    Store<T: Number; const PATTERN: u8, const N: usize> |batch, inst| {
        let (site, file, active) = Site::new(batch, inst);
        let mut left = 0;
        let bias = bias(&file, inst);
        let numbers = std::hint::black_box(&LANES);
        for chunk in SetBits(active.chunks) {
            let mask = active.mask[chunk % CHUNKS] & file.mask(inst.args[Access::GUARD])[chunk % CHUNKS];
            let Some(memory) = site.memory(&file, inst, chunk, mask) else {
                // The chunks stay in order, so that the highest lane wins.
                left = active.chunks >> chunk << chunk;
                break;
            };
            let values = file.chunk::<T>(inst.args[Access::DATA], chunk).as_chunks::<N>().0;
            let indices = file.chunk::<u32>(inst.args[Access::INDEX], chunk).as_chunks::<N>().0;
            for (n, (values, indices)) in values.iter().zip(indices).enumerate() {
                let run = Run { indices, mask: mask >> (n * N) & Run::<N>::FULL, numbers, bias, scale: inst.index };
                let whole = run.mask == Run::<N>::FULL && match run.contiguous::<T>(PATTERN) {
                    Some(start) => memory.write(start, *values),
                    None => PATTERN == pattern::UNKNOWN && memory.scatter(run.biased(), run.scale, values),
                };
                if !whole {
                    for lane in SetBits(run.mask) {
                        memory.write(run.offset(lane), [values[lane % N]]);
                    }
                }
            }
        }
        if left != 0 {
            each_lane(batch, inst, left);
        }
    }
}

kernel! {
    /// A load whose operands are all uniform.
    LoadOnce<T: Number> |batch, inst| {
        let (site, mut file, _) = Site::new(batch, inst);
        let at = offset(file.chunk::<u32>(inst.args[Access::INDEX], 0)[0].wrapping_add(bias(&file, inst)), inst.index);
        let memory = site.memory(&file, inst, 0, 1).filter(|_| file.mask(inst.args[Access::GUARD])[0] != 0);
        let [value]: [T; 1] = memory.and_then(|memory| memory.read(at)).unwrap_or_default();
        file.set(inst.result, 0, [value; CHUNK]);
    }
}

/// A store to one place, which only the highest lane need make.
pub(crate) fn store_once<T: Number>(batch: &mut Batch<'_>, inst: &Inst, next: usize) -> usize {
    let (site, file, active) = Site::new(batch, inst);
    let chunk = active.chunks.ilog2() as usize;
    let value =
        file.chunk::<T>(inst.args[Access::DATA], chunk)[active.mask[chunk].ilog2() as usize];
    let at = offset(
        file.chunk::<u32>(inst.args[Access::INDEX], 0)[0].wrapping_add(bias(&file, inst)),
        inst.index,
    );
    let memory = site
        .memory(&file, inst, 0, 1)
        .filter(|_| file.mask(inst.args[Access::GUARD])[0] != 0);
    memory.inspect(|memory| _ = memory.write(at, [value]));
    next
}

/// Any load or store.
pub(crate) fn any(batch: &mut Batch<'_>, inst: &Inst, next: usize) -> usize {
    each_lane(batch, inst, batch.active.chunks);
    next
}

#[inline(never)]
fn each_lane(batch: &mut Batch<'_>, inst: &Inst, chunks: u32) {
    let stmt = batch.stmt(inst);
    let width = batch.code.program().access_width(stmt);
    let stores = stmt.results.is_empty();
    let once = !stores && !inst.result.is_varying();
    for chunk in SetBits(if once { 1 } else { chunks }) {
        let file = batch.registers.file();
        let mask = file.mask(inst.args[Access::GUARD])[chunk]
            & if once { 1 } else { batch.active.mask[chunk] };
        let [allocations, indices, bias] =
            [Access::ALLOCATION, Access::INDEX, BIAS].map(|n| file.get::<u32>(inst.args[n], chunk));
        let mut bits = if stores {
            file.get_bits(inst.args[Access::DATA], width, chunk)
        } else {
            [0; CHUNK]
        };
        for lane in SetBits(mask) {
            let allocation = batch.launch.allocation(inst.space, allocations[lane]);
            let at =
                offset(indices[lane].wrapping_add(bias[0]), inst.index) + u64::from(inst.offset);
            match stores {
                true => _ = batch.write(allocation, chunk * CHUNK + lane, at, width, bits[lane]),
                false => {
                    bits[lane] = batch
                        .read(allocation, chunk * CHUNK + lane, at, width)
                        .unwrap_or(0)
                }
            }
        }
        if !stores {
            batch.registers.file().set_bits(
                inst.result,
                width,
                chunk,
                if once { [bits[0]; CHUNK] } else { bits },
            );
        }
    }
}

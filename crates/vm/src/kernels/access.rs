//! Loads and stores.
//!
//! A chunk is taken in *runs* of `N` lanes. A run whose addresses follow one another is a vector
//! access, one whose addresses are all the same is a broadcast, and any other is a gather or a
//! scatter. Whatever those cannot do, such as a run that is partly out of bounds, goes lane by
//! lane.

use std::hint::black_box;
use std::marker::PhantomData;

use spirula_lanes::Access;
use spirula_runtime::mask::{CHUNK, CHUNKS, SetBits};
use spirula_runtime::{Memory, Number};

pub(crate) use super::locate::BIAS;
use super::locate::{Accessor, scaled};
use crate::batch::{Batch, Inst};
use crate::level::StraightKernel;
use crate::registers::RegisterFile;

/// What the stride analysis knows of the addresses in each run. These would be an enum, if that
/// could be a kernel's const parameter.
pub(crate) mod pattern {
    pub const CONTIGUOUS: u8 = 0;
    pub const BROADCAST: u8 = 1;
    pub const UNKNOWN: u8 = 2;
}

/// Each lane's number. Kernels read it through `black_box`, since a compiler that knows the first
/// to be zero treats that lane apart from the rest, and so loses the vector code.
static LANE_NUMBERS: [u32; CHUNK] = {
    let mut numbers = [0; CHUNK];
    let mut lane = 0;
    while lane < CHUNK {
        numbers[lane] = lane as u32;
        lane += 1;
    }
    numbers
};

/// One run of a chunk's lanes.
struct Run<'r, const PATTERN: u8, const N: usize> {
    indices: &'r [u32; N],
    /// Its lanes that take part.
    mask: u32,
    lane_numbers: &'r [u32; CHUNK],
    bias: u32,
    scale: u32,
}

impl<const PATTERN: u8, const N: usize> Run<'_, PATTERN, N> {
    const ALL_LANES: u32 = u32::MAX >> (32 - N);

    /// The part of a chunk's `mask` that belongs to the run with this number.
    #[inline(always)]
    fn mask_of(mask: u32, number: usize) -> u32 {
        mask >> (number * N) & Self::ALL_LANES
    }

    #[inline(always)]
    fn offset(&self, lane: usize) -> u64 {
        scaled(self.indices[lane % N].wrapping_add(self.bias), self.scale)
    }

    #[inline(always)]
    fn biased_indices(&self) -> [u32; N] {
        let mut indices = *self.indices;
        for index in &mut indices {
            *index = index.wrapping_add(self.bias);
        }
        indices
    }

    /// The first lane's offset, where the indices are known to go up by `step`. That is known only
    /// of the lanes that take part, so it is worked out from the lowest of those.
    #[inline(always)]
    fn known_start(&self, step: u32) -> u64 {
        let lane = self.mask.trailing_zeros() % N as u32;
        let first = self.indices[lane as usize].wrapping_sub(lane * step);
        scaled(first.wrapping_add(self.bias), self.scale)
    }

    /// The first lane's offset, if the indices turn out to go up by `step`.
    #[inline(always)]
    fn tested_start(&self, step: u32) -> Option<u64> {
        let first = self.indices[0];
        let mut differences = 0;
        for lane in 0..N {
            let expected_rise = self.lane_numbers[lane].wrapping_mul(step);
            differences |= self.indices[lane].wrapping_sub(expected_rise) ^ first;
        }
        if differences != 0 {
            return None;
        }
        Some(self.offset(0))
    }

    /// The first lane's offset, if the lanes' `T`s follow one another.
    #[inline(always)]
    fn contiguous_start<T>(&self) -> Option<u64> {
        let size = size_of::<T>() as u32;
        match PATTERN {
            pattern::CONTIGUOUS => Some(self.known_start(1)),
            pattern::UNKNOWN if self.scale == size => self.tested_start(1),
            // The index of a pointer that has been held as a value counts bytes.
            pattern::UNKNOWN if self.scale == 1 => self.tested_start(size),
            _ => None,
        }
    }

    /// The offset that all lanes have, if they do.
    #[inline(always)]
    fn common_offset(&self) -> Option<u64> {
        match PATTERN {
            pattern::BROADCAST => Some(self.known_start(0)),
            pattern::UNKNOWN if self.indices[0] == self.indices[N - 1] => self.tested_start(0),
            _ => None,
        }
    }

    /// Whether so many lanes take part that it is quicker to gather for all of them.
    #[inline(always)]
    fn is_dense(&self) -> bool {
        self.mask.count_ones() as usize > N / 2
    }

    #[inline(always)]
    fn load<T: Number>(&self, memory: Memory<'_>, out: &mut [T; N]) {
        if let Some(start) = self.contiguous_start::<T>()
            && let Some(values) = memory.read(start)
        {
            *out = values;
            return;
        }
        if let Some(offset) = self.common_offset()
            && let Some([value]) = memory.read(offset)
        {
            *out = [value; N];
            return;
        }
        if PATTERN == pattern::UNKNOWN
            && self.is_dense()
            && memory.gather(self.biased_indices(), self.scale, out)
        {
            return;
        }
        for lane in SetBits(self.mask) {
            [out[lane % N]] = memory.read(self.offset(lane)).unwrap_or_default();
        }
    }

    #[inline(always)]
    fn store<T: Number>(&self, memory: Memory<'_>, values: &[T; N]) {
        if self.mask == Self::ALL_LANES {
            let is_stored = match self.contiguous_start::<T>() {
                Some(start) => memory.write(start, *values),
                None if PATTERN == pattern::UNKNOWN => {
                    memory.scatter(self.biased_indices(), self.scale, values)
                }
                None => false,
            };
            if is_stored {
                return;
            }
        }
        for lane in SetBits(self.mask) {
            memory.write(self.offset(lane), [values[lane % N]]);
        }
    }
}

/// A load of a varying value, in runs of `N` lanes.
pub(crate) struct Load<T, const PATTERN: u8, const N: usize>(PhantomData<T>);

impl<T: Number, const PATTERN: u8, const N: usize> StraightKernel for Load<T, PATTERN, N> {
    #[inline(always)]
    fn apply(batch: &mut Batch<'_>, inst: &Inst) {
        let Accessor {
            locator,
            mut file,
            active,
        } = Accessor::new(batch, inst);
        let bias = file.uniform_word(inst.args[BIAS]);
        let lane_numbers = black_box(&LANE_NUMBERS);
        let mut slow_chunks = 0;
        for chunk in SetBits(active.chunks) {
            let mask = active.mask[chunk % CHUNKS];
            let guard = file.mask(inst.args[Access::GUARD])[chunk % CHUNKS];
            let Some(memory) = locator.memory(&file, inst, chunk, mask) else {
                slow_chunks |= 1 << chunk;
                continue;
            };
            let index = inst.args[Access::INDEX];
            let (out, indices) = file.chunk_pair::<T, u32>(inst.result, index, chunk);
            let (out_runs, _) = out.as_chunks_mut::<N>();
            let (index_runs, _) = indices.as_chunks::<N>();
            for (number, (out, indices)) in out_runs.iter_mut().zip(index_runs).enumerate() {
                let run = Run::<PATTERN, N> {
                    indices,
                    mask: Run::<PATTERN, N>::mask_of(mask, number),
                    lane_numbers,
                    bias,
                    scale: inst.scale,
                };
                if N == CHUNK || run.mask != 0 {
                    run.load(memory, out);
                }
            }
            for lane in SetBits(mask & !guard) {
                out[lane] = T::default();
            }
        }
        if slow_chunks != 0 {
            load_by_lane(batch, inst, slow_chunks);
        }
    }
}

/// A store at a varying address, in runs of `N` lanes.
pub(crate) struct Store<T, const PATTERN: u8, const N: usize>(PhantomData<T>);

impl<T: Number, const PATTERN: u8, const N: usize> StraightKernel for Store<T, PATTERN, N> {
    #[inline(always)]
    fn apply(batch: &mut Batch<'_>, inst: &Inst) {
        let Accessor {
            locator,
            file,
            active,
        } = Accessor::new(batch, inst);
        let bias = file.uniform_word(inst.args[BIAS]);
        let lane_numbers = black_box(&LANE_NUMBERS);
        let mut slow_chunks = 0;
        for chunk in SetBits(active.chunks) {
            let guard = file.mask(inst.args[Access::GUARD])[chunk % CHUNKS];
            let mask = active.mask[chunk % CHUNKS] & guard;
            let Some(memory) = locator.memory(&file, inst, chunk, mask) else {
                // All later chunks go the slow way too, so that the highest lane still wins.
                slow_chunks = active.chunks >> chunk << chunk;
                break;
            };
            let values = file.chunk::<T>(inst.args[Access::DATA], chunk);
            let indices = file.chunk::<u32>(inst.args[Access::INDEX], chunk);
            let (value_runs, _) = values.as_chunks::<N>();
            let (index_runs, _) = indices.as_chunks::<N>();
            for (number, (values, indices)) in value_runs.iter().zip(index_runs).enumerate() {
                let run = Run::<PATTERN, N> {
                    indices,
                    mask: Run::<PATTERN, N>::mask_of(mask, number),
                    lane_numbers,
                    bias,
                    scale: inst.scale,
                };
                run.store(memory, values);
            }
        }
        if slow_chunks != 0 {
            store_by_lane(batch, inst, slow_chunks);
        }
    }
}

/// The offset of an access whose index is uniform, unless its uniform guard is false.
#[inline(always)]
fn uniform_offset(file: &RegisterFile<'_>, inst: &Inst) -> Option<u64> {
    let index = file.uniform_word(inst.args[Access::INDEX]);
    let bias = file.uniform_word(inst.args[BIAS]);
    file.uniform_bool(inst.args[Access::GUARD])
        .then_some(scaled(index.wrapping_add(bias), inst.scale))
}

/// A load whose operands are all uniform.
pub(crate) struct UniformLoad<T>(PhantomData<T>);

impl<T: Number> StraightKernel for UniformLoad<T> {
    #[inline(always)]
    fn apply(batch: &mut Batch<'_>, inst: &Inst) {
        let Accessor {
            locator, mut file, ..
        } = Accessor::new(batch, inst);
        let mut value = [T::default()];
        if let Some(memory) = locator.memory(&file, inst, 0, 1)
            && let Some(offset) = uniform_offset(&file, inst)
        {
            value = memory.read(offset).unwrap_or_default();
        }
        file.set(inst.result, 0, [value[0]; CHUNK]);
    }
}

/// A store to one place. Only the highest lane makes it, since that would overwrite the others.
pub(crate) struct UniformStore<T>(PhantomData<T>);

impl<T: Number> StraightKernel for UniformStore<T> {
    #[inline(always)]
    fn apply(batch: &mut Batch<'_>, inst: &Inst) {
        let Accessor {
            locator,
            file,
            active,
        } = Accessor::new(batch, inst);
        let chunk = active.chunks.ilog2() as usize;
        let lane = active.mask[chunk].ilog2() as usize;
        let value = file.chunk::<T>(inst.args[Access::DATA], chunk)[lane];
        if let Some(memory) = locator.memory(&file, inst, 0, 1)
            && let Some(offset) = uniform_offset(&file, inst)
        {
            memory.write(offset, [value]);
        }
    }
}

/// Any load or store, lane by lane.
pub(crate) struct GeneralAccess;

impl StraightKernel for GeneralAccess {
    #[inline(always)]
    fn apply(batch: &mut Batch<'_>, inst: &Inst) {
        if batch.stmt(inst).results.is_empty() {
            store_by_lane(batch, inst, batch.active.chunks);
        } else {
            load_by_lane(batch, inst, batch.active.chunks);
        }
    }
}

/// Where each lane of a chunk makes an access.
struct Addresses {
    /// The lanes whose guard is true.
    guard: u32,
    allocations: [u32; CHUNK],
    indices: [u32; CHUNK],
    bias: u32,
}

impl Addresses {
    fn new(file: &RegisterFile<'_>, inst: &Inst, chunk: usize) -> Self {
        Self {
            guard: file.mask(inst.args[Access::GUARD])[chunk],
            allocations: file.get(inst.args[Access::ALLOCATION], chunk),
            indices: file.get(inst.args[Access::INDEX], chunk),
            bias: file.uniform_word(inst.args[BIAS]),
        }
    }

    fn offset(&self, inst: &Inst, lane: usize) -> u64 {
        scaled(self.indices[lane].wrapping_add(self.bias), inst.scale) + u64::from(inst.offset)
    }
}

#[inline(never)]
fn load_by_lane(batch: &mut Batch<'_>, inst: &Inst, chunks: u32) {
    let width = batch.code.program().access_width(batch.stmt(inst));
    let is_varying = inst.result.is_varying();
    for chunk in inst.result.chunks(chunks) {
        let addresses = Addresses::new(&batch.registers.file(), inst, chunk);
        // The first lane reads a uniform value for all of them.
        let mask = if is_varying {
            batch.active.mask[chunk]
        } else {
            1
        };
        let mut bits = [0; CHUNK];
        for lane in SetBits(mask & addresses.guard) {
            let allocation = batch
                .launch
                .allocation(inst.space, addresses.allocations[lane]);
            let offset = addresses.offset(inst, lane);
            let found = batch.read(allocation, chunk * CHUNK + lane, offset, width);
            bits[lane] = found.unwrap_or(0);
        }
        if !is_varying {
            bits = [bits[0]; CHUNK];
        }
        batch
            .registers
            .file()
            .set_bits(inst.result, width, chunk, bits);
    }
}

#[inline(never)]
fn store_by_lane(batch: &mut Batch<'_>, inst: &Inst, chunks: u32) {
    let width = batch.code.program().access_width(batch.stmt(inst));
    for chunk in SetBits(chunks) {
        let file = batch.registers.file();
        let addresses = Addresses::new(&file, inst, chunk);
        let bits = file.get_bits(inst.args[Access::DATA], width, chunk);
        for lane in SetBits(batch.active.mask[chunk] & addresses.guard) {
            let allocation = batch
                .launch
                .allocation(inst.space, addresses.allocations[lane]);
            let offset = addresses.offset(inst, lane);
            batch.write(allocation, chunk * CHUNK + lane, offset, width, bits[lane]);
        }
    }
}

//! A batch's values.
//!
//! A varying value has a slot with room for every chunk. A uniform one has a single chunk, with the same bits in each
//! lane, which serves for all. A boolean is a [`Mask`] either way.
//!
//! Invariant: a [`Reg`] comes from the [`Slots`] that the [`Registers`] were made for, and is used at its own width
//! with a chunk below their count. Kernels rely on it in place of a check for each chunk, which debug builds still make.
#![allow(unsafe_code)]

use spirula_ir::scalar::{Width, Word};
use spirula_runtime::Number;
use spirula_runtime::mask::{CHUNK, CHUNKS, Mask, SetBits, pack};

/// Where a value is. The default is a uniform zero of any width.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Reg {
    offset: u32,
    /// All ones, or zero if it is uniform.
    varying: u32,
}

impl Reg {
    #[inline(always)]
    pub fn is_varying(self) -> bool {
        self.varying != 0
    }

    /// The chunks to compute it in, when these are active.
    #[inline(always)]
    pub fn chunks(self, active: u32) -> SetBits {
        SetBits((active & self.varying) | (1 & !self.varying))
    }
}

/// Lays out registers.
#[derive(Clone, Debug)]
pub(crate) struct Slots {
    chunks: u32,
    bytes: u32,
}

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Line([u8; 64]);

impl Slots {
    pub fn new(chunks: usize) -> Self {
        Self {
            chunks: chunks as u32,
            bytes: (CHUNK * size_of::<u64>()) as u32,
        }
    }

    /// A new register, unless there is no room for one.
    pub fn add(&mut self, width: Width, varying: bool) -> Option<Reg> {
        let bytes = match width {
            Width::Bool => size_of::<Mask>() as u32,
            _ => width.bytes() * CHUNK as u32 * if varying { self.chunks } else { 1 },
        };
        let offset = self.bytes;
        self.bytes = offset.checked_add(bytes.next_multiple_of(size_of::<Line>() as u32))?;
        Some(Reg {
            offset,
            varying: if varying { u32::MAX } else { 0 },
        })
    }

    pub fn bytes(&self) -> usize {
        self.bytes as usize
    }
}

pub(crate) struct Registers(Box<[Line]>);

/// A batch's registers, borrowed. A kernel keeps this in a processor register, whatever it writes to.
pub(crate) struct File<'r> {
    start: *mut u8,
    len: usize,
    registers: std::marker::PhantomData<&'r mut Registers>,
}

impl Registers {
    pub fn new(slots: &Slots) -> Self {
        Self(vec![Line([0; 64]); slots.bytes() / size_of::<Line>()].into())
    }

    #[inline(always)]
    pub fn file(&mut self) -> File<'_> {
        File {
            start: self.0.as_mut_ptr().cast(),
            len: size_of_val(&*self.0),
            registers: Default::default(),
        }
    }

    /// One chunk of a 32-bit value.
    #[inline]
    pub fn words(&self, reg: Reg, chunk: usize) -> &[u32; CHUNK] {
        let start = (reg.offset as usize + ((chunk * CHUNK * 4) & reg.varying as usize))
            / size_of::<Line>();
        let lines = &self.0[start..start + CHUNK * 4 / size_of::<Line>()];
        // SAFETY: the lines have as many bytes as a chunk and are aligned, and any bits are numbers.
        unsafe { &*lines.as_ptr().cast() }
    }

    /// One lane's bits.
    #[inline]
    pub fn bits(&self, reg: Reg, width: Width, lane: usize) -> u64 {
        let read = |offset: usize, len: usize| {
            let bytes = &self.0[offset / size_of::<Line>()].0[offset % size_of::<Line>()..][..len];
            bytes
                .iter()
                .rev()
                .fold(0, |bits, &byte| bits << 8 | u64::from(byte))
        };
        let offset = reg.offset as usize;
        let own = if reg.is_varying() { lane } else { 0 };
        match width {
            Width::Bool => read(offset + lane / 8, 1) >> (lane % 8) & 1,
            Width::W32 => read(offset + own * 4, 4),
            _ => read(
                offset + own * width.bytes() as usize,
                width.bytes() as usize,
            ),
        }
    }
}

impl File<'_> {
    /// The address of the `T` with this index in a register.
    #[inline(always)]
    fn at<T>(&self, reg: Reg, index: usize) -> *mut T {
        let offset = reg.offset as usize + ((index * size_of::<T>()) & reg.varying as usize);
        debug_assert!(offset + size_of::<T>() <= self.len);
        self.start.wrapping_add(offset).cast()
    }

    #[inline(always)]
    pub fn mask(&self, reg: Reg) -> &Mask {
        // SAFETY: by the invariant the register is in bounds and aligned, and any bits are a mask.
        unsafe { &*self.at(reg, 0) }
    }

    #[inline(always)]
    pub fn mask_mut(&mut self, reg: Reg) -> &mut Mask {
        // SAFETY: as in `mask`, and the file is borrowed exclusively.
        unsafe { &mut *self.at(reg, 0) }
    }

    #[inline(always)]
    pub fn chunk<T: Number>(&self, reg: Reg, chunk: usize) -> &[T; CHUNK] {
        // SAFETY: by the invariant the chunk is in bounds and aligned, and any bits are numbers.
        unsafe { &*self.at(reg, chunk) }
    }

    /// A chunk to write, and one of another register to read.
    #[inline(always)]
    pub fn chunk_and<T: Number, U: Number>(
        &mut self,
        reg: Reg,
        other: Reg,
        chunk: usize,
    ) -> (&mut [T; CHUNK], &[U; CHUNK]) {
        assert!(reg.offset != other.offset);
        // SAFETY: as in `chunk`; the file is borrowed exclusively, and different registers do not overlap.
        unsafe { (&mut *self.at(reg, chunk), &*self.at(other, chunk)) }
    }

    /// A chunk of any type.
    #[inline(always)]
    pub fn get<T: Word>(&self, reg: Reg, chunk: usize) -> [T; CHUNK] {
        if T::WIDTH == Width::Bool {
            let bits = self.mask(reg)[chunk % CHUNKS];
            return std::array::from_fn(|lane| T::from_bits((bits >> lane).into()));
        }
        // SAFETY: as in `chunk`; every `Word` but `bool` is a number.
        unsafe { *self.at(reg, chunk) }
    }

    #[inline(always)]
    pub fn set<T: Word>(&mut self, reg: Reg, chunk: usize, values: [T; CHUNK]) {
        if T::WIDTH != Width::Bool {
            // SAFETY: as in `chunk`, and the file is borrowed exclusively.
            return unsafe { *self.at(reg, chunk) = values };
        }
        let mut truths = [false; CHUNK];
        for lane in 0..CHUNK {
            truths[lane] = values[lane].bits() != 0;
        }
        match reg.is_varying() {
            true => self.mask_mut(reg)[chunk % CHUNKS] = pack(truths),
            false => *self.mask_mut(reg) = [pack(truths); CHUNKS],
        }
    }

    /// A chunk whose width is only known at run time.
    #[inline]
    pub fn get_bits(&self, reg: Reg, width: Width, chunk: usize) -> [u64; CHUNK] {
        for_width!(width, T => self.get::<T>(reg, chunk).map(Word::bits))
    }

    #[inline]
    pub fn set_bits(&mut self, reg: Reg, width: Width, chunk: usize, bits: [u64; CHUNK]) {
        for_width!(width, T => self.set(reg, chunk, bits.map(T::from_bits)))
    }
}

/// Evaluates an expression with a name for the type that has a width.
macro_rules! for_width {
    ($width:expr, $ty:ident => $body:expr) => {
        for_width!($width, $ty => $body, bool => { type $ty = bool; $body })
    };
    ($width:expr, $ty:ident => $body:expr, bool => $bool:expr) => {
        match $width {
            Width::Bool => $bool,
            Width::W8 => { type $ty = u8; $body }
            Width::W16 => { type $ty = u16; $body }
            Width::W32 => { type $ty = u32; $body }
            Width::W64 => { type $ty = u64; $body }
        }
    };
}
pub(crate) use for_width;

//! A batch's values.
//!
//! A varying value has a register with room for every chunk. A uniform one has a single chunk, with
//! the same bits in each lane, which serves for all. A boolean is a [`Mask`] either way.
//!
//! Invariant: a [`Reg`] comes from the [`RegisterLayout`] that the [`Registers`] were made for, and
//! is used at its own width, with a chunk below the layout's count. Kernels rely on that in place
//! of a bounds check for each chunk, which debug builds still make.
#![allow(unsafe_code)]

use std::marker::PhantomData;

use spirula_ir::scalar::{Width, Word};
use spirula_runtime::Number;
use spirula_runtime::mask::{CHUNK, CHUNKS, Mask, SetBits, pack};

/// Where a value is. The default is a register that holds a uniform zero of any width.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Reg {
    /// Its first byte.
    offset: u32,
    /// All ones if it is varying, and zero if it is uniform. Masking a chunk's offset with this
    /// finds the chunk either way, with no branch.
    varying_mask: u32,
}

impl Reg {
    #[inline(always)]
    pub fn is_varying(self) -> bool {
        self.varying_mask != 0
    }

    /// The chunks to compute it in: the `active` ones if it is varying, and otherwise the first.
    #[inline(always)]
    pub fn chunks(self, active: u32) -> SetBits {
        SetBits((active & self.varying_mask) | (1 & !self.varying_mask))
    }

    /// The first byte of the part of it that starts `bytes` into a varying register.
    #[inline(always)]
    fn offset_of(self, bytes: usize) -> usize {
        self.offset as usize + (bytes & self.varying_mask as usize)
    }
}

/// Registers with the same class can take each other's place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct RegisterClass {
    pub width: Width,
    pub is_varying: bool,
}

/// Gives registers their places in a batch's memory.
#[derive(Clone, Debug)]
pub(crate) struct RegisterLayout {
    chunks: u32,
    bytes: u32,
}

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct CacheLine([u8; LINE_BYTES]);

const LINE_BYTES: usize = 64;

impl RegisterLayout {
    /// A layout for batches of so many chunks, which has only the default register.
    pub fn new(chunks: usize) -> Self {
        Self {
            chunks: chunks as u32,
            bytes: size_of::<[u64; CHUNK]>() as u32,
        }
    }

    /// Adds a register, unless there is no room for one.
    pub fn add(&mut self, class: RegisterClass) -> Option<Reg> {
        let chunks = if class.is_varying { self.chunks } else { 1 };
        let bytes = match class.width {
            Width::Bool => size_of::<Mask>() as u32,
            width => width.bytes() * CHUNK as u32 * chunks,
        };
        let offset = self.bytes;
        self.bytes = offset.checked_add(bytes.next_multiple_of(LINE_BYTES as u32))?;
        Some(Reg {
            offset,
            varying_mask: if class.is_varying { u32::MAX } else { 0 },
        })
    }

    /// The bytes of all its registers.
    pub fn bytes(&self) -> usize {
        self.bytes as usize
    }
}

/// The memory of a batch's registers.
pub(crate) struct Registers(Box<[CacheLine]>);

/// A batch's registers, borrowed for a kernel.
///
/// It holds their address by value, so that the compiler need not load that again after each write.
pub(crate) struct RegisterFile<'r> {
    start: *mut u8,
    len: usize,
    registers: PhantomData<&'r mut Registers>,
}

impl Registers {
    pub fn new(layout: &RegisterLayout) -> Self {
        Self(vec![CacheLine([0; LINE_BYTES]); layout.bytes() / LINE_BYTES].into())
    }

    #[inline(always)]
    pub fn file(&mut self) -> RegisterFile<'_> {
        RegisterFile {
            start: self.0.as_mut_ptr().cast(),
            len: size_of_val(&*self.0),
            registers: PhantomData,
        }
    }

    /// One chunk of a 32-bit value, with its bounds checked.
    #[inline]
    pub fn words(&self, reg: Reg, chunk: usize) -> &[u32; CHUNK] {
        let chunk_bytes = size_of::<[u32; CHUNK]>();
        let first_line = reg.offset_of(chunk * chunk_bytes) / LINE_BYTES;
        let lines = &self.0[first_line..first_line + chunk_bytes / LINE_BYTES];
        // SAFETY: the lines have as many bytes as a chunk and are aligned, and any bits are
        // numbers.
        unsafe { &*lines.as_ptr().cast() }
    }

    /// One lane's bits, with their bounds checked.
    #[inline]
    pub fn bits(&self, reg: Reg, width: Width, lane: usize) -> u64 {
        let read = |offset: usize, len: usize| {
            let CacheLine(line) = &self.0[offset / LINE_BYTES];
            let bytes = line[offset % LINE_BYTES..][..len].iter();
            bytes.rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
        };
        let bytes = width.bytes() as usize;
        match width {
            Width::Bool => read(reg.offset as usize + lane / 8, 1) >> (lane % 8) & 1,
            // The commonest width gets a copy of `read` with a constant length.
            Width::W32 => read(reg.offset_of(lane * 4), 4),
            _ => read(reg.offset_of(lane * bytes), bytes),
        }
    }
}

impl RegisterFile<'_> {
    /// The address of the `T` with this index in a register.
    #[inline(always)]
    fn address<T>(&self, reg: Reg, index: usize) -> *mut T {
        let offset = reg.offset_of(index * size_of::<T>());
        debug_assert!(offset + size_of::<T>() <= self.len);
        self.start.wrapping_add(offset).cast()
    }

    /// A boolean.
    #[inline(always)]
    pub fn mask(&self, reg: Reg) -> &Mask {
        // SAFETY: by the invariant the register is in bounds and aligned, and any bits are a mask.
        unsafe { &*self.address(reg, 0) }
    }

    #[inline(always)]
    pub fn mask_mut(&mut self, reg: Reg) -> &mut Mask {
        // SAFETY: as in `mask`, and the file is borrowed exclusively.
        unsafe { &mut *self.address(reg, 0) }
    }

    /// A chunk of a number.
    #[inline(always)]
    pub fn chunk<T: Number>(&self, reg: Reg, chunk: usize) -> &[T; CHUNK] {
        // SAFETY: by the invariant the chunk is in bounds and aligned, and any bits are numbers.
        unsafe { &*self.address(reg, chunk) }
    }

    /// The value of a uniform 32-bit register.
    #[inline(always)]
    pub fn uniform_word(&self, reg: Reg) -> u32 {
        self.chunk(reg, 0)[0]
    }

    /// The value of a uniform boolean.
    #[inline(always)]
    pub fn uniform_bool(&self, reg: Reg) -> bool {
        self.mask(reg)[0] != 0
    }

    /// A chunk of one register to write, and the same chunk of another to read.
    #[inline(always)]
    pub fn chunk_pair<T: Number, U: Number>(
        &mut self,
        written: Reg,
        read: Reg,
        chunk: usize,
    ) -> (&mut [T; CHUNK], &[U; CHUNK]) {
        assert!(written.offset != read.offset);
        // SAFETY: as in `chunk`. The file is borrowed exclusively, and registers do not overlap.
        unsafe {
            (
                &mut *self.address(written, chunk),
                &*self.address(read, chunk),
            )
        }
    }

    /// A copy of a chunk of any type.
    #[inline(always)]
    pub fn get<T: Word>(&self, reg: Reg, chunk: usize) -> [T; CHUNK] {
        if T::WIDTH == Width::Bool {
            let bits = self.mask(reg)[chunk % CHUNKS];
            return std::array::from_fn(|lane| T::from_bits((bits >> lane).into()));
        }
        // SAFETY: as in `chunk`, since every `Word` but `bool` is a number.
        unsafe { *self.address(reg, chunk) }
    }

    /// Replaces a chunk of any type.
    #[inline(always)]
    pub fn set<T: Word>(&mut self, reg: Reg, chunk: usize, values: [T; CHUNK]) {
        if T::WIDTH != Width::Bool {
            // SAFETY: as in `get`, and the file is borrowed exclusively.
            return unsafe { *self.address(reg, chunk) = values };
        }
        let mut booleans = [false; CHUNK];
        for lane in 0..CHUNK {
            booleans[lane] = values[lane].bits() != 0;
        }
        if reg.is_varying() {
            self.mask_mut(reg)[chunk % CHUNKS] = pack(booleans);
        } else {
            *self.mask_mut(reg) = [pack(booleans); CHUNKS];
        }
    }

    /// As [`get`](Self::get), for a width that is only known at run time.
    #[inline]
    pub fn get_bits(&self, reg: Reg, width: Width, chunk: usize) -> [u64; CHUNK] {
        for_width!(width, T => self.get::<T>(reg, chunk).map(Word::bits))
    }

    /// As [`set`](Self::set), for a width that is only known at run time.
    #[inline]
    pub fn set_bits(&mut self, reg: Reg, width: Width, chunk: usize, bits: [u64; CHUNK]) {
        for_width!(width, T => self.set(reg, chunk, bits.map(T::from_bits)))
    }
}

/// Evaluates an expression with a name for the type that has a width, as in
/// `for_width!(width, T => size_of::<T>())`. Booleans can be given an expression of their own.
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

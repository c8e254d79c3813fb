//! Bytes that several threads read and write at once. Every access here checks its bounds.
//!
//! A shader with a data race makes these accesses race too. What they read is only ever data: each bounds check is on a
//! copy of the index, so a race changes results but cannot reach other memory.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use spirula_ir::scalar::Width;

/// An unsigned integer, for which any bits are a value.
pub(crate) trait Number: spirula_ir::scalar::Word {}
impl Number for u8 {}
impl Number for u16 {}
impl Number for u32 {}
impl Number for u64 {}

/// A view of bytes, of which there are at most 2^31.
#[derive(Clone, Copy, Debug)]
pub struct Memory<'a> {
    start: NonNull<u8>,
    len: u32,
    /// The same, or 0 if the bytes cannot be written.
    writable: u32,
    bytes: PhantomData<&'a [AtomicU8]>,
}

// SAFETY: the bytes are borrowed exclusively or never written, and no reference to them is ever made.
unsafe impl Send for Memory<'_> {}
// SAFETY: as above.
unsafe impl Sync for Memory<'_> {}

impl Default for Memory<'_> {
    fn default() -> Self {
        Self::read_only(&[])
    }
}

impl<'a> Memory<'a> {
    /// The first 2^31 of `bytes`.
    #[inline(always)]
    pub fn new(bytes: &'a mut [u8]) -> Self {
        let len = bytes.len().min(1 << 31) as u32;
        Self {
            start: NonNull::from(bytes).cast(),
            len,
            writable: len,
            bytes: PhantomData,
        }
    }

    /// The first 2^31 of the `len` bytes from `start`, which other views may have too.
    ///
    /// # Safety
    ///
    /// The bytes must be writable for as long as the view lives, with no reference to them in use.
    #[inline(always)]
    pub unsafe fn from_raw_parts(start: NonNull<u8>, len: usize) -> Self {
        let len = len.min(1 << 31) as u32;
        Self {
            start,
            len,
            writable: len,
            bytes: PhantomData,
        }
    }

    /// The first 2^31 of `bytes`, with writes dropped.
    #[inline(always)]
    pub fn read_only(bytes: &'a [u8]) -> Self {
        Self {
            start: NonNull::from(bytes).cast(),
            len: bytes.len().min(1 << 31) as u32,
            writable: 0,
            bytes: PhantomData,
        }
    }

    /// How many bytes it has.
    #[inline(always)]
    pub fn len(self) -> usize {
        self.len as usize
    }

    /// Whether it has none.
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// Its first byte. Views of the same bytes have the same address.
    #[inline(always)]
    pub fn as_ptr(self) -> *mut u8 {
        self.start.as_ptr()
    }

    /// Whether its bytes can be written.
    #[inline(always)]
    pub fn is_writable(self) -> bool {
        self.writable > 0
    }

    /// Some of its bytes, if it has them all.
    #[inline(always)]
    pub fn part(self, range: Range<u64>) -> Option<Self> {
        let len = range
            .end
            .checked_sub(range.start)
            .filter(|_| range.end <= self.len.into())? as u32;
        // SAFETY: the range is inside the bytes.
        let start = unsafe { self.start.add(range.start as usize) };
        Some(Self {
            start,
            len,
            writable: len.min(self.writable),
            bytes: PhantomData,
        })
    }

    /// Its bytes from `offset` on, which may be none.
    #[inline(always)]
    pub(crate) fn skip(self, offset: u32) -> Self {
        self.part(offset.into()..self.len.into())
            .unwrap_or_default()
    }

    /// `offset` is at most `(2^32 - 1)^2 + 2^32`, so adding a size cannot overflow.
    #[inline(always)]
    fn at<T>(self, offset: u64, len: u32) -> Option<*mut T> {
        (offset + size_of::<T>() as u64 <= len.into())
            .then(|| self.as_ptr().wrapping_add(offset as usize).cast())
    }

    #[inline(always)]
    pub(crate) fn read<T: Number, const N: usize>(self, offset: u64) -> Option<[T; N]> {
        // SAFETY: the bytes are in bounds, and any bits are numbers.
        self.at::<[T; N]>(offset, self.len)
            .map(|at| unsafe { at.read_unaligned() })
    }

    /// Returns whether the bytes are there.
    #[inline(always)]
    pub(crate) fn write<T: Number, const N: usize>(self, offset: u64, values: [T; N]) -> bool {
        // SAFETY: the bytes are in bounds and writable.
        self.at::<[T; N]>(offset, self.writable)
            .map(|at| unsafe { at.write_unaligned(values) })
            .is_some()
    }

    /// Replaces its first bytes, as many as it has.
    pub fn overwrite(self, bytes: &[u8]) {
        // SAFETY: no more bytes are copied than either has, and these are writable.
        unsafe {
            std::ptr::copy(
                bytes.as_ptr(),
                self.as_ptr(),
                bytes.len().min(self.writable as usize),
            )
        }
    }

    /// The byte offsets of `indices`, if a `T` at each is among the first `len` bytes.
    #[inline(always)]
    fn offsets<T, const N: usize>(
        self,
        mut indices: [u32; N],
        scale: u32,
        len: u32,
    ) -> Option<[u32; N]> {
        let mut greatest = 0;
        for index in &mut indices {
            greatest = greatest.max(*index);
            *index = index.wrapping_mul(scale);
        }
        self.at::<T>(u64::from(greatest) * u64::from(scale), len)
            .map(|_| indices)
    }

    /// Reads at each index times `scale`, unless one is out of bounds.
    #[inline(always)]
    pub(crate) fn gather<T: Number, const N: usize>(
        self,
        indices: [u32; N],
        scale: u32,
        out: &mut [T; N],
    ) -> bool {
        let Some(offsets) = self.offsets::<T, N>(indices, scale, self.len) else {
            return false;
        };
        for (value, &offset) in out.iter_mut().zip(std::hint::black_box(&offsets)) {
            // SAFETY: even the greatest offset is in bounds, and any bits are a number.
            *value = unsafe {
                self.as_ptr()
                    .add(offset as usize)
                    .cast::<T>()
                    .read_unaligned()
            };
        }
        true
    }

    /// Writes at each index times `scale` in turn, unless one is out of bounds.
    #[inline(always)]
    pub(crate) fn scatter<T: Number, const N: usize>(
        self,
        indices: [u32; N],
        scale: u32,
        values: &[T; N],
    ) -> bool {
        let Some(offsets) = self.offsets::<T, N>(indices, scale, self.writable) else {
            return false;
        };
        for (&value, &offset) in values.iter().zip(std::hint::black_box(&offsets)) {
            // SAFETY: even the greatest offset is in bounds, and the bytes are writable.
            unsafe {
                self.as_ptr()
                    .add(offset as usize)
                    .cast::<T>()
                    .write_unaligned(value)
            };
        }
        true
    }

    /// The scalar at `offset`. A boolean is four bytes, and true unless they are zero.
    #[inline(always)]
    pub fn load(self, offset: u64, width: Width) -> Option<u64> {
        let offset = offset.min(1 << 32);
        match width {
            Width::Bool => self.read::<u32, 1>(offset).map(|[it]| u64::from(it != 0)),
            Width::W8 => self.read::<u8, 1>(offset).map(|[it]| it.into()),
            Width::W16 => self.read::<u16, 1>(offset).map(|[it]| it.into()),
            Width::W32 => self.read::<u32, 1>(offset).map(|[it]| it.into()),
            Width::W64 => self.read::<u64, 1>(offset).map(|[it]| it),
        }
    }

    /// Writes a scalar, and returns whether its bytes are there.
    #[inline(always)]
    pub fn store(self, offset: u64, width: Width, bits: u64) -> bool {
        let offset = offset.min(1 << 32);
        match width {
            Width::W8 => self.write(offset, [bits as u8]),
            Width::W16 => self.write(offset, [bits as u16]),
            Width::Bool | Width::W32 => self.write(offset, [bits as u32]),
            Width::W64 => self.write(offset, [bits]),
        }
    }

    /// Atomically replaces a scalar with what `change` makes of it, if anything, and returns what it was. One that is
    /// not aligned, as Vulkan requires, is changed but not atomically.
    #[inline(always)]
    pub fn update(
        self,
        offset: u64,
        width: Width,
        change: impl Fn(u64) -> Option<u64>,
    ) -> Option<u64> {
        macro_rules! update {
            ($atomic:ty, $ty:ty) => {
                self.at::<$ty>(offset.min(1 << 32), self.writable)
                    .filter(|at| at.is_aligned())
                    .map(|at| {
                        // SAFETY: the bytes are in bounds, writable and aligned.
                        let atomic = unsafe { <$atomic>::from_ptr(at) };
                        let (Ok(old) | Err(old)) = atomic.fetch_update(SeqCst, SeqCst, |old| {
                            change(old.into()).map(|new| new as $ty)
                        });
                        u64::from(old)
                    })
            };
        }
        let old = match width {
            Width::W8 => update!(AtomicU8, u8),
            Width::W16 => update!(AtomicU16, u16),
            Width::Bool | Width::W32 => update!(AtomicU32, u32),
            Width::W64 => update!(AtomicU64, u64),
        };
        old.or_else(|| self.update_alone(offset, width, change))
    }

    /// The same, for memory that no other thread has.
    #[inline(always)]
    pub fn update_alone(
        self,
        offset: u64,
        width: Width,
        change: impl Fn(u64) -> Option<u64>,
    ) -> Option<u64> {
        self.load(offset, width)
            .inspect(|&old| _ = change(old).map(|new| self.store(offset, width, new)))
    }
}

//! A view of bytes that several threads read and write at once. Every access checks its bounds.
//!
//! A shader with a data race makes these accesses race too. What they read is only ever data: each
//! bounds check is on a copy of the index, so a race changes results but cannot reach other memory.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use spirula_ir::scalar::{Width, Word};

/// The most bytes that a view has.
const MAX_LEN: usize = 1 << 31;
/// A fill doubles what it has written until that is this long, and so still in the nearest cache.
const FILL_BLOCK_BYTES: usize = 4096;

/// An unsigned integer, for which any bits are a value.
pub trait Number: Word + bytemuck::Pod {}
impl Number for u8 {}
impl Number for u16 {}
impl Number for u32 {}
impl Number for u64 {}

/// A view of at most 2^31 bytes, which other views may share.
#[derive(Clone, Copy, Debug)]
pub struct Memory<'a> {
    start: NonNull<u8>,
    len: u32,
    /// The length for writes: `len`, or 0 if the view is read-only.
    writable_len: u32,
    bytes: PhantomData<&'a [AtomicU8]>,
}

// SAFETY: a view makes no reference to its bytes, and nothing else has one if they are writable.
unsafe impl Send for Memory<'_> {}
// SAFETY: as above.
unsafe impl Sync for Memory<'_> {}

impl Default for Memory<'_> {
    #[inline(always)]
    fn default() -> Self {
        Self::read_only(&[])
    }
}

impl<'a> Memory<'a> {
    /// The first 2^31 of `bytes`.
    #[inline(always)]
    pub fn new(bytes: &'a mut [u8]) -> Self {
        let len = bytes.len();
        // SAFETY: the bytes are borrowed exclusively for as long as the view lives.
        unsafe { Self::from_raw_parts(NonNull::from(bytes).cast(), len) }
    }

    /// The first 2^31 of the `len` bytes from `start`.
    ///
    /// # Safety
    ///
    /// The bytes must be writable for as long as the view lives, with no reference to them in use.
    #[inline(always)]
    pub(crate) unsafe fn from_raw_parts(start: NonNull<u8>, len: usize) -> Self {
        let len = len.min(MAX_LEN) as u32;
        Self {
            start,
            len,
            writable_len: len,
            bytes: PhantomData,
        }
    }

    /// The first 2^31 of `bytes`. Writes to the view are dropped.
    #[inline(always)]
    pub fn read_only(bytes: &'a [u8]) -> Self {
        Self {
            start: NonNull::from(bytes).cast(),
            len: bytes.len().min(MAX_LEN) as u32,
            writable_len: 0,
            bytes: PhantomData,
        }
    }

    /// How many bytes it has.
    #[inline(always)]
    pub fn len(self) -> usize {
        self.len as usize
    }

    /// Whether it has no bytes.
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
        self.writable_len > 0
    }

    /// Some of its bytes, if it has them all.
    #[inline(always)]
    pub fn part(self, range: Range<u64>) -> Option<Self> {
        if range.start > range.end || range.end > self.len.into() {
            return None;
        }
        let len = (range.end - range.start) as u32;
        // SAFETY: the range is inside the bytes.
        let start = unsafe { self.start.add(range.start as usize) };
        Some(Self {
            start,
            len,
            writable_len: len.min(self.writable_len),
            bytes: PhantomData,
        })
    }

    /// Its bytes from `offset` on, which may be none.
    #[inline(always)]
    pub fn skip(self, offset: u32) -> Self {
        self.part(offset.into()..self.len.into())
            .unwrap_or_default()
    }

    /// Replaces its first bytes with those of `source`, as many as both have. The two may overlap.
    #[inline]
    pub fn copy_from(self, source: Memory<'_>) {
        let count = self.writable_len.min(source.len) as usize;
        // SAFETY: both views have that many bytes, and this one's are writable.
        unsafe { std::ptr::copy(source.as_ptr(), self.as_ptr(), count) }
    }

    /// Replaces its first bytes with `bytes`, as many as it has.
    #[inline]
    pub fn overwrite(self, bytes: &[u8]) {
        self.copy_from(Memory::read_only(bytes));
    }

    /// Copies its first bytes to `out`, as many as that has room for.
    #[inline]
    pub fn copy_to(self, out: &mut [u8]) {
        Memory::new(out).copy_from(self);
    }

    /// Repeats `pattern` over all of its bytes. The last repetition may be cut short.
    pub fn fill(self, pattern: &[u8]) {
        let Some(&first) = pattern.first() else {
            return;
        };
        if pattern.iter().all(|&byte| byte == first) {
            // SAFETY: it has that many writable bytes.
            return unsafe { self.as_ptr().write_bytes(first, self.writable_len as usize) };
        }
        self.overwrite(pattern);
        let mut filled = pattern.len();
        let mut block_len = pattern.len();
        while filled < self.len() {
            let block = self.part(0..block_len as u64).unwrap_or_default();
            self.skip(filled as u32).copy_from(block);
            filled += block_len;
            if filled <= FILL_BLOCK_BYTES {
                block_len = filled;
            }
        }
    }

    /// The address of a `T` at `offset`, if that lies among the first `len` bytes.
    #[inline(always)]
    fn address<T>(self, offset: u64, len: u32) -> Option<*mut T> {
        let last_start = u64::from(len).checked_sub(size_of::<T>() as u64)?;
        (offset <= last_start).then(|| self.as_ptr().wrapping_add(offset as usize).cast())
    }

    /// Reads `N` neighbouring numbers, if it has all of their bytes.
    #[inline(always)]
    pub fn read<T: Number, const N: usize>(self, offset: u64) -> Option<[T; N]> {
        let address = self.address::<[T; N]>(offset, self.len)?;
        // SAFETY: the bytes are in bounds, and any bits are numbers.
        Some(unsafe { address.read_unaligned() })
    }

    /// Writes `N` neighbouring numbers if it has all of their bytes, and returns whether it did.
    #[inline(always)]
    pub fn write<T: Number, const N: usize>(self, offset: u64, values: [T; N]) -> bool {
        let Some(address) = self.address::<[T; N]>(offset, self.writable_len) else {
            return false;
        };
        // SAFETY: the bytes are in bounds and writable.
        unsafe { address.write_unaligned(values) };
        true
    }

    /// Each index times `scale`, if a `T` at each of those offsets is among the first `len` bytes.
    #[inline(always)]
    fn checked_offsets<T, const N: usize>(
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
        self.address::<T>(u64::from(greatest) * u64::from(scale), len)?;
        Some(indices)
    }

    /// Reads at each index times `scale` if all are in bounds, and returns whether it did.
    #[inline(always)]
    pub fn gather<T: Number, const N: usize>(
        self,
        indices: [u32; N],
        scale: u32,
        out: &mut [T; N],
    ) -> bool {
        let Some(offsets) = self.checked_offsets::<T, N>(indices, scale, self.len) else {
            return false;
        };
        // `black_box` keeps the offsets in memory, from where they load faster than from a vector.
        for (value, &offset) in out.iter_mut().zip(std::hint::black_box(&offsets)) {
            let address = self.as_ptr().wrapping_add(offset as usize).cast::<T>();
            // SAFETY: even the greatest offset is in bounds, and any bits are a number.
            *value = unsafe { address.read_unaligned() };
        }
        true
    }

    /// Writes at each index times `scale` in turn if all are in bounds, and returns whether it did.
    #[inline(always)]
    pub fn scatter<T: Number, const N: usize>(
        self,
        indices: [u32; N],
        scale: u32,
        values: &[T; N],
    ) -> bool {
        let Some(offsets) = self.checked_offsets::<T, N>(indices, scale, self.writable_len) else {
            return false;
        };
        for (&value, &offset) in values.iter().zip(std::hint::black_box(&offsets)) {
            let address = self.as_ptr().wrapping_add(offset as usize).cast::<T>();
            // SAFETY: even the greatest offset is in bounds, and the bytes are writable.
            unsafe { address.write_unaligned(value) };
        }
        true
    }

    /// The scalar at `offset`. A boolean takes four bytes, and is true unless they are zero.
    #[inline(always)]
    pub fn load(self, offset: u64, width: Width) -> Option<u64> {
        match width {
            Width::Bool => self.read::<u32, 1>(offset).map(|[bits]| (bits != 0).into()),
            Width::W8 => self.read::<u8, 1>(offset).map(|[bits]| bits.into()),
            Width::W16 => self.read::<u16, 1>(offset).map(|[bits]| bits.into()),
            Width::W32 => self.read::<u32, 1>(offset).map(|[bits]| bits.into()),
            Width::W64 => self.read::<u64, 1>(offset).map(|[bits]| bits),
        }
    }

    /// Writes a scalar if it has all of its bytes, and returns whether it did.
    #[inline(always)]
    pub fn store(self, offset: u64, width: Width, bits: u64) -> bool {
        match width {
            Width::W8 => self.write(offset, [bits as u8]),
            Width::W16 => self.write(offset, [bits as u16]),
            Width::Bool | Width::W32 => self.write(offset, [bits as u32]),
            Width::W64 => self.write(offset, [bits]),
        }
    }

    /// Atomically replaces a scalar with what `change` makes of it, if anything, and returns the
    /// old value. A scalar that is not aligned, as Vulkan requires, is changed but not atomically.
    #[inline(always)]
    pub fn update(
        self,
        offset: u64,
        width: Width,
        change: impl Fn(u64) -> Option<u64>,
    ) -> Option<u64> {
        macro_rules! update {
            ($atomic:ty, $number:ty) => {
                self.address::<$atomic>(offset, self.writable_len)
                    .filter(|address| address.is_aligned())
                    .map(|address| {
                        // SAFETY: the bytes are in bounds, writable and aligned.
                        let atomic = unsafe { <$atomic>::from_ptr(address.cast()) };
                        let narrowed = |old: $number| change(old.into()).map(|new| new as $number);
                        let (Ok(old) | Err(old)) = atomic.fetch_update(SeqCst, SeqCst, narrowed);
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
        old.or_else(|| self.update_unshared(offset, width, change))
    }

    /// As [`update`](Self::update) but not atomic, for memory that no other thread uses.
    #[inline(always)]
    pub fn update_unshared(
        self,
        offset: u64,
        width: Width,
        change: impl Fn(u64) -> Option<u64>,
    ) -> Option<u64> {
        let old = self.load(offset, width)?;
        if let Some(new) = change(old) {
            self.store(offset, width, new);
        }
        Some(old)
    }
}

//! Memory that shaders read and write.
#![allow(unsafe_code)]

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

use spirula_binary::{Diagnostic, Result};
use spirula_vm::Memory;

use crate::limits;

/// A run of bytes that can be bound to a dispatch.
#[derive(Debug)]
pub struct Buffer {
    /// Keeps the bytes alive. They are only ever reached through `start`.
    storage: Option<Arc<Vec<u8>>>,
    start: NonNull<u8>,
    len: usize,
}

// SAFETY: a buffer has its bytes to itself, as a vector does, but for what the caller of `alias` answers for.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}

impl Default for Buffer {
    fn default() -> Self {
        Self {
            storage: None,
            start: NonNull::dangling(),
            len: 0,
        }
    }
}

impl Buffer {
    /// A new buffer starts at a multiple of this, so that a vector never straddles two cache lines.
    pub const ALIGNMENT: usize = 64;

    /// `len` zeros. Pages that are never touched take no memory.
    pub fn new(len: u64) -> Result<Self> {
        let refuse =
            |why: &str| Diagnostic::error("limit", format!("a buffer of {len} bytes is {why}"));
        if len > limits::BUFFER_BYTES {
            return Err(refuse("over the limit of 2 GiB"));
        }
        let len = len as usize;
        let mut storage: Vec<u8> = bytemuck::try_zeroed_vec(len + Self::ALIGNMENT)
            .map_err(|()| refuse("more than the system has memory for"))?;
        let padding = storage.as_ptr().addr().wrapping_neg() % Self::ALIGNMENT;
        let start = NonNull::from(&mut storage[padding..]).cast();
        Ok(Self {
            storage: Some(Arc::new(storage)),
            start,
            len,
        })
    }

    /// A copy of `bytes`.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let mut buffer = Self::new(bytes.len() as u64)?;
        buffer.bytes_mut().copy_from_slice(bytes);
        Ok(buffer)
    }

    /// The device address of the buffer at `index` among those given to [`Pipeline::dispatch`](crate::Pipeline::dispatch).
    pub fn address(index: usize) -> u64 {
        (index as u64 + 1) << 32
    }

    /// Its contents.
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the storage has these bytes, and no alias writes them meanwhile.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }

    /// Its contents, to change.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the storage has these bytes, and no alias uses them meanwhile.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.len) }
    }

    /// Its first byte, for a driver to map.
    pub fn as_ptr(&self) -> *mut u8 {
        self.start.as_ptr()
    }

    /// A second buffer over some of the same bytes, if it has them all. Either keeps them alive.
    ///
    /// # Safety
    ///
    /// A byte that is written through one of the two must not be used through the other at the same time, except by
    /// shaders.
    pub unsafe fn alias(&self, range: Range<u64>) -> Option<Self> {
        let len = range
            .end
            .checked_sub(range.start)
            .filter(|_| range.end <= self.len as u64)? as usize;
        // SAFETY: the range is inside the bytes.
        Some(Self {
            storage: self.storage.clone(),
            start: unsafe { self.start.add(range.start as usize) },
            len,
        })
    }

    /// Its bytes as shaders share them. Unlike a slice, this may overlap an alias's.
    pub(crate) fn memory(&mut self) -> Memory<'_> {
        // SAFETY: the storage has these bytes, and the borrow keeps references to them from being made.
        unsafe { Memory::from_raw_parts(self.start, self.len) }
    }
}

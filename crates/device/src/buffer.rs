//! Memory that shaders read and write.

use spirula_binary::{Diagnostic, Result};

use crate::limits;

/// A vector that starts at a multiple of this never straddles two cache lines.
const ALIGNMENT: usize = 64;

/// A run of bytes that can be bound to a dispatch.
#[derive(Debug, Default)]
pub struct Buffer {
    storage: Vec<u8>,
    start: usize,
    len: usize,
}

impl Buffer {
    /// `len` zeros. Pages that are never touched take no memory.
    pub fn new(len: u64) -> Result<Self> {
        let refuse = |why: &str| Diagnostic::error("limit", format!("a buffer of {len} bytes is {why}"));
        if len > limits::BUFFER_BYTES {
            return Err(refuse("over the limit of 2 GiB"));
        }
        let len = len as usize;
        let storage: Vec<u8> =
            bytemuck::try_zeroed_vec(len + ALIGNMENT).map_err(|()| refuse("more than the system has memory for"))?;
        Ok(Self { start: storage.as_ptr().addr().wrapping_neg() % ALIGNMENT, storage, len })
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
        &self.storage[self.start..][..self.len]
    }

    /// Its contents, to change.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.storage[self.start..][..self.len]
    }
}

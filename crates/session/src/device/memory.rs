//! The memory of one buffer or image.

use spirula_binary::Result;
use spirula_data::Bytes;
use spirula_device::HostMemory;

/// Memory that shaders can use. It is filled before they share it, and read by copying.
#[derive(Default)]
pub(crate) struct Memory(HostMemory);

impl Memory {
    /// Pages that are never touched take no room.
    pub fn zeroed(size: u64) -> Result<Self> {
        HostMemory::new(size).map(Self)
    }

    /// Memory that `fill` writes in place, starting from zeros.
    pub fn filled(size: u64, fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<Self> {
        HostMemory::with_contents(size, fill).map(Self)
    }

    /// Another handle to the same bytes, for the device.
    pub(super) fn share(&self) -> HostMemory {
        self.0.clone()
    }
}

impl Bytes for Memory {
    fn size(&self) -> usize {
        self.0.len() as usize
    }

    fn copy_to(&self, offset: usize, out: &mut [u8]) {
        let copied = self.0.read(offset as u64, out);
        copied.expect("the caller keeps within the size");
    }
}

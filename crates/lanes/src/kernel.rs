//! What a program that was lowered from a kernel has beside its code.

use spirula_ir::kernel::Argument;

/// With 64-bit addresses an allocation's number is the high word, and its first byte has this for the low word. So a
/// pointer that is a little before or after its allocation still names it.
pub const FIRST_BYTE: u32 = 1 << 31;

/// With 32-bit addresses each allocation starts this far into a run of pages, for the same reason.
pub const MARGIN: u32 = 1 << 16;

/// See [`Program::kernel`](crate::Program::kernel).
#[derive(Clone, Debug, Default)]
pub struct Kernel {
    /// Its arguments. Each but those in local memory is a resource, in set 0 and with its index as the binding.
    pub arguments: Vec<Argument>,
    /// The module's variables in global memory: each one's index among the resources, and its first bytes. The rest
    /// are zero.
    pub variables: Vec<(usize, Vec<u8>)>,
    /// The most bytes that an argument's buffer may have.
    pub buffer_limit: u64,
    /// With 32-bit addresses, that of each allocation, or 0 if it has none.
    pub bases: Option<Vec<u32>>,
}

impl Kernel {
    /// The address of an allocation's first byte.
    pub fn address(&self, allocation: u32) -> u64 {
        match &self.bases {
            Some(bases) => bases.get(allocation as usize).copied().unwrap_or(0).into(),
            None => u64::from(allocation) << 32 | u64::from(FIRST_BYTE),
        }
    }

    /// The allocation that an address is in or beside, and the offset there.
    pub fn locate(&self, address: u64) -> (u32, i64) {
        let allocation = self.bases.as_ref().map_or((address >> 32) as u32, |bases| {
            let below = bases
                .iter()
                .zip(0..)
                .filter(|&(&base, _)| base > 0 && u64::from(base - MARGIN) <= address);
            below.max().map_or(0, |(_, allocation)| allocation)
        });
        (
            allocation,
            address.wrapping_sub(self.address(allocation)) as i64,
        )
    }
}

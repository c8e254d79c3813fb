//! What a program that was lowered from an OpenCL kernel has beside its code: its arguments, and
//! the addresses that its pointers give to allocations.
//!
//! C lets a pointer stray a little before or after its object and come back. So each allocation
//! has unused addresses around it, and a pointer that lies in those still names the allocation.

use spirula_ir::kernel::Argument;

/// With 64-bit addresses, the high word is the allocation's number, and this is the low word of
/// the allocation's first byte.
pub const FIRST_BYTE: u32 = 1 << 31;

/// With 32-bit addresses, each allocation has a run of pages, and starts this far into it.
pub const MARGIN: u32 = 1 << 16;

/// See [`Program::kernel`](crate::Program::kernel).
#[derive(Clone, Debug, Default)]
pub struct Kernel {
    /// Its arguments. Each one that is not in local memory is also a resource, in set 0 and with
    /// the argument's index as its binding.
    pub arguments: Vec<Argument>,
    /// The module's variables in global memory.
    pub variables: Vec<GlobalVariable>,
    /// The most bytes that an argument's buffer may have.
    pub buffer_limit: u64,
    /// With 32-bit addresses, the address of each allocation, or 0 if it has none.
    pub bases: Option<Vec<u32>>,
}

/// A program-scope variable, for which the host supplies a buffer.
#[derive(Clone, Debug)]
pub struct GlobalVariable {
    /// Its index in [`Program::resources`](crate::Program::resources).
    pub resource: usize,
    /// The bytes that it starts with. The rest are zero.
    pub initial_bytes: Vec<u8>,
}

impl Kernel {
    /// The address of an allocation's first byte.
    pub fn address(&self, allocation: u32) -> u64 {
        match &self.bases {
            Some(bases) => bases.get(allocation as usize).copied().unwrap_or(0).into(),
            None => u64::from(allocation) << 32 | u64::from(FIRST_BYTE),
        }
    }

    /// The allocation that an address is in or beside, and the address's offset from its start.
    pub fn locate(&self, address: u64) -> (u32, i64) {
        let allocation = match &self.bases {
            Some(bases) => last_allocation_from(bases, address),
            None => (address >> 32) as u32,
        };
        let offset = address.wrapping_sub(self.address(allocation)) as i64;
        (allocation, offset)
    }
}

/// The allocation whose pages start last among those that start at or before a 32-bit address.
fn last_allocation_from(bases: &[u32], address: u64) -> u32 {
    (0..)
        .zip(bases)
        .filter(|&(_, &base)| base > 0 && u64::from(base - MARGIN) <= address)
        .max_by_key(|&(_, &base)| base)
        .map_or(0, |(allocation, _)| allocation)
}

//! Where each region lies in an invocation's private memory, or in a workgroup's.

use crate::{Backing, Program};

/// The layout of private and workgroup memory.
#[derive(Clone, Debug)]
pub struct Placement {
    starts: Vec<u32>,
    /// The bytes for each invocation, a multiple of 8.
    pub private_bytes: u32,
    /// The bytes for each workgroup, a multiple of 64.
    pub workgroup_bytes: u32,
}

impl Placement {
    /// Lays out `program`'s regions one after another.
    pub fn new(program: &Program) -> Self {
        let mut private_bytes = 0;
        let mut workgroup_bytes = 0;
        let place = |region: &crate::Region| {
            let (end, size) = match region.backing {
                Backing::Private(size) => (&mut private_bytes, size.next_multiple_of(8)),
                Backing::Workgroup(size) => (&mut workgroup_bytes, size.next_multiple_of(64)),
                _ => return 0,
            };
            std::mem::replace(end, *end + size)
        };
        Self {
            starts: program.regions.iter().map(place).collect(),
            private_bytes,
            workgroup_bytes,
        }
    }

    /// The first byte of the region with this index.
    pub fn start(&self, region: usize) -> u32 {
        self.starts[region]
    }
}

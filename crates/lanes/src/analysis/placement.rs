//! Where each region lies in an invocation's private memory, or in a workgroup's memory.
//!
//! Regions are laid out one after another, in the order of their allocations.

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
    /// Lays out `program`'s regions.
    ///
    /// # Panics
    ///
    /// If they need 4 GiB or more. The lowering refuses a shader long before that.
    pub fn new(program: &Program) -> Self {
        let mut private_bytes = 0;
        let mut workgroup_bytes = 0;
        let starts = program.regions.iter().map(|region| match region.backing {
            Backing::Private(size) => append(&mut private_bytes, size, 8),
            Backing::Workgroup(size) => append(&mut workgroup_bytes, size, 64),
            _ => 0,
        });
        Self {
            starts: starts.collect(),
            private_bytes,
            workgroup_bytes,
        }
    }

    /// The first byte of the region with this index.
    pub fn start(&self, region: usize) -> u32 {
        self.starts[region]
    }
}

/// Adds a region at the `end` of some memory, and returns where it starts.
fn append(end: &mut u32, size: u32, alignment: u32) -> u32 {
    let start = *end;
    *end = start
        .checked_add(size)
        .and_then(|end| end.checked_next_multiple_of(alignment))
        .expect("the lowering keeps memory within its limits");
    start
}

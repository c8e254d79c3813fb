//! What compiled code knows of a dispatch: an array of 64-bit words.
//!
//! After the header come the descriptor arrays and a table for each kind of memory. An entry of a table is an address, or
//! a start in private or workgroup memory, and then a size and a writable size. The last entry of each is empty.

use spirula_lanes::{Backing, Program, Space};
use spirula_runtime::{Allocation, Launch};

/// The address of a byte that is not zero once the dispatch should stop.
pub(crate) const CANCEL: u64 = 0;
/// The address of the [`Launch`], for calls back to the host.
pub(crate) const LAUNCH: u64 = 1;
/// The workgroups along each axis.
pub(crate) const GROUPS: u64 = 2;
/// For each table, the index of its first word and the index of its last entry.
const TABLES: u64 = 5;
/// For each resource: its first element's allocation, how many are bound, and the length that the shader sees.
const DESCRIPTORS: u64 = TABLES + 2 * SPACES.len() as u64;

const SPACES: [Space; 4] = [
    Space::Buffer,
    Space::Device,
    Space::Workgroup,
    Space::Private,
];

pub(crate) fn table(space: Space) -> u64 {
    TABLES + 2 * SPACES.iter().position(|&it| it == space).unwrap_or(0) as u64
}

pub(crate) fn descriptors(resource: usize) -> u64 {
    DESCRIPTORS + 3 * resource as u64
}

/// The entry of a region in the first table, whose place is fixed.
pub(crate) fn region(program: &Program, region: usize) -> u64 {
    descriptors(program.resources().len()) + 2 * region as u64
}

pub(crate) fn build(launch: &Launch<'_>) -> Vec<u64> {
    let program = launch.program();
    let mut words = vec![0; region(program, 0) as usize];
    let addresses = [
        launch.cancel.as_ptr().expose_provenance(),
        (&raw const *launch).expose_provenance(),
    ];
    words[..TABLES as usize].copy_from_slice(
        &[
            &addresses.map(|it| it as u64)[..],
            &launch.groups.map(u64::from),
        ]
        .concat(),
    );
    for (n, region) in (0..).zip(program.regions()) {
        if let Backing::Resource(resource) = region.backing {
            let (bound, length) = launch.descriptors(n);
            words[descriptors(resource) as usize..][..3]
                .copy_from_slice(&[bound.start, bound.end - bound.start, length].map(u64::from));
        }
    }
    for space in SPACES {
        let count = if space == Space::Device {
            launch.addressed().len() + 1
        } else {
            launch.allocations().len()
        };
        let start = words.len() as u64;
        words[table(space) as usize..][..2].copy_from_slice(&[start, count as u64]);
        for allocation in 0..=count as u32 {
            let (start, size, writable) = match launch.allocation(space, allocation) {
                Allocation::Private { start, len } | Allocation::Workgroup { start, len } => {
                    (start.into(), len, true)
                }
                Allocation::Host(memory) if memory.is_empty() => (0, 0, false),
                Allocation::Host(memory) => (
                    memory.as_ptr().expose_provenance() as u64,
                    memory.len() as u32,
                    memory.is_writable(),
                ),
            };
            words.extend([
                start,
                u64::from(size) | u64::from(if writable { size } else { 0 }) << 32,
            ]);
        }
    }
    words
}

//! What compiled code knows of a dispatch: an array of 64-bit words.
//!
//! Code finds an allocation's bytes through an [`Extent`], in a *table* of them that ends with an
//! empty one. It clamps an index to that last entry, so a bad allocation has no bytes. The tables
//! of descriptor arrays and of device addresses belong to the host, and the environment only
//! points to them. Its size therefore depends on the program alone. It holds, in this order:
//!
//! | Words | Contents |
//! | --- | --- |
//! | 5 | [`CANCEL`], [`LAUNCH`] and [`GROUPS`]. |
//! | 2 for each space | A *table reference*: an address, and the index of the last entry. |
//! | 2 for each resource | If it is an array, how many elements are bound, and the length seen. |
//! | 2 for each region, and 2 | The table of the regions that are in host memory. |
//! | The same, twice | The tables of those in workgroup memory, and of those in private memory. |
//! | 2 for each segment, and 2 | A reference to the table of each segment of allocation numbers. |

use spirula_lanes::{Backing, Program, Space};
use spirula_runtime::{Allocation, Extent, Launch, SEGMENT_LEN, first_array_segment};

/// The address of a byte that is not zero once the dispatch should stop.
pub(crate) const CANCEL: u64 = 0;
/// The address of the [`Launch`], for calls back to the host.
pub(crate) const LAUNCH: u64 = 1;
/// The workgroups along each axis.
pub(crate) const GROUPS: u64 = 2;
const TABLE_REFERENCES: u64 = GROUPS + 3;
const ARRAYS: u64 = TABLE_REFERENCES + PAIR * (1 + REGION_SPACES.len() as u64);

/// The words in an extent, in a table reference, and in the numbers of an array.
const PAIR: u64 = 2;

/// The spaces that have a table of the regions. [`Space::Constant`] shares the first.
const REGION_SPACES: [Space; 3] = [Space::Buffer, Space::Workgroup, Space::Private];

/// The reference to the table of a space: of its regions, or of the buffers that have addresses.
pub(crate) fn table_reference(space: Space) -> u64 {
    let position = match space {
        Space::Buffer | Space::Constant => 0,
        Space::Workgroup => 1,
        Space::Private => 2,
        Space::Device => 3,
    };
    TABLE_REFERENCES + PAIR * position
}

/// How many elements of a resource are bound.
pub(crate) fn bound_elements(resource: usize) -> u64 {
    ARRAYS + PAIR * resource as u64
}

/// The length that the shader sees of a resource.
pub(crate) fn array_length(resource: usize) -> u64 {
    bound_elements(resource) + 1
}

/// The extent of a region that is in host memory.
pub(crate) fn region_extent(program: &Program, region: usize) -> u64 {
    bound_elements(program.resources().len()) + PAIR * region as u64
}

/// The reference to the table of a segment. The one after the last array's is to an empty table.
pub(crate) fn segment_reference(program: &Program, segment: u32) -> u64 {
    let extents = REGION_SPACES.len() * (program.regions().len() + 1);
    region_extent(program, extents) + PAIR * u64::from(segment)
}

/// The environment of a launch. It points into itself, so it must not be cloned or resized.
pub(crate) fn build(launch: &Launch<'_>) -> Vec<u64> {
    let program = launch.program();
    let first_array = first_array_segment(program);
    let empty_segment = first_array + launch.arrays().len() as u32;
    let len = segment_reference(program, empty_segment + 1);
    let mut environment = Environment(vec![0; len as usize]);

    environment.write(CANCEL, &[address(launch.cancel.as_ptr())]);
    environment.write(LAUNCH, &[address(launch)]);
    environment.write(GROUPS, &launch.groups.map(u64::from));

    let regions = program.regions().len();
    for (position, space) in REGION_SPACES.into_iter().enumerate() {
        let first = position * (regions + 1);
        for region in 0..regions {
            let extent = extent_of(launch.allocation(space, region as u32));
            environment.write_extent(region_extent(program, first + region), extent);
        }
        let table = region_extent(program, first);
        environment.refer_to_own(table_reference(space), table, regions);
    }
    environment.refer_to(
        table_reference(Space::Device),
        launch.addressable().extents(),
    );

    for segment in 0..first_array {
        let first = (segment * SEGMENT_LEN) as usize;
        let table = region_extent(program, first);
        environment.refer_to_own(segment_reference(program, segment), table, regions - first);
    }
    for (array, segment) in launch.arrays().iter().zip(first_array..) {
        environment.refer_to(segment_reference(program, segment), array.table.extents());
        if let Backing::Resource(resource) = program.regions()[array.region as usize].backing {
            environment.write(bound_elements(resource), &[array.elements.len() as u64]);
            environment.write(array_length(resource), &[array.length.into()]);
        }
    }
    let empty_table = region_extent(program, regions);
    environment.refer_to_own(segment_reference(program, empty_segment), empty_table, 0);
    environment.0
}

struct Environment(Vec<u64>);

impl Environment {
    fn write(&mut self, at: u64, words: &[u64]) {
        self.0[at as usize..][..words.len()].copy_from_slice(words);
    }

    fn write_extent(&mut self, at: u64, extent: Extent) {
        let sizes = u64::from(extent.size) | u64::from(extent.writable_size) << 32;
        self.write(at, &[extent.start, sizes]);
    }

    /// Writes a reference to a table of the host's.
    fn refer_to(&mut self, at: u64, table: &[Extent]) {
        self.write(at, &[address(table.as_ptr()), table.len() as u64 - 1]);
    }

    /// Writes a reference to the table that starts at a word of the environment itself.
    fn refer_to_own(&mut self, at: u64, table: u64, last: usize) {
        let start = address(self.0.as_ptr().wrapping_add(table as usize));
        self.write(at, &[start, last as u64]);
    }
}

fn address<T>(pointer: *const T) -> u64 {
    pointer.expose_provenance() as u64
}

fn extent_of(allocation: Allocation<'_>) -> Extent {
    match allocation {
        Allocation::Private { start, len } | Allocation::Workgroup { start, len } => Extent {
            start: start.into(),
            size: len,
            writable_size: len,
        },
        Allocation::Host(memory) => memory.into(),
    }
}

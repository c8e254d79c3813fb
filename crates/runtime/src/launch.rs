//! What a dispatch gives every engine: its size, and the memory behind each allocation.
//!
//! A lane program names memory by *allocation numbers*. The lowest are the program's regions. The
//! rest are divided into *segments* of [`SEGMENT_LEN`] numbers, one for each descriptor array, so
//! that an element's number says which [`MemoryTable`] holds it, and where. Making a launch
//! therefore takes time in proportion to the program, however many descriptors are bound.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use spirula_ir::reflect::Count;
use spirula_lanes::analysis::Placement;
use spirula_lanes::{Backing, HostData, ImageRecord, Program, Space, limits};
use spirula_raster::{LaneMap, StageInvocation};

use crate::{HostMemory, Memory, MemoryTable};

/// The allocation numbers in a segment: as many as a descriptor array can have elements.
pub const SEGMENT_LEN: u32 = limits::DESCRIPTORS;

/// The most descriptor arrays that a program may have. There are 4,096 segments, of which the
/// regions take a few.
pub const MOST_ARRAYS: usize = 4000;

/// The segment that holds the elements of each of a program's regions, or `None` for a region
/// that is not a descriptor array. It depends only on the program, so compiled code can know it.
pub fn array_segments(program: &Program) -> impl Iterator<Item = Option<u32>> {
    let mut segments = first_array_segment(program)..;
    program.regions().iter().map(move |region| {
        let Backing::Resource(resource) = region.backing else {
            return None;
        };
        let is_array = program.resources()[resource].count != Count::Single;
        if is_array { segments.next() } else { None }
    })
}

/// The first segment that the program's own regions do not reach into.
pub fn first_array_segment(program: &Program) -> u32 {
    program.regions().len() as u32 / SEGMENT_LEN + 1
}

/// Where an allocation's bytes are.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the fields are a range of bytes")]
pub enum Allocation<'a> {
    /// In each invocation's private memory.
    Private { start: u32, len: u32 },
    /// In each workgroup's memory.
    Workgroup { start: u32, len: u32 },
    /// In a buffer or a table. The null allocation is an empty one.
    Host(Memory<'a>),
}

impl Allocation<'_> {
    /// How many bytes it has.
    pub fn size(self) -> u32 {
        match self {
            Self::Private { len, .. } | Self::Workgroup { len, .. } => len,
            Self::Host(memory) => memory.len() as u32,
        }
    }
}

/// What the host binds to one of a program's resources.
#[derive(Clone, Copy, Debug)]
pub enum ResourceMemory<'a> {
    /// The memory of each descriptor. A resource that is not an array has the first.
    Descriptors(&'a MemoryTable),
    /// Bytes that no descriptor refers to: the push constants.
    Constants(&'a [u8]),
}

/// A descriptor array, as one launch sees it.
#[derive(Clone, Debug)]
pub struct BoundArray<'a> {
    /// The region of its variable.
    pub region: u32,
    /// The memory of its elements.
    pub table: &'a MemoryTable,
    /// The allocation numbers of the elements that are bound.
    pub elements: Range<u32>,
    /// The length that the shader sees, which may be more than are bound.
    pub length: u32,
}

/// One dispatch of a program.
#[non_exhaustive]
pub struct Launch<'a> {
    /// The workgroups along each axis.
    pub groups: [u32; 3],
    /// The id of the first workgroup.
    pub base: [u32; 3],
    /// Given each message of `debugPrintfEXT`.
    pub print: Option<&'a (dyn Fn(&str) + Sync)>,
    /// Once this is set, workers stop at the end of a loop's iteration or of a workgroup.
    pub cancel: &'a AtomicBool,
    /// What its lanes stand for, in a draw that is run in order.
    pub lane_map: Option<LaneMap<'a>>,
    program: &'a Program,
    resources: Vec<ResourceMemory<'a>>,
    /// The bytes of each region.
    regions: Vec<Allocation<'a>>,
    /// The descriptor arrays, in the order of their regions and so of their segments.
    arrays: Vec<BoundArray<'a>>,
    first_array_segment: u32,
    addressable: &'a MemoryTable,
}

impl<'a> Launch<'a> {
    /// `resources` has what is bound to each of the program's resources. Entry `n` of
    /// `addressable` is the buffer at [`device_address(n)`](crate::device_address), and
    /// `host_data` gives the memory that the lowering's own code reads and writes.
    pub fn new(
        program: &'a Program,
        groups: [u32; 3],
        resources: Vec<ResourceMemory<'a>>,
        addressable: &'a MemoryTable,
        host_data: impl Fn(HostData) -> Memory<'a>,
    ) -> Self {
        static NEVER: AtomicBool = AtomicBool::new(false);
        let placement = Placement::new(program);
        let allocation = |(region, backing): (usize, &'a Backing)| match *backing {
            Backing::None | Backing::Sampler(_) => Allocation::Host(Memory::default()),
            Backing::Private(len) => {
                let start = placement.start(region);
                Allocation::Private { start, len }
            }
            Backing::Workgroup(len) => {
                let start = placement.start(region);
                Allocation::Workgroup { start, len }
            }
            Backing::Table(ref bytes) => Allocation::Host(Memory::read_only(bytes)),
            Backing::HostData(data) => Allocation::Host(host_data(data)),
            Backing::Resource(resource) => Allocation::Host(match resources[resource] {
                ResourceMemory::Descriptors(table) => view_of(table.get(0)),
                ResourceMemory::Constants(bytes) => Memory::read_only(bytes),
            }),
        };
        let backings = program.regions().iter().map(|region| &region.backing);
        let regions = backings.enumerate().map(allocation).collect();
        Self {
            groups,
            base: [0; 3],
            print: None,
            cancel: &NEVER,
            lane_map: None,
            program,
            regions,
            arrays: bound_arrays(program, &resources),
            resources,
            first_array_segment: first_array_segment(program),
            addressable,
        }
    }

    /// The vertex or the pixel that an invocation of a workgroup stands for, if the launch has a
    /// [lane map](Self::lane_map).
    pub fn stage_invocation(&self, workgroup: u64, invocation: u32) -> Option<StageInvocation> {
        Some(self.lane_map?.invocation(workgroup, invocation))
    }

    /// The program that it is for.
    pub fn program(&self) -> &'a Program {
        self.program
    }

    /// Whether workers should stop.
    #[inline(always)]
    pub fn is_cancelled(&self) -> bool {
        self.cancel.load(Ordering::Relaxed)
    }

    /// What an access to `space` finds with this allocation operand. If the allocation is in
    /// another space, or does not exist, it finds no bytes.
    #[inline(always)]
    pub fn allocation(&self, space: Space, allocation: u32) -> Allocation<'a> {
        match (space, self.regions.get(allocation as usize)) {
            (Space::Private, Some(&found @ Allocation::Private { .. }))
            | (Space::Workgroup, Some(&found @ Allocation::Workgroup { .. }))
            | (Space::Buffer | Space::Constant, Some(&found @ Allocation::Host(_))) => found,
            _ => Allocation::Host(view_of(self.host_memory(space, allocation))),
        }
    }

    /// The buffer or the image that an access to `space` finds with this allocation operand.
    /// Variables, push constants and the lowering's own memory are neither.
    #[inline]
    pub fn host_memory(&self, space: Space, allocation: u32) -> Option<&'a HostMemory> {
        match space {
            Space::Private | Space::Workgroup => None,
            Space::Device => self.addressable.get(allocation.wrapping_sub(1)),
            Space::Buffer | Space::Constant => match self.array_of(allocation) {
                Some(array) => array.table.get(allocation - array.elements.start),
                None => self.table_of(allocation)?.get(0),
            },
        }
    }

    /// The descriptors that are bound to a region.
    fn table_of(&self, region: u32) -> Option<&'a MemoryTable> {
        let Backing::Resource(resource) = self.program.regions().get(region as usize)?.backing
        else {
            return None;
        };
        match self.resources[resource] {
            ResourceMemory::Descriptors(table) => Some(table),
            ResourceMemory::Constants(_) => None,
        }
    }

    /// The bytes of each of the program's regions. A descriptor array has its first element's.
    pub fn regions(&self) -> &[Allocation<'a>] {
        &self.regions
    }

    /// The buffers that device addresses reach.
    pub fn addressable(&self) -> &'a MemoryTable {
        self.addressable
    }

    /// The program's descriptor arrays, in the order of their segments.
    pub fn arrays(&self) -> &[BoundArray<'a>] {
        &self.arrays
    }

    /// The descriptor array in a region, if the region holds one.
    pub fn array(&self, region: u32) -> Option<&BoundArray<'a>> {
        let arrays = &self.arrays;
        let position = arrays.binary_search_by_key(&region, |array| array.region);
        Some(&arrays[position.ok()?])
    }

    /// The descriptor array of which an allocation is an element.
    #[inline]
    pub fn array_of(&self, allocation: u32) -> Option<&BoundArray<'a>> {
        let position = (allocation / SEGMENT_LEN).checked_sub(self.first_array_segment)?;
        let array = self.arrays.get(position as usize)?;
        array.elements.contains(&allocation).then_some(array)
    }

    /// The allocations of the bound elements of the descriptor array in a region. A region that
    /// holds no array has none.
    pub fn elements(&self, region: u32) -> Range<u32> {
        let array = self.array(region);
        array.map_or(0..0, |array| array.elements.clone())
    }

    /// The length that the shader sees of the descriptor array in a region, or else 0.
    pub fn array_length(&self, region: u32) -> u32 {
        self.array(region).map_or(0, |array| array.length)
    }

    /// The record of the image or the sampler that an allocation is, if the program reads it.
    pub fn image_record(&self, allocation: u32) -> Option<ImageRecord> {
        let regions = self.program.regions();
        let (records, index) = match self.array_of(allocation) {
            Some(array) => {
                let Backing::Resource(resource) = regions[array.region as usize].backing else {
                    return None;
                };
                let element = allocation - array.elements.start;
                (HostData::ElementRecords(resource), element)
            }
            None => (HostData::RegionRecords, allocation),
        };
        let backing = Backing::HostData(records);
        let region = regions
            .iter()
            .position(|region| region.backing == backing)?;
        let Allocation::Host(memory) = self.regions[region] else {
            return None;
        };
        let size = size_of::<ImageRecord>() as u64;
        let start = u64::from(index) * size;
        let mut record = ImageRecord::default();
        let bytes = memory.part(start..start + size)?;
        bytes.copy_to(bytemuck::bytes_of_mut(&mut record));
        Some(record)
    }

    /// How many workgroups there are.
    #[inline]
    pub fn workgroups(&self) -> u64 {
        let [x, y, z] = self.groups.map(u64::from);
        (x * y).saturating_mul(z)
    }

    /// The place of the workgroup with this index. They count along x first.
    #[inline]
    pub fn workgroup_id(&self, index: u64) -> [u32; 3] {
        let [x, y, _] = self.groups.map(u64::from);
        let place = if index < x {
            [index, 0, 0]
        } else {
            [index % x, index / x % y, index / x / y]
        };
        [0, 1, 2].map(|axis| self.base[axis].wrapping_add(place[axis] as u32))
    }
}

#[inline(always)]
fn view_of(memory: Option<&HostMemory>) -> Memory<'_> {
    memory.map_or_else(Memory::default, HostMemory::view)
}

fn bound_arrays<'a>(program: &Program, resources: &[ResourceMemory<'a>]) -> Vec<BoundArray<'a>> {
    let mut arrays = Vec::new();
    for (region, segment) in array_segments(program).enumerate() {
        let (Some(segment), &Backing::Resource(resource)) =
            (segment, &program.regions()[region].backing)
        else {
            continue;
        };
        let ResourceMemory::Descriptors(table) = resources[resource] else {
            unreachable!("push constants are never an array of descriptors");
        };
        let length = match program.resources()[resource].count {
            Count::Fixed(length) => length,
            _ => table.len(),
        };
        let first = segment * SEGMENT_LEN;
        let bound = table.len().min(length).min(SEGMENT_LEN);
        arrays.push(BoundArray {
            region: region as u32,
            table,
            elements: first..first + bound,
            length,
        });
    }
    arrays
}

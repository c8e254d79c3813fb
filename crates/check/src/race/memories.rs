//! The memories of a dispatch, and which of them each allocation is a view of.
//!
//! A *memory* is a workgroup variable, or a run of host memory. Several allocations may be *views*
//! of one, as when two descriptors and a device address reach the same bytes.
//!
//! A descriptor array, or the table of device addresses, may hold far more buffers than a dispatch
//! touches. So their entries are never walked. An allocation of host memory that has an entry in
//! such a table is one memory, which is set up when it is first touched. Elsewhere, each group of
//! overlapping descriptors is a memory of its own, so that a buffer which is only read needs no
//! shadow even if its neighbour is written.

use std::ops::Range;

use rustc_hash::FxHashMap;
use spirula_lanes::{Backing, Space};
use spirula_runtime::{AllocationId, HostMemory, Launch, MemoryTable};

use super::analysis::Usage;
use super::shadow::CellLayout;

/// A buffer or a workgroup variable, whatever it is reached through.
pub(super) struct SharedMemory {
    pub size: u32,
    /// Absent if no two of its accesses can race, so that it needs no shadow memory.
    pub cell_layout: Option<CellLayout>,
    pub has_private_access: bool,
}

/// Where an allocation lies.
#[derive(Clone, Copy)]
pub(super) struct View {
    /// The index of its memory.
    pub memory: usize,
    /// Its first byte there.
    pub start: u32,
}

/// A table that the program accesses memory through, and how it does.
pub(super) struct TableUsage<'a> {
    pub table: &'a MemoryTable,
    pub usage: Usage,
}

/// A region that is bound to host memory, and how the program accesses it.
struct BoundRegion<'a> {
    region: usize,
    memory: &'a HostMemory,
    usage: Usage,
}

pub(super) struct Memories<'a> {
    launch: &'a Launch<'a>,
    pub list: Vec<SharedMemory>,
    /// The view of each region that is accessed.
    region_views: Vec<Option<View>>,
    tables: Vec<TableUsage<'a>>,
    /// The index of each memory so far that is a whole allocation of host memory.
    whole_allocations: FxHashMap<AllocationId, usize>,
    /// The bytes of the buffers so far that may have races.
    pub shadowed_buffer_bytes: usize,
}

impl<'a> Memories<'a> {
    /// `region_usages` says how each region is accessed, if it is.
    pub fn new(
        launch: &'a Launch<'a>,
        region_usages: &[Option<Usage>],
        tables: Vec<TableUsage<'a>>,
    ) -> Self {
        let mut memories = Self {
            launch,
            list: Vec::new(),
            region_views: vec![None; region_usages.len()],
            tables,
            whole_allocations: FxHashMap::default(),
            shadowed_buffer_bytes: 0,
        };
        let mut bound = Vec::new();
        for (region, &usage) in region_usages.iter().enumerate() {
            let Some(usage) = usage else { continue };
            let declared = &launch.program().regions()[region];
            if let Backing::Workgroup(size) = &declared.backing
                && declared.variable.is_some()
            {
                let memory = memories.add(*size, usage);
                memories.region_views[region] = Some(View { memory, start: 0 });
            } else if let Some(memory) = launch.host_memory(Space::Buffer, region as u32) {
                bound.push(BoundRegion {
                    region,
                    memory,
                    usage,
                });
            }
        }
        bound.sort_by_key(|bound| (bound.memory.id(), bound.memory.range().start));
        for neighbours in bound.chunk_by(|a, b| a.memory.id() == b.memory.id()) {
            memories.add_bound_regions(neighbours);
        }
        memories
    }

    fn add(&mut self, size: u32, usage: Usage) -> usize {
        self.list.push(SharedMemory {
            size,
            cell_layout: usage.cell_layout(),
            has_private_access: usage.has_private_access,
        });
        self.list.len() - 1
    }

    /// Adds the memory for some bytes of an allocation, of which `regions` are views.
    fn add_buffer(
        &mut self,
        bytes: Range<u64>,
        mut usage: Usage,
        regions: &[BoundRegion<'_>],
    ) -> usize {
        for bound in regions {
            let start = (bound.memory.range().start - bytes.start) as u32;
            usage.merge(bound.usage.starting_at(start));
            let memory = self.list.len();
            self.region_views[bound.region] = Some(View { memory, start });
        }
        let size = (bytes.end - bytes.start) as u32;
        if usage.cell_layout().is_some() {
            self.shadowed_buffer_bytes += size as usize;
        }
        self.add(size, usage)
    }

    /// How tables may access an allocation, if any has an entry in it.
    fn usage_by_tables(&self, allocation: AllocationId) -> Option<Usage> {
        let mut all = None;
        for TableUsage { table, usage } in &self.tables {
            if table.entries_in(allocation).next().is_some() {
                let usage = usage.starting_at(table.start_bits() as u32);
                all.get_or_insert_with(Usage::default).merge(usage);
            }
        }
        all
    }

    fn add_whole_allocation(
        &mut self,
        part: &HostMemory,
        usage: Usage,
        regions: &[BoundRegion<'_>],
    ) -> usize {
        let memory = self.add_buffer(part.whole().range(), usage, regions);
        self.whole_allocations.insert(part.id(), memory);
        memory
    }

    /// Adds the memories for the regions in one allocation, which are in the order of their starts.
    fn add_bound_regions(&mut self, mut regions: &[BoundRegion<'_>]) {
        let part = regions[0].memory;
        if let Some(usage) = self.usage_by_tables(part.id()) {
            self.add_whole_allocation(part, usage, regions);
            return;
        }
        while let Some(first) = regions.first() {
            let mut bytes = first.memory.range();
            let mut count = 0;
            while let Some(next) = regions.get(count)
                && next.memory.range().start < bytes.end
            {
                bytes.end = bytes.end.max(next.memory.range().end);
                count += 1;
            }
            self.add_buffer(bytes, Usage::default(), &regions[..count]);
            regions = &regions[count..];
        }
    }

    /// Whether the accesses to a region may race.
    pub fn region_may_race(&self, region: usize) -> bool {
        self.region_views[region].is_some_and(|view| self.list[view.memory].cell_layout.is_some())
    }

    /// Whether an access through a table may race. It supposes that any two tables may overlap.
    pub fn tables_may_race(&self) -> bool {
        let mut all = Usage::default();
        for table in &self.tables {
            all.merge(table.usage);
        }
        let mut shared_with_regions = self.whole_allocations.values();
        all.cell_layout().is_some()
            || shared_with_regions.any(|&memory| self.list[memory].cell_layout.is_some())
    }

    /// Where an access to `space` goes with this allocation operand.
    #[inline]
    pub fn view(&mut self, space: Space, allocation: u32) -> Option<View> {
        let regions = self.launch.program().regions();
        match regions.get(allocation as usize) {
            Some(region) if space != Space::Device => {
                // An access finds nothing in an allocation of another space.
                let is_workgroup_variable = matches!(region.backing, Backing::Workgroup(_));
                let view = self.region_views[allocation as usize];
                view.filter(|_| is_workgroup_variable == (space == Space::Workgroup))
            }
            _ => self.view_of_entry(self.launch.host_memory(space, allocation)?),
        }
    }

    /// Where an entry of a table lies.
    fn view_of_entry(&mut self, entry: &HostMemory) -> Option<View> {
        let memory = match self.whole_allocations.get(&entry.id()) {
            Some(&known) => known,
            None => self.add_whole_allocation(entry, self.usage_by_tables(entry.id())?, &[]),
        };
        let start = entry.range().start as u32;
        Some(View { memory, start })
    }
}

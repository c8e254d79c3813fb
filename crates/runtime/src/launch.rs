//! What a dispatch gives every engine: its size, and the memory behind each allocation.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use spirula_ir::reflect::Count;
use spirula_lanes::analysis::Placement;
use spirula_lanes::{Backing, Fixture, Program, Space};
use spirula_raster::{Roster, Who};

use crate::Memory;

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
    pub roster: Option<Roster<'a>>,
    program: &'a Program,
    /// The regions, and then the elements of descriptor arrays.
    allocations: Vec<Allocation<'a>>,
    /// For each region that is a descriptor array, its elements' allocations and the length that the shader sees.
    arrays: Vec<(Range<u32>, u32)>,
    addressed: &'a [Memory<'a>],
}

impl<'a> Launch<'a> {
    /// `resources` has the descriptors of each of the program's. A device address is 2^32 times one more than an index
    /// into `addressed`, plus an offset.
    pub fn new(
        program: &'a Program,
        groups: [u32; 3],
        resources: &[Vec<Memory<'a>>],
        addressed: &'a [Memory<'a>],
    ) -> Self {
        let placement = Placement::new(program);
        let regions = program.regions();
        let mut allocations = vec![Allocation::Host(Memory::default()); regions.len()];
        let mut arrays = vec![(0..0, 0); regions.len()];
        for (n, region) in regions.iter().enumerate() {
            allocations[n] = match region.backing {
                Backing::None | Backing::Fixture(_) | Backing::Sampler(_) => continue,
                Backing::Private(len) => Allocation::Private {
                    start: placement.start(n),
                    len,
                },
                Backing::Workgroup(len) => Allocation::Workgroup {
                    start: placement.start(n),
                    len,
                },
                Backing::Table(ref bytes) => Allocation::Host(Memory::read_only(bytes)),
                Backing::Resource(index) => {
                    let descriptors = resources.get(index).map_or(&[][..], Vec::as_slice);
                    let first = allocations.len() as u32;
                    let bound = descriptors.len() as u32;
                    arrays[n] = match program.resources()[index].count {
                        Count::Single => (0..0, 0),
                        Count::Fixed(count) => (first..first + bound.min(count), count),
                        Count::Runtime => (first..first + bound, bound),
                    };
                    allocations.extend(
                        descriptors
                            .iter()
                            .take(arrays[n].0.len())
                            .copied()
                            .map(Allocation::Host),
                    );
                    Allocation::Host(descriptors.first().copied().unwrap_or_default())
                }
            };
        }
        static NEVER: AtomicBool = AtomicBool::new(false);
        Self {
            groups,
            base: [0; 3],
            print: None,
            cancel: &NEVER,
            roster: None,
            program,
            allocations,
            arrays,
            addressed,
        }
    }

    /// Gives each of the program's fixtures its memory. Until then they are empty.
    pub fn supply(&mut self, memory: impl Fn(Fixture) -> Memory<'a>) {
        for (allocation, region) in self.allocations.iter_mut().zip(self.program.regions()) {
            if let Backing::Fixture(fixture) = region.backing {
                *allocation = Allocation::Host(memory(fixture));
            }
        }
    }

    /// The vertex or the pixel that an invocation of a workgroup stands for, if it has a [roster](Self::roster).
    pub fn who(&self, workgroup: u64, invocation: u32) -> Option<Who> {
        self.roster.map(|roster| roster.who(workgroup, invocation))
    }

    /// The program that it is for.
    #[inline]
    pub fn program(&self) -> &'a Program {
        self.program
    }

    /// Whether workers should stop.
    #[inline(always)]
    pub fn is_cancelled(&self) -> bool {
        self.cancel.load(Ordering::Relaxed)
    }

    /// What an access to `space` finds with this allocation operand: nothing, if the allocation is in another space.
    #[inline(always)]
    pub fn allocation(&self, space: Space, allocation: u32) -> Allocation<'a> {
        let found = match (space, self.allocations.get(allocation as usize)) {
            (Space::Device, _) => self
                .addressed
                .get(allocation.wrapping_sub(1) as usize)
                .copied()
                .map(Allocation::Host),
            (Space::Private, Some(&found @ Allocation::Private { .. }))
            | (Space::Workgroup, Some(&found @ Allocation::Workgroup { .. }))
            | (Space::Buffer | Space::Constant, Some(&found @ Allocation::Host(_))) => Some(found),
            _ => None,
        };
        found.unwrap_or(Allocation::Host(Memory::default()))
    }

    /// Every allocation that is not reached by address: the program's regions, then descriptor arrays' elements.
    pub fn allocations(&self) -> &[Allocation<'a>] {
        &self.allocations
    }

    /// The buffers that device addresses reach.
    pub fn addressed(&self) -> &'a [Memory<'a>] {
        self.addressed
    }

    /// The allocations of the bound elements of the descriptor array in a region, and the length that the shader sees.
    pub fn descriptors(&self, region: u32) -> (Range<u32>, u32) {
        self.arrays[region as usize].clone()
    }

    /// How many workgroups there are.
    pub fn workgroups(&self) -> u64 {
        self.groups
            .iter()
            .fold(1, |all: u64, &axis| all.saturating_mul(axis.into()))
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

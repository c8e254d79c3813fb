//! What can be told before a dispatch runs, from its program and from what is bound: which memories
//! may have races, which statements may reach those, and which scopes can order them.
//!
//! A *memory* is a whole buffer or workgroup variable. Several allocations may be *views* of one,
//! as when two descriptors and a device address reach the same buffer.

use std::cmp::Reverse;
use std::ops::Range;

use rustc_hash::FxHashMap;
use spirula_lanes::{Access, AtomicOp, Backing, Program, Scope, Space, Stmt, StmtKind};
use spirula_runtime::{Allocation, Launch};

use super::rules::{Needs, PerStorage, SUBGROUP, StorageRules, WORKGROUP};
use super::shadow::CellLayout;
use crate::finding::{AccessKind, Storage};

/// No access is wider than a granule of 2 to the power of this many bytes.
const MAX_GRANULE_BITS: u32 = 3;

/// A statement of the shader's own that accesses shared memory.
#[derive(Clone, Copy)]
pub(super) struct Site {
    /// Its position in the program.
    pub position: usize,
    pub access: Access,
    pub storage: Storage,
    pub bytes: u32,
    /// What it does, unless it is a compare-and-exchange that fails.
    pub kind: AccessKind,
}

impl Site {
    fn of(program: &Program, position: usize) -> Option<Self> {
        let stmt = &program.code()[position];
        let access = stmt.kind.access()?;
        let kind = match stmt.kind {
            _ if !access.observed || access.space == Space::Private => return None,
            StmtKind::Load(_) => AccessKind::Read,
            StmtKind::Store(_) => AccessKind::Write,
            StmtKind::Atomic(_, AtomicOp::Load, _) => AccessKind::AtomicRead,
            _ => AccessKind::AtomicWrite,
        };
        Some(Self {
            position,
            access,
            storage: Storage::of(access),
            bytes: program.access_width(stmt).bytes(),
            kind,
        })
    }

    /// Where in its allocation an access with this index operand starts.
    #[inline]
    pub fn offset(&self, index: u32) -> u32 {
        index * self.access.scale + self.access.offset
    }

    /// An atomic's scope, as far as its memory is shared.
    pub fn atomic_scope(&self) -> Scope {
        self.access.coherence.min(self.storage.shared_within())
    }
}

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

pub(super) struct AccessAnalysis {
    /// The statements that may race, and all atomics, since those may synchronise.
    pub sites: Vec<Site>,
    /// For each position in the program, its index in `sites`.
    site_indices: Vec<Option<u32>>,
    /// The buffers, in the order of their device addresses, and then the workgroup variables.
    pub memories: Vec<SharedMemory>,
    memory_map: MemoryMap,
    pub rules: PerStorage<StorageRules>,
}

impl AccessAnalysis {
    pub fn new(program: &Program, launch: &Launch<'_>) -> Self {
        let memory_map = MemoryMap::new(program, launch);
        let candidates = candidates(program, launch);

        let mut usages = vec![Usage::default(); memory_map.sizes.len()];
        for candidate in &candidates {
            let site = candidate.site;
            for view in memory_map.views_reached_by(candidate) {
                usages[view.memory].add(&program.code()[site.position], site, view);
            }
        }
        let memories = usages.into_iter().zip(&memory_map.sizes);
        let memories = memories.map(|(usage, &size)| SharedMemory {
            size,
            cell_layout: usage.cell_layout(),
            has_private_access: usage.has_private_access,
        });

        let mut analysis = Self {
            sites: Vec::new(),
            site_indices: vec![None; program.code().len()],
            memories: memories.collect(),
            memory_map,
            rules: PerStorage::from_fn(|storage| untracked_rules(program, storage)),
        };
        analysis.choose_sites(&candidates);
        analysis
    }

    /// Keeps the candidates that matter, and widens the rules by what those need.
    fn choose_sites(&mut self, candidates: &[Candidate]) {
        let atomics_cross_workgroups = candidates
            .iter()
            .any(|other| other.site.kind.is_atomic() && other.site.atomic_scope() == Scope::Device);
        for candidate in candidates {
            let site = candidate.site;
            let mut views = self.memory_map.views_reached_by(candidate);
            let may_race = views.any(|view| self.memories[view.memory].cell_layout.is_some());
            if may_race {
                let rules = &mut self.rules[site.storage];
                rules.widest = if atomics_cross_workgroups {
                    site.storage.shared_within()
                } else {
                    Scope::Workgroup
                };
                if site.access.non_private && site.access.coherence < Scope::Workgroup {
                    rules.needs.available |= site.kind.writes();
                    rules.needs.visible |= site.kind != AccessKind::Write;
                }
            }
            if may_race || site.kind.is_atomic() {
                self.site_indices[site.position] = Some(self.sites.len() as u32);
                self.sites.push(site);
            }
        }
    }

    /// The index in [`Self::sites`] of the statement at a position, if it is there.
    #[inline]
    pub fn site_at(&self, position: usize) -> Option<usize> {
        self.site_indices[position].map(|index| index as usize)
    }

    /// Where an access to `space` goes with this allocation operand.
    #[inline]
    pub fn view(&self, space: Space, allocation: u32) -> Option<View> {
        self.memory_map.view(space, allocation)
    }

    /// The bytes of the buffers that may have races.
    pub fn shadowed_buffer_bytes(&self) -> usize {
        self.memories[..self.memory_map.buffer_count]
            .iter()
            .filter(|memory| memory.cell_layout.is_some())
            .map(|memory| memory.size as usize)
            .sum()
    }
}

/// A site, and the allocations that it may reach.
struct Candidate {
    site: Site,
    allocations: Range<u32>,
}

fn candidates(program: &Program, launch: &Launch<'_>) -> Vec<Candidate> {
    // The values that are an element of an array of descriptors, each with the array's region.
    let descriptor_arrays: FxHashMap<_, u32> = program
        .code()
        .iter()
        .filter_map(|stmt| match stmt.kind {
            StmtKind::Descriptor(region) => Some((stmt.results[0], region)),
            _ => None,
        })
        .collect();
    let candidate = |site: Site| {
        let stmt = &program.code()[site.position];
        let allocations = if site.access.space == Space::Device {
            1..launch.addressed().len() as u32 + 1
        } else if let Some(region) = program.fixed_region(stmt) {
            region as u32..region as u32 + 1
        } else if let Some(&region) = descriptor_arrays.get(&stmt.args[Access::ALLOCATION]) {
            let (elements, _) = launch.descriptors(region);
            elements
        } else {
            0..launch.allocations().len() as u32
        };
        Candidate { site, allocations }
    };
    (0..program.code().len())
        .filter_map(|position| Site::of(program, position))
        .map(candidate)
        .collect()
}

/// A summary of all the accesses that may reach a memory.
#[derive(Clone, Copy, Default)]
struct Usage {
    /// Whether there is one of each [`AccessKind`].
    kinds: [bool; AccessKind::ALL.len()],
    /// Every offset, stride and size, ORed. Its lowest bit is the alignment that all accesses have.
    alignment_bits: u32,
    /// The sizes of the atomics, ORed. It has one bit if they all have the same size.
    atomic_sizes: u32,
    /// Whether an atomic's scope leaves out some of the invocations that share the memory.
    has_narrow_atomic: bool,
    has_private_access: bool,
}

impl Usage {
    fn add(&mut self, stmt: &Stmt, site: Site, view: View) {
        let access = site.access;
        self.kinds[site.kind as usize] = true;
        if let StmtKind::Atomic(_, AtomicOp::CompareExchange(_), _) = stmt.kind {
            self.kinds[AccessKind::AtomicRead as usize] = true;
        }
        // An index that counts bytes comes from a pointer that has been a value, which is aligned
        // as its type is.
        let stride = if access.scale == 1 { 0 } else { access.scale };
        self.alignment_bits |= site.bytes | view.start | access.offset | stride;
        self.has_private_access |= !access.non_private;
        if site.kind.is_atomic() {
            self.atomic_sizes |= site.bytes;
            self.has_narrow_atomic |= access.coherence < site.storage.shared_within();
        }
    }

    /// The cells that the memory needs, unless no two of its accesses can race.
    fn cell_layout(self) -> Option<CellLayout> {
        let occurs = |kind: AccessKind| self.kinds[kind as usize];
        let atomics_are_ordered = !self.has_narrow_atomic && self.atomic_sizes.count_ones() <= 1;
        let atomics_may_race = occurs(AccessKind::Read) || !atomics_are_ordered;
        let may_race =
            occurs(AccessKind::Write) || (occurs(AccessKind::AtomicWrite) && atomics_may_race);
        // Every access covers whole granules, so two that share one do overlap.
        let granule_bits = self.alignment_bits.trailing_zeros().min(MAX_GRANULE_BITS);
        may_race.then(|| CellLayout::new(occurs, atomics_are_ordered, granule_bits))
    }
}

/// Which memory each allocation is a view of.
struct MemoryMap {
    /// The bytes of each memory.
    sizes: Vec<u32>,
    /// How many of the memories are buffers.
    buffer_count: usize,
    /// By allocation.
    views: Vec<Option<View>>,
}

/// Where a buffer is in the host's memory.
struct HostRange {
    addresses: Range<usize>,
    memory: usize,
}

impl MemoryMap {
    fn new(program: &Program, launch: &Launch<'_>) -> Self {
        let buffers = outermost_buffers(launch);
        let sizes = launch.addressed().iter().map(|buffer| buffer.len() as u32);
        let mut sizes: Vec<u32> = sizes.collect();
        let mut views = Vec::with_capacity(launch.allocations().len());
        for (index, allocation) in launch.allocations().iter().enumerate() {
            views.push(match *allocation {
                Allocation::Host(bytes) => view_in(&buffers, bytes.as_ptr().addr(), bytes.len()),
                Allocation::Workgroup { len, .. } if is_workgroup_variable(program, index) => {
                    let memory = sizes.len();
                    sizes.push(len);
                    Some(View { memory, start: 0 })
                }
                Allocation::Workgroup { .. } | Allocation::Private { .. } => None,
            });
        }
        Self {
            sizes,
            buffer_count: launch.addressed().len(),
            views,
        }
    }

    #[inline]
    fn view(&self, space: Space, allocation: u32) -> Option<View> {
        let view = match space {
            Space::Device => View {
                memory: allocation.checked_sub(1)? as usize,
                start: 0,
            },
            _ => (*self.views.get(allocation as usize)?)?,
        };
        // An access finds nothing in an allocation of another space.
        let is_workgroup_variable = view.memory >= self.buffer_count;
        (is_workgroup_variable == (space == Space::Workgroup)).then_some(view)
    }

    fn views_reached_by(&self, candidate: &Candidate) -> impl Iterator<Item = View> {
        let space = candidate.site.access.space;
        let allocations = candidate.allocations.clone();
        allocations.filter_map(move |allocation| self.view(space, allocation))
    }
}

/// Whether a region is one of the shader's workgroup variables, and not the lowering's own.
fn is_workgroup_variable(program: &Program, region: usize) -> bool {
    let region = &program.regions()[region];
    region.variable.is_some() && matches!(region.backing, Backing::Workgroup(_))
}

/// The launch's buffers by ascending host address. One that lies inside another is left out, and so
/// counts as part of that.
fn outermost_buffers(launch: &Launch<'_>) -> Vec<HostRange> {
    let mut buffers = Vec::new();
    for (memory, buffer) in launch.addressed().iter().enumerate() {
        if !buffer.is_empty() {
            let start = buffer.as_ptr().addr();
            let addresses = start..start + buffer.len();
            buffers.push(HostRange { addresses, memory });
        }
    }
    buffers.sort_by_key(|buffer| (buffer.addresses.start, Reverse(buffer.addresses.end)));
    buffers.dedup_by(|inner, outer| inner.addresses.end <= outer.addresses.end);
    buffers
}

/// Where `len` bytes at a host address lie, if they are all in one of `buffers`.
fn view_in(buffers: &[HostRange], address: usize, len: usize) -> Option<View> {
    let starting_before = buffers.partition_point(|buffer| buffer.addresses.start <= address);
    let buffer = buffers[..starting_before].last()?;
    (address + len <= buffer.addresses.end).then(|| View {
        memory: buffer.memory,
        start: (address - buffer.addresses.start) as u32,
    })
}

/// The rules for a class of storage on which nothing can race.
fn untracked_rules(program: &Program, storage: Storage) -> StorageRules {
    let names_subgroup_scope = program.code().iter().any(|stmt| match stmt.kind {
        StmtKind::Barrier(barrier) => {
            barrier.execution == Scope::Subgroup || barrier.memory == Scope::Subgroup
        }
        StmtKind::Atomic(access, ..) => access.coherence == Scope::Subgroup,
        _ => false,
    });
    StorageRules {
        storage,
        narrowest: if names_subgroup_scope {
            SUBGROUP
        } else {
            WORKGROUP
        },
        widest: Scope::Invocation,
        needs: Needs::NOTHING,
        is_legacy: !program.has_vulkan_memory_model() && program.kernel().is_none(),
    }
}

//! What can be told before a dispatch runs, from its program and from what is bound: which memories
//! may have races, which statements may reach those, and which scopes can order them.

use rustc_hash::FxHashMap;
use spirula_lanes::{Access, AtomicOp, Backing, Program, Scope, Space, Stmt, StmtKind};
use spirula_runtime::Launch;

use super::memories::{Memories, TableUsage};
use super::rules::{Needs, PerStorage, SUBGROUP, StorageRules, WORKGROUP};
use super::shadow::CellLayout;
use crate::finding::{AccessKind, Storage};

/// No access is wider than a granule of 2 to the power of this many bytes.
const MAX_GRANULE_BITS: u32 = 3;

/// A statement of the shader's own that accesses shared memory.
#[derive(Clone, Copy)]
pub(super) struct AccessSite {
    /// Its position in the program.
    pub position: usize,
    pub access: Access,
    pub storage: Storage,
    pub bytes: u32,
    /// What it does, unless it is a compare-and-exchange that fails.
    pub kind: AccessKind,
}

impl AccessSite {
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

pub(super) struct AccessAnalysis<'a> {
    /// The statements that may race, and all atomics, since those may synchronise.
    pub sites: Vec<AccessSite>,
    /// For each position in the program, its index in `sites`.
    site_indices: Vec<Option<u32>>,
    pub memories: Memories<'a>,
    pub rules: PerStorage<StorageRules>,
}

impl<'a> AccessAnalysis<'a> {
    pub fn new(program: &Program, launch: &'a Launch<'a>) -> Self {
        let candidates = candidates(program);
        let mut analysis = Self {
            sites: Vec::new(),
            site_indices: vec![None; program.code().len()],
            memories: memories(launch, &candidates),
            rules: PerStorage::from_fn(|storage| untracked_rules(program, storage)),
        };
        analysis.choose_sites(launch, &candidates);
        analysis
    }

    /// Keeps the candidates that matter, and widens the rules by what those need.
    fn choose_sites(&mut self, launch: &Launch<'_>, candidates: &[Candidate]) {
        let atomics_cross_workgroups = candidates
            .iter()
            .any(|other| other.site.kind.is_atomic() && other.site.atomic_scope() == Scope::Device);
        let tables_may_race = self.memories.tables_may_race();
        for candidate in candidates {
            let site = candidate.site;
            let mut regions = candidate.regions(launch.program());
            let may_race = regions.any(|region| self.memories.region_may_race(region))
                || (tables_may_race && candidate.tables(launch).next().is_some());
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
}

/// The allocations that a site may reach.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    Region(usize),
    /// The elements of the descriptor array in this region.
    Array(u32),
    /// The buffers that have device addresses.
    Addresses,
    /// Any region or element in the site's space, since its pointer has been a value.
    Anywhere,
}

struct Candidate {
    site: AccessSite,
    reach: Reach,
}

impl Candidate {
    /// The regions that it may reach.
    fn regions(&self, program: &Program) -> impl Iterator<Item = usize> {
        let regions = match self.reach {
            Reach::Region(region) => region..region + 1,
            Reach::Anywhere => 0..program.regions().len(),
            Reach::Array(_) | Reach::Addresses => 0..0,
        };
        let is_in_workgroup = self.site.access.space == Space::Workgroup;
        regions.filter(move |&region| {
            matches!(program.regions()[region].backing, Backing::Workgroup(_)) == is_in_workgroup
        })
    }

    /// The tables that it may reach: each descriptor array by its place among the launch's, and
    /// after those the table of device addresses.
    fn tables(&self, launch: &Launch<'_>) -> impl Iterator<Item = usize> {
        let arrays = launch.arrays();
        (0..=arrays.len()).filter(move |&table| match (self.reach, arrays.get(table)) {
            (Reach::Array(region), Some(array)) => array.region == region,
            (Reach::Anywhere, Some(_)) => self.site.access.space != Space::Workgroup,
            (Reach::Addresses, None) => true,
            _ => false,
        })
    }
}

/// Sums up how each region and each table is accessed, and makes the memories for them.
fn memories<'a>(launch: &'a Launch<'a>, candidates: &[Candidate]) -> Memories<'a> {
    let program = launch.program();
    let mut of_regions = vec![None::<Usage>; program.regions().len()];
    let mut of_tables = vec![None::<Usage>; launch.arrays().len() + 1];
    for candidate in candidates {
        let usage = Usage::of(&program.code()[candidate.site.position], candidate.site);
        for region in candidate.regions(program) {
            of_regions[region].get_or_insert_default().merge(usage);
        }
        for table in candidate.tables(launch) {
            of_tables[table].get_or_insert_default().merge(usage);
        }
    }
    let arrays = launch.arrays().iter().map(|array| array.table);
    let tables = arrays.chain([launch.addressable()]).zip(of_tables);
    let used = tables.filter_map(|(table, usage)| {
        Some(TableUsage {
            table,
            usage: usage?,
        })
    });
    Memories::new(launch, &of_regions, used.collect())
}

fn candidates(program: &Program) -> Vec<Candidate> {
    // The values that are an element of an array of descriptors, each with the array's region.
    let descriptor_arrays: FxHashMap<_, u32> = program
        .code()
        .iter()
        .filter_map(|stmt| match stmt.kind {
            StmtKind::Descriptor(region) => Some((stmt.results[0], region)),
            _ => None,
        })
        .collect();
    let candidate = |site: AccessSite| {
        let stmt = &program.code()[site.position];
        let reach = if site.access.space == Space::Device {
            Reach::Addresses
        } else if let Some(region) = program.fixed_region(stmt) {
            Reach::Region(region)
        } else if let Some(&region) = descriptor_arrays.get(&stmt.args[Access::ALLOCATION]) {
            Reach::Array(region)
        } else {
            Reach::Anywhere
        };
        Candidate { site, reach }
    };
    (0..program.code().len())
        .filter_map(|position| AccessSite::of(program, position))
        .map(candidate)
        .collect()
}

/// A summary of all the accesses that may reach a memory.
#[derive(Clone, Copy, Default)]
pub(super) struct Usage {
    /// Whether there is one of each [`AccessKind`].
    kinds: [bool; AccessKind::ALL.len()],
    /// Every offset, stride and size, ORed. Its lowest bit is the alignment that all accesses have.
    alignment_bits: u32,
    /// The sizes of the atomics, ORed. It has one bit if they all have the same size.
    atomic_sizes: u32,
    /// Whether an atomic's scope leaves out some of the invocations that share the memory.
    has_narrow_atomic: bool,
    pub has_private_access: bool,
}

impl Usage {
    /// That of one site, through a view that starts where its memory does.
    fn of(stmt: &Stmt, site: AccessSite) -> Self {
        let access = site.access;
        let mut usage = Self::default();
        usage.kinds[site.kind as usize] = true;
        if let StmtKind::Atomic(_, AtomicOp::CompareExchange(_), _) = stmt.kind {
            usage.kinds[AccessKind::AtomicRead as usize] = true;
        }
        // An index that counts bytes comes from a pointer that has been a value, which is aligned
        // as its type is.
        let stride = if access.scale == 1 { 0 } else { access.scale };
        usage.alignment_bits = site.bytes | access.offset | stride;
        usage.has_private_access = !access.non_private;
        if site.kind.is_atomic() {
            usage.atomic_sizes = site.bytes;
            usage.has_narrow_atomic = access.coherence < site.storage.shared_within();
        }
        usage
    }

    /// The same accesses through a view that starts at this byte of its memory.
    pub fn starting_at(mut self, start: u32) -> Self {
        self.alignment_bits |= start;
        self
    }

    pub fn merge(&mut self, other: Self) {
        for (own, other) in self.kinds.iter_mut().zip(other.kinds) {
            *own |= other;
        }
        self.alignment_bits |= other.alignment_bits;
        self.atomic_sizes |= other.atomic_sizes;
        self.has_narrow_atomic |= other.has_narrow_atomic;
        self.has_private_access |= other.has_private_access;
    }

    /// The cells that the memory needs, unless no two of its accesses can race.
    pub fn cell_layout(self) -> Option<CellLayout> {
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

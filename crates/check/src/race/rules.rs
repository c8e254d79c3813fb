//! What holds throughout a dispatch: how its invocations are numbered, and what memory semantics
//! mean for each class of storage.

use std::ops::{Index, IndexMut, Range};

use spirula_lanes::{Program, Scope};
use spirula_spec::MemorySemantics;

use crate::finding::Storage;

/// An invocation's number in the whole dispatch: its workgroup's index, followed by the bits of its
/// local index. So a subgroup and a workgroup are each an aligned range of agents.
pub(super) type Agent = u64;

/// How one dispatch's [`Agent`]s are numbered.
#[derive(Clone, Copy)]
pub(super) struct Agents {
    /// The invocations in a workgroup.
    pub per_workgroup: u32,
    pub subgroup_size: u32,
    /// The bits of a local index.
    pub local_bits: u32,
    /// The bits of a whole agent.
    pub bits: u32,
}

impl Agents {
    /// The most workgroups that are told apart. The accesses of further ones are not checked.
    pub const MAX_WORKGROUPS: u64 = 1 << 32;

    pub fn new(program: &Program, workgroups: u64) -> Self {
        let local_bits = bits_for(program.invocations().into());
        Self {
            per_workgroup: program.invocations(),
            subgroup_size: program.subgroup_size(),
            local_bits,
            bits: local_bits + bits_for(workgroups.min(Self::MAX_WORKGROUPS)),
        }
    }

    /// The first agent of a workgroup.
    #[inline]
    pub fn first_of(self, workgroup: u64) -> Agent {
        workgroup << self.local_bits
    }

    /// The local indices of each subgroup of a workgroup.
    pub fn subgroups(self) -> impl Iterator<Item = Range<u32>> {
        (0..self.per_workgroup)
            .step_by(self.subgroup_size as usize)
            .map(move |first| first..self.per_workgroup.min(first + self.subgroup_size))
    }
}

/// The bits that tell `count` things apart.
pub(super) fn bits_for(count: u64) -> u32 {
    count.next_power_of_two().ilog2()
}

/// One of the three scopes that hold several invocations, as a number that indexes arrays.
pub(super) type Level = usize;
pub(super) const SUBGROUP: Level = 0;
pub(super) const WORKGROUP: Level = 1;
pub(super) const DEVICE: Level = 2;
pub(super) const LEVELS: usize = 3;

/// How many levels lie within a scope.
fn levels_within(scope: Scope) -> usize {
    match scope {
        Scope::Invocation => 0,
        Scope::Subgroup => 1,
        Scope::Workgroup => 2,
        Scope::Device => 3,
    }
}

/// A value for each class of storage.
#[derive(Default)]
pub(super) struct PerStorage<T>([T; Storage::ALL.len()]);

impl<T> PerStorage<T> {
    pub fn from_fn(value: impl FnMut(Storage) -> T) -> Self {
        Self(Storage::ALL.map(value))
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.iter()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.iter_mut()
    }
}

impl<T> Index<Storage> for PerStorage<T> {
    type Output = T;

    #[inline]
    fn index(&self, storage: Storage) -> &T {
        &self.0[storage as usize]
    }
}

impl<T> IndexMut<Storage> for PerStorage<T> {
    #[inline]
    fn index_mut(&mut self, storage: Storage) -> &mut T {
        &mut self.0[storage as usize]
    }
}

impl Storage {
    /// The widest scope whose invocations share such memory.
    pub(super) fn shared_within(self) -> Scope {
        match self {
            Self::Workgroup => Scope::Workgroup,
            Self::Buffer | Self::Image => Scope::Device,
        }
    }

    /// The bit that names it in memory semantics.
    fn semantics(self) -> MemorySemantics {
        match self {
            Self::Workgroup => MemorySemantics::WorkgroupMemory,
            Self::Buffer => MemorySemantics::UniformMemory,
            Self::Image => MemorySemantics::ImageMemory,
        }
    }
}

/// The operations that must lie between a write and a later access, beside happens-before, because
/// the accesses do not perform them themselves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Needs {
    /// An availability operation, after the write.
    pub available: bool,
    /// A visibility operation, before the read.
    pub visible: bool,
}

impl Needs {
    pub const NOTHING: Self = Self::new(false, false);
    pub const AVAILABLE: Self = Self::new(true, false);
    pub const VISIBLE: Self = Self::new(false, true);
    pub const BOTH: Self = Self::new(true, true);

    const fn new(available: bool, visible: bool) -> Self {
        Self { available, visible }
    }

    /// The part of it that is up to the writer.
    pub fn of_writer(self) -> Self {
        Self::new(self.available, false)
    }
}

/// Whether semantics release whatever storage they name.
pub(super) fn releases(semantics: MemorySemantics) -> bool {
    let both = MemorySemantics::AcquireRelease | MemorySemantics::SequentiallyConsistent;
    semantics.intersects(MemorySemantics::Release | both)
}

fn acquires(semantics: MemorySemantics) -> bool {
    let both = MemorySemantics::AcquireRelease | MemorySemantics::SequentiallyConsistent;
    semantics.intersects(MemorySemantics::Acquire | both)
}

/// What a barrier's or an atomic's semantics do to one class of storage.
#[derive(Clone, Copy, Default)]
pub(super) struct Effect {
    pub releases: bool,
    pub acquires: bool,
    pub makes_available: bool,
    pub makes_visible: bool,
}

impl Effect {
    /// Whether it performs all of `needs`.
    pub fn meets(self, needs: Needs) -> bool {
        (self.makes_available || !needs.available) && (self.makes_visible || !needs.visible)
    }
}

/// The rules for one class of storage. Levels that cannot matter to the program are left out.
#[derive(Clone, Copy)]
pub(super) struct StorageRules {
    pub storage: Storage,
    /// The narrowest level that is tracked: [`WORKGROUP`], unless the program names a subgroup's
    /// scope somewhere.
    pub narrowest: Level,
    /// The widest scope at which anything can be ordered. It is `Invocation` if no access to this
    /// class can race, and `Workgroup` if no atomic reaches other workgroups.
    pub widest: Scope,
    /// What a barrier must do to order every access to this class within its workgroup.
    pub needs: Needs,
    /// Whether the memory model is GLSL450 or Simple, to which `docs/checker.md` gives a meaning.
    pub is_legacy: bool,
}

impl StorageRules {
    /// Whether any access to this class can race.
    pub fn is_tracked(&self) -> bool {
        self.widest != Scope::Invocation
    }

    /// The tracked levels at which an operation with this scope takes effect.
    pub fn levels(&self, scope: Scope) -> Range<Level> {
        self.narrowest..levels_within(scope.min(self.widest))
    }

    /// The level at which two agents meet, if this is the narrowest scope that holds both.
    pub fn level(&self, common_scope: Scope) -> Level {
        let level = levels_within(common_scope).saturating_sub(1);
        level.max(self.narrowest)
    }

    pub fn effect(&self, semantics: MemorySemantics) -> Effect {
        if !semantics.contains(self.storage.semantics()) {
            return Effect::default();
        }
        Effect {
            releases: releases(semantics),
            acquires: acquires(semantics),
            makes_available: semantics.contains(MemorySemantics::MakeAvailable),
            makes_visible: semantics.contains(MemorySemantics::MakeVisible),
        }
    }

    pub fn barrier_effect(&self, semantics: MemorySemantics) -> Effect {
        // Early compilers named a barrier's storage and no ordering, and meant both orderings.
        if self.is_legacy && !releases(semantics) && !acquires(semantics) {
            self.effect(semantics | MemorySemantics::AcquireRelease)
        } else {
            self.effect(semantics)
        }
    }
}

//! A data race, as data.

use std::ops::Range;

use spirula_lanes::{Access, Scope, Space};
use spirula_spec::SourceLanguage;

use super::{Instruction, MemoryObject, MemoryPart, Occurrence};

/// Two accesses to the same bytes, of which at least one writes, that nothing orders.
#[derive(Clone, Debug, PartialEq)]
pub struct Race {
    /// The access that ran first in this run.
    pub earlier: RacingAccess,
    /// The other.
    pub later: RacingAccess,
    /// What they lack.
    pub cause: RaceCause,
    /// Whether both are plain stores of one value.
    pub stores_same_value: bool,
    /// The narrowest scope that holds both invocations.
    pub common_scope: Scope,
    /// Whether their workgroup, if they share one, passed a control barrier between them.
    pub crosses_barrier: bool,
    /// What the later access went to.
    pub memory: MemoryObject,
    /// The class of that memory.
    pub storage: Storage,
    /// Bytes of it that both touch.
    pub bytes: Range<u32>,
    /// The scalar that those are in.
    pub part: MemoryPart,
    /// The language and the memory model in which to give advice.
    pub dialect: Dialect,
}

/// One of a race's two accesses.
#[derive(Clone, Debug, PartialEq)]
pub struct RacingAccess {
    /// Who made it, and where.
    pub at: Occurrence,
    /// What it did.
    pub kind: AccessKind,
    /// The instruction's operands.
    pub instruction: Instruction,
}

/// What an access does. The race detector's shadow cells keep accesses in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessKind {
    /// An atomic load, or a compare-and-exchange that fails.
    AtomicRead,
    /// An atomic store or read-modify-write.
    AtomicWrite,
    /// A plain store.
    Write,
    /// A plain load.
    Read,
}

impl AccessKind {
    pub(crate) const ALL: [Self; 4] =
        [Self::AtomicRead, Self::AtomicWrite, Self::Write, Self::Read];

    pub(crate) fn writes(self) -> bool {
        matches!(self, Self::AtomicWrite | Self::Write)
    }

    pub(crate) fn is_atomic(self) -> bool {
        matches!(self, Self::AtomicRead | Self::AtomicWrite)
    }
}

/// The first thing that two racing accesses lack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RaceCause {
    /// Neither happens before the other.
    Unordered,
    /// The same, between atomics whose scopes do not hold each other's invocation.
    NarrowAtomic,
    /// The same, between atomics of different sizes.
    MixedSizes,
    /// One happens before the other, but one is private, and so is not ordered by that.
    Private,
    /// One happens before the other, but with no availability operation after the write.
    NotAvailable,
    /// One happens before the other, but with no visibility operation before the read.
    NotVisible,
}

/// The classes of storage that barriers order apart from each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// Workgroup variables.
    Workgroup,
    /// Buffers, whether bound or reached by address.
    Buffer,
    /// Storage images.
    Image,
}

impl Storage {
    pub(crate) const ALL: [Self; 3] = [Self::Workgroup, Self::Buffer, Self::Image];

    #[inline]
    pub(crate) fn of(access: Access) -> Self {
        match access.space {
            Space::Workgroup => Self::Workgroup,
            _ if access.is_texel => Self::Image,
            _ => Self::Buffer,
        }
    }
}

/// What a module was written in, and which rules hold for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dialect {
    /// The language that its `OpSource` names.
    pub language: Option<SourceLanguage>,
    /// Whether it is an OpenCL kernel.
    pub is_kernel: bool,
    /// Whether it declares the Vulkan memory model.
    pub has_vulkan_memory_model: bool,
}

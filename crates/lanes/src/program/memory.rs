//! Memory as a lane program sees it: regions, accesses, atomics and barriers.
//!
//! A pointer is an *allocation*, which is a small number, and an offset. No statement handles a
//! host address, and every access is checked against the size of its allocation.

use std::sync::Arc;

use spirula_binary::Id;
use spirula_image::SamplerModes;
use spirula_ir::Layout;
use spirula_ir::scalar::Operation;
use spirula_spec::MemorySemantics;

use crate::HostData;

/// The memory that an access goes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    /// The invocation's own.
    Private,
    /// The workgroup's.
    Workgroup,
    /// A buffer bound to a descriptor, which the shader may write.
    Buffer,
    /// Memory that does not change during a dispatch: uniform buffers, push constants and tables.
    Constant,
    /// A buffer reached by its device address. The allocation is the buffer's number, not a
    /// region's.
    Device,
}

/// Where the bytes of a [`Region`] are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Backing {
    /// Nowhere: it is the null allocation, or a variable that has been promoted to values.
    None,
    /// This many bytes for each invocation.
    Private(u32),
    /// This many bytes for each workgroup, which start as zero.
    Workgroup(u32),
    /// What the host binds to the resource with this index in
    /// [`Program::resources`](crate::Program::resources).
    Resource(usize),
    /// A table of constants.
    Table(Vec<u8>),
    /// What the host supplies to the lowering's own code.
    HostData(HostData),
    /// A sampler that the module spells out. It has no bytes, but it has an
    /// [`ImageRecord`](crate::ImageRecord).
    Sampler(SamplerModes),
}

/// A variable in memory. Its index in [`Program::regions`](crate::Program::regions) is its
/// allocation, and allocation 0 is null.
#[derive(Clone, Debug)]
pub struct Region {
    /// Where its bytes are.
    pub backing: Backing,
    /// The variable that it holds, unless it is the lowering's own.
    pub variable: Option<Id>,
    /// The variable's layout; for a descriptor array, one element's.
    pub layout: Option<Arc<Layout>>,
    /// Whether the shader may write it.
    pub written: bool,
    /// Whether the zeros that it starts with count as written.
    pub zeroed: bool,
    /// Whether its address was turned into a value, so that an access whose allocation is not a
    /// constant may reach it.
    pub escapes: bool,
}

impl Region {
    /// A region that the module does not declare.
    pub(crate) fn new(backing: Backing) -> Self {
        Self {
            backing,
            variable: None,
            layout: None,
            written: false,
            zeroed: true,
            escapes: false,
        }
    }
}

/// The invocations that something applies to, ordered from the fewest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Scope {
    /// Just the one.
    Invocation,
    /// Its subgroup.
    Subgroup,
    /// Its workgroup.
    Workgroup,
    /// The whole dispatch: the queue family, the device or beyond.
    Device,
}

/// How a load, a store or an atomic finds its bytes, and how it takes part in the memory model.
///
/// The statement's operands start with an [`Address`](crate::operands::Address). It touches the
/// bytes at `index * scale + offset`, worked out without overflow. Where the guard is false or the
/// bytes are not all in the allocation, a read gives zero and a write is dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    /// The memory.
    pub space: Space,
    /// The bytes for each step of the index.
    pub scale: u32,
    /// The bytes before index 0.
    pub offset: u32,
    /// Whether barriers and atomics order it with other invocations' accesses.
    pub non_private: bool,
    /// The scope in which it makes its write available, or others' writes visible. For an atomic,
    /// its scope.
    pub coherence: Scope,
    /// Whether it is atomic, volatile or declared coherent, so that a loop may be polling it.
    pub watched: bool,
    /// Whether the observer is told of it. In a checked program the shader's own accesses are
    /// observed, and those that the lowering adds are not.
    pub observed: bool,
    /// Whether it is to a storage image, which barriers order apart from buffers.
    pub is_texel: bool,
}

impl Access {
    /// The position of the allocation among the operands.
    pub const ALLOCATION: usize = 0;
    /// The position of the index.
    pub const INDEX: usize = 1;
    /// The position of the guard.
    pub const GUARD: usize = 2;
    /// The position of the value to store or combine.
    pub const DATA: usize = 3;
    /// The position of the value that an [`AtomicOp::CompareExchange`] expects.
    pub const COMPARATOR: usize = 4;

    /// An access whose index counts bytes, and which takes no part in the memory model.
    pub fn plain(space: Space) -> Self {
        Self {
            space,
            scale: 1,
            offset: 0,
            non_private: false,
            coherence: Scope::Invocation,
            watched: false,
            observed: false,
            is_texel: false,
        }
    }

    /// The same access at another offset.
    pub fn at(self, offset: u32) -> Self {
        Self { offset, ..self }
    }

    /// The first byte that it touches with this index.
    pub fn first_byte(self, index: u32) -> u64 {
        u64::from(index) * u64::from(self.scale) + u64::from(self.offset)
    }
}

/// What an atomic does to the value in memory. Its result is the value that was there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AtomicOp {
    /// Reads it.
    Load,
    /// Writes the data without reading.
    Store,
    /// Writes the data.
    Exchange,
    /// Writes the data if the value equals the comparator. Otherwise it only reads, with these
    /// semantics. See [`operands::CompareExchange`](crate::operands::CompareExchange).
    CompareExchange(MemorySemantics),
    /// Writes the result of this operation on the value and the data.
    Apply(Operation),
}

/// A control barrier, a memory barrier, or both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Barrier {
    /// The invocations that wait for one another; [`Scope::Invocation`] in a memory barrier.
    pub execution: Scope,
    /// The invocations among which it orders memory.
    pub memory: Scope,
    /// What it orders.
    pub semantics: MemorySemantics,
}

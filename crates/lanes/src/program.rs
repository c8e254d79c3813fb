//! The lane program.
//!
//! Statements run in order, each for the *active* lanes. A [`Kind::Jump`] takes lanes out of the mask, and they wait at
//! a later [`Kind::Label`]; [`Kind::Repeat`] sends the active lanes back to their [`Kind::Loop`]. Since the earliest
//! waiting statement always runs first and blocks stand in structured order, lanes reconverge maximally.
//!
//! Invariants:
//! - Values are in SSA form, with parameters on labels and loops. A value is not used outside the loop that defines it.
//! - Nothing falls into a label, loops nest, and a loop is entered only at its top.
//! - Every operation is total, so a pure one may also run for inactive lanes.

use std::sync::Arc;

use smallvec::SmallVec;
use spirula_binary::{Id, TypeId};
use spirula_image::SamplerModes;
use spirula_ir::reflect::Resource;
use spirula_ir::scalar::{Operation, Width};
use spirula_ir::{InstId, Layout, Scalar};
use spirula_spec::{ExecutionModel, MemorySemantics};

use crate::{Fixture, Interface, Varying};

macro_rules! indices {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub u32);

        impl $name {
            /// Its index in a dense table.
            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

indices! {
    /// One scalar for each lane.
    Value;
    /// A place where lanes wait.
    Label;
    /// An instruction of the module, in one chain of calls.
    SiteId;
}

/// Where a statement came from.
#[derive(Clone, Copy, Debug)]
pub struct Site {
    /// The instruction.
    pub inst: InstId,
    /// The call that it was inlined at.
    pub caller: Option<SiteId>,
}

/// What is known of a value where it is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Def {
    Constant(u64),
    /// Zero, but never written; the number is its origin. Only while a checked program is being built.
    Undefined(u32),
    Computed,
}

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
    /// A buffer reached by its device address. The allocation is the buffer's number, not a region's.
    Device,
}

/// What stands behind a [`Region`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Backing {
    /// Nothing: the null allocation, or a variable that now lives in values.
    None,
    /// This many bytes for each invocation.
    Private(u32),
    /// This many bytes for each workgroup, which start as zero.
    Workgroup(u32),
    /// What the host binds to the resource with this index in [`Program::resources`].
    Resource(usize),
    /// A table of constants.
    Table(Vec<u8>),
    /// What the host supplies to the lowering's own code.
    Fixture(Fixture),
    /// A sampler that the module spells out. It has no bytes, but it has a [`Descriptor`](crate::Descriptor).
    Sampler(SamplerModes),
}

/// A variable in memory. Its index in [`Program::regions`] is its *allocation*, and 0 is null.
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
    /// Whether its first zeros count as written.
    pub zeroed: bool,
    /// Whether its address was turned into a value, so that an access with any allocation may reach it.
    pub escapes: bool,
}

/// The invocations that something applies to, from the fewest.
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

/// How an access finds its bytes, and how it takes part in the memory model.
///
/// Its first three operands are an allocation, an index and a guard. It touches the bytes at `index * scale + offset`,
/// worked out without overflow. Where the guard is false or the bytes are not all in the allocation, a read gives zero
/// and a write is dropped.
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
    /// Among whom it makes its write available or others' writes visible. For an atomic, its scope.
    pub coherence: Scope,
    /// Whether it is atomic, volatile or declared coherent, so that a loop may be waiting for what it reads.
    pub watched: bool,
    /// Whether it is the shader's own, in a checked program, and so is shown to the observer.
    pub observed: bool,
    /// Whether it is to a storage image, which barriers order apart from buffers.
    pub is_texel: bool,
}

impl Access {
    /// The index of the allocation among the operands.
    pub const ALLOCATION: usize = 0;
    /// The index of the index.
    pub const INDEX: usize = 1;
    /// The index of the guard.
    pub const GUARD: usize = 2;
    /// The index of the value to store or combine.
    pub const DATA: usize = 3;

    /// The same access at another offset.
    pub fn at(self, offset: u32) -> Self {
        Self { offset, ..self }
    }

    pub fn plain(space: Space) -> Self {
        let coherence = Scope::Invocation;
        Self {
            space,
            scale: 1,
            offset: 0,
            non_private: false,
            coherence,
            watched: false,
            observed: false,
            is_texel: false,
        }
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
    /// Writes the data if the value equals the operand after the data; otherwise it reads with these semantics.
    CompareExchange(MemorySemantics),
    /// Writes the operation of the value and the data.
    Apply(Operation),
}

/// A control barrier, a memory barrier, or both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Barrier {
    /// Who waits for whom; [`Scope::Invocation`] in a memory barrier.
    pub execution: Scope,
    /// Among whom it orders memory.
    pub memory: Scope,
    /// What it orders.
    pub semantics: MemorySemantics,
}

/// What the engine tells each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    /// One axis of the invocation's place in its workgroup.
    Local(u8),
    /// Its subgroup's number in the workgroup.
    Subgroup,
    /// One axis of the workgroup's place.
    Workgroup(u8),
    /// One axis of the dispatch's size in workgroups.
    Workgroups(u8),
}

/// Which lanes' values go into each lane's result. Inactive lanes are left out, and the others combine from the lowest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Span {
    /// All in its aligned cluster of this size.
    Cluster(u32),
    /// Those up to and including itself.
    Inclusive,
    /// Those before itself; the first lane gets these bits.
    Exclusive(u64),
}

/// An operation across the active lanes of a subgroup.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SubgroupOp {
    /// One 32-bit word of the mask of lanes whose operand is true.
    Ballot(u8),
    /// The operand of the lowest lane.
    First,
    /// The first operand of the lane that the second names; zero if that is not active.
    Shuffle,
    /// The operands, combined.
    Combine(Operation, Span),
}

/// Where an undefined value does harm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sink {
    /// It decides a branch.
    Branch,
    /// It is part of an address.
    Address,
    /// It is written to a buffer.
    Output,
    /// It is written to an image.
    Image,
    /// It is an output of a vertex or a fragment shader, which the next stage takes.
    Stage,
}

/// Something for the observer. Its first operand says for which lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Event {
    /// The site's instruction is about to run.
    Instruction,
    /// The id has been given the scalars in the other operands.
    Result(Id),
    /// The second operand, an index, is not below the third, the number of descriptors in this region's array.
    DescriptorOutOfBounds {
        /// The region.
        region: u32,
        /// Whether the index's type has a sign.
        signed: bool,
    },
    /// The second operand, an index, is not below the third in an access to this allocation, which is 0 if not known.
    /// The third is 0 if the array has no fixed length, and the index is beyond what any allocation holds.
    IndexOutOfBounds {
        /// The allocation.
        allocation: u32,
        /// Whether the index's type has a sign.
        signed: bool,
        /// The array's type. With none the index counts bytes, and in a kernel the fourth operand is the allocation.
        array: Option<TypeId>,
        /// The array starts at the fourth operand times this, plus `offset`.
        scale: u32,
        /// See `scale`.
        offset: u32,
    },
    /// A texel is not in the image whose allocation is the second operand. The next five are its column, row, slice or
    /// layer, level and sample, and the last five how many of each there are.
    TexelOutOfBounds {
        /// How many of the first three are axes.
        axes: u8,
        /// Whether the third is a layer.
        layered: bool,
    },
    /// The descriptor that is sampled or queried, whose allocation is the second operand, has no image.
    UnboundImage,
    /// The second operand is not below the third, the number of elements of a vertex shader's input.
    AttributeOutOfBounds {
        /// The input's location.
        location: u32,
    },
    /// A vertex shader has no output for a word that the fragment shader reads; or, with `None`, no position.
    MissingOutput(Option<Varying>),
    /// A derivative is taken without the neighbour along the axis in the second operand.
    DivergentDerivative,
    /// The second operand is a divisor that is zero, or -1 under the least integer.
    BadDivision,
    /// `OpUnreachable` runs.
    Unreachable,
    /// The invocation has run more instructions than it may.
    StepLimit,
    /// An undefined value arrives. The second operand is its [origin](Program::origin).
    Undefined(Sink),
}

/// Where an undefined value came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// A part of this allocation that was never written.
    Variable(u32),
    /// An `OpUndef`, or a part of a composite that was given no value.
    Undef(SiteId),
    /// An instruction whose result the specification leaves undefined, and why.
    Result(SiteId, &'static str),
    /// A vertex shader's input at a location that has no attribute.
    Attribute(SiteId, u32),
    /// A component of a colour that blending reads, and for which the fragment shader has no output.
    #[allow(missing_docs, reason = "the fields are the decorations of those names")]
    Blended {
        location: u32,
        index: u8,
        component: u8,
    },
}

/// What a statement does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// A scalar operation from the operands' width to the result's.
    Compute(Operation),
    /// The second operand where the first is true, and else the third.
    Select,
    /// Something that the engine supplies.
    Input(Input),
    /// The allocation of one element of the descriptor array in this region; null if there is no such element.
    Descriptor(u32),
    /// How many descriptors the array in this region has.
    Descriptors(u32),
    /// The bytes in the operand, an allocation of a buffer.
    Size,
    /// A read.
    Load(Access),
    /// A write. Where lanes write the same bytes, the highest wins.
    Store(Access),
    /// An atomic access, for one lane after another.
    Atomic(Access, AtomicOp, MemorySemantics),
    /// Makes a private region zero and unwritten.
    Clear(u32),
    /// An operation across a subgroup.
    Subgroup(SubgroupOp),
    /// A barrier. In a checked program its operands count the iterations of the loops around it.
    Barrier(Barrier),
    /// Prints the operands by the entry with this index in [`Program::formats`].
    Print(u32),
    /// The lanes whose first operand is true go to the label, with the others as its parameters.
    Jump(Label),
    /// The lanes that wait here become the active ones. Its results are its parameters.
    Label(Label),
    /// The top of a loop. Its results are its parameters, and its operands their first values.
    Loop,
    /// The end of a loop. Its operands are the parameters' next values.
    Repeat,
    /// Tells the observer.
    Event(Event),
    /// The first operand, undefined where the second is true. Only while a checked program is being built.
    Taint(u32),
    /// The operand must be defined. Only while a checked program is being built.
    Demand(Sink),
}

impl Kind {
    /// The memory access that it makes.
    pub fn access(self) -> Option<Access> {
        match self {
            Self::Load(access) | Self::Store(access) | Self::Atomic(access, ..) => Some(access),
            _ => None,
        }
    }

    /// Whether its result depends on nothing but its operands, and it does nothing else.
    pub fn is_pure(self) -> bool {
        match self {
            Self::Load(access) => access.space == Space::Constant && !access.observed,
            Self::Compute(_) | Self::Select | Self::Input(_) | Self::Taint(_) => true,
            Self::Descriptor(_) | Self::Descriptors(_) | Self::Size => true,
            _ => false,
        }
    }
}

/// The operands or the results of a statement.
pub type Values = SmallVec<[Value; 4]>;

/// One step of a program.
#[derive(Clone, Debug)]
pub struct Stmt {
    /// What it does.
    pub kind: Kind,
    /// What it reads.
    pub args: Values,
    /// What it defines.
    pub results: Values,
    /// Where it came from.
    pub site: SiteId,
}

/// A kernel's constants, each with its address.
pub type Strings = Arc<[(u64, Vec<u8>)]>;

/// A call of `debugPrintfEXT`, or of a kernel's `printf`.
#[derive(Clone, Debug)]
pub struct Format {
    /// The format string.
    pub text: String,
    /// Each argument's component type and count.
    pub arguments: Vec<(Scalar, u32)>,
    /// In a kernel, where strings are. There is then no `text`, and the first argument is its address.
    pub strings: Option<Strings>,
}

/// A shader, lowered. It comes only from [`lower`](crate::lower()).
#[derive(Clone, Debug, Default)]
pub struct Program {
    pub code: Vec<Stmt>,
    pub values: Vec<(Width, Def)>,
    /// For each value, a number that it cannot exceed.
    pub bounds: Vec<u64>,
    pub label_count: u32,
    pub regions: Vec<Region>,
    pub resources: Vec<Resource>,
    pub sites: Vec<Site>,
    pub origins: Vec<Origin>,
    pub formats: Vec<Format>,
    pub model: Option<ExecutionModel>,
    pub interface: Interface,
    pub workgroup_size: [u32; 3],
    pub subgroup_size: u32,
    pub checked: bool,
    pub vulkan_memory_model: bool,
    pub kernel: Option<crate::Kernel>,
    /// The sites whose loops are not to be unrolled, ascending.
    pub rolled: Vec<SiteId>,
    /// In a checked program, the first shadow region, and the bytes that one word of a shadow stands for.
    pub shadows: Option<(u32, u32)>,
}

impl Program {
    /// Origins below this number are allocations.
    pub const FIRST_LISTED_ORIGIN: u32 = 1 << 24;

    /// The statements.
    pub fn code(&self) -> &[Stmt] {
        &self.code
    }

    /// Every value.
    pub fn values(&self) -> impl ExactSizeIterator<Item = Value> + use<> {
        (0..self.values.len() as u32).map(Value)
    }

    /// A value's width.
    #[inline]
    pub fn width(&self, value: Value) -> Width {
        self.values[value.index()].0
    }

    /// A constant's bits.
    #[inline]
    pub fn constant(&self, value: Value) -> Option<u64> {
        match self.values[value.index()].1 {
            Def::Constant(bits) => Some(bits),
            _ => None,
        }
    }

    /// A number that no invocation's value exceeds, unsigned. It follows from the operations alone, not from any branch.
    pub fn upper_bound(&self, value: Value) -> u64 {
        self.bounds
            .get(value.index())
            .copied()
            .unwrap_or(self.width(value).mask())
    }

    /// The variables in memory, by allocation. Those of descriptor arrays' elements are the engine's, and come after.
    pub fn regions(&self) -> &[Region] {
        &self.regions
    }

    /// What the host must supply.
    pub fn resources(&self) -> &[Resource] {
        &self.resources
    }

    /// Where a statement came from.
    pub fn site(&self, site: SiteId) -> Site {
        self.sites[site.index()]
    }

    /// What the number in an [`Event::Undefined`] stands for.
    pub fn origin(&self, number: u32) -> Origin {
        let listed = number
            .checked_sub(Self::FIRST_LISTED_ORIGIN)
            .and_then(|index| self.origins.get(index as usize));
        listed.copied().unwrap_or(Origin::Variable(number))
    }

    /// Where a checked program notes whether a byte of private or workgroup memory is defined: an allocation in the same
    /// space, the offset of a word in it, and what that word holds if the byte is.
    pub fn shadow(&self, region: u32, offset: u64) -> Option<(u32, u64, u32)> {
        let (first, granule) = self.shadows.filter(|&(first, _)| region < first)?;
        let defined = if self.regions[region as usize].zeroed {
            0
        } else {
            region
        };
        Some((first + region, offset / u64::from(granule) * 4, defined))
    }

    /// The formats of [`Kind::Print`].
    pub fn formats(&self) -> &[Format] {
        &self.formats
    }

    /// Its stage.
    pub fn model(&self) -> ExecutionModel {
        self.model.unwrap_or(ExecutionModel::GLCompute)
    }

    /// Whether it is a stage of a draw.
    pub fn is_graphics(&self) -> bool {
        matches!(
            self.model(),
            ExecutionModel::Vertex | ExecutionModel::Fragment
        )
    }

    /// What it needs of the stages around it, if so. Unless it is checked, a fragment program takes spans of any length.
    pub fn interface(&self) -> &Interface {
        &self.interface
    }

    /// The workgroup's size along each axis.
    pub fn workgroup_size(&self) -> [u32; 3] {
        self.workgroup_size
    }

    /// The invocations in a workgroup.
    pub fn invocations(&self) -> u32 {
        self.workgroup_size.iter().product()
    }

    /// The place in its workgroup of the invocation with this `LocalInvocationIndex`.
    pub fn local_id(&self, index: u32) -> [u32; 3] {
        let [x, y, _] = self.workgroup_size;
        [index % x, index / x % y, index / (x * y)]
    }

    /// The invocations in a full subgroup.
    pub fn subgroup_size(&self) -> u32 {
        self.subgroup_size
    }

    /// Whether it was lowered for an observer.
    pub fn is_checked(&self) -> bool {
        self.checked
    }

    /// Whether the module declares the Vulkan memory model, and not an older one.
    pub fn has_vulkan_memory_model(&self) -> bool {
        self.vulkan_memory_model
    }

    /// Its arguments and addresses, if it was lowered from a kernel.
    pub fn kernel(&self) -> Option<&crate::Kernel> {
        self.kernel.as_ref()
    }

    pub fn new_value(&mut self, width: Width, def: Def) -> Value {
        self.values.push((width, def));
        Value(self.values.len() as u32 - 1)
    }

    /// The region that an access goes to, if its allocation is a constant.
    pub fn fixed_region(&self, stmt: &Stmt) -> Option<usize> {
        stmt.kind
            .access()
            .filter(|access| access.space != Space::Device)?;
        self.constant(stmt.args[Access::ALLOCATION])
            .map(|region| region as usize)
            .filter(|&n| n < self.regions.len())
    }

    /// The width of what an access reads or writes.
    pub fn access_width(&self, stmt: &Stmt) -> Width {
        self.width(
            stmt.results
                .first()
                .copied()
                .unwrap_or_else(|| stmt.args[Access::DATA]),
        )
    }
}

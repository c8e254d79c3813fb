//! Statements, and what each kind of them does.

use smallvec::SmallVec;
use spirula_ir::scalar::Operation;
use spirula_spec::MemorySemantics;

use super::operands::Address;
use super::{Access, AtomicOp, Barrier, Event, Label, Sink, SiteId, Space, Value};

/// The operands or the results of a statement.
pub type Values = SmallVec<[Value; 4]>;

/// One step of a program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stmt {
    /// What it does.
    pub kind: StmtKind,
    /// What it reads. The views in [`operands`](crate::operands) give these names.
    pub args: Values,
    /// What it defines.
    pub results: Values,
    /// Where it came from.
    pub site: SiteId,
}

impl Stmt {
    /// Where a load, a store or an atomic goes.
    #[inline]
    pub fn address(&self) -> Address {
        debug_assert!(self.kind.access().is_some());
        Address::of(self)
    }

    /// The value that an access writes or combines, unless it only reads.
    #[inline]
    pub fn data(&self) -> Option<Value> {
        self.kind.access()?;
        self.args.get(Access::DATA).copied()
    }

    /// The operand that says which lanes take a jump, or raise an event.
    #[inline]
    pub fn condition(&self) -> Value {
        debug_assert!(matches!(self.kind, StmtKind::Jump(_) | StmtKind::Event(_)));
        self.args[0]
    }

    /// The values that a jump passes to its label's parameters, or the top or the end of a loop to
    /// the loop's. Other statements pass none.
    #[inline]
    pub fn passed(&self) -> &[Value] {
        &self.args[self.first_passed()..]
    }

    /// Keeps those of [`Self::passed`] for whose index `keep` is true.
    pub(crate) fn retain_passed(&mut self, keep: impl Fn(usize) -> bool) {
        let first = self.first_passed();
        let mut positions = 0..;
        self.args.retain(|_| {
            positions
                .next()
                .is_some_and(|n| n < first || keep(n - first))
        });
    }

    /// The position of the first of [`Self::passed`] among the operands.
    #[inline]
    pub(crate) fn first_passed(&self) -> usize {
        match self.kind {
            StmtKind::Jump(_) => 1,
            StmtKind::Loop | StmtKind::Repeat => 0,
            _ => self.args.len(),
        }
    }
}

/// What a statement does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StmtKind {
    /// A scalar operation, from the operands' width to the result's.
    Compute(Operation),
    /// A choice between two values. See [`operands::Select`](crate::operands::Select).
    Select,
    /// Something that the engine supplies.
    Input(Input),
    /// The allocation of one element of the descriptor array in this region, or null if there is no
    /// such element. The operand is the element's index.
    Descriptor(u32),
    /// How many descriptors the array in this region has.
    Descriptors(u32),
    /// How many bytes a buffer has. The operand is its allocation.
    Size,
    /// A read at an [`Address`].
    Load(Access),
    /// A write. Where lanes write the same bytes, the highest lane wins. See
    /// [`operands::Store`](crate::operands::Store).
    Store(Access),
    /// An atomic access, made for one lane after another.
    Atomic(Access, AtomicOp, MemorySemantics),
    /// Makes this private region zero and unwritten.
    Clear(u32),
    /// An operation across a subgroup.
    Subgroup(SubgroupOp),
    /// A barrier. In a checked program its operands count the iterations of the loops around it.
    Barrier(Barrier),
    /// Prints the operands by the entry with this index in
    /// [`Program::formats`](crate::Program::formats).
    Print(u32),
    /// The lanes whose [condition](Stmt::condition) is true go to the label, and
    /// [pass](Stmt::passed) values to its parameters.
    Jump(Label),
    /// The lanes that wait here become the active ones. Its results are its parameters.
    Label(Label),
    /// The top of a loop. Its results are its parameters, and its operands their first values.
    Loop,
    /// The end of a loop, from which the active lanes go back to the top. Its operands are the
    /// parameters' next values. Lanes leave a loop only by a jump.
    Repeat,
    /// Tells the observer of the lanes whose [condition](Stmt::condition) is true.
    Event(Event),
    /// Marks a value as undefined in some lanes, with this [origin](crate::Program::origin). See
    /// [`operands::Taint`](crate::operands::Taint). The shadow pass removes these.
    Taint(u32),
    /// Requires the operand to be defined. The shadow pass turns these into events.
    Demand(Sink),
}

impl StmtKind {
    /// The memory access that it makes.
    pub fn access(self) -> Option<Access> {
        match self {
            Self::Load(access) | Self::Store(access) | Self::Atomic(access, ..) => Some(access),
            _ => None,
        }
    }

    /// Whether it is an access to this memory.
    pub fn accesses(self, space: Space) -> bool {
        self.access().is_some_and(|access| access.space == space)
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

    /// Whether it is a jump, a label, or either end of a loop.
    pub fn is_control(self) -> bool {
        matches!(
            self,
            Self::Jump(_) | Self::Label(_) | Self::Loop | Self::Repeat
        )
    }

    /// Whether its results are parameters, which other statements pass values to.
    pub fn has_parameters(self) -> bool {
        matches!(self, Self::Label(_) | Self::Loop)
    }
}

/// What the engine tells each lane, as a 32-bit number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    /// One axis of the invocation's place in its workgroup.
    Local(u8),
    /// Its subgroup's number in the workgroup.
    Subgroup,
    /// One axis of the workgroup's place in the dispatch.
    Workgroup(u8),
    /// One axis of the dispatch's size in workgroups.
    Workgroups(u8),
}

/// An operation across the active lanes of a subgroup.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SubgroupOp {
    /// The 32-bit word with this index, of the mask of the lanes whose operand is true.
    Ballot(u8),
    /// The operand of the lowest lane.
    First,
    /// Another lane's value, or zero if that lane is not active. See
    /// [`operands::Shuffle`](crate::operands::Shuffle).
    Shuffle,
    /// A reduction or a scan of the operand by this operation.
    Combine(Operation, Span),
}

/// Which lanes' values go into each lane's result in a [`SubgroupOp::Combine`]. Inactive lanes are
/// left out, and the others are combined from the lowest up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Span {
    /// A reduction: all lanes in its aligned cluster of this size.
    Cluster(u32),
    /// An inclusive scan: the lanes up to and including itself.
    Inclusive,
    /// An exclusive scan: the lanes before itself. The first lane gets these bits.
    Exclusive(u64),
}

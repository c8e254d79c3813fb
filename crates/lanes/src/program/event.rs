//! What a checked program tells its observer, beside accesses and barriers.

use spirula_binary::{Id, TypeId};

use super::SiteId;
use crate::Varying;

/// Something for the observer.
///
/// Every event has a [condition](crate::Stmt::condition), which says for which lanes it is raised.
/// An event with more operands has a view of the same name in [`operands`](crate::operands).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Event {
    /// The site's instruction is about to run.
    Instruction,
    /// The id has been given a value, whose scalars are the operands after the condition.
    Result(Id),
    /// An index is beyond the end of a descriptor array.
    DescriptorOutOfBounds {
        /// The array's region.
        region: u32,
        /// Whether the index's type has a sign.
        signed: bool,
    },
    /// An index is beyond the end of an array, or a pointer is far outside its allocation.
    IndexOutOfBounds {
        /// The allocation that is accessed, or 0 if that is not known before the program runs.
        allocation: u32,
        /// Whether the index's type has a sign.
        signed: bool,
        /// The array's type. If there is none, the index counts bytes from the allocation's start.
        array: Option<TypeId>,
        /// The array starts `base * scale + offset` bytes into the allocation, where
        /// [`base`](crate::operands::IndexOutOfBounds::base) is an operand.
        scale: u32,
        /// See `scale`.
        offset: u32,
    },
    /// A texel is not in its image.
    TexelOutOfBounds {
        /// The image's dimensions, from 1 to 3.
        axes: u8,
        /// Whether the texel's [`slice`](crate::operands::TexelAxes::slice) is an array layer.
        layered: bool,
    },
    /// A descriptor that is sampled or queried has no image.
    UnboundImage,
    /// A vertex or an instance is beyond the end of a vertex shader's input.
    AttributeOutOfBounds {
        /// The input's location.
        location: u32,
    },
    /// A vertex shader has no output for a word that the fragment shader reads; or, with `None`, no
    /// position.
    MissingOutput(Option<Varying>),
    /// A derivative is taken while the neighbouring invocation is not active.
    DivergentDerivative,
    /// An integer is divided by zero, or the least signed integer by -1.
    BadDivision,
    /// `OpUnreachable` runs.
    Unreachable,
    /// The invocation has run more instructions than it may.
    StepLimit,
    /// An undefined value is used where it does harm.
    Undefined(Sink),
}

/// A use of a value that does harm if the value is undefined.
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

/// Where an undefined value came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// A part of this allocation that was never written.
    Variable(u32),
    /// An `OpUndef`, or a part of a composite that was given no value.
    Undef(SiteId),
    /// An instruction whose result the specification leaves undefined, and why.
    Result(SiteId, &'static str),
    /// A read of a vertex shader's input at this location, which has no attribute.
    Attribute(SiteId, u32),
    /// A component of a colour that blending reads, and for which the fragment shader has no
    /// output.
    Blended {
        /// The missing output's `Location`.
        location: u32,
        /// Its `Index`, which is 1 for the second source of dual-source blending.
        index: u8,
        /// Its `Component`.
        component: u8,
    },
}

//! Why a request cannot be carried out. None of these harms the session, and the client words them.

use std::sync::Arc;

use spirula_binary::{Diagnostic, Id};
use spirula_ir::Layout;

use crate::{BreakpointLocation, Expression, Invocation, InvocationId};

/// The result of a request to the debugger.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a request cannot be carried out.
#[derive(Clone, Debug)]
pub enum Error {
    /// An expression has neither `.member` nor `[index]` where this text of it starts.
    Syntax(String),
    /// No variable or constant in scope has this name.
    UnknownName(String),
    /// The module has no id that is spelt like this.
    UnknownId(String),
    /// The id is a type, a label or the like.
    NotAValue(Id),
    /// The id is an image or a sampler.
    Opaque(Id),
    /// The id is a variable that the entry point does not use.
    Unused(Id),
    /// The invocation has not run the instruction that defines the id.
    NoValueYet(Id),
    /// The value has more scalars than the lane program keeps in registers.
    TooLarge,
    /// The type has no layout in memory, for this reason.
    NoLayout(Diagnostic),
    /// Something of this type was dereferenced.
    NotAPointer(Arc<Layout>),
    /// A pointer lies outside its own allocation, or in a workgroup that is not running.
    UnreadablePointer,
    /// The type has no such member.
    NoSuchMember {
        /// The type.
        layout: Arc<Layout>,
        /// The member that was asked for.
        name: String,
    },
    /// Something of this type was indexed.
    NoElements(Arc<Layout>),
    /// This index is not an integer.
    NotAnInteger(Expression),
    /// An index is not below its array's length.
    IndexOutOfBounds {
        /// The index.
        index: u64,
        /// The length.
        length: u64,
    },
    /// This is neither in a storage buffer nor in workgroup memory, so its writes are not seen.
    NotWatchable(Expression),
    /// No instruction that can run is at this location.
    NoCodeAt(BreakpointLocation),
    /// A line was named, and the module has none.
    NoSourceLines,
    /// The dispatch has no invocation with this global id.
    OutsideDispatch {
        /// The id.
        id: InvocationId,
        /// How many invocations the dispatch has along each axis.
        extent: [u64; 3],
    },
    /// The draw does not shade this vertex or pixel.
    NotShaded(InvocationId),
    /// The selected invocation has not started or has finished, and so is at no instruction.
    NotRunning(Invocation),
    /// The selected invocation has finished, and so cannot step.
    AlreadyFinished(Invocation),
}

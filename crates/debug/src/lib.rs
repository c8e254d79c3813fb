//! The debugger: a dispatch that can be paused, asked about, and resumed.
//!
//! A [`Session`] runs one dispatch on the common scheduler, one subgroup at a time and with the
//! checker watching. Each call that runs it returns a [`Stop`], which says why it has paused. In
//! between, a client asks for [`Frame`]s, [`InvocationState`]s and [`Value`]s, and edits the
//! [`Breakpoints`].
//!
//! Everything goes in and out as data. The crate reads no commands and has no sentences, so the
//! prompt of `spirula debug` and an editor's debug adapter can both be its clients. The only text
//! that it parses is an [`Expression`], which every client needs alike.

mod breakpoint;
mod error;
mod evaluate;
mod expression;
mod history;
mod inspect;
mod scope;
mod session;
mod target;
mod tracer;
mod value;

pub use breakpoint::{Breakpoint, BreakpointLocation, Breakpoints, Condition, ResolvedLocation};
pub use error::{Error, Result};
pub use expression::Expression;
pub use history::Status;
pub use inspect::{Frame, InvocationState, Line, Position};
pub use scope::Variable;
pub use session::{Session, StepKind, Stop, StopReason, WatchHit};
pub use spirula_check::finding::{Invocation, InvocationIndex, MemoryPart};
pub use target::{InvocationId, Target};
pub use value::{Composite, CompositeKind, Object, Part, Value};

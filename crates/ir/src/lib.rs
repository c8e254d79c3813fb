//! The editable module, and what is known about it: types, constants, decorations, def-use, control
//! flow, layouts, source positions and reflection. Also the one definition of each scalar
//! operation.
//!
//! Nothing here assumes that a module is valid. A question with no answer gives `None` or an error,
//! never a panic.

mod cfg;
mod constant;
mod debug;
mod debug_declare;
mod decoration;
mod dominators;
mod graph;
pub mod kernel;
mod layout;
mod module;
pub mod reflect;
pub mod scalar;
mod show;
pub mod signature;
mod types;

pub use cfg::{Cfg, Construct};
pub use constant::{Constant, Constants, SpecValues};
pub use debug::{ExtInst, Frame, SourceLine};
pub use debug_declare::DeclareTarget;
pub use decoration::Decorated;
pub use dominators::Dominators;
pub use graph::Graph;
pub use layout::{Layout, Layouts, Member, Sequence, Shape};
pub use module::{Change, InstId, Module, Place, Position, Section, Use};
pub use types::{MAX_TYPE_DEPTH, Scalar, ScalarKind, Type};

//! The checker, the profiler and the debugger, as [observers](spirula_runtime::Observer) of the VM.
//!
//! Each watches one dispatch of a program that was lowered as checked, on one thread.

mod bounds;
mod checker;
mod faults;
mod findings;
mod kind;
pub mod names;
mod outputs;
mod profile;
mod race;
mod robust;
mod texels;
mod whereabouts;

pub use checker::Checker;
pub use kind::{FindingKind, Policy};
pub use outputs::Outputs;
pub use profile::{Counts, Profiler};
pub use robust::Robustness;

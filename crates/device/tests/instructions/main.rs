//! SPIR-V's instructions, from assembly to results, against references that are written here from
//! the specifications.
//!
//! Operands for which a result is undefined are left out, so every engine must give the reference's
//! value and the checker must stay silent.

mod assembly;
mod atomic;
mod controls;
mod conversion;
mod cooperative;
mod float;
mod geometry;
mod integer;
mod kernel;
mod number;
mod opencl;
mod physical;
mod precision;
mod subgroup;
#[path = "../support/mod.rs"]
mod support;
mod vendors;

//! The code that instructions run: one [`Kernel`](crate::level::Kernel) for each kind.
//!
//! The loops over a chunk's lanes are plain `for` loops over arrays, in functions that are always
//! inlined, since that is what the compiler reliably turns into the vector instructions of each
//! level. An index such as `chunk % CHUNKS` is already in range, and the `%` spares a bounds check.
#![allow(clippy::needless_range_loop)]

pub(crate) mod access;
pub(crate) mod atomic;
pub(crate) mod compute;
pub(crate) mod control;
pub(crate) mod input;
mod locate;
pub(crate) mod private;
pub(crate) mod quad;
pub(crate) mod subgroup;

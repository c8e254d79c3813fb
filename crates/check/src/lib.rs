//! The checker, which watches a dispatch and reports what is wrong with it as typed findings.
//!
//! The [`Checker`] is an observer of one dispatch of a checked lane program, on one thread. A fault
//! goes through these steps:
//!
//! 1. It is detected: by the program itself, which raises an event (`events`), by a bounds test of
//!    each access (`bounds`), by the race detector (`race`), or by a sweep's comparison of two
//!    runs' buffers (`outputs`).
//! 2. If it is the first of its kind at its instructions (`repeats`), the [`Symbolizer`] turns the
//!    engine's numbers into variables, invocations and call stacks, which make a [`Finding`].
//! 3. The [`Policy`] gives it a severity, and it joins the dispatch's [`Outcome`].
//! 4. Whoever shows it to a user calls [`Reported::diagnostic`] (`render`), which alone has words.
//!
//! A new finding needs a row in `kind`, a variant of [`Finding`], the code that detects it, and its
//! wording in `render`.
//!
//! The [`Profiler`] is a second observer, which counts what each instruction does.

mod bounds;
mod checker;
mod events;
pub mod finding;
mod kind;
mod outcome;
mod outputs;
mod policy;
mod profile;
mod race;
mod render;
mod repeats;
mod symbolize;

pub use checker::Checker;
pub use finding::Finding;
pub use kind::FindingKind;
pub use outcome::{Outcome, Reported};
pub use outputs::Outputs;
pub use policy::{Policy, Robustness};
pub use profile::{Counts, Profiler, Traffic};
pub use repeats::Seen;
pub use symbolize::{Pointer, Symbolizer, demangle};

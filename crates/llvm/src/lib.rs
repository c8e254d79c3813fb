//! Finds a libLLVM, version 15 or later, and has it compile or convert IR. Nothing links LLVM at
//! build time.
//!
//! LLVM is an awkward thing to have in someone else's process: it cannot be interrupted, it aborts
//! on some input, and C's `exit` destroys its state under any thread that is using it. So where the
//! `spirula` program is at hand, each job goes to a [helper] process. Elsewhere the job runs in
//! this process, and only while its caller waits for it.

mod compile;
pub mod convert;
mod find;
pub mod helper;
mod in_process;
mod job;
mod library;

pub use compile::{Output, Target, compile};
pub use find::find;
pub use job::{Caller, Error, version};

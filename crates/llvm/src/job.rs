//! What LLVM can be asked to do, and the choice of the process in which it does that.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use spirula_binary::Diagnostic;

use crate::convert::Form;
use crate::library::Library;
use crate::{Output, Target, helper, in_process};

/// LLVM recurses as deep as a function's expressions, so it gets a thread with this much stack.
const STACK_BYTES: usize = 64 << 20;

/// One piece of work for LLVM.
#[derive(Debug, PartialEq)]
pub(crate) enum Job {
    /// Nothing but loading the library.
    Load,
    Compile {
        ir: Vec<u8>,
        target: Target,
        output: Output,
    },
    Convert {
        input: Vec<u8>,
        form: Form,
    },
}

/// What came of a job that LLVM started.
#[derive(Debug, PartialEq)]
pub(crate) enum Reply {
    Done(Vec<u8>),
    /// LLVM refused the input, in these words.
    Rejected(String),
    /// The helper died, after printing this.
    Crashed(String),
}

/// A reply, and the major version of the LLVM that gave it.
pub(crate) struct Answer {
    pub version: u32,
    pub reply: Reply,
}

/// Whether the host program is waiting for a job, which decides where the job may run.
#[derive(Clone, Copy, Debug)]
pub enum Caller<'a> {
    /// The host program is in a call that returns only after the job. It may run in this process.
    Waiting,
    /// A background thread, which the host's `exit` could meet. The job runs only in a helper.
    Background {
        /// Once this is set, the job is abandoned.
        cancel: &'a AtomicBool,
    },
}

/// Why a job has no result.
#[derive(Clone, Debug)]
pub enum Error {
    /// There is no usable libLLVM, so every other job will fail too.
    NoLibrary(Diagnostic),
    /// The caller is in the background, and no helper could be started.
    NoHelper,
    /// The caller cancelled it.
    Cancelled,
    /// This job failed.
    Failed(Diagnostic),
}

impl Error {
    /// The error as a user sees it.
    pub fn into_diagnostic(self) -> Diagnostic {
        match self {
            Self::NoLibrary(diagnostic) | Self::Failed(diagnostic) => diagnostic,
            Self::NoHelper => Diagnostic::unsupported("no process could be started for LLVM"),
            Self::Cancelled => Diagnostic::usage("cancelled", "the compilation was cancelled"),
        }
    }
}

impl Job {
    /// Runs it in a helper if there is one, and otherwise in this process if the caller allows.
    pub fn run(self: &Arc<Self>, caller: Caller<'_>) -> Result<Answer, Error> {
        let library = crate::find().map_err(Error::NoLibrary)?;
        match (helper::run(self, library, caller), caller) {
            (Err(Error::NoHelper), Caller::Waiting) => in_process::run(self, library),
            (answer, _) => answer,
        }
    }

    /// Runs it on this thread, which should be an [`llvm_thread`].
    pub fn perform(&self, library: &Library) -> Reply {
        let result = match self {
            Self::Load => Ok(Vec::new()),
            Self::Compile { ir, target, output } => library.compile(ir, target, *output),
            Self::Convert { input, form } => library.convert(input, *form),
        };
        result.map_or_else(Reply::Rejected, Reply::Done)
    }
}

/// A thread with the stack that LLVM needs.
pub(crate) fn llvm_thread() -> std::thread::Builder {
    std::thread::Builder::new()
        .name("spirula-llvm".into())
        .stack_size(STACK_BYTES)
}

/// Loads the libLLVM that [`find`](crate::find()) chooses, and returns its major version.
pub fn version() -> Result<u32, Diagnostic> {
    let answer = Arc::new(Job::Load).run(Caller::Waiting);
    Ok(answer.map_err(Error::into_diagnostic)?.version)
}

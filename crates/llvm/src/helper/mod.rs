//! Runs LLVM's jobs in a helper process: the `spirula` program, started with a hidden argument.
//!
//! A job that is cancelled or takes too long is ended by killing its helper, and one that crashes
//! takes only the helper with it. A helper serves one job at a time, and waits a moment for the
//! next, since loading libLLVM takes about as long as compiling a shader.
//!
//! Invariant: a helper does not outlive this process, however that ends. It ends as soon as its
//! connection closes, or within a second if a copy made by `fork` holds that open.

mod connection;
mod pool;
mod program;
mod protocol;
mod server;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use crate::job::{Answer, Caller, Error, Job};
use pool::Pool;

/// The environment variable that names the `spirula` program, for a process that is not it.
pub const PROGRAM_VARIABLE: &str = "SPIRULA_PROGRAM";

/// A helper's first argument. The number is the protocol's version, so that a program of another
/// version refuses to start.
const ARGUMENT: &str = "--llvm-helper-1";

/// Far more than the largest module that is accepted takes. A damaged file can make LLVM loop.
const TIME_LIMIT: Duration = Duration::from_secs(600);

static POOL: Pool = Pool::new();

/// Whether jobs go to a helper. This turns false if one then cannot be started.
pub fn is_available() -> bool {
    program::find().is_some() && !POOL.has_failed_to_start()
}

/// Ends the helpers that have no job, and waits until they have gone.
pub fn stop_idle() {
    POOL.stop_idle();
}

/// Ends the helpers when it is dropped, so that none is left for the system to collect.
#[must_use = "keep it until the program ends"]
pub struct Helpers(());

impl Drop for Helpers {
    fn drop(&mut self) {
        POOL.stop_all();
    }
}

/// Makes a program its own helper. It must be the first thing that `main` calls: in a process that
/// was started as a helper it serves jobs, and never returns.
pub fn serve_if_asked() -> Helpers {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_some_and(|first| first == ARGUMENT)
        && let Some(library) = arguments.next()
    {
        server::serve(library.into());
    }
    program::use_current();
    Helpers(())
}

pub(crate) fn run(job: &Arc<Job>, library: &Path, caller: Caller<'_>) -> Result<Answer, Error> {
    let program = program::find().ok_or(Error::NoHelper)?;
    let cancel = match caller {
        Caller::Waiting => &AtomicBool::new(false),
        Caller::Background { cancel } => cancel,
    };
    let request = pool::Request {
        program,
        library,
        job,
        cancel,
        time_limit: TIME_LIMIT,
    };
    POOL.run(&request)
}

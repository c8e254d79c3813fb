//! Runs a job in this process, where there is no helper.
//!
//! Invariant: no thread is inside LLVM once [`run`] has returned, and nothing that it returns
//! belongs to LLVM. So the host may exit, and drop pipelines while it exits, at any time.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Once, OnceLock};

use spirula_binary::Diagnostic;

use crate::find::unusable;
use crate::job::{Answer, Error, Job, llvm_thread};
use crate::library::Library;

/// Whether C's `exit` has come to LLVM's destructors. The host's own exit handlers may run after
/// those, and a dispatch in one of them must not start a job.
static IS_DESTROYED: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> c_int;
}

extern "C" fn note_destruction() {
    IS_DESTROYED.store(true, Ordering::Relaxed);
}

pub(crate) fn run(job: &Job, path: &Path) -> Result<Answer, Error> {
    let cannot_run =
        |why: String| Error::Failed(Diagnostic::unsupported(format!("LLVM cannot run: {why}")));
    if IS_DESTROYED.load(Ordering::Relaxed) {
        return Err(cannot_run("the process is exiting".into()));
    }
    let answer = std::thread::scope(|scope| {
        let thread = llvm_thread()
            .spawn_scoped(scope, || load_and_perform(job, path))
            .map_err(|error| cannot_run(error.to_string()))?;
        thread
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })?;
    // Handlers run from the last registered, so this one runs before those of the first job.
    static REGISTER: Once = Once::new();
    REGISTER.call_once(|| _ = atexit(note_destruction));
    Ok(answer)
}

fn load_and_perform(job: &Job, path: &Path) -> Result<Answer, Error> {
    static LIBRARY: OnceLock<Result<Library, String>> = OnceLock::new();
    match LIBRARY.get_or_init(|| Library::load(path)) {
        Ok(library) => Ok(Answer {
            version: library.version,
            reply: job.perform(library),
        }),
        Err(why) => Err(Error::NoLibrary(unusable(path, why))),
    }
}

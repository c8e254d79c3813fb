//! The helper's side: one thread reads jobs, and another has LLVM do them.
//!
//! The reading thread is thus always free to notice that the parent has gone.
#![allow(unsafe_code)]

use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};

use super::protocol::{Message, read_job, write_message};
use crate::job::{Job, llvm_thread};
use crate::library::Library;

unsafe extern "C" {
    /// Ends the process without running LLVM's destructors under the thread that is using it.
    safe fn _exit(status: std::ffi::c_int) -> !;
}

/// Serves jobs with the libLLVM in a file, until standard input closes.
pub(super) fn serve(library: PathBuf) -> ! {
    #[cfg(unix)]
    detach_from_host();
    let (sender, jobs) = mpsc::channel();
    let worker = llvm_thread().spawn(move || {
        let outcome = std::panic::catch_unwind(|| work(&library, jobs));
        _exit(i32::from(!matches!(outcome, Ok(Ok(())))))
    });
    if worker.is_err() {
        _exit(1);
    }
    while let Ok(job) = read_job(&mut io::stdin().lock()) {
        _ = sender.send(job);
    }
    _exit(0)
}

fn work(path: &Path, jobs: Receiver<Job>) -> io::Result<()> {
    let say = |message| write_message(&mut io::stdout().lock(), &message);
    say(Message::Hello)?;
    let library = match Library::load(path) {
        Ok(library) => library,
        Err(why) => return say(Message::Unusable { why }),
    };
    say(Message::Loaded {
        version: library.version,
    })?;
    for job in jobs {
        say(Message::Reply(job.perform(&library)))?;
    }
    Ok(())
}

/// Closes the files that the host program let this process inherit, and turns core dumps off.
///
/// If the host later closes its end of a pipe, for example, the reader must not be kept waiting by
/// a copy here. And a crash on a damaged module is an answer, not something to leave a file for.
#[cfg(unix)]
fn detach_from_host() {
    let entries = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let descriptors: Vec<libc::c_int> = entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .filter(|&descriptor| descriptor > libc::STDERR_FILENO)
        .collect();
    let no_core = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: this runs first in `main`, so nothing in this process owns those descriptors.
    unsafe {
        for descriptor in descriptors {
            libc::close(descriptor);
        }
        libc::setrlimit(libc::RLIMIT_CORE, &raw const no_core);
    }
}

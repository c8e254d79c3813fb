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
    #[cfg(unix)]
    exit_with_parent();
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

/// Ends this process soon after its parent has gone. The connection does not close then if the
/// parent has forked, since the copy holds it open.
#[cfg(unix)]
fn exit_with_parent() {
    use std::os::unix::process::parent_id;

    let parent = parent_id();
    _ = std::thread::Builder::new().spawn(move || {
        while parent_id() == parent {
            std::thread::sleep(std::time::Duration::from_secs(1));
        }
        _exit(0);
    });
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

#[cfg(all(test, unix))]
mod tests {
    use std::io::{BufRead, BufReader, Read};
    use std::process::{Command, Stdio};
    use std::time::Duration;

    /// Set in the copy of the test program that stands for the helper.
    const IS_CHILD: &str = "SPIRULA_TEST_IS_CHILD";

    #[test]
    fn a_helper_ends_with_its_parent() {
        if std::env::var_os(IS_CHILD).is_some() {
            super::exit_with_parent();
            println!("watching");
            std::thread::sleep(Duration::from_secs(60));
            println!("outlived");
            return;
        }
        // The parent is a shell, which ends when its input does.
        let script = "\"$0\" --nocapture a_helper_ends_with_its_parent & read line";
        let mut parent = Command::new("sh")
            .args(["-c", script])
            .arg(std::env::current_exe().unwrap())
            .env(IS_CHILD, "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut output = BufReader::new(parent.stdout.take().unwrap());
        let mut said = String::new();
        while !said.contains("watching") {
            assert_ne!(output.read_line(&mut said).unwrap(), 0, "{said}");
        }
        drop(parent.stdin.take());
        parent.wait().unwrap();
        output.read_to_string(&mut said).unwrap();
        assert!(!said.contains("outlived"), "{said}");
    }
}

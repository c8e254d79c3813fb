//! Keeps LLVM's crashes out of this process.
//!
//! LLVM aborts on some invalid modules, and its reader of bitcode trusts the file. So on Linux it reads in a forked
//! copy of the process, which also spares freeing the module. Elsewhere it reads in place.
#![allow(unsafe_code)]

use crate::exit::step;

type Outcome = Result<Vec<u8>, String>;

/// Runs `work`, which is told whether it has a process to itself.
pub(super) fn isolated(work: impl Fn(bool) -> Outcome) -> Outcome {
    #[cfg(target_os = "linux")]
    if let Some(outcome) = linux::in_child(&work) {
        return outcome;
    }
    step(|| work(false))
}

#[cfg(target_os = "linux")]
mod linux {
    use std::io::{Read, Write};
    use std::os::fd::AsRawFd;
    use std::panic::{AssertUnwindSafe, catch_unwind};

    use super::Outcome;

    /// The child's last bytes: the length of its answer, and one of these. What LLVM printed comes before the answer.
    const DONE: [u8; 8] = *b"\0done\0\0\0";
    const FAILED: [u8; 8] = *b"\0failed\0";
    const BUSY: [u8; 8] = *b"\0busy\0\0\0";

    /// Far more than any module of the largest size that is read takes; a damaged file can send LLVM round in circles.
    const CPU_SECONDS: libc::rlim_t = 600;

    /// `None` if no child could do the work.
    pub(super) fn in_child(work: &dyn Fn(bool) -> Outcome) -> Option<Outcome> {
        let (mut reader, mut writer) = std::io::pipe().ok()?;
        // SAFETY: the child runs only `work` and then ends without returning. The C library keeps its allocator usable
        // there, and LLVM's locks are free unless another thread was inside it, which the child checks first.
        let child = unsafe { libc::fork() };
        if child == 0 {
            drop(reader);
            // SAFETY: these calls take only numbers, and pointers to locals.
            unsafe {
                libc::dup2(writer.as_raw_fd(), libc::STDERR_FILENO);
                libc::setrlimit(
                    libc::RLIMIT_CORE,
                    &libc::rlimit {
                        rlim_cur: 0,
                        rlim_max: 0,
                    },
                );
                libc::setrlimit(
                    libc::RLIMIT_CPU,
                    &libc::rlimit {
                        rlim_cur: CPU_SECONDS,
                        rlim_max: CPU_SECONDS,
                    },
                );
            }
            _ = catch_unwind(AssertUnwindSafe(|| {
                let (answer, kind) = match (!crate::exit::is_busy()).then(|| work(true)) {
                    Some(Ok(bytes)) => (bytes, DONE),
                    Some(Err(said)) => (said.into_bytes(), FAILED),
                    None => (Vec::new(), BUSY),
                };
                [&answer[..], &(answer.len() as u64).to_le_bytes(), &kind]
                    .map(|part| writer.write_all(part))
            }));
            // SAFETY: it ends the child without running the parent's handlers.
            unsafe { libc::_exit(0) }
        }
        drop(writer);
        if child < 0 {
            return None;
        }
        let mut bytes = Vec::new();
        _ = reader.read_to_end(&mut bytes);
        // SAFETY: the child is this function's own, and no status is asked for.
        unsafe { libc::waitpid(child, std::ptr::null_mut(), 0) };
        let ending = bytes
            .split_last_chunk()
            .and_then(|(rest, kind)| Some((rest.split_last_chunk()?, *kind)));
        let Some(((rest, length), kind @ (DONE | FAILED | BUSY))) = ending else {
            return Some(Err(format!(
                "LLVM stopped while it read the module\n{}",
                String::from_utf8_lossy(&bytes)
            )));
        };
        let start = rest
            .len()
            .saturating_sub(u64::from_le_bytes(*length) as usize);
        let end = rest.len();
        bytes.truncate(end);
        bytes.drain(..start);
        match kind {
            DONE => Some(Ok(bytes)),
            FAILED => Some(Err(String::from_utf8_lossy(&bytes).into_owned())),
            _ => None,
        }
    }
}

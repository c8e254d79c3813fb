//! Runs a program so that signals reach it, and ends as it ended.
#![allow(unsafe_code)]

use std::io;
use std::process::{Command, ExitStatus};

/// Runs `command` to its end, and passes on the signals that this process gets meanwhile.
#[cfg(unix)]
pub fn run(command: &mut Command) -> io::Result<ExitStatus> {
    use std::ffi::{c_int, c_void};
    use std::os::unix::process::CommandExt;
    use std::sync::atomic::AtomicI32;
    use std::sync::atomic::Ordering::SeqCst;

    const PASSED_ON: [c_int; 7] = [
        libc::SIGHUP,
        libc::SIGINT,
        libc::SIGQUIT,
        libc::SIGTERM,
        libc::SIGUSR1,
        libc::SIGUSR2,
        libc::SIGALRM,
    ];
    /// The program's process, or 0 while there is none.
    static CHILD: AtomicI32 = AtomicI32::new(0);
    /// A signal that came before it had started.
    static EARLY: AtomicI32 = AtomicI32::new(0);

    extern "C" fn pass_on(signal: c_int, info: &libc::siginfo_t, _: *mut c_void) {
        // SAFETY: each of these signals has a sender, and `kill` may be called in a handler.
        unsafe {
            // A terminal's keys, which no process sends, have reached the program already.
            let is_typed = info.si_pid() == 0
                && info.si_code > 0
                && [libc::SIGINT, libc::SIGQUIT].contains(&signal);
            match CHILD.load(SeqCst) {
                0 => EARLY.store(signal, SeqCst),
                child if !is_typed => _ = libc::kill(child, signal),
                _ => {}
            }
        }
    }

    for signal in PASSED_ON {
        // SAFETY: zeros are an action, and the handler has the signature that `SA_SIGINFO` asks
        // for.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            // One that is ignored, as under `nohup`, stays so for the program too.
            if libc::sigaction(signal, std::ptr::null(), &raw mut action) == 0
                && action.sa_sigaction != libc::SIG_IGN
            {
                action.sa_sigaction = pass_on as *const () as usize;
                action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
                libc::sigaction(signal, &raw const action, std::ptr::null_mut());
            }
        }
    }
    // SAFETY: the closure makes only a system call.
    unsafe {
        command.pre_exec(|| {
            // `SIGKILL` cannot be caught, but Linux can pass it on.
            #[cfg(target_os = "linux")]
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            Ok(())
        });
    }
    let mut child = command.spawn()?;
    CHILD.store(child.id() as i32, SeqCst);
    if let signal @ 1.. = EARLY.load(SeqCst) {
        // SAFETY: it takes no pointer.
        unsafe { libc::kill(child.id() as i32, signal) };
    }
    let status = child.wait();
    CHILD.store(0, SeqCst);
    status
}

/// A console's Ctrl+C reaches every process that is attached to it.
#[cfg(not(unix))]
pub fn run(command: &mut Command) -> io::Result<ExitStatus> {
    command.status()
}

/// The program's exit code. If a signal ended it, the same signal ends this process.
pub fn exit_code(status: ExitStatus) -> i32 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        // SAFETY: the one pointer is to a limit. That keeps this process's core from replacing the
        // program's.
        unsafe {
            libc::setrlimit(
                libc::RLIMIT_CORE,
                &libc::rlimit {
                    rlim_cur: 0,
                    rlim_max: 0,
                },
            );
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
        return 128 + signal;
    }
    status.code().unwrap_or(1)
}

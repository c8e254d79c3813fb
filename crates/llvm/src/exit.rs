//! Keeps a process from tearing LLVM down under a thread that is still inside it.
//!
//! C's `exit` runs LLVM's destructors. A handler that is registered after them runs before them; it lets the calls that
//! are under way finish their current step, and holds back any more.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

static BUSY: AtomicUsize = AtomicUsize::new(0);
static EXITING: AtomicBool = AtomicBool::new(false);

thread_local! {
    static INSIDE: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

/// Runs one step inside LLVM, unless the process is exiting: then it never returns.
pub(crate) fn step<T>(step: impl FnOnce() -> T) -> T {
    // Where it cannot be stopped, LLVM registers more destructors the first time that it takes each path.
    const REGISTRATIONS: usize = 32;
    static STEPS: AtomicUsize = AtomicUsize::new(0);
    BUSY.fetch_add(1, SeqCst);
    if EXITING.load(SeqCst) {
        BUSY.fetch_sub(1, SeqCst);
        loop {
            std::thread::park();
        }
    }
    if STEPS.fetch_add(1, SeqCst) < REGISTRATIONS {
        guard();
    }
    INSIDE.set(true);
    let result = step();
    INSIDE.set(false);
    BUSY.fetch_sub(1, SeqCst);
    result
}

/// Whether any thread is inside LLVM.
#[cfg(all(feature = "translate", target_os = "linux"))]
pub(crate) fn is_busy() -> bool {
    BUSY.load(SeqCst) > 0
}

/// Puts the handler ahead of every destructor so far.
pub(crate) fn guard() {
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> std::ffi::c_int;
    }
    atexit(hold);
}

extern "C" fn hold() {
    EXITING.store(true, SeqCst);
    // LLVM itself calls `exit` after a fatal error, and Windows has ended the other threads by now.
    while BUSY.load(SeqCst) > 0 && !INSIDE.get() && !cfg!(windows) {
        std::thread::sleep(std::time::Duration::from_micros(200));
    }
}

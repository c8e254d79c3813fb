//! Keeps a process from tearing LLVM down under a thread that is still inside it.
//!
//! C's `exit` runs LLVM's destructors. A handler that is registered after them runs before them; it lets the calls that
//! are under way finish their current step, and holds back any more.
//!
//! While the library loads it registers destructors faster than a handler could be put ahead of them. But `exit` first
//! drops the thread-local values of the thread that calls it, so one of those waits for the loading.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

static BUSY: AtomicUsize = AtomicUsize::new(0);
static EXITING: AtomicBool = AtomicBool::new(false);
static LOADING: AtomicBool = AtomicBool::new(false);
/// The process of the threads that those describe. A forked one has none of them to wait for.
static PROCESS: AtomicU32 = AtomicU32::new(0);

thread_local! {
    static INSIDE: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
    static WATCH: Watch = const { Watch };
}

unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> std::ffi::c_int;
}

struct Watch;

impl Drop for Watch {
    fn drop(&mut self) {
        wait_while(|| LOADING.load(SeqCst));
    }
}

/// Makes it safe for this thread to call C's `exit` while another is loading the library.
pub fn watch_thread() {
    _ = WATCH.try_with(|_| ());
}

/// The step that loads the library, and so runs its initialisers.
pub(crate) fn loading<T>(load: impl FnOnce() -> T) -> T {
    step(|| {
        LOADING.store(true, SeqCst);
        let result = load();
        atexit(hold);
        LOADING.store(false, SeqCst);
        result
    })
}

/// Runs one step inside LLVM, unless the process is exiting: then it never returns.
pub(crate) fn step<T>(step: impl FnOnce() -> T) -> T {
    // Where it cannot be stopped, LLVM registers more destructors the first time that it takes each path.
    const REGISTRATIONS: usize = 32;
    static STEPS: AtomicUsize = AtomicUsize::new(0);
    PROCESS.store(std::process::id(), SeqCst);
    BUSY.fetch_add(1, SeqCst);
    if EXITING.load(SeqCst) {
        BUSY.fetch_sub(1, SeqCst);
        loop {
            std::thread::park();
        }
    }
    if STEPS.fetch_add(1, SeqCst) < REGISTRATIONS {
        atexit(hold);
    }
    INSIDE.set(true);
    let result = step();
    INSIDE.set(false);
    BUSY.fetch_sub(1, SeqCst);
    result
}

/// Whether any thread is inside LLVM.
#[cfg(target_os = "linux")]
pub(crate) fn is_busy() -> bool {
    BUSY.load(SeqCst) > 0
}

extern "C" fn hold() {
    EXITING.store(true, SeqCst);
    wait_while(|| BUSY.load(SeqCst) > 0);
}

fn wait_while(goes_on: impl Fn() -> bool) {
    // LLVM itself calls `exit` after a fatal error, and Windows has ended the other threads by now.
    while goes_on() && !INSIDE.get() && PROCESS.load(SeqCst) == std::process::id() && !cfg!(windows)
    {
        std::thread::sleep(std::time::Duration::from_micros(200));
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn no_destructor_runs_while_the_library_loads() {
        const CHILD: &str = "SPIRULA_TEST_EXIT_WHILE_LOADING";
        extern "C" fn destructor() {
            if LOADING.load(SeqCst) {
                std::process::abort();
            }
        }
        if std::env::var_os(CHILD).is_some() {
            watch_thread();
            let (sender, registered) = std::sync::mpsc::channel();
            let initialise = move || {
                sender.send(atexit(destructor)).unwrap();
                std::thread::sleep(std::time::Duration::from_millis(100));
            };
            std::thread::spawn(|| loading(initialise));
            std::process::exit(7 + registered.recv().unwrap());
        }
        let mut again = std::process::Command::new(std::env::current_exe().unwrap());
        let output = again
            .arg("no_destructor_runs")
            .env(CHILD, "1")
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(7), "{}", output.status);
    }
}

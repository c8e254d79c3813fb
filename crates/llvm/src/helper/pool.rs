//! The helpers of this process.
//!
//! Each has a thread that owns its connection and does the blocking reads and writes. The thread
//! that asked for a job is then free to watch the clock and the flag that cancels it.

use std::path::Path;
use std::process::Child;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use spirula_binary::Diagnostic;

use super::connection::Connection;
use crate::job::{Answer, Error, Job, Reply};

/// A helper that has had no job for this long is ended, which gives its memory back.
const IDLE_TIME: Duration = Duration::from_secs(2);
/// How often the flag that cancels a job is looked at.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// A job, and all that is needed to have a helper do it.
pub(super) struct Request<'a> {
    pub program: &'a Path,
    pub library: &'a Path,
    pub job: &'a Arc<Job>,
    pub cancel: &'a AtomicBool,
    pub time_limit: Duration,
}

/// A helper's process.
struct Process {
    child: Mutex<Child>,
    /// The process that started it. A copy of that made by `fork` must leave it alone.
    parent: u32,
    was_stopped: AtomicBool,
}

impl Process {
    fn is_ours(&self) -> bool {
        self.parent == std::process::id()
    }

    /// Kills it, and waits until it has gone.
    fn stop(&self) {
        self.was_stopped.store(true, Relaxed);
        let mut child = lock(&self.child);
        _ = child.kill();
        _ = child.wait();
    }
}

/// A job on its way to a helper's thread.
struct Order {
    job: Arc<Job>,
    answer_to: Sender<Result<Answer, Error>>,
}

/// The handle by which a helper is given jobs. Dropping it ends the helper.
struct Helper {
    process: Arc<Process>,
    orders: Sender<Order>,
}

pub(super) struct Pool {
    idle: Mutex<Vec<Helper>>,
    /// Every helper, idle or busy.
    processes: Mutex<Vec<Weak<Process>>>,
    has_failed_to_start: AtomicBool,
}

impl Pool {
    pub const fn new() -> Self {
        Self {
            idle: Mutex::new(Vec::new()),
            processes: Mutex::new(Vec::new()),
            has_failed_to_start: AtomicBool::new(false),
        }
    }

    pub fn has_failed_to_start(&self) -> bool {
        self.has_failed_to_start.load(Relaxed)
    }

    pub fn stop_all(&self) {
        let processes = std::mem::take(&mut *lock(&self.processes));
        for process in processes.iter().filter_map(Weak::upgrade) {
            if process.is_ours() {
                process.stop();
            }
        }
        self.stop_idle();
    }

    pub fn stop_idle(&self) {
        while let Some(helper) = self.take_idle() {
            helper.process.stop();
        }
    }

    /// Gives the job to an idle helper, or else to a new one.
    pub fn run(&self, request: &Request<'_>) -> Result<Answer, Error> {
        while let Some(helper) = self.take_idle() {
            if let Some(answer) = self.ask(helper, request) {
                return answer;
            }
        }
        if self.has_failed_to_start() {
            return Err(Error::NoHelper);
        }
        let helper = self.start(request).ok();
        let answer = helper.and_then(|helper| self.ask(helper, request));
        let answer = answer.unwrap_or(Err(Error::NoHelper));
        if matches!(answer, Err(Error::NoHelper)) {
            self.has_failed_to_start.store(true, Relaxed);
        }
        answer
    }

    fn take_idle(&self) -> Option<Helper> {
        let helper = lock(&self.idle).pop()?;
        if helper.process.is_ours() {
            return Some(helper);
        }
        // The thread at the other end of its channel was not copied by `fork`.
        std::mem::forget(helper);
        self.take_idle()
    }

    fn start(&self, request: &Request<'_>) -> std::io::Result<Helper> {
        let (child, connection) = Connection::open(request.program, request.library)?;
        let process = Arc::new(Process {
            child: Mutex::new(child),
            parent: std::process::id(),
            was_stopped: AtomicBool::new(false),
        });
        let mut processes = lock(&self.processes);
        processes.retain(|process| process.strong_count() > 0);
        processes.push(Arc::downgrade(&process));
        drop(processes);

        let (orders, received) = mpsc::channel();
        let attended = process.clone();
        std::thread::Builder::new()
            .name("spirula-helper".into())
            .spawn(move || attend(&attended, connection, received))
            .inspect_err(|_| process.stop())?;
        Ok(Helper { process, orders })
    }

    /// Waits for a helper's answer. There is none if the helper had ended before it got the job.
    fn ask(&self, helper: Helper, request: &Request<'_>) -> Option<Result<Answer, Error>> {
        let (answer_to, answers) = mpsc::channel();
        let job = request.job.clone();
        helper.orders.send(Order { job, answer_to }).ok()?;
        // Polls are counted, since a clock would also run while a debugger has the host stopped.
        let mut waited = Duration::ZERO;
        let error = loop {
            match answers.recv_timeout(POLL_INTERVAL) {
                Ok(answer) => {
                    if is_alive_after(&answer) {
                        lock(&self.idle).push(helper);
                    }
                    return Some(answer);
                }
                Err(RecvTimeoutError::Disconnected) => return None,
                Err(RecvTimeoutError::Timeout) => waited += POLL_INTERVAL,
            }
            if request.cancel.load(Relaxed) {
                break Error::Cancelled;
            }
            if waited >= request.time_limit {
                let seconds = request.time_limit.as_secs();
                let message = format!("LLVM's time is over the limit of {seconds} seconds");
                break Error::Failed(Diagnostic::error("limit", message));
            }
        };
        helper.process.stop();
        Some(Err(error))
    }
}

/// The body of a helper's thread: passes jobs on until the helper dies or has been idle for long.
fn attend(process: &Process, mut connection: Connection, orders: Receiver<Order>) {
    while let Ok(order) = orders.recv_timeout(IDLE_TIME) {
        let mut answer = connection.exchange(&order.job);
        let is_alive = is_alive_after(&answer);
        if !is_alive && process.was_stopped.load(Relaxed) {
            answer = Err(Error::Cancelled);
        }
        _ = order.answer_to.send(answer);
        if !is_alive {
            break;
        }
    }
    drop(orders);
    process.stop();
}

/// Whether a helper that gave this answer can take another job.
fn is_alive_after(answer: &Result<Answer, Error>) -> bool {
    answer
        .as_ref()
        .is_ok_and(|answer| !matches!(answer.reply, Reply::Crashed(_)))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(all(test, unix))]
mod tests;

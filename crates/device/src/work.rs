//! Spreads a dispatch's workgroups over threads, in ascending order.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use spirula_check::Outcome;
use spirula_runtime::{Launch, Scheduler};
use spirula_vm::Worker;

use crate::native::Native;
use crate::{Dispatch, Pipeline};

/// The most invocations that a thread takes at once: enough for long runs of memory, few enough to end together.
const SHARE: u64 = 16_384;

/// The workgroups that no thread has taken yet.
struct Queue {
    next: AtomicU64,
    total: u64,
    /// A share is a multiple of this many workgroups.
    grain: u64,
    /// And at most this many grains.
    most: u64,
    threads: u64,
}

impl Queue {
    fn left(&self) -> u64 {
        self.total.saturating_sub(self.next.load(Ordering::Relaxed))
    }

    /// Shares shrink toward the end.
    fn take(&self) -> Option<Range<u64>> {
        let count =
            (self.left() / self.grain / (4 * self.threads)).clamp(1, self.most) * self.grain;
        let start = self.next.fetch_add(count, Ordering::Relaxed);
        (start < self.total).then(|| start..self.total.min(start + count))
    }
}

/// The threads to use for so many pieces of work, when `wanted` is the most, or 0 for one on each core.
pub(crate) fn threads(pieces: u64, wanted: usize) -> u64 {
    match (pieces, wanted) {
        (0 | 1, _) => pieces,
        (_, 0) => pieces.min(rayon::current_num_threads() as u64),
        _ => pieces.min(wanted as u64),
    }
}

/// Runs `work` on so many threads at once, of which this is one.
pub(crate) fn on_threads(threads: u64, work: impl Fn() + Sync) {
    match threads {
        0 => {}
        1 => work(),
        _ => rayon::in_place_scope(|scope| {
            (1..threads).for_each(|_| scope.spawn(|_| work()));
            work();
        }),
    }
}

/// Runs a dispatch on the VM, on native code, or on the one until the other is ready. It may have a warning.
pub(crate) fn run(pipeline: &Pipeline, launch: &Launch<'_>, dispatch: &Dispatch<'_>) -> Outcome {
    let code = &pipeline.code;
    let native = pipeline.native.as_ref();
    let total = launch.workgroups();
    let compiled = native.and_then(Native::code);
    let grain =
        u64::from(compiled.map_or(code.workgroups_per_batch(), |it| it.workgroups_per_gang()));
    let threads = threads(total.div_ceil(grain), dispatch.threads);
    // A pipeline that is dispatched again while it compiles gains most from the compiler having a core to itself.
    let crowded = threads > 1 && threads >= rayon::current_num_threads() as u64;
    let threads = threads - u64::from(crowded && native.is_some_and(Native::is_compiling));
    // A workgroup that others may wait for must not sit behind them in some thread's share.
    let most = if code.may_wait() {
        1
    } else {
        SHARE.div_ceil(grain * u64::from(code.program().invocations()))
    };
    let queue = Queue {
        next: AtomicU64::new(0),
        total,
        grain,
        most,
        threads,
    };
    let work = || {
        let mut shares = Shares {
            queue: &queue,
            dispatch,
            taken: 0,
            timed: None,
        };
        if compiled.is_none() {
            // Workgroups that wait for each other stay on one engine, since it must go on starting new ones.
            let switches = || !code.may_wait() && native.and_then(Native::code).is_some();
            shares.timed = native.map(|native| (native, Instant::now()));
            Scheduler::new(Worker::new(code, launch)).run(
                &mut std::iter::from_fn(|| if switches() { None } else { shares.next() }),
                &mut (),
            );
            shares.timed = None;
        }
        if let Some(compiled) = native.and_then(Native::code) {
            Scheduler::new(spirula_jit::Worker::new(compiled, launch)).run(&mut shares, &mut ());
        }
    };
    on_threads(threads, work);
    Outcome {
        findings: Vec::new(),
        engine_notes: native.and_then(Native::warning).into_iter().collect(),
    }
}

/// One thread's shares. Asking for one says that the last is done.
struct Shares<'s> {
    queue: &'s Queue,
    dispatch: &'s Dispatch<'s>,
    taken: u64,
    /// Who is told how long the VM takes, and when the last share started.
    timed: Option<(&'s Native, Instant)>,
}

impl Iterator for Shares<'_> {
    type Item = Range<u64>;

    fn next(&mut self) -> Option<Range<u64>> {
        if let Some(shares_left) = self.queue.left().checked_div(self.taken) {
            self.dispatch
                .progress
                .inspect(|progress| progress(self.taken));
            if let Some((native, since)) = &mut self.timed {
                let spent = std::mem::replace(since, Instant::now()).elapsed();
                native.note_work(spent, spent * shares_left.min(1 << 20) as u32);
            }
        }
        let share = self.queue.take();
        self.taken = share.as_ref().map_or(0, |share| share.end - share.start);
        share
    }
}

//! Spreads a dispatch's workgroups over threads, in ascending order.
//!
//! Each thread has a scheduler of its own, and takes *shares* of workgroups from one queue. Under
//! `fast`, a thread starts on the VM and moves to native code between two shares.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use spirula_check::Outcome;
use spirula_runtime::{Launch, Scheduler};

use crate::native::Native;
use crate::{Dispatch, Pipeline};

/// The most invocations in a share: enough for long runs of memory, and few enough that the threads
/// end together.
const SHARE_INVOCATIONS: u64 = 16_384;
/// What is left is cut into this many shares for each thread, so that they shrink toward the end.
const SHARES_PER_THREAD: u64 = 4;
/// No more shares than this are foreseen, which keeps their time from overflowing.
const MOST_FORESEEN_SHARES: u64 = 1 << 20;

/// The workgroups that no thread has taken yet.
struct Queue {
    next: AtomicU64,
    total: u64,
    /// A share is a multiple of this many workgroups, which the engine runs side by side.
    grain: u64,
    /// The most grains in a share.
    most_grains: u64,
    threads: u64,
}

impl Queue {
    fn left(&self) -> u64 {
        self.total.saturating_sub(self.next.load(Ordering::Relaxed))
    }

    fn take(&self) -> Option<Range<u64>> {
        let grains = self.left() / self.grain / (SHARES_PER_THREAD * self.threads);
        let count = grains.clamp(1, self.most_grains) * self.grain;
        let start = self.next.fetch_add(count, Ordering::Relaxed);
        (start < self.total).then(|| start..self.total.min(start + count))
    }
}

/// How many threads to use for so many pieces of work, when `wanted` is the most, or 0 for one on
/// each core.
pub(crate) fn threads(pieces: u64, wanted: usize) -> u64 {
    if pieces <= 1 {
        // Asking rayon for the number of cores would start its threads.
        pieces
    } else if wanted == 0 {
        pieces.min(rayon::current_num_threads() as u64)
    } else {
        pieces.min(wanted as u64)
    }
}

/// Runs `work` on so many threads at once, of which this is one.
pub(crate) fn on_threads(threads: u64, work: impl Fn() + Sync) {
    match threads {
        0 => {}
        1 => work(),
        _ => rayon::in_place_scope(|scope| {
            for _ in 1..threads {
                scope.spawn(|_| work());
            }
            work();
        }),
    }
}

/// Runs a dispatch on the VM, on native code, or on the one until the other is ready.
pub(crate) fn run(pipeline: &Pipeline, launch: &Launch<'_>, dispatch: &Dispatch<'_>) -> Outcome {
    let queue = plan(pipeline, launch, dispatch);
    on_threads(queue.threads, || {
        let shares = Shares {
            queue: &queue,
            dispatch,
            last_len: 0,
            stopwatch: None,
        };
        run_shares(pipeline, launch, shares);
    });
    let note = pipeline.native.as_ref().and_then(Native::take_note);
    Outcome {
        findings: Vec::new(),
        engine_notes: note.into_iter().collect(),
    }
}

/// Chooses the number of threads and the size of their shares.
fn plan(pipeline: &Pipeline, launch: &Launch<'_>, dispatch: &Dispatch<'_>) -> Queue {
    let code = &pipeline.code;
    let native = pipeline.native.as_ref();
    let total = launch.workgroups();
    let grain = u64::from(match native.and_then(Native::code) {
        Some(compiled) => compiled.workgroups_per_gang(),
        None => code.workgroups_per_batch(),
    });

    let mut threads = threads(total.div_ceil(grain), dispatch.threads);
    // A pipeline that is dispatched again while it compiles gains most from LLVM having a core.
    let uses_every_core = threads > 1 && threads >= rayon::current_num_threads() as u64;
    if uses_every_core && native.is_some_and(Native::is_compiling) {
        threads -= 1;
    }

    // A workgroup that others may wait for must not sit behind them in some thread's share.
    let most_grains = if code.may_wait() {
        1
    } else {
        SHARE_INVOCATIONS.div_ceil(grain * u64::from(code.program().invocations()))
    };
    Queue {
        next: AtomicU64::new(0),
        total,
        grain,
        most_grains,
        threads,
    }
}

/// One thread's part of a dispatch.
fn run_shares<'a>(pipeline: &'a Pipeline, launch: &Launch<'_>, mut shares: Shares<'a>) {
    let code = &pipeline.code;
    let native = pipeline.native.as_ref();
    let compiled = || native.and_then(Native::code);
    if compiled().is_none() {
        shares.stopwatch = native.map(|native| Stopwatch {
            native,
            start: Instant::now(),
        });
        // Workgroups that wait for each other stay on one engine, which must go on starting them.
        let mut until_compiled = std::iter::from_fn(|| {
            if compiled().is_some() && !code.may_wait() {
                return None;
            }
            shares.next()
        });
        Scheduler::new(spirula_vm::Worker::new(code, launch)).run(&mut until_compiled, &mut ());
        shares.stopwatch = None;
    }
    if let Some(compiled) = compiled() {
        Scheduler::new(spirula_jit::Worker::new(compiled, launch)).run(&mut shares, &mut ());
    }
}

/// The shares that one thread takes. Asking for one says that the last is done.
struct Shares<'a> {
    queue: &'a Queue,
    dispatch: &'a Dispatch<'a>,
    /// The workgroups in the last share.
    last_len: u64,
    stopwatch: Option<Stopwatch<'a>>,
}

/// Times the VM's shares, for the code that may replace it.
struct Stopwatch<'a> {
    native: &'a Native,
    /// When the last share started.
    start: Instant,
}

impl Shares<'_> {
    fn report_last(&mut self) {
        if let Some(progress) = self.dispatch.progress {
            progress(self.last_len);
        }
        if let Some(stopwatch) = &mut self.stopwatch {
            let spent = stopwatch.start.elapsed();
            let shares_left = (self.queue.left() / self.last_len).min(MOST_FORESEEN_SHARES);
            stopwatch
                .native
                .note_work(spent, spent * shares_left as u32);
            stopwatch.start = Instant::now();
        }
    }
}

impl Iterator for Shares<'_> {
    type Item = Range<u64>;

    fn next(&mut self) -> Option<Range<u64>> {
        if self.last_len > 0 {
            self.report_last();
        }
        let share = self.queue.take();
        self.last_len = share.as_ref().map_or(0, |share| share.end - share.start);
        share
    }
}

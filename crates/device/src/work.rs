//! Spreads a dispatch's workgroups over threads, in ascending order.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use spirula_vm::{Code, Launch, Worker};

use crate::Dispatch;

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
    /// Shares shrink toward the end.
    fn take(&self) -> Option<Range<u64>> {
        let left = self.total.saturating_sub(self.next.load(Ordering::Relaxed));
        let count = (left / self.grain / (4 * self.threads)).clamp(1, self.most) * self.grain;
        let start = self.next.fetch_add(count, Ordering::Relaxed);
        (start < self.total).then(|| start..self.total.min(start + count))
    }
}

pub(crate) fn run(code: &Code, launch: &Launch<'_>, total: u64, dispatch: &Dispatch<'_>) {
    let grain = u64::from(code.workgroups_per_batch());
    let threads = match (total.div_ceil(grain), dispatch.threads) {
        (0, _) => return,
        (1, _) => 1,
        (batches, 0) => batches.min(rayon::current_num_threads() as u64),
        (batches, threads) => batches.min(threads as u64),
    };
    // A workgroup that others may wait for must not sit behind them in some thread's share.
    let most = if code.may_wait() { 1 } else { SHARE.div_ceil(grain * u64::from(code.program().invocations())) };
    let queue = Queue { next: AtomicU64::new(0), total, grain, most, threads };
    let work = || {
        let mut taken = 0;
        let mut shares = std::iter::from_fn(|| {
            dispatch.progress.filter(|_| taken > 0).inspect(|progress| progress(taken));
            let share = queue.take();
            taken = share.as_ref().map_or(0, |share| share.end - share.start);
            share
        });
        _ = Worker::new(code, launch).run(&mut shares, None);
    };
    if threads == 1 {
        return work();
    }
    rayon::in_place_scope(|scope| {
        (1..threads).for_each(|_| scope.spawn(|_| work()));
        work();
    });
}

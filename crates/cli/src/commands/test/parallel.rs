//! Works on several threads, and still shows the results in order.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

/// As much as the main thread has on most systems.
const STACK_BYTES: usize = 8 << 20;

struct Results<R> {
    /// Those of the first items, which have been shown.
    shown: Vec<R>,
    /// Those that wait for an earlier item, by index.
    early: BTreeMap<usize, R>,
}

/// The result of `work` for each item. Each is given to `show` as soon as all before it have been.
pub fn map_in_order<T: Sync, R: Send>(
    items: &[T],
    threads: NonZeroUsize,
    work: impl Fn(&T) -> R + Sync,
    show: impl Fn(&R) + Sync,
) -> Vec<R> {
    let next_index = AtomicUsize::new(0);
    let results = Mutex::new(Results {
        shown: Vec::new(),
        early: BTreeMap::new(),
    });
    let worker = || {
        loop {
            let index = next_index.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(index) else { break };
            let result = work(item);

            let Results { shown, early } = &mut *results.lock().expect("no thread panics");
            early.insert(index, result);
            while let Some(result) = early.remove(&shown.len()) {
                show(&result);
                shown.push(result);
            }
        }
    };
    thread::scope(|scope| {
        for _ in 1..threads.get().min(items.len()) {
            // If the system gives no more threads, the others do their share.
            let builder = thread::Builder::new().stack_size(STACK_BYTES);
            _ = builder.spawn_scoped(scope, worker);
        }
        worker();
    });
    results.into_inner().expect("no thread panics").shown
}

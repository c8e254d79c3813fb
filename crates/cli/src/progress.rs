//! A progress bar on standard error, if that is a terminal and the work turns out to be long.

use std::io::{self, IsTerminal, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

/// Work that ends sooner shows no bar.
const DELAY: Duration = Duration::from_millis(500);

/// The bar goes away when this is dropped.
pub struct Progress {
    total: u64,
    unit: &'static str,
    done: AtomicU64,
    /// When to show the bar, if ever.
    due: Option<Instant>,
    bar: OnceLock<ProgressBar>,
}

impl Progress {
    pub fn new(total: u64, unit: &'static str) -> Self {
        let due = io::stderr().is_terminal().then(|| Instant::now() + DELAY);
        Self {
            total,
            unit,
            done: AtomicU64::new(0),
            due,
            bar: OnceLock::new(),
        }
    }

    pub fn advance(&self, count: u64) {
        let Some(due) = self.due else { return };
        let done = self.done.fetch_add(count, Ordering::Relaxed) + count;
        if Instant::now() >= due {
            self.bar.get_or_init(|| self.new_bar()).set_position(done);
        }
    }

    fn new_bar(&self) -> ProgressBar {
        let template = "{wide_bar} {human_pos}/{human_len} {msg}, {eta} left";
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        ProgressBar::new(self.total)
            .with_style(style)
            .with_message(self.unit)
            .with_elapsed(DELAY)
    }

    /// Writes `text` to standard output above the bar, and ends its line if it does not.
    pub fn print(&self, text: &str) {
        self.write(&format!("{}\n", line(text)));
    }

    /// The same, with the text as it is.
    pub fn write(&self, text: &str) {
        // A reader that has gone away does not stop the work.
        let write = || _ = io::stdout().write_all(text.as_bytes());
        match self.bar.get() {
            Some(bar) => bar.suspend(write),
            None => write(),
        }
    }
}

/// `text` without a final line feed.
pub fn line(text: &str) -> &str {
    text.strip_suffix('\n').unwrap_or(text)
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some(bar) = self.bar.get() {
            bar.finish_and_clear();
        }
    }
}

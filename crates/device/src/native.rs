//! A pipeline's native code: compiled at once, or in the background when the VM has been given enough work.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use spirula_binary::{Diagnostic, Result, Severity};
use spirula_jit::{Code, Source};
use spirula_lanes::Program;
use spirula_runtime::VectorLevel;

/// The VM's time, past and foreseen, at which compiling starts: a base, and more for each statement. It is about a fifth of
/// what compiling takes, since that happens on another thread, and a pipeline that has run this long usually runs again.
const WORTHWHILE: Duration = Duration::from_millis(3);
const WORTHWHILE_PER_STATEMENT: Duration = Duration::from_micros(8);
/// LLVM's time grows faster than its input, to seconds for a megabyte. So the VM's time must also reach this, times the
/// square of the IR's kilobytes.
const WORTHWHILE_PER_SQUARE_KILOBYTE: Duration = Duration::from_micros(1);
/// At most one pipeline is compiled in the background for each so many cores.
const CORES_PER_COMPILER: usize = 4;
/// LLVM recurses as deep as a function's expressions.
const STACK_BYTES: usize = 64 << 20;

static COMPILING: AtomicUsize = AtomicUsize::new(0);

/// Whether some pipeline is compiling in the background. C's `exit` then waits for LLVM's current step, so a program that
/// would rather not can flush its output and leave through `_exit`.
pub fn is_compiling() -> bool {
    COMPILING.load(Relaxed) > 0
}

pub(crate) struct Native {
    program: Arc<Program>,
    level: VectorLevel,
    /// The compiling thread has this too, so that dropping the pipeline does not wait for it.
    progress: Arc<Progress>,
    spent_nanoseconds: AtomicU64,
}

struct Progress {
    outcome: OnceLock<Result<Code>>,
    started: AtomicBool,
    /// The VM's time at which compiling starts. It rises once the size of the IR is known.
    worthwhile_nanoseconds: AtomicU64,
}

impl std::fmt::Debug for Native {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Native")
            .field("compiled", &self.code().is_some())
            .finish_non_exhaustive()
    }
}

impl Native {
    /// Code that will be compiled when [`Self::note_work`] has been told of enough.
    pub fn later(program: Arc<Program>, level: VectorLevel) -> Self {
        spirula_llvm::watch_thread();
        let outcome = spirula_llvm::find()
            .err()
            .map_or_else(OnceLock::new, |error| OnceLock::from(Err(error)));
        let worthwhile = WORTHWHILE + WORTHWHILE_PER_STATEMENT * program.code().len() as u32;
        let started = outcome.get().is_some().into();
        let worthwhile_nanoseconds = (worthwhile.as_nanos() as u64).into();
        let progress = Arc::new(Progress {
            outcome,
            started,
            worthwhile_nanoseconds,
        });
        Self {
            program,
            level,
            progress,
            spent_nanoseconds: 0.into(),
        }
    }

    pub fn now(program: Arc<Program>, level: VectorLevel) -> Result<Self> {
        let native = Self::later(program, level);
        native.start(Duration::MAX);
        native
            .progress
            .outcome
            .wait()
            .as_ref()
            .map_err(Diagnostic::clone)?;
        Ok(native)
    }

    /// Compiles, unless the IR proves too large for the `work` that the VM has had.
    fn start(&self, work: Duration) {
        if self.progress.started.swap(true, Relaxed) {
            return;
        }
        let program = self.program.clone();
        let level = self.level;
        let progress = self.progress.clone();
        let failure = |why: &dyn std::fmt::Display| {
            Diagnostic::unsupported(format!("the JIT could not run: {why}"))
        };
        let compile = move || {
            let attempt = || {
                let source = Source::new(program, level)?;
                let kilobytes = (source.ir().len() / 1000) as u32;
                let worthwhile =
                    WORTHWHILE_PER_SQUARE_KILOBYTE.saturating_mul(kilobytes.saturating_pow(2));
                progress
                    .worthwhile_nanoseconds
                    .fetch_max(worthwhile.as_nanos() as u64, Relaxed);
                (work >= worthwhile).then(|| source.compile()).transpose()
            };
            let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(attempt));
            match result
                .unwrap_or_else(|_| Err(failure(&"it has a bug")))
                .transpose()
            {
                Some(outcome) => _ = progress.outcome.set(outcome),
                None => progress.started.store(false, Relaxed),
            }
            drop(progress);
            COMPILING.fetch_sub(1, Relaxed);
        };
        COMPILING.fetch_add(1, Relaxed);
        if let Err(error) = std::thread::Builder::new()
            .name("spirula-jit".into())
            .stack_size(STACK_BYTES)
            .spawn(compile)
        {
            COMPILING.fetch_sub(1, Relaxed);
            _ = self.progress.outcome.set(Err(failure(&error)));
        }
    }

    /// Counts time that the VM has `spent`, with as much as is `foreseen` for the rest of its dispatch.
    pub fn note_work(&self, spent: Duration, foreseen: Duration) {
        let past = Duration::from_nanos(
            self.spent_nanoseconds
                .fetch_add(spent.as_nanos() as u64, Relaxed),
        ) + spent;
        let work = past.saturating_add(foreseen);
        if work >= Duration::from_nanos(self.progress.worthwhile_nanoseconds.load(Relaxed))
            && COMPILING.load(Relaxed) < rayon::current_num_threads().div_ceil(CORES_PER_COMPILER)
        {
            self.start(work);
        }
    }

    pub fn is_compiling(&self) -> bool {
        self.progress.started.load(Relaxed) && self.progress.outcome.get().is_none()
    }

    pub fn code(&self) -> Option<&Code> {
        self.progress.outcome.get()?.as_ref().ok()
    }

    /// Why the shader stays on the VM, the first time that any pipeline is asked and has a reason.
    pub fn warning(&self) -> Option<Diagnostic> {
        static SAID: AtomicBool = AtomicBool::new(false);
        let mut warning = self
            .progress
            .outcome
            .get()?
            .as_ref()
            .err()
            .filter(|_| !SAID.swap(true, Relaxed))?
            .clone();
        warning.severity = Severity::Warning;
        warning.message += ", so the shader stays on the VM";
        Some(warning)
    }
}

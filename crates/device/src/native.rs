//! A pipeline's native code, and the decision when and where to compile it.
//!
//! `jit` compiles when the pipeline is made. `fast` counts the time that the VM spends on the
//! pipeline, and compiles once that makes it worthwhile:
//!
//! - With a helper process, a background thread waits for the helper while the VM goes on.
//! - With none, LLVM must run within a call of the host program's. That is the dispatch itself, or,
//!   if dispatches run on threads of their own, the call that drains their [`CompileQueue`].

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};
use std::time::Duration;

use spirula_binary::{Diagnostic, Result};
use spirula_jit::{Code, Source};
use spirula_lanes::Program;
use spirula_llvm::{Caller, Error, helper};
use spirula_runtime::{EngineNote, VectorLevel};

/// The VM's time, past and foreseen, at which compiling in the background starts: a base, and more
/// for each statement. It is about a fifth of what compiling takes, since that happens on another
/// core, and a pipeline that has run this long usually runs again.
const THRESHOLD: Duration = Duration::from_millis(3);
const THRESHOLD_PER_STATEMENT: Duration = Duration::from_micros(8);
/// LLVM's time grows faster than its input, to seconds for a megabyte. So the VM's time must also
/// reach this, times the square of the IR's kilobytes.
const THRESHOLD_PER_SQUARE_KILOBYTE: Duration = Duration::from_micros(1);
/// Where the host has to wait for LLVM the thresholds are this many times higher, so that it waits
/// no longer than the VM has already taken.
const WAITING_FACTOR: u32 = 10;
/// At most one pipeline is compiled in the background for each so many cores.
const CORES_PER_COMPILATION: usize = 4;

/// How many compilations are under way in the background.
static IN_BACKGROUND: AtomicUsize = AtomicUsize::new(0);

/// Compilations that wait for a call of the host program's to run in.
///
/// A driver runs dispatches on threads of its own, at any moment of which the host may exit. LLVM
/// must not be running then, so with no helper process those threads leave the compiling here.
#[derive(Debug, Default)]
pub struct CompileQueue(Mutex<Vec<Deferred>>);

#[derive(Debug)]
struct Deferred {
    compilation: Weak<Compilation>,
    work: Duration,
}

impl CompileQueue {
    /// An empty queue.
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    /// Compiles what has been left here. The host program must be waiting for this call.
    pub fn drain(&self) {
        let all = std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        for deferred in all {
            if let Some(compilation) = deferred.compilation.upgrade() {
                compilation.attempt(deferred.work, Caller::Waiting);
            }
        }
    }

    fn push(&self, compilation: &Arc<Compilation>, work: Duration) {
        let compilation = Arc::downgrade(compilation);
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.push(Deferred { compilation, work });
    }
}

/// The native code of one pipeline, which may not exist yet.
pub(crate) struct Native {
    /// A background thread has this too, so that dropping the pipeline does not wait for it.
    compilation: Arc<Compilation>,
    queue: Option<&'static CompileQueue>,
    /// The time that the VM has spent on the pipeline.
    spent_nanoseconds: AtomicU64,
    /// Whether its failure has been reported.
    is_reported: AtomicBool,
}

struct Compilation {
    program: Arc<Program>,
    level: VectorLevel,
    outcome: OnceLock<Result<Code, EngineNote>>,
    /// Whether some thread has taken the compiling on.
    is_claimed: AtomicBool,
    is_cancelled: AtomicBool,
    /// The work at which compiling starts. It rises once the size of the IR is known.
    threshold_nanoseconds: AtomicU64,
}

impl Native {
    /// Code that is compiled once [`Self::note_work`] has been told of enough.
    pub fn later(
        program: Arc<Program>,
        level: VectorLevel,
        queue: Option<&'static CompileQueue>,
    ) -> Self {
        let threshold = THRESHOLD + THRESHOLD_PER_STATEMENT * program.code().len() as u32;
        let compilation = Compilation {
            program,
            level,
            outcome: OnceLock::new(),
            is_claimed: AtomicBool::new(false),
            is_cancelled: AtomicBool::new(false),
            threshold_nanoseconds: AtomicU64::new(threshold.as_nanos() as u64),
        };
        if let Err(error) = spirula_llvm::find() {
            compilation.claim();
            _ = compilation.outcome.set(Err(EngineNote::NoLlvm(error)));
        }
        Self {
            compilation: Arc::new(compilation),
            queue,
            spent_nanoseconds: AtomicU64::new(0),
            is_reported: AtomicBool::new(false),
        }
    }

    /// Code that is compiled before this returns, unless it has to be left in `queue`.
    pub fn now(
        program: Arc<Program>,
        level: VectorLevel,
        queue: Option<&'static CompileQueue>,
    ) -> Result<Self> {
        let native = Self::later(program, level, queue);
        let compilation = &native.compilation;
        if compilation.claim() {
            let caller = queue.map_or(Caller::Waiting, |_| compilation.in_background());
            compilation.attempt(Duration::MAX, caller);
        }
        if let Some(queue) = queue
            && compilation.claim()
        {
            queue.push(compilation, Duration::MAX);
        }
        match compilation.outcome.get() {
            Some(Err(EngineNote::NoLlvm(error) | EngineNote::NotCompiled(error))) => {
                Err(error.clone())
            }
            _ => Ok(native),
        }
    }

    /// Counts time that the VM has `spent`, with as much as is `foreseen` for the rest of its
    /// dispatch, and starts compiling if that is now worthwhile.
    pub fn note_work(&self, spent: Duration, foreseen: Duration) {
        let spent_before = self
            .spent_nanoseconds
            .fetch_add(spent.as_nanos() as u64, Relaxed);
        let work = (Duration::from_nanos(spent_before) + spent).saturating_add(foreseen);
        let compilation = &self.compilation;
        if work < compilation.threshold() || compilation.is_claimed.load(Relaxed) {
            return;
        }
        if helper::is_available() {
            let most = rayon::current_num_threads().div_ceil(CORES_PER_COMPILATION);
            if IN_BACKGROUND.load(Relaxed) < most && compilation.claim() {
                compilation.spawn(work);
            }
            return;
        }
        let work = work / WAITING_FACTOR;
        if work >= compilation.threshold() && compilation.claim() {
            match self.queue {
                Some(queue) => queue.push(compilation, work),
                None => compilation.attempt(work, Caller::Waiting),
            }
        }
    }

    /// Whether its compilation has been started and has not ended.
    pub fn is_compiling(&self) -> bool {
        self.compilation.is_claimed.load(Relaxed) && self.compilation.outcome.get().is_none()
    }

    pub fn code(&self) -> Option<&Code> {
        self.compilation.outcome.get()?.as_ref().ok()
    }

    /// Why the shader stays on the VM, if it does and that has not been said yet.
    pub fn take_note(&self) -> Option<EngineNote> {
        static IS_NO_LLVM_REPORTED: AtomicBool = AtomicBool::new(false);
        let note = self.compilation.outcome.get()?.as_ref().err()?;
        let is_reported = match note {
            EngineNote::NoLlvm(_) => &IS_NO_LLVM_REPORTED,
            EngineNote::NotCompiled(_) => &self.is_reported,
        };
        (!is_reported.swap(true, Relaxed)).then(|| note.clone())
    }
}

impl Drop for Native {
    fn drop(&mut self) {
        self.compilation.is_cancelled.store(true, Relaxed);
    }
}

impl std::fmt::Debug for Native {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Native")
            .field("is_compiled", &self.code().is_some())
            .finish_non_exhaustive()
    }
}

impl Compilation {
    fn threshold(&self) -> Duration {
        Duration::from_nanos(self.threshold_nanoseconds.load(Relaxed))
    }

    /// Takes the compiling on, and returns whether no other thread already had.
    fn claim(&self) -> bool {
        !self.is_claimed.swap(true, Relaxed)
    }

    fn in_background(&self) -> Caller<'_> {
        Caller::Background {
            cancel: &self.is_cancelled,
        }
    }

    /// Makes an [attempt](Self::attempt) on a new thread.
    fn spawn(self: &Arc<Self>, work: Duration) {
        IN_BACKGROUND.fetch_add(1, Relaxed);
        let compilation = self.clone();
        let thread = std::thread::Builder::new().name("spirula-jit".into());
        let spawned = thread.spawn(move || {
            compilation.attempt(work, compilation.in_background());
            IN_BACKGROUND.fetch_sub(1, Relaxed);
        });
        if let Err(error) = spawned {
            IN_BACKGROUND.fetch_sub(1, Relaxed);
            let note = EngineNote::NotCompiled(failure(&error.to_string()));
            _ = self.outcome.set(Err(note));
        }
    }

    /// Settles the outcome, or gives the caller's claim up if it has to be tried again later.
    fn attempt(&self, work: Duration, caller: Caller<'_>) {
        let result = catch_unwind(AssertUnwindSafe(|| self.compile(work, caller)));
        let outcome = match result {
            Ok(Ok(Some(code))) => Ok(code),
            Ok(Ok(None) | Err(Error::NoHelper | Error::Cancelled)) => {
                return self.is_claimed.store(false, Relaxed);
            }
            Ok(Err(Error::NoLibrary(error))) => Err(EngineNote::NoLlvm(error)),
            Ok(Err(Error::Failed(error))) => Err(EngineNote::NotCompiled(error)),
            Err(_) => Err(EngineNote::NotCompiled(failure("it has a bug"))),
        };
        _ = self.outcome.set(outcome);
    }

    /// Compiles, unless the IR proves too large for the `work` that the VM has had.
    fn compile(&self, work: Duration, caller: Caller<'_>) -> Result<Option<Code>, Error> {
        let source = Source::new(self.program.clone(), self.level).map_err(Error::Failed)?;
        let kilobytes = (source.ir().len() / 1000) as u32;
        let threshold = THRESHOLD_PER_SQUARE_KILOBYTE.saturating_mul(kilobytes.saturating_pow(2));
        self.threshold_nanoseconds
            .fetch_max(threshold.as_nanos() as u64, Relaxed);
        if work < threshold {
            return Ok(None);
        }
        source.compile(caller).map(Some)
    }
}

fn failure(why: &str) -> Diagnostic {
    Diagnostic::unsupported(format!("the JIT could not run: {why}"))
}

//! A pipeline's native code: compiled at once, or in the background when the VM has been given enough work.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use spirula_binary::{Diagnostic, Result, Severity};
use spirula_jit::{Code, Source};
use spirula_lanes::Program;
use spirula_vm::VectorLevel;

/// The VM's time, past and foreseen, at which compiling starts: a base, and more for each statement. It is about a fifth of
/// what compiling takes, since that happens on another thread, and a pipeline that has run this long usually runs again.
const WORTHWHILE: Duration = Duration::from_millis(3);
const WORTHWHILE_PER_STATEMENT: Duration = Duration::from_micros(8);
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
    outcome: Arc<OnceLock<Result<Code>>>,
    started: AtomicBool,
    spent_nanoseconds: AtomicU64,
}

impl std::fmt::Debug for Native {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Native").field("compiled", &self.code().is_some()).finish_non_exhaustive()
    }
}

impl Native {
    /// Code that will be compiled when [`Self::note_work`] has been told of enough.
    pub fn later(program: Arc<Program>, level: VectorLevel) -> Self {
        let outcome =
            Arc::new(spirula_llvm::find().err().map_or_else(OnceLock::new, |error| OnceLock::from(Err(error))));
        Self { program, level, started: outcome.get().is_some().into(), outcome, spent_nanoseconds: 0.into() }
    }

    pub fn now(program: Arc<Program>, level: VectorLevel) -> Result<Self> {
        let native = Self::later(program, level);
        native.start();
        native.outcome.wait().as_ref().map_err(Diagnostic::clone)?;
        Ok(native)
    }

    fn start(&self) {
        if self.started.swap(true, Relaxed) {
            return;
        }
        let (program, level, outcome) = (self.program.clone(), self.level, self.outcome.clone());
        let failure = |why: &dyn std::fmt::Display| Diagnostic::unsupported(format!("the JIT could not run: {why}"));
        let compile = move || {
            let result = std::panic::catch_unwind(|| Source::new(program, level)?.compile());
            _ = outcome.set(result.unwrap_or_else(|_| Err(failure(&"it has a bug"))));
            drop(outcome);
            COMPILING.fetch_sub(1, Relaxed);
        };
        COMPILING.fetch_add(1, Relaxed);
        if let Err(error) =
            std::thread::Builder::new().name("spirula-jit".into()).stack_size(STACK_BYTES).spawn(compile)
        {
            COMPILING.fetch_sub(1, Relaxed);
            _ = self.outcome.set(Err(failure(&error)));
        }
    }

    /// Counts time that the VM has `spent`, with as much as is `foreseen` for the rest of its dispatch.
    pub fn note_work(&self, spent: Duration, foreseen: Duration) {
        let past = Duration::from_nanos(self.spent_nanoseconds.fetch_add(spent.as_nanos() as u64, Relaxed)) + spent;
        if past.saturating_add(foreseen) >= WORTHWHILE + WORTHWHILE_PER_STATEMENT * self.program.code().len() as u32 {
            self.start();
        }
    }

    pub fn is_compiling(&self) -> bool {
        self.started.load(Relaxed) && self.outcome.get().is_none()
    }

    pub fn code(&self) -> Option<&Code> {
        self.outcome.get()?.as_ref().ok()
    }

    /// Why the shader stays on the VM, the first time that any pipeline is asked and has a reason.
    pub fn warning(&self) -> Option<Diagnostic> {
        static SAID: AtomicBool = AtomicBool::new(false);
        let mut warning = self.outcome.get()?.as_ref().err().filter(|_| !SAID.swap(true, Relaxed))?.clone();
        warning.severity = Severity::Warning;
        warning.message += ", so the shader stays on the VM";
        Some(warning)
    }
}

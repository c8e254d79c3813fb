//! What a Vulkan call returns when it does not simply succeed.

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};

use ash::vk;
use spirula_binary::Diagnostic;

use crate::findings;

pub type Result<T = (), E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug)]
pub enum Error {
    /// An answer that the program expects to handle, such as a timeout.
    Status(vk::Result),
    /// Something to tell the user too.
    Failure(vk::Result, Diagnostic),
}

impl Error {
    /// What the program gets.
    pub fn status(&self) -> vk::Result {
        let (Self::Status(status) | Self::Failure(status, _)) = self;
        *status
    }

    pub fn with_status(self, status: vk::Result) -> Self {
        match self {
            Self::Status(_) => Self::Status(status),
            Self::Failure(_, diagnostic) => Self::Failure(status, diagnostic),
        }
    }

    /// Tells the user if there is anything to tell, and returns what the program gets. `context`
    /// follows the word "in".
    pub fn report(self, context: &str) -> vk::Result {
        let status = self.status();
        if let Self::Failure(_, diagnostic) = self {
            // This runs outside the call's own `contain`, and must not unwind into C either.
            let emit = || findings::emit(&diagnostic.note(format!("in {context}")));
            _ = catch_unwind(AssertUnwindSafe(emit));
        }
        status
    }
}

impl From<vk::Result> for Error {
    fn from(status: vk::Result) -> Self {
        Self::Status(status)
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Failure(vk::Result::ERROR_UNKNOWN, diagnostic)
    }
}

/// The program has broken a rule of the API.
pub fn misuse(message: impl Into<String>) -> Error {
    spirula_device::command::misuse(message).into()
}

/// The program asks for something that the device does not report.
pub fn unsupported(what: impl Display) -> Error {
    Diagnostic::unsupported(format!("{what} is not supported")).into()
}

/// Runs `work`, and turns a panic into an error.
pub fn contain<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        let message = "the driver has failed, which is a bug in spirula";
        Err(Diagnostic::error("internal", message).into())
    })
}

/// Locks a mutex, even if a contained panic has poisoned it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

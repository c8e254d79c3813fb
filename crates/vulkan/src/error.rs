//! What a command returns when it does not simply succeed.

use ash::vk;
use spirula_binary::Diagnostic;

pub type Result<T = (), E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug)]
pub enum Error {
    /// An answer that the program expects to handle, such as a timeout.
    Status(vk::Result),
    /// Something to tell the user too.
    Failure(vk::Result, Diagnostic),
}

impl Error {
    /// Tells the user if there is anything to tell, and returns what the program gets.
    pub fn report(self, context: &str) -> vk::Result {
        match self {
            Self::Status(status) => status,
            Self::Failure(status, diagnostic) => {
                // This runs outside a command's own guard.
                let emit = || crate::findings::emit(&diagnostic.note(format!("in {context}")));
                _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(emit));
                status
            }
        }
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
    Diagnostic::error("invalid-usage", message)
        .help("the Khronos validation layer checks a program's calls")
        .into()
}

/// The program asks for something that the device does not report.
pub fn unsupported(what: impl std::fmt::Display) -> Error {
    Diagnostic::unsupported(format!("{what} is not supported")).into()
}

/// Runs `work`, and turns a panic into an error.
pub fn contain<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).unwrap_or_else(|_| {
        Err(Diagnostic::error(
            "internal",
            "the driver has failed, which is a bug in spirula",
        )
        .into())
    })
}

/// Locks a mutex, even if a contained panic has poisoned it.
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}

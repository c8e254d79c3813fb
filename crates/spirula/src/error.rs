//! The one error type.

use std::fmt;

use spirula_binary::Diagnostic;
#[cfg(not(feature = "frames"))]
use spirula_report::render::brief as render;
#[cfg(feature = "frames")]
use spirula_report::render::plain as render;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something failed: one diagnostic or several.
///
/// `{}` and `{:?}` both show the full report, with source lines where the module has them. So
/// `unwrap`, and `?` in a test or in `main`, print what the `spirula` program would.
#[derive(Clone, PartialEq, Eq)]
pub struct Error(pub(crate) Vec<Diagnostic>);

impl Error {
    /// What is wrong, as data. There is at least one.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.0
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reports: Vec<String> = self.diagnostics().iter().map(render).collect();
        f.write_str(&reports.join("\n\n"))
    }
}

impl fmt::Debug for Error {
    /// Starts on a new line, since whoever prints it has written a prefix.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}")
    }
}

impl std::error::Error for Error {}

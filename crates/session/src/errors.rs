//! The error of a step that can find several things wrong at once.

use spirula_binary::Diagnostic;

/// One or more errors, in the order in which they were found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Errors(Vec<Diagnostic>);

impl Errors {
    /// Fails with `errors`, unless there are none.
    pub(crate) fn unless_empty(errors: Vec<Diagnostic>) -> Result<(), Self> {
        if errors.is_empty() {
            Ok(())
        } else {
            Err(Self(errors))
        }
    }

    /// `errors` must not be empty.
    pub(crate) fn new(errors: Vec<Diagnostic>) -> Self {
        debug_assert!(!errors.is_empty());
        Self(errors)
    }

    /// All of them.
    pub fn into_vec(self) -> Vec<Diagnostic> {
        self.0
    }

    /// Gives all but the last to `report`, and returns the last.
    pub fn into_last(mut self, report: impl FnMut(Diagnostic)) -> Diagnostic {
        let last = self.0.pop().expect("there is at least one error");
        self.0.into_iter().for_each(report);
        last
    }
}

impl From<Diagnostic> for Errors {
    fn from(error: Diagnostic) -> Self {
        Self(vec![error])
    }
}

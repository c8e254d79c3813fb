//! Diagnostics on their way to standard error, and the exit status that they add up to.

use std::io::Write;

use spirula_binary::{Diagnostic, Fault, Severity};

use crate::render;

/// The values of `--message-format`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum MessageFormat {
    #[default]
    Human,
    Json,
}

/// Writes diagnostics, and remembers the first failure.
pub struct Reporter {
    pub format: MessageFormat,
    failure: Option<Fault>,
}

impl Reporter {
    pub fn new(format: MessageFormat) -> Self {
        Self {
            format,
            failure: None,
        }
    }

    /// Writes `diagnostic`. An error also makes the program fail.
    pub fn emit(&mut self, diagnostic: &Diagnostic) {
        let text = match self.format {
            MessageFormat::Human => render::human(diagnostic) + "\n\n",
            MessageFormat::Json => render::json(diagnostic) + "\n",
        };
        // If standard error is closed, the exit status is all that is left to tell.
        _ = anstream::stderr().write_all(text.as_bytes());
        if diagnostic.severity == Severity::Error {
            self.fail(diagnostic.fault);
        }
    }

    /// Writes all of `errors` but the last, which it returns for the command to fail with.
    pub fn all_but_last(&mut self, errors: spirula_session::Errors) -> Diagnostic {
        errors.into_last(|error| self.emit(&error))
    }

    /// Makes the program fail, with no message of its own.
    pub fn fail(&mut self, fault: Fault) {
        self.failure.get_or_insert(fault);
    }

    pub fn exit_code(&self) -> u8 {
        match self.failure {
            None => 0,
            Some(Fault::Usage) => 2,
            Some(Fault::Unsupported) => 3,
            Some(_) => 1,
        }
    }
}

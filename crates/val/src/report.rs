//! How a rule fails.

use std::fmt;

use spirula_binary::{Diagnostic, Inst, Result};

/// The most errors that one module gets; a note on the last says that there are more.
pub const MAX_ERRORS: usize = 100;

/// What starts the note that names a Vulkan rule.
pub(crate) const VUID_NOTE: &str = "Vulkan's rule is VUID-";

/// An error: `error!("rule-name", "message {x}")`, or with a VUID `error!("rule-name" / "None-04636", "...")`.
macro_rules! error {
    ($rule:literal $(/ $vuid:expr)?, $($message:tt)+) => {{
        let error = $crate::report::error($rule, format_args!($($message)+));
        $(let error = $crate::report::Amend::vuid(error, $vuid);)?
        error
    }};
}

/// Returns an `error!`.
macro_rules! bail {
    ($($error:tt)+) => { return Err(error!($($error)+)) };
}

/// Returns an `error!` unless a condition holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        match $condition {
            true => {}
            false => bail!($($error)+),
        }
    };
}

/// Whether a value is one of some constants of a type: `is!(op, Op: Load | Store)`.
macro_rules! is {
    ($value:expr, $ty:ident: $($name:ident)|+) => { matches!($value, $($ty::$name)|+) };
}

/// A slice of some constants of a type: `list!(Capability: Int8 Int16)`.
macro_rules! list {
    ($ty:ident: $($name:ident)*) => { &[$($ty::$name),*] as &[$ty] };
}

/// Adds to an error, or to the error in a result.
pub(crate) trait Amend: Sized {
    fn amend(self, change: impl FnOnce(Diagnostic) -> Diagnostic) -> Self;

    /// Names Vulkan's rule, without `VUID-`, and for a standalone rule without `StandaloneSpirv-` too. The name is shown
    /// only where the target is Vulkan.
    fn vuid(self, vuid: &str) -> Self {
        self.amend(|error| with_vuid(error, vuid))
    }

    /// Adds another instruction that is involved.
    fn related(self, inst: Inst<'_>, label: &str) -> Self {
        self.amend(|error| with_related(error, inst, label))
    }
}

// There are a thousand ways to fail, so each must cost no more code than a call.

#[cold]
#[inline(never)]
pub(crate) fn error(rule: &'static str, message: fmt::Arguments<'_>) -> Diagnostic {
    Diagnostic::error(rule, message.to_string())
}

#[cold]
#[inline(never)]
fn with_vuid(error: Diagnostic, vuid: &str) -> Diagnostic {
    let family = if vuid.matches('-').count() == 1 {
        "StandaloneSpirv-"
    } else {
        ""
    };
    error.note(format!("{VUID_NOTE}{family}{vuid}"))
}

#[cold]
#[inline(never)]
fn with_related(error: Diagnostic, inst: Inst<'_>, label: &str) -> Diagnostic {
    error.at(inst.location().label(label))
}

impl Amend for Diagnostic {
    fn amend(self, change: impl FnOnce(Diagnostic) -> Diagnostic) -> Self {
        change(self)
    }
}

impl<T> Amend for Result<T> {
    #[inline]
    fn amend(self, change: impl FnOnce(Diagnostic) -> Diagnostic) -> Self {
        self.map_err(change)
    }
}

//! How a rule fails: with a [`Violation`], which the macros here make.

use std::fmt;

use spirula_binary::{Diagnostic, Inst, Location};
use spirula_spec::BuiltIn;

/// The most errors that one module gets; a note on the last says that there are more.
pub const MAX_ERRORS: usize = 100;

/// What a rule returns.
pub(crate) type Result<T> = std::result::Result<T, Violation>;

/// A violation: `error!("rule-name", "message {x}")`, or with a VUID
/// `error!("rule-name" / "None-04636", "...")`.
macro_rules! error {
    ($rule:literal $(/ $vuid:expr)?, $($message:tt)+) => {{
        let error = $crate::report::Violation::new($rule, format_args!($($message)+));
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
    ($condition:expr, $($error:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            bail!($($error)+)
        }
    }};
}

/// Whether a value is one of some constants of a type: `is!(op, Op: Load | Store)`.
macro_rules! is {
    ($value:expr, $ty:ident: $($name:ident)|+) => { matches!($value, $($ty::$name)|+) };
}

/// A slice of some constants of a type: `list!(Capability: Int8 Int16)`.
macro_rules! list {
    ($ty:ident: $($name:ident)*) => { &[$($ty::$name),*] as &[$ty] };
}

/// The name of a rule in Vulkan's specification: a "valid usage id".
#[derive(Clone, Copy)]
pub(crate) enum Vuid {
    /// What follows `VUID-StandaloneSpirv-`. A plain string converts to this, the commonest kind.
    Standalone(&'static str),
    /// What follows `VUID-RuntimeSpirv-`.
    Runtime(&'static str),
    /// A rule in the section of a built-in, which is named after it twice.
    BuiltIn(BuiltIn, u16),
    /// What follows `VUID-`.
    Other(&'static str),
}

impl From<&'static str> for Vuid {
    fn from(name: &'static str) -> Self {
        Self::Standalone(name)
    }
}

impl fmt::Display for Vuid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Standalone(name) => write!(f, "VUID-StandaloneSpirv-{name}"),
            Self::Runtime(name) => write!(f, "VUID-RuntimeSpirv-{name}"),
            Self::BuiltIn(built_in, number) => write!(f, "VUID-{built_in}-{built_in}-{number:05}"),
            Self::Other(name) => write!(f, "VUID-{name}"),
        }
    }
}

/// A broken rule. Many rules hold for every client API and have a name in Vulkan's, so the names
/// are kept apart until the target is known.
pub(crate) struct Violation(Box<Details>);

struct Details {
    diagnostic: Diagnostic,
    /// Each with the number of notes that come before it.
    vuids: Vec<(usize, Vuid)>,
}

impl From<Diagnostic> for Violation {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(Box::new(Details {
            diagnostic,
            vuids: Vec::new(),
        }))
    }
}

impl Violation {
    /// `rule` becomes the diagnostic's code.
    #[cold]
    pub fn new(rule: &'static str, message: impl fmt::Display) -> Self {
        Diagnostic::error(rule, message.to_string()).into()
    }

    /// Whether the instruction's result has the wrong type, which would mislead the rules about its
    /// users.
    pub fn spoils_result(&self) -> bool {
        self.0.diagnostic.code == "result-type"
    }

    pub fn note(self, text: impl Into<String>) -> Self {
        self.map(|diagnostic| diagnostic.note(text))
    }

    pub fn help(self, text: impl Into<String>) -> Self {
        self.map(|diagnostic| diagnostic.help(text))
    }

    /// Makes `location` the main place, before any others.
    pub fn main_place(mut self, location: Location) -> Self {
        self.0.diagnostic.locations.insert(0, location);
        self
    }

    fn map(mut self, change: impl FnOnce(Diagnostic) -> Diagnostic) -> Self {
        self.0.diagnostic = change(self.0.diagnostic);
        self
    }

    /// The error that the user sees, without Vulkan's names for the rule.
    pub fn into_diagnostic(self) -> Diagnostic {
        self.0.diagnostic
    }

    /// The error that the user sees, with a note for each of Vulkan's names for the rule.
    pub fn into_vulkan_diagnostic(self) -> Diagnostic {
        let Details {
            mut diagnostic,
            vuids,
        } = *self.0;
        for (position, vuid) in vuids.into_iter().rev() {
            diagnostic = diagnostic.note(format!("Vulkan's rule is {vuid}"));
            diagnostic.notes[position..].rotate_right(1);
        }
        diagnostic
    }
}

/// Adds to a violation, or to the one in a result.
pub(crate) trait Amend: Sized {
    fn amend(self, change: impl FnOnce(Violation) -> Violation) -> Self;

    /// Names Vulkan's rule. The name is shown only where the target is Vulkan.
    fn vuid(self, vuid: impl Into<Vuid>) -> Self {
        self.amend(|mut violation| {
            let position = violation.0.diagnostic.notes.len();
            violation.0.vuids.push((position, vuid.into()));
            violation
        })
    }

    /// As [`Self::vuid`], for a row of a table in which some rules have no name.
    fn optional_vuid(self, vuid: Option<&'static str>) -> Self {
        match vuid {
            Some(vuid) => self.vuid(vuid),
            None => self,
        }
    }

    /// Adds another instruction that is involved.
    fn related(self, inst: Inst<'_>, label: &str) -> Self {
        self.amend(|violation| violation.map(|error| error.at(inst.location().label(label))))
    }
}

impl Amend for Violation {
    fn amend(self, change: impl FnOnce(Violation) -> Violation) -> Self {
        change(self)
    }
}

impl<T> Amend for Result<T> {
    #[inline]
    fn amend(self, change: impl FnOnce(Violation) -> Violation) -> Self {
        self.map_err(change)
    }
}

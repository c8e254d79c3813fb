//! The kinds of finding, and what the user wants done with each.

use std::fmt;

use spirula_binary::{Diagnostic, Severity};

macro_rules! kinds {
    ($($(#[$doc:meta])* $name:ident $code:literal $severity:ident,)*) => {
        /// What the checker or a sweep can find.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum FindingKind {
            $($(#[$doc])* $name,)*
        }

        impl FindingKind {
            /// Every kind.
            pub const ALL: &[Self] = &[$(Self::$name),*];
            const ROWS: &[(&str, Severity)] = &[$(($code, Severity::$severity)),*];
        }
    };
}

kinds! {
    /// Two invocations touch a byte with nothing to order them, and one writes.
    DataRace "data-race" Error,
    /// The same, but both store one value.
    SameValueRace "same-value-race" Warning,
    /// An access leaves its allocation or its array.
    OutOfBounds "out-of-bounds" Error,
    /// A value that was never written is used.
    Uninitialized "uninitialized" Error,
    /// A result that the specification leaves undefined is used.
    UndefinedResult "undefined-result" Error,
    /// An integer is divided by zero, or the division overflows.
    DivisionByZero "division-by-zero" Error,
    /// Only some of a workgroup reaches a barrier.
    DivergentBarrier "divergent-barrier" Error,
    /// A derivative, or a sample at an implicit level, lacks a neighbour in its quad.
    DivergentDerivative "divergent-derivative" Error,
    /// `OpUnreachable` runs.
    Unreachable "unreachable" Error,
    /// An invocation runs for too long.
    StepLimit "step-limit" Error,
    /// The outputs depend on the subgroup size.
    SubgroupSizeDependent "subgroup-size-dependent" Error,
    /// The outputs depend on the order in which subgroups or workgroups run.
    ScheduleDependent "schedule-dependent" Error,
    /// The race detector had to forget accesses, and may have missed a race.
    HistoryDropped "history-dropped" Warning,
}

impl FindingKind {
    /// The code of its diagnostics.
    pub fn code(self) -> &'static str {
        Self::ROWS[self as usize].0
    }

    /// The kind with this code.
    pub fn from_code(code: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|kind| kind.code() == code)
    }

    /// Whether the dispatch cannot go on after it. Such a finding is never allowed.
    pub fn stops(self) -> bool {
        matches!(
            self,
            Self::DivergentBarrier | Self::Unreachable | Self::StepLimit
        )
    }

    /// A diagnostic of this kind, at its usual severity.
    pub fn diagnostic(self, message: impl Into<String>) -> Diagnostic {
        let mut diagnostic = Diagnostic::error(self.code(), message);
        diagnostic.severity = Self::ROWS[self as usize].1;
        diagnostic
    }
}

impl fmt::Display for FindingKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.code())
    }
}

/// The exceptions to what is done with findings.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Policy {
    /// What not to report.
    pub allow: Vec<FindingKind>,
    /// What to report as an error, even if it is a warning or is allowed.
    pub deny: Vec<FindingKind>,
    /// The features that are on, of those that define accesses out of bounds.
    pub robustness: Vec<crate::Robustness>,
}

impl Policy {
    /// Whether findings of this kind go unreported.
    pub fn allows(&self, kind: FindingKind) -> bool {
        self.allow.contains(&kind) && !self.deny.contains(&kind) && !kind.stops()
    }

    /// What becomes of a finding.
    pub fn judge(&self, mut finding: Diagnostic) -> Option<Diagnostic> {
        let kind = FindingKind::from_code(&finding.code);
        if kind.is_some_and(|kind| self.deny.contains(&kind)) {
            finding.severity = Severity::Error;
        }
        kind.is_none_or(|kind| !self.allows(kind))
            .then_some(finding)
    }
}

//! The kinds of finding, each with the code that users know it by and its default severity.

use std::fmt;

use spirula_binary::Severity;

macro_rules! kinds {
    ($($(#[$doc:meta])* $name:ident $code:literal $severity:ident,)*) => {
        /// What the checker or a sweep can find.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum FindingKind {
            $($(#[$doc])* $name,)*
        }

        impl FindingKind {
            /// Every kind.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// The name that reports show in brackets, and that `--allow` takes.
            pub fn code(self) -> &'static str {
                match self {
                    $(Self::$name => $code,)*
                }
            }

            pub(crate) fn default_severity(self) -> Severity {
                match self {
                    $(Self::$name => Severity::$severity,)*
                }
            }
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
    /// The kind with a code that a user has typed.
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
}

impl fmt::Display for FindingKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.code())
    }
}

//! The wording of findings. [`Reported::diagnostic`] is the only way from a finding to text.
//!
//! A location gets only its word in the module and its label. Whoever holds the module's source
//! adds the file, the line and the disassembly.

mod bounds;
mod control;
mod race;
mod subjects;
mod sweep;
mod values;

use spirula_binary::{Diagnostic, Location, NoteKind};
use spirula_raster::StageInvocation;

use self::subjects::{Tuple, counted};
use crate::finding::{CallStack, Invocation, Occurrence};
use crate::{Finding, FindingKind, Reported};

impl Reported {
    /// The report that a user reads.
    pub fn diagnostic(&self) -> Diagnostic {
        let kind = self.kind();
        let mut diagnostic = describe(&self.finding);
        diagnostic.severity = self.severity;
        if self.count > 1 {
            diagnostic = diagnostic.note(repeats(&self.finding, self.count - 1));
        }
        if self.omitted > 0 {
            let omitted = self.omitted;
            diagnostic = diagnostic.note(format!(
                "{omitted} more `{kind}` findings elsewhere are not shown"
            ));
        }
        if let Some(rerun) = self.rerun {
            diagnostic = diagnostic.help(format!("to see it again, run with `{rerun}`"));
        }
        diagnostic
            .notes
            .sort_by_key(|note| note.kind == NoteKind::Help);
        diagnostic
    }
}

fn describe(finding: &Finding) -> Diagnostic {
    let kind = finding.kind();
    match finding {
        Finding::Race(race) => race::race(kind, race),
        Finding::HistoryDropped => race::history_dropped(),
        Finding::OutOfBounds(access) => bounds::out_of_bounds(access),
        Finding::UndefinedValue { at, sink, origin } => values::undefined(kind, at, *sink, origin),
        Finding::MissingOutput { at, varying } => values::missing_output(at, *varying),
        Finding::DivisionByZero(at) => values::division_by_zero(at),
        Finding::DivisionOverflow(at) => values::division_overflow(at),
        Finding::DivergentBarrier {
            arrivals,
            workgroup_size,
        } => control::divergent_barrier(arrivals, *workgroup_size),
        Finding::DivergentDerivative { at, neighbour } => {
            control::divergent_derivative(at, neighbour)
        }
        Finding::Unreachable(at) => control::unreachable(at),
        Finding::StepLimit { at, may_be_waiting } => control::step_limit(at, *may_be_waiting),
        Finding::ResultsDiffer(difference) => sweep::difference(difference),
    }
}

fn repeats(finding: &Finding, more: u64) -> String {
    match (finding, more) {
        (Finding::Race(_), 1) => "1 more race between (1) and (2) is not shown".into(),
        (Finding::Race(_), _) => format!("{more} more races between (1) and (2) are not shown"),
        _ => format!("this happened {}", counted(more, "more time")),
    }
}

/// A report that has only its message yet.
fn headline(kind: FindingKind, message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(kind.code(), message)
}

/// A report at one place, whose label says what the invocation `did` there.
fn report_at(
    kind: FindingKind,
    message: impl Into<String>,
    at: &Occurrence,
    did: &str,
) -> Diagnostic {
    let label = format!("{} {did}", at.invocation);
    let diagnostic = with_stack(headline(kind, message), &at.stack, label, "that");
    introduce(diagnostic, &at.invocation)
}

/// Adds a place, and each call that led to it. The calls' labels say that `subject` is inside them.
fn with_stack(
    mut diagnostic: Diagnostic,
    stack: &CallStack,
    mut label: String,
    subject: &str,
) -> Diagnostic {
    let of_function = |name: &Option<String>| match name {
        Some(name) => format!(" of `{name}`"),
        None => String::new(),
    };
    for frame in std::iter::once(&stack.innermost).chain(&stack.callers) {
        diagnostic = diagnostic.at(Location::word(frame.word).label(label));
        for call in &frame.inlined_calls {
            let callee = of_function(&call.callee);
            let place = match &call.position {
                Some(position) => format!(" at {}:{}", position.file, position.line),
                None => String::new(),
            };
            diagnostic = diagnostic.note(format!(
                "{subject} is inside the inlined call{callee}{place}"
            ));
        }
        let callee = of_function(&frame.function);
        label = format!("{subject} is inside this call{callee}");
    }
    diagnostic
}

/// Says which primitive a fragment is of, or where in its workgroup an invocation is. In the first
/// workgroup its global id says as much.
fn introduce(diagnostic: Diagnostic, invocation: &Invocation) -> Diagnostic {
    match invocation.shades {
        Some(StageInvocation::Fragment { primitive, .. }) => {
            diagnostic.note(format!("the fragment is of primitive {primitive}"))
        }
        None if invocation.index.workgroup > 0 => {
            let local_id = Tuple(&invocation.local_id);
            let workgroup = workgroup_of(invocation);
            diagnostic.note(format!(
                "{invocation} has the local id {local_id} in {workgroup}"
            ))
        }
        _ => diagnostic,
    }
}

/// `workgroup (1, 0, 0)`.
fn workgroup_of(invocation: &Invocation) -> String {
    format!("workgroup {}", Tuple(&invocation.workgroup_id))
}

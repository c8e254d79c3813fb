//! The wording of findings about control flow: divergence, `OpUnreachable` and endless loops.

use spirula_binary::Diagnostic;
use spirula_spec::Class;

use super::subjects::{counted, joined};
use super::{headline, report_at, with_stack, workgroup_of};
use crate::FindingKind;
use crate::finding::{BarrierArrival, Invocation, Occurrence};

/// The most barriers that a report shows. Each invocation may be in an iteration of its own.
const ARRIVALS_SHOWN: usize = 8;

pub(super) fn divergent_barrier(arrivals: &[BarrierArrival], workgroup_size: u32) -> Diagnostic {
    let first = &arrivals[0];
    let waiting: u32 = arrivals.iter().map(|arrival| arrival.count).sum();
    let message = match arrivals.len() {
        1 => format!(
            "only {waiting} of the {workgroup_size} invocations of a workgroup reach a barrier"
        ),
        _ => "the invocations of a workgroup wait at different barriers".into(),
    };
    let mut diagnostic = headline(FindingKind::DivergentBarrier, message);
    for arrival in arrivals.iter().take(ARRIVALS_SHOWN) {
        let label = arrival_label(arrival, arrivals);
        diagnostic = with_stack(diagnostic, &arrival.at.stack, label, "a barrier");
    }
    if arrivals.len() > ARRIVALS_SHOWN {
        let places = counted((arrivals.len() - ARRIVALS_SHOWN) as u64, "more place");
        diagnostic = diagnostic.note(format!("{places} are not shown"));
    }
    if waiting < workgroup_size {
        let ended = counted(workgroup_size - waiting, "invocation");
        diagnostic = diagnostic.note(format!("{ended} ended without reaching it"));
    }
    let is_one_instruction = arrivals
        .iter()
        .all(|arrival| arrival.at.stack.innermost.inst == first.at.stack.innermost.inst);
    if arrivals.len() > 1 && is_one_instruction && first.is_control_barrier() {
        diagnostic = diagnostic
            .note("one instruction is a different barrier in each call and in each iteration");
    }
    let workgroup = workgroup_of(&first.at.invocation);
    diagnostic
        .note(format!("this is in {workgroup}; the dispatch was stopped"))
        .help(
            "move the barrier to where every invocation reaches it, and guard only the work \
             around it",
        )
}

/// Who waits at one of `all` the arrivals. It has the iteration if only that tells it from another.
fn arrival_label(arrival: &BarrierArrival, all: &[BarrierArrival]) -> String {
    let first = &arrival.at.invocation;
    let label = match arrival.count - 1 {
        0 => format!("{first} waits here"),
        more => format!("{first} and {more} more wait here"),
    };
    let at_same_place = all
        .iter()
        .filter(|other| other.at.stack == arrival.at.stack);
    if at_same_place.count() == 1 {
        return label;
    }
    let iterations = arrival.iterations.iter().map(|iteration| iteration + 1);
    let iterations = joined(iterations, " and inside that ");
    format!("{label}, in iteration {iterations}")
}

pub(super) fn divergent_derivative(at: &Occurrence, neighbour: &Invocation) -> Diagnostic {
    let op = at.stack.innermost.op;
    let report = |message: &str| {
        let did = format!("got here without {neighbour}");
        report_at(FindingKind::DivergentDerivative, message, at, &did)
    };
    let diagnostic = if op.class() == Some(Class::Image) {
        report("a level of detail is worked out in divergent control flow")
            .help("sample before the branch, or give the level or the gradients yourself")
    } else {
        report("a derivative is taken in divergent control flow")
            .help("take the derivative before the branch")
    };
    diagnostic
        .note(format!(
            "`{op}` needs the other pixels of its 2x2 quad, so its result is undefined"
        ))
        .help("if the neighbour was discarded, demote it to a helper invocation instead")
}

pub(super) fn unreachable(at: &Occurrence) -> Diagnostic {
    let message = "an invocation reached code that is marked as unreachable";
    report_at(FindingKind::Unreachable, message, at, "got here")
        .note("the dispatch was stopped")
        .help("look for a path with no `return`, or a `switch` with no case for its value")
}

pub(super) fn step_limit(at: &Occurrence, may_be_waiting: bool) -> Diagnostic {
    let message = "an invocation ran for more instructions than the limit";
    let did = "was still in this loop";
    let mut diagnostic =
        report_at(FindingKind::StepLimit, message, at, did).note("the dispatch was stopped");
    if may_be_waiting {
        diagnostic = diagnostic.note(
            "it may be waiting for a write that never comes, or for another invocation of its own \
             subgroup, which cannot run until the loop ends",
        );
    }
    diagnostic.help("if the loop does end, raise the limit with `--max-steps`")
}

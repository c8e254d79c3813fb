//! The wording of findings about values: undefined ones, missing outputs and bad divisions.

use spirula_binary::{Diagnostic, Location};
use spirula_lanes::{Sink, Varying};

use super::{report_at, with_stack};
use crate::FindingKind;
use crate::finding::{Occurrence, ValueOrigin};

pub(super) fn undefined(
    kind: FindingKind,
    at: &Occurrence,
    sink: Sink,
    origin: &ValueOrigin,
) -> Diagnostic {
    let use_of = |value: &str| report_use(kind, at, sink, value);
    match origin {
        ValueOrigin::Result {
            stack,
            operation,
            condition,
        } => {
            let diagnostic = use_of(&format!("an undefined result of `{operation}`"));
            let label = format!("undefined, as {condition}");
            with_stack(diagnostic, stack, label, "the origin")
                .note(
                    "GPUs give different results for this, and a compiler may assume that it \
                     never happens",
                )
                .help("keep the operands in range, or select another value wherever they are not")
        }
        ValueOrigin::Variable {
            name,
            declaration,
            is_composite,
        } => {
            let unwritten = if *is_composite { "part of it" } else { "it" };
            let all_of = if *is_composite { "all of " } else { "" };
            let label = format!("`{name}` is declared here, and {unwritten} had not been written");
            use_of(&format!("an uninitialized value from `{name}`"))
                .at(Location::word(*declaration).label(label))
                .help(format!(
                    "write {all_of}`{name}` on every path before it is read"
                ))
        }
        ValueOrigin::Undef(stack) => {
            let label = "an `OpUndef`, or a component with no value, enters here".into();
            with_stack(use_of("an uninitialized value"), stack, label, "the origin")
                .help("compilers make `OpUndef` from a variable that is read before it is written")
        }
        ValueOrigin::MissingAttribute { stack, location } => {
            let value = format!("a value from the missing attribute at location {location}");
            let label = "the input is declared here".into();
            with_stack(use_of(&value), stack, label, "the origin")
                .help(format!("give the draw vertex data at location {location}"))
        }
        ValueOrigin::MissingBlendSource {
            location,
            index,
            component,
        } => {
            let message = format!(
                "blending reads component {component} at location {location}, index {index}, \
                 which the fragment shader has no output for"
            );
            report_at(kind, message, at, "ended with the colour that is set here")
        }
        ValueOrigin::Unknown => use_of("an uninitialized value"),
    }
}

/// A report that `value` has reached a sink.
fn report_use(kind: FindingKind, at: &Occurrence, sink: Sink, value: &str) -> Diagnostic {
    let report = |harm: &str, did: &str| report_at(kind, format!("{value} {harm}"), at, did);
    match sink {
        Sink::Branch => report("decides a branch", "branched on it here"),
        Sink::Address => report("is used in an address", "made an address from it here"),
        Sink::Output => report("is written to a buffer", "wrote it here"),
        Sink::Image => report("is written to an image", "wrote it here"),
        Sink::Stage => report(
            "reaches an output",
            "ended with it in the output that is set here",
        ),
    }
}

pub(super) fn missing_output(at: &Occurrence, varying: Option<Varying>) -> Diagnostic {
    let output = match varying {
        None => "its position".into(),
        Some(Varying::Located(word)) => format!("component {} at location {}", word % 4, word / 4),
        Some(Varying::Clip(index)) => format!("clip distance {index}"),
        Some(Varying::Cull(index)) => format!("cull distance {index}"),
    };
    let reader = match varying {
        None => "rasteriser",
        Some(_) => "fragment shader",
    };
    let message = format!("the vertex shader never writes {output}, which the {reader} reads");
    let kind = FindingKind::Uninitialized;
    report_at(kind, message, at, "ran this entry point")
}

pub(super) fn division_by_zero(at: &Occurrence) -> Diagnostic {
    bad_division("an integer is divided by zero", at, "divided by 0 here")
        .help("test the divisor first, or raise it to 1")
}

pub(super) fn division_overflow(at: &Occurrence) -> Diagnostic {
    let did = "divided the least integer by -1 here";
    bad_division("an integer division overflows", at, did).help("divide at a greater width")
}

fn bad_division(message: &str, at: &Occurrence, did: &str) -> Diagnostic {
    report_at(FindingKind::DivisionByZero, message, at, did)
        .note("the behaviour is undefined even if the result is not used")
}

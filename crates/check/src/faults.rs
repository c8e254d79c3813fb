//! The wording of what the program and the VM find by themselves: undefined values, bad divisions, divergent barriers,
//! `OpUnreachable` and endless loops.

use spirula_binary::Diagnostic;
use spirula_ir::InstId;
use spirula_lanes::{Origin, Sink, StmtKind};
use spirula_runtime::{Arrival, Step, Workgroup};
use spirula_spec::Op;

use crate::FindingKind;
use crate::names::{Invocation, Names, counted};

impl Names<'_> {
    /// A diagnostic at a step, whose label starts with the invocation.
    pub fn about(
        self,
        kind: FindingKind,
        message: String,
        step: &Step<'_>,
        who: Invocation,
        did: &str,
    ) -> Diagnostic {
        let label = format!("{} {did}", self.invocation(who));
        self.introduce(
            self.at(kind.diagnostic(message), step.stmt().site, label, "that"),
            who,
        )
    }

    /// The kind of finding that a value from `origin` makes, and the instruction that it came from.
    pub fn origin(self, origin: Origin) -> (FindingKind, Option<InstId>) {
        match origin {
            Origin::Result(site, _) => (FindingKind::UndefinedResult, Some(self.inst(site))),
            Origin::Undef(site) | Origin::Attribute(site, _) => {
                (FindingKind::Uninitialized, Some(self.inst(site)))
            }
            Origin::Variable(region) => (
                FindingKind::Uninitialized,
                self.variable(region).and_then(|id| self.module.def(id)),
            ),
            _ => (FindingKind::Uninitialized, None),
        }
    }

    pub fn undefined(
        self,
        step: &Step<'_>,
        who: Invocation,
        sink: Sink,
        origin: Origin,
    ) -> Diagnostic {
        let (harm, did) = match sink {
            Sink::Branch => ("decides a branch", "branched on it here"),
            Sink::Address => ("is used in an address", "made an address from it here"),
            Sink::Image => ("is written to an image", "wrote it here"),
            Sink::Stage => (
                "reaches an output",
                "ended with it in the output that is set here",
            ),
            _ => ("is written to a buffer", "wrote it here"),
        };
        let about = |subject: String| {
            self.about(
                self.origin(origin).0,
                format!("{subject} {harm}"),
                step,
                who,
                did,
            )
        };
        match origin {
            Origin::Result(site, why) => {
                let inst = self.module.inst(self.inst(site));
                let name = self
                    .module
                    .ext_inst(inst)
                    .map_or(inst.op().name(), |ext| ext.name());
                let diagnostic = about(format!("an undefined result of `{name}`"));
                let label = format!("undefined, as {why}");
                self.at(diagnostic, site, label, "the origin")
                    .note("GPUs give different results for this, and a compiler may assume that it never happens")
                    .help("keep the operands in range, or select another value wherever they are not")
            }
            Origin::Variable(region) if self.variable(region).is_some() => {
                let declaration = self.declaration(region).unwrap_or_default();
                let name = self.whole(region);
                let is_part = self.layout(region).is_some_and(|layout| layout.leaves > 1);
                let label = if is_part {
                    "part of it had not been written"
                } else {
                    "it had not been written"
                };
                about(format!("an uninitialized value from {name}"))
                    .at(declaration.label(format!("{name} is declared here, and {label}")))
                    .help(format!(
                        "write {}{name} on every path before it is read",
                        if is_part { "all of " } else { "" }
                    ))
            }
            Origin::Undef(site) => {
                let diagnostic = about("an uninitialized value".into());
                self.at(
                    diagnostic,
                    site,
                    "an `OpUndef`, or a component with no value, enters here".into(),
                    "the origin",
                )
                .help("compilers make `OpUndef` from a variable that is read before it is written")
            }
            Origin::Attribute(site, location) => {
                let diagnostic = about(format!(
                    "a value from the missing attribute at location {location}"
                ));
                self.at(
                    diagnostic,
                    site,
                    "the input is declared here".into(),
                    "the origin",
                )
                .help(format!("give the draw vertex data at location {location}"))
            }
            Origin::Blended {
                location,
                index,
                component,
            } => {
                let message = format!(
                    "blending reads component {component} at location {location}, index {index}, which the fragment \
                     shader has no output for"
                );
                self.about(
                    FindingKind::Uninitialized,
                    message,
                    step,
                    who,
                    "ended with the colour that is set here",
                )
            }
            _ => about("an uninitialized value".into()),
        }
    }

    pub fn bad_division(self, step: &Step<'_>) -> Diagnostic {
        let who = Invocation::first_of(step);
        let (message, did, help) = match step.operand(1, who.local) {
            0 => (
                "an integer is divided by zero",
                "divided by 0 here",
                "test the divisor first, or raise it to 1",
            ),
            _ => (
                "an integer division overflows",
                "divided the least integer by -1 here",
                "divide at a greater width",
            ),
        };
        self.about(FindingKind::DivisionByZero, message.into(), step, who, did)
            .note("the behaviour is undefined even if the result is not used")
            .help(help)
    }

    pub fn unreachable(self, step: &Step<'_>) -> Diagnostic {
        let message = "an invocation reached code that is marked as unreachable".into();
        self.about(
            FindingKind::Unreachable,
            message,
            step,
            Invocation::first_of(step),
            "got here",
        )
        .note("the dispatch was stopped")
        .help("look for a path with no `return`, or a `switch` with no case for its value")
    }

    pub fn step_limit(self, step: &Step<'_>) -> Diagnostic {
        let message = "an invocation ran for more instructions than the limit".into();
        let diagnostic = self
            .about(
                FindingKind::StepLimit,
                message,
                step,
                Invocation::first_of(step),
                "was still in this loop",
            )
            .note("the dispatch was stopped");
        let body = self.program.code()[..step.position()]
            .iter()
            .rev()
            .take_while(|stmt| stmt.kind != StmtKind::Loop);
        let waits = body
            .filter_map(|stmt| stmt.kind.access())
            .any(|access| access.watched);
        let diagnostic = match waits {
            true => diagnostic.note("it may be waiting for a write that never comes, or for another invocation of its own subgroup, which cannot run until the loop ends"),
            false => diagnostic,
        };
        diagnostic.help("if the loop does end, raise the limit with `--max-steps`")
    }

    pub fn divergent_barrier(self, workgroup: Workgroup, arrivals: &[Arrival]) -> Diagnostic {
        let all = self.program.invocations();
        let waiting = arrivals.iter().map(|it| it.count).sum::<u32>();
        let message = match arrivals {
            [_] => {
                format!("only {waiting} of the {all} invocations of a workgroup reach a barrier")
            }
            _ => "the invocations of a workgroup wait at different barriers".into(),
        };
        let mut diagnostic = FindingKind::DivergentBarrier.diagnostic(message);
        // Each invocation may be in an iteration of its own.
        const SHOWN: usize = 8;
        for arrival in arrivals.iter().take(SHOWN) {
            let first = self.invocation(Invocation {
                workgroup: workgroup.index,
                local: arrival.first,
            });
            let who = match arrival.count - 1 {
                0 => format!("{first} waits"),
                more => format!("{first} and {more} more wait"),
            };
            let twice = arrivals
                .iter()
                .filter(|other| other.site == arrival.site)
                .count()
                > 1;
            let counts = Vec::from_iter(
                arrival
                    .iterations
                    .iter()
                    .map(|count| (count + 1).to_string()),
            );
            let when = if twice {
                format!(", in iteration {}", counts.join(" and inside that "))
            } else {
                String::new()
            };
            diagnostic = self.at(
                diagnostic,
                arrival.site,
                format!("{who} here{when}"),
                "a barrier",
            );
        }
        if arrivals.len() > SHOWN {
            diagnostic = diagnostic.note(format!(
                "{} are not shown",
                counted((arrivals.len() - SHOWN) as u64, "more place")
            ));
        }
        if waiting < all {
            diagnostic = diagnostic.note(format!(
                "{} ended without reaching it",
                counted(all - waiting, "invocation")
            ));
        }
        let is_same = |a: &Arrival| self.inst(a.site) == self.inst(arrivals[0].site);
        if arrivals.len() > 1
            && arrivals.iter().all(is_same)
            && self.module.op(self.inst(arrivals[0].site)) == Op::ControlBarrier
        {
            diagnostic = diagnostic
                .note("one instruction is a different barrier in each call and in each iteration");
        }
        diagnostic
            .note(format!("this is in {}; the dispatch was stopped", self.workgroup(workgroup.index)))
            .help("move the barrier to where every invocation reaches it, and guard only the work around it")
    }
}

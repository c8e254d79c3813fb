//! The wording of races.

use std::ops::Range;

use spirula_binary::Diagnostic;
use spirula_lanes::{Scope, Space};

use spirula_raster::Who;

use super::history::Action;
use super::survey::Site;
use crate::FindingKind;
use crate::names::{Depth, Invocation, Names};

/// One of a race's two accesses.
pub(super) struct Touch {
    pub who: Invocation,
    pub site: Site,
    pub action: Action,
}

/// The first thing that two accesses lack.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cause {
    /// Happens-before.
    Unordered,
    /// The same, between atomics whose scopes do not hold each other.
    NarrowAtomic,
    /// The same, between atomics of different sizes.
    MixedSizes,
    /// One is private.
    Private,
    /// An availability operation.
    NotAvailable,
    /// A visibility operation.
    NotVisible,
}

pub(super) struct Race {
    pub earlier: Touch,
    pub later: Touch,
    /// The narrowest scope that holds both invocations.
    pub common: Scope,
    pub cause: Cause,
    /// Whether their workgroup, if they share one, passed a control barrier between them.
    pub crosses_barrier: bool,
    /// What the later access went to, and bytes of it that both touch.
    pub allocation: u32,
    pub bytes: Range<u32>,
}

impl Race {
    pub fn diagnostic(&self, kind: FindingKind, names: Names<'_>) -> Diagnostic {
        let Self {
            earlier,
            later,
            bytes,
            ..
        } = self;
        let space = self.later.site.access.space;
        let part = names.part(space, self.allocation, bytes.start.into(), Depth::Scalar);
        let message = match (kind, self.cause) {
            (FindingKind::SameValueRace, _) => {
                format!("two invocations store the same value to {part} with nothing to order them")
            }
            (_, Cause::Private) => format!("two invocations share {part} through a private access"),
            (_, Cause::NotAvailable) => {
                format!("a write to {part} is not made available to another invocation")
            }
            (_, Cause::NotVisible) => {
                format!("a write to {part} is not made visible to the invocation that reads it")
            }
            _ => format!("two invocations access {part} with nothing to order them"),
        };
        let mut diagnostic = kind.diagnostic(message);
        let [first, second] =
            [earlier, later].map(|touch| names.program.code()[touch.site.position].site);
        for (touch, site, number, then) in
            [(later, second, "(2)", " then"), (earlier, first, "(1)", "")]
        {
            let did = match touch.action {
                Action::Read => "read it",
                Action::Write => "wrote it",
                Action::AtomicRead => "read it atomically",
                Action::AtomicWrite => "changed it atomically",
            };
            diagnostic = names.at(
                diagnostic,
                site,
                format!("{number} {}{then} {did} here", names.invocation(touch.who)),
                number,
            );
        }
        let [one, other] = [earlier, later].map(|touch| names.workgroup(touch.who.workgroup));
        let who = match [earlier, later]
            .map(|touch| names.launch.who(touch.who.workgroup, touch.who.local))
        {
            [
                Some(Who::Fragment {
                    primitive: first, ..
                }),
                Some(Who::Fragment {
                    primitive: second, ..
                }),
            ] => {
                format!("(1) is of primitive {first} and (2) of primitive {second}")
            }
            [Some(_), _] => "both are in one draw".into(),
            _ if self.common == Scope::Device => format!("(1) is in {one} and (2) in {other}"),
            _ => format!("both are in {one}"),
        };
        let memory = names.memory(space, self.allocation);
        diagnostic = diagnostic.note(format!(
            "they overlap in bytes {}..{} of {memory}; {who}",
            bytes.start, bytes.end
        ));
        let [one, other] = [first, second].map(|site| names.instruction(names.inst(site)));
        diagnostic = diagnostic.note(match names.inst(first) == names.inst(second) {
            true => format!("(1) and (2) are both `{one}`"),
            false => format!("(1) is `{one}`; (2) is `{other}`"),
        });
        if kind == FindingKind::SameValueRace {
            return diagnostic
                .note("this works on today's GPUs, but the memory model makes no exception for it")
                .help("let one invocation store the value, or store it atomically");
        }
        let (note, help) = self.advice(names, first == second);
        let rule = match names.program.kernel() {
            Some(_) => "the rule is in the OpenCL specification, section \"Memory Ordering Rules\"",
            None => {
                "the rule is in the Vulkan specification, \"Memory Model\", section \"Data Race\""
            }
        };
        note.into_iter()
            .fold(diagnostic, Diagnostic::note)
            .help(help)
            .help(rule)
    }

    /// What else the reader should know, and what to try.
    fn advice(&self, names: Names<'_>, is_one_site: bool) -> (Option<&'static str>, String) {
        let space = self.later.site.access.space;
        let is_legacy = !names.program.has_vulkan_memory_model();
        let barrier = names.barrier(self.later.site.access);
        let (note, help) = match (self.cause, self.common) {
            (Cause::NarrowAtomic, _) => (
                "atomics are only ordered with each other if each one's scope holds the other's invocation",
                "widen the scope of both atomics",
            ),
            (Cause::MixedSizes, _) => (
                "atomics are only ordered with each other if they cover the same bytes",
                "use atomics of one size",
            ),
            (Cause::Private, _) => (
                "barriers and atomics do not order a private access, which is the default in the Vulkan memory model",
                "make both accesses `NonPrivatePointer`, which a `coherent` qualifier does in GLSL",
            ),
            (Cause::NotAvailable | Cause::NotVisible, _) if is_legacy => (
                "(1) happens before (2), but one workgroup's writes need not reach another unless the buffer is coherent",
                "declare the buffer `coherent` (`globallycoherent` in HLSL), or access it atomically",
            ),
            (Cause::NotAvailable, _) => (
                "(1) happens before (2), but is not made available in a scope that holds both invocations",
                "give the write `MakePointerAvailable`, or the release `MakeAvailable`, at such a scope",
            ),
            (Cause::NotVisible, _) => (
                "(1) happens before (2), but is not made visible from a scope that holds both invocations",
                "give the read `MakePointerVisible`, or the acquire `MakeVisible`, at such a scope",
            ),
            (Cause::Unordered, _) if names.program.is_graphics() => (
                "a draw's invocations run in no order, even those at one pixel; only its attachments are written in order",
                "give each invocation its own element, or use atomics for both accesses",
            ),
            (Cause::Unordered, Scope::Device) => (
                "no barrier orders one workgroup with another; only a release and an acquire through an atomic do",
                "use atomics for both accesses, release after (1) and acquire before (2), or use two dispatches",
            ),
            (Cause::Unordered, _) if self.crosses_barrier => {
                let note = match space {
                    Space::Workgroup => {
                        "a barrier lies between them, but it does not order workgroup memory for both"
                    }
                    _ if self.later.site.access.is_texel => {
                        "a barrier lies between them, but it does not order image memory for both"
                    }
                    _ => {
                        "a barrier lies between them, but it does not order buffer memory for both"
                    }
                };
                return (Some(note), format!("make it {barrier}"));
            }
            (Cause::Unordered, _) if is_one_site => {
                let help = format!(
                    "give each invocation its own element, use an atomic, or take turns with {barrier} between"
                );
                return (None, help);
            }
            (Cause::Unordered, _) => {
                return (
                    None,
                    format!("put {barrier} between them, where every invocation reaches it"),
                );
            }
        };
        (Some(note), help.into())
    }
}

pub(super) fn history_dropped(kind: FindingKind) -> Diagnostic {
    kind.diagnostic("the dispatch was too large to check for every race")
        .note("some history of accesses or of atomics was dropped to bound memory; each race that is reported is real")
        .help("run fewer workgroups to check them fully")
}

//! The wording of races, with advice in the shader's own language.

use spirula_binary::Diagnostic;
use spirula_lanes::Scope;
use spirula_raster::StageInvocation;
use spirula_spec::SourceLanguage;

use super::{headline, with_stack, workgroup_of};
use crate::FindingKind;
use crate::finding::{AccessKind, Dialect, Race, RaceCause, RacingAccess, Storage};

pub(super) fn race(kind: FindingKind, race: &Race) -> Diagnostic {
    let Race {
        earlier,
        later,
        memory,
        bytes,
        ..
    } = race;
    // The later access comes first, since a report is filed under its first location.
    let mut diagnostic = headline(kind, message(race));
    let label = format!("(2) {} then {} here", later.at.invocation, did(later));
    diagnostic = with_stack(diagnostic, &later.at.stack, label, "(2)");
    let label = format!("(1) {} {} here", earlier.at.invocation, did(earlier));
    diagnostic = with_stack(diagnostic, &earlier.at.stack, label, "(1)");

    let relation = relation(race);
    diagnostic = diagnostic
        .note(format!(
            "they overlap in bytes {bytes:?} of {memory}; {relation}"
        ))
        .note(instructions(earlier, later));
    if race.stores_same_value {
        return diagnostic
            .note("this works on today's GPUs, but the memory model makes no exception for it")
            .help("let one invocation store the value, or store it atomically");
    }
    let rule = if race.dialect.is_kernel {
        "the rule is in the OpenCL specification, section \"Memory Ordering Rules\""
    } else {
        "the rule is in the Vulkan specification, \"Memory Model\", section \"Data Race\""
    };
    advise(diagnostic, race).help(rule)
}

pub(super) fn history_dropped() -> Diagnostic {
    let message = "the dispatch was too large to check for every race";
    headline(FindingKind::HistoryDropped, message)
        .note(
            "some history of accesses or of atomics was dropped to bound memory; each race that \
             is reported is real",
        )
        .help("run fewer workgroups to check them fully")
}

fn message(race: &Race) -> String {
    let part = &race.part;
    match race.cause {
        _ if race.stores_same_value => {
            format!("two invocations store the same value to {part} with nothing to order them")
        }
        RaceCause::Private => format!("two invocations share {part} through a private access"),
        RaceCause::NotAvailable => {
            format!("a write to {part} is not made available to another invocation")
        }
        RaceCause::NotVisible => {
            format!("a write to {part} is not made visible to the invocation that reads it")
        }
        RaceCause::Unordered | RaceCause::NarrowAtomic | RaceCause::MixedSizes => {
            format!("two invocations access {part} with nothing to order them")
        }
    }
}

fn did(access: &RacingAccess) -> &'static str {
    match access.kind {
        AccessKind::Read => "read it",
        AccessKind::Write => "wrote it",
        AccessKind::AtomicRead => "read it atomically",
        AccessKind::AtomicWrite => "changed it atomically",
    }
}

/// Which workgroups or primitives the two invocations belong to.
fn relation(race: &Race) -> String {
    let first = &race.earlier.at.invocation;
    let second = &race.later.at.invocation;
    if let Some(StageInvocation::Fragment { primitive: one, .. }) = first.shades
        && let Some(StageInvocation::Fragment { primitive, .. }) = second.shades
    {
        format!("(1) is of primitive {one} and (2) of primitive {primitive}")
    } else if first.shades.is_some() {
        "both are in one draw".into()
    } else if race.common_scope == Scope::Device {
        let [one, other] = [first, second].map(workgroup_of);
        format!("(1) is in {one} and (2) in {other}")
    } else {
        format!("both are in {}", workgroup_of(first))
    }
}

fn instructions(earlier: &RacingAccess, later: &RacingAccess) -> String {
    let one = &earlier.instruction;
    if earlier.at.stack.innermost.inst == later.at.stack.innermost.inst {
        format!("(1) and (2) are both `{one}`")
    } else {
        format!("(1) is `{one}`; (2) is `{}`", later.instruction)
    }
}

/// Adds why the accesses race, and what to try.
fn advise(diagnostic: Diagnostic, race: &Race) -> Diagnostic {
    match race.cause {
        RaceCause::Unordered => advise_order(diagnostic, race),
        RaceCause::NarrowAtomic => diagnostic
            .note(
                "atomics are only ordered with each other if each one's scope holds the other's \
                 invocation",
            )
            .help("widen the scope of both atomics"),
        RaceCause::MixedSizes => diagnostic
            .note("atomics are only ordered with each other if they cover the same bytes")
            .help("use atomics of one size"),
        RaceCause::Private => diagnostic
            .note(
                "barriers and atomics do not order a private access, which is the default in the \
                 Vulkan memory model",
            )
            .help(
                "make both accesses `NonPrivatePointer`, which a `coherent` qualifier does in GLSL",
            ),
        _ if !race.dialect.has_vulkan_memory_model => diagnostic
            .note(
                "(1) happens before (2), but one workgroup's writes need not reach another unless \
                 the buffer is coherent",
            )
            .help(
                "declare the buffer `coherent` (`globallycoherent` in HLSL), or access it \
                 atomically",
            ),
        RaceCause::NotAvailable => diagnostic
            .note(
                "(1) happens before (2), but is not made available in a scope that holds both \
                 invocations",
            )
            .help(
                "give the write `MakePointerAvailable`, or the release `MakeAvailable`, at such a \
                 scope",
            ),
        RaceCause::NotVisible => diagnostic
            .note(
                "(1) happens before (2), but is not made visible from a scope that holds both \
                 invocations",
            )
            .help(
                "give the read `MakePointerVisible`, or the acquire `MakeVisible`, at such a scope",
            ),
    }
}

/// The advice for accesses of which neither happens before the other.
fn advise_order(diagnostic: Diagnostic, race: &Race) -> Diagnostic {
    let barrier = barrier_for(race.storage, race.dialect);
    if race.later.at.invocation.shades.is_some() {
        diagnostic
            .note(
                "a draw's invocations run in no order, even those at one pixel; only its \
                 attachments are written in order",
            )
            .help("give each invocation its own element, or use atomics for both accesses")
    } else if race.common_scope == Scope::Device {
        diagnostic
            .note(
                "no barrier orders one workgroup with another; only a release and an acquire \
                 through an atomic do",
            )
            .help(
                "use atomics for both accesses, release after (1) and acquire before (2), or use \
                 two dispatches",
            )
    } else if race.crosses_barrier {
        let storage = match race.storage {
            Storage::Workgroup => "workgroup",
            Storage::Buffer => "buffer",
            Storage::Image => "image",
        };
        diagnostic
            .note(format!(
                "a barrier lies between them, but it does not order {storage} memory for both"
            ))
            .help(format!("make it {barrier}"))
    } else if race.earlier.at.stack == race.later.at.stack {
        diagnostic.help(format!(
            "give each invocation its own element, use an atomic, or take turns with {barrier} \
             between"
        ))
    } else {
        diagnostic.help(format!(
            "put {barrier} between them, where every invocation reaches it"
        ))
    }
}

/// How a language spells the control barrier that orders each class of storage.
struct Barriers {
    workgroup: &'static str,
    buffer: &'static str,
    image: &'static str,
}

const GLSL: Barriers = Barriers {
    workgroup: "`barrier()`",
    buffer: "`memoryBarrierBuffer(); barrier();`",
    image: "`memoryBarrierImage(); barrier();`",
};
const GLSL_WITH_VULKAN_MEMORY_MODEL: Barriers = Barriers {
    workgroup: "`barrier()`",
    buffer: "a `controlBarrier` with `gl_StorageSemanticsBuffer`",
    image: "a `controlBarrier` with `gl_StorageSemanticsImage`",
};
const HLSL: Barriers = Barriers {
    workgroup: "`GroupMemoryBarrierWithGroupSync()`",
    buffer: "`DeviceMemoryBarrierWithGroupSync()`",
    image: "`DeviceMemoryBarrierWithGroupSync()`",
};
const WGSL: Barriers = Barriers {
    workgroup: "`workgroupBarrier()`",
    buffer: "`storageBarrier()`",
    image: "`textureBarrier()`",
};
const RUST: Barriers = Barriers {
    workgroup: "`workgroup_memory_barrier_with_group_sync()`",
    buffer: "`device_memory_barrier_with_group_sync()`",
    image: "`all_memory_barrier_with_group_sync()`",
};
const OPENCL: Barriers = Barriers {
    workgroup: "`barrier(CLK_LOCAL_MEM_FENCE)`",
    buffer: "`barrier(CLK_GLOBAL_MEM_FENCE)`",
    image: "`barrier(CLK_IMAGE_MEM_FENCE)`",
};
const SPIRV: Barriers = Barriers {
    workgroup: "an `OpControlBarrier` with `AcquireRelease|WorkgroupMemory`",
    buffer: "an `OpControlBarrier` with `AcquireRelease|UniformMemory`",
    image: "an `OpControlBarrier` with `AcquireRelease|ImageMemory`",
};

fn barrier_for(storage: Storage, dialect: Dialect) -> &'static str {
    let barriers = match dialect.language {
        _ if dialect.is_kernel => OPENCL,
        Some(SourceLanguage::GLSL | SourceLanguage::ESSL) if dialect.has_vulkan_memory_model => {
            GLSL_WITH_VULKAN_MEMORY_MODEL
        }
        Some(SourceLanguage::GLSL | SourceLanguage::ESSL) => GLSL,
        Some(SourceLanguage::HLSL | SourceLanguage::Slang) => HLSL,
        Some(SourceLanguage::WGSL) => WGSL,
        Some(SourceLanguage::Rust) => RUST,
        _ => SPIRV,
    };
    match storage {
        Storage::Workgroup => barriers.workgroup,
        Storage::Buffer => barriers.buffer,
        Storage::Image => barriers.image,
    }
}

//! The scope and memory-semantics operands of every instruction.

use super::prelude::*;

type Semantics = MemorySemantics;

const ACQUIRES: Semantics = MemorySemantics(Semantics::Acquire.0 | Semantics::AcquireRelease.0);
const RELEASES: Semantics = MemorySemantics(Semantics::Release.0 | Semantics::AcquireRelease.0);
const ORDERS: u32 = ACQUIRES.0 | RELEASES.0 | Semantics::SequentiallyConsistent.0;
const VULKAN_STORAGE: u32 = Semantics::UniformMemory.0
    | Semantics::WorkgroupMemory.0
    | Semantics::ImageMemory.0
    | Semantics::OutputMemory.0;
const WITH_WORKGROUPS: &[ExecutionModel] =
    list!(ExecutionModel: GLCompute TessellationControl TaskNV MeshNV TaskEXT MeshEXT);
const RAY_STAGES: &[ExecutionModel] = list!(ExecutionModel: RayGenerationKHR IntersectionKHR AnyHitKHR ClosestHitKHR MissKHR CallableKHR);

pub(super) fn instruction(cx: &Cx<'_>) -> Result<()> {
    if cx.op.class() == Some(Class::Debug) || cx.op.is_type() {
        return cx.no_rule();
    }
    let kinds = cx.kinds(cx.id);
    if !kinds.contains(&OperandKind::IdScope) {
        // With any other kind of operand, the next instruction of this opcode may have a scope.
        let is_plain = |operand: &OperandInfo| is!(operand.kind, OperandKind: IdResultType | IdResult | IdRef | LiteralInteger);
        let never_has_scope = cx
            .op
            .info()
            .is_some_and(|info| info.operands.iter().rev().all(is_plain));
        return if never_has_scope {
            cx.no_rule()
        } else {
            Ok(())
        };
    }
    // Semantics follow their memory scope, and an exchange's `Unequal` follows its `Equal`.
    let mut memory = None;
    let mut equal = None;
    for NamedId { word, name, id } in cx.named_ids() {
        if kinds[word] == OperandKind::IdScope {
            let Some(scope) = scope(cx, word, id)? else {
                continue;
            };
            match name {
                "Execution" | "UniformId" => _ = cx.run(|cx| execution_scope(cx, scope)),
                "Scope" | "Visibility" => {}
                _ => {
                    memory = Some(scope);
                    cx.run(|cx| memory_scope(cx, scope));
                }
            }
        } else if kinds[word] == OperandKind::IdMemorySemantics {
            let Some(own) = value(cx, word, id)?.map(MemorySemantics) else {
                continue;
            };
            cx.run(|cx| semantics(cx, own, memory));
            if name == "Unequal" {
                cx.run(|cx| unequal(cx, own, equal.unwrap_or(own)));
            }
            equal = Some(own);
        }
    }
    Ok(())
}

/// The value of a scope or of semantics, if it is known.
fn value(cx: &Cx<'_>, word: usize, id: Id) -> Result<Option<u32>> {
    let ty = cx.type_at(word, id).must_be(INT32)?;
    let value = cx.constant_u32(id);
    if value.is_none() && cx.has(Capability::Shader) {
        let may_specialise =
            cx.has_any(list!(Capability: CooperativeMatrixNV CooperativeMatrixKHR));
        let fits = may_specialise && cx.op_of(id).is_constant();
        ensure!(
            fits,
            "constant-operand",
            "in a shader, {} must be an OpConstant",
            ty.subject()
        );
    }
    Ok(value)
}

fn scope(cx: &Cx<'_>, word: usize, id: Id) -> Result<Option<Scope>> {
    match value(cx, word, id)?.map(Scope) {
        Some(scope) if scope.info().is_none() => {
            bail!("scope", "{id} is {scope}, which is no scope")
        }
        scope => Ok(scope),
    }
}

fn execution_scope(cx: &Cx<'_>, scope: Scope) -> Result<()> {
    let is_group =
        cx.op.class() == Some(Class::NonUniform) || cx.op == Op::GroupNonUniformRotateKHR;
    let is_near = is!(scope, Scope: Workgroup | Subgroup);
    if cx.is_vulkan() && scope != Scope::Subgroup {
        let is_barred = is_group && cx.options.env.api_version > Version::new(1, 0);
        ensure!(
            !is_barred,
            "scope" / "None-04642",
            "in Vulkan, {} works on a Subgroup, not on {scope}",
            cx.op
        );
        let is_split = is!(cx.op, Op: ControlBarrierArriveEXT | ControlBarrierWaitEXT);
        let vuid = if is_split {
            "OpControlBarrierArriveEXT-13553"
        } else {
            "None-04636"
        };
        ensure!(
            is_near,
            "scope" / vuid,
            "in Vulkan, the execution scope must be Workgroup or Subgroup, not {scope}"
        );
        let vuid = if cx.op == Op::ControlBarrier {
            "OpControlBarrier-04682"
        } else {
            "None-04637"
        };
        cx.only_in(WITH_WORKGROUPS, "the execution scope Workgroup")
            .vuid(vuid)?;
    }
    let fits =
        !is_group || scope == Scope::Subgroup || (is_near && cx.op == Op::GroupNonUniformRotateKHR);
    ensure!(
        fits,
        "scope",
        "{} works on a Subgroup, not on {scope}",
        cx.op
    );
    Ok(())
}

fn memory_scope(cx: &Cx<'_>, scope: Scope) -> Result<()> {
    match scope {
        Scope::QueueFamily => cx.needs(&[Capability::VulkanMemoryModel], "the scope QueueFamily"),
        Scope::Device if cx.has(Capability::VulkanMemoryModel) => cx.needs(
            &[Capability::VulkanMemoryModelDeviceScope],
            "in the Vulkan memory model, the scope Device",
        ),
        _ if !cx.is_vulkan() => Ok(()),
        Scope::CrossDevice => bail!(
            "scope" / "None-04638",
            "Vulkan does not have the memory scope {scope}"
        ),
        Scope::Subgroup if cx.options.env.api_version == Version::new(1, 0) => cx
            .needs(
                list!(Capability: SubgroupVoteKHR SubgroupBallotKHR GroupNonUniform),
                "the memory scope Subgroup",
            )
            .vuid("SubgroupVoteKHR-07951"),
        Scope::ShaderCallKHR => cx
            .only_in(RAY_STAGES, "the memory scope ShaderCallKHR")
            .vuid("None-04640"),
        Scope::Workgroup => {
            cx.only_in(WITH_WORKGROUPS, "the memory scope Workgroup")
                .vuid("None-07321")?;
            let is_barred = |entry: &EntryPoint| {
                entry.model == ExecutionModel::TessellationControl
                    && cx.memory == MemoryModel::GLSL450
            };
            cx.never_from(
                "has the memory scope Workgroup, which needs the Vulkan memory model in tessellation",
                is_barred,
            )
            .vuid("ExecutionModel-07320")
        }
        _ => Ok(()),
    }
}

/// Vulkan's rules for semantics and scopes come with its memory model, whatever the client API.
pub(super) fn has_vulkan_rules(cx: &Cx<'_>) -> bool {
    cx.is_vulkan() || cx.memory == MemoryModel::Vulkan
}

fn semantics(cx: &Cx<'_>, own: Semantics, scope: Option<Scope>) -> Result<()> {
    // glslang names atomic counters in every `memoryBarrier()`, whether or not the module can have
    // any.
    for bit in OperandKind::MemorySemantics
        .enumerants_in(own.0 & !Semantics::AtomicCounterMemory.0)
        .flatten()
    {
        if !bit.availability.capabilities.is_empty() {
            cx.needs(bit.availability.capabilities, bit.name)?;
        }
    }
    let order = own.0 & ORDERS;
    let has_storage = own.0 & VULKAN_STORAGE != 0;
    let exceeds = |op: Op, allowed: Semantics| cx.op == op && order & !allowed.0 != 0;
    let forbid = |is_so: bool, vuid: &'static str, fault: &str| {
        ensure!(
            !is_so,
            "memory-semantics" / vuid,
            "in {}, the semantics {own} {fault}",
            cx.op
        );
        Ok(())
    };
    let forbid_in_vulkan =
        |is_so: bool, vuid, fault| forbid(is_so && has_vulkan_rules(cx), vuid, fault);

    forbid(
        order.count_ones() > 1,
        "MemorySemantics-10865",
        "have more than one memory order",
    )?;
    forbid_in_vulkan(
        own.contains(Semantics::SequentiallyConsistent),
        "MemorySemantics-10866",
        "are sequentially consistent, which Vulkan lacks",
    )?;
    forbid(
        is!(cx.op, Op: AtomicStore | AtomicFlagClear) && own.intersects(ACQUIRES),
        "MemorySemantics-10867",
        "acquire, which a store cannot",
    )?;
    forbid(
        cx.op == Op::AtomicLoad && own.intersects(RELEASES),
        "MemorySemantics-10868",
        "release, which a load cannot",
    )?;
    forbid_in_vulkan(
        exceeds(Op::ControlBarrierArriveEXT, Semantics::Release),
        "MemorySemantics-13556",
        "do more than release",
    )?;
    forbid_in_vulkan(
        exceeds(Op::ControlBarrierWaitEXT, Semantics::Acquire),
        "MemorySemantics-13557",
        "do more than acquire",
    )?;
    forbid_in_vulkan(
        cx.op == Op::MemoryBarrier && order == 0,
        "MemorySemantics-10869",
        "have no memory order",
    )?;
    forbid(
        cx.is_vulkan() && scope == Some(Scope::Invocation) && order != 0,
        "None-04641",
        "must be relaxed at the scope Invocation",
    )?;
    forbid_in_vulkan(
        order != 0 && !has_storage,
        "MemorySemantics-10870",
        "have a memory order but no storage of Vulkan's",
    )?;
    forbid_in_vulkan(
        order == 0 && has_storage,
        "MemorySemantics-10871",
        "name storage but no memory order",
    )?;
    forbid(
        own.contains(Semantics::MakeAvailable) && !own.intersects(RELEASES),
        "MemorySemantics-10872",
        "make available but do not release",
    )?;
    forbid(
        own.contains(Semantics::MakeVisible) && !own.intersects(ACQUIRES),
        "MemorySemantics-10873",
        "make visible but do not acquire",
    )?;
    forbid(
        own.contains(Semantics::Volatile) && cx.op.class() != Some(Class::Atomic),
        "MemorySemantics-13551",
        "are volatile, which a barrier cannot be",
    )
}

/// A failed exchange only reads, and does no more than a successful one.
fn unequal(cx: &Cx<'_>, own: Semantics, equal: Semantics) -> Result<()> {
    ensure!(
        !own.intersects(RELEASES),
        "memory-semantics" / "UnequalMemorySemantics-10875",
        "the semantics of failure, {own}, cannot release"
    );
    let extra = MemorySemantics(own.0 & !equal.0);
    let is_stronger = extra.contains(Semantics::SequentiallyConsistent)
        || own.contains(Semantics::Acquire) && equal.0 & ORDERS == 0;
    let (vuid, fault) = if is_stronger && has_vulkan_rules(cx) {
        ("UnequalMemorySemantics-10876", "have a stronger order than")
    } else if extra.0 & VULKAN_STORAGE != 0 && has_vulkan_rules(cx) {
        ("UnequalMemorySemantics-10877", "name storage beyond")
    } else if extra.contains(Semantics::MakeVisible) {
        ("UnequalMemorySemantics-10878", "make visible unlike")
    } else if own.contains(Semantics::Volatile) != equal.contains(Semantics::Volatile) {
        ("UnequalMemorySemantics-10879", "differ in Volatile from")
    } else {
        return Ok(());
    };
    bail!(
        "memory-semantics" / vuid,
        "the semantics of failure, {own}, cannot {fault} those of success, {equal}"
    )
}

//! Instructions of the geometry, mesh and ray-tracing stages.

use super::prelude::*;

type M = ExecutionModel;

const TRACING: &[M] = &[M::RayGenerationKHR, M::ClosestHitKHR, M::MissKHR];

/// The execution models that may reach an instruction; none if any may.
#[inline]
fn models_of(op: Op) -> &'static [M] {
    match op {
        Op::EmitVertex | Op::EndPrimitive | Op::EmitStreamVertex | Op::EndStreamPrimitive => {
            &[M::Geometry]
        }
        Op::SetMeshOutputsEXT => &[M::MeshEXT],
        Op::EmitMeshTasksEXT => &[M::TaskEXT],
        Op::TraceRayKHR | Op::TraceRayMotionNV => TRACING,
        Op::ExecuteCallableKHR => &[
            M::RayGenerationKHR,
            M::ClosestHitKHR,
            M::MissKHR,
            M::CallableKHR,
        ],
        Op::ReportIntersectionKHR => &[M::IntersectionKHR],
        Op::IgnoreIntersectionKHR
        | Op::TerminateRayKHR
        | Op::IgnoreIntersectionNV
        | Op::TerminateRayNV => &[M::AnyHitKHR],
        // Hit objects and reordering lie among other extensions' opcodes.
        Op(5249..=5439) if op.name().contains("Reorder") => &[M::RayGenerationKHR],
        Op(5249..=5439) if op.name().starts_with("OpHitObject") => TRACING,
        _ => &[],
    }
}

pub(super) fn instruction(cx: &Cx<'_>) -> Result<()> {
    match cx.op {
        Op::RayQueryInitializeKHR => return ray_flags(cx),
        Op::Load if cx.has(Capability::MeshShadingEXT) => return mesh_read(cx, cx.view()),
        _ => {}
    }
    let models = models_of(cx.op);
    if models.is_empty() {
        return cx.no_rule();
    }
    cx.only_in(models, cx.op)?;
    for (_, name, id) in cx
        .named_ids()
        .filter(|operand| matches!(operand.1, "Payload" | "Callable Data"))
    {
        let is_variable = cx.declared(id).is_some() || !cx.type_of(id).is(POINTER);
        ensure!(
            is_variable,
            "ray-operand",
            "`{name}` must be a variable, but {id} is an {}",
            cx.op_of(id)
        );
    }
    if cx.op == Op::SetMeshOutputsEXT {
        mesh_outputs(cx, cx.view())
    } else {
        ray_flags(cx)
    }
}

fn ray_flags(cx: &Cx<'_>) -> Result<()> {
    let flags = cx
        .operand("Ray Flags")
        .or_else(|| cx.operand("RayFlags"))
        .and_then(|id| cx.constant_u32(id));
    match flags
        .is_some_and(|flags| RayFlags(flags).contains(RayFlags::ForceOpacityMicromap2StateKHR))
    {
        true => cx.needs(
            &[Capability::RayTracingOpacityMicromapKHR],
            RayFlags::ForceOpacityMicromap2StateKHR,
        ),
        false => Ok(()),
    }
}

/// Constant counts are within what the execution modes allow.
fn mesh_outputs(cx: &Cx<'_>, inst: view::SetMeshOutputsEXT) -> Result<()> {
    let counts = [
        (inst.vertex_count, ExecutionMode::OutputVertices),
        (inst.primitive_count, ExecutionMode::OutputPrimitivesEXT),
    ];
    for (entry, (id, mode)) in cx
        .entries()
        .flat_map(|entry| counts.map(|count| (entry, count)))
    {
        if let Some(count) = cx.constant_u32(id)
            && let Some(&[most]) = entry.mode(mode)
        {
            ensure!(
                count <= most,
                "mesh-outputs",
                "{} is {count}, but {mode} of {:?} is {most}",
                cx.label(id),
                entry.name
            );
        }
    }
    Ok(())
}

fn mesh_read(cx: &Cx<'_>, load: view::Load<'_>) -> Result<()> {
    if cx.type_of(load.pointer).class() != Some(StorageClass::Output) {
        return Ok(());
    }
    cx.never_from("reads an output, which a mesh shader cannot", |entry| {
        entry.model == M::MeshEXT
    })
    .vuid("MeshEXT-07107")
}

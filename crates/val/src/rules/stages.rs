//! Instructions of the geometry, mesh and ray-tracing stages.

use super::prelude::*;

const TRACING: &[ExecutionModel] = &[
    ExecutionModel::RayGenerationKHR,
    ExecutionModel::ClosestHitKHR,
    ExecutionModel::MissKHR,
];

/// The execution models that may reach an instruction; none if any may.
#[inline]
fn models_of(op: Op) -> &'static [ExecutionModel] {
    match op {
        Op::EmitVertex | Op::EndPrimitive | Op::EmitStreamVertex | Op::EndStreamPrimitive => {
            &[ExecutionModel::Geometry]
        }
        Op::SetMeshOutputsEXT => &[ExecutionModel::MeshEXT],
        Op::EmitMeshTasksEXT => &[ExecutionModel::TaskEXT],
        Op::TraceRayKHR | Op::TraceRayMotionNV => TRACING,
        Op::ExecuteCallableKHR => &[
            ExecutionModel::RayGenerationKHR,
            ExecutionModel::ClosestHitKHR,
            ExecutionModel::MissKHR,
            ExecutionModel::CallableKHR,
        ],
        Op::ReportIntersectionKHR => &[ExecutionModel::IntersectionKHR],
        Op::IgnoreIntersectionKHR
        | Op::TerminateRayKHR
        | Op::IgnoreIntersectionNV
        | Op::TerminateRayNV => &[ExecutionModel::AnyHitKHR],
        // Hit objects and reordering lie among other extensions' opcodes.
        Op(5249..=5439) if op.name().contains("Reorder") => &[ExecutionModel::RayGenerationKHR],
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
    for NamedId { name, id, .. } in cx.named_ids() {
        if !matches!(name, "Payload" | "Callable Data") {
            continue;
        }
        let is_variable = cx.variable(id).is_some() || !cx.type_of(id).is(POINTER);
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
    let needs_micromaps = RayFlags::ForceOpacityMicromap2StateKHR;
    if flags.is_some_and(|flags| RayFlags(flags).contains(needs_micromaps)) {
        cx.needs(&[Capability::RayTracingOpacityMicromapKHR], needs_micromaps)?;
    }
    Ok(())
}

/// Constant counts are within what the execution modes allow.
fn mesh_outputs(cx: &Cx<'_>, inst: view::SetMeshOutputsEXT) -> Result<()> {
    let counts = [
        (inst.vertex_count, ExecutionMode::OutputVertices),
        (inst.primitive_count, ExecutionMode::OutputPrimitivesEXT),
    ];
    for (entry, (id, mode)) in cx
        .entry_points()
        .flat_map(|entry| counts.map(|count| (entry, count)))
    {
        if let Some(count) = cx.constant_u32(id)
            && let Some(&[most]) = entry.mode(mode)
        {
            ensure!(
                count <= most,
                "mesh-outputs",
                "{} is {count}, but {mode} of {:?} is {most}",
                cx.describe_operand(id),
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
        entry.model == ExecutionModel::MeshEXT
    })
    .vuid("MeshEXT-07107")
}

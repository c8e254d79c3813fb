//! Takes out the instructions that a stage may not have, which code shared between stages leaves on paths never taken.

use rustc_hash::FxHashSet;
use spirula_binary::{Id, Result, view};
use spirula_ir::{Constant, Section};
use spirula_spec::{Class, ExecutionMode, ExecutionModel, Op, Version};

use crate::context::Context;

/// Makes zero what needs derivatives, and removes control barriers, where only stages without them can get.
pub(crate) fn replace_invalid_opcodes(cx: &mut Context<'_>) -> Result<()> {
    use ExecutionModel as M;
    // The functions that any entry point reaches, and those that one with derivatives or with barriers does.
    let [mut reached, mut deriving, mut waiting]: [FxHashSet<Id>; 3] = Default::default();
    for entry in cx.views::<view::EntryPoint>(Section::EntryPoints) {
        let model = entry.execution_model;
        let used = cx.globals_used_by(entry.entry_point);
        let has_quads = cx
            .views::<view::ExecutionMode>(Section::ExecutionModes)
            .any(|it| {
                it.entry_point == entry.entry_point
                    && matches!(
                        it.mode.value,
                        ExecutionMode::DerivativeGroupQuadsKHR
                            | ExecutionMode::DerivativeGroupLinearKHR
                    )
            });
        if model == M::Fragment || has_quads {
            deriving.extend(used.iter().copied());
        }
        let has_workgroups = matches!(model, M::TessellationControl | M::GLCompute | M::Kernel)
            || matches!(model, M::TaskNV | M::MeshNV | M::TaskEXT | M::MeshEXT);
        if has_workgroups || cx.version() >= Version::new(1, 3) {
            waiting.extend(used.iter().copied());
        }
        reached.extend(used.iter().copied());
    }
    for function in cx.defined_functions() {
        let id = cx.id(function);
        for inst in cx
            .body(function)
            .filter(|_| reached.contains(&id))
            .collect::<Vec<_>>()
        {
            match (cx.op(inst), cx.inst(inst).result_type()) {
                (Op::ControlBarrier, _) if !waiting.contains(&id) => cx.remove(inst),
                (op, Some(ty)) if needs_derivatives(op) && !deriving.contains(&id) => {
                    let zero = cx.constant(ty, &Constant::Null)?;
                    cx.substitute(inst, zero)?;
                }
                _ => {}
            }
        }
    }
    Ok(())
}

fn needs_derivatives(op: Op) -> bool {
    op.class() == Some(Class::Derivative)
        || op == Op::ImageQueryLod
        || op.name().ends_with("ImplicitLod")
}

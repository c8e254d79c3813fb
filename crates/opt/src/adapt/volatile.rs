//! Makes the built-ins volatile that may change while an invocation runs, where Vulkan demands that
//! they are.
//!
//! Under the Vulkan memory model that is said on each load, and under the others on the variable.

use rustc_hash::FxHashSet;
use spirula_binary::{Id, Result};
use spirula_ir::InstId;
use spirula_spec::{
    BuiltIn, Decoration, ExecutionModel, MemoryAccess, MemoryModel, Op, OperandKind, Version,
};

use super::memory_model::MaskEditor;
use crate::context::Context;
use crate::memory::changes_when_rescheduled;

/// The ray-tracing stages whose invocations may move at a call.
const RESCHEDULED_MODELS: [ExecutionModel; 5] = [
    ExecutionModel::RayGenerationKHR,
    ExecutionModel::ClosestHitKHR,
    ExecutionModel::MissKHR,
    ExecutionModel::IntersectionKHR,
    ExecutionModel::CallableKHR,
];

pub(crate) fn spread_volatile(cx: &mut Context<'_>) -> Result<()> {
    let in_rescheduled = cx.globals_used_in(|model| RESCHEDULED_MODELS.contains(&model));
    let in_intersection = cx.globals_used_in(|model| model == ExecutionModel::IntersectionKHR);
    let in_fragment = cx.globals_used_in(|model| model == ExecutionModel::Fragment);
    let has_vulkan_model = cx
        .memory_model()
        .is_some_and(|model| model.memory_model == MemoryModel::Vulkan);
    for variable in cx.global_variables() {
        let id = cx.id(variable);
        let affected = match cx.built_in(id) {
            Some(BuiltIn::HelperInvocation) if cx.version() >= Version::new(1, 6) => &in_fragment,
            Some(BuiltIn::RayTmaxKHR) => &in_intersection,
            Some(built_in) if changes_when_rescheduled(built_in) => &in_rescheduled,
            _ => continue,
        };
        if !affected.contains(&id) {
            continue;
        }
        if has_vulkan_model {
            make_loads_volatile(cx, variable, affected)?;
        } else {
            cx.decorate(id, Decoration::Volatile)?;
        }
    }
    cx.reread_globals();
    Ok(())
}

/// Marks the loads from `variable` in the functions whose ids are among `affected`.
fn make_loads_volatile(
    cx: &mut Context<'_>,
    variable: InstId,
    affected: &FxHashSet<Id>,
) -> Result<()> {
    for function in cx.defined_functions() {
        if !affected.contains(&cx.id(function)) {
            continue;
        }
        for load in cx.find_in_body(function, Op::Load) {
            let source = cx
                .first_operand(load)
                .and_then(|pointer| cx.base_variable(pointer));
            if source == Some(variable) {
                let mut editor = MaskEditor::new(cx, load, OperandKind::MemoryAccess);
                editor.set(MemoryAccess::Volatile.0);
                editor.write(cx)?;
            }
        }
    }
    Ok(())
}

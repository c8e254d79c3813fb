//! Takes out the instructions that a stage may not have, which code shared between stages leaves on
//! paths that are never taken.

use rustc_hash::FxHashSet;
use spirula_binary::{Id, Result, view};
use spirula_ir::{Constant, InstId, Section};
use spirula_spec::{Class, ExecutionMode, ExecutionModel, Op, Version};

use crate::context::Context;

/// Makes zero what needs derivatives, and removes control barriers, in the functions that only
/// stages without them use.
pub(crate) fn replace_invalid_opcodes(cx: &mut Context<'_>) -> Result<()> {
    let mut in_use = FxHashSet::default();
    let mut may_derive = FxHashSet::default();
    let mut may_have_barriers = FxHashSet::default();
    for entry in cx.entry_points() {
        let used = cx.globals_used_by(entry.entry_point);
        if entry.execution_model == ExecutionModel::Fragment
            || has_derivative_groups(cx, entry.entry_point)
        {
            may_derive.extend(used.iter().copied());
        }
        // From SPIR-V 1.3 every stage may have a barrier for its subgroup.
        if has_workgroups(entry.execution_model) || cx.version() >= Version::new(1, 3) {
            may_have_barriers.extend(used.iter().copied());
        }
        in_use.extend(used);
    }
    for function in cx.defined_functions() {
        let id = cx.id(function);
        if !in_use.contains(&id) {
            continue;
        }
        let body: Vec<InstId> = cx.body(function).collect();
        for inst in body {
            let op = cx.op(inst);
            if op == Op::ControlBarrier && !may_have_barriers.contains(&id) {
                cx.remove(inst);
            } else if needs_derivatives(op)
                && !may_derive.contains(&id)
                && let Some(ty) = cx.inst(inst).result_type()
            {
                let zero = cx.constant(ty, &Constant::Null)?;
                cx.substitute(inst, zero)?;
            }
        }
    }
    Ok(())
}

fn has_derivative_groups(cx: &Context<'_>, function: Id) -> bool {
    cx.views::<view::ExecutionMode>(Section::ExecutionModes)
        .any(|declared| {
            declared.entry_point == function
                && matches!(
                    declared.mode.value,
                    ExecutionMode::DerivativeGroupQuadsKHR
                        | ExecutionMode::DerivativeGroupLinearKHR
                )
        })
}

fn has_workgroups(model: ExecutionModel) -> bool {
    matches!(
        model,
        ExecutionModel::TessellationControl
            | ExecutionModel::GLCompute
            | ExecutionModel::Kernel
            | ExecutionModel::TaskNV
            | ExecutionModel::MeshNV
            | ExecutionModel::TaskEXT
            | ExecutionModel::MeshEXT
    )
}

fn needs_derivatives(op: Op) -> bool {
    op.class() == Some(Class::Derivative)
        || op == Op::ImageQueryLod
        || op.name().ends_with("ImplicitLod")
}

impl Context<'_> {
    /// The functions and global variables that the entry points of some stages use.
    pub(super) fn globals_used_in(
        &self,
        is_wanted: impl Fn(ExecutionModel) -> bool,
    ) -> FxHashSet<Id> {
        self.entry_points()
            .filter(|entry| is_wanted(entry.execution_model))
            .flat_map(|entry| self.globals_used_by(entry.entry_point))
            .collect()
    }
}

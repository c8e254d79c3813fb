//! The interfaces of entry points: editing them, and taking out what is not used.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::{Id, Result, TypeId, view};
use spirula_ir::{InstId, Section, Type};
use spirula_spec::{Decoration, ExecutionModel, Op, StorageClass};

use crate::context::Context;

/// Takes out of each entry point's interface the variables that its functions do not use.
pub(crate) fn remove_unused_interface(cx: &mut Context<'_>) -> Result<()> {
    if cx.options.preserve_interface {
        return Ok(());
    }
    let used_by: FxHashMap<Id, FxHashSet<Id>> = cx
        .entry_points()
        .map(|entry| (entry.entry_point, cx.globals_used_by(entry.entry_point)))
        .collect();
    cx.retain_interface(|_, function, variable| used_by[&function].contains(&variable))
}

/// Shortens the input arrays of vertex and fragment shaders to the last element that is read.
pub(crate) fn shorten_input_arrays(cx: &mut Context<'_>) -> Result<()> {
    // In the other stages an input's outer array is over vertices.
    let has_plain_inputs = cx.entry_points().all(|entry| {
        matches!(
            entry.execution_model,
            ExecutionModel::Vertex | ExecutionModel::Fragment
        )
    });
    if !has_plain_inputs {
        return Ok(());
    }
    for variable in cx.global_variables() {
        let id = cx.id(variable);
        let is_user_input = cx.storage_class(id) == Some(StorageClass::Input)
            && cx.has_decoration(id, Decoration::Location)
            && !cx.has_decoration(id, Decoration::PerVertexKHR);
        if is_user_input
            && let Some(ty) = cx.pointee_of(id)
            && let Type::Array { element, .. } = cx.ty(ty)
            && let Some(used_length) = used_length(cx, id, ty)
            && cx.part_count(ty).is_some_and(|length| used_length < length)
        {
            cx.make_array_variable(variable, StorageClass::Input, element, used_length)?;
        }
    }
    Ok(())
}

/// The least length, of at least 1, that covers every access to an array variable, if all are by
/// constant indexes.
fn used_length(cx: &Context<'_>, variable: Id, ty: TypeId) -> Option<u32> {
    let mut length = 1;
    for used in cx.semantic_users(variable) {
        if cx.op(used.inst) != Op::EntryPoint {
            let index = cx.view::<view::AccessChain>(used.inst)?.indexes.next()?;
            length = length.max(cx.constant_index(ty, index)? + 1);
        }
    }
    Some(length)
}

impl Context<'_> {
    pub fn entry_points(&self) -> impl Iterator<Item = view::EntryPoint<'_>> {
        self.views(Section::EntryPoints)
    }

    /// The functions and the global variables that a function uses, itself or through others. It is
    /// among them.
    pub fn globals_used_by(&self, function: Id) -> FxHashSet<Id> {
        let mut used = FxHashSet::from_iter([function]);
        let mut pending: Vec<InstId> = self.def(function).into_iter().collect();
        while let Some(global) = pending.pop() {
            let operands = self
                .subtree(global)
                .filter(|&inst| !self.is_debug(inst))
                .flat_map(|inst| self.operands(inst));
            for id in operands {
                if matches!(
                    self.op_of(id),
                    Op::Function | Op::Variable | Op::UntypedVariableKHR
                ) && !self.is_local(id)
                    && used.insert(id)
                {
                    pending.extend(self.def(id));
                }
            }
        }
        used
    }

    /// Keeps in each interface the variables for which `keep` holds. It is given the entry point's
    /// function, and then the variable.
    pub fn retain_interface(&mut self, keep: impl Fn(&Self, Id, Id) -> bool) -> Result<()> {
        self.edit_interfaces(|cx, function, variables| {
            variables.retain(|&variable| keep(cx, function, variable));
        })
    }

    /// Lets `edit` change each interface. It is given the entry point's function, and then the
    /// variables.
    pub fn edit_interfaces(&mut self, edit: impl Fn(&Self, Id, &mut Vec<Id>)) -> Result<()> {
        for inst in self.find_in_section(Section::EntryPoints, Op::EntryPoint) {
            let Some(entry) = self.view::<view::EntryPoint>(inst) else {
                continue;
            };
            let mut variables: Vec<Id> = entry.interface.clone().collect();
            edit(self, entry.entry_point, &mut variables);
            if !entry.interface.eq(variables.iter().copied()) {
                let name = entry.name.words().to_vec();
                let operands = (entry.execution_model, entry.entry_point, name, variables);
                self.rewrite(inst, Op::EntryPoint, operands)?;
            }
        }
        Ok(())
    }
}

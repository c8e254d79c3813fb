//! Where descriptors are bound, and moving them to other sets and bindings.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::{Diagnostic, Id, Result, TypeId, view};
use spirula_ir::{InstId, Section};
use spirula_spec::{Decoration, Op};

use crate::context::Context;
use crate::module::flatten_decorations;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct BindingPoint {
    pub set: u32,
    pub binding: u32,
}

impl Context<'_> {
    pub(super) fn binding_point(&self, variable: InstId) -> Option<BindingPoint> {
        let value = |decoration| self.decoration_value(self.id(variable), decoration);
        Some(BindingPoint {
            set: value(Decoration::DescriptorSet).unwrap_or(0),
            binding: value(Decoration::Binding)?,
        })
    }

    /// The type of a variable that has a binding.
    pub(super) fn descriptor_type(&self, variable: InstId) -> Option<TypeId> {
        let id = self.id(variable);
        self.pointee_of(id)
            .filter(|_| self.has_decoration(id, Decoration::Binding))
    }

    /// Whether a variable is a descriptor, or an array of them, of a type with this opcode.
    pub(super) fn is_descriptor_of(&self, variable: InstId, type_op: Op) -> bool {
        self.descriptor_type(variable)
            .is_some_and(|ty| self.type_op(self.innermost_element(ty)) == type_op)
    }

    /// Gives a variable that has no binding this one.
    pub(super) fn add_binding(&mut self, variable: Id, binding: u32) -> Result<()> {
        let operands = (variable, Decoration::Binding, binding);
        self.append(Section::Annotations, Op::Decorate, operands)?;
        Ok(())
    }

    /// The error for a `user` that keeps a descriptor from being reshaped: "cannot `verb` it, since
    /// `why`".
    pub(super) fn descriptor_error(
        &self,
        verb: &str,
        variable: InstId,
        user: InstId,
        why: &str,
    ) -> Diagnostic {
        let message = format!("cannot {verb} {}, since {why}", self.id(variable));
        let declaration = self.inst(variable).location().label("declared here");
        self.inst(user).error("descriptor", message).at(declaration)
    }
}

pub(crate) fn switch_descriptor_set(cx: &mut Context<'_>, from: u32, to: u32) -> Result<()> {
    for inst in cx.find_in_section(Section::Annotations, Op::Decorate) {
        if let Some(view::Decorate { target, decoration }) = cx.view(inst)
            && decoration.value == Decoration::DescriptorSet
            && decoration.parameters == [from]
        {
            cx.rewrite(inst, Op::Decorate, (target, Decoration::DescriptorSet, to))?;
        }
    }
    Ok(())
}

/// Raises bindings, in their order and by as little as will do, until no entry point or export uses
/// two variables at one. Of an image and a sampler, the sampler moves.
pub(crate) fn resolve_binding_conflicts(cx: &mut Context<'_>) -> Result<()> {
    flatten_decorations(cx)?;
    let entry_points = cx.entry_points().map(|entry| entry.entry_point);
    let exports = cx
        .functions()
        .map(|function| cx.id(function))
        .filter(|&id| cx.has_decoration(id, Decoration::LinkageAttributes));
    let mut users: Vec<DescriptorUser> = entry_points
        .chain(exports)
        .map(|function| DescriptorUser {
            globals: cx.globals_used_by(function),
            next_free: FxHashMap::default(),
        })
        .collect();

    let mut descriptors: Vec<(InstId, BindingPoint)> = cx
        .global_variables()
        .into_iter()
        .filter_map(|variable| Some((variable, cx.binding_point(variable)?)))
        .collect();
    descriptors
        .sort_by_key(|&(variable, point)| (point, cx.is_descriptor_of(variable, Op::TypeSampler)));
    for (variable, point) in descriptors {
        let id = cx.id(variable);
        let binding = users
            .iter()
            .filter(|user| user.globals.contains(&id))
            .filter_map(|user| user.next_free.get(&point.set).copied())
            .fold(point.binding.into(), u64::max);
        for user in users.iter_mut().filter(|user| user.globals.contains(&id)) {
            user.next_free.insert(point.set, binding + 1);
        }
        let binding = u32::try_from(binding).map_err(|_| {
            Diagnostic::error("limit", "a binding would not fit in 32 bits")
                .at(cx.inst(variable).location())
        })?;
        if binding != point.binding {
            cx.undecorate(id, |decoration| decoration == Decoration::Binding);
            cx.add_binding(id, binding)?;
        }
    }
    Ok(())
}

/// An entry point or an exported function.
struct DescriptorUser {
    globals: FxHashSet<Id>,
    /// For each set, the binding above those that its variables have been given so far.
    next_free: FxHashMap<u32, u64>,
}

//! Moves descriptors to other sets and bindings.

use rustc_hash::FxHashMap;
use spirula_binary::{Diagnostic, Result, view};
use spirula_ir::{InstId, Place, Section};
use spirula_spec::{Decoration, Op};

use crate::context::Context;

pub(crate) fn switch_descriptor_set(cx: &mut Context<'_>, from: u32, to: u32) -> Result<()> {
    for inst in cx.section(Section::Annotations).collect::<Vec<_>>() {
        if let Some(view::Decorate { target, decoration }) = cx.view(inst)
            && (decoration.value, decoration.parameters) == (Decoration::DescriptorSet, &[from])
        {
            cx.replace(inst, Op::Decorate, &(target, Decoration::DescriptorSet, to))?;
        }
    }
    Ok(())
}

/// Raises bindings, in their order and by as little as will do, until no entry point or export uses two variables at one.
pub(crate) fn resolve_binding_conflicts(cx: &mut Context<'_>) -> Result<()> {
    if cx
        .section(Section::Annotations)
        .any(|inst| cx.op(inst) == Op::DecorationGroup)
    {
        crate::module::flatten_decorations(cx)?;
    }
    let entries = cx
        .views::<view::EntryPoint>(Section::EntryPoints)
        .map(|entry| entry.entry_point);
    let exports = cx
        .functions()
        .map(|it| cx.id(it))
        .filter(|&id| cx.has_decoration(id, Decoration::LinkageAttributes));
    let used = entries
        .chain(exports)
        .map(|function| cx.globals_used_by(function))
        .collect::<Vec<_>>();
    let describe = |variable| {
        let is_sampler =
            cx.type_op(cx.innermost_element(cx.descriptor_type(variable)?)) == Op::TypeSampler;
        cx.slot(variable).map(|slot| (slot, is_sampler, variable))
    };
    let mut descriptors = cx
        .global_variables()
        .into_iter()
        .filter_map(describe)
        .collect::<Vec<_>>();
    descriptors.sort_by_key(|&(slot, is_sampler, _)| (slot, is_sampler));
    // For an entry point and a set, the binding above those that it has been given.
    let mut free = FxHashMap::<(usize, u32), u64>::default();
    for ((set, old), _, variable) in descriptors {
        let id = cx.id(variable);
        let entries = || {
            (0..used.len())
                .filter(|&entry| used[entry].contains(&id))
                .map(|entry| (entry, set))
        };
        let new = entries()
            .filter_map(|key| free.get(&key).copied())
            .fold(old.into(), u64::max);
        free.extend(entries().map(|key| (key, new + 1)));
        if new != u64::from(old) {
            let error = || Diagnostic::error("limit", "a binding would not fit in 32 bits");
            let new = u32::try_from(new).map_err(|_| error().at(cx.inst(variable).location()))?;
            cx.undecorate(id, |decoration| decoration == Decoration::Binding);
            cx.insert(
                Place::Section(Section::Annotations),
                Op::Decorate,
                &(id, Decoration::Binding, new),
            )?;
        }
    }
    Ok(())
}

impl Context<'_> {
    /// A variable's set and binding.
    pub(super) fn slot(&self, variable: InstId) -> Option<(u32, u32)> {
        let value = |decoration| self.decoration_value(self.id(variable), decoration);
        Some((
            value(Decoration::DescriptorSet).unwrap_or(0),
            value(Decoration::Binding)?,
        ))
    }
}

//! Removes what a driver does not need: debug information, and what is there for reflection and for
//! other tools.

use spirula_binary::Result;
use spirula_ir::{InstId, Section};
use spirula_spec::{Decoration, ExtSet, Op};

use crate::context::Context;

/// Removes names, source text, lines and the debug-information sets.
pub(crate) fn strip_debug(cx: &mut Context<'_>) -> Result<()> {
    remove_sets(cx, ExtSet::is_debug_info);
    let is_debug = |&inst: &InstId| match cx.op(inst) {
        Op::Line | Op::NoLine => true,
        Op::String => false,
        op => matches!(
            Section::of(op),
            Some(Section::Sources | Section::Names | Section::Processes)
        ),
    };
    let debug: Vec<InstId> = cx.all_insts().filter(is_debug).collect();
    cx.remove_all(debug);
    // Only strings are left here. One that is still used may be the format of a `printf`.
    cx.remove_from(Section::Sources, |cx, string| {
        cx.users(cx.id(string)).next().is_none()
    });
    Ok(())
}

/// Removes the non-semantic sets, and the decorations that keep HLSL's semantics, types and counter
/// buffers.
pub(crate) fn strip_non_semantic(cx: &mut Context<'_>) -> Result<()> {
    remove_sets(cx, ExtSet::is_non_semantic);
    cx.remove_from(Section::Annotations, |cx, inst| {
        matches!(
            cx.stated_decoration(inst),
            Some(Decoration::UserSemantic | Decoration::CounterBuffer | Decoration::UserTypeGOOGLE)
        )
    });
    let has_string = |inst| matches!(cx.op(inst), Op::DecorateString | Op::MemberDecorateString);
    if !cx.section(Section::Annotations).any(has_string) {
        cx.remove_extension("SPV_GOOGLE_decorate_string");
    }
    cx.remove_extension("SPV_GOOGLE_hlsl_functionality1");
    cx.remove_extension("SPV_GOOGLE_user_type");
    Ok(())
}

/// Removes the imports for which `is_unwanted` holds, their instructions, and the non-semantic
/// instructions that refer to those.
fn remove_sets(cx: &mut Context<'_>, is_unwanted: fn(ExtSet) -> bool) {
    let mut pending = imports_of(cx, is_unwanted);
    while let Some(inst) = pending.pop() {
        if !cx.is_removed(inst) {
            cx.remove(inst);
            let users = cx.users(cx.id(inst)).map(|used| used.inst);
            pending.extend(users.filter(|&user| cx.op(user).is_ext_inst()));
        }
    }
    if imports_of(cx, ExtSet::is_non_semantic).is_empty() {
        cx.remove_extension("SPV_KHR_non_semantic_info");
        cx.remove_extension("SPV_KHR_relaxed_extended_instruction");
    }
}

fn imports_of(cx: &Context<'_>, is_wanted: fn(ExtSet) -> bool) -> Vec<InstId> {
    cx.section(Section::Imports)
        .filter(|&import| cx.ext_set(cx.id(import)).is_some_and(is_wanted))
        .collect()
}

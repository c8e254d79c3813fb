//! Removes what a driver does not need: debug information, and what is there for reflection and for other tools.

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
    cx.all_insts()
        .filter(is_debug)
        .collect::<Vec<_>>()
        .into_iter()
        .for_each(|inst| cx.remove(inst));
    // What is left may be the format of a `printf`.
    let unused = cx
        .section(Section::Sources)
        .filter(|&inst| cx.users(cx.id(inst)).next().is_none());
    Vec::from_iter(unused)
        .into_iter()
        .for_each(|inst| cx.remove(inst));
    Ok(())
}

/// Removes the non-semantic sets, and the decorations that keep HLSL's semantics, types and counter buffers.
pub(crate) fn strip_non_semantic(cx: &mut Context<'_>) -> Result<()> {
    remove_sets(cx, ExtSet::is_non_semantic);
    let reflects = |&inst: &InstId| {
        let position = match cx.op(inst) {
            Op::DecorateId | Op::DecorateString | Op::Decorate => 1,
            Op::MemberDecorateString | Op::MemberDecorate => 2,
            _ => return false,
        };
        let decoration = Decoration(cx.inst(inst).arguments()[position]);
        matches!(
            decoration,
            Decoration::UserSemantic | Decoration::CounterBuffer | Decoration::UserTypeGOOGLE
        )
    };
    cx.section(Section::Annotations)
        .filter(reflects)
        .collect::<Vec<_>>()
        .into_iter()
        .for_each(|inst| cx.remove(inst));
    let has_strings = |inst| matches!(cx.op(inst), Op::DecorateString | Op::MemberDecorateString);
    if !cx.section(Section::Annotations).any(has_strings) {
        cx.remove_extension("SPV_GOOGLE_decorate_string");
    }
    ["SPV_GOOGLE_hlsl_functionality1", "SPV_GOOGLE_user_type"]
        .into_iter()
        .for_each(|name| cx.remove_extension(name));
    Ok(())
}

/// Removes the imports that `unwanted` accepts, their instructions, and the non-semantic ones that refer to those.
fn remove_sets(cx: &mut Context<'_>, unwanted: fn(ExtSet) -> bool) {
    let is_set = |cx: &Context<'_>, inst, test: fn(ExtSet) -> bool| {
        cx.ext_set(cx.id(inst)).is_some_and(test)
    };
    let mut pending = cx
        .section(Section::Imports)
        .filter(|&inst| is_set(cx, inst, unwanted))
        .collect::<Vec<_>>();
    while let Some(inst) = pending.pop() {
        if !cx.is_removed(inst) {
            cx.remove(inst);
            pending.extend(
                cx.users(cx.id(inst))
                    .map(|used| used.inst)
                    .filter(|&user| cx.op(user).is_ext_inst()),
            );
        }
    }
    if !cx
        .section(Section::Imports)
        .any(|inst| is_set(cx, inst, ExtSet::is_non_semantic))
    {
        cx.remove_extension("SPV_KHR_non_semantic_info");
        cx.remove_extension("SPV_KHR_relaxed_extended_instruction");
    }
}

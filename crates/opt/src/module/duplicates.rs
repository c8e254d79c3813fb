//! Merges declarations that have the same operands and the same decorations. The first of each
//! stays.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::{Id, Result, view};
use spirula_ir::{InstId, Module, Section};
use spirula_spec::{Class, Decoration, Op};

use crate::context::{Context, is_continuation};

/// Merges equal capabilities, extensions, imports, types, constants and decorations.
pub(crate) fn remove_duplicates(cx: &mut Context<'_>) -> Result<()> {
    merge_equal(cx, Section::Imports, |_, _| true);
    merge_equal(cx, Section::Globals, |cx, inst| {
        is_mergeable_type(cx, inst) || is_mergeable_constant(cx, inst)
    });
    simplify_logical_copies(cx)?;
    for section in [
        Section::Capabilities,
        Section::Extensions,
        Section::Annotations,
    ] {
        let mut seen = FxHashSet::default();
        let repeats: Vec<InstId> = cx
            .section(section)
            .filter(|&inst| !seen.insert(cx.inst(inst).words()))
            .collect();
        cx.remove_all(repeats);
    }
    Ok(())
}

pub(crate) fn unify_constants(cx: &mut Context<'_>) -> Result<()> {
    merge_equal(cx, Section::Globals, is_mergeable_constant);
    Ok(())
}

/// Makes each `OpCopyLogical` between two types that have become one a plain copy, since a logical
/// copy needs different types.
pub(crate) fn simplify_logical_copies(module: &mut Module) -> Result<()> {
    let copies: Vec<InstId> = module
        .insts()
        .filter(|&inst| module.op(inst) == Op::CopyLogical)
        .collect();
    for inst in copies {
        if let Some(copy) = module.inst(inst).view::<view::CopyLogical>()
            && module.type_of(copy.operand) == Some(copy.result_type)
        {
            let operands = (copy.result_type, copy.result, copy.operand);
            module.replace(inst, Op::CopyObject, &operands)?;
        }
    }
    Ok(())
}

/// A pointer that is declared ahead is left out. It is part of a cycle, which comparing one
/// declaration at a time cannot see into.
fn is_mergeable_type(cx: &Context<'_>, inst: InstId) -> bool {
    cx.op(inst).is_type()
        && !cx
            .uses(cx.id(inst))
            .any(|used| cx.op(used.inst) == Op::TypeForwardPointer)
}

/// Whether an instruction is a constant that another with the same operands always equals.
fn is_mergeable_constant(cx: &Context<'_>, inst: InstId) -> bool {
    let op = cx.op(inst);
    let can_be_set = matches!(
        op,
        Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse
    );
    op.class() == Some(Class::ConstantCreation)
        && !can_be_set
        && !cx.has_decoration(cx.id(inst), Decoration::BuiltIn)
}

/// Replaces each candidate in a section by an earlier one that is equal to it.
fn merge_equal(
    cx: &mut Context<'_>,
    section: Section,
    is_candidate: impl Fn(&Context<'_>, InstId) -> bool,
) {
    let mut first_with_key: FxHashMap<Vec<u32>, Id> = FxHashMap::default();
    let declarations: Vec<InstId> = cx.section(section).collect();
    for inst in declarations {
        let Some(id) = cx.result(inst) else { continue };
        let is_continued = cx
            .next(inst)
            .is_some_and(|next| is_continuation(cx.op(next)));
        if is_continued || !is_candidate(cx, inst) {
            continue;
        }
        let first = *first_with_key
            .entry(declaration_key(cx, inst))
            .or_insert(id);
        if first != id {
            cx.replace_uses(id, first);
            cx.remove(inst);
        }
    }
}

/// A declaration's words without its result, followed by its decorations.
fn declaration_key(cx: &Context<'_>, inst: InstId) -> Vec<u32> {
    let declaration = cx.inst(inst);
    let result_type = declaration.result_type().map_or(0, |ty| ty.get());
    let mut key = vec![declaration.words()[0], result_type];
    key.extend(declaration.arguments());
    for stated in cx.decoration_keys(cx.id(inst)) {
        key.extend([stated.member.unwrap_or(u32::MAX), stated.decoration.0]);
        key.extend(stated.parameters);
    }
    key
}

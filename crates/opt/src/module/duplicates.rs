//! Says each thing once: merges equal declarations, and spells out decoration groups.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::{Id, Result, view};
use spirula_ir::{InstId, Place, Section};
use spirula_spec::{Class, Decoration, Op};

use crate::context::Context;

/// Merges equal capabilities, extensions, imports, types and decorations.
pub(crate) fn remove_duplicates(cx: &mut Context<'_>) -> Result<()> {
    merge_equal(cx, Section::Imports, &|_, _| true);
    // A pointer that is declared ahead is part of a cycle, which comparing one declaration at a time cannot see into.
    let is_forward = |cx: &Context<'_>, inst| {
        cx.uses(cx.id(inst))
            .any(|used| cx.op(used.inst) == Op::TypeForwardPointer)
    };
    merge_equal(cx, Section::Globals, &|cx, inst| {
        (cx.op(inst).is_type() && !is_forward(cx, inst)) || is_constant(cx, inst)
    });
    // A copy between two types that have become one is a plain copy.
    let is_plain = |&inst: &InstId| {
        cx.view::<view::CopyLogical>(inst)
            .is_some_and(|it| cx.type_of(it.operand) == Some(it.result_type))
    };
    for copy in cx.insts().filter(is_plain).collect::<Vec<_>>() {
        let operands = cx.inst(copy).words()[1..].to_vec();
        cx.replace(copy, Op::CopyObject, &operands)?;
    }
    for section in [
        Section::Capabilities,
        Section::Extensions,
        Section::Annotations,
    ] {
        let mut seen = FxHashSet::default();
        let repeated = cx
            .section(section)
            .filter(|&inst| !seen.insert(cx.inst(inst).words()))
            .collect::<Vec<_>>();
        repeated.into_iter().for_each(|inst| cx.remove(inst));
    }
    Ok(())
}

pub(crate) fn unify_constants(cx: &mut Context<'_>) -> Result<()> {
    merge_equal(cx, Section::Globals, &is_constant);
    Ok(())
}

/// Whether an instruction is a constant that another with the same operands always equals.
fn is_constant(cx: &Context<'_>, inst: InstId) -> bool {
    let op = cx.op(inst);
    let is_settable = matches!(
        op,
        Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse
    );
    op.class() == Some(Class::ConstantCreation)
        && !is_settable
        && !cx.has_decoration(cx.id(inst), Decoration::BuiltIn)
}

/// Replaces each candidate by an earlier one with the same operands and decorations.
fn merge_equal(
    cx: &mut Context<'_>,
    section: Section,
    is_candidate: &dyn Fn(&Context<'_>, InstId) -> bool,
) {
    let mut firsts = FxHashMap::<Vec<u32>, Id>::default();
    for inst in cx.section(section).collect::<Vec<_>>() {
        let is_continued = cx
            .next(inst)
            .is_some_and(|next| cx.op(next).name().ends_with("ContinuedINTEL"));
        let declared = cx.inst(inst);
        let Some(id) = declared
            .result()
            .filter(|_| !is_continued && is_candidate(cx, inst))
        else {
            continue;
        };
        let mut decorations = cx
            .decorations(id)
            .map(|it| (it.member, it.decoration, it.parameters))
            .collect::<Vec<_>>();
        decorations.sort();
        decorations.dedup();
        let mut key = vec![
            declared.words()[0],
            declared.result_type().map_or(0, |ty| ty.get()),
        ];
        key.extend(declared.arguments());
        for (member, decoration, parameters) in decorations {
            key.extend(
                [member.unwrap_or(u32::MAX), decoration.0]
                    .iter()
                    .chain(parameters),
            );
        }
        let first = *firsts.entry(key).or_insert(id);
        if first != id {
            cx.replace_uses(id, first);
            cx.remove(inst);
        }
    }
}

/// Replaces decoration groups by the decorations that they give.
pub(crate) fn flatten_decorations(cx: &mut Context<'_>) -> Result<()> {
    let with_op = |cx: &Context<'_>, op| {
        cx.section(Section::Annotations)
            .filter(|&inst| cx.op(inst) == op)
            .collect::<Vec<_>>()
    };
    // Two groups may give the same decoration, which an id may not be given twice.
    let mut seen = FxHashSet::from_iter(
        cx.section(Section::Annotations)
            .map(|inst| (cx.op(inst), cx.inst(inst).arguments().to_vec())),
    );
    for (applying, words) in [(Op::GroupDecorate, 1), (Op::GroupMemberDecorate, 2)] {
        for inst in with_op(cx, applying) {
            let arguments = cx.inst(inst).arguments().to_vec();
            let stated = Id::new(arguments[0])
                .into_iter()
                .flat_map(|group| cx.decorations(group));
            let stated = Vec::from_iter(
                stated.map(|one| (cx.op(one.inst), cx.inst(one.inst).arguments()[1..].to_vec())),
            );
            for (target, (op, rest)) in arguments[1..]
                .chunks(words)
                .flat_map(|it| stated.iter().map(move |one| (it, one)))
            {
                let op = match (applying, *op) {
                    (Op::GroupMemberDecorate, Op::Decorate) => Op::MemberDecorate,
                    (Op::GroupMemberDecorate, Op::DecorateString) => Op::MemberDecorateString,
                    (Op::GroupMemberDecorate, Op::DecorateId) => Op::MemberDecorateIdEXT,
                    (_, op) => op,
                };
                if seen.insert((op, [target, rest].concat())) {
                    cx.insert(Place::Before(inst), op, &(target, rest))?;
                }
            }
            cx.remove(inst);
        }
    }
    with_op(cx, Op::DecorationGroup)
        .into_iter()
        .for_each(|group| cx.remove(group));
    Ok(())
}

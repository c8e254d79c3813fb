//! Replaces decoration groups by the decorations that they give.
//!
//! A pass that changes a decoration of one id runs this first, since a group would share the change
//! with others.

use rustc_hash::FxHashSet;
use spirula_binary::{Id, Result};
use spirula_ir::{InstId, Place, Section};
use spirula_spec::Op;

use crate::context::Context;

/// A decorating instruction, apart from the module.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Annotation {
    op: Op,
    /// The target, and then the rest.
    operands: Vec<u32>,
}

impl Annotation {
    fn of(cx: &Context<'_>, inst: InstId) -> Self {
        Self {
            op: cx.op(inst),
            operands: cx.inst(inst).arguments().to_vec(),
        }
    }

    /// The same decoration for `target`, which is an id, or a struct and its member.
    fn for_target(&self, target: &[u32]) -> Self {
        let is_for_member = target.len() == 2;
        let op = match self.op {
            Op::Decorate if is_for_member => Op::MemberDecorate,
            Op::DecorateString if is_for_member => Op::MemberDecorateString,
            Op::DecorateId if is_for_member => Op::MemberDecorateIdEXT,
            op => op,
        };
        Self {
            op,
            operands: [target, &self.operands[1..]].concat(),
        }
    }
}

pub(crate) fn flatten_decorations(cx: &mut Context<'_>) -> Result<()> {
    let is_group = |cx: &Context<'_>, inst| cx.op(inst) == Op::DecorationGroup;
    if !cx
        .section(Section::Annotations)
        .any(|inst| is_group(cx, inst))
    {
        return Ok(());
    }
    // Two groups may give the same decoration, which an id may not be given twice.
    let mut present: FxHashSet<Annotation> = cx
        .section(Section::Annotations)
        .map(|inst| Annotation::of(cx, inst))
        .collect();
    for (op, words_per_target) in [(Op::GroupDecorate, 1), (Op::GroupMemberDecorate, 2)] {
        for inst in cx.find_in_section(Section::Annotations, op) {
            let operands = cx.inst(inst).arguments().to_vec();
            let Some(group) = Id::new(operands[0]) else {
                continue;
            };
            let of_group: Vec<Annotation> = cx
                .decorations(group)
                .map(|stated| Annotation::of(cx, stated.inst))
                .collect();
            for target in operands[1..].chunks(words_per_target) {
                for annotation in of_group.iter().map(|shared| shared.for_target(target)) {
                    if present.insert(annotation.clone()) {
                        cx.insert(Place::Before(inst), annotation.op, &annotation.operands)?;
                    }
                }
            }
            cx.remove(inst);
        }
    }
    cx.remove_from(Section::Annotations, is_group);
    Ok(())
}

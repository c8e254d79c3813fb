//! The form of each annotation instruction, whatever its target is.

use super::prelude::*;

pub(super) fn instruction(cx: &Cx<'_>) -> Result<()> {
    let is_group = |id: Id| cx.op_of(id) == Op::DecorationGroup;
    match cx.op {
        Op::Decorate | Op::DecorateId | Op::DecorateString => stated(cx),
        Op::MemberDecorate | Op::MemberDecorateString | Op::MemberDecorateIdEXT => stated(cx),
        Op::DecorationGroup => {
            let group = cx.view::<view::DecorationGroup>().result;
            let takes_group = |inst: InstId| {
                is!(cx.op(inst), Op: Name | Decorate | DecorateId | DecorateString | GroupDecorate | GroupMemberDecorate)
                    || cx
                        .ext_inst(cx.inst(inst))
                        .is_some_and(|ext| ext.set.is_non_semantic())
            };
            let stray = cx.uses(group).find(|used| !takes_group(used.inst));
            stray.map_or(Ok(()), |used| {
                Err(error!(
                    "decoration-group",
                    "the group {group} cannot be an operand of {}",
                    cx.op(used.inst)
                ))
                .related(cx.inst(used.inst), "used here")
            })
        }
        Op::GroupDecorate => {
            let view::GroupDecorate {
                decoration_group: group,
                targets,
            } = cx.view();
            ensure!(
                is_group(group),
                "decoration-group",
                "{group} is not a decoration group"
            );
            let mut seen = FxHashSet::default();
            for target in targets {
                ensure!(
                    !is_group(target),
                    "decoration-group",
                    "a group cannot be applied to the group {target}"
                );
                ensure!(
                    seen.insert(target),
                    "decoration-group",
                    "{target} is a target twice"
                );
            }
            Ok(())
        }
        Op::GroupMemberDecorate => {
            let view::GroupMemberDecorate {
                decoration_group: group,
                mut targets,
            } = cx.view();
            ensure!(
                is_group(group),
                "decoration-group",
                "{group} is not a decoration group"
            );
            targets.try_for_each(|(target, member)| member_exists(cx, target, member))
        }
        _ => cx.no_rule(),
    }
}

fn member_exists(cx: &Cx<'_>, target: Id, member: u32) -> Result<()> {
    let count = cx
        .the_type(target.as_type())
        .must_view::<view::TypeStruct<'_>>()?
        .member_types
        .words()
        .len();
    ensure!(
        (member as usize) < count,
        "member-index",
        "{target} has {count} members, and so no member {member}"
    );
    Ok(())
}

/// A decoration is stated by the right instruction, with parameters that the client API allows.
fn stated(cx: &Cx<'_>) -> Result<()> {
    let Some(applied) = cx.stated(cx.id) else {
        return Ok(());
    };
    let Some(target) = cx.ids().next() else {
        return Ok(());
    };
    let decoration = applied.decoration;
    applied
        .member
        .map_or(Ok(()), |member| member_exists(cx, target, member))?;
    let takes_ids = decoration.info().is_some_and(|info| {
        info.parameters
            .iter()
            .any(|parameter| parameter.kind.is_id_use())
    });
    let gives_ids = is!(cx.op, Op: DecorateId | MemberDecorateIdEXT);
    let parameters = if takes_ids {
        "ids as parameters"
    } else {
        "no id as a parameter"
    };
    ensure!(
        takes_ids == gives_ids,
        "decoration-form",
        "{decoration} has {parameters}, so {} cannot state it",
        cx.op
    );
    if cx.op == Op::MemberDecorateIdEXT {
        ensure!(
            decoration == Decoration::OffsetIdEXT,
            "decoration-form",
            "{} is only for OffsetIdEXT",
            cx.op
        );
    }
    if gives_ids {
        ensure!(
            cx.op_of(target) != Op::DecorationGroup,
            "decoration-group",
            "{} cannot decorate a group",
            cx.op
        );
        if let Some(late) = cx.ids().skip(1).find(|&id| cx.def(id) >= cx.def(target)) {
            bail!(
                "decoration-form",
                "{late}, a parameter of {decoration}, must be defined before its target {target}"
            );
        }
    }
    let value = applied.parameters.first().copied().unwrap_or(0);
    match decoration {
        Decoration::FPFastMathMode => fast_math(FPFastMathMode(value))?,
        Decoration::ArrayStrideIdEXT | Decoration::OffsetIdEXT => {
            cx.ids().skip(1).try_for_each(|id| {
                cx.type_of(id).must_be(INT32)?;
                let zero_stride =
                    decoration == Decoration::ArrayStrideIdEXT && cx.constant_bits(id) == Some(0);
                ensure!(
                    !zero_stride,
                    "block-layout",
                    "an array's stride cannot be 0"
                );
                cx.must_be_constant(id)
            })?
        }
        Decoration::GLSLShared | Decoration::GLSLPacked if cx.is_vulkan() => {
            bail!(
                "decoration-environment" / "GLSLShared-04669",
                "Vulkan does not allow {decoration}"
            )
        }
        Decoration::FPRoundingMode
            if cx.is_vulkan() && !is!(FPRoundingMode(value), FPRoundingMode: RTE | RTZ) =>
        {
            bail!(
                "decoration-environment" / "FPRoundingMode-04675",
                "Vulkan rounds only by RTE or RTZ"
            )
        }
        Decoration::Coherent | Decoration::Volatile if cx.memory == MemoryModel::Vulkan => {
            return Err(error!(
                "decoration-environment",
                "the Vulkan memory model does not allow {decoration}"
            )
            .help("state it on each access, with memory operands or memory semantics"));
        }
        _ => {}
    }
    Ok(())
}

/// The flags that `AllowTransform` builds on.
pub(super) fn fast_math(mode: FPFastMathMode) -> Result<()> {
    let needed = FPFastMathMode::AllowContract | FPFastMathMode::AllowReassoc;
    let holds = !mode.contains(FPFastMathMode::AllowTransform) || mode.contains(needed);
    ensure!(
        holds,
        "fast-math",
        "AllowTransform needs AllowContract and AllowReassoc, but the flags are {mode}"
    );
    Ok(())
}

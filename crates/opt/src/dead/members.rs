//! Removes the members of structs that no access chain leads to.
//!
//! Only a struct that is never used whole can lose members: there is no value of its type, and
//! nothing outside the module relies on its shape. In a buffer the other members keep their
//! offsets.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::{Id, Result, TypeId, view};
use spirula_ir::{InstId, Section, Type, Use};
use spirula_spec::{Decoration, Op, StorageClass};

use crate::context::Context;
use crate::memory::is_simple_chain;
use crate::word;

/// An operand that picks a member of a struct.
struct MemberUse {
    operand: Use,
    ty: TypeId,
    member: u32,
}

pub(crate) fn remove_dead_members(cx: &mut Context<'_>) -> Result<()> {
    let used_whole = types_used_whole(cx);
    let mut structs: Vec<TypeId> = cx
        .views::<view::TypeStruct>(Section::Globals)
        .map(|declared| declared.result)
        .collect();
    structs.retain(|ty| !used_whole.contains(ty));
    let member_uses = member_uses(cx);
    let kept_members = kept_members(cx, &structs, &member_uses);

    for MemberUse {
        operand,
        ty,
        member,
    } in member_uses
    {
        let Some(new_member) = kept_members
            .get(&ty)
            .and_then(|kept| new_index(kept, member))
        else {
            continue;
        };
        if new_member == member {
            continue;
        }
        if cx.op(operand.inst) == Op::ArrayLength {
            set_literal(cx, operand.inst, operand.word, new_member)?;
        } else {
            let index = cx.uint(new_member)?;
            cx.set_use(operand, index);
        }
    }
    for ty in structs {
        if let Some(kept) = kept_members.get(&ty) {
            shrink_struct(cx, ty, kept)?;
        }
    }
    Ok(())
}

/// For each of `structs` that loses a member, the ones that it keeps, in ascending order.
fn kept_members(
    cx: &Context<'_>,
    structs: &[TypeId],
    member_uses: &[MemberUse],
) -> FxHashMap<TypeId, Vec<u32>> {
    let mut kept: FxHashMap<TypeId, Vec<u32>> =
        structs.iter().map(|&ty| (ty, Vec::new())).collect();
    for used in member_uses {
        if let Some(members) = kept.get_mut(&used.ty) {
            members.push(used.member);
        }
    }
    kept.retain(|&ty, members| {
        // A block may not be empty.
        if members.is_empty() {
            members.push(0);
        }
        members.sort_unstable();
        members.dedup();
        cx.part_count(ty)
            .is_some_and(|count| members.len() < count as usize)
    });
    kept
}

fn new_index(kept: &[u32], member: u32) -> Option<u32> {
    kept.binary_search(&member).ok().map(|index| index as u32)
}

/// Leaves only the `kept` members in a struct's declaration, its names and its decorations.
fn shrink_struct(cx: &mut Context<'_>, ty: TypeId, kept: &[u32]) -> Result<()> {
    for inst in cx.annotations(ty.id()).to_vec() {
        if cx.op(inst).name().starts_with("OpMember") {
            match new_index(kept, cx.inst(inst).words()[word::ANNOTATED_MEMBER]) {
                Some(member) => set_literal(cx, inst, word::ANNOTATED_MEMBER, member)?,
                None => cx.remove(inst),
            }
        }
    }
    let member_types: Vec<TypeId> = kept
        .iter()
        .filter_map(|&member| cx.part_type(ty, member))
        .collect();
    if let Some(declaration) = cx.def(ty.id()) {
        cx.rewrite(declaration, Op::TypeStruct, (ty, member_types))?;
    }
    Ok(())
}

fn set_literal(cx: &mut Context<'_>, inst: InstId, word: usize, value: u32) -> Result<()> {
    let mut words = cx.inst(inst).words().to_vec();
    words[word] = value;
    cx.rewrite(inst, cx.op(inst), &words[1..])
}

fn member_uses(cx: &Context<'_>) -> Vec<MemberUse> {
    let mut uses = Vec::new();
    for inst in cx.insts() {
        if let Some(length) = cx.view::<view::ArrayLength>(inst)
            && let Some(ty) = cx.pointee_of(length.structure)
        {
            let operand = Use {
                inst,
                word: word::ARRAY_LENGTH_MEMBER,
            };
            uses.push(MemberUse {
                operand,
                ty,
                member: length.array_member,
            });
        } else if is_simple_chain(cx.op(inst)) {
            for step in cx.chain_steps(inst) {
                if matches!(cx.ty(step.indexed_type), Type::Struct(_)) {
                    uses.push(MemberUse {
                        operand: Use {
                            inst,
                            word: step.word,
                        },
                        ty: step.indexed_type,
                        member: step.member,
                    });
                }
            }
        }
    }
    uses
}

/// The aggregates that there are values of, or whose shape something outside the module relies on,
/// and their parts.
fn types_used_whole(cx: &Context<'_>) -> FxHashSet<TypeId> {
    let aggregates: Vec<InstId> = cx
        .section(Section::Globals)
        .filter(|&inst| {
            matches!(
                cx.op(inst),
                Op::TypeStruct | Op::TypeArray | Op::TypeRuntimeArray
            )
        })
        .collect();
    let mut used_whole = FxHashSet::default();
    // A type is declared after its parts, so going backwards hands the answer down to them.
    for inst in aggregates.into_iter().rev() {
        let id = cx.id(inst);
        if used_whole.contains(&id.as_type()) || !cx.uses(id).all(|used| allows_shrinking(cx, used))
        {
            used_whole.extend(cx.operands(inst).chain([id]).map(Id::as_type));
        }
    }
    used_whole
}

/// Whether a use of an aggregate type stays right if the type loses members.
fn allows_shrinking(cx: &Context<'_>, used: Use) -> bool {
    match cx.op(used.inst) {
        Op::GroupMemberDecorate => false,
        Op::TypeStruct | Op::TypeArray | Op::TypeRuntimeArray => true,
        Op::TypePointer => cx
            .view(used.inst)
            .is_some_and(|pointer| is_only_indexed_through(cx, pointer)),
        _ => cx.is_annotation_target(used),
    }
}

/// Whether the pointers of a type lead to memory whose shape is the module's to choose, and are
/// only ever indexed further.
fn is_only_indexed_through(cx: &Context<'_>, pointer: view::TypePointer) -> bool {
    let can_reshape = match pointer.storage_class {
        StorageClass::Function | StorageClass::Private | StorageClass::Workgroup => true,
        StorageClass::Uniform | StorageClass::StorageBuffer | StorageClass::PushConstant => {
            let block = cx.innermost_element(pointer.ty);
            cx.member_decoration(block, 0, Decoration::Offset).is_some()
        }
        _ => false,
    };
    can_reshape
        && cx.users(pointer.result.id()).all(|used| {
            let is_uninitialised_variable = cx
                .view::<view::Variable>(used.inst)
                .is_some_and(|variable| variable.initializer.is_none());
            let makes_pointer = is_uninitialised_variable || is_simple_chain(cx.op(used.inst));
            makes_pointer && used.word == word::RESULT_TYPE && is_only_indexed(cx, cx.id(used.inst))
        })
}

fn is_only_indexed(cx: &Context<'_>, pointer: Id) -> bool {
    let mut users = cx.semantic_users(pointer).map(|used| cx.op(used.inst));
    users.all(|op| is_simple_chain(op) || matches!(op, Op::ArrayLength | Op::EntryPoint))
        && !cx.has_decoration(pointer, Decoration::LinkageAttributes)
}

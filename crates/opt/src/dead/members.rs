//! Removes the members of structs, and the last elements of input arrays, that no access chain leads to.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::{Id, Result, TypeId, view};
use spirula_ir::{InstId, Section, Type, Use};
use spirula_spec::{Decoration, ExecutionModel, Op, StorageClass};

use crate::context::Context;
use crate::memory::{BASE_WORD, TYPE_WORD};

/// The word of `OpArrayLength` that has the member.
const MEMBER_WORD: usize = 4;

/// Shrinks the structs that are only ever reached through access chains. In a buffer the other members keep their
/// offsets.
pub(crate) fn remove_dead_members(cx: &mut Context<'_>) -> Result<()> {
    let whole = types_used_whole(cx);
    let structs = cx
        .views::<view::TypeStruct>(Section::Globals)
        .map(|it| it.result)
        .filter(|it| !whole.contains(it));
    let mut used: FxHashMap<TypeId, Vec<u32>> = structs.map(|ty| (ty, Vec::new())).collect();
    let selections = cx
        .insts()
        .flat_map(|inst| selections(cx, inst))
        .collect::<Vec<_>>();
    for &(_, ty, member) in &selections {
        used.get_mut(&ty)
            .into_iter()
            .for_each(|members| members.push(member));
    }
    let mut kept = FxHashMap::default();
    for (ty, mut members) in used {
        // A block may not be empty.
        members.resize(members.len().max(1), 0);
        members.sort();
        members.dedup();
        if cx.constants.part_count(cx, ty) > Some(members.len() as u32) {
            kept.insert(ty, members);
        }
    }
    let renumbered = |ty: TypeId, member: u32| {
        kept.get(&ty)?
            .binary_search(&member)
            .ok()
            .map(|new| new as u32)
    };
    for (used, ty, member) in selections {
        match renumbered(ty, member).filter(|&new| new != member) {
            Some(new) if cx.op(used.inst) == Op::ArrayLength => set_literal(cx, used, new)?,
            Some(new) => cx.uint(new).map(|index| cx.set_use(used, index))?,
            None => {}
        }
    }
    for (&ty, members) in kept.iter() {
        for inst in cx.annotations(ty.id()).to_vec() {
            if cx.op(inst).name().starts_with("OpMember") {
                match renumbered(ty, cx.inst(inst).arguments()[1]) {
                    Some(new) => set_literal(cx, Use { inst, word: 2 }, new)?,
                    None => cx.remove(inst),
                }
            }
        }
        let members = members
            .iter()
            .filter_map(|&member| cx.part_type(ty, member))
            .collect::<Vec<_>>();
        cx.def(ty.id())
            .into_iter()
            .try_for_each(|def| cx.replace(def, Op::TypeStruct, &(ty, &members)))?;
    }
    Ok(())
}

fn set_literal(cx: &mut Context<'_>, Use { inst, word }: Use, value: u32) -> Result<()> {
    let op = cx.op(inst);
    let mut words = cx.inst(inst).words().to_vec();
    words[word] = value;
    cx.replace(inst, op, &&words[1..])
}

/// The operands by which an instruction picks a member, each with the struct and the member.
fn selections(cx: &Context<'_>, inst: InstId) -> Vec<(Use, TypeId, u32)> {
    let mut found = Vec::new();
    if let Some(length) = cx.view::<view::ArrayLength>(inst) {
        found.extend(cx.pointee_of(length.structure).map(|ty| {
            (
                Use {
                    inst,
                    word: MEMBER_WORD,
                },
                ty,
                length.array_member,
            )
        }));
    } else if matches!(cx.op(inst), Op::AccessChain | Op::InBoundsAccessChain) {
        let mut ty = cx
            .operands(inst)
            .next()
            .and_then(|base| cx.pointee_of(base));
        for (word, index) in cx.used_ids(inst).filter(|&(word, _)| word > BASE_WORD) {
            let Some(whole) = ty else { break };
            let index = cx.constants.bits(index).unwrap_or(0) as u32;
            found.extend(matches!(cx.ty(whole), Type::Struct(_)).then_some((
                Use { inst, word },
                whole,
                index,
            )));
            ty = cx.part_type(whole, index);
        }
    }
    found
}

/// The aggregates that there are values of, or whose shape something outside the module relies on, and their parts.
fn types_used_whole(cx: &Context<'_>) -> FxHashSet<TypeId> {
    let only_indexed = |pointer: Id| {
        let indexes = |used: Use| {
            matches!(
                cx.op(used.inst),
                Op::AccessChain | Op::InBoundsAccessChain | Op::ArrayLength | Op::EntryPoint
            )
        };
        cx.real_users(pointer).all(indexes)
            && !cx.has_decoration(pointer, Decoration::LinkageAttributes)
    };
    let is_narrow_pointer = |pointer: view::TypePointer| {
        let has_layout = cx
            .member_decoration(cx.innermost_element(pointer.ty), 0, Decoration::Offset)
            .is_some();
        let is_own = match pointer.storage_class {
            StorageClass::Function | StorageClass::Private | StorageClass::Workgroup => true,
            StorageClass::Uniform | StorageClass::StorageBuffer | StorageClass::PushConstant => {
                has_layout
            }
            _ => false,
        };
        is_own
            && cx.users(pointer.result.id()).all(|used| {
                let is_plain_variable = cx
                    .view::<view::Variable>(used.inst)
                    .is_some_and(|it| it.initializer.is_none());
                let makes = is_plain_variable
                    || matches!(cx.op(used.inst), Op::AccessChain | Op::InBoundsAccessChain);
                makes && used.word == TYPE_WORD && only_indexed(cx.id(used.inst))
            })
    };
    let is_narrow = |used: Use| match cx.op(used.inst) {
        Op::GroupMemberDecorate => false,
        Op::TypeStruct | Op::TypeArray | Op::TypeRuntimeArray => true,
        _ => cx.is_annotation_target(used) || cx.view(used.inst).is_some_and(is_narrow_pointer),
    };
    let mut whole = FxHashSet::default();
    for inst in cx
        .section(Section::Globals)
        .collect::<Vec<_>>()
        .into_iter()
        .rev()
    {
        if matches!(
            cx.op(inst),
            Op::TypeStruct | Op::TypeArray | Op::TypeRuntimeArray
        ) {
            let id = cx.id(inst);
            if whole.contains(&id.as_type()) || !cx.uses(id).all(is_narrow) {
                whole.extend(cx.operands(inst).chain([id]).map(Id::as_type));
            }
        }
    }
    whole
}

/// Shortens the input arrays of vertex and fragment shaders to the last element that is read.
pub(crate) fn shorten_input_arrays(cx: &mut Context<'_>) -> Result<()> {
    // In the other stages an input's outer array is over vertices.
    let is_flat = |entry: view::EntryPoint<'_>| {
        matches!(
            entry.execution_model,
            ExecutionModel::Vertex | ExecutionModel::Fragment
        )
    };
    if !cx.views(Section::EntryPoints).all(is_flat) {
        return Ok(());
    }
    for variable in cx.global_variables() {
        let id = cx.id(variable);
        let is_own = cx.has_decoration(id, Decoration::Location)
            && !cx.has_decoration(id, Decoration::PerVertexKHR);
        let Some(ty) = cx
            .pointee_of(id)
            .filter(|_| is_own && cx.class_of(id) == Some(StorageClass::Input))
        else {
            continue;
        };
        let Type::Array { element, .. } = cx.ty(ty) else {
            continue;
        };
        let mut users = cx
            .real_users(id)
            .filter(|used| cx.op(used.inst) != Op::EntryPoint);
        let index = |used: Use| {
            cx.constant_index(ty, cx.view::<view::AccessChain>(used.inst)?.indexes.next()?)
        };
        let length = users.try_fold(1, |length: u32, used| Some(length.max(index(used)? + 1)));
        drop(users);
        if let Some(length) =
            length.filter(|&length| Some(length) < cx.constants.part_count(cx, ty))
        {
            crate::adapt::retype(cx, variable, StorageClass::Input, element, length)?;
        }
    }
    Ok(())
}

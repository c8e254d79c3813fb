//! Reshapes aggregates of descriptors: one variable for each element, or one dimension for several.

use std::collections::BTreeMap;

use spirula_binary::{Diagnostic, Id, Result, TypeId, view};
use spirula_ir::{InstId, Place, Section, Type, Use};
use spirula_spec::{Decoration, Op, StorageClass};

use crate::context::Context;
use crate::debug::Forgetter;
use crate::memory::{BASE_WORD, load_parts};

/// How deeply aggregates of descriptors may nest.
const MAX_DEPTH: usize = 32;

/// Which aggregates to split.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Splitting {
    Arrays,
    Structs,
    Both,
}

impl Context<'_> {
    /// The type of a variable that has a binding.
    pub(super) fn descriptor_type(&self, variable: InstId) -> Option<TypeId> {
        self.pointee_of(self.id(variable))
            .filter(|_| self.has_decoration(self.id(variable), Decoration::Binding))
    }

    /// Whether a type is a struct of descriptors, which only HLSL has, and not the contents of a buffer.
    fn holds_descriptors(&self, ty: TypeId) -> bool {
        let is_layout = |it| {
            matches!(
                it,
                Decoration::Block | Decoration::BufferBlock | Decoration::Offset
            )
        };
        matches!(self.ty(ty), Type::Struct(_))
            && !self
                .decorations(ty.id())
                .any(|one| is_layout(one.decoration))
    }

    /// How many bindings the parts of a type before `end` take when they are split.
    fn bindings_before(&self, ty: TypeId, end: u32, depth: usize) -> Option<u32> {
        let taken = |part: TypeId| match self.constants.part_count(self, part) {
            Some(count)
                if self.holds_descriptors(part) || matches!(self.ty(part), Type::Array { .. }) =>
            {
                self.bindings_before(part, count, depth.checked_sub(1)?)
            }
            _ => Some(1),
        };
        match self.ty(ty) {
            Type::Struct(members) => members
                .take(end as usize)
                .try_fold(0u32, |sum, part| sum.checked_add(taken(part)?)),
            _ => taken(self.part_type(ty, 0)?)?.checked_mul(end),
        }
    }

    /// The error for a use that keeps a variable from being reshaped.
    pub(super) fn cannot(
        &self,
        verb: &str,
        variable: InstId,
        user: InstId,
        why: &str,
    ) -> Diagnostic {
        let error = self.inst(user).error(
            "descriptor",
            format!("cannot {verb} {}, since {why}", self.id(variable)),
        );
        error.at(self.inst(variable).location().label("declared here"))
    }
}

/// Gives each element that is used its own variable. Element `i` of binding `b` gets binding `b + i`.
pub(crate) fn split_descriptors(cx: &mut Context<'_>, which: Splitting) -> Result<()> {
    let mut pending = cx.global_variables();
    let mut forgetter = Forgetter::default();
    while let Some(variable) = pending.pop() {
        let Some(ty) = cx
            .descriptor_type(variable)
            .filter(|&ty| cx.constants.part_count(cx, ty).is_some())
        else {
            continue;
        };
        let is_array = matches!(cx.ty(ty), Type::Array { .. });
        if (is_array && which != Splitting::Structs)
            || (cx.holds_descriptors(ty) && which != Splitting::Arrays)
        {
            pending.extend(split(cx, variable, ty, &mut forgetter)?);
        }
    }
    Ok(())
}

fn split(
    cx: &mut Context<'_>,
    variable: InstId,
    ty: TypeId,
    forgetter: &mut Forgetter,
) -> Result<Vec<InstId>> {
    let id = cx.id(variable);
    for load in cx
        .users(id)
        .map(|used| used.inst)
        .filter(|&user| cx.op(user) == Op::Load)
        .collect::<Vec<_>>()
    {
        load_parts(cx, load, f64::INFINITY)?;
    }
    let mut parts = BTreeMap::new();
    for used @ Use { inst, word } in cx.users(id).collect::<Vec<_>>() {
        let indexes = cx.operands(inst).skip(1).collect::<Vec<_>>();
        let index = match (cx.op(inst), word) {
            (Op::AccessChain | Op::InBoundsAccessChain, BASE_WORD) => {
                indexes.first().and_then(|&it| cx.constant_index(ty, it))
            }
            (Op::EntryPoint, _) => continue,
            _ if cx.debug_op(inst).is_some() => {
                forgetter.forget(cx, used, id)?;
                continue;
            }
            _ => return Err(cx.cannot("split", variable, inst, "it is used whole")),
        };
        let (Some(index), Some(typed)) = (index, cx.typed_result(inst)) else {
            let error = cx.cannot(
                "split",
                variable,
                inst,
                "its index is not a constant within its bounds",
            );
            return Err(error
                .help("--replace-desc-array-access-using-var-index makes every index constant"));
        };
        let part = match parts.get(&index) {
            Some(&part) => part,
            None => *parts
                .entry(index)
                .or_insert(add_part(cx, variable, ty, index)?),
        };
        let op = cx.op(inst);
        let part = cx.id(part);
        match &indexes[1..] {
            [] => cx.substitute(inst, part)?,
            rest => cx.replace(inst, op, &(typed, part, rest))?,
        }
    }
    let parts = parts.into_values().collect::<Vec<_>>();
    cx.edit_interfaces(&|cx, _, variables| {
        if let Some(at) = variables.iter().position(|&listed| listed == id) {
            variables.splice(at..=at, parts.iter().map(|&part| cx.id(part)));
        }
    })?;
    cx.remove(variable);
    Ok(parts)
}

fn add_part(cx: &mut Context<'_>, variable: InstId, ty: TypeId, index: u32) -> Result<InstId> {
    let whole = cx.id(variable);
    let first = cx.decoration_value(whole, Decoration::Binding);
    let binding = first
        .zip(cx.bindings_before(ty, index, MAX_DEPTH))
        .and_then(|(first, before)| first.checked_add(before));
    let (Some(binding), Some(class), Some(part)) =
        (binding, cx.class_of(whole), cx.part_type(ty, index))
    else {
        return Err(cx.cannot(
            "split",
            variable,
            variable,
            "its bindings would not fit in 32 bits",
        ));
    };
    let pointer = cx.pointer_type(class, part)?;
    let id = cx.new_id()?;
    let inst = cx.add(
        Place::Section(Section::Globals),
        variable,
        Op::Variable,
        &(pointer, id, class),
    )?;
    cx.copy_decorations(whole, id, |decoration| decoration != Decoration::Binding)?;
    cx.insert(
        Place::Section(Section::Annotations),
        Op::Decorate,
        &(id, Decoration::Binding, binding),
    )?;
    if cx
        .member_decoration(ty, index, Decoration::RelaxedPrecision)
        .is_some()
    {
        cx.decorate(id, Decoration::RelaxedPrecision)?;
    }
    let member = cx
        .member_names(ty)
        .find(|named| named.0 == index)
        .map(|named| format!(".{}", named.1));
    if let Some(name) = cx
        .name(whole)
        .map(|name| name.into_owned() + &member.unwrap_or(format!("[{index}]")))
    {
        cx.insert(
            Place::Section(Section::Names),
            Op::Name,
            &(id, name.as_str()),
        )?;
    }
    Ok(inst)
}

/// Makes an array of arrays of descriptors one array, in row-major order, as Vulkan demands. One that is not indexed
/// in all its dimensions by single access chains is left.
pub(crate) fn flatten_descriptor_arrays(cx: &mut Context<'_>) -> Result<()> {
    for variable in cx.global_variables() {
        let Some(mut element) = cx.descriptor_type(variable) else {
            continue;
        };
        let Some(class) = cx.class_of(cx.id(variable)) else {
            continue;
        };
        let mut lengths = Vec::new();
        let mut total = Some(1u32);
        while let Type::Array { element: inner, .. } = cx.ty(element)
            && lengths.len() < MAX_DEPTH
        {
            let length = cx.constants.part_count(cx, element);
            (element, total) = (
                inner,
                total
                    .zip(length)
                    .and_then(|(total, length)| total.checked_mul(length)),
            );
            lengths.push(length.unwrap_or(0));
        }
        let chains = cx
            .real_users(cx.id(variable))
            .map(|used| used.inst)
            .filter(|&user| cx.op(user) != Op::EntryPoint);
        let chains = chains.collect::<Vec<_>>();
        let is_full = |&chain: &InstId| {
            cx.view::<view::AccessChain>(chain)
                .is_some_and(|it| it.indexes.count() >= lengths.len())
        };
        if let Some(total) = total.filter(|_| lengths.len() > 1 && chains.iter().all(is_full)) {
            retype(cx, variable, class, element, total)?;
            chains
                .into_iter()
                .try_for_each(|chain| flatten_chain(cx, chain, &lengths))?;
        }
    }
    Ok(())
}

/// Makes a variable an array of `length` elements.
pub(crate) fn retype(
    cx: &mut Context<'_>,
    variable: InstId,
    class: StorageClass,
    element: TypeId,
    length: u32,
) -> Result<()> {
    let length = cx.uint(length)?;
    let array = cx.make_type(Op::TypeArray, (element, length))?;
    set_type(cx, variable, class, array)
}

/// Makes a global variable one of type `ty`.
pub(super) fn set_type(
    cx: &mut Context<'_>,
    variable: InstId,
    class: StorageClass,
    ty: TypeId,
) -> Result<()> {
    let pointer = cx.pointer_type(class, ty)?;
    let id = cx.id(variable);
    // The variable goes after its new type, and so does what describes it.
    let described = cx
        .users(id)
        .map(|used| used.inst)
        .filter(|&user| cx.parent(user).is_none() && cx.debug_op(user).is_some());
    let moved = [variable].into_iter().chain(described).collect::<Vec<_>>();
    moved
        .into_iter()
        .for_each(|inst| cx.move_to(inst, Place::Section(Section::Globals)));
    cx.replace(variable, Op::Variable, &(pointer, id, class))
}

fn flatten_chain(cx: &mut Context<'_>, chain: InstId, lengths: &[u32]) -> Result<()> {
    let Some(view::AccessChain {
        result_type,
        result,
        base,
        indexes,
    }) = cx.view(chain)
    else {
        return Ok(());
    };
    let indexes: Vec<Id> = indexes.collect();
    let mut flat = cx.uint(0)?;
    let uint = cx.make_type(Op::TypeInt, [32, 0])?;
    for (&index, &length) in indexes.iter().zip(lengths) {
        if let Some((outer, inner)) = cx.constants.bits(flat).zip(cx.constants.bits(index)) {
            flat = cx.uint(
                (outer as u32)
                    .wrapping_mul(length)
                    .wrapping_add(inner as u32),
            )?;
            continue;
        }
        let is_narrow = cx
            .type_of(index)
            .is_some_and(|ty| matches!(cx.ty(ty), Type::Int { bits: 32, .. }));
        let inner = if is_narrow {
            index
        } else {
            cx.emit(chain, Op::UConvert, uint, index)?
        };
        flat = match (cx.constants.bits(flat), cx.uint(length)?) {
            (Some(0), _) => inner,
            (_, length) => {
                let outer = cx.emit(chain, Op::IMul, uint, (flat, length))?;
                cx.emit(chain, Op::IAdd, uint, (outer, inner))?
            }
        };
    }
    if cx.is_local(flat) {
        indexes
            .iter()
            .try_for_each(|&index| cx.inherit(index, flat, &[Decoration::NonUniform]))?;
    }
    cx.replace(
        chain,
        Op::AccessChain,
        &(result_type, result, base, flat, &indexes[lengths.len()..]),
    )
}

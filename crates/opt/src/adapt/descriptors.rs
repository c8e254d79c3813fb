//! Reshapes aggregates of descriptors: one variable for each element, or one dimension for several.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use spirula_binary::{Id, Result, TypeId, view};
use spirula_ir::{InstId, Place, Section, Type, Use};
use spirula_spec::{Decoration, Op};

use crate::context::Context;
use crate::debug::DebugDropper;
use crate::memory::{is_simple_chain, narrow_load};
use crate::word;

/// How deeply aggregates of descriptors may nest.
const MAX_DEPTH: usize = 32;

/// Which aggregates to split.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Splitting {
    Arrays,
    Structs,
    Both,
}

/// Gives each element that is used its own variable. Element `i` of binding `b` gets binding
/// `b + i`.
pub(crate) fn split_descriptors(cx: &mut Context<'_>, splitting: Splitting) -> Result<()> {
    let mut pending = cx.global_variables();
    let mut dropper = DebugDropper::default();
    while let Some(variable) = pending.pop() {
        let Some(ty) = cx.descriptor_type(variable) else {
            continue;
        };
        let is_wanted = match splitting {
            Splitting::Arrays => cx.is_array(ty),
            Splitting::Structs => is_struct_of_descriptors(cx, ty),
            Splitting::Both => cx.is_array(ty) || is_struct_of_descriptors(cx, ty),
        };
        if is_wanted && cx.part_count(ty).is_some() {
            pending.extend(split_variable(cx, variable, ty, &mut dropper)?);
        }
    }
    Ok(())
}

/// Whether a type is a struct of descriptors, which only HLSL has, and not the contents of a
/// buffer.
fn is_struct_of_descriptors(cx: &Context<'_>, ty: TypeId) -> bool {
    let describes_buffer = |decoration| {
        matches!(
            decoration,
            Decoration::Block | Decoration::BufferBlock | Decoration::Offset
        )
    };
    matches!(cx.ty(ty), Type::Struct(_))
        && !cx
            .decorations(ty.id())
            .any(|stated| describes_buffer(stated.decoration))
}

/// How many bindings a type takes once it is split all the way down.
fn binding_count(cx: &Context<'_>, ty: TypeId, depth: usize) -> Option<u32> {
    match cx.part_count(ty) {
        Some(count) if cx.is_array(ty) || is_struct_of_descriptors(cx, ty) => {
            bindings_before(cx, ty, count, depth.checked_sub(1)?)
        }
        _ => Some(1),
    }
}

/// How many bindings the parts of an aggregate before `index` take.
fn bindings_before(cx: &Context<'_>, ty: TypeId, index: u32, depth: usize) -> Option<u32> {
    let Type::Struct(members) = cx.ty(ty) else {
        return binding_count(cx, cx.part_type(ty, 0)?, depth)?.checked_mul(index);
    };
    members.take(index as usize).try_fold(0u32, |sum, member| {
        sum.checked_add(binding_count(cx, member, depth)?)
    })
}

/// Replaces a variable by those of its parts, and returns them.
fn split_variable(
    cx: &mut Context<'_>,
    variable: InstId,
    ty: TypeId,
    dropper: &mut DebugDropper,
) -> Result<Vec<InstId>> {
    let id = cx.id(variable);
    let users: Vec<InstId> = cx.users(id).map(|used| used.inst).collect();
    for user in users {
        // A load of the whole becomes access chains, however many of its parts are used.
        narrow_load(cx, user, f64::INFINITY)?;
    }

    let mut parts = BTreeMap::new();
    let uses: Vec<Use> = cx.users(id).collect();
    for used in uses {
        let user = used.inst;
        let op = cx.op(user);
        if op == Op::EntryPoint {
            continue;
        }
        if cx.is_debug(user) {
            dropper.drop_use(cx, used, id)?;
            continue;
        }
        if !is_simple_chain(op) || used.word != word::CHAIN_BASE {
            return Err(cx.descriptor_error("split", variable, user, "it is used whole"));
        }
        let indexes: Vec<Id> = cx.operands(user).skip(1).collect();
        let Some(index) = indexes
            .first()
            .and_then(|&index| cx.constant_index(ty, index))
        else {
            let why = "its index is not a constant within its bounds";
            return Err(cx
                .descriptor_error("split", variable, user, why)
                .help("--replace-desc-array-access-using-var-index makes every index constant"));
        };
        let part = match parts.entry(index) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => *entry.insert(add_part(cx, variable, ty, index)?),
        };
        let part = cx.id(part);
        match &indexes[1..] {
            [] => cx.substitute(user, part)?,
            other_indexes => {
                let operands = (
                    cx.inst(user).result_type(),
                    cx.id(user),
                    part,
                    other_indexes,
                );
                cx.rewrite(user, op, operands)?;
            }
        }
    }

    cx.edit_interfaces(|cx, _, variables| {
        if let Some(position) = variables.iter().position(|&listed| listed == id) {
            variables.splice(position..=position, parts.values().map(|&part| cx.id(part)));
        }
    })?;
    cx.remove(variable);
    Ok(parts.into_values().collect())
}

/// Adds the variable for one part of a variable of type `ty`, with its binding, its decorations and
/// a name.
fn add_part(cx: &mut Context<'_>, variable: InstId, ty: TypeId, index: u32) -> Result<InstId> {
    let whole = cx.id(variable);
    let binding = cx.binding_point(variable).and_then(|point| {
        point
            .binding
            .checked_add(bindings_before(cx, ty, index, MAX_DEPTH)?)
    });
    let (Some(binding), Some(class), Some(part_type)) =
        (binding, cx.storage_class(whole), cx.part_type(ty, index))
    else {
        let why = "its bindings would not fit in 32 bits";
        return Err(cx.descriptor_error("split", variable, variable, why));
    };
    let pointer_type = cx.pointer_type(class, part_type)?;
    let part = cx.new_id()?;
    let place = Place::Section(Section::Globals);
    let declaration = cx.add(place, variable, Op::Variable, (pointer_type, part, class))?;
    cx.copy_decorations_if(whole, part, |decoration| decoration != Decoration::Binding)?;
    cx.add_binding(part, binding)?;
    cx.inherit_from_member(ty, index, part, Decoration::RelaxedPrecision)?;
    if let Some(name) = part_name(cx, whole, ty, index) {
        cx.add_name(part, &name)?;
    }
    Ok(declaration)
}

/// The name of a part of a named variable, as in `textures[2]` or `material.albedo`.
fn part_name(cx: &Context<'_>, variable: Id, ty: TypeId, index: u32) -> Option<String> {
    let name = cx.name(variable)?;
    Some(
        match cx.member_names(ty).find(|&(member, _)| member == index) {
            Some((_, member_name)) => format!("{name}.{member_name}"),
            None => format!("{name}[{index}]"),
        },
    )
}

/// An array of arrays, to any depth.
struct Dimensions {
    /// From the outermost.
    lengths: Vec<u32>,
    element: TypeId,
}

impl Dimensions {
    /// The dimensions of a type, if specialisation cannot change any.
    fn of(cx: &Context<'_>, mut ty: TypeId) -> Option<Self> {
        let mut lengths = Vec::new();
        while let Type::Array { element, .. } = cx.ty(ty)
            && lengths.len() < MAX_DEPTH
        {
            lengths.push(cx.part_count(ty)?);
            ty = element;
        }
        Some(Self {
            lengths,
            element: ty,
        })
    }

    fn element_count(&self) -> Option<u32> {
        self.lengths
            .iter()
            .try_fold(1u32, |count, &length| count.checked_mul(length))
    }
}

/// Makes an array of arrays of descriptors one array, in row-major order, as Vulkan demands. One
/// that is not indexed in all its dimensions by single access chains is left.
pub(crate) fn flatten_descriptor_arrays(cx: &mut Context<'_>) -> Result<()> {
    for variable in cx.global_variables() {
        let id = cx.id(variable);
        let Some(dimensions) = cx
            .descriptor_type(variable)
            .and_then(|ty| Dimensions::of(cx, ty))
        else {
            continue;
        };
        let rank = dimensions.lengths.len();
        let users: Vec<InstId> = cx
            .semantic_users(id)
            .map(|used| used.inst)
            .filter(|&user| cx.op(user) != Op::EntryPoint)
            .collect();
        let indexes_every_dimension = |&user: &InstId| {
            cx.view::<view::AccessChain>(user)
                .is_some_and(|chain| chain.indexes.count() >= rank)
        };
        if rank > 1
            && users.iter().all(indexes_every_dimension)
            && let Some(count) = dimensions.element_count()
            && let Some(class) = cx.storage_class(id)
        {
            cx.make_array_variable(variable, class, dimensions.element, count)?;
            for chain in users {
                flatten_chain(cx, chain, &dimensions.lengths)?;
            }
        }
    }
    Ok(())
}

/// Replaces the first indexes of an access chain, one for each of `lengths`, by a single one.
fn flatten_chain(cx: &mut Context<'_>, inst: InstId, lengths: &[u32]) -> Result<()> {
    let Some(chain) = cx.view::<view::AccessChain>(inst) else {
        return Ok(());
    };
    let view::AccessChain {
        result_type,
        result,
        base,
        ..
    } = chain;
    let indexes: Vec<Id> = chain.indexes.collect();
    let mut flat_index = cx.uint(0)?;
    for (&index, &length) in indexes.iter().zip(lengths) {
        flat_index = multiply_add(cx, inst, flat_index, length, index)?;
    }
    if cx.is_local(flat_index) {
        for &index in &indexes {
            cx.inherit(index, flat_index, Decoration::NonUniform)?;
        }
    }
    let other_indexes = &indexes[lengths.len()..];
    let operands = (result_type, result, base, flat_index, other_indexes);
    cx.rewrite(inst, Op::AccessChain, operands)
}

/// `outer * length + inner` in 32 bits, computed in front of the instruction `before` unless it is
/// a constant.
fn multiply_add(
    cx: &mut Context<'_>,
    before: InstId,
    outer: Id,
    length: u32,
    inner: Id,
) -> Result<Id> {
    let outer_bits = cx.constants.bits(outer);
    if let Some(outer) = outer_bits
        && let Some(inner) = cx.constants.bits(inner)
    {
        let scaled = (outer as u32).wrapping_mul(length);
        return cx.uint(scaled.wrapping_add(inner as u32));
    }
    let uint = cx.unsigned_type(32)?;
    let has_32_bits = cx
        .type_of(inner)
        .is_some_and(|ty| matches!(cx.ty(ty), Type::Int { bits: 32, .. }));
    let inner = if has_32_bits {
        inner
    } else {
        cx.emit(before, Op::UConvert, uint, inner)?
    };
    let length = cx.uint(length)?;
    if outer_bits == Some(0) {
        return Ok(inner);
    }
    let scaled = cx.emit(before, Op::IMul, uint, (outer, length))?;
    cx.emit(before, Op::IAdd, uint, (scaled, inner))
}

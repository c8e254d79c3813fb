//! Replaces the load of a struct or an array, of which only a few parts are extracted, by loads of
//! those parts.

use spirula_binary::{Id, Result, view};
use spirula_ir::InstId;
use spirula_spec::{Decoration, Op};

use super::Qualifier;
use crate::context::Context;
use crate::word;

/// An `OpCompositeExtract` from a loaded aggregate.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Extract {
    first_index: u32,
    inst: InstId,
}

/// Narrows each load of which less than the share `threshold` of the parts is used.
pub(crate) fn reduce_loads(cx: &mut Context<'_>, function: InstId, threshold: f64) -> Result<()> {
    let mut pending = cx.find_in_body(function, Op::Load);
    while let Some(load) = pending.pop() {
        pending.extend(narrow_load(cx, load, threshold)?);
    }
    Ok(())
}

/// Narrows one load, if it is only extracted from and less than the share `threshold` of its parts
/// is used. Returns the new loads.
pub(crate) fn narrow_load(
    cx: &mut Context<'_>,
    load: InstId,
    threshold: f64,
) -> Result<Vec<InstId>> {
    let mut new_loads = Vec::new();
    let Some(view::Load {
        result_type,
        result,
        pointer,
        memory_access: None,
    }) = cx.view(load)
    else {
        return Ok(new_loads);
    };
    if !cx.is_aggregate(result_type)
        || cx.pointee_of(pointer).is_none()
        || cx.qualifier(load) != Qualifier::Ordinary
    {
        return Ok(new_loads);
    }
    let Some(class) = cx.storage_class(pointer) else {
        return Ok(new_loads);
    };
    let Some(extracts) = sorted_extracts(cx, result) else {
        return Ok(new_loads);
    };
    let by_part: Vec<&[Extract]> = extracts
        .chunk_by(|a, b| a.first_index == b.first_index)
        .collect();
    let part_count = cx.part_count(result_type).unwrap_or(u32::MAX);
    if by_part.len() as f64 >= threshold * f64::from(part_count) {
        return Ok(new_loads);
    }

    for extracts in by_part {
        let index = extracts[0].first_index;
        let ty = cx.part_type(result_type, index).unwrap_or(result_type);
        let chain = cx.pointer_to_part(load, pointer, class, ty, &[index])?;
        let part = cx.emit(load, Op::Load, ty, chain)?;
        new_loads.extend(cx.def(part));
        cx.inherit(result, part, Decoration::NonUniform)?;
        cx.inherit(result, part, Decoration::RelaxedPrecision)?;
        let is_relaxed = |extract: &Extract| {
            cx.has_decoration(cx.id(extract.inst), Decoration::RelaxedPrecision)
        };
        if extracts.iter().all(is_relaxed) {
            cx.decorate(part, Decoration::RelaxedPrecision)?;
        }
        for extract in extracts {
            extract_from_part(cx, extract.inst, part)?;
        }
    }
    cx.remove(load);
    Ok(new_loads)
}

/// The users of a value, if they are all extracts.
fn sorted_extracts(cx: &Context<'_>, value: Id) -> Option<Vec<Extract>> {
    let mut extracts = Vec::new();
    for used in cx.users(value) {
        let extract = cx
            .view::<view::CompositeExtract>(used.inst)
            .filter(|_| used.word == word::FIRST_OPERAND)?;
        extracts.push(Extract {
            first_index: *extract.indexes.words().first()?,
            inst: used.inst,
        });
    }
    extracts.sort_unstable();
    Some(extracts)
}

/// Makes an extract start from `part`, which is what its first index picked.
fn extract_from_part(cx: &mut Context<'_>, extract: InstId, part: Id) -> Result<()> {
    let other_indexes = cx.inst(extract).arguments()[2..].to_vec();
    match cx.typed_result(extract) {
        Some((ty, result)) if !other_indexes.is_empty() => cx.rewrite(
            extract,
            Op::CompositeExtract,
            (ty, result, part, other_indexes),
        ),
        _ => cx.substitute(extract, part),
    }
}

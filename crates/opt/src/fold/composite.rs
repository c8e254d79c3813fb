//! Traces the parts of composites back to where they were put in, and simplifies extracts,
//! constructs and inserts with that.

use spirula_binary::{Id, Result, view};
use spirula_ir::{Constant, InstId, Type};
use spirula_spec::Op;

use super::{Rewrite, Words};
use crate::context::Context;

/// How many instructions are looked through for what an extract gives.
const MAX_STEPS: usize = 512;
/// The most parts of a composite whose inserts become a construct.
const MAX_CONSTRUCTED_PARTS: u32 = 64;

/// A part of a value, by the literal indexes that lead to it. With no index it is the value itself.
pub(super) struct PartOf {
    pub value: Id,
    pub path: Words,
}

impl PartOf {
    pub fn new(value: Id, path: &[u32]) -> Self {
        Self {
            value,
            path: Words::from_slice(path),
        }
    }

    /// Goes to the same part in an operand of the instruction that made the value. If that is not
    /// known, or the part is the value itself, nothing changes and the result is `None`.
    ///
    /// For example, part `[1, 0]` of `insert(x, c, [1])` is part `[0]` of `x`.
    pub fn step_back(&mut self, cx: &Context<'_>) -> Option<()> {
        let def = cx.def(self.value)?;
        let index = *self.path.first()?;
        let arguments = cx.inst(def).arguments();
        let operand = match (cx.op(def), arguments) {
            (Op::CompositeInsert, [object, composite, inserted_at @ ..]) => {
                if self.path.starts_with(inserted_at) {
                    self.path.drain(..inserted_at.len());
                    *object
                } else if inserted_at.starts_with(&self.path) {
                    // Some of the part comes from each operand.
                    return None;
                } else {
                    *composite
                }
            }
            (Op::CompositeExtract, [composite, extracted_at @ ..]) => {
                self.path.insert_from_slice(0, extracted_at);
                *composite
            }
            (Op::VectorShuffle, [first, second, sources @ ..]) => {
                // The highest number stands for an undefined component.
                let source = *sources
                    .get(index as usize)
                    .filter(|&&source| source != u32::MAX)?;
                let first_count = cx.component_count_of(Id::new(*first)?)?;
                if source < first_count {
                    self.path[0] = source;
                    *first
                } else {
                    self.path[0] = source - first_count;
                    *second
                }
            }
            (Op::CompositeConstruct | Op::ConstantComposite | Op::SpecConstantComposite, _) => {
                match cx.ty(cx.type_of(self.value)?) {
                    Type::Vector { .. } => {
                        *self = component_among(cx, arguments, index)?;
                        return Some(());
                    }
                    Type::Struct(_) | Type::Array { .. } | Type::Matrix { .. } => {
                        let constituent = *arguments.get(index as usize)?;
                        self.path.remove(0);
                        constituent
                    }
                    _ => return None,
                }
            }
            _ => return None,
        };
        self.value = Id::new(operand)?;
        Some(())
    }
}

/// Finds a component of a vector among its constituents, which are scalars and shorter vectors.
fn component_among(cx: &Context<'_>, constituents: &[u32], mut index: u32) -> Option<PartOf> {
    for &word in constituents {
        let constituent = Id::new(word)?;
        match cx.component_count_of(constituent)? {
            count if index >= count => index -= count,
            1 => return Some(PartOf::new(constituent, &[])),
            _ => return Some(PartOf::new(constituent, &[index])),
        }
    }
    None
}

/// Takes a part from the earliest value that has it.
pub(super) fn simplify_extract(cx: &mut Context<'_>, inst: InstId) -> Result<Option<Rewrite>> {
    let Some(extract) = cx.view::<view::CompositeExtract>(inst) else {
        return Ok(None);
    };
    let ty = extract.result_type;
    let mut part = PartOf::new(extract.composite, extract.indexes.words());
    let reached_origin = (0..MAX_STEPS).any(|_| part.step_back(cx).is_none());
    if !reached_origin {
        return Ok(None);
    }
    if part.path.is_empty() {
        return Ok((cx.type_of(part.value) == Some(ty)).then_some(Rewrite::Value(part.value)));
    }
    match cx.constants.get(part.value) {
        Some(Constant::Null) if cx.is_plain_data(ty) && cx.is_pointer(ty) => Ok(None),
        Some(constant @ (Constant::Null | Constant::Undefined)) if cx.is_plain_data(ty) => {
            let constant = constant.clone();
            Ok(Some(Rewrite::Value(cx.constant(ty, &constant)?)))
        }
        _ if part.value == extract.composite => Ok(extract_before_copy(cx, inst, &part)),
        _ => Ok(Some(Rewrite::extract(part.value, &part.path))),
    }
}

/// A part that is no aggregate has the same type on both sides of an `OpCopyLogical`.
fn extract_before_copy(cx: &Context<'_>, extract: InstId, part: &PartOf) -> Option<Rewrite> {
    let source = cx.def_view::<view::CopyLogical>(part.value)?.operand;
    let part_type = cx.type_at(cx.type_of(source)?, &part.path);
    (part_type == cx.inst(extract).result_type()).then(|| Rewrite::extract(source, &part.path))
}

/// A struct, an array or a matrix of constants is a constant, and one of all the parts of another
/// is that other.
pub(super) fn simplify_construct(cx: &mut Context<'_>, inst: InstId) -> Result<Option<Rewrite>> {
    let Some(construct) = cx.view::<view::CompositeConstruct>(inst) else {
        return Ok(None);
    };
    let ty = construct.result_type;
    let constituents = construct.constituents;
    if cx.part_count(ty) != Some(constituents.words().len() as u32) {
        return Ok(None);
    }
    if constituents.clone().all(|part| cx.is_constant(part)) && cx.is_plain_data(ty) {
        let parts: Vec<Id> = constituents.collect();
        let is_undefined = !parts.is_empty() && parts.iter().all(|&part| cx.is_undef(part));
        let constant = if is_undefined {
            cx.undef(ty)?
        } else {
            cx.make_constant(Op::ConstantComposite, ty, parts)?
        };
        return Ok(Some(Rewrite::Value(constant)));
    }

    let Some(source) = common_source(cx, constituents) else {
        return Ok(None);
    };
    let source_type = cx
        .type_of(source.value)
        .and_then(|whole| cx.type_at(whole, &source.path));
    Ok(if source_type != Some(ty) {
        None
    } else if source.path.is_empty() {
        Some(Rewrite::Value(source.value))
    } else {
        Some(Rewrite::extract(source.value, &source.path))
    })
}

/// The composite from which the first constituent extracts part 0, the second part 1, and so on.
fn common_source(cx: &Context<'_>, constituents: impl Iterator<Item = Id>) -> Option<PartOf> {
    let mut sources = constituents.zip(0..).map(|(constituent, index)| {
        let extract = cx.def_view::<view::CompositeExtract>(constituent)?;
        let (&last_index, outer_path) = extract.indexes.words().split_last()?;
        (last_index == index).then_some((extract.composite, outer_path))
    });
    let (value, path) = sources.next()??;
    sources
        .all(|source| source == Some((value, path)))
        .then(|| PartOf::new(value, path))
}

/// An insert that changes nothing is its composite. Inserts that between them give every part of a
/// struct, an array or a matrix are one construct.
pub(super) fn simplify_insert(cx: &Context<'_>, inst: InstId) -> Option<Rewrite> {
    let insert = cx.view::<view::CompositeInsert>(inst)?;
    let puts_back_same_part = cx
        .def_view::<view::CompositeExtract>(insert.object)
        .is_some_and(|extract| {
            extract.composite == insert.composite
                && extract.indexes.words() == insert.indexes.words()
        });
    if puts_back_same_part || cx.is_undef(insert.object) {
        return Some(Rewrite::Value(insert.composite));
    }
    let count = cx
        .part_count(insert.result_type)
        .filter(|&count| count <= MAX_CONSTRUCTED_PARTS)?;
    // Parts are mostly inserted in order, so the last is the quickest to be found missing.
    let mut constituents = Words::new();
    for index in (0..count).rev() {
        constituents.push(value_of_part(cx, insert.result, index)?.get());
    }
    constituents.reverse();
    Some(Rewrite::Inst(Op::CompositeConstruct, constituents))
}

/// The value that one part of a composite was made from.
fn value_of_part(cx: &Context<'_>, composite: Id, index: u32) -> Option<Id> {
    let mut part = PartOf::new(composite, &[index]);
    for _ in 0..MAX_CONSTRUCTED_PARTS {
        part.step_back(cx)?;
        if part.path.is_empty() {
            return Some(part.value);
        }
    }
    None
}

//! Finds the parts of composites where they were put in, and joins access chains and casts.

use spirula_binary::{Id, Result, view};
use spirula_ir::{Constant, InstId, Type};
use spirula_spec::{Decoration, Op};

use super::{Rewrite, Words, inst};
use crate::context::Context;

/// How many instructions are looked through for one part.
pub(super) const MAX_STEPS: usize = 512;

/// Where the part at `path` of `whole` is before one more instruction has moved it, if that is known.
pub(super) fn step_back(cx: &Context<'_>, whole: Id, path: &mut Words) -> Option<Id> {
    let def = cx.def(whole)?;
    let &first = path.first()?;
    let arguments = cx.inst(def).arguments();
    let width = |word: u32| Some(cx.components(cx.type_of(Id::new(word)?)?).1);
    let word = match cx.op(def) {
        Op::CompositeInsert => {
            let [object, composite, place @ ..] = arguments else {
                return None;
            };
            if path.starts_with(place) {
                path.drain(..place.len());
                *object
            } else {
                Some(*composite).filter(|_| !place.starts_with(path))?
            }
        }
        Op::CompositeExtract => {
            path.insert_from_slice(0, &arguments[1..]);
            arguments[0]
        }
        Op::VectorShuffle => {
            let index = *arguments
                .get(2 + first as usize)
                .filter(|&&index| index != u32::MAX)?;
            let second = index.checked_sub(width(arguments[0])?);
            path[0] = second.unwrap_or(index);
            arguments[usize::from(second.is_some())]
        }
        Op::CompositeConstruct | Op::ConstantComposite | Op::SpecConstantComposite => {
            match cx.ty(cx.type_of(whole)?) {
                Type::Vector { .. } => {
                    let mut rest = first;
                    let &part = arguments.iter().find(|&&part| {
                        match rest.checked_sub(width(part).unwrap_or(1)) {
                            Some(less) => {
                                rest = less;
                                false
                            }
                            None => true,
                        }
                    })?;
                    *path = if width(part)? == 1 {
                        Words::new()
                    } else {
                        Words::from_slice(&[rest])
                    };
                    part
                }
                Type::Struct(_) | Type::Array { .. } | Type::Matrix { .. } => {
                    let &part = arguments.get(first as usize)?;
                    path.remove(0);
                    part
                }
                _ => return None,
            }
        }
        _ => return None,
    };
    Id::new(word)
}

pub(super) fn extract(cx: &mut Context<'_>, extract: InstId) -> Result<Option<Rewrite>> {
    let Some(view::CompositeExtract {
        result_type,
        composite,
        indexes,
        ..
    }) = cx.view(extract)
    else {
        return Ok(None);
    };
    let mut whole = composite;
    let mut path = Words::from_slice(indexes.words());
    for _ in 0..MAX_STEPS {
        let Some(source) = step_back(cx, whole, &mut path) else {
            return Ok(match cx.constants.get(whole) {
                _ if path.is_empty() => {
                    (cx.type_of(whole) == Some(result_type)).then_some(Rewrite::Value(whole))
                }
                Some(value @ (Constant::Null | Constant::Undefined))
                    if cx.is_plain_data(result_type) =>
                {
                    let is_pointer = matches!(cx.ty(result_type), Type::Pointer { .. })
                        && *value == Constant::Null;
                    let value = value.clone();
                    if is_pointer {
                        None
                    } else {
                        Some(Rewrite::Value(cx.constant(result_type, &value)?))
                    }
                }
                _ if whole == composite => part_of_copy(cx, extract, whole, &path),
                _ => inst(Op::CompositeExtract, [whole.get()].into_iter().chain(path)),
            });
        };
        whole = source;
    }
    Ok(None)
}

/// A part that is no aggregate has the same type on both sides of an `OpCopyLogical`.
fn part_of_copy(cx: &Context<'_>, extract: InstId, whole: Id, path: &[u32]) -> Option<Rewrite> {
    let source = cx.def_view::<view::CopyLogical>(whole)?.operand;
    let ty = path
        .iter()
        .try_fold(cx.type_of(source)?, |ty, &index| cx.part_type(ty, index));
    inst(Op::CompositeExtract, [&[source.get()], path].concat())
        .filter(|_| ty == cx.inst(extract).result_type())
}

/// A struct, an array or a matrix of constants is one, and one of all the parts of another is that.
pub(super) fn construct(cx: &mut Context<'_>, construct: InstId) -> Result<Option<Rewrite>> {
    let Some(view::CompositeConstruct {
        result_type,
        constituents,
        ..
    }) = cx.view(construct)
    else {
        return Ok(None);
    };
    let is_whole =
        cx.constants.part_count(cx, result_type) == Some(constituents.words().len() as u32);
    if !is_whole {
        return Ok(None);
    }
    if constituents
        .clone()
        .all(|part| cx.constants.get(part).is_some())
        && cx.is_plain_data(result_type)
    {
        let parts = Vec::from_iter(constituents);
        let id = match !parts.is_empty() && parts.iter().all(|&part| cx.is_undef(part)) {
            true => cx.undef(result_type)?,
            false => cx.make_constant(Op::ConstantComposite, result_type, parts)?,
        };
        return Ok(Some(Rewrite::Value(id)));
    }
    let mut sources = constituents.zip(0..).map(|(part, index)| {
        let extract = cx.def_view::<view::CompositeExtract>(part)?;
        let (&last, outer) = extract.indexes.words().split_last()?;
        (last == index).then_some((extract.composite, outer))
    });
    let Some(Some(source @ (whole, path))) = sources.next() else {
        return Ok(None);
    };
    let ty = cx.type_of(whole).and_then(|ty| {
        path.iter()
            .try_fold(ty, |ty, &index| cx.part_type(ty, index))
    });
    Ok(
        match ty == Some(result_type) && sources.all(|other| other == Some(source)) {
            true if path.is_empty() => Some(Rewrite::Value(whole)),
            true => inst(Op::CompositeExtract, [&[whole.get()], path].concat()),
            false => None,
        },
    )
}

/// Inserts that between them give every part of a struct, an array or a matrix are one construct.
pub(super) fn insert(cx: &Context<'_>, insert: InstId) -> Option<Rewrite> {
    /// The most parts that are spelled out.
    const MAX_PARTS: u32 = 64;
    let view::CompositeInsert {
        result_type,
        result,
        object,
        composite,
        indexes,
    } = cx.view(insert)?;
    let taken = cx.def_view::<view::CompositeExtract>(object);
    if cx.is_undef(object)
        || taken
            .is_some_and(|it| it.composite == composite && it.indexes.words() == indexes.words())
    {
        return Some(Rewrite::Value(composite));
    }
    let count = cx
        .constants
        .part_count(cx, result_type)
        .filter(|&count| count <= MAX_PARTS)?;
    let part = |index: u32| {
        let mut whole = result;
        let mut path = Words::from_slice(&[index]);
        for _ in 0..MAX_PARTS {
            whole = step_back(cx, whole, &mut path)?;
            if path.is_empty() {
                return Some(whole.get());
            }
        }
        None
    };
    Some(Rewrite::Inst(
        Op::CompositeConstruct,
        (0..count)
            .rev()
            .map(part)
            .collect::<Option<Words>>()?
            .into_iter()
            .rev()
            .collect(),
    ))
}

/// Two bit casts of numbers, or two logical copies, are one or none.
pub(super) fn cast_of_cast(cx: &Context<'_>, cast: InstId) -> Option<Rewrite> {
    let op = cx.op(cast);
    let ty = cx.inst(cast).result_type()?;
    let inner = cx
        .def(cx.operands(cast).next()?)
        .filter(|&inner| cx.op(inner) == op)?;
    let source = cx.operands(inner).next()?;
    let from = cx.type_of(source)?;
    if from == ty {
        return Some(Rewrite::Value(source));
    }
    let is_pointer = |ty| matches!(cx.ty(ty), Type::Pointer { .. });
    let alike = match cx.numeric(ty).zip(cx.numeric(from)) {
        Some(((_, to), (_, from))) => to % from == 0 || from % to == 0,
        None => {
            op == Op::CopyLogical
                || [ty, from, cx.inst(inner).result_type()?]
                    .into_iter()
                    .all(is_pointer)
        }
    };
    inst(op, [source.get()]).filter(|_| alike)
}

/// An access chain with no index is its base, and one from another chain starts where that does.
pub(super) fn access_chain(cx: &mut Context<'_>, chain: InstId) -> Result<Option<Rewrite>> {
    /// The fewest indexes that SPIR-V lets a chain have.
    const MAX_INDEXES: usize = 255;
    // Whether a chain has an `Element` operand, and whether it promises to stay in bounds.
    let form = |op| match op {
        Op::AccessChain | Op::InBoundsAccessChain => Some((false, op == Op::InBoundsAccessChain)),
        Op::PtrAccessChain | Op::InBoundsPtrAccessChain => {
            Some((true, op == Op::InBoundsPtrAccessChain))
        }
        _ => None,
    };
    let Some((steps, in_bounds)) = form(cx.op(chain)) else {
        return Ok(None);
    };
    let Some((ty, result)) = cx.typed_result(chain) else {
        return Ok(None);
    };
    let Some(base) = cx.operands(chain).next() else {
        return Ok(None);
    };
    let mut indexes = &cx.inst(chain).arguments()[1..];
    if steps {
        match indexes.split_first() {
            Some((&element, rest))
                if Id::new(element).and_then(|id| cx.constants.bits(id)) == Some(0) =>
            {
                indexes = rest
            }
            _ => return Ok(None),
        }
    }
    if indexes.is_empty() && cx.type_of(base) == Some(ty) && cx.same_decorations(result, base) {
        return Ok(Some(Rewrite::Value(base)));
    }
    let Some((inner, (steps, inner_in_bounds))) =
        cx.def(base).and_then(|def| Some((def, form(cx.op(def))?)))
    else {
        return Ok(None);
    };
    let words: Words = cx
        .inst(inner)
        .arguments()
        .iter()
        .chain(indexes)
        .copied()
        .collect();
    let op = match (steps, in_bounds && inner_in_bounds) {
        _ if words.len() > MAX_INDEXES || !cx.has_plain_meaning(inner) || inner == chain => {
            return Ok(None);
        }
        (false, false) => Op::AccessChain,
        (false, true) => Op::InBoundsAccessChain,
        (true, false) => Op::PtrAccessChain,
        (true, true) => Op::InBoundsPtrAccessChain,
    };
    cx.inherit(base, result, &[Decoration::NonUniform])?;
    Ok(Some(Rewrite::Inst(op, words)))
}

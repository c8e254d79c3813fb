//! Makes a vector in one instruction from where its components first were, whatever inserts, shuffles, extracts and
//! constructs brought them together.

use smallvec::SmallVec;
use spirula_binary::{Id, Result, TypeId, view};
use spirula_ir::{Constant, InstId, Type};
use spirula_spec::{Decoration, Op, Version};

use super::composite::step_back;
use super::{Rewrite, Words, inst};
use crate::context::Context;

/// How many instructions are looked through for one component.
const MAX_STEPS: usize = 32;

/// The ways in which one component is at hand.
#[derive(Clone, Default)]
struct Lane {
    /// In the earliest vector that has it.
    within: Option<(Id, u32)>,
    scalar: Option<Id>,
    constant: Option<Constant>,
}

type Lanes = SmallVec<[Lane; 4]>;

impl Lane {
    fn trace(cx: &Context<'_>, vector: Id, index: u32) -> Self {
        let mut lane = Self::default();
        let mut whole = vector;
        let mut path = Words::from_slice(&[index]);
        for _ in 0..MAX_STEPS {
            if path.is_empty() {
                lane.scalar = Some(whole);
                let Some(extract) = cx.def_view::<view::CompositeExtract>(whole) else {
                    break;
                };
                (whole, path) = (
                    extract.composite,
                    Words::from_slice(extract.indexes.words()),
                );
            } else {
                let Some(source) = step_back(cx, whole, &mut path) else {
                    break;
                };
                whole = source;
            }
            if let &[index] = &path[..]
                && let Some(Type::Vector { .. }) = cx.type_of(whole).map(|ty| cx.ty(ty))
            {
                // A vector that is only being gathered is no place to take it from.
                let gathers = cx.def(whole).is_some_and(|def| is_gathering(cx.op(def)));
                lane.within = Some((whole, index)).filter(|_| !gathers).or(lane.within);
            }
        }
        let value = cx
            .constants
            .get(whole)
            .and_then(|whole| path.iter().try_fold(whole, |it, &index| it.part(index)));
        Self {
            constant: value.cloned(),
            ..lane
        }
    }

    fn is_undefined(&self) -> bool {
        self.constant == Some(Constant::Undefined)
    }
}

fn is_gathering(op: Op) -> bool {
    matches!(
        op,
        Op::CompositeConstruct | Op::CompositeInsert | Op::VectorShuffle
    )
}

pub(super) fn gather(cx: &mut Context<'_>, gathering: InstId) -> Result<Option<Rewrite>> {
    let Some((ty, result)) = cx.typed_result(gathering) else {
        return Ok(None);
    };
    let Some((_, count)) = cx.numeric(ty) else {
        return Ok(None);
    };
    let lanes: Lanes = (0..count)
        .map(|index| Lane::trace(cx, result, index))
        .collect();
    if lanes.iter().all(Lane::is_undefined) {
        return cx.undef(ty).map(|id| Some(Rewrite::Value(id)));
    }
    if lanes.iter().all(|lane| lane.constant.is_some()) {
        return constant_vector(cx, ty, &lanes).map(|id| Some(Rewrite::Value(id)));
    }
    let new = match (whole_vector(cx, &lanes, count), shuffle(cx, ty, &lanes)?) {
        (Some(same), _) => Some(Rewrite::Value(same)),
        (None, None) => construct(cx, ty, &lanes)?,
        (None, shuffle) => shuffle,
    };
    let is_same = |new: &Rewrite| matches!(new, Rewrite::Inst(op, words) if *op == cx.op(gathering) && **words == *cx.inst(gathering).arguments());
    Ok(new.filter(|new| !is_same(new)))
}

/// The constant with the constant ones of `lanes` in their places, and zero elsewhere.
fn constant_vector(cx: &mut Context<'_>, ty: TypeId, lanes: &[Lane]) -> Result<Id> {
    let bits = lanes
        .iter()
        .map(|lane| lane.constant.as_ref().and_then(Constant::bits).unwrap_or(0));
    cx.constant(ty, &Constant::Composite(bits.map(Constant::Bits).collect()))
}

/// The vector of `count` components that the first lanes are.
fn whole_vector(cx: &Context<'_>, lanes: &[Lane], count: u32) -> Option<Id> {
    let (vector, _) = lanes.iter().find(|lane| !lane.is_undefined())?.within?;
    let in_place =
        |(lane, index): (&Lane, u32)| lane.is_undefined() || lane.within == Some((vector, index));
    (cx.components(cx.type_of(vector)?).1 == count
        && lanes.get(..count as usize)?.iter().zip(0..).all(in_place))
    .then_some(vector)
}

/// A shuffle of two vectors, of which the second may be a new constant.
fn shuffle(cx: &mut Context<'_>, ty: TypeId, lanes: &[Lane]) -> Result<Option<Rewrite>> {
    let mut sources: SmallVec<[Id; 4]> = SmallVec::new();
    for lane in lanes.iter().filter(|lane| lane.constant.is_none()) {
        let Some((vector, _)) = lane.within else {
            return Ok(None);
        };
        sources.extend(Some(vector).filter(|vector| !sources.contains(vector)));
    }
    let has_constants = lanes
        .iter()
        .any(|lane| lane.constant.is_some() && !lane.is_undefined());
    let (first, second) = match (&sources[..], has_constants) {
        (&[only], false) => (only, only),
        (&[only], true) => (only, constant_vector(cx, ty, lanes)?),
        (&[first, second], false) => (first, second),
        _ => return Ok(None),
    };
    let split = cx.type_of(first).map_or(0, |ty| cx.components(ty).1);
    let indexes = lanes
        .iter()
        .zip(0..)
        .map(|(lane, place)| match lane.within {
            _ if lane.is_undefined() => 0,
            Some((vector, index)) if lane.constant.is_none() => {
                index + if vector == first { 0 } else { split }
            }
            _ => split + place,
        });
    Ok(inst(
        Op::VectorShuffle,
        [first.get(), second.get()].into_iter().chain(indexes),
    ))
}

/// A construct from whole vectors and scalars.
fn construct(cx: &mut Context<'_>, ty: TypeId, mut lanes: &[Lane]) -> Result<Option<Rewrite>> {
    let mut parts = Vec::<std::result::Result<Id, Constant>>::new();
    while let Some(lane) = lanes.first() {
        let count = lane
            .within
            .and_then(|(vector, _)| cx.type_of(vector))
            .map_or(1, |ty| cx.components(ty).1);
        let (part, taken) = match (&lane.constant, whole_vector(cx, lanes, count), lane.scalar) {
            (Some(constant), ..) => (Err(constant.clone()), 1),
            (_, Some(vector), _) => (Ok(vector), count),
            (_, _, Some(scalar)) => (Ok(scalar), 1),
            _ => return Ok(None),
        };
        parts.push(part);
        lanes = &lanes[taken as usize..];
    }
    let component = cx.components(ty).0;
    let ids = parts.into_iter().map(|part| {
        part.or_else(|constant| cx.constant(component, &constant))
            .map(Id::get)
    });
    Ok(Some(Rewrite::Inst(
        Op::CompositeConstruct,
        ids.collect::<Result<_>>()?,
    )))
}

/// A dynamic extract or insert whose index is a constant.
pub(super) fn fix_index(cx: &Context<'_>, dynamic: InstId) -> Option<Rewrite> {
    let operands: SmallVec<[Id; 4]> = cx.operands(dynamic).collect();
    let index = cx.constant_index(cx.type_of(*operands.first()?)?, *operands.last()?)?;
    match operands[..] {
        [vector, _] => inst(Op::CompositeExtract, [vector.get(), index]),
        [vector, component, _] => inst(Op::CompositeInsert, [component.get(), vector.get(), index]),
        _ => None,
    }
}

/// A product or a selection can take a scalar in place of a vector that only repeats it.
pub(super) fn use_scalar(cx: &Context<'_>, user: InstId) -> Option<Rewrite> {
    let repeated = |word: u32| {
        let vector = cx.def_view::<view::CompositeConstruct>(Id::new(word)?)?;
        let parts = vector.constituents.words();
        let count = cx.numeric(vector.result_type)?.1;
        (parts.len() == count as usize && parts.iter().all(|&part| part == parts[0]))
            .then(|| parts[0])
    };
    match (cx.op(user), cx.inst(user).arguments()) {
        (Op::FMul, &[a, b]) => {
            let operands = repeated(b)
                .map(|scalar| [a, scalar])
                .or_else(|| Some([b, repeated(a)?]))?;
            let has = |decoration| cx.has_decoration(cx.id(user), decoration);
            inst(Op::VectorTimesScalar, operands)
                .filter(|_| !has(Decoration::FPFastMathMode) && !has(Decoration::NoContraction))
        }
        (Op::Select, &[condition, yes, no]) if cx.version() >= Version::new(1, 4) => {
            inst(Op::Select, [repeated(condition)?, yes, no])
        }
        _ => None,
    }
}

//! Makes a vector in one instruction from where its components first were, whatever inserts,
//! shuffles, extracts and constructs brought them together.

use smallvec::SmallVec;
use spirula_binary::{Id, Result, TypeId, view};
use spirula_ir::{Constant, InstId};
use spirula_spec::{Decoration, Op, Version};

use super::composite::PartOf;
use super::{Rewrite, Words};
use crate::context::Context;

/// How many instructions are looked through for one component.
const MAX_STEPS: usize = 32;

/// A component by its place in a vector.
#[derive(Clone, Copy, PartialEq, Eq)]
struct InVector {
    vector: Id,
    index: u32,
}

/// The forms in which one component is available.
#[derive(Default)]
struct Origin {
    /// In the earliest vector that has it.
    in_vector: Option<InVector>,
    scalar: Option<Id>,
    constant: Option<Constant>,
}

impl Origin {
    fn trace(cx: &Context<'_>, vector: Id, index: u32) -> Self {
        let mut origin = Self::default();
        let mut part = PartOf::new(vector, &[index]);
        for _ in 0..MAX_STEPS {
            if part.path.is_empty() {
                origin.scalar = Some(part.value);
                let Some(extract) = cx.def_view::<view::CompositeExtract>(part.value) else {
                    break;
                };
                part = PartOf::new(extract.composite, extract.indexes.words());
            } else if part.step_back(cx).is_none() {
                break;
            }
            // A vector that is only being assembled is no place to take it from, since the aim is
            // to make those dead.
            if let [index] = part.path[..]
                && cx.type_of(part.value).is_some_and(|ty| cx.is_vector(ty))
                && !is_assembling(cx.op_of(part.value))
            {
                origin.in_vector = Some(InVector {
                    vector: part.value,
                    index,
                });
            }
        }
        if let Some(whole) = cx.constants.get(part.value) {
            let constant = part
                .path
                .iter()
                .try_fold(whole, |outer, &index| outer.part(index));
            origin.constant = constant.cloned();
        }
        origin
    }

    fn is_undefined(&self) -> bool {
        self.constant == Some(Constant::Undefined)
    }
}

/// Whether `op` makes a composite from parts that exist.
pub(super) fn is_assembling(op: Op) -> bool {
    matches!(
        op,
        Op::CompositeConstruct | Op::CompositeInsert | Op::VectorShuffle
    )
}

/// Finds the simplest form of an instruction that assembles a vector. In order of preference that
/// is a constant, another vector, a shuffle, or a construct.
pub(super) fn reassemble(cx: &mut Context<'_>, inst: InstId) -> Result<Option<Rewrite>> {
    let Some((ty, result)) = cx.typed_result(inst) else {
        return Ok(None);
    };
    let Some(numeric) = cx.numeric(ty) else {
        return Ok(None);
    };
    let origins: SmallVec<[Origin; 4]> = (0..numeric.count)
        .map(|index| Origin::trace(cx, result, index))
        .collect();
    if origins.iter().all(Origin::is_undefined) {
        return Ok(Some(Rewrite::Value(cx.undef(ty)?)));
    }
    if origins.iter().all(|origin| origin.constant.is_some()) {
        return Ok(Some(Rewrite::Value(constant_vector(cx, ty, &origins)?)));
    }
    let existing = leading_vector(cx, &origins, numeric.count);
    let rewrite = match (existing, as_shuffle(cx, ty, &origins)?) {
        (Some(vector), _) => Some(Rewrite::Value(vector)),
        (None, Some(shuffle)) => Some(shuffle),
        (None, None) => as_construct(cx, ty, &origins)?,
    };
    Ok(match rewrite {
        Some(Rewrite::Inst(op, words))
            if op == cx.op(inst) && words.as_slice() == cx.inst(inst).arguments() =>
        {
            None
        }
        changed => changed,
    })
}

/// The constant vector that has the constant components in their places, and zero elsewhere.
fn constant_vector(cx: &mut Context<'_>, ty: TypeId, origins: &[Origin]) -> Result<Id> {
    let components = origins.iter().map(|origin| {
        let bits = origin.constant.as_ref().and_then(Constant::bits);
        Constant::Bits(bits.unwrap_or(0))
    });
    cx.constant(ty, &Constant::Composite(components.collect()))
}

/// The vector of `count` components that the first `count` of `origins` are, in order.
fn leading_vector(cx: &Context<'_>, origins: &[Origin], count: u32) -> Option<Id> {
    let first_defined = origins.iter().find(|origin| !origin.is_undefined())?;
    let vector = first_defined.in_vector?.vector;
    if cx.component_count_of(vector)? != count {
        return None;
    }
    let is_in_place = |(origin, index): (&Origin, u32)| {
        origin.is_undefined() || origin.in_vector == Some(InVector { vector, index })
    };
    let leading = origins.get(..count as usize)?;
    leading.iter().zip(0..).all(is_in_place).then_some(vector)
}

/// A shuffle of two vectors, of which the second may be a new constant.
fn as_shuffle(cx: &mut Context<'_>, ty: TypeId, origins: &[Origin]) -> Result<Option<Rewrite>> {
    let mut sources: SmallVec<[Id; 4]> = SmallVec::new();
    for origin in origins.iter().filter(|origin| origin.constant.is_none()) {
        let Some(InVector { vector, .. }) = origin.in_vector else {
            return Ok(None);
        };
        if !sources.contains(&vector) {
            sources.push(vector);
        }
    }
    let has_constants = origins
        .iter()
        .any(|origin| origin.constant.is_some() && !origin.is_undefined());
    let [first, second] = match sources[..] {
        [only] if has_constants => [only, constant_vector(cx, ty, origins)?],
        [only] => [only, only],
        [first, second] if !has_constants => [first, second],
        _ => return Ok(None),
    };
    // A shuffle numbers the components of its second vector after those of its first.
    let second_start = cx.component_count_of(first).unwrap_or(0);
    let mut words = Words::from_slice(&[first.get(), second.get()]);
    for (origin, position) in origins.iter().zip(0..) {
        words.push(match (&origin.constant, origin.in_vector) {
            (Some(Constant::Undefined), _) => 0,
            (None, Some(source)) if source.vector == first => source.index,
            (None, Some(source)) => second_start + source.index,
            _ => second_start + position,
        });
    }
    Ok(Some(Rewrite::Inst(Op::VectorShuffle, words)))
}

/// A construct from whole vectors and scalars.
fn as_construct(
    cx: &mut Context<'_>,
    ty: TypeId,
    mut origins: &[Origin],
) -> Result<Option<Rewrite>> {
    /// A constant is declared only once it is certain that all the constituents are available.
    enum Constituent<'o> {
        Value(Id),
        Constant(&'o Constant),
    }

    let mut constituents = Vec::new();
    while let Some(origin) = origins.first() {
        let source_count = origin
            .in_vector
            .and_then(|source| cx.component_count_of(source.vector))
            .unwrap_or(1);
        let mut covered = 1;
        constituents.push(if let Some(constant) = &origin.constant {
            Constituent::Constant(constant)
        } else if let Some(vector) = leading_vector(cx, origins, source_count) {
            covered = source_count as usize;
            Constituent::Value(vector)
        } else if let Some(scalar) = origin.scalar {
            Constituent::Value(scalar)
        } else {
            return Ok(None);
        });
        origins = &origins[covered..];
    }
    let mut words = Words::new();
    for constituent in constituents {
        let id = match constituent {
            Constituent::Value(id) => id,
            Constituent::Constant(constant) => cx.constant(cx.component_type(ty), constant)?,
        };
        words.push(id.get());
    }
    Ok(Some(Rewrite::Inst(Op::CompositeConstruct, words)))
}

/// A dynamic extract or insert whose index is a constant becomes a plain one.
pub(super) fn use_constant_index(cx: &Context<'_>, inst: InstId) -> Option<Rewrite> {
    let operands: SmallVec<[Id; 4]> = cx.operands(inst).collect();
    let index = cx.constant_index(cx.type_of(*operands.first()?)?, *operands.last()?)?;
    match operands[..] {
        [vector, _] => Some(Rewrite::extract(vector, &[index])),
        [vector, component, _] => Some(Rewrite::inst(
            Op::CompositeInsert,
            [component.get(), vector.get(), index],
        )),
        _ => None,
    }
}

/// A product or a selection can take a scalar in place of a *splat*, a vector that only repeats it.
pub(super) fn use_scalar_for_splat(cx: &Context<'_>, inst: InstId) -> Option<Rewrite> {
    let splatted = |word: u32| {
        let construct = cx.def_view::<view::CompositeConstruct>(Id::new(word)?)?;
        let parts = construct.constituents.words();
        let are_scalars = parts.len() == cx.numeric(construct.result_type)?.count as usize;
        (are_scalars && parts.iter().all(|&part| part == parts[0])).then(|| parts[0])
    };
    match (cx.op(inst), cx.inst(inst).arguments()) {
        (Op::FMul, &[left, right]) => {
            let vector_and_scalar = match splatted(right) {
                Some(scalar) => [left, scalar],
                None => [right, splatted(left)?],
            };
            let result = cx.id(inst);
            let is_decorated = cx.has_decoration(result, Decoration::FPFastMathMode)
                || cx.has_decoration(result, Decoration::NoContraction);
            (!is_decorated).then(|| Rewrite::inst(Op::VectorTimesScalar, vector_and_scalar))
        }
        (Op::Select, &[condition, if_true, if_false]) if cx.version() >= Version::new(1, 4) => {
            Some(Rewrite::inst(
                Op::Select,
                [splatted(condition)?, if_true, if_false],
            ))
        }
        _ => None,
    }
}

//! Building composites and taking them apart, copies, and selection.

use spirula_binary::view::List;

use super::prelude::*;
use super::types::SCALAR;

const MAX_INDEXES: usize = 255;

pub(super) fn instruction(cx: &Cx<'_>) -> Result<()> {
    match cx.op {
        Op::CompositeConstruct if cx.result_type().is(SCALAR.vector()) => vector(cx),
        Op::CompositeConstruct => one_for_each_part(cx),
        Op::CompositeConstructReplicateEXT => replicate(cx),
        Op::CompositeExtract => {
            let view::CompositeExtract {
                composite, indexes, ..
            } = cx.view();
            cx.result_type()
                .must_equal(indexed_part(cx, composite, indexes)?)
                .map(drop)
        }
        Op::CompositeInsert => {
            let view::CompositeInsert {
                object,
                composite,
                indexes,
                ..
            } = cx.view();
            cx.type_of(object)
                .must_equal(indexed_part(cx, composite, indexes)?)
                .map(drop)
        }
        Op::VectorShuffle => shuffle(cx, cx.view()),
        Op::CopyLogical => {
            let result = cx.result_type();
            let operand = cx.type_of(cx.view::<view::CopyLogical>().operand);
            ensure!(
                result != operand,
                "result-type",
                "OpCopyLogical must change the type, but both are {result}"
            );
            let alike = logically_match(cx, result, operand, |_, _| true);
            ensure!(
                alike,
                "result-type",
                "the result type, {result}, does not logically match {operand}"
            );
            Ok(())
        }
        Op::Select => select(cx, cx.view()),
        _ => cx.no_rule(),
    }
}

/// The type of part `index`, which must exist if that can be known.
pub(super) fn part<'a>(whole: Typed<'a>, index: Option<u64>) -> Result<Typed<'a>> {
    let part = match whole.op() {
        Op::TypeStruct => {
            whole.member(index.map_or(0, |index| index.try_into().unwrap_or(u32::MAX)))
        }
        _ if whole.element().ty.is_none() => {
            bail!("index", "{whole} has no parts, but an index is left")
        }
        _ => whole.element(),
    };
    match index.zip(whole.parts()) {
        Some((index, count)) if index >= count => {
            bail!("index", "{whole} has {count} parts, so no index {index}")
        }
        _ => Ok(part),
    }
}

/// The type that literal indexes select in a composite.
fn indexed_part<'a>(
    cx: &'a Cx<'a>,
    composite: Id,
    mut indexes: List<'_, u32>,
) -> Result<Typed<'a>> {
    let count = indexes.words().len();
    ensure!(
        (1..=MAX_INDEXES).contains(&count),
        "index",
        "{} takes 1 to {MAX_INDEXES} indexes, not {count}",
        cx.op
    );
    indexes
        .try_fold(cx.type_of(composite), |whole, index| {
            part(whole, Some(index.into()))
        })
        .map(Typed::reached)
}

fn composite_result<'a>(cx: &'a Cx<'a>) -> Result<Typed<'a>> {
    let result = cx.result_type();
    match result.op() {
        Op::TypeStruct => Ok(result),
        op if op == Op::TypeRuntimeArray || result.element().ty.is_none() => {
            Err(result.mismatch("a composite"))
        }
        _ => Ok(result),
    }
}

/// The operands are the parts of the result. A cooperative matrix has one for all.
pub(super) fn one_for_each_part(cx: &Cx<'_>) -> Result<()> {
    let result = composite_result(cx)?;
    let found = cx.ids().count() as u64;
    let expected = if result.is(NUMBER.cooperative()) {
        1
    } else {
        result.parts().unwrap_or(found)
    };
    let is_continued = found < expected && cx.has(Capability::LongCompositesINTEL);
    ensure!(
        found == expected || is_continued,
        "operand-count",
        "{result} has {expected} parts, but gets {found}"
    );
    cx.ids().zip(0..).try_for_each(|(id, index)| {
        cx.type_of(id)
            .must_equal(part(result, Some(index))?)
            .map(drop)
    })
}

/// The one operand is every part of the result.
pub(super) fn replicate(cx: &Cx<'_>) -> Result<()> {
    let result = composite_result(cx)?;
    let distinct = if result.op() == Op::TypeStruct {
        result.parts().unwrap_or(0)
    } else {
        1
    };
    for id in cx.ids() {
        for index in 0..distinct {
            cx.type_of(id).must_equal(part(result, Some(index))?)?;
        }
    }
    Ok(())
}

/// A vector is built of scalars and of smaller vectors.
fn vector(cx: &Cx<'_>) -> Result<()> {
    let result = cx.result_type();
    let may_be_alone = result.op() == Op::TypeVectorIdEXT || cx.has(Capability::LongVectorEXT);
    ensure!(
        cx.ids().count() > usize::from(!may_be_alone),
        "operand-count",
        "a vector needs two constituents or more"
    );
    let mut total = Some(0u64);
    for id in cx.ids() {
        let part = cx
            .type_of(id)
            .must_be(SCALAR.or_vector())?
            .must_match(Aspect::Component, result)?;
        total = total
            .zip(part.count())
            .map(|(total, count)| total.saturating_add(count));
    }
    if let Some((found, expected)) = total.zip(result.count()) {
        ensure!(
            found == expected,
            "operand-count",
            "{result} has {expected} components, but gets {found}"
        );
    }
    Ok(())
}

fn shuffle(cx: &Cx<'_>, mut shuffle: view::VectorShuffle<'_>) -> Result<()> {
    let result = cx.result_type();
    let found = shuffle.components.words().len() as u64;
    let expected = result.count().unwrap_or(found);
    ensure!(
        found == expected,
        "operand-count",
        "{result} has {expected} components, but gets {found}"
    );
    let Some((first, second)) = cx
        .type_of(shuffle.vector_1)
        .count()
        .zip(cx.type_of(shuffle.vector_2).count())
    else {
        return Ok(());
    };
    match shuffle
        .components
        .find(|&index| index != u32::MAX && u64::from(index) >= first + second)
    {
        Some(index) => bail!(
            "index",
            "the two vectors have {} components, so no index {index}",
            first + second
        ),
        None => Ok(()),
    }
}

fn select(cx: &Cx<'_>, select: view::Select) -> Result<()> {
    let result = cx.result_type();
    let condition = cx.type_of(select.condition);
    match result.op() {
        Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage => {
            cx.needs(
                &[Capability::BindlessTextureNV],
                format_args!("selecting {result}"),
            )?;
        }
        Op::TypeArray | Op::TypeMatrix | Op::TypeStruct if cx.since(V1_4) => {}
        _ if result.is(SCALAR.or_vector()) || result.is(POINTER) => {}
        _ => {
            let aggregate = if cx.since(V1_4) {
                "composite"
            } else {
                "vector"
            };
            return Err(result.mismatch(format!("a scalar, a pointer or a {aggregate}")));
        }
    }
    // Before SPIR-V 1.4, a vector needs a condition for each component.
    let selects_whole = condition.is(BOOL) && (cx.since(V1_4) || !result.is(SCALAR.vector()));
    if !selects_whole {
        condition.must_match(Aspect::Count, result.must_be(SCALAR.or_vector())?)?;
    }
    Ok(())
}

/// Whether two types "logically match": they are the same, or are arrays or structs whose parts
/// logically match. Each pair of types that differ must also be `alike`.
pub(super) fn logically_match(
    cx: &Cx<'_>,
    left: Typed<'_>,
    right: Typed<'_>,
    alike: impl Fn(Id, Id) -> bool,
) -> bool {
    let Some(roots) = left.ty.zip(right.ty) else {
        return false;
    };
    let is_same_length = |left: Id, right: Id| {
        let length = cx.constant_bits(left);
        left == right || (length.is_some() && length == cx.constant_bits(right))
    };
    let mut pending = vec![roots];
    let mut seen = FxHashSet::default();
    while let Some((left, right)) = pending.pop() {
        if left == right || !seen.insert((left, right)) {
            continue;
        }
        if !alike(left.id(), right.id()) {
            return false;
        }
        match (cx.ty(left), cx.ty(right)) {
            (Type::Struct(left), Type::Struct(right))
                if left.words().len() == right.words().len() =>
            {
                pending.extend(left.zip(right))
            }
            (
                Type::Array {
                    element: left,
                    length: Some(left_length),
                },
                Type::Array {
                    element: right,
                    length: Some(right_length),
                },
            ) if is_same_length(left_length, right_length) => pending.push((left, right)),
            _ => return false,
        }
    }
    true
}

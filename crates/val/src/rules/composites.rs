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
                .must_equal(walk(cx, composite, indexes)?)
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
                .must_equal(walk(cx, composite, indexes)?)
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

fn walk<'a>(cx: &'a Cx<'a>, composite: Id, mut indexes: List<'_, u32>) -> Result<Typed<'a>> {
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
    let mut pairs = cx
        .ids()
        .flat_map(|id| (0..distinct).map(move |index| (id, index)));
    pairs.try_for_each(|(id, index)| {
        cx.type_of(id)
            .must_equal(part(result, Some(index))?)
            .map(drop)
    })
}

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

fn shuffle(cx: &Cx<'_>, mut it: view::VectorShuffle<'_>) -> Result<()> {
    let result = cx.result_type();
    let found = it.components.words().len() as u64;
    let expected = result.count().unwrap_or(found);
    ensure!(
        found == expected,
        "operand-count",
        "{result} has {expected} components, but gets {found}"
    );
    let Some((first, second)) = cx
        .type_of(it.vector_1)
        .count()
        .zip(cx.type_of(it.vector_2).count())
    else {
        return Ok(());
    };
    match it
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

fn select(cx: &Cx<'_>, it: view::Select) -> Result<()> {
    let result = cx.result_type();
    let condition = cx.type_of(it.condition);
    match result.op() {
        Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage => {
            cx.needs(
                &[Capability::BindlessTextureNV],
                format_args!("selecting {result}"),
            )?;
        }
        Op::TypeArray | Op::TypeMatrix | Op::TypeStruct if cx.since(4) => {}
        _ if result.is(SCALAR.or_vector()) || result.is(POINTER) => {}
        _ => {
            return Err(result.mismatch(format!(
                "a scalar, a pointer or a {}",
                ["vector", "composite"][cx.since(4) as usize]
            )));
        }
    }
    match condition.is(BOOL) {
        true if cx.since(4) || !result.is(SCALAR.vector()) => Ok(()),
        _ => condition
            .must_match(Aspect::Count, result.must_be(SCALAR.or_vector())?)
            .map(drop),
    }
}

/// Whether two types are the same, or are arrays or structs of such, each pair of which is also `alike`.
pub(super) fn logically_match(
    cx: &Cx<'_>,
    a: Typed<'_>,
    b: Typed<'_>,
    alike: impl Fn(Id, Id) -> bool,
) -> bool {
    let Some(first) = a.ty.zip(b.ty) else {
        return false;
    };
    let mut pending = vec![first];
    let mut seen = FxHashSet::default();
    while let Some((a, b)) = pending.pop() {
        if a == b || !seen.insert((a, b)) {
            continue;
        }
        match (cx.ty(a), cx.ty(b)) {
            _ if !alike(a.id(), b.id()) => return false,
            (Type::Struct(a), Type::Struct(b)) if a.words().len() == b.words().len() => {
                pending.extend(a.zip(b))
            }
            (
                Type::Array {
                    element: a,
                    length: Some(m),
                },
                Type::Array {
                    element: b,
                    length: Some(n),
                },
            ) if m == n
                || cx
                    .constant_bits(m)
                    .is_some_and(|length| Some(length) == cx.constant_bits(n)) =>
            {
                pending.push((a, b));
            }
            _ => return false,
        }
    }
    true
}

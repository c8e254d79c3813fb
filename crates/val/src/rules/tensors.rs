//! Tensors: their types, their constants, and the instructions that reach their elements.

use super::prelude::*;

pub(super) fn instruction(cx: &Cx<'_>) -> Result<()> {
    match cx.op {
        Op::TypeTensorARM => declaration(cx, cx.view()),
        Op::ConstantComposite | Op::SpecConstantComposite
            if cx.result_type().op() == Op::TypeTensorARM =>
        {
            constant(cx)
        }
        Op::ConstantComposite | Op::SpecConstantComposite => Ok(()),
        Op::TensorReadARM => {
            let view::TensorReadARM {
                tensor,
                coordinates,
                tensor_operands,
                ..
            } = cx.view();
            access(
                cx,
                tensor,
                coordinates,
                tensor_operands.map(|operands| operands.value),
                TensorOperands::MakeElementAvailableARM,
            )
        }
        Op::TensorWriteARM => {
            let view::TensorWriteARM {
                tensor,
                coordinates,
                tensor_operands,
                ..
            } = cx.view();
            let barred =
                TensorOperands::MakeElementVisibleARM | TensorOperands::OutOfBoundsValueARM;
            access(
                cx,
                tensor,
                coordinates,
                tensor_operands.map(|operands| operands.value),
                barred,
            )
        }
        Op::TensorQuerySizeARM => {
            let view::TensorQuerySizeARM {
                tensor, dimension, ..
            } = cx.view();
            if let Some((rank, axis)) =
                rank(cx, cx.type_of(tensor))?.zip(cx.constant_bits(dimension))
            {
                ensure!(
                    axis < rank,
                    "tensor",
                    "a tensor of rank {rank} has no dimension {axis}"
                );
            }
            Ok(())
        }
        _ => cx.no_rule(),
    }
}

/// A tensor's rank, which must be stated, unless specialisation decides it.
fn rank(cx: &Cx<'_>, tensor: Typed<'_>) -> Result<Option<u64>> {
    let rank = tensor
        .must_view::<view::TypeTensorARM>()?
        .rank
        .ok_or_else(|| tensor.mismatch("a tensor with a rank"))?;
    Ok(cx.constant_bits(rank))
}

/// The sizes in a tensor's shape, as far as they are stated and fixed.
fn sizes(cx: &Cx<'_>, tensor: &view::TypeTensorARM) -> Vec<Option<u64>> {
    let parts = tensor
        .shape
        .and_then(|shape| cx.def_view::<view::ConstantComposite<'_>>(shape));
    parts
        .into_iter()
        .flat_map(|shape| shape.constituents)
        .map(|id| cx.constant_bits(id))
        .collect()
}

fn one_per_axis(ty: Typed<'_>, rank: Option<u64>) -> Result<()> {
    ty.must_be(Pattern::Array(
        rank.map(|rank| rank.try_into().unwrap_or(u32::MAX)),
        &INT,
    ))
    .map(drop)
}

fn declaration(cx: &Cx<'_>, tensor: view::TypeTensorARM) -> Result<()> {
    cx.the_type(tensor.element_type).must_be(NUMBER.or(BOOL))?;
    cx.ids()
        .skip(1)
        .try_for_each(|id| cx.must_be_constant(id))?;
    let Some(rank) = tensor.rank else {
        return Ok(());
    };
    cx.type_of(rank).must_be(INT)?;
    ensure!(
        cx.constant_bits(rank) != Some(0),
        "tensor",
        "a tensor's rank cannot be 0"
    );
    tensor.shape.map_or(Ok(()), |shape| {
        one_per_axis(cx.type_of(shape), cx.constant_bits(rank))
    })?;
    ensure!(
        !sizes(cx, &tensor).contains(&Some(0)),
        "tensor",
        "a tensor's size cannot be 0 in any dimension"
    );
    Ok(())
}

/// A constant tensor lists its slices along the outermost dimension.
fn constant(cx: &Cx<'_>) -> Result<()> {
    let whole = cx.result_type();
    let tensor: view::TypeTensorARM = whole.must_view()?;
    ensure!(
        tensor.shape.is_some(),
        "tensor",
        "a constant tensor needs a shape"
    );
    let own = sizes(cx, &tensor);
    let count = cx.ids().count() as u64;
    if let Some(&Some(wanted)) = own.first() {
        ensure!(
            count == wanted,
            "tensor",
            "the shape asks for {wanted} constituents, but there are {count}"
        );
    }
    let Some(own_rank) = rank(cx, whole)? else {
        return Ok(());
    };
    let mut last_checked = None;
    for slice in cx.ids().map(|id| cx.type_of(id)) {
        if last_checked.replace(slice.ty) == Some(slice.ty) {
            continue;
        }
        if own_rank <= 1 {
            slice.must_equal(whole.element())?;
            continue;
        }
        let inner = sizes(cx, &slice.must_view()?);
        slice.element().must_equal(whole.element())?;
        let alike = inner
            .iter()
            .zip(own.iter().skip(1))
            .all(|(a, b)| a.zip(*b).is_none_or(|(a, b)| a == b));
        if !alike || rank(cx, slice)?.is_some_and(|rank| rank != own_rank - 1) {
            return Err(
                slice.mismatch("a tensor with the result's shape but for its first dimension")
            );
        }
    }
    Ok(())
}

fn access(
    cx: &Cx<'_>,
    tensor: Id,
    coordinates: Id,
    mask: Option<TensorOperands>,
    barred: TensorOperands,
) -> Result<()> {
    one_per_axis(cx.type_of(coordinates), rank(cx, cx.type_of(tensor))?)?;
    let mask = mask.unwrap_or(TensorOperands(0));
    ensure!(
        !mask.intersects(barred),
        "tensor",
        "{} cannot have {}",
        cx.op,
        TensorOperands(mask.0 & barred.0)
    );
    let shares = mask.intersects(
        TensorOperands::MakeElementAvailableARM | TensorOperands::MakeElementVisibleARM,
    );
    ensure!(
        !shares || mask.contains(TensorOperands::NonPrivateElementARM),
        "tensor",
        "{mask} needs NonPrivateElementARM"
    );
    Ok(())
}

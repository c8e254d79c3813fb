//! Instructions on cooperative matrices and vectors, and the tensor layouts that address them.

use super::prelude::*;

type Use = CooperativeMatrixUse;

const SHARED: &[StorageClass] = &[
    StorageClass::Workgroup,
    StorageClass::StorageBuffer,
    StorageClass::PhysicalStorageBuffer,
];

/// The operands of a cooperative matrix type, where specialisation does not decide them.
#[derive(Clone, Copy, Default)]
struct Shape {
    scope: Option<u32>,
    rows: Option<u32>,
    columns: Option<u32>,
    usage: Option<Use>,
}

fn shape(cx: &Cx<'_>, matrix: Typed<'_>) -> Shape {
    let words = matrix
        .ty
        .and_then(|ty| cx.def_inst(ty.id()))
        .map_or(&[][..], Inst::arguments);
    // They follow the component type. The older type has no use.
    let [scope, rows, columns, usage] =
        [1, 2, 3, 4].map(|index| cx.constant_u32(Id::new(*words.get(index)?)?));
    Shape {
        scope,
        rows,
        columns,
        usage: usage.map(CooperativeMatrixUse),
    }
}

/// Fails if the values that are known differ.
fn agree(cx: &Cx<'_>, what: &str, values: &[Option<u32>]) -> Result<()> {
    let mut known = values.iter().flatten();
    if let Some(first) = known.next()
        && let Some(other) = known.find(|&other| other != first)
    {
        bail!(
            "cooperative-shape",
            "in {}, {what} must agree, but one is {first} and another {other}",
            cx.op
        );
    }
    Ok(())
}

pub(super) fn instruction(cx: &Cx<'_>) -> Result<()> {
    match cx.op {
        Op::CooperativeMatrixLoadKHR | Op::CooperativeMatrixStoreKHR => matrix_memory(cx),
        Op::CooperativeMatrixLoadNV | Op::CooperativeMatrixStoreNV => matrix_memory(cx),
        Op::CooperativeMatrixLoadTensorNV | Op::CooperativeMatrixStoreTensorNV => tensor_memory(cx),
        Op::CooperativeMatrixMulAddKHR | Op::CooperativeMatrixMulAddNV => multiply(cx),
        Op::CooperativeMatrixConvertUseEXT | Op::CooperativeMatrixTransposeNV => convert_use(cx),
        Op::CooperativeMatrixReduceEXT => reduce(cx, cx.view()),
        Op::CooperativeMatrixPerElementOpEXT => per_element(cx, cx.view()),
        Op::CooperativeVectorMatrixMulNV | Op::CooperativeVectorMatrixMulAddNV => {
            vector_multiply(cx)
        }
        Op::CooperativeVectorLoadNV | Op::CooperativeVectorStoreNV => vector_memory(cx),
        Op::CooperativeVectorOuterProductAccumulateNV
        | Op::CooperativeVectorReduceSumAccumulateNV => vector_memory(cx),
        Op::TensorLayoutSetDimensionNV
        | Op::TensorLayoutSetStrideNV
        | Op::TensorLayoutSetBlockSizeNV => per_axis(cx, 1),
        Op::TensorViewSetDimensionNV | Op::TensorViewSetStrideNV => per_axis(cx, 1),
        Op::TensorLayoutSliceNV => per_axis(cx, 2),
        Op::CompositeConstructCoopMatQCOM => packed(cx, cx.result_type(), cx.first_operand_type()),
        Op::CompositeExtractCoopMatQCOM => packed(cx, cx.first_operand_type(), cx.result_type()),
        Op::BitCastArrayQCOM | Op::ExtractSubArrayQCOM => array_cast(cx),
        _ => cx.no_rule(),
    }
}

fn matrix_memory(cx: &Cx<'_>) -> Result<()> {
    if cx.is_vulkan() || is!(cx.op, Op: CooperativeMatrixLoadNV | CooperativeMatrixStoreNV) {
        cx.first_operand_type()
            .must_be(Pattern::Pointer(SHARED, &ANY))
            .vuid("Pointer-08973")?;
    }
    let layout = cx
        .operand("MemoryLayout")
        .and_then(|id| cx.constant_u32(id))
        .map(CooperativeMatrixLayout);
    let Some(layout) = layout.filter(|layout| layout.info().is_some()) else {
        return Ok(());
    };
    let Some(stride) = cx.operand("Stride") else {
        bail!("cooperative-operand", "the layout {layout} needs a stride")
    };
    let matrix = cx
        .operand("Object")
        .map_or(cx.result_type(), |id| cx.type_of(id));
    let Shape { rows, columns, .. } = shape(cx, matrix);
    // Arm's layouts are made of blocks of four lines, each of 16 bytes times the stride.
    let (lines, length) = match layout {
        CooperativeMatrixLayout::RowBlockedInterleavedARM => (rows, columns),
        CooperativeMatrixLayout::ColumnBlockedInterleavedARM => (columns, rows),
        _ => return Ok(()),
    };
    cx.needs(&[Capability::CooperativeMatrixLayoutsARM], layout)?;
    let Some(stride) = cx.constant_u32(stride) else {
        return Ok(());
    };
    ensure!(
        matches!(stride, 1 | 2 | 4),
        "cooperative-operand",
        "the stride of {layout} is 1, 2 or 4, not {stride}"
    );
    let block = 128 * stride / matrix.bits().max(1);
    let whole = lines.is_none_or(|lines| lines.is_multiple_of(4))
        && length.is_none_or(|length| length.is_multiple_of(block));
    ensure!(
        whole,
        "cooperative-shape",
        "for {layout} the matrix must be whole blocks of 4 lines of {block} components"
    );
    Ok(())
}

/// The result is `A * B + C`.
fn multiply(cx: &Cx<'_>) -> Result<()> {
    let [a, b, c] = [0, 1, 2].map(|index| {
        cx.ids()
            .nth(index)
            .map(|id| shape(cx, cx.type_of(id)))
            .unwrap_or_default()
    });
    let d = shape(cx, cx.result_type());
    let uses = [
        (a, Use::MatrixAKHR),
        (b, Use::MatrixBKHR),
        (c, Use::MatrixAccumulatorKHR),
        (d, Use::MatrixAccumulatorKHR),
    ];
    for (name, (matrix, wanted)) in ["A", "B", "C", "the result"].into_iter().zip(uses) {
        let usage = matrix.usage.unwrap_or(wanted);
        ensure!(
            usage == wanted,
            "cooperative-shape",
            "in {}, the use of {name} must be {wanted}, not {usage}",
            cx.op
        );
    }
    agree(cx, "the scopes", &[a.scope, b.scope, c.scope, d.scope])?;
    agree(
        cx,
        "the rows of A, C and the result",
        &[a.rows, c.rows, d.rows],
    )?;
    agree(
        cx,
        "the columns of B, C and the result",
        &[b.columns, c.columns, d.columns],
    )?;
    agree(
        cx,
        "the columns of A and the rows of B",
        &[a.columns, b.rows],
    )
}

/// An accumulator becomes an operand of a multiplication, or the other way round.
fn convert_use(cx: &Cx<'_>) -> Result<()> {
    let from = shape(cx, cx.first_operand_type());
    let to = shape(cx, cx.result_type());
    let transposed = cx.op == Op::CooperativeMatrixTransposeNV
        || cx.inst.result().is_some_and(|id| {
            cx.decorations
                .has(id, Decoration::CooperativeMatrixTransposeEXT)
        });
    let result = cx.result_type().component();
    let given = cx.first_operand_type().component();
    if result.is(INT) && given.is(INT) {
        result.must_match(Aspect::Width, given)?;
    } else {
        result.must_equal(given)?;
    }
    let (rows, columns) = if transposed {
        (from.columns, from.rows)
    } else {
        (from.rows, from.columns)
    };
    agree(cx, "the scopes", &[from.scope, to.scope])?;
    agree(cx, "the rows", &[rows, to.rows])?;
    agree(cx, "the columns", &[columns, to.columns])?;
    let usage = |ty: Typed<'_>| {
        ty.view::<view::TypeCooperativeMatrixKHR>()
            .map(|matrix| matrix.usage)
    };
    let unchanged = usage(cx.first_operand_type()) == usage(cx.result_type());
    let [from, to] =
        [from, to].map(|shape| shape.usage.map(|usage| usage == Use::MatrixAccumulatorKHR));
    ensure!(
        !unchanged && (from.is_none() || from != to),
        "cooperative-shape",
        "{} converts to or from an accumulator",
        cx.op
    );
    Ok(())
}

/// The result and parameter types of the function `id`.
fn callback<'a>(cx: &'a Cx<'_>, id: Id) -> Result<(Typed<'a>, Vec<Typed<'a>>)> {
    let ty = cx
        .def_view::<view::Function>(id)
        .map(|function| cx.ty(function.function_type));
    let Some(Type::Function { result, parameters }) = ty else {
        bail!(
            "cooperative-operand",
            "{} must be a function",
            cx.describe_operand(id)
        )
    };
    Ok((
        cx.the_type(result),
        parameters.map(|ty| cx.the_type(ty)).collect(),
    ))
}

fn arity(cx: &Cx<'_>, function: Id, parameters: &[Typed<'_>], wanted: usize) -> Result<()> {
    let label = || cx.describe_operand(function);
    let count = parameters.len();
    ensure!(
        count == wanted,
        "cooperative-operand",
        "{} must have {wanted} parameters, but has {count}",
        label()
    );
    Ok(())
}

fn reduce(cx: &Cx<'_>, inst: view::CooperativeMatrixReduceEXT) -> Result<()> {
    type Reduce = CooperativeMatrixReduce;
    let from = shape(cx, cx.type_of(inst.matrix));
    let to = shape(cx, cx.result_type());
    agree(cx, "the scopes", &[from.scope, to.scope])?;
    let accumulators = [from.usage, to.usage]
        .iter()
        .flatten()
        .all(|&usage| usage == Use::MatrixAccumulatorKHR);
    ensure!(
        accumulators,
        "cooperative-shape",
        "{} works on accumulators",
        cx.op
    );
    let doubled = |count: Option<u32>| count.map(|count| count.saturating_mul(2));
    match inst.reduce {
        Reduce::Row => agree(cx, "the rows", &[from.rows, to.rows])?,
        Reduce::Column => agree(cx, "the columns", &[from.columns, to.columns])?,
        Reduce::_2x2 => {
            agree(
                cx,
                "the rows and twice the result's",
                &[from.rows, doubled(to.rows)],
            )?;
            agree(
                cx,
                "the columns and twice the result's",
                &[from.columns, doubled(to.columns)],
            )?;
        }
        other => ensure!(
            other == Reduce::Row | Reduce::Column,
            "cooperative-operand",
            "{other} is not a reduction"
        ),
    }
    let (result, parameters) = callback(cx, inst.combine_func)?;
    arity(cx, inst.combine_func, &parameters, 2)?;
    parameters
        .iter()
        .chain([&result])
        .try_for_each(|ty| ty.must_equal(cx.result_type().component()).map(drop))
}

fn per_element(cx: &Cx<'_>, inst: view::CooperativeMatrixPerElementOpEXT<'_>) -> Result<()> {
    let matrix = cx.result_type();
    let (result, parameters) = callback(cx, inst.func)?;
    result.must_equal(matrix.component())?;
    arity(cx, inst.func, &parameters, 3 + inst.operands.words().len())?;
    // The function takes a row, a column and an element, and then the further operands.
    parameters[0].must_be(INT32)?;
    parameters[1].must_be(INT32)?;
    parameters[2].must_equal(matrix.component())?;
    // Another matrix is passed element by element.
    inst.operands
        .map(|id| cx.type_of(id))
        .zip(&parameters[3..])
        .try_for_each(|(given, parameter)| {
            let passed = if given.is(NUMBER.cooperative()) {
                given.must_equal(matrix)?.component()
            } else {
                given
            };
            parameter.must_equal(passed).map(drop)
        })
}

/// How many axes a tensor layout or view has.
fn axes(cx: &Cx<'_>, ty: Typed<'_>) -> Option<u32> {
    cx.constant_u32(Id::new(*cx.def_inst(ty.ty?.id())?.arguments().first()?)?)
}

/// After the layout or the view itself, the instruction takes `each` values for each axis.
fn per_axis(cx: &Cx<'_>, each: u64) -> Result<()> {
    let Some(axes) = axes(cx, cx.result_type()) else {
        return Ok(());
    };
    let count = cx.ids().count() as u64 - 1;
    let wanted = u64::from(axes) * each;
    ensure!(
        count == wanted,
        "cooperative-operand",
        "for {axes} axes {} takes {wanted} values, not {count}",
        cx.op
    );
    Ok(())
}

fn tensor_memory(cx: &Cx<'_>) -> Result<()> {
    cx.first_operand_type()
        .must_be(Pattern::Pointer(SHARED, &ANY))?;
    let Some(matrix) = cx.ids().nth(1) else {
        return Ok(());
    };
    let Some(layout) = cx.ids().nth(2) else {
        return Ok(());
    };
    let component = cx.type_of(matrix).component();
    let axes = axes(cx, cx.type_of(layout));
    if let Some(view) = cx.operand("TensorView") {
        cx.type_of(view)
            .must_be(Pattern::Declared(Op::TypeTensorViewNV))?;
    }
    let scalar = cx.operand("DecodeFunc");
    let vector = cx.operand("DecodeVectorFunc");
    ensure!(
        scalar.is_some() || vector.is_none(),
        "cooperative-operand",
        "DecodeVectorFunc needs DecodeFunc beside it"
    );
    for (function, is_vector) in [(scalar, false), (vector, true)] {
        let Some(function) = function else { continue };
        ensure!(
            cx.op == Op::CooperativeMatrixLoadTensorNV,
            "cooperative-operand",
            "only a load can decode"
        );
        let (result, parameters) = callback(cx, function)?;
        let decoded = if is_vector {
            result
                .must_be(NUMBER.vector_of(2).or_vector_of(4).or_vector_of(8))?
                .component()
        } else {
            result
        };
        decoded.must_equal(component)?;
        arity(cx, function, &parameters, 3)?;
        parameters[0].must_be(Pattern::Pointer(
            &[StorageClass::PhysicalStorageBuffer],
            &ANY,
        ))?;
        parameters[1..]
            .iter()
            .try_for_each(|ty| ty.must_be(Pattern::Array(axes, &INT32)).map(drop))?;
    }
    Ok(())
}

/// Cooperative vectors lie in arrays of numbers in shared memory.
fn vector_memory(cx: &Cx<'_>) -> Result<()> {
    for pointer in cx
        .ids()
        .map(|id| cx.type_of(id))
        .filter(|ty| ty.is(POINTER))
    {
        let array = pointer.must_be(Pattern::Pointer(SHARED, &ANY))?.pointee();
        if array.ty.is_some()
            && !(is!(array.op(), Op: TypeArray | TypeRuntimeArray) && array.element().is(NUMBERS))
        {
            return Err(array.mismatch("an array of scalars or vectors"));
        }
    }
    Ok(())
}

fn vector_multiply(cx: &Cx<'_>) -> Result<()> {
    let number = |name: &str| cx.constant_u32(cx.operand(name)?);
    let count = |vector: Typed<'_>| vector.count().map(|count| count as u32);
    vector_memory(cx)?;
    cx.result_type()
        .component()
        .must_be(Pattern::OneOf(&[INT32, FLOAT.bits(16 | 32)]))?;
    agree(
        cx,
        "M and the size of the result",
        &[number("M"), count(cx.result_type())],
    )?;
    match number("InputInterpretation").map(ComponentType) {
        None | Some(ComponentType::SignedInt8PackedNV | ComponentType::UnsignedInt8PackedNV) => {
            Ok(())
        }
        _ => agree(
            cx,
            "K and the size of the input",
            &[number("K"), count(cx.first_operand_type())],
        ),
    }
}

const ARRAY_ELEMENT: Pattern<'_> = Pattern::OneOf(&[INT32, FLOAT.bits(16 | 32)]);

fn array_bits(array: Typed<'_>) -> Option<u32> {
    u32::try_from(array.count()?)
        .ok()?
        .checked_mul(array.bits())
}

fn array_cast(cx: &Cx<'_>) -> Result<()> {
    let source = cx.first_operand_type();
    let result = cx.result_type();
    source
        .element()
        .must_be(ARRAY_ELEMENT)
        .and(result.element().must_be(ARRAY_ELEMENT))?;
    if cx.op == Op::BitCastArrayQCOM {
        agree(
            cx,
            "the sizes in bits",
            &[array_bits(source), array_bits(result)],
        )
    } else {
        Ok(())
    }
}

/// An array that holds one row or column of a matrix, as its components or packed in words.
fn packed(cx: &Cx<'_>, matrix: Typed<'_>, array: Typed<'_>) -> Result<()> {
    let Shape {
        rows,
        columns,
        usage: Some(usage),
        ..
    } = shape(cx, matrix)
    else {
        return Ok(());
    };
    if !array.element().is(UINT32) {
        array.element().must_equal(matrix.component())?;
    }
    let is_accumulator = usage == Use::MatrixAccumulatorKHR;
    matrix.component().must_be(if is_accumulator {
        ARRAY_ELEMENT
    } else {
        const { Pattern::OneOf(&[INT.bits(8), FLOAT.bits(16 | 32)]) }
    })?;
    let length = if usage == Use::MatrixBKHR {
        rows
    } else {
        columns
    };
    let line = length.and_then(|length| length.checked_mul(matrix.bits()));
    let fixed = (!is_accumulator).then_some(256);
    agree(
        cx,
        "the bits of a line of the matrix, of the array, and the 256 of an operand",
        &[line, array_bits(array), fixed],
    )
}

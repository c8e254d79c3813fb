//! Loads, stores and copies; access chains; array lengths and pointer comparisons.

use super::composites::{logically_match, part};
use super::prelude::*;
use super::variables::stores_narrow;

pub(super) fn instruction(cx: &Cx<'_>) -> Result<()> {
    match cx.op {
        Op::Load => load(cx, cx.view())?,
        Op::Store => store(cx, cx.view())?,
        Op::CopyMemory => copy(cx, cx.view())?,
        Op::CopyMemorySized => sized_copy(cx, cx.view())?,
        Op::ArrayLength => {
            let inst: view::ArrayLength = cx.view();
            return array_length(
                cx,
                inst.structure,
                cx.type_of(inst.structure).pointee(),
                inst.array_member,
            );
        }
        Op::UntypedArrayLengthKHR => {
            let inst: view::UntypedArrayLengthKHR = cx.view();
            return array_length(
                cx,
                inst.pointer,
                cx.the_type(inst.structure.as_type()),
                inst.array_member,
            );
        }
        Op::PtrEqual | Op::PtrNotEqual | Op::PtrDiff => return comparison(cx),
        Op::CooperativeMatrixLengthKHR => return length_of(cx, Op::TypeCooperativeMatrixKHR),
        Op::CooperativeMatrixLengthNV => return length_of(cx, Op::TypeCooperativeMatrixNV),
        op if AccessChain::is(op) => {
            return AccessChain::of(cx.inst).map_or(Ok(()), |chain| access_chain(cx, chain));
        }
        op if is!(op.class().unwrap_or(Class::Exclude), Class: Memory | Group | Reserved)
            && has_memory_operands(op) => {}
        _ => return cx.no_rule(),
    }
    super::memory_operands::check(cx)
}

fn has_memory_operands(op: Op) -> bool {
    op.info().is_some_and(|info| {
        info.operands
            .iter()
            .any(|operand| operand.kind == OperandKind::MemoryAccess)
    })
}

fn length_of(cx: &Cx<'_>, op: Op) -> Result<()> {
    cx.ids().try_for_each(|ty| {
        cx.the_type(ty.as_type())
            .must_be(Pattern::Declared(op))
            .map(drop)
    })
}

pub(super) fn is_block_array(context: &Context<'_>, ty: TypeId) -> bool {
    matches!(context.ty(ty), Type::Array { element, .. } if context.decorations.is_block(element))
}

/// Whether a pointer into Uniform storage comes from a variable that is a `Block`, and so cannot be
/// written.
fn in_uniform_block(cx: &Cx<'_>, pointer: Id) -> bool {
    let is_uniform = cx.is_vulkan() && cx.type_of(pointer).class() == Some(StorageClass::Uniform);
    let variable = is_uniform
        .then(|| cx.data_type(cx.root_pointer(pointer)))
        .flatten();
    variable
        .and_then(|ty| cx.the_type(ty).without_arrays().ty)
        .is_some_and(|ty| cx.decorations.has(ty.id(), Decoration::Block))
}

fn must_be_sized(cx: &Cx<'_>, ty: Typed<'_>) -> Result<()> {
    let is_unsized = is!(ty.op(), Op: TypeStruct | TypeArray | TypeRuntimeArray)
        && !cx.options.before_hlsl_legalization
        && ty.holds("runtime arrays", |ty| {
            cx.type_op(ty) == Op::TypeRuntimeArray
        });
    ensure!(
        !is_unsized,
        "runtime-array",
        "{} cannot move {ty}, whose size is not known",
        cx.op
    );
    Ok(())
}

fn load(cx: &Cx<'_>, load: view::Load<'_>) -> Result<()> {
    super::pointers::must_be_usable(cx, load.pointer)?;
    must_be_sized(cx, cx.result_type())
}

/// Whether both are structs, in which no member has two different offsets.
fn have_same_offsets(cx: &Cx<'_>, left: Id, right: Id) -> bool {
    let offsets = |structure| -> FxHashMap<u32, u32> {
        cx.decorations(structure)
            .filter(|applied| applied.decoration == Decoration::Offset)
            .filter_map(|applied| Some((applied.member?, *applied.parameters.first()?)))
            .collect()
    };
    let right_offsets = offsets(right);
    let agrees = |(member, offset)| {
        right_offsets
            .get(&member)
            .is_none_or(|&other| other == offset)
    };
    cx.op_of(left) == Op::TypeStruct && offsets(left).into_iter().all(agrees)
}

fn store(cx: &Cx<'_>, store: view::Store<'_>) -> Result<()> {
    let pointer = cx.type_of(store.pointer);
    let object = cx.type_of(store.object);
    super::pointers::must_be_usable(cx, store.pointer)?;
    let same_layout = |left, right| have_same_offsets(cx, left, right);
    if pointer.op() == Op::TypePointer
        && !(cx.options.relax_struct_store
            && logically_match(cx, object, pointer.pointee(), same_layout))
    {
        object.must_equal(pointer.pointee())?;
    }
    if cx.is_vulkan() && !cx.options.before_hlsl_legalization && !object.is(NUMBERS) {
        let is_handle = |ty| match cx.type_op(ty) {
            Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage => {
                !cx.has(Capability::BindlessTextureNV)
            }
            op => op == Op::TypeAccelerationStructureKHR,
        };
        ensure!(
            !object.holds("handles", is_handle),
            "read-only" / "OpTypeImage-06924",
            "Vulkan cannot store {object}"
        );
    }
    must_be_writable(cx, store.pointer)
}

fn must_be_writable(cx: &Cx<'_>, pointer: Id) -> Result<()> {
    let Some(class) = cx.type_of(pointer).class() else {
        return Ok(());
    };
    let is_read_only =
        is!(class, StorageClass: UniformConstant | Input | PushConstant | ShaderRecordBufferKHR);
    ensure!(
        !is_read_only,
        "read-only",
        "{pointer} points into {class}, which cannot be written"
    );
    if class == StorageClass::HitAttributeKHR {
        let reads_only =
            |entry: &EntryPoint| is!(entry.model, ExecutionModel: AnyHitKHR | ClosestHitKHR);
        cx.never_from(
            "writes a hit attribute as only an intersection shader may",
            reads_only,
        )
        .vuid("HitAttributeKHR-04703")?;
    }
    ensure!(
        !in_uniform_block(cx, pointer),
        "read-only" / "Uniform-06925",
        "a uniform block cannot be written"
    );
    Ok(())
}

fn copy(cx: &Cx<'_>, copy: view::CopyMemory<'_>) -> Result<()> {
    let mut typed = [copy.target, copy.source]
        .into_iter()
        .map(|id| cx.type_of(id).pointee())
        .filter(|pointee| pointee.ty.is_some());
    let Some(ty) = typed.next() else {
        bail!(
            "operand-type",
            "OpCopyMemory needs one pointer that has a type"
        )
    };
    ty.must_be(ANY).map(drop)
}

fn sized_copy(cx: &Cx<'_>, copy: view::CopyMemorySized<'_>) -> Result<()> {
    let Some(size) = cx.constant_value(copy.size) else {
        return Ok(());
    };
    ensure!(
        size > 0,
        "copy-size",
        "the size of a copy must be above 0, but is {size}"
    );
    for class in [copy.target, copy.source]
        .into_iter()
        .filter_map(|id| cx.type_of(id).class())
    {
        let unit = [8, 16]
            .into_iter()
            .find(|&bits| stores_narrow(cx, class, bits))
            .map_or(4, |bits| bits / 8);
        let fits = !cx.has(Capability::Shader) || size % i128::from(unit) == 0;
        ensure!(
            fits,
            "copy-size" / Vuid::Runtime("Size-11165"),
            "a copy in {class} must be a multiple of {unit} bytes, not {size}"
        );
    }
    Ok(())
}

fn access_chain(cx: &Cx<'_>, chain: AccessChain<'_>) -> Result<()> {
    let result = cx.result_type();
    let base = cx.type_of(chain.base);
    let start = chain.start(cx);
    let Some(class) = base.class() else {
        return Ok(());
    };
    result.must_be(Pattern::Pointer(&[class], &ANY))?;
    if let Some(ty) = chain.base_type {
        if !start.is(ANY) || start.is(POINTER) {
            return Err(start.mismatch("a type other than a pointer"));
        }
        if let Some(own) = cx.data_type(chain.base).or(base.pointee().ty) {
            let fits = own == ty || !(is_block_array(cx, own) || is_block_array(cx, ty));
            ensure!(
                fits,
                "operand-type",
                "an array of blocks cannot be read as another type, but {own} is read as {ty}"
            );
        }
    }
    let limit = cx.options.limits.access_chain_indexes;
    cx.check_limit(
        chain.indexes.words().len(),
        limit,
        "indexes",
        "access-chain-indexes",
    )?;
    let mut reached = start;
    for id in chain.indexes {
        let value = cx.constant_value(id);
        let index = match reached.op() {
            Op::TypeStruct if value.is_none() => {
                bail!(
                    "index",
                    "{id} selects a member of {reached}, so it must be an OpConstant"
                )
            }
            Op::TypeStruct => value.map(|value| value as u64),
            _ => None,
        };
        let is_negative = value.is_some_and(|value| value < 0) && cx.addresses_logically(class);
        ensure!(
            !is_negative,
            "index",
            "the index {id} of a logical pointer cannot be negative"
        );
        reached = part(reached, index)?;
    }
    if chain.base_type.is_none() {
        result.pointee().must_equal(reached.reached())?;
    }
    let Some(element) = chain.element else {
        return Ok(());
    };
    let is_whole = start.ty.is_some_and(|ty| cx.decorations.is_block(ty))
        && class != StorageClass::PhysicalStorageBuffer;
    let steps = cx.constant_value(element).is_some_and(|value| value != 0);
    ensure!(
        !(is_whole && steps),
        "index",
        "a pointer to a block cannot step, so {element} must be 0"
    );
    stepping_base(cx, base, class)
}

/// The base of a chain with an `Element`, which steps through an array that the base points into.
fn stepping_base(cx: &Cx<'_>, base: Typed<'_>, class: StorageClass) -> Result<()> {
    let is_explicit = is!(class, StorageClass: Uniform | StorageBuffer | PhysicalStorageBuffer | PushConstant)
        || class == StorageClass::Workgroup && cx.has(Capability::WorkgroupMemoryExplicitLayoutKHR);
    let has = |decoration| {
        base.ty
            .is_some_and(|ty| cx.decorations.has(ty.id(), decoration))
    };
    let has_stride = has(Decoration::ArrayStride) || has(Decoration::ArrayStrideIdEXT);
    let fits = has_stride || !is_explicit || !cx.has(Capability::Shader);
    ensure!(
        fits,
        "operand-type",
        "in {}, the type of the base needs an ArrayStride",
        cx.op
    );
    let (capability, vuid) = match class {
        _ if !cx.is_vulkan() => return Ok(()),
        StorageClass::PhysicalStorageBuffer => return Ok(()),
        StorageClass::Workgroup => (Capability::VariablePointers, "Base-07651"),
        StorageClass::StorageBuffer => (Capability::VariablePointersStorageBuffer, "Base-07652"),
        _ => bail!(
            "storage-class" / "Base-07650",
            "in Vulkan, {} cannot step through {class}",
            cx.op
        ),
    };
    cx.needs(&[capability], format_args!("{} through {class}", cx.op))
        .vuid(vuid)
}

fn array_length(cx: &Cx<'_>, pointer: Id, structure: Typed<'_>, member: u32) -> Result<()> {
    let count = structure
        .must_view::<view::TypeStruct>()?
        .member_types
        .words()
        .len();
    ensure!(
        member as usize + 1 == count,
        "index",
        "member {member} is not the last of {structure}"
    );
    structure
        .member(member)
        .must_be(Pattern::Declared(Op::TypeRuntimeArray))?;
    let fits = !in_uniform_block(cx, pointer);
    ensure!(
        fits,
        "runtime-array" / "OpArrayLength-11805",
        "the length of an array in a uniform block is not known"
    );
    Ok(())
}

fn comparison(cx: &Cx<'_>) -> Result<()> {
    let mut operands = cx.ids().map(|id| cx.type_of(id));
    let Some((first, second)) = operands.next().zip(operands.next()) else {
        return Ok(());
    };
    let Some(class) = first.class() else {
        return Ok(());
    };
    let is_untyped = first.pointee().ty.is_none() || second.pointee().ty.is_none();
    if is_untyped && cx.op != Op::PtrDiff {
        second.must_be(Pattern::Pointer(&[class], &ANY))?;
    } else {
        second.must_equal(first)?;
    }
    ensure!(
        class != StorageClass::PhysicalStorageBuffer,
        "storage-class",
        "{} cannot compare pointers into {class}",
        cx.op
    );
    match cx.addressing {
        AddressingModel::Logical => super::pointers::must_be_variable(cx, class, "comparing"),
        _ => Ok(()),
    }
}

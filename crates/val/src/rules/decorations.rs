//! What each decoration may be applied to, how often, and beside which others.

use spirula_ir::Decorated;

use super::prelude::*;

/// What a decoration may be applied to, apart from members.
#[derive(Clone, Copy)]
enum Target {
    Anything,
    Nothing,
    /// The results of these instructions, and what to call them.
    Results(&'static [Op], &'static str),
    /// A pointer that is a memory object declaration.
    MemoryObject,
    /// A value.
    Object,
}

const STRUCT: Target = Target::Results(&[Op::TypeStruct], "a struct type");
const VARIABLE: Target = Target::Results(&[Op::Variable, Op::UntypedVariableKHR], "a variable");
const ARRAY: Target = Target::Results(&[Op::TypeArray, Op::TypeRuntimeArray], "an array type");
const STRIDED: Target = Target::Results(
    &[
        Op::TypeArray,
        Op::TypeRuntimeArray,
        Op::TypeNodePayloadArrayAMDX,
        Op::TypePointer,
        Op::TypeUntypedPointerKHR,
    ],
    "an array or pointer type",
);
const SPECIALISABLE: Target = Target::Results(
    &[
        Op::SpecConstant,
        Op::SpecConstantTrue,
        Op::SpecConstantFalse,
        Op::SpecConstantDataKHR,
    ],
    "a specialisation constant with a value of its own",
);
const WRAPPING: Target = Target::Results(
    &[
        Op::IAdd,
        Op::ISub,
        Op::IMul,
        Op::ShiftLeftLogical,
        Op::SNegate,
        Op::ExtInst,
        Op::ExtInstWithForwardRefsKHR,
    ],
    "integer arithmetic that can wrap",
);
const MATRIX_CONVERSIONS: &[Op] = &[
    Op::CooperativeMatrixConvertUseEXT,
    Op::FConvert,
    Op::SConvert,
    Op::UConvert,
    Op::ConvertFToS,
    Op::ConvertFToU,
    Op::ConvertSToF,
    Op::ConvertUToF,
];

/// What a decoration may be applied to, and whether a member is allowed too.
fn target_of(decoration: Decoration) -> (Target, bool) {
    use Target::*;
    match decoration {
        Decoration::RowMajor
        | Decoration::ColMajor
        | Decoration::MatrixStride
        | Decoration::OffsetIdEXT => (Nothing, true),
        Decoration::Block
        | Decoration::BufferBlock
        | Decoration::GLSLShared
        | Decoration::GLSLPacked
        | Decoration::CPacked => (STRUCT, false),
        Decoration::ArrayStride => (STRIDED, false),
        Decoration::ArrayStrideIdEXT => (ARRAY, false),
        Decoration::SpecId => (SPECIALISABLE, false),
        Decoration::NoSignedWrap | Decoration::NoUnsignedWrap => (WRAPPING, false),
        Decoration::CooperativeMatrixTransposeEXT => (
            Results(MATRIX_CONVERSIONS, "a cooperative matrix's conversion"),
            false,
        ),
        Decoration::Invariant | Decoration::Location | Decoration::PerVertexKHR => (VARIABLE, true),
        Decoration::Constant
        | Decoration::Index
        | Decoration::Binding
        | Decoration::DescriptorSet
        | Decoration::InputAttachmentIndex => (VARIABLE, false),
        Decoration::NoPerspective
        | Decoration::Flat
        | Decoration::Patch
        | Decoration::Centroid
        | Decoration::Sample
        | Decoration::Component => (MemoryObject, true),
        Decoration::Restrict
        | Decoration::Volatile
        | Decoration::Coherent
        | Decoration::NonWritable
        | Decoration::NonReadable => (MemoryObject, true),
        Decoration::XfbBuffer
        | Decoration::XfbStride
        | Decoration::Stream
        | Decoration::PerPrimitiveEXT => (MemoryObject, true),
        Decoration::Aliased | Decoration::RestrictPointer | Decoration::AliasedPointer => {
            (MemoryObject, false)
        }
        Decoration::Uniform | Decoration::UniformId => (Object, false),
        Decoration::SaturatedConversion
        | Decoration::FPRoundingMode
        | Decoration::FPFastMathMode
        | Decoration::NoContraction => (Anything, false),
        Decoration::Alignment
        | Decoration::AlignmentId
        | Decoration::MaxByteOffset
        | Decoration::MaxByteOffsetId => (Anything, false),
        Decoration::FuncParamAttr
        | Decoration::LinkageAttributes
        | Decoration::NonUniform
        | Decoration::CounterBuffer => (Anything, false),
        _ => (Anything, true),
    }
}

/// Pairs that one target cannot have together.
const EXCLUSIVE: &[(Decoration, Decoration)] = &[
    (Decoration::Block, Decoration::BufferBlock),
    (Decoration::RowMajor, Decoration::ColMajor),
    (Decoration::Restrict, Decoration::Aliased),
    (Decoration::RestrictPointer, Decoration::AliasedPointer),
    (Decoration::Offset, Decoration::OffsetIdEXT),
    (Decoration::ArrayStride, Decoration::ArrayStrideIdEXT),
    (Decoration::FPFastMathMode, Decoration::NoContraction),
];

/// In Vulkan, the storage classes of the variables that may have a decoration, and the rule that
/// says so. `None` if any may.
fn vulkan_classes(
    decoration: Decoration,
) -> Option<(&'static [StorageClass], Option<&'static str>)> {
    const LOCATED: &[StorageClass] = list!(StorageClass:
        Input Output RayPayloadKHR IncomingRayPayloadKHR HitAttributeKHR HitObjectAttributeNV
        HitObjectAttributeEXT CallableDataKHR IncomingCallableDataKHR ShaderRecordBufferKHR TileImageEXT
    );
    const BOUND: &[StorageClass] =
        list!(StorageClass: StorageBuffer Uniform UniformConstant TileAttachmentQCOM);
    const INTERFACE: &[StorageClass] = list!(StorageClass: Input Output);
    Some(match decoration {
        Decoration::Location | Decoration::Component => (LOCATED, Some("Location-06672")),
        Decoration::Binding | Decoration::DescriptorSet => (BOUND, Some("DescriptorSet-06491")),
        Decoration::InputAttachmentIndex => (
            &[StorageClass::UniformConstant],
            Some("InputAttachmentIndex-06678"),
        ),
        Decoration::Invariant => (INTERFACE, Some("Invariant-04677")),
        Decoration::PerVertexKHR => (&[StorageClass::Input], Some("PerVertexKHR-06777")),
        Decoration::Index => (&[StorageClass::Output], None),
        _ if INTERPOLATIONS.contains(&decoration) => (INTERFACE, Some("Flat-04670")),
        _ => return None,
    })
}

pub(super) const INTERPOLATIONS: &[Decoration] = &[
    Decoration::Flat,
    Decoration::NoPerspective,
    Decoration::Sample,
    Decoration::Centroid,
];

/// Each decoration against its target.
pub(super) fn module(context: &Context<'_>) {
    for &(target, applied) in &context.decorations.all {
        let exists = |member: u32| {
            context
                .part_count(target.as_type())
                .is_some_and(|count| u64::from(member) < count)
        };
        // A member that does not exist has had its error.
        let is_struct = context.op_of(target) == Op::TypeStruct;
        if applied
            .member
            .is_some_and(|member| !(is_struct && exists(member)))
        {
            continue;
        }
        context.check(applied.inst, |cx| {
            suits_target(cx, target, applied).amend(|error| match cx.def_inst(target) {
                Some(definition) => error.related(definition, "the target"),
                None => error,
            })?;
            is_unique(cx, target, applied)
        });
    }
    for function in context.functions() {
        context.check(function, |cx| {
            let id = cx.view::<view::Function>().result;
            let defined = cx.blocks(function).next().is_some();
            ensure!(
                defined || is_import(cx, id),
                "linkage",
                "{id} has no blocks, so its linkage must be Import"
            );
            ensure!(
                !defined || !is_import(cx, id),
                "linkage",
                "{id} has blocks, so its linkage cannot be Import"
            );
            Ok(())
        });
    }
}

fn suits_target(cx: &Cx<'_>, target: Id, applied: Decorated<'_>) -> Result<()> {
    // A group may hold more than each of its targets can use.
    let is_through_group = named_by(cx, applied.inst) != Some(target);
    if !is_through_group {
        target_kind(cx, target, applied)?;
    }
    particular(cx, target, applied)
}

/// What an annotation names: its target, or a group.
fn named_by(cx: &Cx<'_>, inst: InstId) -> Option<Id> {
    cx.used_ids(inst).next().map(|(_, id)| id)
}

fn is_import(cx: &Cx<'_>, id: Id) -> bool {
    let linkage = cx.decorations.get(id, None, Decoration::LinkageAttributes);
    linkage.is_some_and(|applied| applied.parameters.last() == Some(&LinkageType::Import.0))
}

/// The target is the kind of thing that the decoration is for.
fn target_kind(
    cx: &Cx<'_>,
    target: Id,
    Decorated {
        decoration, member, ..
    }: Decorated<'_>,
) -> Result<()> {
    let (allowed, on_member) = target_of(decoration);
    let op = cx.op_of(target);
    let ty = cx.type_of(target);
    if member.is_some() {
        ensure!(
            on_member,
            "decoration-target",
            "{decoration} cannot decorate a member"
        );
        return Ok(());
    }
    let declares = is!(op, Op: Variable | UntypedVariableKHR | FunctionParameter | RawAccessChainNV | BufferPointerEXT);
    let (fits, wanted) = match allowed {
        Target::Anything => (true, ""),
        Target::Nothing => (false, "a member of a struct"),
        Target::Results(ops, wanted) => (ops.contains(&op), wanted),
        Target::MemoryObject => (
            declares && ty.is(POINTER),
            "a variable or a pointer parameter",
        ),
        Target::Object => (ty.is(ANY), "a value"),
    };
    ensure!(
        fits,
        "decoration-target",
        "{decoration} is only for {wanted}, but {target} is an {op}"
    );
    if cx.is_vulkan()
        && let Some((classes, vuid)) = vulkan_classes(decoration)
        && let Some(class) = ty.class()
        && !classes.contains(&class)
    {
        let classes = either(classes);
        let error = error!(
            "decoration-storage",
            "{decoration} is only for {classes} storage, but {target} is in {class}"
        );
        return Err(error.optional_vuid(vuid));
    }
    Ok(())
}

/// The decoration is not repeated, and meets none that excludes it.
fn is_unique(
    cx: &Cx<'_>,
    target: Id,
    Decorated {
        decoration,
        member,
        inst,
        ..
    }: Decorated<'_>,
) -> Result<()> {
    let whose = || {
        member.map_or(target.to_string(), |member| {
            format!("member {member} of {target}")
        })
    };

    let repeatable = is!(decoration, Decoration: FuncParamAttr | UserSemantic | UserTypeGOOGLE)
        || is!(decoration, Decoration: CacheControlLoadINTEL | CacheControlStoreINTEL);
    let first = cx
        .decorations
        .get(target, member, decoration)
        .map_or(inst, |first| first.inst);
    if first != inst && !repeatable && named_by(cx, first) == named_by(cx, inst) {
        return Err(error!(
            "decoration-repeated",
            "{} has {decoration} twice",
            whose()
        ))
        .related(cx.inst(first), "first here");
    }
    let rival = EXCLUSIVE
        .iter()
        .find(|&&(_, second)| second == decoration)
        .and_then(|&(first, _)| cx.decorations.get(target, member, first));
    rival.map_or(Ok(()), |rival| {
        Err(error!(
            "decoration-conflict",
            "{} cannot have both {} and {decoration}",
            whose(),
            rival.decoration
        ))
        .related(cx.inst(rival.inst), "the other")
    })
}

/// What single decorations ask of their targets.
fn particular(cx: &Cx<'_>, target: Id, applied: Decorated<'_>) -> Result<()> {
    let decoration = applied.decoration;
    let op = cx.op_of(target);
    let value = applied.parameters.first().copied().unwrap_or(0);
    match decoration {
        Decoration::RelaxedPrecision if applied.member.is_none() => {
            ensure!(
                !op.is_type(),
                "decoration-target",
                "RelaxedPrecision cannot decorate a type"
            )
        }
        Decoration::BuiltIn if applied.member.is_none() => {
            let is_size = BuiltIn(value) == BuiltIn::WorkgroupSize && cx.has(Capability::Shader);
            let (fits, wanted) = if is_size {
                (op.is_constant(), "constant")
            } else {
                (cx.variable(target).is_some(), "variable")
            };
            ensure!(
                fits,
                "decoration-target",
                "{} is only for a {wanted}, but {target} is an {op}",
                BuiltIn(value)
            );
        }
        Decoration::LinkageAttributes if is_import(cx, target) => {
            let initialised = cx
                .variable(target)
                .is_some_and(|variable| variable.initialised);
            ensure!(
                !initialised,
                "linkage",
                "{target} is imported, so it cannot have an initialiser"
            );
        }
        Decoration::ArrayStride | Decoration::ArrayStrideIdEXT | Decoration::OffsetIdEXT => {
            let of_blocks = cx
                .array_element(target.as_type())
                .is_some_and(|element| cx.decorations.is_block(element));
            ensure!(
                !of_blocks,
                "block-layout",
                "an array of blocks cannot have {decoration}"
            );
            let fits = decoration == Decoration::ArrayStride
                || cx.holds(target.as_type(), "descriptor", |ty| {
                    super::heaps::is_descriptor(cx.type_op(ty))
                });
            ensure!(
                fits,
                "decoration-target",
                "{decoration} is only for a type that holds a descriptor"
            );
        }
        Decoration::NonWritable | Decoration::NonReadable if applied.member.is_none() => {
            accessible(cx, target, decoration)?
        }
        Decoration::FPRoundingMode => rounded(cx, target)?,
        Decoration::CooperativeMatrixTransposeEXT => {
            _ = cx.type_of(target).must_be(NUMBER.cooperative())?
        }
        Decoration::Component => super::locations::component(cx, target, applied.member, value)?,
        _ => {}
    }
    if cx.is_vulkan() && is!(decoration, Decoration: Location | Component) {
        let built_in = applied.member.is_none() && cx.decorations.has(target, Decoration::BuiltIn);
        ensure!(
            !built_in,
            "location" / "Location-04915",
            "a built-in cannot have a {decoration}"
        );
    }
    Ok(())
}

/// `NonWritable` and `NonReadable` are for memory that could otherwise be written or read.
fn accessible(cx: &Cx<'_>, target: Id, decoration: Decoration) -> Result<()> {
    let pointer = cx.type_of(target);
    let held = cx
        .variable(target)
        .map_or(pointer.pointee().without_arrays().ty, |variable| {
            variable.inner
        });
    let is_variable = cx.variable(target).is_some();
    let locals_too = decoration == Decoration::NonWritable && cx.since(V1_4);
    let fits = match pointer.class() {
        _ if cx.op_of(target) == Op::RawAccessChainNV => true,
        Some(StorageClass::Uniform) if cx.op_of(target) == Op::BufferPointerEXT => {
            decoration == Decoration::NonReadable
        }
        Some(StorageClass::StorageBuffer) if !is_variable => true,
        Some(StorageClass::Uniform | StorageClass::StorageBuffer) => {
            held.is_none_or(|held| cx.decorations.is_block(held))
        }
        Some(StorageClass::Private | StorageClass::Function) if is_variable && locals_too => true,
        _ => held.is_none_or(|held| match cx.def_view::<view::TypeImage>(held.id()) {
            Some(image) => image.sampled == 2,
            None => cx.type_op(held) == Op::TypeTensorARM,
        }),
    };
    let locals = if locals_too {
        ", a Private or Function variable"
    } else {
        ""
    };
    ensure!(
        fits,
        "decoration-target",
        "{decoration} is only for a buffer{locals}, a storage image or a tensor"
    );
    Ok(())
}

/// What `FPRoundingMode` may round.
fn rounded(cx: &Cx<'_>, target: Id) -> Result<()> {
    let op = cx.op_of(target);
    if !cx.has(Capability::Shader) {
        let is_square_root = cx
            .def_inst(target)
            .and_then(|inst| cx.ext_inst(inst))
            .is_some_and(|ext| ext.name() == "sqrt");
        if is_square_root || op == Op::FDiv {
            return cx.needs(
                &[Capability::RoundedDivideSqrtINTEL],
                "rounding a division or a square root",
            );
        }
        let converts =
            is!(op, Op: FConvert | ConvertFToS | ConvertFToU | ConvertSToF | ConvertUToF);
        ensure!(
            converts,
            "decoration-target",
            "FPRoundingMode is only for a conversion to or from a float"
        );
        return Ok(());
    }
    ensure!(
        op == Op::FConvert,
        "decoration-target",
        "in a shader, FPRoundingMode is only for OpFConvert"
    );
    const HALVES: Pattern<'_> = {
        const SHARED: &[StorageClass] = &[
            StorageClass::StorageBuffer,
            StorageClass::PhysicalStorageBuffer,
            StorageClass::Uniform,
            StorageClass::PushConstant,
            StorageClass::Input,
            StorageClass::Output,
        ];
        Pattern::Pointer(SHARED, &FLOATS.bits(16))
    };
    for user in cx
        .uses(target)
        .map(|used| used.inst)
        .filter(|&inst| cx.parent(inst).is_some())
    {
        let inst = cx.inst(user);
        let describes = cx
            .ext_inst(inst)
            .is_some_and(|ext| ext.set.is_non_semantic() || ext.set.is_debug_info());
        let stores = inst
            .view::<view::Store<'_>>()
            .is_some_and(|store| cx.type_of(store.pointer).is(HALVES));
        if !(stores || describes || inst.op() == Op::FConvert) {
            return Err(error!(
                "decoration-target",
                "a rounded value can only be stored through {HALVES}"
            ))
            .related(inst, "used here");
        }
    }
    Ok(())
}

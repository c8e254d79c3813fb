//! Annotation instructions: what each decoration may be applied to, how often, and beside which others.

use spirula_ir::Decorated;

use super::prelude::*;

type D = Decoration;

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
fn target_of(decoration: D) -> (Target, bool) {
    use Target::*;
    match decoration {
        D::RowMajor | D::ColMajor | D::MatrixStride | D::OffsetIdEXT => (Nothing, true),
        D::Block | D::BufferBlock | D::GLSLShared | D::GLSLPacked | D::CPacked => (STRUCT, false),
        D::ArrayStride => (STRIDED, false),
        D::ArrayStrideIdEXT => (ARRAY, false),
        D::SpecId => (SPECIALISABLE, false),
        D::NoSignedWrap | D::NoUnsignedWrap => (WRAPPING, false),
        D::CooperativeMatrixTransposeEXT => (
            Results(MATRIX_CONVERSIONS, "a cooperative matrix's conversion"),
            false,
        ),
        D::Invariant | D::Location | D::PerVertexKHR => (VARIABLE, true),
        D::Constant | D::Index | D::Binding | D::DescriptorSet | D::InputAttachmentIndex => {
            (VARIABLE, false)
        }
        D::NoPerspective | D::Flat | D::Patch | D::Centroid | D::Sample | D::Component => {
            (MemoryObject, true)
        }
        D::Restrict | D::Volatile | D::Coherent | D::NonWritable | D::NonReadable => {
            (MemoryObject, true)
        }
        D::XfbBuffer | D::XfbStride | D::Stream | D::PerPrimitiveEXT => (MemoryObject, true),
        D::Aliased | D::RestrictPointer | D::AliasedPointer => (MemoryObject, false),
        D::Uniform | D::UniformId => (Object, false),
        D::SaturatedConversion | D::FPRoundingMode | D::FPFastMathMode | D::NoContraction => {
            (Anything, false)
        }
        D::Alignment | D::AlignmentId | D::MaxByteOffset | D::MaxByteOffsetId => (Anything, false),
        D::FuncParamAttr | D::LinkageAttributes | D::NonUniform | D::CounterBuffer => {
            (Anything, false)
        }
        _ => (Anything, true),
    }
}

/// Pairs that one target cannot have together.
const EXCLUSIVE: &[(D, D)] = &[
    (D::Block, D::BufferBlock),
    (D::RowMajor, D::ColMajor),
    (D::Restrict, D::Aliased),
    (D::RestrictPointer, D::AliasedPointer),
    (D::Offset, D::OffsetIdEXT),
    (D::ArrayStride, D::ArrayStrideIdEXT),
    (D::FPFastMathMode, D::NoContraction),
];

/// In Vulkan, the storage classes of the variables that may have some decorations, and the rule that says so.
const VULKAN_CLASSES: &[(&[D], &[StorageClass], &str)] = {
    use StorageClass as S;
    const LOCATED: &[S] = &[
        S::Input,
        S::Output,
        S::RayPayloadKHR,
        S::IncomingRayPayloadKHR,
        S::HitAttributeKHR,
        S::HitObjectAttributeNV,
        S::HitObjectAttributeEXT,
        S::CallableDataKHR,
        S::IncomingCallableDataKHR,
        S::ShaderRecordBufferKHR,
        S::TileImageEXT,
    ];
    const BOUND: &[S] = &[
        S::StorageBuffer,
        S::Uniform,
        S::UniformConstant,
        S::TileAttachmentQCOM,
    ];
    &[
        (&[D::Location, D::Component], LOCATED, "Location-06672"),
        (
            &[D::Binding, D::DescriptorSet],
            BOUND,
            "DescriptorSet-06491",
        ),
        (
            &[D::InputAttachmentIndex],
            &[S::UniformConstant],
            "InputAttachmentIndex-06678",
        ),
        (INTERPOLATIONS, &[S::Input, S::Output], "Flat-04670"),
        (&[D::Invariant], &[S::Input, S::Output], "Invariant-04677"),
        (&[D::PerVertexKHR], &[S::Input], "PerVertexKHR-06777"),
        (&[D::Index], &[S::Output], ""),
    ]
};

pub(super) const INTERPOLATIONS: &[D] = &[D::Flat, D::NoPerspective, D::Sample, D::Centroid];

/// The form of an annotation instruction.
pub(super) fn instruction(cx: &Cx<'_>) -> Result<()> {
    let is_group = |id: Id| cx.op_of(id) == Op::DecorationGroup;
    match cx.op {
        Op::Decorate | Op::DecorateId | Op::DecorateString => stated(cx),
        Op::MemberDecorate | Op::MemberDecorateString | Op::MemberDecorateIdEXT => stated(cx),
        Op::DecorationGroup => {
            let group = cx.view::<view::DecorationGroup>().result;
            let takes_group = |inst: InstId| {
                is!(cx.op(inst), Op: Name | Decorate | DecorateId | DecorateString | GroupDecorate | GroupMemberDecorate)
                    || cx
                        .ext_inst(cx.inst(inst))
                        .is_some_and(|ext| ext.set.is_non_semantic())
            };
            let stray = cx.uses(group).find(|used| !takes_group(used.inst));
            stray.map_or(Ok(()), |used| {
                Err(error!(
                    "decoration-group",
                    "the group {group} cannot be an operand of {}",
                    cx.op(used.inst)
                ))
                .related(cx.inst(used.inst), "used here")
            })
        }
        Op::GroupDecorate => {
            let view::GroupDecorate {
                decoration_group: group,
                targets,
            } = cx.view();
            ensure!(
                is_group(group),
                "decoration-group",
                "{group} is not a decoration group"
            );
            let mut seen = FxHashSet::default();
            for target in targets {
                ensure!(
                    !is_group(target),
                    "decoration-group",
                    "a group cannot be applied to the group {target}"
                );
                ensure!(
                    seen.insert(target),
                    "decoration-group",
                    "{target} is a target twice"
                );
            }
            Ok(())
        }
        Op::GroupMemberDecorate => {
            let view::GroupMemberDecorate {
                decoration_group: group,
                mut targets,
            } = cx.view();
            ensure!(
                is_group(group),
                "decoration-group",
                "{group} is not a decoration group"
            );
            targets.try_for_each(|(target, member)| member_exists(cx, target, member))
        }
        _ => cx.no_rule(),
    }
}

fn member_exists(cx: &Cx<'_>, target: Id, member: u32) -> Result<()> {
    let count = cx
        .the_type(target.as_type())
        .must_view::<view::TypeStruct<'_>>()?
        .member_types
        .words()
        .len();
    ensure!(
        (member as usize) < count,
        "member-index",
        "{target} has {count} members, and so no member {member}"
    );
    Ok(())
}

fn stated(cx: &Cx<'_>) -> Result<()> {
    let Some(mark) = cx.stated(cx.id) else {
        return Ok(());
    };
    let Some(target) = cx.ids().next() else {
        return Ok(());
    };
    let decoration = mark.decoration;
    mark.member
        .map_or(Ok(()), |member| member_exists(cx, target, member))?;
    let takes_ids = decoration
        .info()
        .is_some_and(|info| info.parameters.iter().any(|it| it.kind.is_id_use()));
    let gives_ids = is!(cx.op, Op: DecorateId | MemberDecorateIdEXT);
    let parameters = if takes_ids {
        "ids as parameters"
    } else {
        "no id as a parameter"
    };
    ensure!(
        takes_ids == gives_ids,
        "decoration-form",
        "{decoration} has {parameters}, so {} cannot state it",
        cx.op
    );
    if cx.op == Op::MemberDecorateIdEXT {
        ensure!(
            decoration == D::OffsetIdEXT,
            "decoration-form",
            "{} is only for OffsetIdEXT",
            cx.op
        );
    }
    if gives_ids {
        ensure!(
            cx.op_of(target) != Op::DecorationGroup,
            "decoration-group",
            "{} cannot decorate a group",
            cx.op
        );
        if let Some(late) = cx.ids().skip(1).find(|&id| cx.def(id) >= cx.def(target)) {
            bail!(
                "decoration-form",
                "{late}, a parameter of {decoration}, must be defined before its target {target}"
            );
        }
    }
    let value = mark.parameters.first().copied().unwrap_or(0);
    match decoration {
        D::FPFastMathMode => fast_math(FPFastMathMode(value))?,
        D::ArrayStrideIdEXT | D::OffsetIdEXT => cx.ids().skip(1).try_for_each(|id| {
            cx.type_of(id).must_be(INT32)?;
            let zero_stride = decoration == D::ArrayStrideIdEXT && cx.constant_bits(id) == Some(0);
            ensure!(
                !zero_stride,
                "block-layout",
                "an array's stride cannot be 0"
            );
            cx.must_be_constant(id)
        })?,
        D::GLSLShared | D::GLSLPacked if cx.is_vulkan() => {
            bail!(
                "decoration-environment" / "GLSLShared-04669",
                "Vulkan does not allow {decoration}"
            )
        }
        D::FPRoundingMode
            if cx.is_vulkan() && !is!(FPRoundingMode(value), FPRoundingMode: RTE | RTZ) =>
        {
            bail!(
                "decoration-environment" / "FPRoundingMode-04675",
                "Vulkan rounds only by RTE or RTZ"
            )
        }
        D::Coherent | D::Volatile if cx.memory == MemoryModel::Vulkan => {
            return Err(error!(
                "decoration-environment",
                "the Vulkan memory model does not allow {decoration}"
            )
            .help("state it on each access, with memory operands or memory semantics"));
        }
        _ => {}
    }
    Ok(())
}

/// The flags that `AllowTransform` builds on.
pub(super) fn fast_math(mode: FPFastMathMode) -> Result<()> {
    let needed = FPFastMathMode::AllowContract | FPFastMathMode::AllowReassoc;
    let holds = !mode.contains(FPFastMathMode::AllowTransform) || mode.contains(needed);
    ensure!(
        holds,
        "fast-math",
        "AllowTransform needs AllowContract and AllowReassoc, but the flags are {mode}"
    );
    Ok(())
}

/// Each decoration against its target.
pub(super) fn module(context: &Context<'_>) {
    for &(target, mark) in &context.marks.all {
        let exists = |member: u32| {
            context
                .part_count(target.as_type())
                .is_some_and(|count| u64::from(member) < count)
        };
        if mark
            .member
            .is_none_or(|member| context.op_of(target) == Op::TypeStruct && exists(member))
        {
            context.check(mark.inst, |cx| {
                // A group may hold more than each of its targets can use.
                let fits = if named_by(cx, mark.inst) == Some(target) {
                    placed(cx, target, mark)
                } else {
                    Ok(())
                };
                let fits = fits.and_then(|()| particular(cx, target, mark));
                cx.def_inst(target)
                    .into_iter()
                    .fold(fits, |fits, def| fits.related(def, "the target"))?;
                alone(cx, target, mark)
            });
        }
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

/// What an annotation names: its target, or a group.
fn named_by(cx: &Cx<'_>, inst: InstId) -> Option<Id> {
    cx.used_ids(inst).next().map(|(_, id)| id)
}

fn is_import(cx: &Cx<'_>, id: Id) -> bool {
    let linkage = cx.marks.get(id, None, D::LinkageAttributes);
    linkage.is_some_and(|mark| mark.parameters.last() == Some(&LinkageType::Import.0))
}

fn placed(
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
    let row = VULKAN_CLASSES
        .iter()
        .find(|row| row.0.contains(&decoration))
        .filter(|_| cx.is_vulkan());
    if let Some(((_, classes, vuid), class)) = row
        .zip(ty.class())
        .filter(|(row, class)| !row.1.contains(class))
    {
        let classes = either(*classes);
        let error = error!(
            "decoration-storage",
            "{decoration} is only for {classes} storage, but {target} is in {class}"
        );
        return Err(if vuid.is_empty() {
            error
        } else {
            error.vuid(vuid)
        });
    }
    Ok(())
}

/// The decoration is not repeated, and meets none that excludes it.
fn alone(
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

    let repeatable = is!(decoration, D: FuncParamAttr | UserSemantic | UserTypeGOOGLE)
        || is!(decoration, D: CacheControlLoadINTEL | CacheControlStoreINTEL);
    let first = cx
        .marks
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
        .find(|pair| pair.1 == decoration)
        .and_then(|pair| cx.marks.get(target, member, pair.0));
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
fn particular(cx: &Cx<'_>, target: Id, mark: Decorated<'_>) -> Result<()> {
    let decoration = mark.decoration;
    let op = cx.op_of(target);
    let value = mark.parameters.first().copied().unwrap_or(0);
    match decoration {
        D::RelaxedPrecision if mark.member.is_none() => {
            ensure!(
                !op.is_type(),
                "decoration-target",
                "RelaxedPrecision cannot decorate a type"
            )
        }
        D::BuiltIn if mark.member.is_none() => {
            let is_size = BuiltIn(value) == BuiltIn::WorkgroupSize && cx.has(Capability::Shader);
            let (fits, wanted) = if is_size {
                (op.is_constant(), "constant")
            } else {
                (cx.declared(target).is_some(), "variable")
            };
            ensure!(
                fits,
                "decoration-target",
                "{} is only for a {wanted}, but {target} is an {op}",
                BuiltIn(value)
            );
        }
        D::LinkageAttributes if is_import(cx, target) => {
            let initialised = cx
                .declared(target)
                .is_some_and(|variable| variable.initialised);
            ensure!(
                !initialised,
                "linkage",
                "{target} is imported, so it cannot have an initialiser"
            );
        }
        D::ArrayStride | D::ArrayStrideIdEXT | D::OffsetIdEXT => {
            let of_blocks = cx
                .array_element(target.as_type())
                .is_some_and(|element| cx.marks.is_block(element));
            ensure!(
                !of_blocks,
                "block-layout",
                "an array of blocks cannot have {decoration}"
            );
            let fits = decoration == D::ArrayStride
                || cx.holds(target.as_type(), "descriptor", |ty| {
                    super::heaps::is_descriptor(cx.type_op(ty))
                });
            ensure!(
                fits,
                "decoration-target",
                "{decoration} is only for a type that holds a descriptor"
            );
        }
        D::NonWritable | D::NonReadable if mark.member.is_none() => {
            accessible(cx, target, decoration)?
        }
        D::FPRoundingMode => rounded(cx, target)?,
        D::CooperativeMatrixTransposeEXT => drop(cx.type_of(target).must_be(NUMBER.cooperative())?),
        D::Component => super::locations::component(cx, target, mark.member, value)?,
        _ => {}
    }
    if cx.is_vulkan() && is!(decoration, D: Location | Component) {
        let built_in = mark.member.is_none() && cx.marks.has(target, D::BuiltIn);
        ensure!(
            !built_in,
            "location" / "Location-04915",
            "a built-in cannot have a {decoration}"
        );
    }
    Ok(())
}

/// `NonWritable` and `NonReadable` are for memory that could otherwise be written or read.
fn accessible(cx: &Cx<'_>, target: Id, decoration: D) -> Result<()> {
    let pointer = cx.type_of(target);
    let held = cx
        .declared(target)
        .map_or(pointer.pointee().without_arrays().ty, |variable| {
            variable.inner
        });
    let is_variable = cx.declared(target).is_some();
    let locals_too = decoration == D::NonWritable && cx.since(4);
    let fits = match pointer.class() {
        _ if cx.op_of(target) == Op::RawAccessChainNV => true,
        Some(StorageClass::Uniform) if cx.op_of(target) == Op::BufferPointerEXT => {
            decoration == D::NonReadable
        }
        Some(StorageClass::StorageBuffer) if !is_variable => true,
        Some(StorageClass::Uniform | StorageClass::StorageBuffer) => {
            held.is_none_or(|held| cx.marks.is_block(held))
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
        let root = cx
            .def_inst(target)
            .and_then(|inst| cx.ext_inst(inst))
            .is_some_and(|ext| ext.name() == "sqrt");
        if root || op == Op::FDiv {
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
        use StorageClass as S;
        const SHARED: &[S] = &[
            S::StorageBuffer,
            S::PhysicalStorageBuffer,
            S::Uniform,
            S::PushConstant,
            S::Input,
            S::Output,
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

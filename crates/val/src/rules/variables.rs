//! Variables: what each storage class may hold, and which stages may use it.

use super::narrow::is_storage_only;
use super::prelude::*;

/// A row is `Class "VUID": Model Model;`, where the VUID may be left out.
macro_rules! stage_rules {
    (@vuid) => { None };
    (@vuid $vuid:literal) => { Some($vuid) };
    ($($class:ident $($vuid:literal)?: $($model:ident)*;)*) => {
        &[$(StageRule {
            class: StorageClass::$class,
            vuid: stage_rules!(@vuid $($vuid)?),
            models: list!(ExecutionModel: $($model)*),
        }),*]
    };
}

/// A storage class that only some stages have.
struct StageRule {
    class: StorageClass,
    vuid: Option<&'static str>,
    models: &'static [ExecutionModel],
}

/// These hold only in Vulkan.
const VULKAN_STAGE_RULES: &[StageRule] = stage_rules! {
    Output "None-04644": Vertex TessellationControl TessellationEvaluation Geometry Fragment TaskNV MeshNV TaskEXT
        MeshEXT;
    Workgroup "None-04645": GLCompute TaskNV MeshNV TaskEXT MeshEXT;
    TileImageEXT "None-08720": Fragment;
};

const STAGE_RULES: &[StageRule] = stage_rules! {
    RayPayloadKHR "RayPayloadKHR-04698": RayGenerationKHR ClosestHitKHR MissKHR;
    IncomingRayPayloadKHR "IncomingRayPayloadKHR-04699": ClosestHitKHR AnyHitKHR MissKHR;
    HitAttributeKHR "HitAttributeKHR-04701": IntersectionKHR AnyHitKHR ClosestHitKHR;
    CallableDataKHR "CallableDataKHR-04704": RayGenerationKHR ClosestHitKHR MissKHR CallableKHR;
    IncomingCallableDataKHR "IncomingCallableDataKHR-04705": CallableKHR;
    ShaderRecordBufferKHR "ShaderRecordBufferKHR-07119": RayGenerationKHR IntersectionKHR AnyHitKHR ClosestHitKHR
        CallableKHR MissKHR;
    TaskPayloadWorkgroupEXT: TaskEXT MeshEXT;
    HitObjectAttributeNV: RayGenerationKHR ClosestHitKHR MissKHR;
    HitObjectAttributeEXT: RayGenerationKHR ClosestHitKHR MissKHR;
};

/// The capability that lets a storage class hold numbers of `bits`, which is 8 or 16, when the
/// module cannot compute with them.
fn narrow_storage(class: StorageClass, bits: u32) -> Option<Capability> {
    let (for_8_bits, for_16_bits) = match class {
        StorageClass::StorageBuffer | StorageClass::PhysicalStorageBuffer => (
            Some(Capability::StorageBuffer8BitAccess),
            Capability::StorageBuffer16BitAccess,
        ),
        StorageClass::Uniform => (
            Some(Capability::UniformAndStorageBuffer8BitAccess),
            Capability::UniformAndStorageBuffer16BitAccess,
        ),
        StorageClass::PushConstant => (
            Some(Capability::StoragePushConstant8),
            Capability::StoragePushConstant16,
        ),
        StorageClass::Workgroup => (
            Some(Capability::WorkgroupMemoryExplicitLayout8BitAccessKHR),
            Capability::WorkgroupMemoryExplicitLayout16BitAccessKHR,
        ),
        StorageClass::Input | StorageClass::Output => (None, Capability::StorageInputOutput16),
        _ => return None,
    };
    if bits == 8 {
        for_8_bits
    } else {
        Some(for_16_bits)
    }
}

/// Whether a module has declared that a storage class takes accesses of `bits`, which is 8 or 16.
pub(super) fn stores_narrow(cx: &Cx<'_>, class: StorageClass, bits: u32) -> bool {
    narrow_storage(class, bits).is_some_and(|capability| cx.has(capability))
}

pub(super) fn instruction(cx: &Cx<'_>) -> Result<()> {
    if let Some(typed) = cx.inst.view::<view::Variable>() {
        variable(cx, typed.result, typed.storage_class, typed.initializer)
    } else if let Some(untyped) = cx.inst.view::<view::UntypedVariableKHR>() {
        variable(
            cx,
            untyped.result,
            untyped.storage_class,
            untyped.initializer,
        )
    } else {
        cx.no_rule()
    }
}

fn variable(cx: &Cx<'_>, id: Id, class: StorageClass, initializer: Option<Id>) -> Result<()> {
    cx.result_type().must_be(Pattern::Pointer(&[class], &ANY))?;
    match cx.function {
        Some(_) => ensure!(
            class == StorageClass::Function,
            "storage-class",
            "a local variable cannot be in {class}"
        ),
        None => ensure!(
            class != StorageClass::Function,
            "storage-class",
            "a global variable cannot be in {class}"
        ),
    }
    let is_allocated = !is!(class, StorageClass: Generic | PhysicalStorageBuffer);
    ensure!(
        is_allocated,
        "storage-class",
        "no variable can be in {class}"
    );
    let Some(ty) = cx.data_type(id) else {
        return without_type(cx, id, class);
    };
    let ty = cx.the_type(ty);
    if cx.op == Op::UntypedVariableKHR {
        ty.must_be(ANY)?;
    }
    if let Some(initializer) = initializer {
        cx.run(|cx| initialized(cx, class, ty, initializer));
    }
    if cx.is_vulkan() {
        cx.run(|cx| vulkan(cx, class, ty));
    }
    pointers(cx, class, ty)?;
    contents(cx, id, class, ty)
}

fn without_type(cx: &Cx<'_>, id: Id, class: StorageClass) -> Result<()> {
    let is_own = is!(class, StorageClass: Function | Private | Workgroup);
    let is_needed = is_own || cx.is_vulkan() && class != StorageClass::UniformConstant;
    ensure!(
        !is_needed,
        "variable" / "OpUntypedVariableKHR-11167",
        "a variable in {class} needs a data type"
    );
    let built_in = cx.decoration_value(id, Decoration::BuiltIn).map(BuiltIn);
    let is_heap = matches!(
        built_in,
        Some(BuiltIn::SamplerHeapEXT | BuiltIn::ResourceHeapEXT)
    );
    ensure!(
        is_heap || !cx.is_vulkan(),
        "variable" / "OpUntypedVariableKHR-11347",
        "only a heap may lack a data type"
    );
    Ok(())
}

fn initialized(cx: &Cx<'_>, class: StorageClass, ty: Typed<'_>, initializer: Id) -> Result<()> {
    let op = cx.op_of(initializer);
    let is_global = is!(op, Op: Variable | UntypedVariableKHR)
        && cx.type_of(initializer).class() != Some(StorageClass::Function);
    ensure!(
        op.is_constant() || is_global,
        "initializer",
        "{initializer} is neither a constant nor a global variable"
    );
    cx.type_of(initializer).must_equal(ty)?;
    if cx.is_vulkan() {
        let fits = is!(class, StorageClass: Output | Private | Function | Workgroup);
        ensure!(
            fits,
            "initializer" / "OpVariable-04651",
            "in Vulkan, a variable in {class} has no initializer"
        );
        let fits = class != StorageClass::Workgroup || op == Op::ConstantNull;
        ensure!(
            fits,
            "initializer" / "OpVariable-04734",
            "a Workgroup variable can only start as OpConstantNull"
        );
    }
    let is_given = is!(class, StorageClass: Input | PushConstant | TaskPayloadWorkgroupEXT);
    ensure!(
        !is_given,
        "initializer",
        "a variable in {class} cannot have an initializer"
    );
    Ok(())
}

fn vulkan(cx: &Cx<'_>, class: StorageClass, ty: Typed<'_>) -> Result<()> {
    let one = if is!(ty.op(), Op: TypeArray | TypeRuntimeArray) {
        ty.element()
    } else {
        ty
    };
    let is_handle = is!(one.op(), Op: TypeImage | TypeSampler | TypeSampledImage | TypeAccelerationStructureKHR | TypeTensorARM);
    let (fits, vuid, expected) = match class {
        _ if cx.op == Op::UntypedVariableKHR && class == StorageClass::UniformConstant => {
            (true, "", "")
        }
        StorageClass::UniformConstant => (
            is_handle,
            "UniformConstant-04655",
            "a descriptor or an array of them",
        ),
        StorageClass::Uniform | StorageClass::StorageBuffer => (
            one.op() == Op::TypeStruct,
            "Uniform-06807",
            "a struct or an array of them",
        ),
        StorageClass::PushConstant => (ty.op() == Op::TypeStruct, "PushConstant-06808", "a struct"),
        _ => (true, "", ""),
    };
    ensure!(
        fits,
        "variable" / vuid,
        "a variable in {class} must be {expected}, but is {ty}"
    );

    const UNSIZED: &str = "OpTypeRuntimeArray-04680";
    if ty.op() == Op::TypeRuntimeArray {
        cx.needs(
            &[Capability::RuntimeDescriptorArray],
            "a variable that is a runtime array",
        )
        .vuid(UNSIZED)?;
        let fits = is!(class, StorageClass: StorageBuffer | Uniform | UniformConstant);
        ensure!(
            fits,
            "runtime-array" / UNSIZED,
            "a variable in {class} cannot be a runtime array"
        );
    }
    let last = ty
        .view()
        .and_then(|structure: view::TypeStruct<'_>| structure.member_types.last());
    if last.is_some_and(|last| cx.type_op(last) == Op::TypeRuntimeArray) {
        let is_buffer = is!(class, StorageClass: StorageBuffer | Uniform);
        ensure!(
            is_buffer,
            "runtime-array" / UNSIZED,
            "a variable in {class} cannot end in a runtime array"
        );
        let has = |decoration| {
            ty.ty
                .is_some_and(|ty| cx.decorations.has(ty.id(), decoration))
        };
        let is_block = has(Decoration::Block)
            || class == StorageClass::Uniform && has(Decoration::BufferBlock);
        ensure!(
            is_block,
            "runtime-array" / UNSIZED,
            "{ty} ends in a runtime array, so it must be a block"
        );
    }
    Ok(())
}

/// A variable that holds logical pointers makes them variable pointers.
fn pointers(cx: &Cx<'_>, class: StorageClass, ty: Typed<'_>) -> Result<()> {
    let target = |ty| {
        cx.the_type(ty)
            .class()
            .filter(|&target| cx.is_logical(target))
    };
    let may_hold = is!(ty.op(), Op: TypePointer | TypeUntypedPointerKHR | TypeStruct | TypeArray | TypeRuntimeArray);
    if !may_hold || !ty.holds("logical pointers", |ty| target(ty).is_some()) {
        return Ok(());
    }
    let is_fixed =
        |ty| target(ty).is_some_and(|target| !is!(target, StorageClass: StorageBuffer | Workgroup));
    ensure!(
        !ty.holds("fixed pointers", is_fixed),
        "logical-pointer",
        "a variable cannot hold {ty}, since only pointers into StorageBuffer or Workgroup can vary"
    );
    let into_workgroup = ty.holds("workgroup pointers", |ty| {
        target(ty) == Some(StorageClass::Workgroup)
    });
    let target = if into_workgroup {
        StorageClass::Workgroup
    } else {
        StorageClass::StorageBuffer
    };
    super::pointers::must_be_variable(cx, target, "a variable that holds")?;
    let fits = is!(class, StorageClass: Function | Private);
    ensure!(
        fits,
        "logical-pointer",
        "only a variable in Function or Private can hold a logical pointer"
    );
    Ok(())
}

/// The scalars and vectors that a storage class may hold.
fn contents(cx: &Cx<'_>, id: Id, class: StorageClass, ty: Typed<'_>) -> Result<()> {
    let is_plain = ty.is(NUMBER.bits(32 | 64).or(BOOL).or_vector());
    if is!(class, StorageClass: Function | Private) && is_plain {
        return Ok(());
    }
    let is_external = is!(class, StorageClass: Uniform | StorageBuffer | PushConstant | ShaderRecordBufferKHR)
        || is!(class, StorageClass: Input | Output | AtomicCounter | Image);
    let is_built_in = || {
        cx.decorations.has(id, Decoration::BuiltIn)
            || ty
                .without_arrays()
                .ty
                .is_some_and(|ty| cx.decorations.on_member(ty, Decoration::BuiltIn))
    };
    if is_external && ty.holds("booleans", |ty| cx.type_op(ty) == Op::TypeBool) {
        ensure!(
            is!(class, StorageClass: Input | Output),
            "variable",
            "a boolean has no layout, so it cannot be in {class}"
        );
        ensure!(
            is_built_in(),
            "variable" / "Input-07290",
            "a boolean in {class} must be a built-in"
        );
    }
    if !is!(class, StorageClass: Function | Private) {
        let is_private = |ty| match cx.ty(ty) {
            Type::Float { bits, .. } => bits < 8,
            Type::Opaque(Op::TypeVectorIdEXT) => {
                cx.is_vulkan() && !cx.has(Capability::LongVectorEXT)
            }
            _ => is!(cx.type_op(ty), Op: TypeCooperativeMatrixKHR | TypeCooperativeMatrixNV),
        };
        ensure!(
            !ty.holds("private types", is_private),
            "variable",
            "{ty} can only be in Function or Private, not {class}"
        );
        let is_long = |ty| {
            is!(cx.type_op(ty), Op: TypeVector | TypeVectorIdEXT) && cx.part_count(ty) > Some(4)
        };
        let takes_long = is!(class, StorageClass: Uniform | Workgroup | StorageBuffer | PushConstant | ShaderRecordBufferKHR);
        let fits = takes_long || !cx.is_vulkan() || !ty.holds("long vectors", is_long);
        ensure!(
            fits,
            "variable" / "Type-12297",
            "a vector of more than 4 components cannot be in {class}"
        );
    }
    for (bits, name) in [(8, "8-bit storage"), (16, "16-bit storage")] {
        if ty.holds(name, |ty| {
            is_storage_only(cx, ty) && cx.the_type(ty).bits() == bits
        }) {
            let is_buffer = ty
                .without_arrays()
                .ty
                .is_some_and(|ty| cx.decorations.has(ty.id(), Decoration::BufferBlock));
            let as_class = if is_buffer && class == StorageClass::Uniform {
                StorageClass::StorageBuffer
            } else {
                class
            };
            match narrow_storage(as_class, bits) {
                Some(capability) => cx.needs(&[capability], format_args!("{name} in {class}"))?,
                None => bail!(
                    "storage-only-type",
                    "{class} has no {name} for a type that may only be stored"
                ),
            }
        }
    }
    Ok(())
}

pub(super) fn module(context: &Context<'_>) {
    let classes = count_variables(context);
    let of_vulkan = VULKAN_STAGE_RULES.iter().filter(|_| context.is_vulkan());
    for rule in of_vulkan.chain(STAGE_RULES) {
        let mut entry_points = context.calls.entry_points.iter();
        if classes.contains(&rule.class)
            && entry_points.any(|entry| !rule.models.contains(&entry.model))
        {
            first_use_in_wrong_stage(context, rule);
        }
    }
}

/// Holds the variables to their limits, and gives the storage classes that they have.
fn count_variables(context: &Context<'_>) -> FxHashSet<StorageClass> {
    let limits = context.options.limits;
    let mut globals = 0;
    let mut locals = 0;
    let mut classes = FxHashSet::default();
    let first_blocks = context
        .functions()
        .filter_map(|function| context.blocks(function).next());
    let insts = context
        .section(Section::Globals)
        .chain(first_blocks.flat_map(|block| context.children(block)));
    for inst in insts.filter(|&inst| is!(context.op(inst), Op: Variable | UntypedVariableKHR)) {
        let class = StorageClass(context.inst(inst).arguments()[0]);
        classes.insert(class);
        let (count, limit, what, flag) = if class == StorageClass::Function {
            (
                &mut locals,
                limits.local_variables,
                "local variables",
                "local-variables",
            )
        } else {
            (
                &mut globals,
                limits.global_variables,
                "global variables",
                "global-variables",
            )
        };
        *count += 1;
        // Only the first variable over the limit gets the error.
        if *count == limit as usize + 1 {
            context.check(inst, |cx| cx.check_limit(*count, limit, what, flag));
        }
    }
    classes
}

/// Reports the first instruction that uses the rule's storage class and that another stage reaches.
fn first_use_in_wrong_stage(context: &Context<'_>, rule: &StageRule) {
    let class = rule.class;
    let mut is_reported = false;
    super::each_instruction(context, |cx| {
        if is_reported || cx.function.is_none() {
            return;
        }
        if cx.ids().any(|id| cx.type_of(id).class() == Some(class)) {
            is_reported = !cx.run(|cx| {
                cx.only_in(rule.models, format_args!("{class} storage"))
                    .optional_vuid(rule.vuid)
            });
        }
    });
}

//! The variables through which a module meets the pipeline and the host, and each entry point's
//! list of them.

use super::decorations::INTERPOLATIONS;
use super::prelude::*;
use crate::globals::VariableInfo;

/// The storage classes of which an entry point lists one variable at most in Vulkan, with the rule.
const SINGLE_IN_VULKAN: &[(StorageClass, &str)] = &[
    (StorageClass::PushConstant, "OpVariable-06673"),
    (
        StorageClass::IncomingRayPayloadKHR,
        "IncomingRayPayloadKHR-04700",
    ),
    (StorageClass::HitAttributeKHR, "HitAttributeKHR-04702"),
    (
        StorageClass::IncomingCallableDataKHR,
        "IncomingCallableDataKHR-04706",
    ),
];

pub(super) fn module(context: &Context<'_>) {
    let mut tiles = FxHashMap::default();
    for variable in context.globals() {
        context.check(variable.inst, |cx| {
            declaration(cx, variable)?;
            tile(cx, variable, &mut tiles)?;
            if cx.is_vulkan() {
                vulkan_declaration(cx, variable)
            } else {
                Ok(())
            }
        });
    }
    for (entry, used) in context
        .calls
        .entry_points
        .iter()
        .zip(context.used_globals())
    {
        let listed = context.interface(entry);
        if context.check(entry.inst, |cx| list(cx, entry)) {
            complete(context, entry, used);
        }
        context.check(entry.inst, |cx| single_variables(cx, &listed, used));
        context.check(entry.inst, |cx| workgroup_blocks(cx, &listed));
        for &variable in listed
            .iter()
            .filter(|variable| is!(variable.class, StorageClass: Input | Output))
        {
            context.check(variable.inst, |cx| {
                in_stage(cx, entry, variable).related(cx.inst(entry.inst), "in this entry point")
            });
        }
    }
}

fn declaration(cx: &Cx<'_>, variable: VariableInfo) -> Result<()> {
    let VariableInfo {
        class,
        ty: Some(ty),
        ..
    } = variable
    else {
        return Ok(());
    };
    if class == StorageClass::Workgroup
        && cx.op == Op::UntypedVariableKHR
        && !cx.decorations.has(variable.id, Decoration::BuiltIn)
        && cx.has(Capability::WorkgroupMemoryExplicitLayoutKHR)
    {
        ensure!(
            cx.decorations.has(ty.id(), Decoration::Block),
            "block-missing",
            "an untyped Workgroup variable must hold a Block"
        );
    }
    Ok(())
}

fn vulkan_declaration(cx: &Cx<'_>, variable: VariableInfo) -> Result<()> {
    let VariableInfo {
        id,
        class,
        ty: Some(ty),
        inner: Some(inner),
        ..
    } = variable
    else {
        return Ok(());
    };
    if is!(class, StorageClass: Uniform | StorageBuffer | UniformConstant)
        && !cx.decorations.has(id, Decoration::BuiltIn)
    {
        cx.run(|cx| bound(cx, variable).vuid("UniformConstant-06677"));
    }
    let is_struct = cx.type_op(inner) == Op::TypeStruct;
    match class {
        StorageClass::PushConstant | StorageClass::StorageBuffer if is_struct => {
            let is_block = cx.decorations.has(inner.id(), Decoration::Block);
            ensure!(
                is_block,
                "block-missing" / "PushConstant-06675",
                "a struct in {class} storage needs Block"
            );
        }
        StorageClass::Uniform if is_struct => {
            let is_block = cx.decorations.is_block(inner);
            ensure!(
                is_block,
                "block-missing" / "Uniform-06676",
                "a struct in Uniform storage needs Block or BufferBlock"
            );
        }
        StorageClass::Input | StorageClass::Output => {
            let encoding = |ty| {
                cx.def_view::<view::TypeFloat>(TypeId::id(ty))
                    .and_then(|float| float.floating_point_encoding)
            };
            let is_address = |ty| {
                matches!(
                    cx.ty(ty),
                    Type::Pointer {
                        class: StorageClass::PhysicalStorageBuffer,
                        ..
                    }
                )
            };
            let addressed = cx.holds(ty, "address", is_address);
            ensure!(
                !addressed,
                "interface-type" / "Input-09557",
                "{class} storage cannot hold a physical pointer"
            );
            let has_bfloat = cx.holds(ty, "bfloat16", |ty| {
                encoding(ty) == Some(FPEncoding::BFloat16KHR)
            });
            ensure!(
                !has_bfloat,
                "interface-type" / "OpTypeFloat-10370",
                "{class} storage cannot hold a BFloat16KHR"
            );
            let has_small_float = cx.holds(ty, "encoded float", |ty| encoding(ty).is_some());
            ensure!(
                !has_small_float,
                "interface-type" / "OpTypeFloat-10823",
                "{class} storage cannot hold a float of 8 bits or fewer"
            );
        }
        _ => {}
    }
    let invariant = !is!(class, StorageClass: Input | Output)
        && cx.decorations.on_member(inner, Decoration::Invariant);
    ensure!(
        !invariant,
        "decoration-storage" / "Invariant-04677",
        "a struct in {class} storage cannot have Invariant"
    );
    let is_free_vector = |ty| cx.type_op(ty) == Op::TypeVectorIdEXT && cx.part_count(ty).is_none();
    let explicit = is!(class, StorageClass: Uniform | StorageBuffer | PushConstant)
        || (class == StorageClass::Workgroup && cx.decorations.is_block(inner));
    ensure!(
        !(explicit && cx.holds(ty, "specialised vector", is_free_vector)),
        "block-layout" / "Function-12294",
        "{id} is laid out explicitly, so it cannot hold a vector whose size is a specialisation constant"
    );
    Ok(())
}

/// Tile images and tile attachments. `locations` has the tile images so far.
fn tile(cx: &Cx<'_>, variable: VariableInfo, locations: &mut FxHashMap<u32, Id>) -> Result<()> {
    let VariableInfo {
        id, class, inner, ..
    } = variable;
    let dim = inner
        .and_then(|ty| cx.def_view::<view::TypeImage>(ty.id()))
        .map(|image| image.dim);
    if class == StorageClass::TileAttachmentQCOM {
        ensure!(
            dim.is_none_or(|dim| dim == Dim::_2D),
            "tile" / "OpTypeImage-10693",
            "a tile attachment must be 2D"
        );
        return bound(cx, variable).vuid("TileAttachmentQCOM-10695");
    }
    if class == StorageClass::TileImageEXT {
        ensure!(
            dim == Some(Dim::TileImageDataEXT),
            "tile" / "None-08724",
            "{class} storage is only for tile images"
        );
    }
    if class == StorageClass::TileImageEXT && cx.is_vulkan() {
        let Some(location) = cx.decorations.value(id, None, Decoration::Location) else {
            bail!(
                "tile" / "TileImageEXT-08723",
                "the tile image {id} needs a Location"
            )
        };
        if let Some(other) = locations.insert(location, id) {
            bail!(
                "tile" / "TileImageEXT-08723",
                "the tile images {other} and {id} both have location {location}"
            );
        }
    }
    Ok(())
}

/// A resource has a descriptor set and a binding.
fn bound(cx: &Cx<'_>, VariableInfo { id, class, .. }: VariableInfo) -> Result<()> {
    for needed in [Decoration::DescriptorSet, Decoration::Binding] {
        ensure!(
            cx.decorations.has(id, needed),
            "binding-missing",
            "the {class} variable {id} needs a {needed}"
        );
    }
    Ok(())
}

/// What an `OpEntryPoint` may list.
fn list(cx: &Cx<'_>, entry: &EntryPoint) -> Result<()> {
    let mut seen = FxHashSet::default();
    for &id in &entry.interface {
        let Some(VariableInfo { class, .. }) = cx.variable(id) else {
            bail!(
                "interface-list",
                "an interface lists variables, but {id} is an {}",
                cx.op_of(id)
            )
        };
        ensure!(
            class != StorageClass::Function,
            "interface-list",
            "an interface cannot list the Function variable {id}"
        );
        if cx.since(V1_4) {
            ensure!(seen.insert(id), "interface-list", "{id} is listed twice");
        } else {
            let fits = is!(class, StorageClass: Input | Output);
            ensure!(
                fits,
                "interface-list",
                "before SPIR-V 1.4 only inputs and outputs are listed, but {id} is in {class}"
            );
        }
    }
    Ok(())
}

/// The variables that an entry point uses are listed.
fn complete(context: &Context<'_>, entry: &EntryPoint, used: &[VariableInfo]) {
    let listed: FxHashSet<&Id> = entry.interface.iter().collect();
    for &VariableInfo {
        id, class, inst, ..
    } in used
    {
        if !listed.contains(&id)
            && class != StorageClass::Function
            && (context.since(V1_4) || is!(class, StorageClass: Input | Output))
        {
            let error = error!(
                "interface-list",
                "the entry point {:?} uses {id}, but does not list it", entry.name
            );
            context.check(entry.inst, |_| {
                Err(error.related(context.inst(inst), "the variable"))
            });
        }
    }
}

/// The storage classes of which an entry point has one variable at most.
fn single_variables(cx: &Cx<'_>, listed: &[VariableInfo], used: &[VariableInfo]) -> Result<()> {
    if cx.is_vulkan() {
        for &(class, vuid) in SINGLE_IN_VULKAN {
            at_most_one(cx, listed, class).vuid(vuid)?;
        }
    }
    at_most_one(cx, listed, StorageClass::TaskPayloadWorkgroupEXT)?;
    if cx.is_vulkan() {
        at_most_one(cx, used, StorageClass::PushConstant).vuid("OpEntryPoint-06674")?;
    }
    Ok(())
}

fn at_most_one(cx: &Cx<'_>, variables: &[VariableInfo], class: StorageClass) -> Result<()> {
    if class == StorageClass::PushConstant && cx.has(Capability::PushConstantBanksNV) {
        return Ok(());
    }
    let mut found = variables.iter().filter(|variable| variable.class == class);
    if let Some(first) = found.next()
        && let Some(second) = found.next()
    {
        bail!(
            "interface-list",
            "an entry point has one {class} variable at most, but has {} and {}",
            first.id,
            second.id
        );
    }
    Ok(())
}

/// Workgroup blocks all start at the same address, so they exclude other variables and alias each
/// other.
fn workgroup_blocks(cx: &Cx<'_>, listed: &[VariableInfo]) -> Result<()> {
    let shared = listed
        .iter()
        .filter(|variable| variable.class == StorageClass::Workgroup);
    let (blocks, plain): (Vec<&VariableInfo>, Vec<_>) = shared.partition(|variable| {
        variable
            .ty
            .is_some_and(|ty| cx.decorations.has(ty.id(), Decoration::Block))
    });
    let Some(block) = blocks.first() else {
        return Ok(());
    };
    cx.needs(
        &[Capability::WorkgroupMemoryExplicitLayoutKHR],
        format_args!("the Workgroup block {}", block.id),
    )?;
    if cx.has(Capability::UntypedPointersKHR) {
        return Ok(());
    }
    if let Some(plain) = plain.first() {
        bail!(
            "workgroup-block",
            "{} is a Block, so every Workgroup variable must be, but {} is not",
            block.id,
            plain.id
        );
    }
    match blocks
        .iter()
        .find(|variable| blocks.len() > 1 && !cx.decorations.has(variable.id, Decoration::Aliased))
    {
        Some(variable) => {
            bail!(
                "workgroup-block",
                "{} is one of several Workgroup blocks, so it needs Aliased",
                variable.id
            )
        }
        None => Ok(()),
    }
}

/// What the stage asks of an input or an output.
fn in_stage(cx: &Cx<'_>, entry: &EntryPoint, variable: VariableInfo) -> Result<()> {
    let VariableInfo {
        id,
        class,
        ty: Some(ty),
        inner: Some(inner),
        ..
    } = variable
    else {
        return Ok(());
    };
    let has = |decoration| cx.decorations.has(id, decoration);
    let model = entry.model;
    if has(Decoration::PerPrimitiveEXT) && is!(model, ExecutionModel: Fragment | MeshEXT) {
        let wanted = if model == ExecutionModel::Fragment {
            StorageClass::Input
        } else {
            StorageClass::Output
        };
        ensure!(
            class == wanted,
            "decoration-storage" / Vuid::BuiltIn(BuiltIn::PrimitiveId, 4336),
            "in a {model} entry point, PerPrimitiveEXT is only for an {wanted}"
        );
    }
    let loose = cx.decorations.on_member(inner, Decoration::BuiltIn)
        && !cx.decorations.has(inner.id(), Decoration::Block);
    ensure!(
        !loose,
        "block-missing" / "Location-04919",
        "{inner} has built-in members, so it needs Block"
    );
    let is_array = cx.array_element(ty).is_some();
    ensure!(
        is_array || (model, class) != (ExecutionModel::MeshEXT, StorageClass::Output),
        "interface-type",
        "a mesh output must be an array"
    );
    if !cx.is_vulkan() {
        return Ok(());
    }
    if let Some(decoration) = INTERPOLATIONS.iter().find(|&&decoration| has(decoration)) {
        let vuid = match (model, class) {
            (ExecutionModel::Fragment, StorageClass::Output) => Some("Flat-06201"),
            (ExecutionModel::Vertex, StorageClass::Input) => Some("Flat-06202"),
            _ => None,
        };
        if let Some(vuid) = vuid {
            bail!(
                "interpolation" / vuid,
                "a {model} {class} is not interpolated, so it cannot have {decoration}"
            );
        }
    }
    if has(Decoration::PerVertexKHR) {
        ensure!(
            model == ExecutionModel::Fragment,
            "interpolation" / "PerVertexKHR-06777",
            "PerVertexKHR is only for fragment shaders"
        );
        ensure!(
            is_array,
            "interpolation" / "Input-06778",
            "an input with PerVertexKHR must be an array"
        );
    } else if (model, class) == (ExecutionModel::Fragment, StorageClass::Input)
        && !has(Decoration::Flat)
    {
        let cannot_interpolate = cx.the_type(ty).is(Pattern::OneOf(&[INTS, FLOAT.bits(64)]));
        ensure!(
            !cannot_interpolate,
            "interpolation" / "Flat-04744",
            "{id} is {}, so as a fragment input it needs Flat",
            cx.the_type(inner)
        );
    }

    Ok(())
}

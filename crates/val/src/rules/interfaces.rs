//! The variables through which a module meets the pipeline and the host, and each entry point's list of them.

use super::decorations::INTERPOLATIONS;
use super::prelude::*;
use crate::globals::Declared;

type D = Decoration;
type S = StorageClass;

/// The storage classes of which an entry point lists one variable at most, with Vulkan's rule if it is Vulkan's.
const SINGLE: &[(S, &str)] = &[
    (S::PushConstant, "OpVariable-06673"),
    (S::IncomingRayPayloadKHR, "IncomingRayPayloadKHR-04700"),
    (S::HitAttributeKHR, "HitAttributeKHR-04702"),
    (S::IncomingCallableDataKHR, "IncomingCallableDataKHR-04706"),
    (S::TaskPayloadWorkgroupEXT, ""),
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
        let listed = context.listed(entry);
        if context.check(entry.inst, |cx| list(cx, entry)) {
            complete(context, entry, used);
        }
        context.check(entry.inst, |cx| single(cx, &listed, used));
        context.check(entry.inst, |cx| workgroup_blocks(cx, &listed));
        for &variable in listed
            .iter()
            .filter(|variable| is!(variable.class, S: Input | Output))
        {
            context.check(variable.inst, |cx| {
                staged(cx, entry, variable).related(cx.inst(entry.inst), "in this entry point")
            });
        }
    }
}

fn declaration(cx: &Cx<'_>, variable: Declared) -> Result<()> {
    let Declared {
        class,
        ty: Some(ty),
        ..
    } = variable
    else {
        return Ok(());
    };
    if class == S::Workgroup
        && cx.op == Op::UntypedVariableKHR
        && !cx.marks.has(variable.id, D::BuiltIn)
        && cx.has(Capability::WorkgroupMemoryExplicitLayoutKHR)
    {
        ensure!(
            cx.marks.has(ty.id(), D::Block),
            "block-missing",
            "an untyped Workgroup variable must hold a Block"
        );
    }
    Ok(())
}

fn vulkan_declaration(cx: &Cx<'_>, variable: Declared) -> Result<()> {
    let Declared {
        id,
        class,
        ty: Some(ty),
        inner: Some(inner),
        ..
    } = variable
    else {
        return Ok(());
    };
    if is!(class, S: Uniform | StorageBuffer | UniformConstant) && !cx.marks.has(id, D::BuiltIn) {
        cx.run(|cx| bound(cx, variable).vuid("UniformConstant-06677"));
    }
    let is_struct = cx.type_op(inner) == Op::TypeStruct;
    match class {
        S::PushConstant | S::StorageBuffer if is_struct => {
            let is_block = cx.marks.has(inner.id(), D::Block);
            ensure!(
                is_block,
                "block-missing" / "PushConstant-06675",
                "a struct in {class} storage needs Block"
            );
        }
        S::Uniform if is_struct => {
            let is_block = cx.marks.is_block(inner);
            ensure!(
                is_block,
                "block-missing" / "Uniform-06676",
                "a struct in Uniform storage needs Block or BufferBlock"
            );
        }
        S::Input | S::Output => {
            let encoding = |ty| {
                cx.def_view::<view::TypeFloat>(TypeId::id(ty))
                    .and_then(|it| it.floating_point_encoding)
            };
            let is_address = |ty| {
                matches!(
                    cx.ty(ty),
                    Type::Pointer {
                        class: S::PhysicalStorageBuffer,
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
            let brain = cx.holds(ty, "bfloat16", |ty| {
                encoding(ty) == Some(FPEncoding::BFloat16KHR)
            });
            ensure!(
                !brain,
                "interface-type" / "OpTypeFloat-10370",
                "{class} storage cannot hold a BFloat16KHR"
            );
            let tiny = cx.holds(ty, "encoded float", |ty| encoding(ty).is_some());
            ensure!(
                !tiny,
                "interface-type" / "OpTypeFloat-10823",
                "{class} storage cannot hold a float of 8 bits or fewer"
            );
        }
        _ => {}
    }
    let invariant = !is!(class, S: Input | Output) && cx.marks.on_member(inner, D::Invariant);
    ensure!(
        !invariant,
        "decoration-storage" / "Invariant-04677",
        "a struct in {class} storage cannot have Invariant"
    );
    let is_free_vector = |ty| cx.type_op(ty) == Op::TypeVectorIdEXT && cx.part_count(ty).is_none();
    let explicit = is!(class, S: Uniform | StorageBuffer | PushConstant)
        || (class == S::Workgroup && cx.marks.is_block(inner));
    ensure!(
        !(explicit && cx.holds(ty, "specialised vector", is_free_vector)),
        "block-layout" / "Function-12294",
        "{id} is laid out explicitly, so it cannot hold a vector whose size is a specialisation constant"
    );
    Ok(())
}

/// Tile images and tile attachments. `locations` has the tile images so far.
fn tile(cx: &Cx<'_>, variable: Declared, locations: &mut FxHashMap<u32, Id>) -> Result<()> {
    let Declared {
        id, class, inner, ..
    } = variable;
    let dim = inner
        .and_then(|ty| cx.def_view::<view::TypeImage>(ty.id()))
        .map(|image| image.dim);
    if class == S::TileAttachmentQCOM {
        ensure!(
            dim.is_none_or(|dim| dim == Dim::_2D),
            "tile" / "OpTypeImage-10693",
            "a tile attachment must be 2D"
        );
        return bound(cx, variable).vuid("TileAttachmentQCOM-10695");
    }
    if class == S::TileImageEXT {
        ensure!(
            dim == Some(Dim::TileImageDataEXT),
            "tile" / "None-08724",
            "{class} storage is only for tile images"
        );
    }
    if class == S::TileImageEXT && cx.is_vulkan() {
        let Some(location) = cx.marks.value(id, None, D::Location) else {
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

fn bound(cx: &Cx<'_>, Declared { id, class, .. }: Declared) -> Result<()> {
    match [D::DescriptorSet, D::Binding]
        .into_iter()
        .find(|&decoration| !cx.marks.has(id, decoration))
    {
        Some(missing) => bail!(
            "binding-missing",
            "the {class} variable {id} needs a {missing}"
        ),
        None => Ok(()),
    }
}

/// What an `OpEntryPoint` may list.
fn list(cx: &Cx<'_>, entry: &EntryPoint) -> Result<()> {
    let mut seen = FxHashSet::default();
    for &id in &entry.interface {
        let Some(Declared { class, .. }) = cx.declared(id) else {
            bail!(
                "interface-list",
                "an interface lists variables, but {id} is an {}",
                cx.op_of(id)
            )
        };
        ensure!(
            class != S::Function,
            "interface-list",
            "an interface cannot list the Function variable {id}"
        );
        if cx.since(4) {
            ensure!(seen.insert(id), "interface-list", "{id} is listed twice");
        } else {
            let fits = is!(class, S: Input | Output);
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
fn complete(context: &Context<'_>, entry: &EntryPoint, used: &[Declared]) {
    let listed = FxHashSet::from_iter(&entry.interface);
    for &Declared {
        id, class, inst, ..
    } in used
    {
        if !listed.contains(&id)
            && class != S::Function
            && (context.since(4) || is!(class, S: Input | Output))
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

fn single(cx: &Cx<'_>, listed: &[Declared], used: &[Declared]) -> Result<()> {
    let two = |variables: &[Declared], class: S| {
        let mut found = variables.iter().filter(|variable| variable.class == class);
        let banked = class == S::PushConstant && cx.has(Capability::PushConstantBanksNV);
        match (found.next(), found.next()) {
            (Some(a), Some(b)) if !banked => {
                bail!(
                    "interface-list",
                    "an entry point has one {class} variable at most, but has {} and {}",
                    a.id,
                    b.id
                )
            }
            _ => Ok(()),
        }
    };
    for &(class, vuid) in SINGLE {
        match vuid {
            "" => two(listed, class)?,
            _ if cx.is_vulkan() => two(listed, class).vuid(vuid)?,
            _ => {}
        }
    }
    if cx.is_vulkan() {
        two(used, S::PushConstant).vuid("OpEntryPoint-06674")
    } else {
        Ok(())
    }
}

/// Workgroup blocks all start at the same address, so they exclude other variables and alias each other.
fn workgroup_blocks(cx: &Cx<'_>, listed: &[Declared]) -> Result<()> {
    let shared = listed
        .iter()
        .filter(|variable| variable.class == S::Workgroup);
    let (blocks, plain): (Vec<&Declared>, Vec<_>) = shared.partition(|variable| {
        variable
            .ty
            .is_some_and(|ty| cx.marks.has(ty.id(), D::Block))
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
        .find(|variable| blocks.len() > 1 && !cx.marks.has(variable.id, D::Aliased))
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
fn staged(cx: &Cx<'_>, entry: &EntryPoint, variable: Declared) -> Result<()> {
    use ExecutionModel as M;
    let Declared {
        id,
        class,
        ty: Some(ty),
        inner: Some(inner),
        ..
    } = variable
    else {
        return Ok(());
    };
    let has = |decoration| cx.marks.has(id, decoration);
    let model = entry.model;
    if has(D::PerPrimitiveEXT) && is!(model, M: Fragment | MeshEXT) {
        let wanted = if model == M::Fragment {
            S::Input
        } else {
            S::Output
        };
        ensure!(
            class == wanted,
            "decoration-storage" / "PrimitiveId-PrimitiveId-04336",
            "in a {model} entry point, PerPrimitiveEXT is only for an {wanted}"
        );
    }
    let loose = cx.marks.on_member(inner, D::BuiltIn) && !cx.marks.has(inner.id(), D::Block);
    ensure!(
        !loose,
        "block-missing" / "Location-04919",
        "{inner} has built-in members, so it needs Block"
    );
    let is_array = cx.array_element(ty).is_some();
    ensure!(
        is_array || (model, class) != (M::MeshEXT, S::Output),
        "interface-type",
        "a mesh output must be an array"
    );
    if !cx.is_vulkan() {
        return Ok(());
    }
    if let Some(decoration) = INTERPOLATIONS.iter().find(|&&decoration| has(decoration)) {
        let vuid = match (model, class) {
            (M::Fragment, S::Output) => Some("Flat-06201"),
            (M::Vertex, S::Input) => Some("Flat-06202"),
            _ => None,
        };
        if let Some(vuid) = vuid {
            bail!(
                "interpolation" / vuid,
                "a {model} {class} is not interpolated, so it cannot have {decoration}"
            );
        }
    }
    if has(D::PerVertexKHR) {
        ensure!(
            model == M::Fragment,
            "interpolation" / "PerVertexKHR-06777",
            "PerVertexKHR is only for fragment shaders"
        );
        ensure!(
            is_array,
            "interpolation" / "Input-06778",
            "an input with PerVertexKHR must be an array"
        );
    } else if (model, class) == (M::Fragment, S::Input) && !has(D::Flat) {
        let exact = cx.the_type(ty).is(Pattern::OneOf(&[INTS, FLOAT.bits(64)]));
        ensure!(
            !exact,
            "interpolation" / "Flat-04744",
            "{id} is {}, so as a fragment input it needs Flat",
            cx.the_type(inner)
        );
    }

    Ok(())
}

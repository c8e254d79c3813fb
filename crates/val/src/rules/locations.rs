//! Vulkan's assignment of inputs and outputs to locations and components.

use super::prelude::*;
use crate::globals::VariableInfo;

/// Overlaps are looked for below this location, which is far above any device's limit.
const LOCATION_LIMIT: u64 = 4096;

/// The target of a `Component` decoration with the value `first`.
pub(super) fn component(cx: &Cx<'_>, target: Id, member: Option<u32>, first: u32) -> Result<()> {
    let ty = match member {
        Some(member) => cx.the_type(target.as_type()).member(member),
        None => cx.type_of(target).pointee(),
    };
    if let Some(class) = cx
        .type_of(target)
        .class()
        .filter(|class| !is!(*class, StorageClass: Input | Output))
    {
        bail!(
            "decoration-storage",
            "Component is only for Input or Output storage, but {target} is in {class}"
        );
    }
    if !cx.is_vulkan() || ty.ty.is_none() {
        return Ok(());
    }
    let ty = ty.without_arrays();
    ensure!(
        ty.is(NUMBERS),
        "component" / "Component-10583",
        "Component is only for scalars and vectors, not {ty}"
    );
    ensure!(
        first <= 3,
        "component" / "Component-04920",
        "a location has components 0 to 3, and no {first}"
    );
    let count = ty.count().unwrap_or(1);
    let wide = ty.bits() == 64;
    if wide {
        ensure!(
            count <= 2,
            "component" / "Component-07703",
            "{ty} fills more than a location, so it has no Component"
        );
        ensure!(
            first.is_multiple_of(2),
            "component" / "Component-04923",
            "{ty} must start at component 0 or 2"
        );
    }
    let (end, vuid) = if wide {
        (count * 2, "Component-04922")
    } else {
        (count, "Component-04921")
    };
    ensure!(
        u64::from(first) + end <= 4,
        "component" / vuid,
        "{ty} at component {first} runs past the end of its location"
    );
    Ok(())
}

/// Whether a stage has one of each such variable for each vertex or primitive.
pub(super) fn is_arrayed(model: ExecutionModel, class: StorageClass) -> bool {
    match class {
        StorageClass::Input => {
            is!(model, ExecutionModel: TessellationControl | TessellationEvaluation | Geometry)
        }
        _ => is!(model, ExecutionModel: TessellationControl | MeshEXT | MeshNV),
    }
}

pub(super) fn module(context: &Context<'_>) {
    let in_pipeline = |entry: &&EntryPoint| {
        context.is_vulkan()
            && is!(entry.model, ExecutionModel: Vertex | TessellationControl | TessellationEvaluation | Geometry | Fragment)
    };
    let mut sizes = None;
    for entry in context.calls.entry_points.iter().filter(in_pipeline) {
        let mut assignment = Assignment {
            sizes: sizes.get_or_insert_with(|| location_counts(context)),
            taken: FxHashMap::default(),
        };
        for variable in context
            .interface(entry)
            .into_iter()
            .filter(|variable| is!(variable.class, StorageClass: Input | Output))
        {
            context.check(variable.inst, |cx| {
                assignment.variable(cx, entry.model, variable)
            });
        }
    }
}

/// How many locations each type takes, for the types that can have one.
fn location_counts(context: &Context<'_>) -> IdMap<u64> {
    let mut counts = IdMap::<u64>::default();
    for id in context
        .section(Section::Globals)
        .filter_map(|inst| context.inst(inst).result())
    {
        // A pointer may be declared after the struct that holds it.
        let of = |ty: TypeId| {
            counts
                .get(ty.id())
                .copied()
                .or((context.type_op(ty) == Op::TypePointer).then_some(1))
        };
        let parts = context.part_count(id.as_type()).unwrap_or(1);
        let count = match context.ty(id.as_type()) {
            Type::Int { .. } | Type::Float { .. } | Type::Bool => Some(1),
            Type::Pointer {
                class: StorageClass::PhysicalStorageBuffer,
                ..
            } => Some(1),
            Type::Vector { .. } | Type::Opaque(Op::TypeVectorIdEXT) => {
                Some(components(context, id.as_type()).div_ceil(4))
            }
            Type::Matrix { column: part, .. }
            | Type::Array {
                element: part,
                length: Some(_),
            } => of(part).map(|each| each.saturating_mul(parts)),
            Type::Struct(mut members) => {
                members.try_fold(0u64, |sum, member| Some(sum.saturating_add(of(member)?)))
            }
            _ => None,
        };
        if let Some(count) = count {
            counts.insert(id, count);
        }
    }
    counts
}

/// The 32-bit components that a scalar or a vector takes.
fn components(context: &Context<'_>, ty: TypeId) -> u64 {
    let each = if Aspect::Width.number_in(context.module, ty) == Some(64) {
        2
    } else {
        1
    };
    context.part_count(ty).unwrap_or(1).saturating_mul(each)
}

/// Locations are counted apart for inputs and outputs, for patches, and for each blend index or
/// vertex stream.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Space {
    class: StorageClass,
    is_patch: bool,
    index_or_stream: u32,
}

/// The components of one entry point's interface, and which variable has each.
struct Assignment<'s> {
    /// See [`location_counts`].
    sizes: &'s IdMap<u64>,
    /// Components are numbered through all of a space's locations, four to each.
    taken: FxHashMap<(Space, u64), VariableInfo>,
}

impl Assignment<'_> {
    fn variable(
        &mut self,
        cx: &Cx<'_>,
        model: ExecutionModel,
        variable: VariableInfo,
    ) -> Result<()> {
        let VariableInfo {
            id,
            class,
            ty: Some(whole),
            inner: Some(inner),
            ..
        } = variable
        else {
            return Ok(());
        };
        let own = |decoration| cx.decorations.value(id, None, decoration);
        let is_input = class == StorageClass::Input;
        let is_block = cx.decorations.has(inner.id(), Decoration::Block);
        if cx.decorations.on_member(inner, Decoration::BuiltIn)
            || cx.decorations.has(id, Decoration::BuiltIn)
        {
            return Ok(());
        }
        let blended = model == ExecutionModel::Fragment && !is_input;
        ensure!(
            blended || own(Decoration::Index).is_none(),
            "location",
            "Index is only for a fragment shader's outputs"
        );
        let patch = cx.decorations.has(id, Decoration::Patch);
        let per_vertex = (is_arrayed(model, class) && !patch)
            || (is_input && cx.decorations.has(id, Decoration::PerVertexKHR));
        let ty = cx
            .array_element(whole)
            .filter(|_| per_vertex)
            .unwrap_or(whole);
        let space = Space {
            class,
            is_patch: patch,
            index_or_stream: own(Decoration::Index)
                .or(own(Decoration::Stream))
                .unwrap_or(0),
        };
        if let Some(location) = own(Decoration::Location) {
            return self.take(
                cx,
                variable,
                space,
                ty,
                location,
                own(Decoration::Component),
            );
        }
        let block = cx
            .the_type(ty)
            .view::<view::TypeStruct<'_>>()
            .filter(|_| is_block);
        let Some(block) = block else {
            let vuid = if cx.type_op(ty) == Op::TypeStruct {
                "Location-04917"
            } else {
                "Location-04916"
            };
            bail!(
                "location" / vuid,
                "the {class} variable {id} needs a Location"
            );
        };
        for (member, part) in (0..).zip(block.member_types) {
            let stated = |decoration| cx.decorations.value(ty.id(), Some(member), decoration);
            let Some(location) = stated(Decoration::Location) else {
                bail!(
                    "location" / "Location-04919",
                    "{id} has no Location, so member {member} of {ty} needs one"
                )
            };
            self.take(
                cx,
                variable,
                space,
                part,
                location,
                stated(Decoration::Component),
            )?;
        }
        Ok(())
    }

    /// Gives `owner` the components that `ty` takes from a location and a component.
    fn take(
        &mut self,
        cx: &Cx<'_>,
        owner: VariableInfo,
        space: Space,
        ty: TypeId,
        location: u32,
        component: Option<u32>,
    ) -> Result<()> {
        let inner = cx.innermost(ty);
        let locations = |part: TypeId| match self.sizes.get(part.id()) {
            Some(&count) => Ok(count),
            None => bail!(
                "location",
                "{} cannot be given a location",
                cx.describe_type(ty)
            ),
        };
        let all = locations(ty)?;
        let each = locations(inner)?;
        let twice = cx.holds(ty, "located member", |ty| {
            cx.decorations.on_member(ty, Decoration::Location)
        });
        ensure!(
            !twice,
            "location" / "Location-04918",
            "{inner} has a location as a whole, so no member in it can have one"
        );
        // Each element of an array takes the same components of its locations; a struct or a matrix
        // takes them all.
        let (first, count) = if cx.the_type(inner).is(NUMBERS) {
            (
                u64::from(component.unwrap_or(0).min(3)),
                components(cx, inner).min(LOCATION_LIMIT * 4),
            )
        } else {
            (0, each.min(LOCATION_LIMIT) * 4)
        };
        let end = u64::from(location).saturating_add(all).min(LOCATION_LIMIT);
        let starts = (u64::from(location)..end).step_by(each.clamp(1, LOCATION_LIMIT) as usize);
        for slot in starts.flat_map(|start| start * 4 + first..start * 4 + first + count) {
            if let Some(other) = self.taken.insert((space, slot), owner) {
                let vuid = if space.class == StorageClass::Input {
                    "OpEntryPoint-08721"
                } else {
                    "OpEntryPoint-08722"
                };
                let place = format!(
                    "component {} of {} location {}",
                    slot % 4,
                    space.class,
                    slot / 4
                );
                return Err(error!(
                    "location-overlap" / vuid,
                    "{} takes {place}, which {} has already", owner.id, other.id
                ))
                .related(cx.inst(other.inst), "the other");
            }
        }
        Ok(())
    }
}

//! Built-in variables: their types, and the stages that may read or write them.

use super::built_in_table::{
    BOTH, COMPUTE, PerPrimitiveRules, indices_rules, per_primitive_rules, row,
};
use super::locations::is_arrayed;
use super::prelude::*;
use crate::globals::VariableInfo;

/// One `BuiltIn` decoration, as it is applied to a variable, a constant or a member.
#[derive(Clone, Copy)]
struct Applied {
    built_in: BuiltIn,
    target: Id,
    member: Option<u32>,
    inst: InstId,
}

impl Applied {
    fn vuid(self, number: u16) -> Vuid {
        Vuid::BuiltIn(self.built_in, number)
    }

    fn per_primitive(self) -> Option<PerPrimitiveRules> {
        per_primitive_rules(self.built_in)
    }
}

/// The sound `BuiltIn` decorations of each variable, constant and struct type.
struct BuiltIns(FxHashMap<Id, Vec<Applied>>);

impl BuiltIns {
    /// Checks each decoration by itself, and keeps those that pass.
    fn collect(context: &Context<'_>) -> Self {
        let mut by_target = FxHashMap::<Id, Vec<Applied>>::default();
        for &(target, stated) in &context.decorations.all {
            if stated.decoration != Decoration::BuiltIn {
                continue;
            }
            let applied = Applied {
                built_in: BuiltIn(stated.parameters[0]),
                target,
                member: stated.member,
                inst: stated.inst,
            };
            // A decoration that is repeated or on the wrong kind of target has had its error.
            let first = context
                .decorations
                .get(target, applied.member, Decoration::BuiltIn);
            let is_first = first.is_some_and(|first| first.inst == applied.inst);
            let wants_variable = applied.built_in != BuiltIn::WorkgroupSize;
            let fits_target =
                applied.member.is_some() || context.variable(target).is_some() == wants_variable;
            if !is_first || !fits_target {
                continue;
            }
            if !context.is_vulkan() || context.check(applied.inst, |cx| definition(cx, applied)) {
                by_target.entry(target).or_default().push(applied);
            }
        }
        Self(by_target)
    }

    /// The built-in that a variable is, and those that the members of its block are.
    fn of(&self, variable: VariableInfo) -> impl Iterator<Item = Applied> {
        let own = self.0.get(&variable.id);
        let members = variable.inner.and_then(|ty| self.0.get(&ty.id()));
        own.into_iter().chain(members).flatten().copied()
    }
}

pub(super) fn module(context: &Context<'_>) {
    let built_ins = BuiltIns::collect(context);
    for inst in context.section(Section::Globals) {
        if context.op(inst) == Op::TypeStruct {
            context.check(inst, structure);
        }
    }
    // A variable in a storage class that no stage allows gets no further error for each stage.
    let mut misplaced = FxHashSet::default();
    for variable in context.globals().filter(|_| context.is_vulkan()) {
        let check_storage = |applied| storage_class(applied, variable.class, None);
        if !context.check(variable.inst, |_| {
            built_ins.of(variable).try_for_each(check_storage)
        }) {
            misplaced.insert(variable.id);
        }
    }
    for (entry, used) in context
        .calls
        .entry_points
        .iter()
        .zip(context.used_globals())
    {
        let listed = context.interface(entry);
        context.check(entry.inst, |cx| once_each(cx, &listed, &built_ins));
        if !context.is_vulkan() {
            continue;
        }
        // A mesh shader's outputs have their shape whether or not it writes them.
        let of_mesh = listed
            .iter()
            .filter(|_| entry.model == ExecutionModel::MeshEXT);
        for &variable in used.iter().chain(of_mesh) {
            if misplaced.contains(&variable.id) {
                continue;
            }
            context.check(variable.inst, |cx| {
                built_ins
                    .of(variable)
                    .try_for_each(|applied| in_stage(cx, entry, variable, applied))
                    .related(cx.inst(entry.inst), "in this entry point")
            });
        }
    }
}

/// A struct of built-ins has nothing else, and is in no other.
fn structure(cx: &Cx<'_>) -> Result<()> {
    let view::TypeStruct {
        result,
        member_types,
    } = cx.view();
    let of_built_ins = cx.decorations.on_member(result, Decoration::BuiltIn);
    for (member, ty) in (0..).zip(member_types) {
        let mixed = of_built_ins
            && cx
                .decorations
                .get(result.id(), Some(member), Decoration::BuiltIn)
                .is_none();
        ensure!(
            !mixed,
            "built-in-block",
            "{result} has built-in members, so member {member} must be one too"
        );
        ensure!(
            !cx.decorations.on_member(ty, Decoration::BuiltIn),
            "built-in-block",
            "{ty} has built-in members, so it cannot be a member"
        );
    }
    Ok(())
}

/// What holds wherever the built-in is used.
fn definition(cx: &Cx<'_>, applied: Applied) -> Result<()> {
    let Applied {
        built_in,
        target,
        member,
        ..
    } = applied;
    ensure!(
        built_in != BuiltIn::VertexId,
        "built-in" / "BuiltIn-04668",
        "Vulkan has VertexIndex, and no VertexId"
    );
    let Some(row) = row(built_in) else {
        return Ok(());
    };
    if cx.type_of(target).class() == Some(StorageClass::Function) {
        return storage_class(applied, StorageClass::Function, None);
    }
    let whole_only = built_in
        .info()
        .is_some_and(|info| info.name.contains("Subgroup") || info.name.contains("Heap"));
    ensure!(
        member.is_none() || !whole_only,
        "built-in",
        "{built_in} cannot be a member of a struct"
    );
    let ty = match member {
        Some(member) => cx.part_type(target.as_type(), member),
        None => cx
            .variable(target)
            .map_or(cx.module.type_of(target), |variable| variable.ty),
    };
    let Some(ty) = ty else { return Ok(()) };
    let mesh_rules = applied
        .per_primitive()
        .filter(|_| cx.has_any(&[Capability::MeshShadingEXT, Capability::MeshShadingNV]));
    // These may be arrays, with an element for each vertex or primitive.
    let arrayed = member.is_none()
        && (mesh_rules.is_some()
            || is!(built_in, BuiltIn: Position | PointSize | ClipDistance | CullDistance));
    let element = cx.array_element(ty).filter(|_| arrayed);
    if !std::iter::once(ty)
        .chain(element)
        .any(|ty| row.ty.matches(cx.module, ty))
    {
        let rule = mesh_rules
            .filter(|_| cx.has(Capability::MeshShadingEXT))
            .map_or(row.type_rule, |rules| rules.ty);
        bail!(
            "built-in-type" / applied.vuid(rule),
            "{built_in} must be {}, but is {}",
            row.ty,
            cx.describe_type(ty)
        );
    }
    if is!(built_in, BuiltIn: TessLevelInner | TessLevelOuter) {
        let patch = cx
            .decorations
            .get(target, member, Decoration::Patch)
            .is_some();
        ensure!(
            patch,
            "built-in" / "TessLevelInner-10880",
            "{built_in} needs the decoration Patch"
        );
    }
    if built_in == BuiltIn::WorkgroupSize
        && cx
            .calls
            .entry_points
            .iter()
            .any(|entry| !COMPUTE.contains(&entry.model))
    {
        let mut users = cx.uses(target).map(|used| cx.at(used.inst));
        users
            .try_for_each(|user| user.only_in(COMPUTE, built_in))
            .vuid(applied.vuid(row.stage_rule))?;
    }
    Ok(())
}

/// The storage class is one that the built-in has in `stage`, or with no stage in any.
fn storage_class(
    applied: Applied,
    class: StorageClass,
    stage: Option<ExecutionModel>,
) -> Result<()> {
    let built_in = applied.built_in;
    let Some(row) = row(built_in) else {
        return Ok(());
    };
    let mut applicable = row.uses.iter().filter(|usage| {
        usage.stages.is_empty() || stage.is_none_or(|stage| usage.stages.contains(&stage))
    });
    if applicable
        .clone()
        .any(|usage| usage.classes.contains(&class))
    {
        return Ok(());
    }
    let Some(usage) = applicable.next() else {
        let stages = either(row.uses.iter().flat_map(|usage| usage.stages));
        bail!(
            "built-in-stage" / applied.vuid(row.stage_rule),
            "{built_in} is only for the execution model {stages}"
        );
    };
    let place = stage.map_or(String::new(), |stage| format!("in a {stage} entry point, "));
    let varies_by_stage = row.uses.iter().any(|other| other.classes != usage.classes);
    let classes = either(if stage.is_none() && varies_by_stage {
        BOTH
    } else {
        usage.classes
    });
    bail!(
        "built-in-storage" / applied.vuid(usage.rule),
        "{place}{built_in} must be in {classes} storage, not {class}"
    )
}

/// What holds of a built-in that an entry point uses.
fn in_stage(
    cx: &Cx<'_>,
    entry: &EntryPoint,
    variable: VariableInfo,
    applied: Applied,
) -> Result<()> {
    let built_in = applied.built_in;
    storage_class(applied, variable.class, Some(entry.model))?;
    if let Some(row) = row(built_in)
        && let Some(ty) = variable.ty
        && applied.member.is_none()
    {
        let is_distance = is!(built_in, BuiltIn: ClipDistance | CullDistance)
            && entry.model != ExecutionModel::Fragment;
        let fits = is_arrayed(entry.model, variable.class)
            || is_distance
            || row.ty.matches(cx.module, ty)
            || applied.per_primitive().is_some();
        ensure!(
            fits,
            "built-in-type" / applied.vuid(row.type_rule),
            "here {built_in} must be {}, not an array of such",
            row.ty
        );
    }
    match (built_in, entry.model) {
        (BuiltIn::FragDepth, _) if entry.mode(ExecutionMode::DepthReplacing).is_none() => {
            bail!(
                "built-in" / applied.vuid(4216),
                "FragDepth needs the execution mode DepthReplacing"
            )
        }
        (
            BuiltIn::Layer | BuiltIn::ViewportIndex,
            ExecutionModel::Vertex | ExecutionModel::TessellationEvaluation,
        ) => {
            let (own, rule) = if built_in == BuiltIn::Layer {
                (Capability::ShaderLayer, 4273)
            } else {
                (Capability::ShaderViewportIndex, 4405)
            };
            let what = format_args!("{built_in} in a {} entry point", entry.model);
            cx.needs(&[own, Capability::ShaderViewportIndexLayerEXT], what)
                .vuid(applied.vuid(rule))
        }
        (BuiltIn::PrimitiveId, ExecutionModel::Fragment) => cx
            .needs(
                &[
                    Capability::Geometry,
                    Capability::Tessellation,
                    Capability::MeshShadingEXT,
                    Capability::MeshShadingNV,
                ],
                "PrimitiveId in a fragment shader",
            )
            .vuid(Vuid::Other("PrimitiveId-Fragment-04333")),
        (_, ExecutionModel::MeshEXT) => in_mesh(cx, entry, variable, applied),
        _ => Ok(()),
    }
}

fn in_mesh(
    cx: &Cx<'_>,
    entry: &EntryPoint,
    variable: VariableInfo,
    applied: Applied,
) -> Result<()> {
    let Applied {
        built_in,
        target,
        member,
        ..
    } = applied;
    let count_rule = if let Some(rules) = applied.per_primitive() {
        let has = cx
            .decorations
            .get(target, member, Decoration::PerPrimitiveEXT)
            .is_some()
            || cx.decorations.has(variable.id, Decoration::PerPrimitiveEXT);
        ensure!(
            has,
            "built-in" / applied.vuid(rules.decoration),
            "in a mesh shader, {built_in} needs PerPrimitiveEXT"
        );
        let in_array = variable.ty != variable.inner
            && (member.is_none() || cx.decorations.has(target, Decoration::Block));
        ensure!(
            in_array,
            "built-in-type" / applied.vuid(rules.ty),
            "{built_in} must be an array, or in an array of blocks"
        );
        if member.is_some() {
            rules.block_count
        } else {
            rules.array_length
        }
    } else if let Some(rules) = indices_rules(built_in) {
        let mode = rules.mode;
        ensure!(
            entry.mode(mode).is_some(),
            "built-in" / applied.vuid(rules.mode_rule),
            "{built_in} needs the execution mode {mode}"
        );
        rules.length_rule
    } else {
        return Ok(());
    };
    match (
        variable.ty.and_then(|ty| cx.part_count(ty)),
        entry.mode(ExecutionMode::OutputPrimitivesEXT),
    ) {
        (Some(count), Some(&[wanted])) if count != u64::from(wanted) => bail!(
            "built-in-type" / applied.vuid(count_rule),
            "the array for {built_in} has {count} elements, but OutputPrimitivesEXT is {wanted}"
        ),
        _ => Ok(()),
    }
}

/// An interface has one block of built-ins in each direction, and in Vulkan each built-in once.
fn once_each(cx: &Cx<'_>, listed: &[VariableInfo], built_ins: &BuiltIns) -> Result<()> {
    let mut blocks = FxHashMap::default();
    let mut owners = FxHashMap::default();
    for &variable in listed {
        let VariableInfo { id, class, .. } = variable;
        if !is!(class, StorageClass: Input | Output) {
            continue;
        }
        let is_array = variable.ty != variable.inner;
        for applied in built_ins.of(variable) {
            if applied.member.is_some() && !is_array {
                let first = *blocks.entry(class).or_insert(id);
                ensure!(
                    first == id,
                    "built-in-block",
                    "{first} and {id} are both {class} blocks of built-ins"
                );
            }
            let built_in = applied.built_in;
            if let Some(first) = owners.insert((class, built_in), id)
                && cx.is_vulkan()
            {
                let vuid = match (built_in, class) {
                    (BuiltIn::CullPrimitiveEXT, _) => applied.vuid(10591),
                    (_, StorageClass::Input) => "OpEntryPoint-09658".into(),
                    _ => "OpEntryPoint-09659".into(),
                };
                bail!(
                    "built-in" / vuid,
                    "{built_in} is an {class} twice, in {first} and in {id}"
                );
            }
        }
    }
    Ok(())
}

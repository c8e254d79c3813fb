//! Built-in variables: for each, its type and the stages that may read or write it, as Vulkan lists them.

use super::locations::is_arrayed;
use super::prelude::*;
use crate::globals::{Declared, WORKGROUP_MODELS};

use spirula_spec::BuiltIn as B;
type D = Decoration;
type M = ExecutionModel;
type S = StorageClass;

/// Each number is that of a VUID, and 0 where there is none.
struct Row {
    ty: Pattern<'static>,
    type_rule: u16,
    stage_rule: u16,
    /// Some stages (all, if none is named), and the storage classes that it may have in them.
    uses: &'static [(&'static [M], &'static [S], u16)],
}

const ALL: &[M] = &[];
const VERTEX: &[M] = &[M::Vertex];
const CONTROL: &[M] = &[M::TessellationControl];
const EVALUATION: &[M] = &[M::TessellationEvaluation];
const GEOMETRY: &[M] = &[M::Geometry];
const FRAGMENT: &[M] = &[M::Fragment];
const MESH_EXT: &[M] = &[M::MeshEXT];
const MESH_NV: &[M] = &[M::MeshNV];
const MESH: &[M] = &[M::MeshEXT, M::MeshNV];
const TASK: &[M] = &[M::TaskEXT, M::TaskNV];
const COMPUTE: &[M] = WORKGROUP_MODELS;
const TILED: &[M] = &[M::Fragment, M::GLCompute];
const TESSELLATION: &[M] = &[M::TessellationControl, M::TessellationEvaluation];
/// The stages that start a pipeline's vertices, those that pass them on, and those that can end them.
const FIRST: &[M] = &[M::Vertex, M::MeshEXT, M::MeshNV];
const MIDDLE: &[M] = &[
    M::TessellationControl,
    M::TessellationEvaluation,
    M::Geometry,
];
const LAST: &[M] = &[
    M::Vertex,
    M::TessellationEvaluation,
    M::Geometry,
    M::MeshEXT,
    M::MeshNV,
];
const HIT: &[M] = &[M::AnyHitKHR, M::ClosestHitKHR];
const OBJECT: &[M] = &[M::IntersectionKHR, M::AnyHitKHR, M::ClosestHitKHR];
const RAY: &[M] = &[
    M::IntersectionKHR,
    M::AnyHitKHR,
    M::ClosestHitKHR,
    M::MissKHR,
];
const LAUNCH: &[M] = &[M::RayGenerationKHR, M::CallableKHR];

const IN: &[S] = &[S::Input];
const OUT: &[S] = &[S::Output];
const BOTH: &[S] = &[S::Input, S::Output];
const HEAP: &[S] = &[S::UniformConstant];

const I: Pattern<'_> = INT32;
const F: Pattern<'_> = FLOAT32;
const I3: Pattern<'_> = I.vector_of(3);
const F3: Pattern<'_> = F.vector_of(3);

const fn array(of: &'static Pattern<'static>) -> Pattern<'static> {
    Pattern::Array(None, of)
}

/// A row is `Name: TYPE, type rule, stage rule, [STAGES CLASSES class rule, ...];`.
macro_rules! built_ins {
    ($($name:ident: $ty:expr, $type_rule:literal, $stage_rule:literal, [$($stages:ident $classes:ident $rule:literal),+];)*) => {
        fn row(built_in: B) -> Option<&'static Row> {
            Some(match built_in {
                $(B::$name => &const {
                    Row { ty: $ty, type_rule: $type_rule, stage_rule: $stage_rule, uses: &[$(($stages, $classes, $rule)),+] }
                },)*
                _ => return None,
            })
        }
    };
}

built_ins! {
    Position: F.vector_of(4), 4321, 4318, [MIDDLE BOTH 4320, FIRST OUT 4319];
    PointSize: F, 4317, 4314, [MIDDLE BOTH 4316, FIRST OUT 4315];
    ClipDistance: array(&F), 4191, 4187, [MIDDLE BOTH 4190, FIRST OUT 4188, FRAGMENT IN 4189];
    CullDistance: array(&F), 4200, 4196, [MIDDLE BOTH 4199, FIRST OUT 4197, FRAGMENT IN 4198];
    PrimitiveId: I, 4337, 4330, [GEOMETRY BOTH 4335, TESSELLATION IN 4334, FRAGMENT IN 4334, OBJECT IN 4334, MESH OUT 4336];
    Layer: I, 4276, 4272, [LAST OUT 4274, FRAGMENT IN 4275];
    ViewportIndex: I, 4408, 4404, [LAST OUT 4406, FRAGMENT IN 4407];
    PrimitiveShadingRateKHR: I, 4486, 4484, [FIRST OUT 4485, GEOMETRY OUT 4485];
    ViewIndex: I, 4403, 4401, [FIRST IN 4402, MIDDLE IN 4402, FRAGMENT IN 4402, TASK IN 4402];
    DeviceIndex: I, 4206, 0, [ALL IN 4205];

    VertexIndex: I, 4400, 4398, [VERTEX IN 4399];
    InstanceIndex: I, 4265, 4263, [VERTEX IN 4264];
    BaseInstance: I, 4183, 4181, [VERTEX IN 4182];
    BaseVertex: I, 4186, 4184, [VERTEX IN 4185];
    DrawIndex: I, 4209, 4207, [FIRST IN 4208, TASK IN 4208];
    InvocationId: I, 4259, 4257, [CONTROL IN 4258, GEOMETRY IN 4258];
    PatchVertices: I, 4310, 4308, [TESSELLATION IN 4309];
    TessCoord: F3, 4389, 4387, [EVALUATION IN 4388];
    TessLevelOuter: Pattern::Array(Some(4), &F), 4393, 4390, [CONTROL OUT 4391, EVALUATION IN 4392];
    TessLevelInner: Pattern::Array(Some(2), &F), 4397, 4394, [CONTROL OUT 4395, EVALUATION IN 4396];

    FragCoord: F.vector_of(4), 4212, 4210, [FRAGMENT IN 4211];
    FragDepth: F, 4215, 4213, [FRAGMENT OUT 4214];
    FragStencilRefEXT: INT, 4225, 4223, [FRAGMENT OUT 4224];
    FrontFacing: BOOL, 4231, 4229, [FRAGMENT IN 4230];
    HelperInvocation: BOOL, 4241, 4239, [FRAGMENT IN 4240];
    FullyCoveredEXT: BOOL, 4234, 4232, [FRAGMENT IN 4233];
    PointCoord: F.vector_of(2), 4313, 4311, [FRAGMENT IN 4312];
    SampleId: I, 4356, 4354, [FRAGMENT IN 4355];
    SampleMask: array(&I), 4359, 4357, [FRAGMENT BOTH 4358];
    SamplePosition: F.vector_of(2), 4362, 4360, [FRAGMENT IN 4361];
    ShadingRateKHR: I, 4492, 4490, [FRAGMENT IN 4491];
    FragInvocationCountEXT: I, 4219, 4217, [FRAGMENT IN 4218];
    FragSizeEXT: I.vector_of(2), 4222, 4220, [FRAGMENT IN 4221];
    BaryCoordKHR: F3, 4156, 4154, [FRAGMENT IN 4155];
    BaryCoordNoPerspKHR: F3, 4162, 4160, [FRAGMENT IN 4161];
    TileOffsetQCOM: I.vector_of(2), 10628, 10626, [TILED IN 10627];
    TileDimensionQCOM: I3, 10631, 10629, [TILED IN 10630];
    TileApronSizeQCOM: I.vector_of(2), 10634, 10632, [TILED IN 10633];

    GlobalInvocationId: I3, 4238, 4236, [COMPUTE IN 4237];
    LocalInvocationId: I3, 4283, 4281, [COMPUTE IN 4282];
    LocalInvocationIndex: I, 4286, 4284, [COMPUTE IN 4285];
    NumWorkgroups: I3, 4298, 4296, [COMPUTE IN 4297];
    WorkgroupId: I3, 4424, 4422, [COMPUTE IN 4423];
    WorkgroupSize: I3, 4427, 4425, [COMPUTE IN 4426];
    NumSubgroups: I, 4295, 4293, [COMPUTE IN 4294];
    SubgroupId: I, 4369, 4367, [COMPUTE IN 4368];
    SubgroupSize: I, 4383, 0, [ALL IN 4382];
    SubgroupLocalInvocationId: I, 4381, 0, [ALL IN 4380];
    SubgroupEqMask: I.vector_of(4), 4371, 0, [ALL IN 4370];
    SubgroupGeMask: I.vector_of(4), 4373, 0, [ALL IN 4372];
    SubgroupGtMask: I.vector_of(4), 4375, 0, [ALL IN 4374];
    SubgroupLeMask: I.vector_of(4), 4377, 0, [ALL IN 4376];
    SubgroupLtMask: I.vector_of(4), 4379, 0, [ALL IN 4378];
    SMCountNV: I, 4364, 0, [ALL IN 4363];
    SMIDNV: I, 4366, 0, [ALL IN 4365];
    WarpsPerSMNV: I, 4419, 0, [ALL IN 4418];
    WarpIDNV: I, 4421, 0, [ALL IN 4420];
    CoreCountARM: I, 7596, 0, [ALL IN 7595];
    CoreMaxIDARM: I, 7598, 0, [ALL IN 7597];
    CoreIDARM: I, 7600, 0, [ALL IN 7599];
    WarpMaxIDARM: I, 7602, 0, [ALL IN 7601];
    WarpIDARM: I, 7604, 0, [ALL IN 7603];
    SamplerHeapEXT: ANY, 0, 0, [ALL HEAP 11239];
    ResourceHeapEXT: ANY, 0, 0, [ALL HEAP 11241];

    CullPrimitiveEXT: BOOL, 7036, 7034, [MESH_EXT OUT 7035];
    PrimitivePointIndicesEXT: array(&I), 7044, 7041, [MESH_EXT OUT 7043];
    PrimitiveLineIndicesEXT: array(&const { I.vector_of(2) }), 7050, 7047, [MESH_EXT OUT 7049];
    PrimitiveTriangleIndicesEXT: array(&I3), 7056, 7053, [MESH_EXT OUT 7055];
    PrimitiveCountNV: I, 4329, 4327, [MESH_NV OUT 4328];
    PrimitiveIndicesNV: array(&I), 4340, 4338, [MESH_NV OUT 4339];

    LaunchIdKHR: I3, 4268, 4266, [LAUNCH IN 4267, RAY IN 4267];
    LaunchSizeKHR: I3, 4271, 4269, [LAUNCH IN 4270, RAY IN 4270];
    WorldRayOriginKHR: F3, 4433, 4431, [RAY IN 4432];
    WorldRayDirectionKHR: F3, 4430, 4428, [RAY IN 4429];
    RayTminKHR: F, 4353, 4351, [RAY IN 4352];
    RayTmaxKHR: F, 4350, 4348, [RAY IN 4349];
    IncomingRayFlagsKHR: I, 4250, 4248, [RAY IN 4249];
    CullMaskKHR: I, 6737, 6735, [RAY IN 6736];
    CurrentRayTimeNV: F, 4944, 4942, [RAY IN 4943];
    InstanceId: I, 4256, 4254, [OBJECT IN 4255];
    InstanceCustomIndexKHR: I, 4253, 4251, [OBJECT IN 4252];
    RayGeometryIndexKHR: I, 4347, 4345, [OBJECT IN 4346];
    ObjectRayOriginKHR: F3, 4304, 4302, [OBJECT IN 4303];
    ObjectRayDirectionKHR: F3, 4301, 4299, [OBJECT IN 4300];
    ObjectToWorldKHR: F.matrix_of(4, 3), 4307, 4305, [OBJECT IN 4306];
    WorldToObjectKHR: F.matrix_of(4, 3), 4436, 4434, [OBJECT IN 4435];
    HitKindKHR: I, 4244, 4242, [HIT IN 4243];
    HitTNV: F, 4247, 4245, [HIT IN 4246];
    HitTriangleVertexPositionsKHR: Pattern::Array(Some(3), &F3), 8749, 8747, [HIT IN 8748];
    HitIsSphereNV: BOOL, 10515, 10513, [HIT IN 10514];
    HitIsLSSNV: BOOL, 10518, 10516, [HIT IN 10517];
    HitSpherePositionNV: F3, 10521, 10519, [HIT IN 10520];
    HitSphereRadiusNV: F, 10524, 10522, [HIT IN 10523];
    HitLSSPositionsNV: Pattern::Array(Some(2), &F3), 10527, 10525, [HIT IN 10526];
    HitLSSRadiiNV: Pattern::Array(Some(2), &F), 10530, 10528, [HIT IN 10529];
    ClusterIDNV: I, 10533, 10531, [HIT IN 10532];
}

/// What a mesh shader writes for each primitive, with the rules on its `PerPrimitiveEXT`, its type, and its count as an
/// array and as a member.
const PER_PRIMITIVE: &[(B, [u16; 4])] = &[
    (B::CullPrimitiveEXT, [7038, 7036, 10589, 10590]),
    (B::Layer, [7039, 10592, 10593, 10594]),
    (B::PrimitiveId, [7040, 10595, 10596, 10597]),
    (B::PrimitiveShadingRateKHR, [7059, 10598, 10599, 10600]),
    (B::ViewportIndex, [7060, 10601, 10602, 10603]),
];

/// A mesh's indices, the mode that goes with them, and the rules on that mode and on their count.
const INDICES: &[(B, ExecutionMode, u16, u16)] = &[
    (
        B::PrimitivePointIndicesEXT,
        ExecutionMode::OutputPoints,
        7042,
        7046,
    ),
    (
        B::PrimitiveLineIndicesEXT,
        ExecutionMode::OutputLinesEXT,
        7048,
        7052,
    ),
    (
        B::PrimitiveTriangleIndicesEXT,
        ExecutionMode::OutputTrianglesEXT,
        7054,
        7058,
    ),
];

/// One `BuiltIn` decoration.
#[derive(Clone, Copy)]
struct Mark {
    built_in: B,
    target: Id,
    member: Option<u32>,
    inst: InstId,
}

impl Mark {
    fn vuid(self, number: u16) -> String {
        format!("{0}-{0}-{number:05}", self.built_in)
    }

    fn per_primitive(self) -> Option<[u16; 4]> {
        PER_PRIMITIVE
            .iter()
            .find(|row| row.0 == self.built_in)
            .map(|row| row.1)
    }
}

pub(super) fn module(context: &Context<'_>) {
    let mut marks = FxHashMap::<Id, Vec<Mark>>::default();
    for &(target, it) in context
        .marks
        .all
        .iter()
        .filter(|(_, it)| it.decoration == D::BuiltIn)
    {
        let mark = Mark {
            built_in: B(it.parameters[0]),
            target,
            member: it.member,
            inst: it.inst,
        };
        // A decoration that is repeated or on the wrong kind of target has had its error.
        let is_first = context
            .marks
            .get(target, it.member, D::BuiltIn)
            .is_some_and(|first| first.inst == it.inst);
        let is_placed = it.member.is_some()
            || context.declared(target).is_some() != (mark.built_in == B::WorkgroupSize);
        if is_first
            && is_placed
            && (!context.is_vulkan() || context.check(mark.inst, |cx| definition(cx, mark)))
        {
            marks.entry(target).or_default().push(mark);
        }
    }
    context
        .section(Section::Globals)
        .filter(|&inst| context.op(inst) == Op::TypeStruct)
        .for_each(|inst| {
            context.check(inst, structure);
        });
    let marks_of = |variable: &Declared| {
        let members = variable.inner.and_then(|ty| marks.get(&ty.id()));
        marks
            .get(&variable.id)
            .into_iter()
            .chain(members)
            .flatten()
            .copied()
    };
    let mut misplaced = FxHashSet::default();
    for variable in context.globals().filter(|_| context.is_vulkan()) {
        if !context.check(variable.inst, |_| {
            marks_of(&variable).try_for_each(|mark| stored(mark, variable.class, None))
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
        let listed = context.listed(entry);
        context.check(entry.inst, |cx| {
            once_each(
                cx,
                listed
                    .iter()
                    .flat_map(|it| marks_of(it).map(|mark| (*it, mark))),
            )
        });
        // A mesh shader's outputs have their shape whether or not it writes them.
        let meshed = listed.iter().filter(|_| entry.model == M::MeshEXT);
        for variable in used
            .iter()
            .chain(meshed)
            .filter(|it| context.is_vulkan() && !misplaced.contains(&it.id))
        {
            context.check(variable.inst, |cx| {
                let staged =
                    marks_of(variable).try_for_each(|mark| in_stage(cx, entry, *variable, mark));
                staged.related(cx.inst(entry.inst), "in this entry point")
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
    let of_built_ins = cx.marks.on_member(result, D::BuiltIn);
    for (member, ty) in (0..).zip(member_types) {
        let mixed = of_built_ins
            && cx
                .marks
                .get(result.id(), Some(member), D::BuiltIn)
                .is_none();
        ensure!(
            !mixed,
            "built-in-block",
            "{result} has built-in members, so member {member} must be one too"
        );
        ensure!(
            !cx.marks.on_member(ty, D::BuiltIn),
            "built-in-block",
            "{ty} has built-in members, so it cannot be a member"
        );
    }
    Ok(())
}

/// What holds wherever the built-in is used.
fn definition(cx: &Cx<'_>, mark: Mark) -> Result<()> {
    let Mark {
        built_in,
        target,
        member,
        ..
    } = mark;
    ensure!(
        built_in != B::VertexId,
        "built-in" / "BuiltIn-04668",
        "Vulkan has VertexIndex, and no VertexId"
    );
    let Some(row) = row(built_in) else {
        return Ok(());
    };
    if cx.type_of(target).class() == Some(S::Function) {
        return stored(mark, S::Function, None);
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
            .declared(target)
            .map_or(cx.module.type_of(target), |variable| variable.ty),
    };
    let Some(ty) = ty else { return Ok(()) };
    let meshes = mark
        .per_primitive()
        .filter(|_| cx.has_any(&[Capability::MeshShadingEXT, Capability::MeshShadingNV]));
    let arrayed = member.is_none()
        && (meshes.is_some()
            || is!(built_in, B: Position | PointSize | ClipDistance | CullDistance));
    let element = cx.array_element(ty).filter(|_| arrayed);
    if !std::iter::once(ty)
        .chain(element)
        .any(|ty| row.ty.matches(cx.module, ty))
    {
        let rule = meshes
            .filter(|_| cx.has(Capability::MeshShadingEXT))
            .map_or(row.type_rule, |rules| rules[1]);
        bail!(
            "built-in-type" / &mark.vuid(rule),
            "{built_in} must be {}, but is {}",
            row.ty,
            cx.describe_type(ty)
        );
    }
    if is!(built_in, B: TessLevelInner | TessLevelOuter) {
        let patch = cx.marks.get(target, member, D::Patch).is_some();
        ensure!(
            patch,
            "built-in" / "TessLevelInner-10880",
            "{built_in} needs the decoration Patch"
        );
    }
    if built_in == B::WorkgroupSize
        && cx
            .calls
            .entry_points
            .iter()
            .any(|entry| !COMPUTE.contains(&entry.model))
    {
        let mut users = cx.uses(target).map(|used| cx.at(used.inst));
        users
            .try_for_each(|user| user.only_in(COMPUTE, built_in))
            .vuid(&mark.vuid(row.stage_rule))?;
    }
    Ok(())
}

/// The storage class is one that the built-in has in `stage`, or with no stage in any.
fn stored(mark: Mark, class: S, stage: Option<M>) -> Result<()> {
    let Some(row) = row(mark.built_in) else {
        return Ok(());
    };
    let uses = row
        .uses
        .iter()
        .filter(|(stages, ..)| stages.is_empty() || stage.is_none_or(|it| stages.contains(&it)));
    match (uses.clone().next(), stage) {
        _ if uses.clone().any(|(_, classes, _)| classes.contains(&class)) => Ok(()),
        (Some(&(_, classes, rule)), _) => {
            let place = stage
                .map(|stage| format!("in a {stage} entry point, "))
                .unwrap_or_default();
            let classes = either(
                if stage.is_none() && row.uses.iter().any(|it| it.1 != classes) {
                    BOTH
                } else {
                    classes
                },
            );
            bail!(
                "built-in-storage" / &mark.vuid(rule),
                "{place}{} must be in {classes} storage, not {class}",
                mark.built_in
            )
        }
        (None, _) => {
            let stages = either(row.uses.iter().flat_map(|it| it.0));
            bail!(
                "built-in-stage" / &mark.vuid(row.stage_rule),
                "{} is only for the execution model {stages}",
                mark.built_in
            )
        }
    }
}

fn in_stage(cx: &Cx<'_>, entry: &EntryPoint, variable: Declared, mark: Mark) -> Result<()> {
    use Capability as C;
    let built_in = mark.built_in;
    stored(mark, variable.class, Some(entry.model))?;
    if let Some(row) = row(built_in)
        && let Some(ty) = variable.ty
        && let None = mark.member
    {
        let is_distance =
            is!(built_in, B: ClipDistance | CullDistance) && entry.model != M::Fragment;
        let fits = is_arrayed(entry.model, variable.class)
            || is_distance
            || row.ty.matches(cx.module, ty)
            || mark.per_primitive().is_some();
        ensure!(
            fits,
            "built-in-type" / &mark.vuid(row.type_rule),
            "here {built_in} must be {}, not an array of such",
            row.ty
        );
    }
    match (built_in, entry.model) {
        (B::FragDepth, _) if entry.mode(ExecutionMode::DepthReplacing).is_none() => {
            bail!(
                "built-in" / &mark.vuid(4216),
                "FragDepth needs the execution mode DepthReplacing"
            )
        }
        (B::Layer | B::ViewportIndex, M::Vertex | M::TessellationEvaluation) => {
            let (own, rule) = if built_in == B::Layer {
                (C::ShaderLayer, 4273)
            } else {
                (C::ShaderViewportIndex, 4405)
            };
            let what = format_args!("{built_in} in a {} entry point", entry.model);
            cx.needs(&[own, C::ShaderViewportIndexLayerEXT], what)
                .vuid(&mark.vuid(rule))
        }
        (B::PrimitiveId, M::Fragment) => cx
            .needs(
                &[
                    C::Geometry,
                    C::Tessellation,
                    C::MeshShadingEXT,
                    C::MeshShadingNV,
                ],
                "PrimitiveId in a fragment shader",
            )
            .vuid("PrimitiveId-Fragment-04333"),
        (_, M::MeshEXT) => in_mesh(cx, entry, variable, mark),
        _ => Ok(()),
    }
}

fn in_mesh(cx: &Cx<'_>, entry: &EntryPoint, variable: Declared, mark: Mark) -> Result<()> {
    let Mark {
        built_in,
        target,
        member,
        ..
    } = mark;
    let count_rule = if let Some([decorated, typed, as_array, as_member]) = mark.per_primitive() {
        let has = cx.marks.get(target, member, D::PerPrimitiveEXT).is_some()
            || cx.marks.has(variable.id, D::PerPrimitiveEXT);
        ensure!(
            has,
            "built-in" / &mark.vuid(decorated),
            "in a mesh shader, {built_in} needs PerPrimitiveEXT"
        );
        let in_array =
            variable.ty != variable.inner && (member.is_none() || cx.marks.has(target, D::Block));
        ensure!(
            in_array,
            "built-in-type" / &mark.vuid(typed),
            "{built_in} must be an array, or in an array of blocks"
        );
        if member.is_some() {
            as_member
        } else {
            as_array
        }
    } else if let Some(&(_, mode, mode_rule, count_rule)) =
        INDICES.iter().find(|row| row.0 == built_in)
    {
        ensure!(
            entry.mode(mode).is_some(),
            "built-in" / &mark.vuid(mode_rule),
            "{built_in} needs the execution mode {mode}"
        );
        count_rule
    } else {
        return Ok(());
    };
    match (
        variable.ty.and_then(|ty| cx.part_count(ty)),
        entry.mode(ExecutionMode::OutputPrimitivesEXT),
    ) {
        (Some(count), Some(&[wanted])) if count != u64::from(wanted) => bail!(
            "built-in-type" / &mark.vuid(count_rule),
            "the array for {built_in} has {count} elements, but OutputPrimitivesEXT is {wanted}"
        ),
        _ => Ok(()),
    }
}

/// An interface has one block of built-ins in each direction, and in Vulkan each built-in once.
fn once_each(cx: &Cx<'_>, listed: impl Iterator<Item = (Declared, Mark)>) -> Result<()> {
    let mut blocks = FxHashMap::default();
    let mut built_ins = FxHashMap::default();
    for (
        Declared {
            id,
            class,
            ty,
            inner,
            ..
        },
        mark,
    ) in listed.filter(|(it, _)| is!(it.class, S: Input | Output))
    {
        let first = if mark.member.is_some() && ty == inner {
            *blocks.entry(class).or_insert(id)
        } else {
            id
        };
        ensure!(
            first == id,
            "built-in-block",
            "{first} and {id} are both {class} blocks of built-ins"
        );
        if let Some(first) = built_ins
            .insert((class, mark.built_in), id)
            .filter(|_| cx.is_vulkan())
        {
            let vuid = match (mark.built_in, class) {
                (B::CullPrimitiveEXT, _) => mark.vuid(10591),
                (_, S::Input) => "OpEntryPoint-09658".into(),
                _ => "OpEntryPoint-09659".into(),
            };
            bail!(
                "built-in" / &vuid,
                "{} is an {class} twice, in {first} and in {id}",
                mark.built_in
            );
        }
    }
    Ok(())
}

//! Vulkan's chapter "Built-In Variables" as a table: for each, its type and the stages that may
//! read or write it. A *rule* here is the number of a VUID, or 0 where there is none.

use super::prelude::*;
use crate::globals::WORKGROUP_MODELS;

pub(super) struct Row {
    pub ty: Pattern<'static>,
    pub type_rule: u16,
    /// The rule that it is only for the stages in `uses`.
    pub stage_rule: u16,
    pub uses: &'static [Use],
}

/// The storage classes that a built-in may have in some stages.
pub(super) struct Use {
    /// All stages, if this names none.
    pub stages: &'static [ExecutionModel],
    pub classes: &'static [StorageClass],
    pub rule: u16,
}

const ALL: &[ExecutionModel] = &[];
const VERTEX: &[ExecutionModel] = &[ExecutionModel::Vertex];
const CONTROL: &[ExecutionModel] = &[ExecutionModel::TessellationControl];
const EVALUATION: &[ExecutionModel] = &[ExecutionModel::TessellationEvaluation];
const GEOMETRY: &[ExecutionModel] = &[ExecutionModel::Geometry];
const FRAGMENT: &[ExecutionModel] = &[ExecutionModel::Fragment];
const MESH_EXT: &[ExecutionModel] = &[ExecutionModel::MeshEXT];
const MESH_NV: &[ExecutionModel] = &[ExecutionModel::MeshNV];
const MESH: &[ExecutionModel] = &[ExecutionModel::MeshEXT, ExecutionModel::MeshNV];
const TASK: &[ExecutionModel] = &[ExecutionModel::TaskEXT, ExecutionModel::TaskNV];
pub(super) const COMPUTE: &[ExecutionModel] = WORKGROUP_MODELS;
const TILED: &[ExecutionModel] = &[ExecutionModel::Fragment, ExecutionModel::GLCompute];
const TESSELLATION: &[ExecutionModel] = &[
    ExecutionModel::TessellationControl,
    ExecutionModel::TessellationEvaluation,
];
/// The stages that start a pipeline's vertices, those that pass them on, and those that can end
/// them.
const FIRST: &[ExecutionModel] = &[
    ExecutionModel::Vertex,
    ExecutionModel::MeshEXT,
    ExecutionModel::MeshNV,
];
const MIDDLE: &[ExecutionModel] = &[
    ExecutionModel::TessellationControl,
    ExecutionModel::TessellationEvaluation,
    ExecutionModel::Geometry,
];
const LAST: &[ExecutionModel] = &[
    ExecutionModel::Vertex,
    ExecutionModel::TessellationEvaluation,
    ExecutionModel::Geometry,
    ExecutionModel::MeshEXT,
    ExecutionModel::MeshNV,
];
const HIT: &[ExecutionModel] = &[ExecutionModel::AnyHitKHR, ExecutionModel::ClosestHitKHR];
const OBJECT: &[ExecutionModel] = &[
    ExecutionModel::IntersectionKHR,
    ExecutionModel::AnyHitKHR,
    ExecutionModel::ClosestHitKHR,
];
const RAY: &[ExecutionModel] = &[
    ExecutionModel::IntersectionKHR,
    ExecutionModel::AnyHitKHR,
    ExecutionModel::ClosestHitKHR,
    ExecutionModel::MissKHR,
];
const LAUNCH: &[ExecutionModel] = &[
    ExecutionModel::RayGenerationKHR,
    ExecutionModel::CallableKHR,
];

const IN: &[StorageClass] = &[StorageClass::Input];
const OUT: &[StorageClass] = &[StorageClass::Output];
pub(super) const BOTH: &[StorageClass] = &[StorageClass::Input, StorageClass::Output];
const HEAP: &[StorageClass] = &[StorageClass::UniformConstant];

const IVEC3: Pattern<'_> = INT32.vector_of(3);
const VEC3: Pattern<'_> = FLOAT32.vector_of(3);

const fn array(of: &'static Pattern<'static>) -> Pattern<'static> {
    Pattern::Array(None, of)
}

/// A row is `Name: TYPE, type rule, stage rule, [STAGES CLASSES class rule, ...];`.
macro_rules! built_ins {
    ($($name:ident: $ty:expr, $type_rule:literal, $stage_rule:literal, [$($stages:ident $classes:ident $rule:literal),+];)*) => {
        pub(super) fn row(built_in: BuiltIn) -> Option<&'static Row> {
            Some(match built_in {
                $(BuiltIn::$name => &const {
                    Row {
                        ty: $ty,
                        type_rule: $type_rule,
                        stage_rule: $stage_rule,
                        uses: &[$(Use { stages: $stages, classes: $classes, rule: $rule }),+],
                    }
                },)*
                _ => return None,
            })
        }
    };
}

built_ins! {
    Position: FLOAT32.vector_of(4), 4321, 4318, [MIDDLE BOTH 4320, FIRST OUT 4319];
    PointSize: FLOAT32, 4317, 4314, [MIDDLE BOTH 4316, FIRST OUT 4315];
    ClipDistance: array(&FLOAT32), 4191, 4187, [MIDDLE BOTH 4190, FIRST OUT 4188, FRAGMENT IN 4189];
    CullDistance: array(&FLOAT32), 4200, 4196, [MIDDLE BOTH 4199, FIRST OUT 4197, FRAGMENT IN 4198];
    PrimitiveId: INT32, 4337, 4330, [GEOMETRY BOTH 4335, TESSELLATION IN 4334, FRAGMENT IN 4334, OBJECT IN 4334, MESH OUT 4336];
    Layer: INT32, 4276, 4272, [LAST OUT 4274, FRAGMENT IN 4275];
    ViewportIndex: INT32, 4408, 4404, [LAST OUT 4406, FRAGMENT IN 4407];
    PrimitiveShadingRateKHR: INT32, 4486, 4484, [FIRST OUT 4485, GEOMETRY OUT 4485];
    ViewIndex: INT32, 4403, 4401, [FIRST IN 4402, MIDDLE IN 4402, FRAGMENT IN 4402, TASK IN 4402];
    DeviceIndex: INT32, 4206, 0, [ALL IN 4205];

    VertexIndex: INT32, 4400, 4398, [VERTEX IN 4399];
    InstanceIndex: INT32, 4265, 4263, [VERTEX IN 4264];
    BaseInstance: INT32, 4183, 4181, [VERTEX IN 4182];
    BaseVertex: INT32, 4186, 4184, [VERTEX IN 4185];
    DrawIndex: INT32, 4209, 4207, [FIRST IN 4208, TASK IN 4208];
    InvocationId: INT32, 4259, 4257, [CONTROL IN 4258, GEOMETRY IN 4258];
    PatchVertices: INT32, 4310, 4308, [TESSELLATION IN 4309];
    TessCoord: VEC3, 4389, 4387, [EVALUATION IN 4388];
    TessLevelOuter: Pattern::Array(Some(4), &FLOAT32), 4393, 4390, [CONTROL OUT 4391, EVALUATION IN 4392];
    TessLevelInner: Pattern::Array(Some(2), &FLOAT32), 4397, 4394, [CONTROL OUT 4395, EVALUATION IN 4396];

    FragCoord: FLOAT32.vector_of(4), 4212, 4210, [FRAGMENT IN 4211];
    FragDepth: FLOAT32, 4215, 4213, [FRAGMENT OUT 4214];
    FragStencilRefEXT: INT, 4225, 4223, [FRAGMENT OUT 4224];
    FrontFacing: BOOL, 4231, 4229, [FRAGMENT IN 4230];
    HelperInvocation: BOOL, 4241, 4239, [FRAGMENT IN 4240];
    FullyCoveredEXT: BOOL, 4234, 4232, [FRAGMENT IN 4233];
    PointCoord: FLOAT32.vector_of(2), 4313, 4311, [FRAGMENT IN 4312];
    SampleId: INT32, 4356, 4354, [FRAGMENT IN 4355];
    SampleMask: array(&INT32), 4359, 4357, [FRAGMENT BOTH 4358];
    SamplePosition: FLOAT32.vector_of(2), 4362, 4360, [FRAGMENT IN 4361];
    ShadingRateKHR: INT32, 4492, 4490, [FRAGMENT IN 4491];
    FragInvocationCountEXT: INT32, 4219, 4217, [FRAGMENT IN 4218];
    FragSizeEXT: INT32.vector_of(2), 4222, 4220, [FRAGMENT IN 4221];
    BaryCoordKHR: VEC3, 4156, 4154, [FRAGMENT IN 4155];
    BaryCoordNoPerspKHR: VEC3, 4162, 4160, [FRAGMENT IN 4161];
    TileOffsetQCOM: INT32.vector_of(2), 10628, 10626, [TILED IN 10627];
    TileDimensionQCOM: IVEC3, 10631, 10629, [TILED IN 10630];
    TileApronSizeQCOM: INT32.vector_of(2), 10634, 10632, [TILED IN 10633];

    GlobalInvocationId: IVEC3, 4238, 4236, [COMPUTE IN 4237];
    LocalInvocationId: IVEC3, 4283, 4281, [COMPUTE IN 4282];
    LocalInvocationIndex: INT32, 4286, 4284, [COMPUTE IN 4285];
    NumWorkgroups: IVEC3, 4298, 4296, [COMPUTE IN 4297];
    WorkgroupId: IVEC3, 4424, 4422, [COMPUTE IN 4423];
    WorkgroupSize: IVEC3, 4427, 4425, [COMPUTE IN 4426];
    NumSubgroups: INT32, 4295, 4293, [COMPUTE IN 4294];
    SubgroupId: INT32, 4369, 4367, [COMPUTE IN 4368];
    SubgroupSize: INT32, 4383, 0, [ALL IN 4382];
    SubgroupLocalInvocationId: INT32, 4381, 0, [ALL IN 4380];
    SubgroupEqMask: INT32.vector_of(4), 4371, 0, [ALL IN 4370];
    SubgroupGeMask: INT32.vector_of(4), 4373, 0, [ALL IN 4372];
    SubgroupGtMask: INT32.vector_of(4), 4375, 0, [ALL IN 4374];
    SubgroupLeMask: INT32.vector_of(4), 4377, 0, [ALL IN 4376];
    SubgroupLtMask: INT32.vector_of(4), 4379, 0, [ALL IN 4378];
    SMCountNV: INT32, 4364, 0, [ALL IN 4363];
    SMIDNV: INT32, 4366, 0, [ALL IN 4365];
    WarpsPerSMNV: INT32, 4419, 0, [ALL IN 4418];
    WarpIDNV: INT32, 4421, 0, [ALL IN 4420];
    CoreCountARM: INT32, 7596, 0, [ALL IN 7595];
    CoreMaxIDARM: INT32, 7598, 0, [ALL IN 7597];
    CoreIDARM: INT32, 7600, 0, [ALL IN 7599];
    WarpMaxIDARM: INT32, 7602, 0, [ALL IN 7601];
    WarpIDARM: INT32, 7604, 0, [ALL IN 7603];
    SamplerHeapEXT: ANY, 0, 0, [ALL HEAP 11239];
    ResourceHeapEXT: ANY, 0, 0, [ALL HEAP 11241];

    CullPrimitiveEXT: BOOL, 7036, 7034, [MESH_EXT OUT 7035];
    PrimitivePointIndicesEXT: array(&INT32), 7044, 7041, [MESH_EXT OUT 7043];
    PrimitiveLineIndicesEXT: array(&const { INT32.vector_of(2) }), 7050, 7047, [MESH_EXT OUT 7049];
    PrimitiveTriangleIndicesEXT: array(&IVEC3), 7056, 7053, [MESH_EXT OUT 7055];
    PrimitiveCountNV: INT32, 4329, 4327, [MESH_NV OUT 4328];
    PrimitiveIndicesNV: array(&INT32), 4340, 4338, [MESH_NV OUT 4339];

    LaunchIdKHR: IVEC3, 4268, 4266, [LAUNCH IN 4267, RAY IN 4267];
    LaunchSizeKHR: IVEC3, 4271, 4269, [LAUNCH IN 4270, RAY IN 4270];
    WorldRayOriginKHR: VEC3, 4433, 4431, [RAY IN 4432];
    WorldRayDirectionKHR: VEC3, 4430, 4428, [RAY IN 4429];
    RayTminKHR: FLOAT32, 4353, 4351, [RAY IN 4352];
    RayTmaxKHR: FLOAT32, 4350, 4348, [RAY IN 4349];
    IncomingRayFlagsKHR: INT32, 4250, 4248, [RAY IN 4249];
    CullMaskKHR: INT32, 6737, 6735, [RAY IN 6736];
    CurrentRayTimeNV: FLOAT32, 4944, 4942, [RAY IN 4943];
    InstanceId: INT32, 4256, 4254, [OBJECT IN 4255];
    InstanceCustomIndexKHR: INT32, 4253, 4251, [OBJECT IN 4252];
    RayGeometryIndexKHR: INT32, 4347, 4345, [OBJECT IN 4346];
    ObjectRayOriginKHR: VEC3, 4304, 4302, [OBJECT IN 4303];
    ObjectRayDirectionKHR: VEC3, 4301, 4299, [OBJECT IN 4300];
    ObjectToWorldKHR: FLOAT32.matrix_of(4, 3), 4307, 4305, [OBJECT IN 4306];
    WorldToObjectKHR: FLOAT32.matrix_of(4, 3), 4436, 4434, [OBJECT IN 4435];
    HitKindKHR: INT32, 4244, 4242, [HIT IN 4243];
    HitTNV: FLOAT32, 4247, 4245, [HIT IN 4246];
    HitTriangleVertexPositionsKHR: Pattern::Array(Some(3), &VEC3), 8749, 8747, [HIT IN 8748];
    HitIsSphereNV: BOOL, 10515, 10513, [HIT IN 10514];
    HitIsLSSNV: BOOL, 10518, 10516, [HIT IN 10517];
    HitSpherePositionNV: VEC3, 10521, 10519, [HIT IN 10520];
    HitSphereRadiusNV: FLOAT32, 10524, 10522, [HIT IN 10523];
    HitLSSPositionsNV: Pattern::Array(Some(2), &VEC3), 10527, 10525, [HIT IN 10526];
    HitLSSRadiiNV: Pattern::Array(Some(2), &FLOAT32), 10530, 10528, [HIT IN 10529];
    ClusterIDNV: INT32, 10533, 10531, [HIT IN 10532];
}

/// The rules about a built-in that a mesh shader writes for each primitive.
#[derive(Clone, Copy)]
pub(super) struct PerPrimitiveRules {
    /// It has `PerPrimitiveEXT`.
    pub decoration: u16,
    pub ty: u16,
    /// It has as many elements as there are primitives, as an array of its own.
    pub array_length: u16,
    /// The same, as a member in an array of blocks.
    pub block_count: u16,
}

pub(super) fn per_primitive_rules(built_in: BuiltIn) -> Option<PerPrimitiveRules> {
    let [decoration, ty, array_length, block_count] = match built_in {
        BuiltIn::CullPrimitiveEXT => [7038, 7036, 10589, 10590],
        BuiltIn::Layer => [7039, 10592, 10593, 10594],
        BuiltIn::PrimitiveId => [7040, 10595, 10596, 10597],
        BuiltIn::PrimitiveShadingRateKHR => [7059, 10598, 10599, 10600],
        BuiltIn::ViewportIndex => [7060, 10601, 10602, 10603],
        _ => return None,
    };
    Some(PerPrimitiveRules {
        decoration,
        ty,
        array_length,
        block_count,
    })
}

/// The rules about a mesh's indices.
pub(super) struct IndicesRules {
    /// The execution mode that goes with them.
    pub mode: ExecutionMode,
    pub mode_rule: u16,
    pub length_rule: u16,
}

pub(super) fn indices_rules(built_in: BuiltIn) -> Option<IndicesRules> {
    let (mode, mode_rule, length_rule) = match built_in {
        BuiltIn::PrimitivePointIndicesEXT => (ExecutionMode::OutputPoints, 7042, 7046),
        BuiltIn::PrimitiveLineIndicesEXT => (ExecutionMode::OutputLinesEXT, 7048, 7052),
        BuiltIn::PrimitiveTriangleIndicesEXT => (ExecutionMode::OutputTrianglesEXT, 7054, 7058),
        _ => return None,
    };
    Some(IndicesRules {
        mode,
        mode_rule,
        length_rule,
    })
}

//! Ray tracing, ray queries, hit objects and mesh shading.

use super::*;

const SCENE: Pattern<'_> = Pattern::Declared(Op::TypeAccelerationStructureKHR);
const QUERY: Pattern<'_> = Pattern::Pointer(&[], &Pattern::Declared(Op::TypeRayQueryKHR));
const HIT_OBJECTS: &[Pattern<'_>] = &[
    Pattern::Declared(Op::TypeHitObjectEXT),
    Pattern::Declared(Op::TypeHitObjectNV),
];
const HIT: Pattern<'_> = Pattern::Pointer(&[], &Pattern::OneOf(HIT_OBJECTS));
const PAYLOAD: Pattern<'_> = into(&[
    StorageClass::RayPayloadKHR,
    StorageClass::IncomingRayPayloadKHR,
]);
const ATTRIBUTES: Pattern<'_> = into(&[
    StorageClass::HitObjectAttributeEXT,
    StorageClass::HitObjectAttributeNV,
]);
/// Which intersection a query is asked about: the candidate or the committed one.
const WHICH: Term = INT32.constant();
const I: Pattern<'_> = INT32;
const F: Pattern<'_> = FLOAT32;
const POINT: Pattern<'_> = FLOAT32.vector_of(3);
const TRANSFORM: Pattern<'_> = FLOAT32.matrix_of(4, 3);

const fn into(classes: &'static [StorageClass]) -> Pattern<'static> {
    Pattern::Pointer(classes, &ANY)
}

signatures! { table(Op):
    TraceRayKHR: NONE => [SCENE, I, I, I, I, I, POINT, F, POINT, F, PAYLOAD];
    TraceRayMotionNV: NONE => [SCENE, I, I, I, I, I, POINT, F, POINT, F, F, PAYLOAD];
    TraceNV: NONE => [SCENE, I, I, I, I, I, POINT, F, POINT, F, I];
    TraceMotionNV: NONE => [SCENE, I, I, I, I, I, POINT, F, POINT, F, F, I];
    ReportIntersectionKHR: BOOL => [F, UINT32];
    ExecuteCallableKHR: NONE => [UINT32, into(&[StorageClass::CallableDataKHR, StorageClass::IncomingCallableDataKHR])];

    RayQueryInitializeKHR: NONE => [QUERY, SCENE, I, I, POINT, F, POINT, F];
    RayQueryTerminateKHR | RayQueryConfirmIntersectionKHR | RayQueryGenerateIntersectionKHR: NONE => [QUERY, F];
    RayQueryProceedKHR | RayQueryGetIntersectionFrontFaceKHR | RayQueryGetIntersectionCandidateAABBOpaqueKHR
        | RayQueryIsSphereHitNV | RayQueryIsLSSHitNV: BOOL => [QUERY, WHICH];
    RayQueryGetRayTMinKHR | RayQueryGetIntersectionTKHR | RayQueryGetIntersectionSphereRadiusNV
        | RayQueryGetIntersectionLSSHitValueNV: F => [QUERY, WHICH];
    RayQueryGetRayFlagsKHR | RayQueryGetIntersectionTypeKHR | RayQueryGetIntersectionInstanceCustomIndexKHR
        | RayQueryGetIntersectionInstanceIdKHR | RayQueryGetIntersectionInstanceShaderBindingTableRecordOffsetKHR
        | RayQueryGetIntersectionGeometryIndexKHR | RayQueryGetIntersectionPrimitiveIndexKHR
        | RayQueryGetIntersectionClusterIdNV: I => [QUERY, WHICH];
    RayQueryGetIntersectionObjectRayDirectionKHR | RayQueryGetIntersectionObjectRayOriginKHR
        | RayQueryGetWorldRayDirectionKHR | RayQueryGetWorldRayOriginKHR | RayQueryGetIntersectionSpherePositionNV:
        POINT => [QUERY, WHICH];
    RayQueryGetIntersectionBarycentricsKHR: F.vector_of(2) => [QUERY, WHICH];
    RayQueryGetIntersectionObjectToWorldKHR | RayQueryGetIntersectionWorldToObjectKHR: TRANSFORM => [QUERY, WHICH];
    RayQueryGetIntersectionTriangleVertexPositionsKHR: Pattern::Array(Some(3), &POINT) => [QUERY, WHICH];
    RayQueryGetIntersectionLSSPositionsNV: Pattern::Array(Some(2), &POINT) => [QUERY, WHICH];
    RayQueryGetIntersectionLSSRadiiNV: Pattern::Array(Some(2), &F) => [QUERY, WHICH];

    HitObjectTraceRayEXT | HitObjectTraceRayNV | HitObjectTraceReorderExecuteEXT:
        NONE => [HIT, SCENE, I, I, I, I, I, POINT, F, POINT, F, PAYLOAD, I, I];
    HitObjectTraceRayMotionEXT | HitObjectTraceRayMotionNV | HitObjectTraceMotionReorderExecuteEXT:
        NONE => [HIT, SCENE, I, I, I, I, I, POINT, F, POINT, F, F, PAYLOAD, I, I];
    HitObjectRecordHitNV: NONE => [HIT, SCENE, I, I, I, I, I, I, POINT, F, POINT, F, ATTRIBUTES];
    HitObjectRecordHitMotionNV: NONE => [HIT, SCENE, I, I, I, I, I, I, POINT, F, POINT, F, F, ATTRIBUTES];
    HitObjectRecordHitWithIndexNV: NONE => [HIT, SCENE, I, I, I, I, I, POINT, F, POINT, F, ATTRIBUTES];
    HitObjectRecordHitWithIndexMotionNV: NONE => [HIT, SCENE, I, I, I, I, I, POINT, F, POINT, F, F, ATTRIBUTES];
    HitObjectRecordMissNV | HitObjectRecordMissMotionNV: NONE => [HIT, I, POINT, F, POINT, F, F];
    HitObjectRecordMissEXT | HitObjectRecordMissMotionEXT: NONE => [HIT, I, I, POINT, F, POINT, F, F];
    HitObjectRecordFromQueryEXT: NONE => [HIT, QUERY, I, ATTRIBUTES, UINT32];
    HitObjectExecuteShaderEXT | HitObjectExecuteShaderNV | HitObjectReorderExecuteShaderEXT: NONE => [HIT, PAYLOAD, I, I];
    HitObjectGetAttributesEXT | HitObjectGetAttributesNV: NONE => [HIT, ATTRIBUTES];
    HitObjectRecordEmptyEXT | HitObjectRecordEmptyNV | HitObjectSetShaderBindingTableRecordIndexEXT
        | ReorderThreadWithHitObjectEXT | ReorderThreadWithHitObjectNV: NONE => [HIT, I, I];
    ReorderThreadWithHintEXT | ReorderThreadWithHintNV: NONE => [I, I];
    HitObjectIsEmptyEXT | HitObjectIsEmptyNV | HitObjectIsHitEXT | HitObjectIsHitNV | HitObjectIsMissEXT
        | HitObjectIsMissNV | HitObjectIsSphereHitNV | HitObjectIsLSSHitNV: BOOL => [HIT];
    HitObjectGetHitKindEXT | HitObjectGetHitKindNV | HitObjectGetPrimitiveIndexEXT | HitObjectGetPrimitiveIndexNV
        | HitObjectGetGeometryIndexEXT | HitObjectGetGeometryIndexNV | HitObjectGetInstanceIdEXT | HitObjectGetInstanceIdNV
        | HitObjectGetInstanceCustomIndexEXT | HitObjectGetInstanceCustomIndexNV | HitObjectGetRayFlagsEXT
        | HitObjectGetShaderBindingTableRecordIndexEXT | HitObjectGetShaderBindingTableRecordIndexNV
        | HitObjectGetClusterIdNV: I => [HIT];
    HitObjectGetCurrentTimeEXT | HitObjectGetCurrentTimeNV | HitObjectGetRayTMinEXT | HitObjectGetRayTMinNV
        | HitObjectGetRayTMaxEXT | HitObjectGetRayTMaxNV | HitObjectGetSphereRadiusNV: F => [HIT];
    HitObjectGetObjectRayOriginEXT | HitObjectGetObjectRayOriginNV | HitObjectGetObjectRayDirectionEXT
        | HitObjectGetObjectRayDirectionNV | HitObjectGetWorldRayOriginEXT | HitObjectGetWorldRayOriginNV
        | HitObjectGetWorldRayDirectionEXT | HitObjectGetWorldRayDirectionNV | HitObjectGetSpherePositionNV:
        POINT => [HIT];
    HitObjectGetObjectToWorldEXT | HitObjectGetObjectToWorldNV | HitObjectGetWorldToObjectEXT
        | HitObjectGetWorldToObjectNV: TRANSFORM => [HIT];
    HitObjectGetShaderRecordBufferHandleEXT | HitObjectGetShaderRecordBufferHandleNV: I.vector_of(2) => [HIT];
    HitObjectGetIntersectionTriangleVertexPositionsEXT: Pattern::Array(Some(3), &POINT) => [HIT];
    HitObjectGetLSSPositionsNV: Pattern::Array(Some(2), &POINT) => [HIT];
    HitObjectGetLSSRadiiNV: Pattern::Array(Some(2), &F) => [HIT];

    EmitMeshTasksEXT: NONE => [UINT32, UINT32, UINT32, into(&[StorageClass::TaskPayloadWorkgroupEXT])];
    SetMeshOutputsEXT: NONE => [UINT32, UINT32];
}

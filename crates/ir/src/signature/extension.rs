//! Cooperative matrices and vectors, tensors, graphs, packed dot products and the smaller
//! extensions.

use super::Aspect::*;
use super::*;

const MATRIX: Pattern<'_> = Pattern::Declared(Op::TypeCooperativeMatrixKHR);
const MATRIX_NV: Pattern<'_> = Pattern::Declared(Op::TypeCooperativeMatrixNV);
const VECTOR: Pattern<'_> = Pattern::Declared(Op::TypeVectorIdEXT);
const LAYOUT: Pattern<'_> = Pattern::Declared(Op::TypeTensorLayoutNV);
const VIEW: Pattern<'_> = Pattern::Declared(Op::TypeTensorViewNV);
const TENSOR: Pattern<'_> = Pattern::Declared(Op::TypeTensorARM);
const ELEMENT: Pattern<'_> = NUMBER.or(BOOL);
const ELEMENTS: Pattern<'_> = Pattern::OneOf(&[ELEMENT, Pattern::Array(None, &ELEMENT)]);
const COORDINATES: Pattern<'_> = Pattern::Array(None, &INT);
const NUMBER_ARRAY: Pattern<'_> = Pattern::Array(None, &NUMBER);
const STORED: Pattern<'_> = Pattern::Pointer(&[], &NUMBERS);
const OFFSET: Pattern<'_> = INT.bits(32 | 64);
const FIXED: Term = INT32.constant();
const BUFFERS: &[StorageClass] = &[StorageClass::Uniform, StorageClass::StorageBuffer];
const RAW_BUFFERS: &[StorageClass] = &[
    StorageClass::Uniform,
    StorageClass::StorageBuffer,
    StorageClass::PhysicalStorageBuffer,
];
const HALVES: Pattern<'_> = FLOAT.bits(16).vector_of(2);
const QUARTERS: Pattern<'_> = FLOAT.bits(8).vector_of(4);

signatures! { table(Op):
    CooperativeMatrixLoadKHR: MATRIX => [STORED, FIXED, INT];
    CooperativeMatrixStoreKHR: NONE => [STORED, MATRIX, FIXED, INT];
    CooperativeMatrixLoadNV: MATRIX_NV => [STORED, INT, BOOL.constant()];
    CooperativeMatrixStoreNV: NONE => [STORED, MATRIX_NV, INT, BOOL.constant()];
    CooperativeMatrixMulAddKHR: MATRIX => [MATRIX.repeated()];
    CooperativeMatrixMulAddNV: MATRIX_NV => [MATRIX_NV.repeated()];
    CooperativeMatrixLengthKHR | CooperativeMatrixLengthNV: UINT32 => [];
    CooperativeMatrixGetCoordinateEXT: INT32.vector_of(2) => [MATRIX, INT32];
    CooperativeMatrixConvertUseEXT | CooperativeMatrixTransposeNV: MATRIX => [MATRIX];
    CooperativeMatrixReduceEXT:
        MATRIX.with(Component, 0) => [MATRIX];
    CooperativeMatrixPerElementOpEXT: MATRIX => [same(RESULT)];
    CooperativeMatrixLoadTensorNV: MATRIX => [POINTER, same(RESULT), LAYOUT];
    CooperativeMatrixStoreTensorNV: NONE => [POINTER, MATRIX, LAYOUT];
    CompositeConstructCoopMatQCOM: MATRIX => [NUMBER_ARRAY];
    CompositeExtractCoopMatQCOM: NUMBER_ARRAY => [MATRIX];
    BitCastArrayQCOM: NUMBER_ARRAY => [NUMBER_ARRAY];
    ExtractSubArrayQCOM: NUMBER_ARRAY.with(Element, 0) => [NUMBER_ARRAY, INT32];

    CooperativeVectorLoadNV: VECTOR => [POINTER, OFFSET];
    CooperativeVectorStoreNV | CooperativeVectorReduceSumAccumulateNV: NONE => [POINTER, OFFSET, VECTOR];
    CooperativeVectorOuterProductAccumulateNV:
        NONE => [POINTER, OFFSET, VECTOR, VECTOR.with(Component, 2), FIXED, FIXED, INT32];
    CooperativeVectorMatrixMulNV:
        VECTOR => [VECTOR, FIXED, POINTER, OFFSET, FIXED, FIXED, FIXED, FIXED, BOOL.constant(), INT32];
    CooperativeVectorMatrixMulAddNV: VECTOR =>
        [VECTOR, FIXED, POINTER, OFFSET, FIXED, POINTER, OFFSET, FIXED, FIXED, FIXED, FIXED, BOOL.constant(), INT32];

    CreateTensorLayoutNV: LAYOUT => [];
    TensorLayoutSetDimensionNV | TensorLayoutSetStrideNV | TensorLayoutSliceNV | TensorLayoutSetClampValueNV
        | TensorLayoutSetBlockSizeNV: LAYOUT => [same(RESULT), INT32.repeated()];
    CreateTensorViewNV: VIEW => [];
    TensorViewSetDimensionNV | TensorViewSetStrideNV | TensorViewSetClipNV: VIEW => [same(RESULT), INT32.repeated()];

    TensorReadARM: ELEMENTS.link(Component, Element, 0) => [TENSOR, COORDINATES, the(Element, 0)];
    TensorWriteARM: NONE => [TENSOR, COORDINATES, ELEMENTS.link(Component, Element, 0)];
    TensorQuerySizeARM: INT => [TENSOR, INT.constant()];
    GraphConstantARM: TENSOR => [];
    GraphARM: Pattern::Declared(Op::TypeGraphARM) => [];
    GraphInputARM: ANY => [INT32.repeated()];
    GraphSetOutputARM: NONE => [ANY, INT32.repeated()];

    SDot | SDotAccSat: INT => [INTS, INTS.like(0), same(RESULT)];
    SUDot | SUDotAccSat: INT => [INTS, Pattern::OneOf(&[INT32, UINT.vector()]).like(0), same(RESULT)];
    UDot | UDotAccSat: UINT => [Pattern::OneOf(&[INT32, UINT.vector()]), same(0), same(RESULT)];
    FDot2MixAcc32VALVE: FLOAT32 => [HALVES, same(0), same(RESULT)];
    FDot2MixAcc16VALVE: FLOAT.bits(16).link(Whole, Component, 0) => [HALVES, same(0), same(RESULT)];
    FDot4MixAcc32VALVE: FLOAT32 => [QUARTERS, QUARTERS, same(RESULT)];

    AssumeTrueKHR: NONE => [BOOL];
    ExpectKHR: INT.or(BOOL).or_vector() => [same(RESULT), same(RESULT)];
    PredicatedLoadINTEL: NUMBERS => [pointer_to(RESULT), BOOL, same(RESULT)];
    PredicatedStoreINTEL: NONE => [pointer_to(1), NUMBERS, BOOL];
    RawAccessChainNV: Pattern::Pointer(RAW_BUFFERS, &ANY) => [POINTER, INT.constant(), INT32, INT32];
    BufferPointerEXT: Pattern::Pointer(BUFFERS, &ANY) => [Pattern::Declared(Op::TypeUntypedPointerKHR)];
    ConstantSizeOfEXT: OFFSET => [];
    ConstantDataKHR | SpecConstantDataKHR: Pattern::Array(None, &INT) => [];
}

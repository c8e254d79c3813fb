//! `GLSL.std.450`, `OpenCL.std`, and the other extended sets that compute.

use spirula_spec::{
    AmdGcnShaderOp, AmdShaderBallotOp, AmdTrinaryMinMaxOp, AmdVertexParameterOp, GlslOp, OpenClOp,
};

use super::Aspect::*;
use super::*;

const ALL_SAME: Term = same(RESULT).repeated();
const SQUARE: Term = FLOAT.matrix().link(Count, Rows, 0);
const INT32S: Pattern<'_> = INT32.or_vector();
const EXPONENTS: Pattern<'_> = INT.bits(16 | 32).or_vector();
/// HLSL front ends give the value itself until they are legalised, so a rule asks for the pointer.
const INTERPOLANT: Term = ANY.link(Pointee, Whole, RESULT);

signatures! { glsl(GlslOp):
    Round | RoundEven | Trunc | FAbs | FSign | Floor | Ceil | Fract | Sqrt | InverseSqrt | FMin | FMax | FClamp | FMix
        | Step | SmoothStep | Fma | Normalize | FaceForward | Reflect | NMin | NMax | NClamp: FLOATS => [ALL_SAME];
    Radians | Degrees | Sin | Cos | Tan | Asin | Acos | Atan | Sinh | Cosh | Tanh | Asinh | Acosh | Atanh | Atan2 | Pow
        | Exp | Log | Exp2 | Log2: FLOATS.bits(16 | 32) => [ALL_SAME];
    SAbs | SSign | UMin | SMin | UMax | SMax | UClamp | SClamp | FindILsb: INTS => [INTS.like(RESULT).repeated()];
    FindSMsb | FindUMsb: INT32S => [INTS.like(RESULT)];
    Determinant: FLOAT.link(Whole, Component, 0) => [SQUARE];
    MatrixInverse: same(0) => [SQUARE];
    Modf: FLOATS => [same(RESULT), pointer_to(RESULT)];
    ModfStruct: Pattern::Struct(&[FLOATS; 2]).link(Member(0), Whole, 0).link(Member(1), Whole, 0) => [FLOATS];
    Frexp: FLOATS => [same(RESULT), Pattern::Pointer(&[], &EXPONENTS)];
    FrexpStruct: Pattern::Struct(&[FLOATS, EXPONENTS]).link(Member(0), Whole, 0) => [FLOATS];
    Ldexp: FLOATS => [same(RESULT), INTS.with(Count, RESULT)];
    PackSnorm4x8 | PackUnorm4x8: INT32 => [FLOAT32.vector_of(4)];
    PackSnorm2x16 | PackUnorm2x16 | PackHalf2x16: INT32 => [FLOAT32.vector_of(2)];
    PackDouble2x32: FLOAT.bits(64) => [INT32.vector_of(2)];
    UnpackSnorm4x8 | UnpackUnorm4x8: FLOAT32.vector_of(4) => [INT32];
    UnpackSnorm2x16 | UnpackUnorm2x16 | UnpackHalf2x16: FLOAT32.vector_of(2) => [INT32];
    UnpackDouble2x32: INT32.vector_of(2) => [FLOAT.bits(64)];
    Length | Distance: FLOAT.link(Whole, Component, 0) => [FLOATS, FLOATS.with(Component, 0).with(Count, 0)];
    Cross: FLOAT.vector_of(3) => [ALL_SAME];
    Refract: FLOATS => [same(RESULT), same(RESULT), FLOAT];
    InterpolateAtCentroid | InterpolateAtSample: FLOATS.bits(16 | 32) => [INTERPOLANT, INT32];
    InterpolateAtOffset: FLOATS.bits(16 | 32) => [INTERPOLANT, FLOAT.bits(16 | 32).vector_of(2)];
}

const WRITABLE: &[StorageClass] = &[
    StorageClass::Generic,
    StorageClass::CrossWorkgroup,
    StorageClass::Workgroup,
    StorageClass::Function,
];
const READABLE: &[StorageClass] = &[
    StorageClass::UniformConstant,
    StorageClass::Generic,
    StorageClass::CrossWorkgroup,
    StorageClass::Workgroup,
    StorageClass::Function,
];
const HALF: Pattern<'_> = FLOAT.bits(16);
const WIDE: Pattern<'_> = FLOAT.bits(32 | 64);
const GEOMETRIC: Pattern<'_> = FLOAT.or_vector_of(2).or_vector_of(3).or_vector_of(4);
const SHUFFLED: Pattern<'_> = NUMBER
    .vector_of(2)
    .or_vector_of(4)
    .or_vector_of(8)
    .or_vector_of(16);
const SHUFFLE_MASK: Term = INT.vector().like(RESULT);

signatures! { opencl(OpenClOp):
    acos | acosh | acospi | asin | asinh | asinpi | atan | atan2 | atanh | atanpi | atan2pi | cbrt | ceil | copysign | cos
        | cosh | cospi | erfc | erf | exp | exp2 | exp10 | expm1 | fabs | fdim | floor | fma | fmax | fmin | fmod | hypot
        | lgamma | log | log2 | log10 | log1p | logb | mad | maxmag | minmag | nextafter | pow | powr | remainder | rint
        | round | rsqrt | sin | sinh | sinpi | sqrt | tan | tanh | tanpi | tgamma | trunc | half_cos | half_divide
        | half_exp | half_exp2 | half_exp10 | half_log | half_log2 | half_log10 | half_powr | half_recip | half_rsqrt
        | half_sin | half_sqrt | half_tan | native_cos | native_divide | native_exp | native_exp2 | native_exp10
        | native_log | native_log2 | native_log10 | native_powr | native_recip | native_rsqrt | native_sin | native_sqrt
        | native_tan | fclamp | degrees | fmax_common | fmin_common | mix | radians | step | smoothstep | sign:
        FLOATS => [ALL_SAME];
    fract | modf | sincos: FLOATS => [same(RESULT), Pattern::Pointer(WRITABLE, &ANY).link(Pointee, Whole, RESULT)];
    frexp | lgamma_r: FLOATS => [same(RESULT), Pattern::Pointer(WRITABLE, &INT32S)];
    remquo: FLOATS => [same(RESULT), same(RESULT), Pattern::Pointer(WRITABLE, &INT32S)];
    ilogb: INT32S.with(Count, 0) => [FLOATS];
    ldexp | pown | rootn: FLOATS => [same(RESULT), INT32S.with(Count, RESULT)];
    nan: FLOATS.like(0) => [INTS];

    s_abs | u_abs | s_abs_diff | u_abs_diff | s_add_sat | u_add_sat | s_hadd | u_hadd | s_rhadd | u_rhadd | s_clamp
        | u_clamp | clz | ctz | s_mad_hi | u_mad_hi | s_mad_sat | u_mad_sat | s_max | u_max | s_min | u_min | s_mul_hi
        | u_mul_hi | rotate | s_sub_sat | u_sub_sat | popcount: INTS => [ALL_SAME];
    s_mad24 | u_mad24 | s_mul24 | u_mul24: INT32S => [ALL_SAME];
    s_upsample | u_upsample: INTS.bits(16 | 32 | 64).with(Count, 0) => [INTS, same(0)];

    cross: FLOAT.vector_of(3).or_vector_of(4) => [ALL_SAME];
    length | fast_length | distance | fast_distance: FLOAT.link(Whole, Component, 0) => [GEOMETRIC, same(0)];
    normalize | fast_normalize: GEOMETRIC => [ALL_SAME];
    bitselect: NUMBERS => [ALL_SAME];
    select: NUMBERS => [same(RESULT), same(RESULT), INTS.like(RESULT)];

    vloadn: NUMBER.vector() => [INT, Pattern::Pointer(READABLE, &ANY).link(Pointee, Component, RESULT)];
    vload_half: FLOAT => [INT, Pattern::Pointer(READABLE, &HALF)];
    vload_halfn | vloada_halfn: FLOAT.vector() => [INT, Pattern::Pointer(READABLE, &HALF)];
    vstoren: VOID => [NUMBER.vector(), INT, Pattern::Pointer(WRITABLE, &ANY).link(Pointee, Component, 0)];
    vstore_half | vstore_half_r: VOID => [WIDE, INT, Pattern::Pointer(WRITABLE, &HALF)];
    vstore_halfn | vstore_halfn_r | vstorea_halfn | vstorea_halfn_r:
        VOID => [WIDE.vector(), INT, Pattern::Pointer(WRITABLE, &HALF)];
    shuffle: SHUFFLED.with(Component, 0) => [SHUFFLED, SHUFFLE_MASK];
    shuffle2: SHUFFLED.with(Component, 0) => [SHUFFLED, same(0), SHUFFLE_MASK];
    printf: INT32 => [Pattern::Pointer(READABLE, &Pattern::OneOf(&[INT.bits(8), Pattern::Array(None, &INT.bits(8))]))];
    prefetch: VOID => [Pattern::Pointer(&[StorageClass::CrossWorkgroup], &NUMBERS), INT];
}

signatures! { trinary(AmdTrinaryMinMaxOp):
    FMin3AMD | FMax3AMD | FMid3AMD: FLOATS => [ALL_SAME];
    UMin3AMD | UMax3AMD | UMid3AMD | SMin3AMD | SMax3AMD | SMid3AMD: INTS => [INTS.like(RESULT).repeated()];
}

signatures! { gcn(AmdGcnShaderOp):
    CubeFaceIndexAMD: FLOAT32 => [FLOAT32.vector_of(3)];
    CubeFaceCoordAMD: FLOAT32.vector_of(2) => [FLOAT32.vector_of(3)];
    TimeAMD: INT.bits(64) => [];
}

signatures! { ballot(AmdShaderBallotOp):
    SwizzleInvocationsAMD | SwizzleInvocationsMaskedAMD: ANY => [same(RESULT), INT.vector()];
    WriteInvocationAMD: ANY => [same(RESULT), same(RESULT), INT];
    MbcntAMD: INT => [INT];
}

signatures! { vertex_parameter(AmdVertexParameterOp):
    InterpolateAtVertexAMD: NUMBERS => [INTERPOLANT, INT];
}

impl Signature {
    /// The signature of an instruction of an extended set.
    pub fn of_extended(set: ExtSet, opcode: u32) -> Option<&'static Self> {
        match set {
            ExtSet::Glsl => glsl(GlslOp(opcode)),
            ExtSet::OpenCl => opencl(OpenClOp(opcode)),
            ExtSet::AmdTrinaryMinMax => trinary(AmdTrinaryMinMaxOp(opcode)),
            ExtSet::AmdGcnShader => gcn(AmdGcnShaderOp(opcode)),
            ExtSet::AmdShaderBallot => ballot(AmdShaderBallotOp(opcode)),
            ExtSet::AmdVertexParameter => vertex_parameter(AmdVertexParameterOp(opcode)),
            _ => None,
        }
    }
}

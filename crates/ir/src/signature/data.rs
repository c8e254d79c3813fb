//! Constants, conversions, composites, memory, atomics and control flow.

use super::Aspect::*;
use super::*;

const SCALAR: Pattern<'_> = NUMBER.or(BOOL);
const VECTOR: Pattern<'_> = SCALAR.vector();
const ANY_FLOATS: Pattern<'_> = FLOATS.or_cooperative();
const ANY_INTS: Pattern<'_> = INTS.or_cooperative();
const ANY_UINTS: Pattern<'_> = UINTS.or_cooperative();
const BITS: Pattern<'_> = Pattern::OneOf(&[NUMBERS.or_cooperative(), POINTER]);
const TYPED: Pattern<'_> = Pattern::Declared(Op::TypePointer);
const UNTYPED: Pattern<'_> = Pattern::Declared(Op::TypeUntypedPointerKHR);
const GENERIC: Pattern<'_> = Pattern::Pointer(&[StorageClass::Generic], &ANY);
const LENGTH: Pattern<'_> = UINT.bits(32 | 64);
const HALVES: Pattern<'_> = FLOAT.bits(16).vector_of(2).or_vector_of(4);
const NAMED_BARRIER: Pattern<'_> = Pattern::Declared(Op::TypeNamedBarrier);

signatures! { table(Op):
    Undef | PoisonKHR | Phi: ANY => [];
    ConstantTrue | ConstantFalse | SpecConstantTrue | SpecConstantFalse | IsHelperInvocationEXT: BOOL => [];
    Constant | SpecConstant: NUMBER => [];
    ConstantSampler: Pattern::Declared(Op::TypeSampler) => [];
    SizeOf: INT32 => [];

    ConvertFToU: ANY_UINTS => [ANY_FLOATS];
    ConvertFToS: ANY_INTS => [ANY_FLOATS];
    ConvertSToF | ConvertUToF: ANY_FLOATS => [ANY_INTS];
    UConvert: ANY_UINTS => [ANY_INTS];
    SConvert: ANY_INTS => [ANY_INTS];
    FConvert: ANY_FLOATS => [ANY_FLOATS];
    SatConvertSToU | SatConvertUToS: INTS => [INTS.with(Count, RESULT)];
    QuantizeToF16: FLOAT32.or_vector() => [same(RESULT)];
    ConvertPtrToU: UINTS => [ANY];
    ConvertUToPtr: ANY => [INTS];
    PtrCastToGeneric: GENERIC => [POINTER.with(Pointee, RESULT)];
    GenericCastToPtr | GenericCastToPtrExplicit: POINTER => [GENERIC.with(Pointee, RESULT)];
    Bitcast: BITS => [BITS];
    BitcastExtractEXT: NUMBERS => [NUMBERS.with(Count, RESULT), INT];
    ConvertUToAccelerationStructureKHR: Pattern::Declared(Op::TypeAccelerationStructureKHR) =>
        [Pattern::OneOf(&[UINT.bits(64), UINT32.vector_of(2)])];

    VectorExtractDynamic: SCALAR => [VECTOR.link(Component, Whole, RESULT), INT];
    VectorInsertDynamic: VECTOR => [same(RESULT), the(Component, RESULT), INT];
    VectorShuffle: VECTOR => [VECTOR.with(Component, RESULT).repeated()];
    CompositeExtract | CopyLogical: ANY => [ANY];
    CompositeInsert: ANY => [ANY, same(RESULT)];
    CopyObject | FreezeKHR: ANY => [same(RESULT)];
    ArithmeticFenceEXT: FLOATS => [same(RESULT)];

    Variable: TYPED => [];
    UntypedVariableKHR: UNTYPED => [];
    Load: ANY => [pointer_to(RESULT)];
    Store: NONE => [POINTER, ANY];
    CopyMemory: NONE => [POINTER, POINTER.with(Pointee, 0)];
    CopyMemorySized: NONE => [POINTER, POINTER, INT];
    AccessChain | InBoundsAccessChain | PtrAccessChain | InBoundsPtrAccessChain: TYPED => [TYPED, INT.repeated()];
    UntypedAccessChainKHR | UntypedInBoundsAccessChainKHR | UntypedPtrAccessChainKHR | UntypedInBoundsPtrAccessChainKHR:
        UNTYPED => [NONE, POINTER, INT.repeated()];
    ArrayLength: LENGTH => [TYPED];
    UntypedArrayLengthKHR: LENGTH => [NONE, UNTYPED];
    GenericPtrMemSemantics: UINT32 => [GENERIC];
    PtrEqual | PtrNotEqual: BOOL => [POINTER, POINTER];
    PtrDiff: INT => [POINTER, POINTER];

    AtomicLoad: NUMBER => [pointer_to(RESULT)];
    AtomicStore: NONE => [pointer_to(1), NUMBER];
    AtomicExchange: Pattern::OneOf(&[NUMBER, HALVES]) => [pointer_to(RESULT), same(RESULT)];
    AtomicCompareExchange | AtomicCompareExchangeWeak | AtomicIIncrement | AtomicIDecrement | AtomicIAdd | AtomicISub
        | AtomicSMin | AtomicUMin | AtomicSMax | AtomicUMax | AtomicAnd | AtomicOr | AtomicXor:
        INT => [pointer_to(RESULT), same(RESULT).repeated()];
    AtomicFAddEXT | AtomicFMinEXT | AtomicFMaxEXT: Pattern::OneOf(&[FLOAT, HALVES]) => [pointer_to(RESULT), same(RESULT)];
    AtomicFlagTestAndSet: BOOL => [TYPED];
    AtomicFlagClear: NONE => [TYPED];
    NamedBarrierInitialize: NAMED_BARRIER => [INT32];
    MemoryNamedBarrier: NONE => [NAMED_BARRIER];

    BranchConditional: NONE => [BOOL];
    Switch: NONE => [INT];
    ReturnValue: NONE => [ANY];
    LifetimeStart | LifetimeStop: NONE => [Pattern::Pointer(&[StorageClass::Function], &ANY)];
}

//! Arithmetic, bits, comparisons and logic.

use super::Aspect::*;
use super::*;

const FLOAT_MATH: Pattern<'_> = FLOATS.or_cooperative();
const INT_MATH: Pattern<'_> = INTS.or_cooperative();
const INT_OPERAND: Term = INT_MATH.like(RESULT);
const MATRIX: Pattern<'_> = FLOAT.matrix();
const VECTOR: Pattern<'_> = FLOAT.vector();
const COMPARISON: Term = BOOLS.with(Count, 0);

/// A struct of two members that have the same type.
const fn pair(members: &'static [Pattern<'static>; 2]) -> Term {
    Pattern::Struct(members).link(Member(0), Member(1), RESULT)
}

signatures! { table(Op):
    FNegate | FAdd | FSub | FMul | FDiv: FLOAT_MATH => [same(RESULT).repeated()];
    FRem | FMod | FmaKHR: FLOATS => [same(RESULT).repeated()];
    SNegate | IAdd | ISub | IMul | SDiv: INT_MATH => [INT_OPERAND.repeated()];
    SRem | SMod: INTS => [INTS.like(RESULT).repeated()];
    UDiv: UINTS.or_cooperative() => [same(RESULT).repeated()];
    UMod: UINTS => [same(RESULT).repeated()];
    IAddCarry | ISubBorrow | UMulExtended: pair(&[UINTS; 2]) => [the(Member(0), RESULT).repeated()];
    SMulExtended: pair(&[INTS; 2]) => [the(Member(0), RESULT).repeated()];
    Dot: FLOAT => [VECTOR.link(Component, Whole, RESULT), VECTOR.with(Component, 0).with(Count, 0)];
    VectorTimesScalar: VECTOR => [same(RESULT), the(Component, RESULT)];
    MatrixTimesScalar: Pattern::OneOf(&[MATRIX, NUMBER.cooperative()]) => [same(RESULT), the(Component, RESULT)];
    VectorTimesMatrix: VECTOR.with(Component, 1).with(Count, 1) => [VECTOR.with(Component, 1).link(Count, Rows, 1), MATRIX];
    MatrixTimesVector: the(Element, 0) => [MATRIX, VECTOR.with(Component, 0).with(Count, 0)];
    MatrixTimesMatrix: MATRIX.with(Element, 0).with(Count, 1) => [MATRIX, MATRIX.with(Component, 0).link(Rows, Count, 0)];
    OuterProduct: MATRIX.link(Element, Whole, 0).with(Count, 1) => [VECTOR, VECTOR.with(Component, 0)];
    Transpose: MATRIX.with(Component, 0).link(Count, Rows, 0).link(Rows, Count, 0) => [MATRIX];

    ShiftRightLogical | ShiftRightArithmetic | ShiftLeftLogical: INT_MATH => [INT_OPERAND, INT_MATH.with(Count, RESULT)];
    BitwiseOr | BitwiseXor | BitwiseAnd | Not: INT_MATH => [INT_OPERAND.repeated()];
    BitFieldInsert: INTS => [same(RESULT), same(RESULT), INT, INT];
    BitFieldSExtract | BitFieldUExtract | BitReverse: INTS => [same(RESULT), INT, INT];
    BitCount: INTS.with(Count, 0) => [INTS];

    Any | All: BOOL => [BOOL.vector()];
    IsNan | IsInf | IsFinite | IsNormal | SignBitSet | LessOrGreater | Ordered | Unordered | FOrdEqual | FUnordEqual
        | FOrdNotEqual | FUnordNotEqual | FOrdLessThan | FUnordLessThan | FOrdGreaterThan | FUnordGreaterThan
        | FOrdLessThanEqual | FUnordLessThanEqual | FOrdGreaterThanEqual | FUnordGreaterThanEqual:
        COMPARISON => [FLOATS, same(0)];
    IEqual | INotEqual | UGreaterThan | SGreaterThan | UGreaterThanEqual | SGreaterThanEqual | ULessThan | SLessThan
        | ULessThanEqual | SLessThanEqual: COMPARISON => [INTS, INTS.like(0)];
    LogicalEqual | LogicalNotEqual | LogicalOr | LogicalAnd | LogicalNot: BOOLS => [same(RESULT).repeated()];
    Select: ANY => [BOOLS, same(RESULT), same(RESULT)];
}

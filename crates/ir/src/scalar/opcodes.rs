//! The core instructions that apply one scalar operation to each component.

use spirula_spec::Op;

use super::Operation;

/// The operation that `op` applies, and for each of its operands the index of the instruction's
/// operand to give it.
pub fn of_opcode(op: Op) -> Option<(Operation, &'static [usize])> {
    macro_rules! table {
        ($($order:expr => { $($($op:ident)|+: $operation:ident),* })*) => {
            match op {
                $($($(Op::$op)|+ => Some((Operation::$operation, &$order)),)*)*
                _ => None,
            }
        };
    }
    table! {
        [0] => {
            Not | LogicalNot: Not, SNegate: Neg, FNegate: FNeg, BitReverse: Reverse, QuantizeToF16: Quantize,
            UConvert: UResize, SConvert: SResize, FConvert: FResize,
            ConvertUToF: UToF, ConvertSToF: SToF, ConvertFToU: FToU, ConvertFToS: FToS
        }
        [0, 0] => { IsNan: Unordered }
        [0, 1] => {
            IAdd: Add, ISub: Sub, IMul: Mul, UDiv: UDiv, SDiv: SDiv, UMod: URem, SRem: SRem, SMod: SMod,
            FAdd: FAdd, FSub: FSub, FMul: FMul, FDiv: FDiv, FRem: FRem, FMod: FMod,
            BitwiseAnd | LogicalAnd: And, BitwiseOr | LogicalOr: Or, BitwiseXor: Xor,
            ShiftLeftLogical: Shl, ShiftRightLogical: Shr, ShiftRightArithmetic: Sar,
            IEqual | LogicalEqual: Eq, INotEqual | LogicalNotEqual: Ne,
            ULessThan: ULt, ULessThanEqual: ULe, SLessThan: SLt, SLessThanEqual: SLe,
            FOrdEqual: FEq, FOrdNotEqual | LessOrGreater: FNe, FOrdLessThan: FLt, FOrdLessThanEqual: FLe,
            FUnordEqual: FEqOrUnordered, FUnordNotEqual: FNeOrUnordered,
            FUnordLessThan: FLtOrUnordered, FUnordLessThanEqual: FLeOrUnordered, Unordered: Unordered
        }
        [1, 0] => {
            UGreaterThan: ULt, UGreaterThanEqual: ULe, SGreaterThan: SLt, SGreaterThanEqual: SLe,
            FOrdGreaterThan: FLt, FOrdGreaterThanEqual: FLe,
            FUnordGreaterThan: FLtOrUnordered, FUnordGreaterThanEqual: FLeOrUnordered
        }
        [0, 1, 2] => { FmaKHR: Fma }
    }
}

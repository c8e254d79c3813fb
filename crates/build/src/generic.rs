//! Arithmetic, comparisons and conversions whose opcode follows from the operands' types.

use spirula_ir::signature::Aspect;

use crate::prelude::*;

/// The opcodes of one operation for floats, signed integers, unsigned ones and booleans; `OpNop` where it has none.
type ByKind = [Op; 4];

const FLOAT: usize = 0;
const SIGNED: usize = 1;
const UNSIGNED: usize = 2;
const BOOLEAN: usize = 3;

macro_rules! by_kind {
    ($($doc:literal $name:ident($($operand:ident),*): $($op:ident)*;)*) => {$(
        #[doc = $doc]
        pub fn $name(&self, $($operand: impl Operand),*) -> Result<Id> {
            self.by_kind(stringify!($name), [$(Op::$op),*], &[$($operand.into_id(&self.plain())?),*])
        }
    )*};
}

impl Builder {
    by_kind! {
        "`a + b`." add(a, b): FAdd IAdd IAdd Nop;
        "`a - b`." sub(a, b): FSub ISub ISub Nop;
        "`a / b`, by the signedness of `a`." div(a, b): FDiv SDiv UDiv Nop;
        "`a % b`, with the sign of `a`." rem(a, b): FRem SRem UMod Nop;
        "`-a`." neg(a): FNegate SNegate SNegate Nop;
        "`a & b`, of integers or booleans." and(a, b): Nop BitwiseAnd BitwiseAnd LogicalAnd;
        "`a | b`, of integers or booleans." or(a, b): Nop BitwiseOr BitwiseOr LogicalOr;
        "`a ^ b`, of integers or booleans." xor(a, b): Nop BitwiseXor BitwiseXor LogicalNotEqual;
        "`!a`, of integers or booleans." invert(a): Nop Not Not LogicalNot;
        "`a << b`." shl(a, b): Nop ShiftLeftLogical ShiftLeftLogical Nop;
        "`a >> b`, by the signedness of `a`." shr(a, b): Nop ShiftRightArithmetic ShiftRightLogical Nop;
        "`a == b`, which is false for a NaN." equal(a, b): FOrdEqual IEqual IEqual LogicalEqual;
        "`a != b`, which is true for a NaN." not_equal(a, b): FUnordNotEqual INotEqual INotEqual LogicalNotEqual;
        "`a < b`, by the signedness of `a`." less(a, b): FOrdLessThan SLessThan ULessThan Nop;
        "`a <= b`, by the signedness of `a`." less_equal(a, b): FOrdLessThanEqual SLessThanEqual ULessThanEqual Nop;
        "`a > b`, by the signedness of `a`." greater(a, b): FOrdGreaterThan SGreaterThan UGreaterThan Nop;
        "`a >= b`, by the signedness of `a`." greater_equal(a, b):
            FOrdGreaterThanEqual SGreaterThanEqual UGreaterThanEqual Nop;
    }

    /// `a * b`: by component, or for a matrix the product of linear algebra. A float scalar scales a vector or a matrix.
    pub fn mul(&self, a: impl Operand, b: impl Operand) -> Result<Id> {
        let a = a.into_id(&self.plain())?;
        let b = b.into_id(&self.plain())?;
        let shapes = [self.type_of(a)?, self.type_of(b)?].map(|ty| self.module().type_op(ty));
        match shapes {
            [Op::TypeMatrix, Op::TypeMatrix] => self.matrix_times_matrix(a, b),
            [Op::TypeMatrix, Op::TypeVector] => self.matrix_times_vector(a, b),
            [Op::TypeVector, Op::TypeMatrix] => self.vector_times_matrix(a, b),
            [Op::TypeMatrix, _] => self.matrix_times_scalar(a, b),
            [_, Op::TypeMatrix] => self.matrix_times_scalar(b, a),
            [Op::TypeVector, Op::TypeFloat] => self.vector_times_scalar(a, b),
            [Op::TypeFloat, Op::TypeVector] => self.vector_times_scalar(b, a),
            _ => self.by_kind("mul", [Op::FMul, Op::IMul, Op::IMul, Op::Nop], &[a, b]),
        }
    }

    /// The number or numbers in `value` as the type `ty`. An integer is extended by its own signedness.
    pub fn convert(&self, ty: TypeId, value: impl Operand) -> Result<Id> {
        let value = value.into_id(&self.plain())?;
        let from = self.type_of(value)?;
        let [own_width, width] = [from, ty].map(|ty| Aspect::Width.number_in(&self.module(), ty));
        let op = match (self.kind(from), self.kind(ty)) {
            _ if from == ty => return Ok(value),
            (Some(FLOAT), Some(to @ ..BOOLEAN)) => {
                [Op::FConvert, Op::ConvertFToS, Op::ConvertFToU][to]
            }
            (Some(SIGNED), Some(FLOAT)) => Op::ConvertSToF,
            (Some(UNSIGNED), Some(FLOAT)) => Op::ConvertUToF,
            (Some(SIGNED | UNSIGNED), Some(SIGNED | UNSIGNED)) if own_width == width => Op::Bitcast,
            (Some(SIGNED), Some(SIGNED | UNSIGNED)) => Op::SConvert,
            (Some(UNSIGNED), Some(UNSIGNED)) => Op::UConvert,
            // `OpUConvert` gives only unsigned results.
            (Some(UNSIGNED), Some(SIGNED)) => {
                let plain = self.plain();
                let count = self.module().components(ty).1;
                let unsigned = plain.type_int(width.unwrap_or(0) as u32, 0)?;
                let unsigned = self.state().module.intern_vector(unsigned, count)?;
                return self.bitcast(ty, plain.u_convert(unsigned, value)?);
            }
            _ => {
                let [from, to] = [from, ty].map(|ty| self.module().describe_type(ty));
                return Err(Diagnostic::error(
                    "operand-type",
                    format!("`convert` is for numbers, not from {from} to {to}"),
                ));
            }
        };
        self.core(op)?.result_type(ty)?.literal(value)?.emit()
    }

    /// The index in a [`ByKind`] for the components of `ty`.
    fn kind(&self, ty: TypeId) -> Option<usize> {
        let module = self.module();
        match module.ty(Aspect::Component.type_in(&module, ty)?) {
            Type::Float { .. } => Some(FLOAT),
            Type::Int { signed, .. } => Some(if signed { SIGNED } else { UNSIGNED }),
            Type::Bool => Some(BOOLEAN),
            _ => None,
        }
    }

    fn by_kind(&self, name: &str, ops: ByKind, operands: &[Id]) -> Result<Id> {
        let ty = self.type_of(operands[0])?;
        let Some(op) = self
            .kind(ty)
            .map(|kind| ops[kind])
            .filter(|&op| op != Op::Nop)
        else {
            let found = self.module().describe_type(ty);
            return Err(Diagnostic::error(
                "operand-type",
                format!("`{name}` cannot take {}, which is {found}", operands[0]),
            ));
        };
        self.core(op)?.literal(operands)?.emit()
    }
}

//! Arithmetic, comparisons and conversions whose opcode follows from the operands' types.

use spirula_ir::ScalarKind::{self, Bool, Float, Signed, Unsigned};
use spirula_ir::signature::Aspect;

use crate::prelude::*;

/// The opcodes of one operation for floats, signed integers, unsigned ones and booleans; `OpNop`
/// where it has none.
type ByKind = [Op; 4];

/// Defines a method for each row: its documentation, its name and operands, and its [`ByKind`].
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

    /// `a * b`: by component, or for a matrix the product of linear algebra. A float scalar scales
    /// a vector or a matrix.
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

    /// The number or numbers in `value` as the type `ty`. An integer is extended by its own
    /// signedness.
    pub fn convert(&self, ty: TypeId, value: impl Operand) -> Result<Id> {
        let value = value.into_id(&self.plain())?;
        let from = self.type_of(value)?;
        if from == ty {
            return Ok(value);
        }
        let width = |ty| Aspect::Width.number_in(&self.module(), ty);
        let op = match self.component_kind(from).zip(self.component_kind(ty)) {
            Some((Float, Float)) => Op::FConvert,
            Some((Float, Signed)) => Op::ConvertFToS,
            Some((Float, Unsigned)) => Op::ConvertFToU,
            Some((Signed, Float)) => Op::ConvertSToF,
            Some((Unsigned, Float)) => Op::ConvertUToF,
            Some((Signed | Unsigned, Signed | Unsigned)) if width(from) == width(ty) => Op::Bitcast,
            Some((Signed, Signed | Unsigned)) => Op::SConvert,
            Some((Unsigned, Unsigned)) => Op::UConvert,
            // `OpUConvert` gives only unsigned results.
            Some((Unsigned, Signed)) => {
                let plain = self.plain();
                let (_, count) = self.module().components(ty);
                let component = plain.type_int(width(ty).unwrap_or(0) as u32, 0)?;
                let unsigned = self.state().module.intern_vector(component, count)?;
                return self.bitcast(ty, plain.u_convert(unsigned, value)?);
            }
            _ => {
                let from = self.module().describe_type(from);
                let to = self.module().describe_type(ty);
                let message = format!("`convert` is for numbers, not from {from} to {to}");
                return Err(Diagnostic::error("operand-type", message));
            }
        };
        self.core(op)?.result_type(ty)?.literal(value)?.emit()
    }

    /// What the scalars of `ty` are, at any width and in any encoding.
    fn component_kind(&self, ty: TypeId) -> Option<ScalarKind> {
        let module = self.module();
        match module.ty(Aspect::Component.type_in(&module, ty)?) {
            Type::Float { .. } => Some(Float),
            Type::Int { signed: true, .. } => Some(Signed),
            Type::Int { signed: false, .. } => Some(Unsigned),
            Type::Bool => Some(Bool),
            _ => None,
        }
    }

    /// Adds the one of `ops` that suits the first operand. `name` is the method's, for the error.
    fn by_kind(&self, name: &str, ops: ByKind, operands: &[Id]) -> Result<Id> {
        let [for_float, for_signed, for_unsigned, for_bool] = ops;
        let first = operands[0];
        let ty = self.type_of(first)?;
        let op = match self.component_kind(ty) {
            Some(Float) => for_float,
            Some(Signed) => for_signed,
            Some(Unsigned) => for_unsigned,
            Some(Bool) => for_bool,
            None => Op::Nop,
        };
        if op == Op::Nop {
            let found = self.module().describe_type(ty);
            let message = format!("`{name}` cannot take {first}, which is {found}");
            return Err(Diagnostic::error("operand-type", message));
        }
        self.core(op)?.literal(operands)?.emit()
    }
}

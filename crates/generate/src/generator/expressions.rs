//! Expressions. Each is made for a wanted type, and guards the operands for which its result would
//! be undefined.
//!
//! `depth` is how many levels of new operations an expression may still have. A `match` on a random
//! number gives each arm a chance in proportion to the numbers that it takes.

use spirula_binary::{Encode, Id, TypeId};
use spirula_ir::scalar::Width;
use spirula_ir::{Scalar, ScalarKind, Type};
use spirula_spec::{GlslOp, Op, Version};

use super::Generator;
use super::types::{BOOL, Numeric, U32, is_integer};

/// A list of opcodes of one set. One that is listed twice is picked twice as often.
macro_rules! ops {
    ($set:ident: $($name:ident)*) => { &[$($set::$name),*] };
}

const INTEGER_ARITHMETIC: &[Op] = ops!(Op: IAdd IAdd ISub IMul BitwiseAnd BitwiseOr BitwiseXor);
const SHIFTS: &[Op] = ops!(Op: ShiftLeftLogical ShiftRightLogical ShiftRightArithmetic);
const FLOAT_ARITHMETIC: &[Op] = ops!(Op: FAdd FAdd FSub FMul FMul FDiv);
const LOGIC: &[Op] = ops!(Op: LogicalAnd LogicalOr LogicalEqual LogicalNotEqual);
const INTEGER_COMPARISONS: &[Op] = ops!(Op:
    IEqual INotEqual ULessThan ULessThanEqual UGreaterThan UGreaterThanEqual
    SLessThan SLessThanEqual SGreaterThan SGreaterThanEqual
);
const FLOAT_COMPARISONS: &[Op] = ops!(Op:
    FOrdEqual FOrdNotEqual FOrdLessThan FOrdLessThanEqual FOrdGreaterThan FOrdGreaterThanEqual
    FUnordEqual FUnordNotEqual FUnordLessThan FUnordLessThanEqual FUnordGreaterThan
    FUnordGreaterThanEqual
);

impl Generator<'_> {
    /// A value of type `ty`.
    pub(super) fn value(&mut self, ty: TypeId, depth: u32) -> Id {
        if depth == 0 || self.one_in(5) {
            return self.leaf(ty);
        }
        let depth = depth - 1;
        let numeric = self.as_numeric(ty);
        let can_select = numeric.is_some() || self.module.version() >= Version::new(1, 4);
        match (self.rng.u8(..12), numeric) {
            (0, _) if can_select => {
                let count = numeric.map_or(1, |numeric| numeric.count);
                let condition = self.numeric_value(BOOL, count, depth);
                let choices = self.several::<2>(ty, depth);
                self.emit(Op::Select, ty, (condition, choices))
            }
            (1, _) => self.extracted(ty, depth),
            (2..=4, Some(Numeric { count: 2.., .. })) | (_, None) => self.composite(ty, depth),
            (5, Some(Numeric { scalar, count })) => {
                let from = self.any_scalar(|_| true);
                let source = self.numeric_value(from, count, depth);
                self.convert(source, scalar)
            }
            (_, Some(numeric)) => match numeric.scalar.kind {
                ScalarKind::Bool => self.boolean(ty, numeric.count, depth),
                ScalarKind::Float => self.float(ty, numeric, depth),
                _ => self.integer(ty, numeric, depth),
            },
        }
    }

    pub(super) fn numeric_value(&mut self, scalar: Scalar, count: u32, depth: u32) -> Id {
        let ty = self.numeric_type(scalar, count);
        self.value(ty, depth)
    }

    /// A value of each of `types`.
    pub(super) fn values_of(&mut self, types: Vec<TypeId>, depth: u32) -> Vec<Id> {
        types.into_iter().map(|ty| self.value(ty, depth)).collect()
    }

    fn several<const N: usize>(&mut self, ty: TypeId, depth: u32) -> [Id; N] {
        std::array::from_fn(|_| self.value(ty, depth))
    }

    /// A value in scope whose type `is_wanted` accepts, most likely a recent one.
    fn existing_value(&mut self, is_wanted: impl Fn(&Self, TypeId) -> bool) -> Option<Id> {
        const RECENT: usize = 4;
        let is_usable = |&id: &Id| {
            (!self.needs_uniform || self.uniform.contains(&id)) && is_wanted(self, self.type_of(id))
        };
        let mut candidates: Vec<Id> = self
            .values
            .iter()
            .rev()
            .copied()
            .filter(is_usable)
            .collect();
        if !self.one_in(2) {
            candidates.truncate(RECENT);
        }
        self.rng.choice(candidates)
    }

    /// A constant, a value in scope, or else the simplest new value.
    fn leaf(&mut self, ty: TypeId) -> Id {
        let existing = match self.rng.u8(..8) {
            0 | 1 => return self.any_constant(ty),
            2 => None,
            _ => self.existing_value(|_, other| other == ty),
        };
        if let Some(existing) = existing {
            return existing;
        }
        let Some(scalar) = self.module.scalar(ty) else {
            let part_types = self.part_types(ty).into_iter();
            let parts: Vec<Id> = part_types.map(|part| self.leaf(part)).collect();
            return self.emit(Op::CompositeConstruct, ty, parts);
        };
        let other_scalar =
            self.existing_value(|generator, other| generator.module.scalar(other).is_some());
        let source = match other_scalar {
            Some(other) if self.one_in(2) => other,
            _ => self.load_input(),
        };
        self.convert(source, scalar)
    }

    /// A `u32` below `count`.
    pub(super) fn index_below(&mut self, count: u32) -> Id {
        let value = self.numeric_value(U32, 1, 0);
        if count.is_power_of_two() {
            self.with_constant(Op::BitwiseAnd, value, u64::from(count - 1))
        } else {
            self.with_constant(Op::UMod, value, count.into())
        }
    }

    /// The indexes that lead to some part of a composite, and that part's type.
    fn any_path(&mut self, mut ty: TypeId) -> (Vec<u32>, TypeId) {
        let mut path = Vec::new();
        while let Some((index, part)) = self.any_part(ty) {
            path.push(index);
            ty = part;
            if self.one_in(3) {
                break;
            }
        }
        (path, ty)
    }

    /// A part of some composite, or a copy if a few tries find no composite with a part of type
    /// `ty`.
    fn extracted(&mut self, ty: TypeId, depth: u32) -> Id {
        for _ in 0..6 {
            let whole_type = self.any_type();
            let (path, part_type) = self.any_path(whole_type);
            if part_type != ty || path.is_empty() {
                continue;
            }
            let whole = self.value(whole_type, depth);
            if let Some(vector) = self.as_numeric(whole_type)
                && self.one_in(3)
            {
                let index = self.index_below(vector.count);
                return self.emit(Op::VectorExtractDynamic, ty, (whole, index));
            }
            return self.emit(Op::CompositeExtract, ty, (whole, path));
        }
        let original = self.value(ty, depth);
        self.emit(Op::CopyObject, ty, original)
    }

    fn composite(&mut self, ty: TypeId, depth: u32) -> Id {
        match (self.rng.u8(..7), self.as_numeric(ty), self.module.ty(ty)) {
            (0, Some(Numeric { scalar, count }), _) => {
                let second_count = self.rng.u32(2..=4);
                let first = self.numeric_value(scalar, count, depth);
                let second = self.numeric_value(scalar, second_count, depth);
                let sources: Vec<u32> = (0..count)
                    .map(|_| self.rng.u32(..count + second_count))
                    .collect();
                self.emit(Op::VectorShuffle, ty, (first, second, sources))
            }
            (1, Some(Numeric { scalar, count }), _) => {
                let vector = self.value(ty, depth);
                let component = self.numeric_value(scalar, 1, depth);
                let index = self.index_below(count);
                self.emit(Op::VectorInsertDynamic, ty, (vector, component, index))
            }
            (2, Some(Numeric { scalar, count }), _) => {
                let first_count = self.rng.u32(1..count);
                let first = self.numeric_value(scalar, first_count, depth);
                let second = self.numeric_value(scalar, count - first_count, depth);
                self.emit(Op::CompositeConstruct, ty, (first, second))
            }
            (0, _, Type::Matrix { column, count }) => {
                let column = self.as_numeric(column).expect("a column is a vector");
                let row_type = self.numeric_type(column.scalar, count);
                let transposed_type = self.ty(Op::TypeMatrix, (row_type, column.count));
                let transposed = self.value(transposed_type, depth);
                self.emit(Op::Transpose, ty, transposed)
            }
            (3, ..) => {
                let parts = self.values_of(self.part_types(ty), depth / 2);
                self.emit(Op::CompositeConstruct, ty, parts)
            }
            (6, ..) => self.inserted_into_undef(ty, depth / 2),
            _ => {
                let (path, part_type) = self.any_path(ty);
                let part = self.value(part_type, depth);
                let whole = self.value(ty, depth);
                self.emit(Op::CompositeInsert, ty, (part, whole, path))
            }
        }
    }

    /// A composite whose parts are inserted, in any order, into one that is undefined.
    fn inserted_into_undef(&mut self, ty: TypeId, depth: u32) -> Id {
        let part_types = self.part_types(ty);
        let mut whole = self.constant(Op::Undef, ty, ());
        let mut indexes: Vec<usize> = (0..part_types.len()).collect();
        self.rng.shuffle(&mut indexes);
        let parts = self.values_of(
            indexes.iter().map(|&index| part_types[index]).collect(),
            depth,
        );
        // The steps on the way are partly undefined, so they must not stay in scope.
        self.scoped(|generator| {
            for (part, index) in parts.into_iter().zip(indexes) {
                whole = generator.emit(Op::CompositeInsert, ty, (part, whole, index as u32));
            }
        });
        self.values.push(whole);
        whole
    }

    /// One of `ops`, on `N` values of `operand_type`.
    fn apply<const N: usize>(
        &mut self,
        ops: &[Op],
        ty: TypeId,
        operand_type: TypeId,
        depth: u32,
    ) -> Id {
        let op = self.pick(ops);
        let operands = self.several::<N>(operand_type, depth);
        self.emit(op, ty, operands)
    }

    /// One of `ops`, on `N` values of its own result type.
    fn apply_glsl<const N: usize>(&mut self, ops: &[GlslOp], ty: TypeId, depth: u32) -> Id {
        let op = self.pick(ops);
        let operands = self.several::<N>(ty, depth);
        self.emit_glsl(op, ty, operands)
    }

    pub(super) fn emit_glsl(&mut self, op: GlslOp, ty: TypeId, operands: impl Encode) -> Id {
        self.emit(Op::ExtInst, ty, (self.glsl_import, op.0, operands))
    }

    /// Two or three of `ops` on a few values and constants that recur, as in the patterns of
    /// algebraic rules.
    fn algebraic_pattern(&mut self, ops: &[Op], ty: TypeId, depth: u32) -> Id {
        let mut result = self.value(ty, depth);
        let mut pool = vec![
            result,
            self.leaf(ty),
            self.any_constant(ty),
            self.any_constant(ty),
        ];
        for _ in 0..self.rng.u8(2..=3) {
            let op = self.pick(ops);
            let mut operands = [result, self.pick(&pool)];
            self.rng.shuffle(&mut operands);
            result = self.emit(op, ty, operands);
            pool.push(result);
        }
        result
    }

    /// `op` on a value and a constant of its own type.
    pub(super) fn with_constant(&mut self, op: Op, value: Id, bits: u64) -> Id {
        let ty = self.type_of(value);
        let Numeric { scalar, count } = self.as_numeric(ty).expect("it is a number");
        let constant = self.splat(scalar, count, bits);
        self.emit(op, ty, (value, constant))
    }

    fn integer(&mut self, ty: TypeId, numeric: Numeric, depth: u32) -> Id {
        let width = numeric.scalar.width;
        match self.rng.u8(..16) {
            0 => self.apply::<1>(ops!(Op: Not SNegate), ty, ty, depth),
            1 if width == Width::W32 => {
                self.apply::<1>(ops!(Op: BitReverse BitCount), ty, ty, depth)
            }
            2 => self.apply_glsl::<1>(ops!(GlslOp: SAbs), ty, depth),
            3 => self.apply_glsl::<2>(ops!(GlslOp: UMin UMax SMin SMax), ty, depth),
            4 | 5 => self.division(ty, numeric.scalar, depth),
            6 | 7 => self.shift(ty, numeric, depth),
            8 if self.options.all_widths && width > Width::W8 && numeric.count <= 2 => {
                let width = Width::from_bits(width.bits() / 2).expect("it is a width");
                let halves = self.numeric_value(Scalar { width, ..U32 }, numeric.count * 2, depth);
                self.emit(Op::Bitcast, ty, halves)
            }
            9..=12 => self.algebraic_pattern(INTEGER_ARITHMETIC, ty, depth),
            _ => self.apply::<2>(INTEGER_ARITHMETIC, ty, ty, depth),
        }
    }

    /// A quotient or a remainder, whose divisor is neither 0 nor -1.
    fn division(&mut self, ty: TypeId, scalar: Scalar, depth: u32) -> Id {
        let op = if scalar.kind == ScalarKind::Signed || self.one_in(4) {
            self.pick(ops!(Op: SDiv SRem SMod))
        } else {
            self.pick(ops!(Op: UDiv UMod))
        };
        let dividend = self.value(ty, depth);
        let bits = self.any_bits(scalar);
        if bits != 0 && bits != scalar.width.mask() && self.one_in(2) {
            return self.with_constant(op, dividend, bits);
        }
        let any = self.value(ty, depth);
        let even = self.with_constant(Op::BitwiseAnd, any, !1);
        let divisor = self.with_constant(Op::BitwiseOr, even, 2);
        self.emit(op, ty, (dividend, divisor))
    }

    /// A shift by less than the width.
    fn shift(&mut self, ty: TypeId, numeric: Numeric, depth: u32) -> Id {
        let op = self.pick(SHIFTS);
        let base = self.value(ty, depth);
        let amount_scalar = self.any_scalar(is_integer);
        let bits = self.rng.u64(..);
        let mask = u64::from(numeric.scalar.width.bits() - 1);
        let amount = if self.one_in(2) {
            self.splat(amount_scalar, numeric.count, bits & mask)
        } else {
            let any = self.numeric_value(amount_scalar, numeric.count, depth);
            self.with_constant(Op::BitwiseAnd, any, mask)
        };
        self.emit(op, ty, (base, amount))
    }

    fn float(&mut self, ty: TypeId, Numeric { scalar, count }: Numeric, depth: u32) -> Id {
        // How many terms a dot product or a product with a matrix sums.
        let terms = self.rng.u32(2..=4);
        match self.rng.u8(..16) {
            0 => self.apply::<1>(ops!(Op: FNegate), ty, ty, depth),
            1 => self.apply_glsl::<1>(ops!(GlslOp: FAbs Floor Ceil Trunc RoundEven), ty, depth),
            2 => self.apply_glsl::<2>(ops!(GlslOp: NMin NMax), ty, depth),
            3 => self.apply_glsl::<3>(ops!(GlslOp: Fma), ty, depth),
            4 => {
                let magnitude = self.apply_glsl::<1>(ops!(GlslOp: FAbs), ty, depth);
                self.emit_glsl(GlslOp::Sqrt, ty, magnitude)
            }
            5 if count == 1 => {
                let vector_type = self.numeric_type(scalar, terms);
                self.apply::<2>(ops!(Op: Dot), ty, vector_type, depth / 2)
            }
            5 => {
                let matrix_type = self.ty(Op::TypeMatrix, (ty, terms));
                let matrix = self.value(matrix_type, depth / 2);
                let vector = self.numeric_value(scalar, terms, depth / 2);
                self.emit(Op::MatrixTimesVector, ty, (matrix, vector))
            }
            6 if count > 1 => {
                let vector = self.value(ty, depth);
                let factor = self.numeric_value(scalar, 1, depth);
                self.emit(Op::VectorTimesScalar, ty, (vector, factor))
            }
            7..=9 => self.algebraic_pattern(FLOAT_ARITHMETIC, ty, depth),
            _ => self.apply::<2>(FLOAT_ARITHMETIC, ty, ty, depth),
        }
    }

    /// A new operation whose result is `count` booleans, which is the type `ty`.
    pub(super) fn boolean(&mut self, ty: TypeId, count: u32, depth: u32) -> Id {
        let compared = self.any_scalar(|kind| kind != ScalarKind::Bool);
        let compared_type = self.numeric_type(compared, count);
        let compares_floats = compared.kind == ScalarKind::Float;
        match self.rng.u8(..12) {
            0 => self.apply::<1>(ops!(Op: LogicalNot), ty, ty, depth),
            1 => self.apply::<2>(LOGIC, ty, ty, depth),
            2 => self.algebraic_pattern(LOGIC, ty, depth),
            3 if count == 1 => {
                let count = self.rng.u32(2..=4);
                let vector_type = self.numeric_type(BOOL, count);
                self.apply::<1>(ops!(Op: Any All), ty, vector_type, depth)
            }
            4 if compares_floats => self.apply::<1>(ops!(Op: IsNan), ty, compared_type, depth),
            _ if compares_floats => self.apply::<2>(FLOAT_COMPARISONS, ty, compared_type, depth),
            _ => self.apply::<2>(INTEGER_COMPARISONS, ty, compared_type, depth),
        }
    }
}

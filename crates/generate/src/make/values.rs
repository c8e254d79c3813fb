//! Expressions. Each is made for a wanted type, and guards the operands for which its result would be undefined.

use spirula_binary::{Encode, Id, TypeId};
use spirula_ir::scalar::Width;
use spirula_ir::{Scalar, ScalarKind, Type};
use spirula_spec::{GlslOp, Op, Version};

use super::Maker;
use super::types::{BOOL, U32};

macro_rules! ops {
    ($set:ident: $($name:ident)*) => { &[$($set::$name),*] };
}

const INTEGER_ARITHMETIC: &[Op] = ops!(Op: IAdd IAdd ISub IMul BitwiseAnd BitwiseOr BitwiseXor);
const FLOAT_ARITHMETIC: &[Op] = ops!(Op: FAdd FAdd FSub FMul FMul FDiv);
const LOGIC: &[Op] = ops!(Op: LogicalAnd LogicalOr LogicalEqual LogicalNotEqual);
const INTEGER_COMPARISONS: &[Op] = ops!(Op: IEqual INotEqual ULessThan ULessThanEqual UGreaterThan UGreaterThanEqual
    SLessThan SLessThanEqual SGreaterThan SGreaterThanEqual);
const FLOAT_COMPARISONS: &[Op] = ops!(Op: FOrdEqual FOrdNotEqual FOrdLessThan FOrdLessThanEqual FOrdGreaterThan
    FOrdGreaterThanEqual FUnordEqual FUnordNotEqual FUnordLessThan FUnordLessThanEqual FUnordGreaterThan
    FUnordGreaterThanEqual);

impl Maker<'_> {
    /// A value of type `ty`, of up to `depth` new operations.
    pub(super) fn value(&mut self, ty: TypeId, depth: u32) -> Id {
        if depth == 0 || self.one_in(5) {
            return self.leaf(ty);
        }
        let depth = depth - 1;
        let numeric = self.as_numeric(ty);
        match (self.rng.u8(..12), numeric) {
            (0, _) if numeric.is_some() || self.module.version() >= Version::new(1, 4) => {
                let count = numeric.map_or(1, |numeric| numeric.1);
                let condition = self.numeric_value(BOOL, count, depth);
                let choices = self.several::<2>(ty, depth);
                self.emit(Op::Select, ty, (condition, choices))
            }
            (1, _) => self.extracted(ty, depth),
            (2..=4, Some((_, 2..))) | (_, None) => self.composite(ty, depth),
            (5, Some((scalar, count))) => {
                let from = self.any_scalar(|_| true);
                let source = self.numeric_value(from, count, depth);
                self.convert(source, scalar)
            }
            (_, Some((scalar, count))) => match scalar.kind {
                ScalarKind::Bool => self.boolean(ty, count, depth),
                ScalarKind::Float => self.float(ty, scalar, count, depth),
                _ => self.integer(ty, scalar, count, depth),
            },
        }
    }

    pub(super) fn numeric_value(&mut self, scalar: Scalar, count: u32, depth: u32) -> Id {
        let ty = self.numeric(scalar, count);
        self.value(ty, depth)
    }

    fn several<const N: usize>(&mut self, ty: TypeId, depth: u32) -> [Id; N] {
        [(); N].map(|()| self.value(ty, depth))
    }

    /// A value in view whose type `fits`, most likely a recent one.
    pub(super) fn recent(&mut self, fits: impl Fn(&Self, TypeId) -> bool) -> Option<Id> {
        let usable = |&id: &Id| {
            (!self.only_uniform || self.uniform.contains(&id)) && fits(self, self.type_of(id))
        };
        let all = Vec::from_iter(self.values.iter().rev().copied().filter(usable));
        let reach = if self.one_in(2) {
            all.len()
        } else {
            all.len().min(4)
        };
        self.rng.choice(&all[..reach]).copied()
    }

    fn leaf(&mut self, ty: TypeId) -> Id {
        let known = match self.rng.u8(..8) {
            0 | 1 => return self.any_constant(ty),
            2 => None,
            _ => self.recent(|_, other| other == ty),
        };
        known.unwrap_or_else(|| match self.as_numeric(ty) {
            Some((scalar, 1)) => {
                let other = self
                    .recent(|this, other| this.module.scalar(other).is_some())
                    .filter(|_| self.one_in(2));
                let source = other.unwrap_or_else(|| self.input());
                self.convert(source, scalar)
            }
            _ => {
                let parts = Vec::from_iter(self.parts(ty).into_iter().map(|part| self.leaf(part)));
                self.emit(Op::CompositeConstruct, ty, parts)
            }
        })
    }

    /// An index below `count`.
    pub(super) fn index(&mut self, count: u32) -> Id {
        let uint = self.numeric(U32, 1);
        let value = self.numeric_value(U32, 1, 0);
        let (op, operand) = if count.is_power_of_two() {
            (Op::BitwiseAnd, count - 1)
        } else {
            (Op::UMod, count)
        };
        let operand = self.uint(operand);
        self.emit(op, uint, (value, operand))
    }

    /// Indices that lead to some part of a composite, and that part's type.
    fn any_path(&mut self, mut ty: TypeId) -> (Vec<u32>, TypeId) {
        let mut path = Vec::new();
        while let Some((index, part)) = self.rng.choice(self.parts(ty).into_iter().enumerate()) {
            path.push(index as u32);
            ty = part;
            if self.one_in(3) {
                break;
            }
        }
        (path, ty)
    }

    fn extracted(&mut self, ty: TypeId, depth: u32) -> Id {
        for _ in 0..6 {
            let whole_type = self.any_type();
            let (path, part) = self.any_path(whole_type);
            if part != ty || path.is_empty() {
                continue;
            }
            let whole = self.value(whole_type, depth);
            return match self.as_numeric(whole_type) {
                Some((_, count)) if self.one_in(3) => {
                    let index = self.index(count);
                    self.emit(Op::VectorExtractDynamic, ty, (whole, index))
                }
                _ => self.emit(Op::CompositeExtract, ty, (whole, path)),
            };
        }
        let same = self.value(ty, depth);
        self.emit(Op::CopyObject, ty, same)
    }

    fn composite(&mut self, ty: TypeId, depth: u32) -> Id {
        match (self.rng.u8(..7), self.as_numeric(ty), self.module.ty(ty)) {
            (0, Some((scalar, count)), _) => {
                let other = self.rng.u32(2..=4);
                let sources = [count, other].map(|count| self.numeric_value(scalar, count, depth));
                let choices = Vec::from_iter((0..count).map(|_| self.rng.u32(..count + other)));
                self.emit(Op::VectorShuffle, ty, (sources, choices))
            }
            (1, Some((scalar, count)), _) => {
                let operands = (
                    self.value(ty, depth),
                    self.numeric_value(scalar, 1, depth),
                    self.index(count),
                );
                self.emit(Op::VectorInsertDynamic, ty, operands)
            }
            (2, Some((scalar, count)), _) => {
                let first = self.rng.u32(1..count);
                let pieces =
                    [first, count - first].map(|count| self.numeric_value(scalar, count, depth));
                self.emit(Op::CompositeConstruct, ty, pieces)
            }
            (0, _, Type::Matrix { column, count }) => {
                let (scalar, rows) = self.as_numeric(column).expect("a column is a vector");
                let row = self.numeric(scalar, count);
                let transposed = self.ty(Op::TypeMatrix, (row, rows));
                let source = self.value(transposed, depth);
                self.emit(Op::Transpose, ty, source)
            }
            (6, ..) => {
                // Each part is put into a value that has none at first.
                let mut parts = Vec::from_iter(self.parts(ty).into_iter().zip(0u32..));
                let undefined = self.intern(Op::Undef, ty, ());
                self.rng.shuffle(&mut parts);
                let parts = Vec::from_iter(
                    parts
                        .into_iter()
                        .map(|(part, index)| (self.value(part, depth / 2), index)),
                );
                let whole = self.scoped(|this| {
                    parts.into_iter().fold(undefined, |whole, (part, index)| {
                        this.emit(Op::CompositeInsert, ty, (part, whole, index))
                    })
                });
                self.values.push(whole);
                whole
            }
            (3, ..) => {
                let parts = Vec::from_iter(
                    self.parts(ty)
                        .into_iter()
                        .map(|part| self.value(part, depth / 2)),
                );
                self.emit(Op::CompositeConstruct, ty, parts)
            }
            _ => {
                let (path, part) = self.any_path(ty);
                let operands = (self.value(part, depth), self.value(ty, depth), path);
                self.emit(Op::CompositeInsert, ty, operands)
            }
        }
    }

    /// One of `ops`, on `N` values of the type `from`.
    fn apply<const N: usize>(&mut self, ops: &[Op], ty: TypeId, from: TypeId, depth: u32) -> Id {
        let op = self.pick(ops);
        let operands = self.several::<N>(from, depth);
        self.emit(op, ty, operands)
    }

    /// Two or three of `ops` on a few values and constants, as the patterns of algebraic rules have them.
    fn with_repeats(&mut self, ops: &[Op], ty: TypeId, depth: u32) -> Id {
        let mut pool = vec![
            self.value(ty, depth),
            self.leaf(ty),
            self.any_constant(ty),
            self.any_constant(ty),
        ];
        let mut last = pool[0];
        for _ in 0..self.rng.u8(2..=3) {
            let op = self.pick(ops);
            let mut operands = [last, self.pick(&pool)];
            self.rng.shuffle(&mut operands);
            last = self.emit(op, ty, operands);
            pool.push(last);
        }
        last
    }

    fn apply_glsl<const N: usize>(&mut self, ops: &[GlslOp], ty: TypeId, depth: u32) -> Id {
        let op = self.pick(ops);
        let operands = self.several::<N>(ty, depth);
        self.glsl(op, ty, operands)
    }

    fn glsl(&mut self, op: GlslOp, ty: TypeId, operands: impl Encode) -> Id {
        self.emit(Op::ExtInst, ty, (self.glsl, op.0, operands))
    }

    /// `op` on a value and a constant of its own type.
    pub(super) fn with_constant(&mut self, op: Op, value: Id, bits: u64) -> Id {
        let ty = self.type_of(value);
        let (scalar, count) = self.as_numeric(ty).expect("it is a number");
        let constant = self.splat(scalar, count, bits);
        self.emit(op, ty, (value, constant))
    }

    fn integer(&mut self, ty: TypeId, scalar: Scalar, count: u32, depth: u32) -> Id {
        let width = scalar.width;
        match self.rng.u8(..16) {
            0 => self.apply::<1>(ops!(Op: Not SNegate), ty, ty, depth),
            1 if width == Width::W32 => {
                self.apply::<1>(ops!(Op: BitReverse BitCount), ty, ty, depth)
            }
            2 => self.apply_glsl::<1>(ops!(GlslOp: SAbs), ty, depth),
            3 => self.apply_glsl::<2>(ops!(GlslOp: UMin UMax SMin SMax), ty, depth),
            4 | 5 => {
                let signed = scalar.kind == ScalarKind::Signed || self.one_in(4);
                let op = self.pick(if signed {
                    ops!(Op: SDiv SRem SMod)
                } else {
                    ops!(Op: UDiv UMod)
                });
                let dividend = self.value(ty, depth);
                // The divisor is neither 0 nor -1.
                let bits = self.any_bits(scalar);
                if bits != 0 && bits != width.mask() && self.one_in(2) {
                    return self.with_constant(op, dividend, bits);
                }
                let divisor = self.value(ty, depth);
                let even = self.with_constant(Op::BitwiseAnd, divisor, !1);
                let divisor = self.with_constant(Op::BitwiseOr, even, 2);
                self.emit(op, ty, (dividend, divisor))
            }
            6 | 7 => {
                let op =
                    self.pick(ops!(Op: ShiftLeftLogical ShiftRightLogical ShiftRightArithmetic));
                let base = self.value(ty, depth);
                let by = self.any_scalar(is_integer);
                let bits = self.rng.u64(..);
                let most = u64::from(width.bits() - 1);
                let amount = if self.one_in(2) {
                    self.splat(by, count, bits & most)
                } else {
                    let amount = self.numeric_value(by, count, depth);
                    self.with_constant(Op::BitwiseAnd, amount, most)
                };
                self.emit(op, ty, (base, amount))
            }
            8 if self.options.all_widths && width > Width::W8 && count <= 2 => {
                let half = Scalar {
                    width: Width::from_bits(width.bits() / 2).expect("it is a width"),
                    ..U32
                };
                let halves = self.numeric_value(half, count * 2, depth);
                self.emit(Op::Bitcast, ty, halves)
            }
            9..=12 => self.with_repeats(INTEGER_ARITHMETIC, ty, depth),
            _ => self.apply::<2>(INTEGER_ARITHMETIC, ty, ty, depth),
        }
    }

    fn float(&mut self, ty: TypeId, scalar: Scalar, count: u32, depth: u32) -> Id {
        let other = self.rng.u32(2..=4);
        match (self.rng.u8(..16), count) {
            (0, _) => self.apply::<1>(ops!(Op: FNegate), ty, ty, depth),
            (1, _) => {
                self.apply_glsl::<1>(ops!(GlslOp: FAbs Floor Ceil Trunc RoundEven), ty, depth)
            }
            (2, _) => self.apply_glsl::<2>(ops!(GlslOp: NMin NMax), ty, depth),
            (3, _) => self.apply_glsl::<3>(ops!(GlslOp: Fma), ty, depth),
            (4, _) => {
                let magnitude = self.apply_glsl::<1>(ops!(GlslOp: FAbs), ty, depth);
                self.glsl(GlslOp::Sqrt, ty, magnitude)
            }
            (5, 1) => {
                let vector = self.numeric(scalar, other);
                self.apply::<2>(ops!(Op: Dot), ty, vector, depth / 2)
            }
            (5, _) => {
                let matrix = self.ty(Op::TypeMatrix, (ty, other));
                let operands = (
                    self.value(matrix, depth / 2),
                    self.numeric_value(scalar, other, depth / 2),
                );
                self.emit(Op::MatrixTimesVector, ty, operands)
            }
            (6, 2..) => {
                let operands = (self.value(ty, depth), self.numeric_value(scalar, 1, depth));
                self.emit(Op::VectorTimesScalar, ty, operands)
            }
            (7..=9, _) => self.with_repeats(FLOAT_ARITHMETIC, ty, depth),
            _ => self.apply::<2>(FLOAT_ARITHMETIC, ty, ty, depth),
        }
    }

    pub(super) fn boolean(&mut self, ty: TypeId, count: u32, depth: u32) -> Id {
        let scalar = self.any_scalar(|kind| kind != ScalarKind::Bool);
        let from = self.numeric(scalar, count);
        match (self.rng.u8(..12), scalar.kind) {
            (0, _) => self.apply::<1>(ops!(Op: LogicalNot), ty, ty, depth),
            (1, _) => self.apply::<2>(LOGIC, ty, ty, depth),
            (2, _) => self.with_repeats(LOGIC, ty, depth),
            (3, _) if count == 1 => {
                let count = self.rng.u32(2..=4);
                let vector = self.numeric(BOOL, count);
                self.apply::<1>(ops!(Op: Any All), ty, vector, depth)
            }
            (4, ScalarKind::Float) => self.apply::<1>(ops!(Op: IsNan), ty, from, depth),
            (_, ScalarKind::Float) => self.apply::<2>(FLOAT_COMPARISONS, ty, from, depth),
            _ => self.apply::<2>(INTEGER_COMPARISONS, ty, from, depth),
        }
    }

    /// `value` with zero for each NaN, whose bits no engine promises.
    pub(super) fn without_nans(&mut self, value: Id) -> Id {
        let ty = self.type_of(value);
        let Some((
            scalar @ Scalar {
                kind: ScalarKind::Float,
                ..
            },
            count,
        )) = self.as_numeric(ty)
        else {
            return value;
        };
        let flags = self.numeric(BOOL, count);
        let zero = self.splat(scalar, count, 0);
        let is_nan = self.emit(Op::IsNan, flags, value);
        self.emit(Op::Select, ty, (is_nan, zero, value))
    }

    /// A value with components of type `to` that depends on `value`.
    pub(super) fn convert(&mut self, value: Id, to: Scalar) -> Id {
        use ScalarKind::{Bool, Float, Signed, Unsigned};
        let from_type = self.type_of(value);
        let (from, count) = self.as_numeric(from_type).expect("it is a number");
        let ty = self.numeric(to, count);
        let (op, value) = match (from.kind, to.kind) {
            _ if from == to => return value,
            (Bool, _) => {
                let choices = [(); 2].map(|()| self.any_constant(ty));
                return self.emit(Op::Select, ty, (value, choices));
            }
            (Float, Bool) => {
                let bound = self.any_constant(from_type);
                return self.emit(Op::FOrdLessThan, ty, (value, bound));
            }
            (_, Bool) => {
                let bit = self.with_constant(Op::BitwiseAnd, value, 1);
                let zero = self.splat(from, count, 0);
                return self.emit(Op::INotEqual, ty, (bit, zero));
            }
            (Float, Float) => (Op::FConvert, value),
            (Float, _) if from.width == to.width && self.one_in(2) => {
                (Op::Bitcast, self.without_nans(value))
            }
            (Float, _) => {
                let least = if to.kind == Signed { -128.0 } else { 0.0 };
                let [least, most] =
                    [least, 127.0].map(|bound| self.splat(from, count, from.width.round(bound)));
                let above = self.glsl(GlslOp::NMax, from_type, (value, least));
                let op = if to.kind == Signed {
                    Op::ConvertFToS
                } else {
                    Op::ConvertFToU
                };
                (op, self.glsl(GlslOp::NMin, from_type, (above, most)))
            }
            _ if from.width == to.width && (to.kind != Float || self.one_in(4)) => {
                (Op::Bitcast, value)
            }
            (_, Float) => (self.pick(ops!(Op: ConvertSToF ConvertUToF)), value),
            (_, Unsigned) => (self.pick(ops!(Op: SConvert UConvert)), value),
            (_, Signed) => (Op::SConvert, value),
        };
        self.emit(op, ty, value)
    }

    /// A `u32` that every bit of a scalar affects, and for a composite every bit of a few of its parts.
    pub(super) fn digest(&mut self, value: Id) -> Id {
        let ty = self.type_of(value);
        let uint = self.numeric(U32, 1);
        match self.module.scalar(ty) {
            Some(BOOL) => {
                let choices = [1, 2].map(|value| self.uint(value));
                self.emit(Op::Select, uint, (value, choices))
            }
            Some(Scalar {
                kind: ScalarKind::Float,
                width,
            }) => {
                let number = self.without_nans(value);
                let bits = self.numeric(Scalar { width, ..U32 }, 1);
                let bits = self.emit(Op::Bitcast, bits, number);
                self.digest(bits)
            }
            Some(Scalar {
                width: Width::W64, ..
            }) => {
                let pair = self.numeric(U32, 2);
                let halves = self.emit(Op::Bitcast, pair, value);
                self.digest(halves)
            }
            Some(_) => self.convert(value, U32),
            None => {
                let digests = self
                    .rng
                    .choose_multiple(self.parts(ty).into_iter().enumerate(), 2)
                    .into_iter()
                    .map(|(n, part)| {
                        let part = self.emit(Op::CompositeExtract, part, (value, n as u32));
                        self.digest(part)
                    });
                Vec::from_iter(digests)
                    .into_iter()
                    .reduce(|a, b| self.mix(a, b))
                    .expect("a composite has parts")
            }
        }
    }

    pub(super) fn mix(&mut self, hash: Id, value: Id) -> Id {
        let scaled = self.with_constant(Op::IMul, hash, 31);
        self.emit(Op::IAdd, self.type_of(hash), (scaled, value))
    }
}

pub(super) fn is_integer(kind: ScalarKind) -> bool {
    matches!(kind, ScalarKind::Signed | ScalarKind::Unsigned)
}

//! Conversions between scalar types that are defined for every value, and digests of values for the
//! output.

use spirula_binary::Id;
use spirula_ir::scalar::Width;
use spirula_ir::{Scalar, ScalarKind};
use spirula_spec::{GlslOp, Op};

use super::Generator;
use super::types::{BOOL, Numeric, U32};

impl Generator<'_> {
    /// `value` with zero for each NaN, whose bits no engine promises.
    pub(super) fn without_nans(&mut self, value: Id) -> Id {
        let ty = self.type_of(value);
        let Some(Numeric { scalar, count }) = self.as_numeric(ty) else {
            return value;
        };
        if scalar.kind != ScalarKind::Float {
            return value;
        }
        let flags_type = self.numeric_type(BOOL, count);
        let zero = self.splat(scalar, count, 0);
        let is_nan = self.emit(Op::IsNan, flags_type, value);
        self.emit(Op::Select, ty, (is_nan, zero, value))
    }

    /// A value with components of type `to` that depends on `value`. It need not be the same
    /// number.
    pub(super) fn convert(&mut self, value: Id, to: Scalar) -> Id {
        use ScalarKind::{Bool, Float, Signed, Unsigned};
        let from_type = self.type_of(value);
        let Numeric {
            scalar: from,
            count,
        } = self.as_numeric(from_type).expect("it is a number");
        let ty = self.numeric_type(to, count);
        let has_same_width = from.width == to.width;
        match (from.kind, to.kind) {
            _ if from == to => value,
            (Bool, _) => {
                let if_true = self.any_constant(ty);
                let if_false = self.any_constant(ty);
                self.emit(Op::Select, ty, (value, if_true, if_false))
            }
            (Float, Bool) => {
                let bound = self.any_constant(from_type);
                self.emit(Op::FOrdLessThan, ty, (value, bound))
            }
            (_, Bool) => {
                let low_bit = self.with_constant(Op::BitwiseAnd, value, 1);
                let zero = self.splat(from, count, 0);
                self.emit(Op::INotEqual, ty, (low_bit, zero))
            }
            (Float, Float) => self.emit(Op::FConvert, ty, value),
            (Float, _) if has_same_width && self.one_in(2) => {
                let number = self.without_nans(value);
                self.emit(Op::Bitcast, ty, number)
            }
            // These ranges fit in an integer of any width.
            (Float, Signed) => {
                let clamped = self.clamp_float(value, -128.0, 127.0);
                self.emit(Op::ConvertFToS, ty, clamped)
            }
            (Float, Unsigned) => {
                let clamped = self.clamp_float(value, 0.0, 127.0);
                self.emit(Op::ConvertFToU, ty, clamped)
            }
            _ if has_same_width && (to.kind != Float || self.one_in(4)) => {
                self.emit(Op::Bitcast, ty, value)
            }
            (_, Float) => {
                let op = self.pick(&[Op::ConvertSToF, Op::ConvertUToF]);
                self.emit(op, ty, value)
            }
            (_, Unsigned) => {
                let op = self.pick(&[Op::SConvert, Op::UConvert]);
                self.emit(op, ty, value)
            }
            (_, Signed) => self.emit(Op::SConvert, ty, value),
        }
    }

    /// `value` brought between two bounds. A NaN becomes the lower one.
    fn clamp_float(&mut self, value: Id, low: f64, high: f64) -> Id {
        let ty = self.type_of(value);
        let Numeric { scalar, count } = self.as_numeric(ty).expect("it is a number");
        let low = self.splat(scalar, count, scalar.width.round(low));
        let high = self.splat(scalar, count, scalar.width.round(high));
        let at_least_low = self.emit_glsl(GlslOp::NMax, ty, (value, low));
        self.emit_glsl(GlslOp::NMin, ty, (at_least_low, high))
    }

    /// A `u32` that every bit of a scalar affects, and for a composite every bit of a few of its
    /// parts.
    pub(super) fn digest(&mut self, value: Id) -> Id {
        let Some(scalar) = self.module.scalar(self.type_of(value)) else {
            return self.digest_composite(value);
        };
        if scalar == BOOL {
            let uint = self.uint_type();
            let if_true = self.uint(1);
            let if_false = self.uint(2);
            self.emit(Op::Select, uint, (value, if_true, if_false))
        } else if scalar.kind == ScalarKind::Float {
            let number = self.without_nans(value);
            let width = scalar.width;
            let bits_type = self.numeric_type(Scalar { width, ..U32 }, 1);
            let bits = self.emit(Op::Bitcast, bits_type, number);
            self.digest(bits)
        } else if scalar.width == Width::W64 {
            let pair_type = self.numeric_type(U32, 2);
            let halves = self.emit(Op::Bitcast, pair_type, value);
            self.digest(halves)
        } else {
            self.convert(value, U32)
        }
    }

    fn digest_composite(&mut self, value: Id) -> Id {
        let parts = self.part_types(self.type_of(value)).into_iter().enumerate();
        let mut digests = Vec::new();
        for (index, ty) in self.rng.choose_multiple(parts, 2) {
            let part = self.emit(Op::CompositeExtract, ty, (value, index as u32));
            digests.push(self.digest(part));
        }
        digests
            .into_iter()
            .reduce(|hash, digest| self.mix(hash, digest))
            .expect("a composite has parts")
    }

    /// One step of a multiplicative hash.
    pub(super) fn mix(&mut self, hash: Id, value: Id) -> Id {
        let scaled = self.with_constant(Op::IMul, hash, 31);
        self.emit(Op::IAdd, self.type_of(hash), (scaled, value))
    }
}

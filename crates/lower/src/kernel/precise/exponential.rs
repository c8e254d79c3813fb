//! Exponentials, logarithms, powers and roots.
//!
//! A power is the exponential of a product with a logarithm. That product magnifies the logarithm's
//! error, which is why the logarithm is a pair.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LN_10, LOG2_E, LOG10_E};

use spirula_ir::scalar::{Operation, Width};
use spirula_lanes::{Value, lane};

use super::math::{Math, Pair, factorial};
use crate::common::{copy_sign, is_finite, is_infinite};
use crate::elementary::{frexp, special_logarithm};

// Each constant is the nearest double, and then what that misses.
pub(super) const ONE: [f64; 2] = [1.0, 0.0];
pub(super) const LOG_OF_2: [f64; 2] = [LN_2, 2.3190468138462996e-17];
pub(super) const LOG_OF_10: [f64; 2] = [LN_10, -2.1707562233822494e-16];
pub(super) const TO_BASE_2: [f64; 2] = [LOG2_E, 2.0355273740931033e-17];
pub(super) const TO_BASE_10: [f64; 2] = [LOG10_E, 1.098319650216765e-17];
const TWO_THIRDS: [f64; 2] = [2.0 / 3.0, 3.700743415417188e-17];

impl Math<'_> {
    /// `p` and `n`, where `e^x` is `(1 + p) * 2^n`.
    pub fn exponential(&mut self, x: Pair) -> (Value, Value) {
        // Beyond this the result is 0 or infinite anyway.
        let limit = self.number(1500.0);
        let far = lane!(self, FLt(limit, FAbs({ x.high })));
        let clamped = copy_sign(self, limit, x.high);
        let high = self.select(far, clamped, x.high);
        let n = lane!(self, Round(FMul(high, LOG2_E)));
        let low = lane!(self, Fma(n, { -LOG_OF_2[1] }, Select(far, 0.0, { x.low })));
        let r = lane!(self, FAdd(Fma(n, { -LOG_OF_2[0] }, high), low));
        let rest = self.series(r, [7, 12], |n| 1.0 / factorial(n + 2));
        let p = lane!(self, Fma(FMul(r, r), rest, r));
        (p, self.compute(Operation::FToS, Width::W32, &[n]))
    }

    pub fn exp(&mut self, x: Pair) -> Value {
        let (p, n) = self.exponential(x);
        let near_one = lane!(self, FAdd(p, 1.0));
        self.scaled(near_one, n)
    }

    /// The base with this natural logarithm, to the power `x`.
    pub fn power(&mut self, logarithm: Pair, x: Value) -> Value {
        let x = self.pair(x);
        let product = self.multiply(logarithm, x);
        self.exp(product)
    }

    pub fn expm1(&mut self, x: Value) -> Value {
        let pair = self.pair(x);
        let one = self.number(1.0);
        let (p, n) = self.exponential(pair);
        let power = self.scaled(one, n);
        let ordinary = lane!(self, Fma(power, p, FSub(power, 1.0)));
        // There `2^n` alone may overflow, and subtracting 1 changes nothing.
        let large = self.exp(pair);
        let result = lane!(self, Select(FLt(700.0, x), large, ordinary));
        lane!(self, Select(FEq(x, 0.0), x, result))
    }

    /// The natural logarithm, from `2 * atanh((m - 1) / (m + 1))` for an `m` near 1.
    pub fn logarithm(&mut self, x: Value) -> Pair {
        let (fraction, exponent) = frexp(self, x);
        let small = lane!(self, FLt(fraction, FRAC_1_SQRT_2));
        let m = lane!(self, Select(small, FAdd(fraction, fraction), fraction));
        let exponent = lane!(self, Select(small, Sub(exponent, 1), exponent));
        let exponent = self.compute(Operation::SToF, Width::W64, &[exponent]);
        let one = self.number(1.0);
        let below = lane!(self, FSub(m, 1.0));
        let below = self.pair(below);
        let above = self.exact_sum(m, one);
        let s = self.divide(below, above);
        let square = self.multiply(s, s);
        let rest = self.series(square.high, [5, 12], |n| 2.0 / f64::from(2 * n + 5));
        let rest = lane!(self, FMul(rest, { square.high }));
        let rest = self.pair(rest);
        let third = self.constant_pair(TWO_THIRDS);
        let cube = self.multiply(square, s);
        let factor = self.add(third, rest);
        let twice = Pair {
            high: lane!(self, FMul({ s.high }, 2.0)),
            low: lane!(self, FMul({ s.low }, 2.0)),
        };
        let tail = self.multiply(cube, factor);
        let exponent = self.pair(exponent);
        let unit = self.constant_pair(LOG_OF_2);
        let near_one = self.add(twice, tail);
        let whole = self.multiply(exponent, unit);
        let Pair { high, low } = self.add(whole, near_one);
        let ordinary = lane!(self, And(FLt(0.0, x), { is_finite(self, x) }));
        let special = special_logarithm(self, x);
        Pair {
            high: lane!(self, Select(ordinary, high, special)),
            low: lane!(self, Select(ordinary, low, 0.0)),
        }
    }

    /// The logarithm, times a constant.
    pub fn log(&mut self, x: Value, factor: [f64; 2]) -> Value {
        let natural = self.logarithm(x);
        let factor = self.constant_pair(factor);
        let product = self.multiply(natural, factor);
        let is_finite = is_finite(self, product.high);
        let rounded = self.rounded(product);
        self.select(is_finite, rounded, product.high)
    }

    pub fn log1p(&mut self, x: Value) -> Value {
        let one = self.number(1.0);
        let sum = self.exact_sum(x, one);
        let Pair { high, low } = self.logarithm(sum.high);
        let result = lane!(self, FAdd(high, FAdd(low, FDiv({ sum.low }, { sum.high }))));
        let is_finite = is_finite(self, high);
        lane!(
            self,
            Select(FEq(x, 0.0), x, Select(is_finite, result, high))
        )
    }

    /// Gives the `n`th power or root of `|x|` the sign of `x`, if `n` is an odd integer.
    fn with_sign_if_odd(&mut self, magnitude: Value, x: Value, n: Value) -> Value {
        let even_part = lane!(self, FMul(Trunc(FMul(n, 0.5)), 2.0));
        let is_odd = lane!(self, FEq(FAbs(FSub(n, even_part)), 1.0));
        let signed = copy_sign(self, magnitude, x);
        self.select(is_odd, signed, magnitude)
    }

    pub fn pow(&mut self, x: Value, y: Value) -> Value {
        let base = lane!(self, FAbs(x));
        let logarithm = self.logarithm(base);
        let magnitude = self.power(logarithm, y);
        let is_finite = is_finite(self, x);
        let has_no_result = lane!(self, And(And(FLt(x, 0.0), is_finite), FNe(Trunc(y), y)));
        let y_is_infinite = is_infinite(self, y);
        let is_one = lane!(self, Or(FEq(y, 0.0), FEq(x, 1.0)));
        let is_one = lane!(self, Or(is_one, And(FEq(base, 1.0), y_is_infinite)));
        let power = self.with_sign_if_odd(magnitude, x, y);
        lane!(
            self,
            Select(is_one, 1.0, Select(has_no_result, { f64::NAN }, power))
        )
    }

    /// The `n`th root of `x`.
    pub fn root(&mut self, x: Value, n: Value) -> Value {
        let base = lane!(self, FAbs(x));
        let logarithm = self.logarithm(base);
        let degree = self.pair(n);
        let quotient = self.divide(logarithm, degree);
        let magnitude = self.exp(quotient);
        let is_even = lane!(self, FEq(Trunc(FMul(n, 0.5)), FMul(n, 0.5)));
        let has_no_result = lane!(self, Or(FEq(n, 0.0), And(FLt(x, 0.0), is_even)));
        let root = self.with_sign_if_odd(magnitude, x, n);
        lane!(self, Select(has_no_result, { f64::NAN }, root))
    }
}

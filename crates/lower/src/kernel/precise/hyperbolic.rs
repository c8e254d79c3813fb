//! The hyperbolic functions and their inverses. Near zero they go through `expm1` and `log1p`, in
//! which nothing cancels.

use std::f64::consts::LN_2;

use spirula_lanes::{Value, lane};

use super::math::Math;
use crate::common::copy_sign;

impl Math<'_> {
    /// `e^|x| / 2` and `e^-|x| / 2`.
    fn half_exponentials(&mut self, x: Value) -> (Value, Value) {
        let magnitude = lane!(self, FAbs(x));
        let magnitude = self.pair(magnitude);
        let (p, n) = self.exponential(magnitude);
        let half = lane!(self, Fma(p, 0.5, 0.5));
        let large = self.scaled(half, n);
        (large, lane!(self, FDiv(0.25, large)))
    }

    pub fn sinh(&mut self, x: Value) -> Value {
        let (large, small) = self.half_exponentials(x);
        let magnitude = lane!(self, FAbs(x));
        let t = self.expm1(magnitude);
        let near_zero = lane!(self, FMul(FAdd(t, FDiv(t, FAdd(t, 1.0))), 0.5));
        let result = lane!(
            self,
            Select(FLt(magnitude, 1.0), near_zero, FSub(large, small))
        );
        copy_sign(self, result, x)
    }

    pub fn cosh(&mut self, x: Value) -> Value {
        let (large, small) = self.half_exponentials(x);
        lane!(self, FAdd(large, small))
    }

    pub fn tanh(&mut self, x: Value) -> Value {
        let twice = lane!(self, Select(FLt(20.0, FAbs(x)), 40.0, FMul(FAbs(x), 2.0)));
        let t = self.expm1(twice);
        let result = lane!(self, FDiv(t, FAdd(t, 2.0)));
        copy_sign(self, result, x)
    }

    /// `log1p(argument)`, or `ln(2 * x)` where `x` is so large that the argument may have
    /// overflowed.
    fn inverse_hyperbolic(&mut self, x: Value, argument: Value) -> Value {
        let huge = lane!(self, FLt(1e18, x));
        let argument = lane!(self, Select(huge, x, argument));
        let logarithm = self.log1p(argument);
        let log_of_2 = self.number(LN_2);
        lane!(self, FAdd(logarithm, Select(huge, log_of_2, 0.0)))
    }

    pub fn asinh(&mut self, x: Value) -> Value {
        let a = lane!(self, FAbs(x));
        let argument = lane!(self, Fma(a, FDiv(a, FAdd(Sqrt(Fma(a, a, 1.0)), 1.0)), a));
        let result = self.inverse_hyperbolic(a, argument);
        copy_sign(self, result, x)
    }

    pub fn acosh(&mut self, x: Value) -> Value {
        let t = lane!(self, FSub(x, 1.0));
        let argument = lane!(self, FAdd(t, Sqrt(Fma(t, t, FAdd(t, t)))));
        let argument = lane!(self, Select(FLt(t, 0.0), { f64::NAN }, argument));
        self.inverse_hyperbolic(x, argument)
    }

    pub fn atanh(&mut self, x: Value) -> Value {
        let argument = lane!(self, FDiv(FMul(FAbs(x), 2.0), FSub(1.0, FAbs(x))));
        let result = lane!(self, FMul({ self.log1p(argument) }, 0.5));
        copy_sign(self, result, x)
    }
}

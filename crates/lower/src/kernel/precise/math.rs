//! The building blocks of the precise functions: double-double arithmetic and power series.

use std::ops::{Deref, DerefMut};

use spirula_ir::scalar::Width;
use spirula_lanes::build::Builder;
use spirula_lanes::{Value, lane};

use crate::elementary::times_power_of_two;

pub(super) fn factorial(n: u32) -> f64 {
    (2..=n).map(f64::from).product()
}

/// `(-1)^n`.
pub(super) fn alternating(n: u32) -> f64 {
    if n.is_multiple_of(2) { 1.0 } else { -1.0 }
}

/// A double-double: a number as the sum of a double and a much smaller one. Where the result is
/// narrower than a double, the arithmetic on pairs leaves `low` as zero.
#[derive(Clone, Copy)]
pub(crate) struct Pair {
    pub high: Value,
    pub low: Value,
}

/// A builder of double-precision code, which knows how precise the result must be.
pub(crate) struct Math<'b> {
    builder: &'b mut Builder,
    /// Whether the result stays a double.
    pub is_double: bool,
}

impl Deref for Math<'_> {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        self.builder
    }
}

impl DerefMut for Math<'_> {
    fn deref_mut(&mut self) -> &mut Builder {
        self.builder
    }
}

impl<'b> Math<'b> {
    /// For a result that will be rounded to this width.
    pub fn new(builder: &'b mut Builder, result: Width) -> Self {
        Self {
            builder,
            is_double: result == Width::W64,
        }
    }

    /// A constant double.
    pub fn number(&mut self, number: f64) -> Value {
        self.float(Width::W64, number)
    }

    /// A double as a pair.
    pub fn pair(&mut self, high: Value) -> Pair {
        Pair {
            high,
            low: self.number(0.0),
        }
    }

    /// A constant as a pair.
    pub fn constant_pair(&mut self, [high, low]: [f64; 2]) -> Pair {
        Pair {
            high: self.number(high),
            low: self.number(low),
        }
    }

    /// The double that is nearest to a pair.
    pub fn rounded(&mut self, x: Pair) -> Value {
        if self.is_double {
            lane!(self, FAdd({ x.high }, { x.low }))
        } else {
            x.high
        }
    }

    /// Knuth's two-sum: the rounded sum, and its rounding error.
    pub fn exact_sum(&mut self, x: Value, y: Value) -> Pair {
        let high = lane!(self, FAdd(x, y));
        let from_y = lane!(self, FSub(high, x));
        let from_x = lane!(self, FSub(high, from_y));
        let low = lane!(self, FAdd(FSub(x, from_x), FSub(y, from_y)));
        Pair { high, low }
    }

    pub fn add(&mut self, x: Pair, y: Pair) -> Pair {
        let sum = self.exact_sum(x.high, y.high);
        if !self.is_double {
            return self.pair(sum.high);
        }
        let low = lane!(self, FAdd({ sum.low }, FAdd({ x.low }, { y.low })));
        self.exact_sum(sum.high, low)
    }

    pub fn multiply(&mut self, x: Pair, y: Pair) -> Pair {
        let high = lane!(self, FMul({ x.high }, { y.high }));
        if !self.is_double {
            return self.pair(high);
        }
        let error = lane!(self, Fma({ x.high }, { y.high }, FNeg(high)));
        let low = lane!(self, Fma({ x.low }, { y.high }, error));
        let low = lane!(self, Fma({ x.high }, { y.low }, low));
        Pair { high, low }
    }

    pub fn divide(&mut self, x: Pair, y: Pair) -> Pair {
        let high = lane!(self, FDiv({ x.high }, { y.high }));
        if !self.is_double {
            return self.pair(high);
        }
        let rest = lane!(self, Fma(FNeg(high), { y.high }, { x.high }));
        let rest = lane!(self, Fma(FNeg(high), { y.low }, FAdd(rest, { x.low })));
        Pair {
            high,
            low: lane!(self, FDiv(rest, { y.high })),
        }
    }

    /// The sum of `coefficient(n) * x^n`, by Horner's rule. It has the first number of terms for a
    /// narrow result, and the second for a double.
    pub fn series(
        &mut self,
        x: Value,
        [narrow_terms, double_terms]: [u32; 2],
        coefficient: impl Fn(u32) -> f64,
    ) -> Value {
        let terms = if self.is_double {
            double_terms
        } else {
            narrow_terms
        };
        let last = terms - 1;
        let highest = self.number(coefficient(last));
        (0..last).rev().fold(highest, |sum, n| {
            lane!(self, Fma(sum, x, { coefficient(n) }))
        })
    }

    /// `x * 2^n`, for any 32-bit `n`.
    pub fn scaled(&mut self, x: Value, n: Value) -> Value {
        let n = lane!(self, SMin(SMax(n, { -2000 }), 2000));
        times_power_of_two(self, x, n)
    }
}

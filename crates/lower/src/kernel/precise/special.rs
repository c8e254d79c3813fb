//! The error function, by a Chebyshev series, and the gamma function, by Stirling's.

use std::f64::consts::{FRAC_1_PI, FRAC_2_SQRT_PI};

use spirula_lanes::{Value, lane};

use super::math::{Math, Pair, alternating, factorial};
use crate::common::copy_sign;

/// The Chebyshev series of `(1 + 2x) * exp(x^2) * erfc(x)` in `(x - 4) / (x + 4)`, which holds for
/// all positive `x`.
#[rustfmt::skip]
const SCALED_ERFC: [f64; 24] = [
    1.1774832005374487, -0.007260796620301901, -0.081265123236185, 0.06009212804122225, -0.02875393558027666,
    0.01059566336347286, -0.003136927294554264, 0.0007456494372536184, -0.0001369696503010054, 1.7183861600300937e-05,
    -7.158364623450346e-07, -2.4261399442449534e-07, 5.5765709395703566e-08, -2.1057869513809494e-09,
    -1.1717889351884957e-09, 1.9098355172456688e-10, 1.408871764208813e-11, -6.901108320480815e-12,
    9.167958364111294e-14, 2.1454508286554553e-13, -1.4716575027010623e-14, -6.668675118770408e-15,
    7.504598509880083e-16, 2.22009300666632e-16,
];
/// The terms of it that a narrow result needs.
const NARROW_TERMS: usize = 13;

/// The even Bernoulli numbers from the second, for Stirling's series.
const BERNOULLI: [f64; 8] = [
    1.0 / 6.0,
    -1.0 / 30.0,
    1.0 / 42.0,
    -1.0 / 30.0,
    5.0 / 66.0,
    -691.0 / 2730.0,
    7.0 / 6.0,
    -3617.0 / 510.0,
];
/// `ln(2 * pi) / 2`.
const LOG_ROOT_TWO_PI: [f64; 2] = [0.9189385332046728, -3.8782941580672414e-17];
/// Stirling's series is good from here on, and a smaller argument is raised by as much.
const SHIFT: u32 = 10;

/// The gamma function as `(e^stirling / product)^s / divisor`, where `s` is -1 for a negative
/// argument, by the reflection formula, and else 1.
struct Gamma {
    stirling: Pair,
    product: Pair,
    divisor: Value,
    is_negative: Value,
}

impl Math<'_> {
    /// `erfc(|x|)`.
    fn erfc_of_magnitude(&mut self, x: Value) -> Value {
        let a = lane!(self, Select(FLt(28.0, FAbs(x)), 28.0, FAbs(x)));
        let t = lane!(self, FDiv(FSub(a, 4.0), FAdd(a, 4.0)));
        let zero = self.number(0.0);
        let terms = if self.is_double {
            SCALED_ERFC.len()
        } else {
            NARROW_TERMS
        };
        // Clenshaw's recurrence.
        let mut next = zero;
        let mut after_next = zero;
        for &coefficient in SCALED_ERFC[1..terms].iter().rev() {
            let current = lane!(self, Fma(FAdd(t, t), next, FSub(coefficient, after_next)));
            after_next = next;
            next = current;
        }
        let sum = lane!(self, Fma(t, next, FSub({ SCALED_ERFC[0] }, after_next)));
        let scaled = lane!(self, FDiv(sum, Fma(a, 2.0, 1.0)));
        let [a, minus] = [a, lane!(self, FNeg(a))].map(|factor| self.pair(factor));
        let square = self.multiply(a, minus);
        let (p, n) = self.exponential(square);
        let product = lane!(self, Fma(scaled, p, scaled));
        self.scaled(product, n)
    }

    pub fn erf(&mut self, x: Value) -> Value {
        let square = lane!(self, FMul(x, x));
        let term = |n| FRAC_2_SQRT_PI * alternating(n) / (factorial(n) * f64::from(2 * n + 1));
        let near_zero = lane!(self, FMul(x, { self.series(square, [7, 13], term) }));
        let result = lane!(
            self,
            Select(
                FLt(square, 0.25),
                near_zero,
                FSub(1.0, { self.erfc_of_magnitude(x) })
            )
        );
        copy_sign(self, result, x)
    }

    pub fn erfc(&mut self, x: Value) -> Value {
        let tail = self.erfc_of_magnitude(x);
        lane!(
            self,
            Select(FEq(x, 0.0), 1.0, Select(FLt(x, 0.0), FSub(2.0, tail), tail))
        )
    }

    fn choose(&mut self, condition: Value, if_true: Pair, if_false: Pair) -> Pair {
        Pair {
            high: self.select(condition, if_true.high, if_false.high),
            low: self.select(condition, if_true.low, if_false.low),
        }
    }

    fn negated(&mut self, x: Pair) -> Pair {
        Pair {
            high: lane!(self, FNeg({ x.high })),
            low: lane!(self, FNeg({ x.low })),
        }
    }

    fn plus(&mut self, x: Pair, number: f64) -> Pair {
        let number = self.constant_pair([number, 0.0]);
        self.add(x, number)
    }

    /// The logarithm of a pair.
    fn long_logarithm(&mut self, x: Pair) -> Pair {
        let rough = self.logarithm(x.high);
        let correction = lane!(self, FDiv({ x.low }, { x.high }));
        Pair {
            low: lane!(self, FAdd({ rough.low }, correction)),
            ..rough
        }
    }

    /// `magnitude` is that of `x`, or less where the result is far beyond the range of doubles.
    fn gamma(&mut self, x: Value, magnitude: Value) -> Gamma {
        let is_small = lane!(self, FLt(magnitude, { f64::from(SHIFT) }));
        let is_negative = lane!(self, SLt(x, 0));
        let a = self.pair(magnitude);
        let one = self.constant_pair([1.0, 0.0]);
        let raised = self.plus(a, SHIFT.into());
        let y = self.choose(is_small, raised, a);
        let inverse = lane!(self, FDiv(1.0, { y.high }));
        let square = lane!(self, FMul(inverse, inverse));
        let series = self.series(square, [4, 8], |n| {
            BERNOULLI[n as usize] / f64::from((2 * n + 2) * (2 * n + 1))
        });
        let series = lane!(self, FMul(series, inverse));
        let logarithm = self.long_logarithm(y);
        let less_half = self.plus(y, -0.5);
        let terms = [
            self.negated(y),
            self.constant_pair(LOG_ROOT_TWO_PI),
            self.pair(series),
        ];
        let stirling = terms
            .into_iter()
            .fold(self.multiply(less_half, logarithm), |sum, term| {
                self.add(sum, term)
            });
        let rising = (1..SHIFT).fold(one, |product, n| {
            let factor = self.plus(a, n.into());
            self.multiply(product, factor)
        });
        let reciprocal = self.divide(one, a);
        let large = self.choose(is_negative, reciprocal, one);
        let sine = lane!(self, FMul({ self.sin_cos_pi(x)[0] }, FRAC_1_PI));
        let divisor = lane!(
            self,
            Select(is_negative, sine, Select(is_small, magnitude, 1.0))
        );
        Gamma {
            stirling,
            product: self.choose(is_small, rising, large),
            divisor,
            is_negative,
        }
    }

    pub fn tgamma(&mut self, x: Value) -> Value {
        let magnitude = lane!(self, Select(FLt(200.0, FAbs(x)), 200.0, FAbs(x)));
        let Gamma {
            stirling,
            product,
            divisor,
            is_negative,
        } = self.gamma(x, magnitude);
        let opposite = self.negated(stirling);
        let exponent = self.choose(is_negative, opposite, stirling);
        let (p, n) = self.exponential(exponent);
        let product = self.rounded(product);
        let near_one = lane!(self, FAdd(p, 1.0));
        let quotient = lane!(
            self,
            Select(
                is_negative,
                FMul(near_one, product),
                FDiv(near_one, product)
            )
        );
        // Half of the power comes before the division and half after, so that neither step leaves
        // the range of doubles too soon.
        let half = lane!(self, Sar(n, 1));
        let rest = lane!(self, Select(FLt(magnitude, 1.0), 0, Sub(n, half)));
        let first = lane!(self, Sub(n, rest));
        let divided = lane!(self, FDiv({ self.scaled(quotient, first) }, divisor));
        let result = self.scaled(divided, rest);
        let is_pole = lane!(self, And(FLt(x, 0.0), FEq(Trunc(x), x)));
        lane!(self, Select(is_pole, { f64::NAN }, result))
    }

    /// The logarithm of the gamma function's magnitude, and its sign as a word.
    pub fn lgamma(&mut self, x: Value) -> [Value; 2] {
        let magnitude = lane!(self, FAbs(x));
        let Gamma {
            stirling,
            product,
            divisor,
            is_negative,
        } = self.gamma(x, magnitude);
        let product = self.long_logarithm(product);
        let size = lane!(self, FAbs(divisor));
        let product = self.negated(product);
        let size = self.logarithm(size);
        let quotient = self.add(stirling, product);
        let size = self.negated(size);
        let opposite = self.negated(quotient);
        let power = self.choose(is_negative, opposite, quotient);
        let result = self.add(power, size).high;
        // Arithmetic on pairs makes a NaN of whatever is infinite.
        let was_infinite = lane!(self, And(Unordered(result, result), FEq(x, x)));
        let result = lane!(self, Select(was_infinite, { f64::INFINITY }, result));
        let sign = lane!(
            self,
            Select(FLt(0.0, divisor), 1, Select(FLt(divisor, 0.0), { -1 }, 0))
        );
        [
            lane!(self, Select(Or(FEq(x, 1.0), FEq(x, 2.0)), 0.0, result)),
            sign,
        ]
    }
}

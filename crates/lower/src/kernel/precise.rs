//! The elementary functions within OpenCL's precision, for any argument.
//!
//! All work in doubles. Each reduces its argument to a small interval and sums a Taylor series there. For a result
//! that is a double too, the steps that would lose bits keep a second double with what the first misses; for a narrower
//! result they do not, and the series are shorter.

use std::f64::consts::{
    FRAC_1_PI, FRAC_1_SQRT_2, FRAC_2_PI, FRAC_PI_2, LN_2, LN_10, LOG2_E, LOG10_E, SQRT_2,
};
use std::ops::{Deref, DerefMut};

use spirula_ir::scalar::{Operation, Width};

use super::super::elementary::frexp;
use super::exact::{copy_sign, is_finite};
use spirula_lanes::build::Builder;
use spirula_lanes::{Access, Backing, Space, StmtKind, Value, lane};

// Constants, each as the nearest double and then what that misses.
const HALF_PI: [f64; 3] = [FRAC_PI_2, 6.123233995736766e-17, -1.4973849048591698e-33];
pub(super) const LOG_OF_2: [f64; 2] = [LN_2, 2.3190468138462996e-17];
pub(super) const LOG_OF_10: [f64; 2] = [LN_10, -2.1707562233822494e-16];
pub(super) const TO_BASE_2: [f64; 2] = [LOG2_E, 2.0355273740931033e-17];
pub(super) const TO_BASE_10: [f64; 2] = [LOG10_E, 1.098319650216765e-17];
const TWO_THIRDS: [f64; 2] = [2.0 / 3.0, 3.700743415417188e-17];

/// The bits of `2 / pi`, from 64 before its point.
#[rustfmt::skip]
const TWO_OVER_PI: [u64; 20] = [
    0, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561, 0xb7246e3a424dd2e0,
    0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4,
    0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab,
];

/// An angle from this on is reduced with [`TWO_OVER_PI`].
const HUGE_ANGLE: f64 = (1u64 << 30) as f64;

pub(super) fn factorial(n: u32) -> f64 {
    (2..=n).map(f64::from).product()
}

/// 1 or -1 by turns.
pub(super) fn alternating(n: u32) -> f64 {
    if n.is_multiple_of(2) { 1.0 } else { -1.0 }
}

/// A number as the sum of a double and a much smaller one.
#[derive(Clone, Copy)]
pub(super) struct Pair {
    pub high: Value,
    pub low: Value,
}

/// A builder, and the precision that is wanted of it.
pub(super) struct Math<'b> {
    pub builder: &'b mut Builder,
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

impl Math<'_> {
    pub fn number(&mut self, number: f64) -> Value {
        self.float(Width::W64, number)
    }

    pub fn pair(&mut self, high: Value) -> Pair {
        Pair {
            high,
            low: self.number(0.0),
        }
    }

    pub fn known(&mut self, [high, low]: [f64; 2]) -> Pair {
        Pair {
            high: self.number(high),
            low: self.number(low),
        }
    }

    pub fn rounded(&mut self, x: Pair) -> Value {
        if self.is_double {
            lane!(self, FAdd({ x.high }, { x.low }))
        } else {
            x.high
        }
    }

    fn exact_sum(&mut self, x: Value, y: Value) -> Pair {
        let high = lane!(self, FAdd(x, y));
        let from_y = lane!(self, FSub(high, x));
        Pair {
            high,
            low: lane!(self, FAdd(FSub(x, FSub(high, from_y)), FSub(y, from_y))),
        }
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
        Pair {
            high,
            low: lane!(
                self,
                Fma({ x.high }, { y.low }, Fma({ x.low }, { y.high }, error))
            ),
        }
    }

    pub fn divide(&mut self, x: Pair, y: Pair) -> Pair {
        let high = lane!(self, FDiv({ x.high }, { y.high }));
        if !self.is_double {
            return self.pair(high);
        }
        let rest = lane!(
            self,
            Fma(
                FNeg(high),
                { y.low },
                FAdd(Fma(FNeg(high), { y.high }, { x.high }), { x.low })
            )
        );
        Pair {
            high,
            low: lane!(self, FDiv(rest, { y.high })),
        }
    }

    /// The sum of `coefficient(n) * x^n`, with the first count of terms for a narrow result and the second for a double.
    pub fn series(
        &mut self,
        x: Value,
        counts: [u32; 2],
        coefficient: impl Fn(u32) -> f64,
    ) -> Value {
        let last = counts[usize::from(self.is_double)] - 1;
        let highest = self.number(coefficient(last));
        (0..last).rev().fold(highest, |sum, n| {
            lane!(self, Fma(sum, x, { coefficient(n) }))
        })
    }

    /// `x * 2^n`, by two factors, so that it reaches the denormals and infinity.
    pub fn scaled(&mut self, x: Value, n: Value) -> Value {
        let n = lane!(self, SMin(SMax(n, { -2000 }), 2000));
        let half = lane!(self, Sar(n, 1));
        [half, lane!(self, Sub(n, half))]
            .into_iter()
            .fold(x, |product, power| {
                let biased = lane!(self, Add(power, 1023));
                lane!(
                    self,
                    FMul(product, Shl({ self.resize(biased, Width::W64) }, 52))
                )
            })
    }

    /// `p` and `n`, where `e^x` is `(1 + p) * 2^n`.
    pub fn exponential(&mut self, x: Pair) -> (Value, Value) {
        let far = lane!(self, FLt(1500.0, FAbs({ x.high })));
        let limit = self.number(1500.0);
        let high = lane!(
            self,
            Select(far, { copy_sign(self, limit, x.high) }, { x.high })
        );
        let n = lane!(self, Round(FMul(high, LOG2_E)));
        let low = lane!(self, Fma(n, { -LOG_OF_2[1] }, Select(far, 0.0, { x.low })));
        let r = lane!(self, FAdd(Fma(n, { -LOG_OF_2[0] }, high), low));
        let rest = self.series(r, [7, 12], |n| 1.0 / factorial(n + 2));
        (
            lane!(self, Fma(FMul(r, r), rest, r)),
            self.compute(Operation::FToS, Width::W32, &[n]),
        )
    }

    pub fn exp(&mut self, x: Pair) -> Value {
        let (p, n) = self.exponential(x);
        let near_one = lane!(self, FAdd(p, 1.0));
        self.scaled(near_one, n)
    }

    /// `x` to a power, given the base's logarithm.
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
        let result = lane!(
            self,
            Select(
                FLt(700.0, x),
                { self.exp(pair) },
                Fma(power, p, FSub(power, 1.0))
            )
        );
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
        let third = self.known(TWO_THIRDS);
        let cube = self.multiply(square, s);
        let factor = self.add(third, rest);
        let twice = Pair {
            high: lane!(self, FMul({ s.high }, 2.0)),
            low: lane!(self, FMul({ s.low }, 2.0)),
        };
        let tail = self.multiply(cube, factor);
        let exponent = self.pair(exponent);
        let unit = self.known(LOG_OF_2);
        let near_one = self.add(twice, tail);
        let whole = self.multiply(exponent, unit);
        let Pair { high, low } = self.add(whole, near_one);
        let ordinary = lane!(self, And(FLt(0.0, x), { is_finite(self, x) }));
        let special = lane!(
            self,
            Select(
                FEq(x, 0.0),
                { f64::NEG_INFINITY },
                Select(FLt(x, 0.0), { f64::NAN }, x)
            )
        );
        Pair {
            high: lane!(self, Select(ordinary, high, special)),
            low: lane!(self, Select(ordinary, low, 0.0)),
        }
    }

    /// The logarithm, times a constant.
    pub fn log(&mut self, x: Value, factor: [f64; 2]) -> Value {
        let natural = self.logarithm(x);
        let factor = self.known(factor);
        let product = self.multiply(natural, factor);
        lane!(
            self,
            Select(
                { is_finite(self, product.high) },
                { self.rounded(product) },
                { product.high }
            )
        )
    }

    pub fn log1p(&mut self, x: Value) -> Value {
        let one = self.number(1.0);
        let sum = self.exact_sum(x, one);
        let Pair { high, low } = self.logarithm(sum.high);
        let result = lane!(self, FAdd(high, FAdd(low, FDiv({ sum.low }, { sum.high }))));
        lane!(
            self,
            Select(
                FEq(x, 0.0),
                x,
                Select({ is_finite(self, high) }, result, high)
            )
        )
    }

    /// `magnitude`, which is of `|x|` to some power, with the sign that `x` gives it if `n` is odd.
    fn odd_power(&mut self, magnitude: Value, x: Value, n: Value) -> Value {
        let odd = lane!(
            self,
            FEq(FAbs(FSub(n, FMul(Trunc(FMul(n, 0.5)), 2.0))), 1.0)
        );
        lane!(
            self,
            Select(odd, { copy_sign(self, magnitude, x) }, magnitude)
        )
    }

    pub fn pow(&mut self, x: Value, y: Value) -> Value {
        let base = lane!(self, FAbs(x));
        let logarithm = self.logarithm(base);
        let magnitude = self.power(logarithm, y);
        let has_none = lane!(
            self,
            And(And(FLt(x, 0.0), { is_finite(self, x) }), FNe(Trunc(y), y))
        );
        let is_one = lane!(
            self,
            Or(
                Or(FEq(y, 0.0), FEq(x, 1.0)),
                And(FEq(base, 1.0), FEq(FAbs(y), { f64::INFINITY }))
            )
        );
        lane!(
            self,
            Select(
                is_one,
                1.0,
                Select(has_none, { f64::NAN }, { self.odd_power(magnitude, x, y) })
            )
        )
    }

    pub fn root(&mut self, x: Value, n: Value) -> Value {
        let base = lane!(self, FAbs(x));
        let logarithm = self.logarithm(base);
        let degree = self.pair(n);
        let quotient = self.divide(logarithm, degree);
        let magnitude = self.exp(quotient);
        let has_none = lane!(
            self,
            Or(
                FEq(n, 0.0),
                And(FLt(x, 0.0), FEq(Trunc(FMul(n, 0.5)), FMul(n, 0.5)))
            )
        );
        lane!(
            self,
            Select(has_none, { f64::NAN }, { self.odd_power(magnitude, x, n) })
        )
    }

    /// `r` and `n`, where a positive `x` is `r` and `n` quarter turns, and only `n`'s last two bits count.
    fn reduce(&mut self, x: Value) -> [Value; 2] {
        let n = lane!(self, Round(FMul(x, FRAC_2_PI)));
        let r = HALF_PI
            .into_iter()
            .fold(x, |r, part| lane!(self, Fma(n, { -part }, r)));
        let n = self.compute(Operation::FToS, Width::W32, &[n]);
        let done = self.new_label();
        let is_modest = lane!(self, Not(And(FLe(HUGE_ANGLE, x), { is_finite(self, x) })));
        self.jump_if(is_modest, done, &[r, n]);
        let reduced = self.reduce_huge(x);
        self.jump(done, &reduced);
        let results = self.place(done, &[Width::W64, Width::W32]);
        [results[0], results[1]]
    }

    /// Payne and Hanek's way: the integer significand times the 192 bits of `2 / pi` that do not give whole turns.
    fn reduce_huge(&mut self, x: Value) -> [Value; 2] {
        let backing = Backing::Table(
            TWO_OVER_PI
                .iter()
                .flat_map(|word| word.to_le_bytes())
                .collect(),
        );
        let known = self
            .program()
            .regions()
            .iter()
            .position(|region| region.backing == backing);
        let table = known.map_or_else(|| self.new_region(backing), |region| region as u32);
        let significand = lane!(self, Or(And(x, { (1u64 << 52) - 1 }), { 1u64 << 52 }));
        let first = lane!(self, Sub(Shr(x, 52), { 1075 - 62 }));
        let index = lane!(self, Shr(first, 6));
        let shift = lane!(self, And(first, 63));
        let operands = [
            self.word(table),
            self.resize(index, Width::W32),
            self.boolean(true),
        ];
        let access = Access {
            scale: 8,
            ..Access::plain(Space::Constant)
        };
        let words = [0, 8, 16, 24]
            .map(|offset| self.value(StmtKind::Load(access.at(offset)), Width::W64, &operands));
        let [upper, middle, lower] = [0, 1, 2].map(|n| {
            lane!(
                self,
                Or(
                    Shl({ words[n] }, shift),
                    Shr(Shr({ words[n + 1] }, 1), Sub(63, shift))
                )
            )
        });
        let carried = lane!(self, UMulHigh(significand, lower));
        let low = lane!(self, Add(Mul(significand, middle), carried));
        let high = lane!(
            self,
            Add(Mul(significand, upper), UMulHigh(significand, middle))
        );
        let high = lane!(self, Select(ULt(low, carried), Add(high, 1), high));
        // Two bits of whole quarter turns, and then a fraction, which is taken as signed, in three exact pieces.
        let n = lane!(self, Shr(Add(high, { 1u64 << 61 }), 62));
        let pieces = [
            (lane!(self, Sar(Shl(high, 2), 22)), -42),
            (
                lane!(
                    self,
                    Or(Shl(And(high, { (1 << 20) - 1 }), 22), Shr(low, 42))
                ),
                -84,
            ),
            (lane!(self, And(low, { (1u64 << 42) - 1 })), -126),
        ];
        let [first, second, third] = pieces.map(|(bits, exponent)| {
            lane!(
                self,
                FMul({ self.compute(Operation::SToF, Width::W64, &[bits]) }, {
                    2f64.powi(exponent)
                })
            )
        });
        let Pair { high, low } = self.exact_sum(first, second);
        let r = lane!(
            self,
            Fma(
                high,
                { HALF_PI[0] },
                Fma(high, { HALF_PI[1] }, FMul(FAdd(low, third), FRAC_PI_2))
            )
        );
        [r, self.resize(n, Width::W32)]
    }

    /// The sine and the cosine of `r` and `n` quarter turns.
    fn turned(&mut self, [r, n]: [Value; 2]) -> [Value; 2] {
        let square = lane!(self, FMul(r, r));
        let odd = self.series(square, [5, 8], |n| -alternating(n) / factorial(2 * n + 3));
        let even = self.series(square, [5, 8], |n| -alternating(n) / factorial(2 * n + 2));
        let sine = lane!(self, Fma(FMul(r, square), odd, r));
        let cosine = lane!(self, Fma(square, even, 1.0));
        [n, lane!(self, Add(n, 1))].map(|n| {
            let chosen = lane!(self, Select(Eq(And(n, 1), 0), sine, cosine));
            lane!(self, Select(Eq(And(n, 2), 0), chosen, FNeg(chosen)))
        })
    }

    pub fn sin_cos(&mut self, x: Value) -> [Value; 2] {
        let magnitude = lane!(self, FAbs(x));
        let reduced = self.reduce(magnitude);
        let [sine, cosine] = self.turned(reduced);
        [lane!(self, Xor(sine, Xor(x, magnitude))), cosine]
    }

    /// The same of `x * pi`. A sine of zero has the sign of `x`, and a cosine of zero is positive.
    pub fn sin_cos_pi(&mut self, x: Value) -> [Value; 2] {
        let magnitude = lane!(self, FAbs(x));
        let quarters = lane!(
            self,
            FMul(Fma(Trunc(FMul(magnitude, 0.5)), { -2.0 }, magnitude), 2.0)
        );
        let n = lane!(self, Round(quarters));
        let rest = lane!(self, FSub(quarters, Round(quarters)));
        let r = lane!(self, Fma(rest, { HALF_PI[0] }, FMul(rest, { HALF_PI[1] })));
        let n = self.compute(Operation::FToS, Width::W32, &[n]);
        let [sine, cosine] = self.turned([r, n]).map(|it| lane!(self, FAdd(it, 0.0)));
        [lane!(self, Xor(sine, Xor(x, magnitude))), cosine]
    }

    /// The angle of the point (`x`, `y`), in radians or in half turns.
    pub fn atan2(&mut self, y: Value, x: Value, in_half_turns: bool) -> Value {
        let across = lane!(self, FAbs(x));
        let up = lane!(self, FAbs(y));
        let steep = lane!(self, FLt(across, up));
        let ratio = lane!(
            self,
            FDiv(Select(steep, across, up), Select(steep, up, across))
        );
        // Two zeros or two infinities have no quotient.
        let ratio = lane!(
            self,
            Select(
                FEq(across, up),
                Select(FEq(up, 0.0), { self.number(0.0) }, 1.0),
                ratio
            )
        );
        let wide = lane!(self, FLt({ SQRT_2 - 1.0 }, ratio));
        let t = lane!(
            self,
            Select(wide, FDiv(FSub(ratio, 1.0), FAdd(ratio, 1.0)), ratio)
        );
        let square = lane!(self, FMul(t, t));
        let rest = self.series(square, [11, 21], |n| -alternating(n) / f64::from(2 * n + 3));
        // The angle is so many quarter turns and a little, and is mirrored into its octant.
        let mut quarters = lane!(self, Select(wide, { self.number(0.5) }, 0.0));
        let mut little = lane!(self, Fma(FMul(t, square), rest, t));
        for (mirrored, about) in [(steep, 1.0), (lane!(self, SLt(x, 0)), 2.0)] {
            quarters = lane!(self, Select(mirrored, FSub(about, quarters), quarters));
            little = lane!(self, Select(mirrored, FNeg(little), little));
        }
        let angle = match in_half_turns {
            true => lane!(self, Fma(little, FRAC_1_PI, FMul(quarters, 0.5))),
            false => lane!(
                self,
                Fma(
                    quarters,
                    { HALF_PI[0] },
                    Fma(quarters, { HALF_PI[1] }, little)
                )
            ),
        };
        copy_sign(self, angle, y)
    }

    /// The other side of a right triangle whose longest is 1.
    pub fn other_leg(&mut self, x: Value) -> Value {
        lane!(self, Sqrt(Fma(FNeg(x), x, 1.0)))
    }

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

    /// `log1p(argument)`, or `ln(2 * x)` where `x` is so large that the argument may have overflowed.
    fn area(&mut self, x: Value, argument: Value) -> Value {
        let huge = lane!(self, FLt(1e18, x));
        let argument = lane!(self, Select(huge, x, argument));
        lane!(
            self,
            FAdd(
                { self.log1p(argument) },
                Select(huge, { self.number(LN_2) }, 0.0)
            )
        )
    }

    pub fn asinh(&mut self, x: Value) -> Value {
        let a = lane!(self, FAbs(x));
        let argument = lane!(self, Fma(a, FDiv(a, FAdd(Sqrt(Fma(a, a, 1.0)), 1.0)), a));
        let result = self.area(a, argument);
        copy_sign(self, result, x)
    }

    pub fn acosh(&mut self, x: Value) -> Value {
        let t = lane!(self, FSub(x, 1.0));
        let argument = lane!(
            self,
            Select(
                FLt(t, 0.0),
                { f64::NAN },
                FAdd(t, Sqrt(Fma(t, t, FAdd(t, t))))
            )
        );
        self.area(x, argument)
    }

    pub fn atanh(&mut self, x: Value) -> Value {
        let argument = lane!(self, FDiv(FMul(FAbs(x), 2.0), FSub(1.0, FAbs(x))));
        let result = lane!(self, FMul({ self.log1p(argument) }, 0.5));
        copy_sign(self, result, x)
    }

    /// A vector times a power of two that keeps its squares in range, its length after that, and the power.
    pub fn scaled_length(&mut self, vector: &[Value]) -> (Vec<Value>, Value, Value) {
        let zero = self.number(0.0);
        let mut factor = self.number(1.0);
        if self.is_double {
            let greatest = vector
                .iter()
                .fold(zero, |greatest, &x| lane!(self, FMax(greatest, FAbs(x))));
            factor = lane!(
                self,
                Select(
                    FLt(greatest, { 2f64.powi(-400) }),
                    { 2f64.powi(600) },
                    factor
                )
            );
            factor = lane!(
                self,
                Select(
                    FLt({ 2f64.powi(400) }, greatest),
                    { 2f64.powi(-600) },
                    factor
                )
            );
        }
        let scaled = Vec::from_iter(vector.iter().map(|&x| lane!(self, FMul(x, factor))));
        let squares = scaled
            .iter()
            .fold(zero, |sum, &x| lane!(self, Fma(x, x, sum)));
        (scaled, lane!(self, Sqrt(squares)), factor)
    }

    pub fn length(&mut self, vector: &[Value]) -> Value {
        let (_, length, factor) = self.scaled_length(vector);
        lane!(self, FDiv(length, factor))
    }

    pub fn any_infinite(&mut self, vector: &[Value]) -> Value {
        let none = self.boolean(false);
        vector.iter().fold(none, |any, &x| {
            lane!(self, Or(any, FEq(FAbs(x), { f64::INFINITY })))
        })
    }

    pub fn normalize(&mut self, vector: &[Value]) -> Vec<Value> {
        let any = self.any_infinite(vector);
        let one = self.number(1.0);
        let finite = Vec::from_iter(vector.iter().map(|&x| {
            let direction = lane!(
                self,
                Select(
                    { self.any_infinite(&[x]) },
                    { copy_sign(self, one, x) },
                    FMul(x, 0.0)
                )
            );
            lane!(self, Select(any, direction, x))
        }));
        let (scaled, length, _) = self.scaled_length(&finite);
        scaled
            .into_iter()
            .map(|x| lane!(self, Select(FEq(length, 0.0), x, FDiv(x, length))))
            .collect()
    }
}

//! Sines, cosines and their inverses, for an angle of any size.

use std::f64::consts::{FRAC_1_PI, FRAC_2_PI, FRAC_PI_2, SQRT_2};

use spirula_ir::scalar::{Operation, Width};
use spirula_lanes::operands::Address;
use spirula_lanes::{Access, Backing, Space, Value, lane};

use super::math::{Math, Pair, alternating, factorial};
use crate::common::{copy_sign, is_finite};
use crate::elementary::ratio_in_first_octant;

/// `pi / 2` as the sum of three doubles.
const HALF_PI: [f64; 3] = [FRAC_PI_2, 6.123233995736766e-17, -1.4973849048591698e-33];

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

/// What an inverse function gives its angle in.
#[derive(Clone, Copy)]
pub(crate) enum AngleUnit {
    Radians,
    HalfTurns,
}

impl Math<'_> {
    /// Range reduction: `r` and `n`, where a positive `x` is `r` plus `n` quarter turns. Only the
    /// last two bits of `n` are right. A modest angle goes by Cody and Waite's method.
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

    /// Payne and Hanek's reduction: the integer significand times those 192 bits of `2 / pi` that
    /// give neither whole turns nor anything too small to matter.
    fn reduce_huge(&mut self, x: Value) -> [Value; 2] {
        let table = self.two_over_pi_table();
        let significand = lane!(self, Or(And(x, { (1u64 << 52) - 1 }), { 1u64 << 52 }));
        let first = lane!(self, Sub(Shr(x, 52), { 1075 - 62 }));
        let index = lane!(self, Shr(first, 6));
        let shift = lane!(self, And(first, 63));
        let address = Address {
            allocation: self.word(table),
            index: self.resize(index, Width::W32),
            guard: self.boolean(true),
        };
        let access = Access {
            scale: 8,
            ..Access::plain(Space::Constant)
        };
        let words = [0, 8, 16, 24].map(|offset| self.load(access.at(offset), address, Width::W64));
        let [upper, middle, lower] = [0, 1, 2].map(|n| {
            // The second shift is in two steps, since one by 64 would wrap around.
            let from_next = lane!(self, Shr(Shr({ words[n + 1] }, 1), Sub(63, shift)));
            lane!(self, Or(Shl({ words[n] }, shift), from_next))
        });
        let carried = lane!(self, UMulHigh(significand, lower));
        let low = lane!(self, Add(Mul(significand, middle), carried));
        let high = lane!(
            self,
            Add(Mul(significand, upper), UMulHigh(significand, middle))
        );
        let high = lane!(self, Select(ULt(low, carried), Add(high, 1), high));
        // The top two bits count quarter turns. The rest is a fraction, which is taken as signed,
        // and is cut into three pieces of 42 bits that doubles hold exactly.
        let n = lane!(self, Shr(Add(high, { 1u64 << 61 }), 62));
        let top = lane!(self, Sar(Shl(high, 2), 22));
        let rest_of_high = lane!(self, And(high, { (1 << 20) - 1 }));
        let centre = lane!(self, Or(Shl(rest_of_high, 22), Shr(low, 42)));
        let bottom = lane!(self, And(low, { (1u64 << 42) - 1 }));
        let [first, second, third] =
            [(top, -42), (centre, -84), (bottom, -126)].map(|(bits, exponent)| {
                let whole = self.compute(Operation::SToF, Width::W64, &[bits]);
                lane!(self, FMul(whole, { 2f64.powi(exponent) }))
            });
        let Pair { high, low } = self.exact_sum(first, second);
        let r = lane!(self, FMul(FAdd(low, third), FRAC_PI_2));
        let r = lane!(self, Fma(high, { HALF_PI[1] }, r));
        let r = lane!(self, Fma(high, { HALF_PI[0] }, r));
        [r, self.resize(n, Width::W32)]
    }

    /// The region that holds [`TWO_OVER_PI`], which all reductions share.
    fn two_over_pi_table(&mut self) -> u32 {
        let bytes = TWO_OVER_PI.iter().flat_map(|word| word.to_le_bytes());
        let backing = Backing::Table(bytes.collect());
        let mut regions = self.program().regions().iter();
        match regions.position(|region| region.backing == backing) {
            Some(index) => index as u32,
            None => self.new_region(backing),
        }
    }

    /// The sine and the cosine of `r` plus `n` quarter turns.
    fn sin_cos_reduced(&mut self, [r, n]: [Value; 2]) -> [Value; 2] {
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
        let [sine, cosine] = self.sin_cos_reduced(reduced);
        [lane!(self, Xor(sine, Xor(x, magnitude))), cosine]
    }

    /// The same of `x * pi`. A sine of zero has the sign of `x`, and a cosine of zero is positive.
    pub fn sin_cos_pi(&mut self, x: Value) -> [Value; 2] {
        let magnitude = lane!(self, FAbs(x));
        let within_turn = lane!(self, Fma(Trunc(FMul(magnitude, 0.5)), { -2.0 }, magnitude));
        let quarters = lane!(self, FMul(within_turn, 2.0));
        let n = lane!(self, Round(quarters));
        let rest = lane!(self, FSub(quarters, Round(quarters)));
        let r = lane!(self, Fma(rest, { HALF_PI[0] }, FMul(rest, { HALF_PI[1] })));
        let n = self.compute(Operation::FToS, Width::W32, &[n]);
        let [sine, cosine] = self
            .sin_cos_reduced([r, n])
            .map(|result| lane!(self, FAdd(result, 0.0)));
        [lane!(self, Xor(sine, Xor(x, magnitude))), cosine]
    }

    /// The angle of the point (`x`, `y`).
    pub fn atan2(&mut self, y: Value, x: Value, unit: AngleUnit) -> Value {
        let (ratio, steep) = ratio_in_first_octant(self, y, x);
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
        let angle = match unit {
            AngleUnit::HalfTurns => lane!(self, Fma(little, FRAC_1_PI, FMul(quarters, 0.5))),
            AngleUnit::Radians => {
                let little = lane!(self, Fma(quarters, { HALF_PI[1] }, little));
                lane!(self, Fma(quarters, { HALF_PI[0] }, little))
            }
        };
        copy_sign(self, angle, y)
    }

    /// `sqrt(1 - x^2)`: the other leg of a right triangle whose hypotenuse is 1.
    pub fn other_leg(&mut self, x: Value) -> Value {
        lane!(self, Sqrt(Fma(FNeg(x), x, 1.0)))
    }
}

//! IEEE 754 arithmetic on big integers. It uses no float of the host, and nothing of the crate
//! under test.

use std::cmp::Ordering;

use num_bigint::{BigInt, BigUint};

/// A binary format, by the bits of its exponent and of its fraction.
#[derive(Clone, Copy)]
pub struct Format {
    exponent_bits: u32,
    pub fraction_bits: u32,
}

#[derive(Clone, Debug)]
pub enum Real {
    Nan,
    /// Whether it is negative.
    Infinite(bool),
    /// Whether it is negative, and its magnitude as digits times a power of two.
    Finite(bool, BigUint, i64),
}

use Real::{Finite, Infinite, Nan};

/// The digits that a quotient or a root is worked out to. A last 1 then stands for whatever is left
/// over.
const GUARD_BITS: i64 = 256;

impl Format {
    pub fn of(bits: u32) -> Self {
        let exponent_bits = match bits {
            16 => 5,
            32 => 8,
            _ => 11,
        };
        let fraction_bits = match bits {
            16 => 10,
            32 => 23,
            _ => 52,
        };
        Self {
            exponent_bits,
            fraction_bits,
        }
    }

    /// The power of two of the least denormal.
    fn least_scale(self) -> i64 {
        2 - (1 << (self.exponent_bits - 1)) - i64::from(self.fraction_bits)
    }

    pub fn infinity(self) -> u64 {
        ((1 << self.exponent_bits) - 1) << self.fraction_bits
    }

    pub fn sign(self) -> u64 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    pub fn decode(self, bits: u64) -> Real {
        let negative = bits & self.sign() != 0;
        let magnitude = bits % self.sign();
        let steps = (magnitude >> self.fraction_bits).saturating_sub(1);
        match magnitude.cmp(&self.infinity()) {
            Ordering::Greater => Nan,
            Ordering::Equal => Infinite(negative),
            Ordering::Less => Finite(
                negative,
                (magnitude - (steps << self.fraction_bits)).into(),
                self.least_scale() + steps as i64,
            ),
        }
    }

    /// The bits of the nearest value, ties to even. Every NaN has all its bits set but the sign.
    pub fn encode(self, value: &Real) -> u64 {
        let (negative, magnitude) = match value {
            Nan => (false, self.sign() - 1),
            Infinite(negative) => (*negative, self.infinity()),
            Finite(negative, ..) if value.is_zero() => (*negative, 0),
            Finite(negative, digits, scale) => {
                let unit = (scale + digits.bits() as i64 - 1 - i64::from(self.fraction_bits))
                    .max(self.least_scale());
                let bits = nearest(digits, scale - unit)
                    + (BigUint::from((unit - self.least_scale()) as u64) << self.fraction_bits);
                (
                    *negative,
                    u64::try_from(bits).map_or(self.infinity(), |bits| bits.min(self.infinity())),
                )
            }
        };
        magnitude + if negative { self.sign() } else { 0 }
    }

    pub fn round(self, value: Real) -> Real {
        self.decode(self.encode(&value))
    }
}

/// The whole number nearest to `digits` times two to the `scale`, ties to even.
fn nearest(digits: &BigUint, scale: i64) -> BigUint {
    let Ok(half) = u64::try_from(-scale - 1) else {
        return digits << scale;
    };
    let is_tie = digits.trailing_zeros() == Some(half);
    (digits >> -scale) + u32::from(digits.bit(half) && (!is_tie || digits.bit(half + 1)))
}

fn with_sign(negative: bool, magnitude: BigUint) -> BigInt {
    if negative {
        -BigInt::from(magnitude)
    } else {
        magnitude.into()
    }
}

impl Real {
    pub fn from_integer(value: i128) -> Self {
        Finite(value < 0, value.unsigned_abs().into(), 0)
    }

    pub fn is_zero(&self) -> bool {
        matches!(self, Finite(_, digits, _) if digits.bits() == 0)
    }

    pub fn is_negative(&self) -> bool {
        matches!(self, Infinite(true) | Finite(true, ..))
    }

    pub fn signed(&self, negative: bool) -> Self {
        match self {
            Nan => Nan,
            Infinite(_) => Infinite(negative),
            Finite(_, digits, scale) => Finite(negative, digits.clone(), *scale),
        }
    }

    pub fn negated(&self) -> Self {
        self.signed(!self.is_negative())
    }

    pub fn plus(&self, other: &Self) -> Self {
        match (self, other) {
            (Nan, _) | (_, Nan) => Nan,
            (Infinite(a), Infinite(b)) if a != b => Nan,
            (Infinite(negative), _) | (_, Infinite(negative)) => Infinite(*negative),
            (Finite(a_sign, a, a_scale), Finite(b_sign, b, b_scale)) => {
                let scale = *a_scale.min(b_scale);
                let sum = with_sign(*a_sign, a << (a_scale - scale))
                    + with_sign(*b_sign, b << (b_scale - scale));
                // The sum of two negative zeros is negative too.
                let negative = sum < BigInt::ZERO || (*a_sign && *b_sign);
                Finite(negative, sum.magnitude().clone(), scale)
            }
        }
    }

    pub fn times(&self, other: &Self) -> Self {
        let negative = self.is_negative() != other.is_negative();
        match (self, other) {
            (Finite(_, a, a_scale), Finite(_, b, b_scale)) => {
                Finite(negative, a * b, a_scale + b_scale)
            }
            (Nan, _) | (_, Nan) => Nan,
            _ if self.is_zero() || other.is_zero() => Nan,
            _ => Infinite(negative),
        }
    }

    pub fn over(&self, other: &Self) -> Self {
        let negative = self.is_negative() != other.is_negative();
        match (self, other) {
            (Nan, _) | (_, Nan) | (Infinite(_), Infinite(_)) => Nan,
            _ if self.is_zero() && other.is_zero() => Nan,
            (Finite(_, a, a_scale), Finite(_, b, b_scale)) if !other.is_zero() => {
                let a = a << GUARD_BITS;
                let digits = (&a / b) * 2u32 + u32::from(a % b != BigUint::ZERO);
                Finite(negative, digits, a_scale - b_scale - GUARD_BITS - 1)
            }
            (_, Infinite(_)) => Finite(negative, BigUint::ZERO, 0),
            _ => Infinite(negative),
        }
    }

    pub fn root(&self) -> Self {
        match self {
            _ if self.is_negative() && !self.is_zero() => Nan,
            Finite(negative, digits, scale) => {
                let shift = GUARD_BITS + scale.rem_euclid(2);
                let square = digits << shift;
                let root = square.sqrt();
                Finite(
                    *negative,
                    &root * 2u32 + u32::from(&root * &root != square),
                    (scale - shift) / 2 - 1,
                )
            }
            other => other.clone(),
        }
    }

    /// The whole number next to it: further from zero if `outward`, or else nearer.
    pub fn whole(&self, outward: bool) -> Self {
        let Finite(negative, digits, scale @ ..0) = self else {
            return self.clone();
        };
        let has_fraction = digits
            .trailing_zeros()
            .is_some_and(|zeros| zeros < scale.unsigned_abs());
        Finite(
            *negative,
            (digits >> -scale) + u32::from(outward && has_fraction),
            0,
        )
    }

    pub fn nearest_whole(&self) -> Self {
        let Finite(negative, digits, scale) = self else {
            return self.clone();
        };
        Finite(*negative, nearest(digits, *scale), 0)
    }

    /// The whole part, saturated.
    pub fn to_integer(&self) -> Option<i128> {
        let limit = if self.is_negative() {
            i128::MIN
        } else {
            i128::MAX
        };
        match self.whole(false) {
            Nan => None,
            Infinite(_) => Some(limit),
            Finite(negative, digits, scale) => Some(
                with_sign(negative, digits << scale)
                    .try_into()
                    .unwrap_or(limit),
            ),
        }
    }

    pub fn compare(&self, other: &Self) -> Option<Ordering> {
        match (self, other, self.plus(&other.negated())) {
            (Infinite(a), Infinite(b), _) if a == b => Some(Ordering::Equal),
            (_, _, Nan) => None,
            (_, _, difference) if difference.is_zero() => Some(Ordering::Equal),
            (_, _, difference) => Some(if difference.is_negative() {
                Ordering::Less
            } else {
                Ordering::Greater
            }),
        }
    }
}

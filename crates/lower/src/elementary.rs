//! The elementary functions, as straight-line code within Vulkan's precision, and the same on every engine.
//!
//! Each reduces its argument to a small interval and evaluates a minimax polynomial there. They work in single
//! precision; half precision goes through them and is rounded at the end.

use std::f64::consts::{FRAC_1_PI, FRAC_1_SQRT_2, FRAC_PI_2, LN_2, LOG2_E, PI};

use spirula_ir::scalar::{Operation, Width};

use spirula_lanes::Value;
use spirula_lanes::build::Builder;

/// Adding this rounds a float below 2^22 to a whole number, and leaves that in the sum's low bits.
pub const ROUNDER: f64 = (3 << 22) as f64;
const ONE: u32 = 1f32.to_bits();
const SIGN: u32 = 1 << 31;

// Coefficients, from the constant term.
/// `(e^r - 1) / r` for `|r| <= ln(2) / 2`.
const EXP: &[f64] = &[
    1.0,
    0.499999942,
    0.166664309,
    0.041668004,
    0.00837418473,
    0.00138436193,
];
/// `(2^r - 1) / r` for `|r| <= 1 / 2`.
const EXP2: &[f64] = &[
    LN_2,
    0.240226479,
    0.0555033247,
    0.00961843736,
    0.00133988744,
    0.000153533618,
];
/// `(ln(1 + f) - f) / f^2` for `1 + f` between the square roots of a half and two.
const LOG: &[f64] = &[
    -0.499999916,
    0.333339502,
    -0.250017552,
    0.199620721,
    -0.165705086,
    0.149179747,
    -0.14307519,
    0.0873483634,
];
// These four are `(f(r) - r) / r^3` in powers of `r^2`, for `|r|` up to pi / 2, 1, 1 / 2 and 1 / 2.
const SIN: &[f64] = &[-0.166666589, 0.00833304952, -0.000198083054, 2.60277597e-06];
const ATAN: &[f64] = &[
    -0.33333167,
    0.199941372,
    -0.142142089,
    0.106789394,
    -0.0758057612,
    0.0435535151,
    -0.0165811688,
    0.00297458655,
];
const SINH: &[f64] = &[1.0 / 6.0, 1.0 / 120.0, 1.0 / 5040.0];
const TANH: &[f64] = &[-0.333331484, 0.133259873, -0.0530529514, 0.0172569929];

/// A constant as the nearest float and what that misses.
fn split(constant: f64) -> (f64, f64) {
    let high = f64::from(constant as f32);
    (high, constant - high)
}

pub fn polynomial(b: &mut Builder, x: Value, coefficients: &[f64]) -> Value {
    let highest = b.float(Width::W32, coefficients[coefficients.len() - 1]);
    coefficients
        .iter()
        .rev()
        .skip(1)
        .fold(highest, |sum, &coefficient| {
            lane!(b, Fma(sum, x, coefficient))
        })
}

fn odd_polynomial(b: &mut Builder, r: Value, coefficients: &[f64]) -> Value {
    let square = lane!(b, FMul(r, r));
    lane!(
        b,
        Fma(FMul(r, square), { polynomial(b, square, coefficients) }, r)
    )
}

/// A magnitude with the sign of `x`.
fn with_sign(b: &mut Builder, magnitude: Value, x: Value) -> Value {
    lane!(b, Or(magnitude, And(x, SIGN)))
}

/// `x` kept between two bounds, unless it is a NaN.
fn confine(b: &mut Builder, x: Value, low: f64, high: f64) -> Value {
    lane!(b, Select(FLt(x, low), low, Select(FLt(high, x), high, x)))
}

/// `(1 + r * polynomial(r)) * 2^n`, where `rounded` is `n + ROUNDER`. Two factors reach the denormals and infinity.
fn exponential(b: &mut Builder, r: Value, coefficients: &[f64], rounded: Value) -> Value {
    let near_one = lane!(b, Fma(r, { polynomial(b, r, coefficients) }, 1.0));
    let half = lane!(b, And(Shl(rounded, 22), { !0u32 << 23 }));
    let rest = lane!(b, Sub(Shl(rounded, 23), half));
    lane!(b, FMul(FMul(near_one, Add(half, ONE)), Add(rest, ONE)))
}

pub fn exp(b: &mut Builder, x: Value) -> Value {
    let x = confine(b, x, -105.0, 89.0);
    let (high, low) = split(-LN_2);
    let rounded = lane!(b, Fma(x, LOG2_E, ROUNDER));
    let n = lane!(b, FSub(rounded, ROUNDER));
    let r = lane!(b, Fma(n, low, Fma(n, high, x)));
    exponential(b, r, EXP, rounded)
}

pub fn exp2(b: &mut Builder, x: Value) -> Value {
    let x = confine(b, x, -152.0, 129.0);
    let rounded = lane!(b, FAdd(x, ROUNDER));
    let r = lane!(b, FSub(x, FSub(rounded, ROUNDER)));
    exponential(b, r, EXP2, rounded)
}

/// `combine` is given `e` and `ln(m)`, where `x` is `m * 2^e` with `m` near 1.
fn logarithm(b: &mut Builder, x: Value, combine: fn(&mut Builder, Value, Value) -> Value) -> Value {
    let denormal = lane!(b, ULt(x, { f32::MIN_POSITIVE.to_bits() }));
    let normal = lane!(b, Select(denormal, FMul(x, { f64::from(1 << 23) }), x));
    let exponent = lane!(
        b,
        Sar(Sub(normal, { (FRAC_1_SQRT_2 as f32).to_bits() }), 23)
    );
    let f = lane!(b, FSub(Sub(normal, Shl(exponent, 23)), 1.0));
    let near_one = lane!(b, Fma(FMul(f, f), { polynomial(b, f, LOG) }, f));
    let exponent = lane!(b, Sub(exponent, Select(denormal, 23, 0)));
    let exponent = b.compute(Operation::SToF, Width::W32, &[exponent]);
    let ordinary = lane!(b, ULt(Sub(x, 1), { f32::MAX.to_bits() }));
    let special = lane!(
        b,
        Select(
            FEq(x, 0.0),
            { f64::NEG_INFINITY },
            Select(FLt(x, 0.0), { f64::NAN }, x)
        )
    );
    lane!(
        b,
        Select(ordinary, { combine(b, exponent, near_one) }, special)
    )
}

pub fn log(b: &mut Builder, x: Value) -> Value {
    logarithm(b, x, |b, exponent, rest| {
        lane!(b, Fma(exponent, LN_2, rest))
    })
}

pub fn log2(b: &mut Builder, x: Value) -> Value {
    logarithm(b, x, |b, exponent, rest| {
        lane!(b, Fma(rest, LOG2_E, exponent))
    })
}

pub fn pow(b: &mut Builder, x: Value, y: Value) -> Value {
    let power = lane!(b, FMul(y, { log2(b, x) }));
    exp2(b, power)
}

/// `sin(x - turns * pi)`, negated if `rounded` is odd. Beyond 2^22 half turns it is inexact, but stays within -1 and 1.
fn sine(b: &mut Builder, x: Value, turns: Value, rounded: Value) -> Value {
    let (high, low) = split(-PI);
    let r = lane!(b, Fma(turns, low, Fma(turns, high, x)));
    let sine = odd_polynomial(b, r, SIN);
    let sine = lane!(
        b,
        Select(FLt(1.0, FAbs(sine)), Or(And(sine, SIGN), ONE), sine)
    );
    lane!(b, Xor(sine, Shl(rounded, 31)))
}

pub fn sin(b: &mut Builder, x: Value) -> Value {
    let rounded = lane!(b, Fma(x, FRAC_1_PI, ROUNDER));
    let turns = lane!(b, FSub(rounded, ROUNDER));
    sine(b, x, turns, rounded)
}

pub fn cos(b: &mut Builder, x: Value) -> Value {
    let rounded = lane!(b, FAdd(Fma(x, FRAC_1_PI, 0.5), ROUNDER));
    let turns = lane!(b, FSub(FSub(rounded, ROUNDER), 0.5));
    sine(b, x, turns, rounded)
}

pub fn tan(b: &mut Builder, x: Value) -> Value {
    lane!(b, FDiv({ sin(b, x) }, { cos(b, x) }))
}

pub fn atan2(b: &mut Builder, y: Value, x: Value) -> Value {
    let across = lane!(b, FAbs(x));
    let up = lane!(b, FAbs(y));
    let steep = lane!(b, FLt(across, up));
    let ratio = lane!(
        b,
        FDiv(Select(steep, across, up), Select(steep, up, across))
    );
    // Two zeros or two infinities have no quotient.
    let ratio = lane!(
        b,
        Select(FEq(across, up), Select(FEq(up, 0.0), 0.0, 1.0), ratio)
    );
    let angle = odd_polynomial(b, ratio, ATAN);
    let angle = lane!(b, Select(steep, FSub(FRAC_PI_2, angle), angle));
    let angle = lane!(b, Select(SLt(x, 0), FSub(PI, angle), angle));
    with_sign(b, angle, y)
}

pub fn atan(b: &mut Builder, x: Value) -> Value {
    let one = b.word(ONE);
    atan2(b, x, one)
}

fn other_leg(b: &mut Builder, x: Value) -> Value {
    lane!(b, Sqrt(FMul(FSub(1.0, x), FAdd(1.0, x))))
}

pub fn asin(b: &mut Builder, x: Value) -> Value {
    let leg = other_leg(b, x);
    atan2(b, x, leg)
}

pub fn acos(b: &mut Builder, x: Value) -> Value {
    let leg = other_leg(b, x);
    atan2(b, leg, x)
}

/// `e^|x| / 2` and `e^-|x| / 2`, from a square root so that the first overflows no sooner than it must.
fn half_exponentials(b: &mut Builder, x: Value) -> (Value, Value) {
    let half = lane!(b, FMul(FAbs(x), 0.5));
    let root = exp(b, half);
    let large = lane!(b, FMul(FMul(root, 0.5), root));
    (large, lane!(b, FDiv(0.25, large)))
}

/// A polynomial near zero, where the formula that gave `magnitude` cancels.
fn odd_function(b: &mut Builder, x: Value, coefficients: &[f64], magnitude: Value) -> Value {
    lane!(
        b,
        Select(FLt(FAbs(x), 0.5), { odd_polynomial(b, x, coefficients) }, {
            with_sign(b, magnitude, x)
        })
    )
}

pub fn sinh(b: &mut Builder, x: Value) -> Value {
    let (large, small) = half_exponentials(b, x);
    let magnitude = lane!(b, FSub(large, small));
    odd_function(b, x, SINH, magnitude)
}

pub fn cosh(b: &mut Builder, x: Value) -> Value {
    let (large, small) = half_exponentials(b, x);
    lane!(b, FAdd(large, small))
}

pub fn tanh(b: &mut Builder, x: Value) -> Value {
    let twice = lane!(b, FMul(FAbs(x), 2.0));
    let magnitude = lane!(b, FSub(1.0, FDiv(2.0, FAdd({ exp(b, twice) }, 1.0))));
    odd_function(b, x, TANH, magnitude)
}

/// `ln(x + sqrt(x^2 + shift))`, even where the square overflows.
fn area(b: &mut Builder, x: Value, shift: f64) -> Value {
    let huge = lane!(b, FLt(1e9, x));
    let argument = lane!(b, Select(huge, x, FAdd(x, Sqrt(Fma(x, x, shift)))));
    lane!(b, FAdd({ log(b, argument) }, Select(huge, LN_2, 0.0)))
}

pub fn asinh(b: &mut Builder, x: Value) -> Value {
    let magnitude = lane!(b, FAbs(x));
    let magnitude = area(b, magnitude, 1.0);
    with_sign(b, magnitude, x)
}

pub fn acosh(b: &mut Builder, x: Value) -> Value {
    area(b, x, -1.0)
}

pub fn atanh(b: &mut Builder, x: Value) -> Value {
    let ratio = lane!(b, FDiv(FAdd(1.0, x), FSub(1.0, x)));
    lane!(b, FMul({ log(b, ratio) }, 0.5))
}

/// The bits of a float's fraction, and its exponent's bias.
fn format(width: Width) -> (u32, u32) {
    if width == Width::W64 {
        (52, 1023)
    } else {
        (23, 127)
    }
}

/// A fraction from a half to 1, and a 32-bit exponent, for a float of 32 or 64 bits. Zeros, infinities and NaNs are
/// their own fractions, with an exponent of 0.
pub fn frexp(b: &mut Builder, x: Value) -> (Value, Value) {
    let width = b.width(x);
    let (fraction_bits, bias) = format(width);
    let denormal = lane!(b, ULt(FAbs(x), { 1u64 << fraction_bits }));
    let normal = lane!(
        b,
        Select(denormal, FMul(x, { (1u64 << fraction_bits) as f64 }), x)
    );
    let exponent = lane!(b, Sub(Shr(FAbs(normal), fraction_bits), { bias - 1 }));
    let fraction = lane!(b, Sub(normal, Shl(exponent, fraction_bits)));
    let exponent = lane!(
        b,
        Sub(
            { b.resize(exponent, Width::W32) },
            Select(denormal, fraction_bits, 0)
        )
    );
    let ordinary = lane!(b, ULt(Sub(FAbs(x), 1), { width.round(f64::INFINITY) - 1 }));
    (
        lane!(b, Select(ordinary, fraction, x)),
        lane!(b, Select(ordinary, exponent, 0)),
    )
}

/// `x * 2^exponent`, rounded once, for a float of 32 or 64 bits and an exponent of 32.
pub fn ldexp(b: &mut Builder, x: Value, exponent: Value) -> Value {
    let width = b.width(x);
    let (fraction, own) = frexp(b, x);
    let (fraction_bits, bias) = format(width);
    let clamp = |b: &mut Builder, n: Value, most: u32| {
        lane!(b, SMin(SMax(n, { most.wrapping_neg() }), most))
    };
    let total = lane!(b, Add({ clamp(b, exponent, 1 << 16) }, own));
    let total = clamp(b, total, bias + fraction_bits + 3);
    let half = lane!(b, Sar(total, 1));
    [half, lane!(b, Sub(total, half))]
        .into_iter()
        .fold(fraction, |product, power| {
            let biased = lane!(b, Add(power, bias));
            lane!(
                b,
                FMul(product, Shl({ b.resize(biased, width) }, fraction_bits))
            )
        })
}

//! The elementary functions, as straight-line code within Vulkan's precision. Being lane code, they
//! give the same bits on every engine.
//!
//! Each reduces its argument to a small interval and evaluates a minimax polynomial there. They
//! work in single precision; half precision is widened first, and rounded at the end. Values have
//! no types, so the code freely applies integer operations to the bits of floats.

use std::f64::consts::{FRAC_1_PI, FRAC_1_SQRT_2, FRAC_PI_2, LN_2, LOG2_E, PI};

use spirula_ir::scalar::{Operation, Width};
use spirula_lanes::build::Builder;
use spirula_lanes::{Value, lane};

/// Adding this rounds a float below 2^22 to a whole number, and leaves that in the sum's low bits.
pub const ROUNDER: f64 = (3 << 22) as f64;
/// The bits of 1.0.
const ONE: u32 = 1f32.to_bits();
const SIGN: u32 = 1 << 31;

// Each list of coefficients starts with the constant term.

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
// These four are `(f(r) - r) / r^3` in powers of `r^2`. They hold for `|r|` up to pi / 2, 1, 1 / 2
// and 1 / 2, in that order.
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

/// Horner's rule, for coefficients that start with the constant term.
pub fn polynomial(builder: &mut Builder, x: Value, coefficients: &[f64]) -> Value {
    let highest = builder.float(Width::W32, coefficients[coefficients.len() - 1]);
    coefficients
        .iter()
        .rev()
        .skip(1)
        .fold(highest, |sum, &coefficient| {
            lane!(builder, Fma(sum, x, coefficient))
        })
}

/// `r + r^3 * polynomial(r^2)`.
fn odd_polynomial(builder: &mut Builder, r: Value, coefficients: &[f64]) -> Value {
    let square = lane!(builder, FMul(r, r));
    let cube = lane!(builder, FMul(r, square));
    let rest = polynomial(builder, square, coefficients);
    lane!(builder, Fma(cube, rest, r))
}

/// A magnitude with the sign of `x`.
fn with_sign(builder: &mut Builder, magnitude: Value, x: Value) -> Value {
    lane!(builder, Or(magnitude, And(x, SIGN)))
}

/// `x` kept between two bounds, unless it is a NaN.
fn clamp(builder: &mut Builder, x: Value, low: f64, high: f64) -> Value {
    let is_low = lane!(builder, FLt(x, low));
    lane!(builder, Select(is_low, low, Select(FLt(high, x), high, x)))
}

/// `(1 + r * polynomial(r)) * 2^n`, where `rounded` is `n + ROUNDER`.
fn exponential(builder: &mut Builder, r: Value, coefficients: &[f64], rounded: Value) -> Value {
    let rest = polynomial(builder, r, coefficients);
    let near_one = lane!(builder, Fma(r, rest, 1.0));
    // The power is applied as two factors, so that it can reach the denormals and infinity. Each is
    // made by adding about half of `n` to the exponent field of 1.0.
    let first_half = lane!(builder, And(Shl(rounded, 22), { !0u32 << 23 }));
    let second_half = lane!(builder, Sub(Shl(rounded, 23), first_half));
    let scaled_once = lane!(builder, FMul(near_one, Add(first_half, ONE)));
    lane!(builder, FMul(scaled_once, Add(second_half, ONE)))
}

pub fn exp(builder: &mut Builder, x: Value) -> Value {
    let x = clamp(builder, x, -105.0, 89.0);
    let (high, low) = split(-LN_2);
    let rounded = lane!(builder, Fma(x, LOG2_E, ROUNDER));
    let n = lane!(builder, FSub(rounded, ROUNDER));
    let r = lane!(builder, Fma(n, low, Fma(n, high, x)));
    exponential(builder, r, EXP, rounded)
}

pub fn exp2(builder: &mut Builder, x: Value) -> Value {
    let x = clamp(builder, x, -152.0, 129.0);
    let rounded = lane!(builder, FAdd(x, ROUNDER));
    let r = lane!(builder, FSub(x, FSub(rounded, ROUNDER)));
    exponential(builder, r, EXP2, rounded)
}

/// Any logarithm of a float that is zero, negative, infinite or a NaN.
pub fn special_logarithm(builder: &mut Builder, x: Value) -> Value {
    let is_zero = lane!(builder, FEq(x, 0.0));
    let otherwise = lane!(builder, Select(FLt(x, 0.0), { f64::NAN }, x));
    lane!(builder, Select(is_zero, { f64::NEG_INFINITY }, otherwise))
}

/// A logarithm in some base. With `x` as `m * 2^e` for an `m` near 1, `combine` makes the result
/// from `e` and `ln(m)`.
fn logarithm(
    builder: &mut Builder,
    x: Value,
    combine: fn(&mut Builder, Value, Value) -> Value,
) -> Value {
    let denormal = lane!(builder, ULt(x, { f32::MIN_POSITIVE.to_bits() }));
    let normal = lane!(
        builder,
        Select(denormal, FMul(x, { f64::from(1 << 23) }), x)
    );
    let exponent = lane!(
        builder,
        Sar(Sub(normal, { (FRAC_1_SQRT_2 as f32).to_bits() }), 23)
    );
    let f = lane!(builder, FSub(Sub(normal, Shl(exponent, 23)), 1.0));
    let near_one = lane!(builder, Fma(FMul(f, f), { polynomial(builder, f, LOG) }, f));
    let exponent = lane!(builder, Sub(exponent, Select(denormal, 23, 0)));
    let exponent = builder.compute(Operation::SToF, Width::W32, &[exponent]);
    let ordinary = lane!(builder, ULt(Sub(x, 1), { f32::MAX.to_bits() }));
    let special = special_logarithm(builder, x);
    let result = combine(builder, exponent, near_one);
    builder.select(ordinary, result, special)
}

pub fn log(builder: &mut Builder, x: Value) -> Value {
    logarithm(builder, x, |builder, exponent, rest| {
        lane!(builder, Fma(exponent, LN_2, rest))
    })
}

pub fn log2(builder: &mut Builder, x: Value) -> Value {
    logarithm(builder, x, |builder, exponent, rest| {
        lane!(builder, Fma(rest, LOG2_E, exponent))
    })
}

pub fn pow(builder: &mut Builder, x: Value, y: Value) -> Value {
    let power = lane!(builder, FMul(y, { log2(builder, x) }));
    exp2(builder, power)
}

/// `sin(x - turns * pi)`, negated if the integer in `rounded` is odd. Beyond 2^22 half turns it is
/// inexact, but stays between -1 and 1.
fn sine(builder: &mut Builder, x: Value, turns: Value, rounded: Value) -> Value {
    let (high, low) = split(-PI);
    let r = lane!(builder, Fma(turns, low, Fma(turns, high, x)));
    let sine = odd_polynomial(builder, r, SIN);
    let is_too_large = lane!(builder, FLt(1.0, FAbs(sine)));
    let sine = lane!(
        builder,
        Select(is_too_large, Or(And(sine, SIGN), ONE), sine)
    );
    lane!(builder, Xor(sine, Shl(rounded, 31)))
}

pub fn sin(builder: &mut Builder, x: Value) -> Value {
    let rounded = lane!(builder, Fma(x, FRAC_1_PI, ROUNDER));
    let turns = lane!(builder, FSub(rounded, ROUNDER));
    sine(builder, x, turns, rounded)
}

pub fn cos(builder: &mut Builder, x: Value) -> Value {
    let rounded = lane!(builder, FAdd(Fma(x, FRAC_1_PI, 0.5), ROUNDER));
    let turns = lane!(builder, FSub(FSub(rounded, ROUNDER), 0.5));
    sine(builder, x, turns, rounded)
}

pub fn tan(builder: &mut Builder, x: Value) -> Value {
    lane!(builder, FDiv({ sin(builder, x) }, { cos(builder, x) }))
}

/// The lesser of `|x|` and `|y|` over the greater, and whether `|y|` is the greater.
pub fn ratio_in_first_octant(builder: &mut Builder, y: Value, x: Value) -> (Value, Value) {
    let across = lane!(builder, FAbs(x));
    let up = lane!(builder, FAbs(y));
    let steep = lane!(builder, FLt(across, up));
    let lesser = builder.select(steep, across, up);
    let greater = builder.select(steep, up, across);
    let ratio = lane!(builder, FDiv(lesser, greater));
    // Two zeros or two infinities have no quotient.
    let zero = builder.constant(builder.width(x), 0);
    let if_equal = lane!(builder, Select(FEq(up, 0.0), zero, 1.0));
    (
        lane!(builder, Select(FEq(across, up), if_equal, ratio)),
        steep,
    )
}

pub fn atan2(builder: &mut Builder, y: Value, x: Value) -> Value {
    let (ratio, steep) = ratio_in_first_octant(builder, y, x);
    let angle = odd_polynomial(builder, ratio, ATAN);
    let angle = lane!(builder, Select(steep, FSub(FRAC_PI_2, angle), angle));
    let angle = lane!(builder, Select(SLt(x, 0), FSub(PI, angle), angle));
    with_sign(builder, angle, y)
}

pub fn atan(builder: &mut Builder, x: Value) -> Value {
    let one = builder.word(ONE);
    atan2(builder, x, one)
}

/// `sqrt(1 - x^2)`: the other leg of a right triangle whose hypotenuse is 1.
fn other_leg(builder: &mut Builder, x: Value) -> Value {
    lane!(builder, Sqrt(FMul(FSub(1.0, x), FAdd(1.0, x))))
}

pub fn asin(builder: &mut Builder, x: Value) -> Value {
    let leg = other_leg(builder, x);
    atan2(builder, x, leg)
}

pub fn acos(builder: &mut Builder, x: Value) -> Value {
    let leg = other_leg(builder, x);
    atan2(builder, leg, x)
}

/// `e^|x| / 2` and `e^-|x| / 2`. The first is made from its square root, so that it overflows no
/// sooner than it must.
fn half_exponentials(builder: &mut Builder, x: Value) -> (Value, Value) {
    let half = lane!(builder, FMul(FAbs(x), 0.5));
    let root = exp(builder, half);
    let large = lane!(builder, FMul(FMul(root, 0.5), root));
    (large, lane!(builder, FDiv(0.25, large)))
}

/// An odd function whose formula gave `magnitude`. Near zero, where that formula loses its digits,
/// a polynomial takes over.
fn odd_function(builder: &mut Builder, x: Value, coefficients: &[f64], magnitude: Value) -> Value {
    let is_small = lane!(builder, FLt(FAbs(x), 0.5));
    let near_zero = odd_polynomial(builder, x, coefficients);
    let elsewhere = with_sign(builder, magnitude, x);
    builder.select(is_small, near_zero, elsewhere)
}

pub fn sinh(builder: &mut Builder, x: Value) -> Value {
    let (large, small) = half_exponentials(builder, x);
    let magnitude = lane!(builder, FSub(large, small));
    odd_function(builder, x, SINH, magnitude)
}

pub fn cosh(builder: &mut Builder, x: Value) -> Value {
    let (large, small) = half_exponentials(builder, x);
    lane!(builder, FAdd(large, small))
}

pub fn tanh(builder: &mut Builder, x: Value) -> Value {
    let twice = lane!(builder, FMul(FAbs(x), 2.0));
    let power = exp(builder, twice);
    let magnitude = lane!(builder, FSub(1.0, FDiv(2.0, FAdd(power, 1.0))));
    odd_function(builder, x, TANH, magnitude)
}

/// `ln(x + sqrt(x^2 + shift))`, even where the square overflows.
fn inverse_hyperbolic(builder: &mut Builder, x: Value, shift: f64) -> Value {
    let huge = lane!(builder, FLt(1e9, x));
    let argument = lane!(builder, Select(huge, x, FAdd(x, Sqrt(Fma(x, x, shift)))));
    let logarithm = log(builder, argument);
    lane!(builder, FAdd(logarithm, Select(huge, LN_2, 0.0)))
}

pub fn asinh(builder: &mut Builder, x: Value) -> Value {
    let magnitude = lane!(builder, FAbs(x));
    let magnitude = inverse_hyperbolic(builder, magnitude, 1.0);
    with_sign(builder, magnitude, x)
}

pub fn acosh(builder: &mut Builder, x: Value) -> Value {
    inverse_hyperbolic(builder, x, -1.0)
}

pub fn atanh(builder: &mut Builder, x: Value) -> Value {
    let ratio = lane!(builder, FDiv(FAdd(1.0, x), FSub(1.0, x)));
    lane!(builder, FMul({ log(builder, ratio) }, 0.5))
}

/// The bits of the fraction of a float of 32 or 64 bits.
fn fraction_bits(width: Width) -> u32 {
    if width == Width::W64 { 52 } else { 23 }
}

/// The bias of its exponent.
fn exponent_bias(width: Width) -> u32 {
    if width == Width::W64 { 1023 } else { 127 }
}

/// A fraction from a half to 1, and a 32-bit exponent, for a float of 32 or 64 bits. Zeros,
/// infinities and NaNs are their own fractions, with an exponent of 0.
pub fn frexp(builder: &mut Builder, x: Value) -> (Value, Value) {
    let width = builder.width(x);
    let fraction_bits = fraction_bits(width);
    let bias = exponent_bias(width);
    let denormal = lane!(builder, ULt(FAbs(x), { 1u64 << fraction_bits }));
    let normal = lane!(
        builder,
        Select(denormal, FMul(x, { (1u64 << fraction_bits) as f64 }), x)
    );
    let exponent = lane!(builder, Sub(Shr(FAbs(normal), fraction_bits), { bias - 1 }));
    let fraction = lane!(builder, Sub(normal, Shl(exponent, fraction_bits)));
    let exponent = builder.resize(exponent, Width::W32);
    let exponent = lane!(builder, Sub(exponent, Select(denormal, fraction_bits, 0)));
    let ordinary = lane!(
        builder,
        ULt(Sub(FAbs(x), 1), { width.round(f64::INFINITY) - 1 })
    );
    (
        lane!(builder, Select(ordinary, fraction, x)),
        lane!(builder, Select(ordinary, exponent, 0)),
    )
}

/// `x * 2^exponent`, rounded once, for a float of 32 or 64 bits and an exponent of 32.
pub fn ldexp(builder: &mut Builder, x: Value, exponent: Value) -> Value {
    let width = builder.width(x);
    let (fraction, own_exponent) = frexp(builder, x);
    let clamp = |builder: &mut Builder, n: Value, limit: u32| {
        lane!(builder, SMin(SMax(n, { limit.wrapping_neg() }), limit))
    };
    // The first clamp keeps the sum from overflowing. Beyond the second, the result is 0 or
    // infinite.
    let exponent = clamp(builder, exponent, 1 << 16);
    let total = lane!(builder, Add(exponent, own_exponent));
    let total = clamp(
        builder,
        total,
        exponent_bias(width) + fraction_bits(width) + 3,
    );
    times_power_of_two(builder, fraction, total)
}

/// `x * 2^n`, for a 32-bit `n` of up to twice the greatest exponent. The power is applied as two
/// factors, so that it can reach the denormals and infinity.
pub fn times_power_of_two(builder: &mut Builder, x: Value, n: Value) -> Value {
    let width = builder.width(x);
    let half = lane!(builder, Sar(n, 1));
    let mut product = x;
    for exponent in [half, lane!(builder, Sub(n, half))] {
        let biased = lane!(builder, Add(exponent, { exponent_bias(width) }));
        let biased = builder.resize(biased, width);
        let factor = lane!(builder, Shl(biased, { fraction_bits(width) }));
        product = lane!(builder, FMul(product, factor));
    }
    product
}

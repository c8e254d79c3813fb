//! The functions of OpenCL.std on floats whose results are exact, or follow a formula that the
//! specification gives.

use std::f64::consts::PI;

use spirula_ir::scalar::{Operation, Width};
use spirula_lanes::build::Builder;
use spirula_lanes::{Value, lane};
use spirula_spec::OpenClOp as Cl;

use crate::common::{copy_sign, inverse_sqrt, is_finite, is_infinite, resize_float, step, widened};
use crate::elementary::{frexp, ldexp};

/// The bits of a quotient that each step of a long division finds.
const QUOTIENT_BITS: u32 = 48;

/// One component of the result, if `op` is one of these functions.
pub(super) fn apply(builder: &mut Builder, op: Cl, [x, y, z]: [Value; 3]) -> Option<Value> {
    let width = builder.width(x);
    Some(match op {
        Cl::copysign => copy_sign(builder, x, y),
        Cl::fdim => lane!(builder, Select(FLe(x, y), 0.0, FSub(x, y))),
        Cl::fmod => remainder(builder, x, y),
        Cl::remainder => {
            let (rest, _quotient) = nearest_remainder(builder, x, y);
            rest
        }
        Cl::maxmag | Cl::minmag => {
            let x_is_larger = lane!(builder, FLt(FAbs(y), FAbs(x)));
            let y_is_larger = lane!(builder, FLt(FAbs(x), FAbs(y)));
            match op {
                Cl::maxmag => lane!(
                    builder,
                    Select(x_is_larger, x, Select(y_is_larger, y, FMax(x, y)))
                ),
                _ => lane!(
                    builder,
                    Select(y_is_larger, x, Select(x_is_larger, y, FMin(x, y)))
                ),
            }
        }
        Cl::nan => lane!(builder, Or(FAbs(x), { width.round(f64::NAN) })),
        Cl::nextafter => next_after(builder, x, y),
        Cl::ldexp => widened(builder, [x], |builder, [x]| ldexp(builder, x, y)),
        Cl::ilogb => {
            let is_finite = is_finite(builder, x);
            let exponent = exponent(builder, x);
            let unless_zero = lane!(builder, Select(is_finite, exponent, { i32::MAX }));
            lane!(builder, Select(FEq(x, 0.0), { i32::MIN }, unless_zero))
        }
        Cl::logb => {
            let is_finite = is_finite(builder, x);
            let exponent = exponent(builder, x);
            let exponent = builder.compute(Operation::SToF, width, &[exponent]);
            let unless_zero = lane!(builder, Select(is_finite, exponent, FAbs(x)));
            lane!(
                builder,
                Select(FEq(x, 0.0), { f64::NEG_INFINITY }, unless_zero)
            )
        }
        Cl::round => {
            let whole = lane!(builder, Trunc(FAbs(x)));
            let rounds_up = lane!(builder, FLe(0.5, FSub(FAbs(x), whole)));
            let magnitude = lane!(builder, Select(rounds_up, FAdd(whole, 1.0), whole));
            copy_sign(builder, magnitude, x)
        }
        Cl::rsqrt | Cl::half_rsqrt | Cl::native_rsqrt => inverse_sqrt(builder, x),
        Cl::half_recip | Cl::native_recip => lane!(builder, FDiv(1.0, x)),
        Cl::degrees => widened(builder, [x], |builder, [x]| {
            lane!(builder, FMul(x, { 180.0 / PI }))
        }),
        Cl::radians => widened(builder, [x], |builder, [x]| {
            lane!(builder, FMul(x, { PI / 180.0 }))
        }),
        Cl::mix => lane!(builder, Fma(FSub(y, x), z, x)),
        Cl::step => step(builder, x, y),
        Cl::sign => {
            // A zero keeps its sign, and a NaN gives +0.
            let zero = lane!(builder, Select(FEq(x, 0.0), x, 0.0));
            let unless_positive = lane!(builder, Select(FLt(x, 0.0), { -1.0 }, zero));
            lane!(builder, Select(FLt(0.0, x), 1.0, unless_positive))
        }
        _ => return None,
    })
}

/// The exponent of a finite float that is not zero, as a 32-bit integer.
fn exponent(builder: &mut Builder, x: Value) -> Value {
    let x = resize_float(builder, x, builder.width(x).max(Width::W32));
    let (_fraction, exponent) = frexp(builder, x);
    lane!(builder, Sub(exponent, 1))
}

/// What a long division of two magnitudes gives.
struct Division {
    /// The exact remainder as a double, or a NaN if there is none.
    rest: Value,
    /// The low 32 bits of the quotient.
    quotient: Value,
}

/// Divides `|x|` by `|y|`. Each iteration takes off a multiple of `|y|` times a power of two.
fn long_division(builder: &mut Builder, x: Value, y: Value) -> Division {
    let [x, y] = [x, y].map(|operand| {
        let double = resize_float(builder, operand, Width::W64);
        lane!(builder, FAbs(double))
    });
    let is_finite = is_finite(builder, x);
    let has_result = lane!(builder, And(is_finite, FLt(0.0, y)));
    let first = [
        lane!(builder, Select(has_result, x, { f64::NAN })),
        builder.word(0),
    ];
    let done = builder.new_label();
    let parameters = builder.start_loop(&first);
    let rest = parameters[0];
    let quotient = parameters[1];
    let is_done = lane!(builder, Not(FLe(y, rest)));
    builder.jump_if(is_done, done, &parameters);

    let [rest_exponent, y_exponent] = [rest, y].map(|number| exponent(builder, number));
    let bits_left = lane!(builder, Sub(rest_exponent, y_exponent));
    let shift = lane!(builder, SMax(Sub(bits_left, QUOTIENT_BITS), 0));
    let divisor = ldexp(builder, y, shift);
    // The digit may be one too great, but what is left is exact either way.
    let digit = lane!(builder, Trunc(FDiv(rest, divisor)));
    let left = lane!(builder, Fma(FNeg(digit), divisor, rest));
    let overshoots = lane!(builder, FLt(left, 0.0));
    let digit = lane!(builder, Select(overshoots, FSub(digit, 1.0), digit));
    let digit = builder.compute(Operation::FToU, Width::W64, &[digit]);
    let digit = builder.resize(digit, Width::W32);
    let placed_digit = lane!(builder, Select(ULt(shift, 32), Shl(digit, shift), 0));
    let next_rest = lane!(builder, Select(overshoots, FAdd(left, divisor), left));
    let next_quotient = lane!(builder, Add(quotient, placed_digit));
    builder.repeat(&[next_rest, next_quotient]);

    let results = builder.place(done, &[Width::W64, Width::W32]);
    Division {
        rest: results[0],
        quotient: results[1],
    }
}

/// The exact remainder of a division toward zero, which has the sign of `x`.
pub(crate) fn remainder(builder: &mut Builder, x: Value, y: Value) -> Value {
    let rest = long_division(builder, x, y).rest;
    let rest = resize_float(builder, rest, builder.width(x));
    copy_sign(builder, rest, x)
}

/// The remainder of a division toward minus infinity, which has the sign of `y`.
pub(crate) fn modulo(builder: &mut Builder, x: Value, y: Value) -> Value {
    let rest = remainder(builder, x, y);
    let zero = lane!(builder, And(y, { builder.width(y).sign_bit() }));
    let signs_differ = lane!(builder, SLt(Xor(rest, y), 0));
    let adjusted = lane!(builder, Select(signs_differ, FAdd(rest, y), rest));
    lane!(builder, Select(FEq(rest, 0.0), zero, adjusted))
}

/// The exact remainder of a division to the nearest, and the low seven bits of the quotient with
/// its sign.
pub(super) fn nearest_remainder(builder: &mut Builder, x: Value, y: Value) -> (Value, Value) {
    let Division { rest, quotient } = long_division(builder, x, y);
    let width = builder.width(x);
    let double_y = resize_float(builder, y, Width::W64);
    let to_next_multiple = lane!(builder, FSub(FAbs(double_y), rest));
    let is_odd = lane!(builder, Eq(And(quotient, 1), 1));
    let is_odd_tie = lane!(builder, And(FEq(to_next_multiple, rest), is_odd));
    let rounds_up = lane!(builder, Or(FLt(to_next_multiple, rest), is_odd_tie));

    let rest = lane!(builder, Select(rounds_up, FNeg(to_next_multiple), rest));
    let rest = resize_float(builder, rest, width);
    let rest = lane!(builder, Xor(rest, And(x, { width.sign_bit() })));
    let quotient = lane!(builder, Select(rounds_up, Add(quotient, 1), quotient));
    let quotient = lane!(builder, And(quotient, 0x7f));
    let quotient = lane!(builder, Select(SLt(Xor(x, y), 0), Neg(quotient), quotient));
    (rest, quotient)
}

/// The float after `x` toward `y`. Adding one to a float's bits gives the next greater magnitude.
fn next_after(builder: &mut Builder, x: Value, y: Value) -> Value {
    let grows = lane!(builder, Eq(FLt(x, y), FLt(0.0, x)));
    let neighbour = lane!(builder, Select(grows, Add(x, 1), Sub(x, 1)));
    let sign_of_y = lane!(builder, And(y, { builder.width(y).sign_bit() }));
    let next = lane!(builder, Select(FEq(x, 0.0), Or(sign_of_y, 1), neighbour));
    let unless_nan = lane!(builder, Select(FEq(x, y), y, next));
    lane!(builder, Select(Unordered(x, y), FAdd(x, y), unless_nan))
}

/// A float's fraction, which is below 1, and its floor.
pub(super) fn fract(builder: &mut Builder, x: Value) -> (Value, Value) {
    let width = builder.width(x);
    let floor = lane!(builder, Floor(x));
    let fraction = lane!(builder, FSub(x, floor));
    let just_below_one = width.round(1.0) - 1;
    let fraction = lane!(
        builder,
        Select(FEq(fraction, 1.0), just_below_one, fraction)
    );
    let is_infinite = is_infinite(builder, x);
    let gives_zero = lane!(builder, Or(is_infinite, FEq(x, 0.0)));
    let zero = lane!(builder, And(x, { width.sign_bit() }));
    (builder.select(gives_zero, zero, fraction), floor)
}

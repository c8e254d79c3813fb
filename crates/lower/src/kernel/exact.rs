//! OpenCL.std's functions of floats that are exact, or are a formula that the specification gives.

use std::f64::consts::PI;

use spirula_ir::scalar::{Operation, Width};
use spirula_spec::OpenClOp as Cl;

use super::super::elementary::{frexp, ldexp};
use super::super::glsl::{convert, widened};
use spirula_lanes::Value;
use spirula_lanes::build::Builder;

/// The bits of a quotient that each turn of a long division finds.
const QUOTIENT_BITS: u32 = 48;

pub(crate) fn is_finite(b: &mut Builder, x: Value) -> Value {
    lane!(b, FLt(FAbs(x), { f64::INFINITY }))
}

pub(super) fn copy_sign(b: &mut Builder, magnitude: Value, sign: Value) -> Value {
    lane!(
        b,
        Or(FAbs(magnitude), And(sign, { b.width(sign).sign_bit() }))
    )
}

/// The exponent of a finite float that is not zero.
fn exponent(b: &mut Builder, x: Value) -> Value {
    let x = convert(b, x, b.width(x).max(Width::W32));
    lane!(b, Sub({ frexp(b, x).1 }, 1))
}

/// `|x| mod |y|` as a double, and the low word of the quotient. The first is a NaN if there is none.
fn divide(b: &mut Builder, x: Value, y: Value) -> (Value, Value) {
    let [x, y] = [x, y].map(|it| lane!(b, FAbs({ convert(b, it, Width::W64) })));
    let exists = lane!(b, And({ is_finite(b, x) }, FLt(0.0, y)));
    let first = [lane!(b, Select(exists, x, { f64::NAN })), b.word(0)];
    let done = b.new_label();
    let state = b.start_loop(&first);
    let rest = state[0];
    let quotient = state[1];
    let finished = lane!(b, Not(FLe(y, rest)));
    b.jump_if(finished, done, &state);
    let shift = lane!(
        b,
        SMax(
            Sub(
                Sub({ exponent(b, rest) }, { exponent(b, y) }),
                QUOTIENT_BITS
            ),
            0
        )
    );
    let divisor = ldexp(b, y, shift);
    // The digit may be one too many, but what is left is exact either way.
    let digit = lane!(b, Trunc(FDiv(rest, divisor)));
    let left = lane!(b, Fma(FNeg(digit), divisor, rest));
    let over = lane!(b, FLt(left, 0.0));
    let digit = lane!(b, Select(over, FSub(digit, 1.0), digit));
    let digit = b.compute(Operation::FToU, Width::W64, &[digit]);
    let digit = lane!(
        b,
        Select(
            ULt(shift, 32),
            Shl({ b.resize(digit, Width::W32) }, shift),
            0
        )
    );
    let next = [
        lane!(b, Select(over, FAdd(left, divisor), left)),
        lane!(b, Add(quotient, digit)),
    ];
    b.repeat(&next);
    let results = b.place(done, &[Width::W64, Width::W32]);
    (results[0], results[1])
}

/// The exact remainder of a division toward zero, which has the sign of `x`.
pub(crate) fn remainder(b: &mut Builder, x: Value, y: Value) -> Value {
    let (rest, _) = divide(b, x, y);
    let rest = convert(b, rest, b.width(x));
    copy_sign(b, rest, x)
}

/// The exact remainder of a division to the nearest, and seven bits of the quotient with its sign.
fn nearest_remainder(b: &mut Builder, x: Value, y: Value) -> (Value, Value) {
    let (rest, quotient) = divide(b, x, y);
    let width = b.width(x);
    let short = lane!(b, FSub(FAbs({ convert(b, y, Width::W64) }), rest));
    let up = lane!(
        b,
        Or(
            FLt(short, rest),
            And(FEq(short, rest), Eq(And(quotient, 1), 1))
        )
    );
    let rest = lane!(b, Select(up, FNeg(short), rest));
    let quotient = lane!(b, Select(up, Add(quotient, 1), quotient));
    let rest = convert(b, rest, width);
    let quotient = lane!(b, And(quotient, 0x7f));
    (
        lane!(b, Xor(rest, And(x, { width.sign_bit() }))),
        lane!(b, Select(SLt(Xor(x, y), 0), Neg(quotient), quotient)),
    )
}

fn next_after(b: &mut Builder, x: Value, y: Value) -> Value {
    let grows = lane!(b, Eq(FLt(x, y), FLt(0.0, x)));
    let least = lane!(b, Or(And(y, { b.width(y).sign_bit() }), 1));
    let next = lane!(
        b,
        Select(FEq(x, 0.0), least, Select(grows, Add(x, 1), Sub(x, 1)))
    );
    lane!(
        b,
        Select(Unordered(x, y), FAdd(x, y), Select(FEq(x, y), y, next))
    )
}

/// One component of the result, if `op` is one of these. Operands that it lacks are anything.
pub(super) fn apply(b: &mut Builder, op: Cl, [x, y, z]: [Value; 3]) -> Option<Value> {
    let width = b.width(x);
    Some(match op {
        Cl::copysign => copy_sign(b, x, y),
        Cl::fdim => lane!(b, Select(FLe(x, y), 0.0, FSub(x, y))),
        Cl::fmod => remainder(b, x, y),
        Cl::remainder => nearest_remainder(b, x, y).0,
        Cl::maxmag => lane!(
            b,
            Select(
                FLt(FAbs(y), FAbs(x)),
                x,
                Select(FLt(FAbs(x), FAbs(y)), y, FMax(x, y))
            )
        ),
        Cl::minmag => lane!(
            b,
            Select(
                FLt(FAbs(x), FAbs(y)),
                x,
                Select(FLt(FAbs(y), FAbs(x)), y, FMin(x, y))
            )
        ),
        Cl::nan => lane!(
            b,
            Or(And(x, { width.sign_bit() - 1 }), { width.round(f64::NAN) })
        ),
        Cl::nextafter => next_after(b, x, y),
        Cl::ldexp => widened(b, [x], |b, [x]| ldexp(b, x, y)),
        Cl::ilogb => {
            let exponent = lane!(
                b,
                Select({ is_finite(b, x) }, { exponent(b, x) }, { i32::MAX })
            );
            lane!(b, Select(FEq(x, 0.0), { i32::MIN }, exponent))
        }
        Cl::logb => {
            let exponent = exponent(b, x);
            let exponent = b.compute(Operation::SToF, width, &[exponent]);
            lane!(
                b,
                Select(
                    FEq(x, 0.0),
                    { f64::NEG_INFINITY },
                    Select({ is_finite(b, x) }, exponent, FAbs(x))
                )
            )
        }
        Cl::round => {
            let whole = lane!(b, Trunc(FAbs(x)));
            let rounded = lane!(
                b,
                Select(FLe(0.5, FSub(FAbs(x), whole)), FAdd(whole, 1.0), whole)
            );
            copy_sign(b, rounded, x)
        }
        Cl::rsqrt | Cl::half_rsqrt | Cl::native_rsqrt => {
            widened(b, [x], |b, [x]| lane!(b, FDiv(1.0, Sqrt(x))))
        }
        Cl::half_recip | Cl::native_recip => lane!(b, FDiv(1.0, x)),
        Cl::degrees => widened(b, [x], |b, [x]| lane!(b, FMul(x, { 180.0 / PI }))),
        Cl::radians => widened(b, [x], |b, [x]| lane!(b, FMul(x, { PI / 180.0 }))),
        Cl::mix => lane!(b, Fma(FSub(y, x), z, x)),
        Cl::step => lane!(b, Select(FLt(y, x), { b.constant(width, 0) }, 1.0)),
        Cl::sign => lane!(
            b,
            Select(
                FLt(0.0, x),
                1.0,
                Select(FLt(x, 0.0), { -1.0 }, Select(FEq(x, 0.0), x, 0.0))
            )
        ),
        Cl::smoothstep => {
            let t = lane!(b, FMin(FMax(FDiv(FSub(z, x), FSub(y, x)), 0.0), 1.0));
            lane!(b, FMul(FMul(t, t), FSub(3.0, FMul(2.0, t))))
        }
        _ => return None,
    })
}

/// The same for a function that also stores a second result through its last operand.
pub(super) fn apply_twice(
    b: &mut Builder,
    op: Cl,
    [x, y, _]: [Value; 3],
) -> Option<(Value, Value)> {
    let width = b.width(x);
    let infinite = |b: &mut Builder| lane!(b, FEq(FAbs(x), { f64::INFINITY }));
    Some(match op {
        Cl::remquo => nearest_remainder(b, x, y),
        Cl::frexp => {
            let wide = convert(b, x, width.max(Width::W32));
            let (fraction, exponent) = frexp(b, wide);
            (convert(b, fraction, width), exponent)
        }
        Cl::modf => {
            let fraction = lane!(b, Select({ infinite(b) }, 0.0, FSub(x, Trunc(x))));
            (copy_sign(b, fraction, x), lane!(b, Trunc(x)))
        }
        Cl::fract => {
            let fraction = lane!(b, FSub(x, Floor(x)));
            let zero = lane!(b, And(x, { width.sign_bit() }));
            let fraction = lane!(
                b,
                Select(FEq(fraction, 1.0), { width.round(1.0) - 1 }, fraction)
            );
            (
                lane!(b, Select(Or({ infinite(b) }, FEq(x, 0.0)), zero, fraction)),
                lane!(b, Floor(x)),
            )
        }
        _ => return None,
    })
}

//! OpenCL.std's functions of floats that are exact, or are a formula that the specification gives.

use std::f64::consts::PI;

use spirula_ir::scalar::{Operation, Width};
use spirula_spec::OpenClOp as Cl;

use super::super::elementary::{frexp, ldexp};
use super::super::glsl::{convert, widened};
use spirula_lanes::build::Builder;
use spirula_lanes::{Value, lane};

/// The bits of a quotient that each turn of a long division finds.
const QUOTIENT_BITS: u32 = 48;

pub(crate) fn is_finite(builder: &mut Builder, x: Value) -> Value {
    lane!(builder, FLt(FAbs(x), { f64::INFINITY }))
}

pub(super) fn copy_sign(builder: &mut Builder, magnitude: Value, sign: Value) -> Value {
    lane!(
        builder,
        Or(
            FAbs(magnitude),
            And(sign, { builder.width(sign).sign_bit() })
        )
    )
}

/// The exponent of a finite float that is not zero.
fn exponent(builder: &mut Builder, x: Value) -> Value {
    let x = convert(builder, x, builder.width(x).max(Width::W32));
    lane!(builder, Sub({ frexp(builder, x).1 }, 1))
}

/// `|x| mod |y|` as a double, and the low word of the quotient. The first is a NaN if there is none.
fn divide(builder: &mut Builder, x: Value, y: Value) -> (Value, Value) {
    let [x, y] = [x, y].map(|it| lane!(builder, FAbs({ convert(builder, it, Width::W64) })));
    let exists = lane!(builder, And({ is_finite(builder, x) }, FLt(0.0, y)));
    let first = [
        lane!(builder, Select(exists, x, { f64::NAN })),
        builder.word(0),
    ];
    let done = builder.new_label();
    let state = builder.start_loop(&first);
    let rest = state[0];
    let quotient = state[1];
    let finished = lane!(builder, Not(FLe(y, rest)));
    builder.jump_if(finished, done, &state);
    let shift = lane!(
        builder,
        SMax(
            Sub(
                Sub({ exponent(builder, rest) }, { exponent(builder, y) }),
                QUOTIENT_BITS
            ),
            0
        )
    );
    let divisor = ldexp(builder, y, shift);
    // The digit may be one too many, but what is left is exact either way.
    let digit = lane!(builder, Trunc(FDiv(rest, divisor)));
    let left = lane!(builder, Fma(FNeg(digit), divisor, rest));
    let over = lane!(builder, FLt(left, 0.0));
    let digit = lane!(builder, Select(over, FSub(digit, 1.0), digit));
    let digit = builder.compute(Operation::FToU, Width::W64, &[digit]);
    let digit = lane!(
        builder,
        Select(
            ULt(shift, 32),
            Shl({ builder.resize(digit, Width::W32) }, shift),
            0
        )
    );
    let next = [
        lane!(builder, Select(over, FAdd(left, divisor), left)),
        lane!(builder, Add(quotient, digit)),
    ];
    builder.repeat(&next);
    let results = builder.place(done, &[Width::W64, Width::W32]);
    (results[0], results[1])
}

/// The exact remainder of a division toward zero, which has the sign of `x`.
pub(crate) fn remainder(builder: &mut Builder, x: Value, y: Value) -> Value {
    let (rest, _) = divide(builder, x, y);
    let rest = convert(builder, rest, builder.width(x));
    copy_sign(builder, rest, x)
}

/// The exact remainder of a division to the nearest, and seven bits of the quotient with its sign.
fn nearest_remainder(builder: &mut Builder, x: Value, y: Value) -> (Value, Value) {
    let (rest, quotient) = divide(builder, x, y);
    let width = builder.width(x);
    let short = lane!(
        builder,
        FSub(FAbs({ convert(builder, y, Width::W64) }), rest)
    );
    let up = lane!(
        builder,
        Or(
            FLt(short, rest),
            And(FEq(short, rest), Eq(And(quotient, 1), 1))
        )
    );
    let rest = lane!(builder, Select(up, FNeg(short), rest));
    let quotient = lane!(builder, Select(up, Add(quotient, 1), quotient));
    let rest = convert(builder, rest, width);
    let quotient = lane!(builder, And(quotient, 0x7f));
    (
        lane!(builder, Xor(rest, And(x, { width.sign_bit() }))),
        lane!(builder, Select(SLt(Xor(x, y), 0), Neg(quotient), quotient)),
    )
}

fn next_after(builder: &mut Builder, x: Value, y: Value) -> Value {
    let grows = lane!(builder, Eq(FLt(x, y), FLt(0.0, x)));
    let least = lane!(builder, Or(And(y, { builder.width(y).sign_bit() }), 1));
    let next = lane!(
        builder,
        Select(FEq(x, 0.0), least, Select(grows, Add(x, 1), Sub(x, 1)))
    );
    lane!(
        builder,
        Select(Unordered(x, y), FAdd(x, y), Select(FEq(x, y), y, next))
    )
}

/// One component of the result, if `op` is one of these. Operands that it lacks are anything.
pub(super) fn apply(builder: &mut Builder, op: Cl, [x, y, z]: [Value; 3]) -> Option<Value> {
    let width = builder.width(x);
    Some(match op {
        Cl::copysign => copy_sign(builder, x, y),
        Cl::fdim => lane!(builder, Select(FLe(x, y), 0.0, FSub(x, y))),
        Cl::fmod => remainder(builder, x, y),
        Cl::remainder => nearest_remainder(builder, x, y).0,
        Cl::maxmag => lane!(
            builder,
            Select(
                FLt(FAbs(y), FAbs(x)),
                x,
                Select(FLt(FAbs(x), FAbs(y)), y, FMax(x, y))
            )
        ),
        Cl::minmag => lane!(
            builder,
            Select(
                FLt(FAbs(x), FAbs(y)),
                x,
                Select(FLt(FAbs(y), FAbs(x)), y, FMin(x, y))
            )
        ),
        Cl::nan => lane!(
            builder,
            Or(And(x, { width.sign_bit() - 1 }), { width.round(f64::NAN) })
        ),
        Cl::nextafter => next_after(builder, x, y),
        Cl::ldexp => widened(builder, [x], |builder, [x]| ldexp(builder, x, y)),
        Cl::ilogb => {
            let exponent = lane!(
                builder,
                Select({ is_finite(builder, x) }, { exponent(builder, x) }, {
                    i32::MAX
                })
            );
            lane!(builder, Select(FEq(x, 0.0), { i32::MIN }, exponent))
        }
        Cl::logb => {
            let exponent = exponent(builder, x);
            let exponent = builder.compute(Operation::SToF, width, &[exponent]);
            lane!(
                builder,
                Select(
                    FEq(x, 0.0),
                    { f64::NEG_INFINITY },
                    Select({ is_finite(builder, x) }, exponent, FAbs(x))
                )
            )
        }
        Cl::round => {
            let whole = lane!(builder, Trunc(FAbs(x)));
            let rounded = lane!(
                builder,
                Select(FLe(0.5, FSub(FAbs(x), whole)), FAdd(whole, 1.0), whole)
            );
            copy_sign(builder, rounded, x)
        }
        Cl::rsqrt | Cl::half_rsqrt | Cl::native_rsqrt => widened(builder, [x], |builder, [x]| {
            lane!(builder, FDiv(1.0, Sqrt(x)))
        }),
        Cl::half_recip | Cl::native_recip => lane!(builder, FDiv(1.0, x)),
        Cl::degrees => widened(builder, [x], |builder, [x]| {
            lane!(builder, FMul(x, { 180.0 / PI }))
        }),
        Cl::radians => widened(builder, [x], |builder, [x]| {
            lane!(builder, FMul(x, { PI / 180.0 }))
        }),
        Cl::mix => lane!(builder, Fma(FSub(y, x), z, x)),
        Cl::step => lane!(
            builder,
            Select(FLt(y, x), { builder.constant(width, 0) }, 1.0)
        ),
        Cl::sign => lane!(
            builder,
            Select(
                FLt(0.0, x),
                1.0,
                Select(FLt(x, 0.0), { -1.0 }, Select(FEq(x, 0.0), x, 0.0))
            )
        ),
        Cl::smoothstep => {
            let t = lane!(builder, FMin(FMax(FDiv(FSub(z, x), FSub(y, x)), 0.0), 1.0));
            lane!(builder, FMul(FMul(t, t), FSub(3.0, FMul(2.0, t))))
        }
        _ => return None,
    })
}

/// The same for a function that also stores a second result through its last operand.
pub(super) fn apply_twice(
    builder: &mut Builder,
    op: Cl,
    [x, y, _]: [Value; 3],
) -> Option<(Value, Value)> {
    let width = builder.width(x);
    let infinite = |builder: &mut Builder| lane!(builder, FEq(FAbs(x), { f64::INFINITY }));
    Some(match op {
        Cl::remquo => nearest_remainder(builder, x, y),
        Cl::frexp => {
            let wide = convert(builder, x, width.max(Width::W32));
            let (fraction, exponent) = frexp(builder, wide);
            (convert(builder, fraction, width), exponent)
        }
        Cl::modf => {
            let fraction = lane!(
                builder,
                Select({ infinite(builder) }, 0.0, FSub(x, Trunc(x)))
            );
            (copy_sign(builder, fraction, x), lane!(builder, Trunc(x)))
        }
        Cl::fract => {
            let fraction = lane!(builder, FSub(x, Floor(x)));
            let zero = lane!(builder, And(x, { width.sign_bit() }));
            let fraction = lane!(
                builder,
                Select(FEq(fraction, 1.0), { width.round(1.0) - 1 }, fraction)
            );
            (
                lane!(
                    builder,
                    Select(Or({ infinite(builder) }, FEq(x, 0.0)), zero, fraction)
                ),
                lane!(builder, Floor(x)),
            )
        }
        _ => return None,
    })
}

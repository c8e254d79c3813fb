//! The elementary functions within OpenCL's precision, for any argument.
//!
//! All work in doubles. Each reduces its argument to a small interval and sums a Taylor series
//! there. For a result that is a double too, the steps that would lose bits use double-double
//! arithmetic. For a narrower result they do not, and the series are shorter.

mod exponential;
mod hyperbolic;
mod length;
mod math;
mod special;
mod trigonometry;

use spirula_ir::scalar::{Operation, Width};
use spirula_lanes::build::Builder;
use spirula_lanes::{Value, lane};
use spirula_spec::OpenClOp as Cl;

use self::exponential::{LOG_OF_2, LOG_OF_10, ONE, TO_BASE_2, TO_BASE_10};
pub(super) use self::math::Math;
use self::trigonometry::AngleUnit;
use crate::common::resize_float;

/// One component of the result, whose width is `to`, if `op` is one of these functions.
pub(super) fn apply(builder: &mut Builder, op: Cl, to: Width, x: Value, y: Value) -> Option<Value> {
    let y_to_double = match op {
        Cl::pown | Cl::rootn => Operation::SToF,
        _ => Operation::FResize,
    };
    let x = resize_float(builder, x, Width::W64);
    let y = builder.compute(y_to_double, Width::W64, &[y]);
    let result = of_doubles(&mut Math::new(builder, to), op, x, y)?;
    Some(resize_float(builder, result, to))
}

/// The two results of `sincos`.
pub(super) fn sin_and_cos(builder: &mut Builder, to: Width, x: Value) -> (Value, Value) {
    let x = resize_float(builder, x, Width::W64);
    let results = Math::new(builder, to).sin_cos(x);
    results
        .map(|result| resize_float(builder, result, to))
        .into()
}

/// The two results of `lgamma_r`.
pub(super) fn lgamma_and_sign(builder: &mut Builder, to: Width, x: Value) -> (Value, Value) {
    let x = resize_float(builder, x, Width::W64);
    let [logarithm, sign] = Math::new(builder, to).lgamma(x);
    (resize_float(builder, logarithm, to), sign)
}

fn of_doubles(math: &mut Math<'_>, op: Cl, x: Value, y: Value) -> Option<Value> {
    let unit = match op {
        Cl::asinpi | Cl::acospi | Cl::atanpi | Cl::atan2pi => AngleUnit::HalfTurns,
        _ => AngleUnit::Radians,
    };
    let power_of = |math: &mut Math<'_>, logarithm_of_base| {
        let logarithm = math.constant_pair(logarithm_of_base);
        math.power(logarithm, x)
    };
    Some(match op {
        Cl::exp | Cl::half_exp | Cl::native_exp => power_of(math, ONE),
        Cl::exp2 | Cl::half_exp2 | Cl::native_exp2 => power_of(math, LOG_OF_2),
        Cl::exp10 | Cl::half_exp10 | Cl::native_exp10 => power_of(math, LOG_OF_10),
        Cl::expm1 => math.expm1(x),
        Cl::log | Cl::half_log | Cl::native_log => math.log(x, ONE),
        Cl::log2 | Cl::half_log2 | Cl::native_log2 => math.log(x, TO_BASE_2),
        Cl::log10 | Cl::half_log10 | Cl::native_log10 => math.log(x, TO_BASE_10),
        Cl::log1p => math.log1p(x),
        Cl::pow | Cl::pown => math.pow(x, y),
        Cl::powr | Cl::half_powr | Cl::native_powr => {
            let logarithm = math.logarithm(x);
            math.power(logarithm, y)
        }
        Cl::rootn => math.root(x, y),
        Cl::cbrt => {
            let three = math.number(3.0);
            math.root(x, three)
        }
        Cl::hypot => math.hypot(x, y),
        Cl::sin | Cl::half_sin | Cl::native_sin => math.sin_cos(x)[0],
        Cl::cos | Cl::half_cos | Cl::native_cos => math.sin_cos(x)[1],
        Cl::sinpi => math.sin_cos_pi(x)[0],
        Cl::cospi => math.sin_cos_pi(x)[1],
        Cl::tan | Cl::half_tan | Cl::native_tan => {
            let [sine, cosine] = math.sin_cos(x);
            lane!(math, FDiv(sine, cosine))
        }
        Cl::tanpi => {
            let [sine, cosine] = math.sin_cos_pi(x);
            lane!(math, FDiv(sine, cosine))
        }
        Cl::atan | Cl::atanpi => {
            let one = math.number(1.0);
            math.atan2(x, one, unit)
        }
        Cl::atan2 | Cl::atan2pi => math.atan2(x, y, unit),
        Cl::asin | Cl::asinpi => {
            let cosine = math.other_leg(x);
            math.atan2(x, cosine, unit)
        }
        Cl::acos | Cl::acospi => {
            let sine = math.other_leg(x);
            math.atan2(sine, x, unit)
        }
        Cl::sinh => math.sinh(x),
        Cl::cosh => math.cosh(x),
        Cl::tanh => math.tanh(x),
        Cl::asinh => math.asinh(x),
        Cl::acosh => math.acosh(x),
        Cl::atanh => math.atanh(x),
        Cl::erf => math.erf(x),
        Cl::erfc => math.erfc(x),
        Cl::tgamma => math.tgamma(x),
        Cl::lgamma => math.lgamma(x)[0],
        _ => return None,
    })
}

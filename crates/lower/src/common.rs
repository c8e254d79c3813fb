//! Small functions of floats that the core, GLSL.std.450 and OpenCL.std have in common.

use spirula_ir::ScalarKind;
use spirula_ir::scalar::{Operation, Width};
use spirula_lanes::build::Builder;
use spirula_lanes::{Value, lane};

use crate::{Lowering, elementary};

pub(crate) fn is_finite(builder: &mut Builder, x: Value) -> Value {
    lane!(builder, FLt(FAbs(x), { f64::INFINITY }))
}

pub(crate) fn is_infinite(builder: &mut Builder, x: Value) -> Value {
    lane!(builder, FEq(FAbs(x), { f64::INFINITY }))
}

/// The nearest float of another width.
pub(crate) fn resize_float(builder: &mut Builder, x: Value, to: Width) -> Value {
    builder.compute(Operation::FResize, to, &[x])
}

/// Applies a function in at least single precision, and rounds its result to the operands' width.
pub(crate) fn widened<const N: usize>(
    builder: &mut Builder,
    args: [Value; N],
    function: impl FnOnce(&mut Builder, [Value; N]) -> Value,
) -> Value {
    let width = builder.width(args[0]);
    let args = args.map(|arg| resize_float(builder, arg, width.max(Width::W32)));
    let result = function(builder, args);
    resize_float(builder, result, width)
}

/// The magnitude of one float with the sign of another.
pub(crate) fn copy_sign(builder: &mut Builder, magnitude: Value, sign: Value) -> Value {
    let sign_bit = builder.width(sign).sign_bit();
    lane!(builder, Or(FAbs(magnitude), And(sign, sign_bit)))
}

/// A float's fraction and its whole part, both with its sign.
pub(crate) fn modf(builder: &mut Builder, x: Value) -> (Value, Value) {
    let whole = lane!(builder, Trunc(x));
    let is_infinite = is_infinite(builder, x);
    let fraction = lane!(builder, Select(is_infinite, 0.0, FSub(x, whole)));
    (copy_sign(builder, fraction, x), whole)
}

/// [`elementary::frexp`] for a float of any width.
pub(crate) fn frexp(builder: &mut Builder, x: Value) -> (Value, Value) {
    let width = builder.width(x);
    let wide = resize_float(builder, x, width.max(Width::W32));
    let (fraction, exponent) = elementary::frexp(builder, wide);
    (resize_float(builder, fraction, width), exponent)
}

pub(crate) fn inverse_sqrt(builder: &mut Builder, x: Value) -> Value {
    widened(builder, [x], |builder, [x]| {
        lane!(builder, FDiv(1.0, Sqrt(x)))
    })
}

/// 0 below the edge, and 1 from there up.
pub(crate) fn step(builder: &mut Builder, edge: Value, x: Value) -> Value {
    let zero = builder.constant(builder.width(x), 0);
    lane!(builder, Select(FLt(x, edge), zero, 1.0))
}

impl Lowering<'_> {
    /// `x` kept between two bounds. All three are numbers of this kind.
    pub(crate) fn clamp(&mut self, kind: ScalarKind, x: Value, low: Value, high: Value) -> Value {
        use Operation::*;
        let [max, min, less] = match kind {
            ScalarKind::Float => [FMax, FMin, FLt],
            ScalarKind::Signed => [SMax, SMin, SLt],
            _ => [UMax, UMin, ULt],
        };
        let raised = self.builder.apply(max, &[x, low]);
        let clamped = self.builder.apply(min, &[raised, high]);
        self.undefined_if(clamped, "the minimum is above the maximum", |builder| {
            builder.apply(less, &[high, low])
        })
    }

    /// Hermite interpolation from 0 at one edge to 1 at the other.
    pub(crate) fn smooth_step(&mut self, low: Value, high: Value, x: Value) -> Value {
        let builder = &mut self.builder;
        let t = lane!(builder, FDiv(FSub(x, low), FSub(high, low)));
        let t = lane!(builder, FMin(FMax(t, 0.0), 1.0));
        let result = lane!(builder, FMul(FMul(t, t), FSub(3.0, FMul(2.0, t))));
        self.undefined_if(
            result,
            "the first edge is not below the second",
            |builder| lane!(builder, FLe(high, low)),
        )
    }
}

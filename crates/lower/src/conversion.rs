//! Conversions of numbers, in each direction of rounding and with saturation.

use spirula_ir::scalar::{Operation, Width};
use spirula_spec::{Decoration, FPRoundingMode, Op};

use super::Lowering;
use spirula_lanes::build::Builder;
use spirula_lanes::{Value, lane};

/// An integer as a float.
pub(super) fn from_integer(
    builder: &mut Builder,
    x: Value,
    signed: bool,
    to: Width,
    mode: Option<FPRoundingMode>,
) -> Value {
    let nearest = builder.compute(
        if signed {
            Operation::SToF
        } else {
            Operation::UToF
        },
        to,
        &[x],
    );
    let from = builder.width(x);
    let Some(mode) = mode.filter(|&mode| mode != FPRoundingMode::RTE) else {
        return nearest;
    };
    let exact = if signed { lane!(builder, Abs(x)) } else { x };
    let rounded = lane!(builder, FAbs(nearest));
    let back = builder.compute(Operation::FToU, from, &[rounded]);
    let beyond = f64::from(from.bits()).exp2();
    let change = spirula_lanes::build::MagnitudeChange {
        grew: lane!(builder, Or(ULt(exact, back), FLe(beyond, rounded))),
        shrank: lane!(builder, ULt(back, exact)),
    };
    builder.directed(nearest, change, mode)
}

/// An integer at another width, or the nearest that fits. `signed` is of the operand and of the result.
pub(super) fn saturated(builder: &mut Builder, x: Value, signed: [bool; 2], to: Width) -> Value {
    let from = builder.width(x);
    let greatest = |width: Width, signed: bool| width.mask() >> u32::from(signed);
    let most = greatest(from, signed[0]).min(greatest(to, signed[1]));
    let clamped = match signed {
        [false, _] => lane!(builder, UMin(x, most)),
        [true, false] => lane!(builder, SMin(SMax(x, 0), most)),
        [true, true] => lane!(builder, SMin(SMax(x, { !most }), most)),
    };
    builder.compute(
        if signed[0] {
            Operation::SResize
        } else {
            Operation::UResize
        },
        to,
        &[clamped],
    )
}

impl Lowering<'_> {
    /// The direction that the current instruction says to round in.
    pub(super) fn rounding(&self) -> Option<FPRoundingMode> {
        self.module
            .decoration_value(self.current().result()?, Decoration::FPRoundingMode)
            .map(FPRoundingMode)
    }

    /// One component of a conversion, if `op` is one.
    pub(super) fn conversion(&mut self, op: Op, x: Value, to: Width) -> Option<Value> {
        let saturates = |this: &Self| {
            this.current().result().is_some_and(|id| {
                this.module
                    .has_decoration(id, Decoration::SaturatedConversion)
            })
        };
        let mode = self.rounding();
        let saturates = saturates(self);
        let builder = &mut self.builder;
        let to_float = mode.or(self
            .controls
            .toward_zero
            .has(to)
            .then_some(FPRoundingMode::RTZ));
        Some(match op {
            Op::FConvert => builder.narrowed(x, to, to_float),
            Op::ConvertUToF | Op::ConvertSToF => {
                from_integer(builder, x, op == Op::ConvertSToF, to, to_float)
            }
            Op::SatConvertSToU => saturated(builder, x, [true, false], to),
            Op::SatConvertUToS => saturated(builder, x, [false, true], to),
            Op::UConvert | Op::SConvert if saturates => {
                saturated(builder, x, [op == Op::SConvert; 2], to)
            }
            Op::ConvertFToU | Op::ConvertFToS => {
                let signed = op == Op::ConvertFToS;
                let range = f64::from(to.bits()).exp2();
                let x = match mode {
                    Some(FPRoundingMode::RTE) => lane!(builder, Round(x)),
                    Some(FPRoundingMode::RTP) => lane!(builder, Ceil(x)),
                    Some(FPRoundingMode::RTN) => lane!(builder, Floor(x)),
                    _ => x,
                };
                let result = builder.compute(
                    if signed {
                        Operation::FToS
                    } else {
                        Operation::FToU
                    },
                    to,
                    &[x],
                );
                let (low, high) = if signed {
                    (-range / 2.0, range / 2.0)
                } else {
                    (0.0, range)
                };
                let outside = |builder: &mut Builder| {
                    let whole = lane!(builder, Trunc(x));
                    lane!(
                        builder,
                        Not(And(
                            And(FLe(low, whole), FLt(whole, high)),
                            FLt({ f64::NEG_INFINITY }, x)
                        ))
                    )
                };
                if saturates {
                    result
                } else {
                    self.undefined_if(result, "the integer type cannot hold the value", outside)
                }
            }
            _ => return None,
        })
    }
}

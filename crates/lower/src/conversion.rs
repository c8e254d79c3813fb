//! Conversions of numbers, in each direction of rounding and with saturation.
//!
//! The lane operations round to the nearest when they make a float, and toward zero, saturating,
//! when they make an integer. Other modes are code around those.

use spirula_ir::scalar::{Operation, Width};
use spirula_lanes::build::{Builder, MagnitudeChange};
use spirula_lanes::{Value, lane};
use spirula_spec::{Decoration, FPRoundingMode, Op};

use crate::Lowering;
use crate::integer::Signedness::{self, Signed, Unsigned};

/// An integer as a float, rounded by `mode` or else to the nearest.
pub(crate) fn integer_to_float(
    builder: &mut Builder,
    x: Value,
    signedness: Signedness,
    to: Width,
    mode: Option<FPRoundingMode>,
) -> Value {
    let nearest = builder.compute(signedness.int_to_float(), to, &[x]);
    let Some(mode) = mode.filter(|&mode| mode != FPRoundingMode::RTE) else {
        return nearest;
    };
    let from = builder.width(x);
    let exact = match signedness {
        Signed => lane!(builder, Abs(x)),
        Unsigned => x,
    };
    let rounded = lane!(builder, FAbs(nearest));
    let back = builder.compute(Operation::FToU, from, &[rounded]);
    // A magnitude that was rounded up to this saturates on the way back, and may seem unchanged.
    let beyond_range = f64::from(from.bits()).exp2();
    let change = MagnitudeChange {
        grew: lane!(builder, Or(ULt(exact, back), FLe(beyond_range, rounded))),
        shrank: lane!(builder, ULt(back, exact)),
    };
    builder.directed(nearest, change, mode)
}

/// An integer at the width `to`, or the nearest that fits there.
fn saturated(
    builder: &mut Builder,
    x: Value,
    source: Signedness,
    target: Signedness,
    to: Width,
) -> Value {
    let greatest = source.greatest(builder.width(x)).min(target.greatest(to));
    let clamped = match (source, target) {
        (Unsigned, _) => lane!(builder, UMin(x, greatest)),
        (Signed, Unsigned) => lane!(builder, SMin(SMax(x, 0), greatest)),
        (Signed, Signed) => lane!(builder, SMin(SMax(x, { !greatest }), greatest)),
    };
    builder.compute(source.resize(), to, &[clamped])
}

impl Lowering<'_> {
    /// The direction that the current instruction says to round in.
    pub(crate) fn rounding_mode(&self) -> Option<FPRoundingMode> {
        let result = self.current().result()?;
        let mode = self
            .module
            .decoration_value(result, Decoration::FPRoundingMode)?;
        Some(FPRoundingMode(mode))
    }

    fn saturates(&self) -> bool {
        let result = self.current().result();
        result.is_some_and(|id| {
            self.module
                .has_decoration(id, Decoration::SaturatedConversion)
        })
    }

    /// One component of a conversion, unless `op` is none or is just one scalar operation.
    pub(crate) fn conversion(&mut self, op: Op, x: Value, to: Width) -> Option<Value> {
        let truncates = self.float_controls.toward_zero.has(to);
        let mode = self
            .rounding_mode()
            .or(truncates.then_some(FPRoundingMode::RTZ));
        let saturates = self.saturates();
        let builder = &mut self.builder;
        Some(match op {
            Op::FConvert => builder.narrowed(x, to, mode),
            Op::ConvertUToF => integer_to_float(builder, x, Unsigned, to, mode),
            Op::ConvertSToF => integer_to_float(builder, x, Signed, to, mode),
            Op::SatConvertSToU => saturated(builder, x, Signed, Unsigned, to),
            Op::SatConvertUToS => saturated(builder, x, Unsigned, Signed, to),
            Op::UConvert if saturates => saturated(builder, x, Unsigned, Unsigned, to),
            Op::SConvert if saturates => saturated(builder, x, Signed, Signed, to),
            Op::ConvertFToU => self.float_to_integer(x, Unsigned, to),
            Op::ConvertFToS => self.float_to_integer(x, Signed, to),
            _ => return None,
        })
    }

    fn float_to_integer(&mut self, x: Value, signedness: Signedness, to: Width) -> Value {
        let x = match self.rounding_mode() {
            Some(FPRoundingMode::RTE) => lane!(self.builder, Round(x)),
            Some(FPRoundingMode::RTP) => lane!(self.builder, Ceil(x)),
            Some(FPRoundingMode::RTN) => lane!(self.builder, Floor(x)),
            _ => x,
        };
        let result = self.builder.compute(signedness.float_to_int(), to, &[x]);
        if self.saturates() {
            return result;
        }
        let count = f64::from(to.bits()).exp2();
        let range = match signedness {
            Signed => -count / 2.0..count / 2.0,
            Unsigned => 0.0..count,
        };
        self.undefined_if(
            result,
            "the integer type cannot hold the value",
            |builder| {
                let whole = lane!(builder, Trunc(x));
                let is_from_start = lane!(builder, FLe({ range.start }, whole));
                let is_in_range = lane!(builder, And(is_from_start, FLt(whole, { range.end })));
                // In half precision the start of the range may itself round to minus infinity.
                lane!(
                    builder,
                    Not(And(is_in_range, FLt({ f64::NEG_INFINITY }, x)))
                )
            },
        )
    }
}

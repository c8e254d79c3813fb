//! Rounding modes other than to the nearest.
//!
//! The engines only round to the nearest. A directed rounding is a correction to that result: it
//! finds which way the result went, and if that was the wrong way, steps to the neighbouring float
//! by adding or subtracting one from its bits.

use spirula_ir::scalar::{Operation, Width};
use spirula_spec::FPRoundingMode;

use super::Builder;
use crate::{Value, lane};

/// A set of widths of floats.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Widths(u8);

impl Widths {
    /// Whether it holds none.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Whether it holds a width.
    pub fn has(self, width: Width) -> bool {
        self.0 >> width as u8 & 1 != 0
    }
}

impl FromIterator<Width> for Widths {
    fn from_iter<I: IntoIterator<Item = Width>>(widths: I) -> Self {
        let bits = widths.into_iter().map(|width| 1 << width as u8);
        Self(bits.fold(0, |all, bit| all | bit))
    }
}

/// How rounding to the nearest changed a number's magnitude, as two booleans.
#[derive(Clone, Copy, Debug)]
pub struct MagnitudeChange {
    /// It went away from zero.
    pub grew: Value,
    /// It went toward zero.
    pub shrank: Value,
}

impl Builder {
    /// Corrects a float that was rounded to the nearest into one that is rounded by `mode`.
    pub fn directed(
        &mut self,
        nearest: Value,
        change: MagnitudeChange,
        mode: FPRoundingMode,
    ) -> Value {
        let MagnitudeChange { grew, shrank } = change;
        // Whether the mode rounds this number away from zero.
        let outward = match mode {
            FPRoundingMode::RTP => lane!(self, SLe(0, nearest)),
            FPRoundingMode::RTN => lane!(self, SLt(nearest, 0)),
            _ => self.boolean(false),
        };
        let inward = lane!(
            self,
            Select(And(grew, Not(outward)), Sub(nearest, 1), nearest)
        );
        lane!(self, Select(And(shrank, outward), Add(nearest, 1), inward))
    }

    /// A float at another width, rounded by `mode` or else to the nearest.
    pub fn narrowed(&mut self, x: Value, to: Width, mode: Option<FPRoundingMode>) -> Value {
        let nearest = self.compute(Operation::FResize, to, &[x]);
        let from = self.width(x);
        let Some(mode) = mode.filter(|&mode| mode != FPRoundingMode::RTE && to < from) else {
            return nearest;
        };
        let back = self.compute(Operation::FResize, from, &[nearest]);
        let change = MagnitudeChange {
            grew: lane!(self, FLt(FAbs(x), FAbs(back))),
            shrank: lane!(self, FLt(FAbs(back), FAbs(x))),
        };
        self.directed(nearest, change, mode)
    }

    /// An operation's result rounded toward zero, if [`Self::toward_zero`] asks for that, and the
    /// operation is one that Vulkan requires to be correctly rounded.
    pub(super) fn rounded_toward_zero(
        &mut self,
        operation: Operation,
        to: Width,
        args: &[Value],
    ) -> Option<Value> {
        use Operation::*;
        if !self.toward_zero.has(to) || !matches!(operation, FAdd | FSub | FMul | Fma | FResize) {
            return None;
        }
        let widths = std::mem::take(&mut self.toward_zero);
        // The work is done in doubles, in which narrower floats have exact products. Rounding
        // toward zero twice gives the same as doing it once.
        let [x, y, z] =
            [0, 1, 2].map(|n| self.compute(FResize, Width::W64, &[args[n.min(args.len() - 1)]]));
        let product = |builder: &mut Self| {
            if to == Width::W64 {
                builder.product_toward_zero(x, y)
            } else {
                lane!(builder, FMul(x, y))
            }
        };
        let wide = match operation {
            FResize => args[0],
            FMul => product(self),
            _ => {
                let terms = match operation {
                    FAdd => [x, y],
                    FSub => [x, lane!(self, FNeg(y))],
                    _ => [product(self), z],
                };
                self.sum_toward_zero(terms)
            }
        };
        let result = self.narrowed(wide, to, Some(FPRoundingMode::RTZ));
        self.toward_zero = widths;
        Some(result)
    }

    fn sum_toward_zero(&mut self, [x, y]: [Value; 2]) -> Value {
        let sum = lane!(self, FAdd(x, y));
        let swaps = lane!(self, FLt(FAbs(x), FAbs(y)));
        let larger = lane!(self, Select(swaps, y, x));
        let smaller = lane!(self, Select(swaps, x, y));
        // Dekker's fast two-sum gives the rounding error exactly.
        let error = lane!(self, FSub(smaller, FSub(sum, larger)));
        let grew = lane!(self, And(FNe(error, 0.0), SLt(Xor(error, sum), 0)));
        lane!(self, Select(grew, Sub(sum, 1), sum))
    }

    fn product_toward_zero(&mut self, x: Value, y: Value) -> Value {
        let product = lane!(self, FMul(x, y));
        let one = self.float(Width::W64, 1.0);
        // A fused multiply-add gives the rounding error. That of a tiny product would underflow, so
        // such a product is scaled up first.
        let scale = lane!(
            self,
            Select(
                FLt(FAbs(product), { 2f64.powi(-900) }),
                { 2f64.powi(600) },
                one
            )
        );
        let less = lane!(self, FMin(FAbs(x), FAbs(y)));
        let more = lane!(self, FMax(FAbs(x), FAbs(y)));
        let error = lane!(
            self,
            Fma(FMul(less, scale), more, FNeg(FMul(FAbs(product), scale)))
        );
        lane!(self, Select(FLt(error, 0.0), Sub(product, 1), product))
    }
}

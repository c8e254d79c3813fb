//! Roundings other than to the nearest, as corrections to the one that every operation has.

use spirula_ir::scalar::{Operation, Width};
use spirula_spec::FPRoundingMode;

use super::Builder;
use crate::{Value, lane};

/// Some widths of floats.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Widths(u8);

impl Widths {
    pub fn has(self, width: Width) -> bool {
        self.0 >> width as u8 & 1 != 0
    }
}

impl FromIterator<Width> for Widths {
    fn from_iter<I: IntoIterator<Item = Width>>(widths: I) -> Self {
        Self(
            widths
                .into_iter()
                .fold(0, |all, width| all | 1 << width as u8),
        )
    }
}

impl Builder {
    /// Corrects a rounding to the nearest, given whether that made the magnitude greater or less.
    pub fn directed(
        &mut self,
        nearest: Value,
        [greater, less]: [Value; 2],
        mode: FPRoundingMode,
    ) -> Value {
        let outward = match mode {
            FPRoundingMode::RTP => lane!(self, SLe(0, nearest)),
            FPRoundingMode::RTN => lane!(self, SLt(nearest, 0)),
            _ => self.boolean(false),
        };
        let inward = lane!(
            self,
            Select(And(greater, Not(outward)), Sub(nearest, 1), nearest)
        );
        lane!(self, Select(And(less, outward), Add(nearest, 1), inward))
    }

    /// A float at another width.
    pub fn narrowed(&mut self, x: Value, to: Width, mode: Option<FPRoundingMode>) -> Value {
        let nearest = self.compute(Operation::FResize, to, &[x]);
        let from = self.width(x);
        let Some(mode) = mode.filter(|&mode| mode != FPRoundingMode::RTE && to < from) else {
            return nearest;
        };
        let back = self.compute(Operation::FResize, from, &[nearest]);
        let change = [
            lane!(self, FLt(FAbs(x), FAbs(back))),
            lane!(self, FLt(FAbs(back), FAbs(x))),
        ];
        self.directed(nearest, change, mode)
    }

    /// An operation's result rounded toward zero, if [`Self::toward_zero`] asks and Vulkan has it correctly rounded.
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
        // Narrower floats have exact products as doubles, and cutting twice is the same as cutting once.
        let [x, y, z] =
            [0, 1, 2].map(|n| self.compute(FResize, Width::W64, &[args[n.min(args.len() - 1)]]));
        let product = |b: &mut Self| {
            if to == Width::W64 {
                b.product_toward_zero(x, y)
            } else {
                lane!(b, FMul(x, y))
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
        let missed = lane!(
            self,
            FSub(Select(swaps, x, y), FSub(sum, Select(swaps, y, x)))
        );
        lane!(
            self,
            Select(
                And(FNe(missed, 0.0), SLt(Xor(missed, sum), 0)),
                Sub(sum, 1),
                sum
            )
        )
    }

    fn product_toward_zero(&mut self, x: Value, y: Value) -> Value {
        let product = lane!(self, FMul(x, y));
        let one = self.float(Width::W64, 1.0);
        // What a tiny product misses would underflow, so the test is made on a greater one.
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
        let missed = lane!(
            self,
            Fma(FMul(less, scale), more, FNeg(FMul(FAbs(product), scale)))
        );
        lane!(self, Select(FLt(missed, 0.0), Sub(product, 1), product))
    }
}

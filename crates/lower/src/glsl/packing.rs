//! The instructions of GLSL.std.450 that pack a vector into one scalar, and that unpack it again.
//! The first component is in the lowest bits.

use spirula_ir::scalar::Width;
use spirula_lanes::{Value, lane};
use spirula_spec::GlslOp;

use crate::common::resize_float;
use crate::float_controls::flushed;
use crate::integer::Signedness::{self, Signed, Unsigned};
use crate::integer::repack;
use crate::{Leaves, Lowering};

/// The least float that a normalised integer stands for. The greatest is 1.
fn least_normalised(signedness: Signedness) -> f64 {
    match signedness {
        Signed => -1.0,
        Unsigned => 0.0,
    }
}

impl Lowering<'_> {
    /// The result, whose leaves have the width `to`, if `op` is one of these instructions.
    pub(super) fn packing(
        &mut self,
        op: GlslOp,
        operands: &[Leaves],
        to: Width,
    ) -> Option<Vec<Value>> {
        let [x] = operands else {
            return None;
        };
        Some(match op {
            GlslOp::PackSnorm4x8 => self.pack_normalised(x, Signed, Width::W8),
            GlslOp::PackUnorm4x8 => self.pack_normalised(x, Unsigned, Width::W8),
            GlslOp::PackSnorm2x16 => self.pack_normalised(x, Signed, Width::W16),
            GlslOp::PackUnorm2x16 => self.pack_normalised(x, Unsigned, Width::W16),
            GlslOp::UnpackSnorm4x8 => self.unpack_normalised(x, Signed, Width::W8),
            GlslOp::UnpackUnorm4x8 => self.unpack_normalised(x, Unsigned, Width::W8),
            GlslOp::UnpackSnorm2x16 => self.unpack_normalised(x, Signed, Width::W16),
            GlslOp::UnpackUnorm2x16 => self.unpack_normalised(x, Unsigned, Width::W16),
            GlslOp::PackDouble2x32 | GlslOp::UnpackDouble2x32 => repack(&mut self.builder, x, to),
            GlslOp::PackHalf2x16 => {
                let halves =
                    self.build_each([x], |builder, [x]| resize_float(builder, x, Width::W16));
                repack(&mut self.builder, &halves, to)
            }
            GlslOp::UnpackHalf2x16 => {
                let mut halves = repack(&mut self.builder, x, Width::W16);
                let flush_to_zero = self.float_controls.flush_to_zero;
                if flush_to_zero.has(Width::W16) || flush_to_zero.has(to) {
                    halves = self.build_each([&halves], |builder, [half]| flushed(builder, half));
                }
                self.build_each([&halves], |builder, [half]| resize_float(builder, half, to))
            }
            _ => return None,
        })
    }

    fn pack_normalised(
        &mut self,
        floats: &[Value],
        signedness: Signedness,
        width: Width,
    ) -> Vec<Value> {
        let least = least_normalised(signedness);
        let scale = signedness.greatest(width) as f64;
        let integers = self.build_each([floats], |builder, [x]| {
            let clamped = lane!(builder, FMin(FMax(x, least), 1.0));
            let scaled = lane!(builder, Round(FMul(clamped, scale)));
            builder.compute(signedness.float_to_int(), width, &[scaled])
        });
        repack(&mut self.builder, &integers, Width::W32)
    }

    fn unpack_normalised(
        &mut self,
        packed: &[Value],
        signedness: Signedness,
        width: Width,
    ) -> Vec<Value> {
        let least = least_normalised(signedness);
        let scale = signedness.greatest(width) as f64;
        let integers = repack(&mut self.builder, packed, width);
        self.build_each([&integers], |builder, integer| {
            let whole = builder.compute(signedness.int_to_float(), Width::W32, &integer);
            lane!(builder, FMax(FDiv(whole, scale), least))
        })
    }
}

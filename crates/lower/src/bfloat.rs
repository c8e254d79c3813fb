//! bfloat16, which is the high half of a 32-bit float. It is held as its bits, and computed with as that float.

use spirula_binary::{Result, TypeId, view};
use spirula_ir::scalar::Width;
use spirula_spec::{FPRoundingMode, Op};

use super::conversion::from_integer;
use super::matrix::dot;
use super::{Leaves, Lowering};
use spirula_lanes::build::Builder;
use spirula_lanes::{Value, lane};

pub(super) fn widen(builder: &mut Builder, x: Value) -> Value {
    lane!(builder, Shl({ builder.resize(x, Width::W32) }, 16))
}

/// A 32-bit float as a bfloat16.
pub(super) fn narrow(builder: &mut Builder, x: Value, mode: Option<FPRoundingMode>) -> Value {
    let none = builder.word(0);
    let carry = match mode.unwrap_or(FPRoundingMode::RTE) {
        FPRoundingMode::RTZ => none,
        FPRoundingMode::RTP => lane!(builder, Select(SLt(x, 0), none, 0xffff)),
        FPRoundingMode::RTN => lane!(builder, Select(SLt(x, 0), 0xffff, none)),
        _ => lane!(builder, Add(And(Shr(x, 16), 1), 0x7fff)),
    };
    let high = lane!(
        builder,
        Shr(
            Select(
                Unordered(x, x),
                Or(x, { f32::NAN.to_bits() }),
                Add(x, carry)
            ),
            16
        )
    );
    builder.resize(high, Width::W16)
}

impl Lowering<'_> {
    /// Whether a type is bfloat16, or a vector or a cooperative matrix of that.
    fn holds_bfloats(&self, ty: TypeId) -> bool {
        let matrix = self
            .module
            .def_view::<view::TypeCooperativeMatrixKHR>(ty.id());
        self.module.is_bfloat16(
            matrix.map_or_else(|| self.module.components(ty).0, |it| it.component_type),
        )
    }

    /// The current instruction, if it is a conversion or a dot product of bfloat16s. No other may compute with them.
    pub(super) fn bfloat(&mut self) -> Result<Option<Vec<Value>>> {
        let op = self.current().op();
        if !matches!(
            op,
            Op::Dot
                | Op::FConvert
                | Op::ConvertSToF
                | Op::ConvertUToF
                | Op::ConvertFToS
                | Op::ConvertFToU
        ) {
            return Ok(None);
        }
        let [reads, gives] = [self.type_of(self.argument(0)?)?, self.result_type()?]
            .map(|ty| self.holds_bfloats(ty));
        if !reads && !gives {
            return Ok(None);
        }
        let mode = self.rounding();
        let to = if gives {
            Width::W32
        } else {
            self.result_shape()?.0
        };
        let operands = self.operands(self.current().arguments())?;
        let widened = |leaves: &Leaves| {
            self.map([leaves], |this, [x]| {
                if reads {
                    widen(&mut this.builder, x)
                } else {
                    x
                }
            })
        };
        let results = match (op, &Vec::from_iter(operands.iter().map(widened))[..]) {
            (Op::Dot, [x, y]) => vec![dot(&mut self.builder, x, y)],
            // A last bit that is set if anything was lost makes the second rounding the only one that counts.
            (_, [x]) if gives => self.map([x], |Self { builder, .. }, [x]| {
                let [inward, up, down] = [
                    FPRoundingMode::RTZ,
                    FPRoundingMode::RTP,
                    FPRoundingMode::RTN,
                ]
                .map(|mode| match op {
                    Op::FConvert => builder.narrowed(x, to, Some(mode)),
                    _ => from_integer(builder, x, op == Op::ConvertSToF, to, Some(mode)),
                });
                lane!(builder, Select(Eq(up, down), inward, Or(inward, 1)))
            }),
            (_, [x]) => x
                .iter()
                .filter_map(|&x| self.conversion(op, x, to))
                .collect(),
            _ => return Err(self.ill_formed()),
        };
        Ok(Some(
            results
                .into_iter()
                .map(|x| {
                    if gives {
                        narrow(&mut self.builder, x, mode)
                    } else {
                        x
                    }
                })
                .collect(),
        ))
    }
}

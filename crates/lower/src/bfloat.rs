//! bfloat16, which is the high half of a 32-bit float. A value is held as its 16 bits, and is
//! widened to that float for computing.

use spirula_binary::{Result, TypeId, view};
use spirula_ir::scalar::Width;
use spirula_lanes::build::Builder;
use spirula_lanes::{Value, lane};
use spirula_spec::{FPRoundingMode, Op};

use crate::Lowering;
use crate::conversion::integer_to_float;
use crate::integer::Signedness;
use crate::matrix::dot;

/// The only instructions that may compute with bfloat16s, beside cooperative products.
const INSTRUCTIONS: &[Op] = &[
    Op::Dot,
    Op::FConvert,
    Op::ConvertSToF,
    Op::ConvertUToF,
    Op::ConvertFToS,
    Op::ConvertFToU,
];

/// A bfloat16 as a 32-bit float.
pub(crate) fn widen(builder: &mut Builder, x: Value) -> Value {
    let word = builder.resize(x, Width::W32);
    lane!(builder, Shl(word, 16))
}

/// A 32-bit float as a bfloat16, rounded by `mode` or else to the nearest.
pub(crate) fn narrow(builder: &mut Builder, x: Value, mode: Option<FPRoundingMode>) -> Value {
    let zero = builder.word(0);
    // Adding this to the low half carries into the high half where the magnitude must round up.
    let bias = match mode.unwrap_or(FPRoundingMode::RTE) {
        FPRoundingMode::RTZ => zero,
        FPRoundingMode::RTP => lane!(builder, Select(SLt(x, 0), zero, 0xffff)),
        FPRoundingMode::RTN => lane!(builder, Select(SLt(x, 0), 0xffff, zero)),
        _ => lane!(builder, Add(And(Shr(x, 16), 1), 0x7fff)),
    };
    let is_nan = lane!(builder, Unordered(x, x));
    let quiet_nan = lane!(builder, Or(x, { f32::NAN.to_bits() }));
    let high_half = lane!(builder, Shr(Select(is_nan, quiet_nan, Add(x, bias)), 16));
    builder.resize(high_half, Width::W16)
}

/// A number as a 32-bit float that is rounded to odd: toward zero, with its last bit set if
/// anything was lost. Rounding that again to 16 bits gives what one rounding would have.
fn rounded_to_odd(builder: &mut Builder, op: Op, x: Value) -> Value {
    let modes = [
        FPRoundingMode::RTZ,
        FPRoundingMode::RTP,
        FPRoundingMode::RTN,
    ];
    let [toward_zero, up, down] = modes.map(Some).map(|mode| match op {
        Op::FConvert => builder.narrowed(x, Width::W32, mode),
        Op::ConvertSToF => integer_to_float(builder, x, Signedness::Signed, Width::W32, mode),
        _ => integer_to_float(builder, x, Signedness::Unsigned, Width::W32, mode),
    });
    lane!(
        builder,
        Select(Eq(up, down), toward_zero, Or(toward_zero, 1))
    )
}

impl Lowering<'_> {
    /// Whether a type is bfloat16, or a vector or a cooperative matrix of that.
    fn holds_bfloats(&self, ty: TypeId) -> bool {
        let (mut component, _) = self.module.components(ty);
        if let Some(matrix) = self
            .module
            .def_view::<view::TypeCooperativeMatrixKHR>(ty.id())
        {
            component = matrix.component_type;
        }
        self.module.is_bfloat16(component)
    }

    /// The result of the current instruction, if it computes from bfloat16s or to them.
    pub(crate) fn bfloat(&mut self) -> Result<Option<Vec<Value>>> {
        let op = self.current().op();
        if !INSTRUCTIONS.contains(&op) {
            return Ok(None);
        }
        let takes_bfloats = self.holds_bfloats(self.type_of(self.argument(0)?)?);
        let gives_bfloats = self.holds_bfloats(self.result_type()?);
        if !takes_bfloats && !gives_bfloats {
            return Ok(None);
        }
        let mut operands = self.operands(self.current().arguments())?;
        if takes_bfloats {
            for leaves in &mut operands {
                *leaves = self
                    .build_each([leaves], |builder, [x]| widen(builder, x))
                    .into();
            }
        }
        let mut results = match (op, &operands[..]) {
            (Op::Dot, [x, y]) => vec![dot(&mut self.builder, x, y)],
            (_, [x]) if gives_bfloats => {
                self.build_each([x], |builder, [x]| rounded_to_odd(builder, op, x))
            }
            (_, [x]) => {
                let to = self.result_width()?;
                x.iter()
                    .filter_map(|&x| self.conversion(op, x, to))
                    .collect()
            }
            _ => return Err(self.ill_formed()),
        };
        if gives_bfloats {
            let mode = self.rounding_mode();
            results = self.build_each([&results], |builder, [x]| narrow(builder, x, mode));
        }
        Ok(Some(results))
    }
}

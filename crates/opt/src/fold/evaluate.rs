//! Constant folding: the value of an instruction whose operands are known.
//!
//! Only results that SPIR-V fixes to the bit, or rounds once, are computed. A result that it leaves
//! undefined, such as that of a division by zero, is left for the checker to find. Elementary
//! functions are left to whoever runs them.

use smallvec::SmallVec;
use spirula_binary::{Id, TypeId};
use spirula_ir::scalar::{self, Operation};
use spirula_ir::{Constant, InstId, ScalarKind};
use spirula_spec::{ExtSet, GlslOp, Op};

use super::has_plain_meaning;
use crate::context::{Context, Numeric};

/// How each component of a result is computed from up to three operands.
#[derive(Clone, Copy)]
enum Formula {
    Single(Operation),
    /// `min(max(x, low), high)`.
    Clamp {
        max: Operation,
        min: Operation,
    },
}

impl Formula {
    fn of_glsl(op: GlslOp) -> Option<Self> {
        let clamp = |max, min| Some(Self::Clamp { max, min });
        let operation = match op {
            GlslOp::FAbs => Operation::FAbs,
            GlslOp::SAbs => Operation::Abs,
            GlslOp::Floor => Operation::Floor,
            GlslOp::Ceil => Operation::Ceil,
            GlslOp::Trunc => Operation::Trunc,
            GlslOp::RoundEven => Operation::Round,
            GlslOp::Sqrt => Operation::Sqrt,
            GlslOp::Fma => Operation::Fma,
            GlslOp::FMin | GlslOp::NMin => Operation::FMin,
            GlslOp::UMin => Operation::UMin,
            GlslOp::SMin => Operation::SMin,
            GlslOp::FMax | GlslOp::NMax => Operation::FMax,
            GlslOp::UMax => Operation::UMax,
            GlslOp::SMax => Operation::SMax,
            GlslOp::FClamp | GlslOp::NClamp => return clamp(Operation::FMax, Operation::FMin),
            GlslOp::UClamp => return clamp(Operation::UMax, Operation::UMin),
            GlslOp::SClamp => return clamp(Operation::SMax, Operation::SMin),
            _ => return None,
        };
        Some(Self::Single(operation))
    }

    fn apply(self, result: Numeric, operands: &[Constant]) -> Option<Constant> {
        let width = result.scalar.width;
        from_components(result.count, |index| {
            let mut bits = [0; 3];
            for (bits, operand) in bits.iter_mut().zip(operands) {
                *bits = component_bits(operand, index)?;
            }
            match self {
                Self::Single(operation) => operation.evaluate(width, width, bits),
                Self::Clamp { max, min } => {
                    let [_, _, high] = bits;
                    let at_least_low = max.evaluate(width, width, bits)?;
                    min.evaluate(width, width, [at_least_low, high, 0])
                }
            }
        })
    }
}

/// One component of a vector. A scalar stands for every component.
fn component(value: &Constant, index: u32) -> &Constant {
    value.part(index).unwrap_or(value)
}

fn component_bits(value: &Constant, index: u32) -> Option<u64> {
    component(value, index).bits()
}

/// The scalar or the vector whose components have these bits.
fn from_components(count: u32, bits: impl Fn(u32) -> Option<u64>) -> Option<Constant> {
    let mut components = (0..count).map(|index| bits(index).map(Constant::Bits));
    if count == 1 {
        components.next()?
    } else {
        components.collect::<Option<_>>().map(Constant::Composite)
    }
}

impl Context<'_> {
    /// The scalar or vector that an instruction gives, if `value_of` knows enough of its operands.
    pub fn evaluate(
        &self,
        inst: InstId,
        value_of: &impl Fn(Id) -> Option<Constant>,
    ) -> Option<Constant> {
        let op = self.op(inst);
        let ext = self.ext_inst(self.inst(inst));
        let operands = ext.map_or(self.inst(inst).arguments(), |ext| ext.operands);
        let first = Id::new(*operands.first()?)?;
        let first_value = value_of(first)?;
        let first_numeric = self.numeric(self.type_of(first)?);
        let ty = self.inst(inst).result_type()?;
        let result = self.numeric(ty)?;

        let is_float = |numeric: Numeric| numeric.scalar.kind == ScalarKind::Float;
        let has_floats = is_float(result) || first_numeric.is_some_and(is_float);
        let is_arithmetic =
            scalar::of_opcode(op).is_some() || matches!(op, Op::ExtInst | Op::VectorTimesScalar);
        let obeys_float_controls = has_floats && is_arithmetic && !self.default_floats;
        // OpenCL defines the remainders otherwise.
        let is_opencl_remainder = matches!(op, Op::FRem | Op::FMod) && !self.structured;
        if obeys_float_controls || is_opencl_remainder || !has_plain_meaning(self, inst) {
            return None;
        }

        let operand_values = || -> Option<SmallVec<[Constant; 3]>> {
            operands
                .iter()
                .map(|&word| value_of(Id::new(word)?))
                .collect()
        };
        match op {
            Op::ExtInst => {
                let ext = ext.filter(|ext| ext.set == ExtSet::Glsl)?;
                Formula::of_glsl(GlslOp(ext.opcode))?.apply(result, &operand_values()?)
            }
            Op::VectorTimesScalar => {
                Formula::Single(Operation::FMul).apply(result, &operand_values()?)
            }
            Op::Any | Op::All => {
                let count = first_numeric?.count;
                let true_count = (0..count)
                    .map(|index| component_bits(&first_value, index))
                    .sum::<Option<u64>>()?;
                let holds = if op == Op::Any {
                    true_count > 0
                } else {
                    true_count == u64::from(count)
                };
                Some(Constant::Bits(holds.into()))
            }
            Op::BitCount => from_components(result.count, |index| {
                Some(component_bits(&first_value, index)?.count_ones().into())
            }),
            Op::CompositeConstruct => {
                let mut components = Vec::new();
                for (id, value) in self.operands(inst).zip(operand_values()?) {
                    let count = self.component_count_of(id).unwrap_or(1);
                    components.extend((0..count).map(|index| component(&value, index).clone()));
                }
                let is_whole_vector = result.count > 1 && components.len() == result.count as usize;
                is_whole_vector.then(|| Constant::Composite(components.into()))
            }
            _ => self.evaluate_if_defined(op, ty, self.inst(inst).arguments(), value_of),
        }
    }

    /// The result of an operation that `OpSpecConstantOp` may have too, unless SPIR-V leaves it
    /// undefined.
    pub fn evaluate_if_defined(
        &self,
        op: Op,
        ty: TypeId,
        operands: &[u32],
        value_of: &impl Fn(Id) -> Option<Constant>,
    ) -> Option<Constant> {
        let mut is_defined = true;
        let mut on_undefined = |_| is_defined = false;
        let value = self
            .constants
            .evaluate(self, op, ty, operands, value_of, &mut on_undefined)?;
        is_defined.then_some(value)
    }
}

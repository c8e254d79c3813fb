//! The value of an instruction whose operands are known.
//!
//! Only results that SPIR-V fixes to the bit, or rounds once, are worked out. A result that it leaves undefined, such as
//! that of a division by zero, is left for the checker to find. Elementary functions are left to whoever runs them.

use smallvec::SmallVec;
use spirula_binary::Id;
use spirula_ir::scalar::{self, Operation};
use spirula_ir::{Constant, InstId, ScalarKind};
use spirula_spec::{ExtSet, GlslOp, Op};

use crate::context::Context;

/// The operations that an instruction of GLSL.std.450 applies in turn, the second to the first's result.
fn glsl_operations(op: GlslOp) -> Option<(Operation, Option<Operation>)> {
    macro_rules! table {
        ($($($op:ident)|+: $first:ident $(then $second:ident)?),*) => {
            match op {
                $($(GlslOp::$op)|+ => Some((Operation::$first, None$(.or(Some(Operation::$second)))?)),)*
                _ => None,
            }
        };
    }
    table! {
        FAbs: FAbs, SAbs: Abs, Floor: Floor, Ceil: Ceil, Trunc: Trunc, RoundEven: Round, Sqrt: Sqrt, Fma: Fma,
        FMin | NMin: FMin, UMin: UMin, SMin: SMin, FMax | NMax: FMax, UMax: UMax, SMax: SMax,
        FClamp | NClamp: FMax then FMin, UClamp: UMax then UMin, SClamp: SMax then SMin
    }
}

impl Context<'_> {
    /// The scalar or vector that an instruction gives, if `value_of` knows enough of its operands.
    pub fn evaluate(
        &self,
        inst: InstId,
        value_of: &dyn Fn(Id) -> Option<Constant>,
    ) -> Option<Constant> {
        let op = self.op(inst);
        let arguments = self.inst(inst).arguments();
        let ext = self.ext_inst(self.inst(inst));
        let operands = ext.map_or(arguments, |ext| ext.operands);
        let first = Id::new(*operands.first()?)?;
        let first_value = value_of(first)?;
        let ty = self.inst(inst).result_type()?;
        let (scalar, count) = self.numeric(ty)?;
        let from = self.numeric(self.type_of(first)?);
        let is_float = scalar.kind == ScalarKind::Float
            || from.is_some_and(|from| from.0.kind == ScalarKind::Float);
        let computes =
            scalar::of_opcode(op).is_some() || matches!(op, Op::ExtInst | Op::VectorTimesScalar);
        // OpenCL defines the remainders otherwise.
        let is_remainder = matches!(op, Op::FRem | Op::FMod) && !self.structured;
        if (is_float && computes && !self.default_floats)
            || is_remainder
            || !self.has_plain_meaning(inst)
        {
            return None;
        }
        let values = || {
            operands
                .iter()
                .map(|&word| value_of(Id::new(word)?))
                .collect::<Option<SmallVec<[_; 3]>>>()
        };
        let bits = |value: &Constant, n: u32| value.part(n).unwrap_or(value).bits();
        let each = |part: &dyn Fn(u32) -> Option<u64>| match count {
            1 => part(0).map(Constant::Bits),
            _ => (0..count)
                .map(|n| part(n).map(Constant::Bits))
                .collect::<Option<_>>()
                .map(Constant::Composite),
        };
        let apply = |operation: Operation, operands| {
            operation.evaluate(scalar.width, scalar.width, operands)
        };
        match op {
            Op::ExtInst | Op::VectorTimesScalar => {
                let (operation, then) = match ext {
                    Some(ext) => {
                        glsl_operations(GlslOp(ext.opcode)).filter(|_| ext.set == ExtSet::Glsl)?
                    }
                    None => (Operation::FMul, None),
                };
                let values = values()?;
                each(&|n| {
                    let at =
                        |index: usize| values.get(index).map_or(Some(0), |value| bits(value, n));
                    let result = apply(operation, [at(0)?, at(1)?, at(2)?])?;
                    then.map_or(Some(result), |then| apply(then, [result, at(2)?, 0]))
                })
            }
            Op::Any | Op::All => {
                let set = (0..from?.1)
                    .map(|n| bits(&first_value, n))
                    .sum::<Option<u64>>()?;
                Some(Constant::Bits(u64::from(if op == Op::Any {
                    set > 0
                } else {
                    set == u64::from(from?.1)
                })))
            }
            Op::BitCount => each(&|n| Some(bits(&first_value, n)?.count_ones().into())),
            Op::CompositeConstruct => {
                let counts = self
                    .operands(inst)
                    .map(|id| self.type_of(id).map_or(1, |ty| self.components(ty).1));
                let values = values()?;
                let parts = values
                    .iter()
                    .zip(counts)
                    .flat_map(|(value, count)| (0..count).map(move |n| (value, n)));
                let parts =
                    Vec::from_iter(parts.map(|(value, n)| value.part(n).unwrap_or(value).clone()));
                (parts.len() == count as usize && count > 1)
                    .then(|| Constant::Composite(parts.into()))
            }
            _ => {
                let mut defined = true;
                let value = self
                    .constants
                    .evaluate(self, op, ty, arguments, value_of, &mut |_| defined = false);
                value.filter(|_| defined)
            }
        }
    }
}

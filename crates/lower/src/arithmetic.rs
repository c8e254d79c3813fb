//! The core instructions of arithmetic, bits and logic.
//!
//! Most are one scalar operation for each component, by a table that the constant folder shares.
//! The rest are spelled out here.

use spirula_binary::Result;
use spirula_ir::scalar::{self, Operation, Width};
use spirula_lanes::operands::BadDivision;
use spirula_lanes::{Event, StmtKind, Value, lane};
use spirula_spec::{Class, Op};

use crate::common::{is_finite, is_infinite};
use crate::integer::Signedness::{self, Signed, Unsigned};
use crate::integer::{from_boolean, repack, saturated_sum};
use crate::{Leaves, Lowering, kernel};

impl Lowering<'_> {
    /// An instruction whose operands are `words`. It may be the one inside an `OpSpecConstantOp`.
    pub(crate) fn arithmetic(&mut self, op: Op, words: &[u32]) -> Result<Vec<Value>> {
        match op {
            Op::SDot | Op::SDotAccSat => return self.integer_dot(op, Signed, Signed),
            Op::UDot | Op::UDotAccSat => return self.integer_dot(op, Unsigned, Unsigned),
            Op::SUDot | Op::SUDotAccSat => return self.integer_dot(op, Signed, Unsigned),
            _ => {}
        }
        // Refusals come first, since the operands of an unknown instruction need not be ids.
        let info = self.current().info();
        let is_core = info.is_some_and(|info| info.availability.version.is_some());
        if !is_core && scalar::of_opcode(op).is_none() {
            return Err(self.unsupported(op));
        }
        if op == Op::Select && self.widths(self.result_type()?)?.is_empty() {
            return Ok(Vec::new());
        }
        let to = self.result_width()?;
        let operands = self.operands(words)?;
        if op.class() == Some(Class::Conversion)
            && let [x] = &operands[..]
            && let Some(leaves) = x.iter().map(|&x| self.conversion(op, x, to)).collect()
        {
            return Ok(leaves);
        }
        let Some((operation, order)) = scalar::of_opcode(op) else {
            return self.compound_arithmetic(op, &operands, to);
        };
        // An operation of fewer than three operands is given its last one again, and ignores it.
        let operand = |n: usize| operands.get(order[n.min(order.len() - 1)]);
        let [Some(x), Some(y), Some(z)] = [0, 1, 2].map(operand) else {
            return Err(self.ill_formed());
        };
        Ok(self.map([x, y, z], |this, args| {
            this.operation(operation, to, &args[..order.len()])
        }))
    }

    /// An instruction that is not one scalar operation. Its result's first leaf has the width `to`.
    fn compound_arithmetic(
        &mut self,
        op: Op,
        operands: &[Leaves],
        to: Width,
    ) -> Result<Vec<Value>> {
        Ok(match (op, operands) {
            (Op::Select, [condition, x, y]) => self
                .build_each([condition, x, y], |builder, [condition, x, y]| {
                    builder.select(condition, x, y)
                }),
            (Op::Any, [x]) => vec![
                x.iter()
                    .fold(x[0], |any, &x| lane!(self.builder, Or(any, x))),
            ],
            (Op::All, [x]) => vec![
                x.iter()
                    .fold(x[0], |all, &x| lane!(self.builder, And(all, x))),
            ],
            (Op::IsInf, [x]) => self.build_each([x], |builder, [x]| is_infinite(builder, x)),
            (Op::IsFinite, [x]) => self.build_each([x], |builder, [x]| is_finite(builder, x)),
            (Op::IsNormal, [x]) => self.build_each([x], |builder, [x]| {
                let all_ones = builder.width(x).round(f64::INFINITY);
                let exponent = lane!(builder, And(x, all_ones));
                lane!(builder, And(Ne(exponent, 0), Ne(exponent, all_ones)))
            }),
            (Op::SignBitSet, [x]) => self.build_each([x], |builder, [x]| lane!(builder, SLt(x, 0))),
            (Op::Ordered, [x, y]) => self.build_each([x, y], |builder, [x, y]| {
                lane!(builder, Not(Unordered(x, y)))
            }),
            (Op::VectorTimesScalar | Op::MatrixTimesScalar, [x, y]) => {
                self.apply_each(Operation::FMul, x, y)
            }
            (Op::Dot | Op::OuterProduct | Op::MatrixTimesMatrix, [x, y])
            | (Op::VectorTimesMatrix | Op::MatrixTimesVector, [x, y]) => self.product(op, x, y)?,
            (Op::IAddCarry, [x, y]) => {
                let carries = self.build_each([x, y], |builder, [x, y]| {
                    let carries = lane!(builder, ULt(Add(x, y), x));
                    from_boolean(builder, carries, to)
                });
                [self.apply_each(Operation::Add, x, y), carries].concat()
            }
            (Op::ISubBorrow, [x, y]) => {
                let borrows = self.build_each([x, y], |builder, [x, y]| {
                    let borrows = lane!(builder, ULt(x, y));
                    from_boolean(builder, borrows, to)
                });
                [self.apply_each(Operation::Sub, x, y), borrows].concat()
            }
            (Op::UMulExtended, [x, y]) => [Operation::Mul, Operation::UMulHigh]
                .map(|half| self.apply_each(half, x, y))
                .concat(),
            (Op::SMulExtended, [x, y]) => [Operation::Mul, Operation::SMulHigh]
                .map(|half| self.apply_each(half, x, y))
                .concat(),
            (Op::BitCount, [x]) => self.build_each([x], |builder, [x]| {
                let count = lane!(builder, CountOnes(x));
                builder.resize(count, to)
            }),
            (Op::BitFieldInsert, [base, insert, offset, count]) => self
                .map([base, insert], |this, [base, insert]| {
                    this.bit_field(op, base, insert, offset[0], count[0])
                }),
            (Op::BitFieldSExtract | Op::BitFieldUExtract, [base, offset, count]) => self
                .map([base], |this, [base]| {
                    this.bit_field(op, base, base, offset[0], count[0])
                }),
            (Op::Bitcast, [x]) => repack(&mut self.builder, x, to),
            (Op::ConvertPtrToU | Op::ConvertUToPtr, [x]) => {
                self.build_each([x], |builder, [x]| builder.resize(x, to))
            }
            _ => return Err(self.unsupported(op)),
        })
    }

    /// A binary operation on each pair of components.
    pub(crate) fn apply_each(
        &mut self,
        operation: Operation,
        x: &[Value],
        y: &[Value],
    ) -> Vec<Value> {
        self.build_each([x, y], |builder, args| builder.apply(operation, &args))
    }

    /// One scalar operation, with what the specification says of its bad cases.
    fn operation(&mut self, operation: Operation, to: Width, args: &[Value]) -> Value {
        use Operation::*;
        let x = args[0];
        let y = args[args.len() - 1];
        let from = self.builder.width(x);
        if let Shl | Shr | Sar = operation {
            let count = self.builder.resize(y, from);
            let shifted = self.builder.compute(operation, to, &[x, count]);
            return self.undefined_if(shifted, "the shift is by the width or more", |builder| {
                lane!(builder, ULe({ from.bits() }, y))
            });
        }
        let result = self.builder.compute(operation, to, args);
        match operation {
            UDiv | URem => self.check_division(x, y, Unsigned),
            SDiv | SRem | SMod => self.check_division(x, y, Signed),
            // A kernel's remainders are exact, where Vulkan gives a formula.
            FRem if self.is_kernel() => return kernel::remainder(&mut self.builder, x, y),
            FMod if self.is_kernel() => return kernel::modulo(&mut self.builder, x, y),
            FRem | FMod => {
                return self.undefined_if(result, "the divisor is zero", |builder| {
                    lane!(builder, FEq(y, 0.0))
                });
            }
            _ => {}
        }
        result
    }

    /// In a checked program, reports an integer division whose behaviour is undefined.
    fn check_division(&mut self, dividend: Value, divisor: Value, signedness: Signedness) {
        if !self.options.checked {
            return;
        }
        let builder = &mut self.builder;
        let mut condition = lane!(builder, Eq(divisor, 0));
        if signedness == Signed {
            let least = builder.width(dividend).sign_bit();
            let overflows = lane!(builder, And(Eq(dividend, least), Eq(divisor, { -1 })));
            condition = lane!(builder, Or(condition, overflows));
        }
        let operands = BadDivision { condition, divisor }.values();
        builder.effect(StmtKind::Event(Event::BadDivision), &operands);
    }

    /// One component of an insertion or an extraction. The latter ignores `insert`.
    fn bit_field(
        &mut self,
        op: Op,
        base: Value,
        insert: Value,
        offset: Value,
        count: Value,
    ) -> Value {
        let builder = &mut self.builder;
        let width = builder.width(base);
        let bits = width.bits();
        let start = builder.resize(offset, width);
        let len = builder.resize(count, width);
        let unused = lane!(builder, Sub(bits, len));
        let ones = builder.constant(width, u64::MAX);
        // A shift by the whole width would wrap around, so an empty field is a case of its own.
        let is_empty = lane!(builder, Eq(len, 0));
        let mask = lane!(builder, Select(is_empty, 0, Shr(ones, unused)));
        let result = match op {
            Op::BitFieldInsert => {
                let kept = lane!(builder, And(base, Not(Shl(mask, start))));
                lane!(builder, Or(kept, Shl(And(insert, mask), start)))
            }
            Op::BitFieldUExtract => lane!(builder, And(Shr(base, start), mask)),
            _ => {
                let at_top = lane!(builder, Shl(base, Sub(unused, start)));
                lane!(builder, Select(is_empty, 0, Sar(at_top, unused)))
            }
        };
        self.undefined_if(result, "the field reaches past the last bit", |builder| {
            let either_is_large = lane!(builder, Or(ULt(bits, offset), ULt(bits, count)));
            lane!(builder, Or(either_is_large, ULt(bits, Add(start, len))))
        })
    }

    fn integer_dot(&mut self, op: Op, first: Signedness, second: Signedness) -> Result<Vec<Value>> {
        let to = self.result_width()?;
        let left = self.dot_operand(0, first, to)?;
        let right = self.dot_operand(1, second, to)?;
        let mut sum = self.builder.constant(to, 0);
        for (x, y) in left.into_iter().zip(right) {
            sum = lane!(self.builder, Add(sum, Mul(x, y)));
        }
        if matches!(op, Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat) {
            let accumulator = self.scalar(self.argument(2)?)?;
            sum = saturated_sum(&mut self.builder, sum, accumulator, first);
        }
        Ok(vec![sum])
    }

    /// The components of a vector, or the four bytes packed in a scalar, at the width `to`.
    fn dot_operand(
        &mut self,
        argument: usize,
        signedness: Signedness,
        to: Width,
    ) -> Result<Vec<Value>> {
        let mut components = self.leaves(self.argument(argument)?)?.to_vec();
        if components.len() == 1 {
            components = repack(&mut self.builder, &components, Width::W8);
        }
        Ok(self.build_each([&components], |builder, x| {
            builder.compute(signedness.resize(), to, &x)
        }))
    }
}

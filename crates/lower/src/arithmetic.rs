//! The core instructions of arithmetic, bits, logic and conversion.

use spirula_binary::Result;
use spirula_ir::scalar::{self, Operation, Width};
use spirula_spec::{Class, Op};

use super::{Lowering, kernel};
use spirula_lanes::build::Builder;
use spirula_lanes::{Event, StmtKind, Value, lane};

/// Each integer dot product: whether its first and second vectors are signed, and whether it accumulates.
const DOT_PRODUCTS: &[(Op, [bool; 2], bool)] = &[
    (Op::SDot, [true, true], false),
    (Op::UDot, [false, false], false),
    (Op::SUDot, [true, false], false),
    (Op::SDotAccSat, [true, true], true),
    (Op::UDotAccSat, [false, false], true),
    (Op::SUDotAccSat, [true, false], true),
];

impl Lowering<'_> {
    pub(super) fn arithmetic(&mut self) -> Result<Vec<Value>> {
        self.arithmetic_of(self.current().op(), self.current().arguments())
    }

    /// The same for an operation that may be inside a constant.
    pub(super) fn arithmetic_of(&mut self, op: Op, arguments: &[u32]) -> Result<Vec<Value>> {
        if let Some(&(_, signed, accumulates)) = DOT_PRODUCTS.iter().find(|row| row.0 == op) {
            return self.integer_dot(signed, accumulates);
        }
        // Refusals come first, since the operands of an unknown instruction need not be ids.
        let known = scalar::of_opcode(op).is_some()
            || self
                .current()
                .info()
                .is_some_and(|it| it.availability.version.is_some());
        if !known {
            return Err(self.unsupported(op));
        }
        if op == Op::Select && self.widths(self.result_type()?)?.is_empty() {
            return Ok(Vec::new());
        }
        let (to, _) = self.result_shape()?;
        let operands = self.operands(arguments)?;
        if let Some(Class::Conversion) = op.class()
            && let [x] = &operands[..]
            && let Some(leaves) = x.iter().map(|&x| self.conversion(op, x, to)).collect()
        {
            return Ok(leaves);
        }
        if let Some((operation, order)) = scalar::of_opcode(op) {
            let operand = |n: usize| {
                operands
                    .get(order[n.min(order.len() - 1)])
                    .map(|leaves| &leaves[..])
            };
            let [Some(x), Some(y), Some(z)] = [0, 1, 2].map(operand) else {
                return Err(self.ill_formed());
            };
            return Ok(self.map([x, y, z], |this, args| {
                this.operation(operation, to, &args[..order.len()])
            }));
        }
        macro_rules! each {
            (|$builder:ident, $($operand:ident),*| $body:expr) => {
                self.map([$(&$operand[..]),*], |this, [$($operand),*]| { let $builder = &mut this.builder; $body })
            };
        }
        Ok(match (op, &operands[..]) {
            (Op::Select, [condition, yes, no]) => {
                each!(|builder, condition, yes, no| builder.select(condition, yes, no))
            }
            (Op::Any, [x]) => vec![
                x.iter()
                    .fold(x[0], |any, &x| lane!(self.builder, Or(any, x))),
            ],
            (Op::All, [x]) => vec![
                x.iter()
                    .fold(x[0], |all, &x| lane!(self.builder, And(all, x))),
            ],
            (Op::IsInf, [x]) => each!(|builder, x| lane!(builder, FEq(FAbs(x), { f64::INFINITY }))),
            (Op::IsFinite, [x]) => each!(|builder, x| kernel::is_finite(builder, x)),
            (Op::IsNormal, [x]) => each!(|builder, x| {
                let infinity = builder.width(x).round(f64::INFINITY);
                lane!(
                    builder,
                    And(Ne(And(x, infinity), 0), Ne(And(x, infinity), infinity))
                )
            }),
            (Op::SignBitSet, [x]) => each!(|builder, x| lane!(builder, SLt(x, 0))),
            (Op::Ordered, [x, y]) => each!(|builder, x, y| lane!(builder, Not(Unordered(x, y)))),
            (Op::VectorTimesScalar | Op::MatrixTimesScalar, [x, y]) => {
                each!(|builder, x, y| lane!(builder, FMul(x, y)))
            }
            (Op::Dot | Op::OuterProduct | Op::MatrixTimesMatrix, [x, y]) => {
                self.product(op, x, y)?
            }
            (Op::VectorTimesMatrix | Op::MatrixTimesVector, [x, y]) => self.product(op, x, y)?,
            (Op::IAddCarry, [x, y]) => {
                let carries = each!(|builder, x, y| lane!(
                    builder,
                    Select(ULt(Add(x, y), x), { builder.constant(to, 1) }, 0)
                ));
                [each!(|builder, x, y| lane!(builder, Add(x, y))), carries].concat()
            }
            (Op::ISubBorrow, [x, y]) => {
                let borrows = each!(|builder, x, y| lane!(
                    builder,
                    Select(ULt(x, y), { builder.constant(to, 1) }, 0)
                ));
                [each!(|builder, x, y| lane!(builder, Sub(x, y))), borrows].concat()
            }
            (Op::UMulExtended | Op::SMulExtended, [x, y]) => {
                let high = if op == Op::UMulExtended {
                    Operation::UMulHigh
                } else {
                    Operation::SMulHigh
                };
                [
                    each!(|builder, x, y| lane!(builder, Mul(x, y))),
                    each!(|builder, x, y| builder.apply(high, &[x, y])),
                ]
                .concat()
            }
            (Op::BitCount, [x]) => each!(|builder, x| {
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
                each!(|builder, x| builder.resize(x, to))
            }
            _ => return Err(self.unsupported(op)),
        })
    }

    /// One scalar operation, with what the specification says of its bad cases.
    fn operation(&mut self, operation: Operation, to: Width, args: &[Value]) -> Value {
        use Operation::*;
        let x = args[0];
        let y = args[args.len() - 1];
        let from = self.builder.width(args[0]);
        if let Shl | Shr | Sar = operation {
            let count = self.builder.resize(y, from);
            let shifted = self.builder.compute(operation, to, &[x, count]);
            return self.undefined_if(shifted, "the shift is by the width or more", |builder| {
                lane!(builder, ULe({ from.bits() }, y))
            });
        }
        let result = self.builder.compute(operation, to, args);
        match operation {
            UDiv | URem | SDiv | SRem | SMod if self.options.checked => {
                let overflows = lane!(
                    self.builder,
                    And(Eq(x, { from.sign_bit() }), Eq(y, { from.mask() }))
                );
                let signed = self.builder.boolean(!matches!(operation, UDiv | URem));
                let bad = lane!(self.builder, Or(Eq(y, 0), And(overflows, signed)));
                self.builder
                    .effect(StmtKind::Event(Event::BadDivision), &[bad, y]);
                result
            }
            // A kernel's are exact, where Vulkan gives a formula.
            FRem if self.is_kernel() => kernel::remainder(&mut self.builder, x, y),
            FMod if self.is_kernel() => {
                let rest = kernel::remainder(&mut self.builder, x, y);
                let builder = &mut self.builder;
                let zero = lane!(builder, And(y, { from.sign_bit() }));
                lane!(
                    builder,
                    Select(
                        FEq(rest, 0.0),
                        zero,
                        Select(SLt(Xor(rest, y), 0), FAdd(rest, y), rest)
                    )
                )
            }
            FRem | FMod => self.undefined_if(result, "the divisor is zero", |builder| {
                lane!(builder, FEq(y, 0.0))
            }),
            _ => result,
        }
    }

    fn bit_field(
        &mut self,
        op: Op,
        base: Value,
        insert: Value,
        offset: Value,
        count: Value,
    ) -> Value {
        let width = self.builder.width(base);
        let builder = &mut self.builder;
        let bits = width.bits();
        let at = builder.resize(offset, width);
        let len = builder.resize(count, width);
        let spare = lane!(builder, Sub(bits, len));
        let ones = builder.constant(width, u64::MAX);
        let mask = lane!(builder, Select(Eq(len, 0), 0, Shr(ones, spare)));
        let result = match op {
            Op::BitFieldInsert => lane!(
                builder,
                Or(And(base, Not(Shl(mask, at))), Shl(And(insert, mask), at))
            ),
            Op::BitFieldUExtract => lane!(builder, And(Shr(base, at), mask)),
            _ => lane!(
                builder,
                Select(Eq(len, 0), 0, Sar(Shl(base, Sub(spare, at)), spare))
            ),
        };
        self.undefined_if(result, "the field reaches past the last bit", |builder| {
            lane!(
                builder,
                Or(
                    Or(ULt(bits, offset), ULt(bits, count)),
                    ULt(bits, Add(at, len))
                )
            )
        })
    }

    fn integer_dot(&mut self, signed: [bool; 2], accumulates: bool) -> Result<Vec<Value>> {
        let (to, _) = self.result_shape()?;
        let mut vectors = Vec::new();
        for (n, signed) in signed.into_iter().enumerate() {
            let leaves = self.leaves(self.argument(n)?)?;
            let components = if leaves.len() == 1 {
                repack(&mut self.builder, &leaves, Width::W8)
            } else {
                leaves.to_vec()
            };
            let extension = if signed {
                Operation::SResize
            } else {
                Operation::UResize
            };
            vectors.push(Vec::from_iter(
                components
                    .into_iter()
                    .map(|it| self.builder.compute(extension, to, &[it])),
            ));
        }
        let zero = self.builder.constant(to, 0);
        let dot = vectors[0]
            .iter()
            .zip(&vectors[1])
            .fold(zero, |sum, (&x, &y)| {
                lane!(self.builder, Add(sum, Mul(x, y)))
            });
        if !accumulates {
            return Ok(vec![dot]);
        }
        let accumulator = self.scalar(self.argument(2)?)?;
        Ok(vec![saturated_sum(
            &mut self.builder,
            [dot, accumulator],
            signed[0],
        )])
    }
}

/// The end of the signed range that has the sign of `x`.
pub(super) fn extreme(builder: &mut Builder, x: Value) -> Value {
    let width = builder.width(x);
    lane!(
        builder,
        Xor(Sar(x, { width.bits() - 1 }), { width.sign_bit() - 1 })
    )
}

pub(super) fn saturated_sum(builder: &mut Builder, [x, y]: [Value; 2], signed: bool) -> Value {
    if !signed {
        return lane!(builder, Add(x, UMin(y, Not(x))));
    }
    let sum = lane!(builder, Add(x, y));
    lane!(
        builder,
        Select(
            SLt(And(Xor(sum, x), Xor(sum, y)), 0),
            { extreme(builder, x) },
            sum
        )
    )
}

/// The same bits, lowest first, as scalars of another width. There is at least one leaf.
pub(super) fn repack(builder: &mut Builder, leaves: &[Value], to: Width) -> Vec<Value> {
    let from = builder.width(leaves[0]);
    if to <= from {
        let pieces = leaves.iter().flat_map(|&leaf| {
            (0..from.bits())
                .step_by(to.bits() as usize)
                .map(move |at| (leaf, at))
        });
        let cut = |(leaf, at): (Value, u32)| {
            let low = lane!(builder, Shr(leaf, at));
            builder.resize(low, to)
        };
        return pieces.map(cut).collect();
    }
    let join = |pieces: &[Value]| {
        let zero = builder.constant(to, 0);
        let places = (0..to.bits()).step_by(from.bits() as usize);
        pieces.iter().zip(places).fold(zero, |whole, (&piece, at)| {
            lane!(builder, Or(whole, Shl({ builder.resize(piece, to) }, at)))
        })
    };
    leaves
        .chunks((to.bits() / from.bits()) as usize)
        .map(join)
        .collect()
}

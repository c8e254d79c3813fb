//! The core instructions of arithmetic, bits, logic and conversion.

use spirula_binary::Result;
use spirula_ir::scalar::{self, Operation, Width};
use spirula_spec::{Class, Op};

use super::{Lowering, kernel};
use spirula_lanes::build::Builder;
use spirula_lanes::{Event, Kind, Value};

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
            (|$b:ident, $($operand:ident),*| $body:expr) => {
                self.map([$(&$operand[..]),*], |this, [$($operand),*]| { let $b = &mut this.b; $body })
            };
        }
        Ok(match (op, &operands[..]) {
            (Op::Select, [condition, yes, no]) => {
                each!(|b, condition, yes, no| b.select(condition, yes, no))
            }
            (Op::Any, [x]) => vec![x.iter().fold(x[0], |any, &x| lane!(self.b, Or(any, x)))],
            (Op::All, [x]) => vec![x.iter().fold(x[0], |all, &x| lane!(self.b, And(all, x)))],
            (Op::IsInf, [x]) => each!(|b, x| lane!(b, FEq(FAbs(x), { f64::INFINITY }))),
            (Op::IsFinite, [x]) => each!(|b, x| kernel::is_finite(b, x)),
            (Op::IsNormal, [x]) => each!(|b, x| {
                let infinity = b.width(x).round(f64::INFINITY);
                lane!(
                    b,
                    And(Ne(And(x, infinity), 0), Ne(And(x, infinity), infinity))
                )
            }),
            (Op::SignBitSet, [x]) => each!(|b, x| lane!(b, SLt(x, 0))),
            (Op::Ordered, [x, y]) => each!(|b, x, y| lane!(b, Not(Unordered(x, y)))),
            (Op::VectorTimesScalar | Op::MatrixTimesScalar, [x, y]) => {
                each!(|b, x, y| lane!(b, FMul(x, y)))
            }
            (Op::Dot | Op::OuterProduct | Op::MatrixTimesMatrix, [x, y]) => {
                self.product(op, x, y)?
            }
            (Op::VectorTimesMatrix | Op::MatrixTimesVector, [x, y]) => self.product(op, x, y)?,
            (Op::IAddCarry, [x, y]) => {
                let carries =
                    each!(|b, x, y| lane!(b, Select(ULt(Add(x, y), x), { b.constant(to, 1) }, 0)));
                [each!(|b, x, y| lane!(b, Add(x, y))), carries].concat()
            }
            (Op::ISubBorrow, [x, y]) => {
                let borrows =
                    each!(|b, x, y| lane!(b, Select(ULt(x, y), { b.constant(to, 1) }, 0)));
                [each!(|b, x, y| lane!(b, Sub(x, y))), borrows].concat()
            }
            (Op::UMulExtended | Op::SMulExtended, [x, y]) => {
                let high = if op == Op::UMulExtended {
                    Operation::UMulHigh
                } else {
                    Operation::SMulHigh
                };
                [
                    each!(|b, x, y| lane!(b, Mul(x, y))),
                    each!(|b, x, y| b.apply(high, &[x, y])),
                ]
                .concat()
            }
            (Op::BitCount, [x]) => each!(|b, x| {
                let count = lane!(b, CountOnes(x));
                b.resize(count, to)
            }),
            (Op::BitFieldInsert, [base, insert, offset, count]) => self
                .map([base, insert], |this, [base, insert]| {
                    this.bit_field(op, base, insert, offset[0], count[0])
                }),
            (Op::BitFieldSExtract | Op::BitFieldUExtract, [base, offset, count]) => self
                .map([base], |this, [base]| {
                    this.bit_field(op, base, base, offset[0], count[0])
                }),
            (Op::Bitcast, [x]) => repack(&mut self.b, x, to),
            (Op::ConvertPtrToU | Op::ConvertUToPtr, [x]) => each!(|b, x| b.resize(x, to)),
            _ => return Err(self.unsupported(op)),
        })
    }

    /// One scalar operation, with what the specification says of its bad cases.
    fn operation(&mut self, operation: Operation, to: Width, args: &[Value]) -> Value {
        use Operation::*;
        let x = args[0];
        let y = args[args.len() - 1];
        let from = self.b.width(args[0]);
        if let Shl | Shr | Sar = operation {
            let count = self.b.resize(y, from);
            let shifted = self.b.compute(operation, to, &[x, count]);
            return self.undefined_if(shifted, "the shift is by the width or more", |b| {
                lane!(b, ULe({ from.bits() }, y))
            });
        }
        let result = self.b.compute(operation, to, args);
        match operation {
            UDiv | URem | SDiv | SRem | SMod if self.options.checked => {
                let overflows = lane!(
                    self.b,
                    And(Eq(x, { from.sign_bit() }), Eq(y, { from.mask() }))
                );
                let signed = self.b.truth(!matches!(operation, UDiv | URem));
                let bad = lane!(self.b, Or(Eq(y, 0), And(overflows, signed)));
                self.b.effect(Kind::Event(Event::BadDivision), &[bad, y]);
                result
            }
            // A kernel's are exact, where Vulkan gives a formula.
            FRem if self.is_kernel() => kernel::remainder(&mut self.b, x, y),
            FMod if self.is_kernel() => {
                let rest = kernel::remainder(&mut self.b, x, y);
                let b = &mut self.b;
                let zero = lane!(b, And(y, { from.sign_bit() }));
                lane!(
                    b,
                    Select(
                        FEq(rest, 0.0),
                        zero,
                        Select(SLt(Xor(rest, y), 0), FAdd(rest, y), rest)
                    )
                )
            }
            FRem | FMod => {
                self.undefined_if(result, "the divisor is zero", |b| lane!(b, FEq(y, 0.0)))
            }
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
        let width = self.b.width(base);
        let b = &mut self.b;
        let bits = width.bits();
        let at = b.resize(offset, width);
        let len = b.resize(count, width);
        let spare = lane!(b, Sub(bits, len));
        let ones = b.constant(width, u64::MAX);
        let mask = lane!(b, Select(Eq(len, 0), 0, Shr(ones, spare)));
        let result = match op {
            Op::BitFieldInsert => lane!(
                b,
                Or(And(base, Not(Shl(mask, at))), Shl(And(insert, mask), at))
            ),
            Op::BitFieldUExtract => lane!(b, And(Shr(base, at), mask)),
            _ => lane!(
                b,
                Select(Eq(len, 0), 0, Sar(Shl(base, Sub(spare, at)), spare))
            ),
        };
        self.undefined_if(result, "the field reaches past the last bit", |b| {
            lane!(
                b,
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
                repack(&mut self.b, &leaves, Width::W8)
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
                    .map(|it| self.b.compute(extension, to, &[it])),
            ));
        }
        let zero = self.b.constant(to, 0);
        let dot = vectors[0]
            .iter()
            .zip(&vectors[1])
            .fold(zero, |sum, (&x, &y)| lane!(self.b, Add(sum, Mul(x, y))));
        if !accumulates {
            return Ok(vec![dot]);
        }
        let accumulator = self.scalar(self.argument(2)?)?;
        Ok(vec![saturated_sum(
            &mut self.b,
            [dot, accumulator],
            signed[0],
        )])
    }
}

/// The end of the signed range that has the sign of `x`.
pub(super) fn extreme(b: &mut Builder, x: Value) -> Value {
    let width = b.width(x);
    lane!(
        b,
        Xor(Sar(x, { width.bits() - 1 }), { width.sign_bit() - 1 })
    )
}

pub(super) fn saturated_sum(b: &mut Builder, [x, y]: [Value; 2], signed: bool) -> Value {
    if !signed {
        return lane!(b, Add(x, UMin(y, Not(x))));
    }
    let sum = lane!(b, Add(x, y));
    lane!(
        b,
        Select(
            SLt(And(Xor(sum, x), Xor(sum, y)), 0),
            { extreme(b, x) },
            sum
        )
    )
}

/// The same bits, lowest first, as scalars of another width. There is at least one leaf.
pub(super) fn repack(b: &mut Builder, leaves: &[Value], to: Width) -> Vec<Value> {
    let from = b.width(leaves[0]);
    if to <= from {
        let pieces = leaves.iter().flat_map(|&leaf| {
            (0..from.bits())
                .step_by(to.bits() as usize)
                .map(move |at| (leaf, at))
        });
        let cut = |(leaf, at): (Value, u32)| {
            let low = lane!(b, Shr(leaf, at));
            b.resize(low, to)
        };
        return pieces.map(cut).collect();
    }
    let join = |pieces: &[Value]| {
        let zero = b.constant(to, 0);
        let places = (0..to.bits()).step_by(from.bits() as usize);
        pieces.iter().zip(places).fold(zero, |whole, (&piece, at)| {
            lane!(b, Or(whole, Shl({ b.resize(piece, to) }, at)))
        })
    };
    leaves
        .chunks((to.bits() / from.bits()) as usize)
        .map(join)
        .collect()
}

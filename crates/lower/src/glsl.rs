//! GLSL.std.450.

use std::f64::consts::PI;

use spirula_binary::Result;
use spirula_ir::scalar::{Operation, Width};
use spirula_spec::GlslOp;

use super::arithmetic::repack;
use super::matrix::dot;
use super::{Leaves, Lowering, controls, elementary};
use spirula_lanes::build::Builder;
use spirula_lanes::{Value, lane};

/// The instructions that are one scalar operation.
const DIRECT: &[(GlslOp, Operation)] = &[
    (GlslOp::Round, Operation::Round),
    (GlslOp::RoundEven, Operation::Round),
    (GlslOp::Trunc, Operation::Trunc),
    (GlslOp::FAbs, Operation::FAbs),
    (GlslOp::SAbs, Operation::Abs),
    (GlslOp::Floor, Operation::Floor),
    (GlslOp::Ceil, Operation::Ceil),
    (GlslOp::Sqrt, Operation::Sqrt),
    (GlslOp::FMin, Operation::FMin),
    (GlslOp::NMin, Operation::FMin),
    (GlslOp::UMin, Operation::UMin),
    (GlslOp::SMin, Operation::SMin),
    (GlslOp::FMax, Operation::FMax),
    (GlslOp::NMax, Operation::FMax),
    (GlslOp::UMax, Operation::UMax),
    (GlslOp::SMax, Operation::SMax),
    (GlslOp::Fma, Operation::Fma),
];

/// Each clamp's maximum, minimum and comparison.
const CLAMPS: &[(GlslOp, [Operation; 3])] = &[
    (
        GlslOp::FClamp,
        [Operation::FMax, Operation::FMin, Operation::FLt],
    ),
    (
        GlslOp::NClamp,
        [Operation::FMax, Operation::FMin, Operation::FLt],
    ),
    (
        GlslOp::UClamp,
        [Operation::UMax, Operation::UMin, Operation::ULt],
    ),
    (
        GlslOp::SClamp,
        [Operation::SMax, Operation::SMin, Operation::SLt],
    ),
];

type Function = fn(&mut Builder, Value) -> Value;

const ELEMENTARY: &[(GlslOp, Function)] = &[
    (GlslOp::Sin, elementary::sin),
    (GlslOp::Cos, elementary::cos),
    (GlslOp::Tan, elementary::tan),
    (GlslOp::Asin, elementary::asin),
    (GlslOp::Acos, elementary::acos),
    (GlslOp::Atan, elementary::atan),
    (GlslOp::Sinh, elementary::sinh),
    (GlslOp::Cosh, elementary::cosh),
    (GlslOp::Tanh, elementary::tanh),
    (GlslOp::Asinh, elementary::asinh),
    (GlslOp::Acosh, elementary::acosh),
    (GlslOp::Atanh, elementary::atanh),
    (GlslOp::Exp, elementary::exp),
    (GlslOp::Log, elementary::log),
    (GlslOp::Exp2, elementary::exp2),
    (GlslOp::Log2, elementary::log2),
];

/// The instructions that pack and unpack normalised integers, their width, and whether they are signed.
const NORMALISED: &[(GlslOp, GlslOp, Width, bool)] = &[
    (
        GlslOp::PackSnorm4x8,
        GlslOp::UnpackSnorm4x8,
        Width::W8,
        true,
    ),
    (
        GlslOp::PackUnorm4x8,
        GlslOp::UnpackUnorm4x8,
        Width::W8,
        false,
    ),
    (
        GlslOp::PackSnorm2x16,
        GlslOp::UnpackSnorm2x16,
        Width::W16,
        true,
    ),
    (
        GlslOp::PackUnorm2x16,
        GlslOp::UnpackUnorm2x16,
        Width::W16,
        false,
    ),
];

fn row<T: Copy>(table: &[(GlslOp, T)], op: GlslOp) -> Option<T> {
    table.iter().find(|row| row.0 == op).map(|row| row.1)
}

pub(super) fn is_elementary(op: GlslOp) -> bool {
    row(ELEMENTARY, op).is_some() || matches!(op, GlslOp::Pow | GlslOp::Atan2)
}

pub(super) fn convert(builder: &mut Builder, x: Value, to: Width) -> Value {
    builder.compute(Operation::FResize, to, &[x])
}

/// Applies a function that has no half-precision form of its own.
pub(super) fn widened<const N: usize>(
    builder: &mut Builder,
    args: [Value; N],
    f: impl FnOnce(&mut Builder, [Value; N]) -> Value,
) -> Value {
    let width = builder.width(args[0]);
    let args = args.map(|arg| convert(builder, arg, width.max(Width::W32)));
    let result = f(builder, args);
    convert(builder, result, width)
}

fn length(builder: &mut Builder, x: &[Value]) -> Value {
    if let [x] = *x {
        lane!(builder, FAbs(x))
    } else {
        lane!(builder, Sqrt({ dot(builder, x, x) }))
    }
}

/// The index of the highest set bit, or -1.
pub(super) fn highest_bit(builder: &mut Builder, x: Value) -> Value {
    lane!(
        builder,
        Sub({ builder.width(x).bits() - 1 }, LeadingZeros(x))
    )
}

/// The index of the lowest set bit, or -1.
pub(super) fn lowest_bit(builder: &mut Builder, x: Value) -> Value {
    let alone = lane!(builder, And(x, Neg(x)));
    highest_bit(builder, alone)
}

impl Lowering<'_> {
    pub(super) fn glsl(&mut self, op: GlslOp, name: &str, words: &[u32]) -> Result<Vec<Value>> {
        if let GlslOp::InterpolateAtCentroid
        | GlslOp::InterpolateAtSample
        | GlslOp::InterpolateAtOffset = op
        {
            return self.interpolate_at(op, words);
        }
        let (to, count) = self.result_shape()?;
        if to == Width::W64 && is_elementary(op) {
            return Err(self.unsupported(format!("{name} of a 64-bit float")));
        }
        let (op, words, pointer) = match (op, words) {
            (GlslOp::Modf, &[_, pointer]) => (
                GlslOp::ModfStruct,
                &words[..1],
                Some(self.pointer(self.id(pointer)?)?),
            ),
            (GlslOp::Frexp, &[_, pointer]) => (
                GlslOp::FrexpStruct,
                &words[..1],
                Some(self.pointer(self.id(pointer)?)?),
            ),
            _ => (op, words, None),
        };
        let operands = self.operands(words)?;
        let mut leaves = match self
            .by_table(op, &operands)
            .or_else(|| self.componentwise(op, &operands, to))
        {
            Some(leaves) => leaves,
            None => self
                .geometric(op, words, &operands)?
                .ok_or_else(|| self.unsupported(format!("{name} here")))?,
        };
        if op == GlslOp::FrexpStruct {
            let ty = pointer
                .as_ref()
                .map_or(self.result_type()?, |pointer| pointer.layout.ty);
            let width = self.widths(ty)?.pop().unwrap_or(Width::W32);
            let half = leaves.len() / 2;
            leaves[half..]
                .iter_mut()
                .for_each(|it| *it = self.builder.compute(Operation::SResize, width, &[*it]));
        }
        if let Some(pointer) = pointer {
            let second = leaves.split_off(count.min(leaves.len()));
            self.store(&pointer, &second, Default::default())?;
        }
        Ok(leaves)
    }

    fn by_table(&mut self, op: GlslOp, operands: &[Leaves]) -> Option<Vec<Value>> {
        let first = operands.first()?;
        if let Some(operation) = row(DIRECT, op) {
            let all = [0, 1, 2].map(|n| &operands.get(n).unwrap_or(first)[..]);
            return Some(self.map(all, |this, args| {
                this.builder.apply(operation, &args[..operation.arity()])
            }));
        }
        if let Some(function) = row(ELEMENTARY, op) {
            return Some(self.map([first], |this, x| {
                widened(&mut this.builder, x, |builder, [x]| function(builder, x))
            }));
        }
        if let Some([max, min, less]) = row(CLAMPS, op)
            && let [x, low, high] = operands
        {
            return Some(self.map([x, low, high], |this, [x, low, high]| {
                let raised = this.builder.apply(max, &[x, low]);
                let clamped = this.builder.apply(min, &[raised, high]);
                this.undefined_if(clamped, "the minimum is above the maximum", |builder| {
                    builder.apply(less, &[high, low])
                })
            }));
        }
        let &(pack, _, width, signed) = NORMALISED.iter().find(|row| row.0 == op || row.1 == op)?;
        let (least, scale) = if signed {
            (-1.0, (width.mask() >> 1) as f64)
        } else {
            (0.0, width.mask() as f64)
        };
        if op == pack {
            let pieces = self.map([first], |Self { builder, .. }, [x]| {
                let scaled = lane!(builder, Round(FMul(FMin(FMax(x, least), 1.0), scale)));
                builder.compute(
                    if signed {
                        Operation::FToS
                    } else {
                        Operation::FToU
                    },
                    width,
                    &[scaled],
                )
            });
            return Some(repack(&mut self.builder, &pieces, Width::W32));
        }
        let pieces = repack(&mut self.builder, first, width);
        Some(self.map([&pieces], |Self { builder, .. }, [x]| {
            let whole = builder.compute(
                if signed {
                    Operation::SToF
                } else {
                    Operation::UToF
                },
                Width::W32,
                &[x],
            );
            lane!(builder, FMax(FDiv(whole, scale), least))
        }))
    }

    fn componentwise(&mut self, op: GlslOp, operands: &[Leaves], to: Width) -> Option<Vec<Value>> {
        macro_rules! each {
            (|$builder:ident, $($operand:ident),*| $body:expr $(, undefined if $bad:expr => $why:literal)?) => {
                self.map([$(&$operand[..]),*], |this, [$($operand),*]| {
                    let result = { let $builder = &mut this.builder; $body };
                    $(let result = this.undefined_if(result, $why, |$builder| $bad);)?
                    result
                })
            };
        }
        let signed_result =
            |builder: &mut Builder, x: Value| builder.compute(Operation::SResize, to, &[x]);
        Some(match (op, operands) {
            (GlslOp::FSign, [x]) => each!(|builder, x| lane!(
                builder,
                Select(FLt(0.0, x), 1.0, Select(FLt(x, 0.0), { -1.0 }, x))
            )),
            (GlslOp::SSign, [x]) => each!(|builder, x| lane!(builder, SMax(SMin(x, 1), { -1 }))),
            (GlslOp::Fract, [x]) => each!(|builder, x| lane!(builder, FSub(x, Floor(x)))),
            (GlslOp::Radians, [x]) => each!(|builder, x| lane!(builder, FMul(x, { PI / 180.0 }))),
            (GlslOp::Degrees, [x]) => each!(|builder, x| lane!(builder, FMul(x, { 180.0 / PI }))),
            (GlslOp::InverseSqrt, [x]) => {
                each!(|builder, x| widened(builder, [x], |builder, [x]| lane!(
                    builder,
                    FDiv(1.0, Sqrt(x))
                )))
            }
            (GlslOp::Atan2, [y, x]) => {
                each!(|builder, y, x| widened(builder, [y, x], |builder, [y, x]| elementary::atan2(builder, y, x)),
                undefined if lane!(builder, And(FEq(x, 0.0), FEq(y, 0.0))) => "both operands are zero")
            }
            (GlslOp::Pow, [x, y]) => {
                each!(|builder, x, y| widened(builder, [x, y], |builder, [x, y]| elementary::pow(builder, x, y)),
                undefined if lane!(builder, Or(FLt(x, 0.0), And(FEq(x, 0.0), FLe(y, 0.0))))
                    => "the base is negative, or is zero under an exponent that is not positive")
            }
            (GlslOp::FMix, [x, y, a]) => {
                each!(|builder, x, y, a| lane!(builder, FAdd(FMul(x, FSub(1.0, a)), FMul(y, a))))
            }
            (GlslOp::Step, [edge, x]) => {
                each!(|builder, edge, x| lane!(
                    builder,
                    Select(FLt(x, edge), { builder.constant(to, 0) }, 1.0)
                ))
            }
            (GlslOp::SmoothStep, [low, high, x]) => each!(|builder, low, high, x| {
                let t = lane!(builder, FMin(FMax(FDiv(FSub(x, low), FSub(high, low)), 0.0), 1.0));
                lane!(builder, FMul(FMul(t, t), FSub(3.0, FMul(2.0, t))))
            }, undefined if lane!(builder, FLe(high, low)) => "the first edge is not below the second"),
            (GlslOp::ModfStruct, [x]) => {
                let fractions = each!(|builder, x| {
                    let magnitude = lane!(builder, FAbs(x));
                    let fraction = lane!(
                        builder,
                        Select(
                            FEq(magnitude, { f64::INFINITY }),
                            0.0,
                            FSub(magnitude, Trunc(magnitude))
                        )
                    );
                    lane!(builder, Or(fraction, Xor(x, magnitude)))
                });
                [fractions, each!(|builder, x| lane!(builder, Trunc(x)))].concat()
            }
            (GlslOp::FrexpStruct, [x]) => {
                let infinite = |builder: &mut Builder, x: Value| {
                    lane!(builder, Not(FLt(FAbs(x), { f64::INFINITY })))
                };
                let fractions =
                    each!(
                        |builder, x| widened(builder, [x], |builder, [x]| elementary::frexp(
                            builder, x
                        )
                        .0)
                    );
                let exponents = each!(|builder, x| {
                    let x = convert(builder, x, to.max(Width::W32));
                    elementary::frexp(builder, x).1
                }, undefined if infinite(builder, x) => "the operand is infinite or a NaN");
                [fractions, exponents].concat()
            }
            (GlslOp::Ldexp, [x, exponent]) => each!(|builder, x, exponent| {
                let exponent = builder.compute(
                    Operation::SResize,
                    builder.width(exponent).max(Width::W32),
                    &[exponent],
                );
                let exponent = lane!(builder, SMin(SMax(exponent, { i32::MIN }), { i32::MAX }));
                let exponent = builder.resize(exponent, Width::W32);
                widened(builder, [x], |builder, [x]| {
                    elementary::ldexp(builder, x, exponent)
                })
            }),
            (GlslOp::FindILsb, [x]) => each!(|builder, x| {
                let index = lowest_bit(builder, x);
                signed_result(builder, index)
            }),
            (GlslOp::FindUMsb | GlslOp::FindSMsb, [x]) => each!(|builder, x| {
                let x = if op == GlslOp::FindSMsb {
                    lane!(builder, Xor(x, Sar(x, { builder.width(x).bits() - 1 })))
                } else {
                    x
                };
                let index = highest_bit(builder, x);
                signed_result(builder, index)
            }),
            (GlslOp::PackDouble2x32 | GlslOp::UnpackDouble2x32, [x]) => {
                repack(&mut self.builder, x, to)
            }
            (GlslOp::PackHalf2x16, [x]) => {
                let halves = each!(|builder, x| convert(builder, x, Width::W16));
                repack(&mut self.builder, &halves, to)
            }
            (GlslOp::UnpackHalf2x16, [x]) => {
                let halves = repack(&mut self.builder, x, Width::W16);
                let flushes =
                    self.controls.flushed.has(Width::W16) || self.controls.flushed.has(to);
                each!(|builder, halves| {
                    let half = if flushes {
                        controls::flushed(builder, halves)
                    } else {
                        halves
                    };
                    convert(builder, half, to)
                })
            }
            _ => return None,
        })
    }

    fn geometric(
        &mut self,
        op: GlslOp,
        words: &[u32],
        operands: &[Leaves],
    ) -> Result<Option<Vec<Value>>> {
        let builder = &mut self.builder;
        Ok(Some(match (op, operands) {
            (GlslOp::Length, [x]) => vec![length(builder, x)],
            (GlslOp::Distance, [x, y]) => {
                let difference = Vec::from_iter(
                    x.iter()
                        .zip(y.iter())
                        .map(|(&x, &y)| lane!(builder, FSub(x, y))),
                );
                vec![length(builder, &difference)]
            }
            (GlslOp::Normalize, [x]) => {
                let length = length(builder, x);
                x.iter().map(|&x| lane!(builder, FDiv(x, length))).collect()
            }
            (GlslOp::Cross, [x, y]) if x.len() == 3 && y.len() == 3 => {
                let term = |(i, j): (usize, usize)| {
                    lane!(
                        builder,
                        FSub(FMul({ x[i] }, { y[j] }), FMul({ y[i] }, { x[j] }))
                    )
                };
                [(1, 2), (2, 0), (0, 1)].map(term).into()
            }
            (GlslOp::FaceForward, [normal, incident, reference]) => {
                let facing = lane!(builder, FLt({ dot(builder, reference, incident) }, 0.0));
                normal
                    .iter()
                    .map(|&n| lane!(builder, Select(facing, n, FNeg(n))))
                    .collect()
            }
            (GlslOp::Reflect, [incident, normal]) => {
                let twice = lane!(builder, FMul(2.0, { dot(builder, normal, incident) }));
                incident
                    .iter()
                    .zip(normal.iter())
                    .map(|(&i, &n)| lane!(builder, FSub(i, FMul(twice, n))))
                    .collect()
            }
            (GlslOp::Refract, [incident, normal, eta]) => {
                let cosine = dot(builder, normal, incident);
                let eta = convert(builder, eta[0], builder.width(incident[0]));
                let k = lane!(
                    builder,
                    FSub(1.0, FMul(FMul(eta, eta), FSub(1.0, FMul(cosine, cosine))))
                );
                let bend = lane!(builder, FAdd(FMul(eta, cosine), Sqrt(k)));
                let each = |(&i, &n): (&Value, &Value)| {
                    lane!(
                        builder,
                        Select(FLt(k, 0.0), 0.0, FSub(FMul(eta, i), FMul(bend, n)))
                    )
                };
                incident.iter().zip(normal.iter()).map(each).collect()
            }
            (GlslOp::Determinant | GlslOp::MatrixInverse, [leaves]) => {
                let matrix = Some(self.matrix(self.id(words[0])?, leaves)?)
                    .filter(|matrix| matrix.is_square());
                let matrix = matrix.ok_or_else(|| self.ill_formed())?;
                let determinant = matrix.determinant(&mut self.builder);
                if op == GlslOp::Determinant {
                    return Ok(Some(vec![determinant]));
                }
                let adjugate = matrix.adjugate(&mut self.builder);
                self.map([&adjugate], |this, [leaf]| {
                    let leaf = lane!(this.builder, FDiv(leaf, determinant));
                    this.undefined_if(leaf, "the matrix is singular", |builder| {
                        lane!(builder, FEq(determinant, 0.0))
                    })
                })
            }
            _ => return Ok(None),
        }))
    }
}

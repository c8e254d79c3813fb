//! GLSL.std.450.

use std::f64::consts::PI;

use spirula_binary::Result;
use spirula_ir::scalar::{Operation, Width};
use spirula_spec::GlslOp;

use super::arithmetic::repack;
use super::matrix::dot;
use super::{Leaves, Lowering, controls, elementary};
use spirula_lanes::Value;
use spirula_lanes::build::Builder;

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

pub(super) fn convert(b: &mut Builder, x: Value, to: Width) -> Value {
    b.compute(Operation::FResize, to, &[x])
}

/// Applies a function that has no half-precision form of its own.
pub(super) fn widened<const N: usize>(
    b: &mut Builder,
    args: [Value; N],
    f: impl FnOnce(&mut Builder, [Value; N]) -> Value,
) -> Value {
    let width = b.width(args[0]);
    let args = args.map(|arg| convert(b, arg, width.max(Width::W32)));
    let result = f(b, args);
    convert(b, result, width)
}

fn length(b: &mut Builder, x: &[Value]) -> Value {
    if let [x] = *x {
        lane!(b, FAbs(x))
    } else {
        lane!(b, Sqrt({ dot(b, x, x) }))
    }
}

/// The index of the highest set bit, or -1.
pub(super) fn highest_bit(b: &mut Builder, x: Value) -> Value {
    lane!(b, Sub({ b.width(x).bits() - 1 }, LeadingZeros(x)))
}

/// The index of the lowest set bit, or -1.
pub(super) fn lowest_bit(b: &mut Builder, x: Value) -> Value {
    let alone = lane!(b, And(x, Neg(x)));
    highest_bit(b, alone)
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
                .for_each(|it| *it = self.b.compute(Operation::SResize, width, &[*it]));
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
                this.b.apply(operation, &args[..operation.arity()])
            }));
        }
        if let Some(function) = row(ELEMENTARY, op) {
            return Some(self.map([first], |this, x| {
                widened(&mut this.b, x, |b, [x]| function(b, x))
            }));
        }
        if let Some([max, min, less]) = row(CLAMPS, op)
            && let [x, low, high] = operands
        {
            return Some(self.map([x, low, high], |this, [x, low, high]| {
                let raised = this.b.apply(max, &[x, low]);
                let clamped = this.b.apply(min, &[raised, high]);
                this.undefined_if(clamped, "the minimum is above the maximum", |b| {
                    b.apply(less, &[high, low])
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
            let pieces = self.map([first], |Self { b, .. }, [x]| {
                let scaled = lane!(b, Round(FMul(FMin(FMax(x, least), 1.0), scale)));
                b.compute(
                    if signed {
                        Operation::FToS
                    } else {
                        Operation::FToU
                    },
                    width,
                    &[scaled],
                )
            });
            return Some(repack(&mut self.b, &pieces, Width::W32));
        }
        let pieces = repack(&mut self.b, first, width);
        Some(self.map([&pieces], |Self { b, .. }, [x]| {
            let whole = b.compute(
                if signed {
                    Operation::SToF
                } else {
                    Operation::UToF
                },
                Width::W32,
                &[x],
            );
            lane!(b, FMax(FDiv(whole, scale), least))
        }))
    }

    fn componentwise(&mut self, op: GlslOp, operands: &[Leaves], to: Width) -> Option<Vec<Value>> {
        macro_rules! each {
            (|$b:ident, $($operand:ident),*| $body:expr $(, undefined if $bad:expr => $why:literal)?) => {
                self.map([$(&$operand[..]),*], |this, [$($operand),*]| {
                    let result = { let $b = &mut this.b; $body };
                    $(let result = this.undefined_if(result, $why, |$b| $bad);)?
                    result
                })
            };
        }
        let signed_result = |b: &mut Builder, x: Value| b.compute(Operation::SResize, to, &[x]);
        Some(match (op, operands) {
            (GlslOp::FSign, [x]) => each!(|b, x| lane!(
                b,
                Select(FLt(0.0, x), 1.0, Select(FLt(x, 0.0), { -1.0 }, x))
            )),
            (GlslOp::SSign, [x]) => each!(|b, x| lane!(b, SMax(SMin(x, 1), { -1 }))),
            (GlslOp::Fract, [x]) => each!(|b, x| lane!(b, FSub(x, Floor(x)))),
            (GlslOp::Radians, [x]) => each!(|b, x| lane!(b, FMul(x, { PI / 180.0 }))),
            (GlslOp::Degrees, [x]) => each!(|b, x| lane!(b, FMul(x, { 180.0 / PI }))),
            (GlslOp::InverseSqrt, [x]) => {
                each!(|b, x| widened(b, [x], |b, [x]| lane!(b, FDiv(1.0, Sqrt(x)))))
            }
            (GlslOp::Atan2, [y, x]) => {
                each!(|b, y, x| widened(b, [y, x], |b, [y, x]| elementary::atan2(b, y, x)),
                undefined if lane!(b, And(FEq(x, 0.0), FEq(y, 0.0))) => "both operands are zero")
            }
            (GlslOp::Pow, [x, y]) => {
                each!(|b, x, y| widened(b, [x, y], |b, [x, y]| elementary::pow(b, x, y)),
                undefined if lane!(b, Or(FLt(x, 0.0), And(FEq(x, 0.0), FLe(y, 0.0))))
                    => "the base is negative, or is zero under an exponent that is not positive")
            }
            (GlslOp::FMix, [x, y, a]) => {
                each!(|b, x, y, a| lane!(b, FAdd(FMul(x, FSub(1.0, a)), FMul(y, a))))
            }
            (GlslOp::Step, [edge, x]) => {
                each!(|b, edge, x| lane!(b, Select(FLt(x, edge), { b.constant(to, 0) }, 1.0)))
            }
            (GlslOp::SmoothStep, [low, high, x]) => each!(|b, low, high, x| {
                let t = lane!(b, FMin(FMax(FDiv(FSub(x, low), FSub(high, low)), 0.0), 1.0));
                lane!(b, FMul(FMul(t, t), FSub(3.0, FMul(2.0, t))))
            }, undefined if lane!(b, FLe(high, low)) => "the first edge is not below the second"),
            (GlslOp::ModfStruct, [x]) => {
                let fractions = each!(|b, x| {
                    let magnitude = lane!(b, FAbs(x));
                    let fraction = lane!(
                        b,
                        Select(
                            FEq(magnitude, { f64::INFINITY }),
                            0.0,
                            FSub(magnitude, Trunc(magnitude))
                        )
                    );
                    lane!(b, Or(fraction, Xor(x, magnitude)))
                });
                [fractions, each!(|b, x| lane!(b, Trunc(x)))].concat()
            }
            (GlslOp::FrexpStruct, [x]) => {
                let infinite =
                    |b: &mut Builder, x: Value| lane!(b, Not(FLt(FAbs(x), { f64::INFINITY })));
                let fractions = each!(|b, x| widened(b, [x], |b, [x]| elementary::frexp(b, x).0));
                let exponents = each!(|b, x| {
                    let x = convert(b, x, to.max(Width::W32));
                    elementary::frexp(b, x).1
                }, undefined if infinite(b, x) => "the operand is infinite or a NaN");
                [fractions, exponents].concat()
            }
            (GlslOp::Ldexp, [x, exponent]) => each!(|b, x, exponent| {
                let exponent = b.compute(
                    Operation::SResize,
                    b.width(exponent).max(Width::W32),
                    &[exponent],
                );
                let exponent = lane!(b, SMin(SMax(exponent, { i32::MIN }), { i32::MAX }));
                let exponent = b.resize(exponent, Width::W32);
                widened(b, [x], |b, [x]| elementary::ldexp(b, x, exponent))
            }),
            (GlslOp::FindILsb, [x]) => each!(|b, x| {
                let index = lowest_bit(b, x);
                signed_result(b, index)
            }),
            (GlslOp::FindUMsb | GlslOp::FindSMsb, [x]) => each!(|b, x| {
                let x = if op == GlslOp::FindSMsb {
                    lane!(b, Xor(x, Sar(x, { b.width(x).bits() - 1 })))
                } else {
                    x
                };
                let index = highest_bit(b, x);
                signed_result(b, index)
            }),
            (GlslOp::PackDouble2x32 | GlslOp::UnpackDouble2x32, [x]) => repack(&mut self.b, x, to),
            (GlslOp::PackHalf2x16, [x]) => {
                let halves = each!(|b, x| convert(b, x, Width::W16));
                repack(&mut self.b, &halves, to)
            }
            (GlslOp::UnpackHalf2x16, [x]) => {
                let halves = repack(&mut self.b, x, Width::W16);
                let flushes =
                    self.controls.flushed.has(Width::W16) || self.controls.flushed.has(to);
                each!(|b, halves| {
                    let half = if flushes {
                        controls::flushed(b, halves)
                    } else {
                        halves
                    };
                    convert(b, half, to)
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
        let b = &mut self.b;
        Ok(Some(match (op, operands) {
            (GlslOp::Length, [x]) => vec![length(b, x)],
            (GlslOp::Distance, [x, y]) => {
                let difference =
                    Vec::from_iter(x.iter().zip(y.iter()).map(|(&x, &y)| lane!(b, FSub(x, y))));
                vec![length(b, &difference)]
            }
            (GlslOp::Normalize, [x]) => {
                let length = length(b, x);
                x.iter().map(|&x| lane!(b, FDiv(x, length))).collect()
            }
            (GlslOp::Cross, [x, y]) if x.len() == 3 && y.len() == 3 => {
                let term = |(i, j): (usize, usize)| {
                    lane!(b, FSub(FMul({ x[i] }, { y[j] }), FMul({ y[i] }, { x[j] })))
                };
                [(1, 2), (2, 0), (0, 1)].map(term).into()
            }
            (GlslOp::FaceForward, [normal, incident, reference]) => {
                let facing = lane!(b, FLt({ dot(b, reference, incident) }, 0.0));
                normal
                    .iter()
                    .map(|&n| lane!(b, Select(facing, n, FNeg(n))))
                    .collect()
            }
            (GlslOp::Reflect, [incident, normal]) => {
                let twice = lane!(b, FMul(2.0, { dot(b, normal, incident) }));
                incident
                    .iter()
                    .zip(normal.iter())
                    .map(|(&i, &n)| lane!(b, FSub(i, FMul(twice, n))))
                    .collect()
            }
            (GlslOp::Refract, [incident, normal, eta]) => {
                let cosine = dot(b, normal, incident);
                let eta = convert(b, eta[0], b.width(incident[0]));
                let k = lane!(
                    b,
                    FSub(1.0, FMul(FMul(eta, eta), FSub(1.0, FMul(cosine, cosine))))
                );
                let bend = lane!(b, FAdd(FMul(eta, cosine), Sqrt(k)));
                let each = |(&i, &n): (&Value, &Value)| {
                    lane!(
                        b,
                        Select(FLt(k, 0.0), 0.0, FSub(FMul(eta, i), FMul(bend, n)))
                    )
                };
                incident.iter().zip(normal.iter()).map(each).collect()
            }
            (GlslOp::Determinant | GlslOp::MatrixInverse, [leaves]) => {
                let matrix = Some(self.matrix(self.id(words[0])?, leaves)?)
                    .filter(|matrix| matrix.is_square());
                let matrix = matrix.ok_or_else(|| self.ill_formed())?;
                let determinant = matrix.determinant(&mut self.b);
                if op == GlslOp::Determinant {
                    return Ok(Some(vec![determinant]));
                }
                let adjugate = matrix.adjugate(&mut self.b);
                self.map([&adjugate], |this, [leaf]| {
                    let leaf = lane!(this.b, FDiv(leaf, determinant));
                    this.undefined_if(leaf, "the matrix is singular", |b| {
                        lane!(b, FEq(determinant, 0.0))
                    })
                })
            }
            _ => return Ok(None),
        }))
    }
}

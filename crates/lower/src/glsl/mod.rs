//! The extended instruction set GLSL.std.450.
//!
//! This file has the functions that work on each component by itself. Their formulas are those of
//! the specification, since Vulkan defines their precision by those.

mod geometry;
mod packing;

use std::f64::consts::PI;

use spirula_binary::Result;
use spirula_ir::ScalarKind;
use spirula_ir::scalar::{Operation, Width};
use spirula_lanes::build::Builder;
use spirula_lanes::{Value, Values, lane};
use spirula_spec::GlslOp;

use crate::access::Qualifiers;
use crate::common::{self, inverse_sqrt, is_finite, step, widened};
use crate::integer::{highest_bit, lowest_bit, sign_mask};
use crate::{Leaves, Lowering, elementary};

/// The one scalar operation that an instruction is, if there is one.
fn direct_operation(op: GlslOp) -> Option<Operation> {
    Some(match op {
        GlslOp::Round | GlslOp::RoundEven => Operation::Round,
        GlslOp::Trunc => Operation::Trunc,
        GlslOp::FAbs => Operation::FAbs,
        GlslOp::SAbs => Operation::Abs,
        GlslOp::Floor => Operation::Floor,
        GlslOp::Ceil => Operation::Ceil,
        GlslOp::Sqrt => Operation::Sqrt,
        GlslOp::FMin | GlslOp::NMin => Operation::FMin,
        GlslOp::UMin => Operation::UMin,
        GlslOp::SMin => Operation::SMin,
        GlslOp::FMax | GlslOp::NMax => Operation::FMax,
        GlslOp::UMax => Operation::UMax,
        GlslOp::SMax => Operation::SMax,
        GlslOp::Fma => Operation::Fma,
        _ => return None,
    })
}

/// The elementary function of one operand that an instruction is, if there is one.
fn elementary_function(op: GlslOp) -> Option<fn(&mut Builder, Value) -> Value> {
    Some(match op {
        GlslOp::Sin => elementary::sin,
        GlslOp::Cos => elementary::cos,
        GlslOp::Tan => elementary::tan,
        GlslOp::Asin => elementary::asin,
        GlslOp::Acos => elementary::acos,
        GlslOp::Atan => elementary::atan,
        GlslOp::Sinh => elementary::sinh,
        GlslOp::Cosh => elementary::cosh,
        GlslOp::Tanh => elementary::tanh,
        GlslOp::Asinh => elementary::asinh,
        GlslOp::Acosh => elementary::acosh,
        GlslOp::Atanh => elementary::atanh,
        GlslOp::Exp => elementary::exp,
        GlslOp::Log => elementary::log,
        GlslOp::Exp2 => elementary::exp2,
        GlslOp::Log2 => elementary::log2,
        _ => return None,
    })
}

/// Whether an instruction is approximated by a polynomial, in single precision.
pub(crate) fn is_elementary(op: GlslOp) -> bool {
    elementary_function(op).is_some() || matches!(op, GlslOp::Pow | GlslOp::Atan2)
}

impl Lowering<'_> {
    /// The instruction `op`, which is called `name`, and whose operands are `words`.
    pub(crate) fn glsl(&mut self, op: GlslOp, name: &str, words: &[u32]) -> Result<Vec<Value>> {
        match op {
            GlslOp::InterpolateAtCentroid
            | GlslOp::InterpolateAtSample
            | GlslOp::InterpolateAtOffset => {
                return self.interpolate_at(op, words);
            }
            GlslOp::Modf | GlslOp::ModfStruct | GlslOp::Frexp | GlslOp::FrexpStruct => {
                return self.split_float(op, words);
            }
            _ => {}
        }
        let to = self.result_width()?;
        if to == Width::W64 && is_elementary(op) {
            return Err(self.unsupported(format!("{name} of a 64-bit float")));
        }
        let operands = self.operands(words)?;
        let leaves = self
            .componentwise(op, &operands, to)
            .or_else(|| self.packing(op, &operands, to));
        if let Some(leaves) = leaves {
            return Ok(leaves);
        }
        let leaves = self.geometric(op, words, &operands)?;
        leaves.ok_or_else(|| self.unsupported(format!("{name} here")))
    }

    /// The result of a function of each component, if `op` is one.
    fn componentwise(&mut self, op: GlslOp, operands: &[Leaves], to: Width) -> Option<Vec<Value>> {
        let count = operands.iter().map(|leaves| leaves.len()).max()?;
        let component = |n: usize| {
            let args: Values = operands
                .iter()
                .map(|leaves| leaves[n % leaves.len()])
                .collect();
            self.glsl_component(op, &args, to)
        };
        (0..count).map(component).collect()
    }

    fn glsl_component(&mut self, op: GlslOp, args: &[Value], to: Width) -> Option<Value> {
        let builder = &mut self.builder;
        if let Some(operation) = direct_operation(op) {
            return Some(builder.apply(operation, args));
        }
        if let Some(function) = elementary_function(op) {
            return Some(widened(builder, [args[0]], |builder, [x]| {
                function(builder, x)
            }));
        }
        Some(match (op, args) {
            (GlslOp::FSign, &[x]) => {
                let is_positive = lane!(builder, FLt(0.0, x));
                let otherwise = lane!(builder, Select(FLt(x, 0.0), { -1.0 }, x));
                lane!(builder, Select(is_positive, 1.0, otherwise))
            }
            (GlslOp::SSign, &[x]) => lane!(builder, SMax(SMin(x, 1), { -1 })),
            (GlslOp::Fract, &[x]) => lane!(builder, FSub(x, Floor(x))),
            (GlslOp::Radians, &[x]) => lane!(builder, FMul(x, { PI / 180.0 })),
            (GlslOp::Degrees, &[x]) => lane!(builder, FMul(x, { 180.0 / PI })),
            (GlslOp::InverseSqrt, &[x]) => inverse_sqrt(builder, x),
            (GlslOp::FMix, &[x, y, a]) => lane!(builder, FAdd(FMul(x, FSub(1.0, a)), FMul(y, a))),
            (GlslOp::Step, &[edge, x]) => step(builder, edge, x),
            (GlslOp::SmoothStep, &[low, high, x]) => self.smooth_step(low, high, x),
            (GlslOp::FClamp | GlslOp::NClamp, &[x, low, high]) => {
                self.clamp(ScalarKind::Float, x, low, high)
            }
            (GlslOp::UClamp, &[x, low, high]) => self.clamp(ScalarKind::Unsigned, x, low, high),
            (GlslOp::SClamp, &[x, low, high]) => self.clamp(ScalarKind::Signed, x, low, high),
            (GlslOp::Atan2, &[y, x]) => {
                let angle = widened(builder, [y, x], |builder, [y, x]| {
                    elementary::atan2(builder, y, x)
                });
                self.undefined_if(angle, "both operands are zero", |builder| {
                    lane!(builder, And(FEq(x, 0.0), FEq(y, 0.0)))
                })
            }
            (GlslOp::Pow, &[x, y]) => {
                let power = widened(builder, [x, y], |builder, [x, y]| {
                    elementary::pow(builder, x, y)
                });
                let why = "the base is negative, or is zero under an exponent that is not positive";
                self.undefined_if(power, why, |builder| {
                    lane!(builder, Or(FLt(x, 0.0), And(FEq(x, 0.0), FLe(y, 0.0))))
                })
            }
            (GlslOp::Ldexp, &[x, exponent]) => {
                let exponent = saturated_word(builder, exponent);
                widened(builder, [x], |builder, [x]| {
                    elementary::ldexp(builder, x, exponent)
                })
            }
            (GlslOp::FindILsb | GlslOp::FindUMsb | GlslOp::FindSMsb, &[x]) => {
                let index = match op {
                    GlslOp::FindILsb => lowest_bit(builder, x),
                    GlslOp::FindUMsb => highest_bit(builder, x),
                    _ => {
                        // That of a negative number is its highest zero.
                        let sign = sign_mask(builder, x);
                        let flipped = lane!(builder, Xor(x, sign));
                        highest_bit(builder, flipped)
                    }
                };
                builder.compute(Operation::SResize, to, &[index])
            }
            _ => return None,
        })
    }

    /// `Modf` and `Frexp`, which store their second part through a pointer, and their forms that
    /// return both parts in a struct.
    fn split_float(&mut self, op: GlslOp, words: &[u32]) -> Result<Vec<Value>> {
        let pointer = match (op, words) {
            (GlslOp::Modf | GlslOp::Frexp, &[_, pointer]) => Some(self.pointer(self.id(pointer)?)?),
            (GlslOp::ModfStruct | GlslOp::FrexpStruct, [_]) => None,
            _ => return Err(self.ill_formed()),
        };
        let leaves = self.leaves(self.id(words[0])?)?;
        let second_type = match &pointer {
            Some(pointer) => pointer.layout.ty,
            None => self.result_type()?,
        };
        let second_width = self.widths(second_type)?.pop().unwrap_or(Width::W32);
        let split = |&x: &Value| match op {
            GlslOp::Modf | GlslOp::ModfStruct => common::modf(&mut self.builder, x),
            _ => self.frexp(x, second_width),
        };
        let (mut firsts, seconds): (Vec<Value>, Vec<Value>) = leaves.iter().map(split).unzip();
        match pointer {
            Some(pointer) => self.store(&pointer, &seconds, Qualifiers::default())?,
            None => firsts.extend(seconds),
        }
        Ok(firsts)
    }

    /// A float's fraction, and its exponent as an integer of this width.
    fn frexp(&mut self, x: Value, exponent_width: Width) -> (Value, Value) {
        let (fraction, exponent) = common::frexp(&mut self.builder, x);
        let exponent = self.undefined_if(exponent, "the operand is infinite or a NaN", |builder| {
            let is_finite = is_finite(builder, x);
            lane!(builder, Not(is_finite))
        });
        let exponent = self
            .builder
            .compute(Operation::SResize, exponent_width, &[exponent]);
        (fraction, exponent)
    }
}

/// The 32-bit signed integer that is nearest to one of any width.
fn saturated_word(builder: &mut Builder, x: Value) -> Value {
    let width = builder.width(x).max(Width::W32);
    let x = builder.compute(Operation::SResize, width, &[x]);
    let x = lane!(builder, SMin(SMax(x, { i32::MIN }), { i32::MAX }));
    builder.resize(x, Width::W32)
}

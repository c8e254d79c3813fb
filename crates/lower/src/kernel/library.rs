//! The extended instruction set OpenCL.std: finds which of the files beside this has each function.

use std::f64::consts::{LOG2_10, LOG10_2};

use spirula_binary::Result;
use spirula_ir::scalar::{Operation, Width};
use spirula_ir::{Scalar, ScalarKind};
use spirula_lanes::build::Builder;
use spirula_lanes::{PrintArgument, PrintFormat, StmtKind, Value, lane};
use spirula_spec::OpenClOp as Cl;

use super::{exact, integer, precise};
use crate::access::Qualifiers;
use crate::common::{self, widened};
use crate::{Leaves, Lowering, elementary};

/// The functions whose last operand is a pointer, through which they store a second result.
const WITH_SECOND_RESULT: &[Cl] = &[
    Cl::fract,
    Cl::frexp,
    Cl::modf,
    Cl::remquo,
    Cl::sincos,
    Cl::lgamma_r,
];

/// The one scalar operation that a function is, if there is one.
fn direct_operation(op: Cl) -> Option<Operation> {
    Some(match op {
        Cl::ceil => Operation::Ceil,
        Cl::floor => Operation::Floor,
        Cl::trunc => Operation::Trunc,
        Cl::rint => Operation::Round,
        Cl::fabs => Operation::FAbs,
        Cl::fma | Cl::mad => Operation::Fma,
        Cl::fmax | Cl::fmax_common => Operation::FMax,
        Cl::fmin | Cl::fmin_common => Operation::FMin,
        Cl::sqrt | Cl::half_sqrt | Cl::native_sqrt => Operation::Sqrt,
        Cl::half_divide | Cl::native_divide => Operation::FDiv,
        Cl::s_abs => Operation::Abs,
        Cl::clz => Operation::LeadingZeros,
        Cl::popcount => Operation::CountOnes,
        Cl::rotate => Operation::Rotate,
        Cl::s_max => Operation::SMax,
        Cl::u_max => Operation::UMax,
        Cl::s_min => Operation::SMin,
        Cl::u_min => Operation::UMin,
        Cl::s_mul_hi => Operation::SMulHigh,
        Cl::u_mul_hi => Operation::UMulHigh,
        Cl::s_mul24 | Cl::u_mul24 => Operation::Mul,
        _ => return None,
    })
}

/// The result, if the code that shaders have for this function is precise enough for a kernel's
/// floats of up to 32 bits.
fn shader_function(builder: &mut Builder, op: Cl, x: Value, y: Value) -> Option<Value> {
    let function: fn(&mut Builder, Value) -> Value = match op {
        Cl::exp | Cl::half_exp | Cl::native_exp => elementary::exp,
        Cl::exp2 | Cl::half_exp2 | Cl::native_exp2 => elementary::exp2,
        Cl::log | Cl::half_log | Cl::native_log => elementary::log,
        Cl::log2 | Cl::half_log2 | Cl::native_log2 => elementary::log2,
        Cl::half_log10 | Cl::native_log10 => |builder, x| {
            let logarithm = elementary::log2(builder, x);
            lane!(builder, FMul(logarithm, LOG10_2))
        },
        Cl::half_exp10 | Cl::native_exp10 => |builder, x| {
            let exponent = lane!(builder, FMul(x, LOG2_10));
            elementary::exp2(builder, exponent)
        },
        Cl::native_sin => elementary::sin,
        Cl::native_cos => elementary::cos,
        Cl::native_tan => elementary::tan,
        Cl::half_powr | Cl::native_powr => {
            return Some(widened(builder, [x, y], |builder, [x, y]| {
                elementary::pow(builder, x, y)
            }));
        }
        _ => return None,
    };
    Some(widened(builder, [x], |builder, [x]| function(builder, x)))
}

impl Lowering<'_> {
    /// The function `op`, which is called `name`, and whose operands are `words`.
    pub(crate) fn opencl(&mut self, op: Cl, name: &str, words: &[u32]) -> Result<Vec<Value>> {
        if !self.is_kernel() {
            return Err(self.unsupported(format!("{name} of OpenCL.std in a shader")));
        }
        match op {
            Cl::prefetch => Ok(Vec::new()),
            Cl::printf => self.printf(words),
            _ if name.starts_with("vload") => self.vector_load(op, words),
            _ if name.starts_with("vstore") => self.vector_store(op, words).map(|()| Vec::new()),
            _ if WITH_SECOND_RESULT.contains(&op) => self.with_second_result(op, words),
            _ => {
                let (to, count) = self.result_shape()?;
                let operands = self.operands(words)?;
                if let Some(leaves) = self.vector_function(op, &operands) {
                    return Ok(leaves);
                }
                let components = self.components(&operands, count)?.into_iter();
                let leaves = components
                    .map(|args| self.scalar_function(op, to, args))
                    .collect::<Option<_>>();
                leaves.ok_or_else(|| self.unsupported(format!("{name} of OpenCL.std")))
            }
        }
    }

    /// For each of `count` components, that of each operand. A scalar goes with every component,
    /// and a function with fewer than three operands gets its first again, which it ignores.
    fn components(&self, operands: &[Leaves], count: usize) -> Result<Vec<[Value; 3]>> {
        let first = operands.first().ok_or_else(|| self.ill_formed())?;
        let padded = [0, 1, 2].map(|index| operands.get(index).unwrap_or(first));
        Ok((0..count)
            .map(|n| padded.map(|leaves| leaves[n % leaves.len()]))
            .collect())
    }

    /// One component of a result of width `to`.
    fn scalar_function(&mut self, op: Cl, to: Width, args: [Value; 3]) -> Option<Value> {
        let [x, y, z] = args;
        match op {
            Cl::smoothstep => return Some(self.smooth_step(x, y, z)),
            Cl::fclamp => return Some(self.clamp(ScalarKind::Float, x, y, z)),
            Cl::u_clamp => return Some(self.clamp(ScalarKind::Unsigned, x, y, z)),
            Cl::s_clamp => return Some(self.clamp(ScalarKind::Signed, x, y, z)),
            _ => {}
        }
        let builder = &mut self.builder;
        if let Some(operation) = direct_operation(op) {
            return Some(builder.apply(operation, &args[..operation.arity()]));
        }
        if to < Width::W64
            && let Some(result) = shader_function(builder, op, x, y)
        {
            return Some(result);
        }
        integer::apply(builder, op, to, args)
            .or_else(|| exact::apply(builder, op, args))
            .or_else(|| precise::apply(builder, op, to, x, y))
    }

    fn with_second_result(&mut self, op: Cl, words: &[u32]) -> Result<Vec<Value>> {
        let (&pointer, words) = words.split_last().ok_or_else(|| self.ill_formed())?;
        let pointer = self.pointer(self.id(pointer)?)?;
        let (to, count) = self.result_shape()?;
        let operands = self.operands(words)?;
        let components = self.components(&operands, count)?;
        let builder = &mut self.builder;
        let apply = |[x, y, _]: [Value; 3]| match op {
            Cl::fract => exact::fract(builder, x),
            Cl::frexp => common::frexp(builder, x),
            Cl::modf => common::modf(builder, x),
            Cl::remquo => exact::nearest_remainder(builder, x, y),
            Cl::sincos => precise::sin_and_cos(builder, to, x),
            _ => precise::lgamma_and_sign(builder, to, x),
        };
        let (firsts, seconds): (Vec<Value>, Vec<Value>) = components.into_iter().map(apply).unzip();
        self.store(&pointer, &seconds, Qualifiers::default())?;
        Ok(firsts)
    }

    /// The format is passed by its address, as each string is, since a kernel may choose between
    /// several as it runs.
    fn printf(&mut self, words: &[u32]) -> Result<Vec<Value>> {
        let mut operands = Vec::new();
        let mut arguments = Vec::new();
        for &word in words {
            let id = self.id(word)?;
            if self.module.pointee(self.type_of(id)?).is_some() {
                let scalar = Scalar {
                    kind: ScalarKind::Unsigned,
                    width: self.address_width(),
                };
                arguments.push(PrintArgument {
                    scalar,
                    components: 1,
                });
                operands.push(self.address_bits(id)?);
            } else {
                let scalar = self.scalar_of(id)?;
                let leaves = self.leaves(id)?;
                self.charge(leaves.len())?;
                arguments.push(PrintArgument {
                    scalar,
                    components: leaves.len() as u32,
                });
                operands.extend_from_slice(&leaves);
            }
        }
        let format = self.builder.add_format(PrintFormat {
            text: String::new(),
            arguments,
            strings: None,
        });
        self.builder.effect(StmtKind::Print(format), &operands);
        let success = self.builder.word(0);
        Ok(vec![success])
    }
}

//! OpenCL.std: which of the other files has each function, and those that work on memory or on whole vectors.

use std::f64::consts::{LOG2_10, LOG10_2};

use spirula_binary::Result;
use spirula_ir::scalar::{Operation, Width};
use spirula_ir::{Scalar, ScalarKind};
use spirula_spec::{FPRoundingMode, OpenClOp as Cl};

use super::super::glsl::{convert, widened};
use super::super::pointer::Pointer;
use super::super::{Leaves, Lowering, elementary};
use super::precise::{LOG_OF_2, LOG_OF_10, Math, TO_BASE_2, TO_BASE_10};
use super::{exact, integer};
use spirula_lanes::build::Builder;
use spirula_lanes::{PrintFormat, StmtKind, Value, lane};

/// The functions that are one scalar operation.
const DIRECT: &[(&[Cl], Operation)] = &[
    (&[Cl::ceil], Operation::Ceil),
    (&[Cl::floor], Operation::Floor),
    (&[Cl::trunc], Operation::Trunc),
    (&[Cl::rint], Operation::Round),
    (&[Cl::fabs], Operation::FAbs),
    (&[Cl::fma, Cl::mad], Operation::Fma),
    (&[Cl::fmax, Cl::fmax_common], Operation::FMax),
    (&[Cl::fmin, Cl::fmin_common], Operation::FMin),
    (&[Cl::sqrt, Cl::half_sqrt, Cl::native_sqrt], Operation::Sqrt),
    (&[Cl::half_divide, Cl::native_divide], Operation::FDiv),
    (&[Cl::s_abs], Operation::Abs),
    (&[Cl::clz], Operation::LeadingZeros),
    (&[Cl::popcount], Operation::CountOnes),
    (&[Cl::rotate], Operation::Rotate),
    (&[Cl::s_max], Operation::SMax),
    (&[Cl::u_max], Operation::UMax),
    (&[Cl::s_min], Operation::SMin),
    (&[Cl::u_min], Operation::UMin),
    (&[Cl::s_mul_hi], Operation::SMulHigh),
    (&[Cl::u_mul_hi], Operation::UMulHigh),
    (&[Cl::s_mul24, Cl::u_mul24], Operation::Mul),
];

/// Each clamp's maximum, minimum and comparison.
const CLAMPS: &[(Cl, [Operation; 3])] = &[
    (
        Cl::fclamp,
        [Operation::FMax, Operation::FMin, Operation::FLt],
    ),
    (
        Cl::u_clamp,
        [Operation::UMax, Operation::UMin, Operation::ULt],
    ),
    (
        Cl::s_clamp,
        [Operation::SMax, Operation::SMin, Operation::SLt],
    ),
];

type Function = fn(&mut Builder, Value, Value) -> Value;

/// The functions for which shaders' code in single precision is close enough.
const QUICK: &[(&[Cl], Function)] = &[
    (&[Cl::exp, Cl::half_exp, Cl::native_exp], |builder, x, _| {
        elementary::exp(builder, x)
    }),
    (
        &[Cl::exp2, Cl::half_exp2, Cl::native_exp2],
        |builder, x, _| elementary::exp2(builder, x),
    ),
    (&[Cl::log, Cl::half_log, Cl::native_log], |builder, x, _| {
        elementary::log(builder, x)
    }),
    (
        &[Cl::log2, Cl::half_log2, Cl::native_log2],
        |builder, x, _| elementary::log2(builder, x),
    ),
    (&[Cl::half_log10, Cl::native_log10], |builder, x, _| {
        lane!(builder, FMul({ elementary::log2(builder, x) }, LOG10_2))
    }),
    (&[Cl::half_exp10, Cl::native_exp10], |builder, x, _| {
        let power = lane!(builder, FMul(x, LOG2_10));
        elementary::exp2(builder, power)
    }),
    (&[Cl::native_sin], |builder, x, _| {
        elementary::sin(builder, x)
    }),
    (&[Cl::native_cos], |builder, x, _| {
        elementary::cos(builder, x)
    }),
    (&[Cl::native_tan], |builder, x, _| {
        elementary::tan(builder, x)
    }),
    (&[Cl::half_powr, Cl::native_powr], elementary::pow),
];

/// One component of an elementary function of doubles, and of a second result if it has one.
fn precise(m: &mut Math<'_>, op: Cl, x: Value, y: Value) -> Option<(Value, Option<Value>)> {
    let one = m.number(1.0);
    let in_half_turns = matches!(op, Cl::asinpi | Cl::acospi | Cl::atanpi | Cl::atan2pi);
    let power = |m: &mut Math<'_>, logarithm| {
        let logarithm = m.known(logarithm);
        m.power(logarithm, x)
    };
    let result = match op {
        Cl::exp | Cl::half_exp | Cl::native_exp => power(m, [1.0, 0.0]),
        Cl::exp2 | Cl::half_exp2 | Cl::native_exp2 => power(m, LOG_OF_2),
        Cl::exp10 | Cl::half_exp10 | Cl::native_exp10 => power(m, LOG_OF_10),
        Cl::expm1 => m.expm1(x),
        Cl::log | Cl::half_log | Cl::native_log => m.log(x, [1.0, 0.0]),
        Cl::log2 | Cl::half_log2 | Cl::native_log2 => m.log(x, TO_BASE_2),
        Cl::log10 | Cl::half_log10 | Cl::native_log10 => m.log(x, TO_BASE_10),
        Cl::log1p => m.log1p(x),
        Cl::pow | Cl::pown => m.pow(x, y),
        Cl::powr | Cl::half_powr | Cl::native_powr => {
            let logarithm = m.logarithm(x);
            m.power(logarithm, y)
        }
        Cl::rootn => m.root(x, y),
        Cl::cbrt => {
            let three = m.number(3.0);
            m.root(x, three)
        }
        Cl::hypot => lane!(
            m,
            Select({ m.any_infinite(&[x, y]) }, { f64::INFINITY }, {
                m.length(&[x, y])
            })
        ),
        Cl::sin | Cl::half_sin | Cl::native_sin => m.sin_cos(x)[0],
        Cl::cos | Cl::half_cos | Cl::native_cos => m.sin_cos(x)[1],
        Cl::sinpi => m.sin_cos_pi(x)[0],
        Cl::cospi => m.sin_cos_pi(x)[1],
        Cl::tan | Cl::half_tan | Cl::native_tan | Cl::tanpi => {
            let [sine, cosine] = if op == Cl::tanpi {
                m.sin_cos_pi(x)
            } else {
                m.sin_cos(x)
            };
            lane!(m, FDiv(sine, cosine))
        }
        Cl::sincos | Cl::lgamma_r => {
            let [first, second] = if op == Cl::sincos {
                m.sin_cos(x)
            } else {
                m.lgamma(x)
            };
            return Some((first, Some(second)));
        }
        Cl::atan | Cl::atanpi => m.atan2(x, one, in_half_turns),
        Cl::atan2 | Cl::atan2pi => m.atan2(x, y, in_half_turns),
        Cl::asin | Cl::asinpi | Cl::acos | Cl::acospi => {
            let leg = m.other_leg(x);
            let (up, across) = if matches!(op, Cl::asin | Cl::asinpi) {
                (x, leg)
            } else {
                (leg, x)
            };
            m.atan2(up, across, in_half_turns)
        }
        Cl::sinh => m.sinh(x),
        Cl::cosh => m.cosh(x),
        Cl::tanh => m.tanh(x),
        Cl::asinh => m.asinh(x),
        Cl::acosh => m.acosh(x),
        Cl::atanh => m.atanh(x),
        Cl::erf => m.erf(x),
        Cl::erfc => m.erfc(x),
        Cl::tgamma => m.tgamma(x),
        Cl::lgamma => m.lgamma(x)[0],
        _ => return None,
    };
    Some((result, None))
}

/// One component of a result of width `to`, and of a second result if there is one.
fn component(
    builder: &mut Builder,
    op: Cl,
    to: Width,
    args: [Value; 3],
) -> Option<(Value, Option<Value>)> {
    let [x, y, _] = args;
    if let Some(&(_, operation)) = DIRECT.iter().find(|row| row.0.contains(&op)) {
        return Some((builder.apply(operation, &args[..operation.arity()]), None));
    }
    if let Some((_, function)) = QUICK
        .iter()
        .find(|row| row.0.contains(&op) && to < Width::W64)
    {
        return Some((
            widened(builder, [x, y], |builder, [x, y]| function(builder, x, y)),
            None,
        ));
    }
    if let Some(result) =
        integer::apply(builder, op, to, args).or_else(|| exact::apply(builder, op, args))
    {
        return Some((result, None));
    }
    if let Some((first, second)) = exact::apply_twice(builder, op, args) {
        return Some((first, Some(second)));
    }
    let widening = if matches!(op, Cl::pown | Cl::rootn) {
        Operation::SToF
    } else {
        Operation::FResize
    };
    let x = convert(builder, x, Width::W64);
    let y = builder.compute(widening, Width::W64, &[y]);
    let (first, second) = precise(
        &mut Math {
            builder,
            is_double: to == Width::W64,
        },
        op,
        x,
        y,
    )?;
    Some((
        convert(builder, first, to),
        second.map(|it| {
            if op == Cl::sincos {
                convert(builder, it, to)
            } else {
                it
            }
        }),
    ))
}

impl Lowering<'_> {
    pub(crate) fn opencl(&mut self, op: Cl, name: &str, words: &[u32]) -> Result<Vec<Value>> {
        let (words, output) = match (op, words) {
            _ if !self.is_kernel() => {
                return Err(self.unsupported(format!("{name} of OpenCL.std in a shader")));
            }
            (Cl::prefetch, _) => return Ok(Vec::new()),
            (Cl::printf, _) => return self.printf(words),
            _ if name.starts_with("vload") => return self.vector_load(op, words),
            _ if name.starts_with("vstore") => {
                return self.vector_store(op, words).map(|()| Vec::new());
            }
            (
                Cl::fract | Cl::frexp | Cl::modf | Cl::remquo | Cl::sincos | Cl::lgamma_r,
                [words @ .., pointer],
            ) => (words, Some(self.pointer(self.id(*pointer)?)?)),
            _ => (words, None),
        };
        let (to, count) = self.result_shape()?;
        let operands = self.operands(words)?;
        if let Some(leaves) = self.of_vectors(op, &operands) {
            return Ok(leaves);
        }
        let first = operands.first().ok_or_else(|| self.ill_formed())?;
        let mut results = (Vec::new(), Vec::new());
        for n in 0..count {
            let args = [0, 1, 2]
                .map(|index| operands.get(index).unwrap_or(first))
                .map(|it| it[n % it.len()]);
            let found = self
                .bounded(op, args)
                .map(|it| (it, None))
                .or_else(|| component(&mut self.builder, op, to, args));
            let (result, second) =
                found.ok_or_else(|| self.unsupported(format!("{name} of OpenCL.std")))?;
            results.0.push(result);
            results.1.extend(second);
        }
        output.map_or(Ok(()), |pointer| {
            self.store(&pointer, &results.1, Default::default())
        })?;
        Ok(results.0)
    }

    /// One component of a function that is undefined unless its bounds are in order.
    fn bounded(&mut self, op: Cl, args @ [x, y, z]: [Value; 3]) -> Option<Value> {
        if op == Cl::smoothstep {
            let result = exact::apply(&mut self.builder, op, args)?;
            return Some(self.undefined_if(
                result,
                "the first edge is not below the second",
                |builder| lane!(builder, FLe(y, x)),
            ));
        }
        let &(_, [max, min, less]) = CLAMPS.iter().find(|row| row.0 == op)?;
        let raised = self.builder.apply(max, &[x, y]);
        let clamped = self.builder.apply(min, &[raised, z]);
        Some(
            self.undefined_if(clamped, "the minimum is above the maximum", |builder| {
                builder.apply(less, &[z, y])
            }),
        )
    }

    /// A function whose result's components do not each come from the same components of its operands alone.
    fn of_vectors(&mut self, op: Cl, operands: &[Leaves]) -> Option<Vec<Value>> {
        let builder = &mut self.builder;
        let first = operands.first()?;
        let width = builder.width(first[0]);
        let doubles = |builder: &mut Builder, x: &[Value]| {
            Vec::from_iter(x.iter().map(|&x| convert(builder, x, Width::W64)))
        };
        let wide = match (op, operands) {
            (Cl::select, [no, yes, condition]) => {
                let is_scalar = condition.len() == 1;
                return Some(self.map(
                    [no, yes, condition],
                    |Self { builder, .. }, [no, yes, it]| {
                        lane!(
                            builder,
                            Select(
                                {
                                    if is_scalar {
                                        lane!(builder, Ne(it, 0))
                                    } else {
                                        lane!(builder, SLt(it, 0))
                                    }
                                },
                                yes,
                                no
                            )
                        )
                    },
                ));
            }
            (Cl::shuffle | Cl::shuffle2, [sources @ .., mask]) if !sources.is_empty() => {
                let all = sources.concat();
                return Some(self.map([mask], |Self { builder, .. }, [index]| {
                    let index = lane!(builder, And(index, { all.len() as u32 - 1 }));
                    (0..).zip(&all).fold(all[0], |chosen, (n, &leaf)| {
                        lane!(builder, Select(Eq(index, { n as u32 }), leaf, chosen))
                    })
                }));
            }
            (Cl::cross, [x, y]) if x.len() >= 3 && y.len() >= 3 => {
                let term = |(i, j): (usize, usize)| {
                    lane!(
                        builder,
                        FSub(FMul({ x[i] }, { y[j] }), FMul({ y[i] }, { x[j] }))
                    )
                };
                let mut product = Vec::from([(1, 2), (2, 0), (0, 1)].map(term));
                product.resize(x.len(), builder.constant(width, 0));
                return Some(product);
            }
            (Cl::length | Cl::fast_length | Cl::normalize | Cl::fast_normalize, [x]) => {
                doubles(builder, x)
            }
            (Cl::distance | Cl::fast_distance, [x, y]) => doubles(builder, x)
                .into_iter()
                .zip(doubles(builder, y))
                .map(|(x, y)| lane!(builder, FSub(x, y)))
                .collect(),
            _ => return None,
        };
        let mut m = Math {
            builder,
            is_double: width == Width::W64,
        };
        let results = if matches!(op, Cl::normalize | Cl::fast_normalize) {
            m.normalize(&wide)
        } else {
            vec![m.length(&wide)]
        };
        Some(
            results
                .into_iter()
                .map(|result| convert(builder, result, width))
                .collect(),
        )
    }

    /// The pointer to each of `count` scalars in the vector that is `offset` vectors from `base`.
    fn vector_at(&mut self, op: Cl, offset: u32, base: u32, count: usize) -> Result<Vec<Pointer>> {
        let offset = self.scalar(self.id(offset)?)?;
        let base = self.pointer(self.id(base)?)?;
        let is_padded = count == 3
            && matches!(
                op,
                Cl::vloada_halfn | Cl::vstorea_halfn | Cl::vstorea_halfn_r
            );
        if base.layout.leaves != 1 {
            return Err(self.ill_formed());
        }
        let size = base.layout.size;
        let first = self.stepped(
            &base,
            offset,
            size * if is_padded { 4 } else { count as u32 },
        );
        Ok((0..count as u32)
            .map(|n| first.part(n * size, &base.layout))
            .collect())
    }

    fn vector_load(&mut self, op: Cl, words: &[u32]) -> Result<Vec<Value>> {
        let &[offset, base, ..] = words else {
            return Err(self.ill_formed());
        };
        let (to, count) = self.result_shape()?;
        let leaves = self
            .vector_at(op, offset, base, count)?
            .into_iter()
            .map(|pointer| {
                let leaf = self.load(&pointer, Default::default())?[0];
                Ok(if op == Cl::vloadn {
                    leaf
                } else {
                    convert(&mut self.builder, leaf, to)
                })
            });
        leaves.collect()
    }

    fn vector_store(&mut self, op: Cl, words: &[u32]) -> Result<()> {
        let &[data, offset, base, ref mode @ ..] = words else {
            return Err(self.ill_formed());
        };
        let leaves = self.leaves(self.id(data)?)?;
        let mode = mode.first().copied().map(FPRoundingMode);
        for (pointer, &leaf) in self
            .vector_at(op, offset, base, leaves.len())?
            .iter()
            .zip(leaves.iter())
        {
            let leaf = if op == Cl::vstoren {
                leaf
            } else {
                self.builder.narrowed(leaf, Width::W16, mode)
            };
            self.store(pointer, &[leaf], Default::default())?;
        }
        Ok(())
    }

    /// The format goes by its address, as each string does, since a compiler may choose between several as it runs.
    fn printf(&mut self, words: &[u32]) -> Result<Vec<Value>> {
        let mut leaves = Vec::new();
        let mut arguments = Vec::new();
        for &word in words {
            let id = self.id(word)?;
            let (scalar, values) = match self.module.pointee(self.type_of(id)?) {
                Some(_) => (
                    Scalar {
                        kind: ScalarKind::Unsigned,
                        width: self.address_width(),
                    },
                    [self.address_bits(id)?].into(),
                ),
                None => (self.scalar_of(id)?, self.leaves(id)?),
            };
            arguments.push(spirula_lanes::PrintArgument {
                scalar,
                components: values.len() as u32,
            });
            leaves.extend_from_slice(&values);
        }
        let format = self.builder.add_format(PrintFormat {
            text: String::new(),
            arguments,
            strings: None,
        });
        self.builder.effect(StmtKind::Print(format), &leaves);
        Ok(vec![self.builder.word(0)])
    }
}

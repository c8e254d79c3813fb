//! Float controls, and bfloat16.

use std::cmp::Ordering;

use fastrand::Rng;
use half::bf16;

use crate::kernel::{Kernel, Row};
use crate::number::{FLOATS, Float, Int, integers, tuples};

fn under(mode: &str, float: Float, name: &str, signature: String) -> Kernel {
    let mut kernel = Kernel::instruction(name, signature);
    kernel.capabilities =
        format!("OpCapability {mode}\nOpCapability FMAKHR\nOpExtension \"SPV_KHR_fma\"\n");
    kernel.modes = format!("OpExecutionMode %main {mode} {}", float.bits);
    kernel
}

fn signature(float: Float, arity: usize) -> String {
    format!(
        "{}-> f{}",
        format!("f{} ", float.bits).repeat(arity),
        float.bits
    )
}

/// A finite float's magnitude as an integer and a power of two.
fn exactly(x: f64) -> (u128, i32) {
    let (fraction, exponent) = libm::frexp(x.abs());
    ((fraction * 2f64.powi(53)) as u128, exponent - 53)
}

/// `x * y + z` for finite operands, cut short to a float. Zeros are left to the caller.
fn toward_zero(float: Float, x: f64, y: f64, z: f64) -> f64 {
    let [x_bits, y_bits] = [x, y].map(exactly);
    let addend = exactly(z);
    let terms = [
        (
            (x_bits.0 * y_bits.0, x_bits.1 + y_bits.1),
            x.signum() * y.signum(),
        ),
        (addend, z.signum()),
    ];
    let top = |(bits, exponent): (u128, i32)| {
        bits.checked_ilog2()
            .map_or(i32::MIN, |high| high as i32 + exponent)
    };
    // What is far below the greater term counts only as not being zero.
    let unit = top(terms[0].0).max(top(addend)) - 120;
    let aligned = |((bits, exponent), sign): ((u128, i32), f64)| {
        let cut = (unit - exponent).clamp(0, 127);
        let kept = (bits >> cut) << (exponent - unit).clamp(0, 127)
            | u128::from(bits & ((1 << cut) - 1) != 0);
        kept as i128 * sign as i128
    };
    let sum = aligned(terms[0]) + aligned(terms[1]);
    let last = top((sum.unsigned_abs(), unit)).max(float.least) - float.digits;
    let kept = sum
        .unsigned_abs()
        .checked_shr((last - unit).max(0) as u32)
        .unwrap_or(0);
    libm::scalbn(kept as f64, last.max(unit))
        .min(float.greatest())
        .copysign(sum as f64)
}

#[test]
fn arithmetic_rounds_toward_zero() {
    type Terms = fn(&[f64]) -> [f64; 3];
    let operations: [(&str, usize, Terms); 4] = [
        ("OpFAdd", 2, |x| [x[0], 1.0, x[1]]),
        ("OpFSub", 2, |x| [x[0], 1.0, -x[1]]),
        ("OpFMul", 2, |x| [x[0], x[1], -0.0]),
        ("OpFmaKHR", 3, |x| [x[0], x[1], x[2]]),
    ];
    let rng = &mut Rng::with_seed(1);
    for float in FLOATS {
        for (name, arity, terms) in operations
            .into_iter()
            .filter(|&(_, arity, _)| arity == 2 || float != Float::DOUBLE)
        {
            let rows = tuples(&float.values(rng), arity, rng);
            under("RoundingModeRTZ", float, name, signature(float, arity)).equals(rows, |row| {
                let [x, y, z] = terms(
                    &row.iter()
                        .map(|&bits| float.decode(bits))
                        .collect::<Vec<_>>(),
                );
                let is_plain =
                    [x, y, z].iter().all(|term| term.is_finite()) && x.mul_add(y, z) != 0.0;
                Some(vec![float.encode(if is_plain {
                    toward_zero(float, x, y, z)
                } else {
                    x.mul_add(y, z)
                })])
            });
        }
    }
}

#[test]
fn conversions_round_toward_zero() {
    let rng = &mut Rng::with_seed(2);
    let half = Float::HALF;
    let cut = |x: f64| {
        half.encode(if x.is_finite() && x != 0.0 {
            toward_zero(half, x, 1.0, 0.0)
        } else {
            x
        })
    };
    under("RoundingModeRTZ", half, "OpFConvert", "f32 -> f16".into())
        .equals(tuples(&Float::SINGLE.values(rng), 1, rng), |row| {
            Some(vec![cut(Float::SINGLE.decode(row[0]))])
        });
    under(
        "RoundingModeRTZ",
        half,
        "OpConvertSToF",
        "i32 -> f16".into(),
    )
    .equals(tuples(&integers(32, rng), 1, rng), |row| {
        Some(vec![cut(Int::new(row[0], 32).s as f64)])
    });
}

#[test]
fn denormal_results_are_flushed_at_one_width_only() {
    type Function = fn(f64, f64) -> f64;
    let functions: [(&str, usize, Function); 5] = [
        ("OpFAdd", 2, |x, y| x + y),
        ("OpFMul", 2, |x, y| x * y),
        ("OpFNegate", 1, |x, _| -x),
        ("FAbs", 1, |x, _| x.abs()),
        ("OpCopyObject", 1, |x, _| x),
    ];
    let rng = &mut Rng::with_seed(3);
    for (float, flushed) in FLOATS
        .into_iter()
        .map(|float| (float, float))
        .chain([(Float::SINGLE, Float::HALF)])
    {
        for (name, arity, function) in functions {
            let rows = tuples(&float.values(rng), arity, rng);
            under("DenormFlushToZero", flushed, name, signature(float, arity)).equals(
                rows,
                |row| {
                    let result =
                        float.round(function(float.decode(row[0]), float.decode(row[arity - 1])));
                    let is_flushed = result.abs() < 2f64.powi(float.least)
                        && float == flushed
                        && name != "OpCopyObject";
                    Some(vec![float.encode(if is_flushed {
                        0f64.copysign(result)
                    } else {
                        result
                    })])
                },
            );
        }
    }
}

#[test]
fn a_broken_promise_of_no_infinity_is_reported() {
    let single = Float::SINGLE;
    for (x, flags, finding) in [
        (2.0, 3, None),
        (f64::INFINITY, 1, None),
        (f64::INFINITY, 2, Some("undefined-result")),
    ] {
        let mut kernel = Kernel::instruction("OpFAdd", signature(single, 2));
        kernel.capabilities =
            "OpCapability FloatControls2\nOpExtension \"SPV_KHR_float_controls2\"\n".into();
        kernel.modes = format!("OpExecutionModeId %main FPFastMathDefault %f32 %u32_{flags}");
        kernel.finding = finding;
        kernel.gives(
            &vec![vec![single.encode(x), single.encode(1.0)]; 64],
            &vec![vec![single.encode(x + 1.0)]; 64],
        );
    }
}

fn with_bfloats(signature: &str, body: &str) -> Kernel {
    let mut kernel = Kernel::new(signature, body);
    kernel.capabilities = "OpCapability BFloat16TypeKHR
        OpCapability BFloat16DotProductKHR
        OpExtension \"SPV_KHR_bfloat16\"\n"
        .into();
    kernel.declarations = "\n\n%bf = OpTypeFloat 16 BFloat16KHR
        %bf2 = OpTypeVector %bf 2
        %three = OpConstant %bf 3.0"
        .into();
    kernel
}

fn value(bits: u64) -> f64 {
    bf16::from_bits(bits as u16).into()
}

/// The nearest bfloat16 by a search, where `compare` orders a candidate or a midpoint with the true
/// magnitude.
fn nearest(is_negative: bool, compare: impl Fn(f64) -> Ordering) -> u64 {
    let midpoint = |bits: u64| (value(bits) + value(bits + 1).min(2f64.powi(128))) / 2.0;
    let stops = |&bits: &u64| {
        compare(midpoint(bits)).is_gt() || (compare(midpoint(bits)).is_eq() && bits % 2 == 0)
    };
    (0..0x7f80).find(stops).unwrap_or(0x7f80) | u64::from(is_negative) << 15
}

#[test]
fn bfloats_are_rounded_once() {
    let rng = &mut Rng::with_seed(4);
    let body = |op: &str| {
        format!("%narrow = {op} %bf %a\n%r = OpBitcast %u16 %narrow\n%s = OpFConvert %f32 %narrow")
    };
    let both = |bits: u64| -> Row { vec![bits, bits << 16] };
    for float in FLOATS {
        let ties = [1.0 + 1.0 / 256.0, 1.0 + 3.0 / 256.0]
            .into_iter()
            .flat_map(|tie| [tie, tie + float.ulp(1.0), tie - float.ulp(1.0)]);
        let values = [
            float.values(rng),
            ties.map(|tie| float.encode(tie)).collect(),
        ]
        .concat();
        with_bfloats(&format!("f{} -> u16 f32", float.bits), &body("OpFConvert")).equals(
            tuples(&values, 1, rng),
            |row| {
                let x = Some(float.decode(row[0])).filter(|x| !x.is_nan())?;
                Some(both(nearest(x.is_sign_negative(), |candidate| {
                    candidate.total_cmp(&x.abs())
                })))
            },
        );
    }
    let values = [integers(64, rng), vec![(257 << 40) + 1, 257 << 40]].concat();
    with_bfloats("i64 -> u16 f32", &body("OpConvertSToF")).equals(tuples(&values, 1, rng), |row| {
        let x = Int::new(row[0], 64).s;
        Some(both(nearest(x < 0, |candidate| {
            (candidate as i128)
                .cmp(&x.abs())
                .then(candidate.total_cmp(&candidate.trunc()))
        })))
    });
}

#[test]
fn constant_bfloats_are_rounded_once() {
    let tie = 1.0 + 1.0 / 256.0;
    for (x, bits) in [
        (tie, 0x3f80),
        (tie + f64::EPSILON, 0x3f81),
        (-tie - 2.0 / 256.0, 0xbf82),
        (1e300, 0x7f80),
        (1e-300, 0),
    ] {
        let mut kernel = with_bfloats(
            "u32 -> u16 f32",
            "%r = OpBitcast %u16 %narrow\n%s = OpCopyObject %f32 %wide",
        );
        kernel.declarations += &format!(
            "\n%x = OpSpecConstant %f64 {x:e}\n%narrow = OpSpecConstantOp %bf FConvert %x
            %wide = OpSpecConstantOp %f32 FConvert %narrow"
        );
        kernel.gives(&vec![vec![0]; 64], &vec![vec![bits, bits << 16]; 64]);
    }
}

#[test]
fn bfloats_have_dot_products_and_constants() {
    let rng = &mut Rng::with_seed(5);
    let body =
        "%x = OpBitcast %bf2 %a\n%y = OpCompositeInsert %bf2 %three %x 0\n%dot = OpDot %bf %x %y
        %r = OpBitcast %u16 %dot
        %s = OpConvertFToS %i32 %dot";
    let rows = (0..100).map(|_| {
        (0..2)
            .map(|_| bf16::from_f32(rng.f32() * 20.0 - 10.0).to_bits().into())
            .collect()
    });
    with_bfloats("v2u16 -> u16 i32", body).equals(rows.collect(), |row| {
        let dot = bf16::from_f32(value(row[0]) as f32 * 3.0 + (value(row[1]) as f32).powi(2));
        Some(vec![
            dot.to_bits().into(),
            (dot.to_f32() as i32 as u32).into(),
        ])
    });
}

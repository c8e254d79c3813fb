//! The float instructions whose results are exact or correctly rounded, at each width.
//!
//! The references compute in `f64`. That has more than twice the digits of the narrower formats, so
//! rounding its sum, product, quotient or root once more gives the correctly rounded one.

use fastrand::Rng;

use crate::kernel::Kernel;
use crate::number::{FLOATS, Float, INT_BITS, Int, integers, tuples, wrap};

/// Checks an instruction at each width, with `T` in its signature for the type.
fn check<const N: usize>(
    name: &str,
    signature: &str,
    reference: fn(Float, &[f64]) -> Option<[f64; N]>,
) {
    let rng = &mut Rng::with_seed(1);
    let (operands, results) = signature.split_once(" -> ").unwrap();
    for float in FLOATS {
        let kernel = Kernel::instruction(name, signature.replace('T', &format!("f{}", float.bits)));
        kernel.equals(
            tuples(&float.values(rng), operands.matches('T').count(), rng),
            |row| {
                let wanted = reference(
                    float,
                    &row.iter()
                        .map(|&bits| float.decode(bits))
                        .collect::<Vec<_>>(),
                )?;
                let encode = |(value, ty)| {
                    if ty == "T" {
                        float.encode(value)
                    } else {
                        wrap(value as i128, 32)
                    }
                };
                Some(
                    wanted
                        .into_iter()
                        .zip(results.split(' '))
                        .map(encode)
                        .collect(),
                )
            },
        );
    }
}

/// Rows of `name: |operands| reference;` for one signature. A reference may have a guard before it.
macro_rules! table {
    ($signature:literal, $float:tt; $($name:ident: |$($x:ident),+| $(if $guard:expr =>)? [$($result:expr),+];)+) => {
        $(check(stringify!($name), $signature, |$float, operands| {
            let &[$($x),+] = operands else { unreachable!() };
            (true $(&& $guard)?).then(|| [$(f64::from($result)),+])
        });)+
    };
}

/// Of two numbers, with -0 below +0; of a number and a NaN, the number.
fn least(a: f64, b: f64) -> f64 {
    if a.is_nan() || !b.is_nan() && b.total_cmp(&a).is_lt() {
        b
    } else {
        a
    }
}

fn greatest(a: f64, b: f64) -> f64 {
    -least(-a, -b)
}

/// A single's is rounded once only if it is computed as a single.
fn fused(float: Float, a: f64, b: f64, c: f64) -> f64 {
    if float == Float::SINGLE {
        (a as f32).mul_add(b as f32, c as f32).into()
    } else {
        a.mul_add(b, c)
    }
}

fn ordered(a: f64, b: f64) -> bool {
    a.partial_cmp(&b).is_some()
}

/// A remainder is as precise as `a - b * trunc(a / b)`, which for these is exact, but for the sign
/// of a zero.
fn has_plain_remainder(a: f64, b: f64) -> bool {
    [a, b]
        .iter()
        .all(|x| x.abs() <= 3.0 && (2.0 * x).fract() == 0.0)
        && a % b != 0.0
        && b != 0.0
}

fn frexp(value: f64) -> (f64, f64) {
    let mut significand = value;
    let mut exponent = 0.0;
    while significand != 0.0 && !(0.5..1.0).contains(&significand.abs()) {
        let step = if significand.abs() < 0.5 { -1.0 } else { 1.0 };
        significand /= 2f64.powf(step);
        exponent += step;
    }
    (significand, exponent)
}

#[test]
fn arithmetic() {
    table! { "T -> T", _;
        OpFNegate: |a| [-a];
        FAbs: |a| [a.abs()];
        FSign: |a| if !a.is_nan() && a.to_bits() != (-0.0f64).to_bits()
            => [if a == 0.0 { 0.0 } else { a.signum() }];
        Round: |a| if a.fract().abs() != 0.5 => [a.round()];
        RoundEven: |a| [a.round_ties_even()];
        Trunc: |a| [a.trunc()];
        Floor: |a| [a.floor()];
        Ceil: |a| [a.ceil()];
        Fract: |a| [a - a.floor()];
        Sqrt: |a| if a >= 0.0 => [a.sqrt()];
    }
    table! { "T T -> T", _;
        OpFAdd: |a, b| [a + b];
        OpFSub: |a, b| [a - b];
        OpFMul: |a, b| [a * b];
        OpFDiv: |a, b| [a / b];
        OpFRem: |a, b| if has_plain_remainder(a, b) => [a % b];
        OpFMod: |a, b| if has_plain_remainder(a, b) => [(a % b + b) % b];
        FMin: |a, b| if ordered(a, b) => [least(a, b)];
        FMax: |a, b| if ordered(a, b) => [greatest(a, b)];
        NMin: |a, b| [least(a, b)];
        NMax: |a, b| [greatest(a, b)];
        Step: |edge, x| [if x < edge { 0.0 } else { 1.0 }];
    }
    table! { "T T T -> T", _;
        FClamp: |a, b, c| if b <= c && !a.is_nan() => [least(greatest(a, b), c)];
        NClamp: |a, b, c| if b <= c => [least(greatest(a, b), c)];
    }
    table! { "T T T -> T", float;
        Fma: |a, b, c| [fused(float, a, b, c)];
    }
    table! { "T -> T T", _;
        ModfStruct: |a| [if a.is_infinite() { 0.0 } else { a.fract() }.copysign(a), a.trunc()];
    }
    table! { "T -> T i32", _;
        FrexpStruct: |a| if a.is_finite() => [frexp(a).0, frexp(a).1];
    }
}

#[test]
fn comparisons() {
    table! { "T -> bool", _;
        OpIsNan: |a| [a.is_nan()];
        OpIsInf: |a| [a.is_infinite()];
    }
    table! { "T T -> bool", _;
        OpFOrdEqual: |a, b| [a == b];
        OpFOrdNotEqual: |a, b| [ordered(a, b) && a != b];
        OpFOrdLessThan: |a, b| [a < b];
        OpFOrdLessThanEqual: |a, b| [a <= b];
        OpFOrdGreaterThan: |a, b| [a > b];
        OpFOrdGreaterThanEqual: |a, b| [a >= b];
        OpFUnordEqual: |a, b| [!ordered(a, b) || a == b];
        OpFUnordNotEqual: |a, b| [a != b];
        OpFUnordLessThan: |a, b| [!ordered(a, b) || a < b];
        OpFUnordLessThanEqual: |a, b| [!ordered(a, b) || a <= b];
        OpFUnordGreaterThan: |a, b| [!ordered(a, b) || a > b];
        OpFUnordGreaterThanEqual: |a, b| [!ordered(a, b) || a >= b];
    }
}

#[test]
fn ldexp() {
    let rng = &mut Rng::with_seed(1);
    for float in FLOATS {
        let exponents = [
            float.least,
            float.least / 2,
            -3,
            0,
            1,
            9,
            1 - float.least,
            2 - float.least,
        ];
        let rows = float
            .values(rng)
            .into_iter()
            .flat_map(|bits| exponents.map(|n| vec![bits, wrap(n.into(), 32)]));
        Kernel::instruction("Ldexp", format!("f{0} i32 -> f{0}", float.bits)).equals(
            rows.collect(),
            |row| {
                let value = float.decode(row[0]);
                let n = row[1] as i32;
                let scaled = if n > 1000 {
                    value * 2.0 * 2f64.powi(n - 1)
                } else {
                    value * 2f64.powi(n)
                };
                float
                    .round(scaled)
                    .is_finite()
                    .then(|| vec![float.encode(scaled)])
            },
        );
    }
}

#[test]
fn conversions() {
    let rng = &mut Rng::with_seed(1);
    for float in FLOATS {
        let mut values = float.values(rng);
        // Beside the limits of each integer, and just past a tie of each narrower float.
        let limits = [7, 8, 15, 16, 31, 32, 63, 64].map(|n| 2f64.powi(n));
        values.extend(
            limits
                .iter()
                .flat_map(|&limit| [limit - float.ulp(limit / 2.0), -limit])
                .map(|value| float.encode(value)),
        );
        values.extend([11, 24].map(|n| float.encode(1.0 + 2f64.powi(-n) + float.ulp(1.0))));
        let name = format!("f{}", float.bits);
        let rows = tuples(&values, 1, rng);
        for to in FLOATS.into_iter().filter(|&to| to != float) {
            Kernel::instruction("OpFConvert", format!("{name} -> f{}", to.bits))
                .equals(rows.clone(), |row| {
                    Some(vec![to.encode(float.decode(row[0]))])
                });
        }
        for (bits, sign) in INT_BITS
            .into_iter()
            .flat_map(|bits| [(bits, 'U'), (bits, 'S')])
        {
            let least = if sign == 'S' {
                -(2f64.powi(bits as i32 - 1))
            } else {
                0.0
            };
            Kernel::instruction(&format!("OpConvertFTo{sign}"), format!("{name} -> u{bits}"))
                .equals(rows.clone(), |row| {
                    let whole = float.decode(row[0]).trunc();
                    (least..least + 2f64.powi(bits as i32))
                        .contains(&whole)
                        .then(|| vec![wrap(whole as i128, bits)])
                });
            let mut values = integers(bits, rng);
            values.push(wrap((1 << 62) + (1 << 38) + 1, bits));
            Kernel::instruction(&format!("OpConvert{sign}ToF"), format!("u{bits} -> {name}"))
                .equals(tuples(&values, 1, rng), |row| {
                    let value = if sign == 'S' {
                        Int::new(row[0], bits).s
                    } else {
                        row[0].into()
                    };
                    Some(vec![float.encode(if float == Float::SINGLE {
                        (value as f32).into()
                    } else {
                        value as f64
                    })])
                });
        }
    }
}

#[test]
fn quantising() {
    let rng = &mut Rng::with_seed(1);
    let single = Float::SINGLE;
    let half = Float::HALF;
    let mut values = single.values(rng);
    values.extend([65504.0, 65536.0, 3e-5, -3e-5, 6.2e-5].map(|value| single.encode(value)));
    Kernel::instruction("OpQuantizeToF16", "f32 -> f32").equals(tuples(&values, 1, rng), |row| {
        let rounded = half.round(single.decode(row[0]));
        Some(vec![single.encode(
            if rounded.abs() < 2f64.powi(half.least) {
                0.0f64.copysign(rounded)
            } else {
                rounded
            },
        )])
    });
}

#[test]
fn packing() {
    let rng = &mut Rng::with_seed(1);
    let single = Float::SINGLE;
    let half = Float::HALF;
    let join = |parts: Vec<u64>, bits: u32| {
        vec![
            parts
                .iter()
                .rev()
                .fold(0, |whole, part| whole << bits | part),
        ]
    };
    let part = |whole: u64, n: u32, bits: u32| wrap((whole >> (n * bits)).into(), bits);
    let words = tuples(&integers(32, rng), 1, rng);
    for (name, count, signed) in [
        ("Snorm4x8", 4, true),
        ("Unorm4x8", 4, false),
        ("Snorm2x16", 2, true),
        ("Unorm2x16", 2, false),
    ] {
        let bits = 32 / count;
        let least = if signed { -1.0 } else { 0.0 };
        let scale = 2f64.powi((bits - u32::from(signed)) as i32) - 1.0;
        // None of these scales to a tie, which may round either way.
        let values = [-7.0, -1.0, -0.75, -0.125, 0.0, 0.25, 0.625, 1.0, 1e9]
            .map(|value| single.encode(value));
        Kernel::instruction(&format!("Pack{name}"), format!("v{count}f32 -> u32")).equals(
            tuples(&values, count as usize, rng),
            |row| {
                let fixed = |&value| {
                    wrap(
                        (single.decode(value).clamp(least, 1.0) * scale).round() as i128,
                        bits,
                    )
                };
                Some(join(row.iter().map(fixed).collect(), bits))
            },
        );
        Kernel::instruction(&format!("Unpack{name}"), format!("u32 -> v{count}f32")).equals(
            words.clone(),
            |row| {
                let value = |int: Int| {
                    single.encode((if signed { int.s } else { int.u } as f64 / scale).max(least))
                };
                Some(
                    (0..count)
                        .map(|n| value(Int::new(part(row[0], n, bits), bits)))
                        .collect(),
                )
            },
        );
    }
    let numbers: Vec<_> = single
        .values(rng)
        .into_iter()
        .filter(|&bits| !single.decode(bits).is_nan())
        .collect();
    Kernel::instruction("PackHalf2x16", "v2f32 -> u32").equals(tuples(&numbers, 2, rng), |row| {
        Some(join(
            row.iter()
                .map(|&bits| half.encode(single.decode(bits)))
                .collect(),
            16,
        ))
    });
    Kernel::instruction("UnpackHalf2x16", "u32 -> v2f32").equals(words, |row| {
        Some(
            (0..2)
                .map(|n| single.encode(half.decode(part(row[0], n, 16))))
                .collect(),
        )
    });
    Kernel::instruction("PackDouble2x32", "v2u32 -> f64")
        .equals(tuples(&integers(32, rng), 2, rng), |row| {
            Some(join(row.into(), 32)).filter(|whole| f64::from_bits(whole[0]).is_finite())
        });
    Kernel::instruction("UnpackDouble2x32", "f64 -> v2u32")
        .equals(tuples(&Float::DOUBLE.values(rng), 1, rng), |row| {
            Some((0..2).map(|n| part(row[0], n, 32)).collect())
        });
}

/// The forms of `Modf` and `Frexp` that store their second result.
#[test]
fn results_through_pointers() {
    let rng = &mut Rng::with_seed(1);
    let single = Float::SINGLE;
    type Reference = fn(f64) -> (f64, u64);
    let table: [(&str, &str, Reference); 2] = [
        ("Modf", "f32", |a| {
            (a.fract().copysign(a), Float::SINGLE.encode(a.trunc()))
        }),
        ("Frexp", "i32", |a| {
            (frexp(a).0, wrap(frexp(a).1 as i128, 32))
        }),
    ];
    for (name, ty, reference) in table {
        let body = format!(
            "%r = OpExtInst %v2f32 %glsl {name} %a %global_part\n%s = OpLoad %v2{ty} %global_part"
        );
        let mut kernel = Kernel::new(format!("v2f32 -> v2f32 v2{ty}"), body);
        kernel.declarations = format!(
            "\n\n%place = OpTypePointer Private %v2{ty}\n%global_part = OpVariable %place Private"
        );
        kernel.equals(tuples(&single.values(rng), 2, rng), |row| {
            let [a, b] = [0, 1].map(|n| {
                Some(single.decode(row[n]))
                    .filter(|value| value.is_finite())
                    .map(reference)
            });
            Some(vec![single.encode(a?.0), single.encode(b?.0), a?.1, b?.1])
        });
    }
}

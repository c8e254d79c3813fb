//! A kernel's conversions, in each direction of rounding and with saturation.

use std::cmp::Ordering;

use fastrand::Rng;

use crate::kernel::Kernel;
use crate::number::{FLOATS, Float, INT_BITS, Int, integers, tuples, wrap};

const MODES: [&str; 4] = ["RTE", "RTZ", "RTP", "RTN"];

/// A kernel that converts its operand once for each of `decorations`.
fn converting(op: &str, from: &str, to: &str, decorations: &[Vec<String>]) -> Kernel {
    let results = || ["%r", "%s", "%t", "%u"].into_iter().zip(decorations);
    let body: String = results()
        .map(|(result, _)| format!("{result} = {op} %{to} %a\n"))
        .collect();
    let mut kernel = Kernel::new(
        format!("{from} ->{}", format!(" {to}").repeat(decorations.len())),
        body,
    );
    let lines = results().flat_map(|(result, all)| {
        all.iter()
            .map(move |one| format!("OpDecorate {result} {one}\n"))
    });
    kernel.is_opencl = true;
    kernel.declarations = lines.collect::<String>() + "\n";
    kernel
}

fn in_each_mode(other: Option<&str>) -> [Vec<String>; 4] {
    MODES.map(|mode| {
        [format!("FPRoundingMode {mode}")]
            .into_iter()
            .chain(other.map(String::from))
            .collect()
    })
}

/// The roundings of a number in the order of [`MODES`], given the nearest float and how a float
/// compares with it.
pub fn roundings(
    float: Float,
    nearest: u64,
    compare: impl Fn(f64) -> Option<Ordering>,
) -> Vec<u64> {
    let is_negative = nearest >> (float.bits - 1) == 1;
    let [below, above] = [
        (Ordering::Greater, is_negative),
        (Ordering::Less, !is_negative),
    ]
    .map(
        |(wrong, grows)| match compare(float.decode(nearest)) == Some(wrong) {
            true if grows => nearest + 1,
            true => nearest - 1,
            false => nearest,
        },
    );
    vec![
        nearest,
        if is_negative { above } else { below },
        above,
        below,
    ]
}

#[test]
fn integers_to_floats() {
    let rng = &mut Rng::with_seed(1);
    for (bits, float) in [16, 32, 64]
        .into_iter()
        .flat_map(|bits| FLOATS.map(|float| (bits, float)))
    {
        for (op, signed) in [("OpConvertUToF", false), ("OpConvertSToF", true)] {
            let kernel = converting(
                op,
                &format!("u{bits}"),
                &format!("f{}", float.bits),
                &in_each_mode(None),
            );
            kernel.equals(
                tuples(&[integers(bits, rng), integers(bits, rng)].concat(), 1, rng),
                |row| {
                    let x = if signed {
                        Int::new(row[0], bits).s
                    } else {
                        row[0].into()
                    };
                    let nearest = if float == Float::SINGLE {
                        (x as f32).into()
                    } else {
                        x as f64
                    };
                    Some(roundings(float, float.encode(nearest), |rounded| {
                        Some((rounded as i128).cmp(&x))
                    }))
                },
            );
        }
    }
}

#[test]
fn floats_to_narrower_floats() {
    let rng = &mut Rng::with_seed(2);
    for (from, to) in [(1, 0), (2, 0), (2, 1)].map(|(from, to)| (FLOATS[from], FLOATS[to])) {
        let kernel = converting(
            "OpFConvert",
            &format!("f{}", from.bits),
            &format!("f{}", to.bits),
            &in_each_mode(None),
        );
        kernel.equals(tuples(&from.values(rng), 1, rng), |row| {
            let x = from.decode(row[0]);
            Some(roundings(to, to.encode(x), |rounded| {
                rounded.partial_cmp(&x)
            }))
        });
    }
}

fn clamped(value: i128, bits: u32, signed: bool) -> u64 {
    let least = if signed { -(1 << (bits - 1)) } else { 0 };
    wrap(value.clamp(least, least + (1 << bits) - 1), bits)
}

#[test]
fn floats_to_saturated_integers() {
    let rng = &mut Rng::with_seed(3);
    for (bits, float) in [8, 32, 64]
        .into_iter()
        .flat_map(|bits| FLOATS.map(|float| (bits, float)))
    {
        for (op, signed) in [("OpConvertFToU", false), ("OpConvertFToS", true)] {
            let decorations = in_each_mode(Some("SaturatedConversion"));
            let kernel = converting(
                op,
                &format!("f{}", float.bits),
                &format!("u{bits}"),
                &decorations,
            );
            kernel.equals(tuples(&float.values(rng), 1, rng), |row| {
                let roundings = [f64::round_ties_even, f64::trunc, f64::ceil, f64::floor];
                Some(
                    roundings
                        .map(|round| clamped(round(float.decode(row[0])) as i128, bits, signed))
                        .into(),
                )
            });
        }
    }
}

#[test]
fn integers_to_saturated_integers() {
    let rng = &mut Rng::with_seed(4);
    let ops = [
        ("OpUConvert", false, false),
        ("OpSConvert", true, true),
        ("OpSatConvertSToU", true, false),
        ("OpSatConvertUToS", false, true),
    ];
    for (from, to) in INT_BITS
        .into_iter()
        .flat_map(|from| [8, 32].map(|to| (from, to)))
    {
        for (op, signed, to_signed) in ops.into_iter().filter(|op| from != to || op.1 != op.2) {
            let decorations = [(signed == to_signed)
                .then(|| "SaturatedConversion".to_owned())
                .into_iter()
                .collect::<Vec<_>>()];
            let kernel = converting(op, &format!("u{from}"), &format!("u{to}"), &decorations);
            kernel.equals(tuples(&integers(from, rng), 1, rng), |row| {
                Some(vec![clamped(
                    if signed {
                        Int::new(row[0], from).s
                    } else {
                        row[0].into()
                    },
                    to,
                    to_signed,
                )])
            });
        }
    }
}

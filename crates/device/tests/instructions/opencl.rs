//! OpenCL.std, against its specification and the OpenCL environment's table of precision and list
//! of edge cases.
//!
//! The true values of elementary functions come from the host's and `libm`'s doubles, whose own
//! error is allowed for where the result is a double too.

use std::f64::consts::PI;

use fastrand::Rng;

use crate::kernel::{Kernel, Row};
use crate::number::{FLOATS, Float, INT_BITS, Int, integers, tuples, wrap};

type Function = fn(f64, f64) -> f64;

/// `sin(pi * x)` after `quarters` more quarter turns, with zeros that are positive.
fn turned(x: f64, quarters: u32) -> f64 {
    let halves = 2.0 * (x.abs() % 2.0);
    let angle = (halves - halves.round()) * PI / 2.0;
    [angle.sin(), angle.cos(), -angle.sin(), -angle.cos()]
        [(halves.round() as u32 + quarters) as usize % 4]
        + 0.0
}

fn sinpi(x: f64, _: f64) -> f64 {
    turned(x, 0) * 1f64.copysign(x)
}

/// Each function, how many operands it has, its greatest error in halves and in wider floats, and
/// its true value.
#[rustfmt::skip]
const ELEMENTARY: &[(&str, usize, [f64; 2], Function)] = &[
    ("acos", 1, [2.0, 4.0], |x, _| x.acos()),
    ("acospi", 1, [2.0, 5.0], |x, _| x.acos() / PI),
    ("asin", 1, [2.0, 4.0], |x, _| x.asin()),
    ("asinpi", 1, [2.0, 5.0], |x, _| x.asin() / PI),
    ("atan", 1, [2.0, 5.0], |x, _| x.atan()),
    ("atanpi", 1, [2.0, 5.0], |x, _| x.atan() / PI),
    ("atan2", 2, [2.0, 6.0], f64::atan2),
    ("atan2pi", 2, [2.0, 6.0], |y, x| y.atan2(x) / PI),
    ("acosh", 1, [2.0, 4.0], |x, _| if x < 1.0 { f64::NAN } else { libm::acosh(x) }),
    ("asinh", 1, [2.0, 4.0], |x, _| libm::asinh(x)),
    ("atanh", 1, [2.0, 5.0], |x, _| libm::atanh(x)),
    ("sin", 1, [2.0, 4.0], |x, _| libm::sin(x)),
    ("sinpi", 1, [2.0, 4.0], sinpi),
    ("cos", 1, [2.0, 4.0], |x, _| libm::cos(x)),
    ("cospi", 1, [2.0, 4.0], |x, _| turned(x, 1)),
    ("tan", 1, [2.5, 5.0], |x, _| libm::tan(x)),
    ("tanpi", 1, [2.0, 6.0], |x, y| sinpi(x, y) / turned(x, 1)),
    ("sinh", 1, [2.0, 4.0], |x, _| x.sinh()),
    ("cosh", 1, [2.0, 4.0], |x, _| x.cosh()),
    ("tanh", 1, [2.0, 5.0], |x, _| x.tanh()),
    ("cbrt", 1, [2.0, 2.0], |x, _| libm::cbrt(x)),
    ("exp", 1, [2.0, 3.0], |x, _| x.exp()),
    ("exp2", 1, [2.0, 3.0], |x, _| x.exp2()),
    ("exp10", 1, [2.0, 3.0], |x, _| 10f64.powf(x)),
    ("expm1", 1, [2.0, 3.0], |x, _| x.exp_m1()),
    ("log", 1, [2.0, 3.0], |x, _| x.ln()),
    ("log2", 1, [2.0, 3.0], |x, _| x.log2()),
    ("log10", 1, [2.0, 3.0], |x, _| x.log10()),
    ("log1p", 1, [2.0, 2.0], |x, _| x.ln_1p()),
    ("erf", 1, [4.0, 16.0], |x, _| libm::erf(x)),
    ("erfc", 1, [4.0, 16.0], |x, _| libm::erfc(x)),
    ("tgamma", 1, [4.0, 16.0], |x, _| libm::tgamma(x)),
    ("hypot", 2, [2.0, 4.0], f64::hypot),
    ("rsqrt", 1, [1.0, 2.0], |x, _| 1.0 / x.sqrt()),
    ("pow", 2, [4.0, 16.0], f64::powf),
    ("degrees", 1, [2.0, 2.0], |x, _| x.to_degrees()),
    ("radians", 1, [2.0, 2.0], |x, _| x.to_radians()),
    ("powr", 2, [4.0, 16.0], |x, y| if (y * x.ln()).is_nan() { f64::NAN } else { x.abs().powf(y) }),
];

/// The edges, and then values of every magnitude, small ones, and ones that are near 1 or where
/// exponentials end.
fn arguments(float: Float, arity: usize, rng: &mut Rng) -> Vec<Row> {
    let mut rows = tuples(&float.values(rng), arity, rng);
    let mut value = |kind: u32| {
        let x = rng.f64() * 2.0 - 1.0;
        match kind % 5 {
            0 => float.decode(rng.u64(..) >> (64 - float.bits)),
            1 => x * 1.5,
            2 => x * 30.0,
            3 => 1.0 + x * 0.5f64.powi(rng.i32(..float.digits).rem_euclid(float.digits)),
            _ => x * f64::from(float.least),
        }
    };
    rows.extend((0..2500).map(|n| {
        [n, n / 5]
            .map(|kind| float.encode(value(kind)))
            .into_iter()
            .take(arity)
            .collect::<Vec<_>>()
    }));
    rows
}

/// Whether `found` is within so many units of `wanted`. A true zero, infinity or NaN must be met
/// exactly.
fn is_near(float: Float, found: u64, wanted: f64, ulps: f64) -> bool {
    let limit = float.greatest();
    let value = float.decode(found);
    let slack = if float == Float::DOUBLE { 1.0 } else { 0.0 };
    let error = (value.clamp(-limit, limit) - wanted.clamp(-limit, limit)).abs();
    found == float.encode(wanted)
        || (wanted.is_finite() && wanted != 0.0 && error <= (ulps + slack) * float.ulp(wanted))
}

fn approximates(
    kernel: &Kernel,
    float: Float,
    rows: Vec<Row>,
    ulps: f64,
    reference: impl Fn(&[u64]) -> Vec<f64>,
) {
    kernel.satisfies(rows, |row, found| {
        let wanted = reference(row);
        let mut pairs = found.iter().zip(&wanted);
        if pairs.all(|(&found, &wanted)| is_near(float, found, wanted, ulps)) {
            return None;
        }
        let values: Vec<f64> = row
            .iter()
            .chain(found)
            .map(|&bits| float.decode(bits))
            .collect();
        Some(format!("{wanted:?}, for {values:?}"))
    });
}

fn signature(float: Float, arity: usize) -> String {
    format!(
        "{}-> f{}",
        format!("f{} ", float.bits).repeat(arity),
        float.bits
    )
}

fn elementary(float: Float) {
    let rng = &mut Rng::with_seed(1);
    for &(name, arity, ulps, function) in ELEMENTARY {
        let kernel = Kernel::opencl(name, signature(float, arity));
        let ulps = ulps[usize::from(float.bits > 16)];
        let reference =
            |row: &[u64]| vec![function(float.decode(row[0]), float.decode(row[arity - 1]))];
        approximates(
            &kernel,
            float,
            arguments(float, arity, rng),
            ulps,
            reference,
        );
    }
}

#[test]
fn elementary_halves() {
    elementary(Float::HALF);
}

#[test]
fn elementary_singles() {
    elementary(Float::SINGLE);
}

#[test]
fn elementary_doubles() {
    elementary(Float::DOUBLE);
}

#[test]
fn quick_functions_are_close_on_modest_arguments() {
    let rng = &mut Rng::with_seed(2);
    let float = Float::SINGLE;
    for name in ["cos", "sin", "tan", "exp10", "log10", "powr", "rsqrt"] {
        let &(_, arity, _, function) = ELEMENTARY.iter().find(|row| row.0 == name).unwrap();
        for prefix in ["half", "native"] {
            let rows = (0..200)
                .map(|_| (0..arity).map(|_| float.encode(rng.f64() * 1.5)).collect())
                .collect();
            let reference =
                |row: &[u64]| vec![function(float.decode(row[0]), float.decode(row[arity - 1]))];
            approximates(
                &Kernel::opencl(&format!("{prefix}_{name}"), signature(float, arity)),
                float,
                rows,
                8192.0,
                reference,
            );
        }
    }
}

#[test]
fn functions_of_a_float_and_an_integer() {
    let rng = &mut Rng::with_seed(3);
    for float in FLOATS {
        let values = float.values(rng);
        let signature = format!("f{0} u32 -> f{0}", float.bits);
        let counts = [
            0,
            1,
            2,
            3,
            4,
            9,
            100,
            -1,
            -2,
            -3,
            -30,
            -1080,
            i32::MAX,
            i32::MIN,
        ];
        let rows: Vec<_> = values
            .iter()
            .flat_map(|&x| counts.map(|n| vec![x, wrap(n.into(), 32)]))
            .collect();
        let with = |function: fn(f64, i32) -> f64| {
            move |row: &[u64]| vec![function(float.decode(row[0]), row[1] as i32)]
        };
        // One step of Newton's method makes up for the rounding of the exponent.
        let root = |x: f64, n: i32| {
            let rough = x.abs().powf(1.0 / f64::from(n));
            let better = rough + rough * (x.abs() / rough.powf(n.into()) - 1.0) / f64::from(n);
            let magnitude = if better.is_normal() && x.is_normal() {
                better
            } else {
                rough
            };
            match n {
                _ if n == 0 || (x < 0.0 && n % 2 == 0) => f64::NAN,
                _ => magnitude.copysign(if n % 2 == 0 { 1.0 } else { x }),
            }
        };
        let usual = rows.iter().filter(|row| {
            !float.decode(row[0]).is_subnormal() && float.decode(row[0]).abs() != f64::MAX
        });
        approximates(
            &Kernel::opencl("rootn", &signature),
            float,
            usual.cloned().collect(),
            4.0,
            with(root),
        );
        approximates(
            &Kernel::opencl("pown", &signature),
            float,
            rows.clone(),
            4.0,
            with(|x, n| x.powf(n.into())),
        );
        let scaled = |row: &[u64]| Some(vec![float.encode(with(libm::scalbn)(row)[0])]);
        Kernel::opencl("ldexp", &signature).equals(rows, scaled);
    }
}

#[test]
fn exact_functions() {
    let functions: &[(&str, usize, Function)] = &[
        ("ceil", 1, |x, _| x.ceil()),
        ("floor", 1, |x, _| x.floor()),
        ("trunc", 1, |x, _| x.trunc()),
        ("rint", 1, |x, _| x.round_ties_even()),
        ("round", 1, |x, _| x.round()),
        ("fabs", 1, |x, _| x.abs()),
        ("copysign", 2, f64::copysign),
        ("fdim", 2, libm::fdim),
        ("fmod", 2, libm::fmod),
        ("OpFRem", 2, libm::fmod),
        ("remainder", 2, libm::remainder),
        ("step", 2, |edge, x| if x < edge { 0.0 } else { 1.0 }),
        ("sign", 1, |x, _| {
            if x.is_nan() {
                0.0
            } else if x == 0.0 {
                x
            } else {
                x.signum()
            }
        }),
        ("logb", 1, |x, _| {
            if x.is_finite() && x != 0.0 {
                libm::ilogb(x).into()
            } else {
                x.abs().log2()
            }
        }),
        ("maxmag", 2, |x, y| {
            if x.abs() > y.abs() {
                x
            } else if y.abs() > x.abs() {
                y
            } else {
                libm::fmaximum_num(x, y)
            }
        }),
        ("minmag", 2, |x, y| {
            if x.abs() < y.abs() {
                x
            } else if y.abs() < x.abs() {
                y
            } else {
                libm::fminimum_num(x, y)
            }
        }),
        ("OpFMod", 2, |x, y| match libm::fmod(x, y) {
            0.0 => 0f64.copysign(y),
            rest => {
                if rest.signum() == y.signum() {
                    rest
                } else {
                    rest + y
                }
            }
        }),
    ];
    let rng = &mut Rng::with_seed(4);
    for float in FLOATS {
        for &(name, arity, function) in functions {
            let reference = |row: &[u64]| {
                Some(vec![float.encode(function(
                    float.decode(row[0]),
                    float.decode(row[arity - 1]),
                ))])
            };
            Kernel::opencl(name, signature(float, arity))
                .equals(arguments(float, arity, rng), reference);
        }
        Kernel::opencl("nextafter", signature(float, 2)).equals(
            tuples(&float.values(rng), 2, rng),
            |row| {
                let x = float.decode(row[0]);
                let y = float.decode(row[1]);
                let neighbours = [
                    row[0].wrapping_sub(1),
                    row[0] + 1,
                    1,
                    1 << (float.bits - 1) | 1,
                ]
                .map(|bits| float.decode(bits));
                let toward = neighbours
                    .into_iter()
                    .filter(|&next| if x < y { next > x } else { next < x });
                let next = toward.reduce(|a, b| if (a < b) == (x < y) { a } else { b });
                Some(vec![float.encode(if x == y {
                    y
                } else if x < y || y < x {
                    next?
                } else {
                    f64::NAN
                })])
            },
        );
        Kernel::opencl("ilogb", format!("f{} -> u32", float.bits)).equals(
            tuples(&float.values(rng), 1, rng),
            |row| {
                let x = float.decode(row[0]);
                Some(vec![wrap(
                    if x.is_nan() { i32::MAX } else { libm::ilogb(x) }.into(),
                    32,
                )])
            },
        );
    }
}

#[test]
fn functions_that_store_a_second_result() {
    type Both = fn(Float, f64, f64) -> (f64, f64);
    let functions: &[(&str, usize, bool, f64, Both)] = &[
        ("modf", 1, true, 0.0, |_, x, _| libm::modf(x)),
        ("sincos", 1, true, 2.0, |_, x, _| libm::sincos(x)),
        ("frexp", 1, false, 0.0, |_, x, _| {
            (libm::frexp(x).0, libm::frexp(x).1.into())
        }),
        ("remquo", 2, false, 0.0, |_, x, y| {
            (libm::remquo(x, y).0, (libm::remquo(x, y).1 % 128).into())
        }),
        ("fract", 1, true, 0.0, |float, x, _| match x {
            _ if x == 0.0 || x.is_infinite() => (0f64.copysign(x), x),
            _ => ((x - x.floor()).clamp(0.0, 1.0 - float.ulp(0.5)), x.floor()),
        }),
        // Its precision is left open. This much holds but near its negative zeros, which are not
        // among the edges.
        ("lgamma_r", 1, false, 256.0, |_, x, _| {
            let has_sign = x > 0.0 || (x.is_finite() && x != x.trunc());
            (
                libm::lgamma_r(x).0,
                if has_sign {
                    libm::lgamma_r(x).1.into()
                } else {
                    0.0
                },
            )
        }),
    ];
    let rng = &mut Rng::with_seed(5);
    for (float, &(name, arity, is_float, ulps, function)) in FLOATS
        .into_iter()
        .flat_map(|float| functions.iter().map(move |row| (float, row)))
    {
        let first = format!("f{}", float.bits);
        let operands = &"%a %b"[..3 * arity - 1];
        let second = if is_float { &first } else { "u32" };
        let body = format!(
            "%cell = OpAccessChain %pointer %global_cells %lane_of_call
            %r = OpExtInst %{first} %glsl {name} {operands} %cell
            %s = OpLoad %{second} %cell"
        );
        let mut kernel = Kernel::new(
            format!("{} {second}", signature(float, arity)),
            format!("%lane_of_call = OpLoad %u32 %global_lane\n{body}"),
        );
        kernel.is_opencl = true;
        kernel.declarations = format!(
            "\n\n%pointer = OpTypePointer Workgroup %{second}
            %cells = OpTypeArray %{second} %u32_64
            %cells_pointer = OpTypePointer Workgroup %cells
            %global_cells = OpVariable %cells_pointer Workgroup"
        );
        kernel.satisfies(tuples(&float.values(rng), arity, rng), |row, found| {
            let x = float.decode(row[0]);
            let y = float.decode(row[arity - 1]);
            let (result, other) = function(float, x, y);
            let near = |found, wanted| {
                if ulps == 0.0 {
                    found == float.encode(wanted)
                } else {
                    is_near(float, found, wanted, ulps)
                }
            };
            let other_fits = if is_float {
                near(found[1], other)
            } else {
                found[1] == wrap(other as i128, 32) || (name == "lgamma_r" && x.is_nan())
            };
            (!near(found[0], result) || !other_fits)
                .then(|| format!("{result:?} and {other:?}, for {x:?} and {y:?}"))
        });
    }
}

#[test]
fn geometry_neither_overflows_nor_underflows() {
    let rng = &mut Rng::with_seed(6);
    for float in FLOATS {
        let scales = [1.0, float.greatest() / 8.0, float.ulp(0.0) * 512.0];
        let row = |n: usize| {
            (0..6)
                .map(|_| float.encode((rng.f64() - 0.5) * scales[n % 3]))
                .collect::<Vec<_>>()
        };
        let rows: Vec<_> = (0..90).map(row).collect();
        let bits = float.bits;
        let vector = |row: &[u64]| {
            row.iter()
                .map(|&bits| float.decode(bits))
                .collect::<Vec<_>>()
        };
        let length = |vector: &[f64]| vector.iter().fold(0f64, |length, &x| length.hypot(x));
        let short: Vec<_> = rows.iter().map(|row| row[..3].to_vec()).collect();
        let kernel = Kernel::opencl("length", format!("v3f{bits} -> f{bits}"));
        approximates(&kernel, float, short.clone(), 1.75, |row| {
            vec![length(&vector(row))]
        });
        approximates(
            &Kernel::opencl("distance", format!("v3f{bits} v3f{bits} -> f{bits}")),
            float,
            rows,
            6.0,
            |row| {
                vec![length(
                    &(0..3)
                        .map(|n| vector(row)[n] - vector(row)[n + 3])
                        .collect::<Vec<_>>(),
                )]
            },
        );
        let edges = [
            [0.0, -0.0, 0.0],
            [f64::NEG_INFINITY, 2.0, f64::INFINITY],
            [1.0, f64::NAN, 0.0],
        ];
        let rows = short
            .into_iter()
            .chain(edges.map(|row| row.map(|x| float.encode(x)).into()))
            .collect();
        approximates(
            &Kernel::opencl("normalize", format!("v3f{bits} -> v3f{bits}")),
            float,
            rows,
            4.0,
            |row| {
                let greatest = vector(row)
                    .into_iter()
                    .fold(0f64, |greatest, x| greatest.max(x.abs()));
                let shrink = |x: f64| {
                    if greatest == 0.0 {
                        x
                    } else if x.is_infinite() {
                        x.signum()
                    } else {
                        x / greatest
                    }
                };
                let shrunk: Vec<_> = vector(row).into_iter().map(shrink).collect();
                shrunk
                    .iter()
                    .map(|&x| {
                        if greatest == 0.0 {
                            x
                        } else {
                            x / length(&shrunk)
                        }
                    })
                    .collect()
            },
        );
    }
}

#[test]
fn integer_functions() {
    type Reference = fn(Int, Int, Int) -> Option<i128>;
    fn signed(value: i128, like: Int) -> Option<i128> {
        Some(value.clamp(like.least(), -like.least() - 1))
    }
    fn unsigned(value: i128, like: Int) -> Option<i128> {
        Some(value.clamp(0, (1 << like.bits) - 1))
    }
    let functions: &[(&str, usize, Reference)] = &[
        ("s_abs", 1, |x, _, _| Some(x.s.abs())),
        ("u_abs", 1, |x, _, _| Some(x.u)),
        ("s_abs_diff", 2, |x, y, _| Some((x.s - y.s).abs())),
        ("u_abs_diff", 2, |x, y, _| Some((x.u - y.u).abs())),
        ("s_add_sat", 2, |x, y, _| signed(x.s + y.s, x)),
        ("u_add_sat", 2, |x, y, _| unsigned(x.u + y.u, x)),
        ("s_sub_sat", 2, |x, y, _| signed(x.s - y.s, x)),
        ("u_sub_sat", 2, |x, y, _| unsigned(x.u - y.u, x)),
        ("s_hadd", 2, |x, y, _| Some((x.s + y.s) >> 1)),
        ("u_hadd", 2, |x, y, _| Some((x.u + y.u) >> 1)),
        ("s_rhadd", 2, |x, y, _| Some((x.s + y.s + 1) >> 1)),
        ("u_rhadd", 2, |x, y, _| Some((x.u + y.u + 1) >> 1)),
        ("s_clamp", 3, |x, y, z| {
            (y.s <= z.s).then(|| x.s.clamp(y.s, z.s))
        }),
        ("u_clamp", 3, |x, y, z| {
            (y.u <= z.u).then(|| x.u.clamp(y.u, z.u))
        }),
        ("clz", 1, |x, _, _| {
            Some((x.u.leading_zeros() + x.bits - 128).into())
        }),
        ("ctz", 1, |x, _, _| {
            Some(x.u.trailing_zeros().min(x.bits).into())
        }),
        ("rotate", 2, |x, y, _| {
            Some(x.u << (y.u % x.bits as i128) | x.u >> (x.bits as i128 - y.u % x.bits as i128))
        }),
        ("s_mad_hi", 3, |x, y, z| Some(((x.s * y.s) >> x.bits) + z.s)),
        ("u_mad_hi", 3, |x, y, z| {
            Some(((x.u as u128 * y.u as u128) >> x.bits) as i128 + z.u)
        }),
        ("s_mad_sat", 3, |x, y, z| signed(x.s * y.s + z.s, x)),
        ("u_mad_sat", 3, |x, y, z| {
            unsigned(x.u.saturating_mul(y.u).saturating_add(z.u), x)
        }),
        ("bitselect", 3, |x, y, z| Some(x.u & !z.u | y.u & z.u)),
        ("select", 3, |x, y, z| {
            Some(if z.u == 0 { x.u } else { y.u })
        }),
    ];
    let rng = &mut Rng::with_seed(7);
    for (bits, &(name, arity, function)) in INT_BITS
        .into_iter()
        .flat_map(|bits| functions.iter().map(move |row| (bits, row)))
    {
        let kernel = Kernel::opencl(
            name,
            format!("{}-> u{bits}", format!("u{bits} ").repeat(arity)),
        );
        kernel.equals(tuples(&integers(bits, rng), arity, rng), |row| {
            let [x, y, z] = [0, 1, 2].map(|n| Int::new(row[n % arity], bits));
            Some(vec![wrap(function(x, y, z)?, bits)])
        });
    }
    let rows = tuples(&integers(16, rng), 2, rng);
    Kernel::opencl("s_upsample", "u16 u16 -> u32")
        .equals(rows, |row| Some(vec![row[0] << 16 | row[1]]));
}

#[test]
fn choices_among_components() {
    let rng = &mut Rng::with_seed(8);
    let rows = tuples(&integers(16, rng), 6, rng);
    Kernel::opencl("select", "v2u16 v2u16 v2u16 -> v2u16").equals(rows.clone(), |row| {
        Some(
            [0, 1]
                .map(|n| row[n + 2 * (row[n + 4] >> 15) as usize])
                .into(),
        )
    });
    for (name, operands) in [("shuffle", "v4u16"), ("shuffle2", "v2u16 v2u16")] {
        Kernel::opencl(name, format!("{operands} v2u16 -> v2u16")).equals(rows.clone(), |row| {
            Some([4, 5].map(|n| row[row[n] as usize % 4]).into())
        });
    }
}

#[test]
fn classes_of_floats() {
    let rng = &mut Rng::with_seed(9);
    for float in FLOATS {
        let body = "%r = OpIsFinite %bool %a
            %s = OpIsNormal %bool %a
            %t = OpSignBitSet %bool %a
            %u = OpOrdered %bool %a %b";
        let mut kernel = Kernel::new(
            format!("f{0} f{0} -> bool bool bool bool", float.bits),
            body,
        );
        kernel.is_opencl = true;
        kernel.equals(tuples(&float.values(rng), 2, rng), |row| {
            let x = float.decode(row[0]);
            let y = float.decode(row[1]);
            let is_normal = x.is_finite() && x.abs() >= 2f64.powi(float.least);
            Some(
                [
                    x.is_finite(),
                    is_normal,
                    x.is_sign_negative(),
                    !x.is_nan() && !y.is_nan(),
                ]
                .map(u64::from)
                .into(),
            )
        });
    }
}

#[test]
fn groups_reduce_scan_and_broadcast() {
    let rng = &mut Rng::with_seed(10);
    type Combine = fn(u64, u64) -> u64;
    let operations: [(&str, u64, Combine); 2] = [
        ("IAdd", 0, |a, b| (a + b) % (1 << 32)),
        ("UMin", u32::MAX.into(), u64::min),
    ];
    for (scope, local_size, subgroup_size) in [(2, 70, 32), (2, 3, 8), (2, 300, 4), (3, 20, 8)] {
        let rows: Vec<_> = (0..3 * local_size)
            .map(|_| vec![rng.u32(..).into()])
            .collect();
        for (name, identity, combine) in operations {
            let body = format!(
                "%r = OpGroup{name} %u32 %u32_{scope} Reduce %a
                %s = OpGroup{name} %u32 %u32_{scope} InclusiveScan %a
                %t = OpGroup{name} %u32 %u32_{scope} ExclusiveScan %a
                %moved = OpGroupBroadcast %u32 %u32_{scope} %a %u32_2
                %less = OpULessThan %bool %a %moved
                %any = OpGroupAny %bool %u32_{scope} %less
                %u = OpSelect %u32 %any %moved %u32_0"
            );
            let mut kernel = Kernel::new("u32 -> u32 u32 u32 u32", body);
            kernel.is_opencl = true;
            kernel.local_size = local_size;
            kernel.subgroup_size = subgroup_size;
            let size = if scope == 2 {
                local_size
            } else {
                subgroup_size as usize
            };
            let wanted = rows
                .chunks(local_size)
                .flat_map(|workgroup| workgroup.chunks(size))
                .flat_map(|group| {
                    let first = move |count: usize| {
                        group[..count]
                            .iter()
                            .map(|row| row[0])
                            .fold(identity, combine)
                    };
                    let moved = if group.iter().any(|row| row[0] < group[2][0]) {
                        group[2][0]
                    } else {
                        0
                    };
                    (0..group.len())
                        .map(move |n| vec![first(group.len()), first(n + 1), first(n), moved])
                });
            kernel.gives(&rows, &wanted.collect::<Vec<_>>());
        }
    }
}

//! The elementary functions against the table "Precision of GLSL.std.450 Instructions" in Vulkan's
//! specification.
//!
//! Where the table has a function inherit its precision from a formula, that formula is evaluated
//! on intervals, each step widened by its own bound. The true values come from the host's `f64`
//! functions.

use std::f64::consts::PI;
use std::ops::{Add, Div, Mul, Neg, RangeInclusive, Sub};

use fastrand::Rng;

use crate::kernel::Kernel;
use crate::number::Float;

/// The results that the table permits. Its ends are NaN where it permits anything.
#[derive(Clone, Copy)]
struct Interval {
    low: f64,
    high: f64,
    float: Float,
}

impl Interval {
    /// The span of `values`, each give or take its `error`.
    fn around(self, values: &[f64], error: impl Fn(f64) -> f64) -> Self {
        let ends = values
            .iter()
            .flat_map(|&value| [value - error(value), value + error(value)]);
        let is_bounded = ends.clone().all(|end| end.abs() <= self.float.greatest());
        let low = ends.clone().fold(f64::INFINITY, f64::min);
        let high = ends.fold(f64::NEG_INFINITY, f64::max);
        if is_bounded {
            Self { low, high, ..self }
        } else {
            self.anything()
        }
    }

    fn anything(self) -> Self {
        Self {
            low: f64::NAN,
            high: f64::NAN,
            ..self
        }
    }

    fn constant(self, value: f64) -> Self {
        Self {
            low: value,
            high: value,
            ..self
        }
    }

    fn by_width(self, half: f64, single: f64) -> f64 {
        if self.float == Float::HALF {
            half
        } else {
            single
        }
    }

    /// A function that has its extremes at the ends.
    fn unary(self, function: fn(f64) -> f64, ulps: f64) -> Self {
        self.around(&[function(self.low), function(self.high)], |value| {
            ulps * self.float.ulp(value)
        })
    }

    fn binary(self, other: Self, function: fn(f64, f64) -> f64, ulps: f64) -> Self {
        let corners =
            [self.low, self.high].map(|a| [other.low, other.high].map(|b| function(a, b)));
        self.around(corners.as_flattened(), |value| ulps * self.float.ulp(value))
    }

    fn exponential(self, function: fn(f64) -> f64) -> Self {
        self.unary(
            function,
            self.by_width(1.0, 3.0) + 2.0 * self.low.abs().max(self.high.abs()),
        )
    }

    fn logarithm(self, function: fn(f64) -> f64) -> Self {
        let absolute = if self.high >= 0.5 && self.low <= 2.0 {
            self.by_width(-7.0, -21.0).exp2()
        } else {
            0.0
        };
        let is_inside = self.low >= 0.5 && self.high <= 2.0;
        let error = |value| {
            if is_inside {
                absolute
            } else {
                absolute.max(3.0 * self.float.ulp(value))
            }
        };
        self.around(&[function(self.low), function(self.high)], error)
    }

    fn wave(self, function: fn(f64) -> f64) -> Self {
        self.around(&[function(self.low)], |_| self.by_width(-7.0, -11.0).exp2())
    }

    fn inverse_sqrt(self) -> Self {
        self.unary(|x| 1.0 / x.sqrt(), 2.0)
    }

    fn sqrt(self) -> Self {
        self.constant(1.0) / self.inverse_sqrt()
    }

    fn atan2(self, x: Self) -> Self {
        self.binary(x, f64::atan2, self.by_width(5.0, 4096.0))
    }

    fn sinh(self) -> Self {
        (self.exponential(f64::exp) - (-self).exponential(f64::exp)) * self.constant(0.5)
    }

    fn cosh(self) -> Self {
        (self.exponential(f64::exp) + (-self).exponential(f64::exp)) * self.constant(0.5)
    }

    fn ln(self) -> Self {
        self.logarithm(f64::ln)
    }

    fn one(self) -> Self {
        self.constant(1.0)
    }
}

macro_rules! rounded_once {
    ($($name:ident $method:ident;)*) => {$(
        impl $name for Interval {
            type Output = Self;
            fn $method(self, other: Self) -> Self {
                self.binary(other, f64::$method, 0.5)
            }
        }
    )*};
}

rounded_once! { Add add; Sub sub; Mul mul; }

impl Div for Interval {
    type Output = Self;
    fn div(self, other: Self) -> Self {
        if other.low.signum() == other.high.signum() {
            self.binary(other, f64::div, 2.5)
        } else {
            self.anything()
        }
    }
}

impl Neg for Interval {
    type Output = Self;
    fn neg(self) -> Self {
        self.unary(f64::neg, 0.0)
    }
}

/// Values in `domain`: evenly spread, or with evenly spread bits, which reaches every magnitude.
fn sample(float: Float, domain: &RangeInclusive<f64>, rng: &mut Rng) -> u64 {
    loop {
        let even = float.encode(domain.start() + rng.f64() * (domain.end() - domain.start()));
        let bits = if rng.bool() {
            even
        } else {
            rng.u64(..) >> (64 - float.bits)
        };
        if domain.contains(&float.decode(bits)) {
            return bits;
        }
    }
}

fn check<const N: usize>(
    name: &str,
    domains: [RangeInclusive<f64>; N],
    truth: fn([f64; N]) -> f64,
    permitted: fn([Interval; N]) -> Interval,
) {
    let rng = &mut Rng::with_seed(1);
    for float in [Float::HALF, Float::SINGLE] {
        let bound = |row: &[u64]| {
            let operands = std::array::from_fn(|n| float.decode(row[n]));
            let Interval { low, high, .. } = permitted(operands.map(|x| Interval {
                low: x,
                high: x,
                float,
            }));
            let truth = truth(operands);
            Some((truth, (truth - low).abs().max((truth - high).abs())))
                .filter(|(_, error)| error.is_finite())
        };
        let rows = std::iter::repeat_with(|| {
            domains
                .iter()
                .map(|domain| sample(float, domain, rng))
                .collect::<Vec<_>>()
        });
        let rows = rows
            .filter(|row| bound(row).is_some())
            .take(10_000)
            .collect();
        let ty = format!("f{} ", float.bits);
        Kernel::instruction(name, format!("{}-> {ty}", ty.repeat(N))).satisfies(
            rows,
            |row, found| {
                let (truth, error) = bound(row)?;
                let found = float.decode(found[0]);
                let is_close = (found - truth).abs() <= error;
                (!is_close).then(|| format!("within {error:e} of {truth:e}, but {found:e}"))
            },
        );
    }
}

const ALL: RangeInclusive<f64> = -3e38..=3e38;
const POSITIVE: RangeInclusive<f64> = 0.0..=3e38;

#[test]
fn exponentials() {
    check(
        "Exp",
        [-110.0..=90.0],
        |[x]| x.exp(),
        |[x]| x.exponential(f64::exp),
    );
    check(
        "Exp2",
        [-160.0..=128.0],
        |[x]| x.exp2(),
        |[x]| x.exponential(f64::exp2),
    );
    for domain in [POSITIVE, 0.25..=4.0] {
        check("Log", [domain.clone()], |[x]| x.ln(), |[x]| x.ln());
        check(
            "Log2",
            [domain],
            |[x]| x.log2(),
            |[x]| x.logarithm(f64::log2),
        );
    }
    check(
        "Pow",
        [0.0..=100.0, -20.0..=20.0],
        |[x, y]| x.powf(y),
        |[x, y]| (y * x.logarithm(f64::log2)).exponential(f64::exp2),
    );
    check("Sqrt", [POSITIVE], |[x]| x.sqrt(), |[x]| x.sqrt());
    check(
        "InverseSqrt",
        [POSITIVE],
        |[x]| 1.0 / x.sqrt(),
        |[x]| x.inverse_sqrt(),
    );
}

#[test]
fn trigonometry() {
    // The table stops at pi, and shaders do not.
    for domain in [-PI..=PI, -1000.0..=1000.0] {
        check(
            "Sin",
            [domain.clone()],
            |[x]| x.sin(),
            |[x]| x.wave(f64::sin),
        );
        check(
            "Cos",
            [domain.clone()],
            |[x]| x.cos(),
            |[x]| x.wave(f64::cos),
        );
        check(
            "Tan",
            [domain],
            |[x]| x.tan(),
            |[x]| x.wave(f64::sin) / x.wave(f64::cos),
        );
    }
    check(
        "Asin",
        [-1.0..=1.0],
        |[x]| x.asin(),
        |[x]| x.atan2((x.one() - x * x).sqrt()),
    );
    check(
        "Acos",
        [-1.0..=1.0],
        |[x]| x.acos(),
        |[x]| (x.one() - x * x).sqrt().atan2(x),
    );
    for domain in [ALL, -4.0..=4.0] {
        check(
            "Atan",
            [domain.clone()],
            |[x]| x.atan(),
            |[x]| x.atan2(x.one()),
        );
        let defined = |[y, x]: [Interval; 2]| {
            if (y.low, x.low) == (0.0, 0.0) {
                y.anything()
            } else {
                y.atan2(x)
            }
        };
        check(
            "Atan2",
            [domain.clone(), domain],
            |[y, x]| y.atan2(x),
            defined,
        );
    }
    check(
        "Radians",
        [ALL],
        |[x]| x.to_radians(),
        |[x]| x * x.constant(x.float.round(PI / 180.0)),
    );
    check(
        "Degrees",
        [ALL],
        |[x]| x.to_degrees(),
        |[x]| x * x.constant(x.float.round(180.0 / PI)),
    );
}

#[test]
fn hyperbolic_functions() {
    check("Sinh", [-90.0..=90.0], |[x]| x.sinh(), |[x]| x.sinh());
    check("Cosh", [-90.0..=90.0], |[x]| x.cosh(), |[x]| x.cosh());
    check(
        "Tanh",
        [-90.0..=90.0],
        |[x]| x.tanh(),
        |[x]| x.sinh() / x.cosh(),
    );
    check(
        "Asinh",
        [-100.0..=1e6],
        |[x]| x.asinh(),
        |[x]| (x + (x * x + x.one()).sqrt()).ln(),
    );
    check(
        "Acosh",
        [1.0..=1e3],
        |[x]| x.acosh(),
        |[x]| (x + (x * x - x.one()).sqrt()).ln(),
    );
    check(
        "Atanh",
        [-1.0..=1.0],
        |[x]| x.atanh(),
        |[x]| ((x.one() + x) / (x.one() - x)).ln() * x.constant(0.5),
    );
}

/// The values that GLSL.std.450 states outright, and the limits that shaders lean on.
#[test]
fn special_values() {
    const INF: f64 = f64::INFINITY;
    const NAN: f64 = f64::NAN;
    let table: &[(&str, &[(f64, f64)])] = &[
        (
            "Exp",
            &[
                (INF, INF),
                (-INF, 0.0),
                (0.0, 1.0),
                (1000.0, INF),
                (-1000.0, 0.0),
            ],
        ),
        (
            "Exp2",
            &[
                (INF, INF),
                (-INF, 0.0),
                (0.0, 1.0),
                (10.0, 1024.0),
                (-3.0, 0.125),
            ],
        ),
        ("Log", &[(INF, INF), (1.0, 0.0), (0.0, -INF), (-0.0, -INF)]),
        (
            "Log2",
            &[
                (INF, INF),
                (1.0, 0.0),
                (0.0, -INF),
                (-0.0, -INF),
                (1024.0, 10.0),
            ],
        ),
        (
            "InverseSqrt",
            &[(INF, 0.0), (0.0, INF), (-0.0, -INF), (4.0, 0.5)],
        ),
        ("Sin", &[(INF, NAN), (-INF, NAN), (0.0, 0.0)]),
        ("Cos", &[(INF, NAN), (-INF, NAN), (0.0, 1.0)]),
        ("Tan", &[(INF, NAN), (-INF, NAN), (0.0, 0.0)]),
        ("Sinh", &[(INF, INF), (-INF, -INF), (0.0, 0.0)]),
        ("Cosh", &[(INF, INF), (-INF, INF), (0.0, 1.0)]),
        (
            "Tanh",
            &[(INF, 1.0), (-INF, -1.0), (200.0, 1.0), (0.0, 0.0)],
        ),
        ("Asinh", &[(INF, INF), (-INF, -INF), (0.0, 0.0)]),
        ("Acosh", &[(INF, INF), (1.0, 0.0)]),
    ];
    for (&(name, pairs), float) in table
        .iter()
        .flat_map(|row| [(row, Float::HALF), (row, Float::SINGLE)])
    {
        let pairs: Vec<_> = pairs
            .iter()
            .chain(&[(NAN, NAN)])
            .map(|&(x, y)| (float.encode(x), float.encode(y)))
            .collect();
        let rows = pairs
            .iter()
            .cycle()
            .take(12)
            .map(|pair| vec![pair.0])
            .collect();
        Kernel::instruction(name, format!("f{0} -> f{0}", float.bits)).equals(rows, |row| {
            pairs
                .iter()
                .find(|pair| pair.0 == row[0])
                .map(|pair| vec![pair.1])
        });
    }
}

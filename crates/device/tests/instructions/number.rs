//! Integers and floats of each width as the references see them, and the values worth trying.

use fastrand::Rng;
use half::f16;

pub const INT_BITS: [u32; 4] = [8, 16, 32, 64];
pub const FLOATS: [Float; 3] = [Float::HALF, Float::SINGLE, Float::DOUBLE];

/// An integer, read both ways.
#[derive(Clone, Copy)]
pub struct Int {
    /// Its value as an unsigned number. The names are short for the sake of the tables.
    pub u: i128,
    /// Its value as a signed number.
    pub s: i128,
    pub bits: u32,
}

impl Int {
    pub fn new(value: u64, bits: u32) -> Self {
        let u = i128::from(value);
        Self {
            u,
            s: if u >> (bits - 1) == 1 {
                u - (1 << bits)
            } else {
                u
            },
            bits,
        }
    }

    pub fn least(self) -> i128 {
        -(1 << (self.bits - 1))
    }
}

pub fn wrap(value: i128, bits: u32) -> u64 {
    value.rem_euclid(1 << bits) as u64
}

/// Small numbers, the extremes, the width, and random values of every length.
pub fn integers(bits: u32, rng: &mut Rng) -> Vec<u64> {
    let top = 1 << (bits - 1);
    let width = i128::from(bits);
    let edges = [
        0,
        1,
        2,
        3,
        7,
        -1,
        -2,
        -5,
        top,
        top - 1,
        top + 1,
        top / 2,
        width - 1,
        width,
        1 << (bits / 2),
    ];
    let random = (0..9).map(|_| i128::from(rng.i64(..) >> (64 - bits) >> rng.u32(..bits)));
    edges
        .into_iter()
        .chain(random)
        .map(|value| wrap(value, bits))
        .collect()
}

/// Each way to choose `arity` of `values`, or for more than two a sample of the ways.
pub fn tuples(values: &[u64], arity: usize, rng: &mut Rng) -> Vec<Vec<u64>> {
    match arity {
        1 => values.iter().map(|&a| vec![a]).collect(),
        2 => values
            .iter()
            .flat_map(|&a| values.iter().map(move |&b| vec![a, b]))
            .collect(),
        _ => (0..500)
            .map(|_| {
                (0..arity)
                    .map(|_| values[rng.usize(..values.len())])
                    .collect()
            })
            .collect(),
    }
}

/// An IEEE 754 format. Its values are held as `f64`.
#[derive(Clone, Copy, PartialEq)]
pub struct Float {
    pub bits: u32,
    /// The bits after the point.
    pub digits: i32,
    /// The exponent of the least normal number.
    pub least: i32,
}

impl Float {
    pub const HALF: Self = Self {
        bits: 16,
        digits: 10,
        least: -14,
    };
    pub const SINGLE: Self = Self {
        bits: 32,
        digits: 23,
        least: -126,
    };
    pub const DOUBLE: Self = Self {
        bits: 64,
        digits: 52,
        least: -1022,
    };

    pub fn decode(self, bits: u64) -> f64 {
        match self.bits {
            16 => f16::from_bits(bits as u16).into(),
            32 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }
    }

    /// The bits of the nearest value, with ties to even. All NaNs are one.
    pub fn encode(self, value: f64) -> u64 {
        let value = if value.is_nan() { f64::NAN } else { value };
        match self.bits {
            16 => f16::from_f64((value / self.ulp(value)).round_ties_even() * self.ulp(value))
                .to_bits()
                .into(),
            32 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        }
    }

    pub fn round(self, value: f64) -> f64 {
        self.decode(self.encode(value))
    }

    /// The distance between neighbours around `value`.
    pub fn ulp(self, value: f64) -> f64 {
        let exponent = (value.to_bits() >> 52 & 0x7ff) as i32 - 1023;
        2f64.powi(exponent.clamp(self.least, 1 - self.least)) * 2f64.powi(-self.digits)
    }

    pub fn greatest(self) -> f64 {
        (2.0 - 2f64.powi(-self.digits)) * 2f64.powi(1 - self.least)
    }

    /// Zeros, ties, denormals, extremes, infinities, a NaN and random values, with both signs.
    pub fn values(self, rng: &mut Rng) -> Vec<u64> {
        let normal = 2f64.powi(self.least);
        let whole = 2f64.powi(self.digits);
        let edges = [
            0.0,
            0.5,
            1.0,
            1.5,
            2.5,
            3.0,
            0.1,
            0.5 - self.ulp(0.25),
            whole - 0.5,
            whole + 1.0,
            normal,
        ];
        let extremes = [
            self.ulp(0.0),
            normal - self.ulp(0.0),
            self.greatest(),
            f64::INFINITY,
        ];
        let random = (0..4).map(|n| rng.f64() * 20f64.powi(n));
        let signed = edges
            .into_iter()
            .chain(extremes)
            .chain(random)
            .flat_map(|value| [value, -value]);
        signed
            .chain([f64::NAN])
            .map(|value| self.encode(value))
            .collect()
    }
}

//! The widths of scalars, the Rust types that hold their bits, and half-precision conversions.
//!
//! The conversions have no branches and no tables, so that a loop over them becomes vector code.

/// How many bits a scalar has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs, reason = "they say what they are")]
pub enum Width {
    Bool,
    W8,
    W16,
    W32,
    W64,
}

impl Width {
    /// The width of a number with this many bits.
    pub fn from_bits(bits: u32) -> Option<Self> {
        [Self::W8, Self::W16, Self::W32, Self::W64]
            .into_iter()
            .find(|width| width.bits() == bits)
    }

    /// Its bits; a boolean has one.
    pub const fn bits(self) -> u32 {
        [1, 8, 16, 32, 64][self as usize]
    }

    /// Its bytes in memory; a boolean takes four.
    pub const fn bytes(self) -> u32 {
        [4, 1, 2, 4, 8][self as usize]
    }

    /// The value with every bit set.
    pub const fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// The value with only the highest bit set.
    pub const fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    /// The low bits of `bits`.
    pub const fn truncate(self, bits: u64) -> u64 {
        bits & self.mask()
    }

    /// `bits` as a signed integer.
    pub const fn signed(self, bits: u64) -> i64 {
        (bits << (64 - self.bits())) as i64 >> (64 - self.bits())
    }

    /// The float with these bits.
    pub fn to_f64(self, bits: u64) -> f64 {
        match self {
            Self::W64 => bits.to_f64(),
            Self::W32 => (bits as u32).to_f64(),
            _ => (bits as u16).to_f64(),
        }
    }

    /// The bits of the nearest float.
    pub fn round(self, value: f64) -> u64 {
        match self {
            Self::W64 => u64::from_f64(value),
            Self::W32 => u32::from_f64(value).into(),
            _ => u16::from_f64(value).into(),
        }
    }
}

/// The bits of a scalar.
pub trait Word: Copy + Default + 'static {
    /// How many there are.
    const WIDTH: Width;

    /// The low bits of `bits`.
    fn from_bits(bits: u64) -> Self;

    /// The bits, zero-extended.
    fn bits(self) -> u64;
}

macro_rules! words {
    ($($ty:ty: $width:ident, |$bits:ident| $from:expr;)*) => {$(
        impl Word for $ty {
            const WIDTH: Width = Width::$width;
            #[inline(always)]
            fn from_bits($bits: u64) -> Self { $from }
            #[inline(always)]
            fn bits(self) -> u64 { self.into() }
        }
    )*};
}

words! {
    bool: Bool, |bits| bits & 1 != 0;
    u8: W8, |bits| bits as u8;
    u16: W16, |bits| bits as u16;
    u32: W32, |bits| bits as u32;
    u64: W64, |bits| bits;
}

/// Bits that can be read as an IEEE 754 float.
pub trait Float: Word {
    /// The type that it is computed in. That of `f16` is `f32`, which is wide enough that rounding
    /// twice is harmless.
    type Real;

    /// The value.
    fn real(self) -> Self::Real;
    /// The nearest float.
    fn from_real(real: Self::Real) -> Self;
    /// The value.
    fn to_f64(self) -> f64;
    /// The nearest float.
    fn from_f64(value: f64) -> Self;
}

macro_rules! floats {
    ($($ty:ty: $real:ty, $to_real:expr, $from_real:expr, $narrow:expr;)*) => {$(
        impl Float for $ty {
            type Real = $real;
            #[inline(always)]
            fn real(self) -> $real { $to_real(self) }
            #[inline(always)]
            fn from_real(real: $real) -> Self { $from_real(real) }
            #[inline(always)]
            fn to_f64(self) -> f64 { self.real().into() }
            #[inline(always)]
            fn from_f64(value: f64) -> Self { Self::from_real($narrow(value)) }
        }
    )*};
}

floats! {
    u16: f32, f16_to_f32, f16_from_f32, round_to_odd;
    u32: f32, f32::from_bits, f32::to_bits, |value| value as f32;
    u64: f64, f64::from_bits, f64::to_bits, |value| value;
}

/// Narrows with a sticky last bit, so that a second rounding to fewer bits gives what a single one
/// would.
#[inline(always)]
pub(crate) fn round_to_odd(value: f64) -> f32 {
    let near = value as f32;
    let toward_zero = near
        .to_bits()
        .wrapping_sub(u32::from(f64::from(near).abs() > value.abs()));
    f32::from_bits(toward_zero | u32::from(f64::from(near) != value))
}

/// The bits of a half-precision infinity. Every greater magnitude is a NaN.
const HALF_INFINITY: u32 = 0x7c00;
/// The bits of the least normal half-precision number.
const HALF_LEAST_NORMAL: u32 = 0x0400;
/// How many more fraction bits single precision has than half precision.
const EXTRA_FRACTION_BITS: u32 = 13;
/// The difference between the exponent biases, 127 and 15, in the exponent field of an `f32`.
const BIAS_DIFFERENCE: u32 = 112 << 23;

/// The value of a half-precision float.
#[inline(always)]
pub fn f16_to_f32(half: u16) -> f32 {
    let sign = u32::from(half & 0x8000) << 16;
    let magnitude = u32::from(half & 0x7fff);
    // A denormal counts units of 2^-24.
    let denormal = (magnitude as i32 as f32 * (1.0 / 16_777_216.0)).to_bits();
    // Adding the difference twice takes the greatest exponent, 31, to the greatest, 255.
    let rebias = if magnitude >= HALF_INFINITY {
        2 * BIAS_DIFFERENCE
    } else {
        BIAS_DIFFERENCE
    };
    let widened = if magnitude < HALF_LEAST_NORMAL {
        denormal
    } else {
        (magnitude << EXTRA_FRACTION_BITS) + rebias
    };
    f32::from_bits(sign | widened)
}

/// The nearest half-precision float, ties to even.
#[inline(always)]
pub fn f16_from_f32(value: f32) -> u16 {
    let sign = value.to_bits() >> 16 & 0x8000;
    let magnitude = value.to_bits() & 0x7fff_ffff;

    // A denormal's last place is that of 0.5 in single precision, so the addition does the
    // rounding.
    let sum = f32::from_bits(magnitude) + 0.5;
    let denormal = sum.to_bits().wrapping_sub(0.5f32.to_bits());

    // Adding just under half a place rounds to nearest, and adding the last kept bit breaks ties.
    let last_kept_bit = magnitude >> EXTRA_FRACTION_BITS & 1;
    let rounded = magnitude
        .wrapping_sub(BIAS_DIFFERENCE)
        .wrapping_add(0xfff + last_kept_bit);
    let normal = (rounded >> EXTRA_FRACTION_BITS).min(HALF_INFINITY);

    let is_denormal = magnitude < BIAS_DIFFERENCE + (HALF_LEAST_NORMAL << EXTRA_FRACTION_BITS);
    let number = if is_denormal { denormal } else { normal };
    let is_nan = magnitude > f32::INFINITY.to_bits();
    let quiet_nan = 0x7e00 | magnitude >> EXTRA_FRACTION_BITS & 0x3ff;
    let narrowed = if is_nan { quiet_nan } else { number };
    (sign | narrowed) as u16
}

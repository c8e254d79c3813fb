//! Float literals of every encoding.
//!
//! The largest exponent is treated as an ordinary one, so that an infinity or a NaN has a hexadecimal spelling, such
//! as `0x1.8p+128`, which keeps its payload.

use std::io::Write;

use spirula_spec::FPEncoding;

use super::{Problem, magnitude, mask, split_sign, write_integer};

/// How an encoding lays a value out in bits.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    /// A sign, an exponent and a fraction, whose `special` largest magnitudes are infinities or NaNs.
    Binary {
        exponent: u32,
        fraction: u32,
        special: u64,
    },
    /// A biased exponent of 8 bits, and nothing else.
    Power,
    /// A signed byte that counts sixty-fourths.
    Fixed,
}

const fn ieee(exponent: u32, fraction: u32) -> Format {
    Format::Binary {
        exponent,
        fraction,
        special: 1 << fraction,
    }
}

const SINGLE: Format = ieee(8, 23);
const DOUBLE: Format = ieee(11, 52);
const POWER_BIAS: i64 = 127;
const FIXED_POINT: i64 = 6;

const FORMATS: &[(Option<FPEncoding>, u32, Format)] = &[
    (None, 32, SINGLE),
    (None, 64, DOUBLE),
    (None, 16, ieee(5, 10)),
    (Some(FPEncoding::BFloat16KHR), 16, ieee(8, 7)),
    (Some(FPEncoding::Float8E5M2EXT), 8, ieee(5, 2)),
    (
        Some(FPEncoding::Float8E4M3EXT),
        8,
        Format::Binary {
            exponent: 4,
            fraction: 3,
            special: 1,
        },
    ),
    (
        Some(FPEncoding::Float6E2M3EXT),
        6,
        Format::Binary {
            exponent: 2,
            fraction: 3,
            special: 0,
        },
    ),
    (
        Some(FPEncoding::Float6E3M2EXT),
        6,
        Format::Binary {
            exponent: 3,
            fraction: 2,
            special: 0,
        },
    ),
    (
        Some(FPEncoding::Float4E2M1EXT),
        4,
        Format::Binary {
            exponent: 2,
            fraction: 1,
            special: 0,
        },
    ),
    (Some(FPEncoding::Float8UnsignedE8M0EXT), 8, Format::Power),
    (Some(FPEncoding::MXInt8EXT), 8, Format::Fixed),
];

/// A value of any encoding: `digits` times two to the `scale`.
#[derive(Clone, Copy)]
struct Value {
    negative: bool,
    digits: u64,
    scale: i64,
}

impl Value {
    /// The power of two of the leading digit.
    fn exponent(self) -> i64 {
        self.scale + i64::from(self.digits.checked_ilog2().unwrap_or(0))
    }

    /// How many whole times two to the `unit` goes into the magnitude. The caller knows that this fits.
    fn count(self, unit: i64) -> u64 {
        let shift = (self.scale - unit).unsigned_abs().min(64) as u32;
        if self.scale >= unit {
            self.digits.unbounded_shl(shift)
        } else {
            self.digits.unbounded_shr(shift)
        }
    }

    fn is_multiple_of(self, unit: i64) -> bool {
        self.digits == 0 || self.scale + i64::from(self.digits.trailing_zeros()) >= unit
    }

    /// Reads what follows `0x`. Digits beyond the 60th bit only set the lowest, to show that they were there.
    fn from_hex(negative: bool, text: &[u8]) -> Result<Self, Problem> {
        let p = text
            .iter()
            .position(|byte| matches!(byte, b'p' | b'P'))
            .ok_or(Problem::Syntax)?;
        let (below_one, power) = split_sign(&text[p + 1..]);
        let power = match magnitude(power, 10) {
            Err(Problem::Range) => u32::MAX.into(),
            power => power?.min(u32::MAX.into()) as i64,
        };
        let mut value = Self {
            negative,
            digits: 0,
            scale: if below_one { -power } else { power },
        };
        let mut after_point = false;
        for &byte in &text[..p] {
            if byte == b'.' && !after_point {
                after_point = true;
                continue;
            }
            let digit = u64::from(char::from(byte).to_digit(16).ok_or(Problem::Syntax)?);
            if value.digits >> 60 == 0 {
                value.digits = value.digits << 4 | digit;
            } else {
                value.digits |= u64::from(digit != 0);
                value.scale += 4;
            }
            value.scale -= if after_point { 4 } else { 0 };
        }
        Ok(value)
    }

    fn write_hex(self, out: &mut Vec<u8>) {
        out.extend_from_slice(if self.negative { b"-0x" } else { b"0x" });
        out.push(if self.digits == 0 { b'0' } else { b'1' });
        let mut fraction = self.digits.unbounded_shl(self.digits.leading_zeros() + 1);
        out.extend((fraction != 0).then_some(b'.'));
        while fraction != 0 {
            out.push(b"0123456789abcdef"[(fraction >> 60) as usize]);
            fraction <<= 4;
        }
        let exponent = if self.digits == 0 { 0 } else { self.exponent() };
        out.extend_from_slice(if exponent < 0 { b"p" } else { b"p+" });
        write_integer(out, exponent);
    }
}

impl Format {
    pub(super) fn of(encoding: Option<FPEncoding>, bits: u32) -> Option<Self> {
        FORMATS
            .iter()
            .find(|row| (row.0, row.1) == (encoding, bits))
            .map(|row| row.2)
    }

    pub(super) fn parse(self, text: &[u8]) -> Result<u64, Problem> {
        let (negative, unsigned) = split_sign(text);
        if let [b'0', b'x' | b'X', rest @ ..] = unsigned {
            return self.encode(Value::from_hex(negative, rest)?, true);
        }
        let is_numeral = matches!(unsigned, [b'0'..=b'9' | b'.', ..]);
        let text = str::from_utf8(text)
            .ok()
            .filter(|_| is_numeral)
            .ok_or(Problem::Syntax)?;
        let (wide, parsed) = match self {
            Self::Binary {
                fraction: ..=23, ..
            } => (
                SINGLE,
                text.parse::<f32>()
                    .map(|value| (value.is_finite(), value.to_bits().into())),
            ),
            _ => (
                DOUBLE,
                text.parse::<f64>()
                    .map(|value| (value.is_finite(), value.to_bits())),
            ),
        };
        match parsed {
            Ok((true, bits)) => self.encode(wide.decode(bits), false),
            Ok((false, _)) => Err(Problem::Range),
            Err(_) => Err(Problem::Syntax),
        }
    }

    pub(super) fn write(self, out: &mut Vec<u8>, bits: u64) {
        let single = f32::from_bits(bits as u32);
        let double = f64::from_bits(bits);
        match self {
            SINGLE if single.is_normal() || single == 0.0 => write_decimal(out, single.into(), 9),
            DOUBLE if double.is_normal() || double == 0.0 => write_decimal(out, double, 17),
            _ => self.decode(bits).write_hex(out),
        }
    }

    fn decode(self, bits: u64) -> Value {
        match self {
            Self::Binary {
                exponent, fraction, ..
            } => {
                let biased = (bits >> fraction & mask(exponent)) as i64;
                Value {
                    negative: bits >> (exponent + fraction) != 0,
                    digits: bits & mask(fraction) | u64::from(biased != 0) << fraction,
                    scale: biased.max(1) - mask(exponent - 1) as i64 - i64::from(fraction),
                }
            }
            Self::Power => Value {
                negative: false,
                digits: 1,
                scale: bits as i64 - POWER_BIAS,
            },
            Self::Fixed => Value {
                negative: (bits as i8) < 0,
                digits: (bits as i8).unsigned_abs().into(),
                scale: -FIXED_POINT,
            },
        }
    }

    /// The bits of `value`, rounded towards zero. Only where `any_bits` is set may they be an infinity's or a NaN's.
    fn encode(self, value: Value, any_bits: bool) -> Result<u64, Problem> {
        match self {
            Self::Binary {
                exponent,
                fraction,
                special,
            } => {
                let bias = mask(exponent - 1) as i64;
                let biased = if value.digits == 0 {
                    1
                } else {
                    (value.exponent() + bias).max(1)
                };
                let magnitude = if biased <= mask(exponent) as i64 {
                    // A normal number's leading digit carries into the exponent's field.
                    ((biased as u64 - 1) << fraction)
                        + value.count(biased - bias - i64::from(fraction))
                } else if special > 1 {
                    mask(exponent) << fraction
                } else {
                    return Err(Problem::Range);
                };
                let fits = any_bits || magnitude <= mask(exponent + fraction) - special;
                fits.then_some(u64::from(value.negative) << (exponent + fraction) | magnitude)
                    .ok_or(Problem::Range)
            }
            Self::Power if value.negative => Err(Problem::Negative),
            Self::Power if !value.digits.is_power_of_two() => Err(Problem::Inexact),
            Self::Power => match u8::try_from(value.exponent() + POWER_BIAS) {
                Ok(bits) if any_bits || bits != u8::MAX => Ok(bits.into()),
                _ => Err(Problem::Range),
            },
            Self::Fixed if value.digits != 0 && value.exponent() > 1 => Err(Problem::Range),
            Self::Fixed if !value.is_multiple_of(-FIXED_POINT) => Err(Problem::Inexact),
            Self::Fixed => {
                let count = value.count(-FIXED_POINT) as i64;
                let byte = i8::try_from(if value.negative { -count } else { count })
                    .map_err(|_| Problem::Range)?;
                Ok((byte as u8).into())
            }
        }
    }
}

/// Appends a finite `value` as C's `%.*g` would.
fn write_decimal(out: &mut Vec<u8>, value: f64, precision: usize) {
    let scientific = format!("{value:.*e}", precision - 1);
    let (digits, exponent) = scientific
        .split_once('e')
        .expect("a finite number has an exponent");
    let exponent: i32 = exponent.parse().expect("the exponent is an integer");
    let trim = |digits: &str| match digits.contains('.') {
        true => digits
            .trim_end_matches('0')
            .trim_end_matches('.')
            .to_owned(),
        false => digits.to_owned(),
    };
    let written = if (-4..precision as i32).contains(&exponent) {
        write!(
            out,
            "{}",
            trim(&format!(
                "{value:.*}",
                (precision as i32 - 1 - exponent) as usize
            ))
        )
    } else {
        write!(out, "{}e{exponent:+03}", trim(digits))
    };
    written.expect("a vector takes any write");
}

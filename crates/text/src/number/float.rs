//! Float literals of every encoding.
//!
//! The largest exponent is treated as an ordinary one, so that an infinity or a NaN has a
//! hexadecimal spelling, such as `0x1.8p+128`, which keeps its payload.

use spirula_spec::FPEncoding;

use super::{ParseError, mask, parse_digits, split_sign, write_integer};

/// How an encoding lays a value out in bits.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum FloatFormat {
    /// A sign, a biased exponent and a fraction.
    Binary(BitFields),
    /// A biased exponent of 8 bits, and nothing else.
    PowerOfTwo,
    /// A signed byte that counts sixty-fourths.
    FixedPoint,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct BitFields {
    exponent_bits: u32,
    fraction_bits: u32,
    /// How many of the largest magnitudes are infinities or NaNs.
    non_finite: u64,
}

impl BitFields {
    fn bias(self) -> i64 {
        mask(self.exponent_bits - 1) as i64
    }

    fn magnitude_bits(self) -> u32 {
        self.exponent_bits + self.fraction_bits
    }

    fn decode(self, bits: u64) -> Dyadic {
        let biased_exponent = (bits >> self.fraction_bits & mask(self.exponent_bits)) as i64;
        let leading_digit = u64::from(biased_exponent != 0) << self.fraction_bits;
        Dyadic {
            negative: bits >> self.magnitude_bits() != 0,
            digits: leading_digit | bits & mask(self.fraction_bits),
            scale: biased_exponent.max(1) - self.bias() - i64::from(self.fraction_bits),
        }
    }

    fn encode(self, value: Dyadic, notation: Notation) -> Result<u64, ParseError> {
        // Zero and the denormals have the scale of the least normal exponent.
        let biased_exponent = if value.digits == 0 {
            1
        } else {
            (value.exponent() + self.bias()).max(1)
        };
        let has_infinity = self.non_finite > 1;
        let magnitude = if biased_exponent <= mask(self.exponent_bits) as i64 {
            // A normal number's leading digit carries into the exponent's field.
            let last_place = biased_exponent - self.bias() - i64::from(self.fraction_bits);
            ((biased_exponent as u64 - 1) << self.fraction_bits) + value.count(last_place)
        } else if has_infinity {
            mask(self.exponent_bits) << self.fraction_bits
        } else {
            return Err(ParseError::Range);
        };
        let largest_finite = mask(self.magnitude_bits()) - self.non_finite;
        if magnitude > largest_finite && notation == Notation::Decimal {
            return Err(ParseError::Range);
        }
        Ok(u64::from(value.negative) << self.magnitude_bits() | magnitude)
    }
}

/// How a literal is written. Only a hexadecimal one can spell an infinity or a NaN.
#[derive(Clone, Copy, PartialEq)]
enum Notation {
    Decimal,
    Hexadecimal,
}

const fn binary(exponent_bits: u32, fraction_bits: u32, non_finite: u64) -> FloatFormat {
    FloatFormat::Binary(BitFields {
        exponent_bits,
        fraction_bits,
        non_finite,
    })
}

/// A format in which the largest exponent is kept for infinities and NaNs.
const fn ieee(exponent_bits: u32, fraction_bits: u32) -> FloatFormat {
    binary(exponent_bits, fraction_bits, 1 << fraction_bits)
}

const SINGLE: FloatFormat = ieee(8, 23);
const DOUBLE: FloatFormat = ieee(11, 52);
const POWER_OF_TWO_BIAS: i64 = 127;
const FIXED_POINT_FRACTION_BITS: i64 = 6;

/// A value of any encoding: `digits` times two to the `scale`.
#[derive(Clone, Copy)]
struct Dyadic {
    negative: bool,
    digits: u64,
    scale: i64,
}

impl Dyadic {
    /// The power of two of the leading digit.
    fn exponent(self) -> i64 {
        self.scale + i64::from(self.digits.checked_ilog2().unwrap_or(0))
    }

    /// How many whole times two to the `unit` goes into the magnitude. The caller knows that this
    /// fits.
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

    /// Reads what follows `0x`. Digits beyond the 60th bit only set the lowest, to show that they
    /// were there.
    fn from_hex(negative: bool, text: &[u8]) -> Result<Self, ParseError> {
        let is_exponent_mark = |byte: &u8| matches!(byte, b'p' | b'P');
        let mark = text
            .iter()
            .position(is_exponent_mark)
            .ok_or(ParseError::Syntax)?;
        let scale = parse_exponent(&text[mark + 1..])?;
        let mut value = Self {
            negative,
            digits: 0,
            scale,
        };
        let mut is_after_point = false;
        for &byte in &text[..mark] {
            if byte == b'.' && !is_after_point {
                is_after_point = true;
                continue;
            }
            let digit = u64::from(char::from(byte).to_digit(16).ok_or(ParseError::Syntax)?);
            if value.digits >> 60 == 0 {
                value.digits = value.digits << 4 | digit;
            } else {
                value.digits |= u64::from(digit != 0);
                value.scale += 4;
            }
            if is_after_point {
                value.scale -= 4;
            }
        }
        Ok(value)
    }

    fn write_hex(self, out: &mut Vec<u8>) {
        out.extend_from_slice(if self.negative { b"-0x" } else { b"0x" });
        out.push(if self.digits == 0 { b'0' } else { b'1' });
        let mut fraction = self.digits.unbounded_shl(self.digits.leading_zeros() + 1);
        if fraction != 0 {
            out.push(b'.');
        }
        while fraction != 0 {
            out.push(b"0123456789abcdef"[(fraction >> 60) as usize]);
            fraction <<= 4;
        }
        let exponent = if self.digits == 0 { 0 } else { self.exponent() };
        out.extend_from_slice(if exponent < 0 { b"p" } else { b"p+" });
        write_integer(out, exponent);
    }
}

/// Reads a hexadecimal float's exponent. A huge one is clamped, since it is beyond any format
/// anyway.
fn parse_exponent(text: &[u8]) -> Result<i64, ParseError> {
    const LIMIT: u64 = u32::MAX as u64;
    let (is_negative, digits) = split_sign(text);
    let magnitude = match parse_digits(digits, 10) {
        Err(ParseError::Range) => LIMIT,
        parsed => parsed?.min(LIMIT),
    } as i64;
    Ok(if is_negative { -magnitude } else { magnitude })
}

impl FloatFormat {
    pub(super) fn of(encoding: Option<FPEncoding>, bits: u32) -> Option<Self> {
        Some(match (encoding, bits) {
            (None, 16) => ieee(5, 10),
            (None, 32) => SINGLE,
            (None, 64) => DOUBLE,
            (Some(FPEncoding::BFloat16KHR), 16) => ieee(8, 7),
            (Some(FPEncoding::Float8E5M2EXT), 8) => ieee(5, 2),
            (Some(FPEncoding::Float8E4M3EXT), 8) => binary(4, 3, 1),
            (Some(FPEncoding::Float6E2M3EXT), 6) => binary(2, 3, 0),
            (Some(FPEncoding::Float6E3M2EXT), 6) => binary(3, 2, 0),
            (Some(FPEncoding::Float4E2M1EXT), 4) => binary(2, 1, 0),
            (Some(FPEncoding::Float8UnsignedE8M0EXT), 8) => Self::PowerOfTwo,
            (Some(FPEncoding::MXInt8EXT), 8) => Self::FixedPoint,
            _ => return None,
        })
    }

    pub(super) fn parse(self, text: &[u8]) -> Result<u64, ParseError> {
        let (negative, unsigned) = split_sign(text);
        match unsigned {
            [b'0', b'x' | b'X', rest @ ..] => {
                self.encode(Dyadic::from_hex(negative, rest)?, Notation::Hexadecimal)
            }
            // The standard parser would also take words, such as `inf`.
            [b'0'..=b'9' | b'.', ..] => self.encode(self.parse_decimal(text)?, Notation::Decimal),
            _ => Err(ParseError::Syntax),
        }
    }

    /// The nearest `f32` to a decimal number, or the nearest `f64` if this format needs that.
    fn parse_decimal(self, text: &[u8]) -> Result<Dyadic, ParseError> {
        let text = str::from_utf8(text).map_err(|_| ParseError::Syntax)?;
        let fits_in_single = matches!(self, Self::Binary(fields) if fields.fraction_bits <= 23);
        let finite = if fits_in_single {
            let value: f32 = text.parse().map_err(|_| ParseError::Syntax)?;
            value
                .is_finite()
                .then(|| SINGLE.decode(value.to_bits().into()))
        } else {
            let value: f64 = text.parse().map_err(|_| ParseError::Syntax)?;
            value.is_finite().then(|| DOUBLE.decode(value.to_bits()))
        };
        finite.ok_or(ParseError::Range)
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

    fn decode(self, bits: u64) -> Dyadic {
        match self {
            Self::Binary(fields) => fields.decode(bits),
            Self::PowerOfTwo => Dyadic {
                negative: false,
                digits: 1,
                scale: bits as i64 - POWER_OF_TWO_BIAS,
            },
            Self::FixedPoint => Dyadic {
                negative: (bits as i8) < 0,
                digits: (bits as i8).unsigned_abs().into(),
                scale: -FIXED_POINT_FRACTION_BITS,
            },
        }
    }

    /// The bits of `value`. A binary format rounds towards zero, and the others must hold it
    /// exactly.
    fn encode(self, value: Dyadic, notation: Notation) -> Result<u64, ParseError> {
        match self {
            Self::Binary(fields) => fields.encode(value, notation),
            Self::PowerOfTwo => encode_power_of_two(value, notation),
            Self::FixedPoint => encode_fixed_point(value),
        }
    }
}

fn encode_power_of_two(value: Dyadic, notation: Notation) -> Result<u64, ParseError> {
    const NAN: u8 = u8::MAX;
    if value.negative {
        return Err(ParseError::Negative);
    }
    if !value.digits.is_power_of_two() {
        return Err(ParseError::Inexact);
    }
    match u8::try_from(value.exponent() + POWER_OF_TWO_BIAS) {
        Ok(bits) if bits != NAN || notation == Notation::Hexadecimal => Ok(bits.into()),
        _ => Err(ParseError::Range),
    }
}

fn encode_fixed_point(value: Dyadic) -> Result<u64, ParseError> {
    if value.digits != 0 && value.exponent() > 1 {
        return Err(ParseError::Range);
    }
    if !value.is_multiple_of(-FIXED_POINT_FRACTION_BITS) {
        return Err(ParseError::Inexact);
    }
    let magnitude = value.count(-FIXED_POINT_FRACTION_BITS) as i64;
    let signed = if value.negative {
        -magnitude
    } else {
        magnitude
    };
    let byte = i8::try_from(signed).map_err(|_| ParseError::Range)?;
    Ok((byte as u8).into())
}

/// Appends a finite `value` as C's `%.*g` would.
fn write_decimal(out: &mut Vec<u8>, value: f64, precision: usize) {
    let scientific = format!("{value:.*e}", precision - 1);
    let (digits, exponent) = scientific
        .split_once('e')
        .expect("a finite number has an exponent");
    let exponent: i32 = exponent.parse().expect("the exponent is an integer");
    let text = if (-4..precision as i32).contains(&exponent) {
        let decimals = (precision as i32 - 1 - exponent) as usize;
        without_trailing_zeros(&format!("{value:.decimals$}")).to_owned()
    } else {
        format!("{}e{exponent:+03}", without_trailing_zeros(digits))
    };
    out.extend_from_slice(text.as_bytes());
}

/// `1.5` for `1.500`, and `100` for both `100.0` and `100`.
fn without_trailing_zeros(digits: &str) -> &str {
    if digits.contains('.') {
        digits.trim_end_matches('0').trim_end_matches('.')
    } else {
        digits
    }
}

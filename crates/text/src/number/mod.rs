//! One number literal, read or written by its type.
//!
//! Invariant: for every type that has literals, reading what was written gives the same bits, NaN
//! payloads included.

mod float;

use spirula_binary::{Diagnostic, Number, NumberKind, Result};

use float::FloatFormat;

pub(crate) const U32: Number = Number {
    kind: NumberKind::Unsigned,
    bits: 32,
};
pub(crate) const I32: Number = Number {
    kind: NumberKind::Signed,
    bits: 32,
};
pub(crate) const F32: Number = Number {
    kind: NumberKind::Float(None),
    bits: 32,
};

/// Why a text is no literal of a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ParseError {
    Syntax,
    /// It has a minus sign, and the type has no sign.
    Negative,
    Range,
    /// It lies between two values of a type that is not rounded to.
    Inexact,
    /// The type is one that no literal can be written for, such as a 128-bit integer.
    NoLiterals,
}

impl ParseError {
    pub(crate) fn to_diagnostic(self, text: &str, ty: Number) -> Diagnostic {
        let ty = match ty.kind {
            NumberKind::Unsigned => format!("{}-bit unsigned integer", ty.bits),
            NumberKind::Signed => format!("{}-bit signed integer", ty.bits),
            NumberKind::Float(None) => format!("{}-bit float", ty.bits),
            NumberKind::Float(Some(encoding)) => format!("{}-bit {encoding} float", ty.bits),
        };
        let message = match self {
            Self::Syntax => format!("`{text}` is not a valid {ty}"),
            Self::Negative => format!("`{text}` has a minus sign, which no {ty} has"),
            Self::Range => format!("`{text}` does not fit in any {ty}"),
            Self::Inexact => format!("no {ty} is exactly `{text}`"),
            Self::NoLiterals => format!("there is no way to write a literal {ty}"),
        };
        Diagnostic::error("invalid-number", message)
    }
}

/// Reads a literal of type `ty` as the assembler does, and returns its bits, zero-extended.
///
/// An integer is decimal, hexadecimal after `0x`, or octal after `0`; a hexadecimal one may fill
/// the sign bit. A float is decimal or hexadecimal (`0x1.8p+1`), and an exponent one above the
/// largest gives an infinity or a NaN. Decimal floats of 32 and 64 bits round to nearest; narrower
/// ones, and all hexadecimal ones, round towards zero.
pub fn parse_number(text: &str, ty: Number) -> Result<u64> {
    parse(text.as_bytes(), ty).map_err(|error| error.to_diagnostic(text, ty))
}

/// Writes the low `ty.bits` of `bits` as the disassembler does. A type with no literals gets the
/// bits in hexadecimal.
pub fn format_number(bits: u64, ty: Number) -> String {
    if !has_literals(ty) {
        return format!("{bits:#x}");
    }
    let mut out = Vec::new();
    write(&mut out, bits, ty);
    out.into_iter().map(char::from).collect()
}

pub(crate) fn has_literals(ty: Number) -> bool {
    match ty.kind {
        NumberKind::Float(encoding) => FloatFormat::of(encoding, ty.bits).is_some(),
        _ => (1..=64).contains(&ty.bits),
    }
}

pub(crate) fn parse(text: &[u8], ty: Number) -> Result<u64, ParseError> {
    match ty.kind {
        NumberKind::Float(encoding) => {
            let format = FloatFormat::of(encoding, ty.bits).ok_or(ParseError::NoLiterals)?;
            format.parse(text)
        }
        _ if has_literals(ty) => parse_integer(text, ty),
        _ => Err(ParseError::NoLiterals),
    }
}

fn parse_integer(text: &[u8], ty: Number) -> Result<u64, ParseError> {
    let (is_negative, unsigned) = split_sign(text);
    let (radix, digits) = match unsigned {
        [b'0', b'x' | b'X', digits @ ..] => (16, digits),
        [b'0', _, ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let magnitude = parse_digits(digits, radix)?;
    let largest_magnitude = match ty.kind {
        NumberKind::Signed if is_negative => 1 << (ty.bits - 1),
        NumberKind::Signed if radix != 16 => mask(ty.bits) >> 1,
        _ if is_negative => return Err(ParseError::Negative),
        _ => mask(ty.bits),
    };
    if magnitude > largest_magnitude {
        return Err(ParseError::Range);
    }
    let bits = if is_negative {
        magnitude.wrapping_neg()
    } else {
        magnitude
    };
    Ok(bits & mask(ty.bits))
}

/// Appends a literal of a type that [`has_literals`].
pub(crate) fn write(out: &mut Vec<u8>, bits: u64, ty: Number) {
    let bits = bits & mask(ty.bits);
    match ty.kind {
        NumberKind::Unsigned => write_integer(out, bits),
        NumberKind::Signed => write_integer(out, extend(bits, ty) as i64),
        NumberKind::Float(encoding) => {
            if let Some(format) = FloatFormat::of(encoding, ty.bits) {
                format.write(out, bits);
            }
        }
    }
}

#[inline]
pub(crate) fn write_integer(out: &mut Vec<u8>, value: impl itoa::Integer) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

/// Fills the bits above a number's width as its words must have them: with the sign of a signed
/// integer, else zeros.
pub(crate) fn extend(bits: u64, ty: Number) -> u64 {
    let spare = 64 - ty.bits;
    if ty.kind == NumberKind::Signed {
        ((bits << spare) as i64 >> spare) as u64
    } else {
        bits & mask(ty.bits)
    }
}

/// The number in an operand's words, unless no literal would assemble to just those words.
pub(crate) fn from_words(words: &[u32], ty: Number) -> Option<u64> {
    let bits = match *words {
        [low] => u64::from(low),
        [low, high] => u64::from(high) << 32 | u64::from(low),
        _ => return None,
    };
    if !has_literals(ty) {
        return None;
    }
    let assembled = extend(bits, ty) & mask(32 * words.len() as u32);
    (assembled == bits).then_some(bits)
}

/// The number whose lowest `bits` bits are set.
fn mask(bits: u32) -> u64 {
    u64::MAX >> (64 - bits)
}

/// Whether `text` starts with a minus sign, and the rest of it after any sign.
fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'-' | b'+'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

/// A bad digit is a syntax error even if the number has overflowed before it.
fn parse_digits(digits: &[u8], radix: u32) -> Result<u64, ParseError> {
    if digits.is_empty() {
        return Err(ParseError::Syntax);
    }
    let mut value = Some(0u64);
    for &digit in digits {
        let digit = char::from(digit)
            .to_digit(radix)
            .ok_or(ParseError::Syntax)?;
        value = value.and_then(|value| value.checked_mul(radix.into())?.checked_add(digit.into()));
    }
    value.ok_or(ParseError::Range)
}

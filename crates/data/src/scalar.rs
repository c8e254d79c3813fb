//! The number types that buffers hold, and their values as text and as little-endian bytes.

use std::fmt;

use spirula_ir::scalar::Width;

/// How a scalar's bits are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ScalarKind {
    /// An unsigned integer.
    Unsigned,
    /// A two's complement integer.
    Signed,
    /// An IEEE 754 binary float.
    Float,
}

/// A number type, from `u8` to `f64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scalar {
    kind: ScalarKind,
    bits: u32,
}

/// The exact value of a scalar of any type.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Value {
    /// An integer.
    Int(i128),
    /// A float.
    Float(f64),
}

impl Value {
    /// Reads a decimal or `0x` integer, or a decimal float, `inf` or `nan`.
    pub fn parse(text: &str) -> Option<Self> {
        let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
        let hex_digits = digits.strip_prefix("0x").or(digits.strip_prefix("0X"));
        let magnitude = match hex_digits {
            Some(digits) => parse_digits(digits, 16),
            None => parse_digits(digits, 10),
        };
        match (magnitude, text.starts_with('-')) {
            (Some(0), true) => Some(Self::Float(-0.0)),
            (Some(magnitude), true) => Some(Self::Int(-i128::from(magnitude))),
            (Some(magnitude), false) => Some(Self::Int(magnitude.into())),
            (None, _) => text.parse().ok().map(Self::Float),
        }
    }

    /// The nearest `f64`.
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Int(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    /// The value as an integer. A float counts if it is whole, and too small to have lost digits.
    pub fn to_int(self) -> Option<i128> {
        match self {
            Self::Int(value) => Some(value),
            Self::Float(value) => {
                (value.fract() == 0.0 && value.abs() <= 2f64.powi(53)).then_some(value as i128)
            }
        }
    }
}

/// Reads digits alone. The standard library would take a `+` before them too.
fn parse_digits(digits: &str, radix: u32) -> Option<u64> {
    if digits.starts_with('+') {
        return None;
    }
    u64::from_str_radix(digits, radix).ok()
}

impl Scalar {
    /// `u8`.
    pub const U8: Self = Self {
        kind: ScalarKind::Unsigned,
        bits: 8,
    };
    /// `u32`.
    pub const U32: Self = Self {
        kind: ScalarKind::Unsigned,
        bits: 32,
    };
    /// `u64`.
    pub const U64: Self = Self {
        kind: ScalarKind::Unsigned,
        bits: 64,
    };
    /// `f16`.
    pub const F16: Self = Self {
        kind: ScalarKind::Float,
        bits: 16,
    };
    /// `f32`.
    pub const F32: Self = Self {
        kind: ScalarKind::Float,
        bits: 32,
    };
    /// `f64`.
    pub const F64: Self = Self {
        kind: ScalarKind::Float,
        bits: 64,
    };

    /// The type of that kind and width, if there is one.
    pub fn new(kind: ScalarKind, bits: u32) -> Option<Self> {
        let exists = match bits {
            8 => kind != ScalarKind::Float,
            16 | 32 | 64 => true,
            _ => false,
        };
        exists.then_some(Self { kind, bits })
    }

    /// The type with a name such as `u8`, `i32` or `f16`.
    pub fn named(name: &str) -> Option<Self> {
        let kind = match name.as_bytes() {
            [b'u', b'1'..=b'9', ..] => ScalarKind::Unsigned,
            [b'i', b'1'..=b'9', ..] => ScalarKind::Signed,
            [b'f', b'1'..=b'9', ..] => ScalarKind::Float,
            _ => return None,
        };
        Self::new(kind, name[1..].parse().ok()?)
    }

    /// How the bits are read.
    pub fn kind(self) -> ScalarKind {
        self.kind
    }

    /// The width in bits.
    pub fn bits(self) -> u32 {
        self.bits
    }

    /// The width in bytes.
    pub fn size(self) -> usize {
        self.bits as usize / 8
    }

    /// The bits of `value` as this type: an integer wraps, and a float rounds to the nearest.
    pub fn cast(self, value: Value) -> u64 {
        match (self.kind, self.bits, value) {
            (ScalarKind::Float, 16, _) => Width::W16.round(value.to_f64()),
            (ScalarKind::Float, 32, _) => (value.to_f64() as f32).to_bits().into(),
            (ScalarKind::Float, ..) => value.to_f64().to_bits(),
            (.., Value::Int(value)) => value as u64 & (u64::MAX >> (64 - self.bits)),
            (.., Value::Float(value)) => self.cast(Value::Int(value as i128)),
        }
    }

    /// The bits of `value` as this type, unless that changes an integer or makes a float infinite.
    pub fn encode(self, value: Value) -> Option<u64> {
        let bits = self.cast(value);
        let fits = match self.decode(bits) {
            Value::Int(stored) => value.to_int() == Some(stored),
            Value::Float(stored) => stored.is_finite() == value.to_f64().is_finite(),
        };
        fits.then_some(bits)
    }

    /// The bits of a literal of this type. The error is a message.
    pub fn parse(self, text: &str) -> Result<u64, String> {
        let mut value = Value::parse(text).ok_or_else(|| format!("`{text}` is not a number"))?;
        // Going through `f64` would round twice.
        if let Self::F32 = self
            && let Ok(single) = text.parse::<f32>()
            && single.is_finite()
        {
            value = Value::Float(single.into());
        }
        self.encode(value)
            .ok_or_else(|| format!("`{text}` is not a value of type {self}"))
    }

    /// The value that the low bits of `bits` stand for.
    pub fn decode(self, bits: u64) -> Value {
        let unused = 64 - self.bits;
        match (self.kind, self.bits) {
            (ScalarKind::Unsigned, _) => Value::Int((bits << unused >> unused).into()),
            (ScalarKind::Signed, _) => Value::Int(((bits << unused) as i64 >> unused).into()),
            (ScalarKind::Float, 16) => Value::Float(Width::W16.to_f64(bits)),
            (ScalarKind::Float, 32) => Value::Float(f32::from_bits(bits as u32).into()),
            (ScalarKind::Float, _) => Value::Float(f64::from_bits(bits)),
        }
    }

    /// The bits of the scalar at `offset`, if it lies inside `bytes`.
    pub fn load(self, bytes: &[u8], offset: usize) -> Option<u64> {
        let mut word = [0; 8];
        word[..self.size()].copy_from_slice(bytes.get(offset..)?.get(..self.size())?);
        Some(u64::from_le_bytes(word))
    }

    /// Writes a scalar at `offset`, or as much of it as lies inside `bytes`.
    pub fn store(self, bytes: &mut [u8], offset: usize, bits: u64) {
        let place = bytes.iter_mut().skip(offset).take(self.size());
        for (byte, value) in place.zip(bits.to_le_bytes()) {
            *byte = value;
        }
    }

    /// The shortest text that [`parse`](Self::parse) reads back as the same value.
    pub fn show(self, bits: u64) -> String {
        let kind = match self.kind {
            ScalarKind::Unsigned => spirula_ir::ScalarKind::Unsigned,
            ScalarKind::Signed => spirula_ir::ScalarKind::Signed,
            ScalarKind::Float => spirula_ir::ScalarKind::Float,
        };
        let width = Width::from_bits(self.bits).expect("`new` takes no other widths");
        spirula_ir::Scalar { kind, width }.show(bits)
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let letter = match self.kind {
            ScalarKind::Unsigned => 'u',
            ScalarKind::Signed => 'i',
            ScalarKind::Float => 'f',
        };
        write!(f, "{letter}{}", self.bits)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shown_values_read_back() {
        let mut rng = fastrand::Rng::with_seed(1);
        for name in [
            "u8", "u16", "u32", "u64", "i8", "i16", "i32", "i64", "f16", "f32", "f64",
        ] {
            let scalar = Scalar::named(name).unwrap();
            assert_eq!(scalar.to_string(), name);
            let top = 1 << (scalar.bits - 1);
            let random = std::iter::repeat_with(|| rng.u64(..) >> (64 - scalar.bits)).take(3000);
            for bits in random.chain([0, 1, top, top - 1, 0x15ae_43fd & (top - 1)]) {
                if !scalar.decode(bits).to_f64().is_nan() {
                    assert_eq!(
                        scalar.parse(&scalar.show(bits)),
                        Ok(bits),
                        "{name} {bits:#x}"
                    );
                }
            }
        }
    }

    #[test]
    fn literals_must_fit() {
        let parse = |name, text| Scalar::named(name).unwrap().parse(text).ok();
        assert_eq!(parse("i8", "-128"), Some(0x80));
        assert_eq!(parse("u16", "0xffff"), Some(0xffff));
        assert_eq!(parse("u32", "1e3"), Some(1000));
        assert_eq!(parse("f16", "0.1"), Some(0x2e66));
        // Just past a tie, by less than a single can hold.
        assert_eq!(parse("f16", "1.00048828126"), Some(0x3c01));
        assert_eq!(parse("f32", "-inf"), Some(0xff80_0000));
        let wrong = [
            ("i8", "128"),
            ("u8", "-1"),
            ("u32", "1.5"),
            ("u32", "nan"),
            ("f16", "1e5"),
            ("f32", "1e39"),
            ("i32", "-+1"),
            ("u64", "18446744073709551616"),
            ("f32", ""),
        ];
        for (name, text) in wrong {
            assert_eq!(parse(name, text), None, "{name} {text}");
        }
    }
}

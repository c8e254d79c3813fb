//! A texel's channels, and their conversion to and from numbers.

use std::ops::Range;

use half::f16;

/// The bits of a half, less its sign.
const HALF_MAGNITUDE_BITS: u32 = 15;

/// Red, green, blue and alpha. An integer is its own value, which is exact up to 2^53.
pub type Color = [f64; 4];

crate::choices! {
    /// What a channel's bits mean.
    Numeric { Unorm, Snorm, Uscaled, Sscaled, Uint, Sint, Srgb, Ufloat, Sfloat }
}

impl Numeric {
    /// Whether a shader sees it as an integer.
    pub fn is_integer(self) -> bool {
        matches!(self, Self::Uint | Self::Sint)
    }

    /// Whether its bits are an integer in two's complement.
    pub fn has_sign(self) -> bool {
        matches!(self, Self::Snorm | Self::Sscaled | Self::Sint)
    }

    /// The least value of a normalised number, whose greatest is 1.
    pub fn least_normalised(self) -> Option<f64> {
        match self {
            Self::Unorm | Self::Srgb => Some(0.0),
            Self::Snorm => Some(-1.0),
            _ => None,
        }
    }
}

/// One component of a texel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Channel {
    /// Its lowest bit, counting through the texel's bytes from the lowest bit of the first.
    pub offset: u32,
    /// How many bits it has.
    pub bits: u32,
    /// What they mean.
    pub numeric: Numeric,
}

impl Channel {
    /// All of its bits, at the low end of a word.
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits)
    }

    /// The greatest integer that its bits can be.
    pub fn greatest(self) -> u64 {
        self.mask() >> u32::from(self.numeric.has_sign())
    }

    /// The bytes of a texel that hold any of its bits.
    fn bytes(self) -> Range<usize> {
        self.offset as usize / 8..(self.offset + self.bits).div_ceil(8) as usize
    }

    /// Those bytes, as one little-endian number.
    fn window(self, texel: &[u8]) -> u64 {
        let from_highest = texel[self.bytes()].iter().rev();
        from_highest.fold(0, |window, &byte| window << 8 | u64::from(byte))
    }

    /// Its bits in a texel.
    pub fn get(self, texel: &[u8]) -> u64 {
        (self.window(texel) >> (self.offset % 8)) & self.mask()
    }

    /// Changes its bits, and leaves the texel's others.
    pub fn set(self, texel: &mut [u8], bits: u64) {
        let shift = self.offset % 8;
        let others = self.window(texel) & !(self.mask() << shift);
        let window = others | (bits & self.mask()) << shift;
        let bytes = &mut texel[self.bytes()];
        bytes.copy_from_slice(&window.to_le_bytes()[..bytes.len()]);
    }

    /// The integer that some bits are.
    fn integer(self, bits: u64) -> f64 {
        if self.numeric.has_sign() {
            let unused = 64 - self.bits;
            ((bits << unused) as i64 >> unused) as f64
        } else {
            bits as f64
        }
    }

    /// The number that some bits stand for.
    pub fn decode(self, bits: u64) -> f64 {
        let normalised = || self.integer(bits) / self.greatest() as f64;
        match (self.numeric, self.bits) {
            (Numeric::Unorm | Numeric::Snorm, _) => normalised().max(-1.0),
            (Numeric::Srgb, _) => srgb_to_linear(normalised()),
            // A small float is a half with no sign and a shorter fraction.
            (Numeric::Ufloat, _) => {
                f16::from_bits((bits << (HALF_MAGNITUDE_BITS - self.bits)) as u16).to_f64()
            }
            (Numeric::Sfloat, 16) => f16::from_bits(bits as u16).to_f64(),
            (Numeric::Sfloat, 32) => f32::from_bits(bits as u32).into(),
            (Numeric::Sfloat, _) => f64::from_bits(bits),
            _ => self.integer(bits),
        }
    }

    /// The bits for the nearest number that it can hold. A small unsigned float is cut from the
    /// nearest half.
    pub fn encode(self, value: f64) -> u64 {
        let greatest = self.greatest() as f64;
        match (self.numeric, self.bits) {
            (Numeric::Unorm | Numeric::Snorm, _) => {
                self.nearest_integer(value.clamp(-1.0, 1.0) * greatest)
            }
            (Numeric::Srgb, _) => self.nearest_integer(linear_to_srgb(value) * greatest),
            (Numeric::Ufloat, _) => self.small_float(value),
            (Numeric::Sfloat, 16) => f16::from_f32(value as f32).to_bits().into(),
            (Numeric::Sfloat, 32) => (value as f32).to_bits().into(),
            (Numeric::Sfloat, _) => value.to_bits(),
            _ => self.nearest_integer(value),
        }
    }

    /// The bits of the nearest integer that it can hold. A NaN becomes 0.
    fn nearest_integer(self, value: f64) -> u64 {
        let greatest = i128::from(self.greatest());
        let least = if self.numeric.has_sign() {
            -greatest - 1
        } else {
            0
        };
        (value.round_ties_even() as i128).clamp(least, greatest) as u64 & self.mask()
    }

    fn small_float(self, value: f64) -> u64 {
        if value.is_nan() {
            return self.mask();
        }
        let half = if value == f64::INFINITY {
            f16::INFINITY
        } else {
            // The clamp leaves a negative zero as it is.
            f16::from_f32(value.clamp(0.0, f16::MAX.into()).abs() as f32)
        };
        u64::from(half.to_bits()) >> (HALF_MAGNITUDE_BITS - self.bits)
    }
}

fn srgb_to_linear(encoded: f64) -> f64 {
    if encoded <= 0.04045 {
        encoded / 12.92
    } else {
        ((encoded + 0.055) / 1.055).powf(2.4)
    }
}

fn linear_to_srgb(linear: f64) -> f64 {
    if linear <= 0.0031308 {
        linear * 12.92
    } else {
        1.055 * linear.powf(1.0 / 2.4) - 0.055
    }
}

/// The channels of one aspect of a format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Texel {
    /// The bytes of the whole texel.
    pub bytes: u32,
    /// Red, green, blue and alpha.
    pub channels: [Option<Channel>; 4],
    /// Whether the channels are fractions, under the one [exponent](Self::EXPONENT).
    pub shares_exponent: bool,
}

impl Texel {
    /// The shared exponent.
    pub const EXPONENT: Channel = Channel {
        offset: 27,
        bits: 5,
        numeric: Numeric::Uint,
    };
    /// A fraction counts in units of two to the power of the shared exponent less this.
    pub const EXPONENT_BIAS: u32 = 24;
    /// The greatest number under a shared exponent.
    pub const GREATEST_SHARED: f64 = 65408.0;

    /// Its first channel.
    pub fn first(&self) -> Channel {
        self.channels
            .into_iter()
            .flatten()
            .next()
            .expect("every aspect has a channel")
    }

    /// What its channels' bits mean, the alpha of an sRGB format aside.
    pub fn numeric(&self) -> Numeric {
        self.first().numeric
    }

    /// The bytes in each of its *pieces*: the widest scalars, all of one size, that it can be moved
    /// in. No channel lies across two pieces, and only a 64-bit channel gets more than a word.
    pub fn piece_bytes(&self) -> u32 {
        let widest = if self.first().bits == 64 { 8 } else { 4 };
        widest.min(1 << self.bytes.trailing_zeros())
    }

    /// The numbers in a texel's bytes. A missing colour is 0, and a missing alpha 1.
    pub fn decode(&self, texel: &[u8]) -> Color {
        std::array::from_fn(|n| match self.channels[n] {
            Some(channel) if self.shares_exponent => {
                channel.get(texel) as f64 * Self::unit(Self::EXPONENT.get(texel))
            }
            Some(channel) => channel.decode(channel.get(texel)),
            None => f64::from(n == 3),
        })
    }

    /// What a fraction counts in, under a shared exponent.
    fn unit(exponent: u64) -> f64 {
        (exponent as f64 - f64::from(Self::EXPONENT_BIAS)).exp2()
    }

    /// Writes the nearest numbers to `color`, and leaves the bits of any other aspect.
    pub fn encode(&self, color: Color, texel: &mut [u8]) {
        let components = self.channels.into_iter().zip(color);
        let components = components.filter_map(|(channel, value)| Some((channel?, value)));
        if !self.shares_exponent {
            for (channel, value) in components {
                channel.set(texel, channel.encode(value));
            }
            return;
        }
        let fraction = |value: f64, exponent: u64| {
            (value.clamp(0.0, Self::GREATEST_SHARED) / Self::unit(exponent) + 0.5) as u64
        };
        let holds_all = |&exponent: &u64| {
            let mut components = components.clone();
            components.all(|(channel, value)| fraction(value, exponent) <= channel.mask())
        };
        let greatest = Self::EXPONENT.greatest();
        let exponent = (0..greatest).find(holds_all).unwrap_or(greatest);
        for (channel, value) in components {
            channel.set(texel, fraction(value, exponent));
        }
        Self::EXPONENT.set(texel, exponent);
    }
}

//! An image's first level as an array of numbers: planes, of rows, of texels, of channels from red
//! to alpha. A plane is one sample of one layer or slice.
//!
//! A float channel is its value, and any other is the integer that it stores: 0 to 255 in
//! `R8G8B8A8_UNORM`.

use spirula_image::{Channel, Format, Image, Numeric, Texel};

use crate::bytes::pieces;
use crate::{Bytes, Scalar, ScalarKind, Value};

/// The channels that a texel has, each with its position in a colour, where red is 0.
fn channels(texel: &Texel) -> impl Iterator<Item = (usize, Channel)> {
    (0..4).filter_map(|component| Some((component, texel.channels[component]?)))
}

pub(crate) fn channel_count(format: Format) -> u64 {
    channels(format.texel()).count() as u64
}

/// How many numbers there are in so many bytes of a format.
pub(crate) fn numbers_in(format: Format, bytes: u64) -> u64 {
    bytes / u64::from(format.bytes()) * channel_count(format)
}

pub(crate) fn first_level_bytes(image: &Image) -> u64 {
    image.offset(1, 0)
}

pub(crate) fn planes(image: &Image) -> u32 {
    image.level_layers(0) * image.samples
}

/// The narrowest type that holds each of a format's channels.
pub(crate) fn scalar(format: Format) -> Scalar {
    let texel = format.texel();
    let bits = channels(texel)
        .map(|(_, channel)| channel.bits.next_power_of_two())
        .fold(8, u32::max);
    let kind = match texel.numeric() {
        Numeric::Ufloat => return Scalar::F32,
        Numeric::Sfloat => ScalarKind::Float,
        numeric if numeric.has_sign() => ScalarKind::Signed,
        _ => ScalarKind::Unsigned,
    };
    Scalar::new(kind, bits).unwrap_or(Scalar::F32)
}

/// The lengths of the array's axes. One plane, or one channel, is no axis.
pub(crate) fn shape(image: &Image) -> Vec<u64> {
    let [width, height, _] = image.extent;
    let planes = u64::from(planes(image));
    let channels = channel_count(image.format);
    let mut shape = Vec::new();
    if planes > 1 {
        shape.push(planes);
    }
    shape.extend([u64::from(height), u64::from(width)]);
    if channels > 1 {
        shape.push(channels);
    }
    shape
}

/// The bits of each of the array's numbers, in the format's [`scalar`].
pub(crate) fn numbers<'b>(
    image: &Image,
    bytes: &'b dyn Bytes,
) -> impl Iterator<Item = u64> + use<'b> {
    let texel = image.format.texel();
    let texel_size = texel.bytes as usize;
    let scalar = scalar(image.format);
    pieces(bytes, first_level_bytes(image) as usize, texel_size).flat_map(move |piece| {
        let mut numbers = Vec::new();
        for bytes in piece.chunks(texel_size) {
            for (component, channel) in channels(texel) {
                numbers.push(match channel.numeric {
                    Numeric::Ufloat => scalar.cast(Value::Float(texel.decode(bytes)[component])),
                    numeric if numeric.has_sign() => scalar.cast(signed(channel, bytes)),
                    _ => channel.get(bytes),
                });
            }
        }
        numbers
    })
}

/// What a channel with a sign stores.
fn signed(channel: Channel, texel: &[u8]) -> Value {
    let unused = 64 - channel.bits;
    let extended = (channel.get(texel) << unused) as i64 >> unused;
    Value::Int(extended.into())
}

/// Sets texels from `numbers` of type `given`, one for each channel.
///
/// An integer for a channel that stores integers is clamped and stored. Anything else is what a
/// shader is to read, and is encoded in the format.
pub(crate) fn store(format: Format, texels: &mut [u8], given: Scalar, numbers: &[u8]) {
    let texel = format.texel();
    let stores_integers = scalar(format).kind() != ScalarKind::Float;
    let texels = texels.chunks_mut(texel.bytes as usize);
    let numbers = numbers.chunks(channel_count(format) as usize * given.size());
    for (out, numbers) in texels.zip(numbers) {
        let mut color = None;
        for (index, (component, channel)) in channels(texel).enumerate() {
            let bits = given.load(numbers, index * given.size()).unwrap_or(0);
            match given.decode(bits) {
                Value::Int(value) if stores_integers => channel.set(out, clamped(channel, value)),
                value => color.get_or_insert([0.0; 4])[component] = value.to_f64(),
            }
        }
        if let Some(color) = color {
            texel.encode(color, out);
        }
    }
}

/// The bits of the nearest integer that a channel can store.
fn clamped(channel: Channel, value: i128) -> u64 {
    let greatest = i128::from(channel.greatest());
    let least = if channel.numeric.has_sign() {
        -greatest - 1
    } else {
        0
    };
    value.clamp(least, greatest) as u64
}

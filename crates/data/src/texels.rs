//! An image's first level as an array of numbers: planes, of rows, of texels, of channels from red to alpha.
//!
//! A float channel is its value, and any other is the integer that it stores: 0 to 255 in `R8G8B8A8_UNORM`.

use spirula_image::{Channel, Format, Image, Numeric, Texel};

use crate::{Scalar, ScalarKind, Value};

fn channels(texel: &Texel) -> impl Iterator<Item = (usize, Channel)> + Clone {
    (0..4).filter_map(|n| Some((n, texel.channels[n]?)))
}

pub(super) fn channel_count(format: Format) -> u64 {
    channels(format.texel()).count() as u64
}

/// The narrowest type that holds each of a format's channels.
pub(super) fn scalar(format: Format) -> Scalar {
    let texel = format.texel();
    let numeric = format.texel().numeric();
    let bits = channels(texel).fold(8, |most, (_, channel)| {
        channel.bits.next_power_of_two().max(most)
    });
    let scalar = match numeric {
        Numeric::Sfloat => Scalar::new(ScalarKind::Float, bits),
        Numeric::Ufloat => None,
        _ => Scalar::new(
            if numeric.has_sign() {
                ScalarKind::Signed
            } else {
                ScalarKind::Unsigned
            },
            bits,
        ),
    };
    scalar.unwrap_or(Scalar::F32)
}

/// The array's lengths. One plane, or one channel, is no axis.
pub(super) fn shape(image: &Image) -> Vec<u64> {
    let lengths = [
        image.level_layers(0) * image.samples,
        image.extent[1],
        image.extent[0],
    ]
    .map(u64::from);
    let channels = Some(channel_count(image.format)).filter(|&count| count > 1);
    lengths
        .into_iter()
        .skip(usize::from(lengths[0] == 1))
        .chain(channels)
        .collect()
}

/// The bits of each of the array's numbers, in the format's [`scalar`].
pub(super) fn numbers<'b>(image: &Image, bytes: &'b [u8]) -> impl Iterator<Item = u64> + use<'b> {
    let texel = image.format.texel();
    let scalar = scalar(image.format);
    bytes[..image.offset(1, 0) as usize]
        .chunks(texel.bytes as usize)
        .flat_map(move |bytes| {
            channels(texel).map(move |(n, channel)| match channel.numeric {
                Numeric::Ufloat => scalar.cast(Value::Float(texel.decode(bytes)[n])),
                numeric if numeric.has_sign() => {
                    let spare = 64 - channel.bits;
                    scalar.cast(Value::Int(
                        ((channel.get(bytes) << spare) as i64 >> spare).into(),
                    ))
                }
                _ => channel.get(bytes),
            })
        })
}

/// Sets texels from numbers. A float is what a shader is to read, whatever the format.
pub(super) fn store(format: Format, bytes: &mut [u8], given: Scalar, numbers: &[u8]) {
    let texel = format.texel();
    let count = channel_count(format) as usize;
    let is_stored = given.kind() != ScalarKind::Float && scalar(format).kind() != ScalarKind::Float;
    for (out, numbers) in bytes
        .chunks_mut(texel.bytes as usize)
        .zip(numbers.chunks(count * given.size()))
    {
        let mut color = [0.0; 4];
        for (index, (n, channel)) in channels(texel).enumerate() {
            let value = given.decode(given.load(numbers, index * given.size()).unwrap_or(0));
            color[n] = value.to_f64();
            if let (Value::Int(value), true) = (value, is_stored) {
                let greatest = i128::from(channel.greatest());
                channel.set(
                    out,
                    value.clamp(
                        if channel.numeric.has_sign() {
                            -greatest - 1
                        } else {
                            0
                        },
                        greatest,
                    ) as u64,
                );
            }
        }
        if !is_stored {
            texel.encode(color, out);
        }
    }
}

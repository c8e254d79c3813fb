//! Reads a texel whose format is known only when the code runs.
//!
//! This is [`texel::load`] and [`texel::unscaled`] again, with the offsets and sizes of the
//! channels taken from the descriptor's [`FormatRecord`](spirula_lanes::FormatRecord). It branches
//! twice: on the width of the texel's pieces, and on how a channel's bits become a number. Lanes
//! usually agree on both, so they skip most of the code. Channels have at most 32 bits.

use spirula_image::{Numeric, Texel};
use spirula_ir::scalar::Width;
use spirula_lanes::build::Builder;
use spirula_lanes::{Access, ImageRecord, StmtKind, Value, lane};

use super::decoder::{Decoder, TexelLayout, is_one_of};
use super::texel::{self, TexelAddress, to_float};
use crate::Lowering;
use crate::host_data::{Record, byte_field};

const ALPHA: usize = 3;

/// The layout of a texel, as lane values.
#[derive(Clone, Copy)]
pub(super) struct GeneralFormat {
    bytes: Value,
    piece_bytes: Value,
    shares_exponent: Value,
    channels: [GeneralChannel; 4],
}

#[derive(Clone, Copy)]
struct GeneralChannel {
    /// The first byte of its piece, in the texel.
    piece_offset: Value,
    /// How many bits of a word lie above the channel, when the word holds its piece.
    bits_above: Value,
    bits: Value,
    /// The greatest integer that its bits can be.
    greatest: Value,
}

/// How a channel's bits become an unscaled component.
#[derive(Clone, Copy)]
enum Conversion {
    /// They are a whole number, which becomes a float.
    Whole,
    Srgb,
    SharedExponent,
    /// They are a half, or an unsigned float that is shorter still.
    SmallFloat,
}

fn has_sign(builder: &mut Builder, numeric: Value) -> Value {
    let signed = [Numeric::Snorm, Numeric::Sscaled, Numeric::Sint];
    is_one_of(builder, numeric, &signed)
}

impl Lowering<'_> {
    /// The decoder for whatever format an [`ImageRecord`] has.
    pub(super) fn general_decoder(&mut self, record: Record) -> Decoder {
        let numeric = byte_field!(self, record => ImageRecord.format.numeric);
        let piece_bytes = byte_field!(self, record => ImageRecord.format.piece_bytes);
        let shares_exponent = byte_field!(self, record => ImageRecord.format.shares_exponent);
        let is_signed = has_sign(&mut self.builder, numeric);
        let channels = std::array::from_fn(|n| {
            let offset = byte_field!(self, record => ImageRecord.format.channel_offsets[n]);
            let bits = byte_field!(self, record => ImageRecord.format.channel_bits[n]);
            let builder = &mut self.builder;
            let shift = lane!(builder, And(offset, Sub(Shl(piece_bytes, 3), 1)));
            let unused = lane!(builder, And(Sub(32, bits), 31));
            let all_ones = builder.word(u32::MAX);
            let mask = lane!(builder, Shr(all_ones, unused));
            GeneralChannel {
                piece_offset: lane!(builder, Shr(Sub(offset, shift), 3)),
                bits_above: lane!(builder, Sub(unused, shift)),
                bits,
                greatest: lane!(builder, Select(is_signed, Shr(mask, 1), mask)),
            }
        });
        let format = GeneralFormat {
            bytes: byte_field!(self, record => ImageRecord.format.bytes),
            piece_bytes,
            shares_exponent: lane!(self.builder, Ne(shares_exponent, 0)),
            channels,
        };
        let swizzle =
            [0, 1, 2, 3].map(|n| byte_field!(self, record => ImageRecord.format.swizzle[n]));

        let builder = &mut self.builder;
        let has_channel = channels.map(|channel| lane!(builder, Ne({ channel.bits }, 0)));
        let scales = std::array::from_fn(|n| {
            // The alpha of an sRGB format is a plain normalised number.
            let normalised: &[Numeric] = match n {
                ALPHA => &[Numeric::Unorm, Numeric::Snorm, Numeric::Srgb],
                _ => &[Numeric::Unorm, Numeric::Snorm],
            };
            let is_normalised = is_one_of(builder, numeric, normalised);
            let greatest = to_float(builder, channels[n].greatest);
            lane!(
                builder,
                Select(And(is_normalised, { has_channel[n] }), greatest, 1.0)
            )
        });
        Decoder {
            layout: TexelLayout::General(format),
            width: Width::W32,
            has_levels: true,
            numeric,
            has_channel,
            scales,
            swizzle,
        }
    }

    /// The unscaled components of a texel.
    pub(super) fn read_general(
        &mut self,
        decoder: &Decoder,
        format: &GeneralFormat,
        address: TexelAddress,
    ) -> [Value; 4] {
        let pieces = self.load_general(format, address);
        let builder = &mut self.builder;
        let numeric = decoder.numeric;
        let is_signed = has_sign(builder, numeric);
        let fields: [Value; 4] = std::array::from_fn(|n| {
            let GeneralChannel {
                bits_above, bits, ..
            } = format.channels[n];
            let at_top = lane!(builder, Shl({ pieces[n] }, bits_above));
            let below = lane!(builder, And(Sub(32, bits), 31));
            lane!(
                builder,
                Select(is_signed, Sar(at_top, below), Shr(at_top, below))
            )
        });

        // Integers and 32-bit floats match no case, since their bits are already the component.
        let whole = [
            Numeric::Unorm,
            Numeric::Snorm,
            Numeric::Uscaled,
            Numeric::Sscaled,
        ];
        let is_float = is_one_of(builder, numeric, &[Numeric::Ufloat, Numeric::Sfloat]);
        let is_small_float = lane!(builder, And(is_float, ULt({ format.channels[0].bits }, 32)));
        let cases = [
            (is_one_of(builder, numeric, &whole), Conversion::Whole),
            (
                is_one_of(builder, numeric, &[Numeric::Srgb]),
                Conversion::Srgb,
            ),
            (format.shares_exponent, Conversion::SharedExponent),
            (is_small_float, Conversion::SmallFloat),
        ];
        let converted = self.one_of(cases, &fields, |lowering, conversion| {
            let builder = &mut lowering.builder;
            let convert = |n: usize| {
                let field = fields[n];
                let GeneralChannel { bits, greatest, .. } = format.channels[n];
                match conversion {
                    Conversion::Whole => {
                        // The least signed normalised number stands for -1, as the next does.
                        let is_snorm = is_one_of(builder, numeric, &[Numeric::Snorm]);
                        let least = lane!(builder, Select(is_snorm, Neg(greatest), { i32::MIN }));
                        let raised = lane!(builder, SMax(field, least));
                        to_float(builder, raised)
                    }
                    Conversion::Srgb if n == ALPHA => to_float(builder, field),
                    Conversion::Srgb => texel::from_srgb(builder, field),
                    Conversion::SharedExponent => {
                        let exponent =
                            lane!(builder, Shr({ pieces[n] }, { Texel::EXPONENT.offset }));
                        texel::from_shared_exponent(builder, field, exponent)
                    }
                    Conversion::SmallFloat => {
                        let missing = lane!(builder, SMax(Sub(15, bits), 0));
                        let half = lane!(builder, Shl(field, missing));
                        texel::from_half(builder, half)
                    }
                }
            };
            (0..4).map(convert).collect()
        });

        let builder = &mut self.builder;
        let is_integer = decoder.is_integer(builder);
        let zero = builder.word(0);
        let float_one = builder.float(Width::W32, 1.0);
        let one = lane!(builder, Select(is_integer, 1, float_one));
        let missing = [zero, zero, zero, one];
        std::array::from_fn(|n| builder.select(decoder.has_channel[n], converted[n], missing[n]))
    }

    /// For each channel, the piece of a texel that holds it, as a word.
    fn load_general(&mut self, format: &GeneralFormat, address: TexelAddress) -> Vec<Value> {
        let builder = &mut self.builder;
        let start = lane!(builder, Mul({ address.index }, { format.bytes }));
        let offsets = format
            .channels
            .map(|channel| lane!(builder, Add(start, { channel.piece_offset })));
        let access = Access {
            scale: 1,
            ..address.access
        };
        let cases = [Width::W32, Width::W16, Width::W8].map(|width| {
            (
                lane!(builder, Eq({ format.piece_bytes }, { width.bytes() })),
                width,
            )
        });
        let zeros = [builder.word(0); 4];
        self.one_of(cases, &zeros, |lowering, width| {
            let load = |&offset: &Value| {
                let operands = [address.allocation, offset, address.guard];
                let piece = lowering
                    .builder
                    .value(StmtKind::Load(access), width, &operands);
                lowering.builder.resize(piece, Width::W32)
            };
            offsets.iter().map(load).collect()
        })
    }
}

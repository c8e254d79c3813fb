//! Moves texels, and converts their channels as [`spirula_image::Texel`] does on the host.
//!
//! A texel moves in *pieces*, the widest scalars that no channel straddles. Pieces and components are words, unless the
//! channels have 64 bits.

use spirula_image::{Channel, CompareOp, Numeric, Texel};
use spirula_ir::scalar::{Operation, Width};
use spirula_ir::{Scalar, ScalarKind};

use crate::elementary::{self, ROUNDER};
use spirula_lanes::build::Builder;
use spirula_lanes::{Access, StmtKind, Value, lane};

/// `s^0.8` in powers of `s - 1`, where `s^2` is the base of sRGB's power law. It is within 4 parts in 100,000.
const SRGB: &[f64] = &[
    1.0,
    0.800380921,
    -0.0734978798,
    0.0683581026,
    0.0671177052,
    0.0874106668,
];
/// What [`ROUNDER`] is for a double.
const WIDE_ROUNDER: f64 = (3u64 << 51) as f64;

/// Where a texel is: the access to its first piece, and the access's allocation, index and guard.
pub(crate) type Site = (Access, [Value; 3]);

/// The type of a texel's components.
pub(crate) fn component_type(texel: &Texel) -> Scalar {
    let kind = match texel.numeric() {
        Numeric::Uint => ScalarKind::Unsigned,
        Numeric::Sint => ScalarKind::Signed,
        _ => ScalarKind::Float,
    };
    Scalar {
        kind,
        width: if texel.first().bits == 64 {
            Width::W64
        } else {
            Width::W32
        },
    }
}

/// A number of some kind at another width.
pub(crate) fn fit(builder: &mut Builder, value: Value, kind: ScalarKind, to: Width) -> Value {
    let operation = match kind {
        ScalarKind::Float if builder.width(value).min(to) > Width::W8 => Operation::FResize,
        ScalarKind::Signed => Operation::SResize,
        _ => Operation::UResize,
    };
    builder.compute(operation, to, &[value])
}

/// The float nearest to a signed word.
pub(crate) fn real(builder: &mut Builder, whole: Value) -> Value {
    builder.compute(Operation::SToF, Width::W32, &[whole])
}

/// The signed word nearest to a float below 2^22.
pub(crate) fn whole(builder: &mut Builder, real: Value) -> Value {
    lane!(builder, Sub(FAdd(real, ROUNDER), ROUNDER))
}

/// `x` within two bounds. A NaN becomes the first.
pub(crate) fn clamp(builder: &mut Builder, x: Value, low: f64, high: f64) -> Value {
    let raised = lane!(builder, Select(FLt(low, x), x, low));
    lane!(builder, Select(FLt(raised, high), raised, high))
}

/// Whether a reference passes against a stored value. Both are floats, or else unsigned.
pub(crate) fn compare(
    builder: &mut Builder,
    op: CompareOp,
    floats: bool,
    [reference, stored]: [Value; 2],
) -> Value {
    use Operation::*;
    let (operations, args) = match op {
        CompareOp::Never | CompareOp::Always => return builder.boolean(op == CompareOp::Always),
        CompareOp::Less => ([ULt, FLt], [reference, stored]),
        CompareOp::LessOrEqual => ([ULe, FLe], [reference, stored]),
        CompareOp::Greater => ([ULt, FLt], [stored, reference]),
        CompareOp::GreaterOrEqual => ([ULe, FLe], [stored, reference]),
        CompareOp::Equal => ([Eq, FEq], [reference, stored]),
        CompareOp::NotEqual => ([Ne, FNeOrUnordered], [reference, stored]),
    };
    builder.apply(operations[usize::from(floats)], &args)
}

/// The width of a piece in memory.
fn piece_width(texel: &Texel) -> Width {
    let bits = (8 << texel.bytes.trailing_zeros()).min(component_type(texel).width.bits());
    Width::from_bits(bits).unwrap_or(Width::W8)
}

/// A channel's piece, and its lowest bit there.
fn locate(texel: &Texel, channel: Channel) -> (usize, u32) {
    let bits = piece_width(texel).bits();
    ((channel.offset / bits) as usize, channel.offset % bits)
}

/// A texel's pieces. Unless the access is observed, those that go unused are not read.
pub(crate) fn load(builder: &mut Builder, texel: &Texel, (access, operands): Site) -> Vec<Value> {
    let width = piece_width(texel);
    let piece = |offset: u32| builder.value(StmtKind::Load(access.at(offset)), width, &operands);
    let pieces = Vec::from_iter((0..texel.bytes).step_by(width.bytes() as usize).map(piece));
    pieces
        .into_iter()
        .map(|piece| builder.resize(piece, component_type(texel).width))
        .collect()
}

/// Writes the bits of some channels. What else their pieces hold comes from `old`, or is zero if that is empty.
pub(crate) fn store(
    builder: &mut Builder,
    texel: &Texel,
    site: Site,
    fields: &[(Channel, Value)],
    old: &[Value],
) {
    let (access, [allocation, index, guard]) = site;
    let width = piece_width(texel);
    let mut pieces = vec![
        (builder.constant(component_type(texel).width, 0), 0);
        (texel.bytes / width.bytes()) as usize
    ];
    for &(channel, bits) in fields {
        let (n, shift) = locate(texel, channel);
        pieces[n] = (
            lane!(builder, Or({ pieces[n].0 }, Shl(bits, shift))),
            pieces[n].1 | channel.mask() << shift,
        );
    }
    for (n, (new, written)) in pieces
        .into_iter()
        .enumerate()
        .filter(|(_, piece)| piece.1 != 0)
    {
        let piece = old.get(n).map_or(new, |&old| {
            lane!(builder, Or(new, And(old, { width.mask() & !written })))
        });
        let args = [allocation, index, guard, builder.resize(piece, width)];
        builder.effect(StmtKind::Store(access.at(n as u32 * width.bytes())), &args);
    }
}

/// A channel's bits, extended with its sign if it has one.
pub(crate) fn bits(
    builder: &mut Builder,
    texel: &Texel,
    pieces: &[Value],
    channel: Channel,
) -> Value {
    let (n, shift) = locate(texel, channel);
    let size = builder.width(pieces[0]).bits();
    match channel.numeric.has_sign() {
        true => lane!(
            builder,
            Sar(Shl({ pieces[n] }, { size - shift - channel.bits }), {
                size - channel.bits
            })
        ),
        false => lane!(builder, And(Shr({ pieces[n] }, shift), { channel.mask() })),
    }
}

/// What a channel's [unscaled] value is divided by. Filtering can come first, and so divide only once.
pub(crate) fn scale(channel: Option<Channel>) -> f64 {
    let scaled =
        channel.filter(|channel| matches!(channel.numeric, Numeric::Unorm | Numeric::Snorm));
    scaled.map_or(1.0, |channel| channel.greatest() as f64)
}

/// A texel's four components, each times its [`scale`].
pub(crate) fn unscaled(builder: &mut Builder, texel: &Texel, pieces: &[Value]) -> [Value; 4] {
    let ty = component_type(texel);
    std::array::from_fn(|n| {
        let Some(channel) = texel.channels[n] else {
            return number(builder, ty, (n == 3).into());
        };
        let own = bits(builder, texel, pieces, channel);
        let from_half = |builder: &mut Builder, bits: Value| {
            let half = builder.resize(bits, Width::W16);
            builder.compute(Operation::FResize, Width::W32, &[half])
        };
        match (channel.numeric, channel.bits) {
            _ if texel.shares_exponent => {
                let exponent = bits(builder, texel, pieces, Texel::EXPONENT);
                lane!(
                    builder,
                    FMul(
                        { real(builder, own) },
                        Shl(Add(exponent, { 127 - Texel::EXPONENT_BIAS }), 23)
                    )
                )
            }
            (Numeric::Uint | Numeric::Sint, _) | (Numeric::Sfloat, 32..) => own,
            (Numeric::Sfloat, _) => from_half(builder, own),
            (Numeric::Ufloat, _) => {
                let half = lane!(builder, Shl(own, { 15 - channel.bits }));
                from_half(builder, half)
            }
            (Numeric::Snorm, _) => {
                let raised = lane!(builder, SMax(own, { channel.greatest().wrapping_neg() }));
                real(builder, raised)
            }
            (Numeric::Srgb, _) => {
                let encoded = real(builder, own);
                let greatest = channel.greatest() as f64;
                let base = lane!(
                    builder,
                    Fma(FSub(encoded, greatest), { 1.0 / 1.055 / greatest }, 1.0)
                );
                let power = lane!(builder, FSub(Sqrt(base), 1.0));
                let power = lane!(
                    builder,
                    FMul(FMul(base, base), {
                        elementary::polynomial(builder, power, SRGB)
                    })
                );
                lane!(
                    builder,
                    Select(
                        FLe(encoded, { 0.04045 * greatest }),
                        FMul(encoded, { 1.0 / 12.92 / greatest }),
                        power
                    )
                )
            }
            _ => real(builder, own),
        }
    })
}

/// Divides components by their [`scale`]s.
pub(crate) fn scaled(builder: &mut Builder, texel: &Texel, unscaled: [Value; 4]) -> [Value; 4] {
    std::array::from_fn(|n| lane!(builder, FDiv({ unscaled[n] }, { scale(texel.channels[n]) })))
}

/// The four components of the texel at a site.
pub(crate) fn read(builder: &mut Builder, texel: &Texel, site: Site) -> [Value; 4] {
    let pieces = load(builder, texel, site);
    let components = unscaled(builder, texel, &pieces);
    scaled(builder, texel, components)
}

/// A small whole number, as a type holds it.
pub(crate) fn number(builder: &mut Builder, ty: Scalar, value: u32) -> Value {
    if ty.kind == ScalarKind::Float {
        builder.float(ty.width, value.into())
    } else {
        builder.constant(ty.width, value.into())
    }
}

/// The bits of a channel for a component, with zeros above them.
pub(crate) fn encode(builder: &mut Builder, channel: Channel, value: Value) -> Value {
    let mask = channel.mask();
    let greatest = channel.greatest();
    let nearest = |builder: &mut Builder, x: Value, [low, high]: [f64; 2], scale: f64| {
        let x = if low < 0.0 {
            lane!(builder, Select(Unordered(x, x), 0.0, x))
        } else {
            x
        };
        let x = clamp(builder, x, low, high);
        let (width, rounder) = if channel.bits <= 22 {
            (Width::W32, ROUNDER)
        } else {
            (Width::W64, WIDE_ROUNDER)
        };
        let rounded = lane!(
            builder,
            Fma(
                { builder.compute(Operation::FResize, width, &[x]) },
                scale,
                rounder
            )
        );
        lane!(builder, And({ builder.resize(rounded, Width::W32) }, mask))
    };
    let to_half = |builder: &mut Builder, x: Value| {
        let half = builder.compute(Operation::FResize, Width::W16, &[x]);
        builder.resize(half, Width::W32)
    };
    match (channel.numeric, channel.bits) {
        (Numeric::Uint | Numeric::Sint | Numeric::Sfloat, 32..) => value,
        (Numeric::Uint, _) => lane!(builder, UMin(value, mask)),
        (Numeric::Sint, _) => lane!(
            builder,
            And(SMax(SMin(value, greatest), { !greatest }), mask)
        ),
        (Numeric::Sfloat, _) => to_half(builder, value),
        (Numeric::Ufloat, _) => {
            let finite = clamp(builder, value, 0.0, 65504.0);
            let value_or_infinity = lane!(
                builder,
                Select(FEq(value, { f64::INFINITY }), value, finite)
            );
            lane!(
                builder,
                Select(
                    Unordered(value, value),
                    mask,
                    Shr({ to_half(builder, value_or_infinity) }, {
                        15 - channel.bits
                    })
                )
            )
        }
        (Numeric::Unorm, _) => nearest(builder, value, [0.0, 1.0], greatest as f64),
        (Numeric::Snorm, _) => nearest(builder, value, [-1.0, 1.0], greatest as f64),
        (Numeric::Uscaled, _) => nearest(builder, value, [0.0, greatest as f64], 1.0),
        (Numeric::Sscaled, _) => nearest(
            builder,
            value,
            [-1.0 - greatest as f64, greatest as f64],
            1.0,
        ),
        (Numeric::Srgb, _) => {
            let exponent = builder.float(Width::W32, 1.0 / 2.4);
            let power = lane!(
                builder,
                Fma({ elementary::pow(builder, value, exponent) }, 1.055, {
                    -0.055
                })
            );
            let encoded = lane!(
                builder,
                Select(FLe(value, 0.0031308), FMul(value, 12.92), power)
            );
            nearest(builder, encoded, [0.0, 1.0], greatest as f64)
        }
    }
}

/// The bits of each channel that has a component.
pub(crate) fn encode_all(
    builder: &mut Builder,
    texel: &Texel,
    color: [Option<Value>; 4],
) -> Vec<(Channel, Value)> {
    let present = texel
        .channels
        .iter()
        .zip(color)
        .filter_map(|(&channel, value)| channel.zip(value));
    if !texel.shares_exponent {
        return present
            .map(|(channel, value)| (channel, encode(builder, channel, value)))
            .collect();
    }
    let mut fields = Vec::from_iter(
        present.map(|(channel, it)| (channel, clamp(builder, it, 0.0, Texel::GREATEST_SHARED))),
    );
    // The greatest component, rounded to nine bits, has the exponent.
    let greatest = fields.iter().fold(builder.word(0), |greatest, field| {
        lane!(builder, UMax(greatest, { field.1 }))
    });
    let exponent = lane!(
        builder,
        SMax(
            Sub(Shr(Add(greatest, { 1 << 14 }), 23), {
                127 + 8 - Texel::EXPONENT_BIAS
            }),
            0
        )
    );
    let per_unit = lane!(
        builder,
        Shl(Sub({ 127 + Texel::EXPONENT_BIAS }, exponent), 23)
    );
    for (_, value) in &mut fields {
        let fraction = lane!(builder, Floor(Fma({ *value }, per_unit, 0.5)));
        *value = whole(builder, fraction);
    }
    fields.push((Texel::EXPONENT, exponent));
    fields
}

//! Moves texels, and converts their channels as [`spirula_image::Texel`] does on the host.
//!
//! A texel moves in *pieces*, the widest scalars that no channel straddles. In lane values, pieces
//! and components are words, unless the channels have 64 bits. A channel's bits within its piece
//! are its *field*.

use spirula_image::{Channel, CompareOp, Numeric, Texel};
use spirula_ir::scalar::{Operation, Width};
use spirula_ir::{Scalar, ScalarKind};
use spirula_lanes::build::Builder;
use spirula_lanes::{Access, StmtKind, Value, lane};

use crate::elementary::{self, ROUNDER};

/// `s^0.8` in powers of `s - 1`, where `s^2` is the base of sRGB's power law. It is within 4 parts
/// in 100,000.
const SRGB_POLYNOMIAL: &[f64] = &[
    1.0,
    0.800380921,
    -0.0734978798,
    0.0683581026,
    0.0671177052,
    0.0874106668,
];
/// Every sRGB channel has eight bits.
const SRGB_GREATEST: f64 = 255.0;
/// What [`ROUNDER`] is for a double.
const WIDE_ROUNDER: f64 = (3u64 << 51) as f64;
/// The bits of a half, less its sign.
const HALF_MAGNITUDE_BITS: u32 = 15;
const GREATEST_HALF: f64 = 65504.0;
/// The bias of a float's exponent, and the place of that in its bits.
const FLOAT_BIAS: u32 = 127;
const FLOAT_FRACTION_BITS: u32 = 23;

/// Where a texel is.
#[derive(Clone, Copy)]
pub(crate) struct TexelAddress {
    /// The access to its first piece.
    pub access: Access,
    pub allocation: Value,
    pub index: Value,
    /// The lanes that may touch it.
    pub guard: Value,
}

/// The bits to write to one channel.
#[derive(Clone, Copy)]
pub(crate) struct Field {
    pub channel: Channel,
    pub bits: Value,
}

/// The type of a texel's components.
pub(crate) fn component_type(texel: &Texel) -> Scalar {
    let kind = match texel.numeric() {
        Numeric::Uint => ScalarKind::Unsigned,
        Numeric::Sint => ScalarKind::Signed,
        _ => ScalarKind::Float,
    };
    let width = match texel.first().bits {
        64 => Width::W64,
        _ => Width::W32,
    };
    Scalar { kind, width }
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
pub(crate) fn to_float(builder: &mut Builder, integer: Value) -> Value {
    builder.compute(Operation::SToF, Width::W32, &[integer])
}

/// The signed word nearest to a float whose magnitude is below 2^22.
pub(crate) fn to_integer(builder: &mut Builder, float: Value) -> Value {
    lane!(builder, Sub(FAdd(float, ROUNDER), ROUNDER))
}

/// `x` within two bounds. A NaN becomes the lower.
pub(crate) fn clamp(builder: &mut Builder, x: Value, low: f64, high: f64) -> Value {
    let width = builder.width(x);
    let low = builder.float(width, low);
    let high = builder.float(width, high);
    clamp_between(builder, x, low, high)
}

/// The same for bounds that are known only when the code runs.
pub(crate) fn clamp_between(builder: &mut Builder, x: Value, low: Value, high: Value) -> Value {
    let raised = lane!(builder, Select(FLt(low, x), x, low));
    lane!(builder, Select(FLt(raised, high), raised, high))
}

/// Whether a reference passes against a stored value. Both are floats if `kind` says so, and
/// otherwise unsigned.
pub(crate) fn compare(
    builder: &mut Builder,
    op: CompareOp,
    kind: ScalarKind,
    reference: Value,
    stored: Value,
) -> Value {
    use Operation::*;
    let (for_integers, for_floats, operands) = match op {
        CompareOp::Never => return builder.boolean(false),
        CompareOp::Always => return builder.boolean(true),
        CompareOp::Less => (ULt, FLt, [reference, stored]),
        CompareOp::LessOrEqual => (ULe, FLe, [reference, stored]),
        CompareOp::Greater => (ULt, FLt, [stored, reference]),
        CompareOp::GreaterOrEqual => (ULe, FLe, [stored, reference]),
        CompareOp::Equal => (Eq, FEq, [reference, stored]),
        CompareOp::NotEqual => (Ne, FNeOrUnordered, [reference, stored]),
    };
    match kind {
        ScalarKind::Float => builder.apply(for_floats, &operands),
        _ => builder.apply(for_integers, &operands),
    }
}

/// A small whole number, as a type holds it.
pub(crate) fn number(builder: &mut Builder, ty: Scalar, value: u32) -> Value {
    if ty.kind == ScalarKind::Float {
        builder.float(ty.width, value.into())
    } else {
        builder.constant(ty.width, value.into())
    }
}

/// The width of a piece in memory.
fn piece_width(texel: &Texel) -> Width {
    Width::from_bits(8 * texel.piece_bytes()).unwrap_or(Width::W8)
}

/// Where a channel lies among a texel's pieces.
struct FieldPlace {
    piece: usize,
    /// Its lowest bit in that piece.
    shift: u32,
}

fn locate(texel: &Texel, channel: Channel) -> FieldPlace {
    let bits = piece_width(texel).bits();
    FieldPlace {
        piece: (channel.offset / bits) as usize,
        shift: channel.offset % bits,
    }
}

/// A texel's pieces. Unless the access is observed, those that go unused are not read.
pub(crate) fn load(builder: &mut Builder, texel: &Texel, address: TexelAddress) -> Vec<Value> {
    let width = piece_width(texel);
    let operands = [address.allocation, address.index, address.guard];
    // The loads stand together, so that the JIT can make one access of them.
    let mut pieces = Vec::new();
    for offset in (0..texel.bytes).step_by(width.bytes() as usize) {
        let load = StmtKind::Load(address.access.at(offset));
        pieces.push(builder.value(load, width, &operands));
    }
    for piece in &mut pieces {
        *piece = builder.resize(*piece, component_type(texel).width);
    }
    pieces
}

/// Writes the fields of some channels. What else their pieces hold comes from `old`, or is zero if
/// that is empty. A piece that holds none of the fields is not written.
pub(crate) fn store(
    builder: &mut Builder,
    texel: &Texel,
    address: TexelAddress,
    fields: &[Field],
    old: &[Value],
) {
    let width = piece_width(texel);
    let count = (texel.bytes / width.bytes()) as usize;
    let mut pieces = vec![builder.constant(component_type(texel).width, 0); count];
    let mut written_bits = vec![0; count];
    for &Field { channel, bits } in fields {
        let FieldPlace { piece, shift } = locate(texel, channel);
        pieces[piece] = lane!(builder, Or({ pieces[piece] }, Shl(bits, shift)));
        written_bits[piece] |= channel.mask() << shift;
    }
    for (n, mut piece) in pieces.into_iter().enumerate() {
        if written_bits[n] == 0 {
            continue;
        }
        if let Some(&old) = old.get(n) {
            let kept_bits = width.mask() & !written_bits[n];
            piece = lane!(builder, Or(piece, And(old, kept_bits)));
        }
        let data = builder.resize(piece, width);
        let access = address.access.at(n as u32 * width.bytes());
        let operands = [address.allocation, address.index, address.guard, data];
        builder.effect(StmtKind::Store(access), &operands);
    }
}

/// A channel's field, extended with its sign if it has one.
pub(crate) fn extract(
    builder: &mut Builder,
    texel: &Texel,
    pieces: &[Value],
    channel: Channel,
) -> Value {
    let FieldPlace { piece, shift } = locate(texel, channel);
    let piece = pieces[piece];
    if channel.numeric.has_sign() {
        let unused = builder.width(piece).bits() - channel.bits;
        lane!(builder, Sar(Shl(piece, { unused - shift }), unused))
    } else {
        lane!(builder, And(Shr(piece, shift), { channel.mask() }))
    }
}

/// What a channel's [unscaled] value is divided by. Filtering can come first, and so divide only
/// once.
pub(crate) fn scale(channel: Option<Channel>) -> f64 {
    match channel {
        Some(channel) if matches!(channel.numeric, Numeric::Unorm | Numeric::Snorm) => {
            channel.greatest() as f64
        }
        _ => 1.0,
    }
}

/// The float for the half in the low bits of a word.
pub(super) fn from_half(builder: &mut Builder, bits: Value) -> Value {
    let half = builder.resize(bits, Width::W16);
    builder.compute(Operation::FResize, Width::W32, &[half])
}

/// The linear value of an sRGB field.
pub(super) fn from_srgb(builder: &mut Builder, field: Value) -> Value {
    let encoded = to_float(builder, field);
    // The power law is base^2.4, which is base^2 * sqrt(base)^0.8.
    let slope = 1.0 / 1.055 / SRGB_GREATEST;
    let base = lane!(builder, Fma(FSub(encoded, SRGB_GREATEST), slope, 1.0));
    let root_less_one = lane!(builder, FSub(Sqrt(base), 1.0));
    let rest = elementary::polynomial(builder, root_less_one, SRGB_POLYNOMIAL);
    let curved = lane!(builder, FMul(FMul(base, base), rest));
    let straight = lane!(builder, FMul(encoded, { 1.0 / 12.92 / SRGB_GREATEST }));
    let is_dark = lane!(builder, FLe(encoded, { 0.04045 * SRGB_GREATEST }));
    builder.select(is_dark, straight, curved)
}

/// The value of a fraction under a shared exponent.
pub(super) fn from_shared_exponent(builder: &mut Builder, field: Value, exponent: Value) -> Value {
    let fraction = to_float(builder, field);
    let biased = lane!(
        builder,
        Add(exponent, { FLOAT_BIAS - Texel::EXPONENT_BIAS })
    );
    lane!(builder, FMul(fraction, Shl(biased, FLOAT_FRACTION_BITS)))
}

/// A texel's four components, each times its [`scale`]. A missing colour is 0, and a missing alpha
/// is 1.
pub(crate) fn unscaled(builder: &mut Builder, texel: &Texel, pieces: &[Value]) -> [Value; 4] {
    std::array::from_fn(|n| {
        let Some(channel) = texel.channels[n] else {
            return number(builder, component_type(texel), (n == 3).into());
        };
        let field = extract(builder, texel, pieces, channel);
        if texel.shares_exponent {
            let exponent = extract(builder, texel, pieces, Texel::EXPONENT);
            return from_shared_exponent(builder, field, exponent);
        }
        match channel.numeric {
            Numeric::Uint | Numeric::Sint => field,
            Numeric::Sfloat if channel.bits >= 32 => field,
            Numeric::Sfloat => from_half(builder, field),
            Numeric::Ufloat => {
                let half = lane!(builder, Shl(field, { HALF_MAGNITUDE_BITS - channel.bits }));
                from_half(builder, half)
            }
            Numeric::Snorm => {
                let raised = lane!(builder, SMax(field, { channel.greatest().wrapping_neg() }));
                to_float(builder, raised)
            }
            Numeric::Srgb => from_srgb(builder, field),
            Numeric::Unorm | Numeric::Uscaled | Numeric::Sscaled => to_float(builder, field),
        }
    })
}

/// A texel's four components.
pub(crate) fn decode(builder: &mut Builder, texel: &Texel, pieces: &[Value]) -> [Value; 4] {
    let unscaled = unscaled(builder, texel, pieces);
    std::array::from_fn(|n| lane!(builder, FDiv({ unscaled[n] }, { scale(texel.channels[n]) })))
}

/// The field nearest to a float, once that is clamped to `range` and multiplied by `scale`. A NaN
/// becomes zero.
fn quantise(
    builder: &mut Builder,
    channel: Channel,
    mut value: Value,
    [low, high]: [f64; 2],
    scale: f64,
) -> Value {
    if low < 0.0 {
        value = lane!(builder, Select(Unordered(value, value), 0.0, value));
    }
    let clamped = clamp(builder, value, low, high);
    let (width, rounder) = match channel.bits {
        ..=22 => (Width::W32, ROUNDER),
        _ => (Width::W64, WIDE_ROUNDER),
    };
    let widened = builder.compute(Operation::FResize, width, &[clamped]);
    // After the rounder is added, the low bits of the float are the nearest integer.
    let rounded = lane!(builder, Fma(widened, scale, rounder));
    let low_bits = builder.resize(rounded, Width::W32);
    lane!(builder, And(low_bits, { channel.mask() }))
}

/// The bits of the half nearest to a float, as a word.
fn to_half(builder: &mut Builder, value: Value) -> Value {
    let half = builder.compute(Operation::FResize, Width::W16, &[value]);
    builder.resize(half, Width::W32)
}

/// The field of a channel for a component, with zeros above it.
pub(crate) fn encode(builder: &mut Builder, channel: Channel, value: Value) -> Value {
    let mask = channel.mask();
    let greatest = channel.greatest();
    let top = greatest as f64;
    match channel.numeric {
        Numeric::Uint | Numeric::Sint | Numeric::Sfloat if channel.bits >= 32 => value,
        Numeric::Uint => lane!(builder, UMin(value, mask)),
        Numeric::Sint => lane!(
            builder,
            And(SMax(SMin(value, greatest), { !greatest }), mask)
        ),
        Numeric::Sfloat => to_half(builder, value),
        Numeric::Ufloat => {
            let finite = clamp(builder, value, 0.0, GREATEST_HALF);
            let kept = lane!(
                builder,
                Select(FEq(value, { f64::INFINITY }), value, finite)
            );
            let half = to_half(builder, kept);
            let cut = lane!(builder, Shr(half, { HALF_MAGNITUDE_BITS - channel.bits }));
            lane!(builder, Select(Unordered(value, value), mask, cut))
        }
        Numeric::Unorm => quantise(builder, channel, value, [0.0, 1.0], top),
        Numeric::Snorm => quantise(builder, channel, value, [-1.0, 1.0], top),
        Numeric::Uscaled => quantise(builder, channel, value, [0.0, top], 1.0),
        Numeric::Sscaled => quantise(builder, channel, value, [-1.0 - top, top], 1.0),
        Numeric::Srgb => {
            let exponent = builder.float(Width::W32, 1.0 / 2.4);
            let power = elementary::pow(builder, value, exponent);
            let curved = lane!(builder, Fma(power, 1.055, { -0.055 }));
            let straight = lane!(builder, FMul(value, 12.92));
            let encoded = lane!(builder, Select(FLe(value, 0.0031308), straight, curved));
            quantise(builder, channel, encoded, [0.0, 1.0], top)
        }
    }
}

/// The field of each channel that `color` has a component for.
pub(crate) fn encode_all(
    builder: &mut Builder,
    texel: &Texel,
    color: [Option<Value>; 4],
) -> Vec<Field> {
    let channels = texel.channels.into_iter().zip(color);
    let components = channels.filter_map(|(channel, value)| channel.zip(value));
    if texel.shares_exponent {
        return encode_shared_exponent(builder, components.collect());
    }
    let field = |(channel, value)| Field {
        channel,
        bits: encode(builder, channel, value),
    };
    components.map(field).collect()
}

fn encode_shared_exponent(
    builder: &mut Builder,
    mut components: Vec<(Channel, Value)>,
) -> Vec<Field> {
    // Floats that are not negative are in the order of their bits.
    let mut greatest = builder.word(0);
    for (_, value) in &mut components {
        *value = clamp(builder, *value, 0.0, Texel::GREATEST_SHARED);
        greatest = lane!(builder, UMax(greatest, { *value }));
    }
    // The greatest component, once rounded to a fraction's nine bits, decides the exponent.
    let rounded = lane!(builder, Add(greatest, { 1 << 14 }));
    let rebias = FLOAT_BIAS + 8 - Texel::EXPONENT_BIAS;
    let exponent = lane!(
        builder,
        SMax(Sub(Shr(rounded, FLOAT_FRACTION_BITS), rebias), 0)
    );
    let inverse_exponent = lane!(
        builder,
        Sub({ FLOAT_BIAS + Texel::EXPONENT_BIAS }, exponent)
    );
    let per_unit = lane!(builder, Shl(inverse_exponent, FLOAT_FRACTION_BITS));

    let mut fields = Vec::new();
    for (channel, value) in components {
        let fraction = lane!(builder, Floor(Fma(value, per_unit, 0.5)));
        let bits = to_integer(builder, fraction);
        fields.push(Field { channel, bits });
    }
    fields.push(Field {
        channel: Texel::EXPONENT,
        bits: exponent,
    });
    fields
}

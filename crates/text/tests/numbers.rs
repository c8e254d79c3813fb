//! Literals: known values of every type, and round trips of bit patterns.

use spirula_binary::{Number, NumberKind};
use spirula_spec::{Enumerant, FPEncoding};
use spirula_text::{format_number, parse_number};

/// The type that `literals.txt` calls `u8`, `i32`, `f16` or `f8:Float8E4M3EXT`.
fn ty(name: &str) -> Number {
    let (name, encoding) = name
        .split_once(':')
        .map_or((name, None), |(name, encoding)| (name, Some(encoding)));
    let kind = match &name[..1] {
        "u" => NumberKind::Unsigned,
        "i" => NumberKind::Signed,
        _ => NumberKind::Float(
            encoding.map(|name| FPEncoding(FPEncoding::KIND.enumerant_named(name).unwrap().value)),
        ),
    };
    Number {
        kind,
        bits: name[1..].parse().unwrap(),
    }
}

fn rows() -> impl Iterator<Item = &'static str> {
    include_str!("literals.txt")
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
}

#[test]
fn known_literals() {
    for row in rows() {
        let columns: Vec<&str> = row.split_whitespace().collect();
        match *columns {
            [name, text, "error", ref why @ ..] => {
                let error = parse_number(text, ty(name)).expect_err(row);
                assert!(error.message.contains(&why.join(" ")), "{row}: {error}");
            }
            [name, text, bits, printed] => {
                let bits = u64::from_str_radix(bits, 16).unwrap();
                assert_eq!(parse_number(text, ty(name)), Ok(bits), "{row}");
                assert_eq!(format_number(bits, ty(name)), printed, "{row}");
            }
            _ => panic!("a bad row: {row}"),
        }
    }
}

fn assert_survives(bits: u64, ty: Number) {
    let text = format_number(bits, ty);
    assert_eq!(parse_number(&text, ty), Ok(bits), "{text} as {ty:?}");
}

#[test]
fn every_pattern_of_a_narrow_float_survives() {
    let encodings = FPEncoding::KIND
        .info()
        .enumerants
        .iter()
        .map(|item| Some(FPEncoding(item.value)));
    for kind in encodings.chain([None]).map(NumberKind::Float) {
        let ty = (1..=16)
            .map(|bits| Number { kind, bits })
            .find(|&ty| parse_number("1", ty).is_ok());
        let ty = ty.unwrap_or_else(|| panic!("{kind:?} has no literals"));
        for bits in 0..1 << ty.bits {
            assert_survives(bits, ty);
        }
    }
}

#[test]
fn wide_floats_survive_at_every_exponent() {
    let mut rng = fastrand::Rng::with_seed(1);
    for (ty, fraction) in [(ty("f32"), 23), (ty("f64"), 52)] {
        let ones = (1u64 << fraction) - 1;
        for sign_and_exponent in 0..1u64 << (ty.bits - fraction) {
            for low in [
                0,
                1,
                ones,
                rng.u64(..=ones),
                rng.u64(..=ones) >> rng.u32(..fraction),
            ] {
                assert_survives(sign_and_exponent << fraction | low, ty);
            }
        }
    }
}

#[test]
fn integers_of_every_width_survive() {
    let mut rng = fastrand::Rng::with_seed(2);
    for bits in 1..=64 {
        let ones = u64::MAX >> (64 - bits);
        for value in [0, 1, ones, ones >> 1, ones ^ ones >> 1, rng.u64(..=ones)] {
            for kind in [NumberKind::Signed, NumberKind::Unsigned] {
                assert_survives(value, Number { kind, bits });
            }
        }
    }
}

#[test]
fn hexadecimal_floats_have_the_value_that_arithmetic_gives() {
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..5000 {
        let whole = rng.u32(..1 << 20);
        let fraction = rng.u16(..);
        let power = rng.i32(-900..900);
        let scale = f64::from_bits(((1023 + power) as u64) << 52);
        let value = (f64::from(whole) + f64::from(fraction) / 65536.0) * scale;
        assert_eq!(
            parse_number(&format!("0x{whole:x}.{fraction:04x}p{power}"), ty("f64")),
            Ok(value.to_bits())
        );
    }
}

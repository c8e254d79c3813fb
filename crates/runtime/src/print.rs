//! The text of a message from `debugPrintfEXT`, or from a kernel's `printf`.
//!
//! Conversions are C's, with `%v3f` and its kin for vectors. The argument's own type decides its width, so `l` is allowed
//! and ignored. A kernel also has characters and strings, and `h` and `hh` cut its integers short.
//! A conversion that is not understood, or has no argument, is printed as it stands.

use std::borrow::Cow;

use fish_printf::ToArg;
use spirula_ir::scalar::Width;
use spirula_ir::{Scalar, ScalarKind};
use spirula_lanes::PrintFormat;

/// The most digits in a width or a precision.
const MAX_DIGITS: usize = 3;

/// One invocation's message, from the bits of each scalar of each argument.
pub fn format_message(format: &PrintFormat, mut bits: &[u64]) -> String {
    let mut arguments = format.arguments.iter();
    let is_kernel = format.strings.is_some();
    let address = is_kernel
        .then(|| arguments.next().and(bits.split_off_first()))
        .flatten();
    let text = address.map_or(Cow::from(&format.text), |&address| string(format, address));
    let mut out = String::new();
    let mut rest = &text[..];
    while let Some((before, after)) = rest.split_once('%') {
        out += before;
        let Some((options, cut, letter, remainder)) = conversion(after, is_kernel) else {
            out.push('%');
            rest = after.strip_prefix('%').unwrap_or(after);
            continue;
        };
        match arguments.next().and_then(|argument| {
            Some((
                argument.scalar,
                bits.split_off(..argument.components as usize)?,
            ))
        }) {
            Some((ty, scalars)) => {
                let width = if is_kernel && ty.kind != ScalarKind::Float {
                    cut.min(ty.width)
                } else {
                    ty.width
                };
                let each = |&bits: &u64| {
                    show(
                        format,
                        options,
                        letter,
                        Scalar { width, ..ty },
                        width.truncate(bits),
                    )
                };
                out += &Vec::from_iter(scalars.iter().map(each)).join(if is_kernel {
                    ","
                } else {
                    ", "
                })
            }
            None => out += &rest[before.len()..rest.len() - remainder.len()],
        }
        rest = remainder;
    }
    out + rest
}

/// The text at an address in a kernel's constants, up to its NUL.
fn string(format: &PrintFormat, address: u64) -> Cow<'_, str> {
    let mut tables = format.strings.iter().flat_map(|tables| tables.iter());
    let found = tables.find_map(|table| {
        table
            .bytes
            .get(usize::try_from(address.checked_sub(table.address)?).ok()?..)
    });
    let text = found.and_then(|bytes| bytes.split(|&byte| byte == 0).next());
    text.map_or("(not a literal string)".into(), String::from_utf8_lossy)
}

/// Splits what follows a `%` into the flags with width and precision, the most bits that its length allows, the letter,
/// and the rest of the text.
fn conversion(text: &str, is_kernel: bool) -> Option<(&str, Width, char, &str)> {
    let (options, rest) = text.split_at(text.find(|it: char| !"-+ #.0123456789".contains(it))?);
    let rest = ["v2", "v3", "v4", "v8", "v16"]
        .iter()
        .find_map(|vector| rest.strip_prefix(vector))
        .unwrap_or(rest);
    let lengths = [("hh", Width::W8), ("hl", Width::W32), ("h", Width::W16)];
    let cut = lengths
        .into_iter()
        .find(|length| rest.starts_with(length.0))
        .map_or(Width::W64, |length| length.1);
    let rest = rest.trim_start_matches(['l', 'h']);
    // The layer's documents also spell a 64-bit unsigned integer `%ul`.
    let long = rest.strip_prefix("ul").filter(|_| !is_kernel);
    let (letter, rest) = long.map_or((rest.chars().next()?, rest.get(1..)?), |rest| ('u', rest));
    let modest = options
        .split(|it: char| !it.is_ascii_digit())
        .all(|digits| digits.trim_start_matches('0').len() <= MAX_DIGITS);
    let is_known = "diouxXpaAeEfFgG".contains(letter) || (is_kernel && "cs".contains(letter));
    (modest && is_known).then_some((options, cut, letter, rest))
}

fn show(
    call: &PrintFormat,
    options: &str,
    letter: char,
    Scalar { kind, width }: Scalar,
    bits: u64,
) -> String {
    let format = if letter == 'p' {
        format!("%#{options}x")
    } else {
        format!("%{options}{letter}")
    };
    let text = if letter == 's' {
        string(call, bits)
    } else {
        Cow::default()
    };
    let argument = match (letter, kind) {
        ('s', _) => (*text).to_arg(),
        ('c', _) => char::from(bits as u8).to_arg(),
        ('d' | 'i', _) if kind != ScalarKind::Bool => width.signed(bits).to_arg(),
        ('d' | 'i' | 'o' | 'u' | 'x' | 'X' | 'p', _) => bits.to_arg(),
        (_, ScalarKind::Float) => width.to_f64(bits).to_arg(),
        (_, ScalarKind::Signed) => (width.signed(bits) as f64).to_arg(),
        _ => (bits as f64).to_arg(),
    };
    let mut out = String::new();
    fish_printf::printf_c_locale(&mut out, format.as_str(), &mut [argument]).map_or(format, |_| out)
}

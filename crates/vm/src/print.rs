//! The text of a `debugPrintfEXT` message.
//!
//! Conversions are C's, with `%v3f` and its kin for vectors. The argument's own type decides its width, so `l` is allowed
//! and ignored. A conversion that is not understood, or has no argument, is printed as it stands.

use fish_printf::ToArg;
use spirula_ir::{Scalar, ScalarKind};
use spirula_lanes::Format;

/// The most digits in a width or a precision.
const MAX_DIGITS: usize = 3;

/// One invocation's message, from the bits of each scalar of each argument.
pub fn format_message(format: &Format, mut bits: &[u64]) -> String {
    let (mut out, mut rest, mut arguments) = (String::new(), &format.text[..], format.arguments.iter());
    while let Some((before, after)) = rest.split_once('%') {
        out += before;
        let Some((options, letter, remainder)) = conversion(after) else {
            out.push('%');
            rest = after.strip_prefix('%').unwrap_or(after);
            continue;
        };
        match arguments.next().and_then(|&(ty, count)| Some((ty, bits.split_off(..count as usize)?))) {
            Some((ty, scalars)) => {
                out += &Vec::from_iter(scalars.iter().map(|&it| show(options, letter, ty, it))).join(", ")
            }
            None => out += &rest[before.len()..rest.len() - remainder.len()],
        }
        rest = remainder;
    }
    out + rest
}

/// Splits what follows a `%` into the flags with width and precision, the letter, and the rest of the text.
fn conversion(text: &str) -> Option<(&str, char, &str)> {
    let (options, rest) = text.split_at(text.find(|it: char| !"-+ #.0123456789".contains(it))?);
    let rest = ["v2", "v3", "v4"].iter().find_map(|vector| rest.strip_prefix(vector)).unwrap_or(rest);
    let rest = rest.trim_start_matches(['l', 'h']);
    // The layer's documents also spell a 64-bit unsigned integer `%ul`.
    let (letter, rest) = rest.strip_prefix("ul").map_or((rest.chars().next()?, rest.get(1..)?), |rest| ('u', rest));
    let modest =
        options.split(|it: char| !it.is_ascii_digit()).all(|digits| digits.trim_start_matches('0').len() <= MAX_DIGITS);
    (modest && "diouxXpaAeEfFgG".contains(letter)).then_some((options, letter, rest))
}

fn show(options: &str, letter: char, Scalar { kind, width }: Scalar, bits: u64) -> String {
    let format = if letter == 'p' { format!("%#{options}x") } else { format!("%{options}{letter}") };
    let argument = match (letter, kind) {
        ('d' | 'i', _) if kind != ScalarKind::Bool => width.signed(bits).to_arg(),
        ('d' | 'i' | 'o' | 'u' | 'x' | 'X' | 'p', _) => bits.to_arg(),
        (_, ScalarKind::Float) => width.to_f64(bits).to_arg(),
        (_, ScalarKind::Signed) => (width.signed(bits) as f64).to_arg(),
        _ => (bits as f64).to_arg(),
    };
    let mut out = String::new();
    fish_printf::printf_c_locale(&mut out, format.as_str(), &mut [argument]).map_or(format, |_| out)
}

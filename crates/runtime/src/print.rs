//! The text of a message from `debugPrintfEXT`, or from a kernel's `printf`.
//!
//! Conversions are C's, with `%v3f` and its kin for vectors. The argument's own type decides its
//! width, so `l` is allowed and ignored. A kernel also has characters and strings, and `h` and `hh`
//! cut its integers short. A conversion that is not understood, or has no argument, is printed as
//! it stands.

use std::borrow::Cow;

use fish_printf::ToArg;
use spirula_ir::scalar::Width;
use spirula_ir::{Scalar, ScalarKind};
use spirula_lanes::PrintFormat;

/// The most digits in a field width or a precision.
const MAX_DIGITS: usize = 3;

/// Whose rules a format string follows.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Dialect {
    Vulkan,
    OpenCl,
}

/// What follows a `%`.
struct Conversion<'t> {
    /// The flags, the field width and the precision.
    options: &'t str,
    /// The most bits of an integer that its length modifier lets it show.
    widest: Width,
    letter: char,
}

/// One invocation's message, from the bits of each scalar of each argument.
pub fn format_message(format: &PrintFormat, mut bits: &[u64]) -> String {
    let dialect = match format.strings {
        Some(_) => Dialect::OpenCl,
        None => Dialect::Vulkan,
    };
    let mut arguments = format.arguments.iter().map_while(|argument| {
        let components = bits.split_off(..argument.components as usize)?;
        Some((argument.scalar, components))
    });
    // A kernel's first argument is the address of its format string.
    let mut text = Cow::from(&format.text);
    if dialect == Dialect::OpenCl
        && let Some((_, &[address])) = arguments.next()
    {
        text = string_at(format, address);
    }
    let separator = match dialect {
        Dialect::OpenCl => ",",
        Dialect::Vulkan => ", ",
    };

    let mut message = String::new();
    let mut rest = &text[..];
    while let Some((before, after_percent)) = rest.split_once('%') {
        message += before;
        let Some((conversion, after_conversion)) = Conversion::parse(after_percent, dialect) else {
            message.push('%');
            rest = after_percent.strip_prefix('%').unwrap_or(after_percent);
            continue;
        };
        if let Some((mut scalar, components)) = arguments.next() {
            if dialect == Dialect::OpenCl && scalar.kind != ScalarKind::Float {
                scalar.width = scalar.width.min(conversion.widest);
            }
            let show = |&bits: &u64| conversion.show(format, scalar, scalar.width.truncate(bits));
            let shown: Vec<String> = components.iter().map(show).collect();
            message += &shown.join(separator);
        } else {
            message += &rest[before.len()..rest.len() - after_conversion.len()];
        }
        rest = after_conversion;
    }
    message + rest
}

/// The text at an address in a kernel's constants, up to its NUL.
fn string_at(format: &PrintFormat, address: u64) -> Cow<'_, str> {
    let tables = format.strings.as_deref().unwrap_or_default();
    let bytes = tables.iter().find_map(|table| {
        let offset = usize::try_from(address.checked_sub(table.address)?).ok()?;
        table.bytes.get(offset..)
    });
    match bytes.and_then(|bytes| bytes.split(|&byte| byte == 0).next()) {
        Some(text) => String::from_utf8_lossy(text),
        None => "(not a literal string)".into(),
    }
}

impl<'t> Conversion<'t> {
    /// Reads the conversion that `text` starts with, and returns it with the rest of the text.
    fn parse(text: &'t str, dialect: Dialect) -> Option<(Self, &'t str)> {
        let options_len = text.find(|letter: char| !"-+ #.0123456789".contains(letter))?;
        let (options, mut rest) = text.split_at(options_len);
        let mut numbers = options.split(|letter: char| !letter.is_ascii_digit());
        if numbers.any(|digits| digits.trim_start_matches('0').len() > MAX_DIGITS) {
            return None;
        }

        let vector_sizes = ["v2", "v3", "v4", "v8", "v16"];
        if let Some(after) = vector_sizes.iter().find_map(|size| rest.strip_prefix(size)) {
            rest = after;
        }
        let widest = match rest.as_bytes() {
            [b'h', b'h', ..] => Width::W8,
            [b'h', b'l', ..] => Width::W32,
            [b'h', ..] => Width::W16,
            _ => Width::W64,
        };
        let mut letters = rest.trim_start_matches(['l', 'h']).chars();
        let letter = letters.next()?;
        rest = letters.as_str();
        // The validation layer's documents also spell a 64-bit unsigned integer `%ul`.
        if dialect == Dialect::Vulkan && letter == 'u' {
            rest = rest.strip_prefix('l').unwrap_or(rest);
        }

        let is_known = "diouxXpaAeEfFgG".contains(letter)
            || (dialect == Dialect::OpenCl && "cs".contains(letter));
        let conversion = Self {
            options,
            widest,
            letter,
        };
        is_known.then_some((conversion, rest))
    }

    fn show(&self, format: &PrintFormat, scalar: Scalar, bits: u64) -> String {
        let options = self.options;
        let specification = match self.letter {
            'p' => format!("%#{options}x"),
            letter => format!("%{options}{letter}"),
        };
        let string;
        let argument = match (self.letter, scalar.kind) {
            ('s', _) => {
                string = string_at(format, bits);
                (*string).to_arg()
            }
            ('c', _) => char::from(bits as u8).to_arg(),
            ('d' | 'i', kind) if kind != ScalarKind::Bool => scalar.width.signed(bits).to_arg(),
            ('d' | 'i' | 'o' | 'u' | 'x' | 'X' | 'p', _) => bits.to_arg(),
            (_, ScalarKind::Float) => scalar.width.to_f64(bits).to_arg(),
            (_, ScalarKind::Signed) => (scalar.width.signed(bits) as f64).to_arg(),
            _ => (bits as f64).to_arg(),
        };
        let mut shown = String::new();
        match fish_printf::printf_c_locale(&mut shown, specification.as_str(), &mut [argument]) {
            Ok(_) => shown,
            Err(_) => specification,
        }
    }
}

//! Hex dumps of a module, as a debugger prints them or a C array holds them.
//!
//! A dump is numbers between commas or white space. The way it spells the magic number shows
//! whether those are words or bytes. With no `0x` or `x` before them they have all their digits,
//! and so need nothing between them.

use std::ops::Range;

use spirula_binary::{Binary, Diagnostic, Location, Result};

/// How a dump spells its numbers.
#[derive(Clone, Copy)]
enum Spelling {
    /// `0x07230203`
    PrefixedWords,
    /// `0x03, 0x02, 0x23, 0x07`
    PrefixedBytes,
    /// `03022307`, with or without separators between the pairs.
    DigitPairs,
}

impl Spelling {
    /// The spelling of a dump that starts with `token`.
    fn of(token: &[u8]) -> Self {
        match without_prefix(token) {
            Some(digits) if digits.len() > 2 => Self::PrefixedWords,
            Some(_) => Self::PrefixedBytes,
            None => Self::DigitPairs,
        }
    }

    /// Appends the bytes that `token` stands for; `None` if it is spelt otherwise.
    fn read(self, token: &[u8], bytes: &mut Vec<u8>) -> Option<()> {
        match self {
            Self::PrefixedWords => {
                let digits = without_prefix(token).filter(|digits| digits.len() <= 8)?;
                bytes.extend(number(digits)?.to_be_bytes());
            }
            Self::PrefixedBytes => {
                let digits = without_prefix(token).filter(|digits| digits.len() <= 2)?;
                bytes.push(number(digits)? as u8);
            }
            Self::DigitPairs => {
                for pair in token.chunks(2) {
                    let byte = number(pair).filter(|_| pair.len() == 2)?;
                    bytes.push(byte as u8);
                }
            }
        }
        Some(())
    }

    fn description(self) -> &'static str {
        match self {
            Self::PrefixedWords => "a word such as `0x07230203`",
            Self::PrefixedBytes => "a byte such as `0x07`",
            Self::DigitPairs => "pairs of hexadecimal digits",
        }
    }
}

/// The bytes of the dump in `text`; `None` if it does not start with the magic number.
pub fn decode(text: &[u8]) -> Option<Result<Vec<u8>>> {
    let spelling = Spelling::of(&text[tokens(text).next()?]);
    let mut bytes = Vec::new();
    for span in tokens(text) {
        let is_malformed = spelling.read(&text[span.clone()], &mut bytes).is_none();
        let start_is_known = is_malformed || bytes.len() >= size_of::<u32>();
        if start_is_known && !Binary::has_magic(&bytes) {
            return None;
        }
        if is_malformed {
            let wanted = spelling.description();
            let message = format!("expected {wanted}, as at the start of this hex dump");
            let error = Diagnostic::error("malformed-hex", message);
            return Some(Err(error.at(Location::span(text, span))));
        }
    }
    Binary::has_magic(&bytes).then_some(Ok(bytes))
}

/// Where in `text` each run of characters between commas and white space lies.
fn tokens(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let is_separator = |byte: &u8| byte.is_ascii_whitespace() || *byte == b',';
    let mut next_start = 0;
    let spans = text.split(is_separator).map(move |token| {
        let span = next_start..next_start + token.len();
        next_start = span.end + 1;
        span
    });
    spans.filter(|span| !span.is_empty())
}

fn without_prefix(token: &[u8]) -> Option<&[u8]> {
    match token {
        [b'0', b'x' | b'X', digits @ ..] | [b'x' | b'X', digits @ ..] => Some(digits),
        _ => None,
    }
}

fn number(digits: &[u8]) -> Option<u32> {
    let digits = str::from_utf8(digits).ok()?;
    // `from_str_radix` takes a sign, which a dump never has.
    if digits.starts_with('+') {
        return None;
    }
    u32::from_str_radix(digits, 16).ok()
}

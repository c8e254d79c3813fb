//! Hex dumps of a module, as a debugger prints them or a C array holds them.
//!
//! A dump is numbers between commas or white space. The way it spells the magic number shows whether those are words
//! or bytes. With no `0x` or `x` before them they have all their digits, and so need nothing between them.

use spirula_binary::{Binary, Diagnostic, Location, Result};

/// The bytes of the dump in `text`; `None` if it does not start with the magic number.
pub fn decode(text: &[u8]) -> Option<Result<Vec<u8>>> {
    let is_separator = |byte: &u8| byte.is_ascii_whitespace() || *byte == b',';
    let mut start = 0;
    let mut tokens = text
        .split(is_separator)
        .map(|token| {
            start += token.len() + 1;
            (start - token.len() - 1, token)
        })
        .filter(|(_, token)| !token.is_empty())
        .peekable();
    // How many bytes each number with a prefix has.
    let width = without_prefix(tokens.peek()?.1).map(|digits| if digits.len() > 2 { 4 } else { 1 });

    let mut bytes = Vec::new();
    for (start, token) in tokens {
        let read = match width {
            Some(width) => without_prefix(token)
                .filter(|digits| digits.len() <= 2 * width)
                .and_then(number)
                .map(|value| bytes.extend(&value.to_be_bytes()[4 - width..])),
            None => token.chunks(2).try_for_each(|pair| {
                number(pair)
                    .filter(|_| pair.len() == 2)
                    .map(|byte| bytes.push(byte as u8))
            }),
        };
        if (read.is_none() || bytes.len() >= 4) && !Binary::has_magic(&bytes) {
            return None;
        }
        if read.is_none() {
            let wanted = match width {
                Some(4) => "a word such as `0x07230203`",
                Some(_) => "a byte such as `0x07`",
                None => "pairs of hexadecimal digits",
            };
            let error = Diagnostic::error(
                "malformed-hex",
                format!("expected {wanted}, as at the start of this hex dump"),
            );
            return Some(Err(
                error.at(Location::span(text, start..start + token.len()))
            ));
        }
    }
    Binary::has_magic(&bytes).then_some(Ok(bytes))
}

fn without_prefix(token: &[u8]) -> Option<&[u8]> {
    match token {
        [b'0', b'x' | b'X', digits @ ..] | [b'x' | b'X', digits @ ..] => Some(digits),
        _ => None,
    }
}

fn number(digits: &[u8]) -> Option<u32> {
    u32::from_str_radix(
        str::from_utf8(digits)
            .ok()
            .filter(|digits| !digits.starts_with('+'))?,
        16,
    )
    .ok()
}

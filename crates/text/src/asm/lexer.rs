//! Splits assembly into tokens, each when it is asked for.
//!
//! Only white space, comments and the punctuation of `OpUnknown(1, 2)` end a token, so
//! `%a=OpTypeVoid` is one token. The text is bytes, since a string or a comment may be in any
//! encoding.

use std::ops::Range;

use super::token_map::TokenInText;
use crate::quote::find_quote_or_backslash;

/// A word, a string or a punctuation mark. It is empty at the end of the text.
#[derive(Clone, Copy)]
pub(super) struct Token<'t> {
    pub text: &'t [u8],
    pub start: usize,
}

impl<'t> Token<'t> {
    #[inline]
    pub fn span(self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    /// The token together with what follows it in `text`, the whole assembly.
    #[inline]
    pub fn in_text(self, text: &'t [u8]) -> TokenInText<'t> {
        TokenInText {
            text: &text[self.start..],
            len: self.text.len(),
        }
    }

    /// The token without its first byte, such as the `%` of an id.
    #[inline]
    pub fn without_sigil(self) -> Self {
        Self {
            text: &self.text[1..],
            start: self.start + 1,
        }
    }

    /// The token, to look up as a name; empty if it is not UTF-8.
    pub fn name(self) -> &'t str {
        str::from_utf8(self.text).unwrap_or_default()
    }

    /// The start of the token, short enough for a message.
    pub fn excerpt(self) -> String {
        const MAX_CHARACTERS: usize = 60;
        let text = String::from_utf8_lossy(self.text);
        let first_line = text.split(['\n', '\r']).next().unwrap_or_default();
        let mut excerpt: String = first_line.chars().take(MAX_CHARACTERS).collect();
        if excerpt.len() < text.len() {
            excerpt += "...";
        }
        excerpt
    }
}

/// What a byte outside a string does.
#[derive(Clone, Copy, PartialEq)]
enum ByteClass {
    Word,
    Space,
    Comment,
    Punctuation,
    Quote,
}

static BYTE_CLASSES: [ByteClass; 256] = {
    let mut classes = [ByteClass::Word; 256];
    let mut byte = 0;
    while byte < 128 {
        classes[byte] = match byte as u8 {
            b' ' | b'\t' | b'\r' | b'\n' => ByteClass::Space,
            b';' => ByteClass::Comment,
            b'(' | b')' | b',' => ByteClass::Punctuation,
            b'"' => ByteClass::Quote,
            _ => ByteClass::Word,
        };
        byte += 1;
    }
    classes
};

#[derive(Clone)]
pub(super) struct Lexer<'t> {
    text: &'t [u8],
    /// Where the next token starts.
    pub at: usize,
    /// Where the token that was taken last ends.
    pub taken_end: usize,
}

impl<'t> Lexer<'t> {
    pub fn new(text: &'t [u8]) -> Self {
        Self {
            text,
            at: gap_end(text, 0),
            taken_end: 0,
        }
    }

    /// The next token.
    pub fn peek(&self) -> Token<'t> {
        self.clone().take()
    }

    #[inline(never)]
    pub fn take(&mut self) -> Token<'t> {
        let end = token_end(self.text, self.at);
        self.take_up_to(end, gap_end(self.text, end))
    }

    /// The next token, if it starts with `%` and is an operand: no `=` follows it.
    #[inline(always)]
    pub fn take_use(&mut self) -> Option<Token<'t>> {
        let (end, next) = self.id_ends()?;
        if is_equals(self.text, next) {
            return None;
        }
        Some(self.take_up_to(end, next))
    }

    /// The next token and the `=` after it, if it is a result.
    #[inline(always)]
    pub fn take_result(&mut self) -> Option<Token<'t>> {
        let (end, next) = self.id_ends()?;
        if !is_equals(self.text, next) {
            return None;
        }
        let after_equals = next + 1;
        let result = self.take_up_to(end, gap_end(self.text, after_equals));
        self.taken_end = after_equals;
        Some(result)
    }

    /// If the next token starts with `%`, where it ends and where the one after it starts.
    #[inline(always)]
    fn id_ends(&self) -> Option<(usize, usize)> {
        if self.text.get(self.at) != Some(&b'%') {
            return None;
        }
        let end = word_end(self.text, self.at + 1);
        Some((end, gap_end(self.text, end)))
    }

    /// Takes the token that ends at `end`, and moves on to the one that starts at `next`.
    #[inline(always)]
    fn take_up_to(&mut self, end: usize, next: usize) -> Token<'t> {
        let start = std::mem::replace(&mut self.at, next);
        self.taken_end = end;
        Token {
            text: &self.text[start..end],
            start,
        }
    }

    pub fn at_end(&self) -> bool {
        self.at == self.text.len()
    }

    pub fn at_opcode(&self) -> bool {
        matches!(self.text[self.at..], [b'O', b'p', b'A'..=b'Z', ..])
    }

    pub fn at_raw_word(&self) -> bool {
        self.text.get(self.at) == Some(&b'!')
    }

    /// Whether the next token cannot be an operand: it starts an instruction, or the text has
    /// ended.
    pub fn at_boundary(&self) -> bool {
        match self.id_ends() {
            Some((_, next)) => is_equals(self.text, next),
            None => self.at_end() || self.at_opcode(),
        }
    }
}

#[inline(always)]
fn class_at(text: &[u8], at: usize) -> Option<ByteClass> {
    text.get(at).map(|&byte| BYTE_CLASSES[usize::from(byte)])
}

/// Whether the token at `at` is a lone `=`.
#[inline(always)]
fn is_equals(text: &[u8], at: usize) -> bool {
    text.get(at) == Some(&b'=')
        && !matches!(
            class_at(text, at + 1),
            Some(ByteClass::Word | ByteClass::Quote)
        )
}

/// Where the white space and comments from `at` on end. The usual gap is a single space.
#[inline(always)]
fn gap_end(text: &[u8], at: usize) -> usize {
    match text[at..] {
        [b' ', next, ..] if BYTE_CLASSES[usize::from(next)] == ByteClass::Word => at + 1,
        _ => long_gap_end(text, at),
    }
}

#[inline(never)]
fn long_gap_end(text: &[u8], mut at: usize) -> usize {
    loop {
        while class_at(text, at) == Some(ByteClass::Space) {
            at += 1 + leading_spaces(&text[at + 1..]);
        }
        if class_at(text, at) != Some(ByteClass::Comment) {
            return at;
        }
        at += text[at..]
            .iter()
            .take_while(|&&byte| !matches!(byte, b'\n' | b'\r'))
            .count();
    }
}

/// Where the token that starts at `start` ends.
#[inline(always)]
fn token_end(text: &[u8], start: usize) -> usize {
    if class_at(text, start) == Some(ByteClass::Punctuation) {
        start + 1
    } else {
        word_end(text, start)
    }
}

/// Where the word that goes on at `at` ends.
///
/// Eight bytes are tested at a time, up to one that might end the word. Every such byte is `;` or
/// lies below `-`. It is nearly always a space; otherwise the rest is read byte by byte.
#[inline(always)]
fn word_end(text: &[u8], mut at: usize) -> usize {
    while let Some(&chunk) = text[at..].first_chunk() {
        let bytes = u64::from_le_bytes(chunk);
        let semicolons = bytes_below(bytes ^ in_each_byte(b';'), 1);
        let stops = bytes_below(bytes, b'-') | semicolons;
        if stops != 0 {
            at += stops.trailing_zeros() as usize / 8;
            break;
        }
        at += 8;
    }
    if class_at(text, at) == Some(ByteClass::Space) {
        at
    } else {
        word_end_by_bytes(text, at)
    }
}

const fn in_each_byte(byte: u8) -> u64 {
    u64::from_le_bytes([byte; 8])
}

/// A mask whose lowest set bit is in the first of `bytes` that is below `limit`; zero if none is.
#[inline(always)]
fn bytes_below(bytes: u64, limit: u8) -> u64 {
    bytes.wrapping_sub(in_each_byte(limit)) & !bytes & in_each_byte(0x80)
}

#[inline(never)]
fn word_end_by_bytes(text: &[u8], mut at: usize) -> usize {
    loop {
        match class_at(text, at) {
            Some(ByteClass::Word) => at += 1,
            Some(ByteClass::Quote) => at = string_end(text, at).unwrap_or(text.len()),
            _ => return at,
        }
    }
}

/// How many spaces `text` starts with, up to 16; none near its end. Indents are a quarter of a
/// listing, and counting them without a loop saves a mispredicted branch on each line.
#[inline(always)]
fn leading_spaces(text: &[u8]) -> usize {
    const SPACES: u128 = u128::from_le_bytes([b' '; 16]);
    text.first_chunk().map_or(0, |&chunk| {
        (u128::from_le_bytes(chunk) ^ SPACES).trailing_zeros() as usize / 8
    })
}

/// The index after the quote that closes the one at `open`.
pub(super) fn string_end(text: &[u8], open: usize) -> Option<usize> {
    let mut at = open + 1;
    loop {
        at += find_quote_or_backslash(text.get(at..)?)?;
        if text[at] == b'"' {
            return Some(at + 1);
        }
        at += 2;
    }
}

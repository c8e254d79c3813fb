//! Splits assembly into tokens, each when it is asked for.
//!
//! Only white space, comments and the punctuation of `OpUnknown(1, 2)` end a token, so `%a=OpTypeVoid` is one token.
//! The text is bytes, since a string or a comment may be in any encoding.

use std::borrow::Cow;
use std::ops::Range;

use crate::quote::find_special;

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

    /// The token, to look up as a name; empty if it is not UTF-8.
    pub fn name(self) -> &'t str {
        str::from_utf8(self.text).unwrap_or_default()
    }

    /// The start of the token, short enough for a message.
    pub fn excerpt(self) -> Cow<'t, str> {
        const LONGEST: usize = 60;
        let text = String::from_utf8_lossy(self.text);
        match text
            .char_indices()
            .enumerate()
            .find(|&(n, (_, c))| n == LONGEST || c == '\n' || c == '\r')
        {
            Some((_, (end, _))) => format!("{}...", &text[..end]).into(),
            None => text,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Word,
    Space,
    Comment,
    Mark,
    Quote,
}

static CLASSES: [Class; 256] = {
    let mut classes = [Class::Word; 256];
    let mut byte = 0;
    while byte < 128 {
        classes[byte] = match byte as u8 {
            b' ' | b'\t' | b'\r' | b'\n' => Class::Space,
            b';' => Class::Comment,
            b'(' | b')' | b',' => Class::Mark,
            b'"' => Class::Quote,
            _ => Class::Word,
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
        let (end, next) = self
            .id_ends()
            .filter(|&(_, next)| !is_equals(self.text, next))?;
        Some(self.take_up_to(end, next))
    }

    /// The next token and the `=` after it, if it is a result.
    #[inline(always)]
    pub fn take_result(&mut self) -> Option<Token<'t>> {
        let (end, equals) = self
            .id_ends()
            .filter(|&(_, next)| is_equals(self.text, next))?;
        let result = self.take_up_to(end, gap_end(self.text, equals + 1));
        self.taken_end = equals + 1;
        Some(result)
    }

    /// If the next token starts with `%`, where it ends and where the one after it starts.
    #[inline(always)]
    fn id_ends(&self) -> Option<(usize, usize)> {
        let end =
            (self.text.get(self.at) == Some(&b'%')).then(|| word_end(self.text, self.at + 1))?;
        Some((end, gap_end(self.text, end)))
    }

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

    /// Whether the next token cannot be an operand: it starts an instruction, or the text has ended.
    pub fn at_boundary(&self) -> bool {
        self.id_ends().map_or_else(
            || self.at_end() || self.at_opcode(),
            |(_, next)| is_equals(self.text, next),
        )
    }
}

#[inline(always)]
fn class(text: &[u8], at: usize) -> Option<Class> {
    text.get(at).map(|&byte| CLASSES[usize::from(byte)])
}

/// Whether the token at `at` is a lone `=`.
#[inline(always)]
fn is_equals(text: &[u8], at: usize) -> bool {
    text.get(at) == Some(&b'=') && !matches!(class(text, at + 1), Some(Class::Word | Class::Quote))
}

/// Where the white space and comments from `at` on end.
#[inline(always)]
fn gap_end(text: &[u8], at: usize) -> usize {
    match text[at..] {
        [b' ', next, ..] if CLASSES[usize::from(next)] == Class::Word => at + 1,
        _ => long_gap_end(text, at),
    }
}

#[inline(never)]
fn long_gap_end(text: &[u8], mut at: usize) -> usize {
    loop {
        while class(text, at) == Some(Class::Space) {
            at += 1 + blanks(&text[at + 1..]);
        }
        if class(text, at) != Some(Class::Comment) {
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
    if class(text, start) == Some(Class::Mark) {
        start + 1
    } else {
        word_end(text, start)
    }
}

/// Where the word that goes on at `at` ends. It is read eight bytes at a time as long as it holds nothing unusual.
#[inline(always)]
fn word_end(text: &[u8], mut at: usize) -> usize {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    // The lowest byte with its top bit set in the result is the first that is below `limit`.
    let below =
        |bytes: u64, limit: u8| bytes.wrapping_sub(ONES * u64::from(limit)) & !bytes & (ONES << 7);
    while let Some(bytes) = text[at..]
        .first_chunk()
        .map(|&chunk| u64::from_le_bytes(chunk))
    {
        // Every byte that can end a word is `;` or lies below `-`.
        let stops = below(bytes, b'-') | below(bytes ^ (ONES * u64::from(b';')), 1);
        if stops != 0 {
            at += stops.trailing_zeros() as usize / 8;
            break;
        }
        at += 8;
    }
    if class(text, at) == Some(Class::Space) {
        at
    } else {
        unusual_word_end(text, at)
    }
}

#[inline(never)]
fn unusual_word_end(text: &[u8], mut at: usize) -> usize {
    loop {
        match class(text, at) {
            Some(Class::Word) => at += 1,
            Some(Class::Quote) => at = string_end(text, at).unwrap_or(text.len()),
            _ => return at,
        }
    }
}

/// How many spaces `text` starts with, up to 16; none near its end. Indents are a quarter of a listing, and counting
/// them without a loop saves a mispredicted branch on each line.
#[inline(always)]
fn blanks(text: &[u8]) -> usize {
    const SPACES: u128 = u128::from_le_bytes([b' '; 16]);
    text.first_chunk().map_or(0, |&chunk| {
        (u128::from_le_bytes(chunk) ^ SPACES).trailing_zeros() as usize / 8
    })
}

/// The index after the quote that closes the one at `open`.
pub(super) fn string_end(text: &[u8], open: usize) -> Option<usize> {
    let mut at = open + 1;
    loop {
        at += find_special(text.get(at..)?)?;
        if text[at] == b'"' {
            return Some(at + 1);
        }
        at += 2;
    }
}

//! Splits assembly into tokens, with one token of lookahead.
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

    #[inline]
    pub fn is_opcode(self) -> bool {
        matches!(self.text, [b'O', b'p', b'A'..=b'Z', ..])
    }

    #[inline]
    pub fn is_raw(self) -> bool {
        matches!(self.text, [b'!', ..])
    }

    /// The token, to look up as a name; empty if it is not UTF-8.
    pub fn name(self) -> &'t str {
        str::from_utf8(self.text).unwrap_or_default()
    }

    /// The start of the token, short enough for a message.
    pub fn excerpt(self) -> Cow<'t, str> {
        const LONGEST: usize = 60;
        let text = String::from_utf8_lossy(self.text);
        match text.char_indices().enumerate().find(|&(n, (_, c))| n == LONGEST || c == '\n' || c == '\r') {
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
    /// The token that [`Lexer::take`] gives next.
    pub next: Token<'t>,
    /// Where the token after that starts.
    after: usize,
    /// Where the token that was taken last ends.
    pub taken_end: usize,
}

impl<'t> Lexer<'t> {
    pub fn new(text: &'t [u8]) -> Self {
        let mut lexer = Self { text, next: Token { text: &[], start: 0 }, after: gap_end(text, 0), taken_end: 0 };
        lexer.take();
        lexer
    }

    #[inline]
    pub fn take(&mut self) -> Token<'t> {
        let token = self.next;
        self.advance();
        token
    }

    fn advance(&mut self) {
        let (start, end) = (self.after, token_end(self.text, self.after));
        self.taken_end = self.next.span().end;
        self.next = Token { text: &self.text[start..end], start };
        self.after = gap_end(self.text, end);
    }

    pub fn at_end(&self) -> bool {
        self.next.text.is_empty()
    }

    /// Whether the next token cannot be an operand: it starts an instruction, or the text has ended.
    #[inline]
    pub fn at_boundary(&self) -> bool {
        match self.next.text {
            [] => true,
            [b'%', ..] => self.text.get(self.after) == Some(&b'=') && !continues(self.text, self.after + 1),
            _ => self.next.is_opcode(),
        }
    }
}

#[inline]
fn class(text: &[u8], at: usize) -> Option<Class> {
    text.get(at).map(|&byte| CLASSES[usize::from(byte)])
}

/// Whether the byte at `at` belongs to the word before it.
#[inline]
fn continues(text: &[u8], at: usize) -> bool {
    matches!(class(text, at), Some(Class::Word | Class::Quote))
}

/// Where the white space and comments from `at` on end.
#[inline(always)]
fn gap_end(text: &[u8], mut at: usize) -> usize {
    if text.get(at) == Some(&b' ') && continues(text, at + 1) {
        return at + 1;
    }
    loop {
        match class(text, at) {
            Some(Class::Space) => at += 1 + blanks(&text[at + 1..]),
            Some(Class::Comment) => at += text[at..].iter().take_while(|&&byte| !matches!(byte, b'\n' | b'\r')).count(),
            _ => return at,
        }
    }
}

/// Where the token that starts at `start` ends.
#[inline(always)]
fn token_end(text: &[u8], start: usize) -> usize {
    let mut at = start;
    loop {
        match class(text, at) {
            Some(Class::Word) => at += 1 + plain(&text[at + 1..]),
            Some(Class::Space) => return at,
            Some(Class::Quote) => at = string_end(text, at).unwrap_or(text.len()),
            Some(Class::Mark) if at == start => return at + 1,
            _ => return at,
        }
    }
}

/// How many spaces `text` starts with, up to 16; none near its end. Indents are a quarter of a listing, and counting
/// them without a loop saves a mispredicted branch on each line.
#[inline]
fn blanks(text: &[u8]) -> usize {
    const SPACES: u128 = u128::from_le_bytes([b' '; 16]);
    text.first_chunk().map_or(0, |&chunk| (u128::from_le_bytes(chunk) ^ SPACES).trailing_zeros() as usize / 8)
}

/// How many bytes at the start of `text` surely continue a word, up to 16; none near its end. Every byte that can end
/// one is `;` or lies below `-`.
#[inline]
fn plain(text: &[u8]) -> usize {
    const ONES: u128 = u128::from_le_bytes([1; 16]);
    // The lowest byte with its top bit set in the result is the first that is below `limit`.
    let below = |bytes: u128, limit: u8| bytes.wrapping_sub(ONES * u128::from(limit)) & !bytes & (ONES << 7);
    text.first_chunk().map_or(0, |&chunk| {
        let bytes = u128::from_le_bytes(chunk);
        (below(bytes, b'-') | below(bytes ^ (ONES * u128::from(b';')), 1)).trailing_zeros() as usize / 8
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

//! A whole binary: its byte order, its header, and the framing of its instructions.

use std::borrow::Cow;

use spirula_spec::{MAGIC, Op, Version};

use crate::{Diagnostic, Inst, Location, Result};

/// The words before the first instruction.
pub const HEADER_WORDS: usize = 5;

/// The largest module that is read.
pub const MAX_BYTES: usize = 1 << 30;

/// The header's words after the magic number, as they stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// The version word.
    pub version_word: u32,
    /// The tool that made the module in the high half, and its version in the low.
    pub generator: u32,
    /// A number above every id.
    pub bound: u32,
    /// Reserved, and zero.
    pub schema: u32,
}

impl Header {
    /// The header of a module that spirula makes. Its generator is 0, which stands for a tool with no registered id.
    pub fn new(version: Version, bound: u32) -> Self {
        Self {
            version_word: version.word(),
            generator: 0,
            bound,
            schema: 0,
        }
    }

    /// The module's SPIR-V version.
    pub fn version(self) -> Version {
        Version::from_word(self.version_word)
    }

    /// The whole header.
    pub fn words(self) -> [u32; HEADER_WORDS] {
        [
            MAGIC,
            self.version_word,
            self.generator,
            self.bound,
            self.schema,
        ]
    }
}

/// A module's words in the host's byte order. They are borrowed where the bytes' order and alignment allow.
#[derive(Clone, Debug)]
pub struct Binary<'b> {
    words: Cow<'b, [u32]>,
}

impl<'b> Binary<'b> {
    /// Whether `bytes` start with the magic number, in either byte order.
    pub fn has_magic(bytes: &[u8]) -> bool {
        bytes.starts_with(&MAGIC.to_le_bytes()) || bytes.starts_with(&MAGIC.to_be_bytes())
    }

    /// Reads a file's bytes, in either byte order. Only the header is checked.
    pub fn from_bytes(bytes: &'b [u8]) -> Result<Self> {
        let (whole, rest) = bytes.as_chunks::<4>();
        if bytes.len() > MAX_BYTES {
            return Err(Diagnostic::error(
                "limit",
                format!("the module is over the limit of {MAX_BYTES} bytes"),
            ));
        }
        if !rest.is_empty() && (whole.is_empty() || Self::has_magic(bytes)) {
            let message = format!(
                "the module is cut short: {} bytes are not a whole number of words",
                bytes.len()
            );
            return Err(malformed(whole.len(), message));
        }
        match bytemuck::try_cast_slice(bytes) {
            Ok(words) => Self::from_words(words),
            Err(_) => Self::from_words(Vec::from_iter(
                whole.iter().map(|&word| u32::from_ne_bytes(word)),
            )),
        }
    }

    /// Takes a module's words, in either byte order. Only the header is checked.
    pub fn from_words(words: impl Into<Cow<'b, [u32]>>) -> Result<Self> {
        let mut words = words.into();
        if words.first() == Some(&MAGIC.swap_bytes()) {
            words
                .to_mut()
                .iter_mut()
                .for_each(|word| *word = word.swap_bytes());
        }
        match *words {
            [] => Err(malformed(0, "the module is empty".to_owned())),
            [magic, ..] if magic != MAGIC => Err(malformed(
                0,
                format!("not a SPIR-V binary: it starts with {magic:#010x}, not {MAGIC:#010x}"),
            )),
            [_, version, _, _, _, ..] => {
                if version & 0xff00_00ff != 0
                    || !(Version::new(1, 0).word()..=Version::LATEST.word()).contains(&version)
                {
                    let message = format!(
                        "the version word {version:#010x} is not SPIR-V 1.0 to {}",
                        Version::LATEST
                    );
                    return Err(malformed(1, message));
                }
                Ok(Self { words })
            }
            _ => Err(malformed(
                words.len(),
                format!("the header is cut short after {} of 5 words", words.len()),
            )),
        }
    }

    /// The header.
    pub fn header(&self) -> Header {
        Header {
            version_word: self.words[1],
            generator: self.words[2],
            bound: self.words[3],
            schema: self.words[4],
        }
    }

    /// Every word, from the magic number.
    pub fn words(&self) -> &[u32] {
        &self.words
    }

    /// Every word, owned.
    pub fn into_words(self) -> Vec<u32> {
        self.words.into_owned()
    }

    /// The instructions. After one whose length is impossible comes an error, and then nothing.
    pub fn instructions(&self) -> Instructions<'_> {
        Instructions {
            words: &self.words,
            at: HEADER_WORDS,
        }
    }
}

/// A module's words as the bytes of a little-endian file.
pub fn to_bytes(words: &[u32]) -> Vec<u8> {
    Vec::from_iter(words.iter().map(|word| word.to_le_bytes())).into_flattened()
}

fn malformed(word: usize, message: String) -> Diagnostic {
    Diagnostic::error("malformed-binary", message).at(Location {
        word: Some(word as u32),
        ..Location::default()
    })
}

/// The iterator of [`Binary::instructions`].
#[derive(Clone, Debug)]
pub struct Instructions<'m> {
    words: &'m [u32],
    at: usize,
}

impl<'m> Iterator for Instructions<'m> {
    type Item = Result<Inst<'m>>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let at = self.at;
        let count = (*self.words.get(at)? >> 16) as usize;
        Some(match self.words.get(at..at + count) {
            Some(words) if count > 0 => {
                self.at += count;
                Ok(Inst::new(words, at as u32))
            }
            _ => Err(self.give_up(count)),
        })
    }
}

impl Instructions<'_> {
    #[cold]
    fn give_up(&mut self, count: usize) -> Diagnostic {
        let at = std::mem::replace(&mut self.at, self.words.len());
        let op = Op(self.words[at] as u16);
        let left = self.words.len() - at;
        match count {
            0 => malformed(at, format!("{op} has a word count of 0")),
            _ => malformed(
                at,
                format!("the module is cut short: {op} has {count} words, but only {left} remain"),
            ),
        }
    }
}

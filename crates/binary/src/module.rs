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
    /// The header of a module that spirula makes. Its generator is 0, which stands for a tool with
    /// no registered id.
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

/// A module's words in the host's byte order. They are borrowed where the bytes' order and
/// alignment allow.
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
        if bytes.len() > MAX_BYTES {
            let message = format!("the module is over the limit of {MAX_BYTES} bytes");
            return Err(Diagnostic::error("limit", message));
        }
        // A file with another first word is better told that it is no SPIR-V at all.
        let (whole, rest) = bytes.as_chunks::<4>();
        if !rest.is_empty() && (whole.is_empty() || Self::has_magic(bytes)) {
            let message = format!(
                "the module is cut short: {} bytes are not a whole number of words",
                bytes.len()
            );
            return Err(malformed(whole.len(), message));
        }
        if let Ok(aligned) = bytemuck::try_cast_slice(bytes) {
            return Self::from_words(aligned);
        }
        let copied: Vec<u32> = whole.iter().copied().map(u32::from_ne_bytes).collect();
        Self::from_words(copied)
    }

    /// Takes a module's words, in either byte order. Only the header is checked.
    pub fn from_words(words: impl Into<Cow<'b, [u32]>>) -> Result<Self> {
        let mut words = words.into();
        if words.first() == Some(&MAGIC.swap_bytes()) {
            for word in words.to_mut() {
                *word = word.swap_bytes();
            }
        }
        check_header(&words)?;
        Ok(Self { words })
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
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn check_header(words: &[u32]) -> Result<()> {
    let Some(&magic) = words.first() else {
        return Err(malformed(0, "the module is empty".to_owned()));
    };
    if magic != MAGIC {
        let message =
            format!("not a SPIR-V binary: it starts with {magic:#010x}, not {MAGIC:#010x}");
        return Err(malformed(0, message));
    }
    if words.len() < HEADER_WORDS {
        let message = format!("the header is cut short after {} of 5 words", words.len());
        return Err(malformed(words.len(), message));
    }
    let version_word = words[1];
    let version = Version::from_word(version_word);
    let is_known = (Version::new(1, 0)..=Version::LATEST).contains(&version);
    if !is_known || version.word() != version_word {
        let message = format!(
            "the version word {version_word:#010x} is not SPIR-V 1.0 to {}",
            Version::LATEST
        );
        return Err(malformed(1, message));
    }
    Ok(())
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
            _ => Err(self.stop_with_error(count)),
        })
    }
}

impl Instructions<'_> {
    /// Ends the iteration at an instruction whose word `count` is impossible, and describes it.
    #[cold]
    fn stop_with_error(&mut self, count: usize) -> Diagnostic {
        let at = std::mem::replace(&mut self.at, self.words.len());
        let op = Op(self.words[at] as u16);
        let left = self.words.len() - at;
        let message = if count == 0 {
            format!("{op} has a word count of 0")
        } else {
            format!("the module is cut short: {op} has {count} words, but only {left} remain")
        };
        malformed(at, message)
    }
}

//! One instruction, borrowed from wherever its words are.

use std::borrow::Cow;

use spirula_spec::{InstructionInfo, Op};

use crate::view::View;
use crate::{Diagnostic, Id, Location, TypeId};

/// An instruction's words, and where it stood in the module that was read. No method panics on a
/// malformed one.
#[derive(Clone, Copy, Debug)]
pub struct Inst<'m> {
    words: &'m [u32],
    at: u32,
}

impl<'m> Inst<'m> {
    /// The instruction in `words`, which starts at word `at` of its module; 0 if it was never in
    /// one.
    #[inline]
    pub fn new(words: &'m [u32], at: u32) -> Self {
        Self { words, at }
    }

    /// The opcode.
    #[inline]
    pub fn op(self) -> Op {
        Op(self.words.first().map_or(0, |&word| word as u16))
    }

    /// What the grammar says of the opcode.
    #[inline]
    pub fn info(self) -> Option<&'static InstructionInfo> {
        self.op().info()
    }

    /// Every word, from the one with the opcode.
    #[inline]
    pub fn words(self) -> &'m [u32] {
        self.words
    }

    /// The index of its first word in the module that was read, or 0.
    #[inline]
    pub fn at(self) -> u32 {
        self.at
    }

    /// The result type, if the grammar gives it one.
    #[inline]
    pub fn result_type(self) -> Option<TypeId> {
        if !self.op().has_result_type() {
            return None;
        }
        Id::new(*self.words.get(1)?).map(Id::as_type)
    }

    /// The id that it defines, if the grammar gives it one.
    #[inline]
    pub fn result(self) -> Option<Id> {
        let op = self.op();
        if !op.has_result() {
            return None;
        }
        let index = if op.has_result_type() { 2 } else { 1 };
        Id::new(*self.words.get(index)?)
    }

    /// The words after the opcode, the result type and the result.
    #[inline]
    pub fn arguments(self) -> &'m [u32] {
        let op = self.op();
        let first = 1 + usize::from(op.has_result_type()) + usize::from(op.has_result());
        self.words.get(first..).unwrap_or_default()
    }

    /// Its operands by name, if it is a `V` with all that a `V` needs:
    /// `inst.view::<view::Store>()?.pointer`.
    #[inline]
    pub fn view<V: View<'m>>(self) -> Option<V> {
        if self.op() == V::OP {
            V::read(self.words.get(1..)?)
        } else {
            None
        }
    }

    /// This instruction, as a place in a diagnostic.
    pub fn location(self) -> Location {
        Location::word(self.at)
    }

    /// An error in the input, at this instruction.
    pub fn error(self, code: &'static str, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(code, message).at(self.location())
    }
}

/// A literal string, still in its words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Text<'m>(&'m [u32]);

impl<'m> Text<'m> {
    /// The string at the start of `words`, unless it has no terminating zero.
    pub fn read(words: &'m [u32]) -> Option<Self> {
        // A string may be a whole source file, so most of it is skipped in blocks. The test of a
        // block has no early exit, which lets it become vector code.
        const BLOCK_WORDS: usize = 16;
        let has_no_terminator = |block: &&[u32; BLOCK_WORDS]| {
            block.iter().fold(0, |any, &word| any | zero_bytes(word)) == 0
        };
        let (blocks, _) = words.as_chunks();
        let skipped = BLOCK_WORDS * blocks.iter().take_while(has_no_terminator).count();
        let last = skipped
            + words[skipped..]
                .iter()
                .position(|&word| zero_bytes(word) != 0)?;
        Some(Self(&words[..=last]))
    }

    /// Its words, with the terminator and padding.
    pub fn words(self) -> &'m [u32] {
        self.0
    }

    /// Its bytes, without the terminator. They are borrowed on a little-endian host.
    pub fn to_bytes(self) -> Cow<'m, [u8]> {
        let full_words = self.0.len() - 1;
        let last_bytes = self.0[full_words].to_le_bytes();
        let len = 4 * full_words + last_bytes.iter().take_while(|&&byte| byte != 0).count();
        if cfg!(target_endian = "little") {
            Cow::Borrowed(&bytemuck::cast_slice(self.0)[..len])
        } else {
            let bytes = self.0.iter().flat_map(|word| word.to_le_bytes());
            bytes.take(len).collect()
        }
    }

    /// The text, with U+FFFD for bytes that are not UTF-8.
    pub fn to_str(self) -> Cow<'m, str> {
        match self.to_bytes() {
            Cow::Borrowed(bytes) => String::from_utf8_lossy(bytes),
            Cow::Owned(bytes) => Cow::Owned(String::from_utf8_lossy(&bytes).into_owned()),
        }
    }
}

/// A mask that is not zero exactly if a byte of `word` is. Subtracting 1 from each byte sets a
/// clear top bit only where some byte was zero.
fn zero_bytes(word: u32) -> u32 {
    word.wrapping_sub(0x0101_0101) & !word & 0x8080_8080
}

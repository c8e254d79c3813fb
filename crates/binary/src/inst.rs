//! One instruction, borrowed from wherever its words are.

use std::borrow::Cow;

use spirula_spec::{InstructionInfo, Op};

use crate::view::View;
use crate::{Diagnostic, Id, Location, TypeId};

/// An instruction's words, and where it stood in the module that was read. No method panics on a malformed one.
#[derive(Clone, Copy, Debug)]
pub struct Inst<'m> {
    words: &'m [u32],
    at: u32,
}

impl<'m> Inst<'m> {
    /// The instruction in `words`, which starts at word `at` of its module; 0 if it was never in one.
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
    pub fn result_type(self) -> Option<TypeId> {
        Some(Id::new(*self.words.get(1).filter(|_| self.op().has_result_type())?)?.as_type())
    }

    /// The id that it defines, if the grammar gives it one.
    pub fn result(self) -> Option<Id> {
        let op = Some(self.op()).filter(|op| op.has_result())?;
        Id::new(*self.words.get(1 + usize::from(op.has_result_type()))?)
    }

    /// The words after the opcode, the result type and the result.
    pub fn arguments(self) -> &'m [u32] {
        let skipped =
            usize::from(self.op().has_result_type()) + usize::from(self.op().has_result());
        self.words.get(1 + skipped..).unwrap_or_default()
    }

    /// Its operands by name, if it is a `V` with all that a `V` needs: `inst.view::<view::Store>()?.pointer`.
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
        // Only a zero byte can borrow into its own clear top bit.
        let zeros = |word: &u32| word.wrapping_sub(0x0101_0101) & !word & 0x8080_8080;
        // A string may be a whole source file, so most of it is passed over many words at a time.
        let is_clear =
            |block: &&[u32; 16]| block.iter().fold(0, |any, word| any | zeros(word)) == 0;
        let clear = 16 * words.as_chunks().0.iter().take_while(is_clear).count();
        let last = clear + words[clear..].iter().position(|word| zeros(word) != 0)?;
        Some(Self(&words[..=last]))
    }

    /// Its words, with the terminator and padding.
    pub fn words(self) -> &'m [u32] {
        self.0
    }

    /// Its bytes, without the terminator. They are borrowed on a little-endian host.
    pub fn to_bytes(self) -> Cow<'m, [u8]> {
        let last = self.0[self.0.len() - 1].to_le_bytes();
        let len = (self.0.len() - 1) * 4 + last.iter().take_while(|&&byte| byte != 0).count();
        if cfg!(target_endian = "little") {
            Cow::Borrowed(&bytemuck::cast_slice(self.0)[..len])
        } else {
            self.0
                .iter()
                .flat_map(|word| word.to_le_bytes())
                .take(len)
                .collect()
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

//! The text of one instruction.

use spirula_binary::{Decoder, Id, Inst, Number, Operand, Text};
use spirula_spec::{ExtSet, Op, OperandKind};

use super::names::Names;
use crate::number::{self, write_integer};
use crate::quote::find_quote_or_backslash;

/// The terminal's escape sequences, for what each of them marks.
pub(super) mod color {
    pub const RESULT: &[u8] = b"\x1b[34m";
    pub const ID: &[u8] = b"\x1b[33m";
    pub const NUMBER: &[u8] = b"\x1b[31m";
    pub const STRING: &[u8] = b"\x1b[32m";
    pub const OFFSET: &[u8] = b"\x1b[1;30m";
    pub const RESET: &[u8] = b"\x1b[0m";
}

/// Appends text to `out`.
pub(super) struct Line<'a> {
    pub out: &'a mut Vec<u8>,
    pub names: &'a Names,
    pub colored: bool,
}

impl<'a> Line<'a> {
    /// A line with no colours.
    pub fn plain(out: &'a mut Vec<u8>, names: &'a Names) -> Self {
        Self {
            out,
            names,
            colored: false,
        }
    }

    #[inline]
    pub fn text(&mut self, text: &str) {
        self.out.extend_from_slice(text.as_bytes());
    }

    #[inline]
    pub fn spaces(&mut self, count: usize) {
        // Copying a fixed number of spaces and dropping the excess saves a call of `memset`.
        const SHORT_RUN: usize = 16;
        let end = self.out.len() + count;
        match count {
            0 => {}
            1..=SHORT_RUN => {
                self.out.extend_from_slice(&[b' '; SHORT_RUN]);
                self.out.truncate(end);
            }
            _ => self.out.resize(end, b' '),
        }
    }

    #[inline]
    pub fn paint(&mut self, color: &[u8]) {
        if self.colored {
            self.out.extend_from_slice(color);
        }
    }

    /// Writes the instruction that `decoder` has just accepted. Its opcode stands at column
    /// `indent` if the result leaves room, and then `nesting` further.
    #[inline]
    pub fn instruction(
        &mut self,
        inst: Inst<'_>,
        decoder: &Decoder,
        indent: usize,
        nesting: usize,
    ) {
        if let Some(result) = inst.result() {
            let mut digits = itoa::Buffer::new();
            let name = self
                .names
                .get(result.get())
                .unwrap_or_else(|| digits.format(result.get()));
            self.paint(color::RESULT);
            self.spaces(indent.saturating_sub("% = ".len() + name.len()));
            self.text("%");
            self.text(name);
            self.paint(color::RESET);
            self.text(" = ");
        } else {
            self.spaces(indent);
        }
        self.spaces(nesting);
        self.text(inst.op().name());
        self.operands(inst, decoder, decoder.operands());
    }

    /// Writes each of `operands` but the result, after a space.
    #[inline]
    pub fn operands(&mut self, inst: Inst<'_>, decoder: &Decoder, operands: &[Operand]) {
        let mut raw = false;
        for &operand in operands {
            match operand.kind {
                OperandKind::IdResult => continue,
                kind if kind.is_id_use() => {
                    self.text(" ");
                    self.paint(color::ID);
                    self.text("%");
                    self.names.write(self.out, operand.word(inst));
                }
                _ => {
                    self.text(" ");
                    self.literal(inst, decoder, operand, &mut raw);
                }
            }
            self.paint(color::RESET);
        }
    }

    /// Writes an operand that is no id. `raw` records whether the instruction has had raw words.
    fn literal(&mut self, inst: Inst<'_>, decoder: &Decoder, operand: Operand, raw: &mut bool) {
        let word = operand.word(inst);
        match operand.kind {
            kind if kind.is_enum() => kind.write(word, self).expect("a line takes any write"),
            OperandKind::LiteralString => {
                if let Some(text) = Text::read(operand.words(inst)) {
                    self.string(&text.to_bytes());
                }
            }
            OperandKind::LiteralFloat => {
                self.paint(color::NUMBER);
                number::write(self.out, word.into(), number::F32);
            }
            OperandKind::LiteralSpecConstantOpInteger => {
                self.paint(color::NUMBER);
                self.text(&Op(word as u16).name()["Op".len()..]);
            }
            OperandKind::LiteralExtInstInteger => {
                self.paint(color::NUMBER);
                match extended_name(inst, decoder, operand) {
                    Some(name) => self.text(name),
                    None => write_integer(self.out, word),
                }
            }
            OperandKind::LiteralContextDependentNumber => {
                self.paint(color::NUMBER);
                self.typed_literal(operand.words(inst), decoder.number(inst), raw);
                self.paint(color::RESET);
            }
            _ => {
                self.paint(color::NUMBER);
                write_integer(self.out, word);
                self.paint(color::RESET);
            }
        }
    }

    /// Writes a constant's value or a switch's case. If no literal spells just these words they are
    /// written raw. The assembler knows no types after raw words, so later cases stay `raw` too.
    fn typed_literal(&mut self, words: &[u32], ty: Option<Number>, raw: &mut bool) {
        if !*raw
            && let Some(ty) = ty
            && let Some(bits) = number::from_words(words, ty)
        {
            number::write(self.out, bits, ty);
        } else {
            *raw = true;
            self.raw_words(words);
        }
    }

    fn string(&mut self, mut bytes: &[u8]) {
        self.text("\"");
        self.paint(color::STRING);
        while let Some(at) = find_quote_or_backslash(bytes) {
            self.out.extend_from_slice(&bytes[..at]);
            self.out.extend_from_slice(&[b'\\', bytes[at]]);
            bytes = &bytes[at + 1..];
        }
        self.out.extend_from_slice(bytes);
        self.paint(color::RESET);
        self.text("\"");
    }

    /// Writes words so that they assemble to themselves, whatever they are.
    pub fn raw_words(&mut self, words: &[u32]) {
        let tokens: Vec<String> = words.iter().map(|word| format!("!{word:#010x}")).collect();
        self.text(&tokens.join(" "));
    }

    /// Writes an instruction that the grammar does not allow.
    pub fn unknown(&mut self, inst: Inst<'_>) {
        let Op(opcode) = inst.op();
        self.text(&format!("OpUnknown({opcode}, {})", inst.words().len()));
        for &word in inst.words().iter().skip(1) {
            self.text(" ");
            write_integer(self.out, word);
        }
    }
}

/// The name of the extended instruction whose number is `operand`. The set is the operand before.
fn extended_name(inst: Inst<'_>, decoder: &Decoder, operand: Operand) -> Option<&'static str> {
    let set_word = inst.words()[usize::from(operand.start) - 1];
    let set = decoder.ext_set(Id::new(set_word)?)?;
    // spirv-as does not know the one name in this set.
    if set == ExtSet::DebugBreak {
        return None;
    }
    Some(set.instruction(operand.word(inst))?.name)
}

impl std::fmt::Write for Line<'_> {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.text(text);
        Ok(())
    }
}

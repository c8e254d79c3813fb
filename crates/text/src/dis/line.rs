//! The text of one instruction.

use spirula_binary::{Decoder, Id, Inst, Operand, Text};
use spirula_spec::{Category, ExtSet, Op, OperandKind};

use super::names::Names;
use crate::number::{self, write_integer};
use crate::quote::find_special;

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

impl Line<'_> {
    #[inline]
    pub fn text(&mut self, text: &str) {
        self.out.extend_from_slice(text.as_bytes());
    }

    #[inline]
    pub fn spaces(&mut self, count: usize) {
        // A copy of a fixed length needs no call.
        const FEW: usize = 16;
        let end = self.out.len() + count;
        match count {
            0 => {}
            1..=FEW => {
                self.out.extend_from_slice(&[b' '; FEW]);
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

    /// Writes the instruction that `decoder` has just accepted. Its opcode stands at column `indent` if the result
    /// leaves room, and then `nesting` further.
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
        self.text(inst.info().map_or("", |info| info.name));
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

    /// Writes an operand that is no id. After raw words the assembler no longer knows types, so the rest stay `raw`.
    fn literal(&mut self, inst: Inst<'_>, decoder: &Decoder, operand: Operand, raw: &mut bool) {
        let word = operand.word(inst);
        let words = operand.words(inst);
        if matches!(
            operand.kind.category(),
            Category::ValueEnum | Category::BitEnum
        ) {
            return operand
                .kind
                .write(word, self)
                .expect("a line takes any write");
        }
        if operand.kind == OperandKind::LiteralString {
            return Text::read(words)
                .into_iter()
                .for_each(|text| self.string(&text.to_bytes()));
        }
        self.paint(color::NUMBER);
        match operand.kind {
            OperandKind::LiteralFloat => number::write(self.out, word.into(), number::F32),
            OperandKind::LiteralSpecConstantOpInteger => {
                self.text(&Op(word as u16).name()["Op".len()..])
            }
            OperandKind::LiteralExtInstInteger => {
                let set = Id::new(inst.words()[usize::from(operand.start) - 1])
                    .and_then(|id| decoder.ext_set(id));
                // spirv-as does not know the one name in DebugBreak.
                match set
                    .filter(|&set| set != ExtSet::DebugBreak)
                    .and_then(|set| set.instruction(word))
                {
                    Some(info) => self.text(info.name),
                    None => write_integer(self.out, word),
                }
            }
            OperandKind::LiteralContextDependentNumber => {
                match decoder
                    .number(inst)
                    .filter(|_| !*raw)
                    .and_then(|ty| Some((number::from_words(words, ty)?, ty)))
                {
                    Some((bits, ty)) => number::write(self.out, bits, ty),
                    None => {
                        *raw = true;
                        self.raw_words(words);
                    }
                }
                self.paint(color::RESET);
            }
            _ => {
                write_integer(self.out, word);
                self.paint(color::RESET);
            }
        }
    }

    fn string(&mut self, mut bytes: &[u8]) {
        self.text("\"");
        self.paint(color::STRING);
        while let Some(at) = find_special(bytes) {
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
        for (n, word) in words.iter().enumerate() {
            self.text(&format!("{}!{word:#010x}", if n == 0 { "" } else { " " }));
        }
    }

    /// Writes an instruction that the grammar does not allow.
    pub fn unknown(&mut self, inst: Inst<'_>) {
        self.text(&format!(
            "OpUnknown({}, {})",
            inst.op().0,
            inst.words().len()
        ));
        for &word in inst.words().iter().skip(1) {
            self.text(" ");
            write_integer(self.out, word);
        }
    }
}

impl std::fmt::Write for Line<'_> {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.text(text);
        Ok(())
    }
}

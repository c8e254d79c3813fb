//! Turns one token into the words of one operand.

use std::borrow::Cow;

use spirula_binary::{
    Id, Location, Number, NumberKind, Result, encode_string, is_spec_constant_op,
};
use spirula_spec::{Category, Op, OperandInfo, OperandKind, Quantifier};

use super::Assembler;
use super::lexer::{Token, string_end};
use crate::number::{self, F32, I32, U32};
use crate::quote::find_quote_or_backslash;

impl<'t> Assembler<'t> {
    /// Reads the operand that the grammar expects, and makes whatever it brings with it the next to
    /// be expected.
    #[inline(never)]
    pub(super) fn operand(&mut self, operand: OperandInfo) -> Result<()> {
        let category = operand.kind.category();
        if category == Category::Composite {
            let halves = match operand.kind {
                // This is a case of a switch, whose literal is as wide as the selector.
                OperandKind::PairLiteralIntegerIdRef => &[
                    OperandKind::LiteralContextDependentNumber,
                    OperandKind::IdRef,
                ],
                kind => kind.info().bases,
            };
            let half = |&kind| OperandInfo {
                kind,
                quantifier: Quantifier::One,
                ..operand
            };
            self.pending.extend(halves.iter().rev().map(half));
            return Ok(());
        }
        let token = self.lexer.take();
        match (operand.kind, category) {
            (_, Category::Id) => self.id(token, operand.name),
            (_, Category::ValueEnum | Category::BitEnum) => self.enumerants(token, operand.kind),
            (OperandKind::LiteralString, _) => self.string(token),
            (OperandKind::LiteralFloat, _) => self.literal(token, F32),
            (OperandKind::LiteralContextDependentNumber, _) => self.typed_literal(token),
            (OperandKind::LiteralExtInstInteger, _) => self.extended_opcode(token),
            (OperandKind::LiteralSpecConstantOpInteger, _) => self.spec_opcode(token),
            _ => self.literal(token, U32),
        }
    }

    /// Reads operands with no grammar, up to the next instruction.
    pub(super) fn raw_operands(&mut self) -> Result<()> {
        while !self.lexer.at_boundary() {
            self.raw_operand()?;
        }
        Ok(())
    }

    /// Reads an operand whose spelling alone says what it is. A number is one word.
    pub(super) fn raw_operand(&mut self) -> Result<()> {
        let token = self.lexer.take();
        match token.text {
            [b'!', ..] => self.literal(token.without_sigil(), U32),
            [b'%', ..] => self.id(token, ""),
            [b'"', ..] => self.string(token),
            text if text.contains(&b'.') => self.literal(token, F32),
            [b'-', ..] => self.literal(token, I32),
            [b'0'..=b'9' | b'+', ..] => self.literal(token, U32),
            _ => Err(self
                .unexpected(token, "an id, a number or a string")
                .note("names have no meaning among raw words")),
        }
    }

    /// Writes the id that `token` names. `operand` is what an error calls its operand.
    #[inline(always)]
    pub(super) fn id(&mut self, token: Token<'t>, operand: &str) -> Result<()> {
        if !token.text.starts_with(b"%") {
            return Err(self.bad_id(token, operand));
        }
        let name = token.without_sigil();
        let Some(word) = self.ids.number(name.in_text(self.text)) else {
            return Err(self.bad_id(token, operand));
        };
        if let Some(map) = &mut self.map
            && let Some(id) = Id::new(word)
        {
            map.names.entry(id).or_insert(name.span());
        }
        self.words.push(word);
        Ok(())
    }

    pub(super) fn number(&self, token: Token<'_>, ty: Number) -> Result<u64> {
        number::parse(token.text, ty).map_err(|error| {
            let location = Location::span(self.text, token.span());
            error.to_diagnostic(&token.excerpt(), ty).at(location)
        })
    }

    fn literal(&mut self, token: Token<'_>, ty: Number) -> Result<()> {
        let bits = number::extend(self.number(token, ty)?, ty);
        self.words.push(bits as u32);
        if ty.bits > 32 {
            self.words.push((bits >> 32) as u32);
        }
        Ok(())
    }

    /// A constant's value or a switch's case. In both, the first operand decides the type.
    fn typed_literal(&mut self, token: Token<'_>) -> Result<()> {
        let is_switch = self.opcode_name == Op::Switch.name();
        let ty = if is_switch {
            self.selector_type()
        } else {
            self.constant_type()
        };
        if let Some(ty) = ty {
            return self.literal(token, ty);
        }
        let needs = if is_switch {
            "its selector to be an integer"
        } else {
            "its type to be an integer or a float"
        };
        let message = format!(
            "this literal has no type: {} needs {needs} that is defined earlier",
            self.opcode_name
        );
        Err(self.error(token.span(), message))
    }

    fn constant_type(&self) -> Option<Number> {
        *self.types.get(self.id_at(1)?)?
    }

    fn selector_type(&self) -> Option<Number> {
        let ty = self.value_types.get(self.id_at(1)?)?;
        let number = *self.types.get(ty.id())?;
        number.filter(|number| !matches!(number.kind, NumberKind::Float(_)))
    }

    fn string(&mut self, token: Token<'_>) -> Result<()> {
        let [b'"', inner @ .., b'"'] = token.text else {
            return Err(self.bad_string(token));
        };
        if string_end(token.text, 0).is_none() || inner.contains(&0) {
            return Err(self.bad_string(token));
        }
        encode_string(&mut self.words, &unescape(inner));
        Ok(())
    }

    /// Writes an enumerant or a mask, and expects its parameters next.
    fn enumerants(&mut self, token: Token<'t>, kind: OperandKind) -> Result<()> {
        let word = match self.enumerant_cache.get(&(kind, token.text)) {
            Some(&word) => word,
            None => self.look_up_enumerants(token, kind)?,
        };
        self.words.push(word);
        let stack_height = self.pending.len();
        for enumerant in kind.enumerants_in(word).flatten() {
            self.pending.extend_from_slice(enumerant.parameters);
        }
        self.pending[stack_height..].reverse();
        Ok(())
    }

    /// The value of one name of `kind`, or for a mask of several with `|` between them.
    fn look_up_enumerants(&mut self, token: Token<'t>, kind: OperandKind) -> Result<u32> {
        let is_mask = kind.category() == Category::BitEnum;
        let mut word = 0;
        let mut start = token.start;
        for text in token.text.split(|&byte| is_mask && byte == b'|') {
            // An empty name, as in `A||B`, is reported with the whole token.
            let part = if text.is_empty() {
                token
            } else {
                Token { text, start }
            };
            let Some(enumerant) = kind.enumerant_named(part.name()) else {
                let wanted = format!("a name of kind {}", kind.name());
                let names = kind.info().enumerants.iter().map(|known| known.name);
                return Err(self.unknown_name(part, &wanted, names));
            };
            word |= enumerant.value;
            start += text.len() + 1;
        }
        self.enumerant_cache.insert((kind, token.text), word);
        Ok(word)
    }

    /// Writes the number of an extended instruction, and expects its operands next.
    fn extended_opcode(&mut self, token: Token<'t>) -> Result<()> {
        const SET_WORD: usize = 3;
        let Some(&set) = self.id_at(SET_WORD).and_then(|id| self.ext_sets.get(id)) else {
            let message = "this instruction's set is no earlier OpExtInstImport";
            return Err(self.error(token.span(), message));
        };
        // The core grammar expects any number of ids next. Only a non-semantic set allows that.
        if !set.is_non_semantic() {
            self.pending.clear();
            self.listed = &[];
        }
        let cached = self.extended_cache.get(&(set, token.text)).copied();
        match cached.or_else(|| set.instruction_named(token.name())) {
            Some(info) => {
                self.extended_cache.insert((set, token.text), info);
                self.words.push(info.opcode);
                self.expect(info.operands);
                Ok(())
            }
            None if set.is_non_semantic() && token.text[0].is_ascii_digit() => {
                self.literal(token, U32)
            }
            None => {
                let names = set.instructions().iter().map(|info| info.name);
                Err(self.unknown_name(token, &format!("an instruction of {}", set.name()), names))
            }
        }
    }

    /// Writes the operation of an `OpSpecConstantOp`, and expects its operands next.
    fn spec_opcode(&mut self, token: Token<'_>) -> Result<()> {
        let is_allowed = |op: &Op| is_spec_constant_op(*op);
        let op = Op::from_name(&format!("Op{}", token.name())).filter(is_allowed);
        let Some(info) = op.and_then(Op::info) else {
            let wanted = "an operation that OpSpecConstantOp can compute";
            let names = Op::all()
                .filter(is_allowed)
                .map(|op| &op.name()["Op".len()..]);
            return Err(self.unknown_name(token, wanted, names));
        };
        self.words.push(info.opcode);
        // The operation's result type and result are the instruction's own.
        self.expect(&info.operands[2..]);
        Ok(())
    }
}

/// `text` without the backslashes that make the byte after them stand for itself.
fn unescape(mut text: &[u8]) -> Cow<'_, [u8]> {
    let mut bytes = Vec::new();
    while let Some(at) = find_quote_or_backslash(text) {
        let is_escape = text[at] == b'\\' && at + 1 < text.len();
        let kept = at + usize::from(is_escape);
        bytes.reserve(text.len());
        bytes.extend_from_slice(&text[..at]);
        bytes.push(text[kept]);
        text = &text[kept + 1..];
    }
    if bytes.is_empty() {
        return Cow::Borrowed(text);
    }
    bytes.extend_from_slice(text);
    Cow::Owned(bytes)
}

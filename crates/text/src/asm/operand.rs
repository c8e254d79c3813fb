//! Turns one token into the words of one operand.

use std::borrow::Cow;

use spirula_binary::{Diagnostic, Id, Location, Number, NumberKind, Result, is_spec_constant_op};
use spirula_spec::{Category, Op, OperandInfo, OperandKind, Quantifier};

use super::Assembler;
use super::lexer::{Token, string_end};
use crate::number::{self, F32, I32, U32};
use crate::quote::find_special;

impl<'t> Assembler<'t> {
    /// Reads the operand that the grammar expects, and makes whatever it brings with it the next to be expected.
    #[inline(never)]
    pub(super) fn operand(&mut self, operand: OperandInfo) -> Result<()> {
        let category = operand.kind.category();
        if category == Category::Composite {
            let halves = match operand.kind {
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
            self.expected.extend(halves.iter().rev().map(half));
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
            [b'!', word @ ..] => self.literal(
                Token {
                    text: word,
                    start: token.start + 1,
                },
                U32,
            ),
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

    #[inline(always)]
    pub(super) fn id(&mut self, token: Token<'t>, operand: &str) -> Result<()> {
        let word = match token.text {
            [b'%', name @ ..] => self.ids.number(&self.text[token.start + 1..], name.len()),
            _ => None,
        };
        let Some(word) = word else {
            return Err(self.bad_id(token, operand));
        };
        if let Some(map) = &mut self.map
            && let Some(id) = Id::new(word)
        {
            map.names
                .entry(id)
                .or_insert(token.start + 1..token.span().end);
        }
        self.words.push(word);
        Ok(())
    }

    #[cold]
    fn bad_id(&self, token: Token<'_>, operand: &str) -> Diagnostic {
        match token.text {
            [b'%', ..] => self
                .unexpected(token, "an id")
                .note("an id is `%` and then ASCII letters, digits and `_`"),
            _ => self.unexpected(token, &format!("an id for `{operand}` of {}", self.name)),
        }
    }

    pub(super) fn number(&self, token: Token<'_>, ty: Number) -> Result<u64> {
        number::parse(token.text, ty).map_err(|problem| {
            problem
                .describe(&token.excerpt(), ty)
                .at(Location::span(self.text, token.span()))
        })
    }

    fn literal(&mut self, token: Token<'_>, ty: Number) -> Result<()> {
        let bits = number::extend(self.number(token, ty)?, ty);
        self.words.push(bits as u32);
        self.words
            .extend((ty.bits > 32).then_some((bits >> 32) as u32));
        Ok(())
    }

    /// A constant's value or a switch's case. In both, the first operand decides the type.
    fn typed_literal(&mut self, token: Token<'_>) -> Result<()> {
        let first = self.id_at(1);
        let number = |ty: Id| *self.types.get(ty)?;
        let (ty, needs) = if self.name == Op::Switch.name() {
            let ty = first.and_then(|selector| number(self.values.get(selector)?.id()));
            (
                ty.filter(|ty| !matches!(ty.kind, NumberKind::Float(_))),
                "its selector to be an integer",
            )
        } else {
            (
                first.and_then(number),
                "its type to be an integer or a float",
            )
        };
        let untyped = || {
            format!(
                "this literal has no type: {} needs {needs} that is defined earlier",
                self.name
            )
        };
        self.literal(
            token,
            ty.ok_or_else(|| self.error(token.span(), untyped()))?,
        )
    }

    fn string(&mut self, token: Token<'_>) -> Result<()> {
        let [b'"', inner @ .., b'"'] = token.text else {
            return Err(self.bad_string(token));
        };
        if string_end(token.text, 0).is_none() || inner.contains(&0) {
            return Err(self.bad_string(token));
        }
        let bytes = unescape(inner);
        let (whole, rest) = bytes.as_chunks();
        self.words
            .extend(whole.iter().map(|&word| u32::from_le_bytes(word)));
        self.words.push(
            rest.iter()
                .rev()
                .fold(0, |word, &byte| word << 8 | u32::from(byte)),
        );
        Ok(())
    }

    #[cold]
    fn bad_string(&self, token: Token<'_>) -> Diagnostic {
        match token.text {
            [b'"', ..] if string_end(token.text, 0).is_none() => {
                self.error(token.span(), "this string has no closing quote".into())
            }
            [b'"', ..] if token.text.contains(&0) => {
                self.error(token.span(), "a string cannot hold a zero byte".into())
            }
            _ => self.unexpected(token, "a string in double quotes"),
        }
    }

    fn enumerants(&mut self, token: Token<'t>, kind: OperandKind) -> Result<()> {
        let known = self.enumerants.get(&(kind, token.text)).copied();
        let word = known.map_or_else(|| self.look_up(token, kind), Ok)?;
        self.words.push(word);
        let pending = self.expected.len();
        for item in kind.enumerants_in(word).flatten() {
            self.expected.extend_from_slice(item.parameters);
        }
        self.expected[pending..].reverse();
        Ok(())
    }

    /// The value of one name of `kind`, or for a mask of several with `|` between them.
    fn look_up(&mut self, token: Token<'t>, kind: OperandKind) -> Result<u32> {
        let mut word = 0;
        let mut start = token.start;
        for text in token
            .text
            .split(|&byte| byte == b'|' && kind.category() == Category::BitEnum)
        {
            let part = if text.is_empty() {
                token
            } else {
                Token { text, start }
            };
            let Some(item) = kind.enumerant_named(part.name()) else {
                let names = kind.info().enumerants.iter().map(|item| item.name);
                return Err(self.unknown_name(
                    part,
                    &format!("a name of kind {}", kind.name()),
                    names,
                ));
            };
            word |= item.value;
            start += text.len() + 1;
        }
        self.enumerants.insert((kind, token.text), word);
        Ok(word)
    }

    fn extended_opcode(&mut self, token: Token<'t>) -> Result<()> {
        let Some(&set) = self.id_at(3).and_then(|id| self.sets.get(id)) else {
            return Err(self.error(
                token.span(),
                "this instruction's set is no earlier OpExtInstImport".into(),
            ));
        };
        // Any number of ids may follow an instruction of a non-semantic set, which is what is expected already.
        if !set.is_non_semantic() {
            self.expected.clear();
            self.listed = &[];
        }
        match self
            .extended
            .get(&(set, token.text))
            .copied()
            .or_else(|| set.instruction_named(token.name()))
        {
            Some(info) => {
                self.extended.insert((set, token.text), info);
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

    fn spec_opcode(&mut self, token: Token<'_>) -> Result<()> {
        let op =
            Op::from_name(&format!("Op{}", token.name())).filter(|&op| is_spec_constant_op(op));
        let Some(info) = op.and_then(Op::info) else {
            let names = Op::all()
                .filter(|&op| is_spec_constant_op(op))
                .map(|op| &op.name()[2..]);
            return Err(self.unknown_name(
                token,
                "an operation that OpSpecConstantOp can compute",
                names,
            ));
        };
        self.words.push(info.opcode);
        self.expect(&info.operands[2..]);
        Ok(())
    }
}

/// `text` without the backslashes that make the byte after them stand for itself.
fn unescape(mut text: &[u8]) -> Cow<'_, [u8]> {
    let mut bytes = Vec::new();
    while let Some(at) = find_special(text) {
        let escapes = usize::from(text[at] == b'\\' && at + 1 < text.len());
        bytes.reserve(text.len());
        bytes.extend_from_slice(&text[..at]);
        bytes.push(text[at + escapes]);
        text = &text[at + escapes + 1..];
    }
    if bytes.is_empty() {
        return Cow::Borrowed(text);
    }
    bytes.extend_from_slice(text);
    Cow::Owned(bytes)
}

//! Reads the terms inside a line: types, values, attributes and metadata.

use std::borrow::Cow;

use half::f16;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirula_binary::{Diagnostic, Location, Result};
use spirula_ir::MAX_TYPE_DEPTH;
use spirula_spec::Op;

use super::{Attributes, Meta, Node, Operand, Value};
use crate::types::{I8, Ty, Type, Types, VOID, is_handle};

pub(super) struct Reader<'t> {
    pub text: &'t str,
    pub at: usize,
    pub types: Types,
    /// The number of each local of the function that is being read.
    pub locals: FxHashMap<Cow<'t, str>, usize>,
    depth: usize,
}

/// Whether each byte may be part of a word.
const IN_WORD: [bool; 256] = {
    let mut table = [false; 256];
    let mut at = 0;
    while at < table.len() {
        table[at] = matches!(at as u8, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'.' | b'$' | b'-' | b'+' | b'\\');
        at += 1;
    }
    table
};

/// Whether a word starts a type.
fn is_type(word: &str) -> bool {
    let has_width = word
        .strip_prefix(['i', 'b'])
        .is_some_and(|bits| bits.parse::<u32>().is_ok());
    has_width || TYPE_KEYWORDS.contains(&word)
}

const TYPE_KEYWORDS: &[&str] = &[
    "ptr",
    "void",
    "half",
    "float",
    "double",
    "target",
    "label",
    "metadata",
    "token",
    "bfloat",
    "fp128",
    "x86_fp80",
    "ppc_fp128",
    "x86_mmx",
    "x86_amx",
];

/// Whether a word starts a constant expression.
fn is_expression(word: &str) -> bool {
    matches!(
        word,
        "getelementptr"
            | "addrspacecast"
            | "bitcast"
            | "ptrtoint"
            | "ptrtoaddr"
            | "inttoptr"
            | "trunc"
            | "zext"
            | "sext"
            | "add"
            | "sub"
            | "mul"
            | "shl"
            | "lshr"
            | "ashr"
            | "and"
            | "or"
            | "xor"
            | "icmp"
            | "fcmp"
            | "select"
            | "extractelement"
            | "insertelement"
            | "shufflevector"
            | "fptrunc"
            | "fpext"
            | "fptoui"
            | "fptosi"
            | "uitofp"
            | "sitofp"
            | "fneg"
    )
}

/// Whether a word starts a value.
fn is_value(word: &str) -> bool {
    word.starts_with(|first: char| first.is_ascii_digit() || first == '-' || first == '+')
        || word.starts_with("f0x")
        || matches!(
            word,
            "true"
                | "false"
                | "null"
                | "undef"
                | "poison"
                | "zeroinitializer"
                | "none"
                | "splat"
                | "c"
                | "blockaddress"
                | "dso_local_equivalent"
                | "no_cfi"
                | "asm"
                | "ptrauth"
        )
        || is_expression(word)
}

/// The bits of a float of this width, in any of the spellings that LLVM has had.
fn float_bits(word: &str, payload: &str, width: u32) -> Option<u64> {
    let hex = |digits| u64::from_str_radix(digits, 16).ok();
    let fraction = match width {
        16 => 10,
        32 => 23,
        _ => 52,
    };
    let infinity = |negative: bool| {
        let sign = u64::from(negative) << (width - 1);
        let magnitude_mask = u64::MAX >> (65 - width);
        let exponent_mask = magnitude_mask >> fraction << fraction;
        sign | exponent_mask
    };
    let special = infinity(word.starts_with('-'));
    let quiet = 1 << (fraction - 1);
    if let Some(digits) = word.strip_prefix("0xH").or(word.strip_prefix("f0x")) {
        return hex(digits);
    }
    let wide = match (word.strip_prefix("0x"), word.trim_start_matches(['+', '-'])) {
        (Some(digits), _) => f64::from_bits(hex(digits)?),
        (_, "inf") => return Some(special),
        (_, "qnan") => return Some(special | quiet),
        (_, "nan") => return Some(special | quiet | hex(payload.trim_start_matches("0x"))?),
        (_, "snan") => return Some(special | hex(payload.trim_start_matches("0x"))?),
        _ if width == 32 => return word.parse().ok().map(|narrow: f32| narrow.to_bits().into()),
        _ => word.parse().ok()?,
    };
    Some(match width {
        64 => wide.to_bits(),
        // A conversion would make a signalling NaN quiet.
        _ if wide.is_nan() => {
            infinity(wide.is_sign_negative()) | (wide.to_bits() << 12 >> 12) >> (52 - fraction)
        }
        32 => (wide as f32).to_bits().into(),
        _ => f16::from_f64(wide).to_bits().into(),
    })
}

impl<'t> Reader<'t> {
    pub fn new(text: &'t str) -> Self {
        Self {
            text,
            at: 0,
            types: Types::new(),
            locals: FxHashMap::default(),
            depth: 0,
        }
    }

    /// The whole of the line that is being read.
    pub fn line(&self) -> &'t str {
        self.line_from(self.text[..self.at].rfind('\n').map_or(0, |at| at + 1))
    }

    pub fn line_from(&self, start: usize) -> &'t str {
        self.text[start..].lines().next().unwrap_or_default().trim()
    }

    pub fn refusal(&self, what: &str) -> Diagnostic {
        let mut location = Location::default();
        location.instruction = Some(self.line().chars().take(200).collect());
        Diagnostic::unsupported(format!("{what} cannot be translated")).at(location)
    }

    fn unexpected(&mut self) -> Diagnostic {
        self.peek();
        let rest: String = self.text[self.at..]
            .chars()
            .take_while(|letter| !letter.is_whitespace())
            .take(40)
            .collect();
        self.refusal(&format!("`{rest}`"))
    }

    pub fn skip_line(&mut self) {
        self.at = self.text[self.at..]
            .find('\n')
            .map_or(self.text.len(), |at| self.at + at);
    }

    /// The next byte after spaces and any comment. The text's end counts as a line's.
    #[inline]
    pub fn peek(&mut self) -> u8 {
        match self.text.as_bytes().get(self.at) {
            Some(b' ' | b';' | b'/') | None => self.skip_blanks(),
            Some(&next) => next,
        }
    }

    fn skip_blanks(&mut self) -> u8 {
        loop {
            match self.text.as_bytes().get(self.at) {
                Some(b' ') => self.at += 1,
                Some(b';') => self.skip_line(),
                Some(b'/') if self.text[self.at..].starts_with("/*") => {
                    self.at = self.text[self.at..]
                        .find("*/")
                        .map_or(self.text.len(), |end| self.at + end + 2);
                }
                next => return next.copied().unwrap_or(b'\n'),
            }
        }
    }

    /// Goes on to the next line that holds anything, and says whether there is one.
    pub fn next_line(&mut self) -> bool {
        while self.peek() == b'\n' && self.at < self.text.len() {
            self.at += 1;
        }
        self.at < self.text.len()
    }

    #[inline]
    pub fn eat(&mut self, token: &str) -> bool {
        let is_there = match (self.peek(), token.as_bytes()) {
            (next, &[only]) => next == only,
            (next, token) => {
                token.first() == Some(&next) && self.text.as_bytes()[self.at..].starts_with(token)
            }
        };
        self.at += if is_there { token.len() } else { 0 };
        is_there
    }

    #[inline]
    pub fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) {
            Ok(())
        } else {
            Err(self.unexpected())
        }
    }

    /// The keyword, number, name or string that comes next, if any.
    pub fn peek_word(&mut self) -> &'t str {
        let is_quoted = self.peek() == b'"';
        let rest = &self.text[self.at..];
        let is_part = |byte: &u8| IN_WORD[usize::from(*byte)];
        let length = if is_quoted {
            rest[1..].find('"').map_or(1, |end| end + 2)
        } else {
            rest.bytes().take_while(is_part).count()
        };
        &rest[..length]
    }

    pub fn word(&mut self) -> &'t str {
        let word = self.peek_word();
        self.at += word.len();
        word
    }

    fn number<T: std::str::FromStr>(&mut self) -> Result<T> {
        self.word().parse().map_err(|_| self.unexpected())
    }

    /// What stands between brackets that open right here, if any do.
    pub fn bracketed(&mut self, open: u8, close: u8) -> &'t str {
        let start = self.at;
        let mut depth = 0;
        let mut is_quoted = false;
        for (at, byte) in self.text[start..].bytes().enumerate() {
            is_quoted ^= byte == b'"';
            depth += if is_quoted {
                0
            } else {
                i32::from(byte == open) - i32::from(byte == close)
            };
            if depth <= 0 {
                self.at += if at == 0 { 0 } else { at + 1 };
                return self.text.get(start + 1..start + at).unwrap_or_default();
            }
        }
        ""
    }

    /// Items with commas between them, and then `close`.
    pub fn list<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        if self.depth == MAX_TYPE_DEPTH {
            return Err(self.refusal(&format!(
                "nesting over the limit of {MAX_TYPE_DEPTH} levels"
            )));
        }
        self.depth += 1;
        // Most lists are short, and are then allocated once and at their size.
        let mut items = SmallVec::<[T; 8]>::new();
        while !self.eat(close) {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        self.depth -= 1;
        let mut list = Vec::with_capacity(items.len());
        list.extend(items);
        Ok(list)
    }

    pub fn local(&mut self, name: impl Into<Cow<'t, str>>) -> usize {
        let next = self.locals.len();
        *self.locals.entry(name.into()).or_insert(next)
    }

    pub fn at_type(&mut self) -> bool {
        match self.peek() {
            b'%' | b'[' | b'<' | b'{' => true,
            first => first.is_ascii_lowercase() && is_type(self.peek_word()),
        }
    }

    pub fn ty(&mut self) -> Result<Ty> {
        let ty = if self.eat("%") {
            Type::Named(self.word().into())
        } else if self.eat("<{") {
            Type::Struct(self.list("}>", Self::ty)?.into(), true)
        } else if self.eat("{") {
            Type::Struct(self.list("}", Self::ty)?.into(), false)
        } else if self.eat("[") {
            let (count, part) = self.sequence("]")?;
            Type::Array(part, count)
        } else if self.eat("<vscale") {
            return Err(self.refusal("a scalable vector"));
        } else if self.eat("<") {
            let (count, part) = self.sequence(">")?;
            Type::Vector(part, count as u32)
        } else {
            match self.word() {
                "void" => Type::Void,
                "half" => Type::Float(16),
                "float" => Type::Float(32),
                "double" => Type::Float(64),
                "ptr" if self.eat("addrspace(") => {
                    let space = self.number()?;
                    self.expect(")")?;
                    Type::Pointer(space, I8)
                }
                "ptr" => Type::Pointer(0, I8),
                "target" => self.target_type()?,
                "" => return Err(self.unexpected()),
                word => word
                    .strip_prefix('i')
                    .and_then(|width| width.parse().ok())
                    .map_or_else(|| Type::Other(word.into()), Type::Int),
            }
        };
        Ok(self.types.intern(ty))
    }

    /// The `4 x float` of an array or a vector, and then `close`.
    fn sequence(&mut self, close: &str) -> Result<(u64, Ty)> {
        // Reading it as a list of one item bounds the nesting.
        let items = self.list(close, |reader| {
            let count = reader.number()?;
            reader.expect("x")?;
            Ok((count, reader.ty()?))
        })?;
        items.first().copied().ok_or_else(|| self.unexpected())
    }

    /// What follows the keyword of a target extension type, such as `target("spirv.Sampler")`.
    fn target_type(&mut self) -> Result<Type> {
        let start = self.at;
        let mut name = "";
        let mut texel = VOID;
        let mut literals = Vec::new();
        self.expect("(")?;
        self.list(")", |reader| {
            match reader.peek() {
                b'"' => name = reader.word().trim_matches('"'),
                b'0'..=b'9' => literals.push(reader.number()?),
                _ => texel = reader.ty()?,
            }
            Ok(())
        })?;
        let op = name
            .strip_prefix("spirv.")
            .and_then(|name| Op::from_name(&format!("OpType{name}")));
        Ok(match op.filter(|&op| is_handle(op)) {
            Some(op) => Type::Handle(op, texel, literals.into()),
            None => Type::Other(format!("target{}", &self.text[start..self.at]).into()),
        })
    }

    /// A type, any attributes, and a value.
    pub fn operand(&mut self) -> Result<Operand<'t>> {
        if self.eat("metadata ") {
            return Ok(Value::Meta(self.meta()?.into()).of(VOID));
        }
        let ty = self.ty()?;
        let mut attributes = Attributes::default();
        while !self.peek_word().is_empty() && !is_value(self.peek_word()) {
            self.attribute(&mut attributes)?;
        }
        Ok(Operand {
            align: attributes.number("align").unwrap_or(0),
            ..self.value(ty)?
        })
    }

    pub fn value(&mut self, ty: Ty) -> Result<Operand<'t>> {
        let value = if self.eat("%") {
            let name = self.word();
            Value::Local(self.local(name))
        } else if self.eat("@") {
            Value::Global(self.word())
        } else if let Some((_, close)) = [("<{", "}>"), ("{", "}"), ("[", "]"), ("<", ">")]
            .into_iter()
            .find(|(open, _)| self.eat(open))
        {
            Value::Parts(self.list(close, Self::operand)?)
        } else {
            match self.word() {
                "true" => Value::Bits(1),
                "false" => Value::Bits(0),
                "null" | "zeroinitializer" => Value::Null,
                "undef" | "poison" => Value::Undefined,
                "c" => Value::Bytes(self.word()),
                "splat" => {
                    self.expect("(")?;
                    self.list(")", Self::operand)?
                        .pop()
                        .ok_or_else(|| self.unexpected())?
                        .value
                }
                word if is_expression(word) => Value::Expression(self.expression(word)?.into()),
                word @ ("blockaddress" | "none") => {
                    self.bracketed(b'(', b')');
                    Value::Other(word)
                }
                word => self
                    .literal(word, ty)
                    .ok_or_else(|| self.refusal(&format!("`{word}`")))?,
            }
        };
        Ok(value.of(ty))
    }

    fn literal(&mut self, word: &'t str, ty: Ty) -> Option<Value<'t>> {
        Some(match self.types.get(ty) {
            Type::Float(width) => Value::Bits(float_bits(word, self.bracketed(b'(', b')'), width)?),
            Type::Int(width @ 1..=64) => {
                Value::Bits(word.parse::<i128>().ok()? as u64 & u64::MAX >> (64 - width))
            }
            Type::Int(_) | Type::Other(_) => Value::Other(word),
            _ => return None,
        })
    }

    fn attribute(&mut self, into: &mut Attributes<'t>) -> Result<()> {
        let name = self.word();
        let argument = match name {
            "byval" | "sret" => {
                self.expect("(")?;
                into.pointee = self.list(")", Self::ty)?.pop();
                ""
            }
            "align" | "cc" => self.word(),
            _ if self.text[self.at..].starts_with("=\"") => {
                self.eat("=");
                self.word()
            }
            _ => self.bracketed(b'(', b')'),
        };
        into.words.reserve_exact(1);
        into.words.push((name, argument));
        Ok(())
    }

    /// Keywords, references to groups of them, and attached metadata, up to a type or any
    /// punctuation.
    pub fn attributes(&mut self, into: &mut Attributes<'t>) -> Result<()> {
        loop {
            if self.eat("#") {
                into.words.push(("#", self.word()));
            } else if self.eat("!") {
                into.attached.reserve_exact(1);
                into.attached.push((self.word(), self.meta()?));
            } else if self.peek_word().is_empty() || self.at_type() {
                return Ok(());
            } else {
                self.attribute(into)?;
            }
        }
    }

    pub fn meta(&mut self) -> Result<Meta<'t>> {
        self.eat("distinct ");
        if self.eat("!{") {
            return Ok(Meta::Node(Node {
                kind: "",
                fields: self.list("}", |reader| Ok(("", reader.meta()?)))?,
            }));
        } else if self.eat("{") {
            // Only a `GenericDINode` has a bare list, and otherwise only a struct's value starts
            // with a brace.
            self.at -= 1;
            if self.text[self.at..].starts_with("{ ") {
                return self.operand().map(Meta::Value);
            }
            return Ok(Meta::Word(self.bracketed(b'{', b'}')));
        } else if self.eat("!") {
            let word = self.word();
            return Ok(match word.parse() {
                Ok(number) => Meta::Numbered(number),
                Err(_) if self.eat("(") => Meta::Node(Node {
                    kind: word,
                    fields: self.list(")", Self::field)?,
                }),
                Err(_) => Meta::Word(word),
            });
        } else if self.at_type() {
            return self.operand().map(Meta::Value);
        }
        let start = self.at;
        let first = self.word();
        while self.text[self.at..].starts_with(" |") {
            self.eat("|");
            self.word();
        }
        Ok(if first == "null" {
            Meta::Null
        } else {
            Meta::Word(&self.text[start..self.at])
        })
    }

    fn field(&mut self) -> Result<(&'t str, Meta<'t>)> {
        let start = self.at;
        let name = self.word();
        if self.eat(":") {
            return Ok((name, self.meta()?));
        }
        self.at = start;
        Ok(("", self.meta()?))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_spelling_of_a_float_gives_its_bits() {
        for (word, payload, width, bits) in [
            ("1.000000e+00", "", 32, 0x3f80_0000),
            ("-0.000000e+00", "", 64, 1 << 63),
            ("1.500000e+00", "", 16, 0x3e00),
            ("0x3FB99999A0000000", "", 32, 0x3dcc_cccd),
            ("0x7FF0000020000000", "", 32, 0x7f80_0001),
            ("0xH7C01", "", 16, 0x7c01),
            ("f0x3DCCCCCD", "", 32, 0x3dcc_cccd),
            ("-inf", "", 16, 0xfc00),
            ("+qnan", "", 64, 0x7ff8 << 48),
            ("-nan", "0x5", 32, 0xffc0_0005),
            ("+snan", "0x1", 32, 0x7f80_0001),
        ] {
            assert_eq!(
                super::float_bits(word, payload, width),
                Some(bits),
                "{word}"
            );
        }
    }
}

//! The syntax tree of LLVM IR, as LLVM itself prints it in any version from 15.
//!
//! libLLVM has read, upgraded and verified the text before it gets here. So the reader knows only
//! the printer's layout, with one instruction on a line, and keeps keywords as text without asking
//! what they mean. The tree borrows its names from the text.

mod read;
mod terms;

use std::borrow::Cow;

use rustc_hash::FxHashMap;

pub(super) use self::read::read;
use super::types::{Ty, Types};

pub(super) struct Module<'t> {
    pub types: Types,
    pub triple: &'t str,
    pub layout: &'t str,
    pub globals: Vec<Global<'t>>,
    pub functions: Vec<Function<'t>>,
    /// An alias has its target as its initialiser, and shares its target's entry in `symbols`.
    pub aliases: Vec<Global<'t>>,
    pub symbols: FxHashMap<&'t str, Symbol>,
    /// The numbered metadata, which LLVM prints in order.
    pub nodes: Vec<Meta<'t>>,
    pub named: FxHashMap<&'t str, Meta<'t>>,
}

#[derive(Clone, Copy)]
pub(super) enum Symbol {
    Global(usize),
    Function(usize),
}

pub(super) struct Global<'t> {
    pub name: &'t str,
    pub ty: Ty,
    pub initialiser: Option<Operand<'t>>,
    pub attributes: Attributes<'t>,
    pub text: &'t str,
}

pub(super) struct Function<'t> {
    pub name: &'t str,
    pub result: Ty,
    /// The linkage, the calling convention, and the attributes of the result.
    pub leading: Attributes<'t>,
    pub attributes: Attributes<'t>,
    /// The parameters are also the first locals.
    pub parameters: Vec<Parameter<'t>>,
    pub is_variadic: bool,
    pub blocks: Vec<Block<'t>>,
    /// The name of each value and label.
    pub locals: Vec<Cow<'t, str>>,
    pub text: &'t str,
}

pub(super) struct Parameter<'t> {
    pub ty: Ty,
    pub attributes: Attributes<'t>,
}

pub(super) struct Block<'t> {
    /// The local that names the block.
    pub label: usize,
    pub insts: Vec<Inst<'t>>,
}

/// An instruction or a constant expression. A debug record reads as a call of its intrinsic.
pub(super) struct Inst<'t> {
    pub result: Option<usize>,
    pub opcode: &'t str,
    /// The type that stands alone: what is loaded, allocated, indexed, cast to or returned by a
    /// call.
    pub ty: Ty,
    /// The function that is called, if it is one by name.
    pub callee: &'t str,
    pub operands: Vec<Operand<'t>>,
    pub attributes: Attributes<'t>,
    pub text: &'t str,
}

pub(super) struct Operand<'t> {
    pub ty: Ty,
    pub value: Value<'t>,
    /// The alignment that a call states for it, or 0.
    pub align: u32,
}

impl<'t> Value<'t> {
    fn of(self, ty: Ty) -> Operand<'t> {
        Operand {
            ty,
            value: self,
            align: 0,
        }
    }
}

pub(super) enum Value<'t> {
    Local(usize),
    Global(&'t str),
    /// An integer or a float, or that for each component of a vector.
    Bits(u64),
    Null,
    Undefined,
    Parts(Vec<Operand<'t>>),
    /// A string, with its escapes.
    Bytes(&'t str),
    Expression(Box<Inst<'t>>),
    Meta(Box<Meta<'t>>),
    /// What SPIR-V has no word for, such as `blockaddress`.
    Other(&'t str),
}

/// Keywords, such as `nsw`, `align 4` or `byval(i32)`, and attached metadata.
#[derive(Default)]
pub(super) struct Attributes<'t> {
    /// Each keyword with its argument: what follows it in parentheses, or its number.
    pub words: Vec<(&'t str, &'t str)>,
    /// The type of `byval` or `sret`.
    pub pointee: Option<Ty>,
    pub attached: Vec<(&'t str, Meta<'t>)>,
}

pub(super) enum Meta<'t> {
    Null,
    Numbered(u32),
    /// A number, a keyword or flags; or a string, in its quotes.
    Word(&'t str),
    Value(Operand<'t>),
    Node(Node<'t>),
}

/// A metadata node such as `DILocation`. A tuple is a node whose kind and field names are empty.
pub(super) struct Node<'t> {
    pub kind: &'t str,
    pub fields: Vec<(&'t str, Meta<'t>)>,
}

impl<'t> Attributes<'t> {
    #[inline]
    pub fn get(&self, name: &str) -> Option<&'t str> {
        self.words
            .iter()
            .find_map(|&(keyword, argument)| (keyword == name).then_some(argument))
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    pub fn number(&self, name: &str) -> Option<u32> {
        self.get(name)?.parse().ok()
    }

    pub fn names(&self) -> impl Iterator<Item = &'t str> {
        self.words.iter().map(|&(keyword, _)| keyword)
    }

    #[inline]
    pub fn meta(&self, name: &str) -> Option<&Meta<'t>> {
        self.attached
            .iter()
            .find_map(|(kind, meta)| (*kind == name).then_some(meta))
    }
}

impl<'t> Function<'t> {
    /// The instructions of all blocks, in order.
    pub fn insts(&self) -> impl Iterator<Item = &Inst<'t>> {
        self.blocks.iter().flat_map(|block| &block.insts)
    }

    /// Whether it has a body.
    pub fn is_defined(&self) -> bool {
        !self.blocks.is_empty()
    }

    pub fn is_kernel(&self) -> bool {
        self.leading.has("spir_kernel") && self.is_defined()
    }
}

impl<'t> Operand<'t> {
    pub fn bits(&self) -> Option<u64> {
        match self.value {
            Value::Bits(bits) => Some(bits),
            Value::Null => Some(0),
            _ => None,
        }
    }

    /// The parts of a constant composite; nothing for any other operand.
    pub fn parts(&self) -> &[Self] {
        match &self.value {
            Value::Parts(parts) => parts,
            _ => &[],
        }
    }

    /// The metadata that a call passes as this argument, or else `Meta::Null`.
    pub fn meta(&self) -> &Meta<'t> {
        match &self.value {
            Value::Meta(meta) => meta,
            _ => &Meta::Null,
        }
    }

    /// What it is a cast of, to another pointer or address space.
    pub fn uncast(&self) -> &Self {
        match &self.value {
            Value::Expression(cast) if matches!(cast.opcode, "addrspacecast" | "bitcast") => {
                cast.operands.first().map_or(self, Self::uncast)
            }
            _ => self,
        }
    }
}

impl<'t> Meta<'t> {
    pub fn word(&self) -> &'t str {
        if let Self::Word(word) = self {
            word
        } else {
            ""
        }
    }

    pub fn number(&self) -> Option<u64> {
        match self {
            Self::Value(value) => value.bits(),
            _ => self
                .word()
                .parse()
                .ok()
                .or_else(|| Some(self.word().parse::<i128>().ok()? as u64)),
        }
    }

    pub fn text(&self) -> Cow<'t, str> {
        unquote(self.word())
    }
}

impl<'t> Node<'t> {
    #[inline]
    pub fn get(&self, name: &str) -> &Meta<'t> {
        self.fields
            .iter()
            .find(|(field, _)| *field == name)
            .map_or(&Meta::Null, |(_, value)| value)
    }

    /// A field's number; LLVM leaves out those that are 0.
    pub fn number(&self, name: &str) -> u64 {
        self.get(name).number().unwrap_or(0)
    }
}

impl<'t> Module<'t> {
    pub fn node<'m>(&'m self, meta: &'m Meta<'t>) -> Option<&'m Node<'t>> {
        let meta = if let Meta::Numbered(number) = meta {
            self.nodes.get(*number as usize)?
        } else {
            meta
        };
        if let Meta::Node(node) = meta {
            Some(node)
        } else {
            None
        }
    }

    /// What a tuple holds; nothing if there is none.
    pub fn items<'m>(&'m self, tuple: Option<&'m Meta<'t>>) -> impl Iterator<Item = &'m Meta<'t>> {
        tuple
            .and_then(|meta| self.node(meta))
            .into_iter()
            .flat_map(|node| &node.fields)
            .map(|(_, item)| item)
    }

    pub fn function_named(&self, name: &str) -> Option<usize> {
        if let Symbol::Function(index) = *self.symbols.get(name)? {
            Some(index)
        } else {
            None
        }
    }

    /// The variable that an operand is, or is a cast of.
    pub fn global_of(&self, operand: &Operand<'t>) -> Option<usize> {
        let Value::Global(name) = operand.uncast().value else {
            return None;
        };
        if let Symbol::Global(index) = *self.symbols.get(name)? {
            Some(index)
        } else {
            None
        }
    }

    /// The function that an operand is, or is a cast of.
    pub fn function_of(&self, operand: &Operand<'t>) -> Option<usize> {
        if let Value::Global(name) = operand.uncast().value {
            self.function_named(name)
        } else {
            None
        }
    }
}

/// The bytes of a name or a string, without its quotes and escapes.
pub(super) fn unescape(text: &str) -> Vec<u8> {
    let mut rest = text.trim_matches('"');
    let mut bytes = Vec::new();
    while let Some((plain, escape)) = rest.split_once('\\') {
        let byte = escape
            .get(..2)
            .and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.extend(plain.bytes().chain([byte.unwrap_or(b'\\')]));
        rest = escape
            .get(if byte.is_some() { 2 } else { 1 }..)
            .unwrap_or_default();
    }
    bytes.extend(rest.bytes());
    bytes
}

/// A name or a string as text. A string of SPIR-V ends at its first zero, and so does this.
pub(super) fn unquote(text: &str) -> Cow<'_, str> {
    if !text.contains('\\') {
        return text.trim_matches('"').into();
    }
    let mut bytes = unescape(text);
    if let Some(end) = bytes.iter().position(|&byte| byte == 0) {
        bytes.truncate(end);
    }
    String::from_utf8_lossy(&bytes).into_owned().into()
}

/// Any bytes as a string of LLVM's, in quotes.
pub(super) fn quote(text: impl AsRef<[u8]>) -> String {
    let mut quoted = String::from('"');
    for &byte in text.as_ref() {
        match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => quoted.push(byte.into()),
            _ => quoted += &format!("\\{byte:02X}"),
        }
    }
    quoted + "\""
}

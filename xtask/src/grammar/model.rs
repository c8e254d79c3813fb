//! The parts of a Khronos grammar file that the generators read.

use serde::{Deserialize, Deserializer};

/// The core grammar, or that of one extended set.
#[derive(Deserialize)]
pub struct Grammar {
    /// The extended set, or `None` for the core.
    #[serde(skip)]
    pub set: Option<ExtSet>,
    #[serde(default)]
    pub instruction_printing_class: Vec<PrintingClass>,
    pub instructions: Vec<Instruction>,
    #[serde(default)]
    pub operand_kinds: Vec<OperandKind>,
}

/// The names of an extended instruction set.
#[derive(Clone, Copy)]
pub struct ExtSet {
    /// Its name in Rust.
    pub name: &'static str,
    /// Its grammar is in `extinst.FILE.grammar.json`.
    pub file: &'static str,
    /// The name that imports it. If that ends in a version number, this ends at the dot before.
    pub import: &'static str,
}

#[derive(Deserialize)]
pub struct PrintingClass {
    pub tag: String,
}

#[derive(Deserialize)]
pub struct Instruction {
    pub opname: String,
    #[serde(default)]
    pub aliases: Vec<String>,
    pub opcode: u32,
    /// The instructions of extended sets have no class.
    pub class: Option<String>,
    #[serde(default)]
    pub operands: Vec<Operand>,
    #[serde(flatten)]
    pub availability: Availability,
}

#[derive(Deserialize)]
pub struct Operand {
    pub kind: String,
    pub name: Option<String>,
    #[serde(default)]
    pub quantifier: Quantifier,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
pub enum Quantifier {
    #[default]
    #[serde(rename = "")]
    One,
    #[serde(rename = "?")]
    Optional,
    #[serde(rename = "*")]
    Any,
}

#[derive(Deserialize)]
pub struct OperandKind {
    #[serde(rename = "kind")]
    pub name: String,
    pub category: Category,
    /// The two halves of a pair.
    #[serde(default)]
    pub bases: Vec<String>,
    #[serde(default)]
    pub enumerants: Vec<Enumerant>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub enum Category {
    Id,
    Literal,
    ValueEnum,
    BitEnum,
    Composite,
}

#[derive(Deserialize)]
pub struct Enumerant {
    #[serde(rename = "enumerant")]
    pub name: String,
    #[serde(default)]
    pub aliases: Vec<String>,
    #[serde(deserialize_with = "enumerant_value")]
    pub value: u32,
    #[serde(default)]
    pub parameters: Vec<Operand>,
    #[serde(flatten)]
    pub availability: Availability,
}

/// What a module needs in order to use an instruction or an enumerant.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Availability {
    #[serde(default)]
    pub capabilities: Vec<String>,
    /// Some extended sets name a single capability under this key instead.
    pub capability: Option<String>,
    #[serde(default)]
    pub extensions: Vec<String>,
    /// The first version that has it, such as `1.3`, or the word `None` if only extensions do.
    pub version: Option<String>,
    pub last_version: Option<String>,
}

/// The grammar writes a value as a number, or as a decimal or hexadecimal string.
fn enumerant_value<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Value {
        Number(u32),
        Text(String),
    }
    let parsed = match Value::deserialize(deserializer)? {
        Value::Number(number) => Ok(number),
        Value::Text(text) => match text.strip_prefix("0x") {
            Some(digits) => u32::from_str_radix(digits, 16),
            None => text.parse(),
        },
    };
    parsed.map_err(serde::de::Error::custom)
}

impl Grammar {
    /// Reads a grammar file, and sorts its instructions by opcode.
    pub fn parse(json: &str, set: Option<ExtSet>) -> serde_json::Result<Self> {
        let mut grammar: Self = serde_json::from_str(json)?;
        grammar.set = set;
        grammar
            .instructions
            .sort_by_key(|instruction| instruction.opcode);
        Ok(grammar)
    }

    fn operand_kind(&self, name: &str) -> Option<&OperandKind> {
        self.operand_kinds.iter().find(|kind| kind.name == name)
    }

    /// The Rust name of an operand kind. Sets reuse each other's names with other values, so a
    /// set's own kinds start with the set's name.
    pub fn rust_name_of_kind(&self, kind: &str) -> String {
        match self.set {
            Some(set) if self.operand_kind(kind).is_some() => {
                let short = kind
                    .trim_start_matches("DebugInfo")
                    .trim_start_matches("Debug");
                format!("{}{short}", set.name)
            }
            _ => kind.to_owned(),
        }
    }

    /// Whether some value of an operand kind brings operands of its own.
    pub fn has_parameters(&self, kind: &str) -> bool {
        self.operand_kind(kind).is_some_and(|kind| {
            kind.enumerants
                .iter()
                .any(|enumerant| !enumerant.parameters.is_empty())
        })
    }
}

impl Instruction {
    /// The name without the `Op` that a core instruction's starts with.
    pub fn short_name(&self) -> &str {
        self.opname.strip_prefix("Op").unwrap_or(&self.opname)
    }

    pub fn has_operand(&self, kind: &str) -> bool {
        self.operands.iter().any(|operand| operand.kind == kind)
    }
}

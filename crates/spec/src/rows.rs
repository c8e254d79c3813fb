//! The rows of the generated tables, and the public descriptions that are made from them.
//!
//! A row holds no pointers, since the loader would have to rewrite each of them whenever the program starts. That is a
//! large part of a short run. A row's description is made when it is first asked for, and kept.

use std::ops::Range;
use std::sync::OnceLock;

use crate::generated::{
    CAPABILITIES, CORE, ENUMERANTS, INSTRUCTIONS, KINDS, NAMES, OPERANDS, SETS, TEXT,
};
use crate::{
    Availability, Category, Class, EnumerantInfo, InstructionInfo, KindInfo, Op, OperandInfo,
    OperandKind, Quantifier, Version,
};

/// A stretch of a table, or of the text that holds every name.
#[derive(Clone, Copy)]
pub struct Span {
    start: u32,
    end: u32,
}

impl Span {
    #[inline]
    pub const fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    #[inline]
    pub fn text(self) -> &'static str {
        &TEXT[self.range()]
    }

    /// The names in this stretch of `NAMES`.
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        NAMES[self.range()].iter().map(|name| name.text())
    }

    fn operands(self) -> &'static [OperandInfo] {
        let describe = |&OperandRow(kind, quantifier, name)| OperandInfo {
            kind,
            quantifier,
            name: name.text(),
        };
        Vec::from_iter(OPERANDS[self.range()].iter().map(describe)).leak()
    }
}

pub struct OperandRow(OperandKind, Quantifier, Span);

/// Capabilities, extensions, and the first and last versions.
pub struct Needs(Span, Span, Option<Version>, Option<Version>);

pub struct InstructionRow {
    pub name: Span,
    pub opcode: u32,
    class: Class,
    has_result_type: bool,
    has_result: bool,
    operands: Span,
    needs: Needs,
}

pub struct EnumerantRow {
    pub name: Span,
    pub aliases: Span,
    pub value: u32,
    parameters: Span,
    needs: Needs,
}

pub struct KindRow {
    pub name: Span,
    pub category: Category,
    bases: Option<[OperandKind; 2]>,
    pub enumerants: Span,
}

impl Needs {
    fn describe(&self) -> Availability {
        let capabilities = &CAPABILITIES[self.0.range()];
        let extensions = Vec::from_iter(self.1.names()).leak();
        Availability {
            capabilities,
            extensions,
            version: self.2,
            last_version: self.3,
        }
    }
}

impl InstructionRow {
    fn describe(&self) -> InstructionInfo {
        let Self {
            opcode,
            class,
            has_result_type,
            has_result,
            ..
        } = *self;
        let name = self.name.text();
        let operands = self.operands.operands();
        let availability = self.needs.describe();
        InstructionInfo {
            name,
            opcode,
            class,
            operands,
            availability,
            has_result_type,
            has_result,
        }
    }
}

impl EnumerantRow {
    fn describe(&self) -> EnumerantInfo {
        let name = self.name.text();
        let aliases = Vec::from_iter(self.aliases.names()).leak();
        let parameters = self.parameters.operands();
        let availability = self.needs.describe();
        EnumerantInfo {
            name,
            aliases,
            value: self.value,
            parameters,
            availability,
        }
    }
}

/// A description for each row of a table. They are boxed so that the slots take few pages.
type Descriptions<T, const ROWS: usize> = [OnceLock<Box<T>>; ROWS];

/// The description of a row of `INSTRUCTIONS`.
#[inline]
pub fn instruction(row: usize) -> &'static InstructionInfo {
    static MADE: Descriptions<InstructionInfo, { INSTRUCTIONS.len() }> =
        [const { OnceLock::new() }; _];
    MADE[row].get_or_init(|| INSTRUCTIONS[row].describe().into())
}

/// The description of a row of `ENUMERANTS`.
#[inline]
pub fn enumerant(row: usize) -> &'static EnumerantInfo {
    static MADE: Descriptions<EnumerantInfo, { ENUMERANTS.len() }> = [const { OnceLock::new() }; _];
    MADE[row].get_or_init(|| ENUMERANTS[row].describe().into())
}

/// The description of a row of `KINDS`, with those of all its enumerants.
#[inline]
pub fn operand_kind(row: usize) -> &'static KindInfo {
    static MADE: Descriptions<KindInfo, { KINDS.len() }> = [const { OnceLock::new() }; _];
    MADE[row].get_or_init(|| {
        let KindRow {
            name,
            category,
            bases,
            enumerants,
        } = &KINDS[row];
        let enumerants = Vec::from_iter(
            ENUMERANTS[enumerants.range()]
                .iter()
                .map(EnumerantRow::describe),
        )
        .leak();
        let bases = bases.as_ref().map_or(&[][..], |bases| bases);
        Box::new(KindInfo {
            name: name.text(),
            category: *category,
            bases,
            enumerants,
        })
    })
}

/// The descriptions of all the instructions of a row of `SETS`.
pub fn set(row: usize) -> &'static [InstructionInfo] {
    static MADE: Descriptions<[InstructionInfo], { SETS.len() }> = [const { OnceLock::new() }; _];
    MADE[row].get_or_init(|| {
        INSTRUCTIONS[SETS[row].2.range()]
            .iter()
            .map(InstructionRow::describe)
            .collect()
    })
}

/// The row with the key `wanted` in an ascending stretch of `table`. Most keys are their own index in it.
#[inline]
pub fn find<R>(table: &[R], within: Span, wanted: u32, key: impl Fn(&R) -> u32) -> Option<usize> {
    let rows = &table[within.range()];
    let found = match rows.get(wanted as usize) {
        Some(row) if key(row) == wanted => wanted as usize,
        _ => rows.binary_search_by_key(&wanted, key).ok()?,
    };
    Some(within.start as usize + found)
}

pub const HAS_RESULT_TYPE: u8 = 1;
pub const HAS_RESULT: u8 = 2;
pub const TYPE: u8 = 4;
pub const CONSTANT: u8 = 8;
pub const SPEC_CONSTANT: u8 = 16;

/// What is asked most of a core opcode, so that one load answers it.
#[derive(Clone, Copy)]
pub struct Opcode {
    /// Its row in `INSTRUCTIONS`.
    pub row: u16,
    pub traits: u8,
    pub class: Class,
}

#[inline]
pub fn opcode(op: Op) -> Option<Opcode> {
    const fn bit(holds: bool, bit: u8) -> u8 {
        if holds { bit } else { 0 }
    }
    const fn starts_with(name: Span, prefix: &str) -> bool {
        let start = TEXT
            .as_bytes()
            .split_at(name.start as usize)
            .1
            .split_at(prefix.len())
            .0;
        (name.end - name.start) as usize >= prefix.len()
            && start.eq_ignore_ascii_case(prefix.as_bytes())
    }
    static OPCODES: [Option<Opcode>; INSTRUCTIONS[CORE.end as usize - 1].opcode as usize + 1] = {
        let mut opcodes = [None; _];
        let mut row = 0;
        while row < CORE.end as u16 {
            let InstructionRow {
                name,
                opcode,
                class,
                has_result_type,
                has_result,
                ..
            } = INSTRUCTIONS[row as usize];
            let is_spec = starts_with(name, "OpSpecConstant");
            let traits = bit(has_result_type, HAS_RESULT_TYPE)
                | bit(has_result, HAS_RESULT)
                | bit(has_result && starts_with(name, "OpType"), TYPE)
                | bit(
                    has_result && (is_spec || starts_with(name, "OpConstant")),
                    CONSTANT,
                )
                | bit(is_spec, SPEC_CONSTANT);
            opcodes[opcode as usize] = Some(Opcode { row, traits, class });
            row += 1;
        }
        opcodes
    };
    *OPCODES.get(usize::from(op.0))?
}

// Short constructors, so that a row fits on a line.

pub const NONE: Span = s(0, 0);

pub const fn s(start: u32, len: u32) -> Span {
    Span {
        start,
        end: start + len,
    }
}

pub const fn v(major: u8, minor: u8) -> Option<Version> {
    Some(Version::new(major, minor))
}

pub const fn one(kind: OperandKind, name: Span) -> OperandRow {
    OperandRow(kind, Quantifier::One, name)
}

pub const fn opt(kind: OperandKind, name: Span) -> OperandRow {
    OperandRow(kind, Quantifier::Optional, name)
}

pub const fn any(kind: OperandKind, name: Span) -> OperandRow {
    OperandRow(kind, Quantifier::Any, name)
}

pub const fn needs(
    capabilities: Span,
    extensions: Span,
    first: Option<Version>,
    last: Option<Version>,
) -> Needs {
    Needs(capabilities, extensions, first, last)
}

pub const fn inst(
    name: Span,
    opcode: u32,
    class: Class,
    operands: Span,
    needs: Needs,
) -> InstructionRow {
    let first = if operands.start < operands.end {
        Some(OPERANDS[operands.start as usize].0)
    } else {
        None
    };
    let has_result_type = matches!(first, Some(OperandKind::IdResultType));
    let has_result = has_result_type || matches!(first, Some(OperandKind::IdResult));
    InstructionRow {
        name,
        opcode,
        class,
        has_result_type,
        has_result,
        operands,
        needs,
    }
}

pub const fn item(
    name: Span,
    aliases: Span,
    value: u32,
    parameters: Span,
    needs: Needs,
) -> EnumerantRow {
    EnumerantRow {
        name,
        aliases,
        value,
        parameters,
        needs,
    }
}

pub const fn kind(
    name: Span,
    category: Category,
    bases: Option<[OperandKind; 2]>,
    enumerants: Span,
) -> KindRow {
    KindRow {
        name,
        category,
        bases,
        enumerants,
    }
}

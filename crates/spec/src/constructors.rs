//! Constructors with short names, which let each row of the generated tables fit on one line.

use crate::{
    Availability, Capability, Category, Class, EnumerantInfo, InstructionInfo, KindInfo,
    OperandInfo, OperandKind, Quantifier, Version,
};

pub const fn version(major: u8, minor: u8) -> Option<Version> {
    Some(Version::new(major, minor))
}

const fn operand(kind: OperandKind, quantifier: Quantifier, name: &'static str) -> OperandInfo {
    OperandInfo {
        kind,
        quantifier,
        name,
    }
}

pub const fn one(kind: OperandKind, name: &'static str) -> OperandInfo {
    operand(kind, Quantifier::One, name)
}

pub const fn optional(kind: OperandKind, name: &'static str) -> OperandInfo {
    operand(kind, Quantifier::Optional, name)
}

pub const fn any(kind: OperandKind, name: &'static str) -> OperandInfo {
    operand(kind, Quantifier::Any, name)
}

pub const fn needs(
    capabilities: &'static [Capability],
    extensions: &'static [&'static str],
    version: Option<Version>,
    last_version: Option<Version>,
) -> Availability {
    Availability {
        capabilities,
        extensions,
        version,
        last_version,
    }
}

pub const fn instruction(
    name: &'static str,
    opcode: u32,
    class: Class,
    operands: &'static [OperandInfo],
    availability: Availability,
) -> InstructionInfo {
    let first_kind = match operands.first() {
        Some(first) => Some(first.kind),
        None => None,
    };
    let has_result_type = matches!(first_kind, Some(OperandKind::IdResultType));
    let has_result = has_result_type || matches!(first_kind, Some(OperandKind::IdResult));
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

pub const fn enumerant(
    name: &'static str,
    aliases: &'static [&'static str],
    value: u32,
    parameters: &'static [OperandInfo],
    availability: Availability,
) -> EnumerantInfo {
    EnumerantInfo {
        name,
        aliases,
        value,
        parameters,
        availability,
    }
}

pub const fn operand_kind(
    name: &'static str,
    category: Category,
    bases: &'static [OperandKind],
    enumerants: &'static [EnumerantInfo],
) -> KindInfo {
    KindInfo {
        name,
        category,
        bases,
        enumerants,
    }
}

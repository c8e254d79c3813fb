//! Generates the types and constants of `spirula-spec`, such as `Op::IAdd` and `StorageClass`.

use std::fmt::Write;

use anyhow::Result;
use heck::ToUpperCamelCase;

use super::comma_separated;
use super::model::{Category, Grammar};

pub fn generate(out: &mut String, core: &Grammar, sets: &[Grammar]) -> Result<()> {
    plain_enums(out, core, sets)?;
    enumerant_type_list(out, core)?;
    for grammar in std::iter::once(core).chain(sets) {
        opcodes(out, grammar)?;
        enumerant_types(out, grammar)?;
    }
    Ok(())
}

/// Writes `Class`, `OperandKind` and `ExtSet`. The last two index tables, which have the same
/// order.
fn plain_enums(out: &mut String, core: &Grammar, sets: &[Grammar]) -> Result<()> {
    let mut plain_enum = |name: &str, doc: &str, variants: String| {
        writeln!(out, "plain_enum! {{ /// {doc}\n{name}: {variants} }}")
    };

    let classes = core.instruction_printing_class.iter();
    plain_enum(
        "Class",
        "The section of the specification that lists an instruction.",
        comma_separated(classes.map(|class| class.tag.to_upper_camel_case())),
    )?;

    let kinds = std::iter::once(core).chain(sets).flat_map(|grammar| {
        grammar
            .operand_kinds
            .iter()
            .map(|kind| grammar.rust_name_of_kind(&kind.name))
    });
    plain_enum(
        "OperandKind",
        "What an operand is. An extended set's own kinds start with the set's name.",
        comma_separated(kinds),
    )?;

    let known_sets = super::EXT_SETS.iter().map(|set| set.name);
    plain_enum(
        "ExtSet",
        "An extended instruction set.",
        comma_separated(known_sets.chain(["UnknownNonSemantic"])),
    )?;
    Ok(())
}

/// Writes the macro with which other crates implement a trait for every enumerant type.
fn enumerant_type_list(out: &mut String, core: &Grammar) -> Result<()> {
    let names: Vec<&str> = core
        .operand_kinds
        .iter()
        .filter(|kind| matches!(kind.category, Category::ValueEnum | Category::BitEnum))
        .map(|kind| kind.name.as_str())
        .collect();
    let names = names.join(" ");
    writeln!(
        out,
        "/// Calls a macro with the name of every core type that is an [`Enumerant`].\n\
         #[macro_export]\n\
         macro_rules! with_enumerant_types {{ ($then:ident) => {{ $then! {{ {names} }} }} }}"
    )?;
    Ok(())
}

fn opcodes(out: &mut String, grammar: &Grammar) -> Result<()> {
    let mut constants = Vec::new();
    for instruction in &grammar.instructions {
        for name in std::iter::once(&instruction.opname).chain(&instruction.aliases) {
            let name = name.strip_prefix("Op").unwrap_or(name);
            constants.push(constant(name, instruction.opcode));
        }
    }
    let constants = constants.join(", ");
    match grammar.set {
        None => writeln!(out, "constants! {{ Op: {constants} }}")?,
        Some(set) => writeln!(
            out,
            "ext_opcodes! {{ {0}Op in {0}: {constants} }}",
            set.name
        )?,
    }
    Ok(())
}

fn enumerant_types(out: &mut String, grammar: &Grammar) -> Result<()> {
    for kind in &grammar.operand_kinds {
        let macro_name = match kind.category {
            Category::ValueEnum => "value_enum",
            Category::BitEnum => "bit_enum",
            _ => continue,
        };
        let mut constants = Vec::new();
        for enumerant in &kind.enumerants {
            for name in std::iter::once(&enumerant.name).chain(&enumerant.aliases) {
                constants.push(constant(name, enumerant.value));
            }
        }
        let type_name = grammar.rust_name_of_kind(&kind.name);
        writeln!(
            out,
            "{macro_name}! {{ {type_name}: {} }}",
            constants.join(", ")
        )?;
    }
    Ok(())
}

/// `NAME = VALUE`. A name that starts with a digit, such as `2D`, gets an underscore before it.
fn constant(name: &str, value: u32) -> String {
    if name.starts_with(|first: char| first.is_ascii_digit()) {
        format!("_{name} = {value}")
    } else {
        format!("{name} = {value}")
    }
}

//! Generates the static tables of `spirula-spec`. A row calls that crate's `constructors`.

use std::collections::BTreeMap;
use std::fmt::Write;

use anyhow::Result;
use heck::ToUpperCamelCase;

use super::comma_separated;
use super::model::{Availability, Grammar, Operand, Quantifier};

/// Writes every table. `registry` is the text of `spir-v.xml`.
pub fn generate(out: &mut String, core: &Grammar, sets: &[Grammar], registry: &str) -> Result<()> {
    writeln!(out, "pub(crate) static OPERAND_KINDS: &[KindInfo] = &[")?;
    for grammar in std::iter::once(core).chain(sets) {
        operand_kinds(out, grammar)?;
    }
    writeln!(out, "];")?;

    writeln!(
        out,
        "pub(crate) static CORE_INSTRUCTIONS: &[InstructionInfo] = &["
    )?;
    instructions(out, core)?;
    writeln!(out, "];")?;

    writeln!(out, "pub(crate) static EXT_SETS: &[ExtSetInfo] = &[")?;
    for (set, grammar) in super::EXT_SETS.iter().zip(sets) {
        writeln!(
            out,
            "ExtSetInfo {{ set: ExtSet::{}, import: {:?}, instructions: &[",
            set.name, set.import
        )?;
        instructions(out, grammar)?;
        writeln!(out, "] }},")?;
    }
    writeln!(out, "];")?;

    opcodes_by_name(out, core)?;
    generators(out, registry)
}

fn operand_kinds(out: &mut String, grammar: &Grammar) -> Result<()> {
    for kind in &grammar.operand_kinds {
        let bases = comma_separated(kind.bases.iter().map(|base| format!("K::{base}")));
        writeln!(
            out,
            "operand_kind({:?}, Category::{:?}, &[{bases}], &[",
            kind.name, kind.category
        )?;
        let mut enumerants: Vec<_> = kind.enumerants.iter().collect();
        enumerants.sort_by_key(|enumerant| enumerant.value);
        for enumerant in enumerants {
            writeln!(
                out,
                "enumerant({:?}, &{:?}, {}, {}, {}),",
                enumerant.name,
                enumerant.aliases,
                enumerant.value,
                operands(grammar, &enumerant.parameters),
                availability(&enumerant.availability),
            )?;
        }
        writeln!(out, "]),")?;
    }
    Ok(())
}

fn instructions(out: &mut String, grammar: &Grammar) -> Result<()> {
    for instruction in &grammar.instructions {
        let class = instruction.class.as_deref().unwrap_or("Extension");
        writeln!(
            out,
            "instruction({:?}, {}, Class::{}, {}, {}),",
            instruction.opname,
            instruction.opcode,
            class.to_upper_camel_case(),
            operands(grammar, &instruction.operands),
            availability(&instruction.availability),
        )?;
    }
    Ok(())
}

fn operands(grammar: &Grammar, operands: &[Operand]) -> String {
    let rows = operands.iter().map(|operand| {
        let constructor = match operand.quantifier {
            Quantifier::One => "one",
            Quantifier::Optional => "optional",
            Quantifier::Any => "any",
        };
        let kind = grammar.rust_name_of_kind(&operand.kind);
        format!("{constructor}(K::{kind}, {:?})", operand_name(operand))
    });
    format!("&[{}]", comma_separated(rows))
}

/// What messages call an operand: its name without the specification's markup, or else its kind.
fn operand_name(operand: &Operand) -> String {
    match (&operand.name, operand.kind.as_str()) {
        (Some(name), _) => name.replace(" +\n", " ").replace(['\'', '~'], ""),
        (None, "IdResultType") => "Result Type".to_owned(),
        (None, "IdResult") => "Result".to_owned(),
        (None, kind) => kind.to_owned(),
    }
}

fn availability(needs: &Availability) -> String {
    let capabilities = needs.capabilities.iter().chain(&needs.capability);
    format!(
        "needs(&[{}], &{:?}, {}, {})",
        comma_separated(capabilities.map(|name| format!("Capability::{name}"))),
        needs.extensions,
        version(needs.version.as_deref().unwrap_or("1.0")),
        version(needs.last_version.as_deref().unwrap_or("None")),
    )
}

fn version(text: &str) -> String {
    match text.split_once('.') {
        Some((major, minor)) => format!("version({major}, {minor})"),
        None => "None".to_owned(),
    }
}

/// Writes each name and alias of a core instruction with its opcode, sorted for a binary search.
fn opcodes_by_name(out: &mut String, core: &Grammar) -> Result<()> {
    let mut opcodes = BTreeMap::new();
    for instruction in &core.instructions {
        for name in std::iter::once(&instruction.opname).chain(&instruction.aliases) {
            opcodes.insert(name, instruction.opcode);
        }
    }
    let rows: Vec<_> = opcodes.into_iter().collect();
    writeln!(
        out,
        "pub(crate) static OPCODES_BY_NAME: &[(&str, u16)] = &{rows:?};"
    )?;
    Ok(())
}

/// Writes the number and the name of each registered tool that makes modules.
fn generators(out: &mut String, registry: &str) -> Result<()> {
    writeln!(out, "pub(crate) static GENERATORS: &[(u16, &str)] = &[")?;
    let document = roxmltree::Document::parse(registry)?;
    for entry in document
        .descendants()
        .filter(|node| node.has_tag_name("id"))
    {
        let number = entry.attribute("value").unwrap_or_default();
        let name_parts: Vec<&str> = ["vendor", "tool"]
            .into_iter()
            .filter_map(|key| entry.attribute(key))
            .collect();
        writeln!(out, "({number}, {:?}),", name_parts.join(" "))?;
    }
    writeln!(out, "];")?;
    Ok(())
}

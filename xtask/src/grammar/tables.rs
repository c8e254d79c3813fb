//! The types and constants of `spirula-spec`.

use std::fmt::Write;

use anyhow::Result;
use heck::ToUpperCamelCase;
use serde_json::Value;

use super::{Grammar, list, number, text};

pub fn generate(core: &Grammar, sets: &[Grammar], registry: &str) -> Result<String> {
    let mut out = String::from("use crate::grammar::*;\nuse crate::rows::*;\n\n");
    let all: Vec<&Grammar> = [core].into_iter().chain(sets).collect();

    let classes = list(&core.json, "instruction_printing_class").iter();
    let classes = join(classes.map(|class| text(class, "tag").to_upper_camel_case()));
    writeln!(
        out,
        "plain_enum! {{ /// The section of the specification that lists an instruction.\nClass: {classes} }}"
    )?;
    let kinds = all.iter().flat_map(|grammar| {
        grammar
            .kinds()
            .iter()
            .map(|kind| grammar.kind_name(text(kind, "kind")))
    });
    writeln!(
        out,
        "plain_enum! {{ /// What an operand is. An extended set's own kinds start with the set's name."
    )?;
    writeln!(out, "OperandKind: {} }}", join(kinds))?;
    writeln!(out, "plain_enum! {{ /// An extended instruction set.")?;
    writeln!(
        out,
        "ExtSet: {}, UnknownNonSemantic }}",
        join(sets.iter().map(|set| set.name.to_owned()))
    )?;
    writeln!(out, "use OperandKind as K;")?;

    let enums = core
        .kinds()
        .iter()
        .filter(|kind| text(kind, "category").ends_with("Enum"));
    let enums = Vec::from_iter(enums.map(|kind| text(kind, "kind"))).join(" ");
    writeln!(
        out,
        "/// Calls a macro with the name of every core type that is an [`Enumerant`](crate::Enumerant)."
    )?;
    writeln!(
        out,
        "#[macro_export]\nmacro_rules! with_enumerant_types {{ ($then:ident) => {{ $then! {{ {enums} }} }} }}"
    )?;

    for grammar in &all {
        constants(&mut out, grammar)?;
    }
    super::rows::generate(&mut out, core, sets)?;
    generators(&mut out, registry)?;
    Ok(out)
}

pub fn join(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

pub fn strings<'v>(value: &'v Value, key: &str) -> impl Iterator<Item = &'v str> {
    list(value, key).iter().filter_map(Value::as_str)
}

/// A Rust constant for each name of `item`: the first for the canonical name, then the aliases.
fn named_values(item: &Value, name_key: &str, value_key: &str, prefix: &str) -> String {
    let names = [text(item, name_key)]
        .into_iter()
        .chain(strings(item, "aliases"));
    join(names.map(|name| {
        let name = name.strip_prefix(prefix).unwrap_or(name);
        let guard = if name.starts_with(|c: char| c.is_ascii_digit()) {
            "_"
        } else {
            ""
        };
        format!("{guard}{name} = {}", number(&item[value_key]))
    }))
}

fn constants(out: &mut String, grammar: &Grammar) -> Result<()> {
    let prefix = if grammar.name.is_empty() { "Op" } else { "" };
    let opcodes = join(
        grammar
            .instructions()
            .iter()
            .map(|inst| named_values(inst, "opname", "opcode", prefix)),
    );
    match grammar.name {
        "" => writeln!(out, "constants! {{ Op: {opcodes} }}")?,
        set => writeln!(out, "ext_opcodes! {{ {set}Op in {set}: {opcodes} }}")?,
    }
    for kind in grammar.kinds() {
        let shape = match text(kind, "category") {
            "ValueEnum" => "value_enum",
            "BitEnum" => "bit_enum",
            _ => continue,
        };
        let values = join(
            list(kind, "enumerants")
                .iter()
                .map(|item| named_values(item, "enumerant", "value", "")),
        );
        writeln!(
            out,
            "{shape}! {{ {}: {values} }}",
            grammar.kind_name(text(kind, "kind"))
        )?;
    }
    Ok(())
}

fn generators(out: &mut String, registry: &str) -> Result<()> {
    writeln!(out, "pub(crate) static GENERATORS: &[(u16, &str)] = &[")?;
    for id in roxmltree::Document::parse(registry)?
        .descendants()
        .filter(|node| node.has_tag_name("id"))
    {
        let name = Vec::from_iter(
            [id.attribute("vendor"), id.attribute("tool")]
                .into_iter()
                .flatten(),
        )
        .join(" ");
        writeln!(
            out,
            "({}, {name:?}),",
            id.attribute("value").unwrap_or_default()
        )?;
    }
    Ok(writeln!(out, "];")?)
}

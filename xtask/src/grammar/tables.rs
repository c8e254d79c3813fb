//! The static tables of `spirula-spec`, one row to a line.

use std::collections::BTreeSet;
use std::fmt::Write;

use anyhow::Result;
use heck::ToUpperCamelCase;
use serde_json::Value;

use super::{Grammar, list, number, text};

pub fn generate(core: &Grammar, sets: &[Grammar], registry: &str) -> Result<String> {
    let mut out = String::from("use crate::grammar::rows::*;\nuse crate::grammar::*;\n\n");
    let all: Vec<&Grammar> = [core].into_iter().chain(sets).collect();

    let classes = list(&core.json, "instruction_printing_class").iter();
    let classes = join(classes.map(|class| text(class, "tag").to_upper_camel_case()));
    writeln!(
        out,
        "plain_enum! {{ /// The section of the specification that lists an instruction.\nClass: {classes} }}"
    )?;
    let kinds = all.iter().flat_map(|grammar| grammar.kinds().iter().map(|kind| grammar.kind_name(text(kind, "kind"))));
    writeln!(out, "plain_enum! {{ /// What an operand is. An extended set's own kinds start with the set's name.")?;
    writeln!(out, "OperandKind: {} }}", join(kinds))?;
    writeln!(out, "plain_enum! {{ /// An extended instruction set.")?;
    writeln!(out, "ExtSet: {}, UnknownNonSemantic }}", join(sets.iter().map(|set| set.name.to_owned())))?;
    writeln!(out, "use OperandKind as K;")?;

    let enums = core.kinds().iter().filter(|kind| text(kind, "category").ends_with("Enum"));
    let enums = Vec::from_iter(enums.map(|kind| text(kind, "kind"))).join(" ");
    writeln!(out, "/// Calls a macro with the name of every core type that is an [`Enumerant`](crate::Enumerant).")?;
    writeln!(
        out,
        "#[macro_export]\nmacro_rules! with_enumerant_types {{ ($then:ident) => {{ $then! {{ {enums} }} }} }}"
    )?;

    for grammar in &all {
        constants(&mut out, grammar)?;
    }
    kind_table(&mut out, &all)?;
    writeln!(out, "pub(crate) static CORE: &[InstructionInfo] = &[\n{}];", instruction_rows(core)?)?;
    writeln!(out, "pub(crate) static SETS: &[(ExtSet, &str, &[InstructionInfo])] = &[")?;
    for set in sets {
        writeln!(out, "(ExtSet::{}, {:?}, &[\n{}]),", set.name, set.import, instruction_rows(set)?)?;
    }
    writeln!(out, "];")?;
    name_tables(&mut out, core, &all)?;
    generators(&mut out, registry)?;
    Ok(out)
}

fn join(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

fn strings<'v>(value: &'v Value, key: &str) -> impl Iterator<Item = &'v str> {
    list(value, key).iter().filter_map(Value::as_str)
}

/// A Rust constant for each name of `item`: the first for the canonical name, then the aliases.
fn named_values(item: &Value, name_key: &str, value_key: &str, prefix: &str) -> String {
    let names = [text(item, name_key)].into_iter().chain(strings(item, "aliases"));
    join(names.map(|name| {
        let name = name.strip_prefix(prefix).unwrap_or(name);
        let guard = if name.starts_with(|c: char| c.is_ascii_digit()) { "_" } else { "" };
        format!("{guard}{name} = {}", number(&item[value_key]))
    }))
}

fn constants(out: &mut String, grammar: &Grammar) -> Result<()> {
    let prefix = if grammar.name.is_empty() { "Op" } else { "" };
    let opcodes = join(grammar.instructions().iter().map(|inst| named_values(inst, "opname", "opcode", prefix)));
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
        let values = join(list(kind, "enumerants").iter().map(|item| named_values(item, "enumerant", "value", "")));
        writeln!(out, "{shape}! {{ {}: {values} }}", grammar.kind_name(text(kind, "kind")))?;
    }
    Ok(())
}

fn operands(grammar: &Grammar, operands: &[Value]) -> String {
    join(operands.iter().map(|operand| {
        let row = match text(operand, "quantifier") {
            "?" => "opt",
            "*" => "any",
            _ => "one",
        };
        let kind = text(operand, "kind");
        let unnamed = match kind {
            "IdResultType" => "Result Type",
            "IdResult" => "Result",
            kind => kind,
        };
        let name = operand["name"].as_str().unwrap_or(unnamed).replace(" +\n", " ").replace(['\'', '~'], "");
        format!("{row}(K::{}, {name:?})", grammar.kind_name(kind))
    }))
}

fn availability(item: &Value) -> String {
    let version = |key: &str, absent: &str| match item[key].as_str().map(|version| version.split_once('.')) {
        Some(Some((major, minor))) => format!("v({major}, {minor})"),
        Some(None) => "None".to_owned(),
        None => absent.to_owned(),
    };
    let capabilities = strings(item, "capabilities").chain(item["capability"].as_str());
    let capabilities = join(capabilities.map(|name| format!("Capability::{name}")));
    let extensions: Vec<&str> = strings(item, "extensions").collect();
    let (first, last) = (version("version", "v(1, 0)"), version("lastVersion", "None"));
    format!("needs(&[{capabilities}], &{extensions:?}, {first}, {last})")
}

fn instruction_rows(grammar: &Grammar) -> Result<String> {
    let mut out = String::new();
    for inst in grammar.instructions() {
        let (name, opcode) = (text(inst, "opname"), number(&inst["opcode"]));
        let class = inst["class"].as_str().unwrap_or("Extension").to_upper_camel_case();
        let operands = operands(grammar, list(inst, "operands"));
        writeln!(out, "inst({name:?}, {opcode}, Class::{class}, &[{operands}], {}),", availability(inst))?;
    }
    Ok(out)
}

fn kind_table(out: &mut String, all: &[&Grammar]) -> Result<()> {
    writeln!(out, "pub(crate) static KINDS: &[KindInfo] = &[")?;
    for grammar in all {
        for kind in grammar.kinds() {
            let bases = join(strings(kind, "bases").map(|base| format!("K::{base}")));
            writeln!(out, "kind({:?}, Category::{}, &[{bases}], &[", text(kind, "kind"), text(kind, "category"))?;
            let mut enumerants: Vec<&Value> = list(kind, "enumerants").iter().collect();
            enumerants.sort_by_key(|item| number(&item["value"]));
            for item in enumerants {
                let (name, value) = (text(item, "enumerant"), number(&item["value"]));
                let aliases: Vec<&str> = strings(item, "aliases").collect();
                let parameters = operands(grammar, list(item, "parameters"));
                writeln!(out, "item({name:?}, &{aliases:?}, {value}, &[{parameters}], {}),", availability(item))?;
            }
            writeln!(out, "]),")?;
        }
    }
    Ok(writeln!(out, "];")?)
}

/// Sorted tables: opcodes by name, and every extension that the grammar mentions.
fn name_tables(out: &mut String, core: &Grammar, all: &[&Grammar]) -> Result<()> {
    let mut opcodes = BTreeSet::new();
    for inst in core.instructions() {
        let names = [text(inst, "opname")].into_iter().chain(strings(inst, "aliases"));
        opcodes.extend(names.map(|name| (name, number(&inst["opcode"]))));
    }
    writeln!(out, "pub(crate) static OPCODES_BY_NAME: &[(&str, u16)] = &{:?};", Vec::from_iter(opcodes))?;
    let mut extensions = BTreeSet::new();
    for grammar in all {
        let enumerants = grammar.kinds().iter().flat_map(|kind| list(kind, "enumerants"));
        extensions.extend(enumerants.chain(grammar.instructions()).flat_map(|item| strings(item, "extensions")));
    }
    writeln!(out, "/// Every extension that the grammar mentions, sorted.")?;
    Ok(writeln!(out, "pub static EXTENSIONS: &[&str] = &{:?};", Vec::from_iter(extensions))?)
}

fn generators(out: &mut String, registry: &str) -> Result<()> {
    writeln!(out, "pub(crate) static GENERATORS: &[(u16, &str)] = &[")?;
    for id in roxmltree::Document::parse(registry)?.descendants().filter(|node| node.has_tag_name("id")) {
        let name = Vec::from_iter([id.attribute("vendor"), id.attribute("tool")].into_iter().flatten()).join(" ");
        writeln!(out, "({}, {name:?}),", id.attribute("value").unwrap_or_default())?;
    }
    Ok(writeln!(out, "];")?)
}

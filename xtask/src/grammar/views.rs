//! A struct with named fields for each core instruction.

use std::fmt::Write;

use anyhow::Result;
use heck::ToSnakeCase;
use serde_json::Value;

use super::{Grammar, list, text};

/// Operands whose names in the grammar are lists, sentences or Rust keywords.
const RENAMED: &[(&str, &str)] = &[
    ("AliasScope 1, AliasScope 2, ...", "alias_scopes"),
    ("Argument 0, Argument 1, ...", "arguments"),
    (
        "Condition 0, Operand 0, +\nCondition 1, Operand 1, +\n...",
        "operands",
    ),
    ("D~ref~", "dref"),
    ("Member 0 type, member 1 type, ...", "member_types"),
    ("Operand 1, Operand 2, ...", "operands"),
    ("Parameter 0 Type, Parameter 1 Type, ...", "parameter_types"),
    ("The name of the opaque type.", "name"),
    ("Variable, Parent, ...", "incoming"),
    ("Type", "ty"),
    ("Use", "usage"),
];

/// The grammar calls these plain ids, though only a type may stand there.
const TYPE_OPERANDS: &[&str] = &[
    "Base Type",
    "Column Type",
    "Component Type",
    "Data Type",
    "Element Type",
    "Function Type",
    "Image Type",
    "Member 0 type, member 1 type, ...",
    "Parameter 0 Type, Parameter 1 Type, ...",
    "Pointer Type",
    "Return Type",
    "Sampled Type",
    "Struct Type",
    "Structure Type",
    "Type",
];

pub fn generate(core: &Grammar) -> Result<String> {
    let mut out = String::from("use super::fields::*;\n\n");
    for inst in core.instructions() {
        let name = &text(inst, "opname")["Op".len()..];
        let mut fields: Vec<(String, String)> = Vec::new();
        for operand in list(inst, "operands") {
            let mut field = field_name(operand);
            if fields.iter().any(|(earlier, _)| *earlier == field) {
                field += "_2";
            }
            fields.push((field, field_type(core, name, operand)));
        }
        if name == "SpecConstantOp" {
            fields.push(("operands".to_owned(), "&'m [u32]".to_owned()));
        }
        let lifetime = if fields.iter().any(|(_, ty)| ty.contains("'m")) {
            "<'m>"
        } else {
            ""
        };
        let fields: Vec<String> = fields
            .iter()
            .map(|(field, ty)| format!("{field}: {ty}"))
            .collect();
        writeln!(
            out,
            "view! {{ 'm {name}{lifetime} {{ {} }} }}",
            fields.join(", ")
        )?;
    }
    Ok(out)
}

/// Whether some value of an operand kind brings operands of its own.
pub fn has_parameters(core: &Grammar, kind: &str) -> bool {
    let kind = core.kinds().iter().filter(|other| other["kind"] == kind);
    kind.flat_map(|kind| list(kind, "enumerants"))
        .any(|item| !list(item, "parameters").is_empty())
}

pub fn is_type_operand(operand: &Value) -> bool {
    TYPE_OPERANDS.contains(&text(operand, "name"))
}

pub fn field_name(operand: &Value) -> String {
    let name = operand["name"]
        .as_str()
        .unwrap_or(text(operand, "kind").trim_start_matches("Id"));
    RENAMED
        .iter()
        .find(|(long, _)| *long == name)
        .map_or_else(|| name.to_snake_case(), |(_, short)| (*short).into())
}

fn field_type(core: &Grammar, inst: &str, operand: &Value) -> String {
    let one = match text(operand, "kind") {
        "IdResultType" => "TypeId".to_owned(),
        "IdResult" if inst.starts_with("Type") => "TypeId".to_owned(),
        "IdRef" if is_type_operand(operand) => "TypeId".to_owned(),
        kind if kind.starts_with("Id") => "Id".to_owned(),
        "LiteralString" => "Text<'m>".to_owned(),
        "LiteralSpecConstantOpInteger" => "Op".to_owned(),
        // How many words these take depends on another instruction's type.
        "LiteralContextDependentNumber" | "PairLiteralIntegerIdRef" => {
            return "&'m [u32]".to_owned();
        }
        kind if kind.starts_with("Literal") => "u32".to_owned(),
        "PairIdRefLiteralInteger" => "(Id, u32)".to_owned(),
        "PairIdRefIdRef" => "(Id, Id)".to_owned(),
        kind if has_parameters(core, kind) => format!("WithParameters<'m, spec::{kind}>"),
        kind => format!("spec::{kind}"),
    };
    match text(operand, "quantifier") {
        "?" => format!("Option<{one}>"),
        "*" => format!("List<'m, {one}>"),
        _ => one,
    }
}

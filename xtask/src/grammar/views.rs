//! Generates the views of `spirula-binary`: a struct with named fields for each core instruction.

use std::fmt::Write;

use super::comma_separated;
use super::model::{Grammar, Instruction, Operand, Quantifier};
use anyhow::Result;
use heck::ToSnakeCase;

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

/// The type of a field that takes the instruction's remaining words as they are.
const RAW_WORDS: &str = "&'m [u32]";

struct Field {
    name: String,
    ty: String,
}

pub fn generate(core: &Grammar) -> Result<String> {
    let mut out = String::from("use super::fields::*;\n\n");
    for instruction in &core.instructions {
        let fields = fields(core, instruction);
        let borrows = fields.iter().any(|field| field.ty.contains("'m"));
        let lifetime = if borrows { "<'m>" } else { "" };
        let declarations = fields
            .iter()
            .map(|Field { name, ty }| format!("{name}: {ty}"));
        writeln!(
            out,
            "view! {{ 'm {}{lifetime} {{ {} }} }}",
            instruction.short_name(),
            comma_separated(declarations)
        )?;
    }
    Ok(out)
}

fn fields(core: &Grammar, instruction: &Instruction) -> Vec<Field> {
    let mut fields: Vec<Field> = Vec::new();
    for operand in &instruction.operands {
        let mut name = field_name(operand);
        if fields.iter().any(|earlier| earlier.name == name) {
            name += "_2";
        }
        let ty = field_type(core, instruction, operand);
        fields.push(Field { name, ty });
    }
    // The grammar does not list the operands of the operation that this instruction names.
    if instruction.opname == "OpSpecConstantOp" {
        fields.push(Field {
            name: "operands".to_owned(),
            ty: RAW_WORDS.to_owned(),
        });
    }
    fields
}

pub fn is_type_operand(operand: &Operand) -> bool {
    operand
        .name
        .as_deref()
        .is_some_and(|name| TYPE_OPERANDS.contains(&name))
}

pub fn field_name(operand: &Operand) -> String {
    let kind = operand.kind.trim_start_matches("Id");
    let name = operand.name.as_deref().unwrap_or(kind);
    match RENAMED.iter().find(|(original, _)| *original == name) {
        Some(&(_, replacement)) => replacement.to_owned(),
        None => name.to_snake_case(),
    }
}

fn field_type(core: &Grammar, instruction: &Instruction, operand: &Operand) -> String {
    let item = match operand.kind.as_str() {
        "IdResultType" => "TypeId".to_owned(),
        "IdResult" if instruction.opname.starts_with("OpType") => "TypeId".to_owned(),
        "IdRef" if is_type_operand(operand) => "TypeId".to_owned(),
        kind if kind.starts_with("Id") => "Id".to_owned(),
        "LiteralString" => "Text<'m>".to_owned(),
        "LiteralSpecConstantOpInteger" => "Op".to_owned(),
        // How many words these take depends on another instruction's type.
        "LiteralContextDependentNumber" | "PairLiteralIntegerIdRef" => return RAW_WORDS.to_owned(),
        kind if kind.starts_with("Literal") => "u32".to_owned(),
        "PairIdRefLiteralInteger" => "(Id, u32)".to_owned(),
        "PairIdRefIdRef" => "(Id, Id)".to_owned(),
        kind if core.has_parameters(kind) => format!("WithParameters<'m, spec::{kind}>"),
        kind => format!("spec::{kind}"),
    };
    match operand.quantifier {
        Quantifier::One => item,
        Quantifier::Optional => format!("Option<{item}>"),
        Quantifier::Any => format!("List<'m, {item}>"),
    }
}

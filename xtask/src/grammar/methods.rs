//! A method of the builder for each instruction of the core, `GLSL.std.450` and `OpenCL.std`.

use std::fmt::Write;

use anyhow::Result;
use heck::ToSnakeCase;
use serde_json::Value;

use super::views::{field_name, has_parameters, is_type_operand};
use super::{Grammar, list, text};

/// The sets that get methods, with the start of their methods' names.
const PREFIXES: &[(&str, &str)] = &[("", ""), ("Glsl", "glsl_"), ("OpenCl", "cl_")];

/// Besides conversions and constants, the instructions whose result type their operands never decide.
const DECLARING: &[&str] = &[
    "OpUndef",
    "OpPoisonKHR",
    "OpVariable",
    "OpUntypedVariableKHR",
    "OpCompositeConstruct",
    "OpCompositeConstructReplicateEXT",
    "OpCopyLogical",
    "OpCooperativeMatrixLoadKHR",
    "OpCooperativeMatrixLoadNV",
    "OpCooperativeVectorLoadNV",
    "OpCooperativeVectorMatrixMulNV",
    "OpCooperativeVectorMatrixMulAddNV",
    "OpCreateTensorLayoutNV",
    "OpCreateTensorViewNV",
    "OpBufferPointerEXT",
    "OpRawAccessChainNV",
];

/// Those of the two classes whose result type the operands do decide.
const DECIDED: &[&str] = &[
    "OpQuantizeToF16",
    "OpSpecConstantOp",
    "OpConstantTrue",
    "OpConstantFalse",
];

const KEYWORDS: &[&str] = &[
    "return", "type", "use", "in", "ref", "mod", "loop", "match", "move", "self", "box",
];

/// One parameter: its name, its type, and the method of `Words` that encodes it.
struct Parameter(String, String, &'static str);

pub fn generate(core: &Grammar, sets: &[Grammar]) -> Result<String> {
    let mut out = String::from("use super::prelude::*;\n\n");
    for grammar in std::iter::once(core).chain(sets) {
        let Some((_, prefix)) = PREFIXES.iter().find(|row| row.0 == grammar.name) else {
            continue;
        };
        for inst in grammar.instructions() {
            methods(&mut out, core, grammar.name, prefix, inst)?;
        }
    }
    Ok(out)
}

fn identifier(name: String) -> String {
    if KEYWORDS.contains(&name.as_str()) {
        name + "_"
    } else {
        name
    }
}

/// The method without the optional operands and, if there are any, its `_with` twin.
fn methods(out: &mut String, core: &Grammar, set: &str, prefix: &str, inst: &Value) -> Result<()> {
    let opname = text(inst, "opname");
    let operands = list(inst, "operands");
    let short = if set.is_empty() {
        &opname["Op".len()..]
    } else {
        opname
    };
    let has = |kind: &str| operands.iter().any(|operand| operand["kind"] == kind);
    let returned = match () {
        _ if set.is_empty() && !has("IdResult") => "()",
        _ if set.is_empty() && short.starts_with("Type") => "TypeId",
        _ => "Id",
    };
    let converts = matches!(text(inst, "class"), "Conversion" | "Constant-Creation")
        && !DECIDED.contains(&opname);
    let mut parameters = Vec::new();
    if has("IdResultType") && (converts || DECLARING.contains(&opname)) {
        parameters.push(Parameter(
            "result_type".into(),
            "TypeId".into(),
            "result_type",
        ));
    }
    let mut required = None;
    for operand in operands
        .iter()
        .filter(|operand| !text(operand, "kind").starts_with("IdResult"))
    {
        let optional = operand["quantifier"] == "?";
        let Parameter(mut name, ty, method) =
            parameter(core, operand, optional && required.is_some());
        required = required.or(optional.then_some(parameters.len()));
        if parameters.iter().any(|earlier| earlier.0 == name) {
            name += "_2";
        }
        parameters.push(Parameter(name, ty, method));
    }
    if opname == "OpSpecConstantOp" {
        parameters.push(Parameter(
            "operands".into(),
            "impl Encode".into(),
            "literal",
        ));
    }
    let start = if set.is_empty() {
        format!("core(Op::{short})")
    } else {
        format!("extended(ExtSet::{set}, spec::{set}Op::{short}.0)")
    };
    let base = format!("{prefix}{}", short.to_snake_case());
    let forms = [
        (
            identifier(base.clone()),
            required.unwrap_or(parameters.len()),
        ),
        (base + "_with", parameters.len()),
    ];
    for (name, count) in &forms[..1 + usize::from(required.is_some())] {
        let listed = parameters[..*count]
            .iter()
            .map(|Parameter(name, ty, method)| format!("{name}: {ty} => {method}"));
        let listed = Vec::from_iter(listed).join(", ");
        writeln!(
            out,
            "method! {{ {opname:?} {name}({listed}) -> {returned} = {start} }}"
        )?;
    }
    Ok(())
}

/// An optional operand is an `Option` only if it `follows` another, since the first is what a `_with` method is for.
fn parameter(core: &Grammar, operand: &Value, follows: bool) -> Parameter {
    let kind = text(operand, "kind");
    let many = operand["quantifier"] == "*";
    let (ty, method) = match kind {
        "IdRef" if is_type_operand(operand) => ("TypeId".to_owned(), "literal"),
        "IdRef" if many => {
            return Parameter(
                identifier(field_name(operand)),
                "impl Operands".into(),
                "ids",
            );
        }
        _ if kind.starts_with("Id") && follows => ("Id".into(), "literal"),
        _ if kind.starts_with("Id") => ("impl Operand".into(), "id"),
        "LiteralString" => ("&str".into(), if follows { "maybe_text" } else { "text" }),
        "LiteralSpecConstantOpInteger" => ("Op".into(), "literal"),
        "LiteralContextDependentNumber" => ("&[u32]".into(), "literal"),
        _ if kind.starts_with("Literal") => ("u32".into(), "literal"),
        "PairLiteralIntegerIdRef" => ("(u64, Id)".into(), "cases"),
        "PairIdRefLiteralInteger" => ("(Id, u32)".into(), "literal"),
        "PairIdRefIdRef" => ("(Id, Id)".into(), "literal"),
        _ if has_parameters(core, kind) && follows => (format!("With<spec::{kind}>"), "literal"),
        _ if has_parameters(core, kind) => (format!("impl Into<With<spec::{kind}>>"), "with"),
        _ => (format!("spec::{kind}"), "literal"),
    };
    let ty = if many {
        format!("&[{ty}]")
    } else if follows {
        format!("Option<{ty}>")
    } else {
        ty
    };
    Parameter(identifier(field_name(operand)), ty, method)
}

//! Generates the builder's methods: one for each instruction of the core, `GLSL.std.450` and
//! `OpenCL.std`.
//!
//! An instruction with optional operands gets two. `load` leaves them out, and `load_with` takes
//! them.

use std::fmt::Write;

use anyhow::Result;
use heck::ToSnakeCase;

use super::comma_separated;
use super::model::{Grammar, Instruction, Operand, Quantifier};
use super::views::{field_name, is_type_operand};

/// Besides conversions and constants, the instructions whose result type their operands never
/// decide.
const EXPLICITLY_TYPED: &[&str] = &[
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

/// The conversions and constants whose result type the operands do decide.
const INFERRED: &[&str] = &[
    "OpQuantizeToF16",
    "OpSpecConstantOp",
    "OpConstantTrue",
    "OpConstantFalse",
];

const KEYWORDS: &[&str] = &[
    "return", "type", "use", "in", "ref", "mod", "loop", "match", "move", "self", "box",
];

/// One parameter of a method.
struct Parameter {
    name: String,
    ty: String,
    /// The method of the builder's `PendingInst` that encodes it.
    encoder: &'static str,
    /// Whether only the `_with` method has it.
    is_optional: bool,
}

impl Parameter {
    fn required(name: &str, ty: &str, encoder: &'static str) -> Self {
        Self {
            name: name.to_owned(),
            ty: ty.to_owned(),
            encoder,
            is_optional: false,
        }
    }
}

pub fn generate(core: &Grammar, sets: &[Grammar]) -> Result<String> {
    let mut out = String::from("use super::prelude::*;\n\n");
    for grammar in std::iter::once(core).chain(sets) {
        let set = grammar.set.map(|set| set.name);
        let prefix = match set {
            None => "",
            Some("Glsl") => "glsl_",
            Some("OpenCl") => "cl_",
            Some(_) => continue,
        };
        for instruction in &grammar.instructions {
            methods(&mut out, core, set, prefix, instruction)?;
        }
    }
    Ok(out)
}

/// `name`, with an underscore after it if it is a Rust keyword.
fn identifier(name: String) -> String {
    if KEYWORDS.contains(&name.as_str()) {
        name + "_"
    } else {
        name
    }
}

/// Writes the method without the optional operands and, if there are any, the one with them.
fn methods(
    out: &mut String,
    core: &Grammar,
    set: Option<&str>,
    prefix: &str,
    instruction: &Instruction,
) -> Result<()> {
    let opname = &instruction.opname;
    let short_name = instruction.short_name();
    let return_type = if set.is_some() {
        "Id"
    } else if !instruction.has_operand("IdResult") {
        "()"
    } else if short_name.starts_with("Type") {
        "TypeId"
    } else {
        "Id"
    };
    let constructor = match set {
        None => format!("core(Op::{short_name})"),
        Some(set) => format!("extended(ExtSet::{set}, spec::{set}Op::{short_name}.0)"),
    };
    let mut method = |name: String, parameters: &[Parameter]| {
        let declarations = comma_separated(parameters.iter().map(
            |Parameter {
                 name, ty, encoder, ..
             }| format!("{name}: {ty} => {encoder}"),
        ));
        writeln!(
            out,
            "method! {{ {opname:?} {name}({declarations}) -> {return_type} = {constructor} }}"
        )
    };

    let name = format!("{prefix}{}", short_name.to_snake_case());
    let parameters = parameters(core, instruction);
    let required = parameters
        .iter()
        .take_while(|parameter| !parameter.is_optional)
        .count();
    method(identifier(name.clone()), &parameters[..required])?;
    if required < parameters.len() {
        method(name + "_with", &parameters)?;
    }
    Ok(())
}

/// Whether the caller must give the result type, because the operands do not decide it.
fn takes_result_type(instruction: &Instruction) -> bool {
    let opname = instruction.opname.as_str();
    let converts_or_creates = matches!(
        instruction.class.as_deref(),
        Some("Conversion" | "Constant-Creation")
    );
    instruction.has_operand("IdResultType")
        && (EXPLICITLY_TYPED.contains(&opname)
            || converts_or_creates && !INFERRED.contains(&opname))
}

fn parameters(core: &Grammar, instruction: &Instruction) -> Vec<Parameter> {
    let mut parameters = Vec::new();
    if takes_result_type(instruction) {
        parameters.push(Parameter::required("result_type", "TypeId", "result_type"));
    }
    for operand in &instruction.operands {
        if operand.kind.starts_with("IdResult") {
            continue;
        }
        let mut name = identifier(field_name(operand));
        if parameters.iter().any(|earlier| earlier.name == name) {
            name += "_2";
        }
        // A `_with` method exists for its first optional operand, so only later ones are `Option`s.
        let is_optional = operand.quantifier == Quantifier::Optional;
        let is_option = is_optional && parameters.iter().any(|earlier| earlier.is_optional);
        let (ty, encoder) = type_and_encoder(core, operand, is_option);
        parameters.push(Parameter {
            name,
            ty,
            encoder,
            is_optional,
        });
    }
    // The grammar does not list the operands of the operation that this instruction names.
    if instruction.opname == "OpSpecConstantOp" {
        parameters.push(Parameter::required("operands", "impl Encode", "literal"));
    }
    parameters
}

/// The Rust type of an operand's parameter, and the method that encodes it.
fn type_and_encoder(core: &Grammar, operand: &Operand, is_option: bool) -> (String, &'static str) {
    let kind = operand.kind.as_str();
    let repeats = operand.quantifier == Quantifier::Any;
    let (item, encoder) = match kind {
        "IdRef" if is_type_operand(operand) => ("TypeId".to_owned(), "literal"),
        "IdRef" if repeats => return ("impl Operands".into(), "ids"),
        _ if kind.starts_with("Id") && is_option => ("Id".into(), "literal"),
        _ if kind.starts_with("Id") => ("impl Operand".into(), "id"),
        "LiteralString" if is_option => ("&str".into(), "maybe_text"),
        "LiteralString" => ("&str".into(), "text"),
        "LiteralSpecConstantOpInteger" => ("Op".into(), "literal"),
        "LiteralContextDependentNumber" => ("&[u32]".into(), "literal"),
        _ if kind.starts_with("Literal") => ("u32".into(), "literal"),
        "PairLiteralIntegerIdRef" => ("(u64, Id)".into(), "cases"),
        "PairIdRefLiteralInteger" => ("(Id, u32)".into(), "literal"),
        "PairIdRefIdRef" => ("(Id, Id)".into(), "literal"),
        _ if core.has_parameters(kind) && is_option => (format!("With<spec::{kind}>"), "literal"),
        _ if core.has_parameters(kind) => (format!("impl Into<With<spec::{kind}>>"), "with"),
        _ => (format!("spec::{kind}"), "literal"),
    };
    let ty = if repeats {
        format!("&[{item}]")
    } else if is_option {
        format!("Option<{item}>")
    } else {
        item
    };
    (ty, encoder)
}

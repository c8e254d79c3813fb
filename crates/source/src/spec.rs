//! Specialisation constants and WGSL overrides, set from text by id or by name.

use spirula_binary::{Diagnostic, Result};
use spirula_data::Scalar;
use spirula_ir::reflect::{self, SpecConstant};
use spirula_ir::{Module, ScalarKind, SpecValues};

/// The values that `settings` give to the specialisation constants of `module`. Each setting is a
/// constant's id or name, and its value.
pub fn spec_values(module: &Module, settings: &[(String, String)]) -> Result<SpecValues> {
    let declared = reflect::spec_constants(module);
    let mut values = SpecValues::new();
    for (key, text) in settings {
        let is_named = |constant: &&SpecConstant| {
            key.parse() == Ok(constant.spec_id) || constant.name.as_ref() == Some(key)
        };
        let Some(constant) = declared.iter().find(is_named) else {
            return Err(no_such_constant(key, declared.iter().map(name_or_id)));
        };
        let bits = match constant.ty.kind {
            ScalarKind::Bool => parse_bool(key, text)?.into(),
            _ => parse_number(key, text, constant.ty.into())?,
        };
        values.insert(constant.spec_id, bits);
    }
    Ok(values)
}

fn name_or_id(constant: &SpecConstant) -> String {
    let id = || constant.spec_id.to_string();
    constant.name.clone().unwrap_or_else(id)
}

pub(crate) fn parse_bool(key: &str, text: &str) -> Result<bool> {
    match text {
        "true" | "1" => Ok(true),
        "false" | "0" => Ok(false),
        _ => Err(cannot_set(
            key,
            format!("`{text}` is not `true` or `false`"),
        )),
    }
}

/// The bits of a number.
pub(crate) fn parse_number(key: &str, text: &str, scalar: Scalar) -> Result<u64> {
    scalar.parse(text).map_err(|why| cannot_set(key, why))
}

fn cannot_set(key: &str, why: String) -> Diagnostic {
    Diagnostic::usage("invalid-spec", format!("cannot set `{key}`: {why}"))
}

/// The error for a key that is none of `names`.
pub(crate) fn no_such_constant(key: &str, names: impl Iterator<Item = String>) -> Diagnostic {
    let names: Vec<String> = names.map(|name| format!("`{name}`")).collect();
    let note = if names.is_empty() {
        "it has none".to_owned()
    } else {
        format!("it has {}", names.join(", "))
    };
    let message = format!("the shader has no constant `{key}` to set");
    Diagnostic::usage("invalid-spec", message).note(note)
}

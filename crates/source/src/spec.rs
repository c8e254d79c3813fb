//! Specialisation constants and WGSL overrides, set from text by id or by name.

use spirula_binary::{Diagnostic, Result};
use spirula_ir::{Module, ScalarKind, SpecValues, reflect};

use spirula_data::Scalar;

/// The values that `settings` give to the specialisation constants of `module`. Each has a
/// constant's id or name, and its value.
pub fn spec_values(module: &Module, settings: &[(String, String)]) -> Result<SpecValues> {
    let declared = reflect::spec_constants(module);
    let mut values = SpecValues::new();
    for (key, text) in settings {
        let found = declared
            .iter()
            .find(|one| key.parse() == Ok(one.spec_id) || one.name.as_ref() == Some(key));
        let names = declared
            .iter()
            .map(|one| one.name.clone().unwrap_or_else(|| one.spec_id.to_string()));
        let found = found.ok_or_else(|| unknown(key, names))?;
        values.insert(
            found.spec_id,
            value(
                key,
                text,
                (found.ty.kind != ScalarKind::Bool).then(|| found.ty.into()),
            )?,
        );
    }
    Ok(values)
}

/// The bits of `text` as a number, or with no `scalar` as a boolean.
pub(crate) fn value(key: &str, text: &str, scalar: Option<Scalar>) -> Result<u64> {
    let bits = match (scalar, text) {
        (Some(scalar), _) => scalar.parse(text),
        (None, "true" | "1") => Ok(1),
        (None, "false" | "0") => Ok(0),
        (None, _) => Err(format!("`{text}` is not `true` or `false`")),
    };
    bits.map_err(|why| Diagnostic::usage("invalid-spec", format!("cannot set `{key}`: {why}")))
}

pub(crate) fn unknown(key: &str, names: impl Iterator<Item = String>) -> Diagnostic {
    let names = Vec::from_iter(names.map(|name| format!("`{name}`"))).join(", ");
    let error = Diagnostic::usage(
        "invalid-spec",
        format!("the shader has no constant `{key}` to set"),
    );
    error.note(if names.is_empty() {
        "it has none".to_owned()
    } else {
        format!("it has {names}")
    })
}

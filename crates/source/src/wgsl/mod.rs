//! WGSL, through naga.
//!
//! A browser makes every WGSL shader harmless: it clamps indices, bounds loops and guards
//! divisions. All of that is turned off here, because it hides the faults that spirula is there to
//! show. Workgroup memory is still zeroed, since correct shaders rely on it.

mod discard;

use std::error::Error;

use naga::back::pipeline_constants::{PipelineConstantError, process_overrides};
use naga::back::{PipelineConstants, spv};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{ValidationError, ValidationFlags, Validator};
use spirula_binary::{Diagnostic, Location, Result};
use spirula_data::{Scalar, ScalarKind};
use spirula_spec::Version;

use crate::{Options, spec};

/// naga's passes recurse as deeply as a chain of operators or of `else if` is long. So it gets a
/// thread of its own, whose stack grows with the length of the text between these limits.
const MIN_STACK_BYTES: usize = 16 << 20;
const STACK_BYTES_PER_TEXT_BYTE: usize = if cfg!(debug_assertions) {
    16 << 10
} else {
    2 << 10
};
const MAX_STACK_BYTES: usize = 1 << 30;

pub(crate) fn compile(text: &str, name: &str, options: &Options) -> Result<Vec<u32>> {
    let stack = text
        .len()
        .saturating_mul(STACK_BYTES_PER_TEXT_BYTE)
        .clamp(MIN_STACK_BYTES, MAX_STACK_BYTES);
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .stack_size(stack)
            .spawn_scoped(scope, || translate(text, name, options))
            .map_err(|error| Diagnostic::error("limit", format!("cannot start naga: {error}")))?;
        thread
            .join()
            .unwrap_or_else(|_| Err(Diagnostic::unsupported("naga cannot translate this shader")))
    })
}

fn translate(text: &str, name: &str, options: &Options) -> Result<Vec<u32>> {
    let mut module = naga::front::wgsl::parse_str(text).map_err(|error| {
        let diagnostic = with_labels(text, error.message(), error.labels());
        error.notes().fold(diagnostic, Diagnostic::note)
    })?;
    let demotes = discard::prepare(&mut module);
    let mut validator = Validator::new(ValidationFlags::all(), spv::supported_capabilities());
    let info = validator
        .validate(&module)
        .map_err(|error| validation_error(text, &error))?;

    // Only the chosen entry point's overrides need values. A wrong name is reported from the
    // finished module.
    let is_chosen = |entry: &&naga::EntryPoint| Some(&entry.name) == options.entry.as_ref();
    let entry = module
        .entry_points
        .iter()
        .find(is_chosen)
        .map(|entry| (entry.stage, entry.name.as_str()));
    let values = override_values(&module, &options.overrides)?;
    let (mut module, info) = process_overrides(&module, &info, entry, &values)
        .map_err(|error| override_error(text, error))?;
    if demotes {
        discard::mark(module.to_mut());
    }

    let settings = writer_options(text, name, options.compiled_env().spirv);
    let words = spv::write_vec(&module, &info, &settings, None).map_err(|error| {
        Diagnostic::unsupported(format!("naga cannot translate this shader: {error}"))
    })?;
    if demotes {
        discard::demote(words)
    } else {
        Ok(words)
    }
}

/// Asks for source lines and names, and for none of a browser's guards.
fn writer_options<'t>(text: &'t str, name: &'t str, version: Version) -> spv::Options<'t> {
    let unchecked = BoundsCheckPolicy::Unchecked;
    spv::Options {
        lang_version: (version.major, version.minor),
        flags: spv::WriterFlags::DEBUG | spv::WriterFlags::LABEL_VARYINGS,
        bounds_check_policies: BoundsCheckPolicies {
            index: unchecked,
            buffer: unchecked,
            image_load: unchecked,
            binding_array: unchecked,
        },
        force_loop_bounding: false,
        emit_int_div_checks: false,
        zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::Native,
        debug_info: Some(spv::DebugInfo {
            source_code: text,
            file_name: name,
            language: spv::SourceLanguage::WGSL,
        }),
        ..spv::Options::default()
    }
}

/// The values to give naga, each under its override's `@id` if it has one, or else its name.
fn override_values(
    module: &naga::Module,
    settings: &[(String, String)],
) -> Result<PipelineConstants> {
    let all = || module.overrides.iter().map(|(_, declared)| declared);
    let id = |declared: &naga::Override| declared.id.map(|id| id.to_string());
    let mut values = PipelineConstants::default();
    for (key, text) in settings {
        let is_named = |declared: &&naga::Override| {
            id(declared).as_ref() == Some(key) || declared.name.as_ref() == Some(key)
        };
        let Some(declared) = all().find(is_named) else {
            let names = all().filter_map(|declared| declared.name.clone());
            return Err(spec::no_such_constant(key, names));
        };
        let value = match number_type(&module.types[declared.ty]) {
            Some(scalar) => scalar
                .decode(spec::parse_number(key, text, scalar)?)
                .to_f64(),
            None => spec::parse_bool(key, text)?.into(),
        };
        values.insert(id(declared).unwrap_or_else(|| key.clone()), value);
    }
    Ok(values)
}

/// The type of an override, unless it is a boolean.
fn number_type(ty: &naga::Type) -> Option<Scalar> {
    let scalar = ty.inner.scalar()?;
    let kind = match scalar.kind {
        naga::ScalarKind::Float => ScalarKind::Float,
        naga::ScalarKind::Sint => ScalarKind::Signed,
        naga::ScalarKind::Uint => ScalarKind::Unsigned,
        _ => return None,
    };
    Scalar::new(kind, u32::from(scalar.width) * 8)
}

fn override_error(text: &str, error: PipelineConstantError) -> Diagnostic {
    match error {
        PipelineConstantError::MissingValue(key) => {
            let message = format!("the override `{key}` has no default value");
            let help = format!("set it with `--spec {key}=VALUE`");
            Diagnostic::usage("invalid-spec", message).help(help)
        }
        PipelineConstantError::ValidationError(error) => validation_error(text, &error),
        error => Diagnostic::error("compile", format!("with these overrides: {error}")),
    }
}

/// naga wraps a fault in an error for each thing around it. The innermost says most, so that is the
/// message, and the others are notes.
fn validation_error(text: &str, error: &naga::WithSpan<ValidationError>) -> Diagnostic {
    let outermost: &dyn Error = error.as_inner();
    let mut causes: Vec<String> = std::iter::successors(Some(outermost), |&error| error.source())
        .map(ToString::to_string)
        .collect();
    let innermost = causes.pop().unwrap_or_default();
    let innermost_span = error.spans().last().map(|&(span, _)| (span, ""));
    let diagnostic = with_labels(text, &innermost, innermost_span);
    causes.into_iter().rev().fold(diagnostic, Diagnostic::note)
}

/// An error that points at some spans of `text`, each with a label that may be empty.
fn with_labels<'l>(
    text: &str,
    message: &str,
    labels: impl IntoIterator<Item = (naga::Span, &'l str)>,
) -> Diagnostic {
    let mut diagnostic = Diagnostic::error("compile", message);
    for (span, label) in labels {
        if let Some(range) = span.to_range() {
            let mut location = Location::span(text.as_bytes(), range);
            location.label = (!label.is_empty()).then(|| label.to_owned());
            diagnostic.locations.push(location);
        }
    }
    diagnostic
}

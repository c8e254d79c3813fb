//! WGSL, through naga.
//!
//! A browser makes every WGSL shader harmless: it clamps indices, bounds loops and guards divisions. All of that is
//! turned off here, because it hides the faults that spirula is there to show. Workgroup memory is still zeroed, since
//! correct shaders rely on it.

mod discard;

use std::error::Error;

use naga::back::pipeline_constants::{PipelineConstantError, process_overrides};
use naga::back::{PipelineConstants, spv};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{ValidationError, ValidationFlags, Validator};
use spirula_binary::{Diagnostic, Location, Result};
use spirula_spec::Version;

use crate::Options;
use spirula_data::{Scalar, Value};

/// naga's passes recurse as deeply as a chain of operators or of `else if` is long.
const STACK_BYTES: usize = 16 << 20;
const STACK_BYTES_PER_BYTE: usize = if cfg!(debug_assertions) {
    16 << 10
} else {
    2 << 10
};
const MAX_STACK_BYTES: usize = 1 << 30;

pub(crate) fn compile(text: &str, name: &str, options: &Options) -> Result<Vec<u32>> {
    let stack = text
        .len()
        .saturating_mul(STACK_BYTES_PER_BYTE)
        .clamp(STACK_BYTES, MAX_STACK_BYTES);
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .stack_size(stack)
            .spawn_scoped(scope, || translate(text, name, options));
        let thread = thread
            .map_err(|error| Diagnostic::error("limit", format!("cannot start naga: {error}")))?;
        thread
            .join()
            .unwrap_or_else(|_| Err(Diagnostic::unsupported("naga cannot translate this shader")))
    })
}

fn translate(text: &str, name: &str, options: &Options) -> Result<Vec<u32>> {
    let mut module = naga::front::wgsl::parse_str(text).map_err(|error| {
        error.notes().fold(
            marked(text, error.message(), error.labels()),
            Diagnostic::note,
        )
    })?;
    let demotes = discard::prepare(&mut module);
    let mut validator = Validator::new(ValidationFlags::all(), spv::supported_capabilities());
    let info = validator
        .validate(&module)
        .map_err(|error| invalid(text, &error))?;

    // Only the chosen entry point's overrides need values. A wrong name is reported from the finished module.
    let is_chosen = |entry: &&naga::EntryPoint| Some(&entry.name) == options.entry.as_ref();
    let entry = module
        .entry_points
        .iter()
        .find(is_chosen)
        .map(|entry| (entry.stage, entry.name.as_str()));
    let values = overrides(&module, &options.overrides)?;
    let (mut module, info) =
        process_overrides(&module, &info, entry, &values).map_err(|error| match error {
            PipelineConstantError::MissingValue(key) => {
                let error = Diagnostic::usage(
                    "invalid-spec",
                    format!("the override `{key}` has no default value"),
                );
                error.help(format!("set it with `--spec {key}=VALUE`"))
            }
            PipelineConstantError::ValidationError(error) => invalid(text, &error),
            error => Diagnostic::error("compile", format!("with these overrides: {error}")),
        })?;
    if demotes {
        discard::mark(module.to_mut());
    }

    let Version { major, minor, .. } = options.compiled_env().spirv;
    let unchecked = BoundsCheckPolicy::Unchecked;
    let settings = spv::Options {
        lang_version: (major, minor),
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
    };
    let words = spv::write_vec(&module, &info, &settings, None).map_err(|error| {
        Diagnostic::unsupported(format!("naga cannot translate this shader: {error}"))
    })?;
    if demotes {
        discard::demote(words)
    } else {
        Ok(words)
    }
}

/// The values to give naga, each under its override's `@id` if it has one.
fn overrides(module: &naga::Module, settings: &[(String, String)]) -> Result<PipelineConstants> {
    let declared = || module.overrides.iter().map(|(_, declared)| declared);
    let id = |declared: &naga::Override| declared.id.map(|id| id.to_string());
    let mut values = PipelineConstants::default();
    for (key, text) in settings {
        let found = declared()
            .find(|&declared| [id(declared), declared.name.clone()].contains(&Some(key.clone())));
        let found = found.ok_or_else(|| {
            crate::spec::unknown(key, declared().filter_map(|one| one.name.clone()))
        })?;
        let scalar = module.types[found.ty]
            .inner
            .scalar()
            .and_then(|scalar| match scalar.kind {
                naga::ScalarKind::Float => Scalar::named(&format!("f{}", scalar.width * 8)),
                naga::ScalarKind::Sint => Scalar::named(&format!("i{}", scalar.width * 8)),
                naga::ScalarKind::Uint => Scalar::named(&format!("u{}", scalar.width * 8)),
                _ => None,
            });
        let bits = crate::spec::value(key, text, scalar)?;
        let value = scalar.map_or(Value::Int(bits.into()), |scalar| scalar.decode(bits));
        values.insert(
            id(found).or(found.name.clone()).unwrap_or_default(),
            value.to_f64(),
        );
    }
    Ok(values)
}

/// naga wraps a fault in an error for each thing around it. The innermost says most.
fn invalid(text: &str, error: &naga::WithSpan<ValidationError>) -> Diagnostic {
    let causes = std::iter::successors(Some(error.as_inner() as &dyn Error), |&error| {
        error.source()
    });
    let mut causes: Vec<String> = causes.map(ToString::to_string).collect();
    let spans: Vec<_> = error.spans().map(|&(span, _)| (span, "")).collect();
    let diagnostic = marked(
        text,
        &causes.pop().unwrap_or_default(),
        spans.last().copied().into_iter(),
    );
    causes.into_iter().rev().fold(diagnostic, Diagnostic::note)
}

fn marked<'l>(
    text: &str,
    message: &str,
    labels: impl Iterator<Item = (naga::Span, &'l str)>,
) -> Diagnostic {
    let mut diagnostic = Diagnostic::error("compile", message);
    for (span, label) in labels.filter_map(|(span, label)| Some((span.to_range()?, label))) {
        let location = Location::span(text.as_bytes(), span);
        diagnostic.locations.push(if label.is_empty() {
            location
        } else {
            location.label(label)
        });
    }
    diagnostic
}

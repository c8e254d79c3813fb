//! Whether text or a file fits a shader's variable, and what to give it if not.

use spirula_binary::Diagnostic;
use spirula_data::{Data, Scalar, sole_scalar};
use spirula_ir::reflect::{Resource, ResourceKind};
use spirula_ir::{Layout, Shape};

use super::{reinterpreted, too_small};
use crate::slot::{Named, example_slot};
use crate::spelling::with_hint;
use crate::{Hint, Spelling};

/// How many elements an example gives to a runtime array.
const EXAMPLE_ELEMENTS: u32 = 64;

/// The error for a variable that has no data.
pub(crate) fn missing(resource: &Resource, spelling: &dyn Spelling) -> Diagnostic {
    let message = format!("no data is given for {}", Named(resource));
    let error = Diagnostic::usage("missing-data", message);
    with_example(error, resource, spelling)
}

/// What is wrong with `data` for the variables at its binding.
///
/// Several variables may share a binding, as views of one buffer. The data must be large enough
/// for each, and earns a warning only if it suits none.
pub(crate) fn data_misfit(
    data: &Data,
    aliases: &[&Resource],
    spelling: &dyn Spelling,
) -> Option<Diagnostic> {
    let typed_aliases = aliases
        .iter()
        .filter_map(|&resource| Some((resource, resource.layout.as_deref()?)));
    for (resource, layout) in typed_aliases.clone() {
        if let Some(error) = too_small(&Named(resource).to_string(), layout, data.size()) {
            return Some(with_example(error, resource, spelling));
        }
    }

    let mut first_warning = None;
    for (resource, layout) in typed_aliases {
        let warning = other_type(data, resource, layout)
            .or_else(|| partial_element(data, resource, layout, spelling))?;
        first_warning.get_or_insert(warning);
    }
    first_warning
}

/// Zeros are the same in every type, so they earn no warning.
fn other_type(data: &Data, resource: &Resource, layout: &Layout) -> Option<Diagnostic> {
    let given = data.scalar().filter(|_| !data.is_zero())?;
    let declared = sole_scalar(layout)?;
    let declaration = format!("{} holds {declared}", Named(resource));
    reinterpreted(&declaration, declared, given)
}

/// A runtime array should end after an element, or in its padding.
fn partial_element(
    data: &Data,
    resource: &Resource,
    layout: &Layout,
    spelling: &dyn Spelling,
) -> Option<Diagnostic> {
    let (offset, stride) = layout.runtime_array()?;
    let (_, element) = last_member(layout).part(0)?;
    let size = data.size();
    let left_over = size
        .checked_sub(offset.into())?
        .checked_rem(stride.into())?;
    if left_over == 0 || left_over >= element.size.into() {
        return None;
    }
    let message = format!(
        "the {size} bytes of {} end inside an element: it has a `{element}` every {stride} bytes",
        Named(resource)
    );
    let warning = Diagnostic::warning("wrong-size", message);
    Some(with_example(warning, resource, spelling))
}

/// What a struct ends in, at any depth.
fn last_member(mut layout: &Layout) -> &Layout {
    while let Shape::Struct { members, .. } = &layout.shape
        && let Some(last) = members.last()
    {
        layout = &last.layout;
    }
    layout
}

/// Adds the variable's type, and a way to give it zeros.
fn with_example(
    diagnostic: Diagnostic,
    resource: &Resource,
    spelling: &dyn Spelling,
) -> Diagnostic {
    let Some(layout) = resource.layout.as_deref() else {
        return diagnostic;
    };
    let size = match layout.runtime_array() {
        Some((0, stride)) => format!("{stride} bytes for each element"),
        Some((offset, stride)) => format!("{offset} bytes and {stride} for each element"),
        None => format!("{} bytes", layout.size),
    };
    let diagnostic = diagnostic.note(format!("its type is `{:#}`: {size}", layout.unwrapped()));

    let example_bytes = match layout.runtime_array() {
        Some((offset, stride)) => offset.saturating_add(stride.saturating_mul(EXAMPLE_ELEMENTS)),
        None => layout.size,
    };
    let scalar = sole_scalar(layout).unwrap_or(Scalar::U32);
    let name = resource.name.as_deref().filter(|name| is_plain(name));
    let slot = example_slot(resource, name);
    let hint = Hint::ZeroBuffer {
        slot: (resource.kind != ResourceKind::PushConstants).then_some(&slot),
        scalar,
        count: example_bytes.div_ceil(scalar.size() as u32),
    };
    with_hint(diagnostic, spelling, hint)
}

/// Whether a name can be written as a slot without any quoting.
fn is_plain(name: &str) -> bool {
    name.chars()
        .all(|character| character.is_alphanumeric() || matches!(character, '_' | '.'))
}

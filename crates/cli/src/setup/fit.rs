//! Whether the data on the command line fits the shader's variables, and what to write if it does not.
//!
//! Several variables may share a binding, as views of one buffer. It must be large enough for each, and earns a warning
//! only if it suits none.

use spirula_binary::Diagnostic;
use spirula_data::{Data, Scalar, ScalarKind, sole_scalar};
use spirula_ir::reflect::{Count, Resource, ResourceKind};
use spirula_ir::{Layout, Shape};

use super::slot::Called;

/// How many elements an example gives to a runtime array.
const EXAMPLE_LENGTH: u32 = 64;

pub fn missing(resource: &Resource) -> Diagnostic {
    advise(
        Diagnostic::usage(
            "missing-data",
            format!("no data is given for {}", Called(resource)),
        ),
        resource,
    )
}

/// What is wrong with `data` for the variables that it is bound to.
pub fn judge(data: &Data, views: &[&Resource]) -> Option<Diagnostic> {
    let typed = || {
        views
            .iter()
            .filter_map(|&resource| Some((resource, resource.layout.as_deref()?)))
    };
    if let Some((resource, layout)) = typed().find(|(_, layout)| data.size() < layout.size.into()) {
        let message = format!(
            "{} needs {} bytes, but is given {}",
            Called(resource),
            layout.size,
            data.size()
        );
        return Some(advise(Diagnostic::usage("wrong-size", message), resource));
    }
    let warnings = typed()
        .map(|(it, layout)| other_type(data, it, layout).or_else(|| ragged(data, it, layout)));
    warnings.collect::<Option<Vec<_>>>()?.into_iter().next()
}

/// Integers of any width may be packed into others, and bytes and zeros suit every type.
fn other_type(data: &Data, resource: &Resource, layout: &Layout) -> Option<Diagnostic> {
    let given = data.scalar()?;
    let declared = sole_scalar(layout)?;
    let has_float = [given, declared]
        .iter()
        .any(|scalar| scalar.kind() == ScalarKind::Float);
    let message = format!(
        "{} holds {declared}, but is given the bits of {given}",
        Called(resource)
    );
    (given != declared && has_float && given != Scalar::U8 && !data.is_zero()).then(|| {
        Diagnostic::warning("wrong-type", message).help(format!(
            "nothing is converted, so give it {declared} values"
        ))
    })
}

/// A runtime array should end after an element, or in its padding.
fn ragged(data: &Data, resource: &Resource, layout: &Layout) -> Option<Diagnostic> {
    let (offset, stride) = layout.runtime_array()?;
    let left = data
        .size()
        .checked_sub(offset.into())?
        .checked_rem(stride.into())?;
    let element = last_part(layout).part(0)?.1;
    let called = Called(resource);
    let size = data.size();
    let message = format!(
        "the {size} bytes of {called} end inside an element: it has a `{element}` every {stride} bytes"
    );
    (1..element.size.into())
        .contains(&left)
        .then(|| advise(Diagnostic::warning("wrong-size", message), resource))
}

/// What a struct ends in, at any depth.
fn last_part(layout: &Layout) -> &Layout {
    let Shape::Struct { members, .. } = &layout.shape else {
        return layout;
    };
    members
        .last()
        .map_or(layout, |last| last_part(&last.layout))
}

/// Adds the variable's type, and a flag that would supply it.
fn advise(diagnostic: Diagnostic, resource: &Resource) -> Diagnostic {
    let Some(layout) = resource.layout.as_deref() else {
        return diagnostic;
    };
    let (size, example) = match layout.runtime_array() {
        Some((0, stride)) => (
            format!("{stride} bytes for each element"),
            stride.saturating_mul(EXAMPLE_LENGTH),
        ),
        Some((offset, stride)) => (
            format!("{offset} bytes and {stride} for each element"),
            offset.saturating_add(stride.saturating_mul(EXAMPLE_LENGTH)),
        ),
        None => (format!("{} bytes", layout.size), layout.size),
    };
    let is_plain = |name: &&String| {
        name.chars()
            .all(|c| c.is_alphanumeric() || c == '_' || c == '.')
    };
    let numbers = || format!("{}:{}", resource.set, resource.binding.unwrap_or(0));
    let slot = resource
        .name
        .as_ref()
        .filter(is_plain)
        .cloned()
        .unwrap_or_else(numbers);
    let flag = match (resource.kind, resource.count) {
        (ResourceKind::PushConstants, _) => "--push '".to_owned(),
        (_, Count::Single) => format!("--buffer '{slot}="),
        _ => format!("--buffer '{slot}[0]="),
    };
    let scalar = sole_scalar(layout).unwrap_or(Scalar::U32);
    let zeros = format!("{scalar}[{}]:0", example.div_ceil(scalar.size() as u32));
    diagnostic
        .note(format!("its type is `{:#}`: {size}", layout.unwrapped()))
        .help(format!(
            "`{flag}{zeros}'` gives it zeros; the data can also be JSON, a list or `@FILE`"
        ))
}

//! Whether some contents fit the type that a shader declares for them.
//!
//! Nothing is converted, so contents of the wrong type would run and give nonsense. What can be
//! checked depends on what the contents say about themselves:
//!
//! | Contents | They state | Checked in |
//! | --- | --- | --- |
//! | Text and files, for a variable | Their size, and perhaps one scalar type | [`data`] |
//! | The caller's slice, for a variable | The size of an element too | [`host`] |
//! | Either, for a kernel's argument | The same, but pointers may be cast | [`argument`] |
//!
//! The rules that they share are here.

mod argument;
mod data;
mod host;

use spirula_binary::Diagnostic;
use spirula_data::{Scalar, ScalarKind};
use spirula_ir::Layout;

pub(crate) use self::argument::{argument_type_misfit, check_host_elements};
pub(crate) use self::data::{data_misfit, missing};
pub(crate) use self::host::host_misfit;

/// The error for `size` bytes that do not hold all of a type's fixed part.
fn too_small(subject: &str, layout: &Layout, size: u64) -> Option<Diagnostic> {
    let needed = layout.size;
    (size < needed.into()).then(|| {
        let message = format!("{subject} needs {needed} bytes, but is given {size}");
        Diagnostic::usage("wrong-size", message)
    })
}

/// The warning for numbers whose bits the shader would take for other numbers. `declaration` is a
/// clause such as `` `sums` holds f32 ``.
///
/// Integers of any width may be packed into others, and bytes suit every type.
fn reinterpreted(declaration: &str, declared: Scalar, given: Scalar) -> Option<Diagnostic> {
    let has_float = declared.kind() == ScalarKind::Float || given.kind() == ScalarKind::Float;
    (given != declared && has_float && given != Scalar::U8).then(|| {
        let message = format!("{declaration}, but is given the bits of {given}");
        let help = format!("nothing is converted, so give it {declared} values");
        Diagnostic::warning("wrong-type", message).help(help)
    })
}

//! Whether some contents fit an argument of a kernel.
//!
//! A kernel may cast a pointer to any other, and compilers declare a `void *` as a pointer to
//! bytes. So these rules are looser than those for a shader's buffers.

use spirula_binary::{Diagnostic, Result};
use spirula_data::{Scalar, sole_scalar};
use spirula_ir::kernel::{Argument, ArgumentKind};
use spirula_ir::{Sequence, Shape};

use super::reinterpreted;
use crate::HostSlice;
use crate::bound::Source;
use crate::kernel::{describe, element};

/// The warning for numbers of another type than the numbers or the vectors that an argument holds.
pub(crate) fn argument_type_misfit(source: &Source<'_>, argument: &Argument) -> Option<Diagnostic> {
    let holds_numbers = match element(argument).shape {
        Shape::Scalar(_) => true,
        Shape::Sequence { kind, .. } => kind == Sequence::Vector,
        _ => false,
    };
    let given = source.scalar()?;
    let declared = sole_scalar(&argument.layout)?;
    let points_to_bytes = declared == Scalar::U8 && argument.kind != ArgumentKind::Value;
    if !holds_numbers || points_to_bytes || source.is_zero() {
        return None;
    }
    reinterpreted(&describe(argument), declared, given)
}

/// Fails unless a slice's elements line up with those behind a pointer: the size of one must be a
/// multiple of the other's. So `[f32; 3]` is refused for `float3`, which takes 16 bytes.
pub(crate) fn check_host_elements(slice: &HostSlice<'_>, argument: &Argument) -> Result<()> {
    let Some((_, stride)) = argument.layout.runtime_array() else {
        return Ok(());
    };
    let stride = stride as usize;
    let size = slice.element.size;
    if stride.is_multiple_of(size) || size.is_multiple_of(stride) {
        return Ok(());
    }
    let message = format!(
        "{}, with an element every {stride} bytes, but `{}` takes {size}",
        describe(argument),
        slice.element.name
    );
    Err(Diagnostic::usage("layout-mismatch", message).help(super::host::MISMATCH_HELP))
}

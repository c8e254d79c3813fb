//! SPIR-V has one layout for kernels, which is SPIR's: little-endian, and each number, vector and pointer aligned to
//! its size. What a module's data layout does not state is taken to be the same.

use super::prelude::*;
use super::writer::container;

/// The integer as wide as a pointer, which is the target's `size` unless the layout says otherwise. Any other
/// difference is refused.
pub fn size_type(layout: &str, size: Ty) -> Result<Ty> {
    let stated = layout
        .split('-')
        .find_map(|entry| entry.strip_prefix("p:").or(entry.strip_prefix("p0:")));
    let (size, pointer) = match (stated.and_then(|it| it.split(':').next()), size) {
        (Some("32"), _) | (None, I32) => (I32, 32),
        _ => (I64, 64),
    };
    let Some(entry) = layout.split('-').find(|entry| differs(entry, pointer)) else {
        return Ok(size);
    };
    let error = refusal(format!("a module whose `target datalayout` has `{entry}`"));
    Err(error
        .note("that is not SPIR's layout")
        .help("compile it with `-target spir64` or `-target spir`"))
}

fn differs(entry: &str, pointer: u32) -> bool {
    let Some((kind, numbers)) = entry.split_at_checked(1) else {
        return false;
    };
    let numbers = numbers.split(':').map(|it| {
        if it.is_empty() {
            Some(0)
        } else {
            it.parse::<u32>().ok()
        }
    });
    match (kind, numbers.collect::<Option<Vec<_>>>().as_deref()) {
        ("E", _) => true,
        ("p", Some(&[..=GENERIC, size, align, ref rest @ ..])) => {
            [size, align, rest.get(1).copied().unwrap_or(size)] != [pointer; 3]
        }
        ("i", Some(&[bits @ ..=64, align, ..]))
        | ("f", Some(&[bits @ (16 | 32 | 64), align, ..]))
        | ("v", Some(&[bits @ ..=1024, align, ..])) => align != container(bits),
        ("a", Some(&[_, align, ..])) => align > 8,
        _ => false,
    }
}

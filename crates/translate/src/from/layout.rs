//! Checks a module's target triple and data layout.
//!
//! SPIR-V has one layout for kernels, which is SPIR's: little-endian, with each number, vector and
//! pointer aligned to its size. What a data layout does not state is taken to be the same.

use super::prelude::*;
use super::writer::container;

const TARGET_HELP: &str = "compile it with `-target spir64` or `-target spir`";

/// The integer that is as wide as a pointer. The layout's width counts before the triple's, and
/// any other difference from SPIR's layout is refused.
pub fn size_type(triple: &str, layout: &str) -> Result<Ty> {
    let target_bits = match triple.split(['-', 'v']).collect::<Vec<_>>()[..] {
        ["spir64", ..] | ["spir", "64", ..] => 64,
        ["spir", "32", ..] => 32,
        ["spir", ..] if !triple.starts_with("spirv") => 32,
        _ => return Err(refusal(format!("a module for the target `{triple}`")).help(TARGET_HELP)),
    };
    let pointer_entry = layout
        .split('-')
        .find_map(|entry| entry.strip_prefix("p:").or(entry.strip_prefix("p0:")));
    let pointer_bits = match pointer_entry.and_then(|entry| entry.split(':').next()) {
        Some("32") => 32,
        Some(_) => 64,
        None => target_bits,
    };
    if let Some(entry) = layout.split('-').find(|entry| differs(entry, pointer_bits)) {
        let error = refusal(format!("a module whose `target datalayout` has `{entry}`"));
        return Err(error.note("that is not SPIR's layout").help(TARGET_HELP));
    }
    Ok(if pointer_bits == 32 { I32 } else { I64 })
}

/// Whether one entry of a data layout, such as `v96:128`, contradicts SPIR's.
fn differs(entry: &str, pointer_bits: u32) -> bool {
    let Some((kind, numbers)) = entry.split_at_checked(1) else {
        return false;
    };
    let numbers = numbers.split(':').map(|field| {
        if field.is_empty() {
            Some(0)
        } else {
            field.parse::<u32>().ok()
        }
    });
    match (kind, numbers.collect::<Option<Vec<_>>>().as_deref()) {
        ("E", _) => true,
        ("p", Some(&[..=GENERIC, size, align, ref rest @ ..])) => {
            [size, align, rest.get(1).copied().unwrap_or(size)] != [pointer_bits; 3]
        }
        ("i", Some(&[bits @ ..=64, align, ..]))
        | ("f", Some(&[bits @ (16 | 32 | 64), align, ..]))
        | ("v", Some(&[bits @ ..=1024, align, ..])) => align != container(bits),
        ("a", Some(&[_, align, ..])) => align > 8,
        _ => false,
    }
}

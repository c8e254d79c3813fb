//! The text that describes a buffer's contents, which the manual calls `DATA`.

use std::path::Path;

use spirula_binary::{Diagnostic, Result};
use spirula_ir::Layout;

use crate::data::Pattern;
use crate::layout::leaf_type_at;
use crate::{Address, Data, Scalar, json};

impl Data {
    /// Reads `@FILE`, JSON, `TYPE:1,2,3`, `TYPE[N]:PATTERN` or `&NAME`.
    ///
    /// JSON is laid out as `layout`, and needs one. `seed` decides what `random` gives.
    pub fn parse(text: &str, layout: Option<&Layout>, seed: u64) -> Result<Self> {
        let text = text.trim();
        if let Some(path) = text.strip_prefix('@') {
            return Self::open(Path::new(path), layout);
        }
        if text.starts_with('&') {
            return parse_list(Scalar::U64, text, layout);
        }
        if is_json(text) {
            return json::read(text, layout);
        }

        let (ty, values) = text
            .split_once(':')
            .ok_or_else(|| not_data(format!("`{text}` is not data")))?;
        match ty.strip_suffix(']').and_then(|ty| ty.split_once('[')) {
            Some((ty, count)) => parse_pattern(parse_type(ty)?, count, values.trim(), seed),
            None => parse_list(parse_type(ty)?, values, layout),
        }
    }
}

/// Text that opens as JSON counts even if it is malformed, so that the error can point into it.
fn is_json(text: &str) -> bool {
    text.starts_with(['[', '{', '"']) || serde_json::from_str::<serde_json::Value>(text).is_ok()
}

fn parse_type(name: &str) -> Result<Scalar> {
    Scalar::named(name).ok_or_else(|| not_data(format!("`{name}` is not a type")))
}

fn parse_pattern(scalar: Scalar, count: &str, pattern: &str, seed: u64) -> Result<Data> {
    let count = Scalar::U64
        .parse(count.trim())
        .map_err(|_| not_data(format!("`{count}` is not a length")))?;
    let pattern = match pattern {
        "iota" => Pattern::Iota,
        "random" => Pattern::Random { seed },
        value => Pattern::Repeat(scalar.parse(value).map_err(not_data)?),
    };
    Ok(Data::from_pattern(scalar, count, pattern))
}

/// Reads values with commas between them. A value may name another type, as in `1,2,f32:3,4`, which
/// holds from there on. Each value starts at a multiple of its own size.
fn parse_list(first_type: Scalar, items: &str, layout: Option<&Layout>) -> Result<Data> {
    let mut scalar = first_type;
    let mut has_one_type = true;
    let mut bytes = Vec::new();
    let mut addresses = Vec::new();
    for item in items.trim_end().trim_end_matches(',').split(',') {
        let mut item = item.trim();
        if let Some((name, value)) = item.split_once(':')
            && let Some(next_type) = Scalar::named(name)
        {
            scalar = next_type;
            has_one_type = false;
            item = value.trim();
        }
        let offset = bytes.len().next_multiple_of(scalar.size());
        bytes.resize(offset + scalar.size(), 0);

        if !item.starts_with('&') {
            scalar.store(&mut bytes, offset, scalar.parse(item).map_err(not_data)?);
        } else if scalar == Scalar::U64 {
            let ty = layout.and_then(|layout| leaf_type_at(layout, offset.try_into().ok()?));
            addresses.extend(Address::parse(item, offset, ty));
        } else {
            let message = format!("the address `{item}` is a u64, not a {scalar}");
            return Err(not_data(message));
        }
    }
    let mut data = Data::from_bytes(bytes);
    data.scalar = has_one_type.then_some(first_type);
    data.addresses = addresses;
    Ok(data)
}

fn not_data(message: String) -> Diagnostic {
    Diagnostic::usage("invalid-data", message).help(
        "data is `@FILE`, JSON, `TYPE:1,2,3`, or `TYPE[N]:` and then one value, `iota` or \
         `random`; the types are u8 to u64, i8 to i64 and f16 to f64",
    )
}

//! JSON to bytes, laid out by the shader's own types.
//!
//! The text is read in one pass with no tree in between, so an error has the line and column where
//! it arose. A [`Place`] is serde's visitor for one value: it knows the value's type and offset.

use std::fmt;

use serde::de::{
    self, DeserializeSeed, Deserializer, Error as _, IgnoredAny, MapAccess, SeqAccess, Visitor,
};
use spirula_binary::{Diagnostic, Location, Result};
use spirula_ir::{Layout, Member, Shape};

use crate::layout::{inside_wrappers, stored_as};
use crate::show::member_name;
use crate::{Address, Data, Scalar, Value, sole_scalar};

/// The most bytes that JSON may spell out, padding included.
const MAX_BYTES: usize = 1 << 31;

pub(crate) fn read(text: &str, layout: Option<&Layout>) -> Result<Data> {
    let Some(layout) = layout else {
        let error = Diagnostic::usage(
            "invalid-data",
            "the shader gives no type to lay this JSON out by",
        );
        return Err(error.help("give the values a type, as in `u32:1,2,3`"));
    };
    let mut output = Output::default();
    let whole = Place {
        output: &mut output,
        layout,
        offset: 0,
    };
    let mut reader = serde_json::Deserializer::from_str(text);
    whole
        .deserialize(&mut reader)
        .and_then(|()| reader.end())
        .map_err(|error| to_diagnostic(&error, text, layout))?;

    let mut data = Data::from_bytes(output.bytes);
    data.addresses = output.addresses;
    Ok(data)
}

fn to_diagnostic(error: &serde_json::Error, text: &str, layout: &Layout) -> Diagnostic {
    let lines_before = text
        .split_inclusive('\n')
        .take(error.line().saturating_sub(1));
    let line_start: usize = lines_before.map(str::len).sum();
    let at = line_start + error.column().saturating_sub(1);
    let location = Location::span(text.as_bytes(), at..at + 1);

    // serde_json ends each message with its place, which the location shows already.
    let message = error.to_string();
    let (message, _) = message.rsplit_once(" at line ").unwrap_or((&message, ""));
    let diagnostic = Diagnostic::error("invalid-data", message).at(location);

    // Python writes these, though JSON has no such words.
    let rest = text.get(at..).unwrap_or_default();
    if rest.starts_with("NaN") || rest.starts_with("Infinity") {
        diagnostic.help(r#"write it as a string: "nan", "inf" or "-inf""#)
    } else {
        diagnostic.note(format!("the shader's type is `{:#}`", layout.unwrapped()))
    }
}

/// What has been read so far.
#[derive(Default)]
struct Output {
    bytes: Vec<u8>,
    addresses: Vec<Address>,
}

/// Where the next JSON value goes, and as what type.
struct Place<'a> {
    output: &'a mut Output,
    layout: &'a Layout,
    offset: usize,
}

impl<'a> Place<'a> {
    fn part(&mut self, offset: u32, layout: &'a Layout) -> Place<'_> {
        Place {
            output: self.output,
            layout,
            offset: self.offset + offset as usize,
        }
    }

    /// The member of a struct that has only one. JSON may leave such a struct out.
    fn only_member(&self) -> Option<&'a Member> {
        match &self.layout.shape {
            Shape::Struct { members, .. } if members.len() == 1 => members.first(),
            _ => None,
        }
    }

    /// Makes the output long enough for `size` bytes at this place.
    fn reserve<E: de::Error>(&mut self, size: usize) -> Result<(), E> {
        if self.offset + size > MAX_BYTES {
            return Err(E::custom(format!(
                "the data is over the limit of {MAX_BYTES} bytes for JSON"
            )));
        }
        let bytes = &mut self.output.bytes;
        bytes.resize(bytes.len().max(self.offset + size), 0);
        Ok(())
    }

    /// Stores a number, which the JSON spelt as `text`.
    fn number<E: de::Error>(mut self, value: Value, text: &dyn fmt::Display) -> Result<(), E> {
        let (offset, inner) = inside_wrappers(self.layout);
        let stored = stored_as(inner).and_then(|scalar| Some((scalar, scalar.encode(value)?)));
        let (scalar, bits) = stored.ok_or_else(|| mismatch(inner, text))?;
        self.reserve(offset + scalar.size())?;
        scalar.store(&mut self.output.bytes, self.offset + offset, bits);
        Ok(())
    }
}

/// Shows what JSON a type needs, for messages.
struct Wanted<'l>(&'l Layout);

impl fmt::Display for Wanted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(layout) = self;
        match layout.shape {
            Shape::Pointer(_) => f.write_str("an address such as \"&name\""),
            Shape::Scalar(_) => write!(f, "a value of type {layout}"),
            Shape::Sequence { .. } => write!(f, "a list for `{layout}`"),
            Shape::Struct { .. } => write!(f, "an object for `{layout:#}`"),
        }
    }
}

fn mismatch<E: de::Error>(layout: &Layout, found: impl fmt::Display) -> E {
    E::custom(format!("expected {}, found {found}", Wanted(layout)))
}

impl<'de> DeserializeSeed<'de> for Place<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Place<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", Wanted(self.layout))
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<(), E> {
        self.number(Value::Int(value.into()), &value)
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<(), E> {
        self.number(Value::Int(value.into()), &value)
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<(), E> {
        self.number(Value::Int(value.into()), &value)
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<(), E> {
        self.number(Value::Float(value), &format_args!("{value:?}"))
    }

    /// A string holds what JSON has no number for: an address, hexadecimal, infinity or a NaN.
    fn visit_str<E: de::Error>(mut self, text: &str) -> Result<(), E> {
        let (offset, inner) = inside_wrappers(self.layout);
        // Some shaders hold an address as a 64-bit integer, or as two 32-bit ones.
        let can_hold_address =
            inner.size == 8 && matches!(sole_scalar(inner), Some(Scalar::U64 | Scalar::U32));
        if can_hold_address
            && let Some(address) = Address::parse(text, self.offset + offset, Some(inner.ty))
        {
            self.output.addresses.push(address);
            return self.reserve(offset + 8);
        }
        match Value::parse(text) {
            Some(value) => self.number(value, &text),
            None => Err(mismatch(inner, format_args!("{text:?}"))),
        }
    }

    /// A list holds the elements of an array, a vector or a matrix, or a struct's members in order.
    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        if let Some(only) = self.only_member() {
            return self.part(only.offset, &only.layout).visit_seq(items);
        }
        let layout = self.layout;
        let wanted = match &layout.shape {
            Shape::Sequence { count, .. } => *count,
            Shape::Struct { members, .. } => Some(members.len() as u32),
            _ => return Err(mismatch(layout, "a list")),
        };
        let mut found = 0;
        while let Some((offset, part)) = layout.part(found)
            && items.next_element_seed(self.part(offset, part))?.is_some()
        {
            found += 1;
        }
        let has_more =
            layout.part(found).is_none() && items.next_element::<IgnoredAny>()?.is_some();

        let wrong_length = |wanted: u32, found: &dyn fmt::Display| {
            let message = format!("expected {wanted} items for `{layout}`, found {found}");
            Err(A::Error::custom(message))
        };
        match (wanted, layout.runtime_array()) {
            (Some(wanted), _) if has_more => wrong_length(wanted, &"more"),
            (Some(wanted), _) if found < wanted => wrong_length(wanted, &found),
            // The last element of a runtime array gets its padding too.
            (None, Some((_, stride))) => self.reserve(found as usize * stride as usize),
            _ => Ok(()),
        }
    }

    /// An object holds each member of a struct once, in any order.
    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<(), A::Error> {
        if let Some(only) = self.only_member().filter(|only| only.name.is_none()) {
            return self.part(only.offset, &only.layout).visit_map(entries);
        }
        let layout = self.layout;
        let Shape::Struct { members, .. } = &layout.shape else {
            return Err(mismatch(layout, "an object"));
        };
        let mut is_given = vec![false; members.len()];
        while let Some(key) = entries.next_key::<String>()? {
            let index = (0..members.len())
                .find(|&index| member_name(members, index) == key)
                .ok_or_else(|| A::Error::custom(format!("`{layout:#}` has no member `{key}`")))?;
            if is_given[index] {
                let message = format!("the member `{key}` is given twice");
                return Err(A::Error::custom(message));
            }
            is_given[index] = true;
            let member = &members[index];
            entries.next_value_seed(self.part(member.offset, &member.layout))?;
        }
        if let Some(index) = is_given.iter().position(|is_given| !is_given) {
            let name = member_name(members, index);
            return Err(A::Error::custom(format!("the member `{name}` is missing")));
        }
        Ok(())
    }
}

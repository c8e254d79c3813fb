//! JSON to bytes, laid out by the shader's own types.
//!
//! The text is read in one pass with no tree in between, so an error has the line and column where it arose.

use std::fmt;

use serde::de::{
    self, DeserializeSeed, Deserializer, Error as _, IgnoredAny, MapAccess, SeqAccess, Visitor,
};
use spirula_binary::{Diagnostic, Location, Result};
use spirula_ir::{Layout, Member, Shape};

use super::{Address, Data, leaf, show::member_name};
use crate::{Scalar, Value};

/// The most bytes that JSON may spell out, padding included.
const MAX_BYTES: usize = 1 << 31;

pub(super) fn read(text: &str, layout: Option<&Layout>) -> Result<Data> {
    let Some(layout) = layout else {
        let error = Diagnostic::usage(
            "invalid-data",
            "the shader gives no type to lay this JSON out by",
        );
        return Err(error.help("give the values a type, as in `u32:1,2,3`"));
    };
    let mut output = Output::default();
    let mut reader = serde_json::Deserializer::from_str(text);
    if let Err(error) = (Place {
        output: &mut output,
        layout,
        offset: 0,
    })
    .deserialize(&mut reader)
    .and_then(|()| reader.end())
    {
        let line_start: usize = text
            .split_inclusive('\n')
            .take(error.line().saturating_sub(1))
            .map(str::len)
            .sum();
        let at = line_start + error.column().saturating_sub(1);
        let message = error.to_string();
        let message = message
            .rsplit_once(" at line ")
            .map_or(&*message, |(message, _)| message);
        let error = Diagnostic::error("invalid-data", message)
            .at(Location::span(text.as_bytes(), at..at + 1));
        // Python writes these, though JSON has no such words.
        let is_special = text
            .get(at..)
            .is_some_and(|rest| rest.starts_with("NaN") || rest.starts_with("Infinity"));
        if is_special {
            return Err(error.help(r#"write it as a string: "nan", "inf" or "-inf""#));
        }
        return Err(error.note(format!("the shader's type is `{:#}`", layout.unwrapped())));
    }
    Ok(Data {
        addresses: output.addresses,
        ..Data::from_bytes(output.bytes)
    })
}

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
    fn part(&mut self, offset: usize, layout: &'a Layout) -> Place<'_> {
        Place {
            output: self.output,
            layout,
            offset: self.offset + offset,
        }
    }

    /// The member of a struct that has only one. JSON may leave such a struct out.
    fn only_member(&self) -> Option<&'a Member> {
        match &self.layout.shape {
            Shape::Struct { members, .. } if members.len() == 1 => members.first(),
            _ => None,
        }
    }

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

    fn number<E: de::Error>(mut self, value: Value, text: &dyn fmt::Display) -> Result<(), E> {
        let (offset, inner) = super::unwrapped(self.layout);
        let stored = leaf(inner).and_then(|scalar| Some((scalar, scalar.encode(value)?)));
        let (scalar, bits) =
            stored.ok_or_else(|| E::custom(format!("expected {}, found {text}", Wanted(inner))))?;
        self.reserve(offset + scalar.size())?;
        scalar.store(&mut self.output.bytes, self.offset + offset, bits);
        Ok(())
    }
}

struct Wanted<'l>(&'l Layout);

impl fmt::Display for Wanted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.shape {
            Shape::Pointer(_) => f.write_str("an address such as \"&name\""),
            Shape::Scalar(_) => write!(f, "a value of type {}", self.0),
            Shape::Sequence { .. } => write!(f, "a list for `{}`", self.0),
            Shape::Struct { .. } => write!(f, "an object for `{:#}`", self.0),
        }
    }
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

    /// A string holds what JSON has no number for: an address, hexadecimal, an infinity or a NaN.
    fn visit_str<E: de::Error>(mut self, text: &str) -> Result<(), E> {
        let (offset, inner) = super::unwrapped(self.layout);
        let holds_address =
            inner.size == 8 && matches!(super::sole_scalar(inner), Some(Scalar::U64 | Scalar::U32));
        match (
            Address::parse(text, self.offset + offset, Some(inner.ty)),
            Value::parse(text),
        ) {
            (Some(address), _) if holds_address => {
                self.output.addresses.push(address);
                self.reserve(offset + 8)
            }
            (_, Some(value)) => self.number(value, &text),
            _ => Err(E::custom(format!(
                "expected {}, found {text:?}",
                Wanted(inner)
            ))),
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        if let Some(only) = self.only_member() {
            return self
                .part(only.offset as usize, &only.layout)
                .visit_seq(items);
        }
        let layout = self.layout;
        let mut found = 0;
        let wanted = match &layout.shape {
            Shape::Sequence { count, .. } => *count,
            Shape::Struct { members, .. } => Some(members.len() as u32),
            _ => {
                return Err(A::Error::custom(format!(
                    "expected {}, found a list",
                    Wanted(layout)
                )));
            }
        };
        while let Some((offset, part)) = layout.part(found)
            && items
                .next_element_seed(self.part(offset as usize, part))?
                .is_some()
        {
            found += 1;
        }
        let too_many =
            layout.part(found).is_none() && items.next_element::<IgnoredAny>()?.is_some();
        match (wanted, layout.runtime_array()) {
            (Some(wanted), _) if too_many || found < wanted => {
                let found = if too_many {
                    "more".to_owned()
                } else {
                    found.to_string()
                };
                Err(A::Error::custom(format!(
                    "expected {wanted} items for `{layout}`, found {found}"
                )))
            }
            (None, Some((_, stride))) => self.reserve(found as usize * stride as usize),
            _ => Ok(()),
        }
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<(), A::Error> {
        if let Some(only) = self.only_member().filter(|only| only.name.is_none()) {
            return self
                .part(only.offset as usize, &only.layout)
                .visit_map(entries);
        }
        let layout = self.layout;
        let Shape::Struct { members, .. } = &layout.shape else {
            return Err(A::Error::custom(format!(
                "expected {}, found an object",
                Wanted(layout)
            )));
        };
        let mut given = vec![false; members.len()];
        while let Some(key) = entries.next_key::<String>()? {
            let index = (0..members.len()).find(|&index| member_name(members, index) == key);
            let index = index
                .ok_or_else(|| A::Error::custom(format!("`{layout:#}` has no member `{key}`")))?;
            if std::mem::replace(&mut given[index], true) {
                return Err(A::Error::custom(format!(
                    "the member `{key}` is given twice"
                )));
            }
            entries.next_value_seed(
                self.part(members[index].offset as usize, &members[index].layout),
            )?;
        }
        match given.iter().position(|given| !given) {
            Some(index) => Err(A::Error::custom(format!(
                "the member `{}` is missing",
                member_name(members, index)
            ))),
            None => Ok(()),
        }
    }
}

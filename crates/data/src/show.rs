//! Bytes as text, by the shader's own types and member names: for people, or as JSON that reads back the same.

use std::borrow::Cow;
use std::io::{self, Write};

use spirula_ir::{Layout, Member, Shape};

use super::{View, leaf, texels};
use crate::Scalar;

/// The most scalars that share a line.
const PER_LINE: usize = 16;

/// Writes a buffer for people to read, and ends the line.
pub fn print(out: &mut dyn Write, bytes: &[u8], view: View<'_>) -> io::Result<()> {
    Writer {
        out,
        bytes,
        is_json: false,
        depth: 0,
    }
    .whole(view)
}

pub(super) fn json(out: &mut dyn Write, bytes: &[u8], view: View<'_>) -> io::Result<()> {
    Writer {
        out,
        bytes,
        is_json: true,
        depth: 0,
    }
    .whole(view)
}

/// A member's name, or else its index.
pub(super) fn member_name(members: &[Member], index: usize) -> Cow<'_, str> {
    members[index]
        .name
        .as_deref()
        .map_or_else(|| index.to_string().into(), Cow::Borrowed)
}

struct Writer<'a> {
    out: &'a mut dyn Write,
    bytes: &'a [u8],
    is_json: bool,
    depth: usize,
}

impl Writer<'_> {
    fn whole(mut self, view: View<'_>) -> io::Result<()> {
        match view {
            View::Layout(layout) => self.value(layout, 0)?,
            View::Image(image) => {
                let shape = texels::shape(&image);
                let mut numbers = texels::numbers(&image, self.bytes);
                // A row has a line to itself.
                let row = 1 + usize::from(texels::channel_count(image.format) > 1);
                self.array(&shape, row, texels::scalar(image.format), &mut numbers)?;
            }
            View::List(scalar) => {
                let count = self.bytes.len() / scalar.size();
                self.group("[]", count, count > PER_LINE, PER_LINE, |this, n| {
                    this.scalar(scalar, n * scalar.size())
                })?;
            }
        }
        writeln!(self.out)
    }

    fn value(&mut self, layout: &Layout, at: usize) -> io::Result<()> {
        match &layout.shape {
            Shape::Sequence {
                element,
                count,
                stride,
                ..
            } => {
                let stride = *stride as usize;
                let is_flat = leaf(element).is_some();
                let count = count.map_or_else(
                    || fitting(self.bytes.len(), at, element, stride),
                    |count| count as usize,
                );
                let is_tall = count.saturating_mul(element.leaves as usize) > PER_LINE;
                let per_line = if is_flat { PER_LINE } else { 1 };
                self.group("[]", count, is_tall, per_line, |this, index| {
                    this.value(element, at + index * stride)
                })
            }
            // Compilers wrap a buffer's type in a struct of their own.
            Shape::Struct { members, .. } if members.len() == 1 && members[0].name.is_none() => {
                self.value(&members[0].layout, at + members[0].offset as usize)
            }
            Shape::Struct { members, .. } => {
                let is_tall = layout.leaves as usize > PER_LINE || layout.runtime_array().is_some();
                self.group("{}", members.len(), is_tall, 1, |this, index| {
                    let name = member_name(members, index);
                    let name = if this.is_json {
                        serde_json::to_string(&name)?.into()
                    } else {
                        name
                    };
                    write!(this.out, "{name}: ")?;
                    this.value(&members[index].layout, at + members[index].offset as usize)
                })
            }
            Shape::Pointer(_) => self.word(&format!(
                "{:#x}",
                leaf(layout)
                    .and_then(|it| it.load(self.bytes, at))
                    .unwrap_or(0)
            )),
            &Shape::Scalar(scalar) => self.scalar(scalar.into(), at),
        }
    }

    /// Nested lists, of which the innermost `flat` share a line.
    fn array(
        &mut self,
        shape: &[u64],
        flat: usize,
        scalar: Scalar,
        bits: &mut dyn Iterator<Item = u64>,
    ) -> io::Result<()> {
        let [length, rest @ ..] = shape else {
            return self.number(scalar, bits.next());
        };
        self.group("[]", *length as usize, shape.len() > flat, 1, |this, _| {
            this.array(rest, flat, scalar, bits)
        })
    }

    fn scalar(&mut self, scalar: Scalar, at: usize) -> io::Result<()> {
        self.number(scalar, scalar.load(self.bytes, at))
    }

    fn number(&mut self, scalar: Scalar, bits: Option<u64>) -> io::Result<()> {
        match bits {
            Some(bits) if scalar.decode(bits).to_f64().is_finite() => {
                self.out.write_all(scalar.show(bits).as_bytes())
            }
            Some(bits) => self.word(&scalar.show(bits)),
            None => self.out.write_all(b"null"),
        }
    }

    /// A value that JSON has no number for.
    fn word(&mut self, text: &str) -> io::Result<()> {
        if self.is_json {
            write!(self.out, "\"{text}\"")
        } else {
            write!(self.out, "{text}")
        }
    }

    /// Items between brackets: on one line, or if it `is_tall` on lines of their own.
    fn group(
        &mut self,
        brackets: &str,
        count: usize,
        is_tall: bool,
        per_line: usize,
        mut item: impl FnMut(&mut Self, usize) -> io::Result<()>,
    ) -> io::Result<()> {
        let (open, close) = brackets.split_at(1);
        self.out.write_all(open.as_bytes())?;
        self.depth += usize::from(is_tall);
        for index in 0..count {
            let comma = if index == 0 { "" } else { "," };
            if is_tall && index % per_line == 0 {
                write!(self.out, "{comma}\n{:1$}", "", 2 * self.depth)?;
            } else if index > 0 {
                self.out.write_all(b", ")?;
            }
            item(self, index)?;
        }
        self.depth -= usize::from(is_tall);
        if is_tall {
            write!(self.out, "\n{:1$}{close}", "", 2 * self.depth)
        } else {
            self.out.write_all(close.as_bytes())
        }
    }
}

/// How many elements of a runtime array at `start` lie inside a buffer. The last needs no padding.
fn fitting(buffer_size: usize, start: usize, element: &Layout, stride: usize) -> usize {
    buffer_size
        .checked_sub(start + element.size as usize)
        .and_then(|rest| rest.checked_div(stride))
        .map_or(0, |n| n + 1)
}

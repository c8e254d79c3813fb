//! Bytes as text, by the shader's own types and member names: for people, or as JSON that reads
//! back the same.

use std::borrow::Cow;
use std::io::{self, Write};

use spirula_image::Image;
use spirula_ir::{Layout, Member, Shape};

use crate::layout::stored_as;
use crate::{Bytes, Scalar, View, texels};

/// The most scalars that share a line.
const SCALARS_PER_LINE: usize = 16;

/// Writes a buffer or an image for people to read, and ends the line.
pub fn print(out: &mut dyn Write, bytes: &dyn Bytes, view: View<'_>) -> io::Result<()> {
    Printer::new(out, bytes, Syntax::Plain).whole(view)
}

pub(crate) fn write_json(out: &mut dyn Write, bytes: &dyn Bytes, view: View<'_>) -> io::Result<()> {
    Printer::new(out, bytes, Syntax::Json).whole(view)
}

/// A member's name, or else its index.
pub(crate) fn member_name(members: &[Member], index: usize) -> Cow<'_, str> {
    match &members[index].name {
        Some(name) => name.into(),
        None => index.to_string().into(),
    }
}

/// The two differ only in that JSON quotes names, and values that it has no number for.
#[derive(Clone, Copy)]
enum Syntax {
    Plain,
    Json,
}

/// How the items between two brackets are laid out.
#[derive(Clone, Copy)]
enum Wrap {
    /// All stay on the line of the brackets.
    Never,
    /// They are indented on lines of their own, with this many on each.
    Every(usize),
}

impl Wrap {
    /// For items that hold so many scalars in all, of which `per_line` items may share a line.
    fn for_scalars(scalars: usize, per_line: usize) -> Self {
        if scalars > SCALARS_PER_LINE {
            Self::Every(per_line)
        } else {
            Self::Never
        }
    }
}

const LIST: [char; 2] = ['[', ']'];
const OBJECT: [char; 2] = ['{', '}'];

struct Printer<'a> {
    out: &'a mut dyn Write,
    bytes: &'a dyn Bytes,
    syntax: Syntax,
    /// The spaces at the start of a new line.
    indent: usize,
}

impl<'a> Printer<'a> {
    fn new(out: &'a mut dyn Write, bytes: &'a dyn Bytes, syntax: Syntax) -> Self {
        Self {
            out,
            bytes,
            syntax,
            indent: 0,
        }
    }

    fn whole(mut self, view: View<'_>) -> io::Result<()> {
        match view {
            View::Layout(layout) => self.value(layout, 0)?,
            View::Image(image) => self.image(&image)?,
            View::List(scalar) => {
                let count = self.bytes.size() / scalar.size();
                let wrap = Wrap::for_scalars(count, SCALARS_PER_LINE);
                self.group(LIST, count, wrap, |printer, index| {
                    printer.scalar(scalar, index * scalar.size())
                })?;
            }
        }
        writeln!(self.out)
    }

    fn value(&mut self, layout: &Layout, offset: usize) -> io::Result<()> {
        match &layout.shape {
            Shape::Sequence {
                element,
                count,
                stride,
                ..
            } => {
                let stride = *stride as usize;
                let count = match count {
                    Some(count) => *count as usize,
                    None => self.runtime_length(element, offset, stride),
                };
                self.sequence(element, offset, stride, count)
            }
            // Compilers wrap a buffer's type in a struct of their own.
            Shape::Struct { members, .. } if members.len() == 1 && members[0].name.is_none() => {
                self.value(&members[0].layout, offset + members[0].offset as usize)
            }
            Shape::Struct { members, .. } => self.structure(layout, members, offset),
            Shape::Pointer(_) => {
                let address = stored_as(layout).and_then(|scalar| self.load(scalar, offset));
                self.word(&format!("{:#x}", address.unwrap_or(0)))
            }
            &Shape::Scalar(scalar) => self.scalar(scalar.into(), offset),
        }
    }

    /// How many elements of a runtime array lie inside the buffer. The last needs no padding.
    fn runtime_length(&self, element: &Layout, offset: usize, stride: usize) -> usize {
        let first_end = offset + element.size as usize;
        let after_first = self.bytes.size().checked_sub(first_end);
        after_first
            .and_then(|bytes| bytes.checked_div(stride))
            .map_or(0, |others| others + 1)
    }

    fn sequence(
        &mut self,
        element: &Layout,
        offset: usize,
        stride: usize,
        count: usize,
    ) -> io::Result<()> {
        let per_line = match stored_as(element) {
            Some(_) => SCALARS_PER_LINE,
            None => 1,
        };
        let wrap = Wrap::for_scalars(count.saturating_mul(element.leaves as usize), per_line);
        self.group(LIST, count, wrap, |printer, index| {
            printer.value(element, offset + index * stride)
        })
    }

    fn structure(&mut self, layout: &Layout, members: &[Member], offset: usize) -> io::Result<()> {
        let wrap = match layout.runtime_array() {
            Some(_) => Wrap::Every(1),
            None => Wrap::for_scalars(layout.leaves as usize, 1),
        };
        self.group(OBJECT, members.len(), wrap, |printer, index| {
            let name = member_name(members, index);
            match printer.syntax {
                Syntax::Plain => write!(printer.out, "{name}: ")?,
                Syntax::Json => write!(printer.out, "{}: ", serde_json::to_string(&name)?)?,
            }
            let member = &members[index];
            printer.value(&member.layout, offset + member.offset as usize)
        })
    }

    /// The first level of an image, with a line for each row.
    fn image(&mut self, image: &Image) -> io::Result<()> {
        let has_channels = texels::channel_count(image.format) > 1;
        let axes_per_line = if has_channels { 2 } else { 1 };
        let scalar = texels::scalar(image.format);
        let mut numbers = texels::numbers(image, self.bytes);
        self.array(&texels::shape(image), axes_per_line, scalar, &mut numbers)
    }

    /// Nested lists with the lengths in `shape`, of which the innermost few share a line.
    fn array(
        &mut self,
        shape: &[u64],
        axes_per_line: usize,
        scalar: Scalar,
        numbers: &mut dyn Iterator<Item = u64>,
    ) -> io::Result<()> {
        let [length, inner_shape @ ..] = shape else {
            return self.number(scalar, numbers.next());
        };
        let wrap = if shape.len() > axes_per_line {
            Wrap::Every(1)
        } else {
            Wrap::Never
        };
        self.group(LIST, *length as usize, wrap, |printer, _| {
            printer.array(inner_shape, axes_per_line, scalar, numbers)
        })
    }

    /// The bits of the scalar at `offset`, if it lies inside the buffer.
    fn load(&self, scalar: Scalar, offset: usize) -> Option<u64> {
        if offset + scalar.size() > self.bytes.size() {
            return None;
        }
        let mut word = [0; 8];
        self.bytes.copy_to(offset, &mut word[..scalar.size()]);
        Some(u64::from_le_bytes(word))
    }

    fn scalar(&mut self, scalar: Scalar, offset: usize) -> io::Result<()> {
        self.number(scalar, self.load(scalar, offset))
    }

    fn number(&mut self, scalar: Scalar, bits: Option<u64>) -> io::Result<()> {
        let Some(bits) = bits else {
            return self.out.write_all(b"null");
        };
        let text = scalar.show(bits);
        if scalar.decode(bits).to_f64().is_finite() {
            self.out.write_all(text.as_bytes())
        } else {
            self.word(&text)
        }
    }

    /// A value that JSON has no number for: an address, an infinity or a NaN.
    fn word(&mut self, text: &str) -> io::Result<()> {
        match self.syntax {
            Syntax::Plain => write!(self.out, "{text}"),
            Syntax::Json => write!(self.out, "\"{text}\""),
        }
    }

    /// `count` items between brackets, with commas between them. `item` writes each by its index.
    fn group(
        &mut self,
        [open, close]: [char; 2],
        count: usize,
        wrap: Wrap,
        mut item: impl FnMut(&mut Self, usize) -> io::Result<()>,
    ) -> io::Result<()> {
        write!(self.out, "{open}")?;
        let outer_indent = self.indent;
        if let Wrap::Every(_) = wrap {
            self.indent += 2;
        }
        for index in 0..count {
            if index > 0 {
                self.out.write_all(b",")?;
            }
            match wrap {
                Wrap::Every(per_line) if index % per_line == 0 => self.new_line()?,
                _ if index > 0 => self.out.write_all(b" ")?,
                _ => {}
            }
            item(self, index)?;
        }
        self.indent = outer_indent;
        if let Wrap::Every(_) = wrap {
            self.new_line()?;
        }
        write!(self.out, "{close}")
    }

    fn new_line(&mut self) -> io::Result<()> {
        write!(self.out, "\n{:indent$}", "", indent = self.indent)
    }
}

//! Types, `STRUCT`, `BUFFER` and `COPY`.

use spirula_binary::{Diagnostic, Result};
use spirula_data::Scalar;
use spirula_image::{Format, Image};

use super::Parser;
use crate::element::{self, Element, LayoutRules, MAX_FIELDS, Member};
use crate::lexer;
use crate::program::{Action, BufferId, Data, Span};

const TYPE: &str =
    "a type such as `uint32`, `vec4<float>`, `mat2x2<float>`, `R8G8B8A8_UNORM` or a struct's name";

#[derive(Clone)]
pub(super) struct DeclaredBuffer {
    pub id: BufferId,
    pub element: Element,
}

/// A type under both layout rules, since only the buffer that uses it says which it needs. Its
/// strides and offsets may be possible under only one.
#[derive(Clone)]
pub(super) struct StructType {
    std140: Option<Element>,
    std430: Option<Element>,
}

impl StructType {
    fn new(lay_out: impl Fn(LayoutRules) -> Option<Element>) -> Self {
        Self {
            std140: lay_out(LayoutRules::Std140),
            std430: lay_out(LayoutRules::Std430),
        }
    }

    fn under(&self, rules: LayoutRules) -> Option<&Element> {
        match rules {
            LayoutRules::Std140 => self.std140.as_ref(),
            LayoutRules::Std430 => self.std430.as_ref(),
        }
    }

    fn under_either(&self) -> Option<&Element> {
        self.std140.as_ref().or(self.std430.as_ref())
    }
}

/// What a struct's member may be given after its name.
#[derive(Clone, Copy, Default)]
struct MemberOptions {
    offset: Option<u64>,
    array_stride: Option<u64>,
    matrix_stride: Option<u64>,
}

impl<'t> Parser<'t> {
    pub(super) fn structure(&mut self, opening: &Span) -> Result<()> {
        let name = self.structs.read_new_name(&mut self.words)?;
        let stride = self.words.option("STRIDE")?.map(u64::from);
        let mut members = Vec::new();
        let mut scalars = 0;
        while let Some(type_name) = self.next_in_block(opening)? {
            let type_span = self.words.last();
            self.words.name("a member's name")?;
            let options = self.member_options()?;
            let ty = StructType::new(|rules| self.element(type_name, options, rules));
            let Some(element) = ty.under_either() else {
                return Err(self.not_a_type(type_name, type_span).note(format!(
                    "strides must not overlap, and a type holds {MAX_FIELDS} scalars at most"
                )));
            };
            scalars += element.fields.len();
            if scalars > MAX_FIELDS {
                let message = format!("`{name}` is over the limit of {MAX_FIELDS} scalars");
                return Err(self.words.error_at(type_span, message));
            }
            members.push((ty, options.offset));
        }

        let structure = StructType::new(|rules| {
            let mut laid_out = Vec::new();
            for (ty, offset) in &members {
                laid_out.push(Member {
                    element: ty.under(rules)?,
                    offset: *offset,
                });
            }
            Element::structure(&laid_out, stride, rules)
        });
        if structure.under_either().is_none() {
            let message = format!(
                "`{name}` must have members, which follow each other in order and within its stride"
            );
            return Err(self.words.error_at(opening.clone(), message));
        }
        self.structs.define(name, structure);
        Ok(())
    }

    fn member_options(&mut self) -> Result<MemberOptions> {
        let mut options = MemberOptions::default();
        while self.words.has_more() {
            let option = match self.choose(&["OFFSET", "ARRAY_STRIDE", "MATRIX_STRIDE"])? {
                "OFFSET" => &mut options.offset,
                "ARRAY_STRIDE" => &mut options.array_stride,
                _ => &mut options.matrix_stride,
            };
            *option = Some(self.words.number("a number of bytes")?.into());
        }
        Ok(options)
    }

    fn not_a_type(&self, name: &str, span: Span) -> Diagnostic {
        self.words
            .error_at(span, format!("expected {TYPE}, found `{name}`"))
    }

    /// The type that `name` spells. An array without a length stands for one of its elements.
    fn element(&self, name: &str, options: MemberOptions, rules: LayoutRules) -> Option<Element> {
        let Some((name, length)) = split_brackets(name, '[', ']') else {
            return self.unarrayed_element(name, options, rules);
        };
        let length = if length.is_empty() {
            1
        } else {
            lexer::number(length)?
        };
        let element = self.unarrayed_element(name, options, rules)?;
        element.array(length as usize, options.array_stride, rules)
    }

    fn unarrayed_element(
        &self,
        name: &str,
        options: MemberOptions,
        rules: LayoutRules,
    ) -> Option<Element> {
        if let Some((shape, component)) = split_brackets(name, '<', '>') {
            let component = scalar(component)?;
            let count = |digit| lexer::lookup(&[("2", 2), ("3", 3), ("4", 4)], digit);
            if let Some(length) = shape.strip_prefix("vec") {
                return Some(Element::vector(component, count(length)?));
            }
            let (columns, rows) = shape.strip_prefix("mat")?.split_once('x')?;
            let column = Element::vector(component, count(rows)?);
            return column.array(count(columns)?, options.matrix_stride, rules);
        }
        if let Some(structure) = self.structs.items.get(name) {
            return structure.under(rules).cloned();
        }
        match scalar(name) {
            Some(scalar) => Some(Element::vector(scalar, 1)),
            None => Format::from_name(name).map(Element::texel),
        }
    }

    /// The type after `DATA_TYPE` or `FORMAT`, and the layout rules that may follow it.
    pub(super) fn data_type(&mut self) -> Result<Element> {
        let name = self.words.name(TYPE)?;
        let span = self.words.last();
        let rules = if !self.words.eat("STD430") && self.words.eat("STD140") {
            LayoutRules::Std140
        } else {
            LayoutRules::Std430
        };
        let element = self.element(name, MemberOptions::default(), rules);
        element.ok_or_else(|| self.not_a_type(name, span))
    }

    pub(super) fn buffer(&mut self, start: &Span) -> Result<()> {
        let name = self.buffers.read_new_name(&mut self.words)?;
        if self.choose(&["DATA_TYPE", "FORMAT"])? == "FORMAT" {
            return self.formatted_buffer(start, name);
        }
        let element = self.data_type()?;
        let mut extent = [1; 3];
        let data = match self.choose(&["DATA", "SIZE", "WIDTH"])? {
            "DATA" => {
                let values = self.words.data(&element, Some("END"))?;
                extent[0] = values.len().div_ceil(element.fields.len()) as u32;
                Data::Values(element.clone(), values)
            }
            "SIZE" => {
                extent[0] = self.words.number("a number of elements")?;
                self.contents(&element, extent[0].into())?
            }
            _ => {
                extent[0] = self.words.number("a width")?;
                self.words.keyword("HEIGHT")?;
                extent[1] = self.words.number("a height")?;
                self.contents(&element, u64::from(extent[0]) * u64::from(extent[1]))?
            }
        };
        let count = u64::from(extent[0]) * u64::from(extent[1]);
        let size = count.saturating_mul(element.stride());
        // A buffer of scalars or vectors can also be used as an image, unless it has padding.
        let image = element.format.map(|format| Image::new(format, extent));
        let image = image.filter(|image| image.check().is_ok() && image.bytes() == size);
        let id = self.declare_buffer(name, element, image);
        self.push(start, Action::initialise(id, size, data));
        Ok(())
    }

    pub(super) fn declare_buffer(
        &mut self,
        name: &'t str,
        element: Element,
        image: Option<Image>,
    ) -> BufferId {
        let id = self.program.add_buffer(name, image);
        self.buffers.define(name, DeclaredBuffer { id, element });
        id
    }

    /// What fills a buffer or an image of `capacity` elements.
    pub(super) fn contents(&mut self, element: &Element, capacity: u64) -> Result<Data> {
        let element = element.clone();
        let scalar = element.fields[0].scalar;
        match self.choose(&["FILL", "SERIES_FROM", "FILE", "DATA"])? {
            "FILL" => Ok(Data::fill(element, self.words.value(scalar)?)),
            "SERIES_FROM" => {
                let first = self.words.value(scalar)?;
                self.words.keyword("INC_BY")?;
                let step = self.words.value(scalar)?;
                Ok(Data::Series {
                    element,
                    first,
                    step,
                })
            }
            "DATA" => {
                let values = self.words.data(&element, Some("END"))?;
                let count = values.len().div_ceil(element.fields.len());
                if count as u64 > capacity {
                    let message =
                        format!("the data has {count} elements, but the buffer only {capacity}");
                    return Err(self.words.error(message));
                }
                Ok(Data::Values(element, values))
            }
            _ => {
                let is_text = self.choose(&["BINARY", "TEXT"])? == "TEXT";
                let path = self.words.name("a file's name")?.into();
                Ok(if is_text {
                    Data::TextFile(element, path)
                } else {
                    Data::BinaryFile(path)
                })
            }
        }
    }

    /// Reads the name of a buffer with the same type as `first`.
    pub(super) fn second_buffer(&mut self, first: &DeclaredBuffer) -> Result<BufferId> {
        let second = self.buffers.read(&mut self.words)?;
        if second.element != first.element {
            let [first, second] = [first.id, second.id].map(|id| &self.program.buffers[id].name);
            let message = format!("`{first}` and `{second}` must have the same type");
            return Err(self.words.error(message));
        }
        Ok(second.id)
    }

    pub(super) fn copy(&mut self) -> Result<Action> {
        let from = self.buffers.read(&mut self.words)?;
        self.words.keyword("TO")?;
        let to = self.second_buffer(&from)?;
        Ok(Action::Copy { from: from.id, to })
    }
}

/// Splits `vec4<float>` into `vec4` and `float`, or the like with other brackets.
fn split_brackets(name: &str, opening: char, closing: char) -> Option<(&str, &str)> {
    name.strip_suffix(closing)?.split_once(opening)
}

pub(super) fn scalar(name: &str) -> Option<Scalar> {
    match name {
        "float16" => Some(Scalar::F16),
        "float" => Some(Scalar::F32),
        "double" => Some(Scalar::F64),
        _ => element::sized_integer(name),
    }
}

//! Types and buffers, and the commands on buffers alone: `COPY` and `EXPECT`.

use spirula_binary::Result;
use spirula_data::{Scalar, ScalarKind, Value};
use spirula_image::{Format, Image};

use super::Parser;
use crate::command::{Action, BufferId, Check, Comparison, Data, Region, Span};
use crate::element::{Element, MAX_FIELDS, Rules};
use crate::lexer;

const TYPE: &str =
    "a type such as `uint32`, `vec4<float>`, `mat2x2<float>`, `R8G8B8A8_UNORM` or a struct's name";

const COMPARISONS: &[(&str, Comparison)] = &[
    ("EQ", Comparison::Equal),
    ("NE", Comparison::NotEqual),
    ("LT", Comparison::Less),
    ("LE", Comparison::LessOrEqual),
    ("GT", Comparison::Greater),
    ("GE", Comparison::GreaterOrEqual),
];

/// A type as each of [`RULES`] lays it out, where that can.
pub(super) type Type = [Option<Element>; 2];

const RULES: [Rules; 2] = [Rules::Std140, Rules::Std430];

#[derive(Clone)]
pub(super) struct Declared {
    pub id: BufferId,
    pub element: Element,
}

/// The strides that a struct's member may be given.
#[derive(Clone, Copy, Default)]
struct Strides {
    array: Option<u64>,
    matrix: Option<u64>,
}

impl Parser<'_> {
    pub(super) fn structure(&mut self, opening: &Span) -> Result<()> {
        let name = self.structs.fresh(&mut self.words)?;
        let stride = self.words.option("STRIDE")?.map(u64::from);
        let mut members = Vec::new();
        let mut scalars = 0;
        while let Some(type_name) = self.next_in_block(opening)? {
            let at = self.words.last();
            self.words.name("a member's name")?;
            let mut offset = None;
            let mut strides = Strides::default();
            while self.words.peek().is_some() {
                let option = match self.choose(&["OFFSET", "ARRAY_STRIDE", "MATRIX_STRIDE"])? {
                    "OFFSET" => &mut offset,
                    "ARRAY_STRIDE" => &mut strides.array,
                    _ => &mut strides.matrix,
                };
                *option = Some(self.words.number("a number of bytes")?.into());
            }
            let layouts = RULES.map(|rules| self.element(type_name, strides, rules));
            let Some(element) = layouts.iter().flatten().next() else {
                let error = self
                    .words
                    .error_at(at, format!("expected {TYPE}, found `{type_name}`"));
                return Err(error.note(format!(
                    "strides must not overlap, and a type holds {MAX_FIELDS} scalars at most"
                )));
            };
            scalars += element.fields.len();
            if scalars > MAX_FIELDS {
                return Err(self.words.error_at(
                    at,
                    format!("`{name}` is over the limit of {MAX_FIELDS} scalars"),
                ));
            }
            members.push((layouts, offset));
        }
        let layouts = RULES.map(|rules| {
            let members = members
                .iter()
                .map(|(layouts, offset)| Some((layouts[rules as usize].as_ref()?, *offset)));
            Element::structure(&members.collect::<Option<Vec<_>>>()?, stride, rules)
        });
        if layouts == [None, None] {
            let message = format!(
                "`{name}` must have members, which follow each other in order and within its stride"
            );
            return Err(self.words.error_at(opening.clone(), message));
        }
        self.structs.items.insert(name, layouts);
        Ok(())
    }

    /// The type that `name` spells. An array without a length stands for one of its elements.
    fn element(&self, name: &str, strides: Strides, rules: Rules) -> Option<Element> {
        let (name, length) = match name.strip_suffix(']').and_then(|name| name.split_once('[')) {
            Some((name, "")) => (name, Some(1)),
            Some((name, length)) => (name, Some(lexer::number(length)? as usize)),
            None => (name, None),
        };
        let count = |digit| lexer::lookup(&[("2", 2), ("3", 3), ("4", 4)], digit);
        let element =
            match name.strip_suffix('>').and_then(|name| name.split_once('<')) {
                Some((shape, component)) => match shape
                    .strip_prefix("mat")
                    .and_then(|shape| shape.split_once('x'))
                {
                    Some((columns, rows)) => Element::vector(scalar(component)?, count(rows)?)
                        .array(count(columns)?, strides.matrix, rules)?,
                    None => Element::vector(scalar(component)?, count(shape.strip_prefix("vec")?)?),
                },
                None => match self.structs.items.get(name) {
                    Some(layouts) => layouts[rules as usize].clone()?,
                    None => scalar(name)
                        .map(|scalar| Element::vector(scalar, 1))
                        .or_else(|| Format::from_name(name).map(Element::texel))?,
                },
            };
        length.map_or(Some(element.clone()), |length| {
            element.array(length, strides.array, rules)
        })
    }

    pub(super) fn buffer(&mut self, start: &Span, is_buffer: bool) -> Result<()> {
        let name = self.buffers.fresh(&mut self.words)?;
        let is_format = self.choose(&["DATA_TYPE", "FORMAT"])? == "FORMAT";
        let type_name = self.words.name(TYPE)?;
        let at = self.words.last();
        let rules = if !self.words.eat("STD430") && self.words.eat("STD140") {
            Rules::Std140
        } else {
            Rules::Std430
        };
        let element = self.element(type_name, Strides::default(), rules);
        let element = element.ok_or_else(|| {
            self.words
                .error_at(at, format!("expected {TYPE}, found `{type_name}`"))
        })?;
        if is_format || !is_buffer {
            return self.image(start, name, &element, is_buffer);
        }
        let ([width, height], data) = self.initializer(&element)?;
        let size = (u64::from(width) * u64::from(height)).saturating_mul(element.stride());
        let image = element
            .format
            .map(|format| Image::new(format, [width, height, 1]));
        let image = image.filter(|image| image.check().is_ok() && image.bytes() == size);
        let buffer = self.program.add_buffer(name, image);
        self.program.push(
            self.words.since(start),
            Action::Write {
                buffer,
                offset: 0,
                size,
                data,
            },
        );
        self.buffers.items.insert(
            name,
            Declared {
                id: buffer,
                element,
            },
        );
        Ok(())
    }

    /// A buffer's width and height in elements, and its contents.
    fn initializer(&mut self, element: &Element) -> Result<([u32; 2], Data)> {
        let size = match self.choose(&["DATA", "SIZE", "WIDTH"])? {
            "DATA" => {
                let values = self.words.data(element, Some("END"))?;
                let count = values.len().div_ceil(element.fields.len()) as u32;
                return Ok(([count, 1], Data::Values(element.clone(), values)));
            }
            "SIZE" => [self.words.number("a number of elements")?, 1],
            _ => [
                self.words.number("a width")?,
                self.words
                    .keyword("HEIGHT")
                    .and_then(|()| self.words.number("a height"))?,
            ],
        };
        Ok((
            size,
            self.contents(element, u64::from(size[0]) * u64::from(size[1]))?,
        ))
    }

    /// What fills `room` elements.
    pub(super) fn contents(&mut self, element: &Element, room: u64) -> Result<Data> {
        let (element, scalar) = (element.clone(), element.fields[0].scalar);
        Ok(
            match self.choose(&["FILL", "SERIES_FROM", "FILE", "DATA"])? {
                "FILL" => Data::Series(element, self.words.value(scalar)?, Value::Int(0)),
                "SERIES_FROM" => {
                    let first = self.words.value(scalar)?;
                    self.words.keyword("INC_BY")?;
                    Data::Series(element, first, self.words.value(scalar)?)
                }
                "DATA" => {
                    let values = self.words.data(&element, Some("END"))?;
                    let count = values.len().div_ceil(element.fields.len());
                    if count as u64 > room {
                        return Err(self.words.error(format!(
                            "the data has {count} elements, but the buffer only {room}"
                        )));
                    }
                    Data::Values(element, values)
                }
                _ => {
                    let is_text = self.choose(&["BINARY", "TEXT"])? == "TEXT";
                    let path = self.words.name("a file's name")?.into();
                    if is_text {
                        Data::TextFile(element, path)
                    } else {
                        Data::BinaryFile(path)
                    }
                }
            },
        )
    }

    /// Reads the name of a buffer with the same type as `first`.
    fn second_buffer(&mut self, first: &Declared) -> Result<BufferId> {
        let second = self.buffers.find(&mut self.words)?;
        if second.element != first.element {
            let [first, second] = [first.id, second.id].map(|id| &self.program.buffers[id].name);
            return Err(self
                .words
                .error(format!("`{first}` and `{second}` must have the same type")));
        }
        Ok(second.id)
    }

    pub(super) fn copy(&mut self) -> Result<Action> {
        let from = self.buffers.find(&mut self.words)?;
        self.words.keyword("TO")?;
        let to = self.second_buffer(&from)?;
        Ok(Action::Copy { from: from.id, to })
    }

    pub(super) fn expect(&mut self) -> Result<Action> {
        let buffer = self.buffers.find(&mut self.words)?;
        let check =
            match self.choose(&["IDX", "EQ_BUFFER", "RMSE_BUFFER", "EQ_HISTOGRAM_EMD_BUFFER"])? {
                "IDX" => self.probe(&buffer)?,
                "EQ_BUFFER" => Check::Same(self.second_buffer(&buffer)?),
                kind => {
                    if kind != "RMSE_BUFFER"
                        && buffer
                            .element
                            .fields
                            .iter()
                            .any(|field| field.scalar.bits() != 8)
                    {
                        return Err(self
                            .words
                            .error("histograms need a type with 8 bits in each channel"));
                    }
                    let other = self.second_buffer(&buffer)?;
                    self.words.keyword("TOLERANCE")?;
                    let limit = self.words.read("a tolerance", |word| {
                        word.parse().ok().filter(|&limit| limit >= 0.0)
                    })?;
                    if kind == "RMSE_BUFFER" {
                        Check::MeanSquare(other, limit)
                    } else {
                        Check::Histogram(other, limit)
                    }
                }
            };
        Ok(Action::Expect {
            buffer: buffer.id,
            element: buffer.element,
            check,
        })
    }

    fn probe(&mut self, buffer: &Declared) -> Result<Check> {
        let words = &mut self.words;
        let x = words.number("an offset in bytes")?;
        if words.peek().and_then(lexer::number).is_none() {
            let tolerances = if words.eat("TOLERANCE") {
                words.tolerances()?
            } else {
                Vec::new()
            };
            let comparison = words.one_of(if tolerances.is_empty() {
                COMPARISONS
            } else {
                &COMPARISONS[..1]
            })?;
            return Ok(Check::Values {
                offset: x.into(),
                comparison,
                tolerances,
                expected: words.values(&buffer.element)?,
            });
        }
        let y = words.number("a row")?;
        words.keyword("SIZE")?;
        let rectangle = [x, y, words.number("a width")?, words.number("a height")?];
        let channels = words.one_of(&[("EQ_RGB", 3), ("EQ_RGBA", 4)])?;
        let expected =
            (0..channels).map(|_| Ok(words.read("a channel from 0 to 255", lexer::byte)? / 255.0));
        let expected = expected.collect::<Result<_>>()?;
        let tolerances = if words.eat("TOLERANCE") {
            words.tolerances()?
        } else {
            Vec::new()
        };
        Ok(Check::Colour {
            region: Region::Texels(rectangle),
            tolerances,
            expected,
        })
    }
}

pub(super) fn scalar(name: &str) -> Option<Scalar> {
    match name.split_once("int") {
        Some(("", bits)) => Scalar::new(ScalarKind::Signed, bits.parse().ok()?),
        Some(("u", bits)) => Scalar::new(ScalarKind::Unsigned, bits.parse().ok()?),
        _ => lexer::lookup(
            &[
                ("float16", Scalar::F16),
                ("float", Scalar::F32),
                ("double", Scalar::F64),
            ],
            name,
        ),
    }
}

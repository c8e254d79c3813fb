//! VkScript's vertex data, and its commands that clear, draw and probe the picture.

use crate::command::{Attribute, Indices};
use spirula_binary::Result;
use spirula_data::Scalar;
use spirula_image::{Aspect, Format, Image};

use super::Parser;
use crate::command::{Action, BufferId, Check, Data, Drawing, Level, Region, Setting, Shape, Span};
use crate::element::{self, Element};
use crate::lexer;
use crate::state::{self, OTHER_STAGES};

impl Parser<'_> {
    /// The rest of a line of `[require]`. Most name a feature or an extension.
    pub(super) fn requirement(&mut self, word: &str) -> Result<()> {
        let mut format = |is_color: bool| {
            let what = if is_color {
                "a colour format"
            } else {
                "a depth or stencil format"
            };
            let fits = |format: &Format| (format.first_aspect() == Aspect::Color) == is_color;
            self.words
                .read(what, |word| Format::from_name(word).filter(fits))
        };
        match word {
            "framebuffer" => self.formats.0 = format(true)?,
            "depthstencil" => self.formats.1 = Some(format(false)?),
            "fbsize" => self.target.size = self.words.picture_size()?,
            _ => self.program.require(word),
        }
        Ok(())
    }

    pub(super) fn indices(&mut self, start: Span) -> Result<()> {
        let mut values = Vec::new();
        while let Some(word) = self.next_in_section() {
            values.push(
                lexer::number(word)
                    .ok_or_else(|| self.words.unexpected("an index"))?
                    .into(),
            );
        }
        let buffer = self.filled("indices", start, Element::vector(Scalar::U32, 1), values);
        self.target.indices = Some(Indices {
            buffer,
            bytes: 4,
            ..Indices::default()
        });
        Ok(())
    }

    pub(super) fn vertex_data(&mut self, start: Span) -> Result<()> {
        let mut columns = Vec::new();
        let mut word = self.next_in_section();
        while let Some(heading) = word {
            let column = heading
                .split_once('/')
                .and_then(|(at, name)| Some((lexer::number(at)?, format(name)?)));
            let expected = "a column such as `0/R32G32_SFLOAT` or `1/ubyte/vec4`";
            let (location, format) = column.ok_or_else(|| self.words.unexpected(expected))?;
            columns.push((location, format, Element::texel(format), Vec::new()));
            word = self.words.word();
        }
        while let Some(mut row) =
            Some(self.words.clone()).filter(|_| self.next_in_section().is_some())
        {
            row.skip_blank_lines();
            for (_, _, element, values) in &mut columns {
                for field in element.fields.iter() {
                    values.push(element::cast(field.scalar, row.value(field.scalar)?));
                }
            }
            row.end_of_command()?;
            self.words = row;
        }
        for (location, format, element, values) in columns {
            let stride = element.stride() as u32;
            let buffer = self.filled(
                &format!("vertex data {location}"),
                start.clone(),
                element,
                values,
            );
            let attribute = Attribute {
                location,
                format,
                buffer,
                stride,
                ..Attribute::default()
            };
            self.target.attributes.insert(location, attribute);
        }
        Ok(())
    }

    fn filled(&mut self, name: &str, span: Span, element: Element, values: Vec<u64>) -> BufferId {
        let buffer = self.program.add_buffer(name, None);
        let size = element.bytes_for(values.len());
        self.setup.push((
            span,
            Action::Write {
                buffer,
                offset: 0,
                size,
                data: Data::Values(element, values),
            },
        ));
        buffer
    }

    /// The colour attachment, which only a script that uses it has.
    fn framebuffer(&mut self) -> BufferId {
        let add = || Level {
            buffer: self.program.add_buffer("framebuffer", None),
            level: 0,
        };
        self.target.colors.entry(0).or_insert_with(add).buffer
    }

    /// Gives the attachments their formats and size, once every section has been read.
    pub(super) fn finish_target(&mut self) {
        let Some(color) = self.target.colors.get(&0) else {
            return;
        };
        let image = |format| {
            Some(Image::new(
                format,
                [self.target.size[0], self.target.size[1], 1],
            ))
        };
        self.program.buffers[color.buffer].image = image(self.formats.0);
        let depth = self
            .formats
            .1
            .map(|format| self.program.add_buffer("depth_buffer", image(format)));
        self.target.depth_stencil = depth.map(|buffer| Level { buffer, level: 0 });
        self.set_up(0..0, Setting::Target(Box::new(self.target.clone())));
    }

    pub(super) fn clear(&mut self) -> Result<Action> {
        self.framebuffer();
        if self.words.peek().is_none() {
            return Ok(Action::Clear { pipeline: 0 });
        }
        let aspects = [
            ("color", Aspect::Color),
            ("depth", Aspect::Depth),
            ("stencil", Aspect::Stencil),
        ];
        let aspect = self.words.one_of(&aspects)?;
        let value = match aspect {
            Aspect::Color => self.words.floats("four channels")?.map(f64::from),
            Aspect::Depth => [self.words.float("a depth")?.into(); 4],
            Aspect::Stencil => [self.words.read("a number from 0 to 255", lexer::byte)?; 4],
        };
        Ok(Action::Set {
            pipeline: 0,
            setting: Setting::Clear(aspect, [value; 2]),
        })
    }

    pub(super) fn draw(&mut self) -> Result<Action> {
        self.framebuffer();
        let words = &mut self.words;
        let shape = if words.one_of(&[("rect", true), ("arrays", false)])? {
            let is_in_pixels = words.eat("ortho");
            words.refuse(OTHER_STAGES, |word| word == "patch")?;
            Shape::Rectangle {
                area: words.floats("a corner, a width and a height")?,
                is_in_pixels,
                cells: None,
            }
        } else {
            let is_indexed = words.eat("indexed");
            let is_instanced = words.eat("instanced");
            let is_indexed = is_indexed || words.eat("indexed");
            let topology = state::topology(words)?;
            let first = words.number("the first vertex")?;
            let count = words.number("a number of vertices")?;
            let instances = if is_instanced && words.peek().is_some() {
                words.number("a number of instances")?
            } else {
                1
            };
            Shape::Arrays {
                topology,
                is_indexed,
                first,
                count: Some(count),
                instances: 0..instances,
            }
        };
        Ok(Action::Draw {
            pipeline: 0,
            drawing: Box::new(Drawing {
                shape,
                fixed: self.fixed.clone(),
            }),
        })
    }

    /// What follows `probe`, when that is not `ssbo`.
    pub(super) fn probe(&mut self, is_relative: bool) -> Result<Action> {
        let buffer = self.framebuffer();
        let words = &mut self.words;
        let places = if words.eat("all") {
            0
        } else if words.eat("rect") {
            4
        } else {
            2
        };
        let channels = words.one_of(&[("rgb", 3), ("rgba", 4)])?;
        let mut numbers = Vec::<f32>::new();
        let list = |word: &str| -> Option<Vec<f32>> {
            word.split(['(', ')', ','])
                .filter(|part| !part.is_empty())
                .map(lexer::float)
                .collect()
        };
        while words.peek().is_some() {
            numbers.extend(words.read("a number", list)?);
        }
        if numbers.len() != places + channels || numbers[..places].iter().any(|&place| place < 0.0)
        {
            let place = ["", "(x, y) and ", "(x, y, width, height) and "][places / 2];
            return Err(words.error(format!("expected {place}{channels} channels")));
        }
        let region = match numbers[..places] {
            [x, y] if is_relative => Region::Relative([x, y], None),
            [x, y, width, height] if is_relative => Region::Relative([x, y], Some([width, height])),
            [x, y] => Region::Texels([x as u32, y as u32, 1, 1]),
            [x, y, width, height] => {
                Region::Texels([x, y, width, height].map(|number| number as u32))
            }
            _ => Region::Relative([0.0; 2], Some([1.0; 2])),
        };
        let expected = Vec::from_iter(numbers[places..].iter().map(|&channel| channel.into()));
        let check = Check::Colour {
            region,
            tolerances: self.tolerances.clone(),
            expected,
        };
        Ok(Action::Expect {
            buffer,
            element: Element::texel(self.formats.0),
            check,
        })
    }
}

/// A format by Vulkan's name, or by OpenGL's for its components and GLSL's for what the shader gets: `ubyte/vec4`.
fn format(name: &str) -> Option<Format> {
    const STORED: &[(&str, (u32, &str))] = &[
        ("byte", (8, "S")),
        ("ubyte", (8, "U")),
        ("short", (16, "S")),
        ("ushort", (16, "U")),
        ("int", (32, "S")),
        ("uint", (32, "U")),
        ("half", (16, "")),
        ("float", (32, "")),
        ("double", (64, "")),
    ];
    let Some((stored, given)) = name.split_once('/') else {
        return Format::from_name(name);
    };
    let (bits, sign) = lexer::lookup(STORED, stored)?;
    let given = super::element(given, element::Rules::Std430)?;
    let numeric = match (sign, given.format?.texel().numeric().is_integer()) {
        ("", false) => "SFLOAT",
        (_, false) => "NORM",
        (_, true) => "INT",
    };
    let channels = String::from_iter(
        "RGBA"
            .chars()
            .take(given.fields.len())
            .map(|letter| format!("{letter}{bits}")),
    );
    Format::from_name(&format!("{channels}_{sign}{numeric}"))
}

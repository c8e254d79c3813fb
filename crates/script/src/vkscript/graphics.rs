//! VkScript's framebuffer and vertex data, and its commands that clear, draw and probe the picture.

use spirula_binary::Result;
use spirula_data::Scalar;
use spirula_image::{Aspect, Format, Image};

use super::buffer::glsl_type;
use super::{Parser, set};
use crate::element::{self, Element, LayoutRules};
use crate::lexer::{self, Lexer};
use crate::program::{
    Action, Arrays, BufferId, ClearColor, Data, DrawCall, Expectation, Geometry, ImagePart,
    IndexData, Rectangle, Region, SOLE_PIPELINE, Setting, Span, VertexData,
};
use crate::state::{self, OTHER_STAGES};

/// What a probe's position and size are given in.
#[derive(Clone, Copy)]
pub(super) enum Coordinates {
    Texels,
    /// Fractions of the picture.
    Relative,
}

/// One attribute of `[vertex data]`.
struct Column {
    location: u32,
    format: Format,
    element: Element,
    /// The bits of its fields in each row so far.
    values: Vec<u64>,
}

impl Column {
    /// From a heading such as `0/R32G32_SFLOAT`.
    fn parse(heading: &str) -> Option<Self> {
        let (location, format) = heading.split_once('/')?;
        let format = vertex_format(format)?;
        Some(Self {
            location: lexer::number(location)?,
            format,
            element: Element::texel(format),
            values: Vec::new(),
        })
    }

    fn read(&mut self, words: &mut Lexer<'_>) -> Result<()> {
        for field in self.element.fields.iter() {
            let value = words.value(field.scalar)?;
            self.values.push(element::cast(field.scalar, value));
        }
        Ok(())
    }
}

impl Parser<'_> {
    /// The lines of `[require]`. Most name a feature or an extension.
    pub(super) fn requirements(&mut self) -> Result<()> {
        let is_color = |format: &Format| format.first_aspect() == Aspect::Color;
        let color = |word| Format::from_name(word).filter(is_color);
        let depth_stencil = |word| Format::from_name(word).filter(|format| !is_color(format));
        while let Some(word) = self.next_in_section() {
            match word {
                "framebuffer" => self.color_format = self.words.read("a colour format", color)?,
                "depthstencil" => {
                    let format = self
                        .words
                        .read("a depth or stencil format", depth_stencil)?;
                    self.depth_stencil_format = Some(format);
                }
                "fbsize" => self.setup.size = self.words.picture_size()?,
                _ => self.program.require(word),
            }
        }
        Ok(())
    }

    pub(super) fn indices(&mut self) -> Result<()> {
        let header = self.words.last();
        let mut values = Vec::new();
        while let Some(word) = self.next_in_section() {
            let index = lexer::number(word).ok_or_else(|| self.words.unexpected("an index"))?;
            values.push(index.into());
        }
        let element = Element::vector(Scalar::U32, 1);
        self.setup.index_data = Some(IndexData {
            buffer: self.add_filled_buffer("indices", header, element, values),
            index_size: 4,
        });
        Ok(())
    }

    /// A line of headings, and then a line for each vertex.
    pub(super) fn vertex_data(&mut self) -> Result<()> {
        let header = self.words.last();
        let mut columns = Vec::new();
        let mut next_heading = self.next_in_section();
        while let Some(heading) = next_heading {
            let expected = "a column such as `0/R32G32_SFLOAT` or `1/ubyte/vec4`";
            columns.push(Column::parse(heading).ok_or_else(|| self.words.unexpected(expected))?);
            next_heading = self.words.word();
        }
        loop {
            self.words.skip_blank_lines();
            if self.words.peek().is_none_or(|word| word.starts_with('[')) {
                break;
            }
            for column in &mut columns {
                column.read(&mut self.words)?;
            }
            self.words.end_of_command()?;
        }
        for Column {
            location,
            format,
            element,
            values,
        } in columns
        {
            let name = format!("vertex data {location}");
            let data = VertexData {
                format,
                offset: 0,
                stride: element.stride() as u32,
                per_instance: false,
                buffer: self.add_filled_buffer(&name, header.clone(), element, values),
            };
            self.setup.vertex_data.insert(location, data);
        }
        Ok(())
    }

    fn add_filled_buffer(
        &mut self,
        name: &str,
        span: Span,
        element: Element,
        values: Vec<u64>,
    ) -> BufferId {
        let buffer = self.program.add_buffer(name, None);
        let size = element.bytes_for(values.len());
        let data = Data::Values(element, values);
        self.program
            .push(span, Action::initialise(buffer, size, data));
        buffer
    }

    /// The colour attachment. It is declared at its first use, so that a script that only computes
    /// has none.
    fn framebuffer(&mut self) -> BufferId {
        let declare = || ImagePart::whole(self.program.add_buffer("framebuffer", None));
        self.setup.colors.entry(0).or_insert_with(declare).buffer
    }

    /// Gives the attachments their formats and size, once every section has been read.
    pub(super) fn finish_setup(&mut self) {
        let Some(color) = self.setup.colors.get(&0) else {
            return;
        };
        let [width, height] = self.setup.size;
        let image = |format| Some(Image::new(format, [width, height, 1]));
        self.program.buffers[color.buffer].image = image(self.color_format);
        if let Some(format) = self.depth_stencil_format {
            let buffer = self.program.add_buffer("depth_buffer", image(format));
            self.setup.depth_stencil = Some(ImagePart::whole(buffer));
        }
        let setting = Setting::Graphics(Box::new(self.setup.clone()));
        self.program.push(0..0, set(setting));
    }

    /// `clear` alone clears. With an aspect and a value, it sets what that is cleared to.
    pub(super) fn clear(&mut self) -> Result<Action> {
        self.framebuffer();
        let words = &mut self.words;
        if !words.has_more() {
            return Ok(Action::Clear {
                pipeline: SOLE_PIPELINE,
            });
        }
        let aspect = words.one_of(&[
            ("color", Aspect::Color),
            ("depth", Aspect::Depth),
            ("stencil", Aspect::Stencil),
        ])?;
        let value = match aspect {
            Aspect::Color => words.floats("four channels")?.map(f64::from),
            Aspect::Depth => [words.float("a depth")?.into(); 4],
            Aspect::Stencil => [words.read("a number from 0 to 255", lexer::byte)?; 4],
        };
        Ok(set(Setting::ClearValue(aspect, ClearColor::exactly(value))))
    }

    pub(super) fn draw(&mut self) -> Result<Action> {
        self.framebuffer();
        let geometry = match self.words.keyword_among(&["rect", "arrays"])? {
            "rect" => Geometry::Rectangle(self.rectangle()?),
            _ => Geometry::Arrays(self.arrays()?),
        };
        let state = self.state.clone();
        Ok(Action::Draw {
            pipeline: SOLE_PIPELINE,
            call: Box::new(DrawCall { geometry, state }),
        })
    }

    fn rectangle(&mut self) -> Result<Rectangle> {
        let is_in_pixels = self.words.eat("ortho");
        self.words.refuse(OTHER_STAGES, |word| word == "patch")?;
        let [x, y, width, height] = self.words.floats("a corner, a width and a height")?;
        Ok(Rectangle {
            corner: [x, y],
            size: [width, height],
            is_in_pixels,
            cells: None,
        })
    }

    fn arrays(&mut self) -> Result<Arrays> {
        let words = &mut self.words;
        // The two words come in either order.
        let is_indexed = words.eat("indexed");
        let is_instanced = words.eat("instanced");
        let is_indexed = is_indexed || words.eat("indexed");
        let mut arrays = Arrays::new(state::topology(words)?);
        arrays.is_indexed = is_indexed;
        arrays.first = words.number("the first vertex")?;
        arrays.count = Some(words.number("a number of vertices")?);
        if is_instanced && words.has_more() {
            arrays.instances = 0..words.number("a number of instances")?;
        }
        Ok(arrays)
    }

    /// What follows `probe`, when that is not `ssbo`.
    pub(super) fn probe(&mut self, coordinates: Coordinates) -> Result<Action> {
        let buffer = self.framebuffer();
        let words = &mut self.words;
        let place_numbers = if words.eat("all") {
            0
        } else if words.eat("rect") {
            4
        } else {
            2
        };
        let channels = words.one_of(&[("rgb", 3), ("rgba", 4)])?;
        let mut numbers = Vec::new();
        while words.has_more() {
            numbers.extend(words.read("a number", bracketed_numbers)?);
        }
        let (place, color) = numbers.split_at(place_numbers.min(numbers.len()));
        if color.len() != channels || place.iter().any(|&number| number < 0.0) {
            let place = match place_numbers {
                0 => "",
                2 => "(x, y) and ",
                _ => "(x, y, width, height) and ",
            };
            return Err(words.error(format!("expected {place}{channels} channels")));
        }
        let expectation = Expectation::Color {
            region: region(place, coordinates),
            tolerances: self.tolerances.clone(),
            expected: color.iter().copied().map(f64::from).collect(),
        };
        Ok(Action::Expect {
            buffer,
            element: Element::texel(self.color_format),
            expectation,
        })
    }
}

/// The numbers in a word such as `(0.5,1`. Brackets and commas only part them.
fn bracketed_numbers(word: &str) -> Option<Vec<f32>> {
    let parts = word.split(['(', ')', ',']).filter(|part| !part.is_empty());
    parts.map(lexer::float).collect()
}

/// One texel from two numbers, a rectangle from four, and the whole picture from none.
fn region(place: &[f32], coordinates: Coordinates) -> Region {
    let [x, y, ref size @ ..] = *place else {
        return Region::Relative {
            corner: [0.0; 2],
            size: Some([1.0; 2]),
        };
    };
    let size = <[f32; 2]>::try_from(size).ok();
    match coordinates {
        Coordinates::Relative => Region::Relative {
            corner: [x, y],
            size,
        },
        Coordinates::Texels => Region::Texels {
            corner: [x as u32, y as u32],
            size: size.unwrap_or([1.0; 2]).map(|length| length as u32),
        },
    }
}

/// A format by Vulkan's name, or as in `ubyte/vec4`: OpenGL's name for what is stored, and GLSL's
/// for what the shader gets.
fn vertex_format(name: &str) -> Option<Format> {
    let Some((stored, in_shader)) = name.split_once('/') else {
        return Format::from_name(name);
    };
    let bits = match stored {
        "byte" | "ubyte" => 8,
        "short" | "ushort" | "half" => 16,
        "int" | "uint" | "float" => 32,
        "double" => 64,
        _ => return None,
    };
    let in_shader = glsl_type(in_shader, LayoutRules::Std430)?;
    let gives_integers = in_shader.format?.texel().numeric().is_integer();
    let numeric = match (stored, gives_integers) {
        ("half" | "float" | "double", true) => return None,
        ("half" | "float" | "double", false) => "SFLOAT",
        ("byte" | "short" | "int", true) => "SINT",
        ("byte" | "short" | "int", false) => "SNORM",
        (_, true) => "UINT",
        (_, false) => "UNORM",
    };
    element::uniform_format(in_shader.fields.len(), bits, numeric)
}

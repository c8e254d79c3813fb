//! What only a graphics pipeline has: attachments, vertex data, fixed-function state, and the commands that draw.

use crate::command::{Attribute, Indices};
use spirula_binary::Result;
use spirula_data::ScalarKind;
use spirula_image::{Aspect, Format, Image};
use spirula_raster::Viewport;

use super::Parser;
use crate::command::{Action, BufferId, Data, Drawing, Level, Setting, Shape, Span, Target};
use crate::element::Element;
use crate::lexer;
use crate::state::{self, Fixed};

/// Vulkan's devices have 8 or fewer.
const MAX_COLORS: u32 = 32;

/// The keywords of each block, and the settings that they stand for. `*` is a face.
const DEPTH: &[(&str, &str)] = &[
    ("TEST", "depthTestEnable"),
    ("WRITE", "depthWriteEnable"),
    ("COMPARE_OP", "depthCompareOp"),
    ("CLAMP", "depthClampEnable"),
    ("BOUNDS", "min=minDepthBounds max=maxDepthBounds"),
    (
        "BIAS",
        "constant=depthBiasConstantFactor clamp=depthBiasClamp slope=depthBiasSlopeFactor",
    ),
];
const STENCIL: &[(&str, &str)] = &[
    ("TEST", "stencilTestEnable"),
    ("FAIL_OP", "*.failOp"),
    ("PASS_OP", "*.passOp"),
    ("DEPTH_FAIL_OP", "*.depthFailOp"),
    ("COMPARE_OP", "*.compareOp"),
    ("COMPARE_MASK", "*.compareMask"),
    ("WRITE_MASK", "*.writeMask"),
    ("REFERENCE", "*.reference"),
];
const BLEND: &[(&str, &str)] = &[
    ("SRC_COLOR_FACTOR", "srcColorBlendFactor"),
    ("DST_COLOR_FACTOR", "dstColorBlendFactor"),
    ("COLOR_OP", "colorBlendOp"),
    ("SRC_ALPHA_FACTOR", "srcAlphaBlendFactor"),
    ("DST_ALPHA_FACTOR", "dstAlphaBlendFactor"),
    ("ALPHA_OP", "alphaBlendOp"),
];

/// A graphics pipeline, as far as it has been declared.
#[derive(Clone, Default)]
pub(super) struct Graphics {
    target: Target,
    fixed: Fixed,
}

impl Parser<'_> {
    /// Reads the rest of a line of a pipeline, if `keyword` starts one of those that only graphics pipelines have.
    pub(super) fn graphics_setting(
        &mut self,
        keyword: &str,
        graphics: &mut Graphics,
    ) -> Result<bool> {
        let words = &mut self.words;
        let Graphics { target, fixed } = graphics;
        match keyword {
            "FRAMEBUFFER_SIZE" => target.size = words.picture_size()?,
            "VIEWPORT" => {
                let origin = words.floats("a column and a row")?;
                words.keyword("SIZE")?;
                let mut viewport = Viewport {
                    origin,
                    size: words.floats("a width and a height")?,
                    depths: [0.0, 1.0],
                };
                while words.peek().is_some() {
                    let end = words.one_of(&[("MIN_DEPTH", 0), ("MAX_DEPTH", 1)])?;
                    viewport.depths[end] = words.float("a depth")?;
                }
                fixed.viewport = Some(viewport);
            }
            "POLYGON_MODE" => return fixed.set("polygonMode", words),
            "DEPTH" => self.state_block(DEPTH, &[""], fixed)?,
            "STENCIL" => {
                let faces = ["front", "back"];
                let faces = words.one_of(&[
                    ("front", &faces[..1]),
                    ("back", &faces[1..]),
                    ("front_and_back", &faces),
                ])?;
                self.state_block(STENCIL, faces, fixed)?;
            }
            "BLEND" => {
                fixed.blend.is_on = true;
                self.state_block(BLEND, &[""], fixed)?;
            }
            "VERTEX_DATA" => {
                let attribute = self.attribute()?;
                target.attributes.insert(attribute.location, attribute);
            }
            "INDEX_DATA" => {
                let buffer = self.buffers.find(words)?;
                let bytes = buffer.element.fields[0].scalar.size() as u32;
                let is_tight = buffer.element.stride()
                    == buffer.element.fields.len() as u64 * u64::from(bytes);
                if buffer.element.fields[0].scalar.kind() == ScalarKind::Float
                    || bytes > 4
                    || !is_tight
                {
                    return Err(words
                        .error("indices must be integers of 8, 16 or 32 bits, with no padding"));
                }
                target.indices = Some(Indices {
                    buffer: buffer.id,
                    bytes,
                    ..Indices::default()
                });
            }
            _ => return fixed.set(keyword, words),
        }
        Ok(true)
    }

    fn state_block(
        &mut self,
        keywords: &[(&str, &str)],
        faces: &[&str],
        fixed: &mut Fixed,
    ) -> Result<()> {
        let opening = self.words.last();
        while let Some(keyword) = self.next_in_block(&opening)? {
            let Some(settings) = lexer::lookup(keywords, keyword) else {
                let names = Vec::from_iter(keywords.iter().map(|row| row.0).chain(["END"]));
                return Err(self.words.unexpected(&lexer::alternatives(&names)));
            };
            fixed.bias.is_on |= keyword == "BIAS";
            for setting in settings.split(' ') {
                let (label, name) = setting.split_once('=').unzip();
                label.map(|label| self.words.keyword(label)).transpose()?;
                let value = self.words.clone();
                for face in faces {
                    self.words = value.clone();
                    fixed.set(&name.unwrap_or(setting).replace('*', face), &mut self.words)?;
                }
            }
        }
        Ok(())
    }

    fn attribute(&mut self) -> Result<Attribute> {
        let buffer = self.buffers.find(&mut self.words)?;
        let name = self.words.last();
        self.words.keyword("LOCATION")?;
        let location = self.words.number("a location")?;
        let mut element = buffer.element;
        let mut offset = 0;
        let mut stride = None;
        let mut per_instance = false;
        while self.words.peek().is_some() {
            match self.choose(&["RATE", "FORMAT", "OFFSET", "STRIDE"])? {
                "RATE" => {
                    per_instance = self
                        .words
                        .one_of(&[("vertex", false), ("instance", true)])?
                }
                "FORMAT" => element = Element::texel(self.format()?),
                "OFFSET" => offset = self.words.number("an offset in bytes")?.into(),
                _ => stride = Some(self.words.number("a stride in bytes")?),
            }
        }
        let format = element.format.ok_or_else(|| {
            self.words
                .error_at(name, "vertices of this type need a `FORMAT`")
        })?;
        let stride = stride.unwrap_or(element.stride() as u32);
        Ok(Attribute {
            location,
            format,
            buffer: buffer.id,
            offset,
            stride,
            per_instance,
        })
    }

    /// The rest of a `BIND` as `color`, `depth_stencil` or `resolve`.
    pub(super) fn attachment(
        &mut self,
        buffer: BufferId,
        role: &str,
        graphics: &mut Graphics,
    ) -> Result<()> {
        let target = &mut graphics.target;
        let image = self.program.buffers[buffer].image;
        if image.is_none_or(|image| {
            (image.format.first_aspect() == Aspect::Color) == (role == "depth_stencil")
        }) {
            let kind = if role == "depth_stencil" {
                "depth or stencil"
            } else {
                "colour"
            };
            let name = &self.program.buffers[buffer].name;
            return Err(self.words.error(format!(
                "`{name}` must have a {kind} format to be attached as `{role}`"
            )));
        }
        let mut location = 0;
        if role == "color" {
            self.words.keyword("LOCATION")?;
            let below = |word| lexer::number(word).filter(|&location| location < MAX_COLORS);
            location = self
                .words
                .read(&format!("a location below {MAX_COLORS}"), below)?;
        }
        let level = Level {
            buffer,
            level: self.base_level(buffer)?,
        };
        match role {
            "color" => drop(target.colors.insert(location, level)),
            "resolve" => target.resolves.push(level),
            _ => target.depth_stencil = Some(level),
        }
        Ok(())
    }

    /// Gives a finished pipeline the attachments that it lacks, and those that it has their size.
    pub(super) fn target(&mut self, graphics: &Graphics, opening: &Span) -> Result<Setting> {
        let mut target = graphics.target.clone();
        let [width, height] = target.size;
        let fits = |image: Image| {
            image.format.first_aspect() == Aspect::Color
                && (image.extent[0] == 0 || image.extent == [width, height, 1])
        };
        // Amber's own colour attachment has this name. Under no name, nothing could see it.
        let named = self
            .buffers
            .items
            .get("framebuffer")
            .map(|buffer| buffer.id)
            .filter(|_| target.colors.is_empty());
        let named = named.filter(|&buffer| self.program.buffers[buffer].image.is_some_and(fits));
        target
            .colors
            .extend(named.map(|buffer| (0, Level { buffer, level: 0 })));
        if target.depth_stencil.is_none() && graphics.fixed.has_tests() {
            let first = target
                .colors
                .values()
                .find_map(|color| self.program.buffers[color.buffer].image);
            let format = Format::from_name("D32_SFLOAT_S8_UINT").expect("it is a format");
            let image = Image {
                samples: first.map_or(1, |it| it.samples),
                ..Image::new(format, [width, height, 1])
            };
            let buffer = self.program.add_buffer("depth_buffer", Some(image));
            let far = Data::Repeated(1_f32.to_bits().into());
            self.check_image(&image, opening)?;
            self.program.push(
                opening.clone(),
                Action::Write {
                    buffer,
                    offset: 0,
                    size: image.bytes(),
                    data: far,
                },
            );
            target.depth_stencil = Some(Level { buffer, level: 0 });
        }
        for &Level { buffer, level } in target
            .colors
            .values()
            .chain(&target.depth_stencil)
            .chain(&target.resolves)
        {
            let is_new = self.attached.insert(buffer);
            let name = &self.program.buffers[buffer].name;
            let image = self.program.buffers[buffer].image;
            let Some(mut image) =
                image.filter(|image| image.level_extent(level)[..2] != target.size)
            else {
                continue;
            };
            if !is_new {
                let [x, y, _] = image.level_extent(level);
                let message = format!(
                    "this pipeline is {width} x {height}, but `{name}` is {x} x {y} in another"
                );
                return Err(self
                    .words
                    .error_at(opening.clone(), message)
                    .help("give both one `FRAMEBUFFER_SIZE`"));
            }
            let first = |length: u32| length.saturating_mul(2_u32.saturating_pow(level));
            image.extent = [first(width), first(height), 1];
            self.check_image(&image, opening)?;
            self.program.buffers[buffer].image = Some(image);
        }
        Ok(Setting::Target(Box::new(target)))
    }

    /// What follows a graphics pipeline's name in a `RUN`.
    pub(super) fn drawing(&mut self, graphics: &Graphics) -> Result<Drawing> {
        let kind = self.choose(&["DRAW_RECT", "DRAW_GRID", "DRAW_ARRAY"])?;
        let words = &mut self.words;
        let shape = if kind == "DRAW_ARRAY" {
            words.keyword("AS")?;
            let topology = state::topology(words)?;
            let mut is_indexed = false;
            let mut numbers = [None; 4];
            while words.peek().is_some() {
                let options = [
                    ("START_IDX", 0),
                    ("COUNT", 1),
                    ("START_INSTANCE", 2),
                    ("INSTANCE_COUNT", 3),
                ];
                if words.eat("INDEXED") {
                    is_indexed = true;
                } else {
                    let option = words.one_of(&options)?;
                    numbers[option] = Some(words.number("a number")?);
                }
            }
            let first = numbers[0].unwrap_or(0);
            let instance = numbers[2].unwrap_or(0);
            let instances = instance..instance.saturating_add(numbers[3].unwrap_or(1));
            Shape::Arrays {
                topology,
                is_indexed,
                first,
                count: numbers[1],
                instances,
            }
        } else {
            words.keyword("POS")?;
            let [x, y] = words.floats("a column and a row")?;
            words.keyword("SIZE")?;
            let [width, height] = words.floats("a width and a height")?;
            let mut cells = None;
            if kind == "DRAW_GRID" {
                words.keyword("CELLS")?;
                cells = Some([
                    words.number("a number of columns")?,
                    words.number("a number of rows")?,
                ]);
            }
            Shape::Rectangle {
                area: [x, y, width, height],
                is_in_pixels: true,
                cells,
            }
        };
        Ok(Drawing {
            shape,
            fixed: graphics.fixed.clone(),
        })
    }

    /// `CLEAR`, or a command that sets one of its values.
    pub(super) fn clear(&mut self, keyword: &str) -> Result<Action> {
        let declared = self.pipelines.find(&mut self.words)?;
        if declared.graphics.is_none() {
            return Err(self
                .words
                .error(format!("`{keyword}` needs a graphics pipeline")));
        }
        let mut byte = || self.words.read("a number from 0 to 255", lexer::byte);
        let setting = match keyword {
            "CLEAR" => {
                return Ok(Action::Clear {
                    pipeline: declared.id,
                });
            }
            "CLEAR_COLOR" => {
                let color = [byte()?, byte()?, byte()?, byte()?];
                // A device is given single precision, which decides how a half is rounded.
                Setting::Clear(
                    Aspect::Color,
                    [
                        color.map(|channel| f64::from(channel as f32 / 255.0)),
                        color,
                    ],
                )
            }
            "CLEAR_STENCIL" => Setting::Clear(Aspect::Stencil, [[byte()?; 4]; 2]),
            _ => Setting::Clear(Aspect::Depth, [[self.words.float("a depth")?.into(); 4]; 2]),
        };
        Ok(Action::Set {
            pipeline: declared.id,
            setting,
        })
    }
}

//! What only a graphics pipeline has: attachments, vertex data and fixed-function state.

use std::ops::Range;

use spirula_binary::Result;
use spirula_data::ScalarKind;
use spirula_image::{Aspect, Format, Image};
use spirula_raster::Viewport;

use super::Parser;
use crate::element::Element;
use crate::lexer;
use crate::program::{
    Action, BufferId, Data, GraphicsSetup, ImagePart, IndexData, Span, VertexData,
};
use crate::state::FixedState;

/// The limit on the locations of colour attachments. Vulkan's devices have 8 or fewer.
const MAX_COLORS: u32 = 32;

/// The keywords of a block, each with the [settings](FixedState::set) whose values follow it. Where
/// a setting is written `label=name`, its value comes after that label.
type Block = &'static [(&'static str, &'static [&'static str])];

const DEPTH: Block = &[
    ("TEST", &["depthTestEnable"]),
    ("WRITE", &["depthWriteEnable"]),
    ("COMPARE_OP", &["depthCompareOp"]),
    ("CLAMP", &["depthClampEnable"]),
    ("BOUNDS", &["min=minDepthBounds", "max=maxDepthBounds"]),
    (
        "BIAS",
        &[
            "constant=depthBiasConstantFactor",
            "clamp=depthBiasClamp",
            "slope=depthBiasSlopeFactor",
        ],
    ),
];
/// A `*` stands for each face that the block is about.
const STENCIL: Block = &[
    ("TEST", &["stencilTestEnable"]),
    ("FAIL_OP", &["*.failOp"]),
    ("PASS_OP", &["*.passOp"]),
    ("DEPTH_FAIL_OP", &["*.depthFailOp"]),
    ("COMPARE_OP", &["*.compareOp"]),
    ("COMPARE_MASK", &["*.compareMask"]),
    ("WRITE_MASK", &["*.writeMask"]),
    ("REFERENCE", &["*.reference"]),
];
const BLEND: Block = &[
    ("SRC_COLOR_FACTOR", &["srcColorBlendFactor"]),
    ("DST_COLOR_FACTOR", &["dstColorBlendFactor"]),
    ("COLOR_OP", &["colorBlendOp"]),
    ("SRC_ALPHA_FACTOR", &["srcAlphaBlendFactor"]),
    ("DST_ALPHA_FACTOR", &["dstAlphaBlendFactor"]),
    ("ALPHA_OP", &["alphaBlendOp"]),
];

const FACES: &[(&str, &[&str])] = &[
    ("front", &["front"]),
    ("back", &["back"]),
    ("front_and_back", &["front", "back"]),
];

/// A graphics pipeline, as far as it has been declared.
#[derive(Clone, Default)]
pub(super) struct Graphics {
    setup: GraphicsSetup,
    pub state: FixedState,
    /// The attachments that keep their own size, where the others take the framebuffer's.
    own_sizes: Vec<BufferId>,
}

impl Parser<'_> {
    /// Reads the rest of a line or a block, and returns whether `keyword` starts one of those that
    /// only graphics pipelines have.
    pub(super) fn graphics_setting(
        &mut self,
        keyword: &str,
        graphics: &mut Graphics,
    ) -> Result<bool> {
        let Graphics { setup, state, .. } = graphics;
        match keyword {
            "FRAMEBUFFER_SIZE" => setup.size = self.words.picture_size()?,
            "VIEWPORT" => state.viewport = Some(self.viewport()?),
            "SCISSOR" => state.scissor = Some(self.scissor()?),
            "POLYGON_MODE" => return state.set("polygonMode", &mut self.words),
            "DEPTH" => self.state_block(DEPTH, &[], state)?,
            "STENCIL" => {
                let faces = self.words.one_of(FACES)?;
                self.state_block(STENCIL, faces, state)?;
            }
            "BLEND" => {
                state.blend.equations.is_on = true;
                self.state_block(BLEND, &[], state)?;
            }
            "VERTEX_DATA" => self.vertex_data(setup)?,
            "INDEX_DATA" => setup.index_data = Some(self.index_data()?),
            _ => return state.set(keyword, &mut self.words),
        }
        Ok(true)
    }

    fn viewport(&mut self) -> Result<Viewport> {
        let words = &mut self.words;
        let origin = words.floats("a column and a row")?;
        words.keyword("SIZE")?;
        let size = words.floats("a width and a height")?;
        let mut depths = [0.0, 1.0];
        while words.has_more() {
            let end = words.one_of(&[("MIN_DEPTH", 0), ("MAX_DEPTH", 1)])?;
            depths[end] = words.float("a depth")?;
        }
        Ok(Viewport {
            origin,
            size,
            depths,
        })
    }

    fn scissor(&mut self) -> Result<[Range<u32>; 2]> {
        let words = &mut self.words;
        let left = words.number("a column")?;
        let top = words.number("a row")?;
        words.keyword("SIZE")?;
        let right = left.saturating_add(words.number("a width")?);
        let bottom = top.saturating_add(words.number("a height")?);
        Ok([left..right, top..bottom])
    }

    fn state_block(&mut self, block: Block, faces: &[&str], state: &mut FixedState) -> Result<()> {
        let opening = self.words.last();
        while let Some(keyword) = self.next_in_block(&opening)? {
            let Some(settings) = lexer::lookup(block, keyword) else {
                let keywords = block.iter().map(|&(keyword, _)| keyword).chain(["END"]);
                return Err(self.words.unexpected(&lexer::alternatives(keywords)));
            };
            if keyword == "BIAS" {
                state.bias.is_on = true;
            }
            for setting in settings {
                self.block_setting(setting, faces, state)?;
            }
        }
        Ok(())
    }

    fn block_setting(
        &mut self,
        setting: &str,
        faces: &[&str],
        state: &mut FixedState,
    ) -> Result<()> {
        if let Some((label, name)) = setting.split_once('=') {
            self.words.keyword(label)?;
            state.set(name, &mut self.words)?;
        } else if let Some(name) = setting.strip_prefix('*') {
            // The one value is read again for each face.
            let before_value = self.words.clone();
            for face in faces {
                self.words = before_value.clone();
                state.set(&format!("{face}{name}"), &mut self.words)?;
            }
        } else {
            state.set(setting, &mut self.words)?;
        }
        Ok(())
    }

    fn vertex_data(&mut self, setup: &mut GraphicsSetup) -> Result<()> {
        let buffer = self.buffers.read(&mut self.words)?;
        let name_span = self.words.last();
        self.words.keyword("LOCATION")?;
        let location = self.words.number("a location")?;
        let mut element = buffer.element;
        let mut offset = 0;
        let mut stride = None;
        let mut per_instance = false;
        while self.words.has_more() {
            match self.choose(&["RATE", "FORMAT", "OFFSET", "STRIDE"])? {
                "RATE" => {
                    per_instance = self.words.keyword_among(&["vertex", "instance"])? == "instance"
                }
                "FORMAT" => element = Element::texel(self.format()?),
                "OFFSET" => offset = self.words.number("an offset in bytes")?.into(),
                _ => stride = Some(self.words.number("a stride in bytes")?),
            }
        }
        let Some(format) = element.format else {
            return Err(self
                .words
                .error_at(name_span, "vertices of this type need a `FORMAT`"));
        };
        let data = VertexData {
            buffer: buffer.id,
            format,
            offset,
            stride: stride.unwrap_or(element.stride() as u32),
            per_instance,
        };
        setup.vertex_data.insert(location, data);
        Ok(())
    }

    fn index_data(&mut self) -> Result<IndexData> {
        let buffer = self.buffers.read(&mut self.words)?;
        let fields = &buffer.element.fields;
        let scalar = fields[0].scalar;
        let has_padding = buffer.element.stride() != (fields.len() * scalar.size()) as u64;
        if scalar.kind() == ScalarKind::Float || scalar.bits() > 32 || has_padding {
            return Err(self
                .words
                .error("indices must be integers of 8, 16 or 32 bits, with no padding"));
        }
        Ok(IndexData {
            buffer: buffer.id,
            index_size: scalar.size() as u32,
        })
    }

    /// The rest of a `BIND` as `color`, `depth_stencil` or `resolve`.
    pub(super) fn attachment(
        &mut self,
        buffer: BufferId,
        role: &str,
        graphics: &mut Graphics,
    ) -> Result<()> {
        let declaration = &self.program.buffers[buffer];
        let needs_color = role != "depth_stencil";
        let has_color = declaration
            .image
            .map(|image| image.format.first_aspect() == Aspect::Color);
        if has_color != Some(needs_color) {
            let name = &declaration.name;
            let kind = if needs_color {
                "colour"
            } else {
                "depth or stencil"
            };
            return Err(self.words.error(format!(
                "`{name}` must have a {kind} format to be attached as `{role}`"
            )));
        }
        let mut location = 0;
        if role == "color" {
            self.words.keyword("LOCATION")?;
            let parse = |word| lexer::number(word).filter(|&location| location < MAX_COLORS);
            location = self
                .words
                .read(&format!("a location below {MAX_COLORS}"), parse)?;
        }
        let mut part = ImagePart::whole(buffer);
        part.options.base_level = self.base_level(buffer)?;
        part.options.base_layer = self.words.option("BASE_LAYER")?.unwrap_or(0);
        if self.words.eat("FORMAT") {
            part.options.format = Some(self.format()?);
        }
        if self.words.eat("OWN_SIZE") {
            graphics.own_sizes.push(buffer);
        }
        match role {
            "color" => drop(graphics.setup.colors.insert(location, part)),
            "resolve" => graphics.setup.resolves.push(part),
            _ => graphics.setup.depth_stencil = Some(part),
        }
        Ok(())
    }

    /// Gives a finished pipeline the attachments that it lacks, and those that it has their size.
    pub(super) fn finish_setup(
        &mut self,
        graphics: &Graphics,
        heading: &Span,
    ) -> Result<GraphicsSetup> {
        let mut setup = graphics.setup.clone();
        if setup.colors.is_empty()
            && let Some(buffer) = self.default_color_attachment(setup.size)
        {
            setup.colors.insert(0, ImagePart::whole(buffer));
        }
        if setup.depth_stencil.is_none() && graphics.state.has_tests() {
            let buffer = self.add_depth_attachment(&setup, heading)?;
            setup.depth_stencil = Some(ImagePart::whole(buffer));
        }
        let attachments = setup
            .colors
            .values()
            .chain(&setup.depth_stencil)
            .chain(&setup.resolves);
        for &part in attachments.filter(|part| !graphics.own_sizes.contains(&part.buffer)) {
            self.size_attachment(part, setup.size, heading)?;
        }
        Ok(setup)
    }

    /// Amber gives a pipeline without colour attachments one that is called `framebuffer`. A script
    /// can only see it by declaring a buffer of that name, so there is none otherwise.
    fn default_color_attachment(&self, [width, height]: [u32; 2]) -> Option<BufferId> {
        let buffer = self.buffers.items.get("framebuffer")?.id;
        let image = self.program.buffers[buffer].image?;
        let size_fits = image.extent[0] == 0 || image.extent == [width, height, 1];
        (image.format.first_aspect() == Aspect::Color && size_fits).then_some(buffer)
    }

    /// Adds a depth and stencil attachment, which starts at the far plane.
    fn add_depth_attachment(&mut self, setup: &GraphicsSetup, heading: &Span) -> Result<BufferId> {
        let mut colors = setup.colors.values();
        let first_color = colors.find_map(|color| self.program.buffers[color.buffer].image);
        let format = Format::from_name("D32_SFLOAT_S8_UINT").expect("it is a format");
        let [width, height] = setup.size;
        let image = Image {
            samples: first_color.map_or(1, |color| color.samples),
            ..Image::new(format, [width, height, 1])
        };
        self.check_image(&image, heading)?;
        let buffer = self.program.add_buffer("depth_buffer", Some(image));
        let far_plane = Data::Repeated(1_f32.to_bits().into());
        self.program.push(
            heading.clone(),
            Action::initialise(buffer, image.bytes(), far_plane),
        );
        Ok(buffer)
    }

    /// Resizes an image so that the attached level has the framebuffer's size. Only the first
    /// pipeline that attaches an image may do that.
    fn size_attachment(&mut self, part: ImagePart, size: [u32; 2], heading: &Span) -> Result<()> {
        let is_first_use = self.attached.insert(part.buffer);
        let declaration = &self.program.buffers[part.buffer];
        let Some(mut image) = declaration.image else {
            return Ok(());
        };
        let level = part.options.base_level;
        let [own_width, own_height, _] = image.level_extent(level);
        if [own_width, own_height] == size {
            return Ok(());
        }
        let [width, height] = size;
        if !is_first_use {
            let name = &declaration.name;
            let message = format!(
                "this pipeline is {width} x {height}, but `{name}` is {own_width} x {own_height} in another"
            );
            let error = self.words.error_at(heading.clone(), message);
            return Err(error.help("give both one `FRAMEBUFFER_SIZE`"));
        }
        let scale = 2_u32.saturating_pow(level);
        image.extent = [width.saturating_mul(scale), height.saturating_mul(scale), 1];
        self.check_image(&image, heading)?;
        self.program.buffers[part.buffer].image = Some(image);
        Ok(())
    }
}

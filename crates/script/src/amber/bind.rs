//! `BIND`: a pipeline's descriptors and push constants.

use spirula_binary::Result;
use spirula_data::Value;

use super::Parser;
use super::buffer::DeclaredBuffer;
use super::graphics::Graphics;
use crate::program::{
    BufferId, BufferRange, Descriptor, DescriptorSlot, ImagePart, Setting, ViewOptions,
};
use crate::{lexer, state};

// What a buffer may be bound `AS`.
const BUFFER_ROLES: &[&str] = &[
    "storage",
    "uniform",
    "storage_dynamic",
    "uniform_dynamic",
    "storage_texel_buffer",
    "uniform_texel_buffer",
];
const IMAGE_ROLES: &[&str] = &["storage_image", "sampled_image", "combined_image_sampler"];
const ATTACHMENT_ROLES: &[&str] = &["color", "depth_stencil", "resolve"];

impl Parser<'_> {
    /// An attachment goes into `graphics`, and anything else is returned.
    pub(super) fn bind(&mut self, graphics: Option<&mut Graphics>) -> Result<Vec<Setting>> {
        let keyword = self.choose(&["BUFFER", "BUFFER_ARRAY", "SAMPLER", "SAMPLER_ARRAY"])?;
        let is_array = keyword.ends_with("_ARRAY");
        if keyword.starts_with("SAMPLER") {
            let mut samplers = vec![self.samplers.read(&mut self.words)?];
            while is_array
                && self
                    .words
                    .peek()
                    .is_some_and(|word| word != "DESCRIPTOR_SET")
            {
                samplers.push(self.samplers.read(&mut self.words)?);
            }
            let descriptors = samplers.into_iter().map(Descriptor::Sampler);
            return Ok(bind_from(self.slot()?, descriptors));
        }

        let mut buffers = vec![self.buffers.read(&mut self.words)?];
        while is_array && self.words.peek().is_some_and(|word| word != "AS") {
            buffers.push(self.buffers.read(&mut self.words)?);
        }
        self.choose(&["AS"])?;
        let mut roles = [BUFFER_ROLES, IMAGE_ROLES].concat();
        if !is_array {
            roles.push("push_constant");
            if graphics.is_some() {
                roles.extend(ATTACHMENT_ROLES);
            }
        }
        let role = self.choose(&roles)?;
        if BUFFER_ROLES.contains(&role) {
            self.bind_buffers(role, &buffers)
        } else if IMAGE_ROLES.contains(&role) {
            self.bind_images(role, &buffers)
        } else if let Some(graphics) = graphics
            && ATTACHMENT_ROLES.contains(&role)
        {
            self.attachment(buffers[0].id, role, graphics)?;
            Ok(Vec::new())
        } else {
            Ok(vec![Setting::PushConstants(buffers[0].id)])
        }
    }

    fn slot(&mut self) -> Result<DescriptorSlot> {
        self.choose(&["DESCRIPTOR_SET"])?;
        let set = self.words.number("a set")?;
        self.words.keyword("BINDING")?;
        Ok(DescriptorSlot {
            set,
            binding: self.words.number("a binding")?,
            element: self.words.option("ELEMENT")?.unwrap_or(0),
        })
    }

    fn bind_images(&mut self, role: &str, images: &[DeclaredBuffer]) -> Result<Vec<Setting>> {
        let mut sampler = None;
        if role == "combined_image_sampler" {
            self.words.keyword("SAMPLER")?;
            sampler = Some(self.samplers.read(&mut self.words)?);
        }
        let slot = self.slot()?;
        let options = self.view_options(images[0].id)?;
        let descriptors = images.iter().map(|image| {
            let buffer = image.id;
            Descriptor::Image(ImagePart { buffer, options }, sampler)
        });
        Ok(bind_from(slot, descriptors))
    }

    /// The level of an image that a `BASE_MIP_LEVEL` names, if one comes next, or else the first.
    pub(super) fn base_level(&mut self, buffer: BufferId) -> Result<u32> {
        let level = self.words.option("BASE_MIP_LEVEL")?.unwrap_or(0);
        let declaration = &self.program.buffers[buffer];
        if level >= declaration.image.map_or(1, |image| image.levels) {
            let message = format!("`{}` has no level {level}", declaration.name);
            return Err(self.words.error(message));
        }
        Ok(level)
    }

    fn view_options(&mut self, buffer: BufferId) -> Result<ViewOptions> {
        let keywords = [
            "MIP_LEVELS",
            "BASE_LAYER",
            "ARRAY_LAYERS",
            "FORMAT",
            "ASPECT",
            "SWIZZLE",
            "NULL",
        ];
        let mut options = ViewOptions {
            base_level: self.base_level(buffer)?,
            ..ViewOptions::default()
        };
        while self.words.has_more() {
            match self.choose(&keywords)? {
                "MIP_LEVELS" => options.levels = Some(self.words.count("a number above 0")?),
                "BASE_LAYER" => options.base_layer = self.words.number("a layer")?,
                "ARRAY_LAYERS" => options.layers = Some(self.words.count("a number above 0")?),
                "FORMAT" => options.format = Some(self.format()?),
                "ASPECT" => options.aspect = Some(state::choice(&mut self.words, "")?),
                "NULL" => options.null = Some(self.format()?),
                _ => {
                    for source in &mut options.swizzle {
                        *source = state::choice(&mut self.words, "")?;
                    }
                }
            }
        }
        Ok(options)
    }

    fn bind_buffers(&mut self, role: &str, buffers: &[DeclaredBuffer]) -> Result<Vec<Setting>> {
        let role_span = self.words.last();
        let slot = self.slot()?;
        let mut ranges: Vec<_> = buffers
            .iter()
            .map(|buffer| BufferRange::whole(buffer.id))
            .collect();
        if role.ends_with("_dynamic") {
            self.words.keyword("OFFSET")?;
            self.add_offsets(&mut ranges)?;
        }
        if self.words.eat("DESCRIPTOR_OFFSET") {
            self.add_offsets(&mut ranges)?;
        }
        if self.words.eat("DESCRIPTOR_RANGE") {
            for range in &mut ranges {
                range.size = self
                    .words
                    .read("a size in bytes for each buffer", range_size)?;
            }
        }
        if !role.ends_with("_texel_buffer") {
            return Ok(bind_from(slot, ranges.into_iter().map(Descriptor::Buffer)));
        }

        let given_format = if self.words.eat("FORMAT") {
            Some(self.format()?)
        } else {
            None
        };
        let mut descriptors = Vec::new();
        for (range, buffer) in ranges.into_iter().zip(buffers) {
            let Some(format) = given_format.or(buffer.element.format) else {
                let message = "a texel buffer needs a format, a scalar or a vector as its type";
                return Err(self.words.error_at(role_span, message));
            };
            descriptors.push(Descriptor::Texels(range, format));
        }
        Ok(bind_from(slot, descriptors))
    }

    fn add_offsets(&mut self, ranges: &mut [BufferRange]) -> Result<()> {
        for range in ranges {
            range.offset += u64::from(self.words.number("an offset in bytes for each buffer")?);
        }
        Ok(())
    }
}

/// A size in bytes, or -1 for the rest of the buffer, which is no size.
fn range_size(word: &str) -> Option<Option<u64>> {
    if Value::parse(word)? == Value::Int(-1) {
        return Some(None);
    }
    lexer::number(word).map(|size| Some(size.into()))
}

/// Binds descriptors to consecutive elements of an array, from the `first`.
fn bind_from(
    first: DescriptorSlot,
    descriptors: impl IntoIterator<Item = Descriptor>,
) -> Vec<Setting> {
    let slots = (first.element..=u32::MAX).map(|element| DescriptorSlot { element, ..first });
    let bind = |(slot, descriptor)| Setting::Bind(slot, descriptor);
    slots.zip(descriptors).map(bind).collect()
}

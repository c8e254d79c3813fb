//! The body of a `PIPELINE`: its shaders, and what is bound to it.

use std::rc::Rc;

use spirula_binary::Result;
use spirula_data::Value;

use super::graphics::Graphics;
use super::{Parser, buffer};
use crate::command::{
    Action, BufferId, Descriptor, Level, Setting, Slot, Span, Stage, StageSetting, View,
};
use crate::{element, lexer};

/// The least and the greatest subgroup size that the engines run.
const SUBGROUP_SIZES: [u32; 2] = [4, 128];

const BUFFERS: [&str; 6] = [
    "storage",
    "uniform",
    "storage_dynamic",
    "uniform_dynamic",
    "storage_texel_buffer",
    "uniform_texel_buffer",
];
const IMAGES: [&str; 3] = ["storage_image", "sampled_image", "combined_image_sampler"];
const ATTACHMENTS: [&str; 3] = ["color", "depth_stencil", "resolve"];

#[derive(Clone)]
pub(super) struct Declared {
    pub id: usize,
    /// None for a compute pipeline.
    pub graphics: Option<Rc<Graphics>>,
}

impl Parser<'_> {
    pub(super) fn pipeline(&mut self, opening: &Span, derived: bool) -> Result<()> {
        let mut graphics = (!derived && self.choose(&["compute", "graphics"])? == "graphics")
            .then(Graphics::default);
        let name = self.pipelines.fresh(&mut self.words)?;
        let pipeline = self.pipelines.items.len();
        let settings = if derived {
            self.words.keyword("FROM")?;
            let parent = self.pipelines.find(&mut self.words)?;
            graphics = parent.graphics.as_deref().cloned();
            vec![Setting::Inherit(parent.id)]
        } else {
            Stage::NAMES
                .map(|(_, stage)| Setting::Stage(stage, StageSetting::Entry("main".to_owned())))
                .into()
        };
        let heading = self.words.since(opening);
        settings.into_iter().for_each(|setting| {
            self.program
                .push(heading.clone(), Action::Set { pipeline, setting })
        });
        while let Some(keyword) = self.next_in_block(opening)? {
            let start = self.words.last();
            if let Some(graphics) = &mut graphics
                && self.graphics_setting(keyword, graphics)?
            {
                continue;
            }
            let settings = match keyword {
                "ATTACH" => self.attach(graphics.is_some())?,
                "BIND" => self.bind(graphics.as_mut())?,
                "SUBGROUP" => self.subgroup(&start)?,
                // Scripts give it to compute pipelines too, where it sizes nothing.
                "FRAMEBUFFER_SIZE" => self.words.picture_size().map(|_| Vec::new())?,
                "SHADER_OPTIMIZATION" => {
                    // Passes keep a shader's meaning, and findings are clearest in the shader as it was written.
                    self.shaders.find(&mut self.words)?;
                    self.lines_to_end(&start)?;
                    Vec::new()
                }
                "SET" => return Err(self.words.unsupported(super::OPENCL)),
                _ if graphics.is_some() => {
                    return Err(self.unknown(
                        "a setting such as `ATTACH`, `BIND`, `VERTEX_DATA` or `DEPTH`, or `END`",
                    ));
                }
                _ => {
                    return Err(self
                        .unknown("`ATTACH`, `BIND`, `SUBGROUP`, `SHADER_OPTIMIZATION` or `END`"));
                }
            };
            for setting in settings {
                self.program
                    .push(self.words.since(&start), Action::Set { pipeline, setting });
            }
        }
        if let Some(graphics) = &graphics {
            let setting = self.target(graphics, &heading)?;
            self.program
                .push(heading, Action::Set { pipeline, setting });
        }
        self.pipelines.items.insert(
            name,
            Declared {
                id: pipeline,
                graphics: graphics.map(Rc::new),
            },
        );
        Ok(())
    }

    fn attach(&mut self, is_graphics: bool) -> Result<Vec<Setting>> {
        let shader = self.shaders.find(&mut self.words)?;
        let mut settings = Vec::new();
        let mut stage = self.program.shaders[shader].stage;
        if self.words.eat("TYPE") {
            stage = lexer::lookup(&Stage::NAMES, self.choose(&Stage::NAMES.map(|row| row.0))?);
        }
        let stage = stage.unwrap_or(Stage::Compute);
        if is_graphics == (stage == Stage::Compute) {
            let rule = if is_graphics {
                "graphics pipeline takes a vertex and a fragment"
            } else {
                "compute pipeline takes a compute"
            };
            return Err(self.words.error(format!(
                "a {rule} shader, and a `multi` shader needs a `TYPE` to say which"
            )));
        }
        if self.words.eat("ENTRY_POINT") {
            settings.push(StageSetting::Entry(
                self.words.name("an entry point's name")?.to_owned(),
            ));
        }
        settings.push(StageSetting::Shader(shader));
        while self.words.eat("SPECIALIZE") {
            let id = self.words.number("a specialisation constant's id")?;
            self.words.keyword("AS")?;
            let scalar = self
                .words
                .read("a type such as `uint32` or `float`", buffer::scalar)?;
            let bits = element::cast(scalar, self.words.value(scalar)?);
            settings.push(StageSetting::Specialize {
                id,
                scalar: Some(scalar),
                bits,
                strict: false,
            });
        }
        Ok(settings
            .into_iter()
            .map(|setting| Setting::Stage(stage, setting))
            .collect())
    }

    fn bind(&mut self, graphics: Option<&mut Graphics>) -> Result<Vec<Setting>> {
        let what = self.choose(&["BUFFER", "BUFFER_ARRAY", "SAMPLER", "SAMPLER_ARRAY"])?;
        let is_array = what.ends_with("_ARRAY");
        if what.starts_with("SAMPLER") {
            let mut samplers = vec![self.samplers.find(&mut self.words)?];
            while is_array
                && self
                    .words
                    .peek()
                    .is_some_and(|word| word != "DESCRIPTOR_SET")
            {
                samplers.push(self.samplers.find(&mut self.words)?);
            }
            return Ok(bindings(
                self.slot()?,
                samplers.into_iter().map(Descriptor::Sampler),
            ));
        }
        let mut buffers = vec![self.buffers.find(&mut self.words)?];
        while is_array && self.words.peek().is_some_and(|word| word != "AS") {
            buffers.push(self.buffers.find(&mut self.words)?);
        }
        self.choose(&["AS"])?;
        let mut kinds = [&BUFFERS[..], &IMAGES].concat();
        kinds.extend(["push_constant"].iter().filter(|_| !is_array));
        kinds.extend(
            ATTACHMENTS
                .iter()
                .filter(|_| !is_array && graphics.is_some()),
        );
        let kind = self.choose(&kinds)?;
        if kind == "push_constant" {
            return Ok(vec![Setting::PushConstants(buffers[0].id)]);
        }
        if let Some(graphics) = graphics.filter(|_| ATTACHMENTS.contains(&kind)) {
            return self
                .attachment(buffers[0].id, kind, graphics)
                .map(|()| Vec::new());
        }
        if !IMAGES.contains(&kind) {
            return self.bind_buffers(kind, &buffers);
        }
        let mut sampler = None;
        if kind == "combined_image_sampler" {
            self.words.keyword("SAMPLER")?;
            sampler = Some(self.samplers.find(&mut self.words)?);
        }
        let slot = self.slot()?;
        let level = self.base_level(buffers[0].id)?;
        let seen = self.seen()?;
        Ok(bindings(
            slot,
            buffers.iter().map(|it| {
                Descriptor::Image(
                    Level {
                        buffer: it.id,
                        level,
                    },
                    seen,
                    sampler,
                )
            }),
        ))
    }

    fn slot(&mut self) -> Result<Slot> {
        self.choose(&["DESCRIPTOR_SET"])?;
        let set = self.words.number("a set")?;
        self.words.keyword("BINDING")?;
        Ok([
            set,
            self.words.number("a binding")?,
            self.words.option("ELEMENT")?.unwrap_or(0),
        ])
    }

    /// The level of an image that a `BASE_MIP_LEVEL` names, if one comes next.
    pub(super) fn base_level(&mut self, buffer: BufferId) -> Result<u32> {
        let level = self.words.option("BASE_MIP_LEVEL")?.unwrap_or(0);
        let declared = &self.program.buffers[buffer];
        if level >= declared.image.map_or(1, |image| image.levels) {
            return Err(self
                .words
                .error(format!("`{}` has no level {level}", declared.name)));
        }
        Ok(level)
    }

    fn bind_buffers(&mut self, kind: &str, buffers: &[buffer::Declared]) -> Result<Vec<Setting>> {
        let is_texels = kind.ends_with("_texel_buffer");
        let at_kind = self.words.last();
        let slot = self.slot()?;
        let mut views = Vec::from_iter(buffers.iter().map(|buffer| View::whole(buffer.id)));
        let is_dynamic = kind.ends_with("_dynamic");
        if is_dynamic {
            self.words.keyword("OFFSET")?;
            self.add_offsets(&mut views)?;
        }
        if self.words.eat("DESCRIPTOR_OFFSET") {
            self.add_offsets(&mut views)?;
        }
        if self.words.eat("DESCRIPTOR_RANGE") {
            for view in &mut views {
                view.size =
                    self.words.read(
                        "a size in bytes for each buffer",
                        |word| match Value::parse(word)? {
                            Value::Int(-1) => Some(None),
                            _ => lexer::number(word).map(|size| Some(size.into())),
                        },
                    )?;
            }
        }
        let format = (is_texels && self.words.eat("FORMAT"))
            .then(|| self.format())
            .transpose()?;
        if is_texels
            && buffers
                .iter()
                .any(|buffer| format.or(buffer.element.format).is_none())
        {
            return Err(self.words.error_at(
                at_kind,
                "a texel buffer needs a format, a scalar or a vector as its type",
            ));
        }
        let descriptors = views.into_iter().zip(buffers).map(|(view, buffer)| {
            match format.or(buffer.element.format) {
                Some(format) if is_texels => Descriptor::Texels(view, format),
                _ => Descriptor::Buffer(view),
            }
        });
        Ok(bindings(slot, descriptors))
    }

    fn add_offsets(&mut self, views: &mut [View]) -> Result<()> {
        for view in views {
            view.offset += u64::from(self.words.number("an offset in bytes for each buffer")?);
        }
        Ok(())
    }

    fn subgroup(&mut self, opening: &Span) -> Result<Vec<Setting>> {
        let stage = self.program.shaders[self.shaders.find(&mut self.words)?].stage;
        let stages = Stage::NAMES
            .map(|row| row.1)
            .into_iter()
            .filter(|&it| stage.is_none_or(|stage| stage == it));
        let [least, most] = SUBGROUP_SIZES;
        let mut settings = Vec::new();
        while let Some(keyword) = self.next_in_block(opening)? {
            match keyword {
                // Subgroups always fill in order, and keep one size.
                "FULLY_POPULATED" | "VARYING_SIZE" => drop(self.choose(&["on", "off"])?),
                "REQUIRED_SIZE" => {
                    let named = |word| lexer::lookup(&[("MIN", least), ("MAX", most)], word);
                    let size = |word| {
                        named(word)
                            .or(lexer::number(word))
                            .filter(|size| size.is_power_of_two())
                    };
                    let size = self.words.read("`MIN`, `MAX` or a power of two", size)?;
                    if !(least..=most).contains(&size) {
                        return Err(self.words.unsupported(&format!(
                            "subgroups outside the sizes {least} to {most}"
                        )));
                    }
                    settings.extend(
                        stages
                            .clone()
                            .map(|it| Setting::Stage(it, StageSetting::SubgroupSize(size))),
                    );
                }
                _ => {
                    return Err(self.words.unexpected(
                        "`FULLY_POPULATED`, `VARYING_SIZE`, `REQUIRED_SIZE` or `END`",
                    ));
                }
            }
        }
        Ok(settings)
    }
}

fn bindings(
    [set, binding, first]: Slot,
    descriptors: impl Iterator<Item = Descriptor>,
) -> Vec<Setting> {
    (first..=u32::MAX)
        .zip(descriptors)
        .map(|(index, descriptor)| Setting::Bind([set, binding, index], descriptor))
        .collect()
}

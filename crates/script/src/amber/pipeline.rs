//! `PIPELINE` and `DERIVE_PIPELINE`, and the settings of their shaders.

use std::rc::Rc;

use spirula_binary::Result;

use super::graphics::Graphics;
use super::{OPENCL, Parser, buffer};
use crate::program::{Action, PipelineId, Setting, Span, Stage, StageSetting};
use crate::{element, lexer};

/// The least and the greatest subgroup size that the engines run.
const MIN_SUBGROUP_SIZE: u32 = 4;
const MAX_SUBGROUP_SIZE: u32 = 128;

#[derive(Clone)]
pub(super) struct DeclaredPipeline {
    pub id: PipelineId,
    /// A compute pipeline has none.
    pub graphics: Option<Rc<Graphics>>,
}

impl<'t> Parser<'t> {
    pub(super) fn pipeline(&mut self, opening: &Span) -> Result<()> {
        let is_graphics = self.choose(&["compute", "graphics"])? == "graphics";
        let name = self.pipelines.read_new_name(&mut self.words)?;
        let graphics = is_graphics.then(Graphics::default);
        self.pipeline_body(
            opening,
            name,
            graphics,
            Setting::default_entry_points().into(),
        )
    }

    pub(super) fn derived_pipeline(&mut self, opening: &Span) -> Result<()> {
        let name = self.pipelines.read_new_name(&mut self.words)?;
        self.words.keyword("FROM")?;
        let parent = self.pipelines.read(&mut self.words)?;
        let graphics = parent.graphics.as_deref().cloned();
        self.pipeline_body(opening, name, graphics, vec![Setting::Inherit(parent.id)])
    }

    /// The lines after a pipeline's heading, which has given it its `initial` settings.
    fn pipeline_body(
        &mut self,
        opening: &Span,
        name: &'t str,
        mut graphics: Option<Graphics>,
        initial: Vec<Setting>,
    ) -> Result<()> {
        let pipeline = self.pipelines.items.len();
        let heading = self.words.since(opening);
        for setting in initial {
            self.push(opening, Action::Set { pipeline, setting });
        }
        while let Some(keyword) = self.next_in_block(opening)? {
            let start = self.words.last();
            for setting in self.pipeline_line(keyword, &start, graphics.as_mut())? {
                self.push(&start, Action::Set { pipeline, setting });
            }
        }
        if let Some(graphics) = &graphics {
            let setting = Setting::Graphics(Box::new(self.finish_setup(graphics, &heading)?));
            self.program
                .push(heading, Action::Set { pipeline, setting });
        }
        let declared = DeclaredPipeline {
            id: pipeline,
            graphics: graphics.map(Rc::new),
        };
        self.pipelines.define(name, declared);
        Ok(())
    }

    /// One line or block of a pipeline. What only graphics pipelines have goes into `graphics`, and
    /// the other settings are returned.
    fn pipeline_line(
        &mut self,
        keyword: &str,
        start: &Span,
        mut graphics: Option<&mut Graphics>,
    ) -> Result<Vec<Setting>> {
        if let Some(graphics) = &mut graphics
            && self.graphics_setting(keyword, graphics)?
        {
            return Ok(Vec::new());
        }
        match keyword {
            "ATTACH" => self.attach(graphics.as_deref()),
            "BIND" => self.bind(graphics),
            "SUBGROUP" => self.subgroup(start),
            "ALLOW_MISFITS" => Ok(vec![Setting::AllowMisfits]),
            // Scripts give it to compute pipelines too, where it sizes nothing.
            "FRAMEBUFFER_SIZE" => self.words.picture_size().map(|_| Vec::new()),
            // Passes keep a shader's meaning, and findings are clearest in the shader as written.
            "SHADER_OPTIMIZATION" => {
                self.shaders.read(&mut self.words)?;
                self.lines_to_end(start).map(|_| Vec::new())
            }
            "SET" => Err(self.words.unsupported(OPENCL)),
            _ if graphics.is_some() => Err(self
                .unknown("a setting such as `ATTACH`, `BIND`, `VERTEX_DATA` or `DEPTH`, or `END`")),
            _ => Err(self.unknown("`ATTACH`, `BIND`, `SUBGROUP`, `SHADER_OPTIMIZATION` or `END`")),
        }
    }

    fn attach(&mut self, graphics: Option<&Graphics>) -> Result<Vec<Setting>> {
        let shader = self.shaders.read(&mut self.words)?;
        let stage = if self.words.eat("TYPE") {
            Stage::from_name(self.choose(&Stage::ALL.map(Stage::name))?)
        } else {
            self.program.shaders[shader].stage
        };
        let stage = stage.unwrap_or(Stage::Compute);
        let broken_rule = match (graphics, stage) {
            (Some(_), Stage::Compute) => Some("graphics pipeline takes a vertex and a fragment"),
            (None, Stage::Vertex | Stage::Fragment) => Some("compute pipeline takes a compute"),
            _ => None,
        };
        if let Some(rule) = broken_rule {
            return Err(self.words.error(format!(
                "a {rule} shader, and a `multi` shader needs a `TYPE` to say which"
            )));
        }

        let mut settings = Vec::new();
        if self.words.eat("ENTRY_POINT") {
            let name = self.words.name("an entry point's name")?;
            settings.push(StageSetting::Entry(name.to_owned()));
        }
        settings.push(StageSetting::Shader(shader));
        while self.words.eat("SPECIALIZE") {
            settings.push(self.specialize()?);
        }
        let for_stage = |setting| Setting::Stage(stage, setting);
        Ok(settings.into_iter().map(for_stage).collect())
    }

    fn specialize(&mut self) -> Result<StageSetting> {
        let words = &mut self.words;
        let id = words.number("a specialisation constant's id")?;
        words.keyword("AS")?;
        let scalar = words.read("a type such as `uint32` or `float`", buffer::scalar)?;
        Ok(StageSetting::Specialize {
            id,
            scalar: Some(scalar),
            bits: element::cast(scalar, words.value(scalar)?),
            must_exist: false,
        })
    }

    fn subgroup(&mut self, opening: &Span) -> Result<Vec<Setting>> {
        let shader = self.shaders.read(&mut self.words)?;
        let stages = match self.program.shaders[shader].stage {
            Some(stage) => vec![stage],
            None => Stage::ALL.into(),
        };
        let mut settings = Vec::new();
        while let Some(keyword) = self.next_in_block(opening)? {
            match keyword {
                // Subgroups always fill in order, and keep one size.
                "FULLY_POPULATED" | "VARYING_SIZE" => drop(self.choose(&["on", "off"])?),
                "REQUIRED_SIZE" => {
                    let size = self.subgroup_size()?;
                    let for_stage =
                        |&stage| Setting::Stage(stage, StageSetting::SubgroupSize(size));
                    settings.extend(stages.iter().map(for_stage));
                }
                _ => {
                    let expected = "`FULLY_POPULATED`, `VARYING_SIZE`, `REQUIRED_SIZE` or `END`";
                    return Err(self.words.unexpected(expected));
                }
            }
        }
        Ok(settings)
    }

    fn subgroup_size(&mut self) -> Result<u32> {
        let size = self
            .words
            .read("`MIN`, `MAX` or a power of two", |word| match word {
                "MIN" => Some(MIN_SUBGROUP_SIZE),
                "MAX" => Some(MAX_SUBGROUP_SIZE),
                _ => lexer::number(word).filter(|size| size.is_power_of_two()),
            })?;
        if !(MIN_SUBGROUP_SIZE..=MAX_SUBGROUP_SIZE).contains(&size) {
            return Err(self.words.unsupported(&format!(
                "subgroups outside the sizes {MIN_SUBGROUP_SIZE} to {MAX_SUBGROUP_SIZE}"
            )));
        }
        Ok(size)
    }
}

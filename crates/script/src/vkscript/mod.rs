//! VkScript: sections in square brackets, one pipeline, and buffers that exist by being mentioned.
//!
//! Sections may come in any order, so what they set up is gathered apart from the commands of
//! `[test]`, and is put before those at the end.

mod buffer;
mod graphics;

use rustc_hash::FxHashMap;
use spirula_binary::Result;
use spirula_image::Format;
use spirula_source::Language;
use spirula_spec::Version;

use self::buffer::BufferBinding;
use self::graphics::Coordinates;
use crate::lexer::Lexer;
use crate::program::{
    Action, BufferId, Data, GraphicsSetup, Program, SOLE_PIPELINE, Setting, ShaderCode, Stage,
    StageSetting, Statement, Tolerance,
};
use crate::state::{FixedState, OTHER_STAGES};

pub(crate) fn parse(text: &str) -> Result<Program> {
    let mut parser = Parser {
        words: Lexer::new(text),
        program: Program::new(Version::new(1, 0)),
        tests: Vec::new(),
        buffers: FxHashMap::default(),
        strides: FxHashMap::default(),
        tolerances: Vec::new(),
        color_format: Format::B8G8R8A8_UNORM,
        depth_stencil_format: None,
        setup: GraphicsSetup::default(),
        state: FixedState::default(),
    };
    if parser.words.clone().next_word().is_none() {
        return Err(parser.words.error("the script is empty"));
    }
    for setting in Setting::default_entry_points() {
        parser.program.push(0..0, set(setting));
    }
    while let Some(word) = parser.words.next_word() {
        if !word.starts_with('[') {
            let error = parser
                .words
                .unexpected("a VkScript section such as `[test]`");
            return Err(error.help(
                "an AmberScript has `#!amber` as its first line, and a Talvos file ends in `.tcf`",
            ));
        }
        parser.section()?;
    }
    Ok(parser.finish())
}

fn set(setting: Setting) -> Action {
    Action::Set {
        pipeline: SOLE_PIPELINE,
        setting,
    }
}

/// Whether a line starts a section. One that starts with `[[` is a shader's attribute.
fn is_header(line: &str) -> bool {
    line.starts_with('[') && !line.starts_with("[[")
}

struct Parser<'t> {
    words: Lexer<'t>,
    /// Until the end, its statements are only those that hold from the start.
    program: Program,
    /// The commands of `[test]`.
    tests: Vec<Statement>,
    buffers: FxHashMap<BufferBinding, BufferId>,
    /// The size of each buffer's elements, from the first command that names a type.
    strides: FxHashMap<BufferId, u64>,
    tolerances: Vec<Tolerance>,
    color_format: Format,
    depth_stencil_format: Option<Format>,
    setup: GraphicsSetup,
    state: FixedState,
}

impl<'t> Parser<'t> {
    fn section(&mut self) -> Result<()> {
        let header = self.words.whole_line();
        let title = header[1..].strip_suffix(']').unwrap_or_default();
        let title: Vec<&str> = title.split_whitespace().collect();
        if let [stage, "shader", format @ ..] = &title[..]
            && let Some(stage) = Stage::from_name(stage)
        {
            return self.shader(stage, format);
        }
        match title[..] {
            ["comment"] => {
                self.words.raw_lines(is_header);
                Ok(())
            }
            ["require"] => self.requirements(),
            ["test"] => self.tests(),
            ["indices"] => self.indices(),
            ["vertex", "data"] => self.vertex_data(),
            ["geometry" | "tessellation", ..] => Err(self.words.unsupported(OTHER_STAGES)),
            _ => Err(self
                .words
                .unexpected("a section such as `[require]`, `[compute shader]` or `[test]`")),
        }
    }

    /// A shader's section. `format` is the words of its title after `shader`.
    fn shader(&mut self, stage: Stage, format: &[&str]) -> Result<()> {
        let header = self.words.last();
        let lines = self.words.raw_lines(is_header);
        let code = match format {
            [] => ShaderCode::Inline(Language::Glsl, lines),
            ["spirv"] => ShaderCode::Inline(Language::Assembly, lines),
            ["spirv", "hex"] => ShaderCode::Binary(self.words.hex_module(lines)?),
            ["passthrough"] if stage == Stage::Vertex => ShaderCode::Passthrough,
            _ => {
                return Err(self
                    .words
                    .unexpected("`shader`, `shader spirv` or `shader spirv hex`"));
            }
        };
        if self
            .program
            .shaders
            .iter()
            .any(|shader| shader.stage == Some(stage))
        {
            let message = format!("a VkScript has only one {} shader", stage.name());
            return Err(self.words.error(message));
        }
        let shader = self.program.add_shader(code, Some(stage), None);
        let setting = Setting::Stage(stage, StageSetting::Shader(shader));
        self.program.push(header, set(setting));
        Ok(())
    }

    /// Takes the next word, unless it starts another section.
    fn next_in_section(&mut self) -> Option<&'t str> {
        let next = self.words.clone().next_word()?;
        if next.starts_with('[') {
            return None;
        }
        self.words.next_word()
    }

    fn tests(&mut self) -> Result<()> {
        while let Some(keyword) = self.next_in_section() {
            let start = self.words.last();
            if keyword == "tolerance" {
                self.tolerances = self.words.tolerances()?;
            } else if !self.state.set(keyword, &mut self.words)? {
                let action = self.command(keyword)?;
                let span = self.words.since(&start);
                self.tests.push(Statement { span, action });
            }
            self.words.end_of_command()?;
        }
        Ok(())
    }

    fn command(&mut self, keyword: &str) -> Result<Action> {
        if let Some(stage) = Stage::from_name(keyword)
            && self.words.eat("entrypoint")
        {
            let name = self.words.name("an entry point's name")?;
            return Ok(set(Setting::Stage(
                stage,
                StageSetting::Entry(name.to_owned()),
            )));
        }
        match keyword {
            "compute" => Ok(Action::Dispatch {
                pipeline: SOLE_PIPELINE,
                groups: self.words.groups()?,
                base: [0; 3],
            }),
            "ssbo" => self.storage_buffer(),
            "uniform" => self.uniform(),
            "probe" if self.words.eat("ssbo") => self.probe_buffer(),
            "probe" => self.probe(Coordinates::Texels),
            "relative" => {
                self.words.keyword("probe")?;
                self.probe(Coordinates::Relative)
            }
            "clear" => self.clear(),
            "draw" => self.draw(),
            "geometry" | "tessellation" | "patch" => Err(self.words.unsupported(OTHER_STAGES)),
            _ => Err(self
                .words
                .unexpected("a command such as `compute`, `draw`, `ssbo`, `uniform` or `probe`")),
        }
    }

    fn finish(mut self) -> Program {
        self.finish_setup();
        for mut statement in self.tests {
            // `ssbo` counts elements, whose type a later command may be the first to give.
            if let Action::Write(write) = &mut statement.action
                && matches!(write.data, Data::Keep)
            {
                write.size *= self.strides.get(&write.buffer).unwrap_or(&1);
            }
            self.program.statements.push(statement);
        }
        self.program
    }
}

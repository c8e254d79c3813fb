//! AmberScript: named shaders, buffers and pipelines, and the commands that use them.
//!
//! Whatever belongs to geometry, tessellation, ray tracing or OpenCL C is recognised by its keyword and refused.

mod buffer;
mod graphics;
mod image;
mod pipeline;

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::Result;
use spirula_image::Sampler;
use spirula_source::Language;
use spirula_spec::{TargetEnv, Version};

use crate::command::{Action, BufferId, Code, Program, Span, Stage};
use crate::lexer::{self, Lexer};
use crate::state::OTHER_STAGES;

const RAY_TRACING: &str = "ray tracing";
const OPENCL: &str = "OpenCL C";

/// Each feature that is refused, and the keywords that belong to it.
const REFUSED: &[(&str, &str)] = &[
    (
        OTHER_STAGES,
        "geometry tessellation_evaluation tessellation_control PATCH_CONTROL_POINTS",
    ),
    (
        RAY_TRACING,
        "ray_tracing ray_generation any_hit closest_hit miss intersection callable ACCELERATION_STRUCTURE",
    ),
    (OPENCL, "OPENCL-C KERNEL COMPILE_OPTIONS"),
];

pub(crate) fn parse(text: &str) -> Result<Program> {
    let mut parser = Parser {
        words: Lexer::new(text),
        program: Program::new(TargetEnv::universal(Version::new(1, 0))),
        shaders: Names::new("shader"),
        buffers: Names::new("buffer"),
        attached: FxHashSet::default(),
        samplers: Names::new("sampler"),
        structs: Names::new("struct"),
        pipelines: Names::new("pipeline"),
        virtual_files: Names::new("virtual file"),
    };
    while let Some(word) = parser.words.next_word() {
        parser.statement(word)?;
        parser.words.end_of_command()?;
    }
    Ok(Program {
        warning: parser.words.warning(),
        ..parser.program
    })
}

/// What the script has declared of one kind.
struct Names<'t, T> {
    kind: &'static str,
    items: FxHashMap<&'t str, T>,
}

impl<'t, T: Clone> Names<'t, T> {
    fn new(kind: &'static str) -> Self {
        Self {
            kind,
            items: FxHashMap::default(),
        }
    }

    /// Reads a name that is not yet taken.
    fn fresh(&self, words: &mut Lexer<'t>) -> Result<&'t str> {
        let name = words.name(&format!("a {}'s name", self.kind))?;
        if self.items.contains_key(name) {
            return Err(words.error(format!("there is already a {} named `{name}`", self.kind)));
        }
        Ok(name)
    }

    /// Reads a name, and returns what it stands for.
    fn find(&self, words: &mut Lexer<'t>) -> Result<T> {
        words.read(
            &format!("the name of a {} declared above", self.kind),
            |name| self.items.get(name).cloned(),
        )
    }
}

struct Parser<'t> {
    words: Lexer<'t>,
    program: Program,
    shaders: Names<'t, usize>,
    buffers: Names<'t, buffer::Declared>,
    /// The images that a pipeline has given their size.
    attached: FxHashSet<BufferId>,
    samplers: Names<'t, Sampler>,
    structs: Names<'t, buffer::Type>,
    pipelines: Names<'t, pipeline::Declared>,
    virtual_files: Names<'t, Span>,
}

impl<'t> Parser<'t> {
    fn statement(&mut self, keyword: &str) -> Result<()> {
        let start = self.words.last();
        match keyword {
            "DEVICE_FEATURE" | "DEVICE_PROPERTY" | "DEVICE_EXTENSION" | "INSTANCE_EXTENSION" => {
                self.program.require(self.words.name("a name")?);
            }
            "SET" => {
                self.words.keyword("ENGINE_DATA")?;
                self.words.keyword("fence_timeout_ms")?;
                self.words.number("a number of milliseconds")?;
            }
            "VIRTUAL_FILE" => {
                let path = self.virtual_files.fresh(&mut self.words)?;
                let lines = self.lines_to_end(&start)?;
                self.program
                    .virtual_files
                    .push((path.to_owned(), self.words.text(lines.clone()).to_owned()));
                self.virtual_files.items.insert(path, lines);
            }
            "SHADER" => self.shader(&start)?,
            "STRUCT" => self.structure(&start)?,
            "BUFFER" | "IMAGE" => self.buffer(&start, keyword == "BUFFER")?,
            "SAMPLER" => self.sampler()?,
            "PIPELINE" | "DERIVE_PIPELINE" => self.pipeline(&start, keyword != "PIPELINE")?,
            "REPEAT" => {
                let count = self.words.count("a count above 0")?;
                self.program
                    .push(self.words.since(&start), Action::Repeat(count.into()));
                while let Some(keyword) = self.next_in_block(&start)? {
                    self.command(keyword, "`RUN`, `CLEAR`, `COPY`, `EXPECT` or `END`")?;
                }
                self.program.push(self.words.last(), Action::EndRepeat);
            }
            _ => self.command(
                keyword,
                "a command such as `SHADER`, `BUFFER`, `PIPELINE`, `RUN` or `EXPECT`",
            )?,
        }
        Ok(())
    }

    /// A command that `REPEAT` can hold.
    fn command(&mut self, keyword: &str, expected: &str) -> Result<()> {
        let start = self.words.last();
        let action = match keyword {
            "RUN" => {
                self.words.eat("TIMED_EXECUTION");
                match self.pipelines.find(&mut self.words)? {
                    pipeline::Declared {
                        id,
                        graphics: Some(graphics),
                    } => Action::Draw {
                        pipeline: id,
                        drawing: Box::new(self.drawing(&graphics)?),
                    },
                    compute => {
                        let groups = self.words.groups()?;
                        let base = if self.words.eat("BASE") {
                            self.words.groups()?
                        } else {
                            [0; 3]
                        };
                        Action::Dispatch {
                            pipeline: compute.id,
                            groups,
                            base,
                        }
                    }
                }
            }
            "CLEAR" | "CLEAR_COLOR" | "CLEAR_DEPTH" | "CLEAR_STENCIL" => self.clear(keyword)?,
            "COPY" => self.copy()?,
            "EXPECT" => self.expect()?,
            _ => return Err(self.unknown(expected)),
        };
        self.program.push(self.words.since(&start), action);
        Ok(())
    }

    fn shader(&mut self, start: &Span) -> Result<()> {
        let stage = lexer::lookup(
            &Stage::NAMES,
            self.choose(&["compute", "vertex", "fragment", "multi"])?,
        );
        let name = self.shaders.fresh(&mut self.words)?;
        if stage == Some(Stage::Vertex) && self.words.eat("PASSTHROUGH") {
            self.shaders.items.insert(
                name,
                self.program.add_shader(Code::Passthrough, stage, None),
            );
            return Ok(());
        }
        let format = self.choose(&[
            "GLSL",
            "HLSL",
            "WGSL",
            "SPIRV-ASM",
            "SPIRV-HEX",
            "SPIRV-BIN",
        ])?;
        let language = match format {
            "GLSL" => Language::Glsl,
            "HLSL" => Language::Hlsl,
            "WGSL" => Language::Wgsl,
            _ => Language::Assembly,
        };
        let mut env = None;
        if self.words.eat("TARGET_ENV") {
            env = Some(
                self.words
                    .name("a target environment")?
                    .parse()
                    .map_err(|why: String| self.words.error(why))?,
            );
        }
        let code = if self.words.eat("FILE") {
            let path = self.words.name("a file's name")?.into();
            if format == "SPIRV-HEX" {
                Code::HexFile(path)
            } else {
                Code::File(language, path)
            }
        } else if format == "SPIRV-BIN" {
            return Err(self
                .words
                .error("a `SPIRV-BIN` shader must come from a `FILE`"));
        } else {
            let is_virtual = self.words.eat("VIRTUAL_FILE");
            let lines = if is_virtual {
                self.virtual_files.find(&mut self.words)?
            } else {
                self.lines_to_end(start)?
            };
            if format == "SPIRV-HEX" {
                Code::Binary(self.words.hex_module(lines)?)
            } else {
                Code::Inline(language, lines)
            }
        };
        self.shaders
            .items
            .insert(name, self.program.add_shader(code, stage, env));
        Ok(())
    }

    /// Takes the lines after this one as they are, and the `END` that follows them.
    fn lines_to_end(&mut self, opening: &Span) -> Result<Span> {
        self.words.end_of_command()?;
        let lines = self
            .words
            .raw_lines(|line| Lexer::new(line).word() == Some("END"));
        self.words
            .word()
            .ok_or_else(|| self.words.unclosed(opening, "END"))?;
        Ok(lines)
    }

    /// Ends a line of a block, and takes the first word of the next one, unless that is the block's `END`.
    fn next_in_block(&mut self, opening: &Span) -> Result<Option<&'t str>> {
        self.words.end_of_command()?;
        let word = self
            .words
            .next_word()
            .ok_or_else(|| self.words.unclosed(opening, "END"))?;
        Ok((word != "END").then_some(word))
    }

    /// Takes one of `keywords`.
    fn choose(&mut self, keywords: &[&'static str]) -> Result<&'static str> {
        if let Some(feature) = self.words.peek().and_then(refused) {
            self.words.refuse(feature, |_| true)?;
        }
        self.words.one_of(&Vec::from_iter(
            keywords.iter().map(|&keyword| (keyword, keyword)),
        ))
    }

    /// The error for the word last taken, which is not what was expected.
    fn unknown(&self, expected: &str) -> spirula_binary::Diagnostic {
        let feature = refused(self.words.text(self.words.last()));
        feature.map_or_else(
            || self.words.unexpected(expected),
            |feature| self.words.unsupported(feature),
        )
    }
}

fn refused(word: &str) -> Option<&'static str> {
    REFUSED
        .iter()
        .find(|(_, keywords)| keywords.split(' ').any(|keyword| keyword == word))
        .map(|&(feature, _)| feature)
}

//! AmberScript: named shaders, buffers and pipelines, and the commands that use them.
//!
//! Whatever belongs to graphics, images, ray tracing or OpenCL C is recognised by its keyword and refused.

mod buffer;
mod pipeline;

use rustc_hash::FxHashMap;
use spirula_binary::Result;
use spirula_source::Language;
use spirula_spec::{TargetEnv, Version};

use crate::command::{Action, Code, Program, Span};
use crate::lexer::Lexer;

const GRAPHICS: &str = "a graphics pipeline";
const IMAGES: &str = "images";
const RAY_TRACING: &str = "ray tracing";
const OPENCL: &str = "OpenCL C";

/// Each feature that is refused, and the keywords that belong to it.
const REFUSED: &[(&str, &str)] = &[
    (GRAPHICS, "graphics vertex fragment geometry tessellation_evaluation tessellation_control color depth_stencil"),
    (GRAPHICS, "resolve CLEAR CLEAR_COLOR CLEAR_DEPTH CLEAR_STENCIL DRAW_RECT DRAW_GRID DRAW_ARRAY"),
    (
        GRAPHICS,
        "POLYGON_MODE PATCH_CONTROL_POINTS DEPTH STENCIL BLEND FRAMEBUFFER_SIZE VIEWPORT VERTEX_DATA INDEX_DATA",
    ),
    (IMAGES, "IMAGE SAMPLER SAMPLER_ARRAY PNG MIP_LEVELS SAMPLES storage_image sampled_image combined_image_sampler"),
    (IMAGES, "uniform_texel_buffer storage_texel_buffer"),
    (RAY_TRACING, "ray_tracing ray_generation any_hit closest_hit miss intersection callable ACCELERATION_STRUCTURE"),
    (OPENCL, "OPENCL-C KERNEL COMPILE_OPTIONS"),
];

pub(crate) fn parse(text: &str) -> Result<Program> {
    let mut parser = Parser {
        words: Lexer::new(text),
        program: Program::new(TargetEnv::universal(Version::new(1, 0))),
        shaders: Names::new("shader"),
        buffers: Names::new("buffer"),
        structs: Names::new("struct"),
        pipelines: Names::new("pipeline"),
        virtual_files: Names::new("virtual file"),
    };
    while let Some(word) = parser.words.next_word() {
        parser.statement(word)?;
        parser.words.end_of_command()?;
    }
    Ok(parser.program)
}

/// What the script has declared of one kind.
struct Names<'t, T> {
    kind: &'static str,
    items: FxHashMap<&'t str, T>,
}

impl<'t, T: Clone> Names<'t, T> {
    fn new(kind: &'static str) -> Self {
        Self { kind, items: FxHashMap::default() }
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
        words.read(&format!("the name of a {} declared above", self.kind), |name| self.items.get(name).cloned())
    }
}

struct Parser<'t> {
    words: Lexer<'t>,
    program: Program,
    shaders: Names<'t, usize>,
    buffers: Names<'t, buffer::Declared>,
    structs: Names<'t, buffer::Type>,
    pipelines: Names<'t, usize>,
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
                self.program.virtual_files.push((path.to_owned(), self.words.text(lines.clone()).to_owned()));
                self.virtual_files.items.insert(path, lines);
            }
            "SHADER" => self.shader(&start)?,
            "STRUCT" => self.structure(&start)?,
            "BUFFER" => self.buffer(&start)?,
            "PIPELINE" | "DERIVE_PIPELINE" => self.pipeline(&start, keyword != "PIPELINE")?,
            "REPEAT" => {
                let count = self.words.read("a count above 0", |word| crate::lexer::number(word).filter(|&n| n > 0))?;
                self.program.push(self.words.since(&start), Action::Repeat(count.into()));
                while let Some(keyword) = self.next_in_block(&start)? {
                    self.command(keyword, "`RUN`, `COPY`, `EXPECT` or `END`")?;
                }
                self.program.push(self.words.last(), Action::EndRepeat);
            }
            _ => self.command(keyword, "a command such as `SHADER`, `BUFFER`, `PIPELINE`, `RUN` or `EXPECT`")?,
        }
        Ok(())
    }

    /// A command that `REPEAT` can hold.
    fn command(&mut self, keyword: &str, expected: &str) -> Result<()> {
        let start = self.words.last();
        let action = match keyword {
            "RUN" => {
                self.words.eat("TIMED_EXECUTION");
                let pipeline = self.pipelines.find(&mut self.words)?;
                Action::Dispatch { pipeline, groups: self.words.groups()? }
            }
            "COPY" => self.copy()?,
            "EXPECT" => self.expect()?,
            _ => return Err(self.unknown(expected)),
        };
        self.program.push(self.words.since(&start), action);
        Ok(())
    }

    fn shader(&mut self, start: &Span) -> Result<()> {
        self.choose(&["compute", "multi"])?;
        let name = self.shaders.fresh(&mut self.words)?;
        let format = self.choose(&["GLSL", "HLSL", "WGSL", "SPIRV-ASM", "SPIRV-HEX", "SPIRV-BIN"])?;
        let language = match format {
            "GLSL" => Language::Glsl,
            "HLSL" => Language::Hlsl,
            "WGSL" => Language::Wgsl,
            _ => Language::Assembly,
        };
        let mut env = None;
        if self.words.eat("TARGET_ENV") {
            env = Some(self.words.name("a target environment")?.parse().map_err(|why: String| self.words.error(why))?);
        }
        let code = if self.words.eat("FILE") {
            let path = self.words.name("a file's name")?.into();
            if format == "SPIRV-HEX" { Code::HexFile(path) } else { Code::File(language, path) }
        } else if format == "SPIRV-BIN" {
            return Err(self.words.error("a `SPIRV-BIN` shader must come from a `FILE`"));
        } else {
            let is_virtual = self.words.eat("VIRTUAL_FILE");
            let lines = if is_virtual { self.virtual_files.find(&mut self.words)? } else { self.lines_to_end(start)? };
            if format == "SPIRV-HEX" {
                Code::Binary(self.words.hex_module(lines)?)
            } else {
                Code::Inline(language, lines)
            }
        };
        self.shaders.items.insert(name, self.program.add_shader(code, env));
        Ok(())
    }

    /// Takes the lines after this one as they are, and the `END` that follows them.
    fn lines_to_end(&mut self, opening: &Span) -> Result<Span> {
        self.words.end_of_command()?;
        let lines = self.words.raw_lines(|line| Lexer::new(line).word() == Some("END"));
        self.words.word().ok_or_else(|| self.words.unclosed(opening, "END"))?;
        Ok(lines)
    }

    /// Ends a line of a block, and takes the first word of the next one, unless that is the block's `END`.
    fn next_in_block(&mut self, opening: &Span) -> Result<Option<&'t str>> {
        self.words.end_of_command()?;
        let word = self.words.next_word().ok_or_else(|| self.words.unclosed(opening, "END"))?;
        Ok((word != "END").then_some(word))
    }

    /// Takes one of `keywords`.
    fn choose(&mut self, keywords: &[&'static str]) -> Result<&'static str> {
        self.refuse_next()?;
        self.words.one_of(&Vec::from_iter(keywords.iter().map(|&keyword| (keyword, keyword))))
    }

    /// Fails if the next word belongs to a feature that is refused.
    fn refuse_next(&mut self) -> Result<()> {
        let Some(feature) = self.words.peek().and_then(refused) else { return Ok(()) };
        self.words.word();
        Err(self.words.unsupported(feature))
    }

    /// The error for the word last taken, which is not what was expected.
    fn unknown(&self, expected: &str) -> spirula_binary::Diagnostic {
        let feature = refused(self.words.text(self.words.last()));
        feature.map_or_else(|| self.words.unexpected(expected), |feature| self.words.unsupported(feature))
    }
}

fn refused(word: &str) -> Option<&'static str> {
    REFUSED.iter().find(|(_, keywords)| keywords.split(' ').any(|keyword| keyword == word)).map(|&(feature, _)| feature)
}

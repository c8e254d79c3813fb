//! AmberScript: named shaders, buffers and pipelines, and the commands that use them.
//!
//! Whatever belongs to geometry, tessellation, ray tracing or OpenCL C is recognised by its keyword
//! and refused.

mod bind;
mod buffer;
mod draw;
mod expect;
mod graphics;
mod image;
mod pipeline;
mod shader;

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::{Diagnostic, Result};
use spirula_image::Sampler;
use spirula_spec::Version;

use self::buffer::{DeclaredBuffer, StructType};
use self::pipeline::DeclaredPipeline;
use crate::lexer::Lexer;
use crate::program::{Action, BufferId, Program, ShaderId, Span};
use crate::state::OTHER_STAGES;

const OPENCL: &str = "OpenCL C";

/// The feature that a keyword belongs to, if spirula does not run that.
fn refused_feature(keyword: &str) -> Option<&'static str> {
    match keyword {
        "geometry"
        | "tessellation_evaluation"
        | "tessellation_control"
        | "PATCH_CONTROL_POINTS" => Some(OTHER_STAGES),
        "ray_tracing"
        | "ray_generation"
        | "any_hit"
        | "closest_hit"
        | "miss"
        | "intersection"
        | "callable"
        | "ACCELERATION_STRUCTURE" => Some("ray tracing"),
        "OPENCL-C" | "KERNEL" | "COMPILE_OPTIONS" => Some(OPENCL),
        _ => None,
    }
}

pub(crate) fn parse(text: &str) -> Result<Program> {
    let mut parser = Parser {
        words: Lexer::new(text),
        program: Program::new(Version::new(1, 0)),
        shaders: Namespace::new("shader"),
        buffers: Namespace::new("buffer"),
        samplers: Namespace::new("sampler"),
        structs: Namespace::new("struct"),
        pipelines: Namespace::new("pipeline"),
        virtual_files: Namespace::new("virtual file"),
        attached: FxHashSet::default(),
    };
    while let Some(keyword) = parser.words.next_word() {
        parser.statement(keyword)?;
        parser.words.end_of_command()?;
    }
    parser.program.warning = parser.words.truncation_warning();
    Ok(parser.program)
}

/// What the script has declared of one kind, by name.
struct Namespace<'t, T> {
    /// The word for one of them in messages.
    noun: &'static str,
    items: FxHashMap<&'t str, T>,
}

impl<'t, T: Clone> Namespace<'t, T> {
    fn new(noun: &'static str) -> Self {
        Self {
            noun,
            items: FxHashMap::default(),
        }
    }

    /// Reads a name that is not yet taken.
    fn read_new_name(&self, words: &mut Lexer<'t>) -> Result<&'t str> {
        let noun = self.noun;
        let name = words.name(&format!("a {noun}'s name"))?;
        if self.items.contains_key(name) {
            return Err(words.error(format!("there is already a {noun} named `{name}`")));
        }
        Ok(name)
    }

    /// Reads a name, and returns what it stands for.
    fn read(&self, words: &mut Lexer<'t>) -> Result<T> {
        let what = format!("the name of a {} declared above", self.noun);
        words.read(&what, |name| self.items.get(name).cloned())
    }

    fn define(&mut self, name: &'t str, item: T) {
        self.items.insert(name, item);
    }
}

/// Each method reads the rest of a command whose keyword has been taken. Where there is a `start`
/// or an `opening`, it is that keyword's place.
struct Parser<'t> {
    words: Lexer<'t>,
    program: Program,
    shaders: Namespace<'t, ShaderId>,
    buffers: Namespace<'t, DeclaredBuffer>,
    samplers: Namespace<'t, Sampler>,
    structs: Namespace<'t, StructType>,
    pipelines: Namespace<'t, DeclaredPipeline>,
    virtual_files: Namespace<'t, Span>,
    /// The images that a pipeline has given their size.
    attached: FxHashSet<BufferId>,
}

impl<'t> Parser<'t> {
    fn statement(&mut self, keyword: &str) -> Result<()> {
        let start = self.words.last();
        match keyword {
            "DEVICE_FEATURE" | "DEVICE_PROPERTY" | "DEVICE_EXTENSION" | "INSTANCE_EXTENSION" => {
                self.program.require(self.words.name("a name")?);
                Ok(())
            }
            "SET" => {
                self.words.keyword("ENGINE_DATA")?;
                self.words.keyword("fence_timeout_ms")?;
                self.words.number("a number of milliseconds").map(drop)
            }
            "VIRTUAL_FILE" => self.virtual_file(&start),
            "SHADER" => self.shader(&start),
            "STRUCT" => self.structure(&start),
            "BUFFER" => self.buffer(&start),
            "IMAGE" => self.image(&start),
            "SAMPLER" => self.sampler(),
            "PIPELINE" => self.pipeline(&start),
            "DERIVE_PIPELINE" => self.derived_pipeline(&start),
            "REPEAT" => self.repeat(&start),
            _ => self.command(
                keyword,
                "a command such as `SHADER`, `BUFFER`, `PIPELINE`, `RUN` or `EXPECT`",
            ),
        }
    }

    fn repeat(&mut self, start: &Span) -> Result<()> {
        let count = self.words.count("a count above 0")?;
        self.push(start, Action::Repeat(count.into()));
        while let Some(keyword) = self.next_in_block(start)? {
            self.command(keyword, "`RUN`, `CLEAR`, `COPY`, `EXPECT` or `END`")?;
        }
        self.program.push(self.words.last(), Action::EndRepeat);
        Ok(())
    }

    /// A command that `REPEAT` can hold. `expected` is for the error if it is none of them.
    fn command(&mut self, keyword: &str, expected: &str) -> Result<()> {
        let start = self.words.last();
        let action = match keyword {
            "RUN" => self.run()?,
            "CLEAR" | "CLEAR_COLOR" | "CLEAR_DEPTH" | "CLEAR_STENCIL" => self.clear(keyword)?,
            "COPY" => self.copy()?,
            "EXPECT" => self.expect()?,
            _ => return Err(self.unknown(expected)),
        };
        self.push(&start, action);
        Ok(())
    }

    fn run(&mut self) -> Result<Action> {
        self.words.eat("TIMED_EXECUTION");
        let DeclaredPipeline { id, graphics } = self.pipelines.read(&mut self.words)?;
        if let Some(graphics) = graphics {
            return Ok(Action::Draw {
                pipeline: id,
                call: Box::new(self.draw_call(&graphics)?),
            });
        }
        let groups = self.words.groups()?;
        let base = if self.words.eat("BASE") {
            self.words.groups()?
        } else {
            [0; 3]
        };
        Ok(Action::Dispatch {
            pipeline: id,
            groups,
            base,
        })
    }

    /// Adds a statement that reaches from `start` to the word last taken.
    fn push(&mut self, start: &Span, action: Action) {
        self.program.push(self.words.since(start), action);
    }

    /// Takes the lines after this one as they are, and the `END` that follows them.
    fn lines_to_end(&mut self, opening: &Span) -> Result<Span> {
        self.words.end_of_command()?;
        let lines = self
            .words
            .raw_lines(|line| Lexer::new(line).word() == Some("END"));
        match self.words.word() {
            Some(_) => Ok(lines),
            None => Err(self.words.unclosed(opening, "END")),
        }
    }

    /// Ends a line of a block, and takes the first word of the next, unless that is the `END`.
    fn next_in_block(&mut self, opening: &Span) -> Result<Option<&'t str>> {
        self.words.end_of_command()?;
        match self.words.next_word() {
            Some("END") => Ok(None),
            Some(word) => Ok(Some(word)),
            None => Err(self.words.unclosed(opening, "END")),
        }
    }

    /// Takes one of `keywords`. A keyword of a feature that spirula lacks is refused as such.
    fn choose(&mut self, keywords: &[&str]) -> Result<&'t str> {
        if let Some(feature) = self.words.peek().and_then(refused_feature) {
            self.words.word();
            return Err(self.words.unsupported(feature));
        }
        self.words.keyword_among(keywords)
    }

    /// The error for the word last taken, which is not what was `expected`.
    fn unknown(&self, expected: &str) -> Diagnostic {
        match refused_feature(self.words.text(self.words.last())) {
            Some(feature) => self.words.unsupported(feature),
            None => self.words.unexpected(expected),
        }
    }
}

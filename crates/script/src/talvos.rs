//! Talvos command files: a stream of words, with one pipeline whose settings last until they are
//! changed.

use rustc_hash::FxHashMap;
use spirula_binary::Result;
use spirula_data::{Scalar, ScalarKind};
use spirula_source::Language;
use spirula_spec::Version;

use crate::element::Element;
use crate::lexer::{self, Lexer};
use crate::program::{
    Action, BufferId, BufferRange, Data, Descriptor, DescriptorSlot, DumpFormat, Program,
    SOLE_PIPELINE, Setting, ShaderCode, Stage, StageSetting,
};

/// The longest vector that `DUMP` shows.
const MAX_VECTOR: u32 = 1024;
const TYPE: &str = "a type such as `INT32`, `UINT8`, `FLOAT` or `DOUBLE`";

pub(crate) fn parse(text: &str) -> Result<Program> {
    let mut parser = Parser {
        words: Lexer::free_form(text),
        program: Program::new(Version::new(1, 3)),
        buffers: FxHashMap::default(),
    };
    let mut open_loops = Vec::new();
    while let Some(keyword) = parser.words.word() {
        let start = parser.words.last();
        if keyword == "LOOP" {
            open_loops.push(start.clone());
        } else if keyword == "ENDLOOP" && open_loops.pop().is_none() {
            return Err(parser.words.error("this `ENDLOOP` has no `LOOP`"));
        }
        let action = parser.command(keyword)?;
        parser.program.push(parser.words.since(&start), action);
    }
    match open_loops.last() {
        Some(opening) => Err(parser.words.unclosed(opening, "ENDLOOP")),
        None => Ok(parser.program),
    }
}

struct Parser<'t> {
    words: Lexer<'t>,
    program: Program,
    buffers: FxHashMap<&'t str, BufferId>,
}

fn set_stage(setting: StageSetting) -> Action {
    Action::Set {
        pipeline: SOLE_PIPELINE,
        setting: Setting::Stage(Stage::Compute, setting),
    }
}

impl Parser<'_> {
    fn command(&mut self, keyword: &str) -> Result<Action> {
        let words = &mut self.words;
        Ok(match keyword {
            "BUFFER" => self.declare_buffer()?,
            "DESCRIPTOR_SET" => self.bind()?,
            "DISPATCH" => Action::Dispatch {
                pipeline: SOLE_PIPELINE,
                groups: words.groups()?,
                base: [0; 3],
            },
            "DUMP" => {
                let format =
                    words.read("`RAW`, or a type such as `INT32` or `FLOATv4`", dump_format)?;
                let buffer = self.buffer()?;
                Action::Dump { buffer, format }
            }
            "ENTRY" => {
                let name = words.name("an entry point's name")?;
                set_stage(StageSetting::Entry(name.to_owned()))
            }
            "LOOP" => Action::Repeat(words.count("a count above 0")?.into()),
            "ENDLOOP" => Action::EndRepeat,
            "MODULE" => {
                let path = words.name("a file's name")?.into();
                let code = ShaderCode::File(Language::Assembly, path);
                set_stage(StageSetting::Shader(
                    self.program.add_shader(code, None, None),
                ))
            }
            "SPECIALIZE" => set_stage(self.specialize()?),
            _ => return Err(words.unexpected("a command")),
        })
    }

    fn bind(&mut self) -> Result<Action> {
        let slot = DescriptorSlot {
            set: self.words.number("a set")?,
            binding: self.words.number("a binding")?,
            element: self.words.number("an array index")?,
        };
        let descriptor = Descriptor::Buffer(BufferRange::whole(self.buffer()?));
        Ok(Action::Set {
            pipeline: SOLE_PIPELINE,
            setting: Setting::Bind(slot, descriptor),
        })
    }

    fn specialize(&mut self) -> Result<StageSetting> {
        let words = &mut self.words;
        let id = words.number("a specialisation constant's id")?;
        let scalar = if words.eat("BOOL") {
            None
        } else {
            Some(words.read(TYPE, scalar)?)
        };
        let bits = match scalar {
            Some(scalar) => scalar.cast(words.value(scalar)?),
            None => words.one_of(&[("0", 0), ("1", 1)])?,
        };
        Ok(StageSetting::Specialize {
            id,
            scalar,
            bits,
            must_exist: true,
        })
    }

    fn declare_buffer(&mut self) -> Result<Action> {
        let name = self.words.name("a buffer's name")?;
        let buffer = self.program.add_buffer(name, None);
        if self.buffers.insert(name, buffer).is_some() {
            return Err(self
                .words
                .error(format!("there is already a buffer named `{name}`")));
        }
        let size = u64::from(self.words.number("a size in bytes")?);
        let data = self.initializer(name, size)?;
        Ok(Action::initialise(buffer, size, data))
    }

    /// What the buffer `name`, of `size` bytes, starts as.
    fn initializer(&mut self, name: &str, size: u64) -> Result<Data> {
        let words = &mut self.words;
        let keyword = words.keyword_among(&["BINFILE", "DATA", "FILL", "SERIES"])?;
        if keyword == "BINFILE" {
            return Ok(Data::BinaryFile(words.name("a file's name")?.into()));
        }
        let scalar = words.read(TYPE, scalar)?;
        let element = Element::vector(scalar, 1);
        Ok(match keyword {
            "FILL" => Data::fill(element, words.value(scalar)?),
            "SERIES" => Data::Series {
                element,
                first: words.value(scalar)?,
                step: words.value(scalar)?,
            },
            _ => {
                let count = size.div_ceil(element.stride());
                let values: Result<_> = (0..count)
                    .map(|_| Ok(scalar.cast(words.value(scalar)?)))
                    .collect();
                let note = format!("the {size} bytes of `{name}` take {count} values");
                Data::Values(element, values.map_err(|error| error.note(note))?)
            }
        })
    }

    fn buffer(&mut self) -> Result<BufferId> {
        let declared = |name| self.buffers.get(name).copied();
        self.words
            .read("the name of a buffer declared above", declared)
    }
}

/// `RAW`, or a scalar type that may be followed by `v` and the length of a vector.
fn dump_format(word: &str) -> Option<DumpFormat> {
    if word == "RAW" {
        return Some(DumpFormat::Bytes);
    }
    let (name, length) = word.split_once('v').unwrap_or((word, "1"));
    let length = lexer::number(length).filter(|length| (1..=MAX_VECTOR).contains(length))?;
    Some(DumpFormat::Vectors {
        scalar: scalar(name)?,
        length: length as usize,
    })
}

fn scalar(name: &str) -> Option<Scalar> {
    match name {
        "FLOAT" => Some(Scalar::F32),
        "DOUBLE" => Some(Scalar::F64),
        _ => match name.split_once("INT")? {
            ("", bits) => Scalar::new(ScalarKind::Signed, bits.parse().ok()?),
            ("U", bits) => Scalar::new(ScalarKind::Unsigned, bits.parse().ok()?),
            _ => None,
        },
    }
}

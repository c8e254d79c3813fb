//! Talvos command files: a stream of words, with one pipeline whose settings last until they are changed.

use rustc_hash::FxHashMap;
use spirula_binary::Result;
use spirula_data::{Scalar, ScalarKind, Value};
use spirula_source::Language;
use spirula_spec::{TargetEnv, Version};

use crate::command::{
    Action, BufferId, Code, Data, Descriptor, Program, Setting, Stage, StageSetting, View,
};
use crate::element::Element;
use crate::lexer::{self, Lexer};

/// The longest vector that `DUMP` shows.
const MAX_VECTOR: u32 = 1024;

pub(crate) fn parse(text: &str) -> Result<Program> {
    let program = Program::new(TargetEnv::universal(Version::new(1, 3)));
    let mut parser = Parser {
        words: Lexer::free_form(text),
        program,
        buffers: FxHashMap::default(),
    };
    let mut loops = Vec::new();
    while let Some(command) = parser.words.word() {
        let start = parser.words.last();
        match command {
            "LOOP" => loops.push(start.clone()),
            "ENDLOOP" if loops.pop().is_none() => {
                return Err(parser.words.error("this `ENDLOOP` has no `LOOP`"));
            }
            _ => {}
        }
        let action = parser.command(command)?;
        parser.program.push(parser.words.since(&start), action);
    }
    loops.pop().map_or(Ok(parser.program), |opening| {
        Err(parser.words.unclosed(&opening, "ENDLOOP"))
    })
}

struct Parser<'t> {
    words: Lexer<'t>,
    program: Program,
    buffers: FxHashMap<&'t str, BufferId>,
}

impl Parser<'_> {
    fn command(&mut self, command: &str) -> Result<Action> {
        let words = &mut self.words;
        let set = |setting| Action::Set {
            pipeline: 0,
            setting: Setting::Stage(Stage::Compute, setting),
        };
        Ok(match command {
            "BUFFER" => self.declare_buffer()?,
            "DESCRIPTOR_SET" => {
                let slot = [
                    words.number("a set")?,
                    words.number("a binding")?,
                    words.number("an array index")?,
                ];
                Action::Set {
                    pipeline: 0,
                    setting: Setting::Bind(slot, Descriptor::Buffer(View::whole(self.buffer()?))),
                }
            }
            "DISPATCH" => Action::Dispatch {
                pipeline: 0,
                groups: words.groups()?,
                base: [0; 3],
            },
            "DUMP" => {
                let vector =
                    words.read("`RAW`, or a type such as `INT32` or `FLOATv4`", |word| {
                        let (name, length) = word.split_once('v').unwrap_or((word, "1"));
                        let length = lexer::number(length)
                            .filter(|length| (1..=MAX_VECTOR).contains(length))?;
                        if word == "RAW" {
                            Some(None)
                        } else {
                            Some(Some((scalar(name)?, length as usize)))
                        }
                    })?;
                Action::Dump {
                    buffer: self.buffer()?,
                    vector,
                }
            }
            "ENTRY" => set(StageSetting::Entry(
                words.name("an entry point's name")?.to_owned(),
            )),
            "LOOP" => Action::Repeat(words.count("a count above 0")?.into()),
            "ENDLOOP" => Action::EndRepeat,
            "MODULE" => {
                let code = Code::File(Language::Assembly, words.name("a file's name")?.into());
                set(StageSetting::Shader(
                    self.program.add_shader(code, None, None),
                ))
            }
            "SPECIALIZE" => {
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
                set(StageSetting::Specialize {
                    id,
                    scalar,
                    bits,
                    strict: true,
                })
            }
            _ => return Err(words.unexpected("a command")),
        })
    }

    fn declare_buffer(&mut self) -> Result<Action> {
        let words = &mut self.words;
        let name = words.name("a buffer's name")?;
        let buffer = self.program.add_buffer(name, None);
        if self.buffers.insert(name, buffer).is_some() {
            return Err(words.error(format!("there is already a buffer named `{name}`")));
        }
        let size = u64::from(words.number("a size in bytes")?);
        let data = if words.eat("BINFILE") {
            Data::BinaryFile(words.name("a file's name")?.into())
        } else {
            let known = |word| ["DATA", "FILL", "SERIES"].contains(&word).then_some(word);
            let initializer = words.read("`BINFILE`, `DATA`, `FILL` or `SERIES`", known)?;
            let scalar = words.read(TYPE, scalar)?;
            let element = Element::vector(scalar, 1);
            match initializer {
                "FILL" => Data::Series(element, words.value(scalar)?, Value::Int(0)),
                "SERIES" => Data::Series(element, words.value(scalar)?, words.value(scalar)?),
                _ => {
                    let count = size.div_ceil(element.stride());
                    let values = (0..count)
                        .map(|_| Ok(scalar.cast(words.value(scalar)?)))
                        .collect::<Result<_>>();
                    let needed = format!("the {size} bytes of `{name}` take {count} values");
                    Data::Values(element, values.map_err(|error| error.note(needed))?)
                }
            }
        };
        Ok(Action::Write {
            buffer,
            offset: 0,
            size,
            data,
        })
    }

    fn buffer(&mut self) -> Result<BufferId> {
        self.words
            .read("the name of a buffer declared above", |name| {
                self.buffers.get(name).copied()
            })
    }
}

const TYPE: &str = "a type such as `INT32`, `UINT8`, `FLOAT` or `DOUBLE`";

fn scalar(name: &str) -> Option<Scalar> {
    match name.split_once("INT") {
        Some(("", bits)) => Scalar::new(ScalarKind::Signed, bits.parse().ok()?),
        Some(("U", bits)) => Scalar::new(ScalarKind::Unsigned, bits.parse().ok()?),
        _ => lexer::lookup(&[("FLOAT", Scalar::F32), ("DOUBLE", Scalar::F64)], name),
    }
}

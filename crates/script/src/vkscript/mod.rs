//! VkScript: sections in square brackets, one pipeline, and buffers that exist by being mentioned.

mod graphics;

use rustc_hash::FxHashMap;
use spirula_binary::Result;
use spirula_data::{Scalar, ScalarKind};
use spirula_image::Format;
use spirula_source::Language;
use spirula_spec::{TargetEnv, Version};

use crate::command::{
    Action, BufferId, Check, Code, Comparison, Data, Descriptor, Program, Setting, Span, Stage,
    StageSetting, Target, Tolerance, View,
};
use crate::element::{self, Element, Rules};
use crate::lexer::{self, Lexer};
use crate::state::{Fixed, OTHER_STAGES};

/// Each comparison, and whether it takes the tolerances.
const COMPARISONS: &[(&str, (Comparison, bool))] = &[
    ("==", (Comparison::Equal, false)),
    ("~=", (Comparison::Equal, true)),
    ("!=", (Comparison::NotEqual, false)),
    ("<", (Comparison::Less, false)),
    ("<=", (Comparison::LessOrEqual, false)),
    (">", (Comparison::Greater, false)),
    (">=", (Comparison::GreaterOrEqual, false)),
];

pub(crate) fn parse(text: &str) -> Result<Program> {
    let mut parser = Parser {
        words: Lexer::new(text),
        program: Program::new(TargetEnv::universal(Version::new(1, 0))),
        setup: Vec::new(),
        buffers: FxHashMap::default(),
        strides: FxHashMap::default(),
        tolerances: Vec::new(),
        formats: (Format::B8G8R8A8_UNORM, None),
        target: Target::default(),
        fixed: Fixed::default(),
    };
    for (_, stage) in Stage::NAMES {
        parser.set_up(
            0..0,
            Setting::Stage(stage, StageSetting::Entry("main".to_owned())),
        );
    }
    if parser.words.clone().next_word().is_none() {
        return Err(parser.words.error("the script is empty"));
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

struct Parser<'t> {
    words: Lexer<'t>,
    program: Program,
    /// What holds from the start, wherever the script gives it.
    setup: Vec<(Span, Action)>,
    /// By set and binding. The push constants have neither.
    buffers: FxHashMap<Option<[u32; 2]>, BufferId>,
    /// The size of each buffer's elements, from the first command that names a type.
    strides: FxHashMap<BufferId, u64>,
    tolerances: Vec<Tolerance>,
    /// Those of the colour and of the depth and stencil attachment.
    formats: (Format, Option<Format>),
    target: Target,
    fixed: Fixed,
}

impl<'t> Parser<'t> {
    fn section(&mut self) -> Result<()> {
        let header = self.words.whole_line();
        let start = self.words.last();
        let name: Vec<&str> = header[1..]
            .strip_suffix(']')
            .unwrap_or_default()
            .split_whitespace()
            .collect();
        let is_header = |line: &str| line.starts_with('[') && !line.starts_with("[[");
        match name[..] {
            ["comment"] => drop(self.words.raw_lines(is_header)),
            ["require"] => {
                while let Some(word) = self.next_in_section() {
                    self.requirement(word)?;
                }
            }
            ["test"] => {
                while let Some(word) = self.next_in_section() {
                    let start = self.words.last();
                    if let Some(action) = self.command(word)? {
                        self.program.push(self.words.since(&start), action);
                    }
                    self.words.end_of_command()?;
                }
            }
            ["indices"] => self.indices(start)?,
            ["vertex", "data"] => self.vertex_data(start)?,
            ["geometry" | "tessellation", ..] => return Err(self.words.unsupported(OTHER_STAGES)),
            [
                stage @ ("compute" | "vertex" | "fragment"),
                "shader",
                ref format @ ..,
            ] => {
                let stage = lexer::lookup(&Stage::NAMES, stage).expect("it is a stage");
                let lines = self.words.raw_lines(is_header);
                let code = match format {
                    [] => Code::Inline(Language::Glsl, lines),
                    ["spirv"] => Code::Inline(Language::Assembly, lines),
                    ["spirv", "hex"] => Code::Binary(self.words.hex_module(lines)?),
                    ["passthrough"] if stage == Stage::Vertex => Code::Passthrough,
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
                    return Err(self
                        .words
                        .error(format!("a VkScript has only one {} shader", stage.name())));
                }
                let shader = self.program.add_shader(code, Some(stage), None);
                self.set_up(start, Setting::Stage(stage, StageSetting::Shader(shader)));
            }
            _ => {
                return Err(self
                    .words
                    .unexpected("a section such as `[require]`, `[compute shader]` or `[test]`"));
            }
        }
        Ok(())
    }

    fn set_up(&mut self, span: Span, setting: Setting) {
        self.setup.push((
            span,
            Action::Set {
                pipeline: 0,
                setting,
            },
        ));
    }

    fn next_in_section(&mut self) -> Option<&'t str> {
        self.words
            .clone()
            .next_word()
            .filter(|word| !word.starts_with('['))?;
        self.words.next_word()
    }

    fn command(&mut self, command: &str) -> Result<Option<Action>> {
        if let Some(stage) =
            lexer::lookup(&Stage::NAMES, command).filter(|_| self.words.eat("entrypoint"))
        {
            let entry = StageSetting::Entry(self.words.name("an entry point's name")?.to_owned());
            return Ok(Some(Action::Set {
                pipeline: 0,
                setting: Setting::Stage(stage, entry),
            }));
        }
        Ok(Some(match command {
            "compute" => Action::Dispatch {
                pipeline: 0,
                groups: self.words.groups()?,
                base: [0; 3],
            },
            "ssbo" => {
                let buffer = self.bound_buffer()?;
                if self.words.eat("subdata") {
                    self.write(buffer, Rules::Std430)?
                } else {
                    let size = self
                        .words
                        .number("`subdata` or a number of elements")?
                        .into();
                    Action::Write {
                        buffer,
                        offset: 0,
                        size,
                        data: Data::Keep,
                    }
                }
            }
            "uniform" if self.words.eat("ubo") => {
                let buffer = self.bound_buffer()?;
                self.write(buffer, Rules::Std140)?
            }
            "uniform" => {
                let buffer = self.buffer(None);
                self.write(buffer, Rules::Std430)?
            }
            "probe" if self.words.eat("ssbo") => {
                let element = self.element(Rules::Std430)?;
                let known = |word| self.buffers.get(&Some(binding(word)?)).copied();
                let buffer = self
                    .words
                    .read("the binding of a buffer that is set above", known)?;
                self.strides.entry(buffer).or_insert(element.stride());
                let offset = self.words.number("an offset in bytes")?.into();
                let (comparison, fuzzy) = self.words.one_of(COMPARISONS)?;
                let tolerances = if fuzzy {
                    self.tolerances.clone()
                } else {
                    Vec::new()
                };
                let expected = self.whole_values(&element)?;
                Action::Expect {
                    buffer,
                    element,
                    check: Check::Values {
                        offset,
                        comparison,
                        tolerances,
                        expected,
                    },
                }
            }
            "tolerance" => {
                self.tolerances = self.words.tolerances()?;
                return Ok(None);
            }
            "probe" => self.probe(false)?,
            "relative" => self
                .words
                .keyword("probe")
                .and_then(|()| self.probe(true))?,
            "clear" => self.clear()?,
            "draw" => self.draw()?,
            "geometry" | "tessellation" | "patch" => {
                return Err(self.words.unsupported(OTHER_STAGES));
            }
            _ if self.fixed.set(command, &mut self.words)? => return Ok(None),
            _ => {
                return Err(self.words.unexpected(
                    "a command such as `compute`, `draw`, `ssbo`, `uniform` or `probe`",
                ));
            }
        }))
    }

    fn write(&mut self, buffer: BufferId, rules: Rules) -> Result<Action> {
        let element = self.element(rules)?;
        self.strides.entry(buffer).or_insert(element.stride());
        let offset = self.words.number("an offset in bytes")?.into();
        let values = self
            .whole_values(&element)?
            .into_iter()
            .zip(element.fields.iter().cycle());
        let bits: Vec<u64> = values
            .map(|(value, field)| element::cast(field.scalar, value))
            .collect();
        Ok(Action::Write {
            buffer,
            offset,
            size: element.bytes_for(bits.len()),
            data: Data::Values(element, bits),
        })
    }

    fn whole_values(&mut self, element: &Element) -> Result<Vec<spirula_data::Value>> {
        let values = self.words.values(element)?;
        let each = element.fields.len();
        if values.len() % each != 0 {
            return Err(self.words.error(format!(
                "expected a multiple of {each} values, found {}",
                values.len()
            )));
        }
        Ok(values)
    }

    fn element(&mut self, rules: Rules) -> Result<Element> {
        self.words.read(
            "a type such as `int`, `uint8_t`, `vec4` or `mat2x3`",
            |name| element(name, rules),
        )
    }

    fn bound_buffer(&mut self) -> Result<BufferId> {
        let slot = self.words.read("a binding such as `1` or `0:1`", binding)?;
        Ok(self.buffer(Some(slot)))
    }

    fn buffer(&mut self, slot: Option<[u32; 2]>) -> BufferId {
        *self.buffers.entry(slot).or_insert_with(|| {
            let name = slot.map_or("push constants".to_owned(), |[set, binding]| {
                format!("{set}:{binding}")
            });
            let buffer = self.program.add_buffer(name, None);
            let bind = |[set, binding]: [u32; 2]| {
                Setting::Bind([set, binding, 0], Descriptor::Buffer(View::whole(buffer)))
            };
            let setting = slot.map_or(Setting::PushConstants(buffer), bind);
            self.setup.push((
                self.words.last(),
                Action::Set {
                    pipeline: 0,
                    setting,
                },
            ));
            buffer
        })
    }

    fn finish(mut self) -> Program {
        let commands = std::mem::take(&mut self.program.commands);
        self.finish_target();
        for (span, action) in self.setup {
            self.program.push(span, action);
        }
        for mut command in commands {
            // `ssbo` counts elements, whose type a later command may be the first to give.
            if let Action::Write {
                buffer,
                size,
                data: Data::Keep,
                ..
            } = &mut command.action
            {
                *size *= self.strides.get(buffer).unwrap_or(&1);
            }
            self.program.commands.push(command);
        }
        self.program
    }
}

fn binding(word: &str) -> Option<[u32; 2]> {
    let (set, binding) = word.split_once(':').unwrap_or(("0", word));
    Some([lexer::number(set)?, lexer::number(binding)?])
}

/// A type by its name in GLSL.
fn element(name: &str, rules: Rules) -> Option<Element> {
    const SCALARS: &[(&str, &str)] = &[
        ("int", "i32"),
        ("uint", "u32"),
        ("float", "f32"),
        ("double", "f64"),
    ];
    const PREFIXES: &[(&str, &str)] = &[("", "f32"), ("d", "f64"), ("i", "i32"), ("u", "u32")];
    let component = |prefix| Scalar::named(lexer::lookup(PREFIXES, prefix).unwrap_or(prefix));
    let length = |digit| lexer::lookup(&[("", 1), ("2", 2), ("3", 3), ("4", 4)], digit);
    if let Some((prefix, digit)) = name.split_once("vec") {
        return Some(Element::vector(component(prefix)?, length(digit)?));
    }
    if let Some((prefix, shape)) = name.split_once("mat") {
        let (columns, rows) = shape.split_once('x').unwrap_or((shape, shape));
        return Element::vector(component(prefix)?, length(rows)?).array(
            length(columns)?,
            None,
            rules,
        );
    }
    let scalar = match name
        .strip_suffix("_t")
        .and_then(|name| name.split_once("int"))
    {
        Some(("", bits)) => Scalar::new(ScalarKind::Signed, bits.parse().ok()?),
        Some(("u", bits)) => Scalar::new(ScalarKind::Unsigned, bits.parse().ok()?),
        _ => Scalar::named(lexer::lookup(SCALARS, name)?),
    };
    Some(Element::vector(scalar?, 1))
}

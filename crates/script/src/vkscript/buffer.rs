//! VkScript's types, and its commands that fill and probe buffers.

use spirula_binary::Result;
use spirula_data::{Scalar, Value};

use super::{Parser, set};
use crate::element::{self, Element, LayoutRules};
use crate::lexer;
use crate::program::{
    Action, BufferId, BufferRange, Comparison, Data, Descriptor, DescriptorSlot, Expectation,
    Setting, Write,
};

/// `~=` is equality within the tolerances, which no other comparison takes.
const COMPARISONS: &[(&str, Comparison)] = &[
    ("==", Comparison::Equal),
    ("~=", Comparison::Equal),
    ("!=", Comparison::NotEqual),
    ("<", Comparison::Less),
    ("<=", Comparison::LessOrEqual),
    (">", Comparison::Greater),
    (">=", Comparison::GreaterOrEqual),
];

/// Where a buffer is bound, which is all that a VkScript knows it by.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum BufferBinding {
    Descriptor { set: u32, binding: u32 },
    PushConstants,
}

impl BufferBinding {
    /// `SET:BINDING`, or only a binding of set 0.
    fn parse(word: &str) -> Option<Self> {
        let (set, binding) = word.split_once(':').unwrap_or(("0", word));
        Some(Self::Descriptor {
            set: lexer::number(set)?,
            binding: lexer::number(binding)?,
        })
    }

    fn name(self) -> String {
        match self {
            Self::Descriptor { set, binding } => format!("{set}:{binding}"),
            Self::PushConstants => "push constants".to_owned(),
        }
    }

    fn setting(self, buffer: BufferId) -> Setting {
        match self {
            Self::Descriptor { set, binding } => {
                let slot = DescriptorSlot {
                    set,
                    binding,
                    element: 0,
                };
                Setting::Bind(slot, Descriptor::Buffer(BufferRange::whole(buffer)))
            }
            Self::PushConstants => Setting::PushConstants(buffer),
        }
    }
}

impl Parser<'_> {
    /// The rest of an `ssbo`, which gives a buffer values or a size.
    pub(super) fn storage_buffer(&mut self) -> Result<Action> {
        let buffer = self.bound_buffer()?;
        if self.words.eat("subdata") {
            return self.write(buffer, LayoutRules::Std430);
        }
        let elements = self.words.number("`subdata` or a number of elements")?;
        Ok(Action::initialise(buffer, elements.into(), Data::Keep))
    }

    /// The rest of a `uniform`, which is about the push constants unless `ubo` follows.
    pub(super) fn uniform(&mut self) -> Result<Action> {
        if self.words.eat("ubo") {
            let buffer = self.bound_buffer()?;
            self.write(buffer, LayoutRules::Std140)
        } else {
            let buffer = self.buffer_at(BufferBinding::PushConstants);
            self.write(buffer, LayoutRules::Std430)
        }
    }

    /// The rest of a `probe ssbo`.
    pub(super) fn probe_buffer(&mut self) -> Result<Action> {
        let element = self.element(LayoutRules::Std430)?;
        let known = |word| self.buffers.get(&BufferBinding::parse(word)?).copied();
        let buffer = self
            .words
            .read("the binding of a buffer that is set above", known)?;
        self.strides.entry(buffer).or_insert(element.stride());
        let offset = self.words.number("an offset in bytes")?.into();
        let tolerances = if self.words.peek() == Some("~=") {
            self.tolerances.clone()
        } else {
            Vec::new()
        };
        let expectation = Expectation::Values {
            offset,
            comparison: self.words.one_of(COMPARISONS)?,
            tolerances,
            expected: self.whole_values(&element)?,
        };
        Ok(Action::Expect {
            buffer,
            element,
            expectation,
        })
    }

    /// A type, an offset and values.
    fn write(&mut self, buffer: BufferId, rules: LayoutRules) -> Result<Action> {
        let element = self.element(rules)?;
        self.strides.entry(buffer).or_insert(element.stride());
        let offset = self.words.number("an offset in bytes")?.into();
        let values = self.whole_values(&element)?;
        let fields = element.fields.iter().cycle().zip(values);
        let bits: Vec<u64> = fields
            .map(|(field, value)| element::cast(field.scalar, value))
            .collect();
        Ok(Action::Write(Write {
            buffer,
            offset,
            size: element.bytes_for(bits.len()),
            data: Data::Values(element, bits),
        }))
    }

    /// The values of a whole number of elements.
    fn whole_values(&mut self, element: &Element) -> Result<Vec<Value>> {
        let values = self.words.values(element)?;
        let found = values.len();
        let each = element.fields.len();
        if found % each != 0 {
            return Err(self.words.error(format!(
                "expected a multiple of {each} values, found {found}"
            )));
        }
        Ok(values)
    }

    fn element(&mut self, rules: LayoutRules) -> Result<Element> {
        let what = "a type such as `int`, `uint8_t`, `vec4` or `mat2x3`";
        self.words.read(what, |name| glsl_type(name, rules))
    }

    fn bound_buffer(&mut self) -> Result<BufferId> {
        let binding = self
            .words
            .read("a binding such as `1` or `0:1`", BufferBinding::parse)?;
        Ok(self.buffer_at(binding))
    }

    /// The buffer at a binding. Its first mention declares it, and binds it from the start.
    fn buffer_at(&mut self, binding: BufferBinding) -> BufferId {
        *self.buffers.entry(binding).or_insert_with(|| {
            let buffer = self.program.add_buffer(binding.name(), None);
            self.program
                .push(self.words.last(), set(binding.setting(buffer)));
            buffer
        })
    }
}

/// A type by its name in GLSL.
pub(super) fn glsl_type(name: &str, rules: LayoutRules) -> Option<Element> {
    let length = |digit| lexer::lookup(&[("", 1), ("2", 2), ("3", 3), ("4", 4)], digit);
    if let Some((prefix, digit)) = name.split_once("vec") {
        return Some(Element::vector(component_type(prefix)?, length(digit)?));
    }
    if let Some((prefix, shape)) = name.split_once("mat") {
        let (columns, rows) = shape.split_once('x').unwrap_or((shape, shape));
        let column = Element::vector(component_type(prefix)?, length(rows)?);
        return column.array(length(columns)?, None, rules);
    }
    let scalar = match name {
        "int" => Scalar::named("i32")?,
        "uint" => Scalar::U32,
        "float" => Scalar::F32,
        "double" => Scalar::F64,
        _ => element::sized_integer(name.strip_suffix("_t")?)?,
    };
    Some(Element::vector(scalar, 1))
}

/// The type that the letters before `vec` or `mat` stand for, as in `dvec2` or `i16vec3`.
fn component_type(prefix: &str) -> Option<Scalar> {
    match prefix {
        "" => Some(Scalar::F32),
        "d" => Some(Scalar::F64),
        "i" => Scalar::named("i32"),
        "u" => Some(Scalar::U32),
        sized => Scalar::named(sized),
    }
}

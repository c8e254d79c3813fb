//! What the grammar says of each instruction, operand kind and enumerant, and how to look it up.

use std::fmt;

use crate::generated::{CORE, ENUMERANTS, GENERATORS, INSTRUCTIONS, KINDS, OPCODES_BY_NAME, SETS};
use crate::rows::{self, CONSTANT, HAS_RESULT, HAS_RESULT_TYPE, SPEC_CONSTANT, TYPE};
use crate::{Capability, Class, ExtSet, OperandKind, Version};

/// A core opcode.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Op(pub u16);

/// How many times an operand stands in an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantifier {
    /// Exactly once.
    One,
    /// Once or not at all.
    Optional,
    /// Any number of times, up to the instruction's end.
    Any,
}

/// The family that an operand kind belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Category {
    /// An id.
    Id,
    /// A number or a string.
    Literal,
    /// One of a list of named values.
    ValueEnum,
    /// A mask of named bits.
    BitEnum,
    /// A pair of other kinds.
    Composite,
}

/// One operand of an instruction, or one parameter of an enumerant.
#[derive(Clone, Copy, Debug)]
pub struct OperandInfo {
    /// What it is.
    pub kind: OperandKind,
    /// How often it stands.
    pub quantifier: Quantifier,
    /// Its name in the specification, or else its kind's.
    pub name: &'static str,
}

/// What a module needs in order to use an instruction or an enumerant.
#[derive(Debug)]
pub struct Availability {
    /// Any one of these enables it. For a capability, these are the ones that it declares implicitly.
    pub capabilities: &'static [Capability],
    /// Any one of these brings it to a version that lacks it.
    pub extensions: &'static [&'static str],
    /// The first version that has it; `None` if only extensions do.
    pub version: Option<Version>,
    /// The last version that has it, if it was removed.
    pub last_version: Option<Version>,
}

/// A core or extended instruction.
#[derive(Debug)]
pub struct InstructionInfo {
    /// The canonical name; a core instruction's starts with `Op`.
    pub name: &'static str,
    /// Its number, in the core or in its set.
    pub opcode: u32,
    /// Where the specification lists it.
    pub class: Class,
    /// Its operands. A core instruction's include the result type and the result.
    pub operands: &'static [OperandInfo],
    /// What enables it.
    pub availability: Availability,
    /// Whether its first operand is a result type.
    pub has_result_type: bool,
    /// Whether it defines an id.
    pub has_result: bool,
}

/// One named value or bit of an operand kind.
#[derive(Debug)]
pub struct EnumerantInfo {
    /// The canonical name.
    pub name: &'static str,
    /// Other names of the same value.
    pub aliases: &'static [&'static str],
    /// The value, or the bit.
    pub value: u32,
    /// The operands that follow it.
    pub parameters: &'static [OperandInfo],
    /// What enables it.
    pub availability: Availability,
}

/// An operand kind.
#[derive(Debug)]
pub struct KindInfo {
    /// Its name in its grammar.
    pub name: &'static str,
    /// Its family.
    pub category: Category,
    /// The two halves of a pair.
    pub bases: &'static [OperandKind],
    /// Its named values, in ascending order.
    pub enumerants: &'static [EnumerantInfo],
}

/// A typed operand whose values the grammar names.
pub trait Enumerant: Copy {
    /// The operand kind that this type stands for.
    const KIND: OperandKind;

    /// Wraps a word, whether or not the grammar names it.
    fn from_word(word: u32) -> Self;

    /// The operand's word.
    fn word(self) -> u32;

    /// What the grammar says of this value, or of this single bit.
    fn info(self) -> Option<&'static EnumerantInfo> {
        Self::KIND.enumerant(self.word())
    }
}

impl Op {
    /// How many opcodes the grammar has.
    #[doc(hidden)]
    pub const COUNT: usize = CORE.range().end;

    /// Its place among them, for a dense table.
    #[inline]
    #[doc(hidden)]
    pub fn index(self) -> Option<usize> {
        Some(rows::opcode(self)?.row.into())
    }

    /// What the grammar says of this opcode.
    #[doc(hidden)]
    pub fn info(self) -> Option<&'static InstructionInfo> {
        Some(rows::instruction(rows::opcode(self)?.row.into()))
    }

    /// The opcode with this name or alias, such as `OpIAdd`.
    pub fn from_name(name: &str) -> Option<Self> {
        let row = OPCODES_BY_NAME
            .binary_search_by_key(&name, |row| row.0.text())
            .ok()?;
        Some(Self(OPCODES_BY_NAME[row].1))
    }

    /// Every opcode, in ascending order.
    pub fn all() -> impl DoubleEndedIterator<Item = Self> {
        INSTRUCTIONS[CORE.range()]
            .iter()
            .map(|row| Self(row.opcode as u16))
    }

    /// The canonical name, with `Op`; empty for an unknown opcode.
    pub fn name(self) -> &'static str {
        rows::opcode(self).map_or("", |opcode| {
            INSTRUCTIONS[usize::from(opcode.row)].name.text()
        })
    }

    /// Where the specification lists it.
    #[inline]
    #[doc(hidden)]
    pub fn class(self) -> Option<Class> {
        Some(rows::opcode(self)?.class)
    }

    #[inline]
    fn has_trait(self, bit: u8) -> bool {
        matches!(rows::opcode(self), Some(opcode) if opcode.traits & bit != 0)
    }

    /// Whether its first operand is a result type.
    #[inline]
    pub fn has_result_type(self) -> bool {
        self.has_trait(HAS_RESULT_TYPE)
    }

    /// Whether it defines an id.
    #[inline]
    pub fn has_result(self) -> bool {
        self.has_trait(HAS_RESULT)
    }

    /// Whether its result is a type.
    #[inline]
    pub fn is_type(self) -> bool {
        self.has_trait(TYPE)
    }

    /// Whether its result is a constant, specialisable or not.
    #[inline]
    pub fn is_constant(self) -> bool {
        self.has_trait(CONSTANT)
    }

    /// Whether it declares a specialisation constant.
    #[inline]
    pub fn is_spec_constant(self) -> bool {
        self.has_trait(SPEC_CONSTANT)
    }

    /// Whether it is `OpExtInst` or its form with forward references.
    #[inline]
    pub fn is_ext_inst(self) -> bool {
        matches!(self, Self::ExtInst | Self::ExtInstWithForwardRefsKHR)
    }

    /// Whether it ends a block by going to others.
    #[inline]
    pub fn is_branch(self) -> bool {
        matches!(self, Self::Branch | Self::BranchConditional | Self::Switch)
    }

    /// Whether it ends a block.
    #[inline]
    pub fn is_terminator(self) -> bool {
        self.is_branch()
            || matches!(
                self,
                Self::Return
                    | Self::ReturnValue
                    | Self::Unreachable
                    | Self::Kill
                    | Self::TerminateInvocation
                    | Self::IgnoreIntersectionKHR
                    | Self::TerminateRayKHR
                    | Self::EmitMeshTasksEXT
                    | Self::AbortKHR
            )
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.info() {
            Some(info) => f.pad(info.name),
            None => write!(f, "opcode {}", self.0),
        }
    }
}

impl fmt::Debug for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl OperandKind {
    /// What the grammar says of this kind. The first call describes all its enumerants, which may be hundreds.
    pub fn info(self) -> &'static KindInfo {
        rows::operand_kind(self as usize)
    }

    /// Its name in its grammar.
    pub fn name(self) -> &'static str {
        KINDS[self as usize].name.text()
    }

    /// Its family.
    #[inline]
    pub fn category(self) -> Category {
        KINDS[self as usize].category
    }

    /// Whether the operand refers to an id that is defined elsewhere. The result is not such an operand.
    #[inline]
    pub fn is_id_use(self) -> bool {
        matches!(
            self,
            Self::IdResultType | Self::IdRef | Self::IdScope | Self::IdMemorySemantics
        )
    }

    /// The enumerant with this value, or for a mask this single bit.
    pub fn enumerant(self, value: u32) -> Option<&'static EnumerantInfo> {
        rows::find(ENUMERANTS, KINDS[self as usize].enumerants, value, |row| {
            row.value
        })
        .map(rows::enumerant)
    }

    /// The enumerant with this name or alias.
    pub fn enumerant_named(self, name: &str) -> Option<&'static EnumerantInfo> {
        let is_named = |&row: &usize| {
            ENUMERANTS[row].name.text() == name
                || ENUMERANTS[row].aliases.names().any(|alias| alias == name)
        };
        KINDS[self as usize]
            .enumerants
            .range()
            .find(is_named)
            .map(rows::enumerant)
    }

    /// The enumerants that `word` stands for, in the order of their parameters: the value itself, or each bit of a
    /// mask from the lowest. One that the grammar lacks comes as its number.
    #[inline]
    pub fn enumerants_in(
        self,
        word: u32,
    ) -> impl Iterator<Item = Result<&'static EnumerantInfo, u32>> {
        let mut bits = if self.category() == Category::BitEnum {
            word
        } else {
            0
        };
        let whole = (self.category() == Category::ValueEnum).then_some(word);
        let each_bit = std::iter::from_fn(move || {
            let lowest = bits & bits.wrapping_neg();
            bits ^= lowest;
            (lowest != 0).then_some(lowest)
        });
        whole
            .into_iter()
            .chain(each_bit)
            .map(move |value| self.enumerant(value).ok_or(value))
    }

    /// Writes `word` by name: `Uniform`, `Volatile|Aligned`, or a number where there is no name.
    pub fn write(self, word: u32, out: &mut impl fmt::Write) -> fmt::Result {
        if word == 0 {
            return out.write_str(self.enumerant(0).map_or("0", |item| item.name));
        }
        for (n, item) in self.enumerants_in(word).enumerate() {
            out.write_str(if n == 0 { "" } else { "|" })?;
            match item {
                Ok(item) => out.write_str(item.name)?,
                Err(value) => write!(out, "{value}")?,
            }
        }
        Ok(())
    }
}

impl ExtSet {
    /// The set that `OpExtInstImport` names. A set whose name ends in a version is the same set at every version.
    pub fn from_import(name: &str) -> Option<Self> {
        let imports =
            |known: &str| name == known || (known.ends_with('.') && name.starts_with(known));
        let known = SETS.iter().find(|row| imports(row.1)).map(|row| row.0);
        known.or_else(|| {
            name.starts_with("NonSemantic.")
                .then_some(Self::UnknownNonSemantic)
        })
    }

    /// The name that imports the set, without the version where it has one.
    pub fn name(self) -> &'static str {
        SETS.get(self as usize)
            .map_or("NonSemantic", |row| row.1.trim_end_matches('.'))
    }

    /// Whether its instructions can be removed without changing what the module does.
    pub fn is_non_semantic(self) -> bool {
        SETS.get(self as usize)
            .is_none_or(|row| row.1.starts_with("NonSemantic"))
    }

    /// Whether it is one of the three sets that describe source code.
    #[inline]
    pub fn is_debug_info(self) -> bool {
        matches!(
            self,
            Self::DebugInfo | Self::OpenClDebugInfo | Self::ShaderDebugInfo
        )
    }

    /// Its instructions, in ascending order.
    pub fn instructions(self) -> &'static [InstructionInfo] {
        SETS.get(self as usize)
            .map_or(&[], |_| rows::set(self as usize))
    }

    /// Its instruction with this number.
    pub fn instruction(self, opcode: u32) -> Option<&'static InstructionInfo> {
        rows::find(INSTRUCTIONS, SETS.get(self as usize)?.2, opcode, |row| {
            row.opcode
        })
        .map(rows::instruction)
    }

    /// Its instruction with this name.
    pub fn instruction_named(self, name: &str) -> Option<&'static InstructionInfo> {
        SETS.get(self as usize)?
            .2
            .range()
            .find(|&row| INSTRUCTIONS[row].name.text() == name)
            .map(rows::instruction)
    }
}

/// The vendor and tool registered for the high half of a module's generator word.
pub fn generator_name(tool: u16) -> Option<&'static str> {
    GENERATORS.iter().find(|row| row.0 == tool).map(|row| row.1)
}

#[cfg(test)]
mod tests {
    use crate::*;

    #[test]
    fn every_opcode_is_found_by_its_name() {
        assert!(Op::all().all(|op| Op::from_name(op.name()) == Some(op)));
        assert_eq!(Op::from_name("OpSDotKHR"), Some(Op::SDot));
        assert!(Op(9).info().is_none());
    }

    #[test]
    fn a_row_is_described_alike_alone_and_among_its_kin() {
        for row in super::SETS {
            for info in row.0.instructions() {
                let alone = [
                    row.0.instruction(info.opcode),
                    row.0.instruction_named(info.name),
                ];
                assert_eq!(format!("{alone:?}"), format!("{:?}", [Some(info); 2]));
            }
        }
        for kind in [
            OperandKind::Capability,
            OperandKind::Decoration,
            OperandKind::ImageOperands,
        ] {
            for item in kind.info().enumerants {
                let alone = [
                    kind.enumerant(item.value),
                    kind.enumerant_named(item.aliases.last().unwrap_or(&item.name)),
                ];
                assert_eq!(format!("{alone:?}"), format!("{:?}", [Some(item); 2]));
            }
        }
    }

    #[test]
    fn results_come_from_the_grammar() {
        let has = |op: Op| {
            op.info()
                .map(|info| (info.has_result_type, info.has_result))
                .unwrap()
        };
        assert_eq!(
            [Op::IAdd, Op::TypeInt, Op::Store].map(has),
            [(true, true), (false, true), (false, false)]
        );
    }

    #[test]
    fn enumerants_print_by_name() {
        assert_eq!(
            (MemoryAccess::Aligned | MemoryAccess::Volatile).to_string(),
            "Volatile|Aligned"
        );
        assert_eq!(MemoryAccess(0).to_string(), "None");
        assert_eq!(StorageClass(77).to_string(), "77");
    }

    #[test]
    fn every_version_of_shader_debug_info_is_one_set() {
        for version in [100, 101, 200] {
            let set = ExtSet::from_import(&format!("NonSemantic.Shader.DebugInfo.{version}"));
            assert_eq!(set, Some(ExtSet::ShaderDebugInfo));
        }
        assert_eq!(
            ExtSet::from_import("NonSemantic.Mine"),
            Some(ExtSet::UnknownNonSemantic)
        );
        assert_eq!(ExtSet::from_import("GLSL.std.451"), None);
        assert_eq!(
            generator_name(8),
            Some("Khronos Glslang Reference Front End")
        );
    }
}

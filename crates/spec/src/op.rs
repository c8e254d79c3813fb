//! Core opcodes, and the questions that are asked of them.
//!
//! Every walk over a module asks several things of each opcode, so the commonest answers are
//! gathered at compile time in a small array that the opcode indexes.

use std::fmt;

use crate::generated::{CORE_INSTRUCTIONS, OPCODES_BY_NAME};
use crate::{Class, InstructionInfo};

/// A core opcode.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Op(pub u16);

/// What the result of an instruction is.
#[derive(Clone, Copy, PartialEq)]
enum ResultKind {
    /// There is no result.
    None,
    Type,
    Constant,
    SpecConstant,
    Other,
}

/// What is asked most often of an opcode.
#[derive(Clone, Copy)]
struct Summary {
    /// The opcode's index in `CORE_INSTRUCTIONS`.
    index: u16,
    class: Class,
    has_result_type: bool,
    result: ResultKind,
}

const OPCODE_LIMIT: usize = CORE_INSTRUCTIONS[Op::COUNT - 1].opcode as usize + 1;

static SUMMARIES: [Option<Summary>; OPCODE_LIMIT] = {
    let mut summaries = [None; OPCODE_LIMIT];
    let mut index = 0;
    while index < Op::COUNT {
        let info = &CORE_INSTRUCTIONS[index];
        summaries[info.opcode as usize] = Some(Summary {
            index: index as u16,
            class: info.class,
            has_result_type: info.has_result_type,
            result: result_kind(info),
        });
        index += 1;
    }
    summaries
};

/// The grammar's classes do not cover every type and constant, so the names decide.
const fn result_kind(info: &InstructionInfo) -> ResultKind {
    if !info.has_result {
        ResultKind::None
    } else if starts_with(info.name, "OpType") {
        ResultKind::Type
    } else if starts_with(info.name, "OpConstant") {
        ResultKind::Constant
    } else if starts_with(info.name, "OpSpecConstant") {
        ResultKind::SpecConstant
    } else {
        ResultKind::Other
    }
}

/// Stands in for `str::starts_with`, which cannot run at compile time.
const fn starts_with(name: &str, prefix: &str) -> bool {
    match name.split_at_checked(prefix.len()) {
        Some((start, _)) => start.eq_ignore_ascii_case(prefix),
        None => false,
    }
}

impl Op {
    /// How many opcodes the grammar has.
    #[doc(hidden)]
    pub const COUNT: usize = CORE_INSTRUCTIONS.len();

    #[inline]
    fn summary(self) -> Option<Summary> {
        *SUMMARIES.get(usize::from(self.0))?
    }

    #[inline]
    fn result_kind(self) -> ResultKind {
        self.summary()
            .map_or(ResultKind::None, |summary| summary.result)
    }

    /// A number below [`Op::COUNT`] that only this opcode has, for a dense table.
    #[inline]
    #[doc(hidden)]
    pub fn index(self) -> Option<usize> {
        Some(self.summary()?.index.into())
    }

    /// What the grammar says of this opcode.
    #[inline]
    #[doc(hidden)]
    pub fn info(self) -> Option<&'static InstructionInfo> {
        CORE_INSTRUCTIONS.get(self.index()?)
    }

    /// The opcode with this name or alias, such as `OpIAdd`.
    pub fn from_name(name: &str) -> Option<Self> {
        let index = OPCODES_BY_NAME
            .binary_search_by_key(&name, |&(name, _)| name)
            .ok()?;
        let (_, opcode) = OPCODES_BY_NAME[index];
        Some(Self(opcode))
    }

    /// Every opcode, in ascending order.
    pub fn all() -> impl DoubleEndedIterator<Item = Self> {
        CORE_INSTRUCTIONS
            .iter()
            .map(|info| Self(info.opcode as u16))
    }

    /// The canonical name, with `Op`; empty for an unknown opcode.
    pub fn name(self) -> &'static str {
        self.info().map_or("", |info| info.name)
    }

    /// Where the specification lists it.
    #[inline]
    #[doc(hidden)]
    pub fn class(self) -> Option<Class> {
        Some(self.summary()?.class)
    }

    /// Whether its first operand is a result type.
    #[inline]
    pub fn has_result_type(self) -> bool {
        self.summary()
            .is_some_and(|summary| summary.has_result_type)
    }

    /// Whether it defines an id.
    #[inline]
    pub fn has_result(self) -> bool {
        self.result_kind() != ResultKind::None
    }

    /// Whether its result is a type.
    #[inline]
    pub fn is_type(self) -> bool {
        self.result_kind() == ResultKind::Type
    }

    /// Whether its result is a constant, specialisable or not.
    #[inline]
    pub fn is_constant(self) -> bool {
        matches!(
            self.result_kind(),
            ResultKind::Constant | ResultKind::SpecConstant
        )
    }

    /// Whether it declares a specialisation constant.
    #[inline]
    pub fn is_spec_constant(self) -> bool {
        self.result_kind() == ResultKind::SpecConstant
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_opcode_is_found_by_its_name() {
        assert!(Op::all().all(|op| Op::from_name(op.name()) == Some(op)));
        assert_eq!(Op::from_name("OpSDotKHR"), Some(Op::SDot));
        assert!(Op(9).info().is_none());
    }

    #[test]
    fn results_come_from_the_grammar() {
        assert!(Op::IAdd.has_result_type() && Op::IAdd.has_result());
        assert!(!Op::TypeInt.has_result_type() && Op::TypeInt.has_result());
        assert!(!Op::Store.has_result_type() && !Op::Store.has_result());
    }

    #[test]
    fn types_and_constants_are_those_with_a_result() {
        assert!(Op::TypeInt.is_type() && !Op::TypeForwardPointer.is_type());
        assert!(Op::ConstantNull.is_constant() && !Op::ConstantNull.is_spec_constant());
        assert!(Op::SpecConstantOp.is_constant() && Op::SpecConstantOp.is_spec_constant());
    }
}

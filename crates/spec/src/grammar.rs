//! The types in which the grammar's tables describe instructions, operand kinds and enumerants.

use crate::{Capability, Class, OperandKind, Version};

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
    /// Any one of these enables it. For a capability, these are the ones that it declares
    /// implicitly.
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

/// The row whose number is `wanted`, in a table that ascends by `number`.
#[inline]
pub(crate) fn find_by_number<R>(rows: &[R], wanted: u32, number: impl Fn(&R) -> u32) -> Option<&R> {
    match rows.get(wanted as usize) {
        // Most tables start with the numbers 0, 1, 2 and so on, which need no search.
        Some(row) if number(row) == wanted => Some(row),
        _ => rows.get(rows.binary_search_by_key(&wanted, number).ok()?),
    }
}

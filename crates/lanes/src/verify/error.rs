//! What the verifier finds.

use std::fmt;

use spirula_ir::scalar::Width;

use crate::text::width_name;
use crate::{Program, SiteId};

/// A rule that a program breaks, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VerifyError {
    /// The rule.
    pub violation: Violation,
    /// The position of the statement, unless the fault is in the program's tables.
    pub position: Option<usize>,
    /// That statement's site.
    pub site: Option<SiteId>,
    /// That statement's mnemonic and attributes, as the text form has them.
    operation: String,
}

impl VerifyError {
    pub(super) fn in_tables(violation: Violation) -> Self {
        Self {
            violation,
            position: None,
            site: None,
            operation: String::new(),
        }
    }

    pub(super) fn at(program: &Program, position: usize, violation: Violation) -> Self {
        let stmt = &program.code[position];
        Self {
            violation,
            position: Some(position),
            site: Some(stmt.site),
            operation: stmt.kind.to_string(),
        }
    }
}

impl fmt::Display for VerifyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(position) = self.position {
            write!(f, "statement {position}, `{}`: ", self.operation)?;
        }
        self.violation.fmt(f)
    }
}

impl std::error::Error for VerifyError {}

/// The rules. Operands, results and parameters count from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the messages below say what each means")]
pub enum Violation {
    WorkgroupSize,
    SubgroupSize,
    NullRegion,
    ShadowLayout,
    SiteOrder,
    ConstantTooWide,
    NoSuch(&'static str),
    OperandCount { expected: usize, found: usize },
    ResultCount { expected: usize, found: usize },
    OperandWidth { operand: usize, expected: Width },
    ResultWidth { expected: Width },
    OperationWidths { from: Width, to: Width },
    WrongRegion { expected: &'static str },
    WrongSpace,
    ClusterSize,
    OnlyWhenChecked,
    NotForEngines(&'static str),
    LabelPlacedTwice,
    LabelWithoutJump,
    FallsIntoLabel,
    LabelNeverPlaced,
    BackwardJump,
    JumpIntoLoop,
    RepeatWithoutLoop,
    LoopWithoutRepeat,
    ParameterCount { expected: usize, found: usize },
    ParameterWidth { parameter: usize, expected: Width },
    Redefinition,
    NotYetDefined { operand: usize },
    NotDominated { operand: usize },
    UsedOutsideLoop { operand: usize },
    UnsoundBound { claimed: u64, derived: u64 },
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let message: &str = match *self {
            Self::WorkgroupSize => "the workgroup has no invocations, or too many",
            Self::SubgroupSize => "the subgroup size is not a power of two from 4 to 128",
            Self::NullRegion => "region 0 is not the null allocation",
            Self::ShadowLayout => "shadow regions are missing, or their granule is not 1, 2 or 4",
            Self::SiteOrder => "a site comes before its caller, or the rolled sites do not ascend",
            Self::ConstantTooWide => "a constant has bits beyond its width",
            Self::NoSuch(thing) => &format!("there is no such {thing}"),
            Self::OperandCount { expected, found } => {
                &format!("the number of operands is {found}, not {expected}")
            }
            Self::ResultCount { expected, found } => {
                &format!("the number of results is {found}, not {expected}")
            }
            Self::OperandWidth { operand, expected } => &format!(
                "the width of operand {operand} is not {}",
                width_name(expected)
            ),
            Self::ResultWidth { expected } => {
                &format!("the width of the result is not {}", width_name(expected))
            }
            Self::OperationWidths { from, to } => &format!(
                "there is no such operation from width {} to width {}",
                width_name(from),
                width_name(to)
            ),
            Self::WrongRegion { expected } => &format!("the region is not {expected}"),
            Self::WrongSpace => "this access cannot be made to that memory",
            Self::ClusterSize => "the cluster size is not a power of two within the subgroup",
            Self::OnlyWhenChecked => "only a checked program may have this",
            Self::NotForEngines(what) => &format!("a finished program may not have {what}"),
            Self::LabelPlacedTwice => "the label has been placed before",
            Self::LabelWithoutJump => "no earlier jump goes to the label",
            Self::FallsIntoLabel => "lanes can fall into the label",
            Self::LabelNeverPlaced => "the label is never placed",
            Self::BackwardJump => "the jump goes backward",
            Self::JumpIntoLoop => "the jump goes into a loop",
            Self::RepeatWithoutLoop => "no loop is open",
            Self::LoopWithoutRepeat => "the loop has no end",
            Self::ParameterCount { expected, found } => {
                &format!("the number of values passed is {found}, not {expected}")
            }
            Self::ParameterWidth {
                parameter,
                expected,
            } => &format!(
                "the width passed to parameter {parameter} is not {}",
                width_name(expected)
            ),
            Self::Redefinition => "a result is a constant, or has been defined before",
            Self::NotYetDefined { operand } => &format!("operand {operand} is not yet defined"),
            Self::NotDominated { operand } => {
                &format!("operand {operand} is not defined on every path to here")
            }
            Self::UsedOutsideLoop { operand } => {
                &format!("operand {operand} is defined in a loop that has ended")
            }
            Self::UnsoundBound { claimed, derived } => {
                &format!("the result's upper bound is {claimed}, but it may reach {derived}")
            }
        };
        f.write_str(message)
    }
}

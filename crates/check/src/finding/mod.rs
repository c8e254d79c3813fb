//! Findings as data.
//!
//! A finding owns all that its report needs, so it outlives the dispatch and the module that it is
//! about. Its only strings are names from the module. The sentences are in `render`.

mod bounds;
mod race;
mod subjects;

use spirula_ir::Scalar;
use spirula_lanes::{Sink, Varying};
use spirula_runtime::Order;
use spirula_spec::Op;

pub use self::bounds::{
    AccessDirection, Array, BoundsViolation, ByteAccess, OutOfBounds, TexelAccess, TexelAxes,
};
pub use self::race::{AccessKind, Dialect, Race, RaceCause, RacingAccess, Storage};
pub use self::subjects::{
    AccessPath, CallStack, InlinedCall, Instruction, Invocation, InvocationIndex, MemoryObject,
    MemoryPart, Occurrence, PathStep, SourcePosition, StackFrame, TexelPosition,
};
use crate::FindingKind;

/// Something that is wrong with a shader.
#[derive(Clone, Debug, PartialEq)]
pub enum Finding {
    /// Two invocations touch a byte with nothing to order them, and one writes.
    Race(Box<Race>),
    /// An access leaves its allocation, its array or its image.
    OutOfBounds(Box<OutOfBounds>),
    /// A value that was never written, or that the specification leaves undefined, is used.
    UndefinedValue {
        /// The use.
        at: Occurrence,
        /// What the value is used for.
        sink: Sink,
        /// Where it came from.
        origin: ValueOrigin,
    },
    /// A vertex shader never writes something that a later stage reads.
    MissingOutput {
        /// The entry point.
        at: Occurrence,
        /// What is missing; `None` for the position.
        varying: Option<Varying>,
    },
    /// An integer is divided by zero.
    DivisionByZero(Occurrence),
    /// The least integer is divided by -1.
    DivisionOverflow(Occurrence),
    /// The invocations of a workgroup do not all wait at one barrier.
    DivergentBarrier {
        /// Those that wait, by where they do. There is at least one arrival.
        arrivals: Vec<BarrierArrival>,
        /// How many invocations the workgroup has.
        workgroup_size: u32,
    },
    /// A derivative, or a sample at an implicit level, lacks a neighbour in its quad.
    DivergentDerivative {
        /// The instruction.
        at: Occurrence,
        /// The invocation that is missing.
        neighbour: Invocation,
    },
    /// `OpUnreachable` runs.
    Unreachable(Occurrence),
    /// An invocation runs more instructions than it may.
    StepLimit {
        /// The loop that it was in.
        at: Occurrence,
        /// Whether the loop reads memory that another invocation could change.
        may_be_waiting: bool,
    },
    /// A run of a sweep leaves other results than the first.
    ResultsDiffer(Difference),
    /// The race detector had to forget accesses, and may have missed a race.
    HistoryDropped,
}

impl Finding {
    /// The kind that users allow or deny it by.
    pub fn kind(&self) -> FindingKind {
        match self {
            Self::Race(race) if race.stores_same_value => FindingKind::SameValueRace,
            Self::Race(_) => FindingKind::DataRace,
            Self::OutOfBounds(_) => FindingKind::OutOfBounds,
            Self::UndefinedValue {
                origin: ValueOrigin::Result { .. },
                ..
            } => FindingKind::UndefinedResult,
            Self::UndefinedValue { .. } | Self::MissingOutput { .. } => FindingKind::Uninitialized,
            Self::DivisionByZero(_) | Self::DivisionOverflow(_) => FindingKind::DivisionByZero,
            Self::DivergentBarrier { .. } => FindingKind::DivergentBarrier,
            Self::DivergentDerivative { .. } => FindingKind::DivergentDerivative,
            Self::Unreachable(_) => FindingKind::Unreachable,
            Self::StepLimit { .. } => FindingKind::StepLimit,
            Self::ResultsDiffer(difference) => difference.rerun.finding_kind(),
            Self::HistoryDropped => FindingKind::HistoryDropped,
        }
    }

    /// The invocation that brought it to light, and where that was. In a race it is the later
    /// access. A finding about the dispatch as a whole has none.
    pub fn occurrence(&self) -> Option<&Occurrence> {
        match self {
            Self::Race(race) => Some(&race.later.at),
            Self::OutOfBounds(access) => Some(&access.at),
            Self::DivergentBarrier { arrivals, .. } => arrivals.first().map(|first| &first.at),
            Self::UndefinedValue { at, .. }
            | Self::MissingOutput { at, .. }
            | Self::DivisionByZero(at)
            | Self::DivisionOverflow(at)
            | Self::DivergentDerivative { at, .. }
            | Self::Unreachable(at)
            | Self::StepLimit { at, .. } => Some(at),
            Self::ResultsDiffer(_) | Self::HistoryDropped => None,
        }
    }
}

/// Where an undefined value came from.
#[derive(Clone, Debug, PartialEq)]
pub enum ValueOrigin {
    /// An instruction whose result the specification leaves undefined for its operands.
    Result {
        /// The instruction.
        stack: CallStack,
        /// Its name, such as `OpShiftLeftLogical` or `Pow`.
        operation: &'static str,
        /// The condition that the operands met, as the lowering states it.
        condition: &'static str,
    },
    /// A variable that had not been written.
    Variable {
        /// Its name.
        name: String,
        /// The word of the module at which it is declared.
        declaration: u32,
        /// Whether it has several scalars, of which some may have been written.
        is_composite: bool,
    },
    /// An `OpUndef`, or a component that was given no value.
    Undef(CallStack),
    /// A vertex shader's input at a location that has no attribute.
    MissingAttribute {
        /// The input's declaration.
        stack: CallStack,
        /// Its `Location`.
        location: u32,
    },
    /// A component of a colour that blending reads, and for which the shader has no output.
    MissingBlendSource {
        /// The colour's `Location`.
        location: u32,
        /// Its `Index`.
        index: u8,
        /// The component, from 0.
        component: u8,
    },
    /// Memory that is no variable of the module's.
    Unknown,
}

/// Invocations that wait at a barrier together.
#[derive(Clone, Debug, PartialEq)]
pub struct BarrierArrival {
    /// The barrier, and the lowest of them.
    pub at: Occurrence,
    /// How many they are.
    pub count: u32,
    /// The iteration that they are in, from 0, of each loop around it, from the outermost.
    pub iterations: Vec<u64>,
}

impl BarrierArrival {
    pub(crate) fn is_control_barrier(&self) -> bool {
        self.at.stack.innermost.op == Op::ControlBarrier
    }
}

/// The first place at which two runs of a dispatch leave different results.
#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    /// The scalar or the texel.
    pub part: MemoryPart,
    /// What the first run left there.
    pub first_value: Element,
    /// What the other run left there.
    pub rerun_value: Element,
    /// How the other run was made.
    pub rerun: Rerun,
    /// How many scalars and texels differ in all.
    pub count: u64,
    /// The last instruction that may write to the buffer.
    pub writer: Option<StackFrame>,
}

/// A value in a buffer or an image.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Element {
    /// A scalar.
    Scalar {
        /// Its type.
        ty: Scalar,
        /// Its bits.
        bits: u64,
    },
    /// A texel's red, green, blue and alpha.
    Texel([f32; 4]),
}

/// What a sweep changes in order to run a dispatch again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rerun {
    /// The subgroup size.
    SubgroupSize(u32),
    /// Who runs when.
    Schedule {
        /// The order in which subgroups run alone, unless they run side by side.
        subgroups: Option<Order>,
        /// The order in which workgroups start, unless that is as it was.
        workgroups: Option<Order>,
    },
}

impl Rerun {
    /// The kind of finding that a difference in the results is.
    pub fn finding_kind(self) -> FindingKind {
        match self {
            Self::SubgroupSize(_) => FindingKind::SubgroupSizeDependent,
            Self::Schedule { .. } => FindingKind::ScheduleDependent,
        }
    }
}

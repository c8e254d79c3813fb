//! What a caller chooses about the lowering.

use spirula_lanes::State;

use crate::KernelOptions;

/// How much of its progress a checked program tells the observer. Each level includes the last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Trace {
    /// Only accesses, barriers and faults.
    #[default]
    None,
    /// Also each instruction, before it runs.
    Instructions,
    /// Also each result; and variables stay in memory, where they can be read.
    Values,
}

/// How to lower.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The invocations in a subgroup: a power of two from 4 to 128.
    pub subgroup_size: u32,
    /// Whether to lower for an observer: every access is kept, and faults and undefined values
    /// raise events.
    pub checked: bool,
    /// How many instructions an invocation of a checked program may run.
    pub max_steps: u64,
    /// What else a checked program tells.
    pub trace: Trace,
    /// The images, samplers and fixed-function state to lower for.
    pub state: State,
    /// How a kernel is launched.
    pub kernel: KernelOptions,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            subgroup_size: 32,
            checked: false,
            max_steps: 10_000_000,
            trace: Trace::None,
            state: State::default(),
            kernel: KernelOptions::default(),
        }
    }
}

impl Options {
    /// Whether the program is to tell an observer at least this much.
    pub(crate) fn traces(&self, level: Trace) -> bool {
        self.checked && self.trace >= level
    }
}

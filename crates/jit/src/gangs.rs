//! How invocations are dealt into gangs.

use spirula_lanes::analysis::Level;
use spirula_lanes::{Input, Program, Scope, Stmt, StmtKind};
use spirula_runtime::VectorLevel;

/// More lanes than this lose more to divergence than they gain.
const MAX_PREFERRED_LANES: usize = 32;
/// No gang has fewer lanes.
const MIN_LANES: usize = 4;

/// One of `count` and `packed` is always 1.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Gangs {
    /// The lanes in each, which is a power of two.
    pub lanes: usize,
    /// How many gangs a workgroup takes.
    pub count: usize,
    /// How many workgroups share a gang, if they are tiny and their invocations do not cooperate.
    pub packed: usize,
}

/// What decides the gangs, beside the program's size.
pub(crate) struct Demands {
    /// The most vector registers that its values need at once, for one vector's lanes.
    pub register_pressure: usize,
    pub may_wait: bool,
    pub has_workgroup_memory: bool,
}

/// An id of an invocation, as `lane / divisor % modulus` of its lane's number in the workgroup.
pub(crate) struct IdFormula {
    pub divisor: u32,
    /// `None` if the quotient never reaches it.
    pub modulus: Option<u32>,
}

/// The 32-bit lanes of one of the processor's vectors.
pub(crate) fn native_lanes(level: VectorLevel) -> usize {
    level.bits() as usize / 32
}

impl Gangs {
    pub fn new(program: &Program, level: VectorLevel, demands: &Demands) -> Self {
        let invocations = program.invocations() as usize;
        let subgroup = program.subgroup_size() as usize;
        let preferred = preferred_lanes(level, demands.register_pressure);
        let uses_subgroups = program.code().iter().any(uses_subgroup);

        let cooperates = uses_subgroups || demands.may_wait || demands.has_workgroup_memory;
        if !cooperates && invocations.is_power_of_two() && invocations < native_lanes(level) {
            return Self {
                lanes: preferred,
                count: 1,
                packed: preferred / invocations,
            };
        }
        // A subgroup is all in one gang, and is not in the same gang as one that it may wait for.
        let lanes = if demands.may_wait || (uses_subgroups && preferred <= subgroup) {
            subgroup
        } else {
            preferred
        };
        let fewest = if uses_subgroups { subgroup } else { MIN_LANES };
        let lanes = lanes.min(invocations.next_power_of_two().max(fewest));
        Self {
            lanes,
            count: invocations.div_ceil(lanes),
            packed: 1,
        }
    }

    /// A value that is uniform at this level is the same in all of a gang's lanes.
    pub fn uniform_level(self, program: &Program) -> Level {
        if self.packed > 1 {
            Level::Dispatch
        } else if self.lanes <= program.subgroup_size() as usize {
            Level::Subgroup
        } else {
            Level::Workgroup
        }
    }

    /// Whether every lane of every gang is an invocation.
    pub fn are_full(self, program: &Program) -> bool {
        self.packed == 1 && self.lanes * self.count == program.invocations() as usize
    }

    /// The formula for an axis of the local id, or else for the subgroup's number.
    pub fn id_formula(self, program: &Program, input: Input) -> IdFormula {
        let size = program.workgroup_size();
        let divisor = match input {
            Input::Local(axis) => size[..axis.into()].iter().product(),
            _ => program.subgroup_size(),
        };
        let ids = match input {
            Input::Local(axis) => size[usize::from(axis)],
            _ => program.invocations().div_ceil(divisor),
        };
        let wraps = divisor * ids < program.invocations() || self.packed > 1;
        IdFormula {
            divisor,
            modulus: wraps.then_some(ids),
        }
    }
}

/// Several vectors in flight hide latency, as long as their values stay in registers.
fn preferred_lanes(level: VectorLevel, register_pressure: usize) -> usize {
    let native = native_lanes(level);
    let registers = if level == VectorLevel::Avx512 || cfg!(target_arch = "aarch64") {
        32
    } else {
        16
    };
    let fits = |vectors: &usize| {
        vectors * register_pressure <= registers && vectors * native <= MAX_PREFERRED_LANES
    };
    native * [4, 2].into_iter().find(fits).unwrap_or(1)
}

fn uses_subgroup(stmt: &Stmt) -> bool {
    match stmt.kind {
        StmtKind::Subgroup(_) => true,
        StmtKind::Barrier(barrier) => barrier.execution == Scope::Subgroup,
        _ => false,
    }
}

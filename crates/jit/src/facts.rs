//! How wide a gang is, and how each value is held in one.

use spirula_ir::scalar::Width;
use spirula_lanes::analysis::{Level, Outline, Pattern, Placement, Runs, Strides, Uniformity, waiting_loops};
use spirula_lanes::{Barrier, Kind, Label, Program, Scope, Value};
use spirula_vm::VectorLevel;

use crate::lives;

/// How invocations are dealt into gangs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Gangs {
    /// The lanes in each: a power of two.
    pub lanes: usize,
    /// How many a workgroup takes.
    pub count: usize,
    /// How many workgroups share one, if they are tiny and their invocations do not work together.
    pub packed: usize,
}

/// How a gang holds a value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Held<'f> {
    /// As one scalar.
    Uniform,
    /// As a scalar for the first lane of each run.
    Runs(&'f Pattern),
    Vector,
}

pub(crate) struct Facts<'p> {
    pub program: &'p Program,
    pub outline: Outline,
    pub uniformity: Uniformity,
    pub strides: Strides,
    pub placement: Placement,
    pub waits: Vec<bool>,
    pub level: VectorLevel,
    pub gangs: Gangs,
    pub runs: Runs,
}

impl<'p> Facts<'p> {
    pub fn new(program: &'p Program, level: VectorLevel) -> Self {
        let outline = Outline::new(program);
        let (uniformity, waits) = (Uniformity::new(program, &outline), waiting_loops(program, &outline));
        let (placement, native) = (Placement::new(program), level.bits() as usize / 32);
        let (invocations, subgroup) = (program.invocations() as usize, program.subgroup_size() as usize);

        // Several vectors in flight hide latency, as long as they stay in the processor's registers.
        let strides = Strides::new(program, &outline, &uniformity, Runs::new(program, native as u32, Level::Workgroup));
        let words = |value: Value| match program.width(value) {
            _ if uniformity.of(value) <= Level::Workgroup || strides.of(value).is_some_and(Pattern::is_exact) => 0,
            width => (width as usize).saturating_sub(Width::W16 as usize).max(usize::from(width != Width::Bool)),
        };
        let registers = if level == VectorLevel::Avx512 || cfg!(target_arch = "aarch64") { 32 } else { 16 };
        let vectors = if 2 * lives::most_at_once(program, &outline, words) <= registers { 2 } else { 1 };
        let wanted = native * vectors;

        let in_subgroups = program.code().iter().any(|stmt| {
            matches!(stmt.kind, Kind::Subgroup(_) | Kind::Barrier(Barrier { execution: Scope::Subgroup, .. }))
        });
        let may_wait = waits.contains(&true);
        let alone = !in_subgroups && !may_wait && placement.workgroup_bytes == 0;
        let whole = invocations.next_power_of_two();
        let gangs = match () {
            _ if alone && invocations == whole && whole < native => {
                Gangs { lanes: wanted, count: 1, packed: wanted / whole }
            }
            _ => {
                // A subgroup is in one gang, and one that may wait for another is not in the same gang as that.
                let lanes = if may_wait || (in_subgroups && wanted <= subgroup) { subgroup } else { wanted };
                let lanes = if in_subgroups { lanes.min(whole.max(subgroup)) } else { lanes.min(whole.max(4)) };
                Gangs { lanes, count: invocations.div_ceil(lanes), packed: 1 }
            }
        };
        let uniform = match () {
            _ if gangs.packed > 1 => Level::Dispatch,
            _ if gangs.lanes <= subgroup => Level::Subgroup,
            _ => Level::Workgroup,
        };
        let runs = Runs::new(program, gangs.lanes as u32, uniform);
        let strides = Strides::new(program, &outline, &uniformity, runs);
        Self { program, outline, uniformity, strides, placement, waits, level, gangs, runs }
    }

    pub fn held(&self, value: Value) -> Held<'_> {
        match self.strides.of(value) {
            _ if self.uniformity.of(value) <= self.runs.level => Held::Uniform,
            Some(pattern) if pattern.is_exact() => Held::Runs(pattern),
            _ => Held::Vector,
        }
    }

    /// Whether some of a gang's lanes may arrive at a label without the others.
    pub fn parts_lanes(&self, label: Label) -> bool {
        self.uniformity.at(label) > self.runs.level
    }

    pub fn may_wait(&self) -> bool {
        self.waits.contains(&true)
    }

    /// Whether a gang gives up its turn at a position.
    pub fn suspends(&self, at: usize) -> bool {
        match self.program.code()[at].kind {
            Kind::Barrier(barrier) => barrier.execution == Scope::Workgroup && self.gangs.count > 1,
            Kind::Repeat => self.outline.loop_at(at).is_some_and(|index| self.waits[index]),
            _ => false,
        }
    }

    /// Whether every lane of every gang is an invocation.
    pub fn gangs_are_full(&self) -> bool {
        self.gangs.packed == 1 && self.gangs.lanes * self.gangs.count == self.program.invocations() as usize
    }

    pub fn run_count(&self) -> usize {
        self.gangs.lanes / self.runs.len as usize
    }

    /// The 32-bit lanes of one of the processor's vectors.
    pub fn native_lanes(&self) -> usize {
        self.level.bits() as usize / 32
    }

    /// Whether the processor has registers for masks.
    pub fn has_mask_registers(&self) -> bool {
        self.level == VectorLevel::Avx512
    }
}

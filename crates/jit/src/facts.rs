//! How wide a gang is, and how each value is held in one.

use spirula_ir::scalar::Width;
use spirula_lanes::analysis::{
    Level, Outline, Pattern, Placement, Runs, Strides, Uniformity, waiting_loops,
};
use spirula_lanes::{Barrier, Input, Label, Program, Scope, StmtKind, Value};
use spirula_runtime::VectorLevel;

use crate::lives;

/// More lanes than this lose more to divergence than they gain.
const WIDEST: usize = 32;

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
    /// See [`known_firsts`].
    firsts: Vec<Option<Vec<u32>>>,
}

impl<'p> Facts<'p> {
    pub fn new(program: &'p Program, level: VectorLevel) -> Self {
        let outline = Outline::new(program);
        let uniformity = Uniformity::new(program, &outline);
        let waits = waiting_loops(program, &outline);
        let placement = Placement::new(program);
        let native = level.bits() as usize / 32;
        let invocations = program.invocations() as usize;
        let subgroup = program.subgroup_size() as usize;

        // Several vectors in flight hide latency, as long as they stay in the processor's registers.
        let strides = Strides::new(
            program,
            &outline,
            &uniformity,
            Runs::new(program, native as u32, Level::Workgroup),
        );
        let words = |value: Value| match program.width(value) {
            _ if uniformity.of(value) <= Level::Workgroup
                || strides.of(value).is_some_and(Pattern::is_exact) =>
            {
                0
            }
            width => (width as usize)
                .saturating_sub(Width::W16 as usize)
                .max(usize::from(width != Width::Bool)),
        };
        let registers = if level == VectorLevel::Avx512 || cfg!(target_arch = "aarch64") {
            32
        } else {
            16
        };
        let pressure = lives::most_at_once(program, &outline, words);
        let vectors = [4, 2]
            .into_iter()
            .find(|vectors| vectors * pressure <= registers && vectors * native <= WIDEST);
        let wanted = native * vectors.unwrap_or(1);

        let in_subgroups = program.code().iter().any(|stmt| {
            matches!(
                stmt.kind,
                StmtKind::Subgroup(_)
                    | StmtKind::Barrier(Barrier {
                        execution: Scope::Subgroup,
                        ..
                    })
            )
        });
        let may_wait = waits.contains(&true);
        let alone = !in_subgroups && !may_wait && placement.workgroup_bytes == 0;
        let whole = invocations.next_power_of_two();
        let gangs = match () {
            _ if alone && invocations == whole && whole < native => Gangs {
                lanes: wanted,
                count: 1,
                packed: wanted / whole,
            },
            _ => {
                // A subgroup is in one gang, and one that may wait for another is not in the same gang as that.
                let lanes = if may_wait || (in_subgroups && wanted <= subgroup) {
                    subgroup
                } else {
                    wanted
                };
                let lanes = if in_subgroups {
                    lanes.min(whole.max(subgroup))
                } else {
                    lanes.min(whole.max(4))
                };
                Gangs {
                    lanes,
                    count: invocations.div_ceil(lanes),
                    packed: 1,
                }
            }
        };
        let uniform = match () {
            _ if gangs.packed > 1 => Level::Dispatch,
            _ if gangs.lanes <= subgroup => Level::Subgroup,
            _ => Level::Workgroup,
        };
        let runs = Runs::new(program, gangs.lanes as u32, uniform);
        let strides = Strides::new(program, &outline, &uniformity, runs);
        let firsts = if gangs.packed == 1 {
            known_firsts(program, gangs, runs)
        } else {
            Vec::new()
        };
        Self {
            program,
            outline,
            uniformity,
            strides,
            placement,
            waits,
            level,
            gangs,
            runs,
            firsts,
        }
    }

    /// A number that no lane's value exceeds, unsigned, whether the lane is active or not.
    pub fn upper_bound(&self, value: Value) -> u64 {
        let firsts = self.firsts.get(value.index()).and_then(Option::as_deref);
        match (firsts, self.held(value)) {
            (Some(firsts), Held::Uniform) => firsts.iter().copied().max().unwrap_or(0).into(),
            (Some(firsts), Held::Runs(pattern)) => {
                let lanes = firsts
                    .iter()
                    .flat_map(|first| pattern.steps().map(|step| first.wrapping_add_signed(step)));
                lanes.max().unwrap_or(0).into()
            }
            _ if self.gangs_are_full() => self.program.upper_bound(value),
            _ => self.program.width(value).mask(),
        }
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
            StmtKind::Barrier(barrier) => {
                barrier.execution == Scope::Workgroup && self.gangs.count > 1
            }
            StmtKind::Repeat => self
                .outline
                .loop_at(at)
                .is_some_and(|index| self.waits[index]),
            _ => false,
        }
    }

    /// Whether every lane of every gang is an invocation.
    pub fn gangs_are_full(&self) -> bool {
        self.gangs.packed == 1
            && self.gangs.lanes * self.gangs.count == self.program.invocations() as usize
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

/// For each word that depends only on the invocation's place in its workgroup, its value in the first lane of each run.
fn known_firsts(program: &Program, gangs: Gangs, runs: Runs) -> Vec<Option<Vec<u32>>> {
    let lanes = (0..(gangs.lanes * gangs.count) as u32).step_by(runs.len as usize);
    let mut known: Vec<Option<Vec<u32>>> = vec![None; program.values().len()];
    for stmt in program.code().iter().filter(|stmt| {
        stmt.args
            .iter()
            .chain(&stmt.results)
            .all(|&it| program.width(it) == Width::W32)
    }) {
        let operand = |n: usize, run: usize| {
            let arg = *stmt.args.get(n).or(stmt.args.first())?;
            program
                .constant(arg)
                .or_else(|| Some(known[arg.index()].as_ref()?[run].into()))
        };
        let first = |(run, lane): (usize, u32)| match stmt.kind {
            StmtKind::Input(input @ (Input::Local(_) | Input::Subgroup)) => {
                let (step, modulus) = place_of_lane(program, gangs, input);
                Some(modulus.map_or(lane / step, |modulus| lane / step % modulus))
            }
            StmtKind::Compute(operation) => Some(operation.evaluate(
                Width::W32,
                Width::W32,
                [operand(0, run)?, operand(1, run)?, operand(2, run)?],
            )? as u32),
            _ => None,
        };
        if let Some(firsts) = lanes.clone().enumerate().map(first).collect() {
            known[stmt.results[0].index()] = Some(firsts);
        }
    }
    known
}

/// What to divide a lane's number by, and then perhaps to take it modulo, for a part of its place in the workgroup.
pub(crate) fn place_of_lane(program: &Program, gangs: Gangs, input: Input) -> (u32, Option<u32>) {
    let size = program.workgroup_size();
    let (step, count) = match input {
        Input::Local(axis) => (
            size[..axis.into()].iter().product(),
            size[usize::from(axis)],
        ),
        _ => (
            program.subgroup_size(),
            program.invocations().div_ceil(program.subgroup_size()),
        ),
    };
    (
        step,
        (step * count < program.invocations() || gangs.packed > 1).then_some(count),
    )
}

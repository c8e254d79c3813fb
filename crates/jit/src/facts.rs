//! A program's analyses, and what they mean for a gang: how it holds each value, and where it gives
//! up its turn.
//!
//! A gang's lanes are cut into equal *runs*. A value with a stride pattern is the value of a run's
//! first lane plus a known step for each other lane, so only that first value is computed.

use spirula_ir::scalar::Width;
use spirula_lanes::analysis::{
    Level, Liveness, Outline, Pattern, Placement, ProgramPoint, Runs, Strides, Uniformity,
    waiting_loops,
};
use spirula_lanes::{Input, Label, Program, Scope, Stmt, StmtKind, Value};
use spirula_runtime::VectorLevel;

use crate::gangs::{Demands, Gangs, native_lanes};

/// How a gang holds a value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Representation<'f> {
    /// As one scalar.
    Uniform,
    /// As a scalar for the first lane of each run.
    Strided(&'f Pattern),
    /// As a vector with every lane.
    Vector,
}

pub(crate) struct Facts<'p> {
    pub program: &'p Program,
    pub outline: Outline,
    pub strides: Strides,
    pub placement: Placement,
    pub liveness: Liveness,
    /// See [`label_starts`].
    pub label_starts: Vec<usize>,
    pub level: VectorLevel,
    pub gangs: Gangs,
    pub runs: Runs,
    uniformity: Uniformity,
    /// For each loop, whether it may be waiting for another subgroup or workgroup.
    loop_waits: Vec<bool>,
    /// See [`known_first_lanes`].
    known_first_lanes: Vec<Option<Vec<u32>>>,
}

impl<'p> Facts<'p> {
    pub fn new(program: &'p Program, level: VectorLevel) -> Self {
        let outline = Outline::new(program);
        let uniformity = Uniformity::new(program, &outline);
        let loop_waits = waiting_loops(program, &outline);
        let placement = Placement::new(program);
        let label_starts = label_starts(program, &outline);
        let liveness = liveness(program, &outline, &label_starts);

        // The gangs decide the strides, but the pressure that decides the gangs needs strides too.
        // So it is estimated with those of a gang of one vector.
        let native_runs = Runs::new(program, native_lanes(level) as u32, Level::Workgroup);
        let native_strides = Strides::new(program, &outline, &uniformity, native_runs);
        let vector_registers = |value: Value| {
            let is_scalar = uniformity.of(value) <= Level::Workgroup
                || native_strides.of(value).is_some_and(Pattern::is_exact);
            match program.width(value) {
                _ if is_scalar => 0,
                Width::Bool => 0,
                Width::W8 | Width::W16 | Width::W32 => 1,
                Width::W64 => 2,
            }
        };
        let demands = Demands {
            register_pressure: liveness.pressure(program, vector_registers),
            may_wait: loop_waits.contains(&true),
            has_workgroup_memory: placement.workgroup_bytes > 0,
        };
        let gangs = Gangs::new(program, level, &demands);
        let runs = Runs::new(program, gangs.lanes as u32, gangs.uniform_level(program));
        Self {
            program,
            strides: Strides::new(program, &outline, &uniformity, runs),
            known_first_lanes: known_first_lanes(program, gangs, runs),
            outline,
            placement,
            liveness,
            label_starts,
            level,
            gangs,
            runs,
            uniformity,
            loop_waits,
        }
    }

    /// A number that no lane's value exceeds, unsigned, whether the lane is active or not.
    pub fn upper_bound(&self, value: Value) -> u64 {
        let first_lanes = self.known_first_lanes[value.index()].as_deref();
        match (first_lanes, self.representation(value)) {
            (Some(first_lanes), Representation::Uniform) => {
                first_lanes.iter().copied().max().unwrap_or(0).into()
            }
            (Some(first_lanes), Representation::Strided(pattern)) => {
                let run = |first: &u32| {
                    let first = *first;
                    pattern
                        .steps()
                        .map(move |step| first.wrapping_add_signed(step))
                };
                first_lanes.iter().flat_map(run).max().unwrap_or(0).into()
            }
            // The program's own bounds hold only for lanes that are invocations.
            _ if self.gangs.are_full(self.program) => self.program.upper_bound(value),
            _ => self.program.width(value).mask(),
        }
    }

    pub fn representation(&self, value: Value) -> Representation<'_> {
        match self.strides.of(value) {
            _ if self.uniformity.of(value) <= self.runs.level => Representation::Uniform,
            Some(pattern) if pattern.is_exact() => Representation::Strided(pattern),
            _ => Representation::Vector,
        }
    }

    pub fn is_uniform(&self, value: Value) -> bool {
        self.representation(value) == Representation::Uniform
    }

    /// How many LLVM values a value is held as.
    pub fn part_count(&self, value: Value) -> usize {
        match self.representation(value) {
            Representation::Strided(_) => self.run_count(),
            Representation::Uniform | Representation::Vector => 1,
        }
    }

    /// Whether some of a gang's lanes may arrive at a label without the others.
    pub fn is_divergent(&self, label: Label) -> bool {
        self.uniformity.at(label) > self.runs.level
    }

    /// Whether any loop may be waiting for another subgroup or workgroup.
    pub fn may_wait(&self) -> bool {
        self.loop_waits.contains(&true)
    }

    /// Whether a gang gives up its turn at a position.
    pub fn suspends(&self, position: usize) -> bool {
        match self.program.code()[position].kind {
            StmtKind::Barrier(barrier) => {
                barrier.execution == Scope::Workgroup && self.gangs.count > 1
            }
            StmtKind::Repeat => self
                .outline
                .loop_at(position)
                .is_some_and(|index| self.loop_waits[index]),
            _ => false,
        }
    }

    /// How many runs a gang has.
    pub fn run_count(&self) -> usize {
        self.gangs.lanes / self.runs.len as usize
    }

    /// Whether the processor has registers for masks.
    pub fn has_mask_registers(&self) -> bool {
        self.level == VectorLevel::Avx512
    }
}

/// For the position of each label, the last position that every way to the label passes before any
/// jump to it. The label's parameters and its waiting lanes are set to zero there, so that LLVM
/// does not carry their old values around the loops outside.
///
/// That is where the label opens, unless that lies between an earlier label's start and that label:
/// control can skip such a stretch, so it then starts where the earlier one does.
fn label_starts(program: &Program, outline: &Outline) -> Vec<usize> {
    let mut starts = vec![0; program.code().len()];
    let mut stretches: Vec<std::ops::Range<usize>> = Vec::new();
    for (position, stmt) in program.code().iter().enumerate() {
        let StmtKind::Label(label) = stmt.kind else {
            continue;
        };
        let mut start = outline.label(label).opens;
        while let Some(overlapped) = stretches.pop_if(|stretch| stretch.end > start) {
            start = start.min(overlapped.start);
        }
        stretches.push(start..position);
        starts[position] = start;
    }
    starts
}

/// The live ranges, extended to wherever the emitter writes a parameter.
fn liveness(program: &Program, outline: &Outline, label_starts: &[usize]) -> Liveness {
    let mut liveness = Liveness::new(program, outline);
    for (position, stmt) in program.code().iter().enumerate() {
        let write = match (stmt.kind, outline.loop_at(position)) {
            (StmtKind::Label(_), _) => ProgramPoint::before(label_starts[position]),
            (StmtKind::Loop, Some(index)) => ProgramPoint::after(outline.loops[index].end),
            _ => continue,
        };
        for &parameter in &stmt.results {
            liveness.extend(parameter, write);
        }
    }
    liveness
}

/// For each 32-bit value that depends only on the invocation's place in its workgroup, what it is
/// in the first lane of each run of each gang. That gives exact bounds for indices into workgroup
/// memory, whose tests can then be left out.
fn known_first_lanes(program: &Program, gangs: Gangs, runs: Runs) -> Vec<Option<Vec<u32>>> {
    let mut known: Vec<Option<Vec<u32>>> = vec![None; program.values().len()];
    if gangs.packed > 1 {
        return known;
    }
    let run_count = (gangs.lanes * gangs.count).div_ceil(runs.len as usize);
    let is_on_words = |stmt: &&Stmt| {
        let mut values = stmt.args.iter().chain(&stmt.results);
        values.all(|&value| program.width(value) == Width::W32)
    };
    for stmt in program.code().iter().filter(is_on_words) {
        let evaluate = |run: usize| match stmt.kind {
            StmtKind::Input(input @ (Input::Local(_) | Input::Subgroup)) => {
                let formula = gangs.id_formula(program, input);
                let quotient = run as u32 * runs.len / formula.divisor;
                Some(
                    formula
                        .modulus
                        .map_or(quotient, |modulus| quotient % modulus),
                )
            }
            StmtKind::Compute(operation) => {
                let mut operands = [0; 3];
                for (bits, &arg) in operands.iter_mut().zip(&stmt.args) {
                    *bits = match program.constant(arg) {
                        Some(constant) => constant,
                        None => known[arg.index()].as_ref()?[run].into(),
                    };
                }
                Some(operation.evaluate(Width::W32, Width::W32, operands)? as u32)
            }
            _ => None,
        };
        if let Some(first_lanes) = (0..run_count).map(evaluate).collect() {
            known[stmt.results[0].index()] = Some(first_lanes);
        }
    }
    known
}

//! From a lane program to instructions, in three steps.
//!
//! 1. [`plan`] decides when each statement runs, and fuses some into others.
//! 2. [`allocate`] gives each value a register.
//! 3. [`emit`] writes the instructions, with the kernels that [`select`] chooses.

mod allocate;
mod emit;
mod plan;
mod select;

use std::sync::Arc;

use spirula_binary::{Diagnostic, Result};
use spirula_lanes::analysis::{Outline, Placement, Runs, Strides, Uniformity, waiting_loops};
use spirula_lanes::{Program, Value};
use spirula_runtime::VectorLevel;

use crate::batch::Inst;
use crate::registers::{Reg, RegisterClass, RegisterLayout};
use crate::shape::Shape;

/// The most bytes of registers for one workgroup.
const MAX_REGISTER_BYTES: usize = 1 << 30;

/// How to compile.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The widest vector instructions to use.
    pub vector_level: VectorLevel,
    /// Whether each subgroup is a batch, and so runs alone from barrier to barrier.
    pub by_subgroup: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            vector_level: VectorLevel::host(),
            by_subgroup: false,
        }
    }
}

/// A program, ready for the VM.
#[derive(Debug)]
pub struct Code {
    program: Arc<Program>,
    may_wait: bool,
    pub(crate) shape: Shape,
    pub(crate) placement: Placement,
    pub(crate) register_layout: RegisterLayout,
    pub(crate) insts: Vec<Inst>,
    /// The *preamble* is this many instructions at the start, which give the same results for every
    /// workgroup and so run only once.
    pub(crate) preamble_len: usize,
    /// How many labels lanes can wait at.
    pub(crate) waiting_labels: usize,
    /// For each instruction that pauses, the registers of its statement's operands and results.
    pub(crate) operands: Vec<Vec<Reg>>,
    /// The bits of the constants that instructions read.
    pub(crate) constants: Vec<u64>,
}

/// A program and its analyses.
struct Facts<'p> {
    program: &'p Program,
    outline: Outline,
    uniformity: Uniformity,
    runs: Runs,
    strides: Strides,
    /// For each loop, whether it may be waiting for another subgroup or workgroup.
    loop_waits: Vec<bool>,
    shape: Shape,
    level: VectorLevel,
}

impl<'p> Facts<'p> {
    fn new(program: &'p Program, placement: &Placement, options: &Options) -> Self {
        let outline = Outline::new(program);
        let uniformity = Uniformity::new(program, &outline);
        let loop_waits = waiting_loops(program, &outline);
        // A subgroup cannot wait for one that is in the same batch.
        let shape = if options.by_subgroup || loop_waits.contains(&true) {
            Shape::by_subgroup(program)
        } else {
            Shape::fastest(program, placement)
        };
        let runs = shape.runs(program);
        Self {
            program,
            strides: Strides::new(program, &outline, &uniformity, runs),
            outline,
            uniformity,
            runs,
            loop_waits,
            shape,
            level: options.vector_level,
        }
    }

    /// Whether a value may differ between the lanes of a batch.
    fn is_varying(&self, value: Value) -> bool {
        self.uniformity.of(value) > self.shape.uniform_level()
    }

    fn class_of(&self, value: Value) -> RegisterClass {
        RegisterClass {
            width: self.program.width(value),
            is_varying: self.is_varying(value),
        }
    }
}

impl Code {
    /// Compiles `program`. It fails only if that holds a huge number of values at once.
    pub fn new(program: Arc<Program>, options: &Options) -> Result<Self> {
        let placement = Placement::new(&program);
        let facts = Facts::new(&program, &placement, options);
        let shape = facts.shape;
        let plan = plan::plan(&facts);
        let registers = allocate::allocate(&facts, &plan).filter(|registers| {
            registers.layout.bytes() * shape.batches_per_workgroup <= MAX_REGISTER_BYTES
        });
        let Some(registers) = registers else {
            let message = "a workgroup's values at one time are over the limit of 1 GiB";
            return Err(Diagnostic::error("limit", message));
        };
        let emitted = emit::emit(&facts, &plan, &registers);
        Ok(Self {
            may_wait: facts.loop_waits.contains(&true),
            program,
            shape,
            placement,
            register_layout: registers.layout,
            insts: emitted.insts,
            preamble_len: emitted.preamble_len,
            waiting_labels: emitted.waiting_labels,
            operands: emitted.operands,
            constants: emitted.constants,
        })
    }

    /// The program.
    pub fn program(&self) -> &Arc<Program> {
        &self.program
    }

    /// How many workgroups run side by side. A share of work is best a multiple of it.
    pub fn workgroups_per_batch(&self) -> u32 {
        self.shape.workgroups_per_batch as u32
    }

    /// Whether a loop may wait for another subgroup or workgroup.
    pub fn may_wait(&self) -> bool {
        self.may_wait
    }
}

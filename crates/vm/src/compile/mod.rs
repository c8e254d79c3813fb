//! From a lane program to instructions: what each statement reads, where each value lives, and which kernel runs.

mod allocate;
mod emit;
mod plan;
mod select;

use std::sync::Arc;

use spirula_binary::{Diagnostic, Result};
use spirula_lanes::Program;
use spirula_lanes::analysis::{Outline, Placement, Runs, Strides, Uniformity, waiting_loops};
use spirula_runtime::VectorLevel;

use crate::batch::Inst;
use crate::registers::{Reg, Slots};
use crate::shape::Shape;

/// The most bytes of registers for one workgroup.
const REGISTER_BYTES: usize = 1 << 30;

/// How to compile.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The widest vector instructions to use.
    pub vector_level: VectorLevel,
    /// Whether to run one subgroup at a time, from barrier to barrier.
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
    pub(crate) slots: Slots,
    pub(crate) insts: Vec<Inst>,
    /// How many of the first instructions give the same results for every workgroup, and so run only once.
    pub(crate) preamble: usize,
    /// How many labels lanes can wait at.
    pub(crate) labels: usize,
    /// The registers of all the operands of each instruction that pauses.
    pub(crate) operands: Vec<Vec<Reg>>,
}

/// A program and what is known of it.
struct Facts<'p> {
    program: &'p Program,
    outline: Outline,
    uniformity: Uniformity,
    runs: Runs,
    strides: Strides,
    waits: Vec<bool>,
    shape: Shape,
    level: VectorLevel,
}

impl Facts<'_> {
    fn is_varying(&self, value: spirula_lanes::Value) -> bool {
        self.uniformity.of(value) > self.shape.uniform()
    }
}

impl Code {
    /// Compiles `program`. It fails only if that holds a huge number of values at once.
    pub fn new(program: Arc<Program>, options: &Options) -> Result<Self> {
        let outline = Outline::new(&program);
        let uniformity = Uniformity::new(&program, &outline);
        let waits = waiting_loops(&program, &outline);
        let may_wait = waits.contains(&true);
        let shape = Shape::new(&program, options.by_subgroup || may_wait);
        let runs = shape.runs(&program);
        let level = options.vector_level;
        let strides = Strides::new(&program, &outline, &uniformity, runs);
        let facts = Facts {
            program: &program,
            outline,
            uniformity,
            runs,
            strides,
            waits,
            shape,
            level,
        };
        let plan = plan::Plan::new(&facts);
        let fits = |it: &allocate::Allocation| {
            it.slots.bytes() * shape.batches_per_workgroup <= REGISTER_BYTES
        };
        let allocation = allocate::allocate(&facts, &plan).filter(fits);
        let allocation = allocation.ok_or_else(|| {
            Diagnostic::error(
                "limit",
                "a workgroup's values at one time are over the limit of 1 GiB",
            )
        })?;
        let emit::Emitted {
            insts,
            preamble,
            labels,
            operands,
        } = emit::emit(&facts, &plan, &allocation);
        Ok(Self {
            placement: Placement::new(&program),
            program,
            may_wait,
            shape,
            slots: allocation.slots,
            insts,
            preamble,
            labels,
            operands,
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

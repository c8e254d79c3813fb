//! Writes a lane program as one LLVM function, which runs each gang of a workgroup in turn.
//!
//! ```text
//! repeat, while some gang has stopped at a barrier:
//!     for each gang:
//!         go to where its frame says that it left off
//!         run to a barrier, a waiting loop's end or the program's end, and note that in its frame
//! ```
//!
//! Each file here adds methods to [`Emitter`] for one family of statements, and [`values`] has the
//! way that they all read and define values.

mod access;
mod atomic;
mod bounds;
mod control;
mod fallback;
mod float;
mod input;
mod operation;
mod private;
mod rows;
mod subgroup;
mod values;
mod windows;

use std::collections::{BTreeMap, BTreeSet};

use spirula_ir::scalar::Width;
use spirula_lanes::{Space, Stmt, StmtKind, Value};

use self::control::Control;
use self::fallback::Fallback;
use self::values::Home;
use crate::facts::Facts;
use crate::ir::{Element, HOST_CONVENTION, IrValue, IrWriter, LONG, Odds, Temporary, WORD};

/// The name of the function that the host calls.
pub(crate) const ENTRY: &str = "run";

/// The first word of a frame: one of these, or the number of the place where the gang goes on.
pub(crate) mod state {
    pub const START: u32 = 0;
    pub const ENDED: u32 = 1;
    /// Where gangs may wait, this is added to a gang's state until all have reached the barrier.
    pub const AT_BARRIER: u32 = 1 << 31;
}

/// Frames are whole cache lines.
const FRAME_ALIGNMENT: usize = 64;
/// A frame has its state, then private memory from this byte, and then the homes of values.
const PRIVATE_START: usize = FRAME_ALIGNMENT;
/// What stands in the IR for the size of a frame, which is not known until the end.
const FRAME_BYTES_PLACEHOLDER: &str = "FRAME_BYTES";

/// The memory of a workgroup's gangs. If none gives up its turn, they all use one frame.
#[derive(Clone, Copy)]
pub(crate) struct Frames {
    pub count: usize,
    /// The bytes of each.
    pub bytes: usize,
    /// What the function has on the stack, beside the values that do not fit in registers.
    pub stack_bytes: usize,
}

struct Emitter<'f> {
    facts: &'f Facts<'f>,
    ir: IrWriter,
    /// The function's parameters, as the worker describes them.
    environment: IrValue,
    ids: IrValue,
    shared: IrValue,
    /// The number of the gang that is running, and the address of its frame.
    gang: IrValue,
    frame: IrValue,
    /// The bytes of a frame that have been given out so far.
    frame_bytes: usize,
    /// The positions at which a gang gives up its turn, ascending.
    suspensions: Vec<usize>,
    /// By value, a home for each of its parts, if it needs any.
    homes: Vec<Vec<Home>>,
    /// The parts of the values that the current block has defined or read.
    in_block: BTreeMap<Value, Vec<IrValue>>,
    control: Control,
    /// The out-of-line functions that have been called.
    fallbacks: BTreeSet<Fallback>,
}

/// The type that holds a value. Floats are held as their bits.
fn element(width: Width) -> Element {
    Element::Int(width.bits())
}

/// The text of the module, and the memory that its function needs.
pub(crate) fn module(facts: &Facts<'_>) -> (String, Frames) {
    let code = facts.program.code();
    let suspensions: Vec<usize> = (0..code.len())
        .filter(|&position| facts.suspends(position))
        .collect();
    let frame_count = if suspensions.is_empty() {
        1
    } else {
        facts.gangs.count
    };

    let mut emitter = Emitter::start(facts, suspensions, frame_count);
    emitter.assign_homes();
    emitter.start_gang();
    let mut position = 0;
    while position < code.len() {
        position += emitter.statement(position);
    }
    emitter.end_gang();

    let frames = Frames {
        count: frame_count,
        bytes: emitter.frame_bytes.next_multiple_of(FRAME_ALIGNMENT),
        stack_bytes: emitter.ir.temporary_bytes(),
    };
    let mut ir = emitter.ir;
    ir.end_function(&format!(
        "{HOST_CONVENTION}void @{ENTRY}(ptr noalias %environment, ptr noalias %ids, \
         ptr noalias align 64 %shared, ptr noalias align 64 %frames)"
    ));
    for fallback in emitter.fallbacks {
        fallback.define(&mut ir, facts.gangs.lanes);
    }
    float::define_library(&mut ir, facts.level);
    let text = ir
        .finish()
        .replacen(FRAME_BYTES_PLACEHOLDER, &frames.bytes.to_string(), 1);
    (text, frames)
}

impl<'f> Emitter<'f> {
    /// Starts the function, up to where the running gang's number and frame are known.
    fn start(facts: &'f Facts<'f>, suspensions: Vec<usize>, frame_count: usize) -> Self {
        let parameter = |name: &str| IrValue::new(Element::Pointer.scalar(), name);
        let mut ir = IrWriter::new(facts.has_mask_registers());
        let control = Control::new(&mut ir, facts, &suspensions);
        let gang = control.start_turn(&mut ir);
        // This changes nothing, but tells LLVM how large the number can be.
        let gang = ir.and(&gang, facts.gangs.count.next_power_of_two() as u64 - 1);
        let frame_stride = if frame_count == 1 {
            "0"
        } else {
            FRAME_BYTES_PLACEHOLDER
        };
        let frame_offset = ir.mul(&gang, &IrValue::new(WORD.scalar(), frame_stride));
        let frame_offset = ir.zext(&frame_offset, LONG);
        let frame = ir.offset(&parameter("%frames"), &frame_offset);
        Self {
            facts,
            ir,
            environment: parameter("%environment"),
            ids: parameter("%ids"),
            shared: parameter("%shared"),
            gang,
            frame,
            frame_bytes: PRIVATE_START + facts.placement.private_bytes as usize * facts.gangs.lanes,
            suspensions,
            homes: Vec::new(),
            in_block: BTreeMap::new(),
            control,
            fallbacks: BTreeSet::new(),
        }
    }

    /// The lanes in a gang.
    fn lanes(&self) -> usize {
        self.facts.gangs.lanes
    }

    /// Emits the statement at a position, and perhaps some that follow it. Returns how many.
    fn statement(&mut self, position: usize) -> usize {
        let code = self.facts.program.code();
        let stmt = &code[position];
        self.open_labels(position);
        match stmt.kind {
            StmtKind::Jump(label) => self.jump(position, stmt, label),
            StmtKind::Label(label) => self.label(position, label),
            StmtKind::Loop => self.loop_start(position, stmt),
            StmtKind::Repeat => self.loop_end(position, stmt),
            StmtKind::Barrier(barrier) => self.barrier(position, barrier),
            StmtKind::Compute(operation) => self.compute(stmt, operation),
            StmtKind::Select => self.select(stmt),
            StmtKind::Load(access) | StmtKind::Store(access) if access.space == Space::Private => {
                self.private_access(stmt, access);
            }
            StmtKind::Load(access) | StmtKind::Store(access) => {
                return self.accesses(&code[position..], access);
            }
            StmtKind::Atomic(access, op, _) => self.atomic(stmt, access, op),
            StmtKind::Clear(region) => self.clear(region),
            StmtKind::Subgroup(op) => self.subgroup(stmt, op),
            StmtKind::Print(format) => self.print(stmt, format),
            _ => self.input(stmt),
        }
        1
    }

    /// The word of the environment with this index.
    fn environment_word(&mut self, index: u64, element: Element) -> IrValue {
        let pointer = self.ir.offset(&self.environment, index * LONG.bytes());
        self.ir.load_invariant(element.scalar(), &pointer)
    }

    /// Emits an `if` and an `else`, and returns the values of whichever runs.
    fn if_else(
        &mut self,
        condition: &IrValue,
        odds: Odds,
        if_true: impl FnOnce(&mut Self) -> Vec<IrValue>,
        if_false: impl FnOnce(&mut Self) -> Vec<IrValue>,
    ) -> Vec<IrValue> {
        let otherwise = self.ir.new_block();
        let after = self.ir.new_block();
        self.ir.continue_if(condition, otherwise, odds);
        let values = if_true(self);
        let mut variables = Vec::new();
        for value in &values {
            let variable = self.ir.variable(value.ty);
            self.ir.store(&variable, value);
            variables.push(variable);
        }
        self.ir.jump(after);

        self.ir.start(otherwise);
        for (variable, value) in variables.iter().zip(if_false(self)) {
            self.ir.store(variable, &value);
        }
        self.ir.fall_into(after);
        std::iter::zip(&variables, &values)
            .map(|(variable, value)| self.ir.load(value.ty, variable))
            .collect()
    }

    /// Stores the mask and the operands as rows of 64-bit words, and has the host print them.
    fn print(&mut self, stmt: &Stmt, format: u32) {
        let lanes = self.lanes();
        let mut rows = vec![self.active_vector()];
        rows.extend(stmt.args.iter().map(|&arg| self.vector(arg)));
        let all_rows = LONG.vector(lanes * rows.len().next_power_of_two());
        let words = self.ir.temporary(all_rows, Temporary::Spill(0));
        for (number, row) in rows.iter().enumerate() {
            let pointer = self
                .ir
                .offset(&words, (number * lanes) as u64 * LONG.bytes());
            let wide = self.ir.zext(row, LONG);
            self.ir.store(&pointer, &wide);
        }
        let format = WORD.scalar().int(format.into());
        let lanes = WORD.scalar().int(lanes as u64);
        let arguments = [&self.environment, &format, &lanes, &words];
        self.ir
            .call_host(None, crate::worker::print as *const (), &arguments);
    }
}
